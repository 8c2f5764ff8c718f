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
from panelist.files.text import words
from panelist.questionnaire.instrument import Instrument, Item

Place: TypeAlias = Callable[[str, int], str]
_MISSING_CODES = (-999, -99, -88, -77, -9, -8, -7, -1, 9, 77, 88, 97, 98, 99, 999, 9999)


def _spelling(value: Any) -> str:
    """A label, without case or stray marks. Signs and comparisons count: + is not ++."""
    text = str(value).replace("−", "-")
    marks = re.findall(r"[+<>]|(?<![\w.] )(?<!\w)-(?!\s*[^\W\d])", text)
    return (words(text) + "".join(marks)) or text.strip()


def _number(value: Any) -> float | None:
    if isinstance(value, int | float):
        return float(value)
    text = str(value).strip().replace("−", "-")
    # 1,234 may be a thousand or a little over one, so it is no number.
    if re.fullmatch(r"[+-]?\d+(\.\d+|,(\d{1,2}|\d{4,}|000))?", text, re.ASCII):
        return float(text.replace(",", "."))
    return None


@dataclass(frozen=True)
class CodedColumn:
    """A column's codes, NaN for missing. `numeric` marks those that the table gave as numbers."""

    name: str
    codes: NDArray[np.float64]
    numeric: NDArray[np.bool_]


class ValueCoder:
    """Reads cells by the user's declarations: `labels` (text to code) and `missing` values."""

    def __init__(self, labels: Mapping[str, int], missing: Sequence[str | float], place: Place):
        self.labels = {_spelling(text): code for text, code in labels.items()}
        self.missing_numbers = {n for value in missing if (n := _number(value)) is not None}
        self.missing_text = {_spelling(value) for value in missing if _number(value) is None}
        self.place = place

    def holds_codes(self, column: pl.Series) -> bool:
        """Whether most cells are numbers or declared labels. The rest then count as mistakes."""
        if column.dtype.is_numeric() or column.null_count() == len(column):
            return True
        if column.dtype != pl.String:
            return False
        cells = [c for c in column.drop_nulls().head(200) if not self._is_missing(c, self.labels)]
        codes = sum(_number(cell) is not None or _spelling(cell) in self.labels for cell in cells)
        return 2 * codes >= len(cells)

    def read(
        self, column: pl.Series, options: Mapping[int, str], value_labels: Mapping[float, str]
    ) -> CodedColumn:
        """Labels come before numbers, so an SPSS file that numbers them its own way reads right."""
        if column.dtype.is_numeric() and not value_labels and not self.labels:
            codes = column.cast(pl.Float64).to_numpy(writable=True)
            codes[np.isin(codes, list(self.missing_numbers))] = np.nan
            return CodedColumn(column.name, codes, ~np.isnan(codes))
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise InputError(
                "these cells are not single answers.", place=self.place(column.name, 0)
            )
        known = {_spelling(text): code for code, text in options.items() if text} | self.labels
        named = {c: known[_spelling(t)] for c, t in value_labels.items() if _spelling(t) in known}
        renumbered = any(theirs != ours for theirs, ours in named.items())
        values = column.drop_nulls().unique(maintain_order=True)
        codes, numeric = np.full(len(values) + 1, np.nan), np.zeros(len(values) + 1, dtype=bool)
        for index, value in enumerate(values):
            label = value_labels.get(value, value) if renumbered else value
            number = _number(value)
            if any(self._is_missing(v, known) for v in (value, value_labels.get(value, value))):
                continue
            if number is not None and not renumbered and _spelling(value) not in self.labels:
                codes[index], numeric[index] = number, True
            elif (code := _code(str(label), known, options)) is not None:
                codes[index] = code
            else:
                raise self._unknown(column, value, str(label), options)
        slots = column.to_physical().replace_strict(
            values.to_physical(), range(len(values)), default=len(values), return_dtype=pl.Int64
        )
        return CodedColumn(column.name, codes[slots.to_numpy()], numeric[slots.to_numpy()])

    def _is_missing(self, value: Any, known: Mapping[str, int]) -> bool:
        if (number := _number(value)) is not None:
            return number in self.missing_numbers
        blank = str(value).strip().lower() in ("", *NO_NUMBER) and _spelling(value) not in known
        return blank or _spelling(value) in self.missing_text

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
    if _spelling(text) in known:
        return known[_spelling(text)]
    both = re.fullmatch(r"\(?(-?\d{1,5})\W+(.+)|(.+?)\W*\((-?\d{1,5})\)", text.strip())
    if not both:
        return None
    code, label = int(both[1] or both[4]), _spelling(both[2] or both[3])
    return code if known.get(label, code if options.get(code) == "" else None) == code else None


def on_scale(
    columns: Mapping[str, CodedColumn],
    instrument: Instrument,
    shift: int | None,
    keyed: bool,
    at: Place,
) -> NDArray[np.float64]:
    """Scores as answered, a column for each of the instrument's items, all checked against it."""
    pairs = [(item, columns[item.id]) for item in instrument.items if item.id in columns]
    scores = np.full((len(pairs[0][1].codes), len(instrument.items)), np.nan)
    position = {name: index for index, name in enumerate(instrument.ids)}
    for item, column in pairs:
        codes = column.codes + (shift or 0) * column.numeric
        if (off := _off(codes, instrument, item)).any():
            raise _off_scale(pairs, instrument, item, column, int(off.argmax()), at)
        offset, sign = instrument.keying(item)
        scores[:, position[item.id]] = np.where(
            keyed & column.numeric, offset + sign * codes, codes
        )
    numbers = np.concatenate([column.codes[column.numeric] for _, column in pairs])
    low, high = min(instrument.options), max(instrument.options)
    if shift is None and low == 0 and high < 5 and len(numbers) >= 100 and numbers.min() == 1:
        column = next(column for _, column in pairs if (column.codes == 1).any())
        raise InputError(
            f"1 is the lowest of all {len(numbers):,} answers, and {instrument.name} is coded "
            f"0-{high}.",
            f"If the table is coded 1-{high + 1}, add `shift=-1`{_other_coding(instrument, 1)}. "
            "If nobody chose 0, confirm that with `shift=0`.",
            place=at(column.name, int((column.codes == 1).argmax())),
        )
    return scores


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
    low, high = min(instrument.options_of(item)), max(instrument.options_of(item))
    value = column.codes[row]
    fix = f"If it means no answer, add `missing=[{value:g}]`. Otherwise correct it."
    for shift in (-1, 1):
        if not any(_off(c.codes + shift * c.numeric, instrument, i).any() for i, c in pairs):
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
    if kind := _summary_row(scores):
        raise InputError(
            f"this row holds the {kind} of the rows above, and is nobody's answers.",
            "Remove it.",
            place=at(columns[0].name, len(scores) - 1),
        )
    values = np.unique(scores[~np.isnan(scores)])
    rest = values[~np.isin(values, _MISSING_CODES) & np.isfinite(values)]
    odd = list(values[np.isinf(values)])
    if 1 < len(rest) <= 11 and np.ptp(rest) <= 10 and (rest == rest.round()).all():
        codes = values[np.isin(values, _MISSING_CODES)]
        odd += [code for code in codes if not rest[0] - 1 <= code <= rest[-1] + 1]
    elif len(rest) and rest[0] >= 0:
        odd += [code for code in (-999, -99, -9) if code in values]
    if odd:
        row, column = np.argwhere(scores == odd[0])[0]
        raise InputError(
            f"{odd[0]:g} lies apart from the other answers.",
            f"If it means no answer, add `missing=[{odd[0]:g}]`. If it is one, name an "
            "`instrument=` that has it.",
            place=at(columns[column].name, int(row)),
        )
    return scores + (shift or 0) * np.column_stack([column.numeric for column in columns])


def _summary_row(scores: NDArray[np.float64]) -> str | None:
    """What the last row is, where a spreadsheet's formula made it and no label says so."""
    above, last = np.ma.masked_invalid(scores[:-1]), scores[-1]
    if len(above) < 5 or not above.count() or not np.isfinite(last).all():
        return None
    if last.max() > above.max() and np.allclose(above.sum(axis=0).filled(0), last):
        return "sums"
    unlike = (last % 1 > 0).any() and not (above % 1 > 0).any()
    return "means" if unlike and np.allclose(above.mean(axis=0), last, atol=0.051) else None
