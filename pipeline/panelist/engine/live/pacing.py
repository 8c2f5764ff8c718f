"""When the next request may go. All of a model's workers share one pacer, and so wait together.

Time is passed in, so that hours of traffic can be simulated in a test.
"""

import math
from collections.abc import Sequence

from panelist.engine.live.learned_limit import Admitted, LearnedLimit
from panelist.engine.live.rate_limits import RateLimits, SentRequest
from panelist.llm.base import RateLimit

# A sender that wakes a little late may catch up by this much.
_SLACK = 0.01
# A limit by the second lifts within this long. Longer refusals are a minute's limit or an outage.
_SPELL = 1.5


class Pacer:
    """Keeps to stated limits, to headers and to the limit that refusals show."""

    def __init__(
        self, requests_per_minute: float | None, tokens_per_minute: float | None, ramp: bool
    ) -> None:
        self._stated = (requests_per_minute or math.inf) / 60
        self._token_rate = (tokens_per_minute or math.inf) / 60
        self._rate_limits, self._admitted = RateLimits(), Admitted()
        self._limit = LearnedLimit(self._admitted, ramp and not requests_per_minute)
        self._next = self._resume = self._paused_at = -math.inf
        # Pauses running after which nothing got through, and whether they make a long spell.
        self._dry, self._slow = 0, False

    def delay(self, now: float, tokens: float) -> float:
        """Seconds until a request of this size may go."""
        return max(self._next, self._resume, self._rate_limits.opens(now, tokens)) - now

    def send(self, now: float, tokens: float) -> SentRequest:
        gap = max(1 / min(self._pace(now), self._stated), tokens / self._token_rate)
        self._next = max(self._next, now - _SLACK) + gap
        self._admitted.add(now)
        return self._rate_limits.spend(now, tokens)

    def _pace(self, now: float) -> float:
        quiet = max(0.0, now - self._resume)
        rate = self._limit.crept(quiet)
        # After a spell in which nothing got through, one request tests the way.
        return min(rate, 4 * 16 ** min(quiet, 10)) if self._dry > 1 else rate

    def answered(self, sent: SentRequest, now: float, rate_limits: Sequence[RateLimit]) -> None:
        self._limit.climb(now - sent.at)
        if sent.at >= self._resume:
            self._dry = 0
        self._rate_limits.hear(sent, now, rate_limits)

    def refused(self, sent: SentRequest, now: float, retry_after: float | None) -> None:
        """A 429. Those for requests sent before the last pause began say nothing new."""
        limit, told = self._limit, retry_after or 0
        self._admitted.remove(sent.at)
        if sent.at <= self._paused_at:
            self.pause(now, told)
            return
        if told > _SPELL or self._slow:
            limit.heed_refusals()
        limit.admits_every(told)
        if self._admitted.between(self._resume, sent.at) > 0:
            limit.learn(sent.at, self._pace(sent.at), long_wait=told > _SPELL)
            self._dry, self._slow = 0, False
        else:
            self._dry += 1
        self._paused_at, began = now, limit.refused_at or now
        waited = now - began if self._dry else 0
        if self._admitted.times and not self._slow and max(waited, told) > _SPELL:
            self._slow = True
            limit.learn_minute(began)
        self._resume = now + self._wait(retry_after)
        # A limit that lifts within w seconds lets in a request every 2w seconds at least.
        limit.admits_every(2 * (self._resume - began))

    def _wait(self, retry_after: float | None) -> float:
        if retry_after is not None:
            return max(retry_after, 0.02 * self._dry)
        first = max(0.1, 1 / self._limit.rate) if self._limit.by_minute else 0.1
        # Refused requests count against a limit, so asking too often would keep it shut.
        return min(first * 2.0 ** min(self._dry, 7), 8) * (1 + self._dry // 10)

    def pause(self, now: float, seconds: float) -> None:
        """Hold everyone back, for a server that is failing."""
        self._resume = max(self._resume, now + seconds)
