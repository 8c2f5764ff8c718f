"""How far the synthetic respondents who did not answer could move a measure of fidelity."""

import numpy as np

from panelist.analysis.humans.comparisons import TOTALS
from panelist.analysis.humans.measures import RowWeights
from panelist.analysis.samples.source import Sample
from panelist.stats.arrays import Floats, Mask, complete_rows
from panelist.stats.correlation.matrix import SubsetCorrelations
from panelist.stats.descriptive.totals import LEAST_ANSWERED, item_adjusted_totals
from panelist.stats.intervals.equivalence_bounds import Ends

_STEPS = np.linspace(0, 1, 11)


def lost_share(sample: Sample) -> float:
    """Of all who were asked, those who lost over a fifth of the items."""
    weights = _weights(sample)
    return float(weights[_lost(sample)].sum() / weights.sum())


def _weights(sample: Sample) -> Floats:
    """For the sample's rows, and then for those who answered nothing."""
    weights = sample.weights(with_unanswered=True)
    return np.ones(sample.n + sample.unanswered.height) if weights is None else weights


def _lost(sample: Sample) -> Mask:
    return np.r_[~_answered(sample), np.ones(sample.unanswered.height, bool)]


def _answered(sample: Sample) -> Mask:
    return (~sample.lost()[: sample.n]).mean(axis=1) >= LEAST_ANSWERED - 1e-9


def reach_of_totals(
    sample: Sample, subscale: str, theirs: Floats, of_humans: Floats | None = None
) -> dict[str, Ends]:
    """By how much each measure can fall and rise, whatever the missing totals are (Manski, 1990).

    Those are put together at each tenth of the scale and at the mean, and are split between its
    two ends in tenths. Prorated totals allow for the means of the items that they miss.
    """
    sample = sample.asked(subscale)
    keyed, ranges = sample.keyed_or_lost(subscale), sample.item_ranges(subscale)
    keyed = np.vstack([keyed, np.full((sample.unanswered.height, keyed.shape[1]), np.nan)])
    if not np.isnan(keyed).any():
        return {}
    ours, totals = sample.totals(subscale), item_adjusted_totals(keyed, ranges)
    missing, weights = np.isnan(totals), _weights(sample)
    ours, observed = complete_rows(ours), weights[: sample.n][~np.isnan(ours)]
    filled = np.r_[weights[~missing], weights[missing]]
    lowest, highest = (np.where(np.isnan(keyed), end, keyed)[missing].sum(axis=1) for end in ranges)
    points = [*np.interp(_STEPS, (0, 1), ranges.sum(axis=1)), np.average(ours, weights=observed)]
    place = np.cumsum(weights[missing]) - weights[missing] / 2
    fills = [np.clip(point, lowest, highest) for point in points]
    fills += [np.where(place < share * weights[missing].sum(), highest, lowest) for share in _STEPS]
    cases = [np.r_[totals[~missing], fill] for fill in (fills if missing.any() else fills[:1])]
    figures = [TOTALS(ours, theirs, (observed, of_humans)).values]
    figures += [TOTALS(case, theirs, (filled, of_humans)).values for case in cases]
    reach = {}
    for name in TOTALS.names:
        values = np.array([own[name] for own in figures], float)
        reach[name] = values.min() - values[0], values.max() - values[0]
    # The distance is least where the missing totals fill the gaps, as no case above has them do.
    known = totals[~missing]
    least = _least_distance(
        np.r_[known, lowest], np.r_[known, highest], theirs, (filled, of_humans)
    )
    fall, rise = reach["wasserstein"]
    return reach | {"wasserstein": (min(fall, least - float(figures[0]["wasserstein"])), rise)}


def _least_distance(lowest: Floats, highest: Floats, theirs: Floats, weights: RowWeights) -> float:
    """The area by which the humans' distribution function lies outside those of the extremes."""
    values = np.unique(np.r_[lowest, highest, theirs])
    above, below, human = (
        counts.cumsum()[:-1] / counts.sum()
        for own, of_rows in ((lowest, weights[0]), (highest, weights[0]), (theirs, weights[1]))
        for counts in [np.bincount(np.searchsorted(values, own), of_rows, len(values))]
    )
    return float(np.abs(human - np.clip(human, below, above)) @ np.diff(values))


def reach_of_share(share: float | None, lost: float) -> Ends:
    """With none of the lost respondents showing the style, and with all of them."""
    return -lost * (share or 0), lost * (1 - (share or 0))


def changes_in_correlations(sample: Sample, observed: Floats) -> Floats:
    """Cases × items × items: with the lost respondents at either end, and answering at random."""
    kept = sample.keyed[_answered(sample)]
    count, ends = sample.n + sample.unanswered.height - len(kept), np.zeros((2, len(sample.items)))
    for subscale, columns in sample.subscales.items():
        ends[:, columns] = sample.item_ranges(subscale)
    lost, weights = _lost(sample), _weights(sample)
    weights = np.r_[weights[~lost], weights[lost]]
    filled = (np.vstack([kept, np.tile(end, (count, 1))]) for end in ends)
    cases = [SubsetCorrelations(rows, weights).whole() for rows in filled]
    return np.array([*cases, (1 - lost_share(sample)) * observed]) - observed


def reach_of_rmsd(changes: Floats, columns: list[int]) -> Ends:
    """A distance moves by no more than the correlations do."""
    i, j = np.array(columns, int)[np.array(np.triu_indices(len(columns), 1))]
    most = float(np.sqrt(np.mean(changes[:, i, j] ** 2, axis=1)).max())
    return -most, most
