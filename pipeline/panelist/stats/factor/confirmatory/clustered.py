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
from panelist.stats.factor.confirmatory.model.layout import FactorModel
from panelist.stats.inference.clusters import (
    MOST_CLUSTERS,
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

    @classmethod
    def of_rows(cls, scores: Floats) -> "Clustering":
        """One group's independent rows, dealt at random into as many clusters as a test needs.

        They are sorted first, so that the order in which they came changes nothing.
        """
        rng, labels = np.random.default_rng(0), np.empty(len(scores), np.int64)
        keys = np.where(np.isnan(scores), -np.pi, scores) @ rng.random(scores.shape[1])
        labels[np.argsort(keys)] = rng.permutation(len(scores)) % MOST_CLUSTERS
        return cls((labels,), min(len(scores), MOST_CLUSTERS))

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
        each = zip(groups, solution.implied, clustering.labels, strict=True)
        sums = tuple(group.cluster_sums(m, labels, clustering.count) for group, m, labels in each)
        return cls(solution, clustering, sums)

    def influence(self, bread: Floats) -> Floats:
        """Clusters × free parameters, from the inverse information. Its products are the sandwich
        with the jackknife's correction (CR3)."""
        each = zip(self.sums, self.clustering.sizes, strict=True)
        scores = [centred(own.scores, sizes, power=1) for own, sizes in each]
        return self.solution.model.collect_rows(scores) @ bread

    def model_test(self, df: int) -> QuadraticTest:
        """Whether the residual moments are larger than their variation between clusters explains.

        Under ML the statistic is the residuals' weighted sum of squares (Browne, 1974), which
        unlike the likelihood ratio is not too large in small samples.
        """
        sizes = self.clustering.tested_sizes
        parts = [centred(own.residuals, n) for own, n in zip(self.sums, sizes.T, strict=True)]
        totals = [own.residuals.sum(axis=0) for own in self.sums]
        fitted, products, along = self._explained
        products = sum(part @ part.T for part in parts) - products
        along = sum(part @ total for part, total in zip(parts, totals, strict=True)) - along
        test = quadratic_test(sum(t @ t for t in totals) - fitted, df, products, sizes)
        if not test.trace:
            return test
        trace, square = test.trace, test.trace_square
        count, layout = test.clusters_df + 1, self.solution.model.layout
        if layout.cut_items is None:
            # Estimating a group's means takes one cluster from each residual, as in a correlation.
            # A pair of items on the same factor loses another, as in a partial correlation.
            lost = (1 + np.mean(layout.membership @ layout.membership.T)) * self._groups_apart
            trace *= count / max(count - lost, count / 2)
        # How much the clusters vary in the direction of the misfit, beyond what noise would show.
        spread = np.square(along - products.diagonal()).sum() - square
        excess = max(test.statistic - trace, np.sqrt(8 * square))
        if layout.cut_items is not None:
            # WLSMV's weights are noisy too. With many items, its usual variance, which keeps each
            # cluster's product with itself, rejects 1% of true models, and that without them 10%.
            # The weight between the two was set by simulation.
            square = min(square + np.square(products.diagonal()).sum() / 2, trace**2)
        return replace(test, trace=trace, trace_square=square, excess_variance=spread / excess)

    @property
    def _groups_apart(self) -> float:
        """How many groups' worth of clusters there are: 1 where all groups share theirs."""
        present = self.clustering.tested_sizes > 0
        return float(present.any(axis=1).sum() / present.sum(axis=0).mean())

    def score_test(self, wider: FactorModel, at: "ClusteredFit | None" = None) -> QuadraticTest:
        """Whether a model with more free parameters would fit better, judged at these estimates.

        Where it has another layout, `at` holds its sums where it implies the same moments.
        """
        more, products, _ = (at or self)._explained_by(wider)
        fitted, own, _ = self._explained
        df = wider.size - self.solution.model.size
        return quadratic_test(more - fitted, df, products - own, self.clustering.tested_sizes)

    @cached_property
    def _explained(self) -> tuple[float, Floats, Floats]:
        return self._explained_by(self.solution.model)

    def _explained_by(self, model: FactorModel) -> tuple[float, Floats, Floats]:
        """The part of the residuals along the model's parameters: its square, and the clusters'
        products with each other and with the whole."""
        inverse = invert(model.collect_matrices([own.information for own in self.sums]))
        total = model.collect(np.array([own.scores.sum(axis=0) for own in self.sums]))
        each = zip(self.sums, self.clustering.tested_sizes.T, strict=True)
        scores = model.collect_rows([centred(for_tests(own.scores), n) for own, n in each])
        steps = scores @ inverse
        return float(total @ inverse @ total), steps @ scores.T, steps @ total


def independence_trace(group: Moments, labels: Ints, count: int) -> float:
    """What the chi-square of uncorrelated items would be by chance alone, in these clusters."""
    residuals = group.pair_sums(labels, count)
    sizes = for_tests(np.bincount(labels, minlength=count).astype(float))
    return float(np.square(centred(residuals, sizes)).sum())
