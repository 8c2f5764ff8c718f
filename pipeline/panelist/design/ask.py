"""Ways of asking. Each named combination of these settings is a variant."""

from collections.abc import Iterator, Sequence
from itertools import chain, product
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from panelist.design.limits import MAX_LISTED
from panelist.errors import InputError, did_you_mean
from panelist.files.spec import OneOrMore, Spec, Text
from panelist.files.templates import Template
from panelist.files.yaml_file import Document
from panelist.questionnaire.formats.reply_format import FORMATS, ReplyFormat
from panelist.questionnaire.formats.typed.wording import confusable
from panelist.questionnaire.instrument import Instrument, Item
from panelist.questionnaire.option_numbers import unambiguous
from panelist.questionnaire.question import Explanation, Question

DEFAULT_VARIANT = "default"


class Ask(Spec):
    presentation: Literal["battery", "single", "sequential"] = "battery"
    """All items in one message; each in a fresh context; or one by one in a conversation."""
    format: Literal[*FORMATS] = "lines"  # type: ignore[valid-type]
    """`lines` is "Q1: 2: sentence"; `json` is a strict schema; `text` names an option freely.

    The score is drawn from the options' `logprobs`, from a `distribution` that the model states,
    or from the `similarity` of its own words to `anchors`.
    """
    explanation: Explanation = "after"
    """Whether a sentence comes after the score, before it, or not at all."""
    item_order: Literal["standard", "shuffled"] = "standard"
    """`shuffled` gives each respondent a seeded order, numbered from Q1 as shown."""
    option_order: Literal["standard", "reversed", "shuffled"] = "standard"
    """The order in which options are listed. Each keeps its number unless `renumber` is set."""
    renumber: bool = False
    """Number the options in the order shown; the score is mapped back."""
    wording: dict[str, Any] = Field(default_factory=dict)
    """`instrument: other instrument` asks the other's wording; both have the same ids and key."""
    persona: Literal["system", "user", "last"] = "system"
    """Where the persona goes: a system message, or before or after the questions."""
    template: Text = "questionnaire"
    """The template that lays out the questions: a file or a bundled name."""
    only: Annotated[tuple[Text, ...], OneOrMore] = ()
    """The instruments that a variant asks; all of them where left out."""
    min_mass: float = Field(default=0.5, gt=0, le=1)
    """For `logprobs`: the least probability that the options must hold together."""
    anchors: dict[str, Annotated[list[dict[int, Text]], OneOrMore]] = Field(default_factory=dict)
    """For `similarity`: by instrument, one or more sets of `code: statement`."""
    embedder: Text | None = None
    """For `similarity`: the sentence encoder, as a Hugging Face name or a folder."""

    @model_validator(mode="before")
    @classmethod
    def _formats_explanation(cls, data: Any) -> Any:
        given = {str(k).lower(): v for k, v in data.items()} if isinstance(data, dict) else {}
        known = FORMATS.get(str(given.get("format")))
        return {"explanation": next(iter(known.wording))} | given if known else data

    @model_validator(mode="after")
    def _workable(self) -> Self:
        own, name = self.reply_format, f"`format: {self.format}`"
        if self.presentation not in own.presentations:
            ways = " or ".join(f"`presentation: {way}`" for way in own.presentations)
            raise ValueError(f"{name} {own.reason}.", f"Add {ways}.")
        if self.explanation not in own.wording:
            ways = " or ".join(f"`explanation: {way}`" for way in own.wording)
            raise ValueError(f"{name} takes only {ways}.", "Remove `explanation`.")
        if not own.options_lead and (self.option_order != "standard" or self.renumber):
            raise ValueError(f"{name} shows no options.", "Remove `option_order` and `renumber`.")
        return self

    @property
    def reply_format(self) -> ReplyFormat:
        return FORMATS[self.format]

    def conflicts(self, instruments: Sequence[Instrument]) -> Iterator[InputError]:
        """Each reason why the instruments cannot be asked in this way."""
        known = [instrument.name for instrument in instruments]
        for name in (name for name in (*self.only, *self.anchors) if name not in known):
            yield InputError(f"the study has no instrument '{name}'.", did_you_mean(name, known))
        for one in (one for one in instruments if self.asks(one.name)):
            if unfit := next(filter(None, (self._unfit(one, i) for i in one.answered)), None):
                yield unfit
                continue
            scales = {tuple(one.options_of(item)) for item in one.answered}
            if self.reply_format.logprobs and not set(chain(*scales)) <= set(range(10)):
                yield InputError(
                    f"`format: {self.format}` needs option codes from 0 to 9, which are one token "
                    f"each; {one.name} has others.",
                    "Recode it, or use `format: distribution`.",
                )
            if self.reply_format.anchored:
                yield from self._anchor_conflicts(one.name, scales)

    def check_layout(self, layout: Template, instruments: Sequence[Instrument]) -> None:
        """Refuse a template that was written for ratings alone, where there is more to show."""
        for one in (one for one in instruments if self.asks(one.name)):
            if len(one.ratings) == len(one.items) and not any(item.stem for item in one.items):
                continue
            question = one.question(one.answered[0])._replace(lead="<lead>", stem="<stem>")
            variables = self.reply_format.layout([question], self.explanation)
            variables |= {
                "instructions": one.instructions,
                "format": self.format,
                "explanation": self.explanation,
                "follows": False,
            }
            group, text = variables["groups"][0], layout.render(variables)
            if not all(part in text for part in (group.lead, group.stem, group.how)):
                raise InputError(
                    f"the template '{layout.name}' lays out only plain ratings, and {one.name} "
                    "has other items.",
                    "Have it print the `lead`, `stem` and `how` of its `groups`, as the bundled "
                    "`questionnaire` does, or remove `template`.",
                )

    def _unfit(self, instrument: Instrument, item: Item) -> InputError | None:
        """Why the format cannot ask this item, if it cannot."""
        own, kind, name = self.reply_format, item.kind, f"`format: {self.format}`"
        about = f"{item.id} of {instrument.name}"
        fix = "Use `format: lines` or `json`, or keep the variant to other instruments with `only`."
        if not (own.any_type or (kind.is_scored if own.anchored else kind.is_code)):
            takes = "ratings" if own.anchored else "ratings and choices"
            return InputError(f"{name} takes only {takes}, and {about} is a {kind.name}.", fix)
        if item.other and not own.any_type:
            problem = f"{name} has no room for the words of an `other` option, which {about} has."
            return InputError(problem, "Remove `other`, or use `format: lines` or `json`.")
        if not own.options_lead and (item.shuffle or item.pick or item.options_if):
            return InputError(f"{name} shows no options, and {about} varies its own.", fix)
        if own.logprobs and not kind.is_scored and _opens_with_code(instrument.question(item)):
            return InputError(
                f"{name} weighs one digit, and in {about} it could be an option's code or the "
                "start of another's label.",
                "Give each option its label's number as its code, or use `format: distribution`.",
            )
        return None

    def _anchor_conflicts(self, name: str, scales: set[tuple[int, ...]]) -> Iterator[InputError]:
        sets, needs = self.anchors.get(name), f"`format: {self.format}` needs"
        if len(scales) > 1:
            yield InputError(f"{needs} the items of {name} to share their option codes.")
        elif not sets or any({tuple(sorted(one))} != scales for one in sets):
            example = ", ".join(f"{code}: …" for code in next(iter(scales)))
            yield InputError(
                f"{needs} a statement for each option, as someone who chose it might put it.",
                f"Write `anchors: {{{name}: {{{example}}}}}`.",
            )
        elif any("" in one.values() or len(set(one.values())) < len(one) for one in sets):
            yield InputError(f"give each option of {name} an anchor statement of its own.")

    def asks(self, instrument: str) -> bool:
        return not self.only or instrument in self.only


def _opens_with_code(question: Question) -> bool:
    return bool(confusable(question._replace(options=unambiguous(question.options))))


def read_variants(
    document: Document, ask: dict[str, Any], variants: dict[str, dict[str, Any] | None]
) -> dict[str, Ask]:
    """Each variant's settings: `ask` with its lists crossed, under each entry of `variants`."""
    ask = {key.lower(): value for key, value in ask.items()}
    crossed = {key: v for key, v in ask.items() if isinstance(v, list) and key != "only"}
    for key, values in crossed.items():
        if not values or len(set(map(str, values))) < len(values):
            raise InputError(
                f"list each value of `{key}` once.", place=document.place(("ask", key))
            )
    if (size := prod(map(len, crossed.values())) * max(1, len(variants))) > MAX_LISTED:
        raise InputError(
            f"there are {size:,} variants; the limit is {MAX_LISTED:,}.",
            place=document.place(("ask",)),
        )
    found = {}
    for combination in product(*crossed.values()):
        chosen = dict(zip(crossed, combination, strict=True))
        for name, changes in (variants or {"": None}).items():
            parts = [name, *(f"{key}={value}" for key, value in chosen.items())]
            changed = ask | chosen | {key.lower(): value for key, value in (changes or {}).items()}
            try:
                settings = document.validate(Ask, changed, ("variants", name) if name else ("ask",))
            except InputError:
                # A mistake that `ask` makes by itself is reported at its own line.
                document.validate(Ask, ask | chosen, ("ask",))
                raise
            found[",".join(filter(None, parts)) or DEFAULT_VARIANT] = settings
    return found
