"""Tests that several means are equal, none of which assumes equal variances.

Each is an ANOVA-type test (Box, 1954): F is the contrasts' sum of squares over its expectation
under the null, with degrees of freedom reduced as far as the variances are unequal.
"""

from dataclasses import dataclass
from functools import cache
from math import comb

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from panelist.stats.arrays import Floats, Ints
from panelist.stats.inference.least_squares import LeastSquares

# A variance below this share of the totals' own is rounding error.
_TINY = 1e-14
_FEW = 5
_MOST_SKEW = 0.45
_MOST_EXACT_PAIRS = 66


@dataclass(frozen=True)
class MeanTest:
    """The test of all k means, and arrays over their `pairs`. What is unknown is NaN.

    `least_p` stands in for p where the means differ and nothing varies around them: it is the
    chance of so clean a split if the levels were shuffled. `skew` is the differences' skewness.
    """

    F: float
    df1: float
    df2: float
    differences: Floats
    se: Floats
    df: Floats
    least_p: float
    skew: Floats | float = 0.0

    @property
    def p(self) -> float:
        if self.F in (0, np.inf):
            return self.least_p if self.F else 1.0
        return float(fdtrc(self.df1, self.df2, self.F))

    @property
    def pair_p(self) -> Floats:
        with np.errstate(all="ignore"):
            p = 2 * stdtr(self.df, -np.abs(self.differences / self.se))
        return np.where(self.se == 0, np.where(self.differences == 0, 1, self.least_p), p)

    def intervals(self, *, skewed: bool = False) -> Floats:
        """The differences' 95% limits, 2 × pairs.

        For `skewed` values they move towards the long tail by s (2z² + 1) / 6 standard errors
        (Johnson, 1978). That is 0 where the groups are of one size, as their skews cancel.
        Where one is so small that s is large, no interval holds its level, and there is none.
        """
        skew = skewed * self.skew
        t = np.outer([-1, 1], stdtrit(self.df, 0.975)) + skew * (2 * 1.96**2 + 1) / 6
        known = (self.se > 0) & (np.abs(skew) <= _MOST_SKEW)
        return self.differences + t * np.where(known, self.se, np.nan)


@cache
def pairs(k: int) -> tuple[Ints, Ints]:
    """The first and second index of each pair, in the order of `itertools.combinations`."""
    first, second = np.triu_indices(k, 1)
    return first, second


def independent_means(
    y: Floats, cells: Ints, weights: Floats | None = None, *, floor: bool = False
) -> MeanTest:
    """Compare the cells' means, or k weighted sums of them (`weights` is k × cells).

    For two cells this is Welch's t (R's `t.test`), and for more it is Brown and Forsythe's (1974)
    F with Box's numerator df. A cell with one value takes the pooled variance. With `floor`, so
    does the test wherever that is the larger error: a small cell at the floor of a scale has a low
    mean and a low variance at once.
    """
    n = np.bincount(cells)
    means = np.bincount(cells, y) / n
    residuals = y - means[cells]
    squares = np.bincount(cells, residuals**2)
    squares[squares <= _TINY * (y @ y)] = 0
    pooled, own_df = squares.sum() / (n - 1).sum(), np.maximum(n - 1, 1)
    errors = np.where(n > 1, squares / own_df, pooled) / n
    weights = np.eye(len(n)) if weights is None else weights
    first, second = pairs(len(weights))
    gaps = weights[first] - weights[second]
    whitened = _whitened(weights, (weights / n) @ weights.T)
    # The last row is the test of all means.
    shares = np.vstack([gaps**2, (whitened**2).sum(axis=0)])
    parts, equal = shares * errors, shares / n
    variances = parts.sum(axis=1)
    with np.errstate(invalid="ignore"):
        df = variances**2 / (parts**2 @ (1 / own_df))
        # A squared variance is too large on average, by a factor of (df + 2) / df.
        excess = parts**2 @ (2 / (own_df + 2))
        if n.min() < _FEW:
            # Variances from so few values mislead about their own df (Bell & McCaffrey, 2002).
            df = df if len(n) == 2 else 2 * variances**2 / excess - 2
            df = np.minimum(df, equal.sum(axis=1) ** 2 / (equal**2 @ (1 / own_df)))
        square = (((whitened * errors) @ whitened.T) ** 2).sum()
        df1 = np.clip((variances[-1] ** 2 - excess[-1]) / (square - excess[-1]), 1, len(whitened))
    if floor:
        alike = pooled * equal.sum(axis=1)
        df = np.where(alike > variances * (1 + 1e-9), (n - 1).sum(), df)
        variances = np.maximum(variances, alike)
    f = _ratio(((whitened @ means) ** 2).sum(), variances[-1], y)
    few, many = np.minimum(np.sort((weights > 1e-9) @ n)[-2:], 500).tolist()
    least = min(1, 2 / comb(few + many, few))
    differences, se = _rounded(gaps @ means, y), np.sqrt(variances[:-1])
    skewness = residuals**2 @ residuals / len(y) / (pooled or 1) ** 1.5
    skew = skewness * (gaps**3 @ n**-2.0) / equal[:-1].sum(axis=1) ** 1.5
    return MeanTest(f, float(df1), float(df[-1]), differences, se, df[:-1], least, skew)


def repeated_means(table: Floats) -> MeanTest:
    """Compare the columns of a complete table, whose rows are independent.

    For two columns this is the paired t, and for more the repeated-measures ANOVA with Huynh and
    Feldt's (1976) correction, as R's `anova(lm(table ~ 1), X = ~1, test = "Spherical")`.
    """
    (n, k), values = table.shape, table.ravel()
    centred = table - table.mean(axis=1, keepdims=True)
    means = centred.mean(axis=0)
    covariance = (centred - means).T @ (centred - means) / (n * (n - 1))
    f = _ratio(means @ means, np.trace(covariance), values)
    df1 = _huynh_feldt(covariance, n - 1, k - 1)
    differences, se = _pairwise(means, covariance, values)
    return MeanTest(
        f, df1, df1 * (n - 1), differences, se, np.full(len(se), n - 1.0), 0.5 ** (n - 1)
    )


def fitted_means(fit: LeastSquares, weights: Floats, y: Floats) -> MeanTest:
    """Compare k combinations of a regression's coefficients (`weights` is k × coefficients).

    Pairs have CR2 errors and Satterthwaite's df. The test of all is the repeated-measures ANOVA
    again, with the df that the CR2 covariance has.
    """
    k, (first, second) = len(weights), pairs(len(weights))
    whitened = _whitened(weights, weights @ fit.unscaled @ weights.T)
    covariance, joint = whitened @ fit.covariance @ whitened.T, fit.joint_df(whitened)
    f = _ratio(((whitened @ fit.coefficients) ** 2).sum(), np.trace(covariance), y)
    df1 = _huynh_feldt(covariance, joint.wishart, k - 1)
    if k == 2:
        df = np.array([joint.trace])
    elif len(first) <= _MOST_EXACT_PAIRS:
        df = fit.tests(weights[first] - weights[second]).df
    else:  # A pair has at least the df of its less certain level.
        each = fit.tests(weights - weights.mean(axis=0)).df
        df = np.minimum(each[first], each[second])
    differences, se = _pairwise(weights @ fit.coefficients, weights @ fit.covariance @ weights.T, y)
    se[np.isnan(df)] = np.nan
    f = np.nan if np.isnan(joint.trace) else f
    least = 0.5 ** (joint.trace / (k - 1))
    return MeanTest(f, df1, joint.trace * df1 / (k - 1), differences, se, df, least)


def _whitened(weights: Floats, covariance: Floats) -> Floats:
    """k − 1 contrasts that are independent, with variance 1, under that covariance of the k."""
    against_first = covariance[1:, 1:] - covariance[1:, :1] - covariance[:1, 1:] + covariance[0, 0]
    return np.linalg.solve(np.linalg.cholesky(against_first), weights[1:] - weights[0])


def _huynh_feldt(covariance: Floats, df: float, most: int) -> float:
    if most == 1 or not covariance.any():
        return float(most)
    box = np.trace(covariance) ** 2 / (covariance**2).sum()
    return float(np.clip(((df + 1) * box - 2) / max(df - box, 1e-9), 1, most))


def _pairwise(means: Floats, covariance: Floats, y: Floats) -> tuple[Floats, Floats]:
    first, second = pairs(len(means))
    own = covariance.diagonal()
    variances = own[first] + own[second] - 2 * covariance[first, second]
    variances[variances <= _TINY * (y @ y) / len(y)] = 0
    return _rounded(means[first] - means[second], y), np.sqrt(variances)


def _rounded(differences: Floats, y: Floats) -> Floats:
    return np.where(differences**2 <= _TINY * (y @ y) / len(y), 0, differences)


def _ratio(squares: float, expected: float, y: Floats) -> float:
    noise = _TINY * (y @ y) / len(y)
    if expected > noise:
        return float(squares / expected)
    return np.inf if squares > noise else 0.0
