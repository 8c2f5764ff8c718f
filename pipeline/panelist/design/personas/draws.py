"""A study that has run keeps its personas, and their ids, when their table is edited."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from pydantic import BaseModel

from panelist.design.personas.sources import Personas, Pool, usable
from panelist.files.hashing import seed_of

# The id of a persona that has none of its own: a hash of its attributes.
_HASHED = re.compile(r"[0-9a-f]{12}(-\d+)?")
# Past these, equal candidates are taken in order.
_MOST_COMPARED = 10_000_000
_MOST_SPELLINGS = 50_000


class Draw(BaseModel):
    """What a dataset remembers of one source of personas. It holds ids alone.

    `rows` are the ids that the source gave, in its order. `ids` has the id that a row goes by,
    where an edit has changed the hash of its attributes. `drawn` are all that a sample has taken
    under `seed`, in the order of the draw. A seed or file that is None is not known.
    """

    seed: int | None = None
    file: str | None = None
    rows: list[str] = []
    ids: dict[str, str] = {}
    drawn: list[str] = []


def fresh(pool: Pool) -> Draw:
    return Draw(seed=pool.seed, file=pool.file, rows=pool.rows.ids, drawn=pool.drawn())


def keep(
    pool: Pool, earlier: Draw, stored: Mapping[str, dict[str, Any]], printed: Collection[str]
) -> tuple[Personas, Draw]:
    """The pool's personas for a dataset that has the personas `stored`, by id.

    `printed` are the attributes that its prompts showed. Rows that an edit has changed are found
    again by their other attributes.
    """
    if pool.counts is not None:
        return _keep_cells(pool, earlier)
    given = pool.rows.ids
    names = [earlier.ids.get(name, name) for name in given]
    drawn = earlier.drawn if earlier.seed == pool.seed else []
    if earlier.seed is None:
        drawn = sorted(earlier.drawn, key=lambda name: seed_of(pool.seed, name))
    is_same = earlier.file in (None, pool.file) or len(earlier.rows) == len(given)
    relabelled = _relabelled(pool, earlier, stored) if drawn and is_same else {}
    drawn = [relabelled.get(name, name) for name in drawn]
    stored = {name: row for name, row in stored.items() if name not in relabelled} | {
        new: stored[old] for old, new in relabelled.items()
    }
    for row, name in _edited(pool, earlier, names, stored, printed).items() if is_same else ():
        if _HASHED.fullmatch(given[row]):
            names[row] = name
        else:
            drawn = [given[row] if other == name else other for other in drawn]
    names = _distinct(names, given)
    renamed = {own: name for own, name in zip(given, names, strict=True) if own != name}
    personas = replace(pool.rows, ids=names)
    if pool.size:
        rows = {name: row for row, name in enumerate(names)}
        ranked = [names[row] for row in pool.ranked]
        chosen = list(dict.fromkeys(name for name in drawn + ranked if name in rows))[: pool.size]
        personas = personas.subset(sorted(rows[name] for name in chosen))
        if {*chosen} != {*ranked[: pool.size]}:
            note = (
                f"The sample keeps the personas that it drew before {pool.file} was edited, so "
                "rows added since then had no equal chance. To draw afresh, change `seed` under "
                "`personas`."
            )
            personas = replace(personas, notes=(*personas.notes, note))
        gone = len({*stored} & {*drawn} - {*rows})
        if gone := min(gone, len({*chosen} - {*drawn})):
            note = (
                f"{gone:,} of the sample's personas are no longer found in {pool.file}, so others "
                "are drawn in their place. To keep them, put back their ids or their values."
            )
            personas = replace(personas, notes=(*personas.notes, note))
        drawn = list(dict.fromkeys(drawn + chosen))
    ids = earlier.ids | renamed
    return personas, Draw(seed=pool.seed, file=pool.file, rows=given, ids=ids, drawn=drawn)


def _keep_cells(pool: Pool, earlier: Draw) -> tuple[Personas, Draw]:
    """A cell's draws follow from its id and its count, so an edited cell keeps its id.

    The sample is in proportion to the counts as they now are, whichever cell has which id.
    """
    given = pool.rows.ids
    names = [earlier.ids.get(name, name) for name in given]
    if len(earlier.rows) == len(given):
        now, then = set(given), set(earlier.rows)
        for row, (new, old) in enumerate(zip(given, earlier.rows, strict=True)):
            if new not in then and old not in now and _HASHED.fullmatch(new):
                names[row] = earlier.ids.get(old, old)
    names = _distinct(names, given)
    renamed = {own: name for own, name in zip(given, names, strict=True) if own != name}
    personas = replace(pool, rows=replace(pool.rows, ids=names)).personas()
    return personas, Draw(seed=pool.seed, file=pool.file, rows=given, ids=renamed)


def _relabelled(pool: Pool, earlier: Draw, stored: Mapping[str, dict[str, Any]]) -> dict[str, str]:
    """The new id of each stored persona whose values now stand under another of the user's ids."""
    ids, had = pool.rows.ids, {column.casefold() for row in stored.values() for column in row}
    columns = sorted(had & {column.casefold() for column in pool.rows.frame.columns})
    rows, places = ({name: row for row, name in enumerate(of)} for of in (ids, earlier.rows))

    def values(row: dict[str, Any]) -> tuple[str, ...]:
        return tuple(_texts([usable(row, frozenset())], columns)[0])

    moved = {
        name: values(row)
        for name, row in stored.items()
        if name in places
        and not _HASHED.fullmatch(name)
        and (name not in rows or values(row) != values(pool.rows.attributes(rows[name])))
    }
    # An id that was there before is another persona's, unless the table is numbered anew.
    taken = stored.keys() - moved.keys() if 2 * len(moved) > len(stored) else places.keys()
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for row, name in enumerate(ids if moved and columns else ()):
        if name not in taken and not _HASHED.fullmatch(name):
            alike[values(pool.rows.attributes(row))].append(name)
    found: dict[str, str] = {}
    free = {name: own for own, names in alike.items() for name in names}
    for name, own in moved.items():
        if places[name] < len(ids) and free.get(ids[places[name]]) == own:
            del free[found.setdefault(name, ids[places[name]])]
    for name, own in moved.items():
        # Where its id is still there, it may have been edited to differ from its equals.
        is_told = name not in found and (name not in rows or len(alike[own]) == 1)
        if is_told and (new := next(filter(free.__contains__, alike[own]), None)):
            del free[found.setdefault(name, new)]
    return found


def _distinct(names: list[str], given: Sequence[str]) -> list[str]:
    """A new row may have the attributes, and so the hash, that an edited one once had."""
    taken, distinct = set[str](), list(names)
    for row in sorted(range(len(names)), key=lambda row: names[row] == given[row]):
        copies = 1
        while distinct[row] in taken:
            copies += 1
            distinct[row] = f"{names[row].partition('-')[0]}-{copies}"
        taken.add(distinct[row])
    return distinct


def _edited(
    pool: Pool,
    earlier: Draw,
    names: Sequence[str],
    stored: Mapping[str, dict[str, Any]],
    printed: Collection[str],
) -> dict[int, str]:
    """The new rows that are stored personas with other attributes, each with that persona's id."""
    given, present, known = pool.rows.ids, set(names), set(earlier.rows)
    gone = [name for name in stored if name not in present]
    # Between two ids that the user gave, another id is another persona.
    any_row = all(map(_HASHED.fullmatch, gone))
    new = [
        row
        for row, own in enumerate(given)
        if own not in known and names[row] not in stored and (any_row or _HASHED.fullmatch(own))
    ]
    if not (gone and new):
        return {}
    had = {column.casefold() for name in gone for column in stored[name]}
    columns = sorted(had & {column.casefold() for column in pool.rows.frame.columns})
    shown = {name.casefold() for name in printed}
    places = {earlier.ids.get(own, own): row for row, own in enumerate(earlier.rows)}
    is_shown = np.array([column in shown for column in columns], bool)
    match = _Matching(
        _texts([usable(stored[name], frozenset()) for name in gone], columns),
        _texts([pool.rows.attributes(row) for row in new], columns),
        is_shown,
    )
    at = {row: index for index, row in enumerate(new)}
    match.expect([at.get(places.get(name, -1), -1) for name in gone])
    if columns:
        match.on_all()
        # A sample also keeps a persona whose prompt has changed, if its other attributes tell it.
        match.on_all_but_one(may_change_prompt=bool(pool.size))
    if is_shown.any():
        match.on_most()
    return {new[row]: gone[index] for index, row in match.pairs.items()}


def _texts(rows: Sequence[dict[str, Any]], columns: Sequence[str]) -> list[list[str]]:
    folded = ({name.casefold(): value for name, value in row.items()} for row in rows)
    return [[str(row.get(name, "")) for name in columns] for row in folded]


class _Matching:
    """Pairs rows of `old` with rows of `new`. A row is the sum of its values' hashes.

    Among equals, the place in the table decides if rows have kept theirs, and else the spelling.
    """

    def __init__(self, old: list[list[str]], new: list[list[str]], is_shown: np.ndarray) -> None:
        self._old, self._new = (
            np.array([list(map(hash, enumerate(row))) for row in rows], np.int64)
            for rows in (old, new)
        )
        self._texts, self._is_shown = (old, new), is_shown
        self._expected: dict[int, int] = {}
        self._comparisons = _MOST_SPELLINGS
        self.pairs: dict[int, int] = {}

    def expect(self, rows: list[int]) -> None:
        """`rows` are the new ones that stand in the old ones' places, or -1."""
        same = (self._old == self._new[rows])[:, self._is_shown].all(1) & np.greater(rows, -1)
        if same.mean() >= 0.9:
            self._expected = dict(enumerate(rows))

    def _groups(self, old: np.ndarray, new: np.ndarray) -> list[tuple[list[int], list[int]]]:
        """The unpaired rows of both sides that share a key."""
        groups: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for index, key in enumerate(old.tolist()):
            if index not in self.pairs:
                groups[key][0].append(index)
        taken = set(self.pairs.values())
        for row in np.flatnonzero(np.isin(new, list(groups))).tolist():
            if row not in taken:
                groups[int(new[row])][1].append(row)
        return [group for group in groups.values() if group[1]]

    def _pair(self, old: list[int], new: list[int]) -> None:
        free = dict.fromkeys(new)
        for index in old:
            if (row := self._expected.get(index, -1)) in free:
                self.pairs[index] = row
                del free[row]
        for index in old:
            if free and index not in self.pairs:
                self.pairs[index] = self._closest(index, free)
                del free[self.pairs[index]]

    def _closest(self, index: int, rows: Collection[int]) -> int:
        if not 1 < len(rows) <= self._comparisons:
            return next(iter(rows))
        self._comparisons -= len(rows)
        old, new = self._texts

        def likeness(row: int) -> float:
            changed = ((a, b) for a, b in zip(old[index], new[row], strict=True) if a != b)
            return sum(SequenceMatcher(None, a[:100], b[:100]).ratio() - 1 for a, b in changed)

        return max(rows, key=likeness)

    def on_all(self) -> None:
        for old, new in self._groups(self._old.sum(1), self._new.sum(1)):
            self._pair(old, new)

    def on_all_but_one(self, *, may_change_prompt: bool) -> None:
        """Columns are left out in the order of how many rows that pairs."""
        is_shown = self._is_shown
        old, new = (cells.sum(1, keepdims=True) - cells for cells in (self._old, self._new))
        found = [np.isin(old[:, c], new[:, c]).sum() for c in range(len(is_shown))]
        for column in np.lexsort((-np.array(found), is_shown)) if len(is_shown) > 1 else ():
            for olds, news in self._groups(old[:, column], new[:, column]):
                if not is_shown[column] or (may_change_prompt and len(olds) == len(news) == 1):
                    self._pair(olds, news)

    def on_most(self) -> None:
        """Among rows with the same prompt, the one with most other values in common."""
        is_shown = self._is_shown
        keys = (cells[:, is_shown].sum(1) for cells in (self._old, self._new))
        for old, new in self._groups(*keys):
            if len(old) * len(new) * len(is_shown) <= _MOST_COMPARED:
                common = (self._old[old][:, None] == self._new[new][None]).sum(2)
                for level in np.unique(common[common > is_shown.sum()])[::-1]:
                    for at, index in enumerate(old):
                        if index not in self.pairs:
                            self._pair(
                                [index], [new[k] for k in np.flatnonzero(common[at] == level)]
                            )
                            common[:, np.equal(new, self.pairs.get(index, -1))] = -1
                new = [row for k, row in enumerate(new) if common[0, k] >= 0]
            self._pair([index for index in old if index not in self.pairs], new)
