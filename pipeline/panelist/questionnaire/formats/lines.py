"""Replies of one line an item, "Q1: 2: sentence", as models really write them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from panelist.questionnaire.formats.numbering import drop_slipped
from panelist.questionnaire.formats.reading import Reading, ScoreValidator, spoken, was_cut
from panelist.questionnaire.question import Explanation, Question

_ODD = str.maketrans(
    dict.fromkeys("\u200b\u200c\u200d\u200e\u200f\u2060\ufeff")
    | dict.fromkeys("\xa0\u2002\u2003\u2007\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u2028\u2029\x85", "\n")
    | dict(zip("０１２３４５６７８９：．−", "0123456789:.-", strict=True))
)
_HAS_ODD = re.compile(f"[{''.join(map(chr, _ODD))}]")

# Every repeat is possessive or bounded, so that no reply takes more than linear time.
_PAD = r"[ \t*_`\"']*+"
_SCORE_WORD = r"(?i:score|answer|rating|response|value)"
_REASON_WORD = r"(?i:explanation|reason(?:ing)?|rationale|sentence|justification)"
_DASH = r"(?:--?+(?![0-9])|[–—](?![0-9]))"
_SEPARATOR = rf"(?:[-=]>|[:=|→,;.)\]]|{_DASH})"
_NUMBER = r"[-+]?[0-9]{1,5}+(?![0-9])"
# What may follow a score. Not a second number ("2-3", "2.5", "2 or 3"), nor a noun ("3 times").
_ENDS = rf"""(?!{_PAD}[-–—~/,.][0-9])
    (?!{_PAD}(?:[-–—~]|,\ or)\ *+[0-9])
    (?!{_PAD}[:|,;.(]{_PAD}(?:or\ )?{_NUMBER}{_PAD}(?:[-:|,;.)]|$))
    (?!{_PAD}\((?:or|maybe|to)\ [0-9])
    [)\]]?{_PAD}(?:{_SEPARATOR}|[–—]|$|(?=\()|(?<=[ \t])(?=I\b|[A-Z][a-z]|because\b))"""
_ANSWER = rf"(?:{_SCORE_WORD}{_PAD}[:=]?{_PAD})?[(\[]?(?P<score>{_NUMBER}){_ENDS}"
_LEADING = re.compile(_PAD + _ANSWER, re.VERBOSE | re.MULTILINE)
_TRAILING = re.compile(
    rf"(?:^|[:|=→]|\ [-–—]\ |(?<=[^\W\d])[.!?]\ ){_PAD}[(\[]?({_NUMBER})(?![0-9])"
    rf"(?:{_PAD}[(=]\ ?([^()\n]{{1,200}}+))?[ \t*_`\"')\].|]*+\Z"
)
_NAMED_SCORE = re.compile(rf"\b{_SCORE_WORD}{_PAD}[:=]")
_REASON = re.compile(rf"^[-*_ \t]*+{_REASON_WORD}{_PAD}:[ \t*_]*+")
_INLINE = re.compile(r"[,;|]? (?=\**[A-Za-z]{1,12}[0-9]{1,4}\**:\** ?[0-9])")
_LEFT_OVER = re.compile(r"^[:, \t]*+(?:[-–—]++ *+(?![0-9]))?")
# A number just before a closing score, as in "2 - 3" or "2: 3".
_RIVAL = re.compile(r"(?:^|[-–—:|,/(]|or)[ *_]{0,4}+[0-9]{1,5}+[ *_]{0,4}+$")
_LONE = "the item"
_EDGES = " \t\n|"


@lru_cache(256)
def _line_pattern(ids: tuple[str, ...]) -> re.Pattern[str]:
    """Splits a reply at each item id, taking with it the score that follows, where one does."""
    numbered = all(re.fullmatch(r"[Qq]?[0-9]+", name) for name in ids)
    own = "" if numbered else "|".join(map(re.escape, sorted(ids, key=len, reverse=True))) + "|"
    return re.compile(
        rf"""\n[ \t>#*_`|•·+\-–\[(]*+
        (?:[0-9]{{1,4}}[.)]\ [ *_]*+(?=[A-Za-z]{{1,12}}\ ?[0-9]))?
        (?P<id>(?i:{own}(?:(?:item|question)\ )?Q\ ?[0-9]{{1,4}}+
            |(?:item|question|statement)\ ?\#?[0-9]{{1,4}}+)
            |[0-9]{{1,4}}+(?![.,][0-9]))(?![^\W_])
        {_PAD}(?:[)\].]?:|{_SEPARATOR}|$|(?=\()|(?<=[ \t*])(?=[0-9]))
        (?:{_PAD}{_ANSWER})?""",
        re.VERBOSE | re.MULTILINE,
    )


@lru_cache(1024)
def _label_pattern(labels: frozenset[str]) -> re.Pattern[str]:
    """An option's label that stands by itself, and not as the first words of a sentence."""
    choices = "|".join(map(re.escape, sorted(labels, key=len, reverse=True))) or "(?!)"
    return re.compile(
        rf"[ \t*_\"'(\[]*+({choices})[*_\"']*+(?:[)\]]|\ ?\(({_NUMBER})\)|(?=[.:;|]|\ [-–—|]|$))"
        rf"{_PAD}{_SEPARATOR}?",
        re.IGNORECASE | re.MULTILINE,
    )


@lru_cache(8192)
def _canonical(name: str) -> str:
    number = re.fullmatch(r"(?:item|question|statement)? ?#?(?:q ?)?([0-9]+)", name.casefold())
    return str(int(number[1])) if number else name.casefold()


class LinesReader:
    """Reads what is plain, in any order and dress; what is ambiguous never becomes a score."""

    def __init__(self, questions: Sequence[Question], explanation: Explanation) -> None:
        self._questions, self._score_last = questions, explanation == "before"
        ids = tuple(question.id for question in questions)
        self._split = _line_pattern(ids).split
        self._exact = {name: index for index, name in enumerate(ids)}
        self._exact |= {_LONE: 0} if len(ids) == 1 else {}
        self._loose: dict[str, int | None] = {}
        for name, index in self._exact.items():
            # Two ids with one loose spelling, such as Q1 and 1, are found by neither.
            loose = _canonical(name)
            self._loose[loose] = None if loose in self._loose else index
        self._checker = ScoreValidator(questions)
        scales = {
            options: {label.casefold(): code for code, label in options if label}
            for options in {question.options for question in questions}
        }
        self._codes = [scales[question.options] for question in questions]
        labels = frozenset(label for scale in scales.values() for label in scale)
        self._label = _label_pattern(labels).match
        # A sentence that starts otherwise needs no second look.
        self._marked = {first for label in labels for first in (label[0], label[0].upper())}
        self._marked |= set("*_\"'([-–—:|,.ERSJers0123456789") | {""}

    def read(self, text: str | None, finish_reason: str | None) -> Reading:
        said = spoken(text)
        if not said.isascii() and _HAS_ODD.search(said):
            said = said.translate(_ODD)
        if "\r" in said:
            said = said.replace("\r\n", "\n").replace("\r", "\n")
        cut = was_cut(finish_reason)
        # The last line of a cut reply may have lost a digit, or the "-3" of "2-3".
        whole = said[: said.rfind("\n") + 1] if cut else said
        parts = self._split("\n" + whole)
        size = len(self._questions)
        if len(parts) // 3 * 2 <= size:
            parts = self._split("\n" + _INLINE.sub("\n", whole))
        if size == 1 and all(name.isdigit() for name in parts[1::3]):
            lines = zip(parts[1::3], parts[2::3], strict=True)
            numbered = any(score and self._find(name) == 0 for name, score in lines)
            parts = parts if numbered else self._lone_answers(whole)
        reading = Reading.blank(size)
        extra = self._fill(reading, parts)
        if size > 1 and (extra or reading.statuses[-1] == "missing"):
            drop_slipped(reading, self._questions, cut, extra)
        return self._checker.finish(reading, said, finish_reason)

    def _lone_answers(self, text: str) -> list[Any]:
        """A lone item needs no id: each line that starts with a score is an answer to it."""
        lines = [line for line in text.split("\n") if line.strip() and not line.startswith("```")]
        scored = [index for index, line in enumerate(lines) if _LEADING.match(line)]
        starts = [0] if self._score_last or not scored else scored
        answers = ["\n".join(lines[start:end]) for start, end in pairwise([*starts, len(lines)])]
        usable = [rest for rest in answers if re.search("[0-9]", rest) or self._label(rest)]
        return ["", *(part for rest in usable for part in (_LONE, None, rest))]

    def _fill(self, reading: Reading, parts: list[str]) -> bool:
        """Enter each line's answer. Returns whether a line is numbered past the last item."""
        scores, explanations, statuses = reading.scores, reading.explanations, reading.statuses
        exact, marked, score_last = self._exact, self._marked, self._score_last
        bare: list[tuple[str, str | None, str]] = []
        extra = False
        lines = list(zip(parts[1::3], parts[2::3], parts[3::3], strict=True))
        for pending in (lines, bare):
            named = list(statuses) if bare else None
            for name, number, rest in pending:
                if not named and pending is lines and name[0] <= "9" and name.isdigit():
                    bare.append((name, number, rest))
                    continue
                index = exact.get(name)
                if index is None and (index := self._find(name)) is None:
                    extra = extra or (bool(number) and _canonical(name) == str(len(scores) + 1))
                    continue
                # A bare "3." may only be a list's numbering, so it yields to a line with the id.
                if named and named[index] != "missing":
                    continue
                rest = rest.strip(_EDGES)
                plain = rest[:1] not in marked and rest[-1] != "*" and "\n" not in rest
                if number and plain and not score_last:
                    score: int | None = int(number)
                    sentence: str | None = rest
                elif answer := self._answer(index, number, rest, loose=not named):
                    score, sentence = answer
                else:
                    continue
                if statuses[index] != "missing":
                    reading.drop(index, "duplicate")
                else:
                    scores[index], explanations[index] = score, sentence
                    statuses[index] = "invalid" if score is None else "ok"
        return extra

    def _find(self, name: str) -> int | None:
        return self._loose.get(_canonical(name))

    def _answer(
        self, index: int, number: str | None, rest: str, loose: bool
    ) -> tuple[int | None, str | None] | None:
        """The score and sentence of a line that is not plain, or None where it gives no answer.

        A line with a bare number for its id is not `loose`: "1 = Never" echoes the scale.
        """
        echo = self._questions[index].text.rstrip(".?")
        if not number and (at := rest.casefold().find(echo.casefold(), 0, len(echo) + 8)) >= 0:
            after = rest[at + len(echo) :]
            if not after or not re.match(r"[ ,]+\w", after):
                rest = after.lstrip(" \t\n.?:*_\"')|=→").removeprefix("- ")
        if not number and not rest.strip("*_"):
            return None
        found = [int(number)] if number else []
        if not number and (leading := _LEADING.match(rest)):
            found, rest = [int(leading["score"])], leading.string[leading.end() :]
        elif not number and (leading := _named_score(rest)):
            found = [int(leading["score"])]
            rest = rest[: leading.start()].rstrip("-*_( \n") + rest[leading.end() :]
        rest = rest.strip(_EDGES)
        codes: list[int | None] = list(found)
        # After a sentence that comes first, a label is its opening words and not the answer.
        if (found or (loose and not self._score_last)) and (label := self._label(rest)):
            codes += [self._codes[index].get(label[1].casefold())]
            codes += [int(label[2])] if label[2] else []
            rest = rest[label.end() :].strip(_EDGES) or (label[1] if found else "")
        sentence = _sentence(rest)
        if (self._score_last or not found) and (last := _TRAILING.search(sentence[-300:])):
            before = sentence[: len(sentence) - len(last[0])]
            named = self._codes[index].get((last[2] or "").strip(" .*").casefold(), int(last[1]))
            rival = re.search("[0-9]", before[-4:]) and (last[0][0] == " " or _RIVAL.search(before))
            unclear = rival or re.search("[0-9]", last[2] or "")
            codes += [int(last[1]), None if unclear else named]
            sentence = (before + (last[0][0] if last[0][0] in ".!?" else "")).strip()
        if not codes and not loose:
            return None
        return (codes[0] if len(set(codes)) == 1 else None), sentence or None


def _named_score(rest: str) -> re.Match[str] | None:
    """The one "Score: 2" anywhere in an item's lines."""
    names = list(_NAMED_SCORE.finditer(rest))
    return _LEADING.match(rest, names[0].start()) if len(names) == 1 else None


def _sentence(rest: str) -> str:
    """An explanation: its first line and indented ones after it, but no closing remark."""
    first, *others = rest.split("\n", 20)[:20]
    for line in others:
        if not line.strip() or not line.startswith((" ", "\t")):
            break
        first += " " + line.strip()
    first = _REASON.sub("", _LEFT_OVER.sub("", first)).strip(_EDGES)
    for mark in ("**", "*", "_", '"', "`"):
        if first.startswith(mark) and first.endswith(mark) and first.count(mark) == 2:
            first = first[len(mark) : -len(mark)]
    return (
        "" if first.startswith("```") else (first.strip("* ") if first.count("**") == 1 else first)
    )
