"""How one item is put to the model, and how its replies stand for the item's options."""

import json
import re
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panelist.design.prompts.request import Message, PromptParts
from panelist.llm.base import Fault
from panelist.llm.embedded.settings import Settings, YesNo
from panelist.questionnaire.question import Question

_SENTENCE_END = r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DM][rs]\.)(?<!\.[a-z]\.)\s|(?<=[。！？])|\n"


class ItemPrompt(NamedTuple):
    """The user's turn is `preamble` and `item`; the model's begins with one of `replies`.

    For each option in the order shown, `openings` begins a turn that gives it, and the
    explanation is `first_word` and what the model adds, up to `ending`. `ranks` is each option's
    place from no to yes, where the replies are no and yes and not the options themselves. An
    option such as "Don't know" has no place, and is never drawn.
    """

    preamble: str
    item: str
    replies: tuple[str, ...]
    openings: tuple[str, ...]
    first_word: str
    ending: re.Pattern[str]
    ranks: tuple[int | None, ...] | None = None

    def option_probabilities(self, of_replies: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.ranks is None:
            return of_replies
        (no, yes), steps = of_replies, len(self.ranks) - self.ranks.count(None) - 1
        return np.array(
            [0 if k is None else comb(steps, k) * yes**k * no ** (steps - k) for k in self.ranks]
        )


def word(parts: PromptParts, settings: Settings) -> list[ItemPrompt]:
    """A wording for each question. All have the same preamble."""
    if parts.explanation == "before":
        raise Fault(
            "fatal",
            "An embedded model draws the score first, so it cannot explain before it. "
            "Set `ask: {explanation: after}` or `none`.",
        )
    if settings.yes_no:
        return [_yes_or_no(question, settings.yes_no) for question in parts.questions]
    one_scale = len({question.options for question in parts.questions}) == 1
    return [_choice(parts, question, settings, one_scale) for question in parts.questions]


def _choice(
    parts: PromptParts, question: Question, settings: Settings, one_scale: bool
) -> ItemPrompt:
    """The reply is JSON, whose closing quote tells "Agree" from "Agree strongly", and 1 from 10."""
    labels = [label for _, label in question.options]
    by_label = settings.answer_with == "labels" and all(labels) and len(set(labels)) == len(labels)
    answers = labels if by_label else [str(code) for code, _ in question.options]
    explains = parts.explanation != "none"
    quoted = [json.dumps(answer, ensure_ascii=False) for answer in answers]
    # Shown numbers beside the labels, a model wants to give a number, and its odds among the
    # labels mean nothing.
    listed = "\n".join(
        answer if by_label or label in ("", str(code)) else f"{answer} = {label}"
        for answer, (code, label) in zip(quoted, question.options, strict=True)
    )
    wanted = "one option, word for word" if by_label else "one option's number"
    reason = ', "reason": "<one sentence in the first person>"' if explains else ""
    scale = f'Options:\n{listed}\n\nReply in JSON: {{"answer": "<{wanted}>"{reason}}}\n\n'
    instructions = f"{parts.instructions}\n\n" if parts.instructions else ""
    given = ['{"answer": ' + answer for answer in quoted]
    return ItemPrompt(
        preamble=instructions + (scale if one_scale else ""),
        item=("" if one_scale else scale) + question.text,
        replies=tuple(start + ("," if explains else "}") for start in given),
        openings=tuple(start + ', "reason": "' for start in given),
        first_word="",
        ending=re.compile(rf'{_SENTENCE_END}|(?<!\\)"'),
    )


def _yes_or_no(question: Question, mapping: YesNo) -> ItemPrompt:
    """Options are placed by their labels: codes may run either way, or be dealt out anew."""
    scale = [label.casefold() for label in mapping.scale]
    points = {code: label for code, label in question.options if code not in question.no_answer}
    if sorted(label.casefold() for label in points.values()) != sorted(scale):
        raise Fault(
            "fatal",
            f"The model's `yes_no.scale` does not list the scored options of item {question.id}, "
            f"which are {list(points.values())}. List exactly those, from the one that means no "
            "to the one that means yes, or remove `yes_no`.",
        )
    ranks = tuple(
        scale.index(label.casefold()) if code in points else None
        for code, label in question.options
    )
    stop = "." if question.text[-1:].isalnum() or question.text.endswith(")") else ""
    return ItemPrompt(
        preamble="",
        item=f"{question.text}{stop} {mapping.question}",
        replies=("No", "Yes"),
        openings=tuple(f"{_strength((rank or 0) / (len(scale) - 1))} I" for rank in ranks),
        first_word="I",
        ending=re.compile(_SENTENCE_END),
        ranks=ranks,
    )


def _strength(share: float) -> str:
    exact = {0: "No, not at all.", 0.5: "Partly.", 1: "Yes, very much."}
    return exact.get(share) or ("Only a little." if share < 0.5 else "Yes, quite a bit.")


def as_said(message: Message) -> Message:
    """An earlier reply without its probabilities, which the model never said."""
    if message.role != "assistant":
        return message
    try:
        answers = json.loads(message.content)
        for answer in answers.values():
            del answer["probabilities"]
    except (ValueError, AttributeError, KeyError, TypeError):
        return message
    return Message(message.role, json.dumps(answers, ensure_ascii=False))
