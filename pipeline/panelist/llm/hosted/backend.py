"""A model behind an address. Each wire format says how a request is written and a response read."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from panelist.design.model import Model
from panelist.design.prompts.request import Request
from panelist.llm.base import CacheBreakpoint, Reply, Response
from panelist.llm.hosted.faults import rate_limits
from panelist.llm.hosted.http import USER_AGENT, Endpoint
from panelist.llm.providers import profile_of


class HostedModel(ABC):
    max_concurrency = 256
    path: ClassVar[str]
    limit_headers: ClassVar[str]
    own_headers: ClassVar[dict[str, str]] = {}

    def __init__(self, model: Model, key: str | None) -> None:
        self.model, self.key, self.profile = model, key, profile_of(model)
        self.headers = self.own_headers | {"User-Agent": USER_AGENT}
        if key:
            header = self.profile.key_header
            self.headers |= {header: key} if header else {"Authorization": f"Bearer {key}"}
        self.method = f"{model.name} wrote each reply, and the scores were read from its text."
        self._endpoint = Endpoint(model, self.path, self.headers, key)
        self._settings: dict[str, Any] = {"model": model.name} | model.sampling

    @abstractmethod
    def body(
        self, request: Request, max_tokens: int, n: int, cuts: Sequence[CacheBreakpoint] = ()
    ) -> dict[str, Any]:
        """The request as JSON."""

    @abstractmethod
    def replies(self, status: int, headers: Mapping[str, str], raw: bytes) -> list[Reply]:
        """The replies in a response. Raises `Fault` where there are none, whatever the status."""

    @abstractmethod
    def check(self, request: Request) -> None: ...

    async def send(
        self,
        request: Request,
        max_tokens: int,
        seeds: Sequence[int],
        cuts: Sequence[CacheBreakpoint] = (),
    ) -> Response:
        body = self.body(request, max_tokens, len(seeds), cuts)
        status, headers, raw = await self._endpoint.post(body)
        return Response(
            self.replies(status, headers, raw), rate_limits(headers, self.limit_headers)
        )

    async def close(self) -> None:
        await self._endpoint.close()
