"""A question's results as a table with bars: a row for each option, a column for each group."""

from collections.abc import Sequence

import numpy as np

from panelist.analysis.descriptive.items.results import (
    AllocationDescription,
    ItemDescription,
    NumberDescription,
    OptionsDescription,
    RankingDescription,
    SharesDescription,
    TextDescription,
)
from panelist.reporting.phrases import clipped, named, percent, readable
from panelist.reporting.section import Bar, BarColumn, BarTable

MOST_COLUMNS, _MOST_ROWS = 12, 30
_NUMBERS = {
    "mean": "Mean",
    "sd": "Standard deviation",
    "min": "Lowest",
    "q1": "Lower quartile",
    "median": "Median",
    "q3": "Upper quartile",
    "max": "Highest",
}


def bar_table(results: Sequence[ItemDescription], who: str, title: str = "") -> BarTable:
    """One item's results. Humans stand after the last group that they are set beside."""
    sides: list[tuple[ItemDescription, bool]] = []
    for index, one in enumerate(results):
        sides.append((one, False))
        later = [other.human.group for other in results[index + 1 :] if other.human]
        if one.human and one.human.group not in later:
            sides.append((one.human, True))
    cut = [f"The first {MOST_COLUMNS} of {len(sides):,} groups"] * (len(sides) > MOST_COLUMNS)
    sides = sides[:MOST_COLUMNS]
    rows = _rows([one for one, _ in sides])
    if len(rows) > _MOST_ROWS:
        cut.append(f"the {_MOST_ROWS} longest bars of {len(rows):,}")
        lengths = [max(bar.length or 0 for bar in bars) for _, bars in rows]
        rows = [rows[at] for at in sorted(np.argsort(-np.array(lengths))[:_MOST_ROWS])]
    has_humans = any(is_human for _, is_human in sides)
    return BarTable(
        title=title,
        columns=[
            BarColumn(
                _name(one, "Humans" if is_human else who, has_humans),
                _base(one, is_human),
                is_human,
            )
            for one, is_human in sides
        ],
        rows=rows,
        note=f"Shown: {', and '.join(cut).lower()}. The tables' files have all." if cut else "",
    )


def _name(result: ItemDescription, who: str, has_humans: bool) -> str:
    group = named({name: level for name, level in result.group.items() if name != "instrument"})
    return f"{who}: {group}" if group and has_humans else group or who


def _base(result: ItemDescription, is_human: bool) -> str:
    counts = {"not shown": result.not_shown, "left blank" if is_human else "lost": result.lost}
    parts = [f"n = {result.n:,}"]
    parts += [f"effective n = {result.effective_n:,.0f}"] if result.effective_n else []
    parts[0] += f", with {result.no_answer:,} “no answer”" if result.no_answer else ""
    return "; ".join([*parts, *(f"{n:,} {name}" for name, n in counts.items() if n)])


def _number(value: float | None) -> str:
    if value is None or np.isnan(value):
        return "–"
    return f"{value:.2g}" if 0 < abs(value) < 0.1 else f"{value:,.2f}".rstrip("0").rstrip(".")


def _rows(sides: Sequence[ItemDescription]) -> list[tuple[str, list[Bar]]]:
    first = sides[0]
    if isinstance(first, NumberDescription):
        figures = np.array([[getattr(one, name) for one in sides] for name in _NUMBERS], float)
        return [
            (label, [Bar(_number(value)) for value in values])
            for label, values in zip(_NUMBERS.values(), figures, strict=True)
        ]
    if not isinstance(first, OptionsDescription):
        texts = [one for one in sides if isinstance(one, TextDescription)]
        return [
            ("Different answers", [Bar(f"{one.distinct:,}") for one in texts]),
            ("Median number of words", [Bar(_number(one.median_words)) for one in texts]),
        ]
    rows = []
    for at, (code, option) in enumerate(zip(first.codes, first.options, strict=True)):
        # A rating's mean is of its codes, so they are shown.
        coded = first.type == "rating" and not option.startswith(str(code))
        label = f"{code} · " * coded + clipped(readable(option), 200)
        rows.append((label, [_bar(one, at) for one in sides]))
    if first.type == "rating":
        rows.append(("Mean", [Bar(_number(getattr(one, "mean", None))) for one in sides]))
    return rows


def _bar(result: ItemDescription, at: int) -> Bar:
    if isinstance(result, SharesDescription) and (share := percent(result.shares[at])):
        ends = None if np.isnan(result.low[at]) else (result.low[at], result.high[at])
        return Bar(share, result.shares[at], ends)
    if isinstance(result, AllocationDescription) and (own := result.amounts[at]).mean is not None:
        middle = f"median {_number(own.median)}, middle half {_number(own.q1)} to {_number(own.q3)}"
        return Bar(_number(own.mean), own.mean / result.total, note=middle)
    if isinstance(result, RankingDescription) and not np.isnan(rank := result.mean_ranks[at]):
        note = f"{percent(result.first[at])} put it first"
        note += f", {percent(result.ranked[at])} ranked it" * bool(min(result.ranked) < 1 - 1e-9)
        return Bar(f"{rank:.2f}", result.first[at], note=note)
    return Bar("–")
