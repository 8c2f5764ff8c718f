"""What the runner runs. It knows tasks and jobs, and nothing of questionnaires."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import polars as pl

from panelist.dataset.calls.attempt import NO_REPLY, PERMANENT_FAILURES, Attempt
from panelist.dataset.manifest import Manifest
from panelist.dataset.shard import Shard
from panelist.design.model import Model
from panelist.design.prompts.request import Request


class ParsedReply(Protocol):
    """What a reader made of a reply: `status` is "ok" if all is usable; `valid` counts parts."""

    @property
    def status(self) -> str: ...
    @property
    def valid(self) -> int: ...


@dataclass(frozen=True, slots=True)
class Unusable:
    """Stands for the parsed reply of an attempt that no reader should see."""

    status: str
    valid: int = 0


@dataclass(slots=True)
class Task:
    """One call to make. `id` is its content: equal ids would share a reply.

    `labels` are its columns in `calls`; `read` must be a pure function of the attempt. `then` makes
    the task, if any, that needs this one's reply (None if none came) and what was read in it.
    `detail` is the job's own. `follows` is the attempt at the turn before it in its
    conversation. `spare` are the
    planned calls that are never made if none follows this one.
    """

    id: str
    model: Model
    request: Request
    labels: dict[str, Any]
    read: Callable[[Attempt], ParsedReply]
    then: "Callable[[str | None, ParsedReply], Task | None] | None" = None
    detail: Any = None
    follows: Attempt | None = None
    spare: int = 0


@dataclass(slots=True)
class Call:
    """A task with its attempts so far, and the one that its rows would come from.

    `replies` counts against the allowance for re-asking; `drawn` counts every reply there has been.
    A `resumed` call has attempts from an earlier run. One that `was_settled` there stays so,
    whatever a later reader makes of its replies, until it is reopened.
    """

    task: Task
    resumed: bool = False
    attempts: int = 0
    replies: int = 0
    drawn: int = 0
    hopeless: bool = False
    was_settled: bool = False
    statuses: set[str] = field(default_factory=set)
    chosen: Attempt | None = None
    parsed: Any = None

    def add(self, attempt: Attempt) -> None:
        """Read an attempt, and set its status. The earliest complete one wins, else the fullest."""
        self.attempts = attempt.attempt
        if attempt.status in NO_REPLY:
            return
        self.hopeless = attempt.status in PERMANENT_FAILURES
        parsed = Unusable(attempt.status) if self.hopeless else self.task.read(attempt)
        attempt.status = parsed.status
        self.replies += 1
        self.drawn += 1
        self.statuses.add(parsed.status)
        if self.chosen is None or (
            not self.is_ok and (parsed.status == "ok" or parsed.valid > self.parsed.valid)
        ):
            self.chosen, self.parsed = attempt, parsed

    @property
    def is_ok(self) -> bool:
        return "ok" in self.statuses and self.parsed.status == "ok"

    def is_settled(self, reasks: int) -> bool:
        return self.is_ok or self.hopeless or self.was_settled or self.replies > reasks

    def reopen(self) -> None:
        self.replies, self.hopeless, self.was_settled = 0, False, False

    def follower(self) -> Task | None:
        usable = self.chosen and self.chosen.status not in PERMANENT_FAILURES
        reply = self.chosen.reply if self.chosen and usable else None
        if task := self.task.then(reply, self.parsed) if self.task.then else None:
            goes_on = task.request.messages[:-2] == self.task.request.messages
            task.follows = self.chosen if goes_on else None
        return task


class Job(Protocol):
    """Tasks, and the table that their replies become.

    `manifest.edition` must be 16 hex digits that change whenever the rows for the same replies
    would. `folder` is where relative model folders are; `files` go into the dataset, by name.
    """

    table: str
    manifest: Manifest
    models: Sequence[Model]
    reasks: int
    folder: Path

    @property
    def outside(self) -> Sequence[Path]:
        """The files behind its prompts that are not its own, and must reach no unknown host."""

    @property
    def scoring(self) -> str:
        """What to add to a backend's `method`, where the job itself draws the scores."""

    @property
    def fixes(self) -> Mapping[str, str]:
        """What to advise, by the status that its readers give to nearly every reply."""

    def files(self) -> dict[str, bytes]: ...

    def examples(self) -> Iterator[tuple[Model, Request]]:
        """Requests that show every setting in use, to be checked before money is spent."""

    def tasks(self, shard: Shard) -> Iterator[Task]:
        """The shard's tasks that wait for no other, always in the same order."""

    def tabulate(self, calls: Sequence[Call]) -> pl.DataFrame:
        """Rows for settled calls: one at least for each, with `call_id`, `attempt` and `status`."""


@runtime_checkable
class BranchingJob(Protocol):
    """A job whose replies decide how many calls it has. Its manifest has `planned_rows`."""

    def void_tasks(self, shard: Shard) -> Iterator[Task]:
        """Tasks that have rows but need no call, and so are none of the job's `tasks`."""
