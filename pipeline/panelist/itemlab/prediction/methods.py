"""Four ways to predict a scale's outcome from its wording."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panelist.itemlab.prediction import cnn
from panelist.itemlab.prediction.wording import Array, WordingFeatures, pair_similarities

Weights = dict[str, NDArray[Any]]

# Ridge penalties, as the residual variance over each term's prior variance.
_SLOPE_PENALTY, _GROUP_PENALTY = 5.0, 1.0


@dataclass(frozen=True)
class Method:
    fit: Callable[[Sequence[WordingFeatures], Array, Sequence[str], int], Weights]
    """From scales, their outcomes, their groups and a seed."""
    predict: Callable[[Weights, Sequence[WordingFeatures]], Array]
    via_correlation: bool = False
    """Whether it learns alpha as the logit of the mean inter-item correlation."""


def correlation_logit(alpha: Array, length: Array) -> Array:
    """logit(r̄), where α = k r̄ / (1 + (k − 1) r̄) by Spearman and Brown."""
    return np.log(alpha / (1 - alpha) / length)


def spearman_brown(logit: Array, length: Array) -> Array:
    """The inverse of `correlation_logit`."""
    return length / (length + np.exp(-logit))


def _baseline(scales: Sequence[WordingFeatures], terms: int) -> Array:
    pairs = [pair_similarities(scale.vectors) for scale in scales]
    rows = [[1, len(scale), s.mean(), s.std()] for scale, s in zip(scales, pairs, strict=True)]
    return np.array(rows)[:, :terms]


def _least_squares(terms: int) -> Method:
    """R's `lm(outcome ~ items + mean + sd)`, or its first terms."""
    design = partial(_baseline, terms=terms)
    return Method(
        lambda scales, target, *_: {"slopes": np.linalg.lstsq(design(scales), target)[0]},
        lambda weights, scales: design(scales) @ weights["slopes"],
    )


def _images(scales: Sequence[WordingFeatures]) -> cnn.Tensor:
    return cnn.windows([scale.vectors @ scale.vectors.T for scale in scales])


def _fit_cnn(
    scales: Sequence[WordingFeatures], target: Array, _: Sequence[str], seed: int
) -> Weights:
    mean, sd = target.mean(), target.std() or 1.0
    return cnn.fit(_images(scales), (target - mean) / sd, seed) | {"units": np.array([mean, sd])}


def _predict_cnn(weights: Weights, scales: Sequence[WordingFeatures]) -> Array:
    return weights["units"][0] + weights["units"][1] * cnn.predict(weights, _images(scales))


def _features(scales: Sequence[WordingFeatures]) -> Array:
    """Log length, and the mean and SD of similarity between the items' affirmative forms."""
    pairs = [pair_similarities(scale.content) for scale in scales]
    rows = zip(scales, pairs, strict=True)
    return np.array([[np.log(len(scale)), s.mean(), s.std()] for scale, s in rows])


def _fit_mixed(
    scales: Sequence[WordingFeatures], target: Array, groups: Sequence[str], _: int
) -> Weights:
    """Ridge regression with a random intercept for each group.

    An inventory's scales share a sample and a response format, which move all their alphas at
    once. The intercepts take that up, so that the slopes describe wording.
    """
    features = _features(scales)
    centre, spread = features.mean(axis=0), features.std(axis=0)
    spread[spread < 1e-9] = np.inf
    design = np.c_[np.ones(len(scales)), (features - centre) / spread]

    # Generalised least squares: the inverse covariance shrinks each group's total out of its rows.
    members = np.unique(groups, return_inverse=True)[1]
    totals = np.zeros((members.max() + 1, design.shape[1]))
    np.add.at(totals, members, design)
    weighted = design - (totals / (np.bincount(members) + _GROUP_PENALTY)[:, None])[members]
    penalty = np.diag([0] + [_SLOPE_PENALTY] * len(centre))
    solution = np.linalg.solve(weighted.T @ design + penalty, weighted.T @ target)
    slopes = solution[1:] / spread
    return {"intercept": np.array([solution[0] - centre @ slopes]), "slopes": slopes}


def _predict_mixed(weights: Weights, scales: Sequence[WordingFeatures]) -> Array:
    return weights["intercept"] + _features(scales) @ weights["slopes"]


METHODS = {
    "length": _least_squares(2),
    "regression": _least_squares(4),
    "cnn": Method(_fit_cnn, _predict_cnn),
    "mixed": Method(_fit_mixed, _predict_mixed, via_correlation=True),
}
