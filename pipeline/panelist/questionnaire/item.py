"""One item of a questionnaire, and a matrix of them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationInfo,
    field_validator,
    model_validator,
)

from panelist.files.spec import Spec, Text
from panelist.questionnaire.export_names import ExportNames
from panelist.questionnaire.question import MAX_OPTIONS, Question
from panelist.questionnaire.types import CONJOINT, RATING, TYPES, conjoint
from panelist.questionnaire.types.base import ItemType


def _blank_labels(options: Any) -> Any:
    if isinstance(options, list):
        raise ValueError("give each option its code, as in {1: Never, 2: Sometimes, 3: Often}.")
    if isinstance(options, dict):
        return {code: "" if label is None else label for code, label in options.items()}
    return options


def _distinct(options: dict[int, str]) -> dict[int, str]:
    if len(options) > MAX_OPTIONS:
        raise ValueError(f"the scale has {len(options):,} options; the limit is {MAX_OPTIONS:,}.")
    labels = Counter(label.casefold() for label in options.values() if label)
    if twice := [label for label, count in labels.items() if count > 1]:
        raise ValueError(f"two options have the label '{twice[0]}'.", "Give each its own.")
    return options


def as_scale(options: dict[int, str]) -> dict[int, str]:
    if len(options) == 1:
        raise ValueError("a scale needs at least two options.")
    return dict(sorted(options.items()))


def _plain_id(text: str) -> str:
    if not re.fullmatch(r"\w([\w.-]{0,62}\w)?", text):
        raise ValueError(f"'{text}' cannot be an item id.", "Use letters, digits and _, as in Q1.")
    return text


Options = Annotated[
    dict[Annotated[int, Field(ge=-10_000, le=10_000)], Text],
    BeforeValidator(_blank_labels),
    AfterValidator(_distinct),
]
# An instrument that does not use a key is stored as format 1 stores it.
IF_SET = Field(exclude_if=lambda value: value is None or value is False or value == "")
Codes = Annotated[
    tuple[int, ...] | None,
    BeforeValidator(lambda codes: [codes] if isinstance(codes, int | str) else codes),
    AfterValidator(lambda codes: codes and tuple(sorted(set(codes)))),
    IF_SET,
]
Limit = Annotated[
    Annotated[FiniteFloat, AfterValidator(lambda x: int(x) if x.is_integer() else x)] | None, IF_SET
]
_OWN_KEYS = sorted(frozenset().union(*(kind.keys for kind in TYPES.values())))


class Item(Spec):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    id: Annotated[Text, AfterValidator(_plain_id)]
    """The item's name in prompts and in the data, such as Q1."""
    type: Annotated[
        Literal[*TYPES],  # type: ignore[valid-type]
        BeforeValidator(lambda name: name.strip().lower() if isinstance(name, str) else name),
        Field(exclude_if=lambda name: name == RATING.name),
    ] = RATING.name
    """What kind of answer it takes. A `display` is only shown, and takes none."""
    text: Text = ""
    """The wording. A scoring key alone may leave it out, but then cannot be asked."""
    stem: Annotated[Text, IF_SET] = ""
    """Lead text that neighbouring items share, as the rows of a matrix do. It is shown once."""
    subscale: Text | None = None
    """The score that a rating counts towards; the instrument's name where left out."""
    reverse: bool = False
    """Whether a high answer means a low score."""
    options: Options | None = None
    """This item's own options, where they differ from the instrument's."""
    no_answer: Codes = None
    """The codes of this item's options that get no score, such as that of "Don't know"."""
    min: Limit = None
    """The lowest `number`, or the fewest options that a `multi` takes (1 where left out)."""
    max: Limit = None
    """The highest `number`, the most options of a `multi`, or how many a `ranking` ranks."""
    integer: Annotated[bool, IF_SET] = False
    """Whether a `number`, or each amount of an `allocation`, must be whole."""
    total: Limit = None
    """What the amounts of an `allocation` must add up to."""
    other: Codes = None
    """The codes of options with "please specify". The words go to `answer_text`."""
    exclusive: Codes = None
    """The codes of a `multi`'s options that stand alone, such as that of "None of these"."""
    attributes: Annotated[conjoint.Attributes | None, IF_SET] = None
    """A `conjoint`'s attributes, each with a list of levels, or with `level: weight` pairs."""
    profiles: Annotated[Annotated[int, Field(ge=1, le=conjoint.MAX_PROFILES)] | None, IF_SET] = None
    """How many profiles each task of a `conjoint` shows; 2 where left out."""
    tasks: Annotated[Annotated[int, Field(ge=1, le=conjoint.MAX_TASKS)] | None, IF_SET] = None
    """How many tasks of a `conjoint` each respondent gets; 1 where left out."""
    exclude: Annotated[conjoint.Exclusions | None, IF_SET] = None
    """The combinations that no profile has, each as in `{Job: Doctor, Degree: [None, School]}`."""
    rated: Annotated[bool, IF_SET] = False
    """Whether each profile of a `conjoint` is rated on the `options`, and not chosen."""
    profile_label: Annotated[conjoint.Line | None, IF_SET] = None
    """What a `conjoint` calls its profiles, before their number; Profile where left out."""
    condition: Annotated[Text | None, IF_SET, Field(alias="if")] = None
    """The item is shown only where this holds, as in `answers.mode == 1`."""
    shuffle: Annotated[bool, IF_SET] = False
    """Whether each respondent sees the options in a random order."""
    fixed: Codes = None
    """The codes of options that keep their place."""
    pick: Annotated[Annotated[int, Field(ge=1)] | None, IF_SET] = None
    """How many of the options each respondent sees, drawn at random."""
    options_if: Annotated[dict[int, Text] | None, IF_SET] = None
    """`code: condition` shows an option only where the condition holds."""
    export: Annotated[ExportNames | None, IF_SET] = None
    """Where `import` finds this item in a survey tool's export, if not under its id and codes."""

    @field_validator("options")
    @classmethod
    def _in_order(cls, options: dict[int, str] | None, info: ValidationInfo) -> Any:
        if options == {}:
            raise ValueError("there are no options.", "List them, as in {1: Yes, 2: No}.")
        return as_scale(options) if options and info.data.get("type") == RATING.name else options

    @model_validator(mode="after")
    def _fits_type(self) -> Self:
        for key in _OWN_KEYS:
            value = getattr(self, key)
            if key not in self.kind.keys and value not in (None, ()) and value is not False:
                takers = ", ".join(kind.name for kind in TYPES.values() if key in kind.keys)
                raise ValueError(
                    f"{self.id} is of `type: {self.type}`, which takes no `{key}`.",
                    f"Remove it, or give the item a type that does: {takers}.",
                )
        return self

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        if self.kind is not CONJOINT:
            return self
        if not self.attributes:
            fix = "Add them, as in `attributes: {Price: [Low, High]}`."
            raise ValueError(f"`attributes` is missing, which {self.id} needs.", fix)
        if (self.options or self.no_answer) and not self.rated:
            raise ValueError(
                f"{self.id} is a choice among its profiles, so it has no options of its own.",
                "To have each profile rated on them, add `rated: true`. To call the profiles "
                "something else, use `profile_label`.",
            )
        conjoint.check_exclusions(self.attributes, self.exclude or ())
        return self

    @property
    def kind(self) -> ItemType:
        return TYPES[self.type]

    @property
    def wording(self) -> str:
        """The text after its stem, without which a matrix's row says little."""
        return f"{self.stem} {self.text}".strip()

    def question(
        self,
        name: str,
        options: tuple[tuple[int, str], ...],
        codes: Sequence[int],
        no_answer: tuple[int, ...],
    ) -> Question:
        """The item under the id `name`, with `options` as shown. `codes` are their own codes."""
        if self.kind.is_scored and not no_answer:
            return Question(name, self.text, options, stem=self.stem)
        shown = {own: code for own, (code, _) in zip(codes, options, strict=True)}
        unscored, other, exclusive = (
            tuple(sorted(shown[code] for code in listed or () if code in shown))
            for listed in (no_answer, self.other, self.exclusive)
        )
        return Question(
            name, self.text, options, unscored, self.type, self.min, self.max, self.integer,
            self.total, other, exclusive, self.stem,
        )  # fmt: skip


def rows_of(written: Any) -> list[Any]:
    """The items that one entry of `items` stands for: a matrix's rows, or else itself."""
    keys = {str(k).lower(): v for k, v in written.items()} if isinstance(written, dict) else {}
    if "rows" not in keys:
        return [written]
    rows, name = keys.pop("rows"), keys.pop("id", None)
    if isinstance(rows, list) and name:
        rows = {f"{name}_{number}": row for number, row in enumerate(rows, 1)}
    if not rows or not isinstance(rows, dict):
        raise ValueError(
            "a matrix needs `rows`, each with an id.",
            "Write `rows: {Q1: Buses, Q2: Trains}`, or give the matrix an `id` beside a list.",
        )
    if stem := keys.pop("text", None):
        keys["stem"] = f"{keys['stem']}\n{stem}" if keys.get("stem") else stem
    return [
        keys | {"id": key} | (row if isinstance(row, dict) else {"text": row})
        for key, row in rows.items()
    ]
