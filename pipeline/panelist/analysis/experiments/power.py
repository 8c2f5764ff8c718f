"""The human sample that an experiment needs, from its pilot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from panelist.analysis.experiments.benchmarks import check_benchmarks, with_benchmarks
from panelist.analysis.experiments.effects import corrected, human_experiment, read_groups
from panelist.analysis.experiments.estimation import estimate
from panelist.analysis.experiments.humans import HumanExperiment, in_humans
from panelist.analysis.experiments.results import Effect, Effects, number
from panelist.analysis.experiments.sources.groups import ModelChoice, Observations
from panelist.analysis.experiments.sources.outcome import WAVE
from panelist.analysis.humans.subgroups import Levels
from panelist.analysis.result import Result, Results, tables_of
from panelist.analysis.samples.columns import Columns, names
from panelist.analysis.samples.source import InstrumentLike, Source
from panelist.analysis.samples.weights import TargetsLike, TrimLike, WeightsLike
from panelist.errors import InputError, check_choice, listed
from panelist.files.tables.read import TableSource
from panelist.stats.experiments.power import sample_size
from panelist.stats.parallel import serial_blas

HumanDesign = Literal["between", "within"]
_STEPS, _LEAST_SHARE = 4, 0.25


@dataclass(frozen=True, kw_only=True)
class SampleSize:
    """The number of people needed if their `effect` is this `share` of the pilot's.

    `d` is that effect in SDs. `per_arm` people are needed in each condition, and `total` in all.
    `per_arm` is None where everyone sees every level. `clear` says whether the pilot itself
    established the effect; where it did not, `per_arm` and `total` are None.
    """

    factor: str
    level: Any
    reference: Any
    design: str
    clear: bool
    share: float
    effect: float
    d: float | None
    per_arm: int | None
    total: int | None


@dataclass(frozen=True, kw_only=True)
class Power(Result):
    """The human samples that one outcome needs, in one group. They are listed in `sizes`.

    `sd` is the standard deviation that they assume, and `sd_from` says where it came from: "given",
    "humans", "share" or "model". `model_sd` is the pilot's own, and `slope` is that of any
    benchmarks.
    """

    outcome: str
    power: float
    alpha: float
    sd: float | None
    sd_from: str
    model_sd: float | None
    slope: float | None
    sizes: tuple[SampleSize, ...]

    def summary(self) -> str:
        sizes = [one for one in self.sizes if one.total]
        if not sizes:
            return f"The pilot establishes no effect on {self.outcome}, and so no sample size."
        most = max(sizes, key=lambda one: one.total or 0)
        own = [one for one in sizes if (one.factor, one.level) == (most.factor, most.level)]
        least = min(own, key=lambda one: one.total or 0)
        which = f"the effect of {most.factor} = {most.level} against {most.reference}"
        which += ", the hardest to find of the clear ones," if len(own) < len(sizes) else ""
        floor = "at least " if self.sd_from == "model" else ""
        return (
            f"For {self.power:.0%} power, {which} on {self.outcome} takes {floor}{least.total:,} "
            f"people in all if it is {number(least.effect)}, and {most.total:,} if it is "
            f"{number(most.effect)}."
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        rows = [
            vars(one) | {"level": str(one.level), "reference": str(one.reference), "sd": self.sd}
            for one in self.sizes
        ]
        return tables_of({"Human sample": rows}, outcome=self.outcome)


@serial_blas()
def power(
    source: Source,
    *,
    outcome: Columns = (),
    factor: Columns = (),
    reference: Mapping[str, Any] | None = None,
    cluster: str | None = None,
    weights: WeightsLike = None,
    rake: TargetsLike = None,
    trim: TrimLike = None,
    power: float = 0.8,
    alpha: float = 0.05,
    sd: float | None = None,
    design: HumanDesign | None = None,
    correlation: float = 0.5,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    scale: str | Sequence[float] | None = None,
    human: Source | None = None,
    human_where: str | None = None,
    human_columns: Mapping[str, str] | None = None,
    human_levels: Levels | None = None,
    benchmarks: TableSource | None = None,
    benchmark_model: str | None = None,
) -> Results[Power]:
    """How many people would it take to find each of the effects that a pilot found?

    Models exaggerate effects. So sample sizes are given for a range of effects, from a part of the
    pilot's up to all of it. They are those of the t test, as in R's `power.t.test`.

    - `outcome`, `factor`, `reference`, `cluster` and `scale` choose the pilot's effects, as in
      `effects`.
    - `power` is the chance that the human study should have of finding the effect.
    - `alpha` is the significance level of each two-sided test.
    - `sd` is the outcome's standard deviation among people within one condition.
    - `human` has people's answers from which to take that SD instead. Without either, a share gets
      the largest SD that it can have, 0.5. Any other outcome gets the model's own SD, which makes
      the samples too small.
    - `design` is "between" if each person will see one level, or "within" if each will see them
      all. The default is "between", except for the change from wave to wave.
    - `correlation` is that between one person's two answers in a design within people.
    - `benchmarks` and `benchmark_model` are as in `effects`. With them, the range starts at the
      share of this model's effects that people have shown before. Without them it starts at a
      quarter.

    In a conjoint, each person is taken to do as many tasks as a persona did. In a study with waves,
    a condition gets sizes for each wave, because an average would include the waves before the
    treatment.

    It returns a `Power` for each outcome and group.
    """
    if not 0 < alpha < power < 1:
        raise InputError(
            "`power=` and `alpha=` must lie between 0 and 1, and the power must be the larger.",
            "Write 80% as 0.8.",
        )
    if not -1 < correlation < 1:
        raise InputError("`correlation=` must lie between -1 and 1.")
    if sd is not None and not (sd > 0 and isfinite(sd)):
        raise InputError("`sd=` must be above 0.")
    if design is not None:
        check_choice("design", design, get_args(HumanDesign))
    check_benchmarks(benchmarks, benchmark_model)
    humans = human_experiment(human, human_where, human_columns, human_levels, None)
    choice = ModelChoice.of(factor, reference, cluster, weights, rake, trim, by)
    choice = replace(choice, waves_apart=True)
    groups = read_groups(source, names(outcome), instrument, where, choice, scale)
    if sd is not None and len(outcomes := {rows.outcome.name for rows in groups}) > 1:
        raise InputError(
            f"`sd=` is of one outcome, and here are {listed(sorted(outcomes))}.",
            "Choose one with `outcome=`.",
        )
    pilots = corrected([estimate(rows) for rows in groups], "holm")
    if benchmarks is not None:
        shrunken = with_benchmarks(pilots, groups, benchmarks, benchmark_model)
        pilots = [
            replace(one, warnings=tuple(w for w in one.warnings if "prediction interval" not in w))
            for one in shrunken
        ]
    target = _Target(power, alpha, design, correlation)
    return Results(
        _needed(pilot, rows, target, *_spread(pilot, rows, sd, humans))
        for pilot, rows in zip(pilots, groups, strict=True)
    )


@dataclass(frozen=True)
class _Target:
    power: float
    alpha: float
    design: HumanDesign | None
    correlation: float


def _spread(
    pilot: Effects, rows: Observations, sd: float | None, humans: HumanExperiment | None
) -> tuple[float | None, str]:
    if sd is not None:
        return sd, "given"
    if humans is None:
        return (0.5, "share") if pilot.is_share else (pilot.sd, "model")
    try:
        return humans.spread(rows), "humans"
    except InputError as error:
        raise in_humans(error) from None


def _needed(
    pilot: Effects, rows: Observations, target: _Target, sd: float | None, sd_from: str
) -> Power:
    slope = pilot.shrinkage.slope if pilot.shrinkage else None
    least = slope if slope is not None and slope > 0 else _LEAST_SHARE
    shares = np.unique(np.linspace(least, 1, _STEPS)).tolist()
    effects = [one for one in pilot.effects if one.estimate is not None]
    sizes = [_size(one, share, sd, pilot, rows, target) for one in effects for share in shares]
    unclear = [one.name for one in effects if not one.is_clear]
    lines = {
        "The SD is the model's own, and people vary more, so these samples are too small. Give "
        "theirs with `sd=` or `human=`.": sd_from == "model" and bool(sd),
        "Nothing varies in the pilot, so it has no SD. Give one with `sd=`.": not sd,
        "Models exaggerate effects. Without this model's `benchmarks=`, the sizes run from a "
        "quarter of each effect to all of it.": slope is None,
        "These effects are not clear in the pilot, so they get no sample size: "
        f"{listed(unclear)}.": bool(unclear),
    }
    return Power(
        group=pilot.group,
        n=pilot.n,
        outcome=pilot.outcome,
        power=target.power,
        alpha=target.alpha,
        sd=sd,
        sd_from=sd_from,
        model_sd=pilot.sd,
        slope=slope,
        sizes=tuple(sizes),
        warnings=(*pilot.warnings, *(line for line, applies in lines.items() if applies)),
    )


def _size(
    one: Effect, share: float, sd: float | None, pilot: Effects, rows: Observations, target: _Target
) -> SampleSize:
    effect = share * (one.estimate or 0)
    d = effect / sd if sd else None
    counts = {m.level: m.n for m in pilot.marginal_means if m.factor == one.factor}
    design: str = target.design or ("within" if one.factor == WAVE else "between")
    per_arm = total = None
    if respondents := rows.conjoint_respondents(one.factor):
        design = "conjoint"
        if d is not None and one.se and pilot.sd:
            # One respondent's variance: that of independent profiles, or the pilot's if larger.
            simple = 1 / counts[one.level] + 1 / counts[one.reference]
            per_person = simple * respondents
            if pilot.scope == "personas":
                per_person = max(per_person, (one.se / pilot.sd) ** 2 * pilot.clusters)
            total = sample_size(d / per_person**0.5, 1, target.power, target.alpha)
    elif d is not None and design == "within":
        paired = d / (2 - 2 * target.correlation) ** 0.5
        total = sample_size(paired, 1, target.power, target.alpha)
    elif d is not None:
        per_arm = sample_size(d, 2, target.power, target.alpha)
        total = per_arm and per_arm * len(counts)
    return SampleSize(
        factor=one.factor,
        level=one.level,
        reference=one.reference,
        design=design,
        clear=one.is_clear,
        share=share,
        effect=effect,
        d=d,
        per_arm=per_arm if one.is_clear else None,
        total=total if one.is_clear else None,
    )
