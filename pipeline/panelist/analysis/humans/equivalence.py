"""Whether a measure is within a margin of the humans', by two one-sided tests at the 5% level."""

from dataclasses import replace

import numpy as np

from panelist.analysis.humans.measures import UNWEIGHTED, Measure, RowWeights
from panelist.errors import InputError
from panelist.stats.arrays import Floats, Ints
from panelist.stats.correlation.matrix import SubsetCorrelations
from panelist.stats.inference.clusters import effective_count
from panelist.stats.intervals.equivalence_bounds import Ends, Personas

MARGIN = 0.2
# For shares of answers or respondents, and for the root mean square difference of correlations.
SHARE_MARGIN, CORRELATION_MARGIN = (-0.05, 0.05), (0.0, 0.1)
LEAST_PERSONAS = 30
_SHARES = 20
LOSS = "The missing answers could change the outcome."


def check_margin(margin: float) -> None:
    if not 0 < margin <= 1:
        raise InputError(
            f"`margin=` is {margin}.", "Give a share of the humans' SD, above 0 and up to 1."
        )


def shortfall(personas: Personas, weights: RowWeights = UNWEIGHTED) -> list[str]:
    """A warning for each side that has too few for an interval or a test."""
    found = []
    for who, labels, own in zip(("personas", "humans"), personas, weights, strict=True):
        count, worth = len(np.unique(labels)), round(effective_count(labels, own))
        if worth < LEAST_PERSONAS:
            what = "rows" if own is None else "weights"
            unequal = f", so unequal in their {what} as to be worth {worth}" * (worth < count)
            found.append(
                f"Intervals and tests of equivalence take {LEAST_PERSONAS} {who}, and these "
                f"answers have {count}{unequal}."
                + ' `unit="row"` speaks of these prompts alone.'
                * (
                    who == "personas"
                    and len(labels) >= LEAST_PERSONAS
                    and (own is None or count < len(labels))
                )
            )
    return found


def margins_of_totals(margin: float, human_sd: float) -> dict[str, Ends]:
    """The mean, the SD and the whole distribution may each stray by `margin` human SDs."""
    points = -margin * human_sd, margin * human_sd
    return {
        "mean_difference": points,
        "standardized_difference": (-margin, margin),
        "variance_ratio": ((1 + margin) ** -2, (1 + margin) ** 2),
        "wasserstein": (0.0, points[1]),
    }


def judged(measure: Measure, margin: Ends, bounds: Ends | None, loss: Ends = (0, 0)) -> Measure:
    """`bounds` are the two one-sided 95% bounds, which together make a 90% interval.

    They are widened by `loss`: how far missing answers could lower and raise the measure.
    """
    if measure.value is None:
        return measure
    answered = _within(margin, bounds)
    if bounds:
        # A margin that starts at 0 or above is that of a measure that cannot be negative.
        low = max(bounds[0] + loss[0], 0 if margin[0] >= 0 else -np.inf)
        bounds = float(low), float(bounds[1] + loss[1])
    if (like := _within(margin, bounds)) != answered:
        measure = replace(measure, reason=" ".join(filter(None, (measure.reason, LOSS))))
    outcome = {True: "like humans", False: "unlike humans", None: "not established"}[like]
    return replace(measure, margin=margin, bounds=bounds, like_humans=like, outcome=outcome)


def _within(margin: Ends, bounds: Ends | None) -> bool | None:
    if bounds and margin[0] <= bounds[0] and bounds[1] <= margin[1]:
        return True
    return False if bounds and (bounds[0] > margin[1] or bounds[1] < margin[0]) else None


def left_out_correlations(keyed: Floats, personas: Ints, weights: Floats | None = None) -> Floats:
    """The item correlations without each of 20 shares of the personas in turn."""
    share = np.unique(personas, return_inverse=True)[1] % _SHARES
    subsets = SubsetCorrelations(keyed, weights)
    return np.array([subsets.without(np.flatnonzero(share == k)) for k in range(_SHARES)])
