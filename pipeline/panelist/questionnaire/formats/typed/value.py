"""Finding the one value that a text commits to, whatever its type.

    text  = [lead field] value end [rest]
    field = a colon | a line's end | a table's bar

The value is the first that opens a field. It must end firmly, and neither the words before it nor
those after it may offer another value or withdraw this one.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from panelist.questionnaire import no_answer
from panelist.questionnaire.formats.grammar import surroundings as s
from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.grammar.answer import MAX_MENTIONS, Role, without_echo
from panelist.questionnaire.formats.grammar.characters import standard
from panelist.questionnaire.formats.grammar.framing import (
    declines,
    introduces_example,
    is_withdrawn,
)
from panelist.questionnaire.question import Explanation, Question
from panelist.questionnaire.types import TYPES

# What closes a value. A comma does not, since more of the value may follow it.
END = (
    r"[\"'”)\]}_]*+(?:[ \t]*+(?:\Z|\n|\||:(?![0-9])|[.!](?=\s|\Z)|。)"
    r"|(?: [-–—]++ |[–—])(?=[^\W\d])|,? (?=because\b|since\b))"
)
ENDS = re.compile(END, re.IGNORECASE)
_FIELD = re.compile(r"\A|:[ \t]++|\n|\|")
_DECLARES = re.compile(rf"\b{v.SCORE}s?(?: ?[:=]| (?:{v.COPULA}|are):?)\s++", re.IGNORECASE)
_OPENING = re.compile(
    rf"[\s\"'“_>]*+(?:(?:(?:{v.MINE} ){{0,2}}{v.SCORE}(?: ?[:=]| {v.COPULA}:?)|{v.CHOOSES}:?"
    r"|numbers?:)\s++[\"'“_]*+)?",
    re.IGNORECASE,
)
# Before a value, these put it forward in place of the answer.
_INSTEAD = re.compile(
    r"\b(?:(?<![0-9] )or|maybe|perhaps|possibly|actually|rather|wait|meant?|make (?:it|that)"
    r"|more like|closer to|changed? (?:\w+ )?to|should be|oder|vielleicht|quizás?|plutôt)"
    r"[,:]? (?:(?:it|that)(?:['’]s| is) )?(?:(?:even|about|around|an?) )?\W?\Z",
    re.IGNORECASE,
)
_REASON = re.compile(rf"\A[\s|]*+(?:{v.REASON}: *+)?", re.IGNORECASE)
# Far above any value with its explanation.
_MAX_TEXT = 20_000


class Given(NamedTuple):
    """A value as written, up to `end`. It is None where it contradicts itself."""

    value: Any
    end: int
    specified: str | None = None


class Found(NamedTuple):
    """`value` is None where the text offers one that is invalid or in doubt."""

    value: Any
    explanation: str | None = None
    specified: str | None = None


IN_DOUBT = Found(None)


class ValueReader:
    """Reads the answers to one question. A type gives `parse`, `convert` and `offers`."""

    def __init__(self, question: Question, explanation: Explanation) -> None:
        self.question, self.explanation = question, explanation
        self.kind = TYPES[question.type]
        self.valid = self.kind.validator(question)
        # A refusal only explains an option such as "Prefer not to say".
        self._abstentions = {*question.no_answer, *no_answer.by_label(dict(question.options))}

    def parse(self, text: str, at: int) -> Given | None:
        """The value that starts here, in a text of `standard` characters."""
        raise NotImplementedError

    def convert(self, value: Any) -> Any:
        """A JSON value that is no string, as `parse` would give it."""
        return value

    def offers(self, text: str, value: Any, role: Role) -> bool:
        """Whether the prose around an answer puts forward another."""
        raise NotImplementedError

    def read(self, written: str) -> Found | None:
        """What a text answers, or None if it offers no value."""
        if len(written) > _MAX_TEXT:
            return IN_DOUBT
        text = without_echo(standard(written).strip(" \t\n|"), self.question.text)
        for count, (start, given) in enumerate(self._fields(text)):
            if end := ENDS.match(text, given.end):
                return self._found(text[:start], given, text[end.end() :])
            # Only reasons that come first may open with a figure or a label.
            if count or start or self.explanation != "before":
                return self.otherwise(text) or IN_DOUBT
        return self.otherwise(text)

    def otherwise(self, text: str) -> Found | None:
        """The reading of a text in which no field is a value."""
        return None

    def from_json(self, value: Any) -> Found:
        if isinstance(value, str):
            return self.read(value) or IN_DOUBT
        return Found(self.valid(self.convert(value)))

    def is_disputed(self, text: str, value: Any, role: Role) -> bool:
        """Whether a text beside the answer gives another, or withdraws it."""
        if not text:
            return False
        if len(text) > _MAX_TEXT:
            return True
        if role != "closing":
            for _, given in self._fields(text):
                if ENDS.match(text, given.end) and not self.restates(given.value, value):
                    return True
        for cue in islice(_DECLARES.finditer(text), MAX_MENTIONS):
            said = self.parse(text, cue.end())
            if said and ENDS.match(text, said.end) and self.valid(said.value) != value:
                return True
        abstains = bool(set(self.kind.codes(value)) & self._abstentions)
        return self.offers(text, value, role) or is_withdrawn(text, 0, abstains)

    def restates(self, given: Any, value: Any) -> bool:
        """Whether a later field says nothing that the answer does not."""
        return self.valid(given) == value

    def _fields(self, text: str) -> Iterator[tuple[int, Given]]:
        end = 0
        for field in islice(_FIELD.finditer(text), MAX_MENTIONS * 10):
            if field.end() >= end:
                opening = _OPENING.match(text, field.end())
                # A label may itself begin as a declaration does.
                given = self.parse(text, field.end()) or self.parse(text, opening.end())  # type: ignore[union-attr]
                if given:
                    end = given.end
                    yield field.end(), given

    def _found(self, lead: str, given: Given, rest: str) -> Found:
        value = None if given.value is None else self.valid(given.value)
        if value is None or (lead and (declines(lead) or introduces_example(lead))):
            return IN_DOUBT
        # Where the value was to come first, a short heading may make it something else's.
        if self.explanation != "before" and lead.rstrip(" ").endswith(":") and lead.count(" ") < 3:
            return IN_DOUBT
        lead, rest = lead.strip(" \t\n:|"), _REASON.sub("", rest)
        if self.is_disputed(lead, value, "before") or self.is_disputed(rest, value, "after"):
            return Found(None, sentence(rest))
        # Where no explanation was asked for, words after an "other" option say what it is.
        if self.explanation == "none" and set(self.kind.codes(value)[-1:]) & {*self.question.other}:
            return Found(value, None, given.specified or sentence(rest))
        return Found(value, sentence(rest) or sentence(lead), given.specified)


def is_put_forward(text: str, at: int, role: Role) -> bool:
    """Whether the words before a place offer what stands there. Reasons that come first weigh."""
    before = text[max(0, at - s.WINDOW) : at]
    if s.FIELD.search(before):
        return True
    if role == "before":
        return False
    declared = s.DECLARED.search(before)
    return bool(_INSTEAD.search(before) or (declared and re.match(v.CHOOSES, declared[0], re.I)))


def sentence(text: str) -> str | None:
    first = text.strip(" \t\n|").partition("\n")[0].strip(" |")
    return first if any(map(str.isalpha, first)) else None
