"""Partial invariance: the items that differ between groups, and the factor means without them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, roots_hermitenorm, stdtr, stdtrit

from panelist.errors import EstimationError, InputError, listed
from panelist.stats.arrays import Floats, Ints
from panelist.stats.factor.confirmatory.comparison.invariance import InvarianceStep, step_of
from panelist.stats.factor.confirmatory.comparison.score_tests import ScoreTests, score_tests
from panelist.stats.factor.confirmatory.estimate import Solution, invert, solve
from panelist.stats.factor.confirmatory.fit import MAX_CATEGORIES, CfaData, CfaFit
from panelist.stats.factor.confirmatory.model.layout import FactorModel, ParameterLayout
from panelist.stats.factor.confirmatory.parameters import delta_method

ALPHA = 0.05


@dataclass(frozen=True)
class Freed:
    """A `parameter` of an `item` that was found to differ between the groups.

    It is the item's "loading" on `factor`, its "intercept" or its inner "thresholds". `chisq` is
    the score test of holding it equal again, with all the other freed parameters still free.
    `p_adjusted` is that test's p value times the number of parameters that the search tried.
    """

    item: str
    parameter: str
    factor: str | None
    chisq: float
    df: int
    p_adjusted: float


@dataclass(frozen=True)
class ItemDifference:
    """How differently the `compared` group answers an item, at the same level of the factors.

    Both figures are differences from the reference group's expected answer, in the item's pooled
    standard deviations. `dmacs` is their root mean square over the group (Nye & Drasgow, 2011).
    `signed` is their mean, which is positive where this group scores higher.
    """

    item: str
    compared: str
    dmacs: float
    signed: float


@dataclass(frozen=True)
class LatentMean:
    """How far the `compared` group's mean on a `factor` lies above the reference group's.

    The `difference` has its 95% interval and its test, and `sd` is this group's own standard
    deviation. The unit is the reference group's standard deviation.
    """

    factor: str
    compared: str
    difference: float
    se: float
    low: float
    high: float
    p: float
    sd: float


@dataclass(frozen=True)
class PartialInvariance:
    """`step` sets the final model against the configural one. `unanchored` are the factors with too
    few equal items to tell which differ, and they have no `means`."""

    fit: CfaFit
    step: InvarianceStep
    freed: tuple[Freed, ...]
    differing: tuple[ItemDifference, ...]
    unanchored: tuple[str, ...]
    means: tuple[LatentMean, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class _Constraint:
    item: str
    parameter: str
    factor: str | None
    places: tuple[int, ...]

    def cells(self, groups: int) -> Ints:
        return np.array([(row, place) for row in range(1, groups) for place in self.places])


def partial_invariance(configural: CfaFit, scalar: CfaFit) -> PartialInvariance:
    """Free the scalar model's worst equality, fit again, and go on while any is significant.

    Every test is at 5% over the number of equalities, so that equal groups lose one in at most 5%
    of studies. In R, `lavaan::lavTestScore` and `cfa(group.partial = ...)`, in a loop.
    """
    data, start = scalar.data, scalar.inference.solution
    members = data.layout.membership
    alone = members[members.sum(axis=1) == 1].any(axis=0)
    if (shared := members.any(axis=0) & ~alone).any():
        raise EstimationError(
            f"Every item of {listed(np.array(data.layout.factors)[shared])} has another factor "
            "too, so a difference in one item can pass for differences in the factors' means.",
            "Search in a model without general or method factors.",
        )
    solution, freed, stuck = _search(data, start)
    equal = _equal_as_ordinal(data) if freed or stuck else set()
    if spurious := list(dict.fromkeys(one.item for one in [*freed, *stuck] if one.item in equal)):
        solution, freed, stuck = _search(data, start, equal)
    fit = data.fit_of(solution, plain=data.data.model.plain) if freed else scalar
    step = step_of("partial", fit, configural)
    unanchored = _unanchored(data, solution.model, [*freed, *stuck])
    notes = [f"Partial model: {note}" for note in fit.warnings] if freed else []
    if spurious:
        notes.append(
            f"These items are held equal, as they differ only if answers are taken for continuous: "
            f"{listed(spurious)}. A floor or a ceiling does that where groups lie far apart, and "
            '`estimator="WLSMV"` then compares the means better.'
        )
    if unanchored:
        notes.append(
            f"Half or more of the items of {listed(unanchored)} differ, or under 2 are equal. "
            "Which of them differ is then not established, and nor are the means: the sizes are "
            "relative to the items that agree best."
        )
    sound = step.holds(data.ordinal) and not stuck
    if not sound:
        notes.append(
            "No factor means are compared: the partial model "
            + (
                "is inadmissible."
                if not fit.admissible
                else "still fits worse than the configural."
            )
        )
    items = dict.fromkeys(one.item for one in freed if one.item in fit.items)
    return PartialInvariance(
        fit=fit,
        step=step,
        freed=tuple(freed.values()),
        differing=tuple(row for item in items for row in _differences(fit, item) if fit.admissible),
        unanchored=unanchored,
        means=tuple(row for row in _means(fit) if sound and row.factor not in unanchored),
        warnings=tuple(notes),
    )


def _equal_as_ordinal(data: CfaData) -> set[str]:
    """The items that the same search finds equal under WLSMV; none where it cannot tell.

    An item's mean answer bends at the ends of its scale. Groups at different levels of the factor
    see different parts of that curve, so one and the same item has another straight line in each.
    """
    groups, labels = data.data.groups, data.clustering.labels if data.clustering else None
    if data.ordinal or any(np.isnan(own).any(axis=1).mean() > 0.5 for own in groups.values()):
        return set()
    for answers in np.vstack(list(groups.values())).T:
        if len(np.unique(answers[~np.isnan(answers)])) >= MAX_CATEGORIES:
            return set()
    try:
        ordinal = CfaData(groups, data.data.model, data.data.items, "WLSMV", clusters=labels)
        solution, freed, stuck = _search(ordinal, solve(ordinal.model("scalar"), ordinal.moments))
    except (EstimationError, InputError):  # Written syntax may not suit ordinal items.
        return set()
    differ = [*freed, *stuck]
    doubtful = _unanchored(ordinal, solution.model, differ)
    unsure = (item for factor in doubtful for item in data.data.model.items_of(factor))
    return set(ordinal.data.items) - {one.item for one in differ} - set(unsure)


def _search(
    data: CfaData, scalar: Solution, equal: Collection[str] = ()
) -> tuple[Solution, dict[_Constraint, Freed], list[_Constraint]]:
    """The last solution, what it frees, and what differs but has no solution when it is freed.

    The items that are known to be `equal` stay so.
    """
    every, groups = _constraints(scalar.model), len(data.moments)

    def fitted(free: Sequence[_Constraint], near: Solution) -> Solution:
        model = scalar.model.released([place for one in free for place in one.places])
        found = solve(model, data.moments, near.values)
        invert(found.information)
        return found

    def tested(at: Solution, chosen: Sequence[_Constraint]) -> ScoreTests:
        return score_tests(data, at.model, at.values, [one.cells(groups) for one in chosen])

    def result(one: _Constraint, tests: ScoreTests, at: int) -> Freed:
        numbers = float(tests.chisq[at]), int(tests.df[at]), float(tests.p[at]) * len(every)
        return Freed(one.item, one.parameter, one.factor, *numbers)

    solution, freed, stuck = scalar, dict[_Constraint, Freed](), list[_Constraint]()
    candidates = [one for one in every if one.item not in equal]
    while left := [one for one in candidates if one not in freed and one not in stuck]:
        tests = tested(solution, left)
        if not (significant := tests.p * len(every) < ALPHA).any():
            break
        # A robust statistic levels off near the number of clusters, so the index ranks them.
        # Rounding lets an intercept go before a loading that would do just the same.
        worst = int(np.where(significant, np.round(tests.index - tests.df, 4), -np.inf).argmax())
        try:
            solution = fitted([*freed, left[worst]], solution)
            freed[left[worst]] = result(left[worst], tests, worst)
        except EstimationError:
            stuck.append(left[worst])
    # Items that differ make others seem to, so each is tested again once the rest are free.
    for one in list(freed) if len(freed) > 1 else ():
        try:
            stricter = fitted([other for other in freed if other != one], solution)
        except EstimationError:
            continue
        if (again := result(one, tested(stricter, [one]), 0)).p_adjusted >= ALPHA:
            solution = stricter
            del freed[one]
        elif again.p_adjusted < ALPHA:
            freed[one] = again
    return solution, freed, stuck


def _constraints(model: FactorModel) -> list[_Constraint]:
    """The items' parameters that are equal in all groups, but for those given by design."""
    layout, found = model.layout, []
    equal = ((model.free == model.free[0]) & (model.fixed == model.fixed[0])).all(axis=0)
    for at, item in enumerate(layout.items):
        found.append(_Constraint(item, "intercept", None, (layout.intercepts.start + at,)))
        # Two thresholds set the origin and the unit of the item's latent response.
        inner = np.flatnonzero(layout.cut_items == at)[1:-1] + layout.cuts.start
        found += [_Constraint(item, "thresholds", None, tuple(inner.tolist()))] * bool(len(inner))
    given = model.fixed[0, layout.loadings] != 0
    marker = given & (np.bincount(layout.factor, given, layout.k) == 1)[layout.factor]
    for place in np.flatnonzero(marker | (model.free[0, layout.loadings] >= 0)).tolist():
        factor, _, item = layout.names[place]
        found.append(_Constraint(item, "loading", factor, (place,)))
    return [one for one in found if equal[list(one.places)].all()]


def _unanchored(data: CfaData, model: FactorModel, differ: list[_Constraint]) -> tuple[str, ...]:
    """The search takes the largest set of items that agree for the equal ones. That holds only
    where they are a majority, in loadings and in intercepts, and at least 2 are equal in both."""
    layout, weak = model.layout, []
    equal = ((model.free == model.free[0]) & (model.fixed == model.fixed[0])).all(axis=0)
    for one in differ:
        equal[list(one.places)] = False
    for factor, name in enumerate(layout.factors):
        places = np.flatnonzero((layout.factor == factor) & layout.of_items)
        loadings, intercepts = equal[places], equal[layout.intercepts][layout.indicator[places]]
        count = len(places) + len(set(data.written.items_of(name)) & set(data.data.untested))
        majority = 2 * min(loadings.sum(), intercepts.sum()) > count
        weak.append(bool(count) and not (majority and (loadings & intercepts).sum() >= 2))
    # Factors that share an item share its doubt.
    doubtful = layout.membership.T @ layout.membership @ np.array(weak) > 0
    return tuple(np.array(layout.factors)[doubtful].tolist())


def _differences(fit: CfaFit, item: str) -> list[ItemDifference]:
    solution, at, found = fit.inference.solution, fit.items.index(item), []
    layout, first = solution.model.layout, solution.values[0]
    nodes, weights = roots_hermitenorm(31)
    grid = np.reshape(np.meshgrid(nodes, nodes), (2, -1))
    weights = np.outer(weights, weights).ravel() / weights.sum() ** 2
    variances = [_answer_variance(layout, moments, at) for moments in fit.data.moments]
    for row, (label, own) in list(enumerate(fit.groups.items()))[1:]:
        values = solution.values[row]
        # The two groups' predictions are jointly normal over this group's factor scores.
        loadings = np.array([layout.item_loadings(one)[at] for one in (first, values)])
        centre = loadings @ layout.factor_means(values)
        centre += [first[layout.intercepts][at], values[layout.intercepts][at]]
        spread, axes = np.linalg.eigh(loadings @ layout.factor_covariances(values) @ loadings.T)
        expected = centre[:, None] + axes * np.sqrt(np.maximum(spread, 0)) @ grid
        if layout.cut_items is not None:
            cuts = np.array([one[layout.cuts][layout.cut_items == at] for one in (first, values)])
            noise = np.sqrt(max(own.residual_variances[at], 1e-12))
            expected = ndtr((expected[:, None] - cuts[:, :, None]) / noise).sum(axis=1)
        pooled = np.average([variances[0], variances[row]], weights=[fit.estimates.n, own.n])
        gaps = (expected[1] - expected[0]) / np.sqrt(pooled)
        size, signed = float(np.sqrt(weights @ gaps**2)), float(weights @ gaps)
        found.append(ItemDifference(item, label, size, signed))
    return found


def _answer_variance(layout: ParameterLayout, moments: Any, at: int) -> float:
    """An ordinal item's categories count 0, 1, 2, …."""
    if layout.cut_items is None:
        return float(moments.matrix[at, at])
    below = ndtr(moments.vector[layout.cut_items == at])
    return float((np.minimum.outer(below, below) - np.outer(below, below)).sum())


def _means(fit: CfaFit) -> list[LatentMean]:
    model, found = fit.inference.solution.model, []
    layout = model.layout

    def standardised(first: Any, other: Any) -> Any:
        sd = np.sqrt(np.diagonal(layout.factor_covariances(first), axis1=-2, axis2=-1))
        return (layout.factor_means(other) - layout.factor_means(first)) / sd

    for row, (label, own) in list(enumerate(fit.groups.items()))[1:] if fit.admissible else ():
        gap = delta_method(fit.inference, [0, row], standardised, min(own.n, fit.estimates.n))
        free = model.free[:, layout.means]
        for at in np.flatnonzero(free[row] != free[0]):
            value, se, df = gap.values[at], gap.se[at], gap.df[at]
            reach, p = stdtrit(df, 1 - ALPHA / 2) * se, 2 * stdtr(df, -abs(value / se))
            sd = np.sqrt(own.factor_variances[at] / fit.estimates.factor_variances[at])
            numbers: Floats = np.array([value, se, value - reach, value + reach, p, sd])
            found.append(LatentMean(layout.factors[at], label, *numbers.tolist()))
    return found
