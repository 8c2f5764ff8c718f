"""Answers and fields as conditions and piped texts see them."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import jinja2
from jinja2.runtime import Context

from panelist.files.sandbox import ByName
from panelist.questionnaire.flow.references import ANSWERS
from panelist.questionnaire.flow.steps import Level
from panelist.questionnaire.question import Value

_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,20})?")


class Nothing(jinja2.ChainableUndefined):
    """The answer to an item that was not shown. It equals, contains and prints nothing.

    It is neither above nor below any number, and so is whatever is reckoned from it.
    """

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return False

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return 0

    def _never(self, _: object) -> bool:
        return False

    def _nothing(self, *_: object) -> "Nothing":
        return NOTHING

    def _no_number(self) -> Any:
        # `int` and `float` give their default for this error, and not for Jinja's own.
        raise TypeError("there is no answer")

    __lt__ = __le__ = __gt__ = __ge__ = _never  # type: ignore[assignment]
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _nothing  # type: ignore[assignment]
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = _nothing  # type: ignore[assignment]
    __mod__ = __rmod__ = __pow__ = __rpow__ = __pos__ = __neg__ = _nothing  # type: ignore[assignment]
    __abs__ = __round__ = __call__ = _nothing  # type: ignore[assignment]
    __int__ = __float__ = _no_number


class _Unset(Nothing):
    """A field that is empty, or that the respondent's path has not set."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return other is self or other == ""

    __hash__ = Nothing.__hash__


NOTHING, UNSET = Nothing(), _Unset()


class _Labelled:
    """Prints as its `label`, and equals that or its `code`. `text` has an Other's words."""

    code: float
    label: str
    text: str

    def __str__(self) -> str:
        return self.label

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return other == self.label
        return self.code == (other.code if isinstance(other, _Labelled) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __contains__(self, other: object) -> bool:
        return self == other

    def __hash__(self) -> int:
        return hash(self.code)

    def named(self, code: float, label: str, text: str = "") -> Self:
        self.code, self.label, self.text = code, label or str(code), text
        return self


class _LabelledInt(_Labelled, int): ...


class _LabelledFloat(_Labelled, float): ...


class _OffScale(_Labelled, Nothing):
    """A `no_answer` option: the 99 of "Don't know" is not above 3."""

    def __bool__(self) -> bool:
        return True


class _Selected(tuple[Any, ...]):
    """The options of a multi or a ranking."""

    text = ""

    def __str__(self) -> str:
        return ", ".join(map(str, self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and list(self) == list(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, rank: Any) -> Any:
        beyond = isinstance(rank, int) and not -len(self) <= rank < len(self)
        return NOTHING if beyond else super().__getitem__(rank)

    __hash__ = tuple.__hash__


class _Amounts(dict[Any, float]):
    """An allocation's amounts by option."""

    def __str__(self) -> str:
        return ", ".join(f"{option}: {amount}" for option, amount in self.items())

    def __missing__(self, code: object) -> Nothing:
        return NOTHING


def _plain(number: float) -> float:
    return int(number) if number == int(number) else number


def _one_line(text: str | None) -> str:
    """A model's words must not pass for lines of the page that quotes them."""
    return " ".join((text or "").split())


def as_answer(
    value: Value, labels: Mapping[int, str], no_answer: tuple[int, ...], specified: str | None
) -> Any:
    """`labels` are the item's options as the respondent saw them, by their own codes."""
    words = _one_line(specified)

    def option(code: int) -> _Labelled:
        one = _OffScale() if code in no_answer else _LabelledInt(code)
        return one.named(code, labels[code], words)

    if isinstance(value, str):
        return _one_line(value)
    if isinstance(value, dict):
        return _Amounts({option(code): _plain(amount) for code, amount in value.items()})
    if isinstance(value, tuple):
        selected = _Selected(map(option, value))
        selected.text = words
        return selected
    return option(int(value)) if labels else _plain(value)


def as_field(value: Level) -> Any:
    """A field whose text is a number is that number too."""
    if isinstance(value, bool):
        return value
    if not _NUMBER.fullmatch(text := str(value)):
        return UNSET if value == "" else value
    if "." in text:
        return _LabelledFloat(text).named(float(text), text)
    return _LabelledInt(text).named(int(text), text)


class Unknown(NamedTuple):
    """An answer or a field that cannot be read: it is lost with `status`, or else yet to come."""

    status: str | None
    was_shown: bool = False


class EarlierAnswers(ByName):
    """`answers` in a template. It notes each `Unknown` that is looked up, and gives nothing."""

    def __init__(self, values: dict[str, Any], missed: list[Unknown]) -> None:
        self._values, self._missed = values, missed

    def __getitem__(self, item: object) -> Any:
        value = self._values.get(str(item), NOTHING)
        if type(value) is not Unknown:
            return value
        self._missed.append(value)
        return _SHOWN if value.was_shown else NOTHING


_SHOWN = Nothing()


def _is_answered(value: Any) -> bool:
    return isinstance(value, _OffScale) or not isinstance(value, jinja2.Undefined)


@jinja2.pass_context
def _is_shown(context: Context, value: Any) -> bool:
    if value is _SHOWN:
        # That it was shown is known without its answer.
        context[ANSWERS]._missed.pop()
    return value is _SHOWN or _is_answered(value)


TESTS = {"answered": _is_answered, "shown": _is_shown}
