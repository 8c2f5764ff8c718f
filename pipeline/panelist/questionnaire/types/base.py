"""What every type of item says of itself."""

from collections.abc import Mapping
from typing import Any, ClassVar

from panelist.questionnaire.question import Question

OPTION_KEYS = frozenset({"options", "shuffle", "fixed", "pick", "options_if"})


class ItemType:
    """All that differs between types. Its wording and schema are part of a call's identity.

    keys         the keys of an item that it takes, beside those that every item does
    columns      the columns of `answers` that hold its value
    is_scored    whether it counts towards a subscale
    is_code      whether its value is one option's code
    is_answered  whether it has an answer, and so a row
    """

    name: ClassVar[str]
    keys: ClassVar[frozenset[str]] = frozenset()
    columns: ClassVar[tuple[str, ...]] = ()
    is_scored: ClassVar[bool] = False
    is_code: ClassVar[bool] = False
    is_answered: ClassVar[bool] = True

    @property
    def has_options(self) -> bool:
        return "options" in self.keys

    def check(self, question: Question) -> None:
        """Raise `ValueError(problem, fix)` where no answer could keep to the item's limits."""
        if None not in (question.min, question.max) and question.min > question.max:  # type: ignore[operator]
            raise ValueError(f"`min` is {question.min}, above `max`, {question.max}.", "Swap them.")

    def recoded(self, value: Any, codes: Mapping[int, int]) -> Any:
        """A value with each code replaced by the one that `codes` gives for it."""
        return value
