"""Factors: each prints as its level's text and is stored by its level's name."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import polars as pl

from panelist.design.columns import column_of
from panelist.errors import InputError, did_you_mean, listed
from panelist.files.template_limits import printed
from panelist.files.templates import Template, Templates
from panelist.files.yaml_file import Document, Where


@dataclass(frozen=True)
class Lookup:
    """A text that differs by persona attributes or other factors, named in `by`."""

    by: tuple[str, ...]
    table: dict[str, Any]
    place: str


@dataclass(frozen=True)
class Factor:
    name: str
    levels: pl.Series
    texts: tuple[str | Template | Lookup, ...]

    @cached_property
    def numbers(self) -> list[float | None]:
        """Each level as a number, from its name or its text. Where they disagree, it has none."""
        pairs = zip(self.levels, self.texts, strict=True)
        found = [{_number(level), _number(text)} - {None} for level, text in pairs]
        return [numbers.pop() if len(numbers) == 1 else None for numbers in found]

    @cached_property
    def names(self) -> list[set[object]]:
        """What each level equals in a template: its name, also as text or as a number."""
        pairs = zip(self.levels, self.numbers, strict=True)
        return [{level, str(level), _number(level), number} - {None} for level, number in pairs]

    @cached_property
    def all_names(self) -> frozenset[object]:
        return frozenset().union(*self.names)


class FactorLevel:
    """A factor in a template. It prints as its text, and equals its level's name."""

    def __init__(self, factor: Factor, index: int, level: Any, variables: dict[str, Any]) -> None:
        self.level = level
        self._source, self._variables, self._name = factor.texts[index], variables, factor.name
        self._factor, self._index, self._printing = factor, index, False

    def __str__(self) -> str:
        source: Any = self._source
        if isinstance(source, Lookup):
            source = self._look_up(source)
        if isinstance(source, str):
            return printed(source)
        if self._printing:
            raise ValueError(f"the text of '{self._name}' prints itself; use {self._name}.level")
        self._printing = True
        try:
            return source.render(self._variables)
        finally:
            self._printing = False

    def _look_up(self, lookup: Lookup) -> Any:
        found: Any = lookup.table
        for name in lookup.by:
            if isinstance(found, dict):
                other = self._variables.get(name)
                key = str(
                    other.level
                    if isinstance(other, FactorLevel)
                    else self._variables["persona"][name]
                )
                if key not in found:
                    raise InputError(
                        f"'{self.level}' has no text for {name} '{key}'.",
                        f"Add one. {did_you_mean(key, found)}",
                        place=lookup.place,
                    )
                found = found[key]
        return found

    def __eq__(self, other: object) -> bool:
        factor = self._factor
        if isinstance(other, FactorLevel):
            return bool(factor.names[self._index] & other._factor.names[other._index])
        # Such a comparison is false in every cell, which would pass for a condition not met.
        if not isinstance(other, Hashable) or other not in factor.all_names:
            raise ValueError(
                f"'{self._name}' is compared with {repr(other)[:60]}, which is none of its levels "
                f"({listed(list(map(str, factor.levels)))}). If that is meant, compare "
                f"{self._name}.level"
            )
        return other in factor.names[self._index]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.level)

    def __bool__(self) -> bool:
        return bool(self.level) if isinstance(self.level, int | float) else bool(str(self))

    def __repr__(self) -> str:
        return repr(self.level)

    def __float__(self) -> float:
        if isinstance(self.level, bool):
            return float(self.level)
        if _number(self.level) is not None:
            # Not a ValueError, which a filter would take for "no number".
            raise ArithmeticError(
                f"'{self._name}' is {self.level} by its name and {self} by its text; write "
                f"{self._name}.level|float or {self._name}|string|float"
            )
        return float(str(self))


class _Numeric(FactorLevel):
    """A level that is also a number, for filters, arithmetic and comparison."""

    number: float

    def __new__(cls, *_: Any, number: float) -> Self:
        self = super().__new__(cls, number)  # type: ignore[call-arg]
        self.number = number
        return self

    def __init__(self, *arguments: Any, number: float) -> None:
        super().__init__(*arguments)

    def __float__(self) -> float:
        return float(self.number)


class _Whole(_Numeric, int): ...


class _Decimal(_Numeric, float): ...


def level_in(factor: Factor, index: int, level: Any, variables: dict[str, Any]) -> FactorLevel:
    """One of a factor's levels, as a template sees it."""
    if (number := factor.numbers[index]) is None:
        return FactorLevel(factor, index, level, variables)
    kind = _Whole if isinstance(number, int) else _Decimal
    return kind(factor, index, level, variables, number=number)


def _number(written: Any) -> float | None:
    text = str(written) if isinstance(written, str | int | float) else ""
    if not re.fullmatch(r"[-+]?(\d{1,30}(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?", text):
        return None
    return int(number) if (number := Decimal(text)) == int(number) else float(number)


def read_factor(document: Document, name: str, written: Any, templates: Templates) -> Factor:
    at: Where = ("factors", name)
    if not re.fullmatch(r"[^\W\d]\w*", name) or name == "persona":
        raise InputError(
            f"a template cannot print a factor named '{name}'.",
            "Rename it, with letters, digits and _ only.",
            place=document.place(at),
        )
    if not isinstance(written, list | dict) or not written:
        raise InputError(
            f"give '{name}' its levels, as [a, b] or as `level: text` lines.",
            place=document.place(at),
        )
    levels = list(written)
    if any(level is None or isinstance(level, list | dict) for level in levels):
        raise InputError(
            f"the levels of '{name}' must be plain names. For `level: text` lines, leave out the "
            "dashes.",
            place=document.place(at),
        )
    if len(set(map(str, levels))) < len(levels):
        raise InputError(f"'{name}' lists a level twice.", "Remove one.", place=document.place(at))

    def text(value: Any, where: Where, depth: int = 0) -> Any:
        if isinstance(value, dict) and depth:
            return {key: text(inner, (*where, key), depth - 1) for key, inner in value.items()}
        if isinstance(value, dict) and value.get("by") and len(where) == len(at) + 1:
            by = tuple(map(str, value["by"] if isinstance(value["by"], list) else [value["by"]]))
            table = {key: inner for key, inner in value.items() if key != "by"}
            return Lookup(by, text(table, where, len(by)), document.place(where))
        if isinstance(value, list | dict):
            raise InputError(
                "a level's text is one string, or a table that names what it differs by, as in "
                "{by: [valence], positive: …, negative: …}.",
                place=document.place(where),
            )
        if value is None:
            raise InputError(
                f"'{where[-1]}' has no text.",
                'Write "" for none; inside { }, put quotes around text that holds a comma.',
                place=document.place(where),
            )
        if "{" not in str(value):
            return str(value).strip()
        return templates.inline(value, document.name, document.text_line(where))

    if isinstance(written, list):
        return Factor(name, column_of(name, levels), tuple(map(str, levels)))
    texts = tuple(text(value, (*at, level)) for level, value in written.items())
    return Factor(name, column_of(name, levels), texts)
