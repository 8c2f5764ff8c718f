"""The one interface between the runner and any model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from panelist.design.prompts.request import Message, Request
from panelist.errors import PanelistError

_KEPT_BODY = 20_000


@dataclass(slots=True)
class Reply:
    """One choice of a response.

    `finish_reason` is in OpenAI's words where they exist: stop, length, content_filter; and
    refusal. Token counts are None where the server gave none; `input_tokens` includes cached
    ones and `output_tokens` includes reasoning. `envelope` is the response as JSON, less the text.
    `cost` is in USD, where the provider says what it charged. `cut` says how the server shortened
    the prompt, where the backend knows that it did.
    """

    text: str | None
    finish_reason: str | None = "stop"
    served_model: str | None = None
    fingerprint: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    envelope: str | None = None
    cost: float | None = None
    cut: str | None = None


class ModelInput(NamedTuple):
    """What a model really gets for a request. `method` adds to the backend's own, where need be."""

    messages: tuple[Message, ...]
    schema: dict[str, Any] | None = None
    method: str = ""


class RateLimit(NamedTuple):
    """What a provider's headers say is left of one limit, and in how many seconds it is whole."""

    resource: Literal["requests", "tokens"]
    limit: float
    remaining: float
    reset: float


class CacheBreakpoint(NamedTuple):
    """The end of a prefix worth caching: after `length` characters of the `message`-th message."""

    message: int
    length: int


class Response(NamedTuple):
    replies: list[Reply]
    rate_limits: Sequence[RateLimit] = ()


FaultKind = Literal["rate_limit", "transient", "unreachable", "timeout", "rejected", "fatal"]


class Fault(PanelistError):
    """A request that brought no reply.

    rate_limit  wait and go slower
    transient   try again
    unreachable try again; no connection was made
    timeout     try again
    rejected    this prompt cannot succeed, though others may
    fatal       no prompt can succeed until the user acts

    `billed` says that the provider may have charged for it all the same.
    """

    def __init__(
        self,
        kind: FaultKind,
        message: str,
        *,
        retry_after: float | None = None,
        body: str = "",
        billed: bool = False,
    ) -> None:
        super().__init__(message)
        self.kind, self.retry_after, self.body = kind, retry_after, body[:_KEPT_BODY]
        self.billed = billed or kind == "timeout"


class Backend(Protocol):
    """Building one is cheap and makes no call."""

    @property
    def method(self) -> str:
        """A sentence or two for the user: which model answers and how scores are obtained."""

    @property
    def max_concurrency(self) -> int:
        """The most requests worth having in flight when the user states no number."""

    def check(self, request: Request) -> None:
        """Refuse, without a call, a request or a setting that cannot be honoured."""

    def model_input(self, request: Request) -> ModelInput: ...

    async def send(self, request: Request, max_tokens: int, seeds: Sequence[int]) -> Response:
        """Ask for one reply per seed; fewer may come back. Raises `Fault`.

        A backend that samples by itself draws each reply from its seed alone.
        """

    async def close(self) -> None: ...


class CachingBackend(Backend, Protocol):
    """A backend behind an address. It can be asked to cache the prompt up to each of `cuts`."""

    async def send(
        self,
        request: Request,
        max_tokens: int,
        seeds: Sequence[int],
        cuts: Sequence[CacheBreakpoint] = (),
    ) -> Response: ...
