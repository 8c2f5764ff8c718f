"""No silent waits: work that runs long says so on standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from itertools import count
from threading import Event, Thread
from typing import TypeVar

QUIET_SECONDS = 3.0
_LOG_SECONDS = 20.0

T = TypeVar("T")

# Hears what is being counted, how many are done, and of how many.
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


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
    """One line that is redrawn in a terminal or notebook, and a new one now and then elsewhere.

    It is also a decorator. Within another, it leaves the talking to that one.
    """
    if listener.get():
        yield
        return
    stream, began, finished, steps = sys.stderr, time.monotonic(), Event(), ""
    live = stream.isatty() or "ipykernel" in sys.modules

    def listen(what: str, done: int, total: int) -> None:
        nonlocal steps
        steps = f", {done:,} of {total:,} {what}" if done < total else ""

    def talk() -> None:
        pause, width = QUIET_SECONDS, 0
        while not finished.wait(pause):
            line = f"Working on {name}: {timedelta(seconds=round(time.monotonic() - began))}{steps}"
            pause, width = 1 if live else _LOG_SECONDS, max(width, len(line))
            print(f"\r{line:{width}}" if live else f"{line}\n", end="", file=stream, flush=True)
        if live and width:
            print(f"\r{'':{width}}\r", end="", file=stream, flush=True)

    token, talker = listener.set(listen), Thread(target=talk, daemon=True)
    talker.start()
    try:
        yield
    finally:
        listener.reset(token)
        finished.set()
        talker.join()
