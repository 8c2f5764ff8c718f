"""Headers and cells of the item lab's spreadsheets, as people type them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from panelist.errors import InputError
from panelist.files.tables.read import Table


def cell_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else " ".join(str(value).split())


def plain_word(text: str) -> str:
    """A header or a code without its case, its gaps and any remark in brackets."""
    return re.sub(r"[\W_]+", "", re.sub(r"\(.*\)|\[.*\]", "", text).casefold())


def find_columns(table: Table, headers: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Each role's column: the one with the first of its spellings that the table has."""
    by_word: dict[str, list[str]] = {}
    for name in table.frame.columns:
        by_word.setdefault(plain_word(name), []).append(name)
    found = {}
    for role, spellings in headers.items():
        names = next(filter(None, (by_word.get(plain_word(each)) for each in spellings)), [])
        if len(names) > 1:
            raise InputError(
                f"{table.name} has both '{names[0]}' and '{names[1]}'.",
                "Keep one.",
                place=table.name,
            )
        if names:
            found[role] = names[0]
    return found
