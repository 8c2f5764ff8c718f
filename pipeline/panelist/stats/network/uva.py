"""Unique variable analysis: items that say the same thing twice."""

from dataclasses import dataclass

import numpy as np

from panelist.stats.arrays import Floats


@dataclass(frozen=True)
class Redundancy:
    overlap: Floats  # The weighted topological overlap (wTO) of every pair.
    pairs: tuple[tuple[int, int], ...]  # Those at or above the cut-off, the highest first.
    keep: tuple[int, ...]
    remove: tuple[int, ...]


def uva(network: Floats, cutoff: float = 0.25) -> Redundancy:
    """Redundant items in an EBICglasso network A (Christensen, Garrido & Golino, 2023).

    wTO = |A A + A| / (min(s_i, s_j) + 1 - |A|), where s sums an item's absolute edges. Of a pair,
    the item that overlaps less with the rest is kept; of a larger group, the one that overlaps
    most within it. Only a kept item's own partners are removed. In R, `EGAnet::UVA`.
    """
    from scipy.sparse.csgraph import connected_components

    strength = np.abs(network).sum(axis=1)
    overlap = np.abs(network @ network + network)
    overlap /= np.minimum.outer(strength, strength) + 1 - np.abs(network)
    np.fill_diagonal(overlap, 0)
    redundant = overlap >= cutoff
    pairs = [(i, j) for i, j in np.argwhere(np.triu(redundant)).tolist()]
    pairs.sort(key=lambda pair: -overlap[pair])

    keep, remove = [], []
    while redundant.any():
        _, groups = connected_components(redundant, directed=False)
        for label in np.flatnonzero(np.bincount(groups) > 1):
            inside = groups == label
            rows = overlap[inside]
            if len(rows) == 2:
                merit = -rows[:, ~inside].max(axis=1, initial=0)
            else:
                merit = rows[:, inside].sum(axis=1)
            keep.append(int(np.flatnonzero(inside)[merit.argmax()]))
            partners = np.flatnonzero(redundant[keep[-1]])
            remove += partners.tolist()
            redundant[partners] = redundant[:, partners] = False
    return Redundancy(overlap, tuple(pairs), tuple(sorted(keep)), tuple(sorted(remove)))
