"""What a respondent carries from one wave to the next, and a wave's prompt in the light of it."""

from collections.abc import Callable, Mapping
from typing import Any

from panelist.design.waves.references import EarlierAnswer
from panelist.design.waves.wave import Wave
from panelist.errors import InputError
from panelist.questionnaire.flow.references import ANSWERS
from panelist.questionnaire.question import Question
from panelist.questionnaire.routing.interview import NOT_REACHED
from panelist.questionnaire.routing.values import NOTHING, EarlierAnswers, Nothing, Unknown

# An answer as templates see it, by its wave, instrument and item.
Lookup = Callable[[str, str, str], Any]


def wave_prompt(wave: Wave, variables: Mapping[str, Any], answer: Lookup) -> str | Unknown:
    """The text, or the first lost answer that it needs. `variables` are the persona and factors."""
    if wave.prompt is None:
        return ""
    missed: list[Unknown] = []
    tree: dict[str, Any] = {ANSWERS: {}}
    for need in wave.needs:
        branch = tree
        for key in need.path[:-1]:
            branch = branch.setdefault(key, {})
        where = need.wave, need.instrument.name, need.name
        branch[need.path[-1]] = _total(need, answer) if need.is_total else answer(*where)

    def seen(value: Any) -> Any:
        if type(value) is not dict:
            return value
        return EarlierAnswers({key: seen(inner) for key, inner in value.items()}, missed)

    try:
        text = wave.prompt.render({**variables, **{key: seen(own) for key, own in tree.items()}})
    except InputError:
        if not missed:
            raise
    return missed[0] if missed else text


def _total(need: EarlierAnswer, answer: Lookup) -> Any:
    """As in the `scores` view: a subscale with an item that has no score has no total."""
    instrument, ids = need.instrument, need.instrument.subscales[need.name]
    items = [item for item in instrument.ratings if item.id in ids]
    values = [answer(need.wave, instrument.name, item.id) for item in items]
    if any(isinstance(value, Unknown) for value in values):
        return Unknown(NOT_REACHED)
    if any(isinstance(value, Nothing) for value in values):
        return NOTHING
    keys = map(instrument.keying, items)
    return sum(offset + sign * int(v) for (offset, sign), v in zip(keys, values, strict=True))


def answer_line(question: Question, answer: Any) -> str:
    """An answer as `memory: answers` recalls it. With no id, it cannot pass for a new question."""
    asked = " ".join(f"{question.stem} {question.text}".split())
    said = f"{answer} ({words})" if (words := getattr(answer, "text", "")) else str(answer)
    labels = {code: label for code, label in question.options if code not in question.no_answer}
    if not all(labels.values()):
        low, high = (f"{c} = {labels[c]}".removesuffix(" = ") for c in (min(labels), max(labels)))
        said += f" (on a scale from {low} to {high})"
    return f'- "{asked}" You answered: {said}'


def recalled(waves: tuple[tuple[str, ...], ...]) -> str:
    """Each earlier wave's lines under a heading. Waves' names, such as "placebo", stay unsaid."""
    waves = tuple(filter(None, waves))
    headings = ["You answered these questions earlier."]
    headings += ["Later, you answered these."] * len(waves)
    parts = zip(headings, waves, strict=False)
    return "\n\n".join("\n".join((heading, *lines)) for heading, lines in parts)
