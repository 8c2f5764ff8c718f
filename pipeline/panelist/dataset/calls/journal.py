"""The append-only file that a reply reaches before anything else is done with it."""

from collections.abc import Iterable
from pathlib import Path

import orjson
import polars as pl

from panelist.dataset.calls.attempt import Attempt, calls_frame
from panelist.dataset.layout import Layout
from panelist.files.atomic import remove, rename, replacing, write_parquet

# Small row groups let a few replies be read without the rest of their file.
CALLS_A_GROUP = 512


class Journal:
    """Each line is with the operating system when `append` returns, so it outlives a kill."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self.size = path, 0
        self._file = path.open("ab", buffering=0)

    def append(self, attempt: Attempt) -> None:
        line = memoryview(_line(attempt))
        self.size += len(line)
        while line:
            line = line[self._file.write(line) :]

    def close(self) -> None:
        self._file.close()

    def rotate(self, attempts: Iterable[Attempt], path: Path) -> "Journal":
        """Become the journal `path`, of `attempts` alone. No crash leaves them in two, or none."""
        with replacing(self.path) as file:
            file.writelines(map(_line, attempts))
            # On a full disk this fails, and the journal must then stay in use.
            file.flush()
            self.close()
        return Journal(rename(self.path, path))


def _line(attempt: Attempt) -> bytes:
    # The line break comes first, so that a torn line never spoils the next one.
    return b"\n" + orjson.dumps(attempt)


def read_journal(path: Path) -> list[Attempt]:
    """Its whole lines. A later line about an attempt replaces the note that it was being sent."""
    found = {}
    with path.open("rb") as file:
        for line in file:
            try:
                attempt = Attempt(**orjson.loads(line))
            except (orjson.JSONDecodeError, TypeError):
                continue
            found[attempt.call_id, attempt.attempt] = attempt
    return list(found.values())


def recover(layout: Layout, path: Path) -> None:
    """Move the journal of a run that died into `calls`. Dying here too does no harm."""
    target = layout.calls(path.stem)
    frames = [pl.read_parquet(target.read_bytes())] if target.exists() else []
    if attempts := read_journal(path):
        frames.append(calls_frame(attempts, None))
        both = pl.concat(frames, how="diagonal_relaxed")
        calls = both.unique(["call_id", "attempt"], keep="first", maintain_order=True)
        write_parquet(calls, target, CALLS_A_GROUP)
    remove(path)
