"""A table's cells as they were typed, and the options that they name."""

import re
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.errors import InputError, listed
from panelist.files.tables.cells import NO_NUMBER
from panelist.files.tables.read import Table
from panelist.files.text import cell_text, words
from panelist.importing.survey.coding.value_labels import numbered, spelling
from panelist.importing.survey.coding.values import CodedColumn, ValueCoder, quoted
from panelist.importing.survey.exports import is_qualtrics
from panelist.importing.survey.typed.layout import (
    UNKNOWN_CODES,
    ItemColumns,
    export_codes,
    export_labels,
    has_unknown_codes,
    is_wide_table,
)
from panelist.questionnaire.instrument import Instrument, Item

# What Qualtrics can write for a question that was seen, and left unanswered.
SEEN = "-99"
_WHOLE = re.compile(r"([+-]?\d{1,9})(\.0+)?")
_SEPARATORS = ",;|\n"


def whole_number(cell: str) -> int | None:
    found = _WHOLE.fullmatch(cell)
    return int(found[1]) if found else None


class ItemCells:
    """Reads the `columns` of an instrument's items. `coder` has the user's declarations."""

    def __init__(
        self, table: Table, instrument: Instrument, columns: ItemColumns, coder: ValueCoder
    ) -> None:
        self.table, self.instrument, self.columns, self.coder = table, instrument, columns, coder
        self.is_qualtrics, self.is_own = is_qualtrics(table), is_wide_table(table)
        self.unanswered: dict[str, NDArray[np.bool_]] = {}

    def text(self, item: Item, column: str) -> pl.Series:
        """The cells as text, and null where they are empty or mean no answer."""
        cells = self.table.as_typed(column)
        if cells.dtype.is_nested():
            cells = pl.Series(column, map(_joined, cells.to_list()), pl.String)
        elif cells.dtype in (pl.Object, pl.Binary):
            place = self.coder.place(column, 0)
            raise InputError("these cells are not single answers.", place=place)
        cells = self._without_seen(item, cells)
        is_open = item.type == "text" or column in self.columns.other.get(item.id, ())
        known = export_labels(item, self.instrument) | self.coder.labels
        said = self.table.labels.get(column, {})

        def cleaned(value: object) -> str | None:
            text = cell_text(value)
            if is_open:
                # A person may well answer "n/a". R writes NA for an empty cell.
                empty = text == "NA" and not (self.is_qualtrics or self.is_own)
                text = re.sub(r"^'(?=\s*[=+@-])", "", text) if self.is_own else text
            else:
                empty = text.lower() in NO_NUMBER and spelling(text) not in known
            gone = empty or self.coder.is_declared(text) or self.coder.is_declared(said.get(value))
            return None if gone else text or None

        values = cells.drop_nulls().unique()
        new = pl.Series(map(cleaned, values), dtype=pl.String)
        return cells.replace_strict(values, new, default=None, return_dtype=pl.String)

    def _without_seen(self, item: Item, cells: pl.Series) -> pl.Series:
        is_answer = int(SEEN) in export_codes(item, self.instrument, self.table)
        if not self.is_qualtrics or is_answer or (item.min is not None and item.min <= int(SEEN)):
            return cells
        marks = cells.cast(pl.String).is_in([SEEN, f"{SEEN}.0"]).fill_null(False)
        if not marks.any():
            return cells
        self.unanswered[item.id] = marks.to_numpy() | self.unanswered.get(item.id, False)
        return cells.set(marks, None)

    def rating(self, item: Item, column: str) -> CodedColumn:
        instrument, said = self.instrument, self.table.labels.get(column, {})
        options, cells = instrument.options_of(item), self.table.frame[column]
        theirs = export_codes(item, instrument, self.table)
        is_recoded = not theirs or any(code != own for code, own in theirs.items())
        has_words = cells.dtype == pl.Boolean or bool(item.export and item.export.labels)
        if said or not (is_recoded or has_words or self._numbers_differ(item)):
            cells = self._without_seen(item, cells) if self.is_qualtrics else cells
            coded = self.coder.read(cells, said, options, instrument.scale_of(item))
        else:
            cells, reader = self.text(item, column), OptionReader(self, item, column)
            codes = {cell: reader.require(cell) for cell in cells.drop_nulls().unique()}
            values = cells.replace_strict(codes, default=None, return_dtype=pl.Float64).to_numpy()
            is_number = ~np.isnan(values) & (not self.holds_labels(item, column))
            coded = CodedColumn(
                column,
                values,
                is_number & cells.str.contains(r"^-?[\d.]+$").fill_null(False).to_numpy(),
                confirmed=is_recoded,
            )
        if beside := self.columns.no_answer.get(item.id):
            unscored = self.table.frame[beside].cast(pl.Float64, strict=False).to_numpy()
            coded = replace(coded, codes=np.where(np.isnan(coded.codes), unscored, coded.codes))
        # The survey's own file has told how it is coded.
        return replace(coded, confirmed=True) if item.export or self.is_own else coded

    def _numbers_differ(self, item: Item) -> dict[str, int]:
        """The labels that are numbers, and are not their option's code."""
        codes = export_codes(item, self.instrument, self.table)
        return {
            label: code
            for label, code in export_labels(item, self.instrument).items()
            if (number := whole_number(label)) is not None and codes.get(number) != code
        }

    def _pieces(self, item: Item, column: str) -> set[str]:
        cells = list(map(cell_text, self.table.frame[column].drop_nulls().unique()))
        if not item.kind.is_code:
            cells = [piece.strip() for cell in cells for piece in re.split("[,;|]", cell)]
        return {c for c in cells if c not in ("", SEEN) and not self.coder.is_declared(c)}

    def _evidence(self, item: Item, column: str) -> bool | None:
        """Whether a column has labels, where its own cells tell."""
        cells, labels = self._pieces(item, column), export_labels(item, self.instrument)
        codes = export_codes(item, self.instrument, self.table)
        numbers = [cell for cell in cells if whole_number(cell) is not None]
        as_codes = not codes or all(whole_number(cell) in codes for cell in numbers)
        if not all(spelling(cell) in labels for cell in numbers):
            return False
        return (
            True if not as_codes or any(spelling(c) in labels for c in cells - {*numbers}) else None
        )

    @cached_property
    def _export_has_labels(self) -> bool | None:
        """A tool exports every question as labels, or every one as codes."""
        if self.is_own:
            return False
        items = [i for i in self.instrument.answered if i.kind.has_options]
        whole = self.columns.whole
        found = {self._evidence(i, whole[i.id]) for i in items if i.id in whole} - {None}
        if not found and self.is_qualtrics and (finished := self.table.find("Finished")):
            return not self.table.frame[finished].dtype.is_numeric()
        return found.pop() if len(found) == 1 else None

    def holds_labels(self, item: Item, column: str) -> bool:
        """Whether a 2 in the column is the label "2", where that is another option than code 2."""
        differ = self._numbers_differ(item)
        if not differ or self.is_own or self.table.labels.get(column):
            return False
        if (own := self._evidence(item, column)) is not None:
            return own
        if (found := self._export_has_labels) is not None:
            return found
        if doubtful := sorted(self._pieces(item, column) - self.coder.labels.keys()):
            pairs = ", ".join(f"{quoted(c)}: {differ.get(spelling(c), c)}" for c in doubtful)
            same = ", ".join(f"{quoted(cell)}: {cell}" for cell in doubtful)
            raise InputError(
                f"its numbers may be the codes or the labels of {item.id}, which differ.",
                f"If they are labels, add `labels={{{pairs}}}`. If they are codes, add "
                f"`labels={{{same}}}`.",
                place=self.coder.place(column, 0),
            )
        return False

    @cached_property
    def is_form(self) -> bool:
        """Google Forms writes the words given for Other where the option's label would be."""
        asked = {words(item.text) for item in self.instrument.answered}
        headers = list(map(words, self.table.frame.columns))
        is_stamped = bool(
            re.match(r"(?i)\d{1,4}[./-]\d\d?[./-]\d{1,4},? ", cell_text(self.table.frame[0, 0]))
        )
        return (headers[0] == "timestamp" or is_stamped) and not asked.isdisjoint(headers)


def _joined(value: object) -> str | None:
    if isinstance(value, dict):
        return ",".join(f"{k}={v}" for k, v in value.items() if v is not None)
    return ",".join(map(cell_text, value)) if isinstance(value, list) else None


class OptionReader:
    """The options that the cells of one column name, by code or by label."""

    def __init__(self, cells: ItemCells, item: Item, column: str) -> None:
        self._cells, self._item, self._column = cells, item, column
        self._options = cells.instrument.options_of(item)
        self._codes = export_codes(item, cells.instrument, cells.table)
        self._labels = export_labels(item, cells.instrument)
        self._exact = {text: code for code, text in self._options.items() if text}
        self._as_labels = cells.holds_labels(item, column)
        self._said = {cell_text(c): t for c, t in cells.table.labels.get(column, {}).items()}
        others = item.other or ()
        is_inline = cells.is_form and len(others) == 1 and not cells.columns.other.get(item.id)
        self.other = others[0] if is_inline else None

    def code(self, cell: str) -> int | None:
        declared: Mapping[str, int] = self._cells.coder.labels
        label = self._said.get(cell, cell)
        for text in (cell, label):
            if declared.get(spelling(text)) in self._options:
                return declared[spelling(text)]
        if label != cell:
            # A value label decides. Without labels of our own, there is only the code to go by.
            return self._labelled(label) if self._exact else self._number(cell)
        if whole_number(cell) is not None and not self._as_labels and self.other is None:
            return self._number(cell)
        return self._labelled(cell)

    def _number(self, cell: str) -> int | None:
        return None if (number := whole_number(cell)) is None else self._codes.get(number)

    def _labelled(self, text: str) -> int | None:
        if (code := self._exact.get(text, self._labels.get(spelling(text)))) is not None:
            return code
        number, label = numbered(text)
        code = None if number is None else self._codes.get(number)
        is_bare = code is not None and not self._options[code]
        return code if is_bare or self._labels.get(spelling(label)) == code else None

    def require(self, part: str, cell: str | None = None) -> int:
        if (code := self.code(part)) is None:
            raise self.unknown(cell or part, part)
        return code

    def codes(self, cell: str) -> tuple[list[int], str]:
        """The options of a list in their order, and the rest that is none. Labels hold commas.

        Raises where the list can be cut into labels in two ways.
        """
        cuts = [0, *(at + 1 for at, sign in enumerate(cell) if sign in _SEPARATORS), len(cell) + 1]
        longest = 2 * max(map(len, ["0" * 20, *self._labels, *self._cells.coder.labels])) + 20
        ways: dict[int, list[list[int]]] = {0: [[]]}
        for index, start in enumerate(cuts):
            for end in cuts[index + 1 :] if start in ways else ():
                if end - start > longest:
                    break
                if (code := self.code(cell[start : end - 1].strip())) is not None:
                    longer = [
                        [*way, code] for way in ways[start] if [*way, code] not in ways.get(end, ())
                    ]
                    ways[end] = [*ways.get(end, ()), *longer][:2]
        reached = max(ways)
        if len(ways[reached]) > 1:
            one, other = (listed(self._options[code] for code in way) for way in ways[reached])
            raise InputError(
                f"'{cell[:200]}' may be the options {one}, or {other}.",
                "Export codes in place of labels, or a column for each option.",
                place=self.place(cell),
            )
        return ways[reached][0], cell[reached:].strip()

    def place(self, cell: str) -> str:
        rows = (self._cells.text(self._item, self._column) == cell).arg_true()
        return self._cells.coder.place(self._column, rows[0])

    def unknown(self, cell: str, part: str) -> InputError:
        part = self._said.get(part, part)[:200]
        close = get_close_matches(spelling(part), self._labels, n=1, cutoff=0.8)
        known = listed((f"{code} = {text}" for code, text in self._options.items()), 12)
        if has_unknown_codes(self._item, self._cells.table) and re.fullmatch(r"[-+\d.]+", part):
            return InputError(
                f"'{part}' may be any option of {self._item.id}. {UNKNOWN_CODES}",
                "Export the answers as choice text, or put the numbers that you have checked "
                "under the item's `export: {codes: …}`, in place of `by_label`.",
                place=self.place(cell),
            )
        return InputError(
            f"'{part}' is no option of {self._item.id}.",
            f"Give its code with `labels={{{quoted(part)}: "
            f"{self._labels[close[0]] if close else 'CODE'}}}`, or use "
            f"`missing=[{quoted(part)}]`. The options are: {known}.",
            place=self.place(cell),
        )
