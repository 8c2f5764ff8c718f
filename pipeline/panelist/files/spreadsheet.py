"""CSV files that are safe to open in a spreadsheet."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from panelist.files.atomic import replacing

# A spreadsheet runs a cell that starts like this as a formula. A plain signed number is harmless.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"


def csv_text(frame: pl.DataFrame) -> str:
    """A table as CSV. Text that looks like a formula gets a leading apostrophe; lists are JSON."""
    columns = [_escaped(column) for column in frame]
    header = _escaped(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame(dict(zip(header, columns, strict=True))).write_csv()


def write_csv(frame: pl.DataFrame, path: str | Path) -> None:
    """Save `csv_text`, with the byte-order mark by which Excel knows UTF-8."""
    with replacing(Path(path)) as file:
        file.write(csv_text(frame).encode("utf-8-sig"))


def write_tables(tables: Mapping[str, pl.DataFrame], folder: str | Path) -> list[Path]:
    """Save each table in `folder`, in a file named after its title."""
    paths: list[Path] = []
    for title, table in tables.items():
        stem = re.sub(r"\W+", "-", title.lower()).strip("-")[:100] or "table"
        path = Path(folder) / f"{stem}.csv"
        paths.append(path.with_stem(f"{stem}-{len(paths) + 1}") if path in paths else path)
        write_csv(table, paths[-1])
    return paths


def _escaped(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        cells = column.to_list()
        texts = [v if v is None else json.dumps(v, ensure_ascii=False, default=str) for v in cells]
        return pl.Series(texts, dtype=pl.String)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text)
