"""One run of a job in a folder, from taking its lock to letting it go."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from panelist.engine.batches.runner import BatchRun
from panelist.engine.connection import connect
from panelist.engine.options import Options
from panelist.engine.stops import BatchesOpen, BudgetReached, Interrupted, RunStopped
from panelist.engine.task import Job
from panelist.engine.workspace import Watcher, Workspace
from panelist.errors import InputError, PanelistError


@dataclass(frozen=True)
class Outcome:
    """`requests` were sent or put in batches; `reread` calls got their rows from stored replies."""

    requests: int
    reread: int
    stopped: PanelistError | None

    def raise_failure(self) -> None:
        """For Python callers, the budget and open batches are outcomes; other stops are errors."""
        if isinstance(self.stopped, Interrupted):
            raise KeyboardInterrupt
        if self.stopped and not isinstance(self.stopped, BudgetReached | BatchesOpen):
            raise self.stopped


def open_workspace(
    job: Job,
    folder: Path,
    options: Options,
    watch: Watcher | None = None,
    *,
    with_keys: bool = True,
) -> closing[Workspace]:
    """Check the job, take the folder's lock, and bring the folder to the job's design."""
    connections = connect(job, options, with_keys=with_keys)
    job.manifest.methods = {c.model.title: c.method for c in connections}
    job.manifest.table = job.table
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file.", "Name a folder for the dataset.", place=folder)
    try:
        return closing(Workspace(job, folder, options, connections, watch))
    except PermissionError as refusal:
        raise _cannot_write(folder, refusal) from None


def execute(job: Job, folder: Path, options: Options, watch: Watcher | None = None) -> Outcome:
    """Run or resume a job. It can be called inside a running event loop, as in a notebook."""
    with open_workspace(job, folder, options, watch) as workspace:
        batched = options.batch or options.cancel_batches or workspace.batches
        stop = BatchRun(workspace).run() if batched else workspace.ask()
    if isinstance(stop, OSError):
        stop = _cannot_write(folder, stop)
    if stop is not None and not isinstance(stop, PanelistError):
        raise stop
    return Outcome(workspace.requests, workspace.reread, stop)


def _cannot_write(folder: Path, cause: OSError) -> RunStopped:
    if isinstance(cause, PermissionError):
        return RunStopped(
            f"Cannot write to {cause.filename2 or cause.filename or folder}: {cause.strerror}.",
            "Close any program that has it open, check that you may write there, and run again.",
        )
    return RunStopped(f"Cannot write to {folder}: {cause.strerror}.", "Make room, and run again.")
