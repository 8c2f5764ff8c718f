"""What a table shows of the steps that each respondent took: answers, and display orders."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.files.tables.read import Table
from panelist.files.text import cell_text, words
from panelist.questionnaire.flow.recorded import JOINER
from panelist.questionnaire.flow.steps import Block, Step, every_step

Mask: TypeAlias = NDArray[np.bool_]


class PathEvidence:
    """`seen` marks by item who has an answer, or is known to have passed it over."""

    def __init__(self, table: Table, root: Block, seen: Mapping[str, Mask]) -> None:
        self._table, self.seen = table, seen
        self.nobody = np.zeros(table.frame.height, bool)
        steps = list(every_step([root]))
        self.places = Counter(map(_name, steps))
        self._orders = {_key(c): c for c in table.frame.columns if "_DO" in c}
        self._of: dict[int, Mask] = {}
        self._named: dict[int, Mask | None] = {}
        self._drawn_places = Counter(_drawn_items(root, False))

    def of(self, step: Step) -> Mask:
        """Who surely took the step. What also stands elsewhere shows nothing."""
        if isinstance(step, str):
            return self.seen.get(step, self.nobody) if self.places[step] == 1 else self.nobody
        if id(step) not in self._of:
            found, inside = self.nobody, list(every_step([step]))
            places = Counter(map(_name, inside))
            for one in (one for one in inside if places[_name(one)] == self.places[_name(one)]):
                if isinstance(one, str):
                    found = found | self.seen.get(one, self.nobody)
                elif isinstance(one, Block) and (order := self.displayed(one)) is not None:
                    found = found | order.any(axis=0)
            self._of[id(step)] = found
        return self._of[id(step)]

    def likely(self, step: Step) -> Mask:
        """Who saw an item of the step that stands only in the arms of draws."""
        found = self.of(step)
        for item in (one for one in every_step([step]) if isinstance(one, str)):
            if self._drawn_places[item] == self.places[item]:
                found = found | self.seen.get(item, self.nobody)
        return found

    def displayed(self, block: Block) -> Mask | None:
        """Steps × rows, from Qualtrics' `NAME_DO` or its `NAME_DO_STEP` for each step."""
        if not block.block or not self._orders:
            return None
        if id(block) not in self._named:
            start = _key(f"{block.block}_DO")
            columns = [self._orders.get(start + _key(name)) for name in block.names]
            found = self._listed(block, self._orders[start]) if start in self._orders else None
            if found is None and all(columns[index] for index in block.free):
                frame = self._table.frame
                found = np.array(
                    [frame[c].is_not_null().to_numpy() if c else self.nobody for c in columns]
                )
            self._named[id(block)] = found
        return self._named[id(block)]

    def picked(self, block: Block) -> Mask | None:
        """As `displayed`, or else from a column with the block's own name."""
        found, own = self.displayed(block), block.block in self._table.frame.columns
        return self._listed(block, str(block.block)) if found is None and own else found

    def _listed(self, block: Block, column: str) -> Mask | None:
        cells, names = self._table.as_typed(column), list(map(_key, block.names))
        lists = {c: {*map(_key, cell_text(c).split(JOINER))} for c in cells.drop_nulls().unique()}
        found = [
            cells.is_in(
                pl.Series(
                    [c for c, own in lists.items() if name in own], dtype=cells.dtype
                ).implode()
            )
            for name in names
        ]
        marks = np.array([one.fill_null(False).to_numpy() for one in found])
        return marks if marks.any() else None


def _key(name: str) -> str:
    """Qualtrics leaves the spaces and signs out of a block's name."""
    return re.sub(" ", "", words(name))


def _name(step: Step) -> object:
    if isinstance(step, str):
        return step
    return ("block", step.block) if isinstance(step, Block) and step.block else id(step)


def _drawn_items(block: Block, is_drawn: bool) -> list[str]:
    found, free = [], set(block.free) if block.pick else set()
    for index, step in enumerate(block.items):
        if isinstance(step, Block):
            found += _drawn_items(step, is_drawn or index in free)
        elif isinstance(step, str) and (is_drawn or index in free):
            found.append(step)
    return found
