"""Subscale totals by any factors, beside humans."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.humans.answers import HumanTotals, humans_by_instrument
from panelist.analysis.result import Result, Results
from panelist.analysis.samples.columns import Columns
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, samples
from panelist.analysis.samples.warnings import incomplete, total_name
from panelist.stats.descriptive.distribution import Distribution, distribution

_FIGURES = ("mean", "sd", "min", "q1", "median", "q3", "max")


@dataclass(frozen=True, kw_only=True)
class Description(Distribution, Result):
    """One subscale's totals in one group. `n` respondents have a total, and `incomplete` do not.

    `prorated` of the `n` miss an item. `possible` is the lowest and highest total that the
    instrument allows, and `floor` and `ceiling` are the shares there. `counts[i]` respondents have
    the total `values[i]`. `human` has the same figures for the human source, on the same coding.
    `item_means` are keyed.
    """

    subscale: str
    incomplete: int
    prorated: int
    possible: tuple[int, int] | None
    floor: float | None
    ceiling: float | None
    item_means: dict[str, float | None]
    human: Distribution | None = None

    def summary(self) -> str:
        if self.mean is None:
            return f"Nobody has a {total_name(self.subscale)}."
        text = f"The mean {total_name(self.subscale)} is {_moments(self)}"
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


def _moments(of: Distribution) -> str:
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

    A total is the sum of keyed scores, prorated where at least 80% of the items are answered.
    """
    found = samples(source, instrument=instrument, where=where, by=by)
    humans, refusals = (
        ({}, {}) if human is None else humans_by_instrument(human, found, human_where)
    )
    notes = {name: [f"No human totals for {name}. {why}"] for name, why in refusals.items()}
    return Results(
        _describe(s, subscale, humans.get(s.instrument_name), notes.get(s.instrument_name, []))
        for s in found
        for subscale in s.subscales
    )


def _describe(
    sample: Sample, subscale: str, humans: HumanTotals | None, notes: list[str]
) -> Description:
    totals, columns = sample.totals(subscale), sample.subscales[subscale]
    shape = distribution(totals)
    warnings = [*sample.warnings, *incomplete(sample, subscale), *notes]
    if shape.sd == 0:
        warnings.append(f"Every {total_name(subscale)} is {shape.mean:g}.")
    possible = floor = ceiling = None
    if sample.instrument:
        low, high = sample.item_ranges(subscale).sum(axis=1)
        possible = int(low), int(high)
        if shape.n:
            floor, ceiling = (float((totals == end).sum() / shape.n) for end in possible)
    human = None
    if humans:
        warnings += humans.warnings
        human = distribution(humans.of(subscale))
        if not human.n:
            human = None
            warnings.append(f"The human source has no {total_name(subscale)}s.")
    answers = {sample.items[column]: sample.keyed[:, column] for column in columns}
    return Description(
        group=sample.group,
        warnings=tuple(warnings),
        subscale=subscale,
        incomplete=sample.n - shape.n,
        prorated=shape.n - int(sample.complete(subscale).sum()),
        possible=possible,
        floor=floor,
        ceiling=ceiling,
        item_means={
            item: None if np.isnan(x).all() else float(np.nanmean(x)) for item, x in answers.items()
        },
        human=human,
        **vars(shape),
    )
