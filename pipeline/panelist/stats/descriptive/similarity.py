"""How alike two samples are: in a total, in their correlations, and in their partitions."""

import numpy as np

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats
from panelist.stats.network.communities import Membership


def wasserstein(first: Floats, second: Floats, *weights: Floats | None) -> float:
    """The area between two empirical distribution functions, in the unit of the values.

    It is the mean distance that one sample must move to become the other, and is never less than
    the difference in means. In R, `transport::wasserstein1d`. `weights` are those of each sample.
    """
    sides = []
    for values, own in zip((first, second), weights or (None, None), strict=True):
        if own is None:
            distinct, mass = np.unique(values, return_counts=True)
        else:
            distinct, codes = np.unique(values, return_inverse=True)
            mass = np.bincount(codes, own)
        sides.append((distinct, np.concatenate([[0], mass.cumsum() / mass.sum()])))
    steps = np.sort(np.concatenate([distinct for distinct, _ in sides]))
    one, other = (below[distinct.searchsorted(steps[:-1], "right")] for distinct, below in sides)
    return float(np.abs(one - other) @ np.diff(steps))


def matrix_agreement(first: Floats, second: Floats) -> tuple[float, float]:
    """Pearson's r and the root mean square difference over two matrices' upper triangles.

    r reads the pattern and is blind to the level, which the difference sees. Pairs that are NaN in
    either are left out. r is NaN with under 6 pairs (4 items), or where one side's are all equal.
    """
    upper = ~np.tri(len(first), dtype=bool)
    pairs = np.array([first[upper], second[upper]])
    pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
    if not pairs.size:
        raise EstimationError("No two items vary on both sides.")
    patterned = pairs.shape[1] >= 6 and np.ptp(pairs, axis=1).min() > 1e-9
    x, y = pairs - pairs.mean(axis=1, keepdims=True)
    r = float(max(-1, min(1, x @ y / np.sqrt((x @ x) * (y @ y))))) if patterned else np.nan
    return r, float(np.sqrt(np.mean((pairs[0] - pairs[1]) ** 2)))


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
