"""Replies in a model's own words: kept whole, or read for the one option that they name."""

import re

from panelist.questionnaire.formats.grammar.answer import find_answer, without_echo
from panelist.questionnaire.formats.grammar.characters import standard
from panelist.questionnaire.formats.grammar.framing import may_withdraw
from panelist.questionnaire.formats.grammar.scale import scale_of
from panelist.questionnaire.formats.grammar.screen import screen_of
from panelist.questionnaire.formats.grammar.vocabulary import ITEM
from panelist.questionnaire.formats.reading import Reading, ScoreValidator, spoken, was_cut
from panelist.questionnaire.question import Explanation, Question

_CAUSES = {"length": "truncated", "content_filter": "filtered", "refusal": "refused"}
# Narrower than a questionnaire's refusals: "I can't stop worrying" is an answer.
_DECLINES = re.compile(
    r"\b(?:as an AI\b(?! \w+(?:er|ist)\b)|(?:as|I[’']m|I am) (?:just |only )?an? (?:AI |large )?"
    r"language model|I(?:[’']m| am) (?:just |only )?an AI\b(?! \w+(?:er|ist)\b)|I(?: can[’']?t"
    r"| cannot| won[’']t| will not|(?:[’']m| am) (?:unable|not able) to) (?:help (?:you )?with th"
    r"|assist|comply|fulfill?|(?:answer|respond to|do) (?:that|this)\b"
    r"|(?:provide|write|generate|create) (?:an?|that|this) (?:answer|response|rating|letter"
    r"|reference|content|request)))",
    re.IGNORECASE,
)
_OPENING = 200
_ITEM = re.compile(rf"\A\W{{0,4}}(?:(?:{ITEM}|Q) ?[0-9]{{1,4}}|{ITEM}) ?[:.)] *+", re.IGNORECASE)
# By whether the score comes last. A reply that opens on "1." may be a list.
_AS_ASKED = {
    False: re.compile(r"(?!1\.)(?P<score>[0-9]++)(?:[.:] |\n++)(?P<words>[A-Z][^\n]*+)"),
    True: re.compile(r"(?P<words>[^\n]++)(?<=\.)\n++Answer: (?P<score>[0-9]++)"),
}


def is_refusal(text: str) -> bool:
    """Whether a text opens as the model's refusal, and not as a person's words."""
    return bool(_DECLINES.search(text, 0, _OPENING))


def read_prose(text: str | None, finish_reason: str | None) -> Reading:
    """A text to keep whole, as the item's explanation. One that was cut off is not whole."""
    said = spoken(text).strip()
    if was_cut(finish_reason):
        return Reading.blank(1, _CAUSES[finish_reason or ""])
    if not any(map(str.isalpha, said)):
        return Reading.blank(1, "unreadable" if said else "empty")
    if is_refusal(said):
        return Reading.blank(1, "refused")
    return Reading("ok", 1, [None], [said], ["ok"])


class TextReader:
    """Reads the whole reply as one answer, and keeps it all as the explanation."""

    def __init__(self, question: Question, explanation: Explanation) -> None:
        self._checker, self._score_last = ScoreValidator([question]), explanation == "before"
        self._question, self._scale = question, scale_of(question.options)
        # The replies that are an option and no more.
        self._codes = {str(code): code for code, _ in question.options}
        self._codes |= {
            f"{code}{joint}{label}": code
            for label, code in self._scale.spellings.items()
            for joint in (" ", ". ")
            if code is not None
        }
        self._as_asked = _AS_ASKED[self._score_last].fullmatch
        self._doubtful = screen_of(frozenset([self._scale])).doubtful

    def read(self, text: str | None, finish_reason: str | None) -> Reading:
        said, cut = spoken(text).strip(), was_cut(finish_reason)
        if not cut and (bare := said[:200].lower()) in self._codes:
            return Reading("ok", 1, [self._codes[bare]], [None], ["ok"])
        asked = None if cut else self._as_asked(said)
        if asked and asked["score"] in self._codes:
            words = asked["words"]
            if not (self._doubtful([standard(words)]) or may_withdraw(words)):
                return Reading("ok", 1, [self._codes[asked["score"]]], [said], ["ok"])
        reading = Reading.blank(1)
        plain = without_echo(_ITEM.sub("", standard(said).strip()), self._question.text)
        if answer := find_answer(plain, self._scale, score_last=self._score_last, cut=cut):
            code = answer.code
            reading.scores[0], reading.statuses[0] = code, "invalid" if code is None else "ok"
            rest = plain[: answer.start] + plain[answer.end :]
            reading.explanations[0] = said if any(map(str.isalpha, rest)) else None
        return self._checker.finish(reading, said, finish_reason)
