"""A population's margins, and which of their levels each persona is in."""

import re
import unicodedata
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import polars as pl

from panelist.errors import InputError, listed
from panelist.files.tables.columns import find_columns
from panelist.files.tables.figures import (
    PrintedFigure,
    decimal_marks,
    printed_count,
    printed_share,
    proportions,
    require_plain_counts,
    rounding,
)
from panelist.files.tables.read import TableSource, as_table
from panelist.files.text import cell_text, normalise
from panelist.stats.arrays import Ints

Targets: TypeAlias = dict[str, dict[str, float]]

MAX_LEVELS = 2_000
_COLUMNS = {
    "variable": ("variable", "attribute", "var"),
    "level": ("level", "category", "value"),
    "share": ("share", "percent", "percentage", "pct", "proportion", "prop", "target"),
    "count": ("count", "n", "freq", "frequency", "population"),
}
_TOTAL = ("total", "all", "sum")
_NUMBER = r"(\d+(?:\.\d+)?)"
_BANDS = (
    (rf"{_NUMBER} ?(?:-|–|—|to) ?{_NUMBER}", lambda low, high: (low, high)),
    (rf"{_NUMBER} ?(?:\+|(?:and|or) (?:over|older|more|above))", lambda low: (low, np.inf)),
    (rf"(?:<|under) ?{_NUMBER}", lambda high: (-np.inf, np.nextafter(high, -np.inf))),
)


def read_targets(source: TableSource | Mapping[str, Mapping[str, object]]) -> Targets:
    """Each variable's levels and their shares, which sum to 1.

    A table has the columns `variable`, `level`, and `share` or `count`.
    """
    if isinstance(source, Mapping):
        rows = [
            (f"the targets, {name}", str(name), cell_text(level), share)
            for name, levels in source.items()
            for level, share in levels.items()
        ]
        return _targets("the targets", rows, is_count=False)
    table = as_table(source, "the targets")
    found = find_columns(table.frame.columns, table.name, _COLUMNS)
    if sign := next((name for name in table.frame.columns if name == "%"), None):
        found.setdefault("share", sign)
    figure = found.get("share") or found.get("count")
    if not (figure and "variable" in found and "level" in found):
        raise InputError(
            f"{table.name} needs the columns variable, level and share. It has "
            f"{listed(table.frame.columns)}.",
            place=table.name,
        )
    if "share" not in found:
        require_plain_counts(table, figure)
    # A variable may be named once, over its levels.
    cells = table.frame.select(pl.col(found["variable"]).forward_fill(), found["level"], figure)
    rows = [
        (table.place(index), cell_text(name), cell_text(level), value)
        for index, (name, level, value) in enumerate(cells.iter_rows())
        if level is not None or (value is not None and normalise(cell_text(name)) not in _TOTAL)
    ]
    return _targets(table.name, rows, is_count="share" not in found)


def _targets(name: str, rows: list[tuple[str, str, str, object]], is_count: bool) -> Targets:
    if not 0 < len(rows) <= MAX_LEVELS:
        problem = f"{name} has {len(rows):,} levels; raking takes 1 to {MAX_LEVELS:,}."
        raise InputError(problem, place=name)
    figures: dict[str, dict[str, PrintedFigure]] = {}
    spellings: dict[str, str] = {}
    seen, marks = set[tuple[str, str]](), decimal_marks(cell for *_, cell in rows)
    for place, variable, level, cell in rows:
        if normalise(level) in _TOTAL:
            continue
        count = printed_count(cell, place, marks) if is_count else None
        figure = (
            count is not None and PrintedFigure(count) if is_count else printed_share(cell, place)
        )
        if not (variable and level and figure):
            raise InputError("a target needs its variable, level and share.", place=place)
        variable = spellings.setdefault(normalise(variable), variable)
        if (variable, _spelling(level)) in seen:
            raise InputError(f"{variable} has the level '{level}' twice.", "Keep one.", place=place)
        seen.add((variable, _spelling(level)))
        figures.setdefault(variable, {})[level] = figure
    targets = {}
    for variable, own in figures.items():
        shares = proportions([*own.values()], False if is_count else None)
        if not (total := sum(shares)) or (not is_count and abs(total - 1) > rounding(len(own))):
            raise InputError(
                f"the targets of '{variable}' sum to {total:.1%}.",
                "List every level once. For numbers of people, head the column `count`.",
                place=name,
            )
        # Shares that sum to 1 stay as they are, so that a stored copy reads back the same.
        total = 1 if abs(total - 1) < 1e-12 else total
        targets[variable] = {level: s / total for level, s in zip(own, shares, strict=True)}
    return targets


def _spelling(level: object) -> str:
    text = re.sub(r" ?[-–—] ?", "-", normalise(unicodedata.normalize("NFC", cell_text(level))))
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", text)


def _band(level: str) -> tuple[float, float]:
    """The numbers that a level such as 18-29, 65+ or under 30 takes in."""
    for pattern, ends in _BANDS:
        if found := re.fullmatch(pattern, normalise(level)):
            return ends(*map(float, found.groups()))
    return np.inf, -np.inf


def levels_of(values: pl.Series, shares: Mapping[str, float]) -> Ints:
    """The place of each value among a variable's levels. A number may lie in a band."""
    name = values.name
    if empty := values.null_count():
        raise InputError(
            f"{empty:,} of {len(values):,} personas have no '{name}', so no target fits them.",
            "Fill it in, or leave that variable out of the targets.",
        )
    known = {_spelling(level): index for index, level in enumerate(shares)}
    bands = [_band(level) for level in shares] if values.dtype.is_numeric() else []
    distinct, places, odd = values.unique().sort(), [], []
    for value in distinct:
        within = [index for index, (low, high) in enumerate(bands) if low <= value <= high]
        if _spelling(value) not in known and len(within) > 1:
            both = " and ".join(f"'{[*shares][index]}'" for index in within[:2])
            raise InputError(f"{name} = {value} is in both {both}.", "Make the bands distinct.")
        places.append(known.get(_spelling(value), within[0] if within else -1))
        odd += [value] * (places[-1] < 0)
    if odd:
        raise InputError(
            f"Some personas have {name} = {listed(odd)}, for which there is no target.",
            f"The targets' levels are {listed(shares)}. Spell them alike, or add the level.",
        )
    return values.replace_strict(distinct, places, return_dtype=pl.Int64).to_numpy()
