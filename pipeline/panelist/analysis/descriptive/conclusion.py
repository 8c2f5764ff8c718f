"""The conclusion on a factor: p from the test that fits, and differences in scale points."""

from dataclasses import dataclass

import numpy as np

from panelist.analysis.descriptive.factor_design import FactorDesign
from panelist.errors import EstimationError
from panelist.stats.arrays import Floats
from panelist.stats.inference.means import pairs
from panelist.stats.inference.ranks import kruskal_wallis

KRUSKAL_WALLIS = "Kruskal-Wallis"
# Spreads are very unlike where one level's SD is more than this many times another's.
MOST_SD_RATIO = 2


@dataclass(frozen=True)
class Conclusion:
    """The arrays run over the pairs of the levels that have rows. What is unknown is NaN.

    Where p is of ranks, `rank_differences` has the differences in mean percentile rank.
    """

    test: str
    statistic: float
    df: tuple[float, ...]
    p: float
    pair_p: Floats
    differences: Floats
    intervals: Floats
    rank_differences: Floats | None = None

    @property
    def directions(self) -> Floats:
        """The signs of the differences that were tested."""
        return np.sign(self.differences if self.rank_differences is None else self.rank_differences)


def conclude(design: FactorDesign, y: Floats) -> Conclusion:
    if len(y) == 0 or not np.ptp(design.level):
        raise EstimationError("A test needs two levels with totals, and more totals than levels.")
    if not np.ptp(y):
        raise EstimationError(f"Every total is {y[0]:g}, so there is nothing to test.")
    means, ranks = design.test.of_means(y), design.test.of_ranks(y)
    sizes = means.differences, means.intervals(skewed=ranks is not None)
    if design.is_one_way:
        groups = [y[design.level == level] for level in np.unique(design.level)]
        spreads = [group.std() for group in groups]
        # Kruskal-Wallis takes one variance for all levels, and errs where that is far off.
        alike = max(spreads) <= MOST_SD_RATIO * min(spreads)
        if alike or design.unit == "row" or design.scope == "prompts":
            found, (first, second) = kruskal_wallis(groups), pairs(len(groups))
            pair_p = np.array([contrast.p for contrast in found.contrasts])
            gaps = 100 * (found.mean_ranks[first] - found.mean_ranks[second]) / len(y)
            return Conclusion(KRUSKAL_WALLIS, found.H, (found.df,), found.p, pair_p, *sizes, gaps)
    test, name = ranks or means, design.test.name + (" on ranks" if ranks else "")
    shifts = ranks.differences if ranks else None
    if np.isnan(test.p):
        raise EstimationError("A level rests on a single total, so nothing shows how it varies.")
    if len(test.differences) == 1:
        t = float(np.copysign(np.sqrt(test.F), test.differences[0]))
        return Conclusion(name, t, (test.df2,), test.p, np.array([test.p]), *sizes, shifts)
    return Conclusion(name, test.F, (test.df1, test.df2), test.p, test.pair_p, *sizes, shifts)
