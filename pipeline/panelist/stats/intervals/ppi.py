"""Prediction-powered means and differences (PPI++; Angelopoulos, Duchi & Zrnic, 2023)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats

LEAST_HUMANS = 5
# Past this, one outlier sets the skew, and Hall's curve flattens and sends a limit far away.
_MOST_SKEW = 0.35


@dataclass(frozen=True)
class Interval:
    """An `estimate` with its standard error, and its confidence interval from `low` to `high`."""

    estimate: float
    se: float
    low: float
    high: float


@dataclass(frozen=True)
class Linearized:
    """An estimate, and each persona's influence value; their squares sum to its variance.

    Two statistics of the same list of personas subtract, whether their groups overlap or not.
    """

    value: float
    influence: Floats
    df: float

    @property
    def se(self) -> float:
        return float(np.linalg.norm(self.influence))

    def __sub__(self, other: "Linearized") -> "Linearized":
        df, (a, b) = min(self.df, other.df), (self.se**2, other.se**2)
        if a + b and not (self.influence * other.influence).any():
            df = (a + b) ** 2 / (a**2 / self.df + b**2 / other.df)  # Welch and Satterthwaite.
        return Linearized(self.value - other.value, self.influence - other.influence, df)

    def interval(self, confidence: float = 0.95) -> Interval:
        """Student's interval, with its limit on the side of the long tail moved out.

        A small sample that misses the tail has a low mean and a low SE at once. Hall's (1992)
        g(t) = t + s t² / 3 + s² t³ / 27 + s / 6, for an estimate of skewness s, undoes that. The
        interval holds every value that either t or g(t) accepts.
        """
        t = float(stdtrit(self.df, (1 + confidence) / 2)) * np.array([1, -1])
        u = t - self._skew / 6
        root = np.cbrt(1 + self._skew * u)
        limits = self.value - self.se * np.r_[t, 3 * u / (root**2 + root + 1)]
        return Interval(self.value, self.se, float(limits.min()), float(limits.max()))

    @property
    def p(self) -> float | None:
        """The two-sided test of 0 that agrees with `interval`."""
        if not self.se:
            return None
        t, s = self.value / self.se, self._skew
        bent = t + s * t**2 / 3 + s**2 * t**3 / 27 + s / 6
        return float(2 * stdtr(self.df, -min(abs(t), abs(bent)))) if t * bent > 0 else 1.0

    @property
    def _skew(self) -> float:
        return float(
            np.clip(((self.influence / (self.se or 1)) ** 3).sum(), -_MOST_SKEW, _MOST_SKEW)
        )


def mean(values: Floats) -> Linearized:
    """The mean of the values that are not NaN."""
    known = values[~np.isnan(values)]
    if (n := len(known)) < 2:
        raise EstimationError("An interval needs at least 2 personas.")
    centre = float(known.mean() if np.ptp(known) else known[0])
    return Linearized(centre, np.nan_to_num(values - centre) / np.sqrt(n * (n - 1)), n - 1)


def rectified_mean(human: Floats, synthetic: Floats) -> tuple[Linearized, float]:
    """The human mean over the personas' population, and the weight λ of the synthetic answers.

    Both arrays have a place for each persona, with NaN for no value. With n personas that have
    both values and N that have only a synthetic one, the estimate is ȳ + λ (f̄_N − f̄_n), and its
    variance is least at λ = b N / (n + N), for the slope b of y on f. λ is not held to [0, 1]: a
    model that compresses the scale needs more. The influence values are leave-one-out changes, so
    the SE pays for estimating λ. In Python, `ppi_py.ppi_mean_ci` is the large-sample form.
    """
    paired = ~np.isnan(human + synthetic)
    y, f, total = human[paired], synthetic[paired], int((~np.isnan(synthetic)).sum())
    if (n := len(y)) < LEAST_HUMANS:
        raise EstimationError(
            f"An estimate needs {LEAST_HUMANS} personas with both a human and a synthetic total, "
            f"and there {'is' if n == 1 else 'are'} {n}."
        )
    if not np.ptp(y):
        raise EstimationError("The human totals do not vary, so no interval can be given.")
    # A slope that rests on one persona, or on none, has no error to estimate.
    if n == total or np.sum(~np.isclose(f, np.median(f), rtol=1e-9, atol=0)) < 2:
        return mean(np.where(paired, human, np.nan)), 0.0
    everyone, x = mean(synthetic), f - f.mean()
    slope, gap = float(x @ y / (x @ x)), everyone.value - f.mean()
    left_out = (y - y.mean() - slope * x) / (1 - 1 / n - x**2 / (x @ x))
    influence = slope * everyone.influence
    influence[paired] += (1 / n + gap * x / (x @ x)) * left_out * np.sqrt((n - 1) / n)
    return Linearized(float(y.mean() + slope * gap), influence, n - 2), slope * (total - n) / total
