"""How one item is put to the model, and how its replies stand for the item's options."""

import json
import re
from collections.abc import Iterator, Sequence
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panelist.design.prompts.request import Message, PromptParts
from panelist.llm.base import Fault
from panelist.llm.embedded.settings import Settings, YesNo
from panelist.questionnaire import types
from panelist.questionnaire.question import Question
from panelist.questionnaire.types import TYPES

ANSWER = '{"answer": '
QUOTE = re.compile(r'(?<!\\)"')
_SENTENCE_END = r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DM][rs]\.)(?<!\.[a-z]\.)\s|(?<=[。！？])|\n"


class ItemPrompt(NamedTuple):
    """The user's turn is `preamble` and `item`; the model's begins with one of `replies`.

    For each option in the order shown, `openings` begins a turn that gives it, and the
    explanation is `first_word` and what the model adds, up to `ending`. `ranks` is each option's
    place from no to yes, where the replies are no and yes and not the options themselves. An
    option such as "Don't know" has no place, and is never drawn.

    An answer that is more than one option has no `replies`. It is put together from `names`, which
    are the options as the model writes them, and followed by `closer`.
    """

    preamble: str
    item: str
    replies: tuple[str, ...]
    openings: tuple[str, ...]
    first_word: str
    ending: re.Pattern[str]
    ranks: tuple[int | None, ...] | None = None
    names: tuple[str, ...] = ()
    closer: str = ""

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
    questions = list(_with_context(parts.questions))
    if settings.yes_no:
        return [_yes_or_no(question, settings.yes_no) for question in questions]
    one_scale = len({question.options for question in questions}) == 1
    one_scale &= all(TYPES[question.type].is_code for question in questions)
    return [_choice(parts, question, settings, one_scale) for question in questions]


def _with_context(questions: Sequence[Question]) -> Iterator[Question]:
    """Each item is asked alone, so it takes its stem, and all that the page displayed before it."""
    lead = ""
    for question in questions:
        lead += f"{question.lead}\n\n" if question.lead else ""
        stem = f"{question.stem}\n" if question.stem else ""
        yield question._replace(text=stem + question.text, lead=lead)


def _choice(
    parts: PromptParts, question: Question, settings: Settings, one_scale: bool
) -> ItemPrompt:
    """The reply is JSON, whose closing quote tells "Agree" from "Agree strongly", and 1 from 10."""
    labels = [label for _, label in question.options]
    by_label = settings.answer_with == "labels" and all(labels) and len(set(labels)) == len(labels)
    answers = labels if by_label else [str(code) for code, _ in question.options]
    kind = TYPES[question.type]
    explains = parts.explanation != "none" and kind.is_explained
    quoted = [json.dumps(answer, ensure_ascii=False) for answer in answers]
    # Shown numbers beside the labels, a model wants to give a number, and its odds among the
    # labels mean nothing.
    listed = "\n".join(
        answer if by_label or label in ("", str(code)) else f"{answer} = {label}"
        for answer, (code, label) in zip(quoted, question.options, strict=True)
    )
    reason = ', "reason": "<one sentence in the first person>"' if explains else ""
    scale = f"Options:\n{listed}\n\n" if listed else ""
    scale += f"Reply in JSON: {ANSWER}{_placeholder(question, by_label)}{reason}}}\n\n"
    closer = "," if explains else "}"
    instructions = f"{parts.instructions}\n\n" if parts.instructions else ""
    given = [ANSWER + answer for answer in quoted if kind.is_code]
    return ItemPrompt(
        preamble=instructions + (scale if one_scale else ""),
        item=question.lead + ("" if one_scale else scale) + question.text,
        replies=tuple(start + closer for start in given),
        openings=tuple(start + ', "reason": "' for start in given),
        first_word="",
        ending=re.compile(rf'{_SENTENCE_END}|(?<!\\)"'),
        names=tuple(quoted),
        closer=closer,
    )


def _placeholder(question: Question, by_label: bool) -> str:
    """What stands for the value in the form of the reply."""
    kind = TYPES[question.type]
    if kind.is_code:
        return '"<one option, word for word>"' if by_label else '"<one option\'s number>"'
    if kind is types.TEXT:
        return '"<your answer, in the first person>"'
    return f"<{kind.wanted(question, True, 'option' if by_label else 'number')}>"


def _yes_or_no(question: Question, mapping: YesNo) -> ItemPrompt:
    """Options are placed by their labels: codes may run either way, or be dealt out anew."""
    if not TYPES[question.type].is_scored:
        problem = f"`yes_no` takes only ratings, and {question.id} is a {question.type}."
        raise Fault("fatal", f"{problem} Remove it from the model's `params`.")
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
        item=f"{question.lead}{question.text}{stop} {mapping.question}",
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
        drawn = [answer.pop("probabilities", None) for answer in answers.values()]
    except (ValueError, AttributeError, TypeError):
        return message
    return Message(message.role, json.dumps(answers, ensure_ascii=False)) if any(drawn) else message
