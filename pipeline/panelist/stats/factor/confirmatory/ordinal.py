"""Diagonally weighted least squares on thresholds and polychoric correlations (Muthén, 1984)."""

import copy
import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dsyrk
from scipy.special import ndtr

from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.correlation.bivariate import cdf, log_density, log_rectangle, normal_cdf
from panelist.stats.correlation.matrix import correlate
from panelist.stats.factor.confirmatory.estimate import ClusterSums
from panelist.stats.factor.confirmatory.model.layout import Implied, pairs
from panelist.stats.inference.clusters import for_tests
from panelist.stats.kernel import kernel

Codes = NDArray[np.int8]
_ROWS = 512


class OrdinalMoments:
    """The thresholds, then the polychorics, of complete rows, each weighted by 1 / its variance.

    A pair whose likelihood peaks at ±1 has no sampling variance to be weighted by. It gets no
    weight, and `usable` leaves it out.
    """

    def __init__(self, scores: Floats, names: Sequence[str]) -> None:
        self.n, self.p = scores.shape
        self.correlation = found = correlate(scores, names, ordinal=True)
        self.matrix, self.vector = found.raw, np.concatenate(found.thresholds)
        sizes = np.array([len(cuts) for cuts in found.thresholds])
        self.cut_items = np.repeat(np.arange(self.p), sizes)
        self._ranks = np.concatenate([np.arange(size) for size in sizes])
        self._first, self._second = (np.ascontiguousarray(side) for side in pairs(self.p))
        self._rho = self.matrix[self._first, self._second]

        levels = np.full((self.p, sizes.max()), np.inf)
        levels[self.cut_items, self._ranks] = np.concatenate([c[:-1] for c in found.categories])
        self._codes = np.zeros((self.p, self.n), np.int8)
        for level in levels.T:
            self._codes += level[:, None] < scores.T
        self.cuts = np.full((self.p, sizes.max() + 2), np.inf)  # With -inf and inf at the ends.
        self.cuts[:, 0], self.cuts[self.cut_items, self._ranks + 1] = -np.inf, self.vector

        regular = np.ones((self.p, self.p), bool)
        for pair in found.boundary_pairs:
            regular[pair] = False
        self._influence = np.zeros((len(self._rho), sizes.max() + 1, sizes.max() + 1))
        variances = np.zeros(len(self._rho))
        for_pairs = self._first, self._second, regular[self._first, self._second], self._rho
        _influences(self._codes, self.cuts, *for_pairs, self._influence, variances)
        self._below = ndtr(self.vector)
        self._height = np.exp(-(self.vector**2) / 2) / math.sqrt(2 * math.pi)
        self.variances = np.r_[self._below * (1 - self._below) / self._height**2, variances]
        self.usable = self.variances > 0
        self.weights = self.usable / np.where(self.usable, self.variances, 1)
        self.statistics = np.r_[self.vector, self._rho]
        self._pair_weights = np.zeros((self.p, self.p))
        self._pair_weights[self._first, self._second] = self.weights[len(self.vector) :]
        self._pair_weights += self._pair_weights.T
        self._clustered: tuple[Ints, Floats] | None = None

    @property
    def weight(self) -> int:
        return self.n - 1

    def discrepancy(self, implied: Implied) -> tuple[float, Floats]:
        """Half the weighted sum of squared residuals."""
        residuals = implied.matrix - self.matrix
        slope = self._pair_weights * residuals
        value, gradient = np.vdot(slope, residuals) / 4, np.zeros(implied.vector_jacobian.shape[1])
        gradient[: implied.a.shape[1]] = np.einsum("ij,ij->j", implied.a, slope @ implied.b)
        if len(implied.vector):
            gap = implied.vector - self.vector
            weighted = self.weights[: len(gap)] * gap
            value, gradient = (
                value + weighted @ gap / 2,
                gradient + weighted @ implied.vector_jacobian,
            )
        return float(value), gradient

    def jacobian(self, implied: Implied) -> Floats:
        """The derivatives of the implied thresholds and correlations, a row each."""
        a, b, i, j, cuts = implied.a, implied.b, self._first, self._second, len(self.vector)
        jacobian = np.zeros((len(self.weights), implied.vector_jacobian.shape[1]))
        jacobian[: len(implied.vector)] = implied.vector_jacobian
        jacobian[cuts:, : a.shape[1]] = a[i] * b[j] + a[j] * b[i]
        return jacobian

    def information(self, implied: Implied) -> Floats:
        weighted = self.jacobian(implied) * np.sqrt(self.weights)[:, None]
        return weighted.T @ weighted

    def _influence_blocks(self, order: Ints) -> Iterator[Floats]:
        """How each of these rows moves each statistic: statistics × a few rows at a time."""
        cuts = len(self.vector)
        for start in range(0, self.n, _ROWS):
            codes = self._codes.take(order[start : start + _ROWS], axis=1)
            block = np.empty((len(self.weights), codes.shape[1]))
            below = codes[self.cut_items] <= self._ranks[:, None]
            block[:cuts] = (below - self._below[:, None]) / self._height[:, None]
            _look_up(codes, self._first, self._second, self._influence, block[cuts:])
            yield block

    def _cluster_residuals(self, gap: Floats, labels: Ints, count: int) -> Floats:
        # The influences do not depend on the model, so every model of these rows shares them.
        sizes = np.bincount(labels, minlength=count)
        if self._clustered is None or self._clustered[0] is not labels:
            order, sums = np.argsort(labels), np.zeros((count, len(self.weights)))
            runs = np.split(labels[order], range(_ROWS, self.n, _ROWS))
            for own, block in zip(runs, self._influence_blocks(order), strict=True):
                present, starts = np.unique(own, return_index=True)
                sums[present] += np.add.reduceat(block, starts, axis=1).T
            self._clustered = labels, sums - np.outer(sizes, sums.sum(axis=0) / self.n)
        residuals = self._clustered[1] + np.outer(sizes, gap)
        residuals *= np.sqrt(self.weight * self.weights) / self.n
        return residuals

    def sample_information(self, implied: Implied) -> Floats:
        return self.weight * self.information(implied)

    def _residuals(self, implied: Implied, labels: Ints, count: int) -> tuple[Floats, Floats]:
        """The clusters' weighted residuals, and the Jacobian in the same units."""
        gap = self.statistics - np.r_[implied.vector, implied.matrix[self._first, self._second]]
        jacobian = np.sqrt(self.weight * self.weights)[:, None] * self.jacobian(implied)
        return self._cluster_residuals(gap, labels, count), jacobian

    def cluster_scores(self, implied: Implied, labels: Ints, count: int) -> Floats:
        return np.matmul(*self._residuals(implied, labels, count))

    def cluster_sums(self, implied: Implied, labels: Ints, count: int) -> ClusterSums:
        residuals, jacobian = self._residuals(implied, labels, count)
        return ClusterSums(residuals @ jacobian, for_tests(residuals), jacobian.T @ jacobian)

    def score_covariance(self, implied: Implied) -> Floats:
        """The covariance of the whole group's scores, where its rows are independent."""
        weighted = self.weights[:, None] * self.jacobian(implied)
        return self.weight * weighted.T @ (self.gamma @ weighted)

    def replaced_by(self, implied: Implied) -> "OrdinalMoments":
        """What `solve` needs of as many rows whose moments are just the implied ones."""
        found = copy.copy(self)
        found.matrix, found.vector = implied.matrix, implied.vector
        return found

    def pair_sums(self, labels: Ints, count: int) -> Floats:
        residuals = self._cluster_residuals(self.statistics, labels, count)
        return for_tests(residuals[:, len(self.vector) :])

    def total_variance(self, rho: Floats) -> float:
        """The variance of the items' sum if their latent responses had the covariances `rho`
        (Green & Yang, 2009). An unused category makes a step of the sum larger than 1."""
        steps = np.concatenate([np.diff(values) for values in self.correlation.categories])
        return _total_variance(rho, self.vector, self._below, self.cut_items, steps)

    @cached_property
    def gamma(self) -> Floats:
        """n times the statistics' covariance matrix: the mean product of their influences."""
        size = len(self.weights)
        gamma = np.zeros((size, size), order="F")
        for block in self._influence_blocks(np.arange(self.n)):
            gamma = dsyrk(1 / self.n, block.T, 1.0, gamma, trans=True, overwrite_c=True)
        for column in range(size):  # Only the upper triangle is filled; mirror it without a copy.
            gamma[column + 1 :, column] = gamma[column, column + 1 :]
        return gamma.T


@kernel
def _influences(
    codes: Codes,
    cuts: Floats,
    first: Ints,
    second: Ints,
    regular: Mask,
    rho: Floats,
    influence: Floats,
    variances: Floats,
) -> None:
    """How one respondent in each cell of a pair's table moves rho, and the variance of that.

    The score for rho, less what passes through the two items' estimated thresholds, over the
    information.
    """
    size, n = influence.shape[1], codes.shape[1]
    for pair in range(len(first)):
        if not regular[pair]:
            continue
        left, right, r, cell = codes[first[pair]], codes[second[pair]], rho[pair], influence[pair]
        a, b = cuts[first[pair]], cuts[second[pair]]
        counts = np.zeros(size * size, np.int64)
        for row in range(n):
            counts[np.uint32(left[row] * size + right[row])] += 1
        through, information = np.zeros((2, size + 1)), 0.0
        for i in range(size):
            for j in range(size):
                share = counts[i * size + j] / n
                if share == 0:
                    continue
                log_p = log_rectangle(a[i], a[i + 1], b[j], b[j + 1], r)
                for corner in range(4):
                    height = log_density(a[i + corner // 2], b[j + corner % 2], r)
                    cell[i, j] += math.exp(height - log_p) * (1.0 if corner % 3 == 0 else -1.0)
                information += share * cell[i, j] * cell[i, j]
                for side in range(2):
                    weighted = share * cell[i, j] * (2 * side - 1)
                    through[0, i + side] += weighted * _edge(a[i + side], b[j], b[j + 1], r, log_p)
                    through[1, j + side] += weighted * _edge(b[j + side], a[i], a[i + 1], r, log_p)
        for k in range(1, size):
            below_a, below_b = normal_cdf(a[k]), normal_cdf(b[k])
            for i in range(size):
                for j in range(size):
                    cell[i, j] -= through[0, k] * ((i < k) - below_a)
                    cell[i, j] -= through[1, k] * ((j < k) - below_b)
        for i in range(size):
            for j in range(size):
                cell[i, j] /= information
                variances[pair] += counts[i * size + j] / n * cell[i, j] * cell[i, j]


@kernel
def _edge(x: float, low: float, high: float, rho: float, log_p: float) -> float:
    """P(low < Y <= high | X = x) over the cell's probability; 0 at an infinite threshold."""
    if math.isinf(x):
        return 0.0
    sd = math.sqrt(1 - rho * rho)
    low, high = (low - rho * x) / sd, (high - rho * x) / sd
    if low > 0:  # Mirror into the lower tail, where the CDF keeps its digits.
        low, high = -high, -low
    mass = normal_cdf(high) - normal_cdf(low)
    return math.exp(math.log(mass) - log_p) if mass > 0 else 0.0


@kernel
def _look_up(codes: Codes, first: Ints, second: Ints, tables: Floats, out: Floats) -> None:
    for pair in range(len(first)):
        left, right, table = codes[first[pair]], codes[second[pair]], tables[pair]
        for row in range(len(left)):
            out[pair, row] = table[np.uint8(left[row]), np.uint8(right[row])]


@kernel
def _total_variance(rho: Floats, cuts: Floats, below: Floats, items: Ints, steps: Floats) -> float:
    """The variance of the sum of categorised normal variables that correlate `rho`."""
    total = 0.0
    for i in range(len(cuts)):
        for j in range(i + 1):
            r = rho[items[i], items[j]]
            if r == 0:
                continue
            if abs(r) < 1:
                both = cdf(cuts[i], cuts[j], r)
            else:
                both = min(below[i], below[j]) if r > 0 else max(below[i] + below[j] - 1, 0.0)
            total += (1 + (i != j)) * steps[i] * steps[j] * (both - below[i] * below[j])
    return total
