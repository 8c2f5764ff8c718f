"""Who answers: personas written inline, read from a table, or crossed and sampled."""

import math
import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, count
from pathlib import Path
from typing import Any, Self

import orjson
import polars as pl
from pydantic import Field, model_validator

from panelist.design.columns import column_of
from panelist.design.limits import MAX_PERSONAS, Workload
from panelist.design.personas.population import counted, in_proportion
from panelist.errors import InputError, did_you_mean
from panelist.files.bundled import Library
from panelist.files.hashing import digest, seed_of, uniform
from panelist.files.spec import Spec, Text, stray_key
from panelist.files.tables.cells import typed
from panelist.files.tables.columns import find_column
from panelist.files.tables.read import Table, as_table
from panelist.files.yaml_file import Document, is_frame, read_yaml
from panelist.stats.arrays import Floats

_AT = ("personas",)
_FRAME = "the frame of personas"


class PersonaSource(Spec):
    file: Text | None = None
    """A CSV, JSONL, Excel or Parquet table with one persona a row, or a bundled name."""
    columns: list[Text] | dict[str, Text] | None = None
    """The file's columns to keep, or `attribute: column` to keep and rename them."""
    count: Text | None = None
    """The file's column of people or weights. `sample` then draws rows in proportion to it."""
    cross: dict[str, list[Any]] | None = None
    """Each attribute's values. Every combination is a persona."""
    attributes: dict[str, list[Any] | dict[str, float]] | None = None
    """Attributes to draw independently, each a list, `value: weight`, or `{min: 18, max: 80}`."""
    sample: int | None = Field(None, gt=0, le=MAX_PERSONAS)
    """How many personas to draw. Raising it keeps those already drawn."""
    seed: int | None = None
    """The seed of the draw; the study's where left out."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.file, self.cross, self.attributes))) != 1:
            raise ValueError("give exactly one of `file`, `cross` and `attributes`.")
        if self.attributes and not self.sample:
            raise ValueError("say how many to draw, as in `sample: 200`, or use `cross`.")
        if (self.columns or self.count) and not self.file:
            raise ValueError(f"`{'columns' if self.columns else 'count'}` needs a `file`.")
        if self.count and not self.sample:
            raise ValueError(
                "say how many to draw, as in `sample: 1000`.",
                f"To ask every row once, replace `count` by the study's `weights: {self.count}`.",
            )
        for name, values in (self.cross or self.attributes or {}).items():
            if not values:
                raise ValueError(f"'{name}' has no values.", "List some, or remove it.")
            if self.cross and len(set(map(str, values))) < len(values):
                raise ValueError(f"'{name}' lists a value twice.", "Remove one.")
            if isinstance(values, dict) and set(values) == {"min", "max"}:
                if values["min"] > values["max"] or any(end % 1 for end in values.values()):
                    raise ValueError(f"'{name}' needs whole numbers, with min up to max.")
            elif isinstance(values, dict) and (
                min(values.values()) < 0 or not sum(values.values())
            ):
                raise ValueError(f"the weights of '{name}' must be positive.")
        return self


@dataclass(frozen=True)
class Personas:
    """`frame` has one plain column per attribute; those in `nested` hold lists as JSON.

    `notes` say what was odd about their file. `pools` are what they were taken from, by context.
    """

    frame: pl.DataFrame
    ids: list[str]
    nested: frozenset[str]
    place: Callable[[int], str]
    notes: tuple[str, ...] = ()
    pools: dict[str, "Pool"] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    def stored(self, index: int) -> dict[str, Any]:
        """A persona's attributes as the data holds them."""
        return self.frame.row(index, named=True) if self.frame.width else {}

    def attributes(self, index: int) -> dict[str, Any]:
        """A persona's attributes as a template sees them. An empty one is absent."""
        return usable(self.stored(index), self.nested)

    def subset(self, rows: list[int]) -> "Personas":
        frame = self.frame[rows] if self.frame.width else self.frame
        ids = [self.ids[row] for row in rows]
        return replace(self, frame=frame, ids=ids, place=lambda index: self.place(rows[index]))


@dataclass(frozen=True)
class Pool:
    """All the `rows` of a source. A sample takes `size` of them.

    With `counts` it takes them with replacement, in proportion to those. A source that
    `is_drawn` has made its rows at random.
    """

    rows: Personas
    seed: int
    size: int | None = None
    file: str = ""
    counts: Floats | None = None
    is_drawn: bool = False

    @cached_property
    def ranked(self) -> list[int]:
        """The rows in the order in which a fresh sample takes them."""
        ids = self.rows.ids
        return sorted(range(len(ids)), key=lambda row: seed_of(self.seed, ids[row]))

    @cached_property
    def _in_proportion(self) -> tuple[list[int], list[str]]:
        assert self.counts is not None
        return in_proportion(self.rows.ids, self.counts, self.size or 0, self.seed)

    def drawn(self) -> list[str]:
        is_sample = self.size and self.counts is None
        return [self.rows.ids[row] for row in self.ranked[: self.size]] if is_sample else []

    def random_order(self) -> list[str]:
        """The ids, in an order that is the same however many are sampled."""
        if self.counts is not None:
            return self._in_proportion[1]
        return self.rows.ids if self.is_drawn else [self.rows.ids[row] for row in self.ranked]

    def personas(self) -> Personas:
        if self.counts is not None:
            rows, ids = self._in_proportion
            order = sorted(range(len(rows)), key=rows.__getitem__)
            taken = replace(self.rows.subset(sorted(rows)), ids=[ids[draw] for draw in order])
        else:
            taken = self.rows.subset(sorted(self.ranked[: self.size])) if self.size else self.rows
        return replace(taken, pools={"": self})


def usable(row: dict[str, Any], nested: frozenset[str]) -> dict[str, Any]:
    return {
        name: orjson.loads(value) if name in nested else _whole(value)
        for name, value in row.items()
        if value is not None and value != "" and value == value
    }


def _whole(value: Any) -> Any:
    """A spreadsheet's 25.0 is the age 25."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def read_personas(
    document: Document, written: Any, seed: int, folder: Path, library: Library, load: Workload
) -> Personas:
    """The personas that a study's `personas` key describes."""
    if written is None:
        return Personas(pl.DataFrame(), ["none"], frozenset(), lambda _: "the only respondent")
    if isinstance(written, list):
        return Pool(_inline(document, written), seed).personas()
    if not isinstance(written, dict):
        written = {"file": written}
    elif not {key.lower() for key in written} & set(PersonaSource.model_fields) and all(
        isinstance(values, list) for values in written.values()
    ):
        written = {"cross": written}
    frame = written["file"] if is_frame(written.get("file")) else None
    named = written if frame is None else written | {"file": _FRAME}
    source = document.validate(PersonaSource, named, _AT)
    seed = seed if source.seed is None else source.seed
    place = document.place(_AT)
    if source.file:
        # Rows that a sample leaves out are asked nothing.
        each = Workload(load.study) if source.sample else load
        if source.count:
            given = library.locate("personas", source.file, folder) if frame is None else frame
            table, counts = counted(as_table(given, _FRAME), source.count, source.columns)
            load.check(source.sample or 0, table.frame.width)
            cells = _from_table(table, source, each)
            return Pool(cells, seed, source.sample, Path(source.file).name, counts).personas()
        if frame is None:
            path = library.locate("personas", source.file, folder)
            personas = _from_file(path, source, library, seed, each)
        else:
            personas = _from_table(as_table(frame, _FRAME), source, each)
        if (source.sample or 0) > len(personas):
            raise InputError(
                f"cannot sample {source.sample:,} of {len(personas):,}.",
                "Lower `sample`.",
                place=place,
            )
        if personas.pools and not source.sample:
            return personas
        return Pool(personas, seed, source.sample, Path(source.file).name).personas()
    if source.cross:
        columns = _cross(source.cross, source.sample, seed, place, load)
    else:
        rows = range(source.sample or 0)
        load.check(len(rows), len(source.attributes or {}))
        columns = {
            name: [_draw(values, uniform(seed, name, row)) for row in rows]
            for name, values in (source.attributes or {}).items()
        }
    made = _assemble(columns, lambda index: f"{place}, persona {index + 1}")
    return Pool(made, seed, is_drawn=bool(source.sample)).personas()


def _inline(document: Document, rows: list[Any]) -> Personas:
    if not rows:
        raise InputError("list at least one persona, or remove the key.", place=document.place(_AT))
    rows = [row if isinstance(row, dict) else {"persona": row} for row in rows]
    names = dict.fromkeys(name for row in rows for name in row)
    for index, row in enumerate(rows):
        if stray := [name for name, value in row.items() if value is None and " " in name]:
            raise stray_key(stray[0]).at(document.place((*_AT, index)))
    columns = {name: [row.get(name) for row in rows] for name in names}
    return _assemble(columns, lambda i: f"persona {i + 1} ({document.place((*_AT, i))})")


def _from_file(
    path: Path, source: PersonaSource, library: Library, seed: int, load: Workload
) -> Personas:
    if path.suffix.lower() in (".yaml", ".yml"):
        document = read_yaml(path)
        if isinstance(written := document.data.get("personas"), list | dict) and (
            "file" not in written
        ):
            return read_personas(document, written, seed, path.parent, library, load)
        raise InputError(
            f"{path} must list, cross or sample personas under `personas:`.", place=path
        )
    return _from_table(as_table(path), source, load)


def _from_table(table: Table, source: PersonaSource, load: Workload) -> Personas:
    wanted = source.columns or table.frame.columns
    names = wanted if isinstance(wanted, dict) else {name: name for name in wanted}
    for column in set(names.values()) - set(table.frame.columns):
        raise InputError(
            f"{table.name} has no column '{column}'.",
            did_you_mean(column, table.frame.columns),
            place=table.name,
        )
    if not 0 < table.frame.height <= MAX_PERSONAS:
        raise InputError(
            f"{table.name} has {table.frame.height:,} personas; a study takes 1 to "
            f"{MAX_PERSONAS:,}.",
            place=table.name,
        )
    load.check(table.frame.height)
    if _heads_with_units(table.frame):
        raise InputError(
            f"{table.place(0)} seems to give units or labels, not a persona.",
            "Remove the row, or if it is a persona, move it further down.",
        )
    columns = {name: table.frame[column].to_list() for name, column in names.items()}
    return replace(_assemble(columns, table.place), notes=table.notes)


def _heads_with_units(frame: pl.DataFrame) -> bool:
    """Whether the first row has no number, a word such as "years" over numbers, and a gap."""
    first, rest = frame.row(0), frame[1:]
    if rest.height < 2 or any(re.search(r"\d", str(cell)) for cell in first):
        return False
    pairs = list(zip(first, rest, strict=True))
    over_numbers = any(
        isinstance(cell, str) and typed(column).dtype.is_numeric() for cell, column in pairs
    )
    return over_numbers and any(
        str(cell)[0] in "([" if cell else not column.has_nulls() for cell, column in pairs
    )


def _cross(
    values: dict[str, list[Any]], sample: int | None, seed: int, place: str, load: Workload
) -> dict[str, list[Any]]:
    total = math.prod(map(len, values.values()))
    if sample and sample > total:
        raise InputError(
            f"the attributes cross to {total:,} personas.", "Lower `sample`.", place=place
        )
    load.check(sample or total, len(values))
    chosen = dict.fromkeys(() if sample else range(total))
    for draw in count():
        if len(chosen) == (sample or total):
            break
        chosen[int("".join(digest(seed, draw, half) for half in "ab"), 16) % total] = None
    columns, stride = {}, total
    for name, levels in values.items():
        stride //= len(levels)
        columns[name] = [levels[index // stride % len(levels)] for index in chosen]
    return columns


def _draw(values: list[Any] | dict[str, float], quantile: float) -> Any:
    if isinstance(values, list):
        return values[int(quantile * len(values))]
    if set(values) == {"min", "max"}:
        return int(values["min"]) + int(quantile * (values["max"] - values["min"] + 1))
    edges = list(accumulate(values.values()))
    return list(values)[bisect(edges, quantile * edges[-1])]


def _assemble(columns: dict[str, list[Any]], place: Callable[[int], str]) -> Personas:
    size = len(next(iter(columns.values()), [None]))
    id_name = find_column(columns, "persona_id", "id", key=str.casefold)
    given = columns.pop(id_name) if id_name else [None] * size
    nested = frozenset(
        name for name, values in columns.items() if any(isinstance(v, list | dict) for v in values)
    )
    for name in nested:
        columns[name] = [
            None if value is None else orjson.dumps(value).decode() for value in columns[name]
        ]
    frame = pl.DataFrame([column_of(name, values) for name, values in columns.items()])
    rows = frame.iter_rows(named=True) if frame.width else [{}] * size
    seen: Counter[str] = Counter()
    ids = []
    for index, (own, row) in enumerate(zip(given, rows, strict=True)):
        if own is None or own == "":
            values = sorted((name.casefold(), str(v)) for name, v in usable(row, nested).items())
            name = digest(values)[:12]
        elif seen[name := str(_whole(own))]:
            raise InputError(
                f"the id '{name}' is used twice.", "Give each its own.", place=place(index)
            )
        seen[name] += 1
        ids.append(name if seen[name] == 1 else f"{name}-{seen[name]}")
    return Personas(frame, ids, nested, place)
