"""The columns that describe people, as a few levels each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from panelist.analysis.samples.columns import column
from panelist.dataset.schema import RESPONDENT
from panelist.errors import InputError
from panelist.files.tables.columns import find_column
from panelist.stats.arrays import Ints

_FEW_LEVELS, _MOST_LEVELS, _MOST_COLUMNS = 12, 100, 30


@dataclass(frozen=True)
class Demographic:
    """Each person's place among the `levels`, or -1."""

    levels: list[str]
    codes: Ints


def demographics_of(
    twins: pl.DataFrame, humans: pl.DataFrame, asked: Sequence[str], factors: Sequence[str]
) -> dict[str, Demographic]:
    """The columns `asked` for, from either side, or else the personas' attributes."""
    found = {}
    for name in asked:
        side = twins if find_column(twins.columns, name) or not humans.width else humans
        values = side[column(side, name)]
        if not values.dtype.is_numeric() and values.n_unique() > _MOST_LEVELS:
            raise InputError(
                f"'{values.name}' has {values.n_unique():,} levels; the limit is {_MOST_LEVELS}.",
                "Leave it out of `demographics=`, or group its levels.",
            )
        found[values.name] = _demographic(values)
    if asked:
        return found
    usable = [
        values
        for values in twins
        if values.name not in (*RESPONDENT, "instrument", *factors) and not values.dtype.is_nested()
        if 1 < (count := values.drop_nulls().n_unique()) <= len(values) / 2
        if values.dtype.is_numeric() or count <= _FEW_LEVELS
    ]
    return {values.name: _demographic(values) for values in usable[:_MOST_COLUMNS]}


def _demographic(values: pl.Series) -> Demographic:
    """A number with many values is cut at its quartiles."""
    if values.dtype.is_numeric():
        values = values.fill_nan(None) if values.dtype.is_float() else values
        if values.drop_nulls().n_unique() > _FEW_LEVELS:
            numbers = values.cast(pl.Float64).to_numpy()
            cuts = np.unique(np.nanquantile(numbers, [0.25, 0.5, 0.75], method="lower"))
            codes = np.where(np.isnan(numbers), -1, np.searchsorted(cuts, numbers))
            parts = [numbers[codes == code] for code in range(codes.max() + 1)]
            return Demographic([f"{part.min():g} to {part.max():g}" for part in parts], codes)
    else:
        values = values.cast(pl.String)
    codes = (values.rank("dense").cast(pl.Int64).fill_null(0) - 1).to_numpy()
    return Demographic([str(level) for level in values.drop_nulls().unique().sort()], codes)
