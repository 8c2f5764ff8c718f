"""What every type of item says of itself."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, ClassVar

from pydantic import TypeAdapter, ValidationError

from panelist.questionnaire.question import Question

OPTION_KEYS = frozenset({"options", "shuffle", "fixed", "pick", "options_if"})
# Past this, a float no longer holds every whole number.
MAX_NUMBER = 1e15


class ItemType:
    """All that differs between types. Its wording and schema are part of a call's identity.

    keys          the keys of an item that it takes, beside those that every item does
    columns       the columns of `answers` that hold its value
    is_scored     whether it counts towards a subscale
    is_code       whether its value is one option's code
    is_answered   whether it has an answer, and so a row
    is_explained  whether an explanation is asked for beside the answer
    """

    name: ClassVar[str]
    keys: ClassVar[frozenset[str]] = frozenset()
    columns: ClassVar[tuple[str, ...]] = ()
    is_scored: ClassVar[bool] = False
    is_code: ClassVar[bool] = False
    is_answered: ClassVar[bool] = True
    is_explained: ClassVar[bool] = True

    @property
    def has_options(self) -> bool:
        return "options" in self.keys

    def check(self, question: Question) -> None:
        """Raise `ValueError(problem, fix)` where no answer could keep to the item's limits."""
        low, high = question.min, question.max
        if low is not None and high is not None and low > high:
            raise ValueError(f"`min` is {low}, above `max`, {high}.", "Swap them.")

    def wanted(self, question: Question, as_json: bool, name: str = "number") -> str:
        """What the prompt asks for, as it follows "Answer this item with".

        `name` is what the reply gives for an option.
        """
        raise NotImplementedError

    def schema(self, question: Question) -> dict[str, Any]:
        """The value's JSON schema. It has no bounds, which not every strict mode takes."""
        raise NotImplementedError

    def tokens(self, question: Question) -> tuple[int, int, int]:
        """The tokens that it takes beyond one code: when terse, when wordy, and at most."""
        return 0, 0, 0

    def annotation(self, question: Question) -> Any:
        """The Pydantic type of a valid value."""
        raise NotImplementedError

    def validator(self, question: Question) -> Callable[[Any], Any]:
        """Gives a valid value in its stored form, and None for any other."""
        codes = tuple((code, "") for code, _ in sorted(question.options))
        return _validator(self, question._replace(id="", text="", options=codes, stem="", lead=""))

    def recoded(self, value: Any, codes: Mapping[int, int]) -> Any:
        """A value with each code replaced by the one that `codes` gives for it."""
        return value

    def codes(self, value: Any) -> tuple[int, ...]:
        """The options that a value chooses."""
        return ()

    def cells(self, value: Any) -> tuple[Any, ...]:
        """A value as its `columns` hold it."""
        return (value,)


@lru_cache(4096)
def _validator(kind: ItemType, limits: Question) -> Callable[[Any], Any]:
    validate = TypeAdapter(kind.annotation(limits)).validate_python

    def valid(value: Any) -> Any:
        try:
            return validate(value)
        except ValidationError:
            return None

    return valid


def code_schema(question: Question) -> dict[str, Any]:
    return {"type": "integer", "enum": [code for code, _ in question.options]}


def figure(number: float) -> str:
    """A number as a prompt shows it: with no exponent, separator or needless decimals."""
    return f"{number:.10f}".rstrip("0").rstrip(".") if abs(number) < 1e5 else f"{number:.15g}"
