"""A table of scales with a known outcome, and folds that never put one item on both sides."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from panelist.errors import InputError, did_you_mean
from panelist.files.tables.read import as_table
from panelist.files.text import cell_text
from panelist.itemlab.prediction.wording import identity

_SPELLINGS = {
    "scale_id": ("scale_id", "scale", "subscale"),
    "item_text": ("item_text", "text", "item"),
}


@dataclass(frozen=True)
class LabelledScale:
    name: str
    texts: tuple[str, ...]
    reverse: tuple[bool, ...]
    outcome: float
    group: str
    """The inventory or sample that the scale comes from; the scale's own name where unknown."""
    trains: bool
    items: frozenset[str]


@dataclass(frozen=True)
class Fold:
    train: list[int]
    test: list[int]


def read_scales(
    path: Path, outcome: str, group: str | None, only: tuple[str, str] | None, keyed: bool
) -> list[LabelledScale]:
    """The scales of a table with one item a row. Those that `only` leaves out do not train."""
    table = as_table(path)

    def cells(name: str) -> list[str]:
        return list(map(cell_text, table.frame[table.require(*_SPELLINGS.get(name, [name]))]))

    names, texts, outcomes = cells("scale_id"), cells("item_text"), cells(outcome)
    groups = cells(group) if group else names
    keys = [key.lstrip("+") for key in cells("key")] if keyed else ["1"] * len(names)
    chosen = cells(only[0]) if only else []
    if only and only[1] not in chosen:
        raise InputError(f"no {only[0]} is '{only[1]}'.", did_you_mean(only[1], chosen), place=path)

    rows_of: dict[tuple[str, str], list[int]] = {}
    for row in range(len(names)):
        if not (names[row] and identity(texts[row]) and groups[row]):
            raise InputError("the scale, its group or the text is empty.", place=table.place(row))
        if keys[row] not in ("1", "-1"):
            raise InputError(f"the key is '{keys[row]}'.", "Write 1 or -1.", place=table.place(row))
        rows_of.setdefault((groups[row], names[row]), []).append(row)

    scales = []
    for (inventory, name), rows in rows_of.items():
        place = table.place(rows[0])
        values = {_number(outcomes[row], table.place(row)) for row in rows if outcomes[row]}
        if len(values) != 1:
            problem = f"the scale '{name}' has {len(values)} values of {outcome}."
            raise InputError(problem, "Give it one.", place=place)
        if len(rows) < 2:
            problem = f"the scale '{name}' has one item."
            raise InputError(problem, "Remove it, or list its other items.", place=place)
        own = tuple(texts[row] for row in rows)
        scales.append(
            LabelledScale(
                name=name,
                texts=own,
                reverse=tuple(keys[row] == "-1" for row in rows),
                outcome=values.pop(),
                group=inventory,
                trains=not only or all(chosen[row] == only[1] for row in rows),
                items=frozenset(map(identity, own)),
            )
        )
    return scales


def purged_folds(scales: Sequence[LabelledScale], count: int | None, seed: int) -> list[Fold]:
    """`count` folds of whole groups, or one a group, among the scales that train.

    A fold trains on no scale that shares an item with a scale that it tests.
    """
    pool = [index for index, scale in enumerate(scales) if scale.trains]
    groups = sorted({scales[index].group for index in pool})
    count = min(count or len(groups), len(groups))
    places = np.random.default_rng(seed).permutation(len(groups)) % count
    fold_of = dict(zip(groups, places, strict=True))
    tests = [[i for i in pool if fold_of[scales[i].group] == fold] for fold in range(count)]
    return [Fold(disjoint_scales(scales, pool, test), test) for test in tests]


def disjoint_scales(
    scales: Sequence[LabelledScale], among: Sequence[int], to: Sequence[int]
) -> list[int]:
    """Those of the scales `among` that share no item with any of the scales `to`."""
    taken = frozenset().union(*(scales[index].items for index in to))
    return [index for index in among if taken.isdisjoint(scales[index].items)]


def _number(text: str, place: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"'{text}' is not a number.", "Write the outcome as in 0.83.", place=place)
