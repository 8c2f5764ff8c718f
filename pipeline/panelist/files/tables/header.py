"""Where a grid's header is, and which of the rows around it are not data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

import polars as pl

from panelist.errors import InputError
from panelist.files.tables.cells import NO_NUMBER, NUMBER, TITLE_ROWS, names
from panelist.files.text import words

_Row = Sequence[str | None]
_IMPORT_ID = re.compile(r"""(?i)\{\s*["']ImportId["']\s*:?\s*["']?([^"']*)""")
# What SurveyMonkey puts under a question that has no parts.
_WHOLE_QUESTION = ("Response", "Open-Ended Response")


@dataclass(frozen=True)
class TableBody:
    """Text columns under their names, without empty rows. Row numbers count from 1."""

    frame: pl.DataFrame
    rows: pl.Series
    header_row: int
    last_column: int
    questions: dict[str, str]
    import_ids: dict[str, str]
    notes: tuple[str, ...]


def under_header(grid: pl.DataFrame, name: str, answers: Collection[str] | None) -> TableBody:
    """Find the header below any title. Qualtrics' extra rows, or a second one, belong to it.

    `answers` is as for `as_table`.
    """
    if grid.width:
        cells = pl.all().str.strip_chars().str.replace_many({"\r\n": "\n", "\xa0": " "})
        grid = grid.select(cells).select(pl.when(pl.all() != "").then(pl.all()))
    used = {i: column for i, column in enumerate(grid, 1) if column.null_count() < grid.height}
    if not used:
        raise InputError(f"{name} is empty.", place=name)
    grid = pl.DataFrame(list(used.values()))
    filled = grid.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    grid, rows = grid.filter(filled), filled.arg_true().cast(pl.Int64) + 1
    top: Sequence[_Row] = grid.head(TITLE_ROWS + 30).rows()
    known = None if answers is None else {words(text) for text in answers}
    parted = None if known is None else _parted_index(top, known)
    start = _header_index(top, rows) if parted is None else parted
    header, *below = top[start:]
    wording, ids, extra = _extra_rows(header, below)
    notes = list[str]()
    if parted is not None:
        (header, wording), extra = _with_parts(header, below[0]), 1
    elif not extra and below and _continues(header, below[0]):
        header, extra = _joined(header, below[0]), 1
    elif not extra and known is not None and _describes(below, known):
        wording, extra = below[0], 1
        notes.append(f"Row {rows[start + 1]} of {name} is taken to describe the columns.")
    _require_names(header, f"{name}, row {rows[start]}")
    given = [cell or f"column_{i}" for i, cell in zip(used, header, strict=True)]
    if known is not None:
        # Neither of two columns gets the name, so neither is taken for an item by it.
        count = Counter(given)
        given = [
            h if count[h] == 1 else f"{h} (column {i})" for i, h in zip(used, given, strict=True)
        ]
    grid.columns = names(given, name)
    import_ids = {c: text for c, text in zip(grid.columns, ids, strict=False) if text}
    questions = {c: text for c, text in zip(grid.columns, wording, strict=False) if text}
    first = start + 1 + extra
    # Files that were pasted together repeat their header.
    again = pl.all_horizontal(pl.nth(i).eq_missing(cell) for i, cell in enumerate(top[start]))
    own = ~grid[first:].select(again & (grid.width > 1)).to_series()
    body, rows_below = grid[first:].filter(own), rows[first:].filter(own)
    while len(rows_below) - body.height < 4 and _is_footer(body):
        notes.append(f"Row {rows_below[body.height - 1]} ({body[-1, 0]}) is left out of {name}.")
        body = body[:-1]
    unnamed = {c for c, cell in zip(grid.columns, header, strict=True) if not cell}
    kept = {i: c for i, c in zip(used, body, strict=True) if c.name not in unnamed or c.count()}
    frame, numbers = pl.DataFrame(list(kept.values())), rows_below.head(body.height)
    return TableBody(frame, numbers, rows[start], max(kept), questions, import_ids, (*notes,))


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
    for index, row in enumerate(top[:-1][:TITLE_ROWS]):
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
    full = all(cell and not re.match(NUMBER, cell) for cell in below)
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


def _extra_rows(header: _Row, below: Sequence[_Row]) -> tuple[_Row, _Row, int]:
    """Qualtrics' questions and import ids, and how many rows they take. Its Excel has no ids."""
    for index, row in enumerate(below[:2]):
        found = [_IMPORT_ID.match(cell or "") for cell in row]
        if any(found):
            return below[0] if index else (), [one and one[1] for one in found], index + 1
    cells = zip(header, below[0], strict=True) if below else ()
    pairs = {((name or "").lower(), text) for name, text in cells}
    known = {("startdate", "Start Date"), ("responseid", "Response ID"), ("v1", "ResponseID")}
    return (below[0], (), 1) if pairs & known else ((), (), 0)


def _is_answer(cell: str, known: Collection[str]) -> bool:
    return bool(re.fullmatch(r"[-+−]?[\d.,]+", cell)) or words(cell) in known


def _describes(rows: Sequence[_Row], known: Collection[str]) -> bool:
    """Whether the first row has no answer but a text of its own in the columns of answers."""
    heads = []
    for head, *cells in zip(*rows, strict=True):
        filled = [cell for cell in cells if cell and cell.lower() not in NO_NUMBER]
        if 2 * sum(_is_answer(cell, known) for cell in filled) > len(filled):
            heads.append(head)
    texts = {head for head in heads if head and head.lower() not in NO_NUMBER}
    return 2 * len(texts) > max(len(heads), 2) and not any(_is_answer(t, known) for t in texts)


def _parted_index(top: Sequence[_Row], known: Collection[str]) -> int | None:
    """The row of SurveyMonkey's questions, whose parts follow in a row that has no respondent."""
    for index, (header, row) in enumerate(pairwise(top[:TITLE_ROWS])):
        if not header[0] or row[0]:
            continue
        own = sum(1 for _ in takewhile(lambda cell: not cell, row))
        signed = {"respondentid", "collectorid"} <= {
            words(h or "").replace(" ", "") for h in header
        }
        parts = [cell for cell in row if cell]
        # In another language, only the shape tells.
        shaped = (
            own >= 4
            and len(parts) > 1
            and all(header[:own])
            and all(row[own:])
            and not (all(header) and any(_is_answer(cell, known) for cell in parts))
            and all(later[0] for later in top[index + 2 :])
        )
        if (signed and own > 1) or shaped or (all(header[:own]) and {*parts} & {*_WHOLE_QUESTION}):
            return index
    return None


def _with_parts(header: _Row, row: _Row) -> tuple[_Row, _Row]:
    """Each column's name, which has its part where a question has several, and its wording."""
    found, wording, question = [], [], ""
    for name, part, following in zip(header, row, [*header[1:], "end"], strict=True):
        question = name or question
        whole = f"{question} - {part}" if part and part not in _WHOLE_QUESTION else question
        found.append(name if name and following else whole if part else name)
        wording.append(whole if part else None)
    return found, wording


def _continues(header: _Row, row: _Row) -> bool:
    """Whether `row` names the parts of merged header cells, as M, SD and N do."""
    gaps = [cell for name, cell in zip(header, row, strict=True) if not name]
    worded = all(cell and not re.match(NUMBER, cell) for cell in gaps)
    return bool(header[0] and not row[0] and gaps and worded)


def _joined(header: _Row, row: _Row) -> list[str]:
    joined, over = [], ""
    for name, part in zip(header, row, strict=True):
        over = name or over
        joined.append(f"{over} {part}" if part else over)
    return joined
