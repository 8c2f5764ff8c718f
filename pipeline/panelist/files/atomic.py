"""Files that are whole or absent, even after a crash, and noticing that one was replaced."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import polars as pl

# Seconds to wait for a file that another program has open.
PATIENCE = 60.0


def _patiently(step: Callable[[], object], wait: bool) -> None:
    """Windows refuses to replace or remove a file while a reader or a virus scanner has it open."""
    deadline, pause = time.monotonic() + PATIENCE * wait, 0.01
    while True:
        try:
            step()
            return
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(pause)
        pause = min(2 * pause, 0.5)


def rename(path: Path, target: Path, *, wait: bool = True) -> Path:
    _patiently(lambda: path.replace(target), wait)
    return target


def remove(path: Path) -> None:
    _patiently(lambda: path.unlink(missing_ok=True), True)


@contextmanager
def replacing(path: Path, *, wait: bool = True) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its name only once the bytes are on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        # Never through a link that came with the folder.
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        rename(draft, path, wait=wait)
    finally:
        draft.unlink(missing_ok=True)


def write_parquet(
    frame: pl.DataFrame,
    path: Path,
    row_group_size: int | None = None,
    level: int | None = None,
    *,
    wait: bool = True,
) -> None:
    # Through a buffer, so that a full disk is an OSError and not one of polars' own.
    buffer = BytesIO()
    frame.write_parquet(
        buffer, compression="zstd", compression_level=level, row_group_size=row_group_size
    )
    with replacing(path, wait=wait) as file:
        file.write(buffer.getbuffer())


class FileWatcher:
    """The files that a reader relies on."""

    def __init__(self) -> None:
        self._stamps: dict[Path, tuple[int, int, int] | None] = {}

    def add(self, path: Path) -> Path:
        self._stamps[path] = _stamp(path)
        return path

    def changed(self) -> bool:
        """Whether any was gone when it was added, or has been replaced or removed since."""
        return any(not stamp or stamp != _stamp(path) for path, stamp in self._stamps.items())


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        found = path.lstat()
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size
