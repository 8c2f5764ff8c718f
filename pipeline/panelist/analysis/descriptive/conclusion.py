"""The conclusion on a factor: p from the test that fits, and differences in scale points."""

from dataclasses import dataclass

import numpy as np

from panelist.analysis.descriptive.factor_design import FactorDesign
from panelist.errors import EstimationError
from panelist.stats.arrays import Floats
from panelist.stats.inference.ranks import kruskal_wallis

KRUSKAL_WALLIS = "Kruskal-Wallis"


@dataclass(frozen=True)
class Conclusion:
    """The arrays run over the pairs of the levels that have rows. What is unknown is NaN."""

    test: str
    statistic: float
    df: tuple[float, ...]
    p: float
    pair_p: Floats
    differences: Floats
    intervals: Floats


def conclude(design: FactorDesign, y: Floats) -> Conclusion:
    if len(y) == 0 or not np.ptp(design.level):
        raise EstimationError("A test needs two levels with totals, and more totals than levels.")
    if not np.ptp(y):
        raise EstimationError(f"Every total is {y[0]:g}, so there is nothing to test.")
    means, ranks = design.test.of_means(y), design.test.of_ranks(y)
    sizes = means.differences, means.intervals(skewed=ranks is not None)
    if design.is_one_way:
        found = kruskal_wallis([y[design.level == level] for level in np.unique(design.level)])
        pair_p = np.array([contrast.p for contrast in found.contrasts])
        return Conclusion(KRUSKAL_WALLIS, found.H, (found.df,), found.p, pair_p, *sizes)
    test, name = ranks or means, design.test.name + (" on ranks" if ranks else "")
    if np.isnan(test.p):
        raise EstimationError("A level rests on a single total, so nothing shows how it varies.")
    if len(test.differences) == 1:
        t = float(np.copysign(np.sqrt(test.F), test.differences[0]))
        return Conclusion(name, t, (test.df2,), test.p, np.array([test.p]), *sizes)
    return Conclusion(name, test.F, (test.df1, test.df2), test.p, test.pair_p, *sizes)
