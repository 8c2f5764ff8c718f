"""Files that are whole or absent, even after a crash."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import polars as pl


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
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
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_parquet(frame: pl.DataFrame, path: Path, row_group_size: int | None = None) -> None:
    # Through a buffer, so that a full disk is an OSError and not one of polars' own.
    buffer = BytesIO()
    frame.write_parquet(buffer, compression="zstd", row_group_size=row_group_size)
    with replacing(path) as file:
        file.write(buffer.getbuffer())
