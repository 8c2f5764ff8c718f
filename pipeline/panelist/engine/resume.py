"""Before a run: derive the rows that stored replies give, and find what is left."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice, repeat
from pathlib import Path

import polars as pl

from panelist.dataset.calls.attempt import NO_REPLY, PERMANENT_FAILURES, Attempt, labels_frame
from panelist.dataset.calls.index import AttemptIndex, StoredCalls
from panelist.dataset.integrity.damage import Damage, find_damage
from panelist.dataset.integrity.inventory import Inventory
from panelist.dataset.layout import MANIFEST, Layout
from panelist.dataset.manifest import Manifest
from panelist.dataset.shard import Shard
from panelist.dataset.store import Store
from panelist.engine.task import BranchingJob, Call, Job, Task
from panelist.errors import InputError

_CHUNK = 500
_UPDATES_HELD = 20_000


@dataclass
class PendingCalls:
    """What a shard has left. `begun[i]` says whether its i-th task has any attempt.

    `resumed` are calls to take up again. `known` are calls further down their conversations, which
    count again only if the reply before them stays the same. `retried` are the settled calls that
    are to be asked again, with the attempts that they had by then. `queued` wait in a batch.
    `spared` are the planned calls that conversations have ended without.
    `attempted` has the sorted ids of all stored calls, where the scan did not meet them all.
    It `is_empty` if the whole job is known to be done.
    """

    begun: bytearray = field(default_factory=bytearray)
    resumed: list[Call] = field(default_factory=list)
    known: dict[str, Call] = field(default_factory=dict)
    retried: dict[str, int] = field(default_factory=dict)
    settled: int = 0
    spared: int = 0
    queued: set[str] = field(default_factory=set)
    reread: int = 0
    is_empty: bool = False
    attempted: pl.Series | None = None
    needs_scan: bool = False

    def call_after(self, follower: Task) -> Call | None:
        """The call to go on with. None where it waits in a batch, or has unread attempts."""
        if call := self.known.pop(follower.id, None):
            # The same call may now come after other answers, which later tasks can depend on.
            call.task = follower
            return call
        if follower.id in self.queued:
            return None
        if (ids := self.attempted) is not None:
            at = ids.search_sorted(follower.id)
            if at < len(ids) and ids[at] == follower.id:
                self.needs_scan = True
                return None
        return Call(follower)

    def calls(self, job: Job, shard: Shard) -> Iterator[Call]:
        if self.is_empty:
            return
        yield from self.resumed
        for task, begun in zip(job.tasks(shard), chain(self.begun, repeat(0)), strict=False):
            if not begun:
                yield Call(task)


class AttemptScan:
    """One pass over a shard's tasks beside their stored attempts."""

    def __init__(
        self,
        job: Job,
        attempt_index: AttemptIndex,
        stored_calls: StoredCalls,
        retry: Collection[str],
        retried: Mapping[str, int] | None = None,
    ) -> None:
        self.job, self.attempt_index, self.stored_calls, self.retry = (
            job,
            attempt_index,
            stored_calls,
            retry,
        )
        self._retried = retried or {}
        self.pending = PendingCalls()
        self.updates: list[pl.DataFrame] = []
        self._reopened: list[str] = []
        failures = (
            attempt_index.index.filter(pl.col("status") != "ok")
            if retry
            else attempt_index.index.clear()
        )
        # A later turn is set aside while an earlier one is asked again, and may land once more.
        aside = attempt_index.index.filter(~pl.col("current"))["call_id"]
        self._suspect = {
            *failures["call_id"],
            *aside.filter(aside.is_in(stored_calls.ids.implode())),
        }

    def unstored(self, shard: Shard) -> Iterator[list[Call]]:
        """The settled calls that have no rows, a chunk at a time. A chunk may have none."""
        manifest, stored, pending = self.job.manifest, self.stored_calls, self.pending
        if manifest.planned_rows is None:
            is_whole = stored.ids.len() == manifest.planned_calls
        else:
            is_whole = stored.rows == manifest.planned_rows
        if is_whole and not (self._suspect or self.attempt_index.queued):
            pending.settled, pending.is_empty = _made(manifest, stored, self.attempt_index), True
            pending.spared = (manifest.planned_calls or 0) - pending.settled
            return
        yield from self._void(shard)
        tasks, unmet = self.job.tasks(shard), self.attempt_index.index["call_id"].n_unique()
        while unmet > 0 and (chunk := list(islice(tasks, _CHUNK))):
            turns, first = [(task, False) for task in chunk], True
            while turns:
                ready, turns, met = self._step(turns, first)
                unmet, first = unmet - met, False
                yield ready
        if unmet > 0:
            pending.attempted = self.attempt_index.index["call_id"]

    def _void(self, shard: Shard) -> Iterator[list[Call]]:
        tasks = self.job.void_tasks(shard) if isinstance(self.job, BranchingJob) else iter(())
        while chunk := list(islice(tasks, _CHUNK)):
            self.pending.spared += sum(task.spare for task in chunk)
            stored = self.stored_calls.holds([task.id for task in chunk])
            yield [Call(task) for task, has_rows in zip(chunk, stored, strict=True) if not has_rows]

    def amending(self, shard: Shard) -> Iterator[list[Call]]:
        """As `unstored`, and stores what it learns of the attempts as it goes."""
        for calls in self.unstored(shard):
            yield calls
            if sum(map(len, self.updates)) > _UPDATES_HELD:
                self._amend()
        self._amend()

    def _amend(self) -> None:
        self.stored_calls.remove(self._reopened)
        self.attempt_index.amend(self.all_updates(), complete=False)
        self._reopened, self.updates = [], []

    def _step(
        self, turns: list[tuple[Task, bool]], first: bool
    ) -> tuple[list[Call], list[tuple[Task, bool]], int]:
        """Look up one turn of each conversation. A turn is `behind` one that is asked again."""
        pending, reasks = self.pending, self.job.reasks
        stored_calls = self.stored_calls.holds([task.id for task, _ in turns])
        closed = [
            has_rows and not (behind or task.then or task.id in self._suspect)
            for (task, behind), has_rows in zip(turns, stored_calls, strict=True)
        ]
        wanted = [task.id for (task, _), c in zip(turns, closed, strict=True) if not c]
        histories = self.attempt_index.histories(wanted) if wanted else {}
        ready, following, changed = [], [], []
        for (task, behind), has_rows, is_closed in zip(turns, stored_calls, closed, strict=True):
            history = histories.get(task.id, [])
            if first:
                pending.begun.append(is_closed or bool(history))
            if is_closed or not (history or not (first or behind)):
                pending.settled += is_closed
                pending.spared += is_closed * task.spare
                continue
            was_settled = has_rows or any(attempt.status == "ok" for attempt in history)
            call = Call(task, resumed=bool(history), was_settled=was_settled)
            if not has_rows or any(attempt.current == behind for attempt in history):
                changed += history
            for attempt in history:
                call.add(attempt)
                if attempt.attempt == self._retried.get(task.id):
                    call.reopen()
                attempt.labels, attempt.current = task.labels, not behind
            if task.then and call.drawn > 1 and task.id not in self._retried:
                self._keep_conversation(call, history)
            queued = task.id in self.attempt_index.queued
            settled = call.is_settled(reasks) and not queued
            again = settled and not call.is_ok and self._wanted(call)
            if has_rows and (behind or again or not settled):
                self._reopened.append(task.id)
            # A call that is asked again may keep its reply, and then its later turns still count.
            if follower := call.follower() if call.chosen else None:
                following.append((follower, behind or again or not settled))
            if again:
                call.reopen()
                pending.retried[task.id] = call.attempts
            if queued:
                pending.queued.add(task.id)
                continue
            if behind:
                pending.known[task.id] = call
            elif again or not settled:
                pending.resumed.append(call)
            else:
                pending.settled += 1
                pending.spared += 0 if follower else task.spare
                ready += [] if has_rows else [call]
        if changed:
            self.updates.append(_updates(changed, self.job.manifest))
        pending.reread += len(ready)
        return ready, following, len(histories) + sum(closed)

    def _keep_conversation(self, call: Call, history: list[Attempt]) -> None:
        """Keep the reply that later turns were bought after, though the reader prefers another."""
        replies = [one for one in history if one.status not in (*NO_REPLY, *PERMANENT_FAILURES)]
        for attempt in sorted(replies, key=lambda one: one is not call.chosen):
            other = replace(call, chosen=attempt, parsed=call.task.read(attempt))
            if (follower := other.follower()) and self.attempt_index.is_current(follower.id):
                call.chosen, call.parsed = attempt, other.parsed
                return

    def _wanted(self, call: Call) -> bool:
        return "failed" in self.retry or not call.statuses.isdisjoint(self.retry)

    def all_updates(self) -> pl.DataFrame:
        return pl.concat([_updates([], self.job.manifest), *self.updates])


def _updates(attempts: list[Attempt], manifest: Manifest) -> pl.DataFrame:
    types = {"call_id": pl.String, "attempt": pl.Int32, "status": pl.String, "current": pl.Boolean}
    columns = [pl.Series(n, [getattr(a, n) for a in attempts], t) for n, t in types.items()]
    return labels_frame([attempt.labels for attempt in attempts], manifest.design).hstack(columns)


def _stored_calls(job: Job, layout: Layout) -> StoredCalls:
    return StoredCalls(layout, Inventory(layout).parts(job.table, job.manifest.edition))


def _made(manifest: Manifest, stored_calls: StoredCalls, attempt_index: AttemptIndex) -> int:
    """How many calls have rows. Those of a void task come from none."""
    if manifest.planned_rows is None:
        return stored_calls.ids.len()
    made = attempt_index.index["call_id"].cast(pl.String).implode()
    return int(stored_calls.ids.is_in(made).sum())


def count_bought(job: Job, folder: Path) -> int:
    """How many of the job's calls `folder` has, or has in batches. Nothing is changed."""
    layout = Layout(folder)
    is_stored = (folder / MANIFEST).exists()
    damage = find_damage(Inventory(layout)) if is_stored else Damage()
    attempt_index = AttemptIndex(layout)
    # Rows do not count where the replies behind them may be gone.
    stored_calls = StoredCalls(layout, []) if damage.losses else _stored_calls(job, layout)
    # Only for another design than the stored one do the replies have to be read.
    if is_stored and Manifest.read(folder).edition == job.manifest.edition and not damage.losses:
        return _made(job.manifest, stored_calls, attempt_index) + len(attempt_index.queued)
    scan = AttemptScan(job, attempt_index, stored_calls, ())
    for _ in scan.unstored(Shard()):
        pass
    return scan.pending.settled + len(scan.pending.queued)


def prepare(
    job: Job,
    folder: Path,
    shard: Shard,
    others: set[str],
    retry: Collection[str],
    yes: bool,
    retried: Mapping[str, int] | None = None,
    *,
    accept_loss: bool = False,
) -> PendingCalls:
    """Bring `folder` to the job's design. `others` are the live runs of other shards.

    `retried` carries an earlier pending's retries on, where `retry` would begin them anew.
    """
    layout = Layout(folder)
    store = Store(layout, job.manifest, job.table, others)
    store.put_in_order(accept_loss=accept_loss)
    attempt_index, reread = AttemptIndex(layout), 0
    if store.is_outdated:
        reread = _rebuild(job, attempt_index, store, yes)
        attempt_index = AttemptIndex(layout) if retry else attempt_index
    else:
        store.describe(job.files())
    scan = AttemptScan(job, attempt_index, _stored_calls(job, layout), retry, retried)
    store.add(_parts(job, scan.amending(shard)))
    scan.pending.reread += reread
    return scan.pending


def _parts(job: Job, chunks: Iterator[list[Call]]) -> Iterator[pl.DataFrame]:
    """The calls' rows, gathered into files of a useful size."""
    frames: list[pl.DataFrame] = []
    for calls in filter(None, chunks):
        frames.append(job.tabulate(calls))
        if sum(map(len, frames)) >= 60_000:
            yield pl.concat(frames)
            frames = []
    if frames:
        yield pl.concat(frames)


def _rebuild(job: Job, attempt_index: AttemptIndex, store: Store, yes: bool) -> int:
    """Derive every row anew. Gives the number of calls that were read."""
    scan = AttemptScan(job, attempt_index, StoredCalls(store.layout, []), ())
    store.stage(_parts(job, scan.unstored(Shard())))
    updates = scan.all_updates()
    before = attempt_index.bought().filter("current")
    dropped = before.join(updates, on="call_id", how="anti").height
    done = scan.pending.settled + scan.pending.spared + len(scan.pending.queued)
    to_buy = (job.manifest.planned_calls or 0) - done
    if 2 * dropped > before.height and to_buy > 0 and not yes:
        store.unstage()
        raise InputError(
            f"This study would supersede {dropped:,} of the {before.height:,} replies in "
            f"{store.layout.folder}, and buy {'up to ' * bool(job.manifest.planned_rows)}"
            f"{to_buy:,} calls. The old replies would stay in "
            "`calls`, but leave `answers`.",
            "Add `yes=True` to go on, or use another `out=` to keep both.",
        )
    attempt_index.amend(updates, complete=True)
    store.swap(job.files())
    return scan.pending.reread
