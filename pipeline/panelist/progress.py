"""No silent waits: work that runs long says so on standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from datetime import timedelta
from itertools import count
from threading import Event, Thread
from typing import Any, TypeVar

from panelist.errors import rewording

QUIET_SECONDS = 3.0
_LOG_SECONDS = 20.0

T = TypeVar("T")

# Hears what is being counted, how many are done, and of how many.
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


def tell(line: str) -> None:
    """Print a line clear of any bar. A server's or a study's text cannot steer the terminal."""
    from tqdm import tqdm

    tqdm.write("".join(filter(str.isprintable, rewording.get()(line))), sys.stderr)


class Display(AbstractContextManager["Display"]):
    """One line that is redrawn in a terminal or notebook, and a new one now and then elsewhere.

    There, the first comes after `delay` seconds, and the others at least `gap` seconds apart.
    A line that is redrawn is wiped at the end, unless it is to `stay`.
    """

    def __init__(self, *, stay: bool = False, delay: float = 2, gap: float = 5) -> None:
        # The stream decides: a script that merely imports ipykernel still writes to its log.
        self._live = sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel.")
        self._bar: Any = None
        self._stay, self._gap = stay, gap
        self.began = time.monotonic()
        self._next_line = self.began + delay

    def show(self, line: str, done: int = 0, total: int | None = None) -> None:
        """With a `total`, a bar stands before the line."""
        if self._live:
            if self._bar is None:
                from tqdm import tqdm  # Most work ends before there is anything to show.

                form = "{bar:20} {desc}" if total else "{desc}"
                self._bar = tqdm(
                    desc=line, total=total, bar_format=form, ascii="░█", leave=self._stay
                )
            self._bar.n = min(done, total or 0)
            self._bar.set_description_str(line)
        elif (now := time.monotonic()) >= self._next_line:
            self._next_line = now + min(max(self._gap, (now - self.began) / 4), 60)
            print(line, file=sys.stderr, flush=True)

    def elapsed(self) -> timedelta:
        return timedelta(seconds=round(time.monotonic() - self.began))

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()


def counter(what: str, total: int) -> Callable[[], None]:
    """A function to call after each of `total` steps."""
    listen, done = listener.get(), count(1)
    return lambda: listen(what, next(done), total) if listen else None


def counted(steps: Iterable[T], what: str, total: int) -> Iterator[T]:
    step = counter(what, total)
    for one in steps:
        yield one
        step()


@contextmanager
def waiting(name: str) -> Iterator[None]:
    """Show the time taken and the steps counted, once the work has lasted `QUIET_SECONDS`.

    It is also a decorator. Within another, it leaves the display to that one.
    """
    if listener.get():
        yield
        return
    display, finished, steps = Display(delay=0, gap=_LOG_SECONDS), Event(), ""

    def listen(what: str, done: int, total: int) -> None:
        nonlocal steps
        steps = f", {done:,} of {total:,} {what}" if done < total else ""

    def refresh() -> None:
        pause = QUIET_SECONDS
        with display:
            while not finished.wait(pause):
                pause = min(1, _LOG_SECONDS)
                display.show(f"Working on {name}: {display.elapsed()}{steps}")

    token, thread = listener.set(listen), Thread(target=refresh, daemon=True)
    thread.start()
    try:
        yield
    finally:
        listener.reset(token)
        finished.set()
        thread.join()
