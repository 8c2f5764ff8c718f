"""Each criterion's statistic, interval and outcome, from an audit sample."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.factor.confirmatory.fit import fit_cfa
from panelist.stats.factor.reliability import bootstrap
from panelist.validity import criteria
from panelist.validity.answers import Answers, ComparedAnswers
from panelist.validity.criteria import CompleteCases, Criterion, Shift, rating, unassessed

_TINY = 1e-12


def available_alpha(scores: Floats, strata: list[list[int]]) -> float:
    """Stratified alpha from each pair of items' available answers; with one stratum, Cronbach's.

    1 - Σ var(stratum) (1 - its alpha) / var(total). A constant item stays in its stratum, since
    it stays in the score. In R, from `cov(x, use = "pairwise")`.
    """
    present = np.isfinite(scores).astype(float)
    values = np.where(present > 0, scores, 0.0)
    counts, sums = present.T @ present, values.T @ present
    if counts.min() < 3:
        raise EstimationError("some pairs of items were answered by under 3 personas")
    covariance = (values.T @ values - sums * sums.T / counts) / (counts - 1)
    if covariance.sum() <= _TINY * max(1, covariance.trace()):
        return float("nan")
    blocks = (covariance[columns][:, columns] for columns in strata)
    error = sum((len(block) * block.trace() - block.sum()) / (len(block) - 1) for block in blocks)
    return float(1 - error / covariance.sum())


def constant(scores: Floats) -> Mask:
    """For each column, whether its answers are all the same."""
    return ~(np.fmax.reduce(scores) - np.fmin.reduce(scores) > 1e-9)


@dataclass(frozen=True)
class CriterionEstimator:
    """Measures `plain` on one `scale`, which is None for all of its items."""

    plain: Answers
    scale: str | None
    boot: int
    seed: int

    def internal_consistency(self) -> Criterion:
        return self._with_complete_cases(self._alpha, [self.plain])

    def agreement(self, name: str, other: ComparedAnswers) -> Criterion:
        """A correlation over units. Another form of the instrument also gets its shift."""
        found = self._with_complete_cases(
            lambda complete: self._correlation(name, other, complete), [self.plain, other.answers]
        )
        return replace(found, against=other.answers.name)

    def factorial_validity(self) -> Criterion:
        """The instrument's subscales as correlated factors, by MLR, on units with every item."""
        plain, blank = self.plain, unassessed("factorial_validity")
        scores = plain.item_means(None)
        whole = np.isfinite(scores).all(axis=1)
        blank = replace(blank, n=len(np.unique(plain.personas[whole])))
        if blank.n < (least := max(criteria.MIN_PERSONAS_FOR_CFA, 2 * len(plain.items))):
            return replace(blank, reason=f"{blank.n:,} personas with every item; it takes {least}")
        notes = []
        if (flat := constant(scores[whole])).any():
            notes = [f"the answers to {listed(np.array(plain.items)[flat])} do not vary"]
            blank = replace(blank, outcome="failed", reason=notes[0])
        try:
            fit = fit_cfa(scores, plain.subscales, plain.items, estimator="MLR")
        except EstimationError as error:
            cause = f"the factor model has no solution: {error}".rstrip(".")
            return replace(blank, reason=blank.reason or cause)
        names = ("rmsea", "rmsea.ci.lower", "rmsea.ci.upper", "cfi")
        rmsea, low, high, cfi = (fit.indices.get(f"{name}.scaled", np.nan) for name in names)
        if not fit.indices["df"] or not np.isfinite([rmsea, low, high, cfi]).all():
            return replace(blank, reason=blank.reason or "so few items leave no fit to test")
        notes += [] if fit.admissible else ["the solution is inadmissible"]
        fits = not notes and rmsea <= criteria.MAX_RMSEA and cfi >= criteria.MIN_CFI
        notes += ["a persona's cells count as separate rows"] * (int(whole.sum()) > blank.n)
        return replace(
            blank, outcome="passed" if fits else "failed", value=rmsea, interval=(low, high),
            cfi=cfi, rating="+" if fits else "-", reason="; ".join(notes) or None,
        )  # fmt: skip

    def _with_complete_cases(
        self, measure: Callable[[bool], Criterion], used: list[Answers]
    ) -> Criterion:
        found = measure(False)
        if not any(np.isnan(answers.keyed).any() for answers in used):
            return found
        other = measure(True)
        cases = CompleteCases(other.n, other.value, other.rating, other.outcome, other.reason)
        return replace(found, complete_cases=cases)

    def _alpha(self, complete: bool) -> Criterion:
        scores = self.plain.item_means(self.scale, complete=complete)
        answered = np.isfinite(scores).any(axis=1)
        scores, personas = scores[answered], self.plain.personas[answered]
        strata = list(self.plain.subscales.values())
        if self.scale is not None or min(map(len, strata)) < 2:
            strata = [list(range(scores.shape[1]))]
        blank = _counted(unassessed("internal_consistency"), personas)
        blank = replace(blank, statistic="stratified α" if len(strata) > 1 else "α")
        if blank.reason or scores.shape[1] < 2:
            return replace(blank, reason=blank.reason or "the scale has one item")
        if constant(scores).all():
            return _unvarying(blank, "the answers")
        try:
            value = available_alpha(scores, strata)
        except EstimationError as error:
            return replace(blank, reason=str(error))
        if np.isnan(value):
            return _unvarying(blank, "the scores")
        if value > 1 + 1e-9:
            return replace(blank, reason="too many answers are missing to estimate it")
        intervals = self._intervals(
            lambda rows: {"alpha": available_alpha(scores[rows], strata)}, personas
        )
        return _rated(blank, value, intervals.get("alpha"))

    def _correlation(self, name: str, other: ComparedAnswers, complete: bool) -> Criterion:
        is_form = name in criteria.RELIABILITY
        _, here, there = np.intersect1d(self.plain.units, other.answers.units, return_indices=True)
        x = self.plain.scores(self.scale, complete=complete)[here]
        y = other.answers.scores(self.scale if is_form else other.scale, complete=complete)[there]
        both = np.isfinite(x + y)
        x, y = x[both], y[both] * (-1 if other.reverse else 1)
        personas = self.plain.personas[here][both]
        found = _counted(unassessed(name), personas)
        if found.reason:
            return found
        intervals = self._intervals(
            lambda rows: {"r": _r(x[rows], y[rows]), "shift": (y - x)[rows].mean()}, personas
        )
        flat = constant(np.column_stack([x, y]))
        if is_form:
            points = float((y - x).mean())
            in_sds = None if flat[0] else points / float(x.std(ddof=1))
            found = replace(found, shift=Shift(points, intervals.get("shift"), in_sds))
        if flat.any():
            whose = "the scores" if flat[0] else f"the scores on {other.answers.name}"
            return _unvarying(found, whose)
        return _rated(found, _r(x, y), intervals.get("r"))

    def _intervals(
        self, statistic: Callable[[Ints], dict[str, float]], personas: Ints
    ) -> dict[str, tuple[float, float]]:
        size = len(personas)
        drawn = bootstrap(statistic, size, draws=self.boot, seed=self.seed, clusters=personas)
        return drawn.intervals


def _r(x: Floats, y: Floats) -> float:
    x, y = x - x.sum() / len(x), y - y.sum() / len(y)
    xx, yy = x @ x, y @ y
    return max(-1.0, min(1.0, float(x @ y / np.sqrt(xx * yy)))) if min(xx, yy) > 1e-20 else np.nan


def _counted(blank: Criterion, personas: Ints) -> Criterion:
    n, least = len(np.unique(personas)), criteria.MIN_PERSONAS
    few = f"{n} persona{'s' * (n != 1)} with answers, and it takes {least}"
    return replace(blank, n=n, reason=few if n < least else None)


def _unvarying(blank: Criterion, what: str) -> Criterion:
    return replace(blank, outcome="failed", reason=f"{what} do not vary between personas")


def _rated(blank: Criterion, value: float, interval: tuple[float, float] | None) -> Criterion:
    """The rating is the estimate's. A pass also takes an interval that rules out chance."""
    mark, reason = rating(blank.name, value), None
    passed = mark.startswith("+")
    if passed and (interval is None or interval[0] <= 0):
        passed = False
        reason = "it cannot be told from 0" if interval else "it rests on a few personas"
    elif interval and interval[0] < blank.threshold < interval[1]:
        reason = "the interval includes the threshold"
    return replace(
        blank, outcome="passed" if passed else "failed", value=value, interval=interval,
        rating=mark, reason=reason,
    )  # fmt: skip
