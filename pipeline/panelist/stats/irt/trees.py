"""Response trees: how an answer breaks down into decisions (De Boeck & Partchev, 2012)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from panelist.errors import InputError, check_choice, listed
from panelist.stats.arrays import Floats

_ = np.nan


@dataclass(frozen=True)
class Tree:
    """A mapping matrix: each category's outcome at each node, NaN at a node off its path.

    The category NaN stands for a skipped item. `stages` are the nodes whose parameters would be
    alike if nothing but the trait were at work.
    """

    name: str
    categories: Floats
    nodes: tuple[str, ...]
    matrix: Floats
    stages: tuple[int, ...]

    def __post_init__(self) -> None:
        if len(np.unique(self.categories)) < len(self.categories):
            raise InputError("The mapping lists a category twice.")
        sizes = np.array([len(np.unique(node[~np.isnan(node)])) for node in self.matrix.T])
        if len(sizes) < 2:
            raise InputError("A tree needs at least 2 nodes, and so 3 categories.")
        if idle := [self.nodes[k] for k in np.flatnonzero(sizes < 2)]:
            raise InputError(f"Each node needs two outcomes or more, unlike {listed(idle)}.")
        for i, j in combinations(range(len(self.matrix)), 2):
            if not (np.abs(self.matrix[i] - self.matrix[j]) > 0).any():
                first, second = self.labels[i], self.labels[j]
                raise InputError(f"No node tells the categories {first} and {second} apart.")
        if not np.isclose(np.where(np.isnan(self.matrix), 1, 1 / sizes).prod(axis=1).sum(), 1):
            raise InputError(
                "Some outcomes of the nodes lead to no category.",
                "Leave a node empty for the categories whose path does not pass it.",
            )

    @property
    def labels(self) -> list[str]:
        return ["skipped" if np.isnan(value) else f"{value:g}" for value in self.categories]

    def expand(self, scores: Floats) -> Floats:
        """Respondents × items × nodes: the outcome at each node that an answer passes."""
        known = np.isin(scores, self.categories) | np.isnan(scores)
        if not known.all():
            strangers = listed([f"{value:g}" for value in np.unique(scores[~known])])
            raise InputError(f"The tree has no place for the answers {strangers}.")
        outcomes = np.full((*scores.shape, len(self.nodes)), np.nan)
        for value, path in zip(self.categories, self.matrix, strict=True):
            outcomes[np.isnan(scores) if np.isnan(value) else scores == value] = path
        return outcomes

    def collapse(self, outcomes: Floats) -> Floats:
        """The answers to which outcomes at every node lead."""
        scores = np.full(outcomes.shape[:-1], np.nan)
        for value, path in zip(self.categories, self.matrix, strict=True):
            scores[((outcomes == path) | np.isnan(path)).all(axis=-1)] = value
        return scores


def _sequential(values: Floats) -> dict[str, Floats]:
    return {f"above {v:g}": np.where(values >= v, values > v, _) for v in values[:-1]}


def _attempts(values: Floats) -> dict[str, Floats]:
    best_first = enumerate(values[:0:-1], start=1)
    return {f"attempt {k}": np.where(values <= v, values == v, _) for k, v in best_first}


def _sides(values: Floats) -> Floats:
    """Each category's signed distance from the middle of the scale."""
    return np.arange(len(values), dtype=float) - (len(values) - 1) / 2


def _likert(values: Floats) -> dict[str, Floats]:
    side = _sides(values)
    nodes = {"midpoint": 1.0 * (side == 0)} if len(values) % 2 else {}
    nodes["direction"] = np.where(side == 0, _, side > 0)
    if len(values) > 3:
        nodes["extremity"] = np.where(side == 0, _, np.ceil(np.abs(side)) - 1)
    return nodes


def _branching(values: Floats) -> dict[str, Floats]:
    side, rank = _sides(values), np.arange(len(values))
    return {
        "side": np.unique(np.sign(side), return_inverse=True)[1].astype(float),
        "within low": np.where(side < 0, rank, _),
        "within high": np.where(side > 0, rank - (len(values) + 1) // 2, _),
    }


def _skipping(values: Floats) -> dict[str, Floats]:
    ranks = np.arange(len(values))
    return {"answered": np.append(np.ones(len(values)), 0), "answer": np.append(ranks, _)}


def _change(values: Floats) -> dict[str, Floats]:
    return {
        "right at first": np.array([0.0, 1, 0, 1]),
        "right after wrong": np.array([0, _, 1, _]),
        "right after right": np.array([_, 0, _, 1]),
    }


def _hints(values: Floats) -> dict[str, Floats]:
    return {
        "hint": np.array([1.0, 0, 1, 0]),
        "right without hint": np.array([_, 0, _, 1]),
        "right with hint": np.array([0, _, 1, _]),
    }


# Each tree's nodes, and the fewest and the most categories that it takes.
TREES: dict[str, tuple[Callable[[Floats], dict[str, Floats]], int, int]] = {
    "sequential": (_sequential, 3, 15),
    "likert": (_likert, 3, 15),
    "branching": (_branching, 4, 15),
    "skipping": (_skipping, 2, 14),
    "attempts": (_attempts, 3, 15),
    "change": (_change, 4, 4),
    "hints": (_hints, 4, 4),
}


def named_tree(name: str, options: Sequence[float]) -> Tree:
    """One of `TREES` on these answer options.

    The four options of "change" are wrong-wrong, right-wrong, wrong-right and right-right. Those of
    "hints" are wrong with a hint, wrong without, right with one and right without.
    """
    build, fewest, most = TREES[check_choice("tree", name, TREES)]
    values = np.unique(np.asarray(options, dtype=float))
    if not fewest <= len(values) <= most:
        wanted = f"{fewest} to {most}" if fewest < most else fewest
        raise InputError(f"The {name} tree needs {wanted} answer options, not {len(values)}.")
    nodes = build(values)
    # A style of answering, or asking for a hint, is not a stage of the same process.
    stages = {"likert": (), "hints": (1, 2)}.get(name, tuple(range(len(nodes))))
    categories = np.append(values, _) if name == "skipping" else values
    return Tree(name, categories, tuple(nodes), np.column_stack(list(nodes.values())), stages)
