"""A model as a study names it: where it is served, its settings, its price and its limits."""

import re
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from panelist.files.spec import Spec, Text

_HOMES = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com/v1"}
TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
# Request fields that Panelist sets, and the study key that controls each.
_MANAGED = {
    "model": "`name`",
    "messages": "`prompt`",
    "system": "`prompt`",
    "n": "the model's `n`, beside `params`",
    "response_format": "`ask: {format: json}`",
    "guided_json": "`ask: {format: json}`",
    "prompt_cache_options": "the model's `cache`, beside `params`",
    "cache_control": "the model's `cache`, beside `params`",
    "stream": "no setting for it: replies are read whole",
    "api_key": "`api_key_env`, so that the key stays out of files",
}

# They say where a request goes and where it ends.
_OWN_HEADERS = ("host", "connection", "content-length", "content-type", "transfer-encoding")


class Price(Spec):
    input: float = Field(ge=0)
    """USD per million input tokens."""
    output: float = Field(ge=0)
    """USD per million output tokens, reasoning included."""
    cached_input: float | None = Field(default=None, ge=0)
    """USD per million input tokens read from the provider's cache; `input` where left out."""
    cache_write: float | None = Field(default=None, ge=0)
    """USD per million input tokens written to the provider's cache. Where left out it is `input`,
    and a quarter more where Panelist asks for caching."""


class Profile(Spec):
    provider: Text | None = None
    """The provider or server behind a gateway, such as `DeepSeek` or `Ollama`. It gets no key."""
    reasons: bool | None = None
    """Whether the model thinks before it answers, and so needs room for that."""
    schemas: bool | None = None
    """Whether it takes a JSON schema."""
    schema_properties: int | None = Field(default=None, gt=0)
    """The most properties that a schema may have."""
    json_mode: bool | None = None
    """Whether it has a plain JSON mode, for where no schema can be sent."""
    top_logprobs: int | None = Field(default=None, ge=0)
    """The most tokens for which it gives log-probabilities; 0 if it gives none."""
    context: int | None = Field(default=None, gt=0)
    """The context in tokens, of a server that cuts in silence what does not fit."""
    ignores: list[str] | None = None
    """The settings that it takes and then ignores, in place of all that Panelist knows of."""
    limit_name: Literal["max_tokens", "max_completion_tokens"] | None = None
    """Its name for the token limit."""


class Model(Spec):
    name: Text = Field(min_length=1)
    """The provider's name for the model; for `embedded`, a Hugging Face name or a folder."""
    label: Text | None = None
    """The name in the data's `model` column; `name` where left out."""
    backend: Literal["openai", "anthropic", "embedded"] = "openai"
    """`openai` is any OpenAI-compatible endpoint; `embedded` runs the model on this machine."""
    base_url: str | list[str] | None = None
    """The endpoint, such as http://127.0.0.1:8000/v1, or a list of servers that have the same
    model; the provider's own where left out."""
    server: Text | None = None
    """A name that stands for the endpoint, so that its address may change without new calls."""
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$")
    """The environment variable that holds the key; a known provider's usual one where left out."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Further HTTP headers, each with the environment variable that holds its value."""
    params: dict[str, Any] = Field(default_factory=dict)
    """Sampling settings, sent as they are. They are part of each call's identity."""
    max_tokens: int | None = Field(default=None, gt=0)
    """The most tokens a reply may take; derived from the instrument where left out."""
    price: Price | None = None
    """The price; looked up for known providers where left out."""
    n: int = Field(default=1, ge=1, le=128)
    """How many repeats may share one request, if the model takes `n`."""
    requests_per_minute: float | None = Field(default=None, gt=0)
    """A limit to keep to; found automatically where left out."""
    tokens_per_minute: float | None = Field(default=None, gt=0)
    """A limit to keep to, counting input tokens and the token limit of each request."""
    queued_tokens: int | None = Field(default=None, gt=0)
    """The most input tokens to have waiting in batches; found automatically where left out."""
    cache: bool | None = None
    """Whether to ask for prompt caching where it pays; on for providers known to take it."""
    timeout: float = Field(default=600, gt=0)
    """Seconds to wait for one reply."""
    profile: Profile | None = None
    """What the endpoint and model honour, where Panelist does not know it or has it wrong."""

    @field_validator("base_url")
    @classmethod
    def _plain_addresses(cls, urls: str | list[str] | None) -> str | list[str] | None:
        if not isinstance(urls, list):
            return None if urls is None else _plain_address(urls)
        if not (plain := list(dict.fromkeys(map(_plain_address, urls)))):
            raise ValueError("the list is empty.", "Give an address, or remove `base_url`.")
        return plain

    @field_validator("headers")
    @classmethod
    def _plain_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        for header, variable in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_-]+", header) or header.lower() in _OWN_HEADERS:
                raise ValueError(f"a study cannot set the header '{header}'.", "Remove it.")
            if not re.fullmatch(r"[A-Za-z_]\w*", variable):
                raise ValueError(
                    f"the value of {header} must stay out of files.",
                    f"Put it in an environment variable, and write `{header}: ITS_NAME`.",
                )
        return headers

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in _MANAGED.keys() & self.params.keys():
            raise ValueError(f"`{key}` cannot go in `params`. Panelist has {_MANAGED[key]}.")
        limits = [self.params[key] for key in TOKEN_LIMITS if key in self.params]
        if len(limits) + bool(self.max_tokens) > 1:
            raise ValueError("the token limit is given twice.", "Keep `max_tokens` alone.")
        if limits and not (type(limits[0]) is int and limits[0] > 0):
            raise ValueError("the token limit must be a whole number above 0.")
        if self.is_embedded and self.base_url:
            raise ValueError("an embedded model runs on this machine.", "Remove `base_url`.")
        if self.is_embedded and self.profile:
            raise ValueError("Panelist runs an embedded model itself.", "Remove `profile`.")
        if isinstance(self.base_url, list) and not self.server:
            raise ValueError(
                "several addresses need one name, so that the list can change without new calls.",
                "Add `server: NAME`.",
            )
        return self

    @property
    def title(self) -> str:
        """The model's name in the data."""
        return self.label or self.name

    @property
    def is_embedded(self) -> bool:
        """Whether it runs in this process, and so has no address."""
        return self.backend not in _HOMES

    def rooted(self, folder: Path) -> Self:
        """A file in `folder` names an embedded model's own folder relative to itself."""
        if self.is_embedded and (local := folder / Path(self.name).expanduser()).is_dir():
            return self.model_copy(update={"name": str(local.resolve())})
        return self

    @property
    def servers(self) -> list[Self]:
        """The model as each of its servers has it."""
        if not isinstance(self.base_url, list):
            return [self]
        return [self.model_copy(update={"base_url": url}) for url in self.base_url]

    @property
    def url(self) -> str:
        """The address; of the first server, where there are several."""
        url = self.base_url[0] if isinstance(self.base_url, list) else self.base_url
        if url and self.backend == "anthropic":
            # Anthropic's own SDK takes the address without /v1.
            return url.removesuffix("/messages").removesuffix("/v1") + "/v1"
        return url or _HOMES.get(self.backend, "")

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def sampling(self) -> dict[str, Any]:
        """The settings that are experimental conditions: all but the token limit."""
        return {
            key: value
            for key, value in self.params.items()
            if key not in TOKEN_LIMITS and value is not None
        }

    @property
    def token_limit(self) -> int | None:
        stated = (self.params[key] for key in TOKEN_LIMITS if key in self.params)
        return self.max_tokens or next(stated, None)

    @property
    def identity(self) -> list[Any]:
        """What a call's identity takes from its model."""
        return [self.backend, self.name, self.server or self.url, _plain_numbers(self.sampling)]


def _plain_address(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write the whole address, as in http://127.0.0.1:8000/v1.")
    if "api-version=" in parts.query:
        deployment = parts.path.partition("/deployments/")[2].partition("/")[0] or "DEPLOYMENT"
        raise ValueError(
            "this is an address of Azure's older API.",
            f"Write `base_url: https://{parts.hostname}/openai/v1` and `name: {deployment}`.",
        )
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError("leave passwords and ?queries out.", "Name a key with `api_key_env`.")
    if any(character.isspace() or character == "," for character in url.strip()):
        raise ValueError("write several addresses as a list: [http://a:8000/v1, http://b:8000/v1].")
    # Libraries disagree on the host of an address with any other character.
    if not re.fullmatch(r"(\[[\w:.%]+\]|[\w.-]+)(:\d*)?", parts.netloc):
        raise ValueError("the host has a character that no host can have.", "Check the address.")
    return url.strip().rstrip("/").removesuffix("/chat/completions")


def _plain_numbers(value: Any) -> Any:
    """1 and 1.0 are one temperature."""
    if isinstance(value, dict):
        return {key: _plain_numbers(inner) for key, inner in sorted(value.items())}
    return int(value) if isinstance(value, float) and value.is_integer() else value
