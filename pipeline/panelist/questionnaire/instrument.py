"""A questionnaire: its items, their response options and its scoring key."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict, Unpack

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from panelist.errors import InputError
from panelist.files.bundled import Library
from panelist.files.spec import Spec, Text
from panelist.files.tables.read import TableSource, as_table
from panelist.files.text import normalise, words
from panelist.files.yaml_file import Document, Where, as_written, dump_yaml, is_frame, read_yaml
from panelist.questionnaire import conjoint, no_answer
from panelist.questionnaire.flow.recorded import FlowDraws, is_wide
from panelist.questionnaire.flow.steps import Flow, Level, Step, check_flow
from panelist.questionnaire.item import Codes, Item, Options, as_scale, rows_of
from panelist.questionnaire.item_table import read_item_table
from panelist.questionnaire.question import MAX_ITEMS, Question

__all__ = ["Instrument", "Item", "from_mapping"]

# What is said of one wording, and so does not pass to another.
_TERMS = ("title", "citation", "licence", "redistribute")


def _with_rows(items: Any) -> Any:
    is_list = isinstance(items, list | tuple)
    return [row for written in items for row in rows_of(written)] if is_list else items


def _is_on_scale(item: Item) -> bool:
    return item.kind.is_scored or (conjoint.conjoint_of(item) or item).rated


class InstrumentKeys(TypedDict, total=False):
    """The keywords of `Instrument`, for editors."""

    name: str
    title: str
    extends: "str | Path | Instrument"
    instructions: str
    options: Mapping[int, str]
    items: Sequence[Mapping[str, Any] | Item] | TableSource
    flow: Sequence[Mapping[str, Any] | Step] | None
    no_answer: Sequence[int] | None
    allow_gaps: bool
    total: bool
    hide_ids: bool
    citation: str
    licence: str
    redistribute: bool
    provenance: dict[str, Any] | None


class Instrument(Spec):
    """A questionnaire: its instructions, items, response options and scoring.

    Make one from the same keys as an instrument's file has, as in `Instrument(name="calm",
    options={1: "Never", 2: "Often"}, items=[{"id": "Q1", "text": "I felt calm."}])`. `items` may
    also be a polars or pandas frame with a row for each item. To read an existing questionnaire,
    use `Instrument.load`.
    """

    name: Text = Field(min_length=1)
    """The name in the data's `instrument` column."""
    title: Text = ""
    """The full name, for reports."""
    instructions: Text = ""
    """What respondents read before the items."""
    options: Annotated[Options, AfterValidator(as_scale)] = Field(
        default_factory=dict, exclude_if=lambda options: not options
    )
    """Each code and its label. Leave the label empty for a point that has none."""
    items: Annotated[
        tuple[Item, ...], Field(min_length=1, max_length=MAX_ITEMS), BeforeValidator(_with_rows)
    ]
    """The items in their standard order, or the name of a table with one item a row."""
    flow: Flow | None = Field(default=None, exclude_if=lambda flow: flow is None)
    """The order of the items, in blocks, with branches and draws. Every item stands in it."""
    no_answer: Codes = None
    """The codes among `options` that get no score. `[]` says that every option is a scale point."""
    allow_gaps: bool = False
    """Whether codes may skip numbers, as in 0, 50, 100."""
    total: bool = Field(default=True, exclude_if=lambda total: total)
    """Whether ratings without a `subscale` are summed. If not, each is a score of its own."""
    hide_ids: bool = Field(default=False, exclude_if=lambda hidden: not hidden)
    """Whether prompts number the items Q1, Q2, …, so that an id such as `fake_3` tells nothing."""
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

    @field_validator("items")
    @classmethod
    def _with_questions(cls, items: tuple[Item, ...]) -> tuple[Item, ...]:
        found: list[Item] = []
        for item in items:
            found += conjoint.with_questions([item])
            if len(found) > MAX_ITEMS:
                raise ValueError(f"with the conjoints' tasks, there are over {MAX_ITEMS:,} items.")
        return tuple(found)

    @field_validator("flow")
    @classmethod
    def _with_blocks(cls, flow: Flow | None, info: ValidationInfo) -> Flow | None:
        return flow and conjoint.with_blocks(flow, info.data.get("items", ()))

    @field_serializer("items", mode="wrap")
    def _written_items(self, items: tuple[Item, ...], dump: SerializerFunctionWrapHandler) -> Any:
        return dump(conjoint.written_items(items))

    @field_serializer("flow", mode="wrap")
    def _written_flow(self, flow: Flow | None, dump: SerializerFunctionWrapHandler) -> Any:
        return dump(flow and conjoint.written_flow(flow, self.items))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        ids = Counter(item.id.casefold() for item in (*self.items, *self.conjoints))
        if twice := [item.id for item in self.items if ids[item.id.casefold()] > 1]:
            raise ValueError(f"the item id '{twice[0]}' is used twice.", "Give each item its own.")
        keys = {name: normalise(name).strip(".,;:") for name in self.subscales}
        spellings = {key: name for name, key in keys.items()}
        if odd := [name for name in self.subscales if spellings[keys[name]] != name]:
            other = spellings[keys[odd[0]]]
            raise ValueError(f"the subscale is spelt both '{odd[0]}' and '{other}'.", "Choose one.")
        for item in self.items:
            self._check_item(item)
        if not self.answered:
            raise ValueError("every item is a `display`.", "Add one that takes an answer.")
        if self.no_answer:
            self._check_codes(self.options, self.no_answer)
        return self

    @model_validator(mode="after")
    def _whole_flow(self) -> Self:
        if self.flow is not None:
            check_flow(self.flow, self.ids)
            ids = {name.casefold() for name in self.ids}
            if both := [name for name in self.recorded if name.casefold() in ids]:
                raise ValueError(
                    f"'{both[0]}' names an item, and a draw that becomes a column.",
                    "Rename the block or the field.",
                )
        return self

    @property
    def recorded(self) -> dict[str, Sequence[Level]]:
        """The columns that the flow's draws add, with their levels (none where too many)."""
        return FlowDraws(self.flow).recorded if self.flow else {}

    @property
    def wide_draws(self) -> set[str]:
        """The `recorded` columns that have too many levels to be conditions."""
        return {name for name, levels in self.recorded.items() if is_wide(levels)}

    def _check_item(self, item: Item) -> None:
        options, unscored = self.options_of(item), self.no_answer_of(item)
        if item.kind.has_options and not options:
            fix = "Add them to the item or the instrument, as in {1: Never, 2: Often}."
            raise ValueError(f"`options` is missing, which {item.id} needs.", fix)
        if _is_on_scale(item):
            self._check_codes(options, unscored)
        for key in ("no_answer", "other", "exclusive", "fixed", "options_if"):
            if odd := [code for code in getattr(item, key) or () if code not in options]:
                problem = f"{item.id}: `{key}` lists {odd[0]}, which is no option."
                raise ValueError(problem, "Add the option.")
        if not item.kind.is_code:
            try:
                item.kind.check(self.question(item))
            except ValueError as error:
                raise ValueError(f"{item.id}: {error.args[0]}", *error.args[1:]) from None

    def _check_codes(self, options: dict[int, str], unscored: tuple[int, ...]) -> None:
        if odd := [code for code in unscored if code not in options]:
            raise ValueError(f"`no_answer` lists {odd[0]}, which is no option.", "Add the option.")
        codes = [code for code in options if code not in unscored]
        if len(codes) < 2:
            raise ValueError("a scale needs at least two options beside those in `no_answer`.")
        # Every point is listed where a gap in the scale is itself an option.
        gaps = codes[-1] - codes[0] + 1 - sum(codes[0] <= code <= codes[-1] for code in options)
        if gaps and not self.allow_gaps:
            raise ValueError(
                f"the option codes {codes} skip numbers.",
                'List every point of the scale, with an empty label ("") where it has none. List '
                'the code of an option such as "Don\'t know" in `no_answer`. For a scale such as '
                "0, 50, 100, set `allow_gaps: true`.",
            )

    @property
    def scale(self) -> dict[int, str]:
        """The instrument's options that get a score."""
        return {c: label for c, label in self.options.items() if c not in (self.no_answer or ())}

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(item.id for item in self.items)

    @property
    def ratings(self) -> tuple[Item, ...]:
        """The items that count towards scores."""
        return tuple(item for item in self.items if item.kind.is_scored)

    @property
    def answered(self) -> tuple[Item, ...]:
        """The items that take an answer, and so have rows: all but those only displayed."""
        return tuple(item for item in self.items if item.kind.is_answered)

    @property
    def conjoints(self) -> tuple[Item, ...]:
        """The conjoint items as they were written. `items` has their questions in their place."""
        return conjoint.written_items(filter(conjoint.conjoint_of, self.items))

    @property
    def subscales(self) -> dict[str, tuple[str, ...]]:
        """Which items make up each score? This dict has the item ids of each subscale.

        The subscales are in the order in which they first appear among the items.
        """
        found: dict[str, list[str]] = {}
        for item in self.ratings:
            found.setdefault(self.subscale_of(item), []).append(item.id)
        return {name: tuple(ids) for name, ids in found.items()}

    @property
    def mixed_ranges(self) -> dict[str, list[tuple[int, int]]]:
        """The subscales that get no total as their items differ in range, with those ranges."""
        found: dict[str, set[tuple[int, int]]] = {}
        for item in self.ratings:
            codes = self.scale_of(item)
            found.setdefault(self.subscale_of(item), set()).add((min(codes), max(codes)))
        return {name: sorted(ranges) for name, ranges in found.items() if len(ranges) > 1}

    @property
    def digest(self) -> str:
        """A hash of the content, the same however the file was written."""
        data = self.model_dump(mode="json", exclude_defaults=True)
        for item, keys in zip(conjoint.written_items(self.items), data["items"], strict=True):
            if item.attributes:
                keys["attributes"] = [(n, [*own.items()]) for n, own in item.attributes.items()]
            if item.options and not item.kind.is_scored:
                # Their order is content too, and sorted keys would lose it.
                keys["options"] = list(item.options.items())
        content = json.dumps(data, sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()

    def of_types(self, types: Collection[str]) -> list[Item]:
        """The items of these types. A conjoint's are left out: no two respondents share one."""
        return [i for i in self.items if i.type in types and not conjoint.conjoint_of(i)]

    def only(self, ids: Collection[str]) -> Self:
        """The key of some items, as their answers are analysed: without flow or export names."""
        kept, plain = set(ids), {"condition": None, "options_if": None, "export": None}
        items = tuple(item.model_copy(update=plain) for item in self.items if item.id in kept)
        return self.model_copy(update={"items": items, "flow": None})

    def subscale_of(self, item: Item) -> str:
        """A rating's subscale. Items of other types count towards none."""
        return item.subscale or (self.name if self.total else item.id)

    def options_of(self, item: Item) -> dict[int, str]:
        """Every option that a respondent sees."""
        return item.options or (self.options if item.kind.has_options else {})

    def no_answer_of(self, item: Item) -> tuple[int, ...]:
        """The codes that get no score. An item with its own options has its own."""
        shared = item.no_answer is None and self.options_of(item) == self.options
        return (
            self.no_answer if shared and "no_answer" in item.kind.keys else item.no_answer
        ) or ()

    def question(self, item: Item) -> Question:
        """The item as shown with its own id, and all its options in their standard order."""
        options = self.options_of(item)
        return item.question(item.id, (*options.items(),), [*options], self.no_answer_of(item))

    def scale_of(self, item: Item) -> dict[int, str]:
        """The options that get a score."""
        options, unscored = self.options_of(item), self.no_answer_of(item)
        return {c: t for c, t in options.items() if c not in unscored} if unscored else options

    def keying(self, item: Item) -> tuple[int, int]:
        """(offset, sign) such that keyed score = offset + sign × score."""
        codes = self.scale_of(item)
        return (min(codes) + max(codes), -1) if item.reverse else (0, 1)

    def save(self, path: str | Path) -> None:
        """Write the instrument to the file `path`, as JSON if it ends in .json, or else as YAML."""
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
        """Read a questionnaire, and return it as an `Instrument`.

        `source` is the name of a bundled instrument, such as "gad7", or the path of a YAML file, a
        JSON file or a table of items. A relative path starts from `folder`. Leave out `library`,
        with which a study keeps track of the files that it reads.
        """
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
    table: dict[str, Any] = {}
    if parent := own.pop("extends", None):
        try:
            parent = parent if isinstance(parent, Instrument) else str(parent)
            parent = Instrument.load(parent, folder, library)
        except RecursionError:
            raise InputError("`extends` leads back to this file.", place=document.name) from None
        base = parent.model_dump(exclude_defaults=True)
    if isinstance(own.get("items"), str):
        path = library.file(folder / own.pop("items"))
        table = {"name": path.stem} | read_item_table(as_table(path), Item, "options" in own | base)
    elif is_frame(own.get("items")):
        frame = as_table(own.pop("items"), "the items")
        table = read_item_table(frame, Item, "options" in own | base)
    keys = base | table | own
    if "options" in table | own and "no_answer" not in table | own:
        keys.pop("no_answer", None)
    found = _by_row(document, own.get("items"), (*at, "items")).validate(Instrument, keys, at)
    _require_no_answer(found, document.name)
    if parent and not _wording(found) <= _wording(parent):
        unset = {key: Instrument.model_fields[key].default for key in _TERMS if key not in own}
        return found.model_copy(update=unset)
    return found


def _by_row(document: Document, items: Any, at: Where) -> Document:
    """The document with a matrix's line for each of its rows, so that later items keep theirs."""
    entries = items if isinstance(items, list) else []
    rows = [entry.get("rows") if isinstance(entry, dict) else None for entry in entries]
    if not any(rows):
        return document
    sizes = [len(own) if isinstance(own, dict | list) else 1 for own in rows]
    starts = [0, *accumulate(sizes)]
    lines, depth = {}, len(at)
    for where, line in document.lines.items():
        if where[:depth] != at or len(where) == depth:
            lines[where] = line
        elif isinstance(entry := where[depth], int) and "rows" not in where:
            for row in range(starts[entry], starts[entry + 1]):
                lines[(*at, row, *where[depth + 1 :])] = line
    return Document(document.name, document.data, lines)


def _wording(instrument: Instrument) -> set[str]:
    """Every text that respondents read. An item without wording stands as its id."""
    texts = {instrument.instructions, *instrument.options.values()}
    for item in instrument.items:
        texts |= {item.text or item.id, item.stem, *(item.options or {}).values()}
    return {words(text) for text in texts} - {""}


def _require_no_answer(instrument: Instrument, place: str) -> None:
    """An option that seems to be no answer is scored only on its author's word.

    Stored datasets do not come this way, so one that scored such an option still opens.
    """
    scales = {
        (*instrument.scale_of(item).items(), instrument.no_answer_of(item)): item
        for item in filter(_is_on_scale, reversed(instrument.items))
        if item.no_answer != ()
        and (instrument.no_answer != () or instrument.options_of(item) != instrument.options)
    }
    for item in scales.values():
        options = instrument.scale_of(item)
        if codes := sorted(
            map(int, {*no_answer.by_label(options), *no_answer.by_code([*options])})
        ):
            named = ", ".join(f"{code} = {options[code]}".removesuffix(" = ") for code in codes)
            codes = sorted([*codes, *instrument.no_answer_of(item)])
            raise InputError(
                f"{item.id} has an option that seems to be no point of its scale: {named}.",
                f"To give it no score, put `no_answer: {codes}` beside the options (in a table, a "
                f"no_answer column with {'; '.join(map(str, codes))}). If it is a point, put "
                "`no_answer: []` (in a table, none).",
                place=place,
            )
