"""What the similarities between items' embeddings show."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

REDUNDANT = 0.85
# How much closer to another subscale than to its own an item must be to count as misplaced.
MISPLACED = 0.05


def cosines(vectors: NDArray[np.floating]) -> Array:
    """The similarity matrix of unit vectors, free of rounding past ±1."""
    exact = vectors.astype(np.float64)
    similarity = exact @ exact.T
    np.clip(similarity, -1, 1, out=similarity)
    np.fill_diagonal(similarity, 1)
    return similarity


def near_duplicates(similarity: Array, threshold: float = REDUNDANT) -> dict[int, int]:
    """Each item that repeats an earlier one, with the earlier item that is most like it.

    Dropping the keys leaves no pair at or above the threshold.
    """
    earlier = np.where(np.tri(len(similarity), k=-1, dtype=bool), similarity, -np.inf)
    # Equal texts fall short of 1 by a rounding error.
    repeats = np.flatnonzero(earlier.max(axis=1) >= threshold - 1e-6)
    return {int(item): int(earlier[item].argmax()) for item in repeats}


def affinities(similarity: Array, subscale: NDArray[np.intp]) -> Array:
    """Items × subscales: an item's mean similarity to the subscale's other items, or NaN."""
    members = np.eye(subscale.max() + 1)[subscale]
    others = members.sum(axis=0) - members
    return (similarity @ members - members) / np.where(others > 0, others, np.nan)


def misplaced(affinity: Array, subscale: NDArray[np.intp]) -> dict[int, int]:
    """Each item that is clearly closer to another subscale than to its own, with that subscale."""
    # One item is no subscale to belong to, and its single similarity is no mean.
    others = np.where(np.bincount(subscale) > 1, affinity, -np.inf)
    own = affinity[np.arange(len(subscale)), subscale]
    closer = np.flatnonzero(others.max(axis=1) - own > MISPLACED)
    return {int(item): int(others[item].argmax()) for item in closer}
