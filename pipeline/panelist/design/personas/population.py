"""Personas drawn in proportion to a table of cells or of weighted people."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from panelist.design.personas.weighting import amounts
from panelist.errors import InputError
from panelist.files.hashing import uniform
from panelist.files.tables.figures import require_plain_counts
from panelist.files.tables.read import Table
from panelist.stats.arrays import Floats, Mask

_TOTAL = r"(?i)^((grand )?totals?|sum):?$"
_ALL = r"(?i)^(all|both|overall|everyone|(sub-?)?total)\b"
_ROUNDING = 0.005


def counted(
    table: Table, count: str, columns: Collection[str] | Mapping[str, str] | None
) -> tuple[Table, Floats]:
    """The table without its column of counts, and the counts. Rows that are alike become one."""
    name = table.require(count)
    require_plain_counts(table, name)
    if table.frame.width == 1 or table.frame.is_empty():
        raise InputError(
            f"{table.name} needs rows with attributes beside '{name}'.", place=table.name
        )
    wanted = columns.values() if isinstance(columns, Mapping) else columns or ()
    if name in wanted:
        raise InputError(
            f"'{name}' is the count, and so no attribute.", "Remove it from `columns`."
        )
    labels = pl.exclude(name).cast(pl.String, strict=False).str.contains(_TOTAL)
    plain = table.frame.select(c.name for c in table.frame if not c.dtype.is_nested())
    totals = plain.select(pl.any_horizontal(labels, pl.repeat(False, pl.len()))).to_series()
    if (totals := totals.fill_null(False)).any():
        # A total would be drawn as often as all the rows that it sums.
        note = f"{totals.sum():,} rows of {table.name} are totals, and are left out."
        table = table.filter(~totals, note)
    try:
        counts = amounts(table.frame[name], "count")
    except InputError as error:
        raise error.at(table.name) from None
    keys = [column for column in table.frame.columns if column != name]
    if (margins := _margins(table.frame.select(keys), counts)).any():
        note = f"{margins.sum():,} rows of {table.name} sum other rows, and are left out."
        table, counts = table.filter(pl.Series(~margins), note), counts[~margins]
    cells = (
        table.frame.with_columns(pl.Series(name, counts), table.rows.alias(" row"))
        .group_by(keys, maintain_order=True)
        .agg(pl.col(name).sum(), pl.col(" row").first())
    )
    return replace(table, frame=cells.select(keys), rows=cells[" row"]), cells[name].to_numpy()


def _margins(cells: pl.DataFrame, counts: Floats) -> Mask:
    """The rows that say "All" or the like, and whose count is that of the rows that they cover."""
    found = np.zeros(cells.height, bool)
    marks = cells.select(pl.col(pl.String).str.contains(_ALL).fill_null(False))
    if not marks.width or not (is_marked := marks.select(pl.any_horizontal("*")).to_series()).any():
        return found
    rows = cells.with_columns(pl.Series(" count", counts), pl.lit(0).alias(" all"))
    details, rows = rows.filter(~is_marked), rows.with_row_index(" row")
    kinds = marks.with_row_index(" row").filter(is_marked).group_by(marks.columns).agg(" row")
    for kind in kinds.iter_rows(named=True):
        same = [" all", *(name for name in cells.columns if not kind.get(name))]
        sums = details.group_by(same).agg(pl.col(" count").sum().alias(" sum"))
        own = rows[kind[" row"]].join(sums, same, nulls_equal=True)
        own = own.filter((pl.col(" count") - pl.col(" sum")).abs() <= _ROUNDING * pl.col(" sum"))
        found[own[" row"].to_numpy()] = True
    return found


def in_proportion(
    ids: Sequence[str], counts: Floats, size: int, seed: int
) -> tuple[list[int], list[str]]:
    """The rows of `size` independent draws with chances in proportion to `counts`, and their ids.

    Each row has a Poisson process whose rate is its count, and the earliest arrivals are drawn. So
    a larger sample holds a smaller one, the rows' order does not matter, and a changed count
    changes few draws.
    """
    rates = (counts / counts.max()).tolist()

    def wait(row: int, turn: int) -> float:
        return -math.log1p(-uniform(seed, ids[row], turn)) / float(rates[row])

    arrivals = [(wait(row, 0), row) for row, rate in enumerate(rates) if rate]
    heapq.heapify(arrivals)
    taken: Counter[int] = Counter()
    draws = []
    for _ in range(size):
        time, row = arrivals[0]
        taken[row] += 1
        draws.append((row, taken[row]))
        heapq.heapreplace(arrivals, (time + wait(row, taken[row]), row))
    # A second draw is numbered as a second equal row is, unless a row's own id looks like that.
    mark = "#" if any(re.search(r"-\d+$", name) for name in ids) else "-"
    names = [ids[row] if turn == 1 else f"{ids[row]}{mark}{turn}" for row, turn in draws]
    return [row for row, _ in draws], names
