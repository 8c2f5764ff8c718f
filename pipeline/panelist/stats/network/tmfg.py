"""The triangulated maximally filtered graph."""

import heapq
from itertools import combinations

import numpy as np

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats


def tmfg(correlation: Floats) -> Floats:
    """The 3p - 6 correlations of a planar graph built greedily on |r| (Massara et al., 2016).

    From the four most central items, the free item and triangle with the largest summed |r| are
    joined, again and again. The diagonal is 0. In R, `EGAnet::TMFG`.
    """
    p = len(correlation)
    if p < 4:
        raise EstimationError(f"A TMFG needs at least 4 items that vary; there are {p}.")
    weights = np.abs(correlation)
    centrality = weights.sum(axis=1, where=weights > weights.mean())
    first = np.argsort(-centrality, kind="stable")[:4].tolist()
    edges = list(combinations(first, 2))
    taken = np.zeros(p)
    taken[first] = -np.inf

    def offer(face: tuple[int, ...]) -> tuple[float, int, tuple[int, ...]]:
        gains = weights[face[0]] + weights[face[1]] + weights[face[2]] + taken
        item = int(gains.argmax())
        return -float(gains[item]), item, face

    # An offer can only fall as items are taken, so a stale one is renewed when it reaches the top.
    offers = sorted(offer(face) for face in combinations(first, 3))
    while len(edges) < 3 * p - 6:
        _, item, face = heapq.heappop(offers)
        if taken[item]:
            heapq.heappush(offers, offer(face))
            continue
        taken[item] = -np.inf
        edges += [(item, corner) for corner in face]
        for side in combinations(face, 2):
            heapq.heappush(offers, offer((*side, item)))

    rows, columns = np.array(edges).T
    network = np.zeros((p, p))
    network[rows, columns] = network[columns, rows] = correlation[rows, columns]
    return network
