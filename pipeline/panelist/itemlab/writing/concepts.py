"""The concepts to write items for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from panelist.errors import InputError
from panelist.files.tables.columns import find_columns
from panelist.files.tables.read import as_table
from panelist.files.text import cell_text

Concepts = str | Path | Sequence[str] | Mapping[str, str]

_HEADERS = {
    "name": ("concept", "concepts", "construct", "name"),
    "definition": ("definition", "description"),
    "domain": ("domain", "topic"),
}
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".jsonl", ".parquet")


class Concept(NamedTuple):
    name: str
    definition: str = ""
    domain: str = ""


def read_concepts(given: Concepts) -> list[Concept]:
    """Names and tables, or a dict of definitions by name."""
    if isinstance(given, Mapping):
        found = [Concept(cell_text(name), cell_text(text)) for name, text in given.items()]
    else:
        sources = [given] if isinstance(given, str | Path) else given
        found = [concept for source in sources for concept in _read(source)]
    found = [Concept(*(" ".join(text.split()) for text in concept)) for concept in found]
    if not found or not all(concept.name for concept in found):
        raise InputError('Name each concept to write items for, such as "job satisfaction".')
    if twice := [name for name, n in Counter(c.name.casefold() for c in found).items() if n > 1]:
        raise InputError(
            f"The concept '{twice[0]}' is given twice.", "Use `repeats=` for more items."
        )
    return found


def _read(given: str | Path) -> list[Concept]:
    if not isinstance(given, Path) and not str(given).lower().endswith(_TABLES):
        return [Concept(cell_text(given))]
    table = as_table(given)
    columns = find_columns(table.frame.columns, table.name, _HEADERS)
    if "name" not in columns:
        raise InputError(
            f"{table.name} has no `concept` column, only {', '.join(table.frame.columns)}.",
            "Head its columns concept and, if you have them, definition and domain.",
            place=table.name,
        )
    found = []
    for place, row in table.texts(columns):
        found.append(Concept(**row))
        if not found[-1].name:
            raise InputError("the concept is empty.", "Name it.", place=place)
        if not found[-1].domain and any(concept.domain for concept in found):
            raise InputError("the domain is empty.", "Fill it in on every row.", place=place)
    return found
