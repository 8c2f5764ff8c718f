"""From what a table's cells hold to an instrument's codes. Nothing is clamped or guessed."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.errors import InputError, listed
from panelist.files.tables.cells import NO_NUMBER
from panelist.files.text import cell_text
from panelist.importing.survey.coding.value_labels import (
    ValueLabels,
    numbered,
    orders,
    read_labels,
    spelling,
)
from panelist.questionnaire.instrument import Instrument, Item
from panelist.questionnaire.no_answer import by_code

Place: TypeAlias = Callable[[str, int], str]
_FULL_WIDTH = str.maketrans("０１２３４５６７８９", "0123456789")
_FEWEST_TO_DOUBT = 10
_MISSING_CODES = (
    -999,
    -99,
    -88,
    -77,
    -9,
    -8,
    -7,
    -1,
    9,
    66,
    77,
    88,
    97,
    98,
    99,
    777,
    888,
    997,
    998,
    999,
    9999,
)


def _number(value: Any) -> float | None:
    if isinstance(value, int | float):
        return float(value)
    text = str(value).strip().replace("−", "-").translate(_FULL_WIDTH)
    # 1,234 may be a thousand or a little over one, so it is no number.
    if re.fullmatch(r"[+-]?\d+(\.\d+|,(\d{1,2}|\d{4,}|000))?", text, re.ASCII):
        return float(text.replace(",", "."))
    return None


@dataclass(frozen=True)
class CodedColumn:
    """A column's codes, NaN for missing. `numeric` marks those that the table gave as numbers.

    The rest is what its value labels say: which cells are `no_answer` and by which `labels`, the
    codes that are `points` of the scale, and whether they have `confirmed` or `renumbered` it.
    `inferred` has the code of each label that is not the instrument's. Codes that were `only_moved`
    are still the file's numbers, which may have been keyed under their old labels.
    """

    name: str
    codes: NDArray[np.float64]
    numeric: NDArray[np.bool_]
    no_answer: NDArray[np.bool_] | bool = False
    labels: tuple[str, ...] = ()
    points: tuple[float, ...] = ()
    confirmed: bool = False
    inferred: tuple[tuple[str, int], ...] = ()
    only_moved: bool = False
    renumbered: bool = False


class ValueCoder:
    """Reads cells by the user's declarations: `labels` (text to code) and `missing` values."""

    def __init__(self, labels: Mapping[str, int], missing: Sequence[str | float], place: Place):
        self.labels = {spelling(text): code for text, code in labels.items()}
        self.missing_numbers = {n for value in missing if (n := _number(value)) is not None}
        self.missing_text = {spelling(value) for value in missing if _number(value) is None}
        self.place = place

    def holds_codes(self, column: pl.Series, value_labels: Mapping[Any, str]) -> bool:
        """Whether most cells are numbers or declared labels. The rest then count as mistakes."""
        if column.dtype.is_numeric() or column.null_count() == len(column):
            return True
        if column.dtype != pl.String:
            return False
        if value_labels and read_labels(value_labels, self.labels, {}).codes:
            return True
        cells = [c for c in column.drop_nulls().head(200) if not self._is_missing(c, self.labels)]
        codes = sum(_number(cell) is not None or spelling(cell) in self.labels for cell in cells)
        return 2 * codes >= len(cells)

    def read(
        self,
        column: pl.Series,
        value_labels: Mapping[Any, str],
        options: Mapping[int, str],
        scale: Mapping[int, str],
    ) -> CodedColumn:
        """Labels come before numbers, so an SPSS file that numbers them its own way reads right.

        `scale` has those of the item's `options` that get a score. Both are empty without an item.
        """
        if column.dtype.is_numeric() and not value_labels and not self.labels:
            codes = column.cast(pl.Float64).to_numpy(writable=True)
            codes[np.isin(codes, list(self.missing_numbers))] = np.nan
            return CodedColumn(column.name, codes, ~np.isnan(codes))
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise InputError(
                "these cells are not single answers.", place=self.place(column.name, 0)
            )
        known = {spelling(text): code for code, text in options.items() if text} | self.labels
        said = {
            code: label
            for code, label in value_labels.items()
            if not (self._is_missing(code, known) or spelling(label) in self.missing_text)
        }
        file = read_labels(said, known, scale, self.labels)
        values = column.drop_nulls().unique(maintain_order=True)
        codes = np.full(len(values) + 1, np.nan)
        numeric, no_answer = np.zeros((2, len(values) + 1), dtype=bool)
        for index, value in enumerate(values):
            label, number = value_labels.get(value, value), _number(value)
            if self._is_missing(value, known) or (value in value_labels and value not in said):
                continue
            if value in file.no_answer:
                no_answer[index] = True
            elif file.unmatched and value not in file.codes:
                raise self._unmatched(column, value, said, file, scale)
            elif file.renumbered and value in file.codes:
                codes[index] = file.codes[value]
            elif number is not None and not file.renumbered and spelling(value) not in self.labels:
                codes[index], numeric[index] = number, True
            elif (
                code := _code(str(label if file.renumbered else value), known, options)
            ) is not None:
                codes[index] = code
            else:
                raise self._unknown(column, value, str(label), options)
        points = [file.codes.get(code, code) for code in file.points]
        points = [code for code in points if not isinstance(code, str)]
        apart = by_code(points) if len(points) > 2 and set(values) <= value_labels.keys() else []
        if not options and (odd := [code for code in apart if code in codes[numeric]]):
            place = self.place(column.name, (column.cast(pl.Float64) == odd[0]).arg_true()[0])
            raise _lies_apart(odd[0], place)
        slots = (
            column.to_physical()
            .replace_strict(
                values.to_physical(), range(len(values)), default=len(values), return_dtype=pl.Int64
            )
            .to_numpy()
        )
        return CodedColumn(
            column.name,
            codes[slots],
            numeric[slots],
            no_answer[slots],
            labels=tuple(said[code] for code in file.no_answer if code in set(values)),
            points=tuple(code for code in points if code not in apart),
            confirmed=bool(file.codes),
            inferred=tuple((said[code], file.codes[code]) for code in file.inferred),
            only_moved=file.only_moved,
            renumbered=file.renumbered,
        )

    def is_declared(self, text: str | None) -> bool:
        """Whether the user has said that it means no answer."""
        if not text or not (self.missing_numbers or self.missing_text):
            return False
        number = _number(text)
        return (
            spelling(text) in self.missing_text
            if number is None
            else number in self.missing_numbers
        )

    def _is_missing(self, value: Any, known: Mapping[str, int]) -> bool:
        if (number := _number(value)) is not None:
            return number in self.missing_numbers
        blank = str(value).strip().lower() in ("", *NO_NUMBER) and spelling(value) not in known
        return blank or spelling(value) in self.missing_text

    def _unmatched(
        self,
        column: pl.Series,
        value: Any,
        labels: Mapping[Any, str],
        file: ValueLabels,
        scale: Mapping[int, str],
    ) -> InputError:
        theirs = listed((f"{cell_text(code)} = {labels[code]}" for code in file.points), 12)
        ours = listed(
            (f"{code} = {text}" if text else str(code) for code, text in scale.items()), 12
        )
        fits = orders(file.points, scale)
        if any(all(order.get(c, n) == n for c, n in file.codes.items()) for order in fits):
            first = quoted(labels[file.points[0]])
            fix = (
                f"If they are the same options in the same order, add `labels={{{first}: "
                f"{min(scale)}}}`. If they run the other way, add `labels={{{first}: "
                f"{max(scale)}}}`. Otherwise give each label its code."
            )
        else:
            odd = quoted(labels[value if value in file.unmatched else file.unmatched[0]])
            last = odd if file.codes else quoted(labels[file.unmatched[-1]])
            fix = (
                f"Name any that means no answer, as in `missing=[{last}]`, or give each its code, "
                f"as in `labels={{{odd}: CODE}}`."
            )
        return InputError(
            f"its value labels ({theirs}) cannot be matched with the options ({ours}).",
            fix,
            place=self.place(column.name, (column == value).arg_true()[0]),
        )

    def _unknown(
        self, column: pl.Series, value: Any, label: str, options: Mapping[int, str]
    ) -> InputError:
        rows = (column == value).arg_true()
        codes = {text.casefold(): code for code, text in options.items() if text}
        close = get_close_matches(label.casefold()[:200], codes, n=1, cutoff=0.8)
        known = listed(f"{code} = {text}" for code, text in options.items() if text)
        label, code = label[:200], codes[close[0]] if close else "CODE"
        return InputError(
            f"'{label}' is neither a number nor a known label ({len(rows):,} such in this column).",
            f"Give its code with `labels={{{quoted(label)}: {code}}}`, or use "
            f"`missing=[{quoted(label)}]`." + (f" The labels are: {known}." if known else ""),
            place=self.place(column.name, rows[0]),
        )


def quoted(label: str) -> str:
    """A label as it is typed in Python."""
    return json.dumps(label, ensure_ascii=False)


def _code(text: str, known: Mapping[str, int], options: Mapping[int, str]) -> int | None:
    """A label's code. `4 - Agree` and `Agree (4)` count too, where both halves agree."""
    if spelling(text) in known:
        return known[spelling(text)]
    code, label = numbered(text)
    if code is None or not label:
        return None
    fits = known.get(spelling(label), code if options.get(code) == "" else None) == code
    return code if fits else None


def on_scale(
    columns: Mapping[str, CodedColumn],
    instrument: Instrument,
    size: int,
    shift: int | None,
    keyed: bool,
    at: Place,
) -> tuple[NDArray[np.float64], NDArray[np.bool_], NDArray[np.float64] | None]:
    """Scores as answered, all checked against the instrument, and which cells are `no_answer`.

    Last come those cells' codes, if the instrument has any. All have a column for each rating.
    """
    ratings = instrument.ratings
    pairs = [(item, columns[item.id]) for item in ratings if item.id in columns]
    scores = np.full((size, len(ratings)), np.nan)
    no_answer = np.zeros(scores.shape, dtype=bool)
    chosen = scores.copy() if any(map(instrument.no_answer_of, ratings)) else None
    position = {item.id: index for index, item in enumerate(ratings)}
    for item, column in pairs:
        codes = _shifted(column, shift or 0, instrument, item)
        if (off := _off(codes, instrument, item)).any():
            raise _off_scale(pairs, instrument, item, column, int(off.argmax()), at)
        unscored = np.isin(codes, instrument.no_answer_of(item))
        if chosen is not None:
            chosen[unscored, position[item.id]] = codes[unscored]
        offset, sign = instrument.keying(item)
        codes = np.where(keyed & (column.numeric | column.only_moved), offset + sign * codes, codes)
        scores[:, position[item.id]] = np.where(unscored, np.nan, codes)
        no_answer[:, position[item.id]] = unscored | column.no_answer
    if shift is None:
        _require_labels(pairs, instrument, at)
        _require_coding([pair for pair in pairs if not pair[1].confirmed], instrument, at)
    return scores, no_answer, chosen


def _shifted(
    column: CodedColumn, by: int, instrument: Instrument, item: Item
) -> NDArray[np.float64]:
    """The codes, moved. A `no_answer` code that lies apart, such as 99, stays as it is."""
    codes = column.codes + by * column.numeric
    stays = _off(codes, instrument, item) & np.isin(column.codes, instrument.no_answer_of(item))
    return np.where(stays, column.codes, codes)


def _require_labels(
    pairs: Sequence[tuple[Item, CodedColumn]], instrument: Instrument, at: Place
) -> None:
    """Refuse bare numbers beside columns whose labels show that the file has codes of its own."""
    scales = [(tuple(instrument.scale_of(item).items()), column) for item, column in pairs]
    renumbered = {scale: column for scale, column in scales if column.renumbered}
    for scale, column in scales:
        if scale in renumbered and not (column.confirmed or column.points) and column.numeric.any():
            raise InputError(
                f"it has no value labels, and those of '{renumbered[scale].name}' show other codes "
                f"than {instrument.name} has.",
                "Give it its value labels in the file. If its numbers are the instrument's, "
                "confirm that with `shift=0`.",
                place=at(column.name, int(column.numeric.argmax())),
            )


def _require_coding(
    pairs: Sequence[tuple[Item, CodedColumn]], instrument: Instrument, at: Place
) -> None:
    """Refuse answers that fit the scale, but may well be counted from another number."""
    for item, column in pairs:
        ours, theirs = instrument.scale_of(item).keys(), column.points
        for shift in (-1, 1):
            if {code + shift for code in theirs} == ours:
                raise InputError(
                    f"its value labels run from {min(theirs):g} to {max(theirs):g}, and "
                    f"{instrument.name} is coded {min(ours)}-{max(ours)}.",
                    f"If they are the same options in the same order, add `shift={shift}`.",
                    place=at(column.name, 0),
                )
    from_zero = [(i, c) for i, c in pairs if min(instrument.scale_of(i)) == 0 and 0 not in c.points]
    numbers = np.concatenate([[], *(column.codes[column.numeric] for _, column in from_zero)])
    if len(numbers) < _FEWEST_TO_DOUBT or numbers.min() != 1:
        return
    item, column = from_zero[0]
    high = max(instrument.scale_of(item))
    # On a long scale it is usual that nobody goes near the bottom.
    if high < 5 or (high <= 10 and (numbers == 1).sum() >= 3):
        raise InputError(
            f"none of the {len(numbers):,} answers is 0, and {instrument.name} is coded 0-{high}.",
            f"If the table is coded 1-{high + 1}, add `shift=-1`{_other_coding(instrument, 1)}. "
            "If nobody chose 0, confirm that with `shift=0`.",
            place=at(column.name, int(column.numeric.argmax())),
        )


def _off(codes: NDArray[np.float64], instrument: Instrument, item: Item) -> NDArray[np.bool_]:
    return ~(np.isnan(codes) | np.isin(codes, list(instrument.options_of(item))))


def _other_coding(instrument: Instrument, low: int) -> str:
    names = {("dass42", 1): "dass42-1to4", ("dass42-1to4", 0): "dass42"}
    name = names.get((instrument.name, low))
    return f' or use `instrument="{name}"`' if name else ""


def _off_scale(
    pairs: Sequence[tuple[Item, CodedColumn]],
    instrument: Instrument,
    item: Item,
    column: CodedColumn,
    row: int,
    at: Place,
) -> InputError:
    low, high = min(instrument.scale_of(item)), max(instrument.scale_of(item))
    value = column.codes[row]
    fix = f"If it means no answer, add `missing=[{value:g}]`. Otherwise correct it."
    for shift in (-1, 1):
        if not any(_off(_shifted(c, shift, instrument, i), instrument, i).any() for i, c in pairs):
            fix = (
                f"The table seems to be coded {low - shift}-{high - shift}: if so, add "
                f"`shift={shift}`{_other_coding(instrument, low - shift)}. {fix}"
            )
    return InputError(
        f"{value:g} is off the {low}-{high} scale of {instrument.name}.",
        fix,
        place=at(column.name, row),
    )


def without_scale(
    columns: Sequence[CodedColumn], shift: int | None, at: Place
) -> NDArray[np.float64]:
    """Scores with no scale to check. A usual missing code, apart from the rest, is refused."""
    scores = np.column_stack([column.codes for column in columns])
    values = np.unique(scores[~np.isnan(scores)])
    rest = values[~np.isin(values, _MISSING_CODES) & np.isfinite(values)]
    odd = list(values[np.isinf(values)])
    if 1 < len(rest) <= 11 and np.ptp(rest) <= 10 and (rest == rest.round()).all():
        codes = values[np.isin(values, _MISSING_CODES)]
        odd += [code for code in codes if not rest[0] - 1 <= code <= rest[-1] + 1]
        # Many answers to a scale that has a 7 or an 8 would include the code below it.
        if np.isfinite(scores).sum() >= 50 and rest[-1] <= 8:
            odd += [code for code in by_code(list(rest)) if code > 0]
    elif len(rest) and rest[0] >= 0:
        odd += [code for code in (-999, -99, -9) if code in values]
    if odd:
        row, column = np.argwhere(scores == odd[0])[0]
        raise _lies_apart(odd[0], at(columns[column].name, int(row)))
    return scores + (shift or 0) * np.column_stack([column.numeric for column in columns])


def _lies_apart(code: float, place: str) -> InputError:
    return InputError(
        f"{code:g} lies apart from the other answers.",
        f"If it means no answer, add `missing=[{code:g}]`. If it is one, name an `instrument=` "
        "that has it.",
        place=place,
    )
