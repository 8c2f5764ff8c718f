"""The wording behind the ids of items, and behind the names of conditions."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from panelist.questionnaire.instrument import Instrument
from panelist.reporting.phrases import clipped, excerpt, worded
from panelist.reporting.request import ReportRequest

LONGEST_LEVEL = 40
_ITEM_COLUMN = re.compile(r"item(?:[ _]?\w)?|outcome|subscale|from|to|lhs|rhs|first|second")
_MOST_FACTORS, _MOST_LEVELS, _MOST_TEXTS = 8, 12, 6


class ItemWording:
    """Each item's text by its id. Instruments can share an id, and then each has its own."""

    def __init__(self, instruments: Sequence[Instrument]) -> None:
        self.texts: dict[str, dict[str, str]] = {}
        for one in instruments:
            for item in one.answered:
                if item.wording:
                    self.texts.setdefault(item.id, {})[one.name] = worded(item, 200)

    def of(self, item: object, instrument: object = None) -> str:
        # An option's share is the outcome `item=option`.
        own = self.texts.get(item.partition("=")[0], {}) if isinstance(item, str) else {}
        if isinstance(instrument, str):
            return own.get(instrument, "")
        if len(set(own.values())) > 1:
            return "; ".join(f"in {name}: {text}" for name, text in own.items())
        return next(iter(own.values()), "")

    def mentioned(self, text: str) -> list[tuple[str, str]]:
        """The items that prose names and does not quote. A plain word or number is no mention."""
        words = set(re.findall(r"\w+(?:[.-]\w+)*", text))
        return [
            (item, self.of(item))
            for item in self.texts
            if item in words and not (item.isalpha() or item.isdigit())
            if self.of(item)[-30:] not in text
        ]

    def beside(self, frame: pl.DataFrame, column: str) -> list[str]:
        """The wording for each cell of a column, where the table does not give it itself."""
        if not _ITEM_COLUMN.fullmatch(column) or {"text", "wording", "question"} & {*frame.columns}:
            return [""] * frame.height
        tests = frame["instrument"] if "instrument" in frame else [None] * frame.height
        return [self.of(item, test) for item, test in zip(frame[column], tests, strict=True)]


def conditions(request: ReportRequest) -> list[tuple[str, str]]:
    """Each reported level that the study gives a wording, with that wording."""
    found: dict[tuple[str, str], None] = {}
    for origin in request.dataset.manifest.origins().values():
        factors = (origin.study or {}).get("factors") or {}
        for name in [name for name in request.factors if name in factors][:_MOST_FACTORS]:
            shown = {str(level) for level in request.people[name].unique()}
            levels = factors[name] if isinstance(factors[name], dict) else {}
            for level in [level for level in levels if str(level) in shown][:_MOST_LEVELS]:
                if texts := [*_texts(levels[level])]:
                    more = [f"and {len(texts) - _MOST_TEXTS:,} more"] * (len(texts) > _MOST_TEXTS)
                    found[f"{name}: {level}", "\n".join([*texts[:_MOST_TEXTS], *more])] = None
    # A level that is itself a sentence, as a survey's flow may draw, is its own wording.
    for name in request.distinct_factors[:_MOST_FACTORS]:
        values = request.people[name].drop_nulls().unique().sort()
        if any(len(str(value)) > LONGEST_LEVEL for value in values):
            for value in values[:_MOST_LEVELS]:
                found[name, f"“{excerpt(str(value), 400)}”"] = None
    return list(found)


def _texts(wording: Any, keys: tuple[str, ...] = ()) -> Iterator[str]:
    """A level's text, or each of them where it depends on the persona or on other factors."""
    if isinstance(wording, dict):
        for key, inner in wording.items():
            yield from _texts(inner, (*keys, clipped(key, 40))) if key != "by" else ()
    elif wording not in (None, ""):
        yield f"{', '.join(keys)}: " * bool(keys) + f"“{excerpt(str(wording), 400)}”"
