"""The survey or block that a user gives each item."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from panelist.errors import InputError, did_you_mean
from panelist.files.tables.read import TableSource, as_table
from panelist.files.text import cell_text, normalise
from panelist.stats.arrays import Ints

ItemLabels: TypeAlias = TableSource | Mapping[str, Any] | None


def item_labels(source: ItemLabels, column: str, items: Collection[str]) -> dict[str, str]:
    """From a mapping, or from a table with the columns `item` and `column`.

    Items that the data lack are passed over, since one list may serve several analyses.
    """
    if source is None:
        return {}
    if isinstance(source, Mapping):
        name, pairs = f"`{column}s=`", list(source.items())
    else:
        table = as_table(source, f"the {column}s")
        chosen = table.frame.select(table.require("item", "id"), table.require(column))
        name, pairs = table.name, list(chosen.iter_rows())
    known, found = {normalise(item): item for item in items}, dict[str, str]()
    for written, value in pairs:
        item, label = known.get(normalise(cell_text(written))), normalise(cell_text(value))
        if item and label and found.setdefault(item, label) != label:
            raise InputError(f"{name} gives {item} two {column}s.", "Keep one.")
    if not found:
        first = cell_text(pairs[0][0]) if pairs else ""
        raise InputError(f"{name} gives none of the items a {column}.", did_you_mean(first, items))
    return found


def series_of(items: Sequence[str]) -> Ints:
    """A number shared by ids that differ only in a count at one end, as Q8_1 and Q8_2 do.

    A bare Q1, Q2 is no series, and neither is a stem that nearly all items have.
    """

    def stem(item: str) -> str:
        bare = re.sub(r"^\d+(?=[\W_])", "", item)
        bare = re.sub(r"\d+$", "", item) if bare == item else bare
        return f"#{bare}" if bare != item and len(bare) > 1 else item

    stems = np.array([stem(item) for item in items])
    _, labels, counts = np.unique(stems, return_inverse=True, return_counts=True)
    own = np.where(counts[labels] > 0.8 * len(items), items, stems)
    return np.unique(own, return_inverse=True)[1]
