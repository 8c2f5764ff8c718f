"""One run of a job in a folder, from taking its lock to letting it go."""

import asyncio
import signal
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from panelist.backends.keys import read_key
from panelist.backends.prices import find_price
from panelist.backends.providers import refuse_ignored
from panelist.backends.registry import open_backend
from panelist.errors import InputError, PanelistError
from panelist.run.backlog import prepare
from panelist.run.budget import Budget
from panelist.run.lane import Connection
from panelist.run.meter import size_of
from panelist.run.options import Options
from panelist.run.runner import Progress, Runner
from panelist.run.stops import RunStopped
from panelist.run.task import Job
from panelist.store.layout import Layout
from panelist.store.ledger import read_columns
from panelist.store.locks import claim, live_writers, preparing, writer_name
from panelist.store.recorder import Recorder

Watcher = Callable[[Progress], None]


@dataclass(frozen=True)
class Outcome:
    """`requests` were sent, and `reread` calls got their rows from stored replies."""

    requests: int
    reread: int
    stopped: PanelistError | None


def connect(job: Job, options: Options, *, with_keys: bool = True) -> list[Connection]:
    """Each model's backend and price. Whatever can be refused without a call is refused here."""
    sizes: dict[str, int] = defaultdict(int)
    for model, request in job.examples():
        refuse_ignored(model, request)
        sizes[model.title] = max(sizes[model.title], size_of(request))
    connections = []
    for model in job.models:
        key = read_key(model, options.allow_hosts) if with_keys else None
        price = find_price(model, sizes[model.title] // 3)
        if price is None and options.budget is not None:
            raise InputError(
                f"The price of '{model.title}' is unknown, so --budget cannot be kept. Add "
                "`price: {input: …, output: …}` to the model, in USD per million tokens."
            )
        connections.append(Connection(model, open_backend(model, key, job.folder), price))
    return connections


def execute(job: Job, folder: Path, options: Options, watch: Watcher | None = None) -> Outcome:
    """Run or resume a job. It can be called inside a running event loop, as in a notebook."""
    connections = connect(job, options)
    job.manifest.methods = {c.model.title: c.backend.method for c in connections}
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the dataset.")
    shard = options.shard
    with ExitStack() as stack:
        with preparing(folder):
            lock, others = claim(folder, shard)
            stack.callback(lock.release)
            backlog = prepare(job, folder, shard, others, options.retry, options.yes)
            spent, own_spent, served = _history(Layout(folder), options)
        revisited, budget = bool(backlog.known), None
        if options.budget is not None:
            cap = min(options.budget / shard.of, options.budget - spent + own_spent)
            budget = Budget(cap, own_spent)
        known = all(connection.price for connection in connections)
        progress = Progress(
            total=-(-(job.manifest.planned_calls or 0) // shard.of),
            done=backlog.settled,
            spend=own_spent if known else None,
        )
        recorder = Recorder(Layout(folder), job.manifest, job.table, writer_name(shard))
        stack.callback(recorder.close)
        runner = Runner(job, backlog, connections, recorder, budget, served, options, progress)
        _allow_sockets(sum(options.concurrency or 256 for _ in connections))
        # On its own thread and loop, so that a notebook's loop is no obstacle.
        with _catching_signals(runner), ThreadPoolExecutor(1) as pool:
            future = pool.submit(asyncio.run, runner.run())
            while wait([future], timeout=0.2).not_done:
                if watch:
                    with suppress(OSError):  # A closed terminal must not end a paid run.
                        watch(progress)
            stop = future.result()
        if watch:
            watch(progress)
        if revisited and not isinstance(stop, OSError):
            # Only now is it known which later turns of the conversations asked again still count.
            with preparing(folder):
                prepare(job, folder, shard, live_writers(folder) - {writer_name(shard)}, (), True)
    if isinstance(stop, OSError):
        stop = RunStopped(f"Cannot write to {folder}: {stop.strerror}. Make room, and run again.")
    if stop is not None and not isinstance(stop, PanelistError):
        raise stop
    return Outcome(sum(lane.requests for lane in runner.lanes.values()), backlog.reread, stop)


def _history(layout: Layout, options: Options) -> tuple[float, float, dict[str, set[str]]]:
    """What the dataset and this shard have cost at most, and the models that have served it."""
    spent, own, served = 0.0, 0.0, defaultdict(set)
    columns = ["respondent_id", "model", "served_model", "current", "cost", "cost_at_risk"]
    for path in layout.parts("calls"):
        calls = read_columns(path, columns)
        costs = calls.select(pl.coalesce("cost", "cost_at_risk", 0.0)).to_series()
        spent += float(costs.sum())
        if options.shard.of > 1:
            costs = costs.filter([options.shard.holds(who or "") for who in calls["respondent_id"]])
        own += float(costs.sum())
        pairs = calls.filter("current").select("model", "served_model").drop_nulls().unique()
        for model, name in pairs.iter_rows():
            served[model].add(name)
    return spent, own, served


@contextmanager
def _catching_signals(runner: Runner) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM waits briefly for calls in flight; a second does not."""

    def interrupt(*_: object) -> None:
        runner.interruptions += 1

    numbers = (signal.SIGINT, signal.SIGTERM)
    on_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, interrupt) for number in numbers if on_main}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _allow_sockets(count: int) -> None:
    """macOS allows a process 256 open files unless it asks for more, and Linux 1,024."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = count + 512 if hard < 0 else min(count + 512, hard)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
