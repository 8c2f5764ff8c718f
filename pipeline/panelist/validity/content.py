"""Whether answers follow what the items say, by three kinds of evidence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from panelist.stats.arrays import Floats, Ints
from panelist.stats.descriptive.item_content import (
    ItemProfile,
    discrimination_weights,
    weighted_correlations,
)
from panelist.stats.intervals.moment_intervals import mean_interval
from panelist.validity import criteria
from panelist.validity.answers import Answers, AuditSample
from panelist.validity.criteria import CONTENT, Criterion, by_interval, undecided
from panelist.validity.measures import constant, correlated, counted, shortfall

# A straight line leaves two items' worth of pattern in four, the least that has a correlation.
_LEAST_ITEMS = 4
_ALPHA = 0.025
_DECIDING_FIRST = ("passed", "not established", "failed")
# Correlations between two sets of item means: from which one may explain the other, and below
# which they have little in common.
_ALIKE, _UNRELATED = 0.5, 0.3


def content_responsiveness(sample: AuditSample, plain: Answers, scale: str | None) -> Criterion:
    """Reversed items can decide either way, and subscales in favour. Item means come last."""
    reversals, subscales = _reversed_items(plain, scale), _discrimination(plain)
    checks = [check for check in (reversals, subscales, _item_means(sample, plain)) if check]
    outcomes = {check.outcome for check in checks}
    if not checks:
        reason = f"it takes reversed items, subscales or {_LEAST_ITEMS} items"
        return undecided(CONTENT, reason)
    if reversals and reversals.outcome != "not established":
        deciding = reversals
    elif subscales and subscales.outcome == "passed":
        deciding = subscales
    elif reversals:
        deciding = reversals
    elif "passed" in outcomes and "failed" in outcomes:
        reason = "item means differ, but the subscales are not told apart"
        deciding = replace(undecided(CONTENT, reason), n=checks[0].n)
    else:
        deciding = min(checks, key=lambda check: _DECIDING_FIRST.index(check.outcome))
    return replace(deciding, name=CONTENT, checks=tuple(checks))


def _whole(forms: Sequence[Answers]) -> tuple[list[Floats], Ints]:
    """Each form's answers as given, in the units that have every item, and their personas."""
    means = [form.as_answered().item_means(None) for form in forms]
    whole = [
        form.units[np.isfinite(own).all(axis=1)] for form, own in zip(forms, means, strict=True)
    ]
    units = whole[0]
    for others in whole[1:]:
        units = np.intersect1d(units, others)
    rows = [np.searchsorted(form.units, units) for form in forms]
    return [own[at] for own, at in zip(means, rows, strict=True)], forms[0].personas[rows[0]]


def _reversed_items(plain: Answers, scale: str | None) -> Criterion | None:
    """Keyed, the reversed items must rise with the others: in this scale, or else in any."""
    mixed = {k: own for k, own in plain.subscales.items() if len(set(plain.reverse[own])) == 2}
    scales = [mixed[scale]] if scale in mixed else list(mixed.values())
    if not scales:
        return None
    columns = np.concatenate(scales)
    halves = {str(key): columns[plain.reverse[columns] == key].tolist() for key in (False, True)}
    x, y = map(replace(plain, subscales=halves).scores, halves)
    both = np.isfinite(x + y)
    x, y, personas = x[both], y[both], plain.personas[both]
    found = counted(undecided("reversed_items"), personas)
    if found.reason or constant(np.column_stack([x, y])).any():
        return replace(found, reason=found.reason or "the answers do not vary between personas")
    return by_interval(correlated(found, x, y, personas))


def _discrimination(plain: Answers) -> Criterion | None:
    if len(plain.subscales) < 2:
        return None
    (scores,), personas = _whole([plain])
    found = counted(undecided("subscale_discrimination"), personas)
    if found.reason:
        return found
    subscale = np.zeros(len(plain.items), int)
    for number, columns in enumerate(plain.subscales.values()):
        subscale[columns] = number
    varies = ~constant(scores)
    if (weights := discrimination_weights(subscale[varies], plain.reverse[varies])) is None:
        return None
    values = weighted_correlations(scores[:, varies], weights)
    found = replace(found, value=float(values.mean()), reason=shortfall(scores, personas))
    found = by_interval(replace(found, interval=mean_interval(values, personas)))
    if found.interval and found.interval[0] <= 0 and found.interval[1] < criteria.DISCRIMINATION[1]:
        return replace(found, outcome="failed", reason="the subscales are not told apart")
    return found


def _item_means(sample: AuditSample, plain: Answers) -> Criterion | None:
    """Item means must differ, keep their pattern when reworded, and not owe it to their place."""
    if len(plain.items) < _LEAST_ITEMS:
        return None
    reworded = [other.answers for other in sample.compared.get("alternate_form", ())][:1]
    forms, personas = _whole([plain, *reworded])
    found = counted(undecided("item_means"), personas)
    if found.reason:
        return found
    found = _spread(found, ItemProfile.of(np.mean(forms, axis=0), personas))
    if found.outcome == "passed" and reworded:
        found = _after_rewording(found, *(ItemProfile.of(form, personas) for form in forms))
    if found.outcome == "passed":
        for other in sample.compared.get("convergent_validity", ()):
            found = _beyond_position(found, plain, other.answers)
    return found


def _spread(blank: Criterion, profile: ItemProfile) -> Criterion:
    found = replace(blank, value=profile.spread)
    if profile.chance_of_less(criteria.SPREAD[0]) > 1 - _ALPHA:
        return replace(found, outcome="passed")
    if profile.chance_of_less(criteria.SPREAD[1]) < _ALPHA:
        return replace(found, outcome="failed", reason="all items get much the same answers")
    reason = "more personas would show whether the item means differ"
    return replace(found, outcome="not established", reason=reason)


def _after_rewording(found: Criterion, plain: ItemProfile, reworded: ItemProfile) -> Criterion:
    r, p = plain.agreement(reworded)
    if p < _ALPHA:
        return found
    moved = _spread(found, ItemProfile(plain.residuals - reworded.residuals, plain.df))
    figure = f"the two wordings' item means correlate {r:.2f}"
    if r < _UNRELATED and moved.outcome == "passed":
        return replace(found, outcome="failed", reason=figure)
    reason = f"{figure}, which {plain.df + 2} items cannot tell from chance"
    return replace(found, outcome="not established", reason=reason)


def _beyond_position(found: Criterion, plain: Answers, other: Answers) -> Criterion:
    """A pattern that recurs in another instrument, place by place, does not come from content."""
    forms, personas = _whole([plain, other])
    items = min(form.shape[1] for form in forms)
    if items < _LEAST_ITEMS or counted(found, personas).reason:
        return found
    ours, theirs = (ItemProfile.of(form[:, :items], personas) for form in forms)
    if ours.agreement(theirs)[0] < _ALIKE or theirs.chance_of_less(0.001) < 1 - _ALPHA:
        return found
    rest = _spread(found, ours.apart_from(theirs))
    reason = f"the items in the same places in {other.name} have the same pattern of means"
    return found if rest.outcome == "passed" else replace(rest, reason=reason)
