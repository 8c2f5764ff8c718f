"""What the item lab's readers share: the JSON object in a reply, clean text, and strict schemas."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, StrictStr, ValidationError

from panelist.dataset.calls.attempt import Attempt
from panelist.files.text import normalise
from panelist.questionnaire.formats.json_text import json_values
from panelist.questionnaire.formats.reading import Reading, ScoreValidator, spoken
from panelist.questionnaire.question import Question

# Raise this whenever any reply could be read differently: stored replies are then read again.
READER_VERSION = 2
MAX_TEXT = 2_000

STRING: dict[str, Any] = {"type": "string"}
BOOLEAN: dict[str, Any] = {"type": "boolean"}

_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_NO_ANSWERS = ScoreValidator([Question("", "", ())])


@dataclass(frozen=True, slots=True)
class ParsedParts:
    """What a reader found: the usable `values`, and the `problems` of the other parts, by key."""

    status: str
    values: dict[str, Any] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)

    @property
    def valid(self) -> int:
        return len(self.values)


def _one_line(value: Any) -> Any:
    if not isinstance(value, str):
        return "" if value is None else value
    # A JSON escape can spell half a character, which Parquet cannot hold.
    return _BLANKS.sub(" ", value.encode(errors="replace").decode()).strip()


def _short(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise ValueError(f"over {MAX_TEXT:,} characters")
    return text


def _worded(text: str) -> str:
    if not any(map(str.isalpha, text)):
        raise ValueError("no words")
    return text


Prose = Annotated[StrictStr, BeforeValidator(_one_line)]
Line = Annotated[Prose, AfterValidator(_short)]
Words = Annotated[Line, AfterValidator(_worded)]


def final_object(attempt: Attempt, keys: Collection[str]) -> dict[str, Any] | None:
    """The reply's last object with any of `keys`, also under a wrapper; earlier ones are drafts."""
    found = None
    for value in json_values(spoken(attempt.reply)):
        wrapped = list(value.values()) if isinstance(value, dict) else value
        for each in (*(wrapped if len(wrapped) == 1 else ()), value):
            if isinstance(each, dict) and not each.keys().isdisjoint(keys):
                found = each
    return found


def failure(attempt: Attempt, otherwise: str | None = None) -> str:
    """Why a reply is unusable, in the words of `run`. `otherwise` is for one that was read."""
    said = "" if otherwise else spoken(attempt.reply)
    status = _NO_ANSWERS.finish(Reading.blank(1), said, attempt.finish_reason).status
    return otherwise if otherwise and status == "empty" else status


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: " * bool(place) + problem["msg"].removeprefix("Value error, ")


def wording_key(text: str) -> str:
    """A text without its case and punctuation, to tell a copy."""
    return " ".join(re.findall(r"\w+", normalise(text)))
