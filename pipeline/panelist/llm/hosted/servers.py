"""One model on several servers. Each request goes to the least busy of those that are up."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from panelist.design.prompts.request import Request
from panelist.llm.base import CacheBreakpoint, CachingBackend, Fault, ModelInput, Response

FIRST_REST = 1.0
_LONGEST_REST = 60.0


@dataclass
class _Server:
    backend: CachingBackend
    busy: int = 0
    sent: int = 0
    failures: int = 0
    rests_until: float = 0.0

    def rank(self, now: float) -> tuple[bool, int, int]:
        # One request at a time finds out whether a server that failed is back.
        down = bool(self.failures) and (now < self.rests_until or self.busy > 0)
        return down, self.busy, self.sent

    def rest(self) -> None:
        # Requests that were in flight together fail together, and count once.
        if (now := time.monotonic()) >= self.rests_until:
            self.rests_until = now + min(FIRST_REST * 2 ** min(self.failures, 10), _LONGEST_REST)
            self.failures += 1


class Servers:
    def __init__(self, backends: Sequence[CachingBackend]) -> None:
        self._servers = [_Server(backend) for backend in backends]
        self.method = backends[0].method
        self.max_concurrency = sum(backend.max_concurrency for backend in backends)

    def check(self, request: Request) -> None:
        for server in self._servers:
            server.backend.check(request)

    def model_input(self, request: Request) -> ModelInput:
        return self._servers[0].backend.model_input(request)

    async def send(
        self,
        request: Request,
        max_tokens: int,
        seeds: Sequence[int],
        cuts: Sequence[CacheBreakpoint] = (),
    ) -> Response:
        untried = list(self._servers)
        while True:
            now = time.monotonic()
            server = untried.pop(min(range(len(untried)), key=lambda i: untried[i].rank(now)))
            server.busy, server.sent = server.busy + 1, server.sent + 1
            try:
                response = await server.backend.send(request, max_tokens, seeds, cuts)
            except Fault as fault:
                if fault.kind in ("fatal", "rejected"):
                    raise
                server.rest()
                # Only a request that no model took on goes elsewhere without being an attempt.
                if fault.kind not in ("unreachable", "rate_limit") or not untried:
                    raise
            else:
                server.failures = 0
                # One server's headers say nothing of the others' limits.
                return Response(response.replies)
            finally:
                server.busy -= 1

    async def close(self) -> None:
        for server in self._servers:
            await server.backend.close()
