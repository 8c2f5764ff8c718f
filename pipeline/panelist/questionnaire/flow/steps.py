"""The steps of an instrument's `flow`: items, blocks, embedded data and ends."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from panelist.errors import did_you_mean, listed
from panelist.files.spec import Spec, Text

MAX_STEPS = 50_000
# What templates see already, or read as a word of their own language.
TEMPLATE_WORDS = frozenset(
    "answers persona factors self true false none True False None and or not in is if else".split()  # noqa: SIM905
)

Level = bool | int | float | str


def _field_name(name: str) -> str:
    if not name.isidentifier() or name in TEMPLATE_WORDS:
        raise ValueError(
            f"a template cannot print a field named '{name}'.",
            "Rename it, with letters, digits and _ only.",
        )
    return name


def _step(written: Any) -> Any:
    """The step that its keys make it, so that a mistake is told of that kind alone."""
    if isinstance(written, dict):
        keys = {str(key).lower() for key in written}
        kind = SetFields if "set" in keys else End if "end" in keys else Block
        return kind.model_validate(written)
    if isinstance(written, Block | SetFields | End):
        return written
    if not isinstance(written, str | int | float):
        raise ValueError("a step is an item's id, or has the key `items`, `set` or `end`.")
    return str(written).strip()


def _value(written: Any) -> Any:
    if isinstance(written, list | tuple):
        raise ValueError("a field has one value.", "To draw one, write {one_of: [a, b]}.")
    if isinstance(written, dict):
        return RandomValue.model_validate(written)
    return "" if written is None else written


class RandomValue(Spec):
    random: tuple[int, int] | None = None
    """The lowest and the highest whole number to draw from."""
    one_of: tuple[Level, ...] | None = Field(default=None, min_length=1)
    """The values to draw from. One that is listed twice is twice as likely."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.random is None) == (self.one_of is None):
            raise ValueError("give either `random: [lowest, highest]` or `one_of: [a, b]`.")
        if self.random and not -(10**15) <= self.random[0] <= self.random[1] <= 10**15:
            raise ValueError("`random` takes the lowest number first, and at most 15 digits.")
        return self

    @property
    def values(self) -> Sequence[Level]:
        return range(self.random[0], self.random[1] + 1) if self.random else self.one_of or ()


class _Conditional(Spec):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    condition: Text | None = Field(default=None, alias="if", min_length=1)
    """The step is taken only where this holds, as in `answers.age >= 18`."""


class SetFields(_Conditional):
    set: dict[
        Annotated[Text, AfterValidator(_field_name)],
        Annotated[Level | RandomValue, BeforeValidator(_value)],
    ] = Field(min_length=1)
    """Fields that later texts and conditions see: each a value, a template or a random draw."""


class End(_Conditional):
    end: Literal[True]
    """Ends the survey. The items that remain are `not_shown`."""


class Block(_Conditional):
    block: Text | None = Field(default=None, min_length=1)
    """The block's name. With `pick`, the data gets a column of this name."""
    items: "tuple[Step, ...]"
    """Item ids, blocks, `set`s and `end`s."""
    pick: int | None = Field(default=None, ge=1)
    """How many of `items` each respondent gets at random, beside those that are `fixed`."""
    even: bool = False
    """Whether `pick` gives each of `items` to equally many personas."""
    shuffle: bool = False
    """Whether `items` come in a random order."""
    fixed: tuple[Text, ...] = ()
    """The item ids and block names that keep their place, and that `pick` always shows."""

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        names = self.names
        if odd := [name for name in self.fixed if name not in names]:
            fix = did_you_mean(odd[0], names)
            raise ValueError(f"`fixed` lists '{odd[0]}', which is not among the `items`.", fix)
        if self.fixed and not (self.shuffle or self.pick):
            raise ValueError("`fixed` needs `shuffle: true` or `pick`.", "Add one, or remove it.")
        if self.even and not self.pick:
            raise ValueError("`even` needs `pick`.", "Add `pick: 1`, or remove it.")
        if self.pick and self.pick > len(self.free):
            raise ValueError(f"`pick` is {self.pick}, with only {len(self.free)} to pick from.")
        if (self.pick or self.fixed) and (twice := _twice(names)):
            raise ValueError(f"two of the block's `items` are called '{twice}'.", "Rename one.")
        return self

    @property
    def names(self) -> list[str]:
        """What each of `items` is called: its id, its block's name, or else its number."""
        return [
            step if isinstance(step, str) else getattr(step, "block", None) or str(number)
            for number, step in enumerate(self.items, 1)
        ]

    @property
    def free(self) -> list[int]:
        """The indices of the `items` that are left to chance."""
        return [index for index, name in enumerate(self.names) if name not in self.fixed]


Step = Annotated[str | Block | SetFields | End, BeforeValidator(_step)]
Block.model_rebuild()
Flow = tuple[Step, ...]


def every_step(flow: Sequence[Step]) -> Iterator[Step]:
    """The steps as they are written, each block before what it holds."""
    for step in flow:
        yield step
        if isinstance(step, Block):
            yield from every_step(step.items)


def _twice(names: Sequence[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def check_flow(flow: Flow, ids: Sequence[str]) -> None:
    """Raise `ValueError(problem, fix)` unless each item stands in it, and no column twice."""
    steps = list(every_step(flow))
    if len(steps) > MAX_STEPS:
        raise ValueError(f"`flow` has {len(steps):,} steps; the limit is {MAX_STEPS:,}.")
    named, known = [step for step in steps if isinstance(step, str)], set(ids)
    if odd := [name for name in named if name not in known]:
        raise ValueError(f"`flow` lists '{odd[0]}', which is no item.", did_you_mean(odd[0], ids))
    for inner in (flow, *(step.items for step in steps if isinstance(step, Block))):
        if twice := _twice([step for step in inner if isinstance(step, str)]):
            raise ValueError(
                f"`flow` lists the item '{twice}' twice in one list.",
                "An item is asked once. To ask it again, give the copy its own id.",
            )
    if absent := known.difference(named):
        missing = listed(name for name in ids if name in absent)
        raise ValueError(f"`flow` leaves out {missing}.", "List every item.")
    fields = {name for step in steps if isinstance(step, SetFields) for name in step.set}
    # A block that stands in several branches is one draw.
    picks = {(s.block, s.pick, *s.names): s.block for s in steps if isinstance(s, Block) and s.pick}
    if twice := _twice([*filter(None, picks.values()), *fields]):
        raise ValueError(
            f"a block with `pick` is called '{twice}', and so is a field or another such block.",
            "Rename the block: its name becomes a column of the data.",
        )
