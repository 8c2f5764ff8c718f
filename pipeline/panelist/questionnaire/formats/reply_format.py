"""The formats in which a model can be asked to reply. To add one, give it an entry in `FORMATS`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from panelist.questionnaire.formats.free_text import TextReader, read_prose
from panelist.questionnaire.formats.json_reply import JsonReader
from panelist.questionnaire.formats.lines import LinesReader
from panelist.questionnaire.formats.probabilities import DistributionReader, LogprobsReader
from panelist.questionnaire.formats.reading import Reading
from panelist.questionnaire.formats.schemas import strict_object
from panelist.questionnaire.formats.similarity import Embed, SimilarityReader
from panelist.questionnaire.formats.typed.battery import TypedBattery
from panelist.questionnaire.formats.typed.replies import (
    TypedJsonReader,
    TypedLinesReader,
    read_whole,
)
from panelist.questionnaire.formats.typed.wording import groups, is_typed, takes_codes, typed_schema
from panelist.questionnaire.question import Explanation, Question
from panelist.questionnaire.types import TYPES

# From a reply and its finish reason. A format of `logprobs` gets the whole response instead.
Reader = Callable[[str | None, str | None], Reading]

# GPT-3.5's 18,016 PhDGPT replies take 26 tokens an item, and 51 at most.
_TOKENS_AN_ITEM = {"after": 80, "before": 80, "none": 16}
_TOKENS_A_REPLY = 300
_TOKENS_AN_OPTION = 12
_TOKENS_TO_SPECIFY = (0, 8, 40)
# Only the first token counts, but a space or an asterisk may come before it.
_TOKENS_FOR_LOGPROBS = 4
# Tokens an item, in a terse reply and a wordy one.
_USUAL_TOKENS = {"none": (5, 8), "after": (15, 50), "before": (15, 50)}
_JSON_TOKENS = 8
# About one token of an item's id. The figures above allow for three, as in `Q42`.
_ID_PIECE, _USUAL_PIECES = re.compile(r"[A-Za-z]{1,4}|."), 3


@lru_cache(8192)
def _id_tokens(name: str) -> int:
    return max(0, len(_ID_PIECE.findall(name)) - _USUAL_PIECES)


class ReaderSettings(NamedTuple):
    explanation: Explanation
    min_mass: float
    anchors: Sequence[Mapping[int, str]]
    embed: Embed
    prompt: str = ""


class ReplyTokens(NamedTuple):
    """The length of a terse reply and of a wordy one, and the room that any whole one needs."""

    terse: float
    wordy: float
    room: int


@dataclass(frozen=True)
class ReplyFormat:
    """All that differs between formats. Its wording and schema are part of a call's identity.

    wording        how to reply, for each `explanation` that it takes; the first is the default
    any_type       the same where an answer is more than a number; without it, none can be
    options_lead   the sentence above the options; none are shown without it
    presentations  those that it takes, with the `reason` where that is not all
    field          what its JSON schema asks for each item, where it has a schema
    drawn_from     what the score is drawn from, where the reply gives probabilities
    """

    wording: Mapping[Explanation, str]
    reader: Callable[[Sequence[Question], ReaderSettings], Reader]
    any_type: Mapping[Explanation, str] | None = None
    options_lead: str = "Answer {each} with one of these numbers:"
    presentations: tuple[str, ...] = ("battery", "single", "sequential")
    reason: str = ""
    field: str = ""
    drawn_from: str = ""
    free_text: bool = False
    logprobs: bool = False
    anchored: bool = False

    def layout(self, questions: Sequence[Question], explanation: Explanation) -> dict[str, Any]:
        """What the layout template prints for these questions in this format."""
        each = "each item" if len(questions) > 1 else "the item"
        typed, wording = is_typed(questions), self.wording[explanation]
        if typed and self.any_type and (self.field or not takes_codes(questions)):
            is_open = not any(TYPES[question.type].is_explained for question in questions)
            wording = self.any_type["none" if is_open else explanation]
        is_grouped = typed or any(question.stem or question.lead for question in questions)
        is_shared = not is_grouped and len({question.options for question in questions}) == 1
        return {
            "items": questions,
            "groups": groups(questions, self.options_lead, bool(self.field)) if is_grouped else (),
            "options": questions[0].options if is_shared else None,
            "options_lead": self.options_lead.format(each=each),
            "how_to_reply": wording.format(each=each),
            # Where a reply is one answer, an id in the prompt would be echoed before it.
            "shows_ids": "battery" in self.presentations,
        }

    def tokens(self, questions: Sequence[Question], explanation: Explanation) -> ReplyTokens:
        if self.logprobs:
            return ReplyTokens(1, _TOKENS_FOR_LOGPROBS, _TOKENS_FOR_LOGPROBS)
        # What long ids, and JSON's keys and indents, add to a reply.
        frame = sum(_id_tokens(question.id) for question in questions)
        frame += _JSON_TOKENS * len(questions) * bool(self.field)
        stated = sum(len(q.options) for q in questions) * (self.field == "probabilities")
        room = _TOKENS_A_REPLY + len(questions) * _TOKENS_AN_ITEM[explanation] + frame
        more = _beyond_codes(questions) if is_typed(questions) else (0, 0, 0)
        room += more[2]
        if self.free_text and not self.anchored:
            return ReplyTokens(1, room, room)
        frame += _JSON_TOKENS * stated
        terse, wordy = (n * len(questions) + frame for n in _USUAL_TOKENS[explanation])
        return ReplyTokens(terse + more[0], wordy + more[1], room + stated * _TOKENS_AN_OPTION)

    def schema(
        self, questions: Sequence[Question], explanation: Explanation
    ) -> dict[str, Any] | None:
        """A strict JSON schema for the answers.

        Written out here, since it must not change with a library's version. Scores are enums,
        which every provider enforces; each scale is defined once, since OpenAI allows 1,000 enum
        values in all.
        """
        if not self.field:
            return None
        if self.any_type and is_typed(questions):
            return typed_schema(questions, explanation)
        scales: dict[tuple[int, ...], str] = {}
        answers = {}
        for question in questions:
            codes = tuple(code for code, _ in question.options)
            name = scales.setdefault(codes, f"answer{len(scales) + 1}")
            answers[question.id] = {"$ref": f"#/$defs/{name}"}
        orders = {"after": (self.field, "explanation"), "before": ("explanation", self.field)}
        definitions = {}
        for codes, name in scales.items():
            types = {
                "score": {"type": "integer", "enum": list(codes)},
                "probabilities": strict_object({str(code): {"type": "number"} for code in codes}),
                "explanation": {"type": "string"},
            }
            definitions[name] = strict_object(
                {f: types[f] for f in orders.get(explanation, [self.field])}
            )
        return strict_object(answers) | {"$defs": definitions}


def _beyond_codes(questions: Sequence[Question]) -> tuple[int, ...]:
    needs = [TYPES[question.type].tokens(question) for question in questions]
    needs += [_TOKENS_TO_SPECIFY for question in questions if question.other]
    return tuple(map(sum, zip(*needs, strict=True)))


def _lines(questions: Sequence[Question], settings: ReaderSettings) -> Reader:
    if is_typed(questions):
        return TypedLinesReader(questions, settings.explanation).read
    return LinesReader(questions, settings.explanation, settings.prompt).read


def json_reader(
    questions: Sequence[Question], explanation: Explanation, is_drawn: bool = False
) -> Reader:
    if is_typed(questions):
        return TypedJsonReader(questions, explanation, is_drawn).read
    return JsonReader(questions).read


def _text(questions: Sequence[Question], settings: ReaderSettings) -> Reader:
    if is_typed(questions):
        return partial(read_whole, TypedBattery(questions, settings.explanation))
    return TextReader(questions[0], settings.explanation).read


_LINE = "Write one line for {each} and nothing else, in this form:\nitem id: "
_OBJECT = "Reply with one JSON object and nothing else. Under the id of {each}, give "
_SENTENCE = 'an "explanation" of one sentence in your own voice'
_STATED = (
    '"probabilities": for each answer\'s number, the chance from 0 to 1 that you would choose it. '
    "An item's chances add up to 1."
)
_NUMBER = "Reply with the number alone."
_OWN_WORDS = "Say how far this holds for you, in one or two sentences of your own."

FORMATS = {
    "lines": ReplyFormat(
        {
            "after": _LINE + "number: one sentence in your own voice that explains your answer",
            "before": _LINE + "one sentence in your own voice that weighs your answer: number",
            "none": _LINE + "number",
        },
        _lines,
        {
            "after": _LINE + "answer: one sentence in your own voice that explains your answer",
            "before": _LINE + "one sentence in your own voice that weighs your answer: answer",
            "none": _LINE + "answer",
        },
    ),
    "json": ReplyFormat(
        {
            "after": f'{_OBJECT}your "score" and then {_SENTENCE}.',
            "before": f'{_OBJECT}{_SENTENCE} and then your "score".',
            "none": f'{_OBJECT}an object with your "score".',
        },
        lambda questions, settings: json_reader(questions, settings.explanation),
        {
            "after": f'{_OBJECT}your "answer" and then {_SENTENCE}.',
            "before": f'{_OBJECT}{_SENTENCE} and then your "answer".',
            "none": f'{_OBJECT}an object with your "answer".',
        },
        field="score",
    ),
    "text": ReplyFormat(
        {
            "after": "Begin with the number of your answer, and then explain it briefly in your "
            "own voice.",
            "before": 'Weigh it briefly in your own voice, and end with "Answer:" and the number.',
            "none": _NUMBER,
        },
        _text,
        {
            "after": "Give your answer alone on the first line, and then explain it briefly in "
            "your own voice.",
            "before": 'Weigh it briefly in your own voice, and end with a line that has "Answer:" '
            "and your answer.",
            "none": "Reply with the answer alone.",
        },
        presentations=("single", "sequential"),
        reason="reads one answer from a reply",
        free_text=True,
    ),
    "logprobs": ReplyFormat(
        {"none": _NUMBER},
        lambda questions, settings: LogprobsReader(questions[0], settings.min_mass).read,
        presentations=("single",),
        reason="weighs the first token of a reply to one item, and a conversation would remember "
        "another answer than the one drawn",
        drawn_from="the model's probabilities for the options",
        logprobs=True,
    ),
    "distribution": ReplyFormat(
        {
            "after": f"{_OBJECT}{_STATED} Then give {_SENTENCE}.",
            "before": f"{_OBJECT}{_SENTENCE} and then {_STATED}",
            "none": f"{_OBJECT}{_STATED}",
        },
        lambda questions, _: DistributionReader(questions).read,
        options_lead="These are the possible answers to {each}:",
        field="probabilities",
        drawn_from="the probabilities that the model stated",
    ),
    "similarity": ReplyFormat(
        {"after": f"{_OWN_WORDS} Give no number or rating."},
        lambda _, settings: SimilarityReader(settings.anchors, settings.embed).read,
        options_lead="",
        presentations=("single", "sequential"),
        reason="reads one answer from a reply",
        drawn_from="the similarity of the model's words to the anchor statements",
        free_text=True,
        anchored=True,
    ),
}
# An open-ended task's: its prompt is shown as it is, and the reply is kept whole.
PROSE = ReplyFormat({}, lambda *_: read_prose, free_text=True)
