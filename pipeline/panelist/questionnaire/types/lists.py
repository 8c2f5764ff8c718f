"""The types whose answer names several options."""

from collections.abc import Mapping

from panelist.questionnaire.types.base import OPTION_KEYS, ItemType


class Multi(ItemType):
    name = "multi"
    keys = OPTION_KEYS | {"no_answer", "other", "exclusive", "min", "max"}
    columns = ("answer_codes",)

    def recoded(self, value: tuple[int, ...], codes: Mapping[int, int]) -> tuple[int, ...]:
        return tuple(sorted(codes[code] for code in value))


class Ranking(ItemType):
    name = "ranking"
    keys = OPTION_KEYS | {"other", "max"}
    columns = ("answer_codes",)

    def recoded(self, value: tuple[int, ...], codes: Mapping[int, int]) -> tuple[int, ...]:
        return tuple(codes[code] for code in value)


class Allocation(ItemType):
    name = "allocation"
    keys = OPTION_KEYS | {"other", "total", "integer"}
    columns = ("answer_codes", "answer_amounts")

    def recoded(self, value: dict[int, float], codes: Mapping[int, int]) -> dict[int, float]:
        return dict(sorted((codes[code], amount) for code, amount in value.items()))
