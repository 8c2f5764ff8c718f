"""Patterns in answers that the items' wording can make, and their place on the page cannot.

Scores are respondents × items as answered, in the order of the instrument, with none missing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ncfdtr, stdtr

from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.inference.clusters import cluster_sums


def discrimination_weights(subscale: Ints, reverse: Mask) -> Floats | None:
    """Weights that turn correlations into the excess of those within subscales over those between.

    The excess is a coefficient in the regression of the correlations on sharing a subscale and on
    the distance d between the two items (d, log d and 1/d), since neighbours also correlate where
    each answer leans on the last. Only pairs that are keyed alike count. There are no weights where
    distance alone says which pairs share a subscale.
    """
    i, j = np.nonzero(np.triu(reverse[:, None] == reverse, 1))
    shared, apart = (subscale[i] == subscale[j]).astype(float), (j - i).astype(float)
    rest = _residuals(shared, np.column_stack([apart**0, apart, np.log(apart), 1 / apart]))
    if rest @ rest < 0.5:
        return None
    weights = np.zeros((len(subscale), len(subscale)))
    weights[i, j] = weights[j, i] = rest / (2 * rest @ rest)
    return weights


def weighted_correlations(scores: Floats, weights: Floats) -> Floats:
    """Σ w r over all pairs, plus each row's influence on it: the mean is the estimate.

    A row's influence on one correlation is z_i z_j - r (z_i² + z_j²) / 2.
    """
    z = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    by_item = (weights * (z.T @ z) / len(z)).sum(axis=1)
    return ((z @ weights) * z).sum(axis=1) - (z * z - 1) @ by_item


@dataclass(frozen=True)
class ItemProfile:
    """Each cluster's mean answers, in units of an item's SD, less a straight line over the items.

    The line takes off the cluster's own level, and any steady drift down the page. That leaves `df`
    dimensions.
    """

    residuals: Floats
    df: int

    @classmethod
    def of(cls, scores: Floats, clusters: Ints) -> "ItemProfile":
        sums = cluster_sums(np.column_stack([np.ones(len(scores)), scores]), clusters)
        means = sums[:, 1:] / sums[:, :1] / (np.sqrt(scores.var(axis=0).mean()) or 1)
        items = scores.shape[1]
        return cls(_residuals(means.T, np.vander(np.arange(float(items)), 2)).T, items - 2)

    @property
    def means(self) -> Floats:
        return self.residuals.mean(axis=0)

    @property
    def spread(self) -> float:
        """The SD of the item means, without what sampling adds to it."""
        noise = self.residuals.var(axis=0, ddof=1).sum() / len(self.residuals)
        return float(np.sqrt(max(self.means @ self.means - noise, 0) / self.df))

    def chance_of_less(self, spread: float) -> float:
        """The chance that item means with that true SD would differ less than these do.

        Their sum of squares over its sampling variance is a noncentral F, on degrees of freedom
        that allow for unequal variances (Box, 1954).
        """
        count, covariance = len(self.residuals), np.cov(self.residuals.T)
        noise, squares = covariance.trace() / count, self.means @ self.means
        if noise < 1e-6 * spread**2:
            return float(squares > self.df * spread**2)
        box = covariance.trace() ** 2 / np.square(covariance).sum()
        df = min((count * box - 2) / max(count - 1 - box, 1), self.df)  # Huynh and Feldt's.
        noncentrality = df * self.df * spread**2 / noise
        return float(ncfdtr(df, df * (count - 1), noncentrality, squares / noise))

    def agreement(self, other: "ItemProfile") -> tuple[float, float]:
        """The correlation of the two sets of item means, and its one-sided p over items."""
        size = np.linalg.norm(self.means) * np.linalg.norm(other.means)
        r = float(np.clip(self.means @ other.means / size, -1, 1)) if size > 1e-12 else 0.0
        return r, float(stdtr(self.df - 1, -r * np.sqrt((self.df - 1) / max(1 - r * r, 1e-300))))

    def apart_from(self, other: "ItemProfile") -> "ItemProfile":
        """What is left when the same clusters' `other` profile has explained what it can."""
        slope = self.means @ other.means / (other.means @ other.means)
        return ItemProfile(self.residuals - slope * other.residuals, self.df - 1)


def _residuals(values: Floats, design: Floats) -> Floats:
    return values - design @ np.linalg.lstsq(design, values, rcond=None)[0]
