"""Items from wherever they are kept. Their wording is all that is needed, so options are not."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from panelist.errors import InputError, listed
from panelist.files.bundled import locate
from panelist.files.tables.read import PandasFrame, Table, TableSource, as_table
from panelist.files.yaml_file import Document
from panelist.questionnaire.instrument import Instrument, Item
from panelist.questionnaire.item_table import read_item_table

Pool = TableSource | Instrument | Sequence[str] | Mapping[str, Sequence[str]]

# What an instrument holds in place of options that were not given.
NO_OPTIONS = {-10_000: "", 10_000: ""}
_ANY_OPTIONS = {"options": NO_OPTIONS, "allow_gaps": True}
# A scoring key's `item` column holds numbers or ids, which would be read as the wording.
_WORDLESS = re.compile(r"[\W\d_]*|[A-Za-z]+_?\d+")


def read_pool(source: Pool) -> Instrument:
    """An instrument, a file or frame with one item a row, a list of texts, or lists by subscale."""
    instrument = source if isinstance(source, Instrument) else _load(source)
    if others := [item.id for item in instrument.items if not item.kind.is_scored]:
        raise InputError(
            f"The item lab works on ratings, and {instrument.name} has other types of item: "
            f"{listed(others, 5)}.",
            "Put its ratings in a file of their own.",
            place=instrument.name,
        )
    if blank := [item.id for item in instrument.items if _WORDLESS.fullmatch(item.text)]:
        raise InputError(
            f"{instrument.name} gives no wording for {listed(blank, 5)}.",
            "Give each item a text.",
            place=instrument.name,
        )
    return instrument


def _load(source: Pool) -> Instrument:
    if isinstance(source, pl.DataFrame | PandasFrame):
        return _from_table(as_table(source, "The table"), "items")
    if isinstance(source, str | Path):
        path = locate("instruments", source)
        if path.suffix.lower() in (".yaml", ".yml", ".json"):
            return Instrument.load(source)
        return _from_table(as_table(path), path.stem)
    lists = source if isinstance(source, Mapping) else {"items": source}
    if not all(isinstance(texts, list | tuple) for texts in lists.values()):
        raise InputError(
            "Give the items as an instrument, a file, a frame, a list of texts, or a dict with "
            "such a list for each subscale."
        )
    pairs = [(name, text) for name, texts in lists.items() for text in texts]
    items = [{"id": f"Q{n}", "text": t, "subscale": s} for n, (s, t) in enumerate(pairs, 1)]
    data = {"name": "items", "items": items} | _ANY_OPTIONS
    return Document("The items", data).validate(Instrument)


def _from_table(table: Table, name: str) -> Instrument:
    data = (
        {"name": name} | _ANY_OPTIONS | read_item_table(table, Item, has_options=True, scored=False)
    )
    return Document(table.name, data).validate(Instrument)
