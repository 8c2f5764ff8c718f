"""One model's requests: how many at once, when, within what budget, and how often again."""

import asyncio
import math
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from panelist.dataset.calls.attempt import Attempt
from panelist.dataset.calls.recorder import Recorder
from panelist.engine import attempts as fill
from panelist.engine.connection import Connection
from panelist.engine.cost.budget import Budget
from panelist.engine.cost.tokens import BYTES_A_TOKEN, size_of
from panelist.engine.live.pacing import Pacer
from panelist.engine.live.rate_limits import SentRequest
from panelist.engine.options import Options
from panelist.engine.stops import Interrupted, RunStopped
from panelist.engine.task import Call
from panelist.files.hashing import seed_of
from panelist.llm.base import Fault
from panelist.llm.prices import most_cost

TRIES = 8
FIRST_WAIT = 0.4
_LONGEST_WAIT = 20.0
# So many failures running are the server's, not one prompt's: all workers then wait together.
_OUTAGE = 4
_CAUTIOUS_WINDOW = 8
# Seconds for a reply. No pace holds back requests to so fast a server, so the window must.
_INSTANT, _FAST = 0.02, 0.1


@dataclass
class RunState:
    """What a run's dispatchers share. `flying` are the workers that await a response."""

    options: Options
    recorder: Recorder
    budget: Budget | None
    flying: set[asyncio.Task[None] | None]
    stop: BaseException | None = None


class Dispatcher:
    """A `proven` model gave a usable reply in an earlier run. `delay` says what holds it up."""

    def __init__(self, connection: Connection, shared: RunState, proven: bool) -> None:
        self.model, self.backend = model, backend = connection.model, connection.backend
        self.price, self._shared, self._proven = connection.price, shared, proven
        self._embedded = model.is_embedded
        options = shared.options
        share = options.shard.of
        self._pacer = Pacer(
            model.requests_per_minute and model.requests_per_minute / share,
            model.tokens_per_minute and model.tokens_per_minute / share,
            ramp=options.concurrency is None and not self._embedded,
        )
        self._connection, self._token_bounds = connection, connection.token_bounds
        self._turns = asyncio.Lock()
        self._widest = options.concurrency or backend.max_concurrency
        self._window: float = self._widest if options.concurrency else min(64, self._widest)
        self._unqueued, self._fastest = 0.0, math.inf
        self.n = model.n
        self.busy = 0
        self.requests = self.faults = 0
        self.replied = False
        self.usable = False
        self.heard_at = time.monotonic()
        self._failures = 0
        self.delay = (
            f"Loading {model.title}, which answers on this machine. The first replies take longest."
            if self._embedded
            else f"Waiting for the first reply from {model.title}."
        )

    @property
    def room(self) -> float:
        """The first call to a server goes alone, and few follow until one has been usable."""
        if not (self.replied or self._embedded):
            return 1
        if not self.usable or self._failures >= 4 * _OUTAGE:
            return min(self._window, _CAUTIOUS_WINDOW)
        return self._window

    def is_to_blame(self, call: Call) -> bool:
        """Whether a failure is the prompt's own, and says nothing of the study's settings.

        Calls that failed before go first in a run, and must not keep the others from their turn.
        """
        return self.replied or (self._proven and call.resumed)

    async def ask(self, calls: Sequence[Call]) -> list[Attempt]:
        """One request for these calls, tried until replies come. They are journalled and unread."""
        try:
            return await self._try(calls)
        except Fault as fault:
            # Setting tenacity up costs a tenth of a whole call, so it starts at the first fault.
            return await self._retry(calls, fault)

    async def _retry(self, calls: Sequence[Call], first: Fault) -> list[Attempt]:
        tries = 0

        def stop(state: RetryCallState) -> bool:
            nonlocal tries
            kind = _fault(state).kind
            tries += kind != "rate_limit"
            # A server that has never been reached is most likely at another address.
            return tries >= (3 if kind == "unreachable" and not self.replied else TRIES)

        def wait(state: RetryCallState) -> float:
            return 0 if _fault(state).kind == "rate_limit" else backoff(tries + 1)

        async for attempt in AsyncRetrying(
            retry=retry_if_exception(is_passing), stop=stop, wait=wait, reraise=True
        ):
            with attempt:
                if attempt.retry_state.attempt_number == 1:
                    raise first
                return await self._try(calls)
        raise first

    async def _try(self, calls: Sequence[Call]) -> list[Attempt]:
        shared, request = self._shared, calls[0].task.request
        size = size_of(request)
        limit = self._connection.token_limit(request, shared.options)
        most_input = self._token_bounds.most_input(size)
        at_risk, limit = await self._fund(most_input, limit, len(calls))
        attempts: list[Attempt] = []
        try:
            sent = await self._turn(size / BYTES_A_TOKEN + limit * len(calls))
            read = self.backend.model_input(request).messages if self._embedded else ()
            attempts = fill.begin(calls, limit, at_risk, read=read)
            for attempt in attempts if at_risk and shared.budget else ():
                shared.recorder.announce(attempt)
            return await self._send(calls, attempts, sent, size)
        finally:
            if shared.budget:
                cost = sum(a.cost or a.cost_at_risk or 0 for a in attempts)
                shared.budget.settle(at_risk or 0, cost)

    async def _fund(self, most_input: float, limit: int, n: int) -> tuple[float | None, int]:
        """The most that the request can cost, set aside; and a token limit that this pays for."""
        if self.price is None:
            return None, limit
        longest = self._token_bounds.longest_output
        most = most_cost(self.price, most_input, n * max(limit, longest))
        if not (budget := self._shared.budget):
            return most, limit
        enough = max(longest, min(limit, int(1.5 * longest) + 1)) if longest else limit
        held = await budget.hold(most, most_cost(self.price, most_input, n * enough))
        if held < most:
            spare = held - most_cost(self.price, most_input, 0)
            limit = min(limit, int(spare / most_cost(self.price, 0, n)))
        return held, limit

    async def _turn(self, tokens: float) -> SentRequest:
        if self._turns.locked() or self._pacer.delay(time.monotonic(), tokens) > 0:
            async with self._turns:
                while (wait := self._pacer.delay(time.monotonic(), tokens)) > 0:
                    self._check_stall(wait)
                    await asyncio.sleep(min(wait, 0.2))
        if self._shared.stop:
            raise Interrupted
        return self._pacer.send(time.monotonic(), tokens)

    def _check_stall(self, wait: float) -> None:
        patience = self._shared.options.stall
        if wait > patience:
            raise RunStopped(
                f"The rate limit of {self.model.title} lifts in {wait / 60:,.0f} minutes.",
                "Run the same command then.",
            )

    async def _send(
        self, calls: Sequence[Call], attempts: list[Attempt], sent: SentRequest, size: int
    ) -> list[Attempt]:
        shared, worker = self._shared, asyncio.current_task()
        seeds = [seed_of(call.task.id, call.drawn) if self._embedded else 0 for call in calls]
        self.requests += 1
        shared.flying.add(worker)
        try:
            replies, rate_limits = await self._connection.send(
                calls[0].task, attempts[0].max_tokens or 0, seeds
            )
        except Fault as fault:
            fill.failed(attempts, fault, final=self.is_to_blame(calls[0]))
            self._keep(calls, attempts, sent)
            if attempts[0].status == "rejected":
                return attempts
            self._faulted(fault, sent)
            raise
        finally:
            shared.flying.discard(worker)
        self._token_bounds.learn(size, replies)
        if calls[0].task.follows and not self._embedded:
            replies[0].cut = replies[0].cut or self._connection.turns_dropped(
                calls[0].task, replies[0]
            )
        fill.answered(self.model, calls[0].task.request, size, attempts, replies, self.price)
        self._keep(calls, attempts, sent)
        now = self.heard_at = time.monotonic()
        if not (shared.options.concurrency or self._embedded):
            self._fit_window(now - sent.at)
        self.replied, self._failures, self.delay = True, 0, ""
        self.n = min(self.n, len(replies)) if len(replies) < len(calls) else self.n
        if caching := self._connection.caching:
            caching.learn(replies[0])
        self._pacer.answered(sent, now, rate_limits)
        return attempts

    def _fit_window(self, seconds: float) -> None:
        """A server that queues answers ever more slowly; more in flight would only time out."""
        timeout, self._fastest = self.model.timeout, min(self._fastest, seconds)
        if not self.replied:
            # The first call went alone. Begin with as many as would be done in time, one by one.
            self._window = max(1, min(self._window, int(timeout / 2 / max(seconds, 1e-3))))
            self._unqueued = min(max(timeout / 10, 2 * seconds), timeout / 2)
            if seconds < _FAST:
                self._window = min(self._window, _CAUTIOUS_WINDOW)
        elif self._fastest < _INSTANT and 2 * self._fastest < seconds < _FAST:
            # These only wait in line. They gain nothing, and would all go on after a fatal fault.
            self._window -= self._window > _CAUTIOUS_WINDOW
        elif self._window < self._widest and seconds < self._unqueued:
            # Fast replies would open the whole window in a moment, and send it as one burst.
            self._window += 1 / 16 if self._fastest < _FAST and seconds < 5 * _FAST else 1

    def _keep(self, calls: Sequence[Call], attempts: list[Attempt], sent: SentRequest) -> None:
        seconds = round(time.monotonic() - sent.at, 3)
        for call, attempt in zip(calls, attempts, strict=True):
            attempt.seconds, call.attempts = seconds, attempt.attempt
            self._shared.recorder.record(attempt)

    def _faulted(self, fault: Fault, sent: SentRequest) -> None:
        now = time.monotonic()
        self.faults += 1
        self.delay = f"Trying again: {fault}"
        if fault.kind == "rate_limit":
            self._pacer.refused(sent, now, fault.retry_after)
        elif is_passing(fault):
            self._failures += 1
            together = backoff(self._failures // _OUTAGE) if self._failures >= _OUTAGE else 0
            self._pacer.pause(
                now, min(together, 4) if fault.retry_after is None else fault.retry_after
            )
            if fault.kind == "timeout" and not self._shared.options.concurrency:
                self._window = max(1, min(self._window, self.busy) - 1)
        if is_passing(fault) and now - self.heard_at > self._shared.options.stall:
            raise RunStopped(
                f"No reply has come for {(now - self.heard_at) / 60:,.0f} minutes. {fault} "
                "Run the same command when the provider is back."
            )


def _fault(state: RetryCallState) -> Fault:
    return state.outcome.exception()  # type: ignore[union-attr,return-value]


def is_passing(error: BaseException) -> bool:
    return isinstance(error, Fault) and error.kind not in ("fatal", "rejected")


def backoff(failures: int) -> float:
    return min(FIRST_WAIT * 2 ** min(failures - 1, 10), _LONGEST_WAIT) * random.uniform(0.5, 1)
