"""From a grid of text to named, typed columns: the separator, the names and the numbers."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import StringIO
from itertools import islice

import polars as pl

from panelist.errors import InputError

# What R, pandas, Excel, SPSS and Stata write for an empty number.
NO_NUMBER = ("na", "nan", "n/a", "#n/a", "#null!", "null", "<na>", ".")
# No leading zero and at most 15 digits, so that ids stay text.
NUMBER = r"^-?((0|[1-9][0-9]{0,14})(\.[0-9]+)?|\.[0-9]+)([eE][+-][0-9]{1,2})?$"
TITLE_ROWS = 20


def records(text: str, name: str) -> tuple[str, Iterator[list[list[str]]]]:
    """The separator of delimited text, and its rows in batches. Empty rows are kept."""
    if "\0" in text:
        raise InputError(
            f"{name} is not a text table.", "Check that its ending fits its content.", place=name
        )
    csv.field_size_limit(max(csv.field_size_limit(), 10_000_000))
    separator = _separator(text[:1_000_000])

    def batches() -> Iterator[list[list[str]]]:
        batch, done = [], 0
        try:
            for row in _reader(text, separator):
                batch.append(row)
                if len(batch) == 5_000:
                    yield batch
                    batch, done = [], done + len(batch)
        except csv.Error as error:
            problem = f"a quoted cell does not end properly ({error})."
            fix = 'Close its quote, and write a quote inside it twice, as "".'
            if "field limit" in str(error):
                problem = f"a cell is over the limit of {csv.field_size_limit():,} characters."
                fix = "Shorten it, or close its quote."
            raise InputError(problem, fix, place=f"{name}, row {done + len(batch) + 1}") from None
        if batch:
            yield batch

    return separator, batches()


def _reader(text: str, separator: str, strict: bool = True) -> Iterator[list[str]]:
    # A one-column file may quote nothing, so its lines may start with a quotation.
    strict = strict and (separator != "\0" or not re.search(r'(?m)^"[^"\n]*" +\w', text))
    lines = StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(text: str) -> str:
    """The separator that gives most rows one width. NUL, which no text holds, means one column."""
    best, score = "\0", 0.0
    for separator in "\t;,|":
        rows = list(islice(filter(None, _reader(text, separator, strict=False)), 300))
        rows = [row for row in rows if any(cell.strip() for cell in row)]
        start = next((i for i, row in enumerate(rows[:TITLE_ROWS]) if len(row) > 1), None)
        if start is None:
            continue
        width, count = Counter(len(row) for row in rows[start:] if len(row) > 1).most_common(1)[0]
        if len(rows[0]) != width and not _is_table(text, separator, rows, width, count):
            if start:
                continue
            count = sum(len(row) == len(rows[0]) for row in rows)
        if count / len(rows) > score:
            best, score = separator, count / len(rows)
    return best


def _is_table(text: str, separator: str, rows: list[list[str]], width: int, count: int) -> bool:
    """Whether rows under a narrower first one are a table below a title, and not prose."""
    start = next(i for i, row in enumerate(rows) if len(row) >= width)
    header = rows[start]
    prose = separator in ",;" and separator.join(header) not in text.replace('"', "")
    numbers = all(re.fullmatch(r"-?\d+", cell) for cell in header[:2])
    return count > max(1, 0.6 * (len(rows) - start)) and not prose and not numbers


def names(headers: Sequence[str], name: str) -> list[str]:
    """Headers with their spaces tidied. Two of one name would make every match a guess."""
    found = [" ".join(header.split()) or f"column_{i}" for i, header in enumerate(headers, 1)]
    # polars reads a name between ^ and $ as a pattern, and * as every column.
    found = [f"{h}_" if h == "*" or (h[0], h[-1]) == ("^", "$") else h for h in found]
    if twice := [header for header, count in Counter(found).items() if count > 1]:
        raise InputError(
            f"{name} has two columns headed '{twice[0]}'.",
            "Give each its own header, in the first row of the table.",
            place=name,
        )
    return found


def typed(column: pl.Series, separator: str = "") -> pl.Series:
    """Text as numbers or truth values, where every cell is one and nothing is lost."""
    values = column.drop_nulls().unique()
    absent = values.str.to_lowercase().is_in(NO_NUMBER)
    present = values.filter(~absent)
    if present.is_empty():
        return column
    if present.str.to_lowercase().is_in(["true", "false"]).all() and not absent.any():
        return column.str.to_lowercase() == "true"
    text = column
    if present.str.starts_with("−").any():
        text, present = (s.str.replace("^−", "-") for s in (text, present))
    if present.str.contains(",", literal=True).any():
        if (marks := _marks(present, separator)) is None:
            return column
        text, present = (s.str.replace_many(marks) for s in (text, present))
    if not present.str.contains(NUMBER).all():
        return column
    # Ids such as 1.1 and 1.10 are all different as text only.
    merged = present.cast(pl.Float64).n_unique() < len(present) == len(column)
    if merged and present.str.contains(".", literal=True).all():
        return column
    return tidy(text.cast(pl.Float64, strict=False))


def may_mark_thousands(text: pl.Series, numbers: pl.Series) -> bool:
    """Whether `text` has 1.200 beside 950, so that its `numbers` may be out of proportion."""
    if not numbers.dtype.is_float():
        return False
    marked = text.str.contains(r"^[1-9][0-9]{0,2}[.,][0-9]{3}$")
    plain = text.str.contains(r"^[0-9]{1,3}$")
    return (marked | plain).all() and (plain & (numbers > 0)).any()


def _marks(values: pl.Series, separator: str) -> dict[str, str] | None:
    """What makes plain numbers of values with commas. None where that would be a guess."""
    for groups, point in ((". ", ","), (",", ".")):
        # With both marks, as in 1.200,5 or 1,200.5, a number can be read only one way.
        whole, part = rf"[1-9][0-9]{{0,2}}([{groups}][0-9]{{3}})+", rf"[{point}][0-9]+"
        if (
            values.str.contains(rf"^-?{whole}{part}$").any()
            and values.str.contains(rf"^-?([0-9]+|{whole})({part})?$").all()
        ):
            return dict.fromkeys(groups, "") | {point: "."}
    commas = values.filter(values.str.contains(",", literal=True))
    thousands = commas.str.contains(r"^-?[1-9][0-9]{0,2},[0-9]{3}$").all()
    decimal = separator == ";" or (separator in ("\t", "|", "\0") and not thousands)
    return {",": "."} if decimal else None


def tidy(column: pl.Series) -> pl.Series:
    """NaN as null, whole numbers as integers, and categories as text."""
    if column.dtype in (pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String)
    if column.dtype.is_float() or column.dtype.is_decimal():
        # By its shortest decimal, or a 32-bit 0.1 would become 0.10000000149.
        column = column.cast(pl.String) if column.dtype == pl.Float32 else column
        column = column.cast(pl.Float64).fill_nan(None)
        if (column == column.round()).all():
            with suppress(pl.exceptions.InvalidOperationError):
                return column.cast(pl.Int64)
    return column
