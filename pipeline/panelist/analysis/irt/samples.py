"""What the item response analyses need to know of a sample: its scale, and tables by item."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.result import plain
from panelist.analysis.samples.source import Sample
from panelist.errors import InputError
from panelist.stats.arrays import Floats
from panelist.stats.irt.checks import MAX_CATEGORIES


def keyed_options(sample: Sample, columns: Sequence[int]) -> list[list[float]]:
    """Each item's possible keyed scores. Without an instrument, the range that the answers span."""
    if instrument := sample.instrument:
        defined = sample.definitions
        items = [defined[j] for j in columns]
        return [
            sorted(float(offset + sign * code) for code in instrument.scale_of(item))
            for item, (offset, sign) in zip(items, map(instrument.keying, items), strict=True)
        ]
    scores = sample.keyed[:, columns]
    seen = np.unique(scores[~np.isnan(scores)])
    if len(seen) and (seen == seen.round()).all() and np.ptp(seen) < MAX_CATEGORIES:
        seen = np.arange(seen[0], seen[-1] + 1)
    return [seen.tolist()] * len(columns)


def shared_options(sample: Sample, columns: Sequence[int]) -> list[float] | None:
    """The answer scale of these items, or None if they differ in it."""
    first, *rest = keyed_options(sample, columns)
    return first if all(options == first for options in rest) else None


def check_points(points: int | None) -> None:
    if points is not None and not 21 <= points <= 481:
        raise InputError(f"The grid takes 21 to 481 points, not {points}.")


def by_item(items: Sequence[str], names: Sequence[str], values: Iterable[Any]) -> dict[str, Any]:
    """`values` by the `names` that have one, among all `items`; the others get None."""
    return dict.fromkeys(items) | dict(zip(names, map(plain, values), strict=True))


def respondent_table(sample: Sample, columns: dict[str, Floats]) -> pl.DataFrame:
    series = [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
    return sample.design.select("respondent_id").with_columns(series)
