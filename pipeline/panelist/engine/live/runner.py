"""Sends the pending calls, reads their replies, asks again where need be, and lands the rows."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from panelist.dataset.calls.attempt import NO_REPLY, Attempt
from panelist.dataset.calls.recorder import Recorder
from panelist.engine.connection import Connection
from panelist.engine.cost.budget import Budget
from panelist.engine.cost.history import Spend
from panelist.engine.live.dispatcher import Dispatcher, RunState
from panelist.engine.options import Options
from panelist.engine.resume import PendingCalls
from panelist.engine.stops import CircuitBreaker, Interrupted, RunStopped, model_changed
from panelist.engine.task import Call, Job
from panelist.llm.base import Fault

# How long Ctrl-C waits for calls in flight. Slurm kills 30 seconds after its SIGTERM.
GRACE = 20.0
_TICK = 0.1


@dataclass
class Progress:
    """A run's counts, for another thread to show. `spend` is None where a price is unknown.

    `spared` are those of the `total` that conversations have ended without.
    The open `batches` hold `queued` calls, and have `answered` some requests already.
    `delay` is what to tell the user if the count stands still.
    A watcher may stop the run by raising `interruptions`, the count of Ctrl-Cs.
    """

    total: int
    done: int = 0
    failed: int = 0
    faults: int = 0
    in_flight: int = 0
    spend: float | None = 0.0
    stopping: bool = False
    interruptions: int = 0
    batches: int = 0
    queued: int = 0
    answered: int = 0
    delay: str = ""
    spared: int = 0

    @property
    def expected(self) -> int:
        return self.total - self.spared


def bundles(
    calls: Iterable[Call], choices: Callable[[str], int]
) -> Iterator[tuple[str, list[Call]]]:
    """The calls by model, with repeats of one request together up to that model's `choices`."""
    bundle: list[Call] = []
    for call in calls:
        if bundle:
            first = bundle[0].task
            title = first.model.title
            if (
                len(bundle) >= choices(title)
                or call.task.request is not first.request
                or first.then
            ):
                yield title, bundle
                bundle = []
        bundle.append(call)
    if bundle:
        yield bundle[0].task.model.title, bundle


class Runner:
    def __init__(
        self,
        job: Job,
        pending: PendingCalls,
        connections: Sequence[Connection],
        recorder: Recorder,
        history: Spend,
        options: Options,
        progress: Progress,
    ) -> None:
        self._job, self._pending, self._served = job, pending, history.served
        budget = None if history.cap is None else Budget(history.cap, history.spent)
        self._shared = RunState(options, recorder, budget, set())
        proven = {title for title, _ in history.proven}
        self.dispatchers = {
            c.model.title: Dispatcher(c, self._shared, c.model.title in proven) for c in connections
        }
        self._breakers = {title: CircuitBreaker(title, job.fixes) for title in self.dispatchers}
        self._progress = progress
        self._workers: set[asyncio.Task[None]] = set()
        self._freed = asyncio.Event()
        self._settled: list[Call] = []
        self._given_up: list[tuple[float, Dispatcher, list[Call], Fault]] = []
        self._doubts: Counter[Dispatcher] = Counter()
        self._next_write = time.monotonic() + 1
        self._writable = True

    def interrupt(self) -> None:
        """The first time, wait briefly for calls in flight; the second time, do not."""
        self._progress.interruptions += 1

    async def run(self, probes: Sequence[Sequence[Call]] | None = None) -> BaseException | None:
        """Work until done or stopped. Returns what stopped it.

        With `probes`, ask only those: of each group one call at a time, until one is usable.
        """
        watcher = asyncio.create_task(self._watch())
        try:
            await (self._dispatch(self._bundles()) if probes is None else self._probe(probes))
            # Calls that failed while the server was down get one more go, if it has come back.
            again = [entry for entry in self._given_up if entry[1].heard_at > entry[0]]
            self._given_up = [entry for entry in self._given_up if entry[1].heard_at <= entry[0]]
            await self._dispatch((dispatcher, calls) for _, dispatcher, calls, _ in again)
        except BaseException as error:
            self._stop(error)
            await asyncio.gather(*self._workers, return_exceptions=True)
        watcher.cancel()
        for dispatcher in self.dispatchers.values():
            await dispatcher.backend.close()
        try:
            self._write(last=True)
        except OSError as error:
            self._stop(error)
        if self._given_up:
            count = sum(len(calls) for _, _, calls, _ in self._given_up)
            self._stop(RunStopped(f"{count:,} calls got no reply. {self._given_up[-1][3]}"))
        return self._shared.stop

    def _bundles(self) -> Iterator[tuple[Dispatcher, list[Call]]]:
        left = self._pending.calls(self._job, self._shared.options.shard)
        for title, calls in bundles(left, lambda title: self.dispatchers[title].n):
            yield self.dispatchers[title], calls

    async def _probe(self, groups: Sequence[Sequence[Call]]) -> None:
        for calls in groups:
            for call in calls:
                await self._dispatch([(self.dispatchers[call.task.model.title], [call])])
                if call.is_ok:
                    break

    async def _dispatch(self, work: Iterable[tuple[Dispatcher, list[Call]]]) -> None:
        shared = self._shared
        for dispatcher, calls in work:
            while dispatcher.busy >= dispatcher.room and not shared.stop:
                self._freed.clear()
                await self._freed.wait()
            if shared.stop:
                break
            dispatcher.busy += 1
            worker = asyncio.create_task(self._work(dispatcher, calls))
            self._workers.add(worker)
            worker.add_done_callback(self._workers.discard)
        await asyncio.gather(*self._workers, return_exceptions=True)

    async def _work(self, dispatcher: Dispatcher, calls: list[Call]) -> None:
        try:
            while calls := self._unsettled(dispatcher, calls):
                asked, waiting = calls[: dispatcher.n], calls[dispatcher.n :]
                try:
                    attempts = await dispatcher.ask(asked)
                except Fault as fault:
                    self._give_up(dispatcher, calls, fault)
                    return
                for call, attempt in zip(asked, attempts, strict=True):
                    call.add(attempt)
                    self._note(dispatcher, attempt)
                calls = asked + waiting
        except asyncio.CancelledError:
            pass
        except Exception as error:
            self._stop(error)
        finally:
            dispatcher.busy -= 1
            self._freed.set()

    def _unsettled(self, dispatcher: Dispatcher, calls: list[Call]) -> list[Call]:
        """Land the calls that are settled. Gives those left to ask, and any that follow."""
        left, progress = [], self._progress
        for call in calls:
            while call.is_settled(self._job.reasks):
                self._settled.append(call)
                progress.done += 1
                progress.failed += not call.is_ok
                follower = call.follower()
                progress.spared += 0 if follower else call.task.spare
                stop = self._breakers[dispatcher.model.title].note(call.parsed.status)
                has_more = progress.done < progress.expected
                if stop and has_more and not self._shared.options.keep_going:
                    self._stop(stop)
                if not follower or (following := self._pending.call_after(follower)) is None:
                    break
                call = following
            else:
                left.append(call)
        if self._shared.recorder.is_full:
            self._write()
        return left

    def _note(self, dispatcher: Dispatcher, attempt: Attempt) -> None:
        progress, title = self._progress, dispatcher.model.title
        dispatcher.usable = (
            dispatcher.usable or attempt.status == "ok" or self._shared.options.keep_going
        )
        if attempt.status not in NO_REPLY and progress.spend is not None:
            progress.spend += attempt.cost or 0
        if attempt.status == "prompt_cut" and not dispatcher.usable:
            self._stop(RunStopped(attempt.error or "", 'Then run again with `retry="prompt_cut"`.'))
        served = self._served[title]
        if attempt.served_model and attempt.served_model not in served:
            if served and not self._shared.options.keep_going:
                self._stop(model_changed(title, served, attempt.served_model))
            served.add(attempt.served_model)

    def _give_up(self, dispatcher: Dispatcher, calls: list[Call], fault: Fault) -> None:
        """Leave calls that got no reply for later, or stop if none can get one."""
        # Before any reply, one failure may be that prompt's own; a second is the study's.
        self._doubts[dispatcher] += not dispatcher.is_to_blame(calls[0])
        hopeless = not dispatcher.replied and (
            self._doubts[dispatcher] > 1 or fault.kind == "unreachable"
        )
        if fault.kind == "fatal" or hopeless:
            self._stop(RunStopped(str(fault)))
        self._given_up.append((time.monotonic(), dispatcher, calls, fault))

    def _stop(self, cause: BaseException) -> None:
        """Send nothing more. Workers that wait their turn go; those in flight bring their reply."""
        if self._shared.stop is None:
            self._shared.stop = cause
            self._progress.stopping = True
        for worker in self._workers - self._shared.flying - {asyncio.current_task()}:
            worker.cancel()
        self._freed.set()

    async def _watch(self) -> None:
        deadline = None
        while True:
            await asyncio.sleep(_TICK)
            now = time.monotonic()
            self._progress.in_flight = len(self._shared.flying)
            self._progress.faults = sum(
                dispatcher.faults for dispatcher in self.dispatchers.values()
            )
            delays = (
                dispatcher.delay for dispatcher in self.dispatchers.values() if dispatcher.busy
            )
            self._progress.delay = next(filter(None, delays), "")
            if interruptions := self._progress.interruptions:
                deadline = deadline or now + GRACE
                self._stop(Interrupted("Interrupted."))
                if now > deadline or interruptions > 1:
                    self._drop_in_flight()
            elif self._shared.stop:
                self._stop(self._shared.stop)
            if now > self._next_write:
                try:
                    self._write()
                except Exception as error:
                    self._stop(error)

    def _drop_in_flight(self) -> None:
        if (dropped := len(self._shared.flying)) and isinstance(self._shared.stop, Interrupted):
            self._shared.stop = Interrupted(
                f"Interrupted. The requests still in flight ({dropped:,}) were dropped: the "
                "provider may bill them, and they will be sent again."
            )
        for worker in self._workers:
            worker.cancel()

    def _write(self, *, last: bool = False) -> None:
        if not self._writable:
            return
        # After a write that fails, the journal is the only copy. It stays for the next run.
        began, self._writable = time.monotonic(), False
        settled, self._settled = self._settled, []
        self._shared.recorder.write(self._job.tabulate(settled) if settled else None, last=last)
        # Often enough for `sql` to be fresh, and seldom enough to cost little.
        now, self._writable = time.monotonic(), True
        self._next_write = now + min(max(1, 150 * (now - began)), 10)
