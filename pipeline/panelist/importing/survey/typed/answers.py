"""The answers to items that are no ratings, as their columns of `answers`."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import polars as pl

from panelist.dataset.schema import ANSWER, NO_ANSWER, TYPED
from panelist.errors import InputError
from panelist.files.text import words
from panelist.importing.survey.typed.cells import ItemCells, OptionReader, whole_number
from panelist.importing.survey.typed.numbers import TypedNumbers
from panelist.questionnaire.instrument import Item

MISSING, UNREADABLE, INVALID = "missing", "unreadable", "invalid"
COLUMNS = pl.Schema(
    {name: ANSWER[name] for name in ("status", "score", *TYPED)} | {"code": pl.Int32()}
)
_UNTICKED = frozenset({"0", "false", "no", "n", "unchecked", "not selected", "off"})
_TICKED = frozenset({"1", "true", "yes", "y", "x", "checked", "selected", "on"})
_RANK = re.compile(r"(?i)(?:rank |#)?(\d{1,4})(?:\.0*|st|nd|rd|th)?(?: choice| place)?")
_AMOUNT = re.compile(r"\s*([^=]+?)\s*=\s*(\d+(?:\.\d+)?)\s*(?:[,;|]|$)")

Row: TypeAlias = dict[str, Any]
Reader: TypeAlias = Callable[[Sequence[str | None]], Row]


def read_answers(cells: ItemCells, item: Item) -> pl.DataFrame:
    """A row for each respondent. Each distinct set of cells is read once."""
    columns = cells.columns
    names = [columns.whole[item.id]] if item.id in columns.whole else []
    names += columns.options.get(item.id, {}).values()
    if not names:
        return pl.DataFrame([{"status": MISSING}], COLUMNS)[[0] * cells.table.frame.height]
    typed = [cells.text(item, name) for name in names]
    if beside := columns.no_answer.get(item.id):
        typed = [typed[0].fill_null(cells.text(item, beside))]
    frame = pl.DataFrame({str(index): column for index, column in enumerate(typed)})
    distinct = frame.unique(maintain_order=True)
    read = _ItemReader(cells, item, names, distinct).reader()
    rows = [read(row) if any(row) else {"status": MISSING} for row in distinct.iter_rows()]
    known = distinct.hstack(pl.DataFrame(rows, COLUMNS))
    found = frame.join(known, frame.columns, nulls_equal=True, maintain_order="left")
    if item.type == "multi" and item.min == 0 and item.id in cells.unanswered:
        none = pl.Series(cells.unanswered[item.id]) & (pl.col("status") == MISSING)
        found = found.with_columns(
            status=pl.when(none).then(pl.lit("ok")).otherwise("status"),
            answer_codes=pl.when(none)
            .then(pl.lit([], COLUMNS["answer_codes"]))
            .otherwise("answer_codes"),
        )
    if specified := [cells.text(item, name) for name in columns.other.get(item.id, ())]:
        said = pl.concat_str(specified, separator="; ", ignore_nulls=True).replace("", None)
        found = found.with_columns(answer_text=pl.coalesce("answer_text", said))
    return found.select(COLUMNS.names())


class _ItemReader:
    """An answer that breaks the item's limits is `invalid`, and one that is no number
    `unreadable`. Neither has a value, and `answer_text` keeps what was typed."""

    def __init__(
        self, cells: ItemCells, item: Item, names: list[str], distinct: pl.DataFrame
    ) -> None:
        self._cells, self._item, self._names = cells, item, names
        self._options = cells.instrument.options_of(item)
        self._unscored = set(cells.instrument.no_answer_of(item))
        self._question = cells.instrument.question(item)
        self._split = list(cells.columns.options.get(item.id, ()))
        if item.type in ("number", "allocation"):
            typed = {cell for column in distinct for cell in column.drop_nulls()}
            wording = f"{item.stem} {item.text}" + " %" * (item.total == 100)
            self._numbers = TypedNumbers(typed, wording, item.integer)
        if item.kind.has_options:
            self._readers = [OptionReader(cells, item, name) for name in names]

    def reader(self) -> Reader:
        readers: dict[str, Reader] = {
            "choice": self._choice,
            "number": self._number,
            "text": lambda row: {"status": "ok", "answer_text": row[0]},
            "multi": self._multi,
            "ranking": self._ranking,
            "allocation": self._allocation,
        }
        if self._item.type not in readers:
            raise InputError(f"{self._item.id} is a {self._item.type}, which cannot be imported.")
        return readers[self._item.type]

    def _without_value(self, status: str, row: Sequence[str | None]) -> Row:
        pairs = (f"{code}={cell}" for code, cell in zip(self._split, row, strict=False) if cell)
        return {"status": status, "answer_text": ", ".join(pairs) or row[0]}

    def _choice(self, row: Sequence[str | None]) -> Row:
        cell, (reader,) = row[0] or "", self._readers
        is_other = reader.other is not None and reader.code(cell) is None
        code = reader.other if is_other else reader.require(cell)
        found = {
            "code": code,
            "answer_label": self._options[code or 0] or None,
            "answer_text": cell if is_other else None,
        }
        scored = (
            {"status": NO_ANSWER} if code in self._unscored else {"status": "ok", "score": code}
        )
        return found | scored

    def _checked(self, value: Any, row: Sequence[str | None], said: str | None = None) -> Row:
        """By the rules for a model's answer. Options that not everybody sees count where used."""
        item, question = self._item, self._question
        if item.pick or item.options_if or item.type == "ranking":
            optional = {*(item.options_if or ()), *(item.other or ())}
            optional |= {*self._options} - {*(item.fixed or ())} if item.pick else set()
            shown = (one for one in question.options if one[0] in value or one[0] not in optional)
            question = question._replace(options=tuple(shown))
        if (valid := item.kind.validator(question)(value)) is None:
            return self._without_value(INVALID, row)
        if item.type == "multi" and self._unscored.intersection(valid):
            label = self._options[valid[0]] or None
            return {"status": NO_ANSWER, "code": valid[0], "answer_label": label}
        stored = dict(zip(item.kind.columns, item.kind.cells(valid), strict=True))
        return {"status": "ok", "answer_text": said} | stored

    def _number(self, row: Sequence[str | None]) -> Row:
        number = self._numbers.read(row[0] or "")
        return (
            self._without_value(UNREADABLE, row) if number is None else self._checked(number, row)
        )

    def _listed(self, cell: str) -> tuple[list[int], str | None]:
        (reader,) = self._readers
        codes, rest = reader.codes(cell)
        if rest and reader.other is None:
            raise reader.unknown(cell, re.split("[,;|]", rest)[0].strip() or rest)
        return (
            ([*codes, reader.other], rest) if rest and reader.other is not None else (codes, None)
        )

    def _is_ticked(self, index: int, cell: str | None) -> bool:
        if cell is None:
            return False
        code, reader, number = self._split[index], self._readers[index], whole_number(cell)
        plain = words(cell) if number is None else str(number)
        if plain in _TICKED or (number != 0 and reader.code(cell) == code):
            return True
        if plain in _UNTICKED:
            return False
        # SurveyMonkey has the words given for Other in that option's own column.
        if code in (self._item.other or ()) and number is None:
            return True
        raise InputError(
            f"'{cell[:200]}' does not say whether the option {code} of {self._item.id} was chosen.",
            "Write 1 where it was, and 0 or nothing where it was not; or declare it in `missing=`.",
            place=reader.place(cell),
        )

    def _multi(self, row: Sequence[str | None]) -> Row:
        item, said = self._item, None
        if self._split:
            codes = [code for i, code in enumerate(self._split) if self._is_ticked(i, row[i])]
            own = (i for i, c in enumerate(self._split) if c in codes and c in (item.other or ()))
            cells = [(self._readers[i], row[i] or "") for i in own]
            texts = [c for r, c in cells if r.code(c) is None and words(c) not in _TICKED]
            said = "; ".join(texts) or None
        else:
            codes, said = self._listed(row[0] or "")
        if not codes and item.min != 0:
            return {"status": MISSING}
        return self._checked(tuple(set(codes)), row, said)

    def _ranking(self, row: Sequence[str | None]) -> Row:
        said = None
        if self._split:
            typed = {c: _RANK.fullmatch(t) for c, t in zip(self._split, row, strict=True) if t}
            if not all(typed.values()):
                return self._without_value(UNREADABLE, row)
            ranks = {
                code: int(found[1]) for code, found in typed.items() if found and int(found[1])
            }
            codes = sorted(ranks, key=ranks.__getitem__)
            if sorted(ranks.values()) != list(range(1, len(codes) + 1)):
                return self._without_value(INVALID, row)
        else:
            codes, said = self._listed(row[0] or "")
        return self._checked(tuple(codes), row, said) if codes else {"status": MISSING}

    def _allocation(self, row: Sequence[str | None]) -> Row:
        cell = row[0] or ""
        if self._split:
            pairs = [(code, text) for code, text in zip(self._split, row, strict=True) if text]
        elif _AMOUNT.sub("", cell):
            return self._without_value(UNREADABLE, row)
        else:
            pairs = [(self._readers[0].require(o, cell), n) for o, n in _AMOUNT.findall(cell)]
        amounts = {code: n for code, text in pairs if (n := self._numbers.read(text)) is not None}
        if len(amounts) < len(pairs):
            return self._without_value(UNREADABLE, row)
        # Qualtrics fills every box with 0 before the respondent has touched it.
        return self._checked(amounts, row) if any(amounts.values()) else {"status": MISSING}
