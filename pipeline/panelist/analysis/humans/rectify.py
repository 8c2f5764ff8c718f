"""`rectify`: human means and differences, from all the personas and some of the real people."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.humans.answers import HumanTotals
from panelist.analysis.humans.persona_join import (
    check_ids,
    check_overlap,
    persona_ids,
    persona_means,
)
from panelist.analysis.humans.subgroups import (
    NOT_OF_HUMANS,
    Levels,
    by_instrument,
    matched,
    one_sided,
)
from panelist.analysis.humans.variance_sources import conditions
from panelist.analysis.result import Result, Results
from panelist.analysis.samples.columns import Columns, chosen_levels, column, names
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, samples
from panelist.analysis.samples.warnings import incomplete
from panelist.errors import EstimationError, InputError
from panelist.stats.arrays import Floats
from panelist.stats.intervals.ppi import Interval, Linearized, mean, rectified_mean

FEW_HUMANS, MOST_LEVELS = 30, 30
_METHODS = ("rectified", "human_only", "synthetic_only")


@dataclass(frozen=True, kw_only=True)
class MethodEstimates:
    """One quantity three ways, from `n` personas of whom `human_n` have a human total too.

    Humans alone would need to number `effective_n` for the rectified standard error, so the
    synthetic respondents were worth `humans_worth`, the difference. That can be negative.
    """

    n: int
    human_n: int
    rectified: Interval | None = None
    human_only: Interval | None = None
    synthetic_only: Interval | None = None
    effective_n: float | None = None
    humans_worth: float | None = None


@dataclass(frozen=True, kw_only=True)
class RectifiedMean(MethodEstimates):
    """The same estimates for one level.

    `bias` is the synthetic total less the human one, and `correlation` is that between the two,
    among the personas that have both. `weight` is the λ of PPI++, which says how much use is made
    of the synthetic answers. At 0 they are ignored.
    """

    bias: Interval | None = None
    correlation: float | None = None
    weight: float | None = None


@dataclass(frozen=True, kw_only=True)
class RectifiedDifference(MethodEstimates):
    """The mean of `first` minus that of `second`. `p` is not adjusted for other tests."""

    first: str
    second: str
    p: float | None = None


@dataclass(frozen=True, kw_only=True)
class Rectified(Result, RectifiedMean):
    """The estimated human mean of one subscale's total, in one group.

    `rectified` is the estimate to report, and `human_only` and `synthetic_only` use one side alone.
    Of the `n` personas, `human_n` have a real person's total too. It would take `effective_n`
    people alone to be as precise, so the personas were worth `humans_worth` more. If you named a
    `factor`, `levels` has the same for each of its levels, and `differences` for each pair.
    """

    subscale: str
    confidence: float
    factor: str | None
    levels: dict[str, RectifiedMean]
    differences: tuple[RectifiedDifference, ...]

    def summary(self) -> str:
        sizes = f"{self.human_n:,} humans and {self.n:,} personas"
        if self.rectified is None or self.synthetic_only is None:
            return f"The {self.subscale} mean cannot be rectified from {sizes}."
        text = (
            f"The rectified {self.subscale} mean is {self._quoted(self.rectified)}, from {sizes}; "
            f"the personas alone give {self.synthetic_only.estimate:.2f}."
        )
        if (worth := self.humans_worth) is not None:
            gain = (
                f"were worth {worth:,.0f} more humans" if worth >= 1.5 else "added next to nothing"
            )
            text += f" They {gain}."
        if len(self.differences) == 1 and (found := (pair := self.differences[0]).rectified):
            text += f" {pair.first} minus {pair.second} is {self._quoted(found)}."
        return text

    def _quoted(self, one: Interval) -> str:
        level = f"{100 * self.confidence:g}%"
        return f"{one.estimate:.2f} ({level} interval {one.low:.2f} to {one.high:.2f})"

    def tables(self) -> dict[str, pl.DataFrame]:
        means = {"all": self} | {f"{self.factor} = {k}": one for k, one in self.levels.items()}
        gaps = {f"{one.first} - {one.second}": one for one in self.differences}
        found = {"Means": self._intervals(means)}
        if gaps:
            found["Differences"] = self._intervals(gaps)
        counts = ("n", "human_n")
        figures = ("correlation", "weight", "effective_n", "humans_worth")
        found["What the synthetic respondents were worth"] = pl.DataFrame(
            [
                (self.subscale, name, *(getattr(one, key, None) for key in (*counts, *figures)))
                for name, one in (means | gaps).items()
            ],
            dict.fromkeys(("subscale", "of"), pl.String)
            | dict.fromkeys(counts, pl.Int64)
            | dict.fromkeys(figures, pl.Float64),
            orient="row",
        )
        return found

    def _intervals(self, estimates: Mapping[str, MethodEstimates]) -> pl.DataFrame:
        figures = ("estimate", "se", "low", "high")
        rows = [
            (self.subscale, name, how, *(getattr(getattr(one, how), key, None) for key in figures))
            for name, one in estimates.items()
            for how in _METHODS
        ]
        labels = dict.fromkeys(("subscale", "of", "method"), pl.String)
        return pl.DataFrame(rows, labels | dict.fromkeys(figures, pl.Float64), orient="row")


def rectify(
    source: Source,
    *,
    human: Source,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    factor: str | None = None,
    levels: Columns | list[Any] = None,
    confidence: float = 0.95,
    human_where: str | None = None,
    human_columns: Mapping[str, str] | None = None,
    human_levels: Levels | None = None,
    seed: int = 0,
) -> Results[Rectified]:
    """What is the mean among people, given many personas and a few of the real people?

    The model's bias is measured on the personas whose real people also answered, and is then
    removed. The estimate is for the population that the personas were drawn from. The method is
    prediction-powered inference, in the form called PPI++.

    - `human` has the real people's answers, under their personas' ids. These people must be a
      random part of the personas.
    - `factor` names a column whose levels also get a mean each, and a difference for each pair. If
      a persona answered under several of its levels, the human data needs that column too.
    - `levels` chooses and orders those levels.
    - `confidence` is the level of the intervals.
    - `seed` changes nothing, because nothing here is random.

    It returns a `Rectified` for each subscale and group.
    """
    if not 0.5 <= confidence < 1:
        raise InputError(f"The confidence is a share such as 0.95, not {confidence:g}.")
    if levels and not factor:
        raise InputError("`levels=` needs `factor=`, the column that has those levels.")
    found = samples(source, instrument=instrument, where=where, by=by, own_ids=True)
    design = found[0].design
    factor, asked = factor and column(design, factor), conditions(source, design)
    if factor in found[0].group:
        raise InputError(f"The results are already apart by '{factor}', so it cannot be `factor=`.")
    across = [column(design, name) for name in names(by)] + ([factor] if factor else [])
    across = [name for name in across if name == factor or name not in NOT_OF_HUMANS]
    results = []
    for forms, humans, skipped in by_instrument(human, found, human_where):
        everyone = pl.concat(sample.design for sample in forms)
        personas = persona_ids([everyone])
        notes = [
            *skipped,
            *check_ids(source, everyone, "synthetic", "`Survey(..., id=)`"),
            *check_ids(human, humans.design, "human", "`human=Survey(..., id=)`"),
            *check_overlap(personas, humans.design),
            *one_sided(where, human_where, [name for name in asked if name in humans.design]),
        ]
        humans = _by_condition(humans, everyone, across, factor, human_columns, human_levels)
        chosen = chosen_levels(everyone[factor], levels, MOST_LEVELS) if factor else []
        compared = {str(level): level for level in chosen}
        rectifier = _Rectifier(personas, humans, asked, confidence, factor, compared, notes)
        results += [
            rectifier.result(sample, scale) for sample in forms for scale in sample.subscales
        ]
    return Results(results)


def _by_condition(
    humans: HumanTotals,
    design: pl.DataFrame,
    across: Sequence[str],
    factor: str | None,
    columns: Mapping[str, str] | None,
    levels: Levels | None,
) -> HumanTotals:
    """Match the humans on what varies within a persona. Its attributes come with its id."""
    most = design.group_by(pl.col("persona_id").alias(" id")).agg(pl.col(across).n_unique()).max()
    wanted = {name: design[name].unique().to_list() for name in across if most[name].item() > 1}
    fixed = {name.casefold() for name in across if name not in wanted}

    def needed(given: Mapping[str, Any] | None) -> dict[str, Any]:
        return {name: one for name, one in (given or {}).items() if name.casefold() not in fixed}

    humans = matched(humans, wanted, needed(columns), needed(levels))
    if factor in wanted and factor not in humans.levels:
        raise InputError(
            f"Each persona answered under several levels of '{factor}', and the human source does "
            "not say under which level its people did, so nothing can correct a difference.",
            f"Give it a column '{factor}', or name that with "
            f"`human_columns={ {factor: 'COLUMN'} }`.",
        )
    return humans


@dataclass(frozen=True)
class _GroupEstimates:
    """One group's totals by persona, and the statistics that they support, by method."""

    human: Floats
    synthetic: Floats
    statistics: dict[str, Linearized]
    mean: dict[str, Any]
    warnings: list[str]


@dataclass(frozen=True)
class _Rectifier:
    personas: pl.DataFrame
    humans: HumanTotals
    asked: Sequence[str]
    confidence: float
    factor: str | None
    levels: Mapping[str, Any]
    notes: Sequence[str]

    def result(self, sample: Sample, subscale: str) -> Rectified:
        whole = self._group(sample, subscale, {})
        parts = {
            name: self._group(sample, subscale, {str(self.factor): level})
            for name, level in self.levels.items()
        }
        warnings = [*sample.warnings, *self.humans.warnings, *self.notes]
        warnings += [*incomplete(sample, subscale), *whole.warnings]
        for name, part in parts.items():
            warnings += [f"{self.factor} = {name}: {note}" for note in part.warnings]
        return Rectified(
            group=sample.group,
            warnings=tuple(warnings),
            subscale=subscale,
            confidence=self.confidence,
            factor=self.factor,
            levels={name: RectifiedMean(**part.mean) for name, part in parts.items()},
            differences=tuple(
                _difference(a, b, parts[a], parts[b], self.confidence)
                for a, b in combinations(parts, 2)
            ),
            **whole.mean,
        )

    def _group(self, sample: Sample, subscale: str, level: Mapping[str, Any]) -> _GroupEstimates:
        design, totals = sample.design, sample.totals(subscale)
        for name, value in level.items():
            kept = design[name].eq_missing(value)
            design, totals = design.filter(kept), totals[kept.to_numpy()]
        synthetic = persona_means(self.personas, design, totals, self.asked)
        rows = self.humans.rows({**sample.group, **level})
        answers = self.humans.of(subscale)
        human = persona_means(self.personas, self.humans.design.filter(rows), answers[rows])
        fit = _fit(human, synthetic, self.confidence)
        asked = persona_ids([design]).height
        if lost := asked - fit.mean["n"]:
            fit.warnings.append(
                f"{lost:,} of {asked:,} personas have no synthetic {subscale} total. The estimates "
                "are for people like the rest, and leave out those personas' humans."
            )
        return fit


def _fit(human: Floats, synthetic: Floats, confidence: float) -> _GroupEstimates:
    paired = ~np.isnan(human + synthetic)
    human, count = np.where(paired, human, np.nan), int(paired.sum())
    statistics, notes, fields = {}, [], {}
    with suppress(EstimationError):
        statistics["synthetic_only"] = mean(synthetic)
    try:
        statistics["rectified"], weight = rectified_mean(human, synthetic)
    except EstimationError as error:
        notes.append(str(error))
    else:
        statistics["human_only"] = mean(human)
        y, f = human[paired], synthetic[paired]
        fields = {
            "weight": weight,
            "bias": mean(synthetic - human).interval(confidence),
            "correlation": float(np.corrcoef(y, f)[0, 1]) if np.ptp(f) else None,
        }
        notes += _warnings(synthetic, paired, weight)
    sizes = int((~np.isnan(synthetic)).sum()), count
    return _GroupEstimates(
        human, synthetic, statistics, fields | _fields(statistics, *sizes, confidence), notes
    )


def _warnings(synthetic: Floats, paired: Any, weight: float) -> list[str]:
    notes, others = [], ~np.isnan(synthetic) & ~paired
    if (count := paired.sum()) < FEW_HUMANS:
        notes.append(f"With only {count} humans, the interval may cover less often than it says.")
    if not others.any():
        notes.append("Every persona has a human total, so the synthetic ones can add nothing.")
    elif weight == 0:
        notes.append("The synthetic totals hardly vary between personas, so they are not used.")
    if others.sum() > 1:
        ours, rest = (mean(np.where(rows, synthetic, np.nan)) for rows in (paired, others))
        if (p := (ours - rest).p) is not None and p < 0.001:
            notes.append(
                f"The personas with human answers have a synthetic mean of {ours.value:.2f}, and "
                f"the rest of {rest.value:.2f} (p < .001). The humans do not look like a random "
                "part of the personas, and the interval holds only if they are."
            )
    return notes


def _fields(
    statistics: Mapping[str, Linearized], n: int, human_n: int, confidence: float
) -> dict[str, Any]:
    fields: dict[str, Any] = {"n": n, "human_n": human_n}
    fields |= {method: one.interval(confidence) for method, one in statistics.items()}
    if "rectified" in statistics and (se := statistics["rectified"].se):
        effective = human_n * (statistics["human_only"].se / se) ** 2
        fields |= {"effective_n": effective, "humans_worth": effective - human_n}
    return fields


def _difference(
    first: str, second: str, a: _GroupEstimates, b: _GroupEstimates, confidence: float
) -> RectifiedDifference:
    gaps = {
        how: one - b.statistics[how] for how, one in a.statistics.items() if how in b.statistics
    }
    n = int((~np.isnan(a.synthetic) | ~np.isnan(b.synthetic)).sum())
    human_n = int((~np.isnan(a.human) | ~np.isnan(b.human)).sum())
    p = gaps["rectified"].p if "rectified" in gaps else None
    return RectifiedDifference(
        first=first, second=second, p=p, **_fields(gaps, n, human_n, confidence)
    )
