"""Agreement between coders beyond chance: Cohen's and Fleiss' kappa, and Krippendorff's alpha.

`marks` is units × coders × codes: 1 where a coder gave the code, 0 where not, and NaN where the
coder did not say. Each coefficient is 1 − Σ Dₒ / Σ Dₑ, the observed over the expected disagreement,
each summed over the codes. Where a unit has one code, that is the usual nominal coefficient.
Where it may have several, it is the pooled one (De Vries et al., 2008), with chance by code.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.inference.clusters import effective_count

# With fewer independent units, or clusters of several, intervals missed too often in simulation.
FEWEST_UNITS, FEWEST_CLUSTERS = 10, 20


@dataclass(frozen=True)
class ChanceCorrected:
    """`value` is NaN where a coder is constant, and `low` and `high` also with too few clusters.

    `observed` is the share of pairs of codings that agree, over the `n` units that count.
    """

    n: int
    observed: float = np.nan
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


def kappa(marks: Floats, clusters: Ints | None = None) -> ChanceCorrected:
    """Cohen's (1960) kappa for two coders, and Fleiss' (1971) for more, on what all of them coded.

    R: `irr::kappa2` and `irr::kappam.fleiss`.
    """
    coders = marks.shape[1]
    complete = np.asarray(np.isfinite(marks).all(axis=1))
    marks = np.where(complete[:, None], marks, np.nan)
    ones = np.nansum(marks, axis=1)
    split = 2 * ones * (coders - ones) / (coders * (coders - 1))

    def disagreement(sums: Floats) -> tuple[Floats, Floats]:
        n, observed, first, given = sums
        if coders == 2:
            p, q = first / n, (given - first) / n
        else:
            p = q = given / (n * coders)
        return observed / n, p * (1 - q) + q * (1 - p)

    terms = np.stack([complete, split, np.nan_to_num(marks[:, 0]), ones])
    return _corrected(marks, terms, disagreement, clusters)


def krippendorff_alpha(marks: Floats, clusters: Ints | None = None) -> ChanceCorrected:
    """Krippendorff's nominal alpha, on every unit that two coders or more coded.

    R: `irr::kripp.alpha`, which differs a little for three coders or more where no code is missing:
    it then leaves out the division of each unit's pairs by its number of coders less one.
    """
    marks = np.where(np.isfinite(marks).sum(axis=1, keepdims=True) > 1, marks, np.nan)
    values, ones = np.isfinite(marks).sum(axis=1), np.nansum(marks, axis=1)
    split = 2 * ones * (values - ones) / np.maximum(values - 1, 1)

    def disagreement(sums: Floats) -> tuple[Floats, Floats]:
        n, observed, given = sums
        return observed / n, 2 * given * (n - given) / (n * (n - 1))

    return _corrected(marks, np.stack([values, split, ones]), disagreement, clusters)


def constant_coders(marks: Floats) -> Mask:
    """Which coders gave every unit that they coded the same codes."""
    varies = np.asarray((marks == 1).any(axis=0) & (marks == 0).any(axis=0))
    return np.asarray(~varies.any(axis=1) & np.isfinite(marks).any(axis=(0, 2)))


def _corrected(
    marks: Floats,
    terms: Floats,
    disagreement: Callable[[Floats], tuple[Floats, Floats]],
    clusters: Ints | None,
) -> ChanceCorrected:
    """`terms` is sums × units × codes, and `disagreement` gives Dₒ and Dₑ from their totals.

    The interval is Wilson's for the share of disagreements, at the sample size that would give the
    variance of a jackknife over clusters. So it has a width also where coders never disagree.
    """
    coded = np.asarray(np.isfinite(marks).any(axis=2))
    counted = np.asarray(coded.any(axis=1))
    if not (n := int(counted.sum())):
        return ChanceCorrected(0)
    codes = int(np.isfinite(marks).any(axis=(0, 1)).sum())
    # With one code a unit, a disagreement shows in two codes' columns, and is one decision.
    is_exclusive = codes > 1 and bool((marks.sum(axis=2)[coded] == 1).all())
    columns, decisions = (2, 1) if is_exclusive else (codes, codes)

    def shares(sums: Floats) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            observed, expected = disagreement(sums)
        return np.nansum(observed, axis=-1) / columns, np.nansum(expected, axis=-1) / columns

    totals = terms.sum(axis=1)
    share, chance = map(float, shares(totals))
    if constant_coders(marks).any() or not chance > 0:
        return ChanceCorrected(n, 1 - share)
    value = round(1 - share / chance, 14)
    labels = np.arange(n) if clusters is None else clusters[counted]
    names, labels = np.unique(labels, return_inverse=True)
    worth = effective_count(labels)
    if round(worth) < (FEWEST_CLUSTERS if n > 1.5 * worth else FEWEST_UNITS):
        return ChanceCorrected(n, 1 - share, value)
    own = np.zeros((len(terms), len(names), terms.shape[2]))
    np.add.at(own.swapaxes(0, 1), labels, terms[:, counted].swapaxes(0, 1))
    observed, expected = shares(totals[:, None] - own)
    if not (expected > 1e-12).all():  # One cluster holds all the variation.
        return ChanceCorrected(n, 1 - share, value)
    variance = (len(names) - 1) * np.var(observed / expected) * chance**2
    # A jackknife sees too little variance in a rare code, so independent pairs are the most.
    size = coded.sum() / 2 * decisions
    if not 0 < share < 1:
        size = worth
    elif variance > 0:
        size = min(size, share * (1 - share) / variance)
    pull = special.stdtrit(worth - 1, 0.975) ** 2 / size
    reach = np.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    low, high = (1 - (share + pull / 2 + side * reach) / (1 + pull) / chance for side in (1, -1))
    return ChanceCorrected(
        n, 1 - share, value, float(min(max(low, -1), value)), float(np.clip(high, value, 1))
    )
