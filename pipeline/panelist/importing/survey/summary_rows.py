"""Last rows that hold a statistic of the rows above, known by their figures in any language."""

import math
import re
from dataclasses import replace
from itertools import takewhile

import numpy as np
import polars as pl

from panelist.errors import InputError
from panelist.files.tables.cells import tidy, typed
from panelist.files.tables.read import Table

_MOST_ROWS = 8
_FEWEST_ROWS = 5
_ROWS_COMPARED = 500
_MOST_COLUMNS = 0.8
_ALL = pl.all()
# Somebody's answers may well equal the other statistics.
_COMPUTED = {
    "sums": _ALL.sum(),
    "means": _ALL.mean(),
    "standard deviations": _ALL.std(),
    "standard deviations of the population": _ALL.std(ddof=0),
    "variances": _ALL.var(),
}
_STATISTICS = _COMPUTED | {
    "medians": _ALL.median(),
    "counts": _ALL.count(),
    "minima": _ALL.min(),
    "maxima": _ALL.max(),
}


def without_summaries(table: Table) -> Table:
    """Without the summary rows, with a note. One that could be somebody's is refused or named."""
    frame = table.frame
    for start in range(max(2, frame.height - _MOST_ROWS), frame.height):
        above = frame[:start]
        rows = range(start, frame.height)
        found = (_statistic(above, frame[i], follows=i > start) for i in rows)
        kinds = list(takewhile(bool, found))
        if len(kinds) < len(rows) or kinds in (["minima"], ["maxima"]):
            continue
        if frame.dtypes[0].is_numeric() and frame[start, 0] is not None:
            raise _nobodys(table, start, f"holds the {kinds[0]} of the rows above")
        left_out = (
            f"Row {row} holds the {kind} of the rows above, and is left out of {table.name}."
            for row, kind in zip(table.rows[start:], kinds, strict=True)
        )
        # The label and the fractions have kept their columns from being whole numbers.
        first = typed(above[:, 0]) if frame.dtypes[0] == pl.String else above[:, 0]
        above = pl.DataFrame(list(map(tidy, above.with_columns(first))))
        return replace(table, frame=above, rows=table.rows[:start], notes=(*table.notes, *left_out))
    near, last = frame[:-1].tail(_ROWS_COMPARED), frame[-1]
    if near.height < 2 or not _is_labelled(near, last):
        return table
    if near.height >= _FEWEST_ROWS and _is_impossible(near, last):
        raise _nobodys(table, frame.height - 1, "has a label and figures unlike the rows above")
    note = (
        f"Row {table.rows[-1]} counts as a respondent, though its '{frame.columns[0]}' is unlike "
        "the others. If it is a summary, remove it."
    )
    return replace(table, notes=(*table.notes, note))


def _nobodys(table: Table, index: int, cause: str) -> InputError:
    problem = f"this row {cause}, so it seems to be nobody's answers."
    return InputError(problem, "Remove it.", place=table.place(index))


def _figures(row: pl.DataFrame) -> list[str]:
    cells = zip(row.columns, row.row(0), strict=True)
    return [name for name, cell in cells if type(cell) in (int, float) and math.isfinite(cell)]


def _statistic(above: pl.DataFrame, row: pl.DataFrame, follows: bool = False) -> str | None:
    """What `row` holds of the rows `above`, if it is also unlike them or `follows` a summary."""
    if not (figures := _figures(row)):
        return None
    near = above.tail(_ROWS_COMPARED)
    labelled = follows or _is_labelled(near, row)
    nameless = row[0, 0] is None and not near[:, 0].has_nulls() and near.height > 2
    if not (labelled or nameless or (near.height >= _FEWEST_ROWS and _is_impossible(near, row))):
        return None
    values = row[figures].to_numpy()[0].astype(float)
    # A figure may be rounded to the digits that it shows.
    slack = np.where(labelled & (values % 1 == 0).all(), 0.5, 0.051)
    numbers = above.select(figures).cast(pl.Float64)
    for kind, statistic in (_STATISTICS if labelled else _COMPUTED).items():
        fits = np.abs(numbers.select(statistic).to_numpy()[0] - values) <= slack
        if fits.mean() >= _MOST_COLUMNS and (labelled or len(figures) > 1 or row.width == 1):
            return kind
    return None


def _is_labelled(above: pl.DataFrame, row: pl.DataFrame) -> bool:
    """Whether the row starts with a word, where the others start with ids or dates."""
    first, label = above[:, 0], row[0, 0]
    if not isinstance(label, str) or re.match(r"[^(]*\d", label) or not first.count():
        return False
    return first.str.contains(r"^[^(]*\d").all() and 2 * first.n_unique() > len(first)


def _is_impossible(above: pl.DataFrame, row: pl.DataFrame) -> bool:
    """Whether the row has a fraction below whole numbers, or the highest in nearly every column."""
    if not (figures := _figures(row)):
        return False
    x, last = (part[figures].to_numpy().astype(float) for part in (above, row))
    x = np.nan_to_num(x, posinf=0, neginf=0)
    fraction = (last % 1 > 0) & ~(x % 1 > 0).any(axis=0)
    return bool(fraction.any() or (last > x.max(axis=0)).mean() >= _MOST_COLUMNS)
