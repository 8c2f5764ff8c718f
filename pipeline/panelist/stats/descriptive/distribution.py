"""The distribution of a total."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from panelist.stats.arrays import Floats
from panelist.stats.survey.raking import effective_n

_MAX_BARS = 300


@dataclass(frozen=True)
class Distribution:
    """The mean, spread and shape of `n` totals. `q1` and `q3` are their quartiles.

    `counts[i]` respondents have the total `values[i]`, or lie in the bin around it. With weights,
    the counts are weighted and still sum to `n`, and `effective_n` is the size of an unweighted
    sample that would be as precise (Kish's).
    """

    n: int
    mean: float | None = None
    sd: float | None = None
    min: float | None = None
    q1: float | None = None
    median: float | None = None
    q3: float | None = None
    max: float | None = None
    values: tuple[float, ...] = ()
    counts: tuple[float, ...] = ()
    effective_n: float | None = None


def distribution(totals: Floats, weights: Floats | None = None) -> Distribution:
    """Moments and quartiles of the totals that are not NaN, as R's `sd` and `quantile`.

    With weights they are those of `survey::svymean`, `svyvar` and `svyquantile`.
    """
    known = ~np.isnan(totals) & (True if weights is None else weights > 0)
    x = totals[known]
    if not len(x):
        return Distribution(0)
    w = None if weights is None else weights[known] / weights[known].mean()
    # Prorated totals join the nearest whole one, or they would turn the bars into uneven bins.
    whole = x.round()
    values, bar = np.unique(whole if (x == whole).mean() > 0.5 else x, return_inverse=True)
    counts: Any = np.bincount(bar, w)
    if len(values) > _MAX_BARS or (len(values) > 30 and (values != values.round()).any()):
        counts, edges = np.histogram(x, bins=30, weights=w)
        values = (edges[:-1] + edges[1:]) / 2
    rule: Any = "linear" if w is None else "inverted_cdf"
    quartiles = np.quantile(x, [0, 0.25, 0.5, 0.75, 1], method=rule, weights=w).tolist()
    mean, variance = moments(x, w)
    sd = variance**0.5 if len(x) > 1 else None
    bars = tuple(values.tolist()), tuple(counts.tolist())
    size = None if w is None else effective_n(w)
    low, q1, median, q3, high = quartiles
    return Distribution(len(x), mean, sd, low, q1, median, q3, high, *bars, size)


def moments(
    values: Floats, weights: Floats | None = None, n: int | None = None
) -> tuple[float, float]:
    """The mean, and the variance with the divisor n - 1. A table of frequencies gives its `n`."""
    weights, n = np.ones(len(values)) if weights is None else weights, n or len(values)
    total, varies = float(weights.sum()), (values != values[0]).any()
    mean = float(weights @ values) / total if varies else float(values[0])
    return mean, float(weights @ (values - mean) ** 2) / total * n / max(n - 1, 1)
