"""A questionnaire: its items, their response options and its scoring key."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict, Unpack

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from panelist.errors import InputError
from panelist.files.bundled import Library
from panelist.files.spec import Spec, Text
from panelist.files.tables.read import TableSource, as_table
from panelist.files.text import normalise
from panelist.files.yaml_file import Document, Where, as_written, dump_yaml, is_frame, read_yaml
from panelist.questionnaire.item_table import read_item_table
from panelist.questionnaire.question import MAX_ITEMS, MAX_OPTIONS


def _blank_labels(options: Any) -> Any:
    if isinstance(options, list):
        raise ValueError("give each option its code, as in {1: Never, 2: Sometimes, 3: Often}.")
    if isinstance(options, dict):
        return {code: "" if label is None else label for code, label in options.items()}
    return options


def _ordered(options: dict[int, str]) -> dict[int, str]:
    if len(options) < 2:
        raise ValueError("a scale needs at least two options.")
    if len(options) > MAX_OPTIONS:
        raise ValueError(f"the scale has {len(options):,} options; the limit is {MAX_OPTIONS:,}.")
    labels = Counter(label.casefold() for label in options.values() if label)
    if twice := [label for label, count in labels.items() if count > 1]:
        raise ValueError(f"two options have the label '{twice[0]}'.", "Give each its own.")
    return dict(sorted(options.items()))


def _plain_id(text: str) -> str:
    if not re.fullmatch(r"\w([\w.-]{0,62}\w)?", text):
        raise ValueError(f"'{text}' cannot be an item id.", "Use letters, digits and _, as in Q1.")
    return text


Options = Annotated[
    dict[Annotated[int, Field(ge=-10_000, le=10_000)], Text],
    BeforeValidator(_blank_labels),
    AfterValidator(_ordered),
]


class Item(Spec):
    id: Annotated[Text, AfterValidator(_plain_id)]
    """The item's name in prompts and in the data, such as Q1."""
    text: Text = ""
    """The wording. A scoring key alone may leave it out, but then cannot be asked."""
    subscale: Text | None = None
    """The score that the item counts towards; the instrument's name where left out."""
    reverse: bool = False
    """Whether a high answer means a low score."""
    options: Options | None = None
    """This item's own options, where they differ from the instrument's."""


class InstrumentKeys(TypedDict, total=False):
    """The keywords of `Instrument`, for editors."""

    name: str
    title: str
    extends: "str | Path | Instrument"
    instructions: str
    options: Mapping[int, str]
    items: Sequence[Mapping[str, Any] | Item] | TableSource
    allow_gaps: bool
    citation: str
    licence: str
    redistribute: bool
    provenance: dict[str, Any] | None


class Instrument(Spec):
    name: Text = Field(min_length=1)
    """The name in the data's `instrument` column."""
    title: Text = ""
    """The full name, for reports."""
    instructions: Text = ""
    """What respondents read before the items."""
    options: Options
    """Each code and its label. Leave the label empty for a point that has none."""
    items: tuple[Item, ...] = Field(min_length=1, max_length=MAX_ITEMS)
    """The items in their standard order, or the name of a table with one item a row."""
    allow_gaps: bool = False
    """Whether codes may skip numbers, as in 0, 50, 100."""
    citation: Text = ""
    """The source to cite."""
    licence: Text = ""
    """The terms of the wording."""
    redistribute: bool = False
    """Whether a release may include the wording."""
    provenance: dict[str, Any] | None = None
    """How a model wrote the items, where one did."""

    def __init__(self, /, **keys: Unpack[InstrumentKeys]) -> None:
        """The keywords are those of an instrument's file. `items` also takes a frame."""
        document = Document("the instrument", as_written(keys))
        self.__setstate__(from_mapping(document, document.data, Path(), Library()).__getstate__())

    # As for its RootModel, this tells Pydantic that validation need not call __init__.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        ids = Counter(item.id.casefold() for item in self.items)
        if twice := [item.id for item in self.items if ids[item.id.casefold()] > 1]:
            raise ValueError(f"the item id '{twice[0]}' is used twice.", "Give each item its own.")
        keys = {name: normalise(name).strip(".,;:") for name in self.subscales}
        spellings = {key: name for name, key in keys.items()}
        if odd := [name for name in self.subscales if spellings[keys[name]] != name]:
            other = spellings[keys[odd[0]]]
            raise ValueError(f"the subscale is spelt both '{odd[0]}' and '{other}'.", "Choose one.")
        for item in self.items:
            codes = list(self.options_of(item))
            if not self.allow_gaps and codes[-1] - codes[0] + 1 != len(codes):
                raise ValueError(
                    f"the option codes {codes} skip numbers.",
                    'List every point of the scale, with an empty label ("") where it has none, '
                    "or set `allow_gaps: true`.",
                )
        return self

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(item.id for item in self.items)

    @property
    def subscales(self) -> dict[str, tuple[str, ...]]:
        """Each subscale's item ids, in the order in which the subscales first appear."""
        found: dict[str, list[str]] = {}
        for item in self.items:
            found.setdefault(self.subscale_of(item), []).append(item.id)
        return {name: tuple(ids) for name, ids in found.items()}

    @property
    def digest(self) -> str:
        """A hash of the content, the same however the file was written."""
        content = json.dumps(self.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()

    def subscale_of(self, item: Item) -> str:
        return item.subscale or self.name

    def options_of(self, item: Item) -> dict[int, str]:
        return item.options or self.options

    def keying(self, item: Item) -> tuple[int, int]:
        """(offset, sign) such that keyed score = offset + sign × score."""
        codes = self.options_of(item)
        return (min(codes) + max(codes), -1) if item.reverse else (0, 1)

    def save(self, path: str | Path) -> None:
        """Write the instrument as JSON or YAML, by the file's ending."""
        data = self.model_dump(exclude_defaults=True)
        data["items"] = list(data["items"])
        as_json = Path(path).suffix.lower() == ".json"
        text = json.dumps(data, indent=1, ensure_ascii=False) if as_json else dump_yaml(data)
        Path(path).write_text(text, encoding="utf-8")

    @classmethod
    def load(
        cls,
        source: "str | Path | Instrument",
        folder: Path = Path(),
        library: Library | None = None,
    ) -> "Instrument":
        """A bundled instrument by name, or a YAML, JSON or table file."""
        if isinstance(source, Instrument):
            return source
        library = library or Library()
        path = library.locate("instruments", source, folder)
        if path.suffix.lower() in (".yaml", ".yml", ".json"):
            document = read_yaml(path)
        else:
            document = Document(str(path), {"items": path.name})
        return from_mapping(document, {"name": path.stem} | document.data, path.parent, library)


def from_mapping(
    document: Document, data: dict[str, Any], folder: Path, library: Library, at: Where = ()
) -> Instrument:
    """The instrument written at `at` in a document, with its `extends` and item table read."""
    own = {key.lower(): value for key, value in data.items()}
    base: dict[str, Any] = {}
    if parent := own.pop("extends", None):
        try:
            parent = parent if isinstance(parent, Instrument) else str(parent)
            base = Instrument.load(parent, folder, library).model_dump(exclude_defaults=True)
        except RecursionError:
            raise InputError("`extends` leads back to this file.", place=document.name) from None
    if isinstance(own.get("items"), str):
        path = library.file(folder / own.pop("items"))
        base |= {"name": path.stem} | read_item_table(as_table(path), Item, "options" in own | base)
    elif is_frame(own.get("items")):
        table = as_table(own.pop("items"), "the items")
        base |= read_item_table(table, Item, "options" in own | base)
    return document.validate(Instrument, base | own, at)
