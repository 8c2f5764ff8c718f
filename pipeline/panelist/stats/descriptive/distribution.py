"""The distribution of a total."""

from dataclasses import dataclass

import numpy as np

from panelist.stats.arrays import Floats

_MAX_BARS = 300


@dataclass(frozen=True)
class Distribution:
    """`counts[i]` respondents have the total `values[i]`, or lie in the bin that it centres."""

    n: int
    mean: float | None = None
    sd: float | None = None
    min: float | None = None
    q1: float | None = None
    median: float | None = None
    q3: float | None = None
    max: float | None = None
    values: tuple[float, ...] = ()
    counts: tuple[int, ...] = ()


def distribution(totals: Floats) -> Distribution:
    """Moments and quartiles of the totals that are not NaN, as R's `sd` and `quantile`."""
    x = totals[~np.isnan(totals)]
    if not len(x):
        return Distribution(0)
    # Prorated totals join the nearest whole one, or they would turn the bars into uneven bins.
    whole = x.round()
    values, counts = np.unique(whole if (x == whole).mean() > 0.5 else x, return_counts=True)
    if len(values) > _MAX_BARS or (len(values) > 30 and (values != values.round()).any()):
        counts, edges = np.histogram(x, bins=30)
        values = (edges[:-1] + edges[1:]) / 2
    low, q1, median, q3, high = np.quantile(x, [0, 0.25, 0.5, 0.75, 1]).tolist()
    sd = float(x.std(ddof=1)) if len(x) > 1 else None
    bars = tuple(values.tolist()), tuple(counts.tolist())
    return Distribution(len(x), float(x.mean()), sd, low, q1, median, q3, high, *bars)
