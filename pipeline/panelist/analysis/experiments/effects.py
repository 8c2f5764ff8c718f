"""The effects of an experiment's factors, with errors that fit its design."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite
from typing import Any, get_args

from panelist.analysis.experiments.attrition import uneven_selection
from panelist.analysis.experiments.benchmarks import with_benchmarks
from panelist.analysis.experiments.estimation import estimate
from panelist.analysis.experiments.humans import HumanExperiment, beside_humans
from panelist.analysis.experiments.results import Effects
from panelist.analysis.experiments.sources.groups import (
    ModelChoice,
    Observations,
    observations,
)
from panelist.analysis.experiments.sources.read import read_outcomes
from panelist.analysis.humans.subgroups import Levels
from panelist.analysis.result import Results
from panelist.analysis.samples.columns import Columns, names
from panelist.analysis.samples.source import InstrumentLike, Pooled, Source, opened
from panelist.analysis.samples.weights import TargetsLike, TrimLike, WeightsLike
from panelist.errors import InputError, check_choice
from panelist.files.tables.read import TableSource
from panelist.stats.inference.multiplicity import Correction, adjusted


def effects(
    source: Source,
    *,
    outcome: Columns = (),
    factor: Columns = (),
    reference: Mapping[str, Any] | None = None,
    cluster: str | None = None,
    weights: WeightsLike = None,
    rake: TargetsLike = None,
    trim: TrimLike = None,
    covariates: Columns = (),
    interactions: bool = False,
    correction: Correction = "holm",
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    scale: str | Sequence[float] | None = None,
    human: Source | None = None,
    human_where: str | None = None,
    human_columns: Mapping[str, str] | None = None,
    human_levels: Levels | None = None,
    human_weights: str | None = None,
    benchmarks: TableSource | None = None,
    benchmark_model: str | None = None,
) -> Results[Effects]:
    """Each level's effect against its factor's `reference`, for each outcome and group.

    An outcome is a subscale, an item, a table's column, or the share of an option, as in
    "mode=Bus". One additive least-squares model gives the effects, with CR2 errors clustered by
    persona or by `cluster`. `p_adjusted` allows for all the effects in the results, and for all the
    interactions apart from them. `human` sets people's effects beside these. `benchmarks` holds
    earlier predicted and human effects, from which these are shrunken. `scale` gives the ends of
    an outcome that no instrument describes. `rake` and `trim` weight a dataset, as for `topline`.
    """
    check_choice("correction", correction, get_args(Correction))
    if benchmark_model and benchmarks is None:
        raise InputError("`benchmark_model=` needs `benchmarks=`.")
    humans = human_experiment(human, human_where, human_columns, human_levels, human_weights)
    choice = ModelChoice(
        factors=names(factor),
        reference=reference or {},
        cluster=cluster,
        weights=weights,
        rake=rake,
        trim=trim,
        covariates=names(covariates),
        by=names(by),
        waves_apart=benchmarks is not None,
    )
    groups = read_groups(source, names(outcome), instrument, where, choice, scale)
    results = [estimate(rows, interactions=interactions) for rows in groups]
    if humans:
        results = [beside_humans(r, rows, humans) for r, rows in zip(results, groups, strict=True)]
    if benchmarks is not None:
        results = with_benchmarks(results, groups, benchmarks, benchmark_model)
    return Results(corrected(results, correction))


def read_groups(
    source: Source,
    wanted: Sequence[str],
    instrument: InstrumentLike,
    where: str | None,
    choice: ModelChoice,
    scale: str | Sequence[float] | None = None,
) -> list[Observations]:
    choice = replace(choice, pooled=isinstance(opened(source), Pooled))
    outcomes = read_outcomes(
        source, [*dict.fromkeys(wanted)], instrument, where, choice, _ends(scale)
    )
    apart = len({one.instrument.name for one in outcomes if one.instrument}) > 1
    groups = (rows for one in outcomes for rows in observations(one, choice, apart=apart))
    return [replace(rows, warnings=[*rows.warnings, *uneven_selection(rows)]) for rows in groups]


def human_experiment(
    human: Source | None,
    where: str | None,
    columns: Mapping[str, str] | None,
    levels: Levels | None,
    weights: str | None,
) -> HumanExperiment | None:
    if human is not None:
        return HumanExperiment(human, where, columns or {}, levels or {}, weights)
    if where or columns or levels or weights:
        raise InputError(
            "`human_where=`, `human_columns=`, `human_levels=` and `human_weights=` need `human=`."
        )
    return None


def corrected(results: Sequence[Effects], correction: Correction) -> list[Effects]:
    """With p adjusted over all the effects, and over all the interactions."""
    found = [replace(result, correction=correction) for result in results]
    for family in ("effects", "interactions"):
        p = iter(adjusted([one.p for r in found for one in getattr(r, family)], correction))
        for i, result in enumerate(found):
            own: Any = tuple(replace(one, p_adjusted=next(p)) for one in getattr(result, family))
            found[i] = replace(result, **{family: own})
    return found


def _ends(scale: str | Sequence[float] | None) -> tuple[float, float] | None:
    if scale is None:
        return None
    try:
        low, high = map(float, names(scale) if isinstance(scale, str) else scale)
    except (TypeError, ValueError):
        low = high = 0
    if not (low < high and isfinite(high - low)):
        raise InputError('Give the lowest and the highest possible value, as in `scale="1,7"`.')
    return low, high
