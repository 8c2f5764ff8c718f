"""Whether items have anything in common."""

import numpy as np

from panelist.stats.arrays import Floats, Ints
from panelist.stats.inference.clusters import cluster_sums, effective_count, standard_scores

_LEAST_CLUSTERS = 10


def share_variance(scores: Floats, clusters: Ints) -> bool:
    """Whether the largest eigenvalue of the items' correlations is beyond chance.

    For p independent items and n respondents it passes (1 + √(p/n) + 1/√n)² in under 1% of samples
    (after Johnstone, 2001). Rows of one cluster count for as much as their cross-products show.
    """
    scores = scores[:, np.fmax.reduce(scores) > np.fmin.reduce(scores)]
    (n, p), count = scores.shape, len(np.unique(clusters))
    if p < 2:
        return False
    z = standard_scores(scores)
    correlations = z.T @ z / np.outer(*[np.linalg.norm(z, axis=0)] * 2)
    if not _LEAST_CLUSTERS <= count < n:
        return beyond_chance(correlations, n)
    # The rows are worth at least their clusters, which mostly settles it.
    if beyond_chance(correlations, effective_count(clusters)):
        return True
    products = z * np.roll(z, 1, axis=1)
    products -= products.mean(axis=0)
    effect = np.square(cluster_sums(products, clusters)).sum() / ((products**2).sum() or 1)
    return beyond_chance(correlations, n / max(1, effect * count / (count - 1)))


def beyond_chance(correlations: Floats, n: float) -> bool:
    """The same, from the correlations of `n` independent respondents."""
    limit = (1 + (len(correlations) ** 0.5 + 1) / n**0.5) ** 2
    return bool(np.linalg.eigvalsh(correlations)[-1] > limit)
