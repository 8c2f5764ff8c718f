"""A study's personas, assigned to the levels of its `between` and sampled factors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from panelist.design.assignment.allocation import Levels, permuted_blocks, vignette_sets
from panelist.design.assignment_settings import between_factors, exclusions, sampled_factors
from panelist.design.factors import Factor
from panelist.design.personas.sources import Personas, usable
from panelist.design.study_file import StudyFile
from panelist.errors import InputError, did_you_mean, listed
from panelist.files.hashing import seed_of

# In a stored study's personas, each one's levels by factor. It is no attribute.
ASSIGNED = "assigned_levels"

Record = Mapping[str, list[str]]


@dataclass(frozen=True)
class Assignment:
    """`levels` has, for each factor that is not crossed, personas × `vignettes` level indices."""

    levels: dict[str, np.ndarray] = field(default_factory=dict)
    vignettes: int = 1
    notes: tuple[str, ...] = ()

    def records(self, factors: Sequence[Factor]) -> Iterator[Record]:
        """Each persona's levels by name: one for a `between` factor, else one a vignette."""
        columns = {
            factor.name: np.array(list(map(str, factor.levels)), object)[own].tolist()
            for factor in factors
            if (own := self.levels.get(factor.name)) is not None
        }
        return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))

    def of(self, factor: str) -> np.ndarray:
        return np.broadcast_to(own := self.levels[factor], (len(own), self.vignettes))


def assign(
    spec: StudyFile,
    factors: Sequence[Factor],
    personas: Personas,
    earlier: Mapping[str, Record] | None = None,
) -> tuple[Personas, Assignment]:
    """The personas without any stored levels, and their levels. Those of `earlier` stay, by id."""
    records: list[Any] = [None] * len(personas)
    if ASSIGNED in personas.nested:
        stored = personas.frame.select(ASSIGNED).iter_rows(named=True)
        records = [usable(row, personas.nested).get(ASSIGNED) for row in stored]
        frame, nested = personas.frame.drop(ASSIGNED), personas.nested - {ASSIGNED}
        personas = replace(personas, frame=frame, nested=nested)
    if spec.between is None and spec.vignettes is None:
        return personas, Assignment()
    if earlier:
        records = [earlier.get(name, own) for name, own in zip(personas.ids, records, strict=True)]
    each = spec.vignettes.sample if spec.vignettes else 1
    levels = _between(spec, factors, personas, records) | _sampled(spec, factors, personas, records)
    empty = [
        f"{factor.name} = {level}"
        for factor in factors
        if factor.name in levels
        for level in factor.levels.gather(
            np.setdiff1d(np.arange(len(factor.levels)), levels[factor.name])
        )
    ]
    notes = [f"No persona is assigned to {listed(empty)}. Add personas."] if empty else []
    return personas, Assignment(levels, each, tuple(notes))


def _between(
    spec: StudyFile, factors: Sequence[Factor], personas: Personas, records: list[Any]
) -> dict[str, np.ndarray]:
    if spec.between is None:
        return {}
    own = between_factors(spec.between, factors)
    kept = [levels[0] if levels else None for levels in _kept(own, records)]
    if all(kept):
        return _by_factor(own, [[levels] for levels in kept])
    if len(personas) < 2:
        raise InputError(
            "`between` gives each persona one level, and there is only one persona.",
            "Add personas, or remove `between`: every cell is a conversation of its own anyway.",
        )
    strata, found = _strata(personas, spec.between.block_by), list[Any]([None] * len(personas))
    for context, rows in _random_orders(personas):
        drawn = permuted_blocks(
            [len(factor.levels) for factor in own],
            [strata[row] for row in rows],
            [kept[row] for row in rows],
            seed_of(spec.seed, "between", context),
        )
        for row, levels in zip(rows, drawn, strict=True):
            found[row] = [levels]
    return _by_factor(own, found)


def _sampled(
    spec: StudyFile, factors: Sequence[Factor], personas: Personas, records: list[Any]
) -> dict[str, np.ndarray]:
    if spec.vignettes is None:
        return {}
    own, each = sampled_factors(spec.vignettes, spec.between, factors), spec.vignettes.sample
    rules = exclusions(spec.vignettes, own)

    def allowed(levels: Levels) -> bool:
        return not any(all(levels[at] in out for at, out in rule.items()) for rule in rules)

    sizes, found = [len(factor.levels) for factor in own], _kept(own, records)
    for context, rows in _random_orders(personas):
        drawn = vignette_sets(sizes, allowed, each, len(rows), seed_of(spec.seed, "sets", context))
        for row, fresh in zip(rows, drawn, strict=True):
            found[row] = [*dict.fromkeys([*filter(allowed, found[row]), *fresh])][:each]
    return _by_factor(own, found)


def _kept(factors: Sequence[Factor], records: list[Any]) -> list[list[Levels]]:
    """Each persona's recorded combinations, where all their levels are still there."""
    indices = [{str(level): at for at, level in enumerate(factor.levels)} for factor in factors]

    def read(record: Any) -> list[Levels]:
        try:
            pairs = zip(factors, indices, strict=True)
            columns = [[index[name] for name in record[factor.name]] for factor, index in pairs]
            return list(zip(*columns, strict=True))
        except (KeyError, TypeError, ValueError):
            return []

    return [read(record) if record else [] for record in records]


def _by_factor(factors: Sequence[Factor], found: list[Any]) -> dict[str, np.ndarray]:
    cube = np.array(found, np.int32)
    return {factor.name: cube[:, :, at] for at, factor in enumerate(factors)}


def _strata(personas: Personas, names: Sequence[str]) -> list[int]:
    known = {name.casefold(): name for name in personas.frame.columns}
    if odd := [name for name in names if name.casefold() not in known]:
        raise InputError(
            f"the personas have no '{odd[0]}' to block by.", did_you_mean(odd[0], known.values())
        )
    if not names:
        return [0] * len(personas)
    columns = pl.struct(sorted({known[name.casefold()] for name in names}))
    return personas.frame.select(columns.rank("dense")).to_series().to_list()


def _random_orders(personas: Personas) -> Iterator[tuple[str, list[int]]]:
    """Each context's rows, in a random order that a larger sample continues.

    In a table's own order, neighbours may differ by design, as men and women do in turn. Blocks
    of them would then make the arms differ more than the standard errors allow for.
    """
    left = {name: row for row, name in enumerate(personas.ids)}
    for context, pool in personas.pools.items():
        names = (f"{context}:{name}" if context else name for name in pool.random_order())
        if rows := [left.pop(name) for name in names if name in left]:
            yield context, rows
    if left:
        yield "others", [left[name] for name in sorted(left, key=seed_of)]
