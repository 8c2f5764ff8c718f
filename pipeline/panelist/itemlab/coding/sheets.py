"""The spreadsheets of coding: one for a person to correct, one for SQP, and SQP's scores."""

import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from panelist.errors import InputError, did_you_mean, listed
from panelist.files.hashing import digest
from panelist.files.tables.columns import find_columns
from panelist.files.tables.read import Table, as_table
from panelist.files.text import plain_word
from panelist.itemlab.coding.codebook import CODEBOOK, SQP_SCORES, Characteristic, Value
from panelist.itemlab.listing import CONDITIONS

Cells = dict[tuple[str, str], Value | None]

_TEXTS = ("introduction", "question", "options")
_CLEARED = "?"
_SYNONYMS = {"true": "yes", "y": "yes", "1": "yes", "false": "no", "n": "no", "0": "no"}
_SIGNED = ("lowest_code", "reading_ease")
_MOST_PROBLEMS = 20


def _options(item: Mapping[str, Any], gap: str) -> str:
    points = [f"{o['code']} {o['label']}".strip() for o in item["options"] or ()]
    return gap.join([*points, *item["other_options"]])


def _stamp(item: Mapping[str, Any]) -> str:
    """Names a row's wording and codes. The letter keeps a spreadsheet from seeing a number."""
    return "k" + digest([item[name] for name in (*_TEXTS, *(c.name for c in CODEBOOK))])[:7]


def correction_sheet(coded: pl.DataFrame) -> pl.DataFrame:
    rows = coded.to_dicts()
    return coded.select(
        "item",
        *(name for name in CONDITIONS if coded[name].count()),
        *_TEXTS[:2],
        pl.Series("options", [_options(row, " | ") for row in rows]),
        *(pl.col(each.name).alias(each.header) for each in CODEBOOK),
        pl.Series("stamp", [_stamp(row) for row in rows]),
    )


def read_corrections(path: Path, coded: pl.DataFrame) -> Cells:
    """The cells that differ from `coded`. An empty cell changes nothing, and `?` clears a code."""
    table = as_table(path)
    names = [each.name for each in CODEBOOK]
    headers = {"item": ("item", "id", "item id"), "stamp": ("stamp",)}
    columns = find_columns(table.frame.columns, table.name, headers | {n: (n,) for n in names})
    for header in set(table.frame.columns) - set(columns.values()):
        # A misspelt column's corrections would be lost without a word. Notes are welcome.
        hint = did_you_mean(header.partition(" (")[0], names)
        if hint.startswith("Did") and plain_word(header) not in (*_TEXTS, *CONDITIONS, "notes"):
            raise InputError(f"there is no characteristic '{header}'.", hint, place=path)
    present = [each for each in CODEBOOK if each.name in columns]
    if "item" not in columns or not present:
        raise InputError(
            f"{path} needs an `item` column, and one of codes such as `polarity`.", place=path
        )
    current = {row["item"]: row for row in coded.iter_rows(named=True)}
    changes: Cells = {}
    problems = []
    for place, item, row in _rows(table, columns, current):
        if row.get("stamp") and row["stamp"].casefold() != _stamp(current[item]):
            raise InputError(
                f"{item} had another wording or other codes when this sheet was made, so its "
                "corrections cannot be told from old codes.",
                "Give the same items and model as then, or delete the `stamp` column to take every "
                "filled cell as yours.",
                place=place,
            )
        for each in (each for each in present if row[each.name]):
            try:
                value = None if row[each.name] == _CLEARED else _code(each, row[each.name])
            except ValueError as error:
                problems.append(f"{place}: {each.name} is '{row[each.name][:40]}'. {error}")
                continue
            if value != current[item][each.name]:
                changes[item, each.name] = value
    if problems:
        raise InputError("\n".join(problems[:_MOST_PROBLEMS]))
    return changes


def _code(each: Characteristic, text: str) -> Value:
    if each.is_number:
        number = math.nan if each.whole and "," in text else _number(text)
        if each.values and number not in each.values:
            raise ValueError(f"Write one of {', '.join(map(str, each.values))}.")
        if not abs(number) < 1e9 or (each.whole and not number.is_integer()):
            raise ValueError(f"Write a {'whole ' * each.whole}number.")
        if number < 0 and each.name not in _SIGNED:
            raise ValueError("It cannot be negative.")
        return int(number) if each.whole else number
    codes = {plain_word(str(code)): code for code in each.values}
    word = plain_word(text)
    if (code := codes.get(word) or codes.get(_SYNONYMS.get(word, ""))) is None:
        raise ValueError(did_you_mean(text, map(str, each.values)))
    return code


def _number(text: str) -> float:
    try:
        # No fractional code or score reaches a thousand, so a comma is a decimal mark.
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan


def _rows(
    table: Table, columns: dict[str, str], known: Collection[str]
) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Each row's place, item and cells by role."""
    ids, seen = {item.casefold(): item for item in known}, set()
    for place, row in table.texts(columns):
        if (item := ids.get(row["item"].casefold())) is None:
            hint = did_you_mean(row["item"], known)
            raise InputError(f"no item '{row['item'][:80]}' is being coded.", hint, place=place)
        if item in seen:
            raise InputError(f"{item} has a second row.", "Keep one.", place=place)
        seen.add(item)
        yield place, item, row


def sqp_sheet(coded: pl.DataFrame) -> pl.DataFrame:
    """The three texts that SQP asks for, and our codes as an aid to coding there."""
    return coded.select(
        pl.col("item").alias("Question name"),
        pl.col("concept").alias("Concept"),
        pl.col("introduction").alias("Introduction"),
        pl.col("question").alias("Request for an answer"),
        pl.Series("Answer options", [_options(row, "\n") for row in coded.iter_rows(named=True)]),
        *(pl.col(each.name).alias(f"Panelist: {each.header}") for each in CODEBOOK),
    )


def read_sqp_scores(path: Path, items: Collection[str]) -> Cells:
    """SQP's predictions, exactly as the user's table has them."""
    table = as_table(path)
    headers = {"item": ["question name", "item", "name", "id", "question"]}
    headers |= {each.name: [each.name, each.name[4:]] for each in SQP_SCORES}
    columns = find_columns(table.frame.columns, table.name, headers)
    if "item" not in columns or len(columns) < 2:
        raise InputError(
            f"{path} needs a `Question name` column, and any of `reliability`, `validity` and "
            f"`quality`. It has {listed(table.frame.columns)}.",
            place=path,
        )
    scores: Cells = {}
    for place, item, row in _rows(table, columns, items):
        for name in (each.name for each in SQP_SCORES if row.get(each.name)):
            scores[item, name] = score = _number(row[name])
            if not 0 <= score <= 1:
                raise InputError(
                    f"{columns[name]} is '{row[name][:40]}', not from 0 to 1.", place=place
                )
    return scores
