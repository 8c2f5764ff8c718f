"""A model behind an address. Each wire format says how a request is written and a response read."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from panelist.design.model import Model
from panelist.design.prompts.request import Request
from panelist.llm.base import CacheBreakpoint, Reply, Response
from panelist.llm.hosted.faults import rate_limits
from panelist.llm.hosted.http import USER_AGENT, Endpoint
from panelist.llm.params import refuse_ignored


class HostedModel(ABC):
    max_concurrency = 256
    path: ClassVar[str]
    limit_headers: ClassVar[str]

    def __init__(self, model: Model, key: str | None, headers: dict[str, str]) -> None:
        self.model, self.key = model, key
        self.headers = headers | {"User-Agent": USER_AGENT}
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

    def check(self, request: Request) -> None:
        refuse_ignored(self.model, request)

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
