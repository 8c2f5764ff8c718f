"""Without an instrument, whether columns can be the items of one scale."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.errors import InputError
from panelist.importing.survey.coding.values import CodedColumn

_ROWS_COMPARED = 200


def sums_among(frame: pl.DataFrame) -> list[str]:
    """The columns that hold, in every row, the sum of several neighbouring ones."""
    numbers = frame.select(column.name for column in frame if column.dtype.is_numeric())
    x = numbers.head(_ROWS_COMPARED).cast(pl.Float64).fill_null(0).to_numpy()
    if len(x) < 5 or x.shape[1] < 3 or not np.isfinite(x).all():
        return []
    running = np.cumsum(np.column_stack([np.zeros(len(x)), x]), axis=1).T.round(6)
    ends = {row.tobytes(): index for index, row in enumerate(running)}
    found = []
    for index in np.flatnonzero(x.max(axis=0) > np.median(x.max(axis=0)))[:100]:
        for start, before in enumerate(running):
            end = ends.get((before + x[:, index]).round(6).tobytes(), 0)
            parts = x[:, start:end]
            if end > start and not start <= index < end and parts.max() < x[:, index].max():
                found.append(numbers.columns[index])
                break
    return found


def require_one_range(
    scores: NDArray[np.float64], columns: Sequence[CodedColumn], table: str, human: bool
) -> None:
    """Refuse columns that have different numbers of options, as a poll's questions do.

    An item of a scale may leave its top options unused, but people's answers then thin out towards
    them. Here many stop at one code, and many in another column lie above it. A model's answers do
    stop so, but they also pass over options below the top. Where most columns do that, and are not
    known to be `human`, numbered items need a plainer difference.
    """
    if (scores % 1 > 0).any():
        return
    used = [j for j in range(len(columns)) if not np.isnan(scores[:, j]).all()]
    answers = {j: scores[~np.isnan(scores[:, j]), j] for j in used}
    tops = {j: max([answers[j].max(), *columns[j].points]) for j in used}
    lows = {j: min([answers[j].min(), *columns[j].points]) for j in used}
    above = {top: (scores > top).sum(axis=0) for top in set(tops.values()) if top <= 10}
    widest = {
        top: max(zip(n[used], tops.values(), used, strict=True))[2] for top, n in above.items()
    }
    numbered = all(re.search(r"\d[Aa]?$", column.name) for column in columns)
    lenient = not human and numbered and 3 * sum(map(_uses_all, answers.values())) < 2 * len(used)
    for j in (j for j in used if lows[j] < tops[j] <= 10):
        other = widest[tops[j]]
        at_top, gap = (answers[j] == tops[j]).sum(), tops[other] - tops[j]
        abrupt = 2 * at_top * (tops[j] - lows[j] + 1) >= len(answers[j]) and lows[j] <= 1
        many = min(at_top, above[tops[j]][other]) >= {1: 20, 2: 10}.get(int(gap), 3)
        plain = not lenient or (gap >= 3 and tops[other] > 7) or (gap >= 2 and len(used) < 6)
        labelled = len(columns[j].points) > 1 and gap > 0 and tops[j] == max(columns[j].points)
        if labelled or (abrupt and many and plain):
            one, two = (f"'{columns[k].name}' ({lows[k]:g}-{tops[k]:g})" for k in (j, other))
            raise InputError(
                f"{one} and {two} have different ranges, so they do not seem to be items of one "
                "scale, and their sum would mean nothing.",
                "Choose the items of one scale with `items=`, or name an `instrument=` that gives "
                "each question its own options and subscale.",
                place=table,
            )


def _uses_all(answers: NDArray[np.float64]) -> bool:
    """Whether each code from 0 or 1 to the highest has a tenth of an equal share of the answers."""
    codes, counts = np.unique(answers, return_counts=True)
    whole = codes[0] <= 1 < len(codes) == codes[-1] - codes[0] + 1
    return bool(whole and 10 * counts.min() >= counts.mean())
