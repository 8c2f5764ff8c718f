"""polyDETECT (Zhang & Stout, 1999; Zhang, 2007): what item pairs share once a score is known.

In R, `sirt::conf.detect`. Item pairs run (0, 1), (0, 2), (1, 2), (0, 3), …
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csc_array

from panelist.errors import EstimationError

Floats = NDArray[np.float64]

_POINTS = 200
# A bandwidth in R's `ksmooth` puts the kernel's quartiles at ±1/4 of it. This is its SD.
_KSMOOTH = 0.3706506
_BLOCK = 2_000_000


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
        raise EstimationError("DETECT on the sum needs whole-number answers. Use the mean.")
    total = columns.sum(axis=0)
    _require_spread(columns.T, total)

    def within(x: Floats, y: Floats, by: Floats) -> float:
        groups = (by - by.min()).astype(np.int64)
        sizes = np.maximum(np.bincount(groups), 1)
        return float(x @ y - (np.bincount(groups, x) / sizes) @ np.bincount(groups, y)) / len(x)

    values = [
        (within(x, y, total) + within(x, y, total - x - y)) / 2
        for j, y in enumerate(columns)
        for x in columns[:j]
    ]
    return ConditionalCovariances(np.array(values), np.full(len(values), float(len(total))))


def _require_spread(keyed: Floats, score: Floats) -> None:
    if keyed.shape[1] < 3:
        raise EstimationError("DETECT needs at least 3 items.")
    if len(score) < 3 or np.ptp(score) == 0:
        raise EstimationError("DETECT needs at least 3 respondents with a score that varies.")


def _regress(
    values: Floats, left: NDArray[np.int64], right: NDArray[np.int64], z: Floats, grid: Floats
) -> tuple[Floats, Floats]:
    """Each product of two columns smoothed over the grid (NaN far from any row), and its rows."""
    seen, filled = (~np.isnan(values)).astype(float), np.nan_to_num(values)
    counts = (seen.T @ seen)[left, right]
    means = np.full((len(grid), len(left)), np.nan)
    for count in np.unique(counts[counts > 0]):
        columns = np.flatnonzero(counts == count)
        i, j = left[columns], right[columns]
        sums, weights = np.zeros((2, len(grid), len(columns)))
        step = max(_BLOCK // max(len(columns), 50), 1)
        for rows in (slice(start, start + step) for start in range(0, len(z), step)):
            kernel = _kernel(z[rows], grid, _KSMOOTH * 1.1 * count**-0.2)
            sums += kernel @ (filled[rows].take(i, axis=1) * filled[rows].take(j, axis=1))
            if count == len(z):
                weights += kernel.sum(axis=1)[:, None]
            else:
                weights += kernel @ (seen[rows].take(i, axis=1) * seen[rows].take(j, axis=1))
        means[:, columns] = sums / np.where(weights > 0, weights, np.nan)
    return means, counts


def _kernel(z: Floats, grid: Floats, sd: float) -> csc_array:
    """Gaussian weights, grid points × rows, cut off at four standard deviations."""
    low, high = np.searchsorted(grid, z - 4 * sd), np.searchsorted(grid, z + 4 * sd, "right")
    starts = np.r_[0, np.cumsum(high - low)]
    points = np.arange(starts[-1]) - np.repeat(starts[:-1] - low, high - low)
    weights = np.exp(-0.5 * ((grid[points] - np.repeat(z, high - low)) / sd) ** 2)
    return csc_array((weights, points, starts), shape=(len(grid), len(z)))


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
    kernel = np.exp(-0.5 * (np.arange(1 - len(bins), len(bins)) * width / bandwidth) ** 2)
    fine = np.linspace(z.min(), z.max(), len(bins))
    smoother = _kernel(fine, grid, _KSMOOTH * 0.1 * len(fine) ** -0.2)
    heights = np.interp(fine, bins, np.convolve(kernel, mass, "valid"))
    weights = smoother.sum(axis=1)
    # A far outlier can stretch the grid until a point has no neighbour within the kernel.
    density = np.interp(grid, fine, heights)
    np.divide(smoother @ heights, weights, out=density, where=weights > 0)
    return density / density.sum()
