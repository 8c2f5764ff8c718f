"""Rows that come in clusters, such as a persona's repeats: their sums, and tests on those.

A cluster label is a whole number from 0, one for each row.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from panelist.stats.arrays import Floats, Ints

# A test's time grows with the square of the clusters, and more than these add no precision.
MOST_CLUSTERS = 400
_CELLS = 50_000  # Few enough to stay in the cache.


def cluster_sums(
    values: Floats, clusters: Ints, count: int | None = None, rows: Ints | None = None
) -> Floats:
    """A row for each label in use or, with `count`, for each label below it.

    With `rows`, these are the sums of `values[rows]`, which is never built.
    """
    if count is None:
        used, clusters = np.unique(clusters, return_inverse=True)
        count = len(used)
    ones = (np.ones(len(clusters)), (clusters, np.arange(len(values)) if rows is None else rows))
    return sparse.csr_array(ones, shape=(count, len(values))) @ values


def cluster_products(
    values: Floats, clusters: Ints, count: int, first: Ints, second: Ints
) -> Floats:
    """Each cluster's sum of its rows' products, for the pairs of columns `first` and `second`."""
    found, cells = np.zeros((count, len(first))), first * values.shape[1] + second
    for labels, products in _cross_products(values, clusters):
        found[labels] = products.reshape(len(labels), -1).take(cells, axis=1)
    return found


def _cross_products(values: Floats, clusters: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Some clusters' labels and matrices X'X at a time: those of one size take one product."""
    sizes, order = np.bincount(clusters), np.argsort(clusters, kind="stable")
    starts, step = np.cumsum(sizes) - sizes, max(_CELLS // values.shape[1] ** 2, 1)
    for size in np.unique(sizes[sizes > 0]):
        alike = np.flatnonzero(sizes == size)
        for labels in np.split(alike, range(step, len(alike), step)):
            rows = values[order[starts[labels, None] + np.arange(size)]]
            yield labels, rows.transpose(0, 2, 1).copy() @ rows


def for_tests(by_cluster: Floats) -> Floats:
    """The clusters' rows, merged into at most `MOST_CLUSTERS`."""
    if len(by_cluster) <= MOST_CLUSTERS:
        return by_cluster
    return cluster_sums(by_cluster, np.arange(len(by_cluster)) % MOST_CLUSTERS, MOST_CLUSTERS)


def effective_count(clusters: Ints, weights: Floats | None = None) -> float:
    """(Σn)² / Σn²: the number of equal clusters that these are worth (Kish, 1965)."""
    sizes = np.bincount(clusters, weights).astype(float)
    return float(sizes.sum() ** 2 / (sizes @ sizes)) if len(clusters) else 0.0


def centred(sums: Floats, sizes: Floats, power: float = 0.5) -> Floats:
    """Clusters' sums about the mean row, enlarged for each cluster's own part in that mean.

    A `power` of 1/2 makes their products unbiased (CR2), and 1 gives the jackknife's (CR3).
    """
    shares = (sizes / sizes.sum())[:, None]
    return (sums - shares * sums.sum(axis=0)) / np.maximum(1 - shares, 1e-12) ** power


@dataclass(frozen=True)
class QuadraticTest:
    """A sum of squares `statistic` whose mean would be `trace`, and its variance 2 `trace_square`.

    `clusters_df` is the degrees of freedom on which the clusters estimate that mean. Each unit
    of a real excess over the mean adds 4 `excess_variance` to the variance.
    """

    statistic: float
    df: int
    trace: float
    trace_square: float
    clusters_df: float
    excess_variance: float = 0.0

    @property
    def chisq(self) -> float:
        """The chi-square on `df` that is as extreme as F = statistic / trace.

        F is on d = trace² / trace_square and d × clusters_df degrees of freedom (Thomas & Rao,
        1987). Bartlett's logarithm makes it a chi-square on d, and Wilson and Hilferty's (1931)
        cube root one on `df`, also far beyond where a p-value underflows.
        """
        if not (self.df and self.trace > 0):
            return np.nan if self.df else 0.0
        d, nu = self.trace**2 / self.trace_square, self.clusters_df
        on_d = (d * nu + d / 2 - 1) * np.log1p(max(self.statistic, 0) / (self.trace * nu))
        before, after = 2 / (9 * d), 2 / (9 * self.df)
        z = (np.cbrt(on_d / d) - 1 + before) / np.sqrt(before)
        return float(self.df * max(1 - after + z * np.sqrt(after), 0) ** 3)

    @property
    def p(self) -> float:
        return float(special.chdtrc(self.df, self.chisq)) if self.df else np.nan

    def below(self, excess: float) -> float:
        """The chance of a smaller statistic if its mean were `trace` + `excess` (Patnaik, 1949)."""
        mean, d = self.trace + excess, self.trace**2 / self.trace_square
        half_variance = self.trace_square + 2 * excess * max(self.excess_variance, self.trace / d)
        ratio = max(self.statistic, 0) / mean
        return float(special.fdtr(mean**2 / half_variance, d * self.clusters_df, ratio))


def quadratic_test(statistic: float, df: int, products: Floats, sizes: Floats) -> QuadraticTest:
    """Test a vector of residuals in `df` dimensions by its squared length, `statistic`.

    `products` (clusters × clusters) holds the inner products of the clusters' `centred` parts of
    the vector, and `sizes` (clusters × groups) their rows in each group. The variance comes from
    products of different clusters (Chen & Qin, 2010). Nothing is inverted, so there may be fewer
    clusters than dimensions.
    """
    own, shares = products.diagonal(), sizes / sizes.sum(axis=0)
    trace = float(own.sum())
    if not (df and trace > 1e-9):
        return QuadraticTest(statistic, df, 0.0, 0.0, 0.0)
    expected = np.maximum(shares @ np.linalg.lstsq(shares, own, rcond=None)[0], 0)
    count = expected.sum() ** 2 / (expected @ expected)
    # Centring alone makes the products within a group negative, in this pattern.
    pattern, between = shares * np.sqrt(expected @ (shares > 0)), products - np.diag(own)
    pattern = pattern @ pattern.T
    np.fill_diagonal(pattern, 0)
    explained = np.vdot(pattern, between) ** 2 / max(np.vdot(pattern, pattern), 1e-300)
    square = (np.vdot(between, between) - explained) * count / max(count - 1, 1)
    square = float(np.clip(square, trace**2 / df, trace**2))
    return QuadraticTest(statistic, df, trace, square, float(max(count - 1, 1)))


def standard_scores(scores: Floats) -> Floats:
    """Each column's answers with mean 0 and variance 1, and 0 in the gaps."""
    gaps = np.isnan(scores)
    found, counts = np.where(gaps, 0.0, scores), len(scores) - gaps.sum(axis=0)
    found -= found.sum(axis=0) / counts
    found[gaps] = 0
    found /= np.maximum(np.sqrt(np.einsum("ij,ij->j", found, found) / counts), 1e-300)
    return found


def design_effects(scores: Floats, clusters: Ints) -> Floats:
    """How many times noisier the clusters make the items' correlations than independent rows would.

    Entry k is for what is left after k principal components: a persona may keep its trait and yet
    answer each item afresh. It is the ratio of the two sandwich variances of the later components'
    cross-products, and at least 1. Gaps count as average answers.
    """
    standard = standard_scores(scores)
    parts = standard @ np.linalg.eigh(standard.T @ standard)[1]
    labels = np.unique(clusters, return_inverse=True)[1] % MOST_CLUSTERS
    weights = 1 / np.maximum(1 - np.bincount(labels) / len(parts), 1e-12)
    each = _cross_products(parts, labels)
    between = sum(np.tensordot(weights[own], np.square(products), 1) for own, products in each)
    squares = np.square(parts)
    within = squares.T @ squares
    top, bottom = (np.triu(one, 1).sum(axis=0).cumsum()[::-1] for one in (between, within))
    return np.maximum(top / np.maximum(bottom, 1e-9), 1)


def jackknife_error(left_out: Floats) -> tuple[float, float]:
    """The standard error from the estimates that each leave one cluster out, and its df.

    The degrees of freedom are Satterthwaite's, so they are fewer where a few clusters hold much
    of the variance, as with floored answers or unequal clusters.
    """
    count, squares = len(left_out), (left_out - left_out.mean()) ** 2
    df = 2 * count * squares.mean() ** 2 / squares.var() if squares.var() else count
    return float(np.sqrt((count - 1) * squares.mean())), float(min(df, count - 1))
