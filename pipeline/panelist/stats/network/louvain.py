"""Louvain's method (Blondel et al., 2008), run many times in random node orders."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from panelist.stats.arrays import Floats, Ints
from panelist.stats.kernel import kernel


@dataclass(frozen=True)
class Consensus:
    """The partitions found, a row each with labels from 0, the most frequent first."""

    partitions: Ints
    shares: Floats
    runs: int


def consensus_louvain(
    network: Floats,
    rng: np.random.Generator,
    *,
    least: int = 1000,
    most: int = 16_000,
    first_level: bool = False,
) -> Consensus:
    """Count the partitions that Louvain finds on absolute weights; ties go to higher modularity.

    After `least` runs their number doubles, up to `most`, until the winner is beyond doubt: its
    lead over the next is five standard errors. In R, `EGAnet::community.consensus`.
    """
    weights = np.abs(network)
    np.fill_diagonal(weights, 0)
    p, edges, total = len(weights), np.count_nonzero(weights), float(weights.sum()) or 1.0
    # Three graphs in compressed rows: the network, and two that its coarser levels take in turn.
    starts, ends = np.empty((3, p + 1), np.int64), np.empty((3, edges), np.int32)
    links, degrees = np.empty((3, edges)), np.empty((3, p))
    weights /= total
    degrees[0] = weights.sum(axis=1)
    del weights  # Of 5,000 items, each such matrix takes 200 MB.
    _compress(np.ascontiguousarray(network, float), total, starts[0], ends[0], links[0])
    graphs = starts, ends, links, degrees
    work = np.empty((6, p + 1), np.int64), np.zeros((2, p))

    counts: Counter[bytes] = Counter()
    quality: dict[bytes, float] = {}
    runs, batch = 0, least
    while batch:
        seeds = rng.integers(2**64, size=batch, dtype=np.uint64)
        labels, modularity = np.empty((batch, p), np.int64), np.empty(batch)
        _run(*graphs, *work, seeds, 1 if first_level else p, labels, modularity)
        found = labels.view(f"V{8 * p}").ravel().tolist()  # Each row's bytes.
        counts.update(found)
        quality.update(zip(found, modularity.tolist(), strict=True))
        runs += batch
        leader, second, *_ = *(count for _, count in counts.most_common(2)), 0
        settled = (leader - second) ** 2 >= 25 * (leader + second)
        scattered = runs >= 1000 and leader < runs / 20  # More runs would not find a winner.
        batch = 0 if settled or scattered else min(runs, most - runs)
    ranked = sorted(counts, key=lambda key: (-counts[key], -quality[key]))
    partitions = np.frombuffer(b"".join(ranked), np.int64).reshape(-1, p)
    return Consensus(partitions, np.array([counts[key] for key in ranked]) / runs, runs)


@kernel
def _compress(network: Floats, total: float, starts: Ints, ends: Any, links: Floats) -> None:
    """The absolute weights off the diagonal, as shares of their total, in compressed rows."""
    starts[0] = filled = 0
    for i in range(len(network)):
        for j in range(len(network)):
            if i != j and network[i, j] != 0:
                ends[filled], links[filled] = j, abs(network[i, j]) / total
                filled += 1
        starts[i + 1] = filled


@kernel
def _run(
    starts: Ints,
    ends: Any,
    links: Floats,
    degrees: Floats,
    integers: Ints,
    floats: Floats,
    seeds: Any,
    levels: int,
    labels: Ints,
    modularity: Floats,
) -> None:
    """One run a seed. The links sum to 1, and `floats[1]` is all zeros between uses."""
    order, home, touched, number = integers[0], integers[1], integers[2], integers[3]
    head, following = integers[4], integers[5]
    total, toward = floats[0], floats[1]
    p = labels.shape[1]
    for run in range(len(seeds)):
        state, size, g = seeds[run], p, 0
        for i in range(p):
            labels[run, i] = i
        for level in range(levels):
            for i in range(size):
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                j = np.int64(((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32))
                order[i] = order[j]
                order[j], home[i], total[i] = i, i, degrees[g, i]

            # Move each node to its best neighbouring community, until a whole round moves none.
            quiet = turn = 0
            while quiet < size:
                node, count = order[turn], 0
                turn = turn + 1 if turn + 1 < size else 0
                for edge in range(starts[g, node], starts[g, node + 1]):
                    other = home[ends[g, edge]]
                    touched[count] = other
                    count += toward[other] == 0
                    toward[other] += links[g, edge]
                best, degree = home[node], degrees[g, node]
                total[best] -= degree
                gain = toward[best] - degree * total[best] + 1e-14
                for k in range(count):
                    other = touched[k]
                    if toward[other] - degree * total[other] > gain:
                        best, gain = other, toward[other] - degree * total[other]
                    toward[other] = 0.0
                total[best] += degree
                quiet = quiet + 1 if best == home[node] else 1
                home[node] = best

            # Number the communities by their first node, so that equal partitions look equal.
            coarse, h = 0, 1 + level % 2
            for i in range(size):
                number[i] = -1
            for i in range(size):
                if number[home[i]] < 0:
                    number[home[i]], head[coarse], degrees[h, coarse] = coarse, -1, total[home[i]]
                    coarse += 1
                home[i] = number[home[i]]
                following[i], head[home[i]] = head[home[i]], i
            for i in range(p):
                labels[run, i] = home[labels[run, i]]

            # Each community becomes a node of the next level.
            filled, score = 0, 1.0
            for community in range(coarse):
                starts[h, community], node, count = filled, head[community], 0
                while node >= 0:
                    for edge in range(starts[g, node], starts[g, node + 1]):
                        other = home[ends[g, edge]]
                        touched[count] = other
                        count += toward[other] == 0
                        toward[other] += links[g, edge]
                    node = following[node]
                for k in range(count):
                    other = touched[k]
                    if other != community:
                        ends[h, filled], links[h, filled] = other, toward[other]
                        score -= toward[other]
                        filled += 1
                    toward[other] = 0.0
                score -= degrees[h, community] * degrees[h, community]
            starts[h, coarse], modularity[run] = filled, score
            if coarse == size:
                break
            size, g = coarse, h
