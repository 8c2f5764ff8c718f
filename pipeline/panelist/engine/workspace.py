"""A job in its folder, under this run's lock: what is left to ask, and asking it live."""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from panelist.dataset.calls.batches import OpenBatches
from panelist.dataset.calls.locks import claim, live_writers, preparing, writer_name
from panelist.dataset.calls.recorder import Recorder
from panelist.dataset.layout import Layout
from panelist.engine.connection import Connection
from panelist.engine.cost.history import read_history
from panelist.engine.live.gc_threshold import rare_collections
from panelist.engine.live.runner import Progress, Runner
from panelist.engine.options import Options
from panelist.engine.resume import prepare
from panelist.engine.task import Call, Job

Watcher = Callable[[Progress], None]


class Workspace:
    """`pending`, `history` and `batches` are as they stood together at the last `refresh`."""

    def __init__(
        self,
        job: Job,
        folder: Path,
        options: Options,
        connections: Sequence[Connection],
        watch: Watcher | None,
    ) -> None:
        self.job, self.options, self.connections = job, options, connections
        self.layout, self.writer, self._watch = Layout(folder), writer_name(options.shard), watch
        self.progress = Progress(total=-(-(job.manifest.planned_calls or 0) // options.shard.of))
        self.requests = 0
        with preparing(folder):
            self._lock, others = claim(folder, options.shard)
            try:
                self.pending = prepare(
                    job,
                    folder,
                    options.shard,
                    others,
                    options.retry,
                    options.yes,
                    accept_loss=options.accept_loss,
                )
                self._take_stock()
            except BaseException:
                self.close()
                raise
        self.reread, self._retried = self.pending.reread, self.pending.retried

    def refresh(self) -> None:
        """Read and land the replies that have come, and find again what is left."""
        folder, shard = self.layout.folder, self.options.shard
        with preparing(folder):
            others = live_writers(folder) - {self.writer}
            self.pending = prepare(self.job, folder, shard, others, (), True, self._retried)
            self._take_stock()

    def _take_stock(self) -> None:
        shard = self.options.shard
        prices = {c.model.title: c.price for c in self.connections if c.price}
        self.history = read_history(self.layout, shard, self.options.budget, prices)
        # A batch from another way of splitting the study may hold any shard's calls.
        self.batches = [
            batch
            for batch in OpenBatches(self.layout).all()
            if batch.writer == self.writer or not batch.writer.endswith(f"of{shard.of}")
        ]
        progress, pending = self.progress, self.pending
        progress.spared = pending.spared // shard.of if pending.is_empty else pending.spared
        progress.done = progress.expected if pending.is_empty else pending.settled
        self.progress.spend = self.history.billed if len(prices) == len(self.connections) else None

    def show(self) -> None:
        if self._watch:
            with suppress(OSError):  # A closed terminal must not end a paid run.
                self._watch(self.progress)

    def ask(self, probes: Sequence[Sequence[Call]] | None = None) -> BaseException | None:
        """Ask live all that is left, or only `probes`. Returns what stopped it."""
        while True:
            pending, stop = self.pending, self._ask(probes)
            if stop or not pending.needs_scan:
                return stop
            # New replies led back to calls that were bought before, as an unchanged wave's.
            self.refresh()

    def _ask(self, probes: Sequence[Sequence[Call]] | None) -> BaseException | None:
        job, options = self.job, self.options
        # Only after the run is it known which later turns of these conversations still count.
        revisited = bool(self.pending.known) and probes is None
        _allow_sockets(
            sum(options.concurrency or c.backend.max_concurrency for c in self.connections)
        )
        with closing(Recorder(self.layout, job.manifest, job.table, self.writer)) as recorder:
            runner = Runner(
                job, self.pending, self.connections, recorder, self.history, options, self.progress
            )
            # On its own thread and loop, so that a notebook's loop is no obstacle.
            with on_signals(runner.interrupt), rare_collections(), ThreadPoolExecutor(1) as pool:
                future = pool.submit(asyncio.run, runner.run(probes))
                while wait([future], timeout=0.2).not_done:
                    self.show()
                stop = future.result()
        self.show()
        self.requests += sum(dispatcher.requests for dispatcher in runner.dispatchers.values())
        if (revisited or (stop and self._retried)) and not isinstance(stop, OSError):
            self.give_up_retries()
        return stop

    def give_up_retries(self) -> None:
        """Give their rows back to the calls that were to be asked again, and were not."""
        self._retried = {}
        self.refresh()

    def close(self) -> None:
        self._lock.release()


@contextmanager
def on_signals(react: Callable[[], None]) -> Iterator[None]:
    """Call `react` at each Ctrl-C, and at the first SIGTERM or hang-up.

    Those two often come twice, from a shell or a wrapper, without meaning any haste.
    """
    heard = False

    def handle(number: int, _: object) -> None:
        nonlocal heard
        is_news, heard = number == signal.SIGINT or not heard, True
        if is_news:
            react()

    numbers = [signal.SIGINT, signal.SIGTERM]
    # `nohup` has hang-ups ignored, and Windows has none.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        numbers.append(signal.SIGHUP)
    on_main = threading.current_thread() is threading.main_thread()
    # None stands for the handler of a host such as R, which could not be put back.
    before = {
        number: signal.signal(number, handle)
        for number in numbers
        if on_main and signal.getsignal(number) is not None
    }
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
