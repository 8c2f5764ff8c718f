"""What a provider's headers say is left of its limits, kept current as more requests go."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from panelist.llm.base import RateLimit


class SentRequest(NamedTuple):
    """When a request went, and how much had gone with it and before it."""

    at: float
    requests: float
    tokens: float


@dataclass
class _Window:
    """Until `ends`, the running total of a resource may reach `ceiling`."""

    ceiling: float
    ends: float
    limit: float
    length: float
    heard: float


class RateLimits:
    def __init__(self) -> None:
        self._used = {"requests": 0.0, "tokens": 0.0}
        self._windows: dict[str, _Window] = {}

    def opens(self, now: float, tokens: float) -> float:
        """When there is room for a request of this size."""
        until = -math.inf
        for resource, window in self._windows.items():
            if now >= window.ends:
                window.ceiling = self._used[resource] + window.limit
                window.ends = now + window.length
            need = min(1 if resource == "requests" else tokens, window.limit)
            if self._used[resource] + need > window.ceiling:
                until = max(until, window.ends)
        return until

    def spend(self, now: float, tokens: float) -> SentRequest:
        self._used["requests"] += 1
        self._used["tokens"] += tokens
        return SentRequest(now, self._used["requests"], self._used["tokens"])

    def hear(self, sent: SentRequest, now: float, rate_limits: Sequence[RateLimit]) -> None:
        """Headers tell what was left when their request went, so later requests come off it."""
        for resource, limit, remaining, reset in rate_limits:
            known = self._windows.get(resource)
            if known is None or sent.at >= known.heard:
                ceiling = getattr(sent, resource) + remaining
                length = max(reset, known.length if known else 1.0)
                self._windows[resource] = _Window(ceiling, now + reset, limit, length, sent.at)
