"""The user's own codes: a blind sheet to fill in, and reading it back."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from panelist.errors import InputError, did_you_mean, listed
from panelist.files.spec import InputErrors
from panelist.files.tables.columns import find_columns
from panelist.files.tables.read import Table, TableSource, as_table
from panelist.files.text import cell_text, normalise, plain_word
from panelist.itemlab.answers.codebook import NONE, AnswerCodebook, spelling
from panelist.itemlab.answers.texts import ItemTexts, text_id
from panelist.stats.arrays import Floats

_KEYS = {
    "id": ("answer id",),
    "text": ("answer", "answer text", "text", "response"),
    "respondent": ("respondent id", "respondent", "response id", "id"),
}
_YES, _NO = ("1", "x", "y", "yes", "true", "✓"), ("0", "n", "no", "false")
_BLANK = ("", "na", "n/a", "#n/a", "nan")


def blind_sheet(texts: ItemTexts, sample: int | None) -> pl.DataFrame:
    """Distinct answers in a random order, without who gave them or any model's codes."""
    chosen = texts.distinct[:sample]
    return pl.DataFrame({"answer_id": list(map(text_id, chosen)), "answer": chosen}).with_columns(
        code=pl.lit(None, pl.String)
    )


def read_own(
    source: TableSource, texts: ItemTexts, book: AnswerCodebook
) -> tuple[Floats, list[str]]:
    """Distinct answers × codes, with NaN where an answer was not coded, and warnings."""
    table = as_table(source, "The own codes", answers=(*book.spellings, *_YES, *_NO))
    headers = table.frame.columns
    named = [name for name in headers if re.fullmatch(r"(own|my)?codes?\d*", plain_word(name))]
    ticked = {n: code for n in headers if (code := book.spellings.get(spelling(n)))}
    keys = find_columns([name for name in headers if name not in ticked], table.name, _KEYS)
    if not keys or not (named or ticked):
        raise InputError(
            f"{table.name} needs a column `answer_id`, `answer` or `respondent_id`, and a column "
            f"`code` or one for each code. It has {listed(headers)}.",
            "`sheet=` writes such a file.",
            place=table.name,
        )
    # Beside a filled column of codes, one that is called "time" or "cost" is something else.
    if not ticked or any(table.frame[name].count() for name in named):
        ticked = {}
    elif absent := {*book.names} - {*ticked.values(), NONE}:
        raise InputError(
            f"{table.name} has columns for some codes, but not for {listed(sorted(absent))}.",
            "Give each code its column, or use one column `code`.",
            place=table.name,
        )
    cells = {n: list(map(cell_text, table.as_typed(n))) for n in (*keys.values(), *named, *ticked)}
    marks = np.full((len(texts.distinct), len(book.names)), np.nan)
    problems, unknown, first, empty = [], [], dict[int, int](), 0
    for index, units in enumerate(_units(table, texts, {k: cells[n] for k, n in keys.items()})):
        try:
            codes = _row_codes(
                [cells[name][index] for name in named],
                [(code, cells[name][index]) for name, code in ticked.items()],
                book,
            )
        except InputError as error:
            problems.append(error.at(table.place(index)))
            continue
        if codes is None:
            empty += 1
            continue
        unknown += [] if units else [table.rows[index]]
        row = [float(name in codes) for name in book.names]
        for unit in units:
            if first.setdefault(unit, index) != index and list(marks[unit]) != row:
                problem = f"row {table.rows[first[unit]]} has the same answer, with other codes."
                problems.append(InputError(problem, "Choose one.").at(table.place(index)))
            marks[unit] = row
    if problems:
        raise InputErrors(problems)
    if not first:
        cause = "is for an answer that is being coded" if unknown else "has a code yet"
        raise InputError(f"No row of {table.name} {cause}.", place=table.name)
    notes = {
        f"{empty:,} rows of {table.name} are empty, and count as not coded. Where no code fits, "
        f"write {'0' if ticked else NONE}.": empty,
        f"{len(unknown):,} coded rows of {table.name} are left out, as their answers have changed "
        f"or are not being coded: row {listed(unknown, 5)}.": unknown,
        f"{table.name} names respondents and not their words, so it cannot be checked that their "
        "answers are still those that you coded.": keys.keys() == {"respondent"},
    }
    return marks, [*table.notes, *(note for note, holds in notes.items() if holds)]


def _loose(text: str) -> str:
    return normalise(text).removeprefix("'")


def _units(table: Table, texts: ItemTexts, keys: dict[str, list[str]]) -> Iterator[list[int]]:
    """For each row, the distinct answers that it is about: none, where they are not there now."""
    exact = {text: unit for unit, text in enumerate(texts.distinct)}
    by_id = {text_id(text): unit for text, unit in exact.items()}
    by_text, by_respondent = defaultdict(list), defaultdict(set)
    for text, unit in exact.items():
        by_text[_loose(text)].append(unit)
    for name, text in texts.rows.select("respondent_id", "answer_text").iter_rows():
        by_respondent[name].add(exact[text])
    for index in range(table.frame.height):
        row = {role: cells[index] for role, cells in keys.items()}
        alike = by_text.get(_loose(row.get("text", "")), [])
        if row.get("id"):
            units = [by_id[name]] if (name := row["id"].casefold()) in by_id else []
            # A spreadsheet may turn 1/2 into a date, but not one answer into another.
            if units and alike and units[0] not in alike:
                raise InputError(
                    "the id belongs to another answer.",
                    "Was one column sorted without the others?",
                    place=table.place(index),
                )
        elif "text" in row:
            units = [exact[row["text"]]] if row["text"] in exact else alike[:1]
        else:
            units = sorted(by_respondent.get(row.get("respondent", ""), ()))
            if len(units) > 1:
                raise InputError(
                    "this respondent has several answers.",
                    "Add a column `answer` with the words.",
                    place=table.place(index),
                )
        yield units


def _row_codes(
    written: list[str], ticks: list[tuple[str, str]], book: AnswerCodebook
) -> set[str] | None:
    """None for a row that was left empty."""

    def is_filled(cell: str) -> bool:
        return spelling(cell) in book.spellings or cell.casefold() not in _BLANK

    ticks = [(code, cell.casefold()) for code, cell in ticks if cell.casefold() not in _BLANK]
    if not ((written := list(filter(is_filled, written))) or ticks):
        return None
    for code, cell in (tick for tick in ticks if tick[1] not in (*_YES, *_NO)):
        raise InputError(f"{code} is '{cell[:40]}'.", "Write 1 or x for yes, and 0 for no.")
    codes = {code for cell in written for code in _split(cell, book)}
    codes |= {code for code, cell in ticks if cell in _YES}
    if len(codes) > 1 and not book.multiple:
        raise InputError(
            f"it has the codes {listed(sorted(codes))}, and the codebook gives an answer one.",
            "Keep one, or add `multiple=True`.",
        )
    if len(codes) > 1 and NONE in codes and NONE not in book.names:
        raise InputError("it has `none` beside a code.", "Keep one.")
    return codes or {book.spellings[NONE]}


def _split(
    cell: str, book: AnswerCodebook, separators: tuple[str, ...] = ("[;|\n]", ",")
) -> set[str]:
    """A code's own name may hold a comma, so a cell is cut only as far as it must be."""
    if code := book.spellings.get(spelling(cell)):
        return {code}
    if not separators:
        hint = did_you_mean(cell, book.names)
        raise InputError(f"there is no code '{cell.strip()[:40]}'.", hint)
    parts = (part for part in re.split(separators[0], cell) if part.strip())
    if not (codes := {code for part in parts for code in _split(part, book, separators[1:])}):
        return _split(cell, book, ())
    return codes
