"""Bootstrap intervals for how two independent samples of totals differ."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from panelist.stats.arrays import Floats, Ints

_BATCH_CELLS = 100_000
_TAILS = (0.975, 0.025)


class _DrawMoments(NamedTuple):
    """For each draw, the mean and variance, their squared standard errors and their covariance."""

    mean: Floats
    variance: Floats
    of_mean: Floats
    of_variance: Floats
    of_both: Floats
    shares: Floats  # Draws × values.


class _Resampler:
    """One sample's totals, by unit. Without clusters, the rows with one total are one kind."""

    def __init__(self, totals: Floats, clusters: Ints | None, values: Floats) -> None:
        codes, self.centre = np.searchsorted(values, totals), totals.mean()
        labels = np.unique(codes if clusters is None else clusters, return_inverse=True)[1]
        self.by_rows, sizes = clusters is None, np.bincount(labels).astype(float)
        self.times = sizes if self.by_rows else np.ones(len(sizes))
        self.counts = csr_array(
            (1 / self.times[labels], (labels, codes)), (len(self.times), len(values))
        )
        # Each unit's sums of 1, x and x², and their products with each other.
        self.sums = self.counts @ (values[:, None] - self.centre) ** np.arange(3)
        self.products = (self.sums[:, :, None] * self.sums[:, None]).reshape(-1, 9)

    def draw(self, draws: int, rng: np.random.Generator) -> Floats:
        """How often each unit is drawn: draws × units."""
        if self.by_rows:
            rows = int(self.times.sum())
            return rng.multinomial(rows, self.times / rows, draws).astype(float)
        size = len(self.times)
        drawn = rng.integers(size, size=(draws, size)) + size * np.arange(draws)[:, None]
        return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(draws, size).astype(float)

    def moments(self, times: Floats) -> _DrawMoments:
        """Standard errors are the sandwich's: a unit's influence is linear in its three sums."""
        n, first, second = (times @ self.sums).T
        mean, one = first / n, np.ones(len(n))
        spread = second / n - mean**2
        spread[spread <= 1e-12 * second / n] = 0
        rates = np.array(
            [[-mean / n, one / n, 0 * one], [mean**2 - spread, -2 * mean, one] / (n - 1)]
        )
        products = (times @ self.products).reshape(-1, 3, 3)
        (of_mean, of_both), (_, of_variance) = np.einsum("aid,dij,bjd->abd", rates, products, rates)
        shares = times @ self.counts / n[:, None]
        variance = spread * n / (n - 1)
        return _DrawMoments(mean + self.centre, variance, of_mean, of_variance, of_both, shares)


def total_intervals(
    first: Floats,
    second: Floats,
    clusters: tuple[Ints | None, Ints | None] = (None, None),
    *,
    draws: int = 2000,
    seed: int = 0,
) -> dict[str, tuple[float, float]]:
    """95% intervals for the first sample against the second, each drawn by its rows or clusters.

    The difference in means, that in the second's SDs and the log of the ratio of variances get
    bootstrap-t intervals, θ − se × the percentiles of (θ* − θ) / se* (Efron & Tibshirani, 1993);
    one that would be unbounded is left out. In R, `boot::boot.ci(type = "stud")`.

    Resampling only adds to a Wasserstein distance near 0, so its percentiles would never hold 0.
    But it is a norm of the difference D of the distribution functions, and so errs by at most
    ‖D* − D‖. Its interval is the estimate ± the 95th percentile of that, which errs on the wide
    side.
    """
    values, rng = np.unique(np.concatenate([first, second])), np.random.default_rng(seed)
    sides = [_Resampler(*side, values) for side in zip((first, second), clusters, strict=True)]
    observed, gaps = _compared(*(side.moments(side.times[None]) for side in sides))
    step = max(1, _BATCH_CELLS // max(len(values), *(len(side.times) for side in sides)))
    batches, errors = [], []
    for start in range(0, draws, step):
        size = min(step, draws - start)
        figures, drawn = _compared(*(side.moments(side.draw(size, rng)) for side in sides))
        batches.append(figures)
        errors.append(np.abs(drawn - gaps) @ np.diff(values))
    distance, reach = np.abs(gaps[0]) @ np.diff(values), np.quantile(np.concatenate(errors), 0.95)
    found = {"wasserstein": (float(max(distance - reach, 0)), float(distance + reach))}
    names = ("mean_difference", "standardized_difference", "variance_ratio")
    for name, own, others in zip(names, observed, np.concatenate(batches, axis=2), strict=True):
        if (ends := _studentized(*own, *others)) is not None:
            low, high = np.exp(ends) if name == "variance_ratio" else ends
            found[name] = float(low), float(high)
    return found


def _compared(ours: _DrawMoments, theirs: _DrawMoments) -> tuple[Floats, Floats]:
    """The three figures, each with its standard error by the delta method; and D."""
    gap, of_gap, scale = ours.mean - theirs.mean, ours.of_mean + theirs.of_mean, theirs.variance
    with np.errstate(all="ignore"):
        rate = gap / (2 * scale)
        of_sds = (of_gap + 2 * rate * theirs.of_both + rate**2 * theirs.of_variance) / scale
        of_log = ours.of_variance / ours.variance**2 + theirs.of_variance / scale**2
        figures = [gap, gap / np.sqrt(scale), np.log(ours.variance / scale)]
        paired = np.stack([figures, np.sqrt([of_gap, of_sds, of_log])], axis=1)
    return paired, np.cumsum(ours.shares - theirs.shares, axis=1)[:, :-1]


def _studentized(estimate: Floats, error: Floats, drawn: Floats, errors: Floats) -> Floats | None:
    with np.errstate(all="ignore"):
        t = (drawn - estimate) / errors
    if (finite := np.isfinite(t)).mean() <= _TAILS[0] or not np.isfinite(error).all():
        return None
    return estimate - error * np.quantile(t[finite], _TAILS)
