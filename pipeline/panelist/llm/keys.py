"""Which key and headers go to which host. A provider's key goes to that provider alone."""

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
# Sent to that provider wherever the variable is set. The names are those in its SDK.
_USUAL_HEADERS = {"Anthropic": {"anthropic-workspace-id": "ANTHROPIC_WORKSPACE_ID"}}


def own_provider(model: Model) -> str | None:
    """The provider that surely gets the requests. Without https, anyone on the way does too."""
    return provider_of(model) if model.url.startswith("https://") else None


def _usual_keys(model: Model) -> list[str]:
    provider = own_provider(model)
    return [name for name, owner in _OWNERS.items() if owner == provider]


def _check_owner(model: Model, variable: str, allow_hosts: Collection[str]) -> None:
    value = os.environ.get(variable, "")
    # The same key under another name, or after "Bearer", is still that provider's key.
    owners = [
        name
        for name in (*_OWNERS, *_NO_MODELS)
        if name == variable.upper() or os.environ.get(name, "").strip() in value.split()
    ]
    if owners and model.host not in allow_hosts and not set(owners) & set(_usual_keys(model)):
        raise InputError(
            f"Model '{model.title}' would send the key in {owners[0]} to {model.url}, which is not "
            "its provider.",
            f'If you trust that host, add `allow_hosts="{model.host}"`.',
        )


def key_variable(model: Model, allow_hosts: Collection[str] = ()) -> str | None:
    """The environment variable whose value this model's host gets as its key, if any."""
    if model.api_key_env is None:
        usual = _usual_keys(model)
        return next(filter(os.environ.get, usual), usual[0]) if usual else None
    _check_owner(model, model.api_key_env, allow_hosts)
    return model.api_key_env


def _header_variables(model: Model) -> dict[str, str]:
    usual = _USUAL_HEADERS.get(own_provider(model) or "", {})
    own = set(map(str.lower, model.headers))
    found = {h: name for h, name in usual.items() if os.environ.get(name) and h not in own}
    return found | model.headers


def sent_headers(model: Model, allow_hosts: Collection[str] = ()) -> dict[str, str]:
    """Each further header that this model's host gets, and the variable that holds its value."""
    for variable in model.headers.values():
        _check_owner(model, variable, allow_hosts)
    return _header_variables(model)


def header_values(model: Model) -> dict[str, str]:
    """The headers whose variables are set. `read_key` refuses a run where one is not."""
    values = {h: os.environ.get(name, "").strip() for h, name in _header_variables(model).items()}
    return {header: value for header, value in values.items() if value}


def read_key(model: Model, allow_hosts: Collection[str] = ()) -> str | None:
    """The model's key, once it and the values of the headers are known to be fit to send."""
    for header, name in sent_headers(model, allow_hosts).items():
        _read(model, name, f"its header {header}")
    variable = key_variable(model, allow_hosts)
    return None if variable is None else _read(model, variable, "a key")


def _read(model: Model, variable: str, what: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not value:
        raise InputError(
            f"Model '{model.title}' needs {what} in {variable}, which is not set.",
            f"Run `export {variable}=…` first.",
        )
    if not value.isascii() or not value.isprintable():
        raise InputError(f"{variable} holds a line break or an odd character.", "Set it again.")
    return value


def missing_keys(model: Model) -> list[str]:
    """A warning for each variable that the model needs, and that is not set."""
    variables = {key_variable(server, [server.host]) for server in model.servers}
    return [
        f"{variable} is not set. A run will need it for {model.title}."
        for variable in sorted(filter(None, {*variables, *model.headers.values()}))
        if not os.environ.get(variable)
    ]
