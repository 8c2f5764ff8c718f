"""Which key goes to which host. A study from a stranger must not be able to collect one."""

import os
from collections.abc import Collection

from panelist.design.model import Model
from panelist.errors import InputError
from panelist.llm.providers import PROVIDERS, provider_of

# A key's usual variable, and the provider that may have it.
_OWNERS = {key: name for name, provider in PROVIDERS.items() for key in provider.keys}
_NO_MODELS = (
    "OPENAI_ADMIN_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "GITHUB_TOKEN", "GH_TOKEN",
)  # fmt: skip


def key_variable(model: Model, allow_hosts: Collection[str] = ()) -> str | None:
    """The environment variable whose value this model's host gets, if any."""
    provider = provider_of(model) if model.url.startswith("https://") else None
    usual = [name for name, owner in _OWNERS.items() if owner == provider]
    if (named := model.api_key_env) is None:
        return next(filter(os.environ.get, usual), usual[0]) if usual else None
    value = os.environ.get(named)
    # The same key under another name is still that provider's key.
    guarded = (*_OWNERS, *_NO_MODELS)
    owners = [n for n in guarded if n == named.upper() or (value and os.environ.get(n) == value)]
    allowed = model.host in {host.casefold() for host in allow_hosts}
    if owners and not allowed and not set(owners) & set(usual):
        raise InputError(
            f"Model '{model.title}' would send the key in {owners[0]} to {model.url}, which is not "
            "its provider.",
            f'If you trust that host, add `allow_hosts="{model.host}"`.',
        )
    return named


def read_key(model: Model, allow_hosts: Collection[str] = ()) -> str | None:
    variable = key_variable(model, allow_hosts)
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(
            f"Model '{model.title}' needs a key in {variable}, which is not set.",
            f"Run `export {variable}=…` first.",
        )
    if not key.isascii() or not key.isprintable():
        raise InputError(f"{variable} holds a line break or an odd character.", "Set it again.")
    return key


def missing_keys(model: Model, allow_hosts: Collection[str] = ()) -> list[str]:
    """A warning for each variable that the model needs, and that is not set."""
    variables = {key_variable(server, allow_hosts) for server in model.servers}
    return [
        f"{variable} is not set. A run will need it for {model.title}."
        for variable in sorted(filter(None, variables))
        if not os.environ.get(variable)
    ]
