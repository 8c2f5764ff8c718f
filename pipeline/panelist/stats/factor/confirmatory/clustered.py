"""Standard errors and tests of a factor model whose rows come in clusters.

All rests on each cluster's sum of its rows' influences on the moments, so it is the same for every
estimator and model, and for clusters that lie in one group or in several.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from panelist.stats.arrays import Floats, Ints
from panelist.stats.factor.confirmatory.estimate import ClusterSums, Moments, Solution, invert
from panelist.stats.factor.confirmatory.model import FactorModel, Implied
from panelist.stats.inference.clusters import (
    QuadraticTest,
    centred,
    for_tests,
    quadratic_test,
)

# Beyond this many, clusters are merged: the standard errors then vary by 1%, and memory is bounded.
_MOST_FOR_ERRORS = 5000


@dataclass(frozen=True)
class Clustering:
    """Each group's rows by cluster. `labels` number the clusters from 0 through all the groups."""

    labels: tuple[Ints, ...]
    count: int

    @classmethod
    def of(cls, labels: Sequence[Ints]) -> "Clustering":
        used, every = np.unique(np.concatenate(labels), return_inverse=True)
        count, cuts = min(len(used), _MOST_FOR_ERRORS), np.cumsum([len(own) for own in labels])
        return cls(tuple(np.split(every % count, cuts[:-1])), count)

    def of_groups(self, chosen: slice) -> "Clustering":
        return replace(self, labels=self.labels[chosen])

    @cached_property
    def sizes(self) -> Floats:
        """Groups × clusters."""
        return np.array([np.bincount(own, minlength=self.count) for own in self.labels], float)

    @cached_property
    def tested_sizes(self) -> Floats:
        """Merged clusters × groups."""
        return for_tests(self.sizes.T)


@dataclass(frozen=True)
class ClusteredFit:
    """A solution, with each group's sums by cluster at its estimates."""

    solution: Solution
    clustering: Clustering
    sums: tuple[ClusterSums, ...]

    @classmethod
    def of(
        cls, solution: Solution, groups: Sequence[Moments], clustering: Clustering
    ) -> "ClusteredFit":
        each = zip(groups, solution.implied(), clustering.labels, strict=True)
        sums = tuple(group.cluster_sums(m, labels, clustering.count) for group, m, labels in each)
        return cls(solution, clustering, sums)

    def covariance(self, bread: Floats) -> Floats:
        """The sandwich with the jackknife's correction (CR3), from the inverse information."""
        each = zip(self.sums, self.clustering.sizes, strict=True)
        scores = [centred(own.scores, sizes, power=1) for own, sizes in each]
        influence = self.solution.model.collect_rows(scores) @ bread
        return influence.T @ influence

    def model_test(self, df: int) -> QuadraticTest:
        """Whether the residual moments are larger than their variation between clusters explains.

        Under ML the statistic is the residuals' weighted sum of squares (Browne, 1974), which
        unlike the likelihood ratio is not too large in small samples.
        """
        sizes = self.clustering.tested_sizes
        parts = [centred(own.residuals, n) for own, n in zip(self.sums, sizes.T, strict=True)]
        statistic = sum(np.square(own.residuals.sum(axis=0)).sum() for own in self.sums)
        fitted, products = self._explained
        products = sum(part @ part.T for part in parts) - products
        return quadratic_test(statistic - fitted, df, products, sizes)

    def score_test(self, wider: FactorModel) -> QuadraticTest:
        """Whether a model with more free parameters would fit better, judged at these estimates."""
        more, products = self._explained_by(wider)
        fitted, own = self._explained
        df = wider.size - self.solution.model.size
        return quadratic_test(more - fitted, df, products - own, self.clustering.tested_sizes)

    @cached_property
    def _explained(self) -> tuple[float, Floats]:
        return self._explained_by(self.solution.model)

    def _explained_by(self, model: FactorModel) -> tuple[float, Floats]:
        """The part of the residuals along the model's parameters: its square, and its products."""
        inverse = invert(model.collect_matrices([own.information for own in self.sums]))
        total = model.collect(np.array([own.scores.sum(axis=0) for own in self.sums]))
        each = zip(self.sums, self.clustering.tested_sizes.T, strict=True)
        scores = model.collect_rows([centred(for_tests(own.scores), n) for own, n in each])
        return float(total @ inverse @ total), scores @ inverse @ scores.T


def independence_trace(group: Moments, labels: Ints, count: int) -> float:
    """What the chi-square of uncorrelated items would be by chance alone, in these clusters."""
    p, none = len(group.matrix), np.empty((len(group.matrix), 0))
    matrix, fixed = np.diag(group.matrix.diagonal()), np.empty((len(group.vector), 0))
    implied = Implied(matrix, none, none, group.vector, fixed)
    residuals = group.cluster_sums(implied, labels, count).residuals[:, -p * (p - 1) // 2 :]
    sizes = for_tests(np.bincount(labels, minlength=count).astype(float))
    return float(np.square(centred(residuals, sizes)).sum())
