"""Replies in a model's own words: kept whole, or read for the one option that they name."""

import re
from functools import lru_cache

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
_ODD = str.maketrans(
    dict.fromkeys('*_`#"“”\u200b\ufeff\r')
    | dict.fromkeys("\xa0\u202f\t", " ")
    | dict(zip("０１２３４５６７８９：−", "0123456789:-", strict=True))
)
_NUMBER = r"(?P<number>-?[0-9]{1,5})(?![0-9])"
_LEADING = re.compile(rf"[\s(\[]*+{_NUMBER}")
_DECLARED = re.compile(
    r"\b(?:(?:answer|response|rating|score|choice)(?: is| would be)? ?[:=]|(?:my|the) (?:final )?"
    r"(?:answer|response|rating|score|choice) (?:is|would be)|I(?:[’']d| would| will)? "
    r"(?:choose|chose|pick|select|say|answer|go with|(?:rate|give) (?:it|this|that|myself)"
    r"(?: statement| item)?(?: as)?))[\s:.…]{0,5}(?:an? |option |number )?[(\[]?",
    re.IGNORECASE,
)
_SECOND = re.compile(r"[.,][0-9]| ?(?:[-–—~/,]|,? ?or|to|and|\(or)(?: maybe)? ?[0-9]", re.I)
_ENDS = re.compile(r" *(?:$|[\n.,:;!)\]=(|–—-])|(?= +(?:I\b|[A-Z][a-z]|because\b))")
_JOINS = re.compile(r"[\s.,:;)\]=(|–—-]*")
_LAST = re.compile(rf"(?:^|\n|(?<=[^\W\d][.!?:]) ) *[(\[]?{_NUMBER}[^\n]{{0,200}}\Z")
_DEGREE = r"(?:strongly|somewhat|slightly|completely|totally)"


def read_prose(text: str | None, finish_reason: str | None) -> Reading:
    """A text to keep whole, as the item's explanation. One that was cut off is not whole."""
    said = spoken(text).strip()
    if was_cut(finish_reason):
        return Reading.blank(1, _CAUSES[finish_reason or ""])
    if not any(map(str.isalpha, said)):
        return Reading.blank(1, "unreadable" if said else "empty")
    if _DECLINES.search(said, 0, _OPENING):
        return Reading.blank(1, "refused")
    return Reading("ok", 1, [None], [said], ["ok"])


@lru_cache(1024)
def _spellings(options: tuple[tuple[int, str], ...]) -> tuple[dict[str, int], re.Pattern[str]]:
    """Each label's code, also as "strongly agree" for "agree strongly" and with "nor" for "or"."""
    own = {label.translate(_ODD).casefold().strip(" ."): code for code, label in options if label}
    codes = {}
    for label, code in own.items():
        if len(words := label.split()) == 2 and re.search(_DEGREE, label):
            codes[f"{words[1]} {words[0]}"] = code
        if label.startswith("neither "):
            codes |= {re.sub(" n?or ", joint, label): code for joint in (" or ", " nor ")}
    codes |= own
    choices = "|".join(map(re.escape, sorted(filter(None, codes), key=len, reverse=True)))
    return codes, re.compile(rf"(?P<stance>I (?:would )?)?(?P<label>{choices or '(?!)'})\b", re.I)


class TextReader:
    """Finds the option that a reply gives first, declares, or ends on, by number or by label.

    Numbers inside sentences are not answers. A reply that gives two options, or whose number and
    label name different ones, has no score.
    """

    def __init__(self, question: Question, explanation: Explanation) -> None:
        self._checker, self._score_last = ScoreValidator([question]), explanation == "before"
        self._codes, self._label = _spellings(question.options)
        self._top = max(code for code, _ in question.options)

    def read(self, text: str | None, finish_reason: str | None) -> Reading:
        said = spoken(text).strip()
        plain, reading = said.translate(_ODD).strip(), Reading.blank(1)
        cut = was_cut(finish_reason)
        found = self._declared(plain, cut)
        if not (self._score_last and (found or cut)):
            found += self._at(plain, 0, cut, opening=True) + self._listed(plain)
        if not found and not cut and (last := _LAST.search(plain[-400:])):
            found = self._at(last.string, last.start("number"), cut, opening=False)
        if found:
            score = found[0] if len(set(found)) == 1 else None
            reading.scores[0], reading.statuses[0] = score, "invalid" if score is None else "ok"
            reading.explanations[0] = None if self._is_bare(plain) else said
        return self._checker.finish(reading, said, finish_reason)

    def _declared(self, text: str, cut: bool) -> list[int | None]:
        places = (match.end() for match in _DECLARED.finditer(text))
        return [code for at in places for code in self._at(text, at, cut, opening=False)]

    def _listed(self, text: str) -> list[int | None]:
        """Later lines that may be answers too: the scale echoed, or a second thought.

        A numbered list of something else, after a labelled answer, is not among them.
        """
        first, *later = text.split("\n", 50)[:50]
        if not _LEADING.match(first):
            return []
        found = [
            (line, codes)
            for line in later
            if _LEADING.match(line) and (codes := self._at(line, 0, False, opening=False))
        ]
        is_sure = len(self._at(first, 0, False, opening=True)) > 1 or self._is_bare(first)
        return [
            code
            for line, codes in found
            if not is_sure or len(codes) > 1 or self._is_bare(line)
            for code in codes
        ]

    def _is_bare(self, line: str) -> bool:
        rest = line.strip(" .()").lstrip("-0123456789 .:)=").casefold()
        return not rest or rest in self._codes

    def _at(self, text: str, at: int, cut: bool, opening: bool) -> list[int | None]:
        """The codes that the answer starting here names; None stands for one that is unclear."""
        if not (number := _LEADING.match(text, at)):
            return self._by_label(text, at, cut, opening)
        code, at = int(number["number"]), number.end()
        if whole := re.compile(rf" ?(?:/|out of) ?{self._top}(?![0-9])").match(text, at):
            at = whole.end()
        # A reply cut off here may have lost a digit, or the "-3" of "2-3".
        if cut and at >= len(text) - 1:
            return []
        if _SECOND.match(text, at):
            return [None]
        joins = _JOINS.match(text, at)
        after = self._by_label(text, joins.end() if joins else at, cut, True, beside=code)
        return [code, *after] if after or _ENDS.match(text, at) else []

    def _by_label(
        self, text: str, at: int, cut: bool, opening: bool, beside: int | None = None
    ) -> list[int | None]:
        """A label counts where it stands alone, or as "I agree" about the statement itself."""
        label = self._label.match(text, at)
        if not label or (label["stance"] and not opening) or (cut and label.end() == len(text)):
            return [beside] if label and beside is not None else []
        code, rest = self._codes.get(label["label"].casefold()), text[label.end() :][:60]
        if code == beside:
            return [code]
        if number := re.match(rf" ?\({_NUMBER}\)", rest):
            return [code, int(number["number"])]
        if re.match(r",? (?:or|to|and)\b| ?/", rest) and self._label.search(rest[:30]):
            return [None]
        about_it = re.match(r" with (?:th(?:e|is|at) statement|this\b(?! \w)|that\b(?! \w))", rest)
        alone = re.match(r" *(?:$|[\n.:;!)]| [-–—])|, (?:because|as|since)\b| because\b", rest)
        return [code] if alone or (label["stance"] and about_it) else []
