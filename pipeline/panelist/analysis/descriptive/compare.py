"""Kruskal-Wallis tests of subscale totals between the levels of a factor."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from panelist.analysis.result import Result, Results, tables_of
from panelist.analysis.samples.columns import Columns, chosen_levels, column, names
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, samples
from panelist.analysis.samples.warnings import incomplete
from panelist.errors import EstimationError, InputError, check_choice
from panelist.stats.descriptive.distribution import distribution
from panelist.stats.inference.multiplicity import Correction, adjusted
from panelist.stats.inference.ranks import kruskal_wallis

MAX_LEVELS = 100
Unit = Literal["row", "persona"]


@dataclass(frozen=True)
class LevelSummary:
    level: Any
    n: int
    incomplete: int
    mean: float | None
    sd: float | None
    median: float | None
    mean_rank: float | None = None


@dataclass(frozen=True)
class DunnTest:
    """Dunn's test. `z` and `cliffs_delta` are positive where `first` has the higher totals."""

    first: Any
    second: Any
    z: float
    p: float
    p_adjusted: float | None
    cliffs_delta: float


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    """One subscale in one group. `n` counts the `unit`s that were ranked.

    `p_adjusted` corrects for all the tests of the call; a pair's, for the pairs of its test.
    """

    subscale: str
    factor: str
    unit: Unit
    correction: Correction
    H: float | None = None
    df: int | None = None
    p: float | None = None
    p_adjusted: float | None = None
    epsilon_squared: float | None = None
    eta_squared: float | None = None
    levels: tuple[LevelSummary, ...] = ()
    pairs: tuple[DunnTest, ...] = ()

    def summary(self) -> str:
        if self.H is None:
            return f"No test of {self.subscale} by {self.factor} is possible."
        medians = ", ".join(
            f"{level.level} {level.median:g}" for level in self.levels[:6] if level.n
        )
        return (
            f"{self.subscale} by {self.factor}, {self.unit}-level: H({self.df}) = {self.H:.3f}, "
            f"adjusted p {p_text(self.p_adjusted)}, ε² = {self.epsilon_squared:.3f}. "
            f"Medians: {medians}{', …' if len(self.levels) > 6 else ''}."
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        keys = ("unit", "n", "H", "df", "p", "p_adjusted", "epsilon_squared")
        rows = {
            "Kruskal-Wallis tests": [{key: getattr(self, key) for key in keys}],
            "Levels": [vars(level) for level in self.levels],
            "Pairs (Dunn)": [vars(pair) for pair in self.pairs],
        }
        return tables_of(rows, subscale=self.subscale)


def p_text(p: float | None) -> str:
    return "< .001" if p is not None and p < 0.001 else f"= {p:.3f}".replace("0.", ".")


def compare(
    source: Source,
    *,
    factor: str,
    levels: Columns | list[Any] = None,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    unit: Unit = "row",
    correction: Correction = "holm",
) -> Results[Comparison]:
    """Test each subscale's totals between the `levels` of `factor` (all, where none are named).

    With `unit="row"` each respondent counts once, as in PhDGPT, although repeats of one prompt are
    not different people. With "persona", each persona's mean total in a level counts once.
    """
    check_choice("unit", unit, get_args(Unit))
    if factor.casefold() in (name.casefold() for name in names(by)):
        raise InputError(f"'{factor}' is the factor, so it cannot also be in `by=`.")
    found = samples(source, instrument=instrument, where=where, by=by, pool=[factor.casefold()])
    factor = column(found[0].design, factor)
    wanted = chosen_levels(
        pl.concat([sample.design[factor] for sample in found]), levels, MAX_LEVELS
    )
    tests = [
        _compare(sample, subscale, factor, wanted, unit, correction)
        for sample in found
        for subscale in sample.subscales
    ]
    corrected = adjusted([test.p for test in tests], correction)
    return Results(replace(test, p_adjusted=p) for test, p in zip(tests, corrected, strict=True))


def _compare(
    sample: Sample,
    subscale: str,
    factor: str,
    wanted: list[Any],
    unit: Unit,
    correction: Correction,
) -> Comparison:
    rows = sample.design.select(level=factor, persona="persona_id").with_columns(
        total=pl.Series(sample.totals(subscale), nan_to_null=True)
    )
    parts = rows.partition_by("level", as_dict=True)
    groups, levels = [], []
    for level in wanted:
        part = parts.get((level,), rows.clear())
        lost = part["total"].null_count()
        if unit == "persona":
            # Rounded, so that equal means are ties whatever the order of their sums.
            part = part.group_by("persona").agg(pl.col("total").mean().round(9))
        groups.append(np.sort(part["total"].drop_nulls().to_numpy()))
        shape = distribution(groups[-1])
        levels.append(LevelSummary(level, shape.n, lost, shape.mean, shape.sd, shape.median))
    used = [level.level for level in levels if level.n]
    warnings = [*sample.warnings, *incomplete(sample, subscale), *_warnings(rows, levels, unit)]
    result = Comparison(
        group=sample.group,
        n=sum(map(len, groups)),
        warnings=tuple(warnings),
        subscale=subscale,
        factor=factor,
        unit=unit,
        correction=correction,
        levels=tuple(levels),
    )
    try:
        test = kruskal_wallis([group for group in groups if len(group)])
    except EstimationError as error:
        return replace(result, warnings=(*warnings, str(error)))
    ranks = dict(zip(used, test.mean_ranks.tolist(), strict=True))
    corrected = adjusted([contrast.p for contrast in test.contrasts], correction)
    return replace(
        result,
        H=test.H,
        df=test.df,
        p=test.p,
        epsilon_squared=test.epsilon_squared,
        eta_squared=test.eta_squared,
        levels=tuple(replace(level, mean_rank=ranks.get(level.level)) for level in levels),
        pairs=tuple(
            DunnTest(used[c.first], used[c.second], c.z, c.p, p, c.delta)
            for c, p in zip(test.contrasts, corrected, strict=True)
        ),
    )


def _warnings(rows: pl.DataFrame, levels: list[LevelSummary], unit: Unit) -> list[str]:
    found = []
    if unknown := rows["level"].null_count():
        found.append(f"{unknown:,} respondents have no level, and are left out.")
    if empty := [str(level.level) for level in levels if not level.n]:
        found.append(f"These levels have no totals, and are left out: {', '.join(empty)}.")
    if small := [str(level.level) for level in levels if 0 < level.n < 5]:
        found.append(f"With under 5 totals in {', '.join(small)}, p is only rough.")
    ranked = rows.drop_nulls().filter(pl.col("level").is_in([level.level for level in levels]))
    pairs = ranked.select("level", "persona").unique()
    if unit == "row" and pairs.height < ranked.height:
        found.append(
            "This test is row-level: repeats of a persona count as different people, so p speaks "
            'of these prompts and not of personas in general. `unit="persona"` tests their means.'
        )
    elif pairs["persona"].is_duplicated().any():
        found.append("The same personas answer in several levels; the test ignores that pairing.")
    return found
