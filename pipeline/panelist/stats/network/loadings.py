"""Network loadings: how strongly each item is tied to each dimension."""

import numpy as np

from panelist.stats.arrays import Floats, Ints


def network_loadings(network: Floats, membership: Ints) -> Floats:
    """The revised loadings, items × dimensions (Christensen et al., 2025).

    With reverse-worded items turned round, an item's raw loading sums its edges to a dimension's
    m members, times m / (m - 1) for a member. The item's sign is restored, and the column is
    divided by S^(1 / ln 2m), where S sums the members' absolute raw loadings.
    In R, `EGAnet::net.loads(loading.method = "revised")$std`.
    """
    members = membership[:, None] == np.arange(1, membership.max() + 1)
    signs = np.ones(len(network))
    for column in members.T:
        signs[column] = _orientation(network[np.ix_(column, column)])
    sizes = members.sum(axis=0)
    # Turning an item round and restoring its sign cancel, which leaves the members' signs.
    raw = (network * signs) @ members * np.where(members, sizes / (sizes - 1), 1)
    strength = np.abs(raw).sum(axis=0, where=members)
    return raw / np.where(strength > 0, strength, np.nan) ** (1 / np.log(2 * sizes))


def _orientation(block: Floats) -> Floats:
    """Signs under which no item's edges sum below zero, with most items left as they are."""
    signs = np.ones(len(block))
    while (sums := signs * (block @ signs)).min() < -1e-12:
        signs[sums.argmin()] *= -1
    return -signs if signs.sum() < 0 else signs
