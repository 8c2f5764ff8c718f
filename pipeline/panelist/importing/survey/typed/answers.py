"""The answers to items that are no ratings, as their columns of `answers`."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import polars as pl

from panelist.dataset.schema import ANSWER, NO_ANSWER, TYPED
from panelist.errors import InputError
from panelist.files.text import words
from panelist.importing.survey.typed.cells import Cells, OptionReader, whole_number
from panelist.importing.survey.typed.numbers import NumberReader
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


def read_answers(cells: Cells, item: Item) -> pl.DataFrame:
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

    def __init__(self, cells: Cells, item: Item, names: list[str], distinct: pl.DataFrame) -> None:
        self._cells, self._item, self._names = cells, item, names
        self._options = cells.instrument.options_of(item)
        self._unscored = set(cells.instrument.no_answer_of(item))
        self._split = list(cells.columns.options.get(item.id, ()))
        if item.type in ("number", "allocation"):
            typed = {cell for column in distinct for cell in column.drop_nulls()}
            wording = f"{item.stem} {item.text}" + " %" * (item.total == 100)
            self._numbers = NumberReader(typed, wording, item.integer)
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

    def _number(self, row: Sequence[str | None]) -> Row:
        item, number = self._item, self._numbers.read(row[0] or "")
        if number is None:
            return self._without_value(UNREADABLE, row)
        is_within = (item.min is None or number >= item.min) and (
            item.max is None or number <= item.max
        )
        if not is_within or (item.integer and number % 1):
            return self._without_value(INVALID, row)
        return {"status": "ok", "answer_number": number}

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
        codes, fewest = sorted(set(codes)), 1 if item.min is None else item.min
        if not codes and fewest:
            return {"status": MISSING}
        alone = {*self._unscored, *(item.exclusive or ())}.intersection(codes)
        if len(codes) > 1 if alone else not fewest <= len(codes) <= (item.max or math.inf):
            return self._without_value(INVALID, row)
        if alone & self._unscored:
            label = self._options[codes[0]] or None
            return {"status": NO_ANSWER, "answer_codes": codes, "answer_label": label}
        return {"status": "ok", "answer_codes": codes, "answer_text": said}

    def _expected(self) -> tuple[int, int]:
        """The fewest and the most options that a ranking has: a respondent may see only some."""
        item, count = self._item, len(self._options)
        most = int(min(count, item.max or count, (item.pick or count) + len(item.fixed or ())))
        optional = {*(item.options_if or ()), *(item.other or ())}
        return (1 if item.pick else min(most, count - len(optional))), most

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
            is_order = [ranks[code] for code in codes] == list(range(1, len(codes) + 1))
        else:
            codes, said = self._listed(row[0] or "")
            is_order = len(set(codes)) == len(codes)
        fewest, most = self._expected()
        if not codes:
            return {"status": MISSING}
        if not (is_order and fewest <= len(codes) <= most):
            return self._without_value(INVALID, row)
        return {"status": "ok", "answer_codes": codes, "answer_text": said}

    def _allocation(self, row: Sequence[str | None]) -> Row:
        item, cell = self._item, row[0] or ""
        if self._split:
            pairs = [(code, text) for code, text in zip(self._split, row, strict=True) if text]
        elif _AMOUNT.sub("", cell):
            return self._without_value(UNREADABLE, row)
        else:
            pairs = [(self._readers[0].require(o, cell), n) for o, n in _AMOUNT.findall(cell)]
        amounts = {code: n for code, text in pairs if (n := self._numbers.read(text)) is not None}
        if len(amounts) < len(pairs):
            return self._without_value(UNREADABLE, row)
        total = sum(amounts.values())
        # Qualtrics fills every box with 0 before the respondent has touched it.
        if not any(amounts.values()) and item.total:
            return {"status": MISSING}
        is_odd = any(n < 0 or (item.integer and n % 1) for n in amounts.values())
        if is_odd or (item.total is not None and not math.isclose(total, item.total, rel_tol=1e-9)):
            return self._without_value(INVALID, row)
        # Where the total is met, an empty box that was shown can only be 0.
        if item.total is not None and not item.pick:
            amounts = {c: 0.0 for c in self._options if c not in (item.options_if or ())} | amounts
        codes = sorted(amounts)
        return {
            "status": "ok",
            "answer_codes": codes,
            "answer_amounts": [amounts[c] for c in codes],
        }
