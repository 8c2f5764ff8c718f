"""polyDETECT (Zhang & Stout, 1999; Zhang, 2007): what item pairs share once a score is known.

In R, `sirt::conf.detect`. Item pairs run (0, 1), (0, 2), (1, 2), (0, 3), …
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints
from panelist.stats.kernel import kernel

_POINTS = 200
# A bandwidth in R's `ksmooth` puts the kernel's quartiles at ±1/4 of it. This is its SD.
_KSMOOTH = 0.3706506


@dataclass(frozen=True)
class Detect:
    detect: float
    assi: float
    ratio: float

    @property
    def unidimensional(self) -> bool:
        """The usual criteria for essential unidimensionality."""
        return self.detect < 0.20 and self.assi < 0.25 and self.ratio < 0.36


@dataclass(frozen=True)
class ConditionalCovariances:
    """Each item pair's expected covariance given the score, and the rows that it rests on."""

    values: Floats
    n: Floats

    def indices(self, clusters: ArrayLike | None = None, *, weighted: bool = False) -> Detect:
        """DETECT = 100 mean(s c), ASSI = mean(s sign c) and RATIO = sum(s c) / sum |c|.

        s is 1 within a cluster and -1 across; without `clusters` all items form one. `weighted`
        weights a pair by the root of its number of rows.
        """
        # A covariance that is 0 but for rounding has no sign.
        signed = np.where(np.abs(self.values) < 1e-12, 0.0, self.values)
        if clusters is not None:
            labels = np.asarray(clusters)
            second, first = np.tril_indices(len(labels), -1)
            signed = np.where(labels[first] == labels[second], signed, -signed)
        weights = np.sqrt(self.n) if weighted else np.ones(len(signed))
        weights /= weights.sum()
        size = weights @ np.abs(signed)
        if size < 1e-12:
            raise EstimationError("The score fixes every answer, so DETECT has nothing to measure.")
        total = weights @ signed
        return Detect(float(100 * total), float(weights @ np.sign(signed)), float(total / size))


def conditional_covariances(keyed: Floats, score: ArrayLike) -> ConditionalCovariances:
    """E[XY | s] - E[X | s] E[Y | s] by kernel regression, averaged over the score's density.

    `keyed` is respondents × items with NaN for missing; each mean uses the rows that it can.
    """
    score = np.asarray(score, dtype=float)
    keyed, score = keyed[np.isfinite(score)], score[np.isfinite(score)]
    _require_spread(keyed, score)
    z = (score - score.mean()) / score.std(ddof=1)
    grid, p = np.linspace(z.min(), z.max(), _POINTS), keyed.shape[1]
    second, first = np.tril_indices(p, -1)
    # An item's own mean is that of its product with a column of ones.
    padded = np.column_stack([keyed, np.ones(len(z))])
    means, n = _regress(padded, np.r_[np.arange(p), first], np.r_[np.full(p, p), second], z, grid)
    local = np.nan_to_num(means[:, p:] - means[:, first] * means[:, second])
    return ConditionalCovariances(_density(z, grid) @ local, n[p:])


def sum_score_covariances(keyed: Floats) -> ConditionalCovariances:
    """The mean of two covariances within groups of equal total: with the pair and without it.

    The first is biased down and the second up, so their mean is nearly unbiased. Complete rows.
    """
    columns = np.ascontiguousarray(keyed[~np.isnan(keyed).any(axis=1)].T)
    if (columns != columns.round()).any():
        raise EstimationError("DETECT on the sum needs whole-number answers.", "Use the mean.")
    total = columns.sum(axis=0)
    _require_spread(columns.T, total)

    # A constant added to an item changes no covariance, and no group.
    codes = (columns - columns.min(axis=1, keepdims=True)).astype(np.int64)
    values = _within_totals(codes, codes.sum(axis=0))
    return ConditionalCovariances(values, np.full(len(values), float(len(total))))


@kernel
def _within_totals(codes: Ints, total: Ints) -> Floats:
    """Each pair's mean covariance within the groups of the total, and of the total of the rest."""
    (p, n), size = codes.shape, total.max() + 1
    sums, sizes, rest = np.zeros((p, size)), np.zeros(size), np.zeros((size, 3))
    for row in range(n):
        sizes[total[row]] += 1
        for j in range(p):
            sums[j, total[row]] += codes[j, row]
    values, pair = np.zeros(p * (p - 1) // 2), 0
    for j in range(p):
        for i in range(j):
            products = between = 0.0
            for row in range(n):
                x, y = codes[i, row], codes[j, row]
                group = total[row] - x - y
                rest[group, 0] += 1
                rest[group, 1] += x
                rest[group, 2] += y
                products += x * y
            for group in range(size):
                between += sums[i, group] * sums[j, group] / max(sizes[group], 1)
                between += rest[group, 1] * rest[group, 2] / max(rest[group, 0], 1)
                rest[group, 0] = rest[group, 1] = rest[group, 2] = 0
            values[pair], pair = (products - between / 2) / n, pair + 1
    return values


def _require_spread(keyed: Floats, score: Floats) -> None:
    if keyed.shape[1] < 3:
        raise EstimationError("DETECT needs at least 3 items.")
    if len(score) < 3 or np.ptp(score) == 0:
        raise EstimationError("DETECT needs at least 3 respondents with a score that varies.")


def _regress(
    values: Floats, left: Ints, right: Ints, z: Floats, grid: Floats
) -> tuple[Floats, Floats]:
    """Each product of two columns smoothed over the grid (NaN far from any row), and its rows."""
    seen, order = (~np.isnan(values)).astype(float), np.argsort(z)
    counts = (seen.T @ seen)[left, right]
    means, values, z = np.full((len(grid), len(left)), np.nan), values[order], z[order]
    for count in np.unique(counts[counts > 0]):
        pairs, sd = np.flatnonzero(counts == count), _KSMOOTH * 1.1 * count**-0.2
        means[:, pairs] = _smooth(values, left[pairs], right[pairs], z, grid, sd)
    return means, counts


def _smooth(values: Floats, left: Ints, right: Ints, z: Floats, grid: Floats, sd: float) -> Floats:
    """R's `ksmooth` of each product: Gaussian weights, cut off at four standard deviations."""
    totals = np.zeros((len(grid), 2 * len(left)))
    _spread(values, left, right, z, grid, sd, totals)
    sums, weights = np.hsplit(totals, 2)
    return sums / np.where(weights > 0, weights, np.nan)


@kernel
def _spread(
    values: Floats, left: Ints, right: Ints, z: Floats, grid: Floats, sd: float, out: Floats
) -> None:
    """Add the rows' weighted products, and then their weights, to the grid. `z` is ascending."""
    pairs, step, low = len(left), (grid[1] - grid[0]) / sd, 0
    tied, shrink = np.zeros(2 * pairs), math.exp(-step * step)
    for row in range(len(z)):
        for k in range(pairs):
            product = values[row, left[k]] * values[row, right[k]]
            if product == product:
                tied[k] += product
                tied[pairs + k] += 1
        if row + 1 < len(z) and z[row + 1] == z[row]:
            continue
        while low + 1 < len(grid) and grid[low] < z[row] - 4 * sd:
            low += 1
        # On an even grid, the ratio of one weight to the last shrinks by a constant factor.
        distance = (grid[low] - z[row]) / sd
        weight, ratio = math.exp(-distance * distance / 2), math.exp(-step * (distance + step / 2))
        for point in range(low, len(grid)):
            if grid[point] > z[row] + 4 * sd:
                break
            for k in range(len(tied)):
                out[point, k] += weight * tied[k]
            weight, ratio = weight * ratio, ratio * shrink
        for k in range(len(tied)):
            tied[k] = 0.0


def _density(z: Floats, grid: Floats) -> Floats:
    """A binned Gaussian density with Silverman's bandwidth (R's `density`), scaled to sum to 1.

    As in sirt, it reaches the grid through a second, narrow kernel. That shows where a score has
    few distinct values, as a median has, and so a density of sharp peaks.
    """
    spread = float(np.ptp(np.quantile(z, [0.25, 0.75]))) / 1.34
    bandwidth = 0.9 * (min(1.0, spread) or 1.0) * len(z) ** -0.2
    bins, width = np.linspace(z.min() - 4 * bandwidth, z.max() + 4 * bandwidth, 512, retstep=True)
    position = (z - bins[0]) / width
    lower, rest = position.astype(np.int64), position % 1
    mass = np.bincount(lower, 1 - rest, len(bins)) + np.bincount(lower + 1, rest, len(bins))
    bell = np.exp(-0.5 * (np.arange(1 - len(bins), len(bins)) * width / bandwidth) ** 2)
    fine = np.linspace(z.min(), z.max(), len(bins))
    heights = np.interp(fine, bins, np.convolve(bell, mass, "valid"))
    table, sd = np.column_stack([heights, np.ones(len(fine))]), _KSMOOTH * 0.1 * len(fine) ** -0.2
    density = _smooth(table, np.array([0]), np.array([1]), fine, grid, sd)[:, 0]
    # A far outlier can stretch the grid until a point has no neighbour within the kernel.
    density = np.where(np.isnan(density), np.interp(grid, fine, heights), density)
    return density / density.sum()
