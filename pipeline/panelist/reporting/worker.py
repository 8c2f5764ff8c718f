"""A second process that makes sections from the end of the list, while this one starts at the top.

Threads will not do: Matplotlib's settings are global, and most sections hold the GIL. Nor will
`multiprocessing`, which on Windows and macOS runs the user's script again.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from importlib import import_module
from threading import Thread
from typing import TypeVar

from panelist.progress import counter
from panelist.stats.parallel import cores

T = TypeVar("T")

_SERVE = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    f"from {__name__} import serve; serve(sys.argv[1:])"
)
_early: ContextVar[subprocess.Popen[bytes] | None] = ContextVar("early worker", default=None)


@contextmanager
def early_worker(module: str) -> Iterator[None]:
    """Import `module`, and have a worker do so meanwhile, for a `made_by_two` inside."""
    with nullcontext() if module in sys.modules or cores() == 1 else _started(module) as process:
        if process:
            with _for_good():
                import_module(module)
        token = _early.set(process)
        try:
            yield
        finally:
            _early.reset(token)


def made_by_two(make: Callable[[str], T], keys: Sequence[str], *, alone: bool = False) -> list[T]:
    """`make` of each key, in order. `make` and its results travel by pickle.

    What the worker fails to deliver, for any reason, is made here, and so raises its error here.
    `alone` starts no worker, but an early one is used.
    """
    waiting, made, step = deque(keys), dict[str, T](), counter("sections", len(keys))

    def work(take: Callable[[], str], maker: Callable[[str], T]) -> None:
        while True:
            try:
                key = take()
            except IndexError:
                return
            made[key] = maker(key)
            step()

    with (
        nullcontext(_early.get()) if alone or _early.get() else _started() as process,
        _fed(process, make, lambda remote: work(waiting.pop, remote)),
    ):
        work(waiting.popleft, make)
    return [made[key] if key in made else make(key) for key in keys]


@contextmanager
def _started(*modules: str) -> Iterator[subprocess.Popen[bytes] | None]:
    """A worker that imports these modules and then waits, where there can be one."""
    process = None
    # A frozen program has no Python to start.
    if not getattr(sys, "frozen", False):
        with suppress(Exception):
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE, *modules],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            assert process.stdin
            pickle.dump(sys.path, process.stdin)
            process.stdin.flush()
    try:
        yield process
    finally:
        if process:
            with suppress(OSError), process:  # This closes the pipes, and waits.
                process.kill()


@contextmanager
def _fed(
    process: subprocess.Popen[bytes] | None,
    make: Callable[[str], T],
    use: Callable[[Callable[[str], T]], None],
) -> Iterator[None]:
    """Once the worker is ready, a thread calls `use` with a `make` that runs there."""
    setup = b""
    with suppress(Exception):  # An argument may be one that cannot be pickled.
        setup = pickle.dumps(make) if process else b""
    if not (setup and process and process.stdin and process.stdout):
        yield
        return
    requests, replies, is_ready = process.stdin, process.stdout, False

    def ask(message: bytes) -> T:
        requests.write(message)
        requests.flush()
        return pickle.load(replies)

    def feed() -> None:
        nonlocal is_ready
        with suppress(Exception), requests:
            ask(setup)
            is_ready = True
            use(lambda key: ask(pickle.dumps(key)))

    thread = Thread(target=feed, daemon=True)
    thread.start()
    try:
        yield
        if is_ready:
            thread.join()
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)  # It removes its temporary files.
    finally:
        process.kill()
        thread.join()


@contextmanager
def _for_good() -> Iterator[None]:
    """What is loaded inside lasts as long as the process, so it is never searched for cycles."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def serve(modules: Sequence[str]) -> None:
    """The worker's side. It ends when its input does, also where its parent was killed."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints stays out of the replies.
    with _for_good():
        for module in modules:
            import_module(module)
        make, reply = pickle.load(sys.stdin.buffer), None
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        try:
            key = pickle.load(sys.stdin.buffer)
        except EOFError:
            gc.freeze()  # Or Python searches all that was made for cycles as it exits.
            return
        reply = make(key)
