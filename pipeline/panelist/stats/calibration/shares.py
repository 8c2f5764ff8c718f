"""Humans' shares on new questions, from the personas' and from questions with published results.

A logit gives a first estimate, and a Gaussian process corrects its square root. A few such models
and the raw shares compete on questions held out, whose errors also set the intervals' width.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.calibration import logit
from panelist.stats.calibration.gaussian_process import (
    KERNEL,
    WORDING_KERNEL,
    GaussianProcess,
    covariance,
)
from panelist.stats.calibration.questions import Questions

# An option's own variance, beside the kernel's 11.5: where alike questions get nearly the same
# answers, where they get somewhat alike ones, and where their likeness says nothing.
_NOISE = (0.05, 3.0, 300.0)
# The root of a share errs more the larger the share is: by this power of it.
_SPREAD = 0.3
# A poll of n gives the root of a share the variance 1/4n, which is this over n in kernel units.
_SAMPLING = 60
_LEAST_ROOT = 0.01
# The best of several models beats shares that are right by a hair too often.
_LEAST_GAIN = 0.005


@dataclass(frozen=True)
class CalibratedShares:
    """What one way of holding questions out leads to.

    `shares`, `low` and `high` have every option: a known question's are those from when it was held
    out. The distances have every known question. `is_raw` says that no model beat the personas'
    shares, and `best_model` is then the mean distance of the one that came closest.
    """

    shares: Floats
    low: Floats
    high: Floats
    is_raw: bool
    raw: Floats
    calibrated: Floats
    no_model: Floats
    best_model: float
    gain: tuple[float, float]


@dataclass(frozen=True)
class _Estimate:
    """Each option's share, and the scale of the error in its root."""

    shares: Floats
    scale: Floats


def calibrate_shares(
    questions: Questions, published: Floats, respondents: Floats, foldings: Sequence[Ints]
) -> list[CalibratedShares]:
    """A result for each of the `foldings`, which give each known question's fold.

    `published` is NaN for the options of the questions to predict. `respondents` is the size of
    each question's poll, or NaN.
    """
    known = ~np.isnan(published[questions.starts])
    sampling = np.nan_to_num(_SAMPLING / respondents)[questions.owner]
    # Unordered options are often written in an order that means something, so both are tried.
    as_written = replace(questions, ordered=np.ones_like(questions.ordered))
    readings = [questions] if questions.ordered.all() else [questions, as_written]

    def estimates(personas: bool) -> list[list[_Estimate]]:
        found = [
            by_folding
            for reading in readings
            for by_folding in _models(reading, published, known, sampling, foldings, personas)
        ]
        return [list(models) for models in zip(*found, strict=True)]

    return [
        _decided(questions, published, known, *own)
        for own in zip(foldings, estimates(True), estimates(False), strict=True)
    ]


def _models(
    questions: Questions,
    published: Floats,
    known: Mask,
    sampling: Floats,
    foldings: Sequence[Ints],
    personas: bool,
) -> Iterator[list[_Estimate]]:
    """Each model's estimates under each folding."""
    owner, terms = questions.owner, KERNEL if personas else WORDING_KERNEL
    shared, variance = covariance(questions, terms, known), sum(term.variance for term in terms)
    builders = (logit.with_personas, logit.near_personas) if personas else (logit.without_personas,)
    parts = [[~known, *_folds(known, folds)] for folds in foldings]
    firsts = [
        [[model.shares(published, known & ~part) for part in own] for own in parts]
        for model in (build(questions) for build in builders)
    ]
    for noise in _NOISE:
        process = GaussianProcess(shared, variance, known[owner], noise + sampling)
        for first in firsts:
            yield [
                _corrected(questions, published, process, *own)
                for own in zip(parts, first, strict=True)
            ]


def _folds(known: Mask, folds: Ints) -> list[Mask]:
    everyone = np.full(len(known), -1)
    everyone[known] = folds
    return [everyone == fold for fold in np.unique(folds)]


def _corrected(
    questions: Questions,
    published: Floats,
    process: GaussianProcess,
    parts: Sequence[Mask],
    firsts: Sequence[Floats],
) -> _Estimate:
    """The first of the `parts` is the questions to predict, and the others are the folds."""
    roots, scale = np.empty_like(published), np.empty_like(published)
    for index, (part, first) in enumerate(zip(parts, firsts, strict=True)):
        rows, spread = part[questions.owner], np.maximum(first, _LEAST_ROOT**2) ** _SPREAD
        errors = (np.sqrt(published) - np.sqrt(first)) / spread
        mean, sd = (process.held_out if index else process.predicted)(errors, rows)
        roots[rows], scale[rows] = np.sqrt(first[rows]) + spread[rows] * mean, spread[rows] * sd
    return _Estimate(questions.normalised(np.maximum(roots, _LEAST_ROOT) ** 2), scale)


def _decided(
    questions: Questions,
    published: Floats,
    known: Mask,
    folds: Ints,
    models: Sequence[_Estimate],
    baselines: Sequence[_Estimate],
) -> CalibratedShares:
    def distances(estimates: Sequence[_Estimate]) -> Floats:
        return np.array(
            [questions.sums(np.abs(e.shares - published))[known] / 2 for e in estimates]
        )

    rivals = [_Estimate(questions.shares, np.ones_like(published)), *models]
    ours, theirs = distances(rivals), distances(baselines)
    winner = _winner(ours)
    calibrated, no_model = np.empty((2, len(folds)))
    # A fold has no say in the choice of the model that it scores.
    for fold in np.unique(folds):
        own = folds == fold
        calibrated[own] = ours[_winner(ours[:, ~own]) if winner else 0, own]
        no_model[own] = theirs[theirs[:, ~own].sum(axis=1).argmin(), own]
    chosen, rows = rivals[winner], known[questions.owner]
    roots = np.sqrt(chosen.shares)
    errors = (np.abs(np.sqrt(published) - roots) / chosen.scale)[rows]
    margin = _bound(errors, len(folds)) * chosen.scale
    return CalibratedShares(
        shares=chosen.shares,
        low=np.minimum(np.maximum(roots - margin, 0) ** 2, chosen.shares),
        high=np.maximum(np.minimum(roots + margin, 1) ** 2, chosen.shares),
        is_raw=not winner,
        raw=ours[0],
        calibrated=calibrated,
        no_model=no_model,
        best_model=float(ours[1:].mean(axis=1).min()),
        gain=gain_interval(no_model - calibrated, folds),
    )


def _winner(distances: Floats) -> int:
    """The best model's row, where a one-sided paired t test has it beat the first row; else 0."""
    best = 1 + int(distances[1:].sum(axis=1).argmin())
    gain = distances[0] - distances[best]
    return best if gain_interval(gain, np.arange(len(gain)), 0.9)[0] > _LEAST_GAIN else 0


def gain_interval(values: Floats, folds: Ints, level: float = 0.95) -> tuple[float, float]:
    """A t interval for a mean gain, with the folds as clusters. One fold gives no bounds."""
    own = np.unique(folds, return_inverse=True)[1]
    sums, mean = np.bincount(own, values - values.mean()), float(values.mean())
    if len(sums) < 2:
        return -np.inf, np.inf
    se = np.sqrt(sums @ sums * len(sums) / (len(sums) - 1)) / len(values)
    margin = float(stdtrit(len(sums) - 1, (1 + level) / 2) * se)
    return mean - margin, mean + margin


def _bound(errors: Floats, questions: int) -> float:
    """What 95% of new errors stay within: the conformal quantile of those held out.

    A question's errors depend on each other, so they count as half their degrees of freedom. Where
    that leaves too few for a quantile, Student's t extends them.
    """
    independent = max(questions, (len(errors) - questions) / 2)
    level = 0.95 * (1 + 1 / independent)
    if level <= 1:
        return float(np.quantile(errors, level))
    return float(max(errors.max(), stdtrit(independent, 0.975) * np.sqrt(np.mean(errors**2))))
