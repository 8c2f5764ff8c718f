"""Replies that give each option a probability, and the seeded draw of a score from them."""

import math
import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, takewhile
from typing import Any

import orjson

from panelist.files.hashing import uniform
from panelist.questionnaire.formats.battery import Battery, Entry
from panelist.questionnaire.formats.grammar.answer import find_answer
from panelist.questionnaire.formats.grammar.characters import standard
from panelist.questionnaire.formats.grammar.scale import scale_of
from panelist.questionnaire.formats.json_reply import explanation_of
from panelist.questionnaire.formats.json_text import json_answers
from panelist.questionnaire.formats.reading import Reading, spoken
from panelist.questionnaire.question import Question

# Stated probabilities are rounded: three times .33 is a whole distribution, .5 and .3 are not.
_SLACK = 0.051
# vLLM and llama.cpp list the token that ends the turn, such as <|im_end|>, among the reply's.
_SPECIAL = re.compile(r"<[^<>]+>|\[\|?[A-Za-z_]+\|?\]")
_DRESS = " \t\r\n*_`\"'([▁Ġ"
_QUOTED = re.compile(r"[0-9]{1,3}(?:\.[0-9]{1,20})? ?%?")


def drawn(reading: Reading, questions: Sequence[Question], seed: int, call_id: str) -> Reading:
    """The reading with a score drawn for each usable item, from the seed and the call alone."""
    scores = list(reading.scores)
    for index, probabilities in enumerate(reading.probabilities or ()):
        if probabilities and scores[index] is None and reading.statuses[index] == "ok":
            edges = list(accumulate(probabilities))
            option = bisect(edges, uniform(seed, call_id, index) * edges[-1])
            scores[index] = questions[index].options[option][0]
    return replace(reading, scores=scores)


class LogprobsReader:
    """The options' probabilities as the reply's first token. They sum to the mass on the options.

    Spellings of one number (" 3", "3") add up, and an option outside the server's list counts as 0.
    The list is read, not the text: llama.cpp's may hold tokens that the text lacks.
    """

    def __init__(self, question: Question, min_mass: float) -> None:
        self._codes, self._min_mass = [str(code) for code, _ in question.options], min_mass
        self._scale = scale_of(question.options)

    def read(self, envelope: str | None, finish_reason: str | None) -> Reading:
        if finish_reason in ("refusal", "content_filter"):
            return Reading.blank(1, "refused" if finish_reason == "refusal" else "filtered")
        try:
            logprobs = orjson.loads(envelope or "")["choices"][0]["logprobs"]
            probabilities = self._probabilities(logprobs)
            texts = (token["token"] for token in logprobs["content"])
            written = "".join(takewhile(lambda text: not _SPECIAL.fullmatch(text), texts))
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            probabilities = []
        if not probabilities or not sum(probabilities) < 1.01:
            return Reading.blank(1, "no_logprobs")
        if sum(probabilities) < self._min_mass:
            return Reading("low_mass", 0, [None], [None], ["low_mass"], [probabilities])
        if self._goes_on(written):
            return Reading.blank(1, "invalid")
        return Reading("ok", 1, [None], [None], ["ok"], [probabilities])

    def _goes_on(self, written: str) -> bool:
        """Whether the first token only began an answer, such as "10", "3.5" or "4 or 5"."""
        line = standard(re.sub("[▁Ġ]", " ", written)).lstrip(_DRESS).replace("Ċ", "\n")
        line = line.partition("\n")[0].rstrip()
        if len(line) < 2 or line[0] not in self._codes:
            return False
        if answer := find_answer(line, self._scale):
            return answer.code != int(line[0])
        # The few tokens allowed may end inside a label or "out of 5", or begin a sentence.
        wordings = (self._scale.labels[int(line[0])], f"out of {self._scale.high}")
        rest = line[1:].lstrip(" /")
        begun = line[1] in " /" and any(one.startswith(rest.lower()) for one in wordings)
        return not (begun or (line[1] == " " and rest[0].isupper()))

    def _probabilities(self, logprobs: dict[str, Any]) -> list[float]:
        tokens = logprobs["content"]
        found, before = dict.fromkeys(self._codes, 0.0), 0.0
        for token in tokens:
            for other in token["top_logprobs"]:
                if (code := other["token"].strip(_DRESS)) in found and other["logprob"] is not None:
                    found[code] += math.exp(before + other["logprob"])
            if token["token"].strip(_DRESS):
                break
            # Some tokenizers write a space before any number, and some models a `**`. What
            # follows counts only as far as that start was likely.
            before += token["logprob"]
        return list(found.values()) if tokens[0]["top_logprobs"] else []


class DistributionReader:
    """{"Q1": {"probabilities": {"1": 0.2, "2": 0.8}}, …}, in fractions or in percent.

    A distribution must name every option and no other, and add up, apart from rounding.
    """

    def __init__(self, questions: Sequence[Question]) -> None:
        self._questions, self._battery = questions, Battery(questions)

    def read(self, text: str | None, finish_reason: str | None) -> Reading:
        said = spoken(text)
        values, remarks = json_answers(said)
        entries = []
        for value in (value for value in values if isinstance(value, dict)):
            if len(self._questions) == 1 and "probabilities" in value:
                value = {self._questions[0].id: value}
            entries += [self._entry(name, answer) for name, answer in value.items()]
        return self._battery.reading(entries, remarks, said, finish_reason)

    def _entry(self, name: str, answer: Any) -> Entry:
        index = self._battery.find(name)
        fields = answer if isinstance(answer, dict) else {}
        given = fields.get("probabilities", fields)
        listed = None if index is None else _stated(given, self._questions[index])
        return Entry(name, index, None, explanation_of(fields), listed)


def _stated(given: Any, question: Question) -> list[float] | None:
    codes = [str(code) for code, _ in question.options]
    if not isinstance(given, dict) or len(given) != len(codes):
        return None
    if given.keys() != set(codes):
        answers = (find_answer(standard(key), scale_of(question.options)) for key in given)
        given = {str(a and a.code): p for a, p in zip(answers, given.values(), strict=True)}
    if given.keys() != set(codes):
        return None
    values = [given[code] for code in codes]
    if all(isinstance(value, str) and _QUOTED.fullmatch(value) for value in values):
        values = [float(value.rstrip(" %")) for value in values]
    if not all(type(value) in (int, float) and 0 <= value <= 100 for value in values):
        return None
    total = sum(values)
    is_whole = min(abs(total - 1), abs(total / 100 - 1)) <= _SLACK
    return [value / total for value in values] if is_whole else None
