"""YAML as researchers mean it, with a line number for every mistake.

Scalars follow YAML 1.2, so `no`, `on`, `007` and dates stay text. Tags are ignored: a file from a
stranger builds only lists, mappings and scalars.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from panelist.errors import InputError
from panelist.files.spec import InputErrors, explain
from panelist.files.text import MAX_BYTES, read_text

MAX_DEPTH = 32
MAX_VALUES = 500_000

Where = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)

_BLOCK = -1
_FIXES = {
    "\xa0": "There is a non-breaking space here or just above. Type a plain space instead.",
    "\t": "Indent with spaces, not tabs.",
    "```": "Remove the ``` lines.",
    "": "Check the indentation, and put quotes around text that holds ': ' or starts with a "
    "symbol such as {, [, * or %.",
}
_WORDS: dict[str, Any] = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)?\.[0-9]+|[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]{1,2})")


@dataclass(frozen=True)
class Document:
    """A file's values, and the line on which each one starts."""

    name: str
    data: Any
    lines: dict[Where, int] = field(default_factory=dict)

    def place(self, where: Sequence[str | int]) -> str:
        """`file, line N` for the value at `where`, or for the nearest one that holds it."""
        known = (tuple(where[:size]) for size in range(len(where), 0, -1))
        line = next((self.lines[key] for key in known if key in self.lines), None)
        return f"{self.name}, line {line}" if line else self.name

    def text_line(self, where: Where) -> int:
        """The line on which a text begins: for `key: |`, the one after the key."""
        return self.lines.get((*where, _BLOCK), self.lines.get(where, 1))

    def validate(self, model: type[Model], data: Any = None, at: Where = ()) -> Model:
        """Build `model` from the document, or from its part `at`, naming every mistake."""
        try:
            return model.model_validate(self.data if data is None else data)
        except ValidationError as error:
            problems = error.errors(include_url=False)
            # Pydantic also calls a list too short when its entries have failed.
            failed = {one["loc"][:end] for one in problems for end in range(len(one["loc"]))}
            raise InputErrors(
                explain(model, problem).at(self.place(at + problem["loc"]))
                for problem in problems
                if problem["type"] != "too_short" or problem["loc"] not in failed
            ) from None


def read_yaml(path: Path) -> Document:
    """Read a YAML or JSON file that holds one mapping."""
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    text = read_text(path)
    reader = _Reader(str(path), yaml.parse(text, loader))
    try:
        data = reader.document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        near = "\n".join(text.split("\n")[max(0, line - 2) : line])
        fix = next(fix for mark, fix in _FIXES.items() if mark in near)
        raise InputError(f"{error.problem}.", fix, place=f"{path}, line {line}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not YAML text: {error}", place=path) from None
    if not isinstance(data, dict):
        raise InputError(
            f"{path} must hold `key: value` lines, such as `name: my-study`.", place=path
        )
    return Document(str(path), data, reader.lines)


class _Reader:
    def __init__(self, name: str, events: Iterator[yaml.Event]) -> None:
        self.name, self.events = name, events
        self.lines: dict[Where, int] = {}
        self.anchors: dict[str | None, tuple[Any, int, int]] = {}
        # An alias counts as all that it stands for, or a small file could fill the memory.
        self.values = self.letters = 0

    def document(self) -> Any:
        found = [
            self.value(next(self.events), ())
            for event in self.events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        found = [data for data in found if data is not None]
        if len(found) > 1:
            raise InputError(
                f"{self.name} holds several documents.",
                "Remove the `---` between them.",
                place=self.name,
            )
        return found[0] if found else None

    def value(self, event: Any, where: Where) -> Any:
        line = self.lines.setdefault(where, event.start_mark.line + 1)
        values, letters = self.values, self.letters
        self.values += 1
        if len(where) > MAX_DEPTH:
            self.refuse(line, f"over the limit of {MAX_DEPTH} levels of nesting")
        if values > MAX_VALUES or letters > MAX_BYTES:
            self.refuse(
                line,
                f"over the limit of {MAX_VALUES:,} values or {MAX_BYTES:,} characters, with "
                "aliases written out. Move long lists to a table",
            )
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                self.refuse(line, f"*{event.anchor} names no anchor; quote it if it is text")
            data, values, letters = self.anchors[event.anchor]
            self.values, self.letters = self.values + values, self.letters + letters
            return data
        if isinstance(event, yaml.ScalarEvent):
            data = event.value if event.style or _is_level(where) else _scalar(event.value)
            self.letters += len(event.value)
            if event.style in ("|", ">"):
                self.lines[(*where, _BLOCK)] = event.start_mark.line + 2  # type: ignore[union-attr]
        elif isinstance(event, yaml.SequenceStartEvent):
            data = []
            before: Any = event
            while not isinstance(child := next(self.events), yaml.SequenceEndEvent):
                if _is_level((*where, 0)) and _is_one_number(before, before := child):
                    self.refuse(
                        line,
                        f"'{data[-1]},{before.value}' could be one level or two. Put quotes around "
                        "it, or a space after the comma",
                    )
                data.append(self.value(child, (*where, len(data))))
        else:
            data = self.mapping(where)
        if event.anchor:
            self.anchors[event.anchor] = (data, self.values - values, self.letters - letters)
        return data

    def mapping(self, where: Where) -> dict[str, Any]:
        data: dict[str, Any] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if not isinstance(event, yaml.ScalarEvent):
                self.refuse(line, "text that starts with {{ needs quotes around it")
            if event.value in data:
                self.refuse(line, f"'{event.value}' is given twice; remove or rename one")
            self.lines[(*where, event.value)] = line
            data[event.value] = self.value(next(self.events), (*where, event.value))
        return {**data.pop("<<"), **data} if isinstance(data.get("<<"), dict) else data

    def refuse(self, line: int, cause: str) -> NoReturn:
        raise InputError(f"{cause}.", place=f"{self.name}, line {line}")


def _is_level(where: Where) -> bool:
    """Whether it lies within a conjoint's levels, where 1.50 and true are shown as written."""
    return "items" in where and any(
        key == "items" and str(inner).lower() in ("attributes", "exclude")
        for key, inner in zip(where, where[2:-1], strict=False)
    )


def _is_one_number(one: Any, other: Any) -> bool:
    """Whether two entries of a list in brackets are written as one number is, like $1,500."""
    return (
        all(isinstance(event, yaml.ScalarEvent) and not event.style for event in (one, other))
        and one.end_mark.index + 1 == other.start_mark.index
        and one.value[-1:].isdigit()
        and bool(re.match(r"\d{3}(?!\d)", other.value))
    )


def _scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text


@dataclass(frozen=True)
class Inline:
    """A list or a table that `dump_yaml` writes in brackets."""

    value: list[Any] | dict[Any, Any]


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = "|" if "\n" in text else None if _scalar(text) is text else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def represent_inline(self, inline: Inline) -> yaml.Node:
        if isinstance(inline.value, dict):
            return self.represent_mapping("tag:yaml.org,2002:map", inline.value, flow_style=True)
        return self.represent_sequence("tag:yaml.org,2002:seq", inline.value, flow_style=True)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(Inline, _Dumper.represent_inline)


def dump_yaml(data: Any) -> str:
    """YAML that `read_yaml` reads back to the same values."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def as_written(value: Any) -> Any:
    """Python's values as a file would give them: lists, plain scalars, and text for keys.

    Frames and validated objects stay as they are.
    """
    if hasattr(value, "collect_schema"):  # A polars frame, which may be lazy.
        return value.lazy().collect()
    if isinstance(value, BaseModel) or is_frame(value):
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Mapping):
        keys = (str(key).lower() if isinstance(key, bool) else str(key) for key in value)
        return dict(zip(keys, map(as_written, value.values()), strict=True))
    if isinstance(value, set | frozenset):
        # A set's order differs between runs of Python, and an order can decide what is drawn.
        return sorted(map(as_written, value), key=str)
    for plain in ("to_list", "tolist"):  # Series, arrays and numpy's scalars.
        if hasattr(value, plain):
            return as_written(getattr(value, plain)())
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [as_written(inner) for inner in value]
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    return value if value is None or isinstance(value, int) else str(value)


def is_frame(value: Any) -> bool:
    """Whether it is a polars or a pandas frame, without importing either."""
    return hasattr(value, "columns") and hasattr(value, "shape")
