"""Each respondent's answers to the items that are described one by one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import polars as pl

from panelist.analysis.polls.selections import answer_rows, rating_rows
from panelist.analysis.samples.columns import mentioned
from panelist.analysis.samples.source import filtered
from panelist.dataset.dataset import Dataset
from panelist.dataset.schema import ANSWER, NO_ANSWER
from panelist.importing.open_answers import without_identifiers
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.instrument import Instrument, Item

_VALUES = ("answer_number", "answer_codes", "answer_amounts", "answer_text")
_TYPES = ("rating", "choice", "multi", "number", "ranking", "allocation", "text")


@dataclass(frozen=True)
class ItemRows:
    """`design` has a row per respondent, and `answers` has each item's, which name theirs in `row`.

    They are those of the `source` that meet `where`.
    """

    source: Dataset | Survey
    where: str | None
    instrument: Instrument
    design: pl.DataFrame
    answers: dict[str, pl.DataFrame]
    notes: tuple[str, ...] = ()


def single_items(instrument: Instrument) -> list[Item]:
    """The items that count towards no total. A test of ratings alone is described by its totals."""
    if instrument.total and len(instrument.ratings) == len(instrument.answered):
        return []
    mixed = instrument.mixed_ranges
    alone = {
        item
        for name, ids in instrument.subscales.items()
        if len(ids) == 1 or name in mixed
        for item in ids
    }
    found = instrument.of_types(_TYPES)
    return [item for item in found if item.id in alone or not item.kind.is_scored]


def dataset_rows(
    dataset: Dataset, instrument: Instrument, ids: Sequence[str], where: str | None
) -> ItemRows:
    design, rows = answer_rows(dataset, instrument, where, _VALUES)
    by_item = rows.sort("row").partition_by("item", as_dict=True)
    if mentioned(where, ["item", "subscale"]):
        ids = [item for item in ids if (item,) in by_item]
    answers = {item: by_item.get((item,), rows.clear()) for item in ids}
    design = dataset.manifest.in_wave_order(design)
    return ItemRows(dataset, where, instrument, design, answers)


def table_rows(
    survey: Survey,
    instrument: Instrument,
    where: str | None,
    *,
    kept: Collection[str] | None = None,
) -> ItemRows:
    """With `kept`, the other items lose what may identify people, as they would in an import."""
    part = filtered(survey.read(instrument), where)
    if kept is not None:
        everyone = pl.repeat(True, part.design.height, eager=True)
        part = replace(part, others=without_identifiers(part.others, instrument, everyone, kept)[0])
    answers = {}
    for item in single_items(instrument):
        if item.id in part.others:
            rows = part.others[item.id]
        elif item.id in part.items:
            rows = rating_rows(part, instrument, item)
            if part.no_answer is not None:
                unscored = pl.Series(part.no_answer[:, part.items.index(item.id)])
                rows = rows.with_columns(rows["status"].set(unscored, NO_ANSWER))
        else:
            continue
        absent = [pl.lit(None, ANSWER[name]).alias(name) for name in _VALUES if name not in rows]
        answers[item.id] = rows.with_columns(absent).with_row_index("row")
    return ItemRows(survey, where, instrument, part.design, answers, part.notes)
