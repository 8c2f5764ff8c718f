"""Conditions, tested on all rows of a table at once. What a table does not say stays unknown."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.errors import InputError
from panelist.files.bundled import Library
from panelist.files.tables.read import Table
from panelist.files.templates import Templates
from panelist.files.text import cell_text, plain_name
from panelist.questionnaire.flow.references import ANSWERS, of_text
from panelist.questionnaire.instrument import Instrument, Item
from panelist.questionnaire.routing.values import (
    NOTHING,
    TESTS,
    UNSET,
    EarlierAnswers,
    Unknown,
    as_answer,
    as_field,
)

# Each row's value, by its place in `RowScope.values`. The first three places are fixed.
Slots: TypeAlias = NDArray[np.int64]
UNKNOWN, UNSHOWN, EMPTY = range(3)
_ATTRIBUTE = re.compile(r"""\bpersona(?:\.(\w+)|\[["']([^"']+)["']\])""")


class RowScope:
    """`answers` gives an item's rows of `answers`, with the `code` of a rating or a choice."""

    def __init__(
        self, table: Table, instrument: Instrument, answers: Callable[[str], pl.DataFrame]
    ) -> None:
        self._table, self._instrument, self._frame_of = table, instrument, answers
        self._items = {item.id: item for item in instrument.items}
        self._templates = Templates(Path(), Library(), {}, TESTS)
        self._plain = {plain_name(name): name for name in reversed(table.frame.columns)}
        self.size = table.frame.height
        self.values: list[Any] = [Unknown("missing"), NOTHING, UNSET]
        self._slots = {"": EMPTY}
        self._answers: dict[str, Slots] = {}
        self._columns: dict[str, Slots] = {}
        self._rendered: dict[str, tuple[Any, dict[tuple[int, ...], int]]] = {}

    def slot(self, value: object) -> int:
        """The place of a field's value. A table has 1 or 1.0 for "1", and True for true."""
        text = cell_text(value)
        text = text.title() if text.lower() in ("true", "false") else text
        if text not in self._slots:
            self._slots[text] = len(self.values)
            self.values.append({"True": True, "False": False}.get(text, as_field(text)))
        return self._slots[text]

    def column_named(self, field: str) -> str | None:
        return field if field in self._table.frame else self._plain.get(plain_name(field))

    def column(self, field: str) -> Slots:
        """What the table has for a field or an attribute."""
        if field not in self._columns:
            self._columns[field] = np.full(self.size, UNKNOWN)
            if (name := self.column_named(field)) is not None:
                cells = self._table.as_typed(name)
                if len(values := cells.drop_nulls().unique()) and not cells.dtype.is_nested():
                    slots = list(map(self.slot, values))
                    found = cells.replace_strict(
                        values, slots, default=UNKNOWN, return_dtype=pl.Int64
                    )
                    self._columns[field] = found.to_numpy()
        return self._columns[field]

    def blank(self, field: str) -> Slots:
        """A field that the flow only declares. People had it from a link, or saw an image."""
        frame, given = self._table.frame, self.column(field)
        is_empty = np.full(self.size, self.column_named(field) is not None)
        if "model" in frame:
            is_empty |= (frame["model"].cast(pl.String) != "human").fill_null(False).to_numpy()
        return np.where((given == UNKNOWN) & is_empty, EMPTY, given)

    def answer(self, name: str) -> Slots:
        item = self._items[name]
        if not item.kind.is_answered:
            return np.full(self.size, self.slot(name))
        if name not in self._answers:
            labels = self._instrument.options_of(item)
            unscored = self._instrument.no_answer_of(item)
            known: dict[str, int] = {}
            slots = []
            for row in self._frame_of(name).iter_rows(named=True):
                if (key := repr(row)) not in known:
                    known[key] = UNKNOWN
                    if (value := _value(row, item)) is not None:
                        known[key] = len(self.values)
                        self.values.append(
                            as_answer(value, labels, unscored, row.get("answer_text"))
                        )
                slots.append(known[key])
            self._answers[name] = np.array(slots)
        return self._answers[name]

    def render(
        self, source: str, answers: Callable[[str], Slots], fields: Callable[[str], Slots]
    ) -> Slots:
        """A template's text for each row. It is rendered once for each set of values."""
        needs = of_text(source)
        items = [name for name in needs.answers if name in self._items]
        names = [name for name in needs.names if name != "persona"]
        attributes = sorted({dotted or quoted for dotted, quoted in _ATTRIBUTE.findall(source)})
        columns = [*map(answers, items), *map(fields, names), *map(self.column, attributes)]
        if source not in self._rendered:
            self._rendered[source] = self._templates.inline(source, self._instrument.name, 1), {}
        template, known = self._rendered[source]

        def text(key: tuple[int, ...]) -> int:
            values, missed = [self.values[slot] for slot in key[1:]], list[Unknown]()
            if UNKNOWN in key[1 + len(items) :]:
                return UNKNOWN
            given = iter(values)
            variables: dict[str, Any] = {
                ANSWERS: EarlierAnswers(dict(zip(items, given, strict=False)), missed)
            }
            variables |= dict(zip(names, given, strict=False))
            try:
                found = template.render(
                    variables | {"persona": dict(zip(attributes, given, strict=True))}
                )
            except InputError:
                return UNKNOWN
            return UNKNOWN if missed else self.slot(found)

        distinct, which = _distinct([np.zeros(self.size, np.int64), *columns])
        for key in distinct:
            if key not in known:
                known[key] = text(key)
        return np.array([known[key] for key in distinct])[which]


def _distinct(columns: list[Slots]) -> tuple[list[tuple[int, ...]], Slots]:
    """As `np.unique` over rows, which sorts them as bytes and takes ten times as long."""
    which = columns[0]
    for column in columns:
        _, first, which = np.unique(which * (column.max() + 1) + column, True, True)
    return list(zip(*(column[first].tolist() for column in columns), strict=True)), which


def _value(row: Mapping[str, Any], item: Item) -> Any:
    if row["status"] not in ("ok", "no_answer"):
        return None
    if row.get("answer_amounts") is not None:
        return dict(zip(row["answer_codes"], row["answer_amounts"], strict=True))
    if row.get("answer_codes") is not None:
        return tuple(row["answer_codes"])
    if item.type == "multi":
        return (row["code"],)
    found = (row.get(name) for name in ("code", "answer_number"))
    return next((value for value in found if value is not None), row.get("answer_text"))
