"""One group's effects, marginal means and interactions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np

from panelist.analysis.experiments.attrition import despite_attrition
from panelist.analysis.experiments.results import (
    ALPHA,
    Effect,
    Effects,
    InteractionEffect,
    MarginalMean,
    PositionShare,
    TestedEstimate,
    figures_of,
)
from panelist.analysis.experiments.sources.groups import Observations
from panelist.analysis.experiments.sources.outcome import WAVE
from panelist.analysis.result import plain
from panelist.analysis.samples.units import level_codes
from panelist.errors import EstimationError, InputError, listed
from panelist.stats.arrays import Floats
from panelist.stats.experiments.factorial import (
    FactorialModel,
    FactorTerm,
    against,
    cells_of,
    level_means,
    linked,
    restricted_pairs,
    within_strata,
)
from panelist.stats.inference.multiplicity import adjusted

# Below this, t intervals lean on normal errors and equal variances (Tipton, 2015).
_FEW_DF = 4
MAX_INTERACTIONS = 2000
EMPTY, ALIASED, UNTESTED, STRATA = "empty", "aliased", "no error", "within strata"


def estimate(asked: Observations, *, interactions: bool = False) -> Effects:
    """The result, with p not yet adjusted."""
    seen = asked.keep(~np.isnan(asked.y))
    outcome, y = asked.outcome, seen.y
    result = Effects(
        group=asked.group,
        n=len(y),
        outcome=outcome.name,
        wording=outcome.wording,
        scale=outcome.ends,
        scope=asked.scope,
        cluster=asked.cluster,
        clusters=len(np.unique(seen.model.clusters)),
        weights=asked.weights,
        covariates=tuple(asked.covariates),
        is_share=bool(np.isin(y, (0, 1)).all()) and outcome.ends == (0, 1),
    )
    if not len(y):
        return replace(result, warnings=(*asked.warnings, "Nobody here has this outcome."))
    try:
        effects, restricted, warnings = _effects(asked, seen)
        crossed = tuple(_interactions(asked, seen, interactions))
        means = tuple(_marginal_means(asked, seen))
    except EstimationError as error:
        return replace(result, warnings=(*asked.warnings, str(error)))
    result = replace(
        result,
        effects=tuple(effects),
        marginal_means=means,
        interactions=crossed,
        restricted=restricted,
        position_bias=tuple(_position_bias(seen)) if result.is_share else (),
        sd=seen.model.residual_sd(y),
    )
    return replace(result, warnings=(*asked.warnings, *warnings, *_warnings(result, asked)))


def _main_contrasts(rows: Observations) -> Floats:
    own = (against(f.reference, len(f.levels)) for f in rows.factors)
    return np.vstack([rows.model.placed(j, contrasts) for j, contrasts in enumerate(own)])


def _effects(
    asked: Observations, seen: Observations
) -> tuple[list[Effect], tuple[tuple[str, ...], ...], list[str]]:
    """The additive model's effects, or those within strata where a restricted design needs them."""
    names, terms = [f.name for f in seen.factors], seen.model.terms[: len(seen.factors)]
    labels = [(j, level) for j, f in enumerate(seen.factors) for level in f.others]
    declared = [[names.index(n) for n in own if n in names] for own in asked.outcome.restricted]
    groups = linked([*declared, *restricted_pairs(asked.model.terms[: len(names)])], len(names))
    model, contrasts = asked.model, _main_contrasts(asked)
    figures, warnings = figures_of(seen.model.tests(seen.y, contrasts)), []
    tied = [i for i, (j, _) in enumerate(labels) if any(j in group for group in groups)]
    extra: dict[int, dict[str, Any]] = {}
    if groups:
        which = "; ".join(" and ".join(names[j] for j in group) for group in groups)
        said = f"Some combinations of levels never occur ({which})."
        fuller, strata = _stratified(seen, groups)
        # The additive estimate is a contrast of the fuller model too, so the gap can be tested.
        gaps = strata - contrasts @ seen.model.coefficients_of(fuller.columns)
        gaps[np.abs(gaps) < 1e-9] = 0
        both = figures_of(fuller.tests(seen.y, np.vstack([strata[tied], gaps[tied]])))
        p = adjusted([one["p"] for one in both[len(tied) :]])
        if any(len(own) > 1 for own in declared) or any(v is not None and v < ALPHA for v in p):
            figures = figures_of(fuller.tests(seen.y, strata))
            model, contrasts = _stratified(asked, groups)
            extra = {i: {"note": STRATA} for i in tied if figures[i]["p"] is not None}
            said += " Their effects are estimated within the strata that hold both levels."
        else:
            extra = {i: {"within_strata": TestedEstimate(**both[k])} for k, i in enumerate(tied)}
            said += (
                " Their effects are those of the additive model, which do not clearly differ from "
                "those within the strata that hold both levels, given beside them."
            )
        warnings.append(f"{said} Their marginal means are not comparable.")
    effects = []
    for i, ((j, level), own) in enumerate(zip(labels, figures, strict=True)):
        factor = seen.factors[j]
        counts = terms[j].totals()[[factor.levels.index(level), factor.reference]]
        fields: dict[str, Any] = {"note": _note(own, counts)} | own | extra.get(i, {})
        effects.append(Effect(factor=factor.name, level=level, reference=factor.baseline, **fields))
    effects, lost = despite_attrition(effects, asked, model, contrasts)
    return effects, tuple(tuple(names[j] for j in own) for own in groups), warnings + lost


def _stratified(rows: Observations, groups: list[list[int]]) -> tuple[FactorialModel, Floats]:
    """The model with each group's cells in place of its factors, and every effect's contrast."""
    old, cells = rows.model, [cells_of([rows.model.terms[j] for j in own]) for own in groups]
    free = [j for j in range(len(old.terms)) if not any(j in own for own in groups)]
    model, contrasts = replace(old, terms=[*cells, *(old.terms[j] for j in free)]), []
    for j, factor in enumerate(rows.factors):
        if j in free:
            place, own = len(cells) + free.index(j), against(factor.reference, len(factor.levels))
        else:
            place = next(k for k, group in enumerate(groups) if j in group)
            strata = cells_of([old.terms[k] for k in groups[place] if k != j])
            own = within_strata(old.terms[j], factor.reference, strata, cells[place], old.weights)
        contrasts.append(model.placed(place, own))
    return model, np.vstack(contrasts)


def _note(figures: dict[str, Any], counts: Floats) -> str | None:
    if figures["estimate"] is None:
        return ALIASED if counts.all() else EMPTY
    return UNTESTED if figures["se"] is None else None


def _marginal_means(asked: Observations, seen: Observations) -> Iterator[MarginalMean]:
    model = seen.model
    contrasts = np.vstack([model.adjusted(j) for j in range(len(seen.factors))])
    predicted = iter(plain(model.estimates(seen.y, contrasts)))
    for factor, term, whole in zip(seen.factors, model.terms, asked.model.terms, strict=False):
        figures = figures_of(level_means(seen.y, term, model.clusters, model.weights))
        for level, own, n, rows in zip(
            factor.levels, figures, term.totals(), whole.totals(), strict=True
        ):
            del own["p"]
            counts = {"n": int(n), "lost": int(rows - n)}
            yield MarginalMean(
                factor=factor.name, level=level, adjusted=next(predicted), **counts, **own
            )


def _interactions(
    asked: Observations, seen: Observations, every: bool
) -> Iterator[InteractionEffect]:
    """Each pair of factors, in the additive model plus that pair's cells.

    Those with the wave are always given, as they are the effects on change, and so are those of a
    factor with a moderator.
    """
    own_effects, asked, seen = len(seen.factors), asked.with_moderators(), seen.with_moderators()
    factors = seen.factors
    order = sorted(range(len(factors)), key=lambda j: factors[j].name == WAVE)
    pairs = [
        (a, b)
        for a, b in combinations(order, 2)
        if a < own_effects and (every or b >= own_effects or factors[b].name == WAVE)
    ]
    count = sum(len(factors[a].others) * len(factors[b].others) for a, b in pairs)
    if count > MAX_INTERACTIONS:
        raise InputError(
            f"These factors have {count:,} interactions; the limit is {MAX_INTERACTIONS:,}.",
            "Name fewer in `factor=`.",
        )

    def with_cells(model: FactorialModel, a: int, b: int) -> FactorialModel:
        rest = [term for j, term in enumerate(model.terms) if j not in (a, b)]
        return replace(model, terms=[model.terms[a].crossed(model.terms[b]), *rest])

    for a, b in pairs:
        first, second, model = factors[a], factors[b], with_cells(seen.model, a, b)
        cells = np.kron(*(against(f.reference, len(f.levels)) for f in (first, second)))
        contrasts, counts = model.placed(0, cells.astype(float)), model.terms[0].totals()
        figures = figures_of(model.tests(seen.y, contrasts))
        found = [
            InteractionEffect(
                factor=first.name,
                level=level,
                reference=first.baseline,
                moderator=second.name,
                moderator_level=at,
                moderator_reference=second.baseline,
                note=_note(own, counts[used != 0]),
                **own,
            )
            for (level, at), own, used in zip(
                product(first.others, second.others), figures, cells, strict=True
            )
        ]
        yield from despite_attrition(found, asked, with_cells(asked.model, a, b), contrasts)[0]


def _position_bias(seen: Observations) -> Iterator[PositionShare]:
    """Each position's share of a forced choice, against an equal share."""
    if seen.positions is None or seen.positions.has_nulls():
        return
    positions = seen.positions.unique().sort().to_list()
    k, model = len(positions), seen.model
    term = FactorTerm(level_codes(seen.positions) - 1, k)
    if not 1 < k <= 10 or np.ptp(term.totals()) or seen.y.sum() * k != len(seen.y):
        return
    tests = level_means(seen.y, term, model.clusters, model.weights)
    p = plain(tests._replace(estimate=tests.estimate - 1 / k).p)
    corrected = p if k == 2 else adjusted(p)  # Two positions make one test.
    for position, own, one, other in zip(positions, figures_of(tests), p, corrected, strict=True):
        yield PositionShare(profile=position, chance=1 / k, p_adjusted=other, **own | {"p": one})


def _warnings(result: Effects, asked: Observations) -> list[str]:
    every: Sequence[Effect] = (*result.effects, *result.interactions)
    unit = "persona" if result.cluster == "persona_id" else "cluster"
    lines = {
        EMPTY: "These have no estimate, as a level or a cell that they compare has no answers",
        ALIASED: "These have no estimate, as they cannot be told from another factor or covariate",
        UNTESTED: f"These have no error and no p, as they rest on a single {unit}, or nothing "
        "varies around them",
    }
    found = [
        f"{line}: {_names(own)}."
        for note, line in lines.items()
        if (own := [one for one in every if one.note == note])
    ]
    if lost := len(asked.y) - result.n:
        found.append(f"{lost:,} of {len(asked.y):,} rows have no answer, and are left out.")
    if few := [one for one in every if one.df is not None and one.df < _FEW_DF]:
        found.append(
            f"These rest on so few {unit}s (df under {_FEW_DF}) that p is only rough: "
            f"{_names(few)}."
        )
    if len(asked.factors) > 1 and any(f.name == WAVE for f in asked.factors):
        found.append(
            "The other factors' effects are averages over the waves, also those before a "
            "treatment. Their effects on change are the interactions with the wave."
        )
    if len(asked.models) > 1 and "model" not in (f.name for f in asked.factors):
        found.append(f"The effects are averages over these models: {listed(asked.models)}.")
    return found


def _names(effects: Sequence[Effect], most: int = 8) -> str:
    more = f"; and {len(effects) - most:,} more" if len(effects) > most else ""
    return "; ".join(one.name for one in effects[:most]) + more
