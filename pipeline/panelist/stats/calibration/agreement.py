"""How well a prediction of each person's answer agrees with it, and predictions without a model."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from panelist.stats.arrays import Floats, Ints
from panelist.stats.calibration.individuals import paired_r

_FOLDS = 10
# In people: how many at the overall mean are added to each level of a demographic.
_PENALTY = 20
# With more distinct answers, the likeliest is the one nearest to the predicted mean.
_MOST_CODES = 20


@dataclass(frozen=True)
class Agreement:
    """Three measures of how well predicted answers match people's own.

    `accuracy` is the share that match exactly. `closeness` is one less the mean error as a share of
    the scale's range (the "accuracy" of Toubia et al., 2025). `r` is Pearson's correlation across
    people. Answers without an order have only the first.
    """

    accuracy: float
    closeness: float | None
    r: float | None


def hits(predicted: Floats, truth: Floats) -> Floats:
    return 1.0 * np.isclose(predicted, truth, rtol=1e-6, atol=1e-9)


def closeness(predicted: Floats | float, truth: Floats, span: float) -> Floats:
    return 1 - np.abs(predicted - truth) / (span or 1)


def correlation(predicted: Floats, truth: Floats) -> float | None:
    r = paired_r(predicted[:, None], truth[:, None])[0] if len(truth) > 2 else np.nan
    return None if np.isnan(r) else float(r)


def agreement(predicted: Floats, truth: Floats, span: float | None) -> Agreement:
    """`span` is the scale's range, or None for unordered answers."""
    accuracy = float(hits(predicted, truth).mean())
    if span is None:
        return Agreement(accuracy, None, None)
    near = float(closeness(predicted, truth, span).mean())
    return Agreement(accuracy, near, correlation(predicted, truth))


def commonest(values: Floats) -> float:
    codes, counts = np.unique(values, return_counts=True)
    return float(codes[counts.argmax()])


def majority(truth: Floats, span: float | None) -> Agreement:
    """The best that one answer for everybody can do: the commonest, or for closeness the median."""
    accuracy = float(hits(np.array(commonest(truth)), truth).mean())
    near = None if span is None else float(closeness(np.median(truth), truth, span).mean())
    return Agreement(accuracy, near, None)


def from_demographics(levels: Ints, truth: Floats, span: float | None, seed: int) -> Agreement:
    """A ridge regression on indicators of the `levels` (people × columns), in ten folds.

    It predicts the answer, for r, and each code's probability, for the accuracy and closeness.
    """
    design = np.hstack([1.0 * (own[:, None] == np.unique(own)) for own in levels.T])
    codes = np.unique(truth)
    by_code = span is None or len(codes) <= _MOST_CODES
    outcomes = np.column_stack([truth, truth[:, None] == codes]) if by_code else truth[:, None]
    folds = np.random.default_rng(seed).permutation(len(truth)) % _FOLDS
    effects, means = np.empty((2, *outcomes.shape))
    for fold in np.unique(folds):
        held = folds == fold
        centre, means[held] = design[~held].mean(axis=0), outcomes[~held].mean(axis=0)
        training = design[~held] - centre
        gram = training.T @ training + _PENALTY * np.eye(len(centre))
        effects[held] = (design[held] - centre) @ np.linalg.solve(
            gram, training.T @ outcomes[~held]
        )
    fitted = means + effects
    if by_code:
        likeliest = codes[fitted[:, 1:].argmax(axis=1)]
        middle = codes[(fitted[:, 1:].cumsum(axis=1) >= 0.5).argmax(axis=1)]
    else:
        between = (codes[1:] + codes[:-1]) / 2
        likeliest = middle = codes[np.searchsorted(between, fitted[:, 0])]
    accuracy = float(hits(likeliest, truth).mean())
    if span is None:
        return Agreement(accuracy, None, None)
    # A fold's mean goes against those left out of it, which would bias r downwards.
    r = correlation(effects[:, 0], truth)
    return Agreement(accuracy, float(closeness(middle, truth, span).mean()), r)


def equal_means(groups: Collection[Floats]) -> float | None:
    """A Wald test that the groups have one mean, on chi-square.

    Each variance is the larger of the group's own and the pooled one: a group whose twins happen
    all to be right has none of its own, and a small group may have more than the rest.
    """
    pooled = np.concatenate(list(groups)).var(ddof=1)
    if not pooled > 1e-12:
        return None
    means = np.array([group.mean() for group in groups])
    weights = np.array([len(group) / max(group.var(ddof=1), pooled) for group in groups])
    spread = weights @ (means - np.average(means, weights=weights)) ** 2
    return float(chdtrc(len(means) - 1, spread))
