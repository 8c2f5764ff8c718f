"""From the answers that a reply gives under ids, in any format, to one reading of its items."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.grammar.answer import Role, has_rival
from panelist.questionnaire.formats.grammar.framing import (
    declines,
    disowns,
    is_unclaimed,
    sentences,
    takes_back,
)
from panelist.questionnaire.formats.grammar.scale import scale_of
from panelist.questionnaire.formats.grammar.screen import screen_of
from panelist.questionnaire.formats.numbering import (
    Echoes,
    drop_renumbered,
    drop_shifted,
    drop_slipped,
)
from panelist.questionnaire.formats.reading import Reading, ScoreValidator, was_cut
from panelist.questionnaire.question import Question

_NO = r"(?:(?:[#№]|n[ro°º]\.?|number) ?)?"
NUMBERED_ID = rf"(?:(?:{v.ITEM} ?)?Q[ .]?|{v.ITEM} ?{_NO})[0-9]{{1,4}}+[题題問]?"

_NUMBER = re.compile(rf"(?:{v.ITEM}[ _]?)?{_NO}(?:q[ ._]?)?([0-9]{{1,9}})[题題問]?")
_AMENDS = re.compile(f"{v.START}{v.AMENDS}{v.END}", re.IGNORECASE)
_NO_OPTIONS = ((0, ""),)
_PLACES = {"first": 0, "second": 1, "third": 2, "last": -1}
_PLACE = re.compile(rf"\b(?:the|my) ({'|'.join(_PLACES)}) (?:one|item|question|answer)\b(?! or)")


class Entry(NamedTuple):
    """What a reply says under one id. It is unusable without a score or probabilities."""

    name: str
    item: int | None
    score: Any
    explanation: str | None
    probabilities: list[float] | None = None
    specified: str | None = None
    is_refusal: bool = False


class Remarks(NamedTuple):
    """A reply's words outside its answers. `among` can dispute only the items that it names."""

    before: str = ""
    among: str = ""
    after: str = ""


@lru_cache(8192)
@lru_cache(8192)
def canonical(name: str) -> str:
    """One spelling for "Q1", "q01", "Item 1" and "1"."""
    name = name.strip().casefold()
    return str(int(number[1])) if (number := _NUMBER.fullmatch(name)) else name


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


class Battery:
    may_slip = True

    def __init__(self, questions: Sequence[Question]) -> None:
        self.questions, self.ids = questions, [question.id for question in questions]
        scales = {own: scale_of(own or _NO_OPTIONS) for own in {q.options for q in questions}}
        self.scales = [scales[question.options] for question in questions]
        self._distinct = list(scales.values())
        self.doubtful = screen_of(frozenset(self._distinct)).doubtful
        self._checker = ScoreValidator(questions)
        self._exact = {name: index for index, name in enumerate(self.ids)}
        self._loose: dict[str, int | None] = {}
        for name, index in self._exact.items():
            # Two ids with one loose spelling, such as Q1 and 1, are found by neither.
            loose = canonical(name)
            self._loose[loose] = None if loose in self._loose else index

    def find(self, name: str) -> int | None:
        index = self._exact.get(name)
        return self._loose.get(canonical(name)) if index is None else index

    def with_text(self, text: str) -> int | None:
        """The one item that has this text, apart from punctuation."""
        return self._texts.get(_letters(text))

    def names_item(self, text: str) -> bool:
        """Whether an explanation has an id in it. One without a figure may just be a word."""
        figures = re.finditer(r"[0-9]++", text)
        return any(self._names.search(text, max(0, f.start() - 12), f.end() + 2) for f in figures)

    def whole(
        self, scores: list[int | None], explanations: list[str | None], finish_reason: str | None
    ) -> Reading:
        """The reading of a reply that gives each item a score, once, in order, and no more."""
        reading = Reading("ok", 0, scores, explanations, ["ok"] * len(scores))
        if len(scores) > 2 and explanations[0] and self._echoes.hint_at_shift(explanations):
            drop_shifted(reading, self._echoes)
        return self._checker.finish(reading, "", finish_reason)

    def reading(
        self, entries: Sequence[Entry], remarks: Remarks, said: str, finish_reason: str | None
    ) -> Reading:
        size = len(self.questions)
        reading = Reading.blank(size)
        if declines(remarks.before):
            entries = []
        order = self._enter(reading, entries)
        if (
            size > 1
            and self.may_slip
            and order
            and [index for _, index in order] != list(range(size))
        ):
            drop_renumbered(reading, order, self._echoes)
            extra = any(index is None and self._is_next(name) for name, index in order)
            if extra or "missing" in reading.statuses:
                # A reply with a line for every item has mistyped an id, and has not ended early.
                may_stop = was_cut(finish_reason) or (
                    "duplicate" in reading.statuses and len(entries) == size
                )
                drop_slipped(reading, self._echoes, may_stop, extra)
        # An embedded model is asked for each item in turn, and cannot lose its place.
        is_drawn = any(entry.probabilities and entry.score is not None for entry in entries)
        if size > 2 and self.may_slip and "missing" not in reading.statuses and not is_drawn:
            drop_shifted(reading, self._echoes)
        if order and any(remarks):
            for index in self._disputed(reading.scores, remarks):
                if reading.statuses[index] == "ok":
                    reading.drop(index, "invalid")
        return self._checker.finish(reading, said, finish_reason)

    def _enter(self, reading: Reading, entries: Sequence[Entry]) -> list[tuple[str, int | None]]:
        """Returns the ids in the order of their first answers, with their items."""
        scores, explanations, statuses = reading.scores, reading.explanations, reading.statuses
        order: list[tuple[str, int | None]] = []
        restated = []
        for name, index, score, explanation, probabilities, _, _ in entries:
            if index is None:
                order += [(canonical(name), None)] * (score is not None)
            elif statuses[index] == "missing":
                order.append((canonical(name), index))
                scores[index], explanations[index] = score, explanation
                statuses[index] = "invalid" if score is None and not probabilities else "ok"
                if probabilities:
                    reading.probabilities = reading.probabilities or [None] * len(scores)
                    reading.probabilities[index] = probabilities
            elif score is None or score != scores[index]:
                reading.drop(index, "duplicate")
            elif explanation != explanations[index]:
                restated.append(index)
        # Where an item is absent, one of the two may be its answer under a mistyped id.
        for index in restated if "missing" in statuses else ():
            reading.drop(index, "duplicate")
        return order

    def _is_next(self, name: str) -> bool:
        """Whether an id that no item has is the one after the last."""
        number = re.fullmatch(r"(\D{0,40})([0-9]{1,4})", name)
        return bool(
            number and self._loose.get(f"{number[1]}{int(number[2]) - 1}") == len(self.ids) - 1
        )

    def _disputed(self, scores: list[Any], remarks: Remarks) -> set[int]:
        """The items that the remarks correct, withdraw or put on another scale."""
        everything = set(range(len(scores)))
        leads = (scale.without_legends(remarks.before) for scale in self._distinct)
        if all(lead is None or is_unclaimed(lead) for lead in leads):
            return everything
        found: set[int] = set()
        general = []
        for text, is_closing in ((remarks.among, False), (remarks.after, True)):
            named: set[int] = set()
            for sentence in sentences(_PLACE.sub(self._id_at, text)):
                own = {
                    i
                    for name in self._names.findall(sentence)
                    if (i := self.find(name)) is not None
                }
                rest = self._names.sub("it", sentence)
                # "Q1 was hard. Make it a 2." is still about Q1.
                about, named = own or named, own
                amends = own and (_AMENDS.search(rest) or takes_back(rest) or declines(rest))
                found |= {
                    i for i in about if amends or self._has_rival(rest, i, scores[i], "remark")
                }
                general += [sentence] * (is_closing and not own)
        closing = "\n".join(general)
        is_rescaled = all(scale.without_legends(closing) is None for scale in self._distinct)
        if is_rescaled or takes_back(closing) or declines(closing) or disowns(closing):
            return everything
        return found | self._rivalled(closing, scores) if closing.strip() else found

    def _has_rival(self, text: str, index: int, value: Any, role: Role) -> bool:
        return has_rival(text, self.scales[index], value, role=role)

    def _rivalled(self, closing: str, scores: list[Any]) -> set[int]:
        """The items to which a closing remark offers another answer."""
        given = list(zip(self.scales, scores, strict=True))
        rivalled = {one for one in set(given) if has_rival(closing, *one, role="closing")}
        return {index for index, one in enumerate(given) if one in rivalled}

    def _id_at(self, place: re.Match[str]) -> str:
        return self.ids[_PLACES[place[1]]] if _PLACES[place[1]] < len(self.ids) else place[0]

    @cached_property
    def _texts(self) -> dict[str, int | None]:
        """Without texts that are also labels, or that two items share."""
        labels = {_letters(label) for scale in self._distinct for label in scale.labels.values()}
        found: dict[str, int | None] = {}
        for index, question in enumerate(self.questions):
            text = _letters(question.text)
            found[text] = None if text in found or text in labels or not text else index
        return found

    @cached_property
    def _names(self) -> re.Pattern[str]:
        own = [name for name in self.ids if not canonical(name).isdigit()]
        names = "".join(f"{re.escape(name)}|" for name in sorted(own, key=len, reverse=True))
        return re.compile(rf"{v.START}(?:{names}{NUMBERED_ID})(?![0-9]){v.END}", re.IGNORECASE)

    @cached_property
    def _echoes(self) -> Echoes:
        return Echoes(self.questions)
