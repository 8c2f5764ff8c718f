"""A response tree from a name, or from a user's mapping matrix."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from panelist.errors import InputError
from panelist.files.tables.read import as_table
from panelist.stats.irt.checks import MAX_CATEGORIES
from panelist.stats.irt.trees import Tree

MappingLike: TypeAlias = str | Path | Mapping[Any, Sequence[float | None]]
_OFF_PATH = {"", "na", "nan", "none", "null", "-", "–", "—", "*", "."}


def mapped_tree(mapping: MappingLike) -> Tree:
    """A table with a row for each category and a column for each node, or `{category: outcomes}`.

    The first column holds the categories; "skipped" is the category of a missing answer.
    """
    if isinstance(mapping, Mapping):
        place, rows = "The mapping", [(key, *path) for key, path in mapping.items()]
        if len({len(row) for row in rows}) != 1:
            raise InputError(
                "The mapping needs an outcome, or None, at every node of each category."
            )
        nodes = [f"node {k}" for k in range(1, len(rows[0]))]
    else:
        frame = as_table(mapping).frame
        place, rows, nodes = str(mapping), frame.rows(), frame.columns[1:]
    if not 3 <= len(rows) <= MAX_CATEGORIES or len(nodes) >= MAX_CATEGORIES:
        raise InputError(
            f"{place} needs a row for each of 3 to {MAX_CATEGORIES} categories, under a header "
            "that names the nodes.",
            place=place,
        )
    table = np.array([[_number(cell, place) for cell in row] for row in rows])
    try:
        return Tree("mapping", table[:, 0], tuple(nodes), table[:, 1:], tuple(range(len(nodes))))
    except InputError as error:
        raise InputError(error.problem, error.fix, place=place) from None


def _number(cell: Any, place: str) -> float:
    text = str(cell).strip().casefold()
    try:
        return np.nan if text in _OFF_PATH or text == "skipped" else float(text)
    except ValueError:
        raise InputError(
            f"{place} holds '{cell}'.",
            "Categories and outcomes are numbers, and a node off a category's path is left empty.",
            place=place,
        ) from None
