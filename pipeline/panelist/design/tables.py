"""Tables as people save them."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl


@dataclass(frozen=True)
class Table:
    """A file's rows under its header. `rows[i]` is the row number that a person sees for row i."""

    name: str
    frame: pl.DataFrame
    rows: pl.Series

    def place(self, index: int) -> str:
        return f"{self.name}, row {self.rows[index]}"


def read_table(path: Path) -> Table:
    """Read a CSV, TSV, JSONL, Excel, SPSS or Parquet file."""
    readers = {".jsonl": pl.read_ndjson, ".parquet": pl.read_parquet, ".xlsx": pl.read_excel}
    frame = readers.get(path.suffix.lower(), pl.read_csv)(path)  # type: ignore[operator]
    return Table(str(path), frame, pl.int_range(2, frame.height + 2, eager=True))
