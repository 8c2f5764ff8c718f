"""How alike two samples are: in a total, in their correlations, and in their partitions."""

from functools import lru_cache

import numpy as np

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints
from panelist.stats.descriptive.frequencies import Frequencies
from panelist.stats.network.communities import Membership


def wasserstein(first: Frequencies, second: Frequencies) -> float:
    """The area between two empirical distribution functions, in the unit of the values.

    It is the mean distance that one sample must move to become the other, and is never less than
    the difference in means. In R, `transport::wasserstein1d`.
    """
    steps = np.sort(np.concatenate([first.values, second.values]))
    one, other = (
        np.concatenate([[0], weights.cumsum()])[values.searchsorted(steps[:-1], "right")]
        / weights.sum()
        for values, weights, _ in (first, second)
    )
    return float(np.abs(one - other) @ (steps[1:] - steps[:-1]))


def matrix_agreement(first: Floats, second: Floats) -> tuple[float, float]:
    """Pearson's r and the root mean square difference over two matrices' upper triangles.

    r reads the pattern and is blind to the level, which the difference sees. Pairs that are NaN in
    either are left out. r is NaN with under 6 pairs (4 items), or where one side's are all equal.
    """
    upper = _upper_triangle(len(first))
    pairs = np.array([first.take(upper), second.take(upper)])
    pairs = pairs.compress(~np.isnan(pairs[0] + pairs[1]), axis=1)
    if not pairs.size:
        raise EstimationError("No two items vary on both sides.")
    patterned = pairs.shape[1] >= 6 and np.ptp(pairs, axis=1).min() > 1e-9
    x, y = pairs - pairs.mean(axis=1, keepdims=True)
    r = float(max(-1, min(1, x @ y / np.sqrt((x @ x) * (y @ y))))) if patterned else np.nan
    gaps = pairs[0] - pairs[1]
    return r, float(gaps @ gaps / len(gaps)) ** 0.5


@lru_cache(16)
def _upper_triangle(size: int) -> Ints:
    return np.flatnonzero(~np.tri(size, dtype=bool))


def adjusted_rand(first: Membership, second: Membership) -> float:
    """Agreement on which items go together: 1 if full, 0 at chance (Hubert & Arabie, 1985).

    An unassigned item (0) goes with no other. NaN where neither side joins any two items.
    In R, `igraph::compare(method = "adjusted.rand")`.
    """
    i, j = np.triu_indices(len(first), 1)
    a, b = ((labels[i] == labels[j]) & (labels[i] > 0) for labels in (first, second))
    if (a == b).all():
        return 1.0 if a.any() else np.nan
    chance = a.mean() * b.mean()
    return float(((a & b).mean() - chance) / ((a.mean() + b.mean()) / 2 - chance))
