"""A job on a Ray cluster. Each worker runs one shard in the shared folder, as any shard would.

So the journal, the locks and the shares of the budget and of rate limits are those of any shard,
and Ray only has to start a dead worker's shard again.
"""

import logging
import math
import secrets
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError

from panelist.dataset.shard import Shard
from panelist.engine.execute import Outcome, execute, open_workspace
from panelist.engine.live.runner import GRACE, Progress
from panelist.engine.options import Options
from panelist.engine.stops import BudgetReached, Interrupted, RunStopped
from panelist.engine.task import Job
from panelist.engine.workspace import Watcher, on_signals
from panelist.errors import InputError, PanelistError
from panelist.llm.hosts import permit

MAX_WORKERS = 1_000
_RESTARTS = 5
_REPORT_EVERY = 0.5
_INTERRUPTED = Outcome(0, 0, Interrupted("Interrupted."))


@dataclass(frozen=True)
class _WorkerJob:
    """What a worker needs to build the driver's job. `sign` is a file that the driver just made."""

    build: Callable[[], Job]
    out: Path
    edition: str
    sign: Path


class _ProgressActor:
    """Workers leave their progress here, and learn whether the user has pressed Ctrl-C."""

    def __init__(self) -> None:
        self._progress: dict[Shard, Progress] = {}
        self._interruptions = 0

    def post(self, shard: Shard, progress: Progress) -> int:
        self._progress[shard] = progress
        return self._interruptions

    def read(self, interruptions: int) -> dict[Shard, Progress]:
        self._interruptions = interruptions
        return self._progress


def _work(order: _WorkerJob, options: Options, actor: Any) -> Outcome:
    posted = -math.inf

    def watch(progress: Progress) -> None:
        nonlocal posted
        if time.monotonic() - posted > _REPORT_EVERY:
            posted = time.monotonic()
            with suppress(RayError):
                asked = ray.get(actor.post.remote(options.shard, progress), timeout=5)
                progress.interruptions = max(progress.interruptions, asked)

    if ray.get(actor.post.remote(options.shard, Progress(0, spend=None))):
        return _INTERRUPTED
    try:
        if not order.sign.exists():
            raise InputError(
                f"{order.out} is not there. Every node needs it, at the same path.", place=order.out
            )
        job = order.build()
        if job.manifest.edition != order.edition:
            raise InputError("The study reads differently.", "Give every node the same Panelist.")
        return execute(job, order.out, options, watch)
    except PanelistError as error:
        kind = InputError if isinstance(error, InputError) else RunStopped
        return Outcome(0, 0, kind(f"On the Ray node {socket.gethostname()}: {error}"))


def execute_on_ray(
    job: Job,
    build: Callable[[], Job],
    folder: Path,
    options: Options,
    watch: Watcher | None,
    address: str,
    workers: int | None,
) -> Outcome:
    """Run a job as `workers` shards, or one for each node. Each worker gets it from `build`."""
    if options.shard.of > 1 or options.batch or options.cancel_batches:
        raise InputError(
            "`ray=` makes its own shards, and asks live.", "Leave out `shard=` and `batch=True`."
        )
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"The number of workers must be from 1 to {MAX_WORKERS:,}.")
    # The nodes do not have this user's list of hosts.
    options = replace(options, allow_hosts=permit(job.models, job.outside, options.allow_hosts))
    with _joined(address):
        # Whatever is wrong with the study or the folder is said once, here. Keys stay on the nodes.
        with open_workspace(job, folder, replace(options, retry=()), with_keys=False) as opened:
            reread = opened.reread
        out = folder.absolute()
        sign = out / ".locks" / f"{secrets.token_hex(8)}.ray"
        order = _WorkerJob(build, out, job.manifest.edition, sign)
        sign.touch()
        try:
            cluster = _Workers(job, order, watch)
            outcomes = cluster.run(options, workers)
            stops = [outcome.stopped for outcome in outcomes if outcome.stopped]
            if stops and len(outcomes) > 1 and all(isinstance(s, BudgetReached) for s in stops):
                # What some shards left of their shares may pay for the others' last calls.
                outcomes += cluster.run(replace(options, retry=()), 1)
                stops = [stop for stop in [outcomes[-1].stopped] if stop]
        finally:
            sign.unlink(missing_ok=True)
    stop = min(stops, key=lambda stop: isinstance(stop, BudgetReached), default=None)
    if isinstance(stop, InputError):
        raise stop
    reread += sum(outcome.reread for outcome in outcomes)
    return Outcome(sum(outcome.requests for outcome in outcomes), reread, stop)


class _Workers:
    def __init__(self, job: Job, order: _WorkerJob, watch: Watcher | None) -> None:
        self._job, self._order, self._watch = job, order, watch
        self._actor: Any = (
            ray.remote(_ProgressActor)
            .options(num_cpus=0, max_restarts=-1, max_task_retries=-1)
            .remote()
        )
        self._running: dict[Shard, Any] = {}
        self._interruptions, self._deadline = 0, math.inf

    def run(self, options: Options, workers: int | None) -> list[Outcome]:
        nodes = [node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]]
        nodes = [int(cpus) for cpus in nodes if cpus >= 1] or [1]
        workers, cpus = workers or len(nodes), 1
        embedded = [model.is_embedded for model in self._job.models]
        if any(embedded):
            cpus = max(1, min(nodes) // math.ceil(workers / len(nodes)))
        if all(embedded):
            options = replace(options, concurrency=options.concurrency or cpus)
        task = ray.remote(_work).options(
            num_cpus=cpus, max_retries=_RESTARTS, scheduling_strategy="SPREAD"
        )
        shards = [Shard(number, workers) for number in range(1, workers + 1)]
        self._running = {
            shard: task.remote(self._order, replace(options, shard=shard), self._actor)
            for shard in shards
        }
        references = list(self._running.values())
        with on_signals(self._interrupt):
            while ray.wait(references, num_returns=workers, timeout=_REPORT_EVERY)[1]:
                with suppress(RayError, OSError):
                    self._look(cpus)
        return [self._outcome(reference) for reference in references]

    def _interrupt(self) -> None:
        self._interruptions += 1
        self._deadline = min(self._deadline, time.monotonic() + GRACE + 10)

    def _look(self, cpus: int) -> None:
        heard = ray.get(self._actor.read.remote(self._interruptions), timeout=5)
        # A worker that waits for a node never hears of Ctrl-C, be it at first or after a death.
        for shard, reference in self._running.items() if self._interruptions else ():
            if shard not in heard or time.monotonic() > self._deadline:
                ray.cancel(reference, force=True)
        parts = [heard[shard] for shard in self._running if shard in heard]
        progress = _together(parts, self._job.manifest.planned_calls or 0)
        if not parts:
            progress.delay = (
                f"Waiting for Ray to start a worker. It needs {cpus} free of a node's CPUs."
            )
        if self._watch:
            self._watch(progress)

    def _outcome(self, reference: Any) -> Outcome:
        try:
            return ray.get(reference)
        except RayError as error:
            if self._interruptions:
                return _INTERRUPTED
            last = str(error).strip().splitlines()[-1]
            return Outcome(0, 0, RunStopped(f"A Ray worker failed: {last}"))


def _together(parts: list[Progress], total: int) -> Progress:
    counts = ("done", "failed", "faults", "in_flight", "spared")
    sums: dict[str, Any] = {name: sum(getattr(part, name) for part in parts) for name in counts}
    spends = [part.spend for part in parts if part.spend is not None]
    stopping = any(part.interruptions for part in parts)
    delay = next((part.delay for part in parts if part.delay), "")
    spend = sum(spends) if spends else None
    return Progress(total, spend=spend, stopping=stopping, delay=delay, **sums)


@contextmanager
def _joined(address: str) -> Iterator[None]:
    """Join a cluster that is running. None is ever started, nor left if it was joined before."""
    if ray.is_initialized():
        yield
        return
    try:
        if address != "auto":
            # Ray itself would go on knocking for many minutes.
            place = urlsplit(address if "//" in address else f"//{address}")
            if not place.hostname or not place.port:
                raise ValueError("write it as HOST:PORT, or as auto")
            socket.create_connection((place.hostname, place.port), timeout=20).close()
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError, RayError) as error:
        raise InputError(f"Cannot join a Ray cluster at '{address}': {error}.") from None
    try:
        yield
    finally:
        ray.shutdown()
