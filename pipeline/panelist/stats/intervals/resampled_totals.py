"""Bootstrap intervals for how two independent samples of totals differ."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from panelist.stats.arrays import Floats, Ints

_BATCH_CELLS = 100_000
# Those of a 95% interval, then those of a 90% one.
_TAILS = (0.975, 0.025, 0.95, 0.05)
# Set by simulation, on totals with a skewness of 0 to 2.6 from 30 to 300 personas.
_SKEW_ALLOWANCE = 8


class TotalIntervals(NamedTuple):
    """By measure, the 95% interval, and the two one-sided 95% bounds for a test of equivalence."""

    intervals: dict[str, tuple[float, float]]
    bounds: dict[str, tuple[float, float]]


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

    def __init__(
        self, totals: Floats, clusters: Ints | None, weights: Floats | None, values: Floats
    ) -> None:
        if weights is not None and clusters is None:
            clusters = np.arange(len(totals))
        own = np.ones(len(totals)) if weights is None else weights / weights.mean()
        codes, self.centre = np.searchsorted(values, totals), np.average(totals, weights=own)
        labels = np.unique(codes if clusters is None else clusters, return_inverse=True)[1]
        self.by_rows, sizes = clusters is None, np.bincount(labels).astype(float)
        self.times = sizes if self.by_rows else np.ones(len(sizes))
        self.counts = csr_array(
            (own / self.times[labels], (labels, codes)), (len(self.times), len(values))
        )
        gaps = totals - self.centre
        skewness = np.mean(own * gaps**3) / np.mean(own * gaps**2) ** 1.5 if np.ptp(totals) else 0.0
        units = self.times.sum() / np.mean(own * own)
        self.allowance = 1 + _SKEW_ALLOWANCE * abs(skewness) / units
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
    weights: tuple[Floats | None, Floats | None] = (None, None),
    *,
    draws: int = 2000,
    seed: int = 0,
) -> TotalIntervals:
    """95% intervals for the first sample against the second, each drawn by its rows or clusters.

    A row keeps its weight in every draw.

    The difference in means, that in the second's SDs and the log of the ratio of variances get
    bootstrap-t intervals, θ − se × the percentiles of (θ* − θ) / se* (Efron & Tibshirani, 1993);
    one that would be unbounded is left out. In R, `boot::boot.ci(type = "stud")`.

    A small sample from a skewed population often lacks the far tail, and then understates both its
    variance and that variance's error. So at the end of the ratio's interval that such a sample
    would miss, its standard error is multiplied by 1 + 8 |skewness| / units.

    Resampling only adds to a Wasserstein distance near 0, so its percentiles would never hold 0.
    But it is a norm of the difference D of the distribution functions, and so errs by at most
    ‖D* − D‖. Its interval is the estimate ± the 95th percentile of that, which errs on the wide
    side. Its upper bound is nearer: the estimate falls short by no more than a difference in means
    does, which it equals where one sample is the other shifted.
    """
    values, rng = np.unique(np.concatenate([first, second])), np.random.default_rng(seed)
    sides = [
        _Resampler(*side, values) for side in zip((first, second), clusters, weights, strict=True)
    ]
    moments = [side.moments(side.times[None]) for side in sides]
    observed, gaps = _compared(*moments)
    step = max(1, _BATCH_CELLS // max(len(values), *(len(side.times) for side in sides)))
    batches, errors = [], []
    for start in range(0, draws, step):
        size = min(step, draws - start)
        figures, drawn = _compared(*(side.moments(side.draw(size, rng)) for side in sides))
        batches.append(figures)
        errors.append(np.abs(drawn - gaps) @ np.diff(values))
    distance, reach = np.abs(gaps[0]) @ np.diff(values), np.quantile(np.concatenate(errors), 0.95)
    names = ("mean_difference", "standardized_difference", "variance_ratio")
    scales = (np.ones(4), np.ones(4), _allowances(sides, moments))
    found = {}
    for name, scale, (estimate, error), others in zip(
        names, scales, observed, np.concatenate(batches, axis=2), strict=True
    ):
        if (offsets := _studentized(estimate, error, *others)) is not None:
            ends = estimate + scale * offsets
            found[name] = np.exp(ends) if name == "variance_ratio" else ends
    least, most = max(distance - reach, 0), distance + reach
    found["wasserstein"] = np.array([least, most, least, most])
    if "mean_difference" in found:
        low, high = found["mean_difference"][2:]
        gap = observed[0, 0, 0]
        found["wasserstein"][2:] = max(least, low, -high), distance + max(gap - low, high - gap)
    return TotalIntervals(
        *({k: (float(v[i]), float(v[i + 1])) for k, v in found.items()} for i in (0, 2))
    )


def _allowances(sides: list[_Resampler], moments: list[_DrawMoments]) -> Floats:
    """By how much the log ratio's standard error grows at each of the four ends."""
    with np.errstate(all="ignore"):
        parts = np.array([own.of_variance[0] / own.variance[0] ** 2 for own in moments])
        grown = 1 + (np.square([side.allowance for side in sides]) - 1) * parts / parts.sum()
    return np.sqrt(grown[[1, 0, 1, 0]])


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
    """How far each end lies from the estimate."""
    with np.errstate(all="ignore"):
        t = (drawn - estimate) / errors
    if (finite := np.isfinite(t)).mean() <= _TAILS[0] or not np.isfinite(error).all():
        return None
    return -error * np.quantile(t[finite], _TAILS)
