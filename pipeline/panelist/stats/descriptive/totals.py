"""The total of a scale whose items may be missing."""

import numpy as np

from panelist.stats.arrays import Floats

LEAST_ANSWERED = 0.8


def prorated_totals(keyed: Floats, ranges: Floats | None = None) -> Floats:
    """Each row's sum, or its mean answer times the number of items where it misses up to a fifth.

    `ranges` holds each item's lowest and highest code. Where those differ between items, the total
    takes the same share of its range as the answered items' sum does of theirs.
    """
    totals, items = keyed.sum(axis=1), keyed.shape[1]
    partial = np.flatnonzero(np.isnan(totals))
    answered = ~np.isnan(keyed[partial])
    enough = answered.sum(axis=1) >= LEAST_ANSWERED * items - 1e-9
    partial, answered = partial[enough], answered[enough]
    low, high = (np.zeros(items), np.ones(items)) if ranges is None else ranges
    above = np.nansum(keyed[partial] - low, axis=1)
    totals[partial] = low.sum() + above * (high - low).sum() / (answered @ (high - low))
    return totals


def item_adjusted_totals(keyed: Floats, ranges: Floats) -> Floats:
    """`prorated_totals`, allowing for a missing item being one that others score high or low."""
    complete = keyed[~np.isnan(keyed).any(axis=1)]
    means = complete.mean(axis=0) if len(complete) else ranges.mean(axis=0)
    return means.sum() + prorated_totals(keyed - means, ranges - ranges[0])
