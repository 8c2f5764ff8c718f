"""Human answers, brought onto the coding of the instrument that they are to stand beside."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.analysis.samples.columns import spelling
from panelist.analysis.samples.source import Sample, Source, samples, unpooled
from panelist.dataset.dataset import Dataset
from panelist.design.personas.weighting import amounts
from panelist.errors import InputError, listed
from panelist.files.tables.columns import require_column
from panelist.files.tables.read import Table
from panelist.files.text import words
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.instrument import Instrument
from panelist.stats.arrays import Floats, Mask

_SHIFT = re.compile(r"`(?:Survey\(\.\.\., )?shift=(-?\d*)\)?`")


@dataclass(frozen=True)
class HumanTotals:
    """Keyed totals by subscale, NaN where there is none, each with a row of `design`.

    `sample` is None for a table of totals. `meanings` says what each column was taken to hold.
    `levels` has each human's level in the columns that the two sides are matched on.
    """

    totals: dict[str, Floats]
    sample: Sample | None
    design: pl.DataFrame
    warnings: tuple[str, ...]
    meanings: dict[str, str]
    levels: dict[str, NDArray[np.str_]] = field(default_factory=dict)
    weights: Floats | None = None

    def weighted(self, name: str | None) -> "HumanTotals":
        """With the weights in that column, if one is named."""
        if name is None:
            return self
        column = require_column(self.design.columns, "The human source", name)
        return replace(self, weights=amounts(self.design[column], "weight"))

    def of(self, subscale: str) -> Floats:
        """Each human's total; all NaN for a subscale that they lack."""
        return self.totals.get(subscale, np.full(self.design.height, np.nan))

    def shared(self, group: Mapping[str, Any]) -> dict[str, Any]:
        return {name: level for name, level in group.items() if name in self.levels}

    def rows(self, group: Mapping[str, Any]) -> Mask:
        """The humans of that group. A blank level matches nobody."""
        kept = np.ones(self.design.height, bool) if self.weights is None else self.weights > 0
        for name, level in self.shared(group).items():
            kept &= (self.levels[name] == spelling(level)) & (self.levels[name] != "")
        return kept


def humans_by_instrument(
    source: Source, found: Sequence[Sample], where: str | None = None
) -> tuple[dict[str, HumanTotals], dict[str, InputError]]:
    """`human_totals` by each instrument's name, and why the others have none. One must have."""
    humans, refusals = {}, {}
    for name in dict.fromkeys(sample.instrument_name for sample in found):
        try:
            own = [sample for sample in found if sample.instrument_name == name]
            humans[name] = human_totals(source, own, where)
        except InputError as error:
            refusals[name] = error
    if not humans:
        raise next(iter(refusals.values()))
    taken: dict[str, tuple[str, str]] = {}
    for name, totals in humans.items():
        for column, meaning in totals.meanings.items():
            other, meant = taken.setdefault(column, (name, meaning))
            if meant != meaning:
                raise InputError(
                    f"The humans' '{column}' fits both {other} and {name}, which ask different "
                    "things.",
                    "Say which they answered with `instrument=`.",
                )
    return humans, refusals


def human_totals(source: Source, found: Sequence[Sample], where: str | None) -> HumanTotals:
    """The human totals for each subscale of `found` (one instrument's samples), on its coding.

    The source is a dataset, a table of items, or a table with a column of totals per subscale.
    A coding that starts at 1 instead of 0, or the reverse, is shifted only where the data or the
    dataset's instrument leave no doubt, and a warning says so. `Survey(shift=)` settles the rest.
    """
    try:
        return _human_totals(source, found, where)
    except InputError as error:
        fix = re.sub(r'`(encoding="\w+")`', r"`human=Survey(..., \1)`", error.fix)
        raise (
            error if fix == error.fix else InputError(error.problem, fix, place=error.place)
        ) from None


def _human_totals(source: Source, found: Sequence[Sample], where: str | None) -> HumanTotals:
    source, beside = unpooled(source), found[0]
    instrument = beside.instrument
    if isinstance(source, Dataset):
        sample, shift = _from_dataset(source, beside, where)
    elif instrument is None:
        sample, shift = _one(replace(source, items=source.items or beside.items), None, where), 0
        if source.shift is None:
            _require_one_coding(found, sample)
    elif columns := _total_columns(source.cells(instrument), instrument, source):
        return _from_totals(source, columns, beside, instrument, where)
    else:
        sample, shift = _from_items(source, instrument, where)
    if absent := [item for item in beside.items if item not in sample.items]:
        raise InputError(f"The human answers lack the item {absent[0]}.")
    notes = [f"Humans: {warning}" for warning in sample.warnings]
    notes += [*_shifted(instrument, shift), *_reworded(instrument, sample.instrument)]
    # Without its wording, an item is known only by its instrument.
    asked = (
        {i.id: words(i.text) or instrument.name for i in instrument.ratings} if instrument else {}
    )
    meanings = {
        sample.columns.get(item, f"{sample.instrument_name} {item}"): asked.get(item, item)
        for item in beside.items
    }
    order = [sample.items.index(item) for item in beside.items]
    sample = replace(
        sample,
        items=beside.items,
        scores=sample.scores[:, order],
        keyed=sample.keyed[:, order],
        skipped=None if sample.skipped is None else sample.skipped[:, order],
        subscales=beside.subscales,
        instrument=instrument,
    )
    totals = {name: sample.totals(name) for name in beside.subscales}
    return HumanTotals(totals, sample, sample.design, (*notes,), meanings)


def _require_one_coding(found: Sequence[Sample], human: Sample) -> None:
    """Without an instrument, only the answers can show that both sides count from one number."""
    sides = [np.concatenate([sample.scores for sample in found]), human.scores]
    ours, theirs = (f"{np.nanmin(side):g} to {np.nanmax(side):g}" for side in sides)
    if ours != theirs and not any((side % 1 > 0).any() for side in sides):
        raise InputError(
            f"The synthetic answers run from {ours} and the human ones from {theirs}, so they may "
            "be coded differently.",
            "Name the `instrument=`, or say what to add to each human answer with "
            "`human=Survey(..., shift=)` (0 if they are coded alike).",
        )


def _reworded(ours: Instrument | None, theirs: Instrument | None) -> list[str]:
    """Any two instruments may number their items alike."""
    if not (ours and theirs):
        return []
    asked = {item.id: words(item.text) for item in theirs.ratings}
    other = [
        i.id for i in ours.ratings if i.text and asked.get(i.id, "") not in ("", words(i.text))
    ]
    text = (
        f"The humans answered {theirs.name}, which words {listed(other)} otherwise than "
        f"{ours.name}. The items are matched by their ids: check that they correspond."
    )
    return [text] if other else []


def _ends(instrument: Instrument) -> tuple[int, int]:
    """The lowest and the highest code of its ratings."""
    codes = [code for item in instrument.ratings for code in instrument.scale_of(item)]
    return min(codes), max(codes)


def _shifted(instrument: Instrument | None, shift: int) -> list[str]:
    if not (instrument and shift):
        return []
    low, high = _ends(instrument)
    return [
        f"The human answers are coded {low - shift}-{high - shift}, so each item counts "
        f"{abs(shift)} {'more' if shift > 0 else 'less'} here, to match {low}-{high}."
    ]


def _one(source: Source, instrument: Instrument | None, where: str | None) -> Sample:
    first, *others = samples(source, instrument=instrument, where=where)
    if others:
        raise InputError(
            f"The human source mixes several values of {', '.join(first.group)}.",
            "Choose one with `human_where=`.",
        )
    return first


def _shape(instrument: Instrument) -> dict[str, tuple[bool, list[int]]]:
    low, _ = _ends(instrument)
    return {
        item.id: (item.reverse, [code - low for code in instrument.scale_of(item)])
        for item in instrument.ratings
    }


def _from_dataset(dataset: Dataset, beside: Sample, where: str | None) -> tuple[Sample, int]:
    ours = beside.instrument
    if ours is None:
        raise InputError("Name the `instrument=`, so that both sides are known to be coded alike.")
    rated = [one for one in dataset.instruments.values() if one.ratings]
    fits = [one for one in rated if _shape(one) == _shape(ours)]
    fits = [one for one in fits if one.name == ours.name] or fits
    if len(fits) != 1:
        raise InputError(
            f"{dataset.path} has {', '.join(dataset.instruments)}, and not just one instrument "
            f"with the items, keys and number of options of {ours.name}.",
            place=dataset.path,
        )
    sample, shift = _one(dataset, fits[0], where), _ends(ours)[0] - _ends(fits[0])[0]
    return replace(sample, scores=sample.scores + shift, keyed=sample.keyed + shift), shift


def _from_items(survey: Survey, instrument: Instrument, where: str | None) -> tuple[Sample, int]:
    ends = _ends(instrument)
    try:
        return _one(survey, instrument, where), 0
    except InputError as error:
        problem, fix = (
            _SHIFT.sub(r"`human=Survey(..., shift=\1)`", text)
            for text in (error.problem, error.fix)
        )
        place = error.place
    if survey.shift is None and ends[0] in (0, 1):
        shift = 1 if ends[0] else -1
        other = replace(survey, shift=shift)
        try:
            scores = other.read(instrument).scores
        except InputError:
            scores = None
        # Only answers that reach both ends of the other coding can be nothing else.
        if scores is not None and (int(np.nanmin(scores)), int(np.nanmax(scores))) == ends:
            return _one(other, instrument, where), shift
    raise InputError(
        problem, f"{fix} For other declarations, import the human table first.".strip(), place=place
    )


def _total_columns(table: Table, instrument: Instrument, survey: Survey) -> dict[str, str]:
    """Each subscale's column of totals, in a table too narrow to hold the items."""
    if survey.items or survey.columns or table.frame.width >= len(instrument.ratings):
        return {}
    return {
        name: column
        for name in instrument.subscales
        for ending in ("", " score", " sum", " total")
        if (column := table.find(name + ending))
    }


def _from_totals(
    survey: Survey, columns: dict[str, str], beside: Sample, ours: Instrument, where: str | None
) -> HumanTotals:
    table = _one(replace(survey, items=list(columns.values()), shift=None), None, where)
    items = {item.id: list(ours.scale_of(item)) for item in ours.ratings}
    codes = [[items[item] for item in ours.subscales[name]] for name in columns]
    size = np.array([len(scale) for scale in codes])
    low, high = (np.array([sum(c[end] for c in scale) for scale in codes]) for end in (0, -1))

    def fits(shift: int) -> bool:
        moved = table.scores + shift * size
        return not ((moved < low) | (moved > high) | (moved % 1 > 0)).any()

    own, _ = _ends(ours)
    possible = {0, own, own - 1} if survey.shift is None else {survey.shift}
    shifts = sorted(filter(fits, possible))
    if len(shifts) != 1:
        span = f"{np.nanmin(table.scores):g} to {np.nanmax(table.scores):g}"
        if shifts:
            codings = (f"{own - by} (`human=Survey(..., shift={by})`)" for by in shifts)
            raise InputError(
                f"The human totals run from {span}, which fits sums of items coded from "
                f"{' or from '.join(codings)}.",
                "Say which it is.",
            )
        raise InputError(
            f"The human totals run from {span}, so they are not whole-number sums of the items of "
            f"{ours.name} ({low.min()} to {high.max()}).",
            "Check the instrument, and any missing codes or `human=Survey(..., shift=)`.",
        )
    moved = table.scores + shifts[0] * size
    sizes = {name: len(ids) for name, ids in ours.subscales.items()}
    whole = {name for name, kept in beside.subscales.items() if len(kept) == sizes.get(name)}
    totals = {name: moved[:, index] for index, name in enumerate(columns) if name in whole}
    note = (
        f"The human table has totals only ({', '.join(columns.values())}); they are taken for "
        f"sums of the items of {ours.name}."
    )
    meanings = {columns[name]: ours.name for name in totals}
    return HumanTotals(totals, None, table.design, (note, *_shifted(ours, shifts[0])), meanings)
