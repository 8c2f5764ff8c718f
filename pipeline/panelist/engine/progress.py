"""What the progress display says of a run: its counts, its spend, and the reason for a delay."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from panelist.dataset.status import dollars
from panelist.engine.live.runner import Progress
from panelist.engine.workspace import Watcher
from panelist.errors import quantity
from panelist.progress import Display, tell

# Seconds without visible progress after which the user is told why, and before being told again.
PATIENCE = 3.0
_AGAIN = 30.0


class _RunDisplay(Display):
    def __init__(self) -> None:
        super().__init__(stay=True)
        self._recent: deque[tuple[float, int]] = deque(maxlen=300)
        self._told: set[str] = set()
        self._moved_at, self._next_delay = self.began, 0.0
        self._preparing = threading.Timer(
            PATIENCE, tell, ["Getting ready: checking the models, and any stored calls."]
        )
        self._preparing.start()

    def __call__(self, progress: Progress) -> None:
        self._preparing.cancel()
        now = time.monotonic()
        if not self._recent or self._recent[-1][1] != progress.done:
            self._moved_at = now
        self._recent.append((now, progress.done))
        if progress.stopping and progress.in_flight:
            self._tell_once("Stopping: waiting briefly for calls in flight. Ctrl-C drops them.")
        if progress.batches:
            self._tell_once("Batches can take 24 hours. Ctrl-C leaves them running.")
        is_due = now >= max(self._moved_at + PATIENCE, self._next_delay)
        if is_due and progress.delay and self._tell_once(progress.delay):
            self._next_delay = now + _AGAIN
        self.show(self._line(progress, now), progress.done, progress.expected)

    def _tell_once(self, line: str) -> bool:
        if is_new := line not in self._told:
            self._told.add(line)
            tell(line)
        return is_new

    def _line(self, progress: Progress, now: float) -> str:
        since, done = self._recent[0]
        rate = (progress.done - done) / (now - since) if now > since else 0
        # A shard's total is an even share, which its own may pass.
        left = max(0, progress.expected - progress.done)
        count = f"{progress.done:,}/{progress.done + left:,} calls"
        pace = f"{self.elapsed()} gone"
        if rate:
            pace = f"{rate:,.1f}/s, {timedelta(seconds=round(left / rate))} left"
        spend = "cost unknown" if progress.spend is None else dollars(progress.spend)
        if progress.batches:
            return (
                f"{count}, {spend}; {progress.queued:,} in "
                f"{quantity(progress.batches, 'open batch', 'open batches')}, "
                f"{quantity(progress.answered, 'request')} answered"
            )
        return f"{count}, {pace}, {spend}, {progress.failed:,} failed" + (
            f", {progress.faults:,} retries" if progress.faults else ""
        )

    def __exit__(self, *_: object) -> None:
        self._preparing.cancel()
        super().__exit__()


@contextmanager
def progress_display(shown: bool = True, notes: Sequence[str] = ()) -> Iterator[Watcher | None]:
    if not shown:
        yield None
        return
    for note in notes:
        tell(f"Warning: {note}")
    display = _RunDisplay()
    with display:
        yield display
