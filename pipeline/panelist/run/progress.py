"""A run's progress: a bar in a terminal or notebook, and a plain line now and then elsewhere."""

import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from tqdm import tqdm

from panelist.run.runner import Progress
from panelist.run.workspace import Watcher
from panelist.store.status import dollars


class _Display:
    def __init__(self) -> None:
        self._live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._bar: tqdm[None] | None = None
        self._began = time.monotonic()
        self._next_line = self._began + 2
        self._recent: deque[tuple[float, int]] = deque(maxlen=300)
        self._said_stopping = self._said_waiting = False

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        self._recent.append((now, progress.done))
        line = self._line(progress, now)
        if progress.stopping and not self._said_stopping and progress.in_flight:
            self._said_stopping = True
            tqdm.write(
                "Stopping: waiting briefly for calls in flight. Ctrl-C drops them.", sys.stderr
            )
        if progress.batches and not self._said_waiting:
            self._said_waiting = True
            tqdm.write("Batches can take 24 hours. Ctrl-C leaves them running.", sys.stderr)
        if self._live:
            if self._bar is None:
                self._bar = tqdm(total=progress.total, bar_format="{bar:20} {desc}", ascii="░█")
            self._bar.n = min(progress.done, progress.total)
            self._bar.set_description_str(line)
        elif now >= self._next_line:
            self._next_line = now + min(max(5, (now - self._began) / 4), 60)
            print(line, file=sys.stderr, flush=True)

    def _line(self, progress: Progress, now: float) -> str:
        since, done = self._recent[0]
        rate = (progress.done - done) / (now - since) if now > since else 0
        left = max(0, progress.total - progress.done)
        eta = str(timedelta(seconds=round(left / rate))) if rate else "?"
        spend = "cost unknown" if progress.spend is None else dollars(progress.spend)
        if progress.batches:
            return (
                f"{progress.done:,}/{progress.total:,} calls, {spend}; {progress.queued:,} in "
                f"{progress.batches:,} open batches, {progress.answered:,} requests answered"
            )
        return (
            f"{progress.done:,}/{progress.total:,} calls, {rate:,.1f}/s, {eta} left, {spend}, "
            f"{progress.failed:,} failed"
            + (f", {progress.faults:,} retries" if progress.faults else "")
        )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def progress_display(shown: bool = True, notes: Sequence[str] = ()) -> Iterator[Watcher | None]:
    for note in notes if shown else ():
        print(f"Warning: {note}", file=sys.stderr)
    display = _Display()
    try:
        yield display if shown else None
    finally:
        display.close()
