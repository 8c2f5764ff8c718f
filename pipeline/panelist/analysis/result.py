"""What every analysis returns."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, TypeVar, overload

import numpy as np
import polars as pl


@dataclass(frozen=True, kw_only=True)
class Result:
    """One finding. Its fields are the keys of `analyze --json`; `repr=False` hides one there.

    A number that the data cannot support is None, and `warnings` says why.
    """

    # The titles of tables that are too long for a terminal.
    saved_only: ClassVar[tuple[str, ...]] = ()

    group: dict[str, Any] = field(default_factory=dict)
    n: int
    warnings: tuple[str, ...] = ()

    def summary(self) -> str:
        """The finding in a sentence or two, without the group's name."""
        raise NotImplementedError

    def tables(self) -> dict[str, pl.DataFrame]:
        """The figures by title. Results of one kind share columns, so their tables stack."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        return plain(self)


R = TypeVar("R", bound=Result, covariant=True)


class Results(Sequence[R]):
    """An analysis's results, one per group or per group and subscale."""

    def __init__(self, results: Sequence[R] | Iterator[R]) -> None:
        self._results = tuple(results)

    @overload
    def __getitem__(self, index: int) -> R: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[R]: ...
    def __getitem__(self, index: int | slice) -> R | Sequence[R]:
        return self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return "\n".join(line for result in self for line in describe(result))

    def to_dicts(self) -> list[dict[str, Any]]:
        return [result.to_dict() for result in self]

    def tables(self) -> dict[str, pl.DataFrame]:
        """Every result's tables, stacked by title, after a column for each part of the group."""
        stacks: dict[str, list[tuple[dict[str, Any], pl.DataFrame]]] = {}
        for result in self:
            for title, table in result.tables().items():
                stacks.setdefault(title, []).append((result.group, table))
        return {title: _stacked(parts) for title, parts in stacks.items()}


def _stacked(parts: Sequence[tuple[dict[str, Any], pl.DataFrame]]) -> pl.DataFrame:
    whole = pl.concat([table for _, table in parts], how="diagonal_relaxed")
    names = dict.fromkeys(name for group, _ in parts for name in group if name not in whole)
    owners = np.repeat(np.arange(len(parts)), [table.height for _, table in parts])
    labels = [
        pl.Series(name, [group.get(name) for group, _ in parts], strict=False).gather(owners)
        for name in names
    ]
    return pl.DataFrame([*labels, *whole]).fill_nan(None)


def tables_of(rows: Mapping[str, list[dict[str, Any]]], **labels: Any) -> dict[str, pl.DataFrame]:
    """A table for each title that has rows, with `labels` as its first columns."""
    return {
        title: pl.DataFrame([labels | row for row in own], infer_schema_length=None)
        for title, own in rows.items()
        if own
    }


def labelled(tables: Mapping[str, pl.DataFrame], **labels: str) -> dict[str, pl.DataFrame]:
    """The tables, with `labels` as their first columns."""
    first = [pl.lit(value).alias(name) for name, value in labels.items()]
    return {title: table.select(*first, pl.all()) for title, table in tables.items()}


def with_interval(value: float | None, interval: tuple[float, float] | None) -> str:
    return f"{value:.2f}" + (" [{:.2f}, {:.2f}]".format(*interval) if interval else "")


def group_name(group: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in group.items())


def describe(result: Result) -> list[str]:
    """A result's summary and its warnings, a line each."""
    name = group_name(result.group)
    return [
        f"{name}: {result.summary()}" if name else result.summary(),
        *(f"  Warning: {warning}" for warning in result.warnings),
    ]


def plain(value: Any) -> Any:
    """`value` as what JSON can hold. NaN and infinity become None."""
    if isinstance(value, pl.DataFrame):
        return plain(value.to_dicts())
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in fields(value) if f.repr}
    if isinstance(value, Mapping):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
