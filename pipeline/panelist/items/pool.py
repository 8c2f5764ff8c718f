"""Items from wherever they are kept. Their wording is all that is needed, so options are not."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from panelist.design.bundled import Library
from panelist.design.instrument import Instrument, from_mapping
from panelist.design.yaml_file import Document
from panelist.errors import InputError

Pool = str | Path | Instrument | Sequence[str] | Mapping[str, Sequence[str]]

_ANY_OPTIONS = {"options": {0: "", 1: ""}, "allow_gaps": True}
# A scoring key's `item` column holds numbers or ids, which would be read as the wording.
_WORDLESS = re.compile(r"[\W\d_]*|[A-Za-z]+_?\d+")


def read_pool(source: Pool) -> Instrument:
    """An instrument, a table with one item a row, a list of texts, or such lists by subscale."""
    instrument = source if isinstance(source, Instrument) else _load(source)
    if blank := [item.id for item in instrument.items if _WORDLESS.fullmatch(item.text)]:
        listed = ", ".join(blank[:5]) + ", …" * (len(blank) > 5)
        raise InputError(f"{instrument.name} gives no wording for {listed}. Give each item a text.")
    return instrument


def _load(source: str | Path | Sequence[str] | Mapping[str, Sequence[str]]) -> Instrument:
    library = Library()
    if isinstance(source, str | Path):
        path = library.locate("instruments", source)
        if path.suffix.lower() in (".yaml", ".yml", ".json"):
            return Instrument.load(source)
        data: dict[str, Any] = {"name": path.stem, "items": path.name} | _ANY_OPTIONS
        return from_mapping(Document(str(path), data), data, path.parent, library)
    lists = source if isinstance(source, Mapping) else {"items": source}
    if not all(isinstance(texts, list | tuple) for texts in lists.values()):
        raise InputError(
            "Give the items as an instrument, a file, a list of texts, or a dict with such a list "
            "for each subscale."
        )
    pairs = [(name, text) for name, texts in lists.items() for text in texts]
    items = [{"id": f"Q{n}", "text": t, "subscale": s} for n, (s, t) in enumerate(pairs, 1)]
    data = {"name": "items", "items": items} | _ANY_OPTIONS
    return Document("The items", data).validate(Instrument)
