"""From a grid of text to named, typed columns: the separator, the header and the numbers."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import StringIO
from itertools import islice, pairwise

import polars as pl

from panelist.errors import InputError

# What R, pandas, Excel, SPSS and Stata write for an empty number.
NO_NUMBER = ("na", "nan", "n/a", "#n/a", "#null!", "null", "<na>", ".")
# No leading zero and at most 15 digits, so that ids stay text.
_NUMBER = r"^-?((0|[1-9][0-9]{0,14})(\.[0-9]+)?|\.[0-9]+)([eE][+-][0-9]{1,2})?$"
_TITLE_ROWS = 20
_Row = Sequence[str | None]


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
        start = next((i for i, row in enumerate(rows[:_TITLE_ROWS]) if len(row) > 1), None)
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


@dataclass(frozen=True)
class TableBody:
    """Text columns under their names, without empty rows. Row numbers count from 1."""

    frame: pl.DataFrame
    rows: pl.Series
    header_row: int
    last_column: int
    questions: dict[str, str]
    notes: tuple[str, ...]


def under_header(grid: pl.DataFrame, name: str) -> TableBody:
    """Find the header below any title. Qualtrics' extra rows, or a second one, belong to it."""
    if grid.width:
        cells = pl.all().str.strip_chars().str.replace_many({"\r\n": "\n", "\xa0": " "})
        grid = grid.select(cells).select(pl.when(pl.all() != "").then(pl.all()))
    used = {i: column for i, column in enumerate(grid, 1) if column.null_count() < grid.height}
    if not used:
        raise InputError(f"{name} is empty.", place=name)
    grid = pl.DataFrame(list(used.values()))
    filled = grid.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    grid, rows = grid.filter(filled), filled.arg_true().cast(pl.Int64) + 1
    top: Sequence[_Row] = grid.head(_TITLE_ROWS + 30).rows()
    start = _header_index(top, rows)
    header, *below = top[start:]
    wording, extra = _extra_rows(header, below)
    if not extra and below and _continues(header, below[0]):
        header, extra = _joined(header, below[0]), 1
    _require_names(header, f"{name}, row {rows[start]}")
    given = [cell or f"column_{i}" for i, cell in zip(used, header, strict=True)]
    grid.columns = names(given, name)
    questions = {c: text for c, text in zip(grid.columns, wording, strict=False) if text}
    first = start + 1 + extra
    # Files that were pasted together repeat their header.
    again = pl.all_horizontal(pl.nth(i).eq_missing(cell) for i, cell in enumerate(top[start]))
    own = ~grid[first:].select(again & (grid.width > 1)).to_series()
    body, rows_below, notes = grid[first:].filter(own), rows[first:].filter(own), list[str]()
    while len(notes) < 4 and _is_footer(body):
        notes.append(f"Row {rows_below[body.height - 1]} ({body[-1, 0]}) is left out of {name}.")
        body = body[:-1]
    unnamed = {c for c, cell in zip(grid.columns, header, strict=True) if not cell}
    kept = {i: c for i, c in zip(used, body, strict=True) if c.name not in unnamed or c.count()}
    frame, numbers = pl.DataFrame(list(kept.values())), rows_below.head(body.height)
    return TableBody(frame, numbers, rows[start], max(kept), questions, (*notes,))


def _require_names(header: _Row, place: str) -> None:
    """Items may be headed 1, 2, 3 or 1.1, 1.2. Other numbers are someone's answers."""
    numbers = [cell for cell in header if cell and re.fullmatch(r"-?\d+([.,]\d+)?", cell)]
    parts = [[int(part) for part in re.findall(r"\d{1,9}", cell)] for cell in numbers]
    ascending = all(a < b for a, b in pairwise(parts))
    like_ids = ascending or (len(set(numbers)) == len(numbers) and all(map(str.isdigit, numbers)))
    if 2 * len(numbers) > len(header) > 1 and not like_ids:
        raise InputError(
            f"{place} holds numbers, not names.",
            "Add a first row that names the columns.",
            place=place,
        )


def _header_index(top: Sequence[_Row], rows: pl.Series) -> int:
    reach = [max(i for i, cell in enumerate(row, 1) if cell) for row in top]
    widest = max(reach)
    for index, row in enumerate(top[:-1][:_TITLE_ROWS]):
        cells = [cell for cell in row if cell]
        apart = rows[index + 1] > rows[index] + 1
        remark = cells[0].startswith("#") or cells[0].endswith(":")
        if widest == 1:
            title = apart and index == 0 and " " in cells[0] and " " not in (top[1][0] or "")
        elif len(cells) == 1:
            title = reach[index] == 1 or widest > 2
        else:
            title = reach[index] < widest and (apart or remark or 3 * reach[index] <= widest)
        if not (title or _spans(row, top[index + 1])):
            return index
    return 0


def _spans(row: _Row, below: _Row) -> bool:
    """Whether `row` only names groups of the columns that `below` heads."""
    full = all(cell and not re.match(_NUMBER, cell) for cell in below)
    return full and bool(row[0]) and 3 * row.count(None) >= len(row) > 2


def _is_footer(body: pl.DataFrame) -> bool:
    """Whether the last row holds totals or means, or closes a Markdown block that was pasted."""
    if body.height < 2:
        return False
    first, *rest = body.row(-1)
    if first == "```":
        return not any(rest)
    if not re.fullmatch(r"(?i)(grand )?(totals?|sum|means?|average|sd):?", first or ""):
        return False
    above = body[:-1]
    gap = any(c is None and not above[:, i].has_nulls() for i, c in enumerate(rest, 1))
    numbered = above[:, 0].str.contains(r"(?i)\d|^(totals?|sum|means?|average|sd):?$").all()
    figures = all(cell is None or re.fullmatch(r"[-\d.,]+", cell) for cell in rest)
    return figures and any(rest) and (gap or numbered)


def _extra_rows(header: _Row, below: Sequence[_Row]) -> tuple[_Row, int]:
    """Qualtrics' row of questions, and how many rows it adds: its Excel files lack the third."""
    for index, row in enumerate(below[:2]):
        if any(cell and re.match(r'\{\s*"ImportId"', cell, re.IGNORECASE) for cell in row):
            return below[0] if index else (), index + 1
    pairs = set(zip(header, below[0], strict=True)) if below else set()
    known = {("StartDate", "Start Date"), ("ResponseId", "Response ID"), ("V1", "ResponseID")}
    return (below[0], 1) if pairs & known else ((), 0)


def _continues(header: _Row, row: _Row) -> bool:
    """Whether `row` names the parts of merged header cells, as M, SD and N do."""
    gaps = [cell for name, cell in zip(header, row, strict=True) if not name]
    words = all(cell and not re.match(_NUMBER, cell) for cell in gaps)
    return bool(header[0] and not row[0] and gaps and words)


def _joined(header: _Row, row: _Row) -> list[str]:
    joined, over = [], ""
    for name, part in zip(header, row, strict=True):
        over = name or over
        joined.append(f"{over} {part}" if part else over)
    return joined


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
    if not present.str.contains(_NUMBER).all():
        return column
    # Ids such as 1.1 and 1.10 are all different as text only.
    merged = present.cast(pl.Float64).n_unique() < len(present) == len(column)
    if merged and present.str.contains(".", literal=True).all():
        return column
    return tidy(text.cast(pl.Float64, strict=False))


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
        column = column.cast(pl.Float64).fill_nan(None)
        if (column == column.round()).all():
            with suppress(pl.exceptions.InvalidOperationError):
                return column.cast(pl.Int64)
    return column
