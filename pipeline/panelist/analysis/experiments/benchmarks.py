"""Earlier pairs of predicted and human effects, and what they say of a model's new ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import stdtrit

from panelist.analysis.experiments.results import BenchmarkSlope, Effect, Effects, Forecast
from panelist.analysis.experiments.sources.groups import Observations
from panelist.analysis.result import plain
from panelist.analysis.samples.columns import spelling
from panelist.analysis.samples.units import level_codes
from panelist.errors import InputError, did_you_mean, listed
from panelist.files.tables.read import Table, TableSource, as_table
from panelist.importing.survey.coding.values import ValueCoder
from panelist.importing.survey.spelling import one_spelling
from panelist.stats.experiments.shrinkage import Shrinkage, fit_shrinkage

FEWEST_STUDIES = 5


@dataclass(frozen=True)
class BenchmarkFit:
    """`reach` is the largest predicted effect, and `shares` whether all are shares of a scale."""

    shrinkage: Shrinkage
    slope: BenchmarkSlope
    reach: float
    shares: bool
    warnings: tuple[str, ...]


def check_benchmarks(benchmarks: TableSource | None, model: str | None) -> None:
    if model and benchmarks is None:
        raise InputError("`benchmark_model=` needs `benchmarks=`.")


def with_benchmarks(
    results: Sequence[Effects],
    groups: Sequence[Observations],
    source: TableSource,
    wanted: str | None,
) -> list[Effects]:
    """Each result with the slope of its own model, or with that of the `wanted` one."""
    table = as_table(source, "the benchmarks")
    if name := table.find("model"):
        table = one_spelling(table, [name])
    listing = sorted(table.frame[name].drop_nulls().cast(pl.String).unique()) if name else []
    known = {spelling(model): model for model in listing}
    answering = sorted({model for rows in groups for model in rows.models})
    if wanted and known and spelling(wanted) not in known:
        hint = did_you_mean(wanted, known.values())
        raise InputError(f"{table.name} has no benchmarks of '{wanted}'.", hint)
    fix = "A slope belongs to one model. To use another's, name it with `benchmark_model=`."
    if not wanted and not known and len(answering) > 1:
        raise InputError(
            f"{table.name} does not say which model made its predictions, and here are several.",
            "Give it a column `model`, or keep one model with `where=`.",
        )
    if not wanted and known and not known.keys() & set(map(spelling, answering)):
        if answering or len(known) > 1:
            ours = listed(answering) or "a model that the source does not name"
            problem = (
                f"{table.name} holds {listed(known.values())}, and these answers are of {ours}."
            )
            raise InputError(problem, fix)
        (wanted,) = known.values()
    fits: dict[str | None, BenchmarkFit] = {}
    found = []
    for result, rows in zip(results, groups, strict=True):
        own = spelling(wanted or (rows.models[0] if len(rows.models) == 1 else None))
        if known and own not in known:
            note = f"{table.name} has no benchmarks of {' with '.join(rows.models)}. {fix}"
            found.append(replace(result, warnings=(*result.warnings, note)))
            continue
        if (model := known.get(own)) not in fits:
            chosen = table.frame[name].cast(pl.String).eq_missing(model) if name and model else None
            fits[model] = _fit(table if chosen is None else table.filter(chosen), model)
        notes = []
        if model and list(map(spelling, rows.models)) != [own]:
            notes.append(f"The slope is that of {model}, and holds for that model alone.")
        found.append(_shrunken(result, rows, fits[model], notes))
    return found


def _fit(table: Table, model: str | None) -> BenchmarkFit:
    coder = ValueCoder({}, (), lambda name, row: f"{table.place(row)}, column '{name}'")
    names = table.require("predicted", "prediction"), table.require("human", "observed")
    x, y = (coder.read(table.frame[name], {}, {}, {}).codes for name in names)
    study, warnings = table.find("study", "experiment"), list(table.notes)
    if study and table.frame[study].has_nulls():
        place = table.place(table.frame[study].is_null().arg_true()[0])
        raise InputError("this row has no study.", "Fill it in.", place=place)
    if not study:
        warnings.append(
            f"{table.name} has no column `study`, so each effect counts as a study of its own."
        )
    if lacking := int((~(whole := np.isfinite(x + y))).sum()):
        warnings.append(f"{lacking:,} benchmarks lack an effect, and are left out.")
    # A contrast that is listed in both directions counts once.
    sign = np.where(x, np.sign(x), np.sign(y))
    labels = level_codes(table.frame[study]) if study else np.zeros(len(x))
    labels, x, y = np.unique(np.c_[labels, sign * x, sign * y][whole] + 0.0, axis=0).T
    studies = np.unique(labels, return_inverse=True)[1] if study else np.arange(len(x))
    if (count := len(np.unique(studies[x > 0]))) < FEWEST_STUDIES:
        raise InputError(
            f"A slope takes {FEWEST_STUDIES} studies with a predicted effect, and {table.name} "
            f"has {count}{f' of {model}' if model else ''}."
        )
    fit = fit_shrinkage(x, y, studies)
    low, high = plain(fit.slope + np.array([-1, 1]) * stdtrit(fit.df, 0.975) * fit.se)
    if low is None or low <= 0:
        warnings.append("The benchmarks do not establish that this model predicts human effects.")
    if not (shares := bool(np.abs(np.r_[x, y]).max() <= 1)):
        warnings.append(
            f"Effects in {table.name} exceed 1, so their unit is unknown, and there is no "
            "prediction interval. Divide each by the range of its outcome's scale."
        )
    slope = BenchmarkSlope(
        model=model, slope=fit.slope, low=low, high=high, studies=fit.studies, contrasts=len(x)
    )
    return BenchmarkFit(fit, slope, float(x.max()), shares, tuple(warnings))


def _shrunken(result: Effects, rows: Observations, fit: BenchmarkFit, notes: list[str]) -> Effects:
    if not result.effects:
        return result
    low, high = result.scale or (np.nanmin(rows.y), np.nanmax(rows.y))
    if result.scale is None and low >= 0 and high <= 1:
        low, high = 0, 1
    if fit.shares and result.scale is None:
        notes.append(
            f"The prediction intervals take {result.outcome} to run from {low:g} to {high:g}. If "
            "its scale has other ends, give them with `scale=`."
        )
    span = high - low if fit.shares and high > low else np.nan

    def forecast(one: Effect) -> Effect:
        if one.estimate is None:
            return one
        # With uneven loss, or no error, the prediction itself is too uncertain for an interval.
        se = np.nan if one.se is None or one.bounds else one.se
        ends = np.array(fit.shrinkage.interval(np.array(one.estimate / span), se / span)) * span
        least, most = plain(ends)
        return replace(
            one, shrunken=Forecast(estimate=fit.slope.slope * one.estimate, low=least, high=most)
        )

    if far := [e.name for e in result.effects if abs(e.estimate or 0) > fit.reach * span]:
        notes.append(f"These are larger than any effect in the benchmarks: {listed(far)}.")
    return replace(
        result,
        effects=tuple(map(forecast, result.effects)),
        shrinkage=fit.slope,
        warnings=(*result.warnings, *fit.warnings, *notes),
    )
