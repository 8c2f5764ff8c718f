"""What lost answers can have done to a comparison."""

from dataclasses import dataclass, replace

import numpy as np

from panelist.analysis.descriptive.conclusion import Conclusion, conclude
from panelist.analysis.descriptive.factor_design import FactorDesign
from panelist.errors import EstimationError
from panelist.stats.arrays import Floats
from panelist.stats.descriptive.totals import item_adjusted_totals
from panelist.stats.inference.means import pairs

ALPHA = 0.05


@dataclass(frozen=True)
class Loss:
    """`p` tests whether the share of answers lost differs by level. `bounds` is 2 × pairs."""

    p: float | None
    bounds: Floats

    @property
    def differs(self) -> bool:
        return self.p is not None and self.p < ALPHA


def loss_p(design: FactorDesign, keyed: Floats) -> float | None:
    try:
        return conclude(design, np.isnan(keyed).mean(axis=1)).p
    except EstimationError:
        return None


def assess_loss(design: FactorDesign, keyed: Floats, ranges: Floats) -> Loss:
    """Test the loss as the totals are tested, and bound each difference (Manski, 1990).

    The bounds put every lost answer of one level at its lowest code, and every one of the other
    at its highest. `keyed` has a row for everyone who was asked.
    """
    lost = np.isnan(keyed)
    middle = design.test.of_means(np.where(lost, ranges.mean(axis=0), keyed).sum(axis=1))
    unknown = design.by_level(lost @ np.ptp(ranges, axis=0) / 2, design.level.max() + 1)
    reach = np.array([own.mean() for own in unknown if len(own)])
    first, second = pairs(len(reach))
    return Loss(
        loss_p(design, keyed), middle.differences + np.outer([-1, 1], reach[first] + reach[second])
    )


def despite_loss(
    found: Conclusion, design: FactorDesign, keyed: Floats, ranges: Floats
) -> Conclusion:
    """The conclusion with only those p values that loss cannot overturn, and wider intervals.

    It is drawn again for each level, with that level's missing totals at the bottom of the scale
    and all others' at the top. Prorated totals allow for the means of the items that they miss.
    """
    totals, levels = item_adjusted_totals(keyed, ranges), np.unique(design.level)
    missing = np.isnan(totals)
    lowest, highest = (np.where(np.isnan(keyed), end, keyed).sum(axis=1) for end in ranges)
    cases = [
        conclude(design, np.where(missing, np.where(design.level == low, lowest, highest), totals))
        for low in (levels if missing.any() else levels[:1])
    ]
    # A pair's two extremes are the cases of its own two levels.
    own = np.array(pairs(len(levels))) % len(cases), np.arange(len(found.pair_p))
    p = np.array([case.pair_p for case in cases])[own]
    signs = np.array([case.directions for case in cases])[own]
    clear = ((p < ALPHA) & (signs == found.directions)).all(axis=0)
    stands = np.where(found.pair_p < ALPHA, clear, (p >= ALPHA).all(axis=0))
    if found.p < ALPHA:
        overall = (clear & (p.max(axis=0) < ALPHA / len(clear))).any()
        overall |= not missing.any() and cases[0].p < ALPHA and len(clear) > 1
    else:
        overall = all(case.p >= ALPHA for case in cases)
    low, high = (np.array([case.intervals[end] for case in cases])[own] for end in (0, 1))
    return replace(
        found,
        p=found.p if overall else np.nan,
        pair_p=np.where(stands, found.pair_p, np.nan),
        intervals=np.array([low.min(axis=0), high.max(axis=0)]),
    )
