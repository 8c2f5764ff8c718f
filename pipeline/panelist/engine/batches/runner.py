"""A run through batches: prove the settings live, then submit, wait and collect until done."""

import math
import time
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice
from typing import Any

import polars as pl

from panelist.dataset.calls.attempt import NO_REPLY
from panelist.dataset.calls.batches import Batch
from panelist.dataset.calls.index import read_columns
from panelist.engine.batches.planner import BatchPlanner
from panelist.engine.batches.tracker import BatchTracker, FinishedBatch
from panelist.engine.live.dispatcher import TRIES, is_passing
from panelist.engine.stops import (
    FEWEST,
    BatchesOpen,
    CircuitBreaker,
    Interrupted,
    RunStopped,
    model_changed,
)
from panelist.engine.task import Call
from panelist.engine.workspace import Workspace, on_signals
from panelist.llm.base import Fault
from panelist.llm.batching import BatchStatus

FIRST_POLL = 1.0
_LONGEST_POLL = 60.0
_VALIDATION = 120.0
_SAMPLE = 5_000


class BatchRun:
    """It also serves a live run in a folder that has open batches."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._options, self._tracker = (
            workspace,
            workspace.options,
            BatchTracker(workspace),
        )
        # A batch's note carries what earlier runs learnt of the queue.
        self._queues = {b.model.title: b.queue for b in workspace.batches if b.queue}
        self._limits = {b.model.title: b.queue_limit for b in workspace.batches if b.queue_limit}
        for model in workspace.job.models:
            if model.queued_tokens:
                share = model.queued_tokens / self._options.shard.of
                self._queues[model.title] = self._limits[model.title] = share
        self._cancelled: set[str] = set()
        self._seen_open: set[str] = set()
        self._stop: RunStopped | None = None
        # Each batch that ends costs a pass over the study, so a large one looks less often.
        self._first_poll = min(FIRST_POLL * (1 + workspace.progress.total / 10_000), _LONGEST_POLL)
        self._poll, self._failed_starts = self._first_poll, 0
        self._heard_at = self._taken_at = time.monotonic()

    def run(self) -> BaseException | None:
        """Returns what stopped it. Any moment is safe for that, so Ctrl-C waits for nothing."""
        try:
            with on_signals(_interrupt):
                return self._run()
        except KeyboardInterrupt:
            return Interrupted("Interrupted. Open batches go on at the provider.")
        except Fault as fault:
            return RunStopped(str(fault))
        except (RunStopped, OSError) as stop:
            return stop
        finally:
            self._tracker.close()

    def _run(self) -> BaseException | None:
        workspace, options = self._workspace, self._options
        self._collect()
        if options.cancel_batches:
            while self._open() and options.wait:
                self._wait()
            left = "No batch is open now, and nothing new was sent."
            return self._still_open() or (BatchesOpen(left) if self._has_work() else None)
        if not options.batch:
            workspace.progress.batches = 0
            return workspace.ask() or self._still_open()
        if not self._stop and (probes := self._probes()):
            if stop := workspace.ask(probes):
                return stop
            workspace.refresh()
        while not (self._stop and self._has_work()):
            planner = self._submit()
            if not self._open() and not planner.full:
                if planner.hindrance and options.retry:
                    workspace.give_up_retries()
                return planner.hindrance
            if options.wait:
                self._wait()
            elif not self._ends_in_validation():
                return self._still_open() or BatchesOpen("The provider's queue is full.")
        return self._stop

    def _has_work(self) -> bool:
        return any(self._workspace.pending.calls(self._workspace.job, self._options.shard))

    def _open(self) -> list[Batch]:
        return [batch for batch in self._workspace.batches if self._tracker.reach(batch)]

    def _still_open(self) -> BatchesOpen | None:
        if not (batches := self._open()):
            return None
        return BatchesOpen(
            f"{sum(batch.calls for batch in batches):,} calls are in open batches, which can "
            "take 24 hours.",
            "Run again to collect them; with `batch=True`, the run waits for them.",
        )

    def _probes(self) -> list[list[Call]]:
        """For each kind of request that has yet to bring a usable reply, calls to try it with."""
        workspace = self._workspace
        kinds: dict[Any, list[Call]] = defaultdict(list)
        proven = set()
        live = {c.model.title for c in workspace.connections if c.profile.batches_answer_live}
        for call in islice(workspace.pending.calls(workspace.job, self._options.shard), _SAMPLE):
            task = call.task
            kind = task.model.title, bool(task.request.schema), task.request.logprobs
            tried = (task.model.title, task.labels.get("variant")) in workspace.history.proven
            if tried or task.model.title not in live:
                proven.add(kind)
            elif len(kinds[kind]) < (1 if self._options.keep_going else FEWEST):
                # The rest of its conversation goes by batch.
                kinds[kind].append(replace(call, task=replace(task, then=None)))
        return [calls for kind, calls in kinds.items() if kind not in proven]

    def _submit(self) -> BatchPlanner:
        workspace = self._workspace
        planner = BatchPlanner(workspace, self._tracker, self._queues)
        for draft in planner.drafts():
            batch = planner.batch_of(draft)
            batch.queue_limit = self._limits.get(draft.model.title)
            if fault := self._tracker.hand_in(draft.model, batch, draft.lines, draft.attempts):
                planner.full.add(draft.model.title)
                self._note(FinishedBatch(batch, fault))
                if self._stop:
                    raise self._stop
            else:
                workspace.batches.append(batch)
                workspace.requests += batch.requests
                self._seen_open.add(batch.tag)
            self._show()
        return planner

    def _wait(self) -> None:
        """Until a batch has ended; or, if none is open, until it is time to knock again."""
        while True:
            self._pause()
            if not self._open():
                return self._workspace.refresh()
            try:
                if self._collect():
                    return None
            except Fault as fault:
                if not is_passing(fault) or time.monotonic() - self._heard_at > self._options.stall:
                    raise

    def _ends_in_validation(self) -> bool:
        """A batch may be refused just after it is made. Better to learn that now than tomorrow."""
        deadline = time.monotonic() + _VALIDATION
        while not self._collect():
            if time.monotonic() > deadline or not any(r.validating for r in self._reports()):
                return False
            self._pause()
        return True

    def _pause(self) -> None:
        until = time.monotonic() + self._poll
        self._poll = min(1.5 * self._poll, _LONGEST_POLL)
        while (left := until - time.monotonic()) > 0:
            self._show()
            time.sleep(min(left, 0.5))

    def _collect(self) -> bool:
        """Ask after every open batch, and land those that have ended. Says whether any had."""
        workspace, endings = self._workspace, []
        try:
            for batch in workspace.batches:
                if (model := self._tracker.reach(batch)) is None:
                    continue
                cancel = self._options.cancel_batches and batch.tag not in self._cancelled
                if ending := self._tracker.look(batch, model, cancel):
                    endings.append(ending)
                else:
                    self._seen_open.add(batch.tag)
                    self._cancelled |= {batch.tag} if batch.id else set()
                self._heard_at = time.monotonic()
        finally:
            if endings:
                self._land(endings)
        self._show()
        return bool(endings)

    def _land(self, endings: list[FinishedBatch]) -> None:
        served = self._workspace.history.served
        self._workspace.refresh()
        for ending in endings:
            self._note(ending)
        if not self._options.keep_going:
            self._stop = self._stop or self._spoilt(endings, served)

    def _note(self, ending: FinishedBatch) -> None:
        batch, fault, now = ending.batch, ending.fault, time.monotonic()
        title = batch.model.title
        if fault is None:
            self._poll, self._failed_starts, self._taken_at = self._first_poll, 0, now
            # The queue may have been full of other people's work.
            if title in self._queues:
                most = self._limits.get(title, math.inf)
                self._queues[title] = min(1.25 * self._queues[title], most)
            if ending.cancelled and batch.tag in self._seen_open:
                self._stop = RunStopped(f"The batch {batch.id} was cancelled.")
        elif fault.kind == "rate_limit":
            self._shrink(batch, ending.queue_limit)
            if self._open():
                self._taken_at = now
            elif now - self._taken_at > self._options.stall:
                self._stop = RunStopped(f"The provider's queue stays full. {fault}")
        else:
            self._failed_starts += 1
            if not is_passing(fault) or self._failed_starts >= TRIES:
                self._stop = RunStopped(str(fault))

    def _shrink(self, refused: Batch, limit: int | None) -> None:
        """Go to the provider's figure; if that was kept already, to half of what was tried."""
        title = refused.model.title
        waiting = sum(batch.tokens for batch in self._open() if batch.model.title == title)
        tried = min(waiting + refused.tokens, refused.queue or math.inf)
        stated = min(
            self._limits.get(title, math.inf), (limit or math.inf) / self._options.shard.of
        )
        self._limits[title] = stated
        fits = stated if stated < tried else tried / 2
        self._queues[title] = min(fits, self._queues.get(title, math.inf))

    def _spoilt(
        self, endings: list[FinishedBatch], served: dict[str, set[str]]
    ) -> RunStopped | None:
        """The live run's reasons to stop, from the first replies that these batches brought."""
        workspace = self._workspace
        for title, names in served.items():
            if names and (new := workspace.history.served[title] - names):
                return model_changed(title, names, min(new))
        for batch in (ending.batch for ending in endings):
            if not (path := workspace.layout.calls(batch.part)).exists():
                continue
            first = read_columns(path, ["status", "attempt", "current"]).filter(
                "current", ~pl.col("status").is_in([*NO_REPLY, "unread"]), attempt=1
            )
            if stop := CircuitBreaker(batch.model.title, workspace.job.fixes).judge(
                Counter(first["status"])
            ):
                return stop
        return None

    def _reports(self) -> list[BatchStatus]:
        reports = self._tracker.reports
        return [reports[batch.tag] for batch in self._workspace.batches if batch.tag in reports]

    def _show(self) -> None:
        progress, batches = self._workspace.progress, self._workspace.batches
        progress.batches, progress.queued = len(batches), sum(batch.calls for batch in batches)
        progress.answered = sum(report.answered for report in self._reports())
        self._workspace.show()


def _interrupt() -> None:
    raise KeyboardInterrupt
