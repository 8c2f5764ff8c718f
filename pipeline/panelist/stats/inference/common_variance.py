"""Whether items have anything in common."""

import numpy as np

from panelist.stats.arrays import Floats, Ints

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
    z = np.nan_to_num(scores - np.nanmean(scores, axis=0))
    z /= np.linalg.norm(z, axis=0)
    products = z * np.roll(z, 1, axis=1)
    products -= products.mean(axis=0)
    sums = np.array([np.bincount(clusters, column) for column in products.T])
    error = 1 / n
    if _LEAST_CLUSTERS <= count < n:
        error *= max(1, (sums**2).sum() / ((products**2).sum() or 1) * count / (count - 1))
    return bool(np.linalg.eigvalsh(z.T @ z)[-1] > (1 + (p**0.5 + 1) * error**0.5) ** 2)
