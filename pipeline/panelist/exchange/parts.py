"""Tables copied a batch at a time, so that their size is no limit."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl
import pyarrow.parquet as pq

from panelist.errors import InputError
from panelist.store.dataset import Dataset
from panelist.store.layout import Layout
from panelist.store.views import literal

# A batch is a row group. A row of `calls` has the text of some fifty answers.
_BATCH_ROWS = {"calls": 4_096}
_USUAL_ROWS = 122_880
_BATCHES_A_FILE = 32


@contextmanager
def reading(dataset: Dataset, beside: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """A dataset's views. A query that outgrows memory goes on in a folder under `beside`."""
    with TemporaryDirectory(dir=beside) as spill, dataset.connect() as connection:
        connection.execute(f"SET temp_directory = {literal(spill)}")
        # Each file is read once, so keeping it would only take memory.
        connection.execute("SET enable_external_file_cache = false")
        try:
            yield connection
        except duckdb.Error as error:
            raise InputError(f"Cannot read {dataset.place.name}. {error}") from None


def batches(rows: duckdb.DuckDBPyRelation, table: str) -> Iterator[pl.DataFrame]:
    """The rows in batches of a fixed size; one, with the columns alone, where there are none."""
    reader = rows.to_arrow_reader(_BATCH_ROWS.get(table, _USUAL_ROWS))
    yield pl.DataFrame(next(reader, None) or reader.schema.empty_table())
    yield from map(pl.DataFrame, reader)


def write_table(frames: Iterable[pl.DataFrame], folder: Path, table: str, edition: str) -> None:
    """Write batches as a table's files. The same batches give the same bytes."""
    layout, arrows = Layout(folder), (frame.rechunk().to_arrow() for frame in frames)
    (folder / table).mkdir(exist_ok=True)
    for number, first in zip(count(1), arrows):
        part = f"{number:05}"
        path = layout.calls(part) if table == "calls" else layout.derived(table, edition, part)
        with pq.ParquetWriter(
            path, first.schema, compression="zstd", compression_level=9, store_schema=False
        ) as writer:
            for arrow in chain([first], islice(arrows, _BATCHES_A_FILE - 1)):
                writer.write_table(arrow)


def file_names(names: Iterable[str]) -> dict[str, str]:
    """For each name, a file name of its own that is plain on every system."""
    found: dict[str, str] = {}
    for name in dict.fromkeys(names):
        stem = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip(".-")[:80] or "unnamed"
        taken = {other.casefold() for other in found.values()}
        options = chain([stem], (f"{stem}-{number}" for number in count(2)))
        found[name] = next(option for option in options if option.casefold() not in taken)
    return found
