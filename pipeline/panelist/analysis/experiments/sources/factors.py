"""Which of a design's factors enter an outcome's model, besides those that a user names."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from panelist.analysis.experiments.sources.outcome import PROFILE, TASK, WAVE, OutcomeRows
from panelist.analysis.samples.columns import divide_alike
from panelist.analysis.samples.units import level_codes
from panelist.errors import listed
from panelist.stats.experiments.factorial import (
    MOST_COLUMNS,
    FactorTerm,
    are_associated,
    restricted_pairs,
)

MAX_LEVELS = 100


def default_factors(outcome: OutcomeRows, held: Collection[str]) -> tuple[OutcomeRows, list[str]]:
    """The source's own and the wave, without those that are `held` or cannot be estimated."""
    design = outcome.design
    own = dict.fromkeys([*outcome.factors, *([WAVE] if WAVE in design else [])])
    factors = [n for n in own if n not in (*held, *outcome.moderators) and varies(design[n])]
    if many := [name for name in factors if design[name].n_unique() > MAX_LEVELS]:
        note = f"These have over {MAX_LEVELS} levels, and are left out: {listed(many)}."
        outcome, factors = _noted(outcome, note), [name for name in factors if name not in many]
    return _without_idle_draws(outcome, factors)


def without_later_draws(
    outcome: OutcomeRows, factors: list[str], are_named: bool
) -> tuple[OutcomeRows, list[str]]:
    """A draw cannot affect what was asked before it. Only who asks for just that gets a test."""
    if not (later := [name for name in factors if name in outcome.later]):
        return outcome, factors
    kept = [name for name in factors if name not in later]
    said = f"{outcome.name} was asked before the draw of {listed(later)}"
    if outcome.is_named and (are_named or not kept):
        return _noted(
            outcome, f"{said}, so a difference shows chance or loss, and no effect."
        ), factors
    return _noted(outcome, f"{said}, which is left out of its model."), kept


def default_moderators(
    outcome: OutcomeRows, factors: list[str], held: Collection[str]
) -> tuple[OutcomeRows, list[str]]:
    """The conditions of a forced choice, or else its waves."""
    design = outcome.design
    found = [n for n in outcome.moderators if n in design and n not in held and varies(design[n])]
    found = [name for name in found if not design[name].has_nulls()]
    found = [name for name in found if name != WAVE] or found
    ours, theirs = (sum(design[name].n_unique() for name in own) for own in (factors, found))
    # Where an exclusion ties two of them, one's interactions would pass for the other's.
    are_tied = any(len({*own} & {*found}) > 1 for own in outcome.restricted)
    if ours * theirs <= MOST_COLUMNS and not are_tied:
        return outcome, found
    note = f"To see whether the effects depend on {listed(found)}, name them in `by=`."
    return _noted(outcome, note), []


def with_tied(
    outcome: OutcomeRows, factors: list[str], held: Collection[str]
) -> tuple[OutcomeRows, list[str]]:
    """The factors, and those that the design ties to them, whose effects they would take on."""
    design, found = outcome.design, list(factors)
    for name in found:  # It grows meanwhile.
        declared = [n for own in outcome.restricted if name in own for n in own]
        found += [
            other
            for other in dict.fromkeys([*declared, *outcome.factors])
            if other in design and other not in (*found, *held, *outcome.later)
            if varies(design[other])
            if other in declared or _are_tied(outcome, name, other)
        ]
    if added := found[len(factors) :]:
        note = f"The design ties {listed(added)} to the factors named, so that is in the model too."
        outcome = _noted(outcome, note)
    # In a table that names no factors, such a column could as well be a result of the treatment.
    texts = () if outcome.factors else design.select(pl.col(pl.String, pl.Categorical)).columns
    free = [n for n in texts if n not in (*found, *held, outcome.name.partition("=")[0])]
    if maybe := [n for n in free if any(_are_tied(outcome, name, n) for name in found)]:
        outcome = _noted(
            outcome,
            f"Some levels of the factors never occur with some of {listed(maybe)}. If that was "
            "also assigned, add it to `factor=`, or else its effect passes for theirs.",
        )
    return outcome, found


def _are_tied(outcome: OutcomeRows, one: str, other: str) -> bool:
    """Whether two columns are partly crossed. One that is nested in the other only regroups it."""
    pair = outcome.design.select(one, other)
    if any(c.dtype.is_nested() or c.has_nulls() or c.n_unique() > MAX_LEVELS for c in pair):
        return False
    a, b = (FactorTerm(level_codes(c) - 1, c.n_unique()) for c in pair)
    if a.crossed(b).occupied().size == max(a.size, b.size):
        return False
    # Weights, or an exclusion of three attributes, tie profiles' attributes with no empty pair.
    are_drawn = {TASK, PROFILE} <= set(outcome.design.columns) and other in outcome.factors
    return bool(restricted_pairs([a, b])) or (are_drawn and are_associated(a, b))


def _without_idle_draws(outcome: OutcomeRows, factors: list[str]) -> tuple[OutcomeRows, list[str]]:
    """A flow records draws that would leave no effect to estimate, were they all in one model.

    One may be made in a single branch, decide who is asked, or repeat another under a second name.
    """
    draws = outcome.instrument.recorded if outcome.instrument else {}
    if not (drawn := [name for name in factors if name in draws]):
        return outcome, factors
    asked = outcome.design.select(factors).filter(outcome.lost | ~np.isnan(outcome.values))
    kept = [name for name in factors if name not in drawn]
    for name in sorted(drawn, key=lambda name: asked[name].dtype.is_numeric()):
        if varies(asked[name]) and not asked[name].null_count():
            kept += [name] * (not any(divide_alike(asked, name, other) for other in kept))
    if not kept or not (idle := [name for name in drawn if name not in kept]):
        return outcome, factors
    note = (
        f"These draws are left out, as among those who were asked they are not made for all, do "
        f"not vary, or repeat another factor: {listed(idle)}."
    )
    return _noted(outcome, note), [n for n in factors if n in kept]


def varies(values: pl.Series) -> bool:
    return values.drop_nulls().n_unique() > 1


def _noted(outcome: OutcomeRows, note: str) -> OutcomeRows:
    return replace(outcome, warnings=(*outcome.warnings, note))
