"""Each person's answer to a question that only their twin was asked.

Among twins, a ridge regression predicts the question from those that the humans answered. Its
weights are applied to the humans' answers (after Fan et al., 2026), and the result is blended with
the twin's own answer in the way that best predicts the questions that the humans did answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.calibration.shares import gain_interval
from panelist.stats.calibration.topics import among_unknown

MIN_ITEMS = 4
# Added to a covariance's count of pairs, which shrinks those that rest on few.
_PRIOR_PAIRS = 200
_MOST_PREDICTORS = 80
_PENALTY, _BLEND_PENALTY = 0.3, 0.05
# Items whose answers correlate by more than this, on average, form a narrow or a wide block.
_BLOCK_R = 0.25, 0.15


@dataclass(frozen=True)
class CalibratedScores:
    """What one way of holding items out leads to.

    `scores` is people × items, standardised. The correlations are means over the `items` held out,
    through Fisher's z, and NaN with too few. `is_raw` says that calibration did not beat the twins.
    """

    scores: Floats
    is_raw: bool
    items: int
    raw: float
    calibrated: float
    no_model: float


def standardised(values: Floats) -> Floats:
    """Each column's z scores, with 0 for a gap and for a column that does not vary."""
    mean, sd = moments(values)
    return np.nan_to_num((values - mean) / np.where(sd > 0, sd, np.inf))


def moments(values: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and SD, without its gaps."""
    count = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    mean = np.nansum(values, axis=0) / count
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    return mean, varies * np.sqrt(np.nansum((values - mean) ** 2, axis=0) / count)


def paired_r(first: Floats, second: Floats) -> Floats:
    """Pearson's r of each column with its counterpart, or NaN where either does not vary."""
    gaps = np.isnan(first + second)
    a, b = (standardised(np.where(gaps, np.nan, one)) for one in (first, second))
    scale = np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
    return np.clip((a * b).sum(axis=0) / np.where(scale > 0, scale, np.nan), -1, 1)


def fisher_z(r: Floats) -> Floats:
    """A prediction that does not vary tells nobody apart, so its r counts as 0."""
    return np.arctanh(np.clip(np.nan_to_num(r), -0.999, 0.999))


@dataclass(frozen=True)
class TwinAnswers:
    """People × items, with NaN for gaps. `known` are the items that humans answered."""

    humans: Floats
    twins: Floats
    known: Mask

    @cached_property
    def _human_z(self) -> Floats:
        return standardised(self.humans)

    @cached_property
    def _twin_z(self) -> Floats:
        return standardised(self.twins)

    @cached_property
    def _covariance(self) -> Floats:
        answered = 1.0 * ~np.isnan(self.twins)
        pairs = answered.T @ answered + _PRIOR_PAIRS
        values, vectors = np.linalg.eigh(self._twin_z.T @ self._twin_z / pairs)
        return (vectors * np.maximum(values, 0)) @ vectors.T

    def blocks(self, series: Ints) -> list[Ints]:
        """Items that go together: of one `series`, asked of the same few people, or alike.

        Where a block ends is a guess, so there are two: narrow blocks and wide ones.
        """
        if len(self.known) < 2:
            return [series]
        alike = np.maximum(_cosines(self._twin_z), _cosines(self._human_z))
        asked = ~np.isnan(self.twins)
        together = (_cosines(asked - asked.mean(axis=0)) > 0.9) | (series[:, None] == series)
        apart = np.maximum(1 - alike, 0) * ~together
        tree = linkage(squareform(apart, checks=False), "average")
        return [fcluster(tree, 1 - r, "distance").astype(np.int64) for r in _BLOCK_R]

    def in_missing_block(self, series: Ints) -> Mask:
        """The unknown items that seem to be missing together with those most like them.

        Their whole series or block is, or more of their neighbours are than chance gives, in the
        twins' answers or in the questionnaire. An item with a known one in its series is not.
        """
        known, found = self.known, among_unknown(1 - _cosines(self._twin_z), self.known)
        for labels in (series, self.blocks(series)[0]):
            found |= ~np.isin(labels, labels[known]) & (np.bincount(labels)[labels] > 1)
        runs = np.cumsum(known)
        lengths = np.bincount(runs, ~known)[runs]
        found |= ~known & ((~known).sum() * (~known).mean() ** (lengths - 1) < 0.05)
        return found & ~np.isin(series, series[known])

    def cautiously_calibrated(self, groupings: Sequence[Ints]) -> CalibratedScores:
        """By the first of the `groupings`, unless calibration loses under another."""
        first, *others = (self.calibrated(held_out) for held_out in groupings)
        return next((fit for fit in others if fit.calibrated < fit.raw), first)

    def calibrated(self, held_out: Ints) -> CalibratedScores:
        """Predict each item without the humans' answers to those with its `held_out` label."""
        usable = self.known[:, None] & (held_out[:, None] != held_out)
        features, (humans, answered) = self._features(usable), self._targets()
        tested = np.flatnonzero(answered.any(axis=0))
        labels = held_out[tested]
        if len(tested) < MIN_ITEMS or len(set(labels)) < 2:
            return CalibratedScores(self._twin_z, True, len(tested), np.nan, np.nan, np.nan)
        # Each item weighs 1, however many answered it.
        weighted = features[tested] * (answered / np.maximum(answered.sum(0), 1)).T[tested, :, None]
        grams = weighted.transpose(0, 2, 1) @ features[tested]
        products = np.einsum("jif,ij->jf", weighted, humans[:, tested])
        scores, ridge = np.empty_like(humans), _BLEND_PENALTY * np.eye(features.shape[2])
        for item, label in enumerate(held_out):
            others = labels != label
            blend = np.linalg.solve(grams[others].sum(0) + ridge, products[others].sum(0))
            scores[:, item] = features[item] @ blend
        truth = np.where(answered, humans, np.nan)[:, tested]
        raw, calibrated, no_model = (
            fisher_z(paired_r(one[:, tested], truth))
            for one in (self._twin_z, scores, self._human_z @ usable)
        )
        # Calibration must be ahead by about one standard error.
        is_raw = not gain_interval(calibrated - raw, labels, 0.68)[0] > 0
        means = (float(np.tanh(z.mean())) for z in (raw, calibrated, no_model))
        return CalibratedScores(self._twin_z if is_raw else scores, is_raw, len(tested), *means)

    def _targets(self) -> tuple[Floats, Mask]:
        """The humans' answers, and which of them can test a prediction."""
        varies = (moments(self.humans)[1] > 0) & (moments(self.twins)[1] > 0)
        return self._human_z, ~np.isnan(self.humans + self.twins) & self.known & varies

    def _features(self, usable: Mask) -> Floats:
        """Items × people × features. `usable` is predictors × items."""
        covariance = self._covariance
        weights, marginal = np.zeros((2, *covariance.shape))
        for item in range(len(covariance)):
            own = covariance[:, item] * usable[:, item]
            chosen = np.argsort(-np.abs(own), kind="stable")[:_MOST_PREDICTORS]
            if (top := abs(own[chosen[0]])) < 1e-9:
                continue
            # The less a predictor goes with the item, the more its weight is penalised.
            scale = np.abs(own[chosen]) / top / np.sqrt(_PENALTY)
            system = covariance[np.ix_(chosen, chosen)] * np.outer(scale, scale)
            solved = np.linalg.solve(system + np.eye(len(chosen)), scale * own[chosen])
            weights[chosen, item], marginal[:, item] = (
                scale * solved,
                own * np.abs(own) / (own @ own),
            )
        explained = (weights * covariance).sum(axis=0) / np.maximum(covariance.diagonal(), 1e-9)
        humans, twin, present = self._human_z, self._twin_z, ~np.isnan(self.humans)
        by_human, by_twin = humans @ weights, (twin * present) @ weights
        counts = np.maximum((1.0 * present) @ usable * usable.sum(axis=0), 1)
        level = humans @ usable / np.sqrt(counts)
        columns = by_human, twin, by_twin, by_human * explained, twin * explained
        return np.stack([one.T for one in (*columns, level, humans @ marginal)], axis=2)


def _cosines(scores: Floats) -> Floats:
    unit = scores / np.maximum(np.linalg.norm(scores, axis=0), 1e-9)
    return np.abs(unit.T @ unit)
