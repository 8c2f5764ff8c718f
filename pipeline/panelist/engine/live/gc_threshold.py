"""How often Python looks for reference cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rare_collections() -> Iterator[None]:
    """Libraries and replies make many objects, which Python would search again and again."""
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], 50_000))
    try:
        yield
    finally:
        gc.set_threshold(*before)
