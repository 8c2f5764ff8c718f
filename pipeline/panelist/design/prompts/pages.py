"""Questions as a respondent sees them: worded, ordered, laid out, and sent with a context."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from panelist.design.ask import Ask
from panelist.design.open_tasks import OpenTask
from panelist.design.prompts.context import Context
from panelist.design.prompts.request import Message, PromptParts, Request
from panelist.files.hashing import digest, shuffled
from panelist.files.templates import Template
from panelist.questionnaire.formats.reply_format import PROSE, ReplyFormat, ReplyTokens
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.question import Question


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
    def tokens(self) -> ReplyTokens:
        if task := self.form.task:
            return ReplyTokens(task.max_tokens / 4, task.max_tokens, task.max_tokens)
        return self.form.reply_format.tokens(self.questions, self.form.ask.explanation)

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
        if self.form.reply_format.free_text:
            return Request(messages, self.tokens.room)
        parts = PromptParts(
            earlier or persona + context.history,
            self.form.instrument.instructions,
            self.questions,
            ask.explanation,
        )
        return Request(messages, self.tokens.room, self.schema, parts, ask.reply_format.logprobs)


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
    def reply_format(self) -> ReplyFormat:
        return PROSE if self.task else self.ask.reply_format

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
        scales: dict[object, tuple[tuple[tuple[int, str], ...], tuple[int, ...]]] = {}
        questions, codes = [], []
        for position, index in zip(positions, items, strict=True):
            item = instrument.items[index]
            options, unscored = instrument.options_of(item), instrument.no_answer_of(item)
            if (key := (id(options), unscored)) not in scales:
                scales[key] = self._options(options, unscored, draw)
            shown, own = scales[key]
            name = f"Q{position}" if relabel else item.id
            questions.append(item.question(name, shown, own, unscored))
            codes.append(own)
        variables = {
            "instructions": instrument.instructions,
            "format": ask.format,
            "explanation": ask.explanation,
            "follows": before > 0,
            **ask.reply_format.layout(questions, ask.explanation),
        }
        schema = self.reply_format.schema(questions, ask.explanation)
        text = questions[0].text if self.task else self.layout.render(variables)
        return Page(self, tuple(questions), items, positions, tuple(codes), text, schema)

    def _options(
        self, options: dict[int, str], unscored: tuple[int, ...], draw: str | None
    ) -> tuple[tuple[tuple[int, str], ...], tuple[int, ...]]:
        order = tuple(options)
        if self.ask.option_order == "reversed":
            order = order[::-1]
        elif draw and self.ask.option_order == "shuffled":
            order = shuffled(order, draw, "options")
        if self.ask.renumber:
            # "Don't know" keeps its place, or its 99 would go to a point of the scale.
            points = (code for code in order if code not in unscored)
            order = tuple(code if code in unscored else next(points) for code in options)
        numbers = tuple(options) if self.ask.renumber else order
        return tuple(zip(numbers, (options[code] for code in order), strict=True)), order
