"""Who is writing to a dataset. The operating system frees a lock when its process dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from panelist.dataset.shard import Shard
from panelist.errors import PanelistError


def writer_name(shard: Shard) -> str:
    return f"{shard.number}of{shard.of}"


def _lock(folder: Path, name: str) -> FileLock:
    return FileLock(folder / ".locks" / f"{name}.lock", thread_local=False)


def live_writers(folder: Path) -> set[str]:
    """Call it only while `preparing`: testing a lock takes it for a moment."""
    live = set()
    for path in (folder / ".locks").glob("*of*.lock"):
        try:
            with _lock(folder, path.stem).acquire(blocking=False):
                pass
        except Timeout:
            live.add(path.stem)
    return live


@contextmanager
def preparing(folder: Path) -> Iterator[None]:
    """Runs take turns to put the folder in order."""
    with _lock(folder, "folder"):
        yield


def claim(folder: Path, shard: Shard) -> tuple[FileLock, set[str]]:
    """Take a shard's lock, unless a live run may ask the same respondents. Gives the other runs."""
    name, others = writer_name(shard), live_writers(folder)
    if clash := [other for other in others if other == name or not other.endswith(f"of{shard.of}")]:
        which = "" if clash[0] == "1of1" else f" (shard {clash[0].replace('of', '/')})"
        raise PanelistError(
            f"Another run{which} is already working in {folder}, and would buy the same calls.",
            f"Wait for it, or stop it; `panelist status {folder}` shows its progress.",
        )
    lock = _lock(folder, name)
    lock.acquire()
    return lock, others
