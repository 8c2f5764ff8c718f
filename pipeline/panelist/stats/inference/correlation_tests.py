"""Tests of Pearson's correlation, for independent rows and for rows in groups."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from panelist.stats.arrays import Floats, Ints
from panelist.stats.inference.design_tests import combined, group_means
from panelist.stats.inference.least_squares import least_squares


class CorrelationTest(NamedTuple):
    r: float | None
    p: float | None
    n: int


def pearson_test(x: Floats, y: Floats, within: Ints | None = None) -> CorrelationTest:
    """r, its two-sided p and n over the complete pairs, as R's `cor.test`.

    t = r √(df / (1 − r²)), with df = n − 2. `within` labels groups whose means are taken off first,
    at one df each (Bland & Altman, 1995). With no df left, or a constant, there is no r.
    """
    both = ~(np.isnan(x) | np.isnan(y))
    x, y, n = x[both], y[both], int(both.sum())
    if n < 3:
        return CorrelationTest(None, None, n)
    groups = np.zeros(n, np.int64) if within is None else combined(within[both])
    sizes, df = (np.abs(x).max(), np.abs(y).max()), n - groups.max() - 2
    x, y = (v - group_means(v, groups)[groups] for v in (x, y))
    # Means of the same words in another order differ by rounding alone.
    if df < 1 or any(np.ptp(v) <= 1e-10 * size for v, size in zip((x, y), sizes, strict=True)):
        return CorrelationTest(None, None, n)
    r = max(-1.0, min(1.0, float(x @ y / np.sqrt((x @ x) * (y @ y)))))
    t = abs(r) * np.sqrt(df / (1 - r * r)) if abs(r) < 1 else np.inf
    return CorrelationTest(r, float(2 * stdtr(df, -t)), n)


def clustered_pearson_test(x: Floats, y: Floats, clusters: Ints) -> CorrelationTest:
    """The rows' r, with the p of the slope of x on y, by CR2 errors and Satterthwaite's df."""
    rows, both = pearson_test(x, y), ~(np.isnan(x) | np.isnan(y))
    if rows.r is None:
        return rows
    fit = least_squares(np.vander(y[both] - y[both].mean(), 2), x[both], clusters[both])
    if np.isnan(df := fit.df(np.array([1.0, 0.0]))):
        return rows._replace(p=None)
    with np.errstate(divide="ignore"):
        t = abs(fit.coefficients[0]) / np.sqrt(fit.covariance[0, 0])
    return rows._replace(p=float(2 * stdtr(df, -t)))
