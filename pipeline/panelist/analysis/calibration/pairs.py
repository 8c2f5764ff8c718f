"""Real people's answers, in the rows of the personas that stand for them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.humans.persona_join import (
    PERSONA_ID,
    check_ids,
    check_overlap,
    persona_ids,
)
from panelist.analysis.polls.plain_tables import with_conditions
from panelist.analysis.samples.source import (
    InstrumentLike,
    Pooled,
    Sample,
    Source,
    opened,
    samples,
    unpooled,
)
from panelist.dataset.dataset import Dataset
from panelist.errors import InputError, listed
from panelist.files.tables.read import Table
from panelist.files.text import normalise, words
from panelist.importing.survey.columns import likely_items, match
from panelist.importing.survey.exports import own_columns
from panelist.importing.survey.long import long_columns
from panelist.importing.survey.people import id_column
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.instrument import Instrument, Item
from panelist.stats.arrays import Floats, Ints

TYPES = ("rating", "choice", "number")
_BY_ITEM: dict[str, Any] = {"own_ids": True, "types": TYPES, "totals": False}
_ENOUGH_FOR_RANGE = 20
_OWN_OPTION = re.compile(r"`((?:shift|missing|id|encoding)=[^`]*)`")
_DESIGN = ("persona_id", "respondent_id", "model", "variant", "repeat")


@dataclass(frozen=True)
class Twins:
    """A sample's personas. Each of its rows belongs to the persona at `owner`."""

    sample: Sample

    @cached_property
    def ids(self) -> pl.DataFrame:
        return persona_ids([self.sample.design])

    @cached_property
    def owner(self) -> Ints:
        own = self.sample.design.select(PERSONA_ID).to_series()
        return self.ids["persona_id"].search_sorted(own).to_numpy().astype(np.int64)

    @cached_property
    def design(self) -> pl.DataFrame:
        return self.sample.design[np.unique(self.owner, return_index=True)[1]]

    @cached_property
    def answers(self) -> Floats:
        """Personas × items: the mean over a persona's repeats."""
        return np.column_stack([self.means(column) for column in self.sample.scores.T])

    def means(self, values: Floats) -> Floats:
        """Each persona's mean of the rows' values, or NaN."""
        counts = np.bincount(self.owner, ~np.isnan(values))
        return np.bincount(self.owner, np.nan_to_num(values)) / np.where(counts, counts, np.nan)

    def is_ordered(self, item: int) -> bool:
        return not self.definitions or self.definitions[item].type != "choice"

    @cached_property
    def definitions(self) -> list[Item]:
        return self.sample.definitions


@dataclass(frozen=True)
class People:
    """`answers` and `design` are in the twins' rows and columns, and empty where nobody matches."""

    answers: Floats
    design: pl.DataFrame
    warnings: tuple[str, ...]


def with_one_id(source: Source, human: Source) -> tuple[Source, Source]:
    """Two tables that both have the column with one side's ids are matched on it.

    Another column with a usual name, such as `id`, may only number the other side's rows.
    """
    ours, theirs = unpooled(source), unpooled(human)
    if not (isinstance(ours, Survey) and isinstance(theirs, Survey)) or (ours.id and theirs.id):
        return source, human
    tables = ours.cells(), theirs.cells()
    named = [ours.id or theirs.id] if ours.id or theirs.id else map(id_column, tables)
    for name in filter(None, named):
        if all(found := [table.find(name) for table in tables]):
            ours, theirs = replace(ours, id=found[0]), replace(theirs, id=found[1])
            return Pooled(ours) if isinstance(source, Pooled) else ours, theirs
    return source, human


def twin_samples(
    source: Source,
    instrument: InstrumentLike,
    where: str | None,
    by: Sequence[str],
    attributes: Sequence[str],
) -> list[Sample]:
    """The groups, apart by every factor under whose several levels one persona answered."""
    table, notes = unpooled(source), []
    if isinstance(table, Survey):
        table = replace(table, attributes=[*table.attributes, *attributes, *by])
        table = with_conditions(table, cells := table.cells())
        if instrument is None and not table.items and not long_columns(cells):
            table = replace(table, items=_numeric(table, cells))
            notes.append(f"Without an instrument, these are the items: {listed(table.items, 12)}.")
        source = Pooled(table) if isinstance(opened(source), Pooled) else table

    def split(columns: Sequence[str]) -> list[Sample]:
        return samples(source, instrument=instrument, where=where, by=columns, **_BY_ITEM)

    found = split(by)
    within = [
        name
        for one in found
        for name in one.factors
        if one.design.select("persona_id", name).n_unique() > one.design["persona_id"].n_unique()
    ]
    found = split([*within, *by]) if within else found
    notes += _checked_ids(source, found[0].design, "synthetic", "`Survey(..., id=)`")
    return [replace(one, warnings=(*one.warnings, *notes)) for one in found]


def _checked_ids(source: Source, design: pl.DataFrame, side: str, option: str) -> list[str]:
    """Numbers that an import gave its rows could equal the ids of strangers."""
    if isinstance(data := unpooled(source), Dataset) and any(
        origin.source.get("ids") == "numbered" for origin in data.manifest.origins().values()
    ):
        raise InputError(
            f"The {side} rows were numbered on import, so they cannot be matched by id.",
            "Import the table with its column of ids as `id=`, and list that in `keep=` if the "
            "ids identify people.",
        )
    return check_ids(source, design, side, option)


def _numeric(survey: Survey, table: Table) -> list[str]:
    """Items need not share a scale, so every column of numbers is one, but for age and such."""
    named = (survey.id or id_column(table) or "", *survey.attributes, *survey.factors, *_DESIGN)
    taken = {*map(table.find, named), *own_columns(table)}
    return [
        column.name
        for column in table.frame
        if column.name not in taken and column.dtype.is_numeric() and column.count()
        if " " in words(column.name) or likely_items(table, [column.name])
    ]


def read_people(source: Source, twins: Sample, where: str | None, keyword: str) -> Sample | None:
    """Their answers to those of the twins' items that they were asked, if there are any."""
    source, own = unpooled(source), twins.instrument
    if isinstance(source, Dataset):
        sharing = [
            one for one in source.instruments.values() if _shared(twins.items, one.ids)
        ]  # fmt: skip
        sharing = [one for one in sharing if own and one.name == own.name] or sharing
        if not sharing:
            return None
        theirs: Instrument | None = sharing[0]
        _require_same_options(own, sharing[0])
    elif narrowed := _narrowed(source, twins):
        source, theirs = narrowed
    else:
        return None
    instrument = theirs.name if theirs and isinstance(source, Dataset) else theirs
    pool = ("model", "variant", "wave")
    try:
        (found,) = samples(source, instrument=instrument, where=where, pool=pool, **_BY_ITEM)
    except InputError as error:
        fix = _OWN_OPTION.sub(r"`human=Survey(..., \1)`", error.fix)
        raise InputError(error.problem, fix, place=error.place) from None
    if isinstance(source, Survey) and source.shift is None and own is None:
        _require_same_codes(twins, found, keyword)
    notes = _checked_ids(source, found.design, "human", f"`{keyword}=Survey(..., id=)`")
    ids = found.design.select(PERSONA_ID).to_series()
    if len(twice := ids.filter(ids.is_duplicated()).unique(maintain_order=True)):
        raise InputError(
            f"`{keyword}=` has several rows for {listed(twice, 5)}, and a twin stands for one "
            "person's answers.",
            "Keep one row for each, as with `human_where=`. A second occasion goes in `retest=`.",
        )
    return replace(found, warnings=(*found.warnings, *notes))


def _narrowed(survey: Survey, twins: Sample) -> tuple[Survey, Instrument | None] | None:
    """The table and the instrument, cut to the items that both have."""
    instrument = twins.instrument and twins.instrument.only(twins.items)
    table = survey.cells(instrument)
    if long := long_columns(table):
        asked = _shared(twins.items, table.frame[long[0]].cast(pl.String).drop_nulls().unique())
    elif instrument:
        free = [name for name in table.frame.columns if name != table.find(survey.id or "")]
        asked = list(match(table, instrument, free, survey.columns, chosen=survey.items)[0])
    else:
        filled = [column.name for column in table.frame if column.count()]
        asked = _shared(filled, twins.items)
        survey = replace(survey, items=asked)
    return (survey, instrument and instrument.only(asked)) if asked else None


def _shared(items: Sequence[str], others: Iterable[str]) -> list[str]:
    known = set(map(normalise, others))
    return [item for item in items if normalise(item) in known]


def _require_same_options(ours: Instrument | None, theirs: Instrument) -> None:
    codes = {item.id: {*theirs.scale_of(item)} for item in theirs.items}
    for item in ours.items if ours else ():
        if ours and codes.get(item.id, own := {*ours.scale_of(item)}) != own:
            raise InputError(
                f"{item.id} has other options for the humans than for their twins.",
                "Import the humans' answers with the twins' instrument.",
            )


def _require_same_codes(twins: Sample, people: Sample, keyword: str) -> None:
    """Without an instrument, only the answers show that one side counts from 0 and one from 1."""
    theirs, shifts = dict(zip(map(normalise, people.items), people.scores.T, strict=True)), []
    for item, ours in zip(twins.items, twins.scores.T, strict=True):
        a, b = (x[~np.isnan(x)] for x in (ours, theirs.get(normalise(item), ours[:0])))
        if min(len(a), len(b)) >= _ENOUGH_FOR_RANGE:
            low, high = sorted((a, b), key=np.min)
            is_apart = (low.min(), high.min()) == (0, 1) and high.max() > low.max()
            # People use a scale's ends, where a model may well avoid them.
            is_apart &= low is a or a.max() == b.max() + 1
            shifts.append((-1 if low is a else 1) * bool(is_apart))
    if shift := next((by for by in (-1, 1) if 2 * shifts.count(by) > len(shifts)), 0):
        raise InputError(
            f"The twins' codes seem to start at {int(shift > 0)}, and those of `{keyword}=` at "
            f"{int(shift < 0)}.",
            f"If so, add `human=Survey(..., shift={shift})`; with 0, they are read as they stand.",
        )


def _spelt_alike(humans: pl.Series, personas: pl.Series) -> pl.Series:
    """The humans' ids as the personas spell them, where 7 can only be 007, or R_A only r_a."""

    def unique_keys(ids: pl.Series) -> pl.DataFrame:
        key = ids.str.to_lowercase().str.replace(r"^0+(\d+)$", "$1")
        return pl.DataFrame({"id": ids, "key": key}).filter(pl.col("key").is_unique())

    pairs = unique_keys(humans).join(unique_keys(personas), "key")
    return humans.replace(pairs["id"], pairs["id_right"])


def matched_people(people: Sample | None, twins: Twins, everyone: pl.DataFrame) -> People:
    """`everyone` are the ids of all groups' personas."""
    answers = np.full((twins.ids.height, len(twins.sample.items)), np.nan)
    if people is None:
        return People(answers, pl.DataFrame(), ())
    theirs = people.design.with_columns(PERSONA_ID).with_row_index(" row")
    theirs = theirs.with_columns(_spelt_alike(theirs["persona_id"], everyone["persona_id"]))
    design = twins.ids.join(theirs, "persona_id", "left", maintain_order="left")
    rows, found = design[" row"].drop_nulls().to_numpy(), design[" row"].is_not_null().to_numpy()
    columns = {normalise(item): at for at, item in enumerate(people.items)}
    for at, item in enumerate(twins.sample.items):
        if normalise(item) in columns:
            answers[found, at] = people.scores[rows, columns[normalise(item)]]
    warnings = (*people.warnings, *check_overlap(everyone, theirs))
    return People(answers, design.drop(" row"), warnings)
