"""Replies of one line an item, "Q1: 2: sentence", as models really write them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from panelist.questionnaire.formats.battery import NUMBERED_ID, Battery, Entry, Remarks, canonical
from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.grammar.answer import find_answer, has_rival, without_echo
from panelist.questionnaire.formats.grammar.characters import standard
from panelist.questionnaire.formats.grammar.commitments import Answer
from panelist.questionnaire.formats.grammar.framing import introduces_example
from panelist.questionnaire.formats.json_reply import JsonReader
from panelist.questionnaire.formats.layouts import echoed, with_colons, with_ids
from panelist.questionnaire.formats.reading import Reading, spoken, was_cut
from panelist.questionnaire.question import Explanation, Question

# Every repeat is possessive or bounded, so that no reply takes more than linear time.
_PAD = r"[ \t_\"']*+"
_SEPARATOR = r"(?:[-=]>|[:=|·→,;.)\]、」]|--?+(?![0-9])|[–—](?![0-9])|(?<! )[–—])"
_SCORE = r"(?P<score>-?[0-9]{1,5}+)"
_AS_ASKED = {
    "after": rf"{_SCORE}: (?P<sentence>[^\n]++)",
    "before": rf"(?P<sentence>[^\n]+): {_SCORE}",
    "none": rf"{_SCORE}(?P<sentence>)",
}
_LEFT_OVER = re.compile(
    rf"\A(?:[\s:,.;|_)\]·/#¤]|(?<!: )=)*+(?:[-–—]++ *+(?![0-9]))?(?:{v.REASON}{_PAD}:\s*+)?", re.I
)
# A line as asked has two colons, so a third may be another item's.
_INLINE_ID = re.compile(r":[^:\n]*+:[^:\n]*+:")
_PARAGRAPH = re.compile(r"\n[ \t]*+\n")
_EDGES = " \t\n|"
_DASHES = ("-", "--", "–", "—", "?")


@lru_cache(256)
def _line_pattern(ids: tuple[str, ...], explanation: Explanation) -> re.Pattern[str]:
    """Splits a reply at each id. A line that is as asked is taken whole."""
    own = sorted((name for name in ids if not canonical(name).isdigit()), key=len, reverse=True)
    # Ids that no item has, such as E4 after E3, show that the numbering is the model's own.
    stems = {match[1] for name in own if (match := re.fullmatch(r"(.*[^0-9])[0-9]{1,4}", name))}
    names = [*map(re.escape, own), *(rf"{re.escape(stem)}[0-9]{{1,4}}+" for stem in sorted(stems))]
    exact = "|".join([*names, "Q[0-9]{1,4}+"])
    return re.compile(
        rf"\n(?:(?P<exact>{exact}): {_AS_ASKED[explanation]} *+(?=\n|\Z)"
        rf"|(?P<head>[ \t>#_|·・+\-–—\[(\"“«「{v.SYMBOLS}]*+(?i:(?:item )?id: ?)?"
        rf"(?:[0-9]{{1,4}}(?:[.)]| \|) [ _]*+(?=[A-Za-z]{{1,12}} ?[0-9]))?"
        rf"(?P<id>(?i:{'|'.join([*names, NUMBERED_ID])})|[0-9]{{1,4}}+(?![.,][0-9]))(?![^\W_])"
        rf"{_PAD}(?:[)\].]?:|{_SEPARATOR}|(?=[(\[\n]|\Z)|(?<=[ \t])(?=[0-9]))))"
    )


@dataclass(slots=True)
class Segment:
    """An id and the text up to the next. `score` and `sentence` are those of a line as asked."""

    name: str
    item: int | None
    head: str
    texts: list[str]
    score: int | None = None
    sentence: str | None = None


class LinesReader:
    """Finds each item's text by its id, in any order and dress, and reads it by the grammar.

    `prompt` is the text that was shown. A line copied from it, such as its example, is no answer.
    """

    def __init__(
        self, questions: Sequence[Question], explanation: Explanation, prompt: str = ""
    ) -> None:
        self._questions, self._score_last = questions, explanation == "before"
        self._battery, self._explains_after = Battery(questions), explanation == "after"
        self._split = _line_pattern(tuple(sorted(self._battery.ids)), explanation).split
        self._examples = _examples(prompt)

    def read(self, text: str | None, finish_reason: str | None) -> Reading:
        said = standard(written := spoken(text))
        reading = self._read(text, said, finish_reason)
        return reading if said == written else self._as_written(reading, written)

    def _as_written(self, reading: Reading, written: str) -> Reading:
        """The reading with its explanations in the model's own characters, not the grammar's."""
        sentences = self._split("\n" + written)[2 if self._score_last else 3 :: 6]
        own = {standard(one).strip(): one.strip() for one in sentences if one}
        for index, plain in enumerate(reading.explanations):
            # Emphasis around a whole sentence is no part of it.
            if plain in own and own[plain].strip("*`") != plain:
                reading.explanations[index] = own[plain]
        return reading

    def _read(self, text: str | None, said: str, finish_reason: str | None) -> Reading:
        cut = was_cut(finish_reason)
        # The last line of a cut reply may have lost a digit, or the "-3" of "2-3".
        whole = said[: said.rfind("\n") + 1] if cut else said
        for example in self._examples:
            whole = whole.replace(example, "")
        parts = self._split("\n" + whole)
        if reading := self._as_asked(parts, finish_reason):
            return reading
        if said.lstrip().startswith(("{", "[{", "[\n")):
            return self._json.read(text, finish_reason)
        # Lines as asked need no other layout tried, even where some are absent.
        if any(parts[5::6]) or "".join(parts[::6]).strip() or _INLINE_ID.search(whole):
            named = sum(not (name or "").isdigit() for name in parts[5::6])
            if named < len(self._questions) or "Q:" in whole:
                whole = with_ids(whole, self._battery)
            parts = self._split("\n" + with_colons(whole, self._battery))
        before, segments = self._segments(parts)
        if len(self._questions) == 1 and not segments:
            # A lone item needs no id.
            answer, explanation = self._answer(whole, 0)
            entries = [Entry(self._battery.ids[0], 0, answer.code, explanation)] if answer else []
            return self._battery.reading(entries, Remarks(), said, finish_reason)
        return self._battery.reading(*self._entries(before, segments), said, finish_reason)

    def _as_asked(self, parts: list[str], finish_reason: str | None) -> Reading | None:
        """The reading of a reply that is the lines asked for and no more, with none in dispute."""
        if parts[1::6] != self._battery.ids or "".join(parts[::6]).strip():
            return None
        first, second = parts[2::6], parts[3::6]
        numerals, sentences = (second, first) if self._score_last else (first, second)
        scores: list[int | None] = list(map(int, numerals))
        if not sentences[0]:
            return self._battery.whole(scores, [None] * len(scores), finish_reason)
        sentences = list(map(str.strip, sentences))
        explanations: list[str | None] = [sentence or None for sentence in sentences]
        for index in self._battery.doubtful(sentences):
            answer, explanations[index] = self._answer(f"{first[index]}: {second[index]}", index)
            if (
                not answer
                or answer.code != scores[index]
                or self._battery.names_item(sentences[index])
            ):
                return None
        return self._battery.whole(scores, explanations, finish_reason)

    @cached_property
    def _json(self) -> JsonReader:
        return JsonReader(self._questions)

    def _segments(self, parts: list[str]) -> tuple[str, list[Segment]]:
        """The words before the first id, and the segments."""
        find, last = self._battery.find, self._score_last
        names = {name for name in parts[1::6] + parts[5::6] if name and not name.isdigit()}
        named = set(map(find, names))
        before, segments = [parts[0]], []
        texts, counted = before, None
        doubtful = self._battery.doubtful([one or "" for one in parts[2 if last else 3 :: 6]])
        for at in range(1, len(parts), 6):
            exact, first, second, head, name, text = parts[at : at + 6]
            if exact:
                score, sentence = (second, first) if last else (first, second)
                line = f"{first}: {second}" if sentence else score
                segment = Segment(exact, find(exact), f"{exact}:", [line, text])
                if at // 6 not in doubtful:
                    segment.score, segment.sentence = int(score), sentence.rstrip() or None
            else:
                segment = Segment(name, find(name), head, [text])
                # A bare "3." may only number a list or an option, so it must earn its place.
                if name.isdigit():
                    follows = not names and counted == int(name) - 1
                    if segment.item in named or not (follows or self._is_scored(segment)):
                        texts += ["\n", head, text]
                        continue
                    counted = int(name)
            segments.append(segment)
            texts = segment.texts
        return "".join(before), segments

    def _is_scored(self, segment: Segment) -> bool:
        if segment.item is None and len(self._questions) == 1:
            return False
        answer, _ = self._answer(segment.texts[0].partition("\n\n")[0], segment.item or 0)
        if len(self._questions) == 1:
            return bool(answer and answer.slot == "opening" and answer.has_numeral)
        return bool(answer and answer.has_numeral and answer.slot != "declared")

    def _entries(self, before: str, segments: list[Segment]) -> tuple[list[Entry], Remarks]:
        """The answers, without those shown as an example, and the words around them."""
        entries: list[Entry] = []
        among: list[str] = []
        closing: list[str] = []
        given: set[int | None] = set()
        examples: set[int | None] = set()
        lead, is_example = before, False
        for segment in segments:
            # An example lasts until the next words, or until an id comes round again.
            if lead.strip() or segment.item in examples:
                is_example, examples = introduces_example(lead), set()
            entry, answer, own, lead = self._entry(segment, segment is segments[-1])
            # A dash, unlike nothing at all, leaves the item out on purpose.
            is_blank = not entry.explanation and own.strip(_EDGES)[:2].strip() not in _DASHES
            if not answer and (entry.item in given or is_blank):
                # A remark on an item that has its answer, or a heading.
                closing += [f"{segment.head} {own}", lead] if entry.explanation else [lead]
            elif is_example:
                examples.add(entry.item)
                before = ""
            else:
                rest = own[answer.end :] if answer else own
                among += [*closing, rest] if self._battery.names_item(rest) else closing
                closing = [lead]
                given.add(entry.item)
                entries.append(entry)
        return entries, Remarks(*("\n".join(texts).strip() for texts in ([before], among, closing)))

    def _entry(self, segment: Segment, is_last: bool) -> tuple[Entry, Answer | None, str, str]:
        """A segment's entry and answer, the item's own text, and the paragraphs after that."""
        name, index = segment.name, segment.item
        if segment.score is not None and not "".join(segment.texts[1:]).strip():
            return (
                Entry(name, index, segment.score, segment.sentence),
                Answer(segment.score),
                "",
                "",
            )
        own, after = self._divide("".join(segment.texts), index or 0)
        answer, explanation = self._answer(own, index or 0)
        score = answer.code if answer else None
        if echoed(own.strip(_EDGES), self._battery) not in (None, index):
            score = None
        if after and score is not None:
            explanation = explanation or (_sentence(after) if self._explains_after else None)
            # What follows the last item is about them all, and is the battery's to judge.
            is_own = not (is_last or self._battery.names_item(after))
            if is_own and has_rival(after, self._battery.scales[index or 0], score):
                score = None
        return Entry(name, index, score, explanation), answer, own, after

    def _divide(self, text: str, index: int) -> tuple[str, str]:
        """An item's own text, which ends with the paragraph that answers, and what follows it."""
        if len(self._questions) > 1:
            for count, gap in enumerate(_PARAGRAPH.finditer(text)):
                if count < 4 and self._answer(text[: gap.start()], index)[0]:
                    return text[: gap.start()], text[gap.end() :]
        return text, ""

    def _answer(self, text: str, index: int) -> tuple[Answer | None, str | None]:
        text = without_echo(text.strip(_EDGES), self._questions[index].text)
        answer = find_answer(text, self._battery.scales[index], score_last=self._score_last)
        if not answer or answer.code is None:
            return answer, _sentence(text)
        lead, rest = text[: answer.start].rstrip(" \t\n:|=→–—-_([\"'"), text[answer.end :]
        if answer.slot == "declared":
            return answer, _sentence(text)
        return answer, _sentence(lead) or _sentence(rest) or _label(text, answer)


def _label(text: str, answer: Answer) -> str | None:
    """The label after a number, which is all the explanation that "2: Often" has."""
    label = re.search(r"[0-9]\W++([^\W\d].*)", text[answer.start : answer.end])
    return label[1] if label else None


def _examples(prompt: str) -> list[str]:
    """The answers with a sentence that the prompt itself holds."""
    # Few prompts have any, and a search that begins with a colon takes a fraction of the time.
    if not re.search(r": ?-?[0-9]{1,5}:", prompt):
        return []
    return re.findall(r"[A-Za-z]{1,12}[0-9]{1,4}: ?-?[0-9]{1,5}: ?[^\n\"”]{8,300}+", prompt)


def _sentence(rest: str) -> str | None:
    """An explanation: its first line and indented ones after it, but no closing remark."""
    first, *others = _LEFT_OVER.sub("", rest).split("\n", 20)[:20]
    for line in others:
        if not line.strip() or not line.startswith((" ", "\t")):
            break
        first += " " + line.strip()
    first = first.strip(_EDGES)
    for mark in '_"':
        if first.startswith(mark) and first.endswith(mark) and first.count(mark) == 2:
            first = first[1:-1]
    return first if any(map(str.isalnum, first)) else None
