"""The criteria that are an alpha or a correlation: their statistics, intervals and outcomes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from panelist.analysis.samples.clusters import FOR_RELIABILITY, personas_needed
from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.descriptive.totals import LEAST_ANSWERED
from panelist.stats.factor.reliability_tests import intervals_leaving_out
from panelist.stats.inference.clusters import effective_count
from panelist.stats.intervals.moment_intervals import correlation_interval, mean_interval
from panelist.validity import criteria
from panelist.validity.answers import Answers, ComparedAnswers
from panelist.validity.criteria import JUNG, CompleteCases, Criterion, Protocol, Shift, rating
from panelist.validity.loss import despite_loss

_TINY = 1e-12


def available_alpha(scores: Floats, strata: list[list[int]]) -> float:
    """Stratified alpha from each pair of items' available answers; with one stratum, Cronbach's.

    1 - Σ var(stratum) (1 - its alpha) / var(total). A constant item stays in its stratum, since
    it stays in the score. In R, from `cov(x, use = "pairwise")`.
    """
    return _alpha_of_sums(_pair_sums(scores), strata)


def _pair_sums(scores: Floats) -> Floats:
    """Over the rows that have both of two items: the count, the first's sum, and the products'."""
    answered = np.isfinite(scores)
    present, values = answered.astype(float), np.where(answered, scores, 0.0)
    return np.array([present.T @ present, values.T @ present, values.T @ values])


def _alpha_of_sums(pair_sums: Floats, strata: list[list[int]]) -> float:
    counts, sums, products = pair_sums
    if counts.min() < 3:
        raise EstimationError("some pairs of items were answered by under 3 personas")
    covariance = (products - sums * sums.T / counts) / (counts - 1)
    if (total := covariance.sum()) <= _TINY * max(1, covariance.trace()):
        return float("nan")
    blocks = (covariance.take(columns, 0).take(columns, 1) for columns in strata)
    error = sum((len(block) * block.trace() - block.sum()) / (len(block) - 1) for block in blocks)
    return float(1 - error / total)


def constant(scores: Floats) -> Mask:
    """For each column, whether its answers are all the same."""
    return ~(np.fmax.reduce(scores) - np.fmin.reduce(scores) > 1e-9)


@dataclass(frozen=True)
class CriterionEstimator:
    """Measures `plain` on one `scale`, which is None for all of its items, of `asked` units."""

    plain: Answers
    scale: str | None
    protocol: Protocol
    boot: int
    seed: int
    asked: int

    def internal_consistency(self) -> Criterion:
        found = self._with_missing(self._alpha, [self.plain])
        return self._with_loss(found, np.isfinite(self.plain.scores(self.scale)).sum())

    def agreement(self, name: str, other: ComparedAnswers) -> Criterion:
        """A correlation over units. Another form of the instrument also gets its shift."""
        found = self._with_missing(
            lambda least: self._correlation(name, other, least), [self.plain, other.answers]
        )
        found = self._with_loss(found, len(self._pairs(name, other, 0)[0]))
        return replace(found, against=other.answers.name)

    def _with_loss(self, found: Criterion, scored: int) -> Criterion:
        return found if self.protocol is JUNG else despite_loss(found, 1 - scored / self.asked)

    def _counted(self, name: str, personas: Ints) -> Criterion:
        found = counted(self.protocol.blank(name), personas)
        if found.reason or self.protocol is JUNG or self.plain.spare >= FOR_RELIABILITY:
            return found
        return replace(found, reason="too few personas share a cell of the design")

    def _with_missing(
        self, measure: Callable[[float], Criterion], used: list[Answers]
    ) -> Criterion:
        """`measure` takes the least share of the items that a respondent must have answered."""
        found = measure(0)
        if not any(np.isnan(answers.keyed).any() for answers in used):
            return found
        other = measure(1)
        cases = CompleteCases(other.n, other.value, other.rating, other.outcome, other.reason)
        found = replace(found, complete_cases=cases)
        if self.protocol is JUNG or found.outcome == self.protocol.open:
            return found
        # The analyses use prorated totals, so an outcome must hold for those too.
        if (prorated := measure(LEAST_ANSWERED)).outcome == found.outcome:
            return found
        figure = "" if prorated.value is None else f", it is {prorated.value:.2f}"
        reason = (
            f"that turns on missing answers: on the {prorated.n:,} personas with "
            f"{LEAST_ANSWERED:.0%} of the items{figure or ', there is no figure'}"
        )
        return replace(found, outcome=self.protocol.open, reason=reason)

    def _alpha(self, least: float) -> Criterion:
        scores = self.plain.item_means(self.scale, least=least)
        answered = np.isfinite(scores).any(axis=1)
        scores, personas = scores[answered], self.plain.personas[answered]
        strata = list(self.plain.subscales.values())
        if self.scale is not None or min(map(len, strata)) < 2:
            strata = [list(range(scores.shape[1]))]
        blank = self._counted("internal_consistency", personas)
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
        whole = _pair_sums(scores)
        interval = intervals_leaving_out(
            lambda rows: {"alpha": _alpha_of_sums(whole - _pair_sums(scores[rows]), strata)},
            personas,
            replicates=self.boot,
            seed=self.seed,
        ).intervals.get("alpha")
        # Where every item gives the same score, every sample of personas gives 1.
        interval = (value, value) if value > 1 - 1e-9 else interval
        return self._rated(
            replace(blank, value=value, interval=interval, reason=shortfall(scores, personas))
        )

    def _pairs(
        self, name: str, other: ComparedAnswers, least: float
    ) -> tuple[Floats, Floats, Ints]:
        """The two scores of the units that have both, and their personas."""
        is_form = name in criteria.RELIABILITY
        _, here, there = np.intersect1d(self.plain.units, other.answers.units, return_indices=True)
        x = self.plain.scores(self.scale, least=least)[here]
        y = other.answers.scores(self.scale if is_form else other.scale, least=least)[there]
        both = np.isfinite(x + y)
        x, y = x[both], y[both] * (-1 if other.reverse else 1)
        return x, y, self.plain.personas[here][both]

    def _correlation(self, name: str, other: ComparedAnswers, least: float) -> Criterion:
        x, y, personas = self._pairs(name, other, least)
        found = self._counted(name, personas)
        if found.reason:
            return found
        flat = constant(np.column_stack([x, y]))
        if name in criteria.RELIABILITY:
            points = float((y - x).mean())
            in_sds = None if flat[0] else points / float(x.std(ddof=1))
            too_few = shortfall((y - x)[:, None], personas)
            interval = None if too_few else mean_interval(y - x, personas)
            interval = interval and widened(points, interval, self.plain.widening, np.inf)
            found = replace(found, shift=Shift(points, interval, in_sds))
        if flat.any():
            whose = "the scores" if flat[0] else f"the scores on {other.answers.name}"
            return _unvarying(found, whose)
        return self._rated(correlated(found, x, y, personas))

    def _rated(self, found: Criterion) -> Criterion:
        value = found.value or 0
        interval = found.interval and widened(value, found.interval, self.plain.widening)
        found = replace(found, interval=interval, rating=rating(found.name, value))
        return self.protocol.judge(found)


def widened(
    value: float, interval: tuple[float, float], factor: float, most: float = 1
) -> tuple[float, float]:
    if factor == 1:
        return interval
    low, high = (value + factor * (end - value) for end in interval)
    return low, min(high, most)


def correlated(blank: Criterion, x: Floats, y: Floats, personas: Ints) -> Criterion:
    return replace(
        blank,
        value=float(np.corrcoef(x, y)[0, 1]),
        interval=correlation_interval(x, y, personas),
        reason=shortfall(np.column_stack([x, y]), personas),
    )


def counted(blank: Criterion, personas: Ints) -> Criterion:
    n, least = len(np.unique(personas)), criteria.MIN_PERSONAS
    few = f"{n} persona{'s' * (n != 1)} with answers, and it takes {least}"
    return replace(blank, n=n, reason=few if n < least else None)


def shortfall(scores: Floats, personas: Ints) -> str | None:
    """How many personas an interval would take, where these are too few for their `scores`."""
    worth, needed = round(effective_count(personas)), personas_needed(scores, FOR_RELIABILITY)
    if worth >= needed:
        return None
    if len(np.unique(personas)) >= needed:
        return f"an interval takes {needed} personas, and these unequal ones are worth {worth}"
    return f"with answers this skewed, an interval takes {needed} personas"


def _unvarying(blank: Criterion, what: str) -> Criterion:
    return replace(blank, outcome="failed", reason=f"{what} do not vary between personas")
