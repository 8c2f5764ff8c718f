"""The rows that a design within personas lacks, as when refusals were deleted."""

from collections.abc import Sequence

import numpy as np

from panelist.stats.arrays import Ints
from panelist.stats.inference.design_tests import combined, per_group


def absent_rows(level: Ints, persona: Ints, others: Sequence[Ints]) -> tuple[Ints, Ints]:
    """For each absent row, a row of the same persona and other conditions, and the level it lacks.

    A block is a persona under one set of the other conditions. It owes each level as many rows as
    it has in its fullest, but no more than any block under those conditions has in that level.
    Rows with a negative `level` do not count.
    """
    rows, none = np.flatnonzero(level >= 0), np.zeros(0, np.int64)
    if not len(rows):
        return none, none
    level, k = level[rows], int(level.max()) + 1
    cell = combined(np.zeros_like(level), *(code[rows] for code in others))
    block = combined(persona[rows], cell)
    blocks = int(block.max()) + 1
    if blocks == len(rows):
        return none, none
    counts = np.bincount(block * k + level, minlength=blocks * k).reshape(blocks, k)
    if not _is_within(counts > 0):
        return none, none
    cell = per_group(cell, block)
    most = np.zeros((cell.max() + 1, k), np.int64)
    np.maximum.at(most, cell, counts)
    owed = np.minimum(counts.max(axis=1, keepdims=True), most[cell]) - counts
    owner, lacking = np.divmod(np.repeat(np.arange(owed.size), owed.ravel()), k)
    return per_group(rows, block)[owner], lacking


def _is_within(seen: np.ndarray) -> bool:
    """Whether every block was meant to be in every level, to judge from blocks × levels.

    One level then has most blocks, and most who are in another level are in several. Where all
    are in the same number of levels but not in all, the levels were dealt out in turn.
    """
    visits, sizes = seen.sum(axis=1), seen.sum(axis=0)
    if not np.ptp(visits):
        return bool(visits[0] == np.count_nonzero(sizes) > 1)
    elsewhere = visits - seen[:, sizes.argmax()]
    return bool(2 * sizes.max() > len(seen) and 2 * elsewhere[visits > 1].sum() > elsewhere.sum())
