"""Tables copied a batch at a time, so that their size is no limit."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl

from panelist.dataset.dataset import Dataset
from panelist.dataset.integrity.damage import find_damage
from panelist.dataset.layout import Layout
from panelist.dataset.views import to_frame
from panelist.errors import InputError, PanelistError
from panelist.files.atomic import FileWatcher, write_parquet

# A batch is a file. A row of `calls` has the text of some fifty answers.
_BATCH_ROWS = {"calls": 2_048}
_USUAL_ROWS = 61_440


@contextmanager
def reading(dataset: Dataset) -> Iterator[duckdb.DuckDBPyConnection]:
    """The views of a dataset that is at rest, and so has every reply in its tables."""
    if dataset.layout.journals() or dataset.layout.is_half_rebuilt():
        raise InputError(
            f"A run is writing to {dataset.path}, or was killed there.",
            "Let it end, or run it again to put the folder in order.",
        )
    find_damage(dataset.inventory).refuse(dataset.location.name)
    with dataset.connect(watch := FileWatcher()) as connection:
        try:
            yield connection
        except duckdb.Error as error:
            raise InputError(f"Cannot read {dataset.location.name}. {error}") from None
    if watch.changed():
        raise PanelistError(f"A run began in {dataset.path} meanwhile.", "Try again when it ends.")


def batches(rows: duckdb.DuckDBPyRelation, table: str) -> Iterator[pl.DataFrame]:
    """The rows in batches of a fixed size; one, with the columns alone, where there are none."""
    size = _BATCH_ROWS.get(table, _USUAL_ROWS)
    held = to_frame(rows.limit(0))
    # DuckDB ends its own batches early, where a file or a row group does.
    for batch in rows.to_arrow_reader(size):
        held = held.vstack(pl.DataFrame(batch))
        while held.height > size:
            yield held.head(size).rechunk()
            held = held.slice(size)
    yield held.rechunk()


def write_table(
    frames: Iterable[pl.DataFrame], folder: Path, table: str, edition: str, level: int | None = None
) -> None:
    """Write each batch as a file, at a zstd `level`. The same batches give the same bytes."""
    for number, frame in enumerate(frames, 1):
        path = Layout(folder).part(table, edition, f"{number:05}")
        write_parquet(frame, path, _BATCH_ROWS.get(table, _USUAL_ROWS), level)
