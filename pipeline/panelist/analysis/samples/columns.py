"""The columns and levels that a user names."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import polars as pl

from panelist.errors import InputError, did_you_mean
from panelist.files.tables.columns import require_column
from panelist.files.text import normalise
from panelist.stats.arrays import Floats

Columns: TypeAlias = str | Sequence[str] | None
# A column with more texts than this holds names or biographies, not categories.
_MOST_CATEGORIES = 12


def names(columns: Columns) -> list[str]:
    """Column names from a list, or from text such as "role, gender"."""
    given = columns.split(",") if isinstance(columns, str) else columns or ()
    return [name.strip() for name in given if name.strip()]


def column(design: pl.DataFrame, name: str) -> str:
    """The design's column of that name, in any letter case."""
    return require_column(design.columns, "The data", name, key=normalise)


def mentioned(where: str | None, columns: Iterable[str]) -> list[str]:
    """Those of the columns that a condition names."""
    bare = re.sub("'[^']*'", "", where or "")
    return [name for name in columns if re.search(rf"\b{re.escape(name)}\b", bare, re.IGNORECASE)]


def divide_alike(design: pl.DataFrame, one: str, other: str) -> bool:
    """Whether two columns are one division of the rows, under different names."""
    return design[one].n_unique() == design[other].n_unique() == design.n_unique([one, other])


def spelling(level: Any) -> str:
    """What 1, 1.0 and "1" have in common, or "Male" and "male "."""
    text = "" if level is None else normalise(str(level))
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def chosen_levels(values: pl.Series, asked: str | Iterable[Any] | None, most: int) -> list[Any]:
    """The levels of a factor to compare: those `asked` for, in that order, or else all."""
    levels = values.drop_nulls().unique().sort().to_list()
    if texts := names(asked if isinstance(asked, str) else [str(one) for one in asked or ()]):
        known = {spelling(level): level for level in levels} | {str(v): v for v in levels}
        if odd := [text for text in texts if text not in known and spelling(text) not in known]:
            close = did_you_mean(odd[0], map(str, levels))
            raise InputError(f"'{values.name}' has no level '{odd[0]}'.", close)
        levels = list(dict.fromkeys(known.get(t, known.get(spelling(t))) for t in texts))
    if not 2 <= len(levels) <= most:
        raise InputError(
            f"A comparison needs 2 to {most} levels, and '{values.name}' has {len(levels):,} here.",
            "Check `factor=`, `levels=` and `where=`.",
        )
    return levels


def numeric_columns(values: pl.Series) -> dict[str, Floats]:
    """A column of numbers, or an indicator for each category. Of two, the second tells all."""
    if values.dtype.is_numeric() or values.dtype == pl.Boolean:
        return {values.name: values.cast(pl.Float64).to_numpy()}
    found = values.drop_nulls().unique().sort()
    return {
        f"{values.name} = {value}": (values == value).cast(pl.Float64).to_numpy()
        for value in (found[len(found) == 2 :] if len(found) <= _MOST_CATEGORIES else ())
    }
