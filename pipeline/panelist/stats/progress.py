"""Long loops say how far they are. Whoever shows that to a user listens here."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from itertools import count
from typing import TypeVar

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
