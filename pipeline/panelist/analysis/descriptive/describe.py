"""Subscale totals and single items by any factors, beside humans."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.descriptive.items.results import FIGURES, ItemDescription
from panelist.analysis.descriptive.items.survey import SurveyItems
from panelist.analysis.humans.answers import HumanTotals, humans_by_instrument
from panelist.analysis.result import Result, Results
from panelist.analysis.samples.columns import Columns
from panelist.analysis.samples.source import InstrumentLike, NoAnswers, NoSuchItems, Sample, Source
from panelist.analysis.samples.warnings import incomplete, total_name
from panelist.analysis.samples.weighted import weight_summary, weighted_samples
from panelist.analysis.samples.weights import TargetsLike, TrimLike, WeightsLike
from panelist.design.personas.weighting import WeightSummary
from panelist.errors import InputError
from panelist.stats.arrays import Floats, Mask
from panelist.stats.descriptive.distribution import Distribution, distribution


@dataclass(frozen=True, kw_only=True)
class Description(Distribution, Result):
    """The distribution of one subscale's totals in one group.

    `n` respondents have a total, and `incomplete` more have too few answers for one. `prorated` of
    the `n` missed an item. `possible` has the lowest and the highest total that the instrument
    allows, and `floor` and `ceiling` are the shares of respondents at those. `item_means` are taken
    with reversed items turned round. `human` has the people's distribution, on the same coding, and
    the other figures are as in `Distribution`. Where there is a `weighting`, all figures but the
    numbers of respondents are weighted.
    """

    subscale: str
    incomplete: int
    prorated: int
    possible: tuple[int, int] | None
    floor: float | None
    ceiling: float | None
    item_means: dict[str, float | None]
    human: Distribution | None = None
    weighting: WeightSummary | None = None

    def summary(self) -> str:
        if self.mean is None:
            return f"Nobody has a {total_name(self.subscale)}."
        mean = "weighted mean" if self.weighting else "mean"
        text = f"The {mean} {total_name(self.subscale)} is {_moments(self)}"
        return text + (f"; for humans, {_moments(self.human)}." if self.human else ".")

    def tables(self) -> dict[str, pl.DataFrame]:
        row = {"subscale": self.subscale, "n": self.n, "incomplete": self.incomplete}
        figures: dict[str, Any] = {name: getattr(self, name) for name in FIGURES}
        if self.weighting:
            figures["effective_n"] = self.effective_n
        if self.human:
            row["human_n"] = self.human.n
            figures |= {"human_mean": self.human.mean, "human_sd": self.human.sd}
        table = pl.DataFrame([row | figures]).cast(dict.fromkeys(figures, pl.Float64))
        last = [name for name in table.columns if name.startswith("human_")]
        return {"Totals": table.select(pl.exclude(last), *last)}


def _moments(of: Distribution) -> str:
    spread = "" if of.sd is None else f"SD {of.sd:.2f}, "
    worth = "" if of.effective_n is None else f", effective n = {of.effective_n:,.0f}"
    return f"{of.mean:.2f} ({spread}n = {of.n:,}{worth})"


def describe(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    human: Source | None = None,
    human_where: str | None = None,
    human_weights: str | None = None,
    weights: WeightsLike = None,
    rake: TargetsLike = None,
    trim: TrimLike = None,
) -> Results[Description | ItemDescription]:
    """What did the respondents answer? This gives means, spreads and shares, and makes no test.

    A total is the sum of a subscale's scores, with reverse-worded items turned round. A respondent
    who missed some items, but answered at least 80%, gets their mean answer times the number of
    items.

    - `human` has people's answers to set beside these. Totals are set beside those of all the
      people, and single questions beside the people of the same `by` group.

    It returns a `Description` of each subscale's totals in each group. After those comes an
    `ItemDescription` for each question that counts towards no total, such as a choice or a number.
    """
    if human is None and human_weights:
        raise InputError("`human_weights=` needs `human=`.")
    scope: dict[str, Any] = {"instrument": instrument, "where": where}
    scope |= {"human": human, "human_where": human_where, "human_weights": human_weights}
    weighting: dict[str, Any] = {"weights": weights, "rake": rake, "trim": trim}
    survey = SurveyItems(source, weighting=weighting, **scope)
    items, notes = survey.described(by), list[str]()
    try:
        totals = list(describe_totals(source, by=by, **scope, **weighting))
    except NoAnswers as error:
        if not items and isinstance(error, NoSuchItems):
            cause = f"No answers meet the condition {where}" if where else "There are no answers"
            raise InputError(
                f"{cause} to a subscale or a single question in {error.place}.",
                "The tasks of a conjoint are for `analyze effects`." * (not where),
            ) from None
        if not items:
            raise
        totals = []
        if survey.refusals and not survey.humans:
            raise next(iter(survey.refusals.values())) from None
    except InputError as error:
        # The humans may have answered the single items, and not the scales.
        if not survey.humans:
            raise
        totals = list(
            describe_totals(source, instrument=instrument, where=where, by=by, **weighting)
        )
        notes = [f"No human totals. {error}"]
    return Results([*(replace(one, warnings=(*one.warnings, *notes)) for one in totals), *items])


def describe_totals(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    human: Source | None = None,
    human_where: str | None = None,
    human_weights: str | None = None,
    **weighting: Any,
) -> Results[Description]:
    """The first part of `describe`."""
    found = weighted_samples(source, instrument=instrument, where=where, by=by, **weighting)
    humans, refusals = (
        ({}, {}) if human is None else humans_by_instrument(human, found, human_where)
    )
    humans = {name: own.weighted(human_weights) for name, own in humans.items()}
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
    weights, has_total = sample.weights(), ~np.isnan(totals)
    shape, n = distribution(totals, weights), int(has_total.sum())
    warnings = [*sample.warnings, *incomplete(sample, subscale), *notes]

    def mean(values: Floats, known: Mask) -> float | None:
        own = np.ones(known.sum()) if weights is None else weights[known]
        return float(np.average(values[known], weights=own)) if own.any() else None

    if shape.sd == 0:
        warnings.append(f"Every {total_name(subscale)} is {shape.mean:g}.")
    possible = floor = ceiling = None
    if sample.instrument:
        low, high = sample.item_ranges(subscale).sum(axis=1)
        possible = int(low), int(high)
        floor, ceiling = (mean(np.equal(totals, end) * 1.0, has_total) for end in possible)
    human = None
    if humans:
        warnings += humans.warnings
        human = distribution(humans.of(subscale), humans.weights)
        if not human.n:
            human = None
            warnings.append(f"The human source has no {total_name(subscale)}s.")
    answers = {sample.items[column]: sample.keyed[:, column] for column in columns}
    return Description(
        group=sample.group,
        warnings=tuple(warnings),
        subscale=subscale,
        incomplete=sample.n - n,
        prorated=n - int(sample.complete(subscale).sum()),
        possible=possible,
        floor=floor,
        ceiling=ceiling,
        item_means={item: mean(x, ~np.isnan(x)) for item, x in answers.items()},
        weighting=weight_summary(sample),
        human=human,
        **vars(shape),
    )
