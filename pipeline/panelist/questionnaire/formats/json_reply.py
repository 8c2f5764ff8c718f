"""Replies in JSON: {"Q1": {"score": 2, "explanation": "…"}, …}."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from panelist.questionnaire.formats.numbering import drop_slipped
from panelist.questionnaire.formats.reading import Reading, ScoreValidator, spoken, was_cut
from panelist.questionnaire.question import Question

_OPENS = re.compile(r'\{\s*"|\[\s*\{')
_MAX_TRIES = 200


class _Twice(list[Any]):
    """The values of a key that an object gives more than once."""


def _keep_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        found = {}
        for key, value in pairs:
            found[key] = _Twice([found[key], value]) if key in found else value
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_keep_repeats, strict=False)


def json_values(text: str) -> Iterator[Any]:
    """Each JSON object or list of objects in a text, among any prose and code fences."""
    at = 0
    for _ in range(_MAX_TRIES):
        if not (start := _OPENS.search(text, at)):
            return
        try:
            value, at = _DECODER.raw_decode(text, start.start())
            yield value
        except json.JSONDecodeError as error:
            # Skip what was read, or a broken object's inner ones would pass for whole replies.
            at = max(error.pos, start.end())
        except (RecursionError, ValueError):
            return


class JsonReader:
    def __init__(self, questions: Sequence[Question]) -> None:
        self._questions, self._checker = questions, ScoreValidator(questions)
        self._index = {question.id.casefold(): i for i, question in enumerate(questions)}
        self._index |= {question.id: i for i, question in enumerate(questions)}

    def read(self, text: str | None, finish_reason: str | None) -> Reading:
        said = spoken(text)
        reading = Reading.blank(len(self._questions))
        for value in json_values(said):
            for index, answer in self._answers(value):
                if isinstance(answer, _Twice) or reading.statuses[index] != "missing":
                    reading.drop(index, "duplicate")
                else:
                    self._enter(reading, index, answer)
        if len(self._questions) > 1 and reading.statuses[-1] == "missing":
            drop_slipped(reading, self._questions, was_cut(finish_reason), extra=False)
        return self._checker.finish(reading, said, finish_reason)

    def _answers(self, value: Any, depth: int = 0) -> Iterator[tuple[int, Any]]:
        """(question, answer) pairs, also from under a wrapper or from a list of records."""
        if isinstance(value, list) and depth < 3:
            for inner in value:
                yield from self._answers(inner, depth + 1)
        elif isinstance(value, dict) and "score" in value and "score" not in self._index:
            name = next((value[key] for key in ("id", "item", "item_id") if key in value), None)
            if (index := self._index.get(str(name).casefold())) is not None:
                yield index, value
            elif name is None and len(self._questions) == 1:
                yield 0, value
        elif isinstance(value, dict) and depth < 3:
            for key, inner in value.items():
                index = self._index.get(key)
                if index is None and (index := self._index.get(key.strip().casefold())) is None:
                    yield from self._answers(inner, depth + 1)
                else:
                    yield index, inner

    def _enter(self, reading: Reading, index: int, answer: Any) -> None:
        fields = answer if isinstance(answer, dict) else {"score": answer}
        score, sentence = fields.get("score"), fields.get("explanation")
        if isinstance(score, str) and re.fullmatch(r" *-?[0-9]{1,5} *", score):
            score = int(score)
        reading.scores[index] = score
        reading.statuses[index] = "invalid" if score is None else "ok"
        if isinstance(sentence, str):
            # A JSON escape can spell half a character, which Parquet cannot hold.
            whole = sentence if sentence.isascii() else sentence.encode(errors="replace").decode()
            reading.explanations[index] = whole.strip() or None
        if isinstance(probabilities := fields.get("probabilities"), dict):
            listed = [probabilities.get(str(code)) for code, _ in self._questions[index].options]
            if all(
                isinstance(probability, int | float) and 0 <= probability <= 1
                for probability in listed
            ):
                reading.probabilities = reading.probabilities or [None] * len(self._questions)
                reading.probabilities[index] = [float(probability or 0) for probability in listed]
