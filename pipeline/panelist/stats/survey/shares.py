"""Weighted shares with their errors and intervals, and their distance from a poll's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # Its parts load on first use, so a study without weights does not wait for them.

from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.survey.raking import effective_n

# Beyond these decimals there is only rounding error, which would print as 4e-17 in place of 0.
DIGITS = 14


@dataclass(frozen=True)
class SurveyDesign:
    """Units that were drawn independently, with their `weights`.

    After raking, `margins` has each unit's level of each raked variable, `start` its weight
    before, and `trimmed` whether its weight stands at a bound.
    """

    weights: Floats
    margins: tuple[Ints, ...] = ()
    start: Floats | None = None
    trimmed: Mask | None = None

    @cached_property
    def _regression(self) -> tuple[Any, Floats, Floats, int]:
        size = len(self.weights)
        indicators = scipy.sparse.hstack(
            [
                scipy.sparse.csr_array((np.ones(size), (np.arange(size), own)))
                for own in self.margins
            ],
            format="csr",
        )
        # A weight at a bound does not move with the sample's margins.
        free = (self.weights > 0) & (True if self.trimmed is None else ~self.trimmed)
        fitted = np.where(free, 1.0 if self.start is None else self.start, 0).astype(np.float64)
        products = (indicators.T @ indicators.multiply(fitted[:, None])).toarray()
        values, vectors = np.linalg.eigh(products)
        kept = values > 1e-10 * values.max()
        inverse = vectors[:, kept] / values[kept] @ vectors[:, kept].T
        return indicators, fitted, inverse, int(kept.sum())

    @property
    def constraints(self) -> int:
        """How many totals the weights were made to meet, the sum of all among them."""
        return max(self._regression[3], 1) if self.margins else 1

    def residuals(self, values: Floats) -> Floats:
        """What the raked margins leave of `values`, units × columns (Deville & Särndal, 1992)."""
        if not self.margins:
            return values
        indicators, fitted, inverse, _ = self._regression
        explained: Floats = indicators @ (inverse @ (indicators.T @ (fitted[:, None] * values)))
        return values - explained


@dataclass(frozen=True)
class WeightedShares:
    """`se`, `low` and `high` are NaN where too few units answered to tell."""

    shares: Floats
    se: Floats
    low: Floats
    high: Floats
    effective_n: float


def weighted_shares(
    design: SurveyDesign, units: Ints, shares: Floats, base: Floats, confidence: float = 0.95
) -> WeightedShares:
    """Σ w b y / Σ w b over the design's `units`, whose `shares` y are units × options.

    `base` b is how far each unit is in the question's base, from 0 to 1. Errors are linearised,
    with replacement, and the other units stay in the design, as in R's `survey::svymean` on a
    subset. Intervals are Clopper and Pearson's for the design's variance, widened by Student's t
    as in Korn and Graubard (1998), and a little wider than
    those of `survey::svyciprop(method = "beta")`.
    """
    weights = design.weights[units] * base
    total, count, size = weights.sum(), int((weights > 0).sum()), len(design.weights)
    unknown = np.full(shares.shape[1], np.nan)
    if not count:
        return WeightedShares(unknown, unknown, unknown, unknown, 0.0)
    estimate, kish = np.clip(weights @ shares / total, 0, 1), effective_n(weights)
    if count < 2 or (spare := int((design.weights > 0).sum()) - design.constraints) < 1:
        return WeightedShares(estimate, unknown, unknown, unknown, kish)
    gaps = np.zeros((size, shares.shape[1]))
    gaps[units] = base[:, None] * (shares - estimate) / total
    influence = design.weights[:, None] * design.residuals(gaps)
    variance = size * influence.var(axis=0, ddof=1)
    # Residuals are smaller than errors by the totals that were fitted.
    widened = variance * (spare + design.constraints - 1) / spare
    tail = (1 - confidence) / 2
    widened *= (scipy.special.stdtrit(min(count - 1, spare), tail) / scipy.special.ndtri(tail)) ** 2
    # A unit that was missed costs most where it is heavy, so each weight counts by its square.
    worth = total / np.average(weights, weights=weights**2)
    low = 1 - _upper_bound(1 - estimate, widened, worth, tail)
    high = _upper_bound(estimate, widened, worth, tail)
    return WeightedShares(estimate, np.sqrt(variance).round(DIGITS), low, high, kish)


def _upper_bound(share: Floats, variance: Floats, size: float, tail: float) -> Floats:
    """A quantile of the beta with the sample's moments, once a unit that chose the option is added.

    The sample weighs `size` times as much as that unit, which stands for a rare kind that it has
    missed (Fay & Feuer, 1997). For single answers with equal weights, the bound is Clopper and
    Pearson's.
    """
    mean = (size * share + 1) / (size + 1)
    spread = (size * size * variance + size * (1 - share) ** 2 / (size + 1)) / (size + 1)
    with np.errstate(all="ignore"):
        total = np.maximum(mean * (1 - mean) * (size + 2) / spread - 1, 1)
        bound = scipy.special.betaincinv(total * mean, total * (1 - mean), 1 - tail)
    return np.where(share < 1 - 1e-12, np.maximum(bound, share), 1.0)


def total_variation(one: Floats, other: Floats) -> float:
    """½ Σ |p - q|: the share of answers that would have to change."""
    return round(float(np.abs(one - other).sum() / 2), DIGITS)


def sampling_noise(shares: Floats, n: float) -> Floats:
    """The mean absolute error of each share in a simple random sample of `n`.

    It is de Moivre's 2 k (1 - p) P(X = k) / n, with k = ⌊np⌋ + 1 and X binomial.
    """
    size = max(round(n), 1)
    k = np.minimum(np.floor(size * shares) + 1, size)
    ways = (
        scipy.special.gammaln(size + 1)
        - scipy.special.gammaln(k + 1)
        - scipy.special.gammaln(size - k + 1)
    )
    chance = np.exp(
        ways + scipy.special.xlogy(k, shares) + scipy.special.xlog1py(size - k, -shares)
    )
    noise: Floats = 2 * k * (1 - shares) * chance / size
    return noise
