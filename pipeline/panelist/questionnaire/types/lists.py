"""The types whose answer names several options.

A flow may show fewer options than an item has, so each limit yields to the options shown.
"""

from collections.abc import Mapping
from math import fsum, isclose
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from panelist.questionnaire.question import Question
from panelist.questionnaire.types.base import OPTION_KEYS, ItemType, code_schema, figure
from panelist.questionnaire.types.single import amount


class _Codes(ItemType):
    columns = ("answer_codes",)

    def check(self, question: Question) -> None:
        super().check(question)
        size = len(question.options)
        for key, least in (("min", 0), ("max", 1)):
            count = getattr(question, key)
            if count is not None and count not in range(least, size + 1):
                raise ValueError(
                    f"`{key}` is {count}, and counts options, of which there are {size}.",
                    f"Give a whole number from {least} to {size}.",
                )

    def schema(self, question: Question) -> dict[str, Any]:
        return {"type": "array", "items": code_schema(question)}

    def tokens(self, question: Question) -> tuple[int, int, int]:
        least, most = self.counts(question)
        return 3 * least, 3 * most, 8 * most

    def counts(self, question: Question) -> tuple[int, int]:
        """The fewest and the most options in an answer."""
        raise NotImplementedError

    def codes(self, value: tuple[int, ...]) -> tuple[int, ...]:
        return value


class Multi(_Codes):
    name = "multi"
    keys = OPTION_KEYS | {"no_answer", "other", "exclusive", "min", "max"}

    def check(self, question: Question) -> None:
        super().check(question)
        size = len(question.options) - len(self.alone(question))
        if (question.min or 0) > max(size, 1):
            problem = f"`min` is {question.min}, and only {size} options can be chosen together."
            raise ValueError(problem, "Lower it.")

    def alone(self, question: Question) -> list[int]:
        """The options that are a whole answer by themselves, whatever `min` is."""
        alone = {*question.exclusive, *question.no_answer}
        return [code for code, _ in question.options if code in alone]

    def counts(self, question: Question) -> tuple[int, int]:
        size = max(len(question.options) - len(self.alone(question)), 1)
        least = 1 if question.min is None else question.min
        return int(min(least, size)), int(min(question.max or size, size))

    def wanted(self, question: Question, as_json: bool, name: str = "number") -> str:
        least, most = self.counts(question)
        if least == most:
            count = f"exactly {most}"
        elif most < len(question.options) - len(self.alone(question)):
            count = f"{least} to {most}" if least else f"at most {most}"
        else:
            count = f"{least} or more" if least else "any"
        notes = ["as a list" if as_json else "separated by commas"]
        notes += ["empty for none" if as_json else 'or with "none"'] * (not least)
        if name == "number" and (alone := self.alone(question)):
            notes.append(f"or with {' or '.join(map(str, alone))} alone")
        return f"{count} of these {name}s, {', '.join(notes)}"

    def annotation(self, question: Question) -> Any:
        (least, most), alone = self.counts(question), set(self.alone(question))

        def checked(codes: tuple[int, ...]) -> tuple[int, ...]:
            if not (len(codes) == 1 if alone & set(codes) else least <= len(codes) <= most):
                raise ValueError("it has too few or too many options")
            return tuple(sorted(codes))

        return Annotated[_distinct_codes(question), AfterValidator(checked)]

    def recoded(self, value: tuple[int, ...], codes: Mapping[int, int]) -> tuple[int, ...]:
        return tuple(sorted(codes[code] for code in value))


class Ranking(_Codes):
    name = "ranking"
    keys = OPTION_KEYS | {"other", "max"}

    def counts(self, question: Question) -> tuple[int, int]:
        size = len(question.options)
        return (int(min(question.max or size, size)),) * 2

    def wanted(self, question: Question, as_json: bool, name: str = "number") -> str:
        count = self.counts(question)[0]
        which = f"all {count}" if count == len(question.options) else f"your top {count}"
        form = "as a list" if as_json else "separated by commas"
        return f"{which} of these {name}s, each once, {form}, beginning with the one you rank first"

    def annotation(self, question: Question) -> Any:
        least, most = self.counts(question)
        return Annotated[_distinct_codes(question), Field(min_length=least, max_length=most)]

    def recoded(self, value: tuple[int, ...], codes: Mapping[int, int]) -> tuple[int, ...]:
        return tuple(codes[code] for code in value)


class Allocation(ItemType):
    name = "allocation"
    keys = OPTION_KEYS | {"other", "total", "integer"}
    columns = ("answer_codes", "answer_amounts")

    def check(self, question: Question) -> None:
        if (total := question.total or 0) <= 0:
            raise ValueError(
                "an allocation needs a `total` above 0.", "Add one, as in `total: 100`."
            )
        if question.integer and total % 1:
            raise ValueError(f"whole amounts cannot add up to {total}.", "Remove `integer`.")

    def wanted(self, question: Question, as_json: bool, name: str = "number") -> str:
        form = f"as an object from {name} to amount"
        form = form if as_json else "as number=amount, separated by commas"
        return (
            f"{'a whole' if question.integer else 'an'} amount of 0 or more for each of these "
            f"{name}s, {form}, adding up to exactly {figure(question.total or 0)}"
        )

    def schema(self, question: Question) -> dict[str, Any]:
        each = {"type": "integer" if question.integer else "number"}
        amounts = {str(code): each for code, _ in question.options}
        strict = {"required": list(amounts), "additionalProperties": False}
        return {"type": "object", "properties": amounts, **strict}

    def tokens(self, question: Question) -> tuple[int, int, int]:
        size = len(question.options)
        return 4 * size, 8 * size, 16 * size

    def annotation(self, question: Question) -> Any:
        total, codes = question.total or 0, sorted(dict(question.options))

        def checked(amounts: dict[int, float]) -> dict[int, float]:
            if not isclose(fsum(amounts.values()), total, rel_tol=1e-12):
                raise ValueError("it misses the total")
            # The total is spent, so an option that is left out has nothing.
            return {code: amounts.get(code, 0.0) for code in codes}

        amounts: Any = dict[Literal[*codes], amount(0, total, question.integer)]  # type: ignore[valid-type, misc]
        return Annotated[amounts, AfterValidator(checked)]

    def recoded(self, value: dict[int, float], codes: Mapping[int, int]) -> dict[int, float]:
        return dict(sorted((codes[code], amount) for code, amount in value.items()))

    def codes(self, value: dict[int, float]) -> tuple[int, ...]:
        return tuple(code for code, amount in value.items() if amount)

    def cells(self, value: dict[int, float]) -> tuple[Any, ...]:
        return tuple(value), tuple(value.values())


def _distinct_codes(question: Question) -> Any:
    def checked(codes: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(codes)) < len(codes):
            raise ValueError("it repeats an option")
        return codes

    code: Any = Literal[*dict(question.options)]
    return Annotated[tuple[code, ...], AfterValidator(checked)]
