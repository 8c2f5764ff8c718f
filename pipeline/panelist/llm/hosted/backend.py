"""A model behind an address. Each wire format says how a request is written and a response read."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from panelist.design.model import Model
from panelist.design.prompts.request import Request
from panelist.llm.base import CacheBreakpoint, ModelInput, Reply, Response
from panelist.llm.hosted.faults import check_listed, rate_limits
from panelist.llm.hosted.http import USER_AGENT, Endpoint
from panelist.llm.hosted.overflow import OverflowCheck
from panelist.llm.keys import header_values
from panelist.llm.providers import profile_of
from panelist.llm.structured import METHODS, json_output


class HostedModel(ABC):
    max_concurrency = 256
    path: ClassVar[str]
    limit_headers: ClassVar[str]
    own_headers: ClassVar[dict[str, str]] = {}

    def __init__(self, model: Model, key: str | None) -> None:
        self.model, self.profile = model, profile_of(model)
        self.headers = self.own_headers | {"User-Agent": USER_AGENT}
        if key:
            header = self.profile.key_header
            self.headers |= {header: key} if header else {"Authorization": f"Bearer {key}"}
        extra = header_values(model)
        taken = set(map(str.lower, extra))
        self.headers = {h: v for h, v in self.headers.items() if h.lower() not in taken} | extra
        # Some gateways take the model's name in a header, and responses must keep that.
        private = [value for value in extra.values() if value not in model.name]
        self.secrets = (*filter(None, [key]), *private, *(v.split()[-1] for v in private))
        self.method = f"{model.name} wrote each reply, and the scores were read from its text."
        self._endpoint = Endpoint(model, self.path, self.headers, self.secrets)
        self._overflow = OverflowCheck(self._endpoint, model.url, model.name, self.profile.context)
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

    def model_input(self, request: Request) -> ModelInput:
        if not request.schema:
            return ModelInput(request.messages)
        mode, schema = json_output(self.profile, request.schema)
        return ModelInput(request.messages, schema, METHODS[mode])

    async def send(
        self,
        request: Request,
        max_tokens: int,
        seeds: Sequence[int],
        cuts: Sequence[CacheBreakpoint] = (),
    ) -> Response:
        body = self.body(request, max_tokens, len(seeds), cuts)
        status, headers, raw = await self._endpoint.request(body)
        replies = self.replies(status, headers, raw)
        if request.logprobs:
            check_listed(self.model, request, raw)
        if self.profile.cuts_prompts:
            replies[0].cut = await self._overflow.loss(request, replies[0])
        return Response(replies, rate_limits(headers, self.limit_headers))

    async def close(self) -> None:
        await self._endpoint.close()
