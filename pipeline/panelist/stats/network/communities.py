"""From a network to its dimensions.

A membership numbers each item's dimension from 1, in order of first appearance; 0 is unassigned.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from panelist.stats.arrays import Floats
from panelist.stats.network.louvain import consensus_louvain

Membership = NDArray[np.int64]


def as_membership(labels: ArrayLike) -> Membership:
    """Number the communities of two or more items. An item alone is no dimension."""
    _, first, inverse, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.argsort(first)
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(sizes[order] > 1)
    return np.where(sizes > 1, numbers, 0)[inverse]


def walktrap(network: Floats) -> Membership:
    """Walks of 4 steps on absolute weights, cut at the highest modularity (Pons & Latapy, 2006).

    In R, `igraph::cluster_walktrap`.
    """
    from igraph import Graph

    rows, columns = np.nonzero(np.triu(network, 1))
    if not len(rows):
        return np.zeros(len(network), np.int64)
    graph = Graph(len(network), list(zip(rows.tolist(), columns.tolist(), strict=True)))
    tree = graph.community_walktrap(np.abs(network[rows, columns]).tolist(), steps=4)
    return as_membership(tree.as_clustering().membership)


def is_one_dimension(correlation: Floats, rng: np.random.Generator) -> bool:
    """Whether one run of Louvain leaves the absolute correlations whole (Christensen, 2024).

    In R, `EGAnet::community.unidimensional(uni.method = "louvain")`.
    """
    return not consensus_louvain(correlation, rng, least=1, most=1).partitions.any()


def modularity(network: Floats, membership: Membership) -> float:
    """Newman's Q on absolute weights, with each unassigned item alone; NaN without an edge."""
    weights = np.abs(network)
    if not weights.any():
        return float("nan")
    weights /= weights.sum()
    labels = np.where(membership > 0, membership, len(membership) + np.arange(len(membership)))
    degrees = np.bincount(labels, weights.sum(axis=1))
    return float(weights.sum(where=labels[:, None] == labels) - degrees @ degrees)


def purity(membership: Membership, scales: ArrayLike) -> tuple[float, float]:
    """Purity and inverse purity against each item's intended scale.

    In the table of dimensions by scales, purity sums each dimension's largest count and inverse
    purity each scale's. Both are shares of all the items, so an unassigned one counts against.
    """
    _, scale = np.unique(scales, return_inverse=True)
    table = np.zeros((membership.max() + 1, scale.max() + 1))
    np.add.at(table, (membership, scale), 1)
    table[0] = 0
    return float(table.max(axis=1).sum() / len(scale)), float(table.max(axis=0).sum() / len(scale))
