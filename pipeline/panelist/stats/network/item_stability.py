"""How often a bootstrap's replicates find the sample's dimensions (Christensen & Golino, 2021)."""

from dataclasses import dataclass

import numpy as np

from panelist.stats.arrays import Floats, Mask
from panelist.stats.network.communities import Membership


@dataclass(frozen=True)
class Stability:
    """Shares of the replicates. In R, `EGAnet::dimensionStability`."""

    items: Floats  # With the item in its own dimension; NaN where the sample gave it none.
    item_by_dimension: Floats  # With it in each dimension, the sample's first.
    structural_consistency: Floats  # With all of a dimension's assigned items in it.
    dimension_frequency: dict[int, float]  # With each number of dimensions.


def stability(empirical: Membership, replicates: Membership) -> Stability:
    """Compare the sample's membership with the replicates', which are a row each."""
    distinct, counts = np.unique(replicates, axis=0, return_counts=True)
    aligned = np.array([align(empirical, row) for row in distinct])

    def share(found: Mask) -> Floats:
        return counts @ found / len(replicates)

    labels = range(1, max(aligned.max(), empirical.max()) + 1)
    by_dimension = np.array([share(aligned == label) for label in labels])
    consistency = []
    for label in range(1, empirical.max() + 1):
        own = aligned[:, empirical == label]
        consistency.append(share(((own == label) | (own == 0)).all(axis=1) & own.any(axis=1)))
    sizes, times = np.unique(replicates.max(axis=1), return_counts=True)
    return Stability(
        items=np.where(empirical > 0, share(aligned == empirical), np.nan),
        item_by_dimension=by_dimension.reshape(-1, len(empirical)).T,
        structural_consistency=np.array(consistency),
        dimension_frequency=dict(zip(sizes.tolist(), (times / times.sum()).tolist(), strict=True)),
    )


def align(empirical: Membership, replicate: Membership) -> Membership:
    """A replicate's membership in the sample's labels.

    Its communities choose in turn: first those with the largest share of item pairs inside one
    empirical dimension, then the larger. Each takes the label that it overlaps most, or a new one
    if that is taken. In R, `EGAnet::community.homogenize`.
    """
    table = np.zeros((replicate.max() + 1, max(empirical.max(), 1) + 1), np.int64)
    np.add.at(table, (replicate, empirical), 1)
    sizes, overlaps = table[1:].sum(axis=1), table[1:, 1:]
    together = (overlaps * (overlaps - 1)).sum(axis=1) / np.maximum(sizes * (sizes - 1), 1)
    labels = np.zeros(len(table), np.int64)
    spare = empirical.max()
    for community in np.lexsort((-sizes, -np.where(sizes < 3, 0, together))):
        wanted = overlaps[community].argmax() + 1
        if wanted in labels or not overlaps[community].any():
            wanted = spare = spare + 1
        labels[community + 1] = wanted
    return labels[replicate]
