"""Questions as a respondent sees them: worded, ordered, laid out, and sent with a context."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from panelist.design.ask import Ask
from panelist.design.open_tasks import OpenTask
from panelist.design.prompts.context import Context
from panelist.design.prompts.request import Message, PromptParts, Request
from panelist.files.hashing import digest, shuffled
from panelist.files.templates import Template
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.question import Question

# GPT-3.5's 18,016 PhDGPT replies take 26 tokens an item, and 51 at most.
_TOKENS_AN_ITEM = {"after": 80, "before": 80, "none": 16}
_TOKENS_A_REPLY = 300
_TOKENS_AN_OPTION = 12
# Only the first token counts, but a space or an asterisk may come before it.
_TOKENS_FOR_LOGPROBS = 4
# Tokens an item, in a terse reply and a wordy one.
_USUAL_TOKENS = {"none": (5, 8), "after": (15, 50), "before": (15, 50)}
_JSON_TOKENS = 8
# About one token of an item's id. The figures above allow for three, as in `Q42`.
_ID_PIECE, _USUAL_PIECES = re.compile(r"[A-Za-z]{1,4}|."), 3


@dataclass(frozen=True, eq=False)
class Page:
    """The questions of one message.

    For each question, `items` is its index in the instrument, `positions` its place among all that
    the respondent sees, and `codes` its options' own codes in the order shown.
    """

    form: "Form"
    questions: tuple[Question, ...]
    items: tuple[int, ...]
    positions: tuple[int, ...]
    codes: tuple[tuple[int, ...], ...]
    text: str
    schema: dict[str, Any] | None

    @cached_property
    def key(self) -> str:
        return digest(self.text, self.schema)

    @cached_property
    def room(self) -> int:
        """The tokens that a whole reply needs."""
        ask = self.form.ask
        if self.form.task:
            return self.form.task.max_tokens
        if ask.format == "logprobs":
            return _TOKENS_FOR_LOGPROBS
        room = _TOKENS_A_REPLY + len(self.questions) * _TOKENS_AN_ITEM[ask.explanation]
        return room + self._frame + self._stated * _TOKENS_AN_OPTION

    @property
    def usual_tokens(self) -> tuple[float, float]:
        """The length of a terse reply and of a wordy one, for estimates."""
        ask = self.form.ask
        if self.form.task or ask.format in ("text", "logprobs"):
            return self.room / 4 if self.form.task else 1, self.room
        frame = self._frame + _JSON_TOKENS * self._stated
        terse, wordy = (n * len(self.questions) + frame for n in _USUAL_TOKENS[ask.explanation])
        return terse, wordy

    @property
    def _frame(self) -> int:
        """The tokens that long ids, and JSON's keys and indents, add to a reply."""
        pieces = (len(_ID_PIECE.findall(question.id)) for question in self.questions)
        each = _JSON_TOKENS if self.schema else 0
        return sum(each + max(0, count - _USUAL_PIECES) for count in pieces)

    @property
    def _stated(self) -> int:
        """How many probabilities a reply states."""
        return sum(map(len, self.codes)) if self.form.ask.format == "distribution" else 0

    def request(self, context: Context, earlier: tuple[Message, ...] = ()) -> Request:
        """This page for one respondent. `earlier` is the conversation so far, context included."""
        ask = self.form.ask
        persona = (Message("system", context.text),) if context.text else ()
        if earlier:
            before, texts = earlier, [self.text]
        elif ask.persona == "system":
            before, texts = persona + context.history, [self.text]
        else:
            before, texts = context.history, [context.text, self.text]
        text = "\n\n".join(filter(None, texts[:: -1 if ask.persona == "last" else 1]))
        messages = (*before, Message("user", text))
        if self.form.task or ask.format in ("text", "similarity"):
            return Request(messages, self.room)
        parts = PromptParts(
            earlier or persona + context.history,
            self.form.instrument.instructions,
            self.questions,
            ask.explanation,
        )
        return Request(messages, self.room, self.schema, parts, ask.format == "logprobs")


@dataclass(frozen=True, eq=False)
class Form:
    """An instrument under one variant. `name` is the instrument's; `instrument` its wording.

    The form of an open-ended `task` has the task's prompts for items, and shows them as they are.
    """

    variant: str
    name: str
    ask: Ask
    instrument: Instrument
    layout: Template
    task: OpenTask | None = None

    @property
    def is_shuffled(self) -> bool:
        return "shuffled" in (self.ask.item_order, self.ask.option_order)

    @cached_property
    def conversations(self) -> tuple[tuple[int, ...], ...]:
        """The items of each conversation that a respondent has."""
        items = tuple(range(len(self.instrument.items)))
        return tuple((item,) for item in items) if self.ask.presentation == "single" else (items,)

    def pages(self, items: tuple[int, ...], draw: str | None) -> tuple[Page, ...]:
        """One conversation's pages. `draw` seeds the orders; None leaves them unshuffled."""
        if draw and self.ask.item_order == "shuffled":
            items = shuffled(items, draw, "items")
        if self.ask.presentation != "sequential":
            return (self._page(items, 0, draw),)
        return tuple(self._page((item,), turn, draw) for turn, item in enumerate(items))

    def _page(self, items: tuple[int, ...], before: int, draw: str | None) -> Page:
        ask, instrument = self.ask, self.instrument
        positions = tuple(range(before + 1, before + len(items) + 1))
        # Models renumber or re-sort ids that are out of order, so shown ids follow the order shown.
        relabel = ask.item_order == "shuffled" and ask.presentation != "single"
        scales: dict[int, tuple[tuple[tuple[int, str], ...], tuple[int, ...]]] = {}
        questions, codes = [], []
        for position, index in zip(positions, items, strict=True):
            item = instrument.items[index]
            options = instrument.options_of(item)
            if id(options) not in scales:
                scales[id(options)] = self._options(options, draw)
            shown, own = scales[id(options)]
            questions.append(Question(f"Q{position}" if relabel else item.id, item.text, shown))
            codes.append(own)
        variables = {
            "instructions": instrument.instructions,
            "items": questions,
            "options": questions[0].options if len({q.options for q in questions}) == 1 else None,
            "format": ask.format,
            "explanation": ask.explanation,
            "follows": before > 0,
        }
        schema = reply_schema(questions, ask) if ask.format in ("json", "distribution") else None
        text = questions[0].text if self.task else self.layout.render(variables)
        return Page(self, tuple(questions), items, positions, tuple(codes), text, schema)

    def _options(
        self, options: dict[int, str], draw: str | None
    ) -> tuple[tuple[tuple[int, str], ...], tuple[int, ...]]:
        order = tuple(options)
        if self.ask.option_order == "reversed":
            order = order[::-1]
        elif draw and self.ask.option_order == "shuffled":
            order = shuffled(order, draw, "options")
        numbers = tuple(options) if self.ask.renumber else order
        return tuple(zip(numbers, (options[code] for code in order), strict=True)), order


def reply_schema(questions: list[Question], ask: Ask) -> dict[str, Any]:
    """A strict JSON schema for the answers.

    Written out here, since it is part of a call's identity and must not change with a library's
    version. Scores are enums, which every provider enforces; each scale is defined once, since
    OpenAI allows 1,000 enum values in all.
    """
    scales: dict[tuple[int, ...], str] = {}
    answers = {}
    for question in questions:
        codes = tuple(code for code, _ in question.options)
        name = scales.setdefault(codes, f"answer{len(scales) + 1}")
        answers[question.id] = {"$ref": f"#/$defs/{name}"}
    given = "probabilities" if ask.format == "distribution" else "score"
    fields = {"after": (given, "explanation"), "before": ("explanation", given)}
    definitions = {}
    for codes, name in scales.items():
        types = {
            "score": {"type": "integer", "enum": list(codes)},
            "probabilities": _object({str(code): {"type": "number"} for code in codes}),
            "explanation": {"type": "string"},
        }
        definitions[name] = _object({f: types[f] for f in fields.get(ask.explanation, (given,))})
    return _object(answers) | {"$defs": definitions}


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
