"""A dataset and what is asked of it: all that a section may draw on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from panelist.analysis.calibration.labels import ItemLabels
from panelist.analysis.descriptive.factor_design import Unit
from panelist.analysis.humans.answers import HumanTotals, humans_by_instrument
from panelist.analysis.humans.subgroups import Levels
from panelist.analysis.result import Result
from panelist.analysis.samples.columns import column
from panelist.analysis.samples.source import InstrumentLike, NoSuchItems, Sample, Source, samples
from panelist.analysis.samples.units import level_codes
from panelist.analysis.text.norms import read_norms
from panelist.dataset.schema import WAVE
from panelist.dataset.status import Status, status
from panelist.dataset.views import literal
from panelist.errors import InputError
from panelist.files.tables.read import TableSource
from panelist.importing.answers import HUMAN
from panelist.importing.survey.survey import TableLike
from panelist.questionnaire.instrument import Instrument
from panelist.reporting.phrases import HUMANS, SIDE, STUDY
from panelist.reporting.public import PublicDataset
from panelist.reporting.section import Unsupported
from panelist.stats.arrays import Floats
from panelist.stats.inference.common_variance import share_variance

R = TypeVar("R", bound=Result)

MAX_GROUPS = 200
FEW_PERSONAS = 12
_QUICK_ITEMS = 120


@dataclass(frozen=True, kw_only=True)
class ReportRequest:
    """The arguments of `report`. `requested` are the sections that the user named.

    `weighting` has the keywords `weights`, `rake` and `trim`, for the analyses that take them.
    """

    dataset: PublicDataset
    instrument: InstrumentLike
    where: str | None
    by: Sequence[str]
    human: Source | None
    human_where: str | None
    human_columns: Mapping[str, str] | None
    human_levels: Levels | None
    norms: TableLike | None
    published: TableSource | None
    surveys: ItemLabels
    weighting: Mapping[str, Any]
    factor: str | None
    levels: Sequence[str]
    unit: Unit | None
    algorithm: str
    boot: int
    reliability_boot: int
    estimator: str
    form: str | None
    tree: str | None
    syntax: str | Path | None
    seed: int
    requested: Sequence[str]

    def beside_own_humans(self) -> "ReportRequest":
        """People merged into a dataset are the humans to compare with, and not one more model.

        They stay a group like the others where the user has chosen rows, groups or humans, or
        where some of their answers would then be left out of the report.
        """
        chosen = self.human is not None or self.where or self.by or self.factor or self.form
        if chosen or "invariance" in self.requested or self.dataset.manifest.respondents != "mixed":
            return self
        people = f"model = {literal(HUMAN)}"
        split = replace(
            self, where=f"model <> {literal(HUMAN)}", human=self.dataset, human_where=people
        )
        try:
            theirs = [s.instrument_name for s in self.samples if s.group.get("model") == HUMAN]
            return split if theirs and set(theirs) <= set(split.humans) else self
        except (InputError, Unsupported):
            return self

    def check(self) -> None:
        """Refuse a wrong argument now, before it can pass for something the data cannot support."""
        if self.norms is not None:
            read_norms(self.norms)
        if not self.has_scores:
            return
        if len(self.samples) > MAX_GROUPS:
            raise InputError(
                f"A report takes up to {MAX_GROUPS} groups, and here are {len(self.samples):,}.",
                "Name fewer columns in `by=`, or keep fewer rows with `where=`.",
            )
        for name in filter(None, (self.factor, self.form)):
            column(self.people, name)
        if self.human is not None and not self.humans:
            raise InputError(
                "There are no answers to set beside the humans'.", "Leave `human=` out."
            )

    @cached_property
    def status(self) -> Status:
        state = status(self.dataset)
        return replace(state, warnings=self.dataset.cleaned(state.warnings))

    @property
    def has_scores(self) -> bool:
        """Whether there are answers, and ratings among the items."""
        rated = any(one.ratings for one in self.dataset.instruments.values())
        return rated and bool(self.status.answers)

    @cached_property
    def samples(self) -> list[Sample]:
        """The groups: each instrument, variant, model and wave apart, and split by `by`."""
        if not self.status.answers:
            raise Unsupported("The dataset holds no usable answer.")
        try:
            return samples(self.dataset, instrument=self.instrument, where=self.where, by=self.by)
        except NoSuchItems as error:
            raise Unsupported(error.problem) from None

    @cached_property
    def across_waves(self) -> list[Sample]:
        """The groups with their waves together, for the test of change. None without waves."""
        if WAVE not in self.samples[0].group or not self.dataset.manifest.waves:
            return []
        by = [name for name in self.by if name.casefold() != WAVE]
        found = samples(
            self.dataset, instrument=self.instrument, where=self.where, by=by, pool=[WAVE]
        )
        return [sample for sample in found if sample.design[WAVE].n_unique() > 1]

    @cached_property
    def people(self) -> pl.DataFrame:
        """The design columns of all groups: a row for each respondent, variant and instrument."""
        return pl.concat([sample.design for sample in self.samples])

    @cached_property
    def instruments(self) -> list[Instrument]:
        if not self.has_scores:
            return list(self.dataset.instruments.values())
        return list(
            {s.instrument.name: s.instrument for s in self.samples if s.instrument}.values()
        )

    @cached_property
    def factors(self) -> list[str]:
        """The factors that vary."""
        return [name for name in self.dataset.manifest.conditions if self.count(name) > 1]

    @cached_property
    def traits(self) -> list[str]:
        """The persona attributes that sort respondents into a few kinds, each in its own way."""
        personas, kept = self.count("persona_id"), list[str]()
        most = FEW_PERSONAS if personas <= FEW_PERSONAS else min(8, personas // 3)
        for name in reversed(self.dataset.manifest.attributes):
            levels = self.count(name)
            if 1 < levels <= most and not any(
                levels == self.count(other) == self.count(name, other) for other in kept
            ):
                kept.insert(0, name)
        return kept

    @cached_property
    def noise(self) -> list[tuple[dict[str, Any], str]]:
        """The groups and subscales whose items have no more in common than chance gives."""
        return [
            (sample.group, name)
            for sample in self.samples
            for clusters in [level_codes(sample.design["persona_id"])]
            for name, columns in sample.subscales.items()
            for keyed in [sample.keyed[:, columns]]
            if len(columns) > 1 and _varies(keyed) and not share_variance(keyed, clusters)
        ]

    def is_noise(self, result: Result) -> bool:
        """Whether a result rests on such items, which any model fits."""
        own = getattr(result, "subscale", None)
        return result.group.get(SIDE) != HUMANS and any(
            own in (None, name) and all(result.group.get(k, v) == v for k, v in group.items())
            for group, name in self.noise
        )

    @property
    def simulated(self) -> bool:
        """Whether models gave all the answers in the groups."""
        return self.dataset.manifest.respondents != "human" and HUMAN not in self.people["model"]

    def count(self, *columns: str) -> int:
        """How many combinations of these columns have answers."""
        return self.people.select(columns).n_unique()

    @cached_property
    def humans(self) -> dict[str, HumanTotals]:
        """The human answers, for each instrument that has them."""
        if self.human is None or not self.samples:
            return {}
        return humans_by_instrument(self.human, self.samples, self.human_where)[0]

    def run(self, analysis: Callable[..., Sequence[R]], **options: Any) -> list[R]:
        """An analysis of each group; `by` among the options replaces the report's."""
        scope = {"instrument": self.instrument, "where": self.where, "by": self.by}
        return list(analysis(self.dataset, **(scope | options))) if self.samples else []

    def run_beside_humans(self, analysis: Callable[..., Sequence[R]], **options: Any) -> list[R]:
        """`run`, and the same analysis of the humans where their answers to each item are known."""
        ours, theirs = self.run(analysis, **options), []
        for name, humans in self.humans.items():
            sample = humans.sample
            if sample and sample.instrument and len(sample.items) == len(sample.instrument.ratings):
                table = pl.DataFrame(sample.scores, list(sample.items), orient="row").fill_nan(None)
                rated = sample.instrument.only(sample.items)
                group = {SIDE: HUMANS} | ({"instrument": name} if len(self.instruments) > 1 else {})
                theirs += [
                    replace(result, group=group, warnings=(*humans.warnings, *result.warnings))
                    for result in analysis(table, instrument=rated, **options)
                ]
        if not theirs:
            return ours
        return [replace(result, group={SIDE: STUDY} | result.group) for result in ours] + theirs

    def require_quick(self, section: str) -> None:
        """Leave out a model of all items at once where it would be slow, unless it is asked for."""
        items = max(len(sample.items) for sample in self.samples)
        if items > _QUICK_ITEMS and section not in self.requested:
            raise Unsupported(
                f"With {items} items this is slow.", f'Ask for it: `include="{section}"`.'
            )


def _varies(scores: Floats) -> bool:
    return bool((np.fmax.reduce(scores) > np.fmin.reduce(scores)).any())
