"""A dataset and what is asked of it: all that a section may draw on."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from panelist.analysis.calibration.labels import ItemLabels
from panelist.analysis.descriptive.factor_design import Unit
from panelist.analysis.descriptive.items.survey import SurveyItems
from panelist.analysis.humans.answers import HumanTotals, humans_by_instrument
from panelist.analysis.humans.subgroups import Levels
from panelist.analysis.polls.selections import polled
from panelist.analysis.result import Result
from panelist.analysis.samples.columns import column, divide_alike
from panelist.analysis.samples.source import (
    InstrumentLike,
    NoAnswers,
    NoSuchItems,
    Sample,
    Source,
    chosen_instruments,
    samples,
)
from panelist.analysis.samples.units import level_codes
from panelist.analysis.samples.weights import study_weightings
from panelist.analysis.text.norms import read_norms
from panelist.dataset.schema import WAVE, with_design
from panelist.dataset.status import Status, status
from panelist.dataset.views import identifier, literal
from panelist.errors import InputError
from panelist.files.tables.columns import find_column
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
NO_SCALE = (
    "It takes a scale, which is several ratings that are summed, and this survey has none. To make "
    "one, give its ratings the same `subscale` in the instrument."
)


@dataclass(frozen=True, kw_only=True)
class ReportRequest:
    """The arguments of `report`. Of the `sections` to be made, the user named those `requested`.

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
    sections: Sequence[str]
    keep: Sequence[str]

    def with_questions_apart(self, of_scales: Sequence[str]) -> "ReportRequest":
        """A poll's ratings are separate questions, unless something says that they form a scale.

        A citation or a reversed item says so, as do humans who have only totals, and asking for
        one of the sections `of_scales`.
        """
        if not self.is_poll or self.form or {*self.requested} & {*of_scales}:
            return self
        chosen = chosen_instruments(self.dataset, self.instrument)
        apart = {
            one.name
            for one in chosen
            for loose in [[item for item in one.ratings if not item.subscale]]
            if one.total and loose and not (one.citation or any(item.reverse for item in loose))
        }
        with suppress(InputError):
            apart -= {n for n, one in self.humans.items() if not one.sample} if apart else set()
        if not apart:
            return self
        own = None if self.instrument is None else chosen[0].model_copy(update={"total": False})
        return replace(self, dataset=self.dataset.without_totals(apart), instrument=own)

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
            theirs = set(self.everyone.filter(model=HUMAN)["instrument"])
            rated = {name for name in theirs if self.dataset.instruments[name].ratings}
            beside = rated <= {*split.humans} and theirs - rated <= {*split.items.humans}
            return split if theirs and beside else self
        except (InputError, Unsupported):
            return self

    def check(self) -> None:
        """Refuse a wrong argument now, before it can pass for something the data cannot support."""
        if self.norms is not None:
            read_norms(self.norms)
        if not self.status.answers:
            return
        if self.people.is_empty():
            raise InputError(f"No answers meet the condition {self.where}.")
        apart = ["instrument", "variant", "model", *(column(self.people, n) for n in self.by)]
        count = len(self.samples) if self.has_scores else self.count(*dict.fromkeys(apart))
        if count > MAX_GROUPS:
            raise InputError(
                f"A report takes up to {MAX_GROUPS} groups, and here are {count:,}.",
                "Name fewer columns in `by=`, or keep fewer rows with `where=`.",
            )
        for name in filter(None, (self.factor, self.form)):
            column(self.people, name)
        comparable = self.has_scores or self.items.ours
        if self.human is not None and comparable and not (self.humans or self.items.humans):
            raise next(iter(self.items.refusals.values()), None) or InputError(
                "There are no answers to set beside the humans'.", "Leave `human=` out."
            )

    @cached_property
    def status(self) -> Status:
        state = status(self.dataset)
        return replace(state, warnings=self.dataset.cleaned(state.warnings))

    @property
    def has_scores(self) -> bool:
        """Whether there are answers to ratings."""
        try:
            return bool(self.samples)
        except Unsupported:
            return False

    @property
    def has_scales(self) -> bool:
        """Whether any ratings are meant to be taken together."""
        return self.has_scores and any(
            len(ids) > 1 and name not in one.mixed_ranges
            for one in self.instruments
            for name, ids in one.subscales.items()
        )

    @property
    def is_told_by_shares(self) -> bool:
        """Whether these are a poll's separate questions, with nothing to compare them across."""
        if self.has_scales or not (self.is_poll and "toplines" in self.sections):
            return False
        return not (self.humans or self.factors or self.factor)

    @property
    def scores(self) -> str:
        """What the sentences call the scores."""
        return "totals" if self.has_scales else "ratings"

    @property
    def is_poll(self) -> bool:
        """Whether the shares are meant to stand for a population's."""
        manifest = self.dataset.manifest
        studies = [origin.study or {} for origin in manifest.origins().values()]
        return any(map(polled, manifest.instruments)) and (
            "toplines" in self.requested
            or self.published is not None
            or any(value is not None for value in self.weighting.values())
            or any(study.get("weights") or study.get("independent_personas") for study in studies)
        )

    @cached_property
    def items(self) -> SurveyItems:
        """The answers to the items that count towards no total."""
        kept = {name.casefold() for name in self.keep}
        every = (item.id for one in self.dataset.instruments.values() for item in one.items)
        return SurveyItems(
            self.dataset,
            instrument=self.instrument,
            where=self.where,
            weighting=self.weighting,
            human=self.human,
            human_where=self.human_where,
            kept=[item for item in every if item.casefold() in kept],
        )

    @cached_property
    def samples(self) -> list[Sample]:
        """The groups: each instrument, variant, model and wave apart, and split by `by`."""
        return self._samples(("rating",))

    def samples_of(self, *types: str) -> list[Sample]:
        """`samples` with the items of other types too."""
        own = {item.type for one in self.instruments for item in one.answered}
        return self.samples if own & {*types} <= {"rating"} else self._samples(types)

    def _samples(self, types: Sequence[str]) -> list[Sample]:
        if not self.status.answers:
            raise Unsupported("The dataset holds no usable answer.")
        scope: dict[str, Any] = {"instrument": self.instrument, "where": self.where, "by": self.by}
        try:
            return samples(self.dataset, types=types, **scope)
        except NoAnswers as error:
            if not (isinstance(error, NoSuchItems) or self.items.ours):
                raise
            others = f"No {' or '.join(types)} has an answer. The dataset has the other items'."
            raise Unsupported(others if len(types) > 1 else NO_SCALE) from None

    @cached_property
    def everyone(self) -> pl.DataFrame:
        """`people`, with those who answered nothing, and with clones under their own ids."""
        keys = ", ".join(map(identifier, with_design(self.dataset.manifest.design, {})))
        return self.dataset.sql(
            f"SELECT DISTINCT {keys} FROM answers WHERE list_contains(?, instrument) AND "
            f"({self.where or 'true'}\n) ORDER BY respondent_id, variant, instrument",
            [[one.name for one in chosen_instruments(self.dataset, self.instrument)]],
        )

    @cached_property
    def across_waves(self) -> list[Sample]:
        """The groups with their waves together, for the test of change. None without waves."""
        by = [name for name in self.by if name.casefold() != WAVE]
        is_asked_for = len(by) < len(self.by) and not self.dataset.manifest.waves
        if WAVE not in self.samples[0].group or is_asked_for:
            return []
        found = samples(
            self.dataset, instrument=self.instrument, where=self.where, by=by, pool=[WAVE]
        )
        return [sample for sample in found if sample.design[WAVE].n_unique() > 1]

    @cached_property
    def people(self) -> pl.DataFrame:
        """The design columns of all groups: a row for each respondent, variant and instrument."""
        if self.items.ours or not self.has_scores:
            return self.everyone
        return pl.concat([sample.design for sample in self.samples])

    @cached_property
    def instruments(self) -> list[Instrument]:
        chosen = chosen_instruments(self.dataset, self.instrument)
        if not self.status.answers:
            return chosen
        answered = set(self.people["instrument"].unique())
        return [one for one in chosen if one.name in answered]

    @cached_property
    def factors(self) -> list[str]:
        """The factors that vary."""
        return [name for name in self.dataset.manifest.conditions if self.count(name) > 1]

    @cached_property
    def distinct_factors(self) -> list[str]:
        """`factors`, with only one of the fields that a flow draws together: a worded one."""
        drawn = {name for one in self.instruments for name in one.recorded}
        kept = [name for name in self.factors if name not in drawn]
        for name in sorted(self.factors, key=lambda name: self.people[name].dtype.is_numeric()):
            if name not in kept and not any(divide_alike(self.people, name, own) for own in kept):
                kept.append(name)
        return [name for name in self.factors if name in kept]

    @cached_property
    def attributes(self) -> list[str]:
        """The personas' attributes, without a column that holds their weights."""
        manifest = self.dataset.manifest
        own = (weighting.attribute for weighting in study_weightings(manifest).values())
        weights = [name for name in (self.weighting["weights"], *own) if isinstance(name, str)]
        taken = {find_column(manifest.attributes, name) for name in weights}
        return [name for name in self.dataset.attributes if name not in taken]

    @cached_property
    def traits(self) -> list[str]:
        """The persona attributes that sort respondents into a few kinds, each in its own way."""
        personas, kept = self.count("persona_id"), list[str]()
        most = FEW_PERSONAS if personas <= FEW_PERSONAS else min(8, personas // 3)
        for name in reversed(self.attributes):
            if 1 < self.count(name) <= most and not any(
                divide_alike(self.people, name, other) for other in kept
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
        if self.human is None or not self.has_scores:
            return {}
        try:
            return humans_by_instrument(self.human, self.samples, self.human_where)[0]
        except InputError:
            if self.has_scales or not self.items.humans:
                raise
            return {}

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
