"""The types whose answer is one thing: a code, a number, a text or nothing."""

from collections.abc import Mapping

from panelist.questionnaire.types.base import OPTION_KEYS, ItemType


class Choice(ItemType):
    name = "choice"
    keys = OPTION_KEYS | {"no_answer", "other"}
    columns = ("score", "answer_label")
    is_code = True

    def recoded(self, value: int, codes: Mapping[int, int]) -> int:
        return codes[value]


class Rating(Choice):
    name = "rating"
    keys = OPTION_KEYS | {"no_answer", "subscale", "reverse"}
    is_scored = True


class Number(ItemType):
    name = "number"
    keys = frozenset({"min", "max", "integer"})
    columns = ("answer_number",)


class OpenText(ItemType):
    name = "text"
    columns = ("answer_text",)


class Display(ItemType):
    name = "display"
    is_answered = False
