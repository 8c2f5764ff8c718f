"""An instrument's items from a spreadsheet with one item a row."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import polars as pl
from pydantic import BaseModel

from panelist.errors import InputError, listed
from panelist.files.spec import InputErrors
from panelist.files.tables.columns import find_column
from panelist.files.tables.read import Table
from panelist.files.text import cell_text, plain_name
from panelist.files.yaml_file import Document
from panelist.questionnaire.question import MAX_ITEMS
from panelist.questionnaire.types import RATING, TYPES

_HEADERS = {
    "id": ("id", "item_id", "item_number", "number", "no", "code"),
    "text": ("text", "item_text", "wording", "question", "statement"),
    "subscale": ("subscale", "scale", "dimension", "factor", "domain", "facet", "trait"),
    "reverse": (
        "reverse",
        "reversed",
        "reverse_keyed",
        "reverse_scored",
        "reverse_coded",
        "inverse",
        "inverted",
    ),
    "key": ("key", "keyed", "keying", "polarity"),
    "options": ("options",),
    "no_answer": ("no_answer",),
    "instructions": ("instructions",),
    **{name: (name,) for name in ("if", "shuffle", "fixed", "pick", "options_if")},
}
# A table of ratings may have such a column as a mere remark: "type: Likert", or "max: 5".
_SURVEY_HEADERS = {"type": ("type", "item_type", "question_type")} | {
    name: (name,) for name in ("min", "max", "integer", "total", "other", "exclusive", "stem")
}
_REMARK = re.compile(r"(?i)#|^(notes?|comments?|remarks?|sources?|references?|citation)$")
_MARKED_REVERSE = re.compile(r"(?i)[(\[](r|rev\.?|revers[^)\]]{0,20})[)\]]\W*$")
_FLAGS = {
    "reverse": dict.fromkeys(("true", "yes", "y", "1", "x", "r"), True)
    | dict.fromkeys(("false", "no", "n", "0", ""), False),
    "key": dict.fromkeys(("-1", "-", "−1", "−"), True) | dict.fromkeys(("1", "+1", "+", ""), False),
}
_OPTION = re.compile(r"(?:^|[;|,\n])\s*(-?\d+)\s*[=:]")
_OPTION_IF = re.compile(r"(?:^|[;\n])\s*(-?\d+)\s*:")


def read_item_table(
    table: Table, item: type[BaseModel], has_options: bool, *, scored: bool = True
) -> dict[str, Any]:
    """The `items` of a table, and the instrument's keys that it has columns for.

    Where the items are `scored`, no column may go unread: it could be a key or the subscales.
    """
    columns = _columns(table, scored)
    if table.frame.height > MAX_ITEMS:
        raise InputError(
            f"{table.name} has {table.frame.height:,} items; the limit is {MAX_ITEMS:,}.",
            place=table.name,
        )
    found: dict[str, Any] = {"items": []}
    problems = []
    for number, (place, row) in enumerate(table.texts(columns), 1):
        try:
            fields = {"id": f"Q{number}"} | _fields(row, found)
            if scored and not fields["reverse"] and _MARKED_REVERSE.search(row.get("text", "")):
                raise ValueError(
                    "the wording marks the item as reversed, and no column does.",
                    "Move the mark to a `reverse` column.",
                )
            found["items"].append(Document(place, fields).validate(item))
        except ValueError as error:
            problems.append(InputError(*error.args[:2], place=place))
        except InputError as error:
            problems.append(error)
    lacks_options = any(one.kind.has_options and not one.options for one in found["items"])
    if not has_options and "options" not in found and (lacks_options or not found["items"]):
        fix = (
            "Add an `options` column with, in its first row, `1=Never; 2=Sometimes; 3=Often`, or "
            "name the table in a YAML instrument under `items`, beside its `options`."
        )
        problems.append(
            InputError(f"{table.name} gives no response options.", fix, place=table.name)
        )
    if not table.frame.height:
        raise InputError(
            f"{table.name} has a header but no items.", "Add one item a row.", place=table.name
        )
    if problems:
        raise InputErrors(problems)
    return found


def _columns(table: Table, scored: bool) -> dict[str, str]:
    # Of two headers that read alike, as "Item #" and "Item" do, the later one counts.
    headers = list({plain_name(h): h for h in table.frame.columns if h[:2] != "# "}.values())
    columns = {role: c for role, names in _HEADERS.items() if (c := find_column(headers, *names))}
    # People head either the id or the wording "item".
    if item := find_column(headers, "item"):
        columns.setdefault("id" if "text" in columns else "text", item)
    survey = {
        role: c for role, names in _SURVEY_HEADERS.items() if (c := find_column(headers, *names))
    }
    kinds = (
        {cell_text(cell).casefold() for cell in table.frame[survey["type"]]}
        if "type" in survey
        else set()
    )
    is_survey = bool(kinds & TYPES.keys() - {RATING.name})
    for role, name in survey.items():
        if is_survey or (scored and not _says_nothing(table.frame[name])):
            columns[role] = name
    unread = [column for column in table.frame if column.name not in columns.values()]
    odd = [column.name for column in unread if scored and not _says_nothing(column)]
    if odd or not {"id", "text"} & set(columns):
        raise InputError(
            f"cannot tell what the columns {listed(odd or table.frame.columns)} hold.",
            "Head them id, text, subscale, reverse, options, no_answer and instructions, or with "
            "another key of an item, such as type. To have a column passed over, start its header "
            "with '# '.",
            place=table.name,
        )
    return columns


def _says_nothing(column: pl.Series) -> bool:
    """Whether a column holds remarks, row numbers or one value, and so cannot bear on a score."""
    cells = [cell_text(cell).casefold() for cell in column]
    if column.name.startswith("# ") or not any(cells):
        return True
    if cells == [str(number) for number in range(1, len(cells) + 1)] and len(cells) > 2:
        return True
    if any(_FLAGS["reverse"].get(c) or _FLAGS["key"].get(c) or c[:6] == "revers" for c in cells):
        return "#" in column.name and len(set(cells)) == len(cells)
    return bool(_REMARK.search(column.name)) or len(set(cells)) == 1 < len(cells)


def _fields(row: dict[str, str], instrument: dict[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {name: row[name] for name in ("id", "text") if name in row}
    fields |= {key: read(key, row[key]) for key, read in _CELLS.items() if row.get(key)}
    is_rating = fields.get("type", RATING.name).casefold() == RATING.name
    if "subscale" in row:
        if is_rating and not row["subscale"] and any(item.subscale for item in instrument["items"]):
            raise ValueError("the subscale is empty.", "Fill it in on every row.")
        # Two spellings that look the same, such as é and e with an accent, are one subscale.
        earlier = {item.subscale or "" for item in instrument["items"]}
        same = (name for name in earlier if _plain(name) == _plain(row["subscale"]))
        fields["subscale"] = next(same, row["subscale"]) or None
    for column, flags in _FLAGS.items():
        if (flag := row.get(column, "").casefold()) not in flags:
            raise ValueError(
                f"cannot read '{row[column]}' as a {column}.",
                "Use a `reverse` column of yes and no, or a `key` column of 1 and -1.",
            )
        fields["reverse"] = fields.get("reverse") or flags[flag]
    if row.get("instructions"):
        first = instrument.setdefault("instructions", row["instructions"])
        if first != row["instructions"]:
            raise ValueError("the instructions differ from an earlier row's.", "Give them once.")
    if row.get("options"):
        before, *parts = _OPTION.split(row["options"])
        if before.strip() or not parts:
            raise ValueError("write the options as `1=Never; 2=Sometimes; 3=Often`.")
        options = {int(c): t.strip(" ;|") for c, t in zip(parts[::2], parts[1::2], strict=True)}
        if not is_rating or instrument.setdefault("options", options) != options:
            fields["options"] = options
    if row.get("no_answer"):
        codes = _codes("no_answer", row["no_answer"])
        if (
            "options" in fields
            or not is_rating
            or instrument.setdefault("no_answer", codes) != codes
        ):
            fields["no_answer"] = codes
    return fields


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _codes(key: str, cell: str) -> list[int]:
    if not re.fullmatch(r"(?i)none|\[?\s*(-?\d{1,9}\b[\s,;|]*)*\]?", cell):
        raise ValueError(f"cannot read '{cell}' as {key}.", "Write codes, as in 8; 9, or none.")
    return [int(code) for code in re.findall(r"-?\d+", cell)]


def _flag(key: str, cell: str) -> bool:
    if (flag := _FLAGS["reverse"].get(cell.casefold())) is None:
        raise ValueError(f"cannot read '{cell}' as {key}.", "Write yes or no.")
    return flag


def _conditions(key: str, cell: str) -> dict[int, str]:
    before, *parts = _OPTION_IF.split(cell)
    if before.strip() or not parts:
        raise ValueError(f"write {key} as `2: answers.car == 1; 3: answers.bike == 1`.")
    return dict(zip(map(int, parts[::2]), parts[1::2], strict=True))


_CELLS: dict[str, Callable[[str, str], Any]] = {
    **dict.fromkeys(("type", "stem", "if", "min", "max", "total", "pick"), lambda _, cell: cell),
    **dict.fromkeys(("other", "exclusive", "fixed"), _codes),
    **dict.fromkeys(("integer", "shuffle"), _flag),
    "options_if": _conditions,
}
