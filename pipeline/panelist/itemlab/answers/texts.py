"""The open answers to one item of a dataset."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from panelist.analysis.samples.source import chosen_instruments
from panelist.dataset.dataset import Dataset
from panelist.dataset.schema import with_design
from panelist.dataset.views import identifier
from panelist.errors import InputError, did_you_mean, listed
from panelist.files.hashing import digest
from panelist.importing.answers import HUMAN
from panelist.importing.open_answers import REMOVED
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.item import Item

_PIPED = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)


def text_id(text: str) -> str:
    """Names an answer by its words. The letter keeps a spreadsheet from seeing a number."""
    return f"k{digest(text)[:12]}"


@dataclass(frozen=True)
class ItemTexts:
    """`rows` has the design's columns and `answer_text`, for each answer that has words."""

    instrument: str
    item: str
    question: str
    rows: pl.DataFrame

    @cached_property
    def distinct(self) -> list[str]:
        """In an order that has nothing to do with who gave them, or when."""
        return sorted(self.rows["answer_text"].unique(), key=text_id)

    @property
    def has_people(self) -> bool:
        return bool((self.rows["model"] == HUMAN).any())


def item_texts(dataset: Dataset, item: str, instrument: str | None, where: str | None) -> ItemTexts:
    owner, found = _find(chosen_instruments(dataset, instrument), item)
    keys = ", ".join(map(identifier, with_design(dataset.manifest.design, {})))
    rows = dataset.sql(
        f"SELECT {keys}, answer_text FROM answers WHERE instrument = ? AND item = ? "
        f"AND trim(answer_text) NOT IN ('', ?) AND ({where or 'true'}\n) ORDER BY ALL",
        [owner.name, found.id, REMOVED],
    )
    if rows.is_empty():
        condition = f" that meet the condition {where}" if where else ""
        raise InputError(f"{dataset.location.name} has no words for {found.id}{condition}.")
    question = " ".join(filter(None, (found.stem, found.text)))
    if found.other:
        labels = " or ".join(f'"{owner.options_of(found)[code]}"' for code in found.other)
        question += f" (The respondent chose {labels}, and was asked to specify.)"
    return ItemTexts(owner.name, found.id, _PIPED.sub("…", question), rows)


def _find(instruments: list[Instrument], name: str) -> tuple[Instrument, Item]:
    every = [(one, item) for one in instruments for item in one.items]
    worded = [(one, item) for one, item in every if item.type == "text" or item.other]
    found = [(one, item) for one, item in worded if item.id == name]
    found = found or [(one, item) for one, item in worded if item.id.casefold() == name.casefold()]
    if len(found) > 1:
        raise InputError(
            f"There is an item {name} in each of {listed(one.name for one, _ in found)}.",
            "Choose one with `instrument=`.",
        )
    if not found:
        raise InputError(
            f"There is no item '{name}' of the type text, or with an `other` option.",
            did_you_mean(name, [item.id for _, item in worded]),
        )
    return found[0]
