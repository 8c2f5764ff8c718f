"""A source's weights: those that its study names, or those asked for."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from pydantic import ValidationError

from panelist.analysis.result import group_name
from panelist.dataset.dataset import Dataset
from panelist.dataset.manifest import WEIGHTS_LEFT_OUT, Manifest
from panelist.dataset.schema import with_design
from panelist.dataset.views import identifier
from panelist.design.personas.kinds import CONTEXT
from panelist.design.personas.weighting import Weighting, WeightSummary, weigh
from panelist.errors import InputError
from panelist.files.spec import explain
from panelist.files.tables.columns import require_column
from panelist.files.tables.read import TableSource
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.instrument import Instrument
from panelist.stats.arrays import Floats, Ints
from panelist.stats.survey.shares import SurveyDesign

WeightsLike: TypeAlias = str | bool | None
TargetsLike: TypeAlias = TableSource | Mapping[str, Mapping[Any, Any]] | None
TrimLike: TypeAlias = float | Sequence[float] | None


@dataclass(frozen=True)
class SampleWeights:
    """Every respondent's weight. Each model's personas are weighted as a sample of their own.

    `samples` has each such sample with the words for its weighting, and `places` has each
    `respondent_id`'s `sample`, its persona's `unit` in that, and its `weight`.
    """

    samples: tuple[tuple[str, SurveyDesign], ...]
    places: pl.DataFrame

    def _of(self, rows: pl.DataFrame) -> pl.DataFrame:
        ids = rows.select("respondent_id")
        return ids.join(self.places, "respondent_id", "left", maintain_order="left")

    def of(self, rows: pl.DataFrame) -> Floats:
        """The weight of each row of a frame with `respondent_id`. The mean persona has 1."""
        return self._of(rows)["weight"].to_numpy()

    def design_of(self, rows: pl.DataFrame) -> tuple[SurveyDesign, Ints, WeightSummary]:
        """The whole sample that the rows are part of, and each row's unit in it.

        Rows of several samples keep their weights, which are then taken as given.
        """
        places = self._of(rows)
        (method, design), units = self.samples[places["sample"][0]], places["unit"].to_numpy()
        others = [self.samples[index][1] for index in places["sample"].unique()]
        if not all(other is design for other in others):
            units = rows["persona_id"].rank("dense").cast(pl.Int64).to_numpy() - 1
            design = SurveyDesign(np.bincount(units, self.of(rows)) / np.bincount(units))
        return design, units, WeightSummary.of(method, design)


def asked_weighting(
    weights: WeightsLike = None, rake: TargetsLike = None, trim: TrimLike = None
) -> Weighting | None:
    """What an analysis's keywords ask for, in place of a study's own weights."""
    attribute = weights if isinstance(weights, str) else None
    if attribute is None and rake is None and trim is None:
        return None
    try:
        return Weighting.model_validate({"attribute": attribute, "rake": rake, "trim": trim}).read()
    except ValidationError as error:
        raise explain(Weighting, error.errors()[0]) from None


def study_weightings(manifest: Manifest) -> dict[str, Weighting]:
    """The weights that a dataset's studies name, by the start of their respondents' ids."""
    return {
        f"{label}/" if manifest.members else "": _stored(written)
        for label, origin in manifest.origins().items()
        if (written := (origin.study or {}).get("weights"))
    }


def _stored(written: Any) -> Weighting:
    """A dataset holds its targets in place, and may not send its reader to a file."""
    with suppress(ValidationError):
        if not isinstance((weighting := Weighting.model_validate(written)).rake, str):
            return weighting.read()
    raise InputError("The weights in the dataset's manifest are damaged.", "Run its study again.")


def _left_out(manifest: Manifest) -> list[str]:
    sources = (origin.source for origin in manifest.origins().values())
    return [str(source[WEIGHTS_LEFT_OUT]) for source in sources if WEIGHTS_LEFT_OUT in source]


def unused_weights(source: Dataset | Survey) -> list[str]:
    """The warning of an analysis that counts every persona alike, where the study does not."""
    if not isinstance(source, Dataset):
        return []
    own = [*map(str, study_weightings(source.manifest).values()), *_left_out(source.manifest)]
    return [
        f"The study is {weighting}, and this analysis cannot use weights. It describes the "
        "personas as they were drawn, not the population."
        for weighting in dict.fromkeys(own)
    ]


def weights_of(
    source: Dataset | Survey,
    *,
    instrument: Instrument | None = None,
    weights: WeightsLike = None,
    rake: TargetsLike = None,
    trim: TrimLike = None,
    respondents: pl.DataFrame | None = None,
) -> SampleWeights | None:
    """The weights of a dataset or a table, or None where it has none.

    `weights` names a column, `rake` gives targets, and with both the raking starts from that
    column. Either replaces a study's own weights, and `weights=False` turns those off. Raking takes
    in every respondent, whatever an analysis then chooses. `respondents` is a table's whole design,
    where the caller has read it.
    """
    asked = asked_weighting(weights, rake, trim)
    if isinstance(source, Survey):
        if asked and respondents is None:
            respondents = apart(source, asked).read(instrument).design
        return _weighed({"": asked}, respondents, []) if asked and respondents is not None else None
    manifest = source.manifest
    if weights is not False and not asked and (lost := _left_out(manifest)):
        raise InputError(
            f"The study is {lost[0]}, but its release left out what those weights need.",
            "`weights=False` describes the personas as they were drawn, not the population.",
            place=source.location.name,
        )
    own = {} if weights is False else study_weightings(manifest)
    starts = [f"{label}/" if manifest.members else "" for label in manifest.origins()]
    if not (asked or own):
        return None
    keys = ", ".join(map(identifier, with_design(manifest.design, {})))
    everyone = source.sql(
        f"SELECT DISTINCT ON (respondent_id) {keys} FROM answers ORDER BY respondent_id"
    )
    studies = [origin.study or {} for origin in manifest.origins().values()]
    contexts = [CONTEXT] * any(study.get("contexts") for study in studies)
    return _weighed(
        {start: asked or own.get(start) for start in starts}, everyone, contexts, bool(asked)
    )


def apart(survey: Survey, weighting: Weighting | None) -> Survey:
    """The table, with the columns that its weights depend on kept out of its items."""
    return (
        replace(survey, attributes=[*survey.attributes, *weighting.columns])
        if weighting
        else survey
    )


def _weighed(
    weightings: Mapping[str, Weighting | None],
    everyone: pl.DataFrame,
    contexts: list[str],
    is_asked: bool = True,
) -> SampleWeights:
    samples: list[tuple[str, SurveyDesign]] = []
    places = []
    hint = "" if is_asked else "`weights=False` leaves the study's weights out."
    keys = [name for name in ("model", *contexts) if name in everyone]
    for start, weighting in weightings.items():
        own = everyone.filter(pl.col("respondent_id").str.starts_with(start))
        wanted = weighting.columns if weighting else []
        columns = dict.fromkeys(require_column(own.columns, "The data", name) for name in wanted)
        known: list[tuple[pl.DataFrame, SurveyDesign]] = []
        parts = own.partition_by(keys, as_dict=True) if keys else {(): own}
        for levels, rows in parts.items():
            personas = _personas(rows, [*columns])
            design = next((d for other, d in known if other.equals(personas)), None)
            try:
                design = design or (
                    weigh(personas, weighting)
                    if weighting
                    else SurveyDesign(np.ones(len(personas)))
                )
            except InputError as error:
                group = dict(zip(keys, levels, strict=True)) if len(parts) > 1 else {}
                place = " ".join(filter(None, [start.rstrip("/"), group_name(group)]))
                fix = f"{error.fix} {hint}".strip()
                raise InputError(error.problem, fix, place=place) from None
            known.append((personas, design))
            units = personas.select("persona_id", unit=pl.int_range(pl.len()))
            units = units.with_columns(sample=len(samples), weight=design.weights)
            places.append(rows.select("respondent_id", "persona_id").join(units, "persona_id"))
            samples.append((str(weighting or "unweighted"), design))
    return SampleWeights(
        tuple(samples), pl.concat(places).drop("persona_id").unique("respondent_id")
    )


def _personas(rows: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    personas = rows.select(*dict.fromkeys(["persona_id", *columns])).unique().sort("persona_id")
    twice = personas.filter(pl.col("persona_id").is_duplicated()).head(2)
    if name := next((name for name in columns if twice[name].n_unique() > 1), None):
        raise InputError(
            f"'{name}' differs between the rows of the persona {twice['persona_id'][0]}, so it "
            "cannot give that persona a weight.",
            "Weight by attributes of the personas.",
        )
    return personas
