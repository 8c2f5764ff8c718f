"""The effects of an experiment's factors, with errors that fit its design."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite
from typing import Any, get_args

from panelist.analysis.experiments.attrition import uneven_selection
from panelist.analysis.experiments.benchmarks import check_benchmarks, with_benchmarks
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
from panelist.errors import InputError, check_choice, listed
from panelist.files.tables.read import TableSource
from panelist.stats.inference.multiplicity import Correction, adjusted
from panelist.stats.parallel import serial_blas


@serial_blas()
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
    """Did the treatment move the outcome, and by how much?

    Each level of a factor is compared with that factor's reference level, with the other factors
    held constant. The estimates come from one additive least-squares model. Its standard errors
    count each persona once (CR2, Pustejovsky & Tipton, 2018). In R this is
    `estimatr::lm_robust(se_type = "CR2")`.

    - `outcome` names what was measured: subscales, items or a table's columns. "mode=Bus" is the
      share who chose the option Bus of the item mode. By default a dataset gives every subscale,
      and every other item that has numbers or options.
    - `factor` names the columns that hold the conditions. By default they are the study's own
      factors.
    - `reference` gives the level with which the others are compared, as in `{"frame": "gain"}`. By
      default it is a level with a name such as control, or else the first.
    - `cluster` names the column whose values are independent of each other, where those are not the
      personas.
    - `covariates` names further columns to hold constant, such as age. Never use one that the
      treatment could have changed.
    - `interactions` also estimates how each factor's effect depends on each other factor.
    - `correction` adjusts the p values for all the effects in the results, and separately for all
      the interactions. It is "holm", "bonferroni", "fdr" or "none".
    - `rake` and `trim` weight a dataset, as for `topline`. A plain table takes only `weights`.
    - `scale` gives the lowest and highest possible value of an outcome that no instrument
      describes, as in `(1, 7)`.
    - `human` has people's answers to the same experiment, whose effects are set beside these.
    - `benchmarks` is a table of earlier effects that both the model and people have shown, with the
      columns predicted, human, study and model. Models exaggerate, so each effect is then also
      given as shrunken to what people would be expected to show.
    - `benchmark_model` uses the benchmarks of the model with this name, in place of those of the
      model that answered.

    It returns an `Effects` for each outcome and group.
    """
    check_choice("correction", correction, get_args(Correction))
    check_benchmarks(benchmarks, benchmark_model)
    humans = human_experiment(human, human_where, human_columns, human_levels, human_weights)
    choice = ModelChoice.of(factor, reference, cluster, weights, rake, trim, by)
    choice = replace(choice, covariates=names(covariates), waves_apart=benchmarks is not None)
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
    parts = [observations(one, choice, apart=apart) for one in outcomes]
    groups = [rows for own in parts for rows in own]
    if early := [one.name for one, own in zip(outcomes, parts, strict=True) if not own]:
        said = "These were asked before the random draws, which cannot have affected them"
        said += f": {listed(dict.fromkeys(name.partition('=')[0] for name in early))}."
        if not groups:
            raise InputError(said, "To check that the arms are alike, name them in `outcome=`.")
        groups[0] = replace(groups[0], warnings=[*groups[0].warnings, f"{said} They are left out."])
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
