"""The types whose answer is one thing: a code, a number, a text or nothing."""

from collections.abc import Mapping
from math import ceil, floor
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints

from panelist.questionnaire.question import Question
from panelist.questionnaire.types.base import (
    MAX_NUMBER,
    OPTION_KEYS,
    ItemType,
    code_schema,
    figure,
)


class SingleChoice(ItemType):
    name = "choice"
    keys = OPTION_KEYS | {"no_answer", "other"}
    columns = ("score",)
    is_code = True

    def wanted(self, question: Question, as_json: bool, name: str = "number") -> str:
        return f"one of these {name}s"

    def schema(self, question: Question) -> dict[str, Any]:
        return code_schema(question)

    def annotation(self, question: Question) -> Any:
        return Literal[*dict(question.options)]

    def recoded(self, value: int, codes: Mapping[int, int]) -> int:
        return codes[value]

    def codes(self, value: int) -> tuple[int, ...]:
        return (value,)


class Rating(SingleChoice):
    name = "rating"
    keys = OPTION_KEYS | {"no_answer", "subscale", "reverse"}
    is_scored = True


class Number(ItemType):
    name = "number"
    keys = frozenset({"min", "max", "integer"})
    columns = ("answer_number",)

    def check(self, question: Question) -> None:
        super().check(question)
        low, high = self.bounds(question)
        if question.integer and ceil(low) > floor(high):
            raise ValueError(f"no whole number lies from {low} to {high}.", "Remove `integer`.")

    def bounds(self, question: Question) -> tuple[float, float]:
        low, high = question.min, question.max
        return -MAX_NUMBER if low is None else low, MAX_NUMBER if high is None else high

    def wanted(self, question: Question, as_json: bool, name: str = "number") -> str:
        low, high = (None if end is None else figure(end) for end in (question.min, question.max))
        span = f" of at least {low}" if low else f" of at most {high}" if high else ""
        span = f" from {low} to {high}" if low and high else span
        wanted = f"one {'whole ' * question.integer}number{span}"
        if as_json:
            return wanted
        point = "" if question.integer else ", and with a point before any decimals"
        return f"{wanted}, in digits, with no unit or thousands separator{point}"

    def schema(self, question: Question) -> dict[str, Any]:
        return {"type": "integer" if question.integer else "number"}

    def tokens(self, question: Question) -> tuple[int, int, int]:
        return 1, 4, 16

    def annotation(self, question: Question) -> Any:
        return amount(*self.bounds(question), question.integer)


class OpenText(ItemType):
    name = "text"
    columns = ("answer_text",)
    is_explained = False

    def wanted(self, question: Question, as_json: bool, name: str = "number") -> str:
        return "your own words, and no separate explanation"

    def schema(self, question: Question) -> dict[str, Any]:
        return {"type": "string"}

    def tokens(self, question: Question) -> tuple[int, int, int]:
        return 5, 80, 400

    def annotation(self, question: Question) -> Any:
        return Annotated[str, StringConstraints(strict=True, strip_whitespace=True, min_length=1)]


class DisplayedText(ItemType):
    name = "display"
    is_answered = False


def amount(low: float, high: float, integer: bool) -> Any:
    """The Pydantic type of a number within bounds."""

    def checked(number: float) -> float:
        if integer and not number.is_integer():
            raise ValueError("it is not whole")
        return number + 0.0  # Without the sign of -0.

    return Annotated[float, Field(strict=True, ge=low, le=high), AfterValidator(checked)]
