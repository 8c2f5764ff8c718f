"""Raking: weights that give a sample a population's margins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from panelist.stats.arrays import Floats, Ints, Mask

TOLERANCE = 1e-10
# A target counts as met within this, which no printed share shows.
MET = 1e-6
_MOST_ROUNDS = 5_000
_PATIENCE = 100


@dataclass(frozen=True)
class Raking:
    """`weights` have mean 1, and give each variable's levels the shares `reached`.

    `trimmed` marks the weights that stand at a bound. `worst` is the variable and the level that
    is furthest from its target, where one is not met.
    """

    weights: Floats
    reached: tuple[Floats, ...]
    trimmed: Mask
    worst: tuple[int, int] | None


def rake(
    levels: Sequence[Ints],
    targets: Sequence[Floats],
    start: Floats | None = None,
    bounds: tuple[float, float] | None = None,
) -> Raking:
    """Iterative proportional fitting (Deming & Stephan, 1940), as R's `survey::rake`.

    `levels[v]` has each row's level of variable v, from 0, and `targets[v]` the levels' shares.
    A weight is `start` times one factor for each of its levels. With `bounds` it is that product
    cut to them, and the factors make up for the cut, so that the targets are still met.
    """
    size = len(levels[0])
    start = np.ones(size) if start is None else start / start.mean()
    # Rows with the same levels share their factors, so the rounds need only the cells.
    keys = [*levels, *([np.unique(start, return_inverse=True)[1]] if bounds else [])]
    cell, member = _cells(keys)
    rows = np.bincount(cell)
    first = np.bincount(cell, start) / rows
    codes = [own[member] for own in levels]
    low, high = bounds or (0.0, np.inf)
    # A row that starts at no weight, or whose target is none, is outside the population.
    inside = np.all([first > 0, *(t[c] > 0 for c, t in zip(codes, targets, strict=True))], axis=0)
    floor, uncut = low * inside, first * inside

    def shares(variable: int) -> Floats:
        totals = rows * np.clip(uncut, floor, high)
        return np.bincount(codes[variable], totals, len(targets[variable])) / size

    before = np.inf
    for turn in range(_MOST_ROUNDS):
        gap = 0.0
        for variable, target in enumerate(targets):
            found = shares(variable)
            gap = max(gap, np.abs(found - target).max())
            factors = np.divide(target, found, out=np.ones_like(found), where=found > 0)
            uncut = np.minimum(uncut * factors[codes[variable]], 1e100)
        if gap < TOLERANCE or (turn % _PATIENCE == 0 and gap > 0.999 * before):
            break
        before = gap if turn % _PATIENCE == 0 else before
    reached = tuple(map(shares, range(len(targets))))
    gaps = [np.abs(found - target) for found, target in zip(reached, targets, strict=True)]
    variable = int(np.argmax([own.max() for own in gaps]))
    worst = (variable, int(gaps[variable].argmax())) if gaps[variable].max() > MET else None
    cut = np.clip(uncut, floor, high)
    factors = np.divide(cut, first, out=np.zeros_like(cut), where=inside)
    return Raking(start * factors[cell], reached, (cut != uncut)[cell], worst)


def _cells(keys: Sequence[Ints]) -> tuple[Ints, Ints]:
    """A number from 0 for each row's combination of keys, and one row of each combination."""
    cell, count = np.zeros(len(keys[0]), np.int64), 1
    for key in keys:
        width = int(key.max()) + 1
        cell, count = cell * width + key, count * width
        if count > 4 * len(cell):
            seen, cell = np.unique(cell, return_inverse=True)
            count = len(seen)
    member = np.full(count, -1)
    member[cell] = np.arange(len(cell))
    return (np.cumsum(member >= 0) - 1)[cell], member[member >= 0]


def effective_n(weights: Floats) -> float:
    """Kish's (1965) (Σw)² / Σw². The number of weights over it is their design effect."""
    squares = float(weights @ weights)
    return float(weights.sum()) ** 2 / squares if squares else 0.0
