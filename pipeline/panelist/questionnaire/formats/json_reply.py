"""Replies in JSON: {"Q1": {"score": 2, "explanation": "…"}, …}."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from panelist.questionnaire.formats.battery import Battery, Entry, canonical
from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.grammar.answer import Role, find_answer, has_rival
from panelist.questionnaire.formats.grammar.characters import standard
from panelist.questionnaire.formats.grammar.framing import is_withdrawn
from panelist.questionnaire.formats.json_text import Repeated, json_answers
from panelist.questionnaire.formats.reading import Reading, spoken
from panelist.questionnaire.question import Question

_SCORE = re.compile(
    rf"(?:\w+_)?{v.SCORE}s?|(?:\w+_)?(?:label|number|code)|\w*score\w*", re.IGNORECASE
)
_REASON = re.compile(v.REASON, re.IGNORECASE)
IDS = ("id", "item_id", "question_id", "item", "question")
_USUAL = {"score", "explanation"}
_MAX_DEPTH = 3


class JsonReader:
    def __init__(self, questions: Sequence[Question]) -> None:
        self._questions, self._battery = questions, Battery(questions)

    def read(self, text: str | None, finish_reason: str | None) -> Reading:
        said = spoken(text)
        if plain := self._as_asked(said):
            return self._battery.whole(*plain, finish_reason)
        values, remarks = json_answers(said)
        entries = [entry for value in values for entry in self._entries(value)]
        return self._battery.reading(entries, remarks, said, finish_reason)

    def _as_asked(self, text: str) -> tuple[list[Any], list[Any]] | None:
        """The scores and explanations of a reply as it was asked for, with nothing to dispute."""
        try:
            value = orjson.loads(text)
            answers = value.values()
            scores = [answer["score"] for answer in answers]
            sizes = set(map(len, answers))
            if list(value) != self._battery.ids or set(map(type, scores)) != {int}:
                return None
            # orjson keeps only the last of a key that is given twice.
            if text.count('":') != len(scores) * (1 + max(sizes)) or len(sizes) > 1:
                return None
            if sizes == {1}:
                return scores, [None] * len(scores)
            explanations = [answer["explanation"] for answer in answers]
            stripped = [explanation.strip() or None for explanation in explanations]
        except (AttributeError, KeyError, TypeError, ValueError):
            return None
        if sizes != {2} or any(
            self._is_disputed(value[self._battery.ids[index]], scores[index], index)
            for index in self._battery.doubtful(explanations)
        ):
            return None
        return scores, stripped

    def _entries(self, value: Any, depth: int = 0) -> Iterator[Entry]:
        """Also from under a wrapper, and from a list of records."""
        find = self._find
        if depth > _MAX_DEPTH:
            return
        if isinstance(value, list):
            for inner in value:
                yield from self._entries(inner, depth + 1)
        elif isinstance(value, dict) and self._is_record(value):
            names = [str(inner) for key, inner in value.items() if key.lower() in IDS]
            name = next((name for name in names if find(name) is not None), None)
            if len(set(map(find, names)) - {None}) > 1:
                value = {}
            if names or len(self._questions) == 1:
                yield self._entry(name or (names or self._battery.ids)[0], value)
        elif isinstance(value, dict):
            for key, inner in value.items():
                if find(key) is None and not canonical(key)[-1:].isdigit():
                    yield from self._entries(inner, depth + 1)
                else:
                    for answer in inner if isinstance(inner, Repeated) else [inner]:
                        yield self._entry(key, answer)

    def _find(self, name: str) -> int | None:
        """The item that a key names by its id, its text, or both."""
        battery = self._battery
        if (index := battery.find(name)) is not None:
            return index
        first, _, rest = (name := standard(name)).partition(" ")
        by_id = battery.find(first.rstrip(":.)"))
        if by_id is not None and (not rest or battery.with_text(rest) == by_id):
            return by_id
        return battery.with_text(name)

    def _is_record(self, value: dict[str, Any]) -> bool:
        return not any(self._find(key) is not None for key in value) and any(
            _SCORE.fullmatch(key[:40]) and type(inner) not in (dict, list)
            for key, inner in value.items()
        )

    def _entry(self, name: str, answer: Any) -> Entry:
        index = self._find(name)
        if index is None:
            return Entry(name, None, 0, None)
        fields = answer if isinstance(answer, dict) else {"score": answer}
        explanation = explanation_of(fields)
        given = [inner for key, inner in fields.items() if is_answer_key(key)]
        codes = {
            self._code(one, index)
            for inner in given
            for one in (inner if isinstance(inner, Repeated) else [inner])
        }
        score = codes.pop() if len(codes) == 1 else None
        # An embedded model's score is a draw from these, and no words of its own can undo that.
        listed = self._probabilities(fields.get("probabilities"), index)
        if score is not None and not listed and self._is_disputed(fields, score, index):
            score = None
        return Entry(name, index, score, explanation, listed if score is not None else None)

    def _code(self, value: Any, index: int) -> int | None:
        if isinstance(value, str):
            answer = find_answer(standard(value).strip(), self._battery.scales[index])
            return answer.code if answer else None
        # JSON has one kind of number, so 6.0 is 6.
        is_whole = type(value) is int or (type(value) is float and value.is_integer())
        return int(value) if is_whole else None

    def _is_disputed(self, fields: dict[str, Any], score: int, index: int) -> bool:
        """Whether an item's other texts offer another option. Those before the score may weigh."""
        role: Role = "before"
        abstains = score in self._battery.scales[index].abstentions
        for key, inner in fields.items():
            if is_answer_key(key):
                role = "after"
                continue
            for one in inner if isinstance(inner, Repeated) else [inner]:
                if not isinstance(one, str) or key.lower() in (*IDS, "text"):
                    continue
                if not self._battery.doubtful([one]):
                    continue
                text = standard(one).strip()
                if text in ("...", "…") or is_withdrawn(text, 0, abstains):
                    return True
                if has_rival(text, self._battery.scales[index], score, role=role):
                    return True
        return False

    def _probabilities(self, given: Any, index: int) -> list[float] | None:
        if not isinstance(given, dict):
            return None
        listed: list[Any] = [given.get(str(code)) for code, _ in self._questions[index].options]
        valid = all(isinstance(p, int | float) and 0 <= p <= 1 for p in listed)
        return [float(p) for p in listed] if valid else None


def is_answer_key(key: str) -> bool:
    return key == "score" or (key not in _USUAL and bool(_SCORE.fullmatch(key[:40])))


def explanation_of(fields: dict[str, Any]) -> str | None:
    sentence = fields.get("explanation") or next(
        (inner for key, inner in fields.items() if _REASON.fullmatch(key)), None
    )
    sentence = sentence[0] if isinstance(sentence, Repeated) else sentence
    if not isinstance(sentence, str):
        return None
    # A JSON escape can spell half a character, which Parquet cannot hold.
    whole = sentence if sentence.isascii() else sentence.encode(errors="replace").decode()
    return whole.strip() or None
