"""An instrument's items from a spreadsheet with one item a row."""

import re
from typing import Any

from pydantic import BaseModel

from panelist.errors import InputError
from panelist.files.spec import InputErrors
from panelist.files.tables.columns import find_column
from panelist.files.tables.read import Table
from panelist.files.text import plain_name
from panelist.files.yaml_file import Document
from panelist.questionnaire.question import MAX_ITEMS

_HEADERS = {
    "id": ("id", "item_id", "item_number", "number", "no", "code"),
    "text": ("text", "item_text", "wording", "question", "statement"),
    "subscale": ("subscale", "scale", "dimension", "factor"),
    "reverse": ("reverse", "reversed", "reverse_keyed", "reverse_scored", "reverse_coded"),
    "key": ("key", "keyed", "keying"),
    "options": ("options",),
    "instructions": ("instructions",),
}
_FLAGS = {
    "reverse": dict.fromkeys(("true", "yes", "y", "1", "x", "r"), True)
    | dict.fromkeys(("false", "no", "n", "0", ""), False),
    "key": dict.fromkeys(("-1", "-", "−1", "−"), True) | dict.fromkeys(("1", "+1", "+", ""), False),
}
_OPTION = re.compile(r"(?:^|[;|,\n])\s*(-?\d+)\s*[=:]")


def read_item_table(table: Table, item: type[BaseModel], has_options: bool) -> dict[str, Any]:
    """The `items` of a table, and its `options` and `instructions` where it has those columns."""
    columns = _columns(table.name, table.frame.columns)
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
            found["items"].append(Document(place, fields).validate(item))
        except ValueError as error:
            problems.append(InputError(*error.args[:2], place=place))
        except InputError as error:
            problems.append(error)
    if not has_options and "options" not in found:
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


def _columns(table: str, headers: list[str]) -> dict[str, str]:
    # Of two headers that read alike, as "Item #" and "Item" do, the later one counts.
    headers = list({plain_name(header): header for header in headers}.values())
    columns = {role: c for role, names in _HEADERS.items() if (c := find_column(headers, *names))}
    # People head either the id or the wording "item".
    if item := find_column(headers, "item"):
        columns.setdefault("id" if "text" in columns else "text", item)
    # A reverse-key column that goes unread would silently give wrong totals.
    unread = [header for header in headers if header not in columns.values()]
    odd = [header for header in unread if re.search(r"rev|key|invert|sub", header, re.IGNORECASE)]
    if odd or not {"id", "text"} & set(columns):
        raise InputError(
            f"cannot tell what the columns {', '.join(odd or unread)} hold.",
            "Head them id, text, subscale, reverse, options and instructions.",
            place=table,
        )
    return columns


def _fields(row: dict[str, str], instrument: dict[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {name: row[name] for name in ("id", "text") if name in row}
    if "subscale" in row:
        if not row["subscale"] and any(item.subscale for item in instrument["items"]):
            raise ValueError("the subscale is empty.", "Fill it in on every row.")
        fields["subscale"] = row["subscale"] or None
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
        if instrument.setdefault("options", options) != options:
            fields["options"] = options
    return fields
