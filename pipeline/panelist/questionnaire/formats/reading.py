"""What a reader makes of one reply, and the steps that every format shares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from panelist.questionnaire.formats.grammar.thinking import without_thinking
from panelist.questionnaire.question import Question
from panelist.questionnaire.types import RATING

# Raise this whenever any reply could be read differently: `run` then reads stored replies again.
PARSER_VERSION = 2
MAX_REPLY = 1_000_000

_REFUSAL = re.compile(
    r"\b(?:I (?:can[’']?t|cannot|can not|won[’']t|will not|must decline)|I(?:[’']m| am) "
    r"(?:sorry|unable|not able)|as an AI|as a language model)\b",
    re.IGNORECASE,
)
_CUT_SHORT = {"length": "truncated", "content_filter": "filtered", "refusal": "refused"}


@dataclass(slots=True)
class Reading:
    """One entry per question, in the order shown. `scores` has its `Value`, in the codes shown.

    An item's status is `ok`, or why it has no score: invalid, duplicate, misnumbered, missing, or
    the reply's own status. The reply's is `ok`, incomplete, invalid, truncated, refused, filtered,
    empty or unreadable. `probabilities` gives, per question, one for each option shown,
    and `specified` the words given for an "other" option.
    """

    status: str
    valid: int
    scores: list[Any]
    explanations: list[str | None]
    statuses: list[str]
    probabilities: list[list[float] | None] | None = None
    specified: list[str | None] | None = None

    @property
    def values(self) -> list[Any]:
        """Each question's `Value`, or None where it has none."""
        return self.scores

    @classmethod
    def blank(cls, size: int, status: str = "missing") -> "Reading":
        return cls(status, 0, [None] * size, [None] * size, [status] * size)

    def drop(self, index: int, status: str) -> None:
        self.scores[index], self.statuses[index] = None, status
        if status != "invalid":
            self.explanations[index] = None
        if self.probabilities:
            self.probabilities[index] = None


def spoken(text: str | None) -> str:
    """A reply without its thinking, where drafts of answers may stand."""
    return within_limit(without_thinking(text or ""))


def within_limit(text: str) -> str:
    """A text past the limit is left out as an ellipsis, which every reader finds unreadable."""
    return text if len(text) <= MAX_REPLY else "…"


def was_cut(finish_reason: str | None) -> bool:
    return finish_reason in _CUT_SHORT


@lru_cache(1024)
def _scores_model(scales: tuple[frozenset[int] | None, ...]) -> TypeAdapter[Any]:
    literals: Any = tuple(Literal[(*sorted(codes), None)] if codes else Any for codes in scales)
    return TypeAdapter(tuple[literals])


class ScoreValidator:
    """Validates scores with a Pydantic model built from the questions, and gives the verdict."""

    def __init__(self, questions: Sequence[Question]) -> None:
        scales = {options: frozenset(dict(options)) for options in {q.options for q in questions}}
        # Each other type validates its values as they are read.
        own = tuple(scales[q.options] if q.type == RATING.name else None for q in questions)
        self._validate = _scores_model(own).validate_python

    def finish(self, reading: Reading, text: str, finish_reason: str | None) -> Reading:
        try:
            self._validate(reading.scores)
        except ValidationError as error:
            for problem in error.errors():
                reading.drop(int(problem["loc"][0]), "invalid")
        statuses = reading.statuses
        reading.valid = statuses.count("ok")
        if reading.valid == len(statuses):
            reading.status = "ok"
            return reading
        if finish_reason in _CUT_SHORT:
            reading.status = _CUT_SHORT[finish_reason]
        elif reading.valid:
            reading.status = "incomplete"
        elif _REFUSAL.search(text) and statuses.count("missing") == len(statuses):
            reading.status = "refused"
        elif statuses.count("missing") < len(statuses):
            reading.status = "invalid"
        else:
            reading.status = "unreadable" if text.strip() else "empty"
        if reading.status not in ("incomplete", "invalid"):
            reading.statuses = [reading.status if s == "missing" else s for s in statuses]
        return reading
