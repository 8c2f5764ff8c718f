"""Whole replies to a page with other types than ratings: in lines, in JSON or as free text."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from panelist.questionnaire.formats.battery import NUMBERED_ID, Entry, Remarks
from panelist.questionnaire.formats.grammar.answer import Role
from panelist.questionnaire.formats.grammar.characters import standard
from panelist.questionnaire.formats.grammar.commitments import Answer
from panelist.questionnaire.formats.json_reply import IDS, JsonReader, explanation_of, is_answer_key
from panelist.questionnaire.formats.json_text import Repeated, json_answers
from panelist.questionnaire.formats.lines import LinesReader, Segment
from panelist.questionnaire.formats.reading import Reading, spoken, was_cut
from panelist.questionnaire.formats.typed.battery import TypedBattery
from panelist.questionnaire.formats.typed.options import specified
from panelist.questionnaire.formats.typed.value import IN_DOUBT, Found
from panelist.questionnaire.formats.typed.words import REFUSED
from panelist.questionnaire.question import Explanation, Question

_JSON = re.compile(r"\s*+(?:```\w*+\s*+)?(?:\{\s*+[\"']|\[\s*+\{)")
_FENCE = re.compile(r"^```\w{0,12}+[ \t]*+$", re.MULTILINE)
_PARAGRAPH = re.compile(r"\n[ \t]*+\n")
# What a model adds after an answer: a word in its own name, or the next items' heading.
_SIGN_OFF = re.compile(
    r"\n[ \t]*+\n(?=[-*_]{3}|[(*_]*+(?:(?:please )?note\b[*_]*+(?::| that)|disclaimer"
    r"|(?:please )?let me know|(?:I )?hope (?:this|that|these) help|would you like me|feel free to"
    r"|if you(?:['’]d| would)? (?:like|need|want) (?:me|any|more)|these (?:answers|responses)"
    r"|correction\b|as an AI\b)|#++ [^\n]++\Z|\*\*[^\n*]++\*\*\Z)",
    re.IGNORECASE,
)


def _entry(name: str, index: int, found: Found) -> Entry:
    if found is REFUSED:
        return Entry(name, index, None, None, is_refusal=True)
    return Entry(name, index, found.value, found.explanation, None, found.specified)


class TypedLinesReader(LinesReader):
    """An answer runs from its id to the next. A bare number is no id, as lists have those."""

    _battery: TypedBattery

    def __init__(self, questions: Sequence[Question], explanation: Explanation) -> None:
        self._questions, self._explanation = questions, explanation
        self._score_last, self._explains_after = explanation == "before", explanation == "after"
        self._battery = battery = TypedBattery(questions, explanation)
        self._open = {i for i, reader in battery.readers.items() if not reader.kind.is_explained}
        self._headings = dict.fromkeys(t for q in questions for t in (q.stem, q.lead) if t)
        stems = {found[1] for name in battery.ids if (found := re.fullmatch(r"(.*\D)\d+", name))}
        names = [*map(re.escape, sorted(sorted(battery.ids), key=len, reverse=True))]
        names += [rf"{re.escape(stem)}[0-9]{{1,4}}+" for stem in sorted(stems)]
        names += [NUMBERED_ID] * any(stem.casefold() == "q" for stem in stems)
        self._heads = re.compile(
            r"^(?P<bar>\|)?[ \t>#*_`•\-\[\"]*+(?:[0-9]{1,4}[.)] [*_`]*+(?=\w+[*_`]*+:))??"
            rf"(?:(?:item )?id: ?)?(?P<id>{'|'.join(names)})(?P<shut>[*_`\]\"]*+)"
            r"(?:[ \t]*+(?:[:：](?:[*_]{2}(?=\s))?|(?(bar)\||(?!)))"
            r"| [-–—=] |(?<=[0-9])[.)] |[ \t]*+$)",
            re.IGNORECASE | re.MULTILINE,
        )

    def read(self, text: str | None, finish_reason: str | None) -> Reading:
        said = spoken(text).replace("\r\n", "\n")
        if _JSON.match(said):
            return self._json.read(text, finish_reason)
        before, segments = self._split_at_ids(_FENCE.sub("", said) if "```" in said else said)
        if not segments and len(self._questions) == 1:
            return read_whole(self._battery, said, finish_reason)
        # The last answer of a cut reply may have lost a digit, an option or its ending.
        whole = segments[:-1] if was_cut(finish_reason) else segments
        entries, remarks = self._entries(standard(before), whole)
        doubted = self._run_on(segments)
        entries = [one._replace(score=None) if one.item in doubted else one for one in entries]
        return self._battery.reading(entries, remarks, said, finish_reason)

    @cached_property
    def _json(self) -> JsonReader:
        return TypedJsonReader(self._questions, self._explanation)

    def _split_at_ids(self, text: str) -> tuple[str, list[Segment]]:
        find, ids = self._battery.find, self._battery.ids
        heads = list(self._heads.finditer(text))
        # Beside the line of the item `why`, "Why:" begins a sentence.
        exact = {find(head["id"]) for head in heads if head["id"] in ids}
        heads = [head for head in heads if head["id"] in ids or find(head["id"]) not in exact]
        segments = []
        for head, end in zip(heads, [*(head.start() for head in heads[1:]), None], strict=False):
            index, own = find(head["id"]), text[head.end() : end]
            if head["bar"]:
                own = own.rstrip().removesuffix("|")
            if head[0].count("**") == 1:
                own = own.replace("**", "", 1)
            own = own if index in self._battery.readers else standard(own)
            segments.append(Segment(head["id"], index, f"{head['id']}:", [own]))
        return text[: heads[0].start()] if heads else text, segments

    def _run_on(self, segments: list[Segment]) -> set[int | None]:
        """The open answers whose end is in doubt, as another item's answer may be part of them."""
        if not self._open:
            return set()
        counts = Counter(segment.item for segment in segments)
        absent = [re.escape(name) for at, name in enumerate(self._battery.ids) if at not in counts]
        inline = re.compile(rf"\b(?:{'|'.join(absent) or '(?!)'})[*_]*+ ?:")
        doubted = {one.item for one in segments if inline.search(one.texts[0])}
        for one, following in pairwise(segments):
            if following.item is None or counts[following.item] > 1:
                doubted.add(one.item)
        return doubted & self._open

    def _entry(self, segment: Segment, is_last: bool) -> tuple[Entry, Answer | None, str, str]:
        index, text = segment.item, segment.texts[0]
        if index is None:
            return Entry(segment.name, None, 0, None), Answer(0), "", ""
        if not (reader := self._battery.readers.get(index)):
            return super()._entry(segment, is_last)
        text, after = text.strip(), ""
        for heading in self._headings if index in self._open else ():
            text = text.removesuffix(f"\n{heading}").rstrip()
        gap = (_SIGN_OFF if index in self._open else _PARAGRAPH).search(text)
        found = reader.read(text[: gap.start()]) if gap else None
        if gap and found and found.value is not None:
            text, after = text[: gap.start()], standard(text[gap.end() :])
            # What follows the last item is about them all, and is the battery's to judge.
            is_own = not is_last or re.match(r"\W*+[0-9]", after)
            if is_own and reader.is_disputed(after, found.value, "after"):
                found = IN_DOUBT
        else:
            found = reader.read(text)
        if not found:
            said = text if any(map(str.isalpha, text)) else None
            return Entry(segment.name, index, None, said), None, text, after
        # What an open answer says of other items is its own matter.
        own = "" if index in self._open else found.explanation or ""
        return _entry(segment.name, index, found), Answer(0), own, after


class TypedJsonReader(JsonReader):
    """`is_drawn` says that the values were drawn from a model, whose words cannot undo them."""

    _battery: TypedBattery

    def __init__(
        self, questions: Sequence[Question], explanation: Explanation, is_drawn: bool = False
    ) -> None:
        self._questions, self._is_drawn = questions, is_drawn
        self._battery = TypedBattery(questions, explanation)
        self._battery.may_slip &= not is_drawn

    def read(self, text: str | None, finish_reason: str | None) -> Reading:
        values, remarks = json_answers(said := spoken(text))
        entries = [entry for value in values for entry in self._entries(value)]
        if entries and was_cut(finish_reason) and not said.rstrip(" \n,`").endswith("}"):
            # A list may be whole where the words or the reason that belong to it are not.
            entries = entries[:-1] if said.rfind("]") > said.rfind("}") else entries
        return self._battery.reading(entries, remarks, said, finish_reason)

    def _is_record(self, value: dict[str, Any]) -> bool:
        is_named = len(self._questions) == 1 or any(key.lower() in IDS for key in value)
        if is_named and "answer" in value and "answer" not in self._battery.ids:
            inner = value["answer"]
            return not (isinstance(inner, dict) and inner.keys() & set(self._battery.ids))
        return super()._is_record(value)

    def _entry(self, name: str, answer: Any) -> Entry:
        index = self._find(name)
        if index is None or not (reader := self._battery.readers.get(index)):
            return super()._entry(name, answer)
        is_record = isinstance(answer, dict) and any(map(is_answer_key, answer))
        fields = answer if is_record else {"answer": answer}
        given = [
            reader.from_json(one)
            for key, inner in fields.items()
            if is_answer_key(key)
            for one in (inner if isinstance(inner, Repeated) else [inner])
        ]
        found = given[0] if all(one.value == given[0].value for one in given) else IN_DOUBT
        if found.value is None:
            return _entry(name, index, found)
        if not self._is_drawn and self._disputes(fields, index, found.value):
            return Entry(name, index, None, explanation_of(fields))
        return Entry(
            name,
            index,
            found.value,
            explanation_of(fields) or found.explanation,
            self._probabilities(fields.get("probabilities"), index) if self._is_drawn else None,
            specified(fields.get("other")) or found.specified,
        )

    def _disputes(self, fields: dict[str, Any], index: int, value: Any) -> bool:
        role: Role = "before"
        for key, inner in fields.items():
            if is_answer_key(key):
                role = "after"
            elif (
                isinstance(inner, str)
                and key.lower() not in (*IDS, "text", "other")
                and self._battery.readers[index].is_disputed(standard(inner).strip(), value, role)
            ):
                return True
        return False


def read_whole(battery: TypedBattery, text: str | None, finish_reason: str | None) -> Reading:
    """A reply that is one question's answer, with no id."""
    said, reader = spoken(text).strip(), battery.readers[0]
    if not reader.kind.is_explained and (gap := _SIGN_OFF.search(said)):
        said = said[: gap.start()]
    found = None if was_cut(finish_reason) else reader.read(said)
    entries = [_entry(battery.ids[0], 0, found)] if found else []
    return battery.reading(entries, Remarks(), said, finish_reason)
