"""Which key goes to which host. A study from a stranger must not be able to collect one."""

import os
from collections.abc import Collection

from panelist.design.model import Model
from panelist.errors import InputError

# A key's usual variable, and its owner's hosts. A leading dot takes in every subdomain.
_OWNERS: dict[str, tuple[str, ...]] = {
    "OPENAI_API_KEY": ("api.openai.com", ".api.openai.com"),
    "AZURE_OPENAI_API_KEY": (
        ".openai.azure.com",
        ".services.ai.azure.com",
        ".cognitiveservices.azure.com",
    ),
    "ANTHROPIC_API_KEY": ("api.anthropic.com",),
    "ANTHROPIC_AUTH_TOKEN": ("api.anthropic.com",),
    "GEMINI_API_KEY": ("generativelanguage.googleapis.com",),
    "GOOGLE_API_KEY": ("generativelanguage.googleapis.com",),
    "OPENROUTER_API_KEY": ("openrouter.ai",),
    "MISTRAL_API_KEY": ("api.mistral.ai",),
    "GROQ_API_KEY": ("api.groq.com",),
    "TOGETHER_API_KEY": ("api.together.xyz", "api.together.ai"),
    "DEEPSEEK_API_KEY": ("api.deepseek.com",),
    "XAI_API_KEY": ("api.x.ai",),
    "HF_TOKEN": ("router.huggingface.co",),
    "OPENAI_ADMIN_KEY": (),
    "AWS_SECRET_ACCESS_KEY": (),
    "AWS_SESSION_TOKEN": (),
    "GITHUB_TOKEN": (),
    "GH_TOKEN": (),
}


def _owns(hosts: tuple[str, ...], model: Model) -> bool:
    return model.url.startswith("https://") and any(
        model.host.endswith(host) if host.startswith(".") else model.host == host for host in hosts
    )


def key_variable(model: Model, allow_hosts: Collection[str] = ()) -> str | None:
    """The environment variable whose value this model's host gets, if any."""
    named = model.api_key_env
    if named is None:
        usual = [name for name, hosts in _OWNERS.items() if _owns(hosts, model)]
        return next(filter(os.environ.get, usual), usual[0]) if usual else None
    value = os.environ.get(named)
    # The same key under another name is still that provider's key.
    owners = [n for n in _OWNERS if n == named.upper() or (value and os.environ.get(n) == value)]
    allowed = model.host in {host.casefold() for host in allow_hosts}
    if owners and not allowed and not any(_owns(_OWNERS[name], model) for name in owners):
        raise InputError(
            f"Model '{model.title}' would send the key in {owners[0]} to {model.url}, which is "
            f"not its provider. If you trust that host, add `--allow-host {model.host}`."
        )
    return named


def read_key(model: Model, allow_hosts: Collection[str] = ()) -> str | None:
    variable = key_variable(model, allow_hosts)
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(
            f"Model '{model.title}' needs a key in {variable}, which is not set. "
            f"Run `export {variable}=…` first."
        )
    if not key.isascii() or not key.isprintable():
        raise InputError(f"{variable} holds a line break or an odd character. Set it again.")
    return key
