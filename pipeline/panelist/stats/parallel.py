"""Independent fits or replicates, side by side."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import current_thread
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from panelist.progress import counted

T = TypeVar("T")

_ANSWERS_FOR_THREADS, _ANSWERS_AT_ONCE = 30_000, 20_000_000
_WORKER = "parallel_map"


@contextmanager
def serial_blas() -> Iterator[None]:
    """For many small products, on which BLAS's own threads lose time. It is also a decorator."""
    with threadpool_limits(1):
        yield


def random_stream(seed: int, number: int) -> np.random.Generator:
    """One step's own random numbers, which are the same for any number of workers."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(number,)))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def workers_for(answers: int) -> int:
    """One for few answers, whose steps are mostly Python: threads would only wait on each other.

    Also one within another map's step, where more would only take memory. Each step copies its
    answers, so with millions of them the memory sets the number, and not the cores.
    """
    if answers < _ANSWERS_FOR_THREADS or current_thread().name.startswith(_WORKER):
        return 1
    return min(cores(), max(2, _ANSWERS_AT_ONCE // answers))


def parallel_map(
    step: Callable[[int], T], total: int, what: str, workers: int | None = None
) -> list[T]:
    """`step` of 0 to `total` - 1, in order. `what` names the steps for a listener."""
    if workers == 1:
        with serial_blas():
            return list(counted(map(step, range(total)), what, total))
    with serial_blas(), ThreadPoolExecutor(workers or cores(), _WORKER) as pool:
        return list(counted(pool.map(step, range(total)), what, total))
