"""Subscale totals by any factors, beside humans."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.human import HumanTotals, human_totals
from panelist.analysis.result import Result, Results
from panelist.analysis.source import Columns, InstrumentLike, Sample, Source, samples
from panelist.errors import InputError
from panelist.stats.distribution import Distribution, distribution

_FIGURES = ("mean", "sd", "min", "q1", "median", "q3", "max")


@dataclass(frozen=True, kw_only=True)
class Description(Result):
    """One subscale's totals in one group. `n` respondents have a total, and `incomplete` do not.

    `possible` is the lowest and highest total that the instrument allows, and `floor` and
    `ceiling` are the shares there. `counts[i]` respondents have the total `values[i]`. `human` has
    the same figures for the human source, on the same coding. `item_means` are keyed.
    """

    subscale: str
    incomplete: int
    mean: float | None
    sd: float | None
    min: float | None
    q1: float | None
    median: float | None
    q3: float | None
    max: float | None
    possible: tuple[int, int] | None
    floor: float | None
    ceiling: float | None
    values: tuple[float, ...]
    counts: tuple[int, ...]
    item_means: dict[str, float | None]
    human: Distribution | None = None

    def summary(self) -> str:
        if self.mean is None:
            return f"Nobody has a {self.subscale} total."
        text = f"The mean {self.subscale} total is {_moments(self)}"
        return text + (f"; for humans, {_moments(self.human)}." if self.human else ".")

    def tables(self) -> dict[str, pl.DataFrame]:
        row = {"subscale": self.subscale, "n": self.n, "incomplete": self.incomplete}
        figures: dict[str, Any] = {name: getattr(self, name) for name in _FIGURES}
        if self.human:
            row["human_n"] = self.human.n
            figures |= {"human_mean": self.human.mean, "human_sd": self.human.sd}
        table = pl.DataFrame([row | figures]).cast(dict.fromkeys(figures, pl.Float64))
        last = [name for name in table.columns if name.startswith("human_")]
        return {"Totals": table.select(pl.exclude(last), *last)}


def _moments(of: Description | Distribution) -> str:
    spread = "" if of.sd is None else f"SD {of.sd:.2f}, "
    return f"{of.mean:.2f} ({spread}n = {of.n:,})"


def describe(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    human: Source | None = None,
    human_where: str | None = None,
) -> Results[Description]:
    """Each subscale's totals in each group, beside the whole of `human` where it is given.

    A total is the sum of keyed scores, and exists only where every item is answered.
    """
    found = samples(source, instrument=instrument, where=where, by=by)
    forms = {sample.instrument.name if sample.instrument else "": sample for sample in found}
    humans: dict[str, HumanTotals] = {}
    for name, sample in forms.items() if human is not None else ():
        try:
            humans[name] = human_totals(human, sample, human_where)  # type: ignore[arg-type]
        except InputError as error:
            if len(forms) == 1:
                raise
            humans[name] = HumanTotals({}, None, (f"No human totals for {name}. {error}",))
    return Results(
        _describe(sample, subscale, humans.get(sample.instrument.name if sample.instrument else ""))
        for sample in found
        for subscale in sample.subscales
    )


def _describe(sample: Sample, subscale: str, humans: HumanTotals | None) -> Description:
    totals, columns = sample.totals(subscale), sample.subscales[subscale]
    shape, warnings = distribution(totals), [*sample.warnings, *incomplete(sample, subscale)]
    if shape.sd == 0:
        warnings.append(f"Every {subscale} total is {shape.mean:g}.")
    possible = floor = ceiling = None
    if instrument := sample.instrument:
        items = {sample.items[column] for column in columns}
        codes = [instrument.options_of(item) for item in instrument.items if item.id in items]
        possible = sum(map(min, codes)), sum(map(max, codes))
        if shape.n:
            floor, ceiling = (float((totals == end).sum() / shape.n) for end in possible)
    human = None
    if humans:
        warnings += humans.warnings
        human = distribution(humans.totals.get(subscale, np.empty(0)))
        if not human.n:
            human = None
            warnings.append(f"The human source has no {subscale} totals.")
    answers = {sample.items[column]: sample.keyed[:, column] for column in columns}
    return Description(
        group=sample.group,
        warnings=tuple(warnings),
        subscale=subscale,
        incomplete=sample.n - shape.n,
        possible=possible,
        floor=floor,
        ceiling=ceiling,
        item_means={
            item: None if np.isnan(x).all() else float(np.nanmean(x)) for item, x in answers.items()
        },
        human=human,
        **vars(shape),
    )


def incomplete(sample: Sample, subscale: str) -> list[str]:
    """A warning where respondents have no total."""
    lost = int(np.isnan(sample.totals(subscale)).sum())
    text = f"{lost:,} of {sample.n:,} respondents miss an item of {subscale}, and so have no total."
    return [text] if lost else []
