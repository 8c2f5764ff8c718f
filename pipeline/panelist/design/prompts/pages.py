"""Questions as a respondent sees them: worded, ordered, laid out, and sent with a context."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import repeat
from typing import Any

from panelist.design.ask import Ask
from panelist.design.open_tasks import OpenTask
from panelist.design.prompts.context import Context
from panelist.design.prompts.request import Message, PromptParts, Request
from panelist.errors import InputError
from panelist.files.hashing import digest, shuffled
from panelist.files.templates import Template
from panelist.questionnaire.formats.reply_format import PROSE, ReplyFormat, ReplyTokens
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.option_numbers import Options, label_numbers, unambiguous
from panelist.questionnaire.question import Question
from panelist.questionnaire.routing.chance import Chance
from panelist.questionnaire.routing.interview import Interview
from panelist.questionnaire.routing.script import Piped, Script, ShownItem

_PAGES_KEPT, _QUESTIONS_KEPT = 256, 4096


@dataclass(frozen=True, eq=False)
class Page:
    """The questions of one message.

    For each question, `items` is its index in the instrument, `positions` its place among all that
    the respondent sees, and `codes` its options' own codes in the order shown. `profiles` are
    those that a conjoint's question shows.
    """

    form: "Form"
    questions: tuple[Question, ...]
    items: tuple[int, ...]
    positions: tuple[int, ...]
    codes: tuple[tuple[int, ...], ...]
    text: str
    schema: dict[str, Any] | None
    profiles: tuple[str | None, ...] = ()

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
        own, questions = self.text, self.questions
        if context.lead and not earlier:
            own, lead = f"{context.lead}\n\n{own}", f"{context.lead}\n\n{questions[0].lead}"
            questions = (questions[0]._replace(lead=lead.strip()), *questions[1:])
        if earlier:
            before, texts = earlier, [own]
        elif ask.persona == "system":
            before, texts = persona + context.history, [own]
        else:
            before, texts = context.history, [context.text, own]
        text = "\n\n".join(filter(None, texts[:: -1 if ask.persona == "last" else 1]))
        messages = (*before, Message("user", text))
        if self.form.reply_format.free_text:
            return Request(messages, self.tokens.room)
        parts = PromptParts(
            earlier or persona + context.history,
            self.form.instrument.instructions,
            questions,
            ask.explanation,
        )
        return Request(messages, self.tokens.room, self.schema, parts, ask.reply_format.logprobs)


@dataclass(frozen=True, eq=False)
class Form:
    """An instrument under one variant. `name` is the instrument's; `instrument` its wording.

    The form of an open-ended `task` has the task's prompts for items, and shows them as they are.
    One with a `script` has a flow, and its pages differ between respondents. It is `by_label`
    where every model chooses among the labels, and sees no numbers.
    """

    variant: str
    name: str
    ask: Ask
    instrument: Instrument
    layout: Template
    task: OpenTask | None = None
    script: Script | None = None
    by_label: bool = False

    @property
    def reply_format(self) -> ReplyFormat:
        return PROSE if self.task else self.ask.reply_format

    @property
    def is_shuffled(self) -> bool:
        return "shuffled" in (self.ask.item_order, self.ask.option_order)

    @cached_property
    def conversations(self) -> tuple[tuple[int, ...], ...]:
        """The items of each conversation that a respondent has."""
        items = tuple(at for at, item in enumerate(self.instrument.items) if item.kind.is_answered)
        return tuple((item,) for item in items) if self.ask.presentation == "single" else (items,)

    def pages(self, items: tuple[int, ...], draw: str | None) -> tuple[Page, ...]:
        """One conversation's pages, with no flow. `draw` seeds the orders; None shuffles none."""
        if draw and self.ask.item_order == "shuffled":
            items = shuffled(items, draw, "items")
        shown = tuple(map(self._as_written.__getitem__, items))
        if self.ask.presentation != "sequential":
            return (self._page(shown, 0, draw),)
        return tuple(self._page((one,), turn, draw) for turn, one in enumerate(shown))

    @cached_property
    def _as_written(self) -> list[ShownItem]:
        return [ShownItem(at, one.text, one.stem) for at, one in enumerate(self.instrument.items)]

    @cached_property
    def may_be_empty(self) -> bool:
        """Whether the flow might show nothing at all in one of a respondent's conversations."""
        if self.script is None or (self.ask.presentation != "single" and self.script.always_asks):
            return False
        sure = sum(one.item.kind.is_answered for one in self.script.opening)
        return sure < len(self.conversations)

    def interview(
        self, chance: Chance, variables: dict[str, Any], trace: set[Piped] | None = None
    ) -> Interview:
        """A respondent at the first page of the flow."""
        assert self.script
        return Interview(
            self.script,
            chance,
            variables,
            page_size=1 if self.ask.presentation == "sequential" else None,
            shuffle=self.ask.item_order == "shuffled",
            # Each item is then asked afresh, with all the text that a person had read by then.
            keeps_leads=self.ask.presentation == "single",
            trace=trace,
        )

    @cached_property
    def page(self) -> Callable[[tuple[ShownItem, ...], int, str | None], Page]:
        """The page of some items, after so many others, with a seed for `option_order`."""
        return lru_cache(_PAGES_KEPT)(self._page)

    @cached_property
    def _relabels(self) -> bool:
        if self.instrument.hide_ids:
            return True
        # Models renumber or re-sort ids that are out of order, so shown ids follow the order shown.
        is_mixed = self.script is not None and self.script.mixes_numbered_ids
        return (is_mixed or self.ask.item_order == "shuffled") and self.ask.presentation != "single"

    def _page(self, shown: tuple[ShownItem, ...], before: int, draw: str | None) -> Page:
        ask = self.ask
        positions = tuple(range(before + 1, before + len(shown) + 1))
        numbers = positions if self._relabels else repeat(None)
        seeds = repeat(draw if ask.option_order == "shuffled" else None)
        questions, codes = zip(*map(self._question, shown, numbers, seeds), strict=True)
        schema = self.reply_format.schema(questions, ask.explanation)
        text = questions[0].text if self.task else self._laid_out(questions, before)
        if any(one.lead not in text for one in shown if one.lead):
            raise InputError(
                f"this layout leaves out the `display` items of {self.name}.",
                "Print each group's `lead`, as the bundled `questionnaire` template does.",
                place=self.layout.name,
            )
        if not ask.renumber:
            self._require_numbers(questions, codes, before, text)
        items = tuple(one.index for one in shown)
        profiles = tuple(one.profiles for one in shown)
        return Page(self, questions, items, positions, codes, text, schema, profiles)

    def _laid_out(self, questions: tuple[Question, ...], before: int) -> str:
        variables = {
            "instructions": self.instrument.instructions,
            "format": self.ask.format,
            "explanation": self.ask.explanation,
            "follows": before > 0,
        }
        return self.layout.render(
            variables | self.ask.reply_format.layout(questions, self.ask.explanation)
        )

    def _require_numbers(
        self,
        questions: tuple[Question, ...],
        codes: tuple[tuple[int, ...], ...],
        before: int,
        text: str,
    ) -> None:
        """A reply is read by the numbers shown, so a layout cannot have others written out."""
        if all(map(_shows_codes, (one.options for one in questions), codes)):
            return
        coded = tuple(
            one._replace(options=tuple(zip(own, dict(one.options).values(), strict=True)))
            for one, own in zip(questions, codes, strict=True)
        )
        if self._laid_out(coded, before) == text:
            raise InputError(
                f"this layout does not print the options' numbers, and in {self.name} one "
                "option's label is another's code.",
                "Print the `options`, or give each option its label's number as its code.",
                place=self.layout.name,
            )

    @cached_property
    def _question(self) -> Callable[..., tuple[Question, tuple[int, ...]]]:
        return lru_cache(_QUESTIONS_KEPT)(self._worded)

    def _worded(
        self, shown: ShownItem, number: int | None, draw: str | None
    ) -> tuple[Question, tuple[int, ...]]:
        """An item as a question, under its `number` if it has one, and its options' own codes."""
        item = self.instrument.items[shown.index]
        written, unscored = self.instrument.options_of(item), self.instrument.no_answer_of(item)
        labels = shown.options or tuple(written.items())
        listed, own = _options(
            self.ask.option_order,
            self.ask.renumber,
            (*written,),
            labels,
            unscored,
            item.fixed,
            draw,
        )
        listed = self._numbered(item.id, listed, own, unscored)
        question = item.question(f"Q{number}" if number else item.id, listed, own, unscored)
        if shown.lead or (shown.text, shown.stem) != (item.text, item.stem):
            question = question._replace(text=shown.text, stem=shown.stem, lead=shown.lead)
        return question, own

    def _numbered(
        self, item: str, listed: Options, own: tuple[int, ...], unscored: tuple[int, ...]
    ) -> Options:
        """The options under numbers that a reply cannot confuse with their labels."""
        reply_format, labels = self.reply_format, dict(listed)
        if not reply_format.options_lead or (self.by_label and all(labels.values())):
            return listed
        # A distribution names every option, so its keys tell, unless both sets are the same.
        is_stated = reply_format.field == "probabilities"
        if is_stated and set(label_numbers(listed).values()) != labels.keys():
            return listed
        # The labels' own numbers would undo `renumber`, which is a condition of the study.
        found = unambiguous(listed, unscored, own=_shows_codes(listed, own))
        if reply_format.logprobs and found != listed and not dict(found).keys() <= {*range(10)}:
            raise InputError(
                f"`format: {self.ask.format}` weighs one digit, and in {item} of {self.name} it "
                "could be an option's number or another's label.",
                "Use `format: distribution`, or label the options in words.",
            )
        return found


def _shows_codes(listed: Options, own: tuple[int, ...]) -> bool:
    return next(zip(*listed, strict=True), ()) == own


@lru_cache(1024)
def _options(
    option_order: str,
    renumber: bool,
    written: tuple[int, ...],
    options: tuple[tuple[int, str], ...],
    unscored: tuple[int, ...],
    fixed: tuple[int, ...] | None,
    draw: str | None,
) -> tuple[tuple[tuple[int, str], ...], tuple[int, ...]]:
    """The options as shown, and their own codes. `options` are as the flow leaves them."""
    labels = dict(options)
    order = tuple(code for code in labels if code not in (fixed or ()))
    if option_order == "reversed":
        order = order[::-1]
    elif draw:
        order = shuffled(order, draw, "options")
    if fixed:
        free = iter(order)
        order = tuple(code if code in fixed else next(free) for code in labels)
    numbers = order
    if renumber:
        numbers = tuple(code for code in written if code in labels)
        # "Don't know" keeps its place, or its 99 would go to a point of the scale.
        points = (code for code in order if code not in unscored)
        order = tuple(code if code in unscored else next(points) for code in numbers)
    return tuple(zip(numbers, (labels[code] for code in order), strict=True)), order
