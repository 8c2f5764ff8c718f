"""What a prompt says of each question's answer, and the JSON schema that asks for it."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from panelist.questionnaire.formats.schemas import strict_object
from panelist.questionnaire.question import Explanation, Question
from panelist.questionnaire.types import TYPES

# OpenAI's strict mode takes this many enum values in a schema.
MAX_ENUM_VALUES = 1_000
_OPENING_NUMBER = re.compile(r"[-+]?[0-9]{1,5}(?![0-9]|[.,][0-9])")


class Group(NamedTuple):
    """Neighbouring questions that are answered in one way, so that it is said once."""

    lead: str
    stem: str
    how: str
    options: tuple[tuple[int, str], ...]
    items: list[Question]


def is_typed(questions: Sequence[Question]) -> bool:
    """Whether any question is no rating."""
    return not all(TYPES[name].is_scored for name in {question.type for question in questions})


def takes_codes(questions: Sequence[Question]) -> bool:
    """Whether each answer is one option's number and no more."""
    return all(TYPES[question.type].is_code and not question.other for question in questions)


def confusable(question: Question) -> dict[int, int]:
    """The options whose label opens with another option's number, with that number."""
    codes = dict(question.options)
    opening = {code: _OPENING_NUMBER.match(label) for code, label in question.options}
    numbers = {code: int(found[0]) for code, found in opening.items() if found}
    return {code: number for code, number in numbers.items() if number != code and number in codes}


def groups(questions: Sequence[Question], options_lead: str, as_json: bool) -> list[Group]:
    runs: list[list[Question]] = []
    for question in questions:
        if runs and not question.lead and _form(runs[-1][0]) == _form(question):
            runs[-1].append(question)
        else:
            runs.append([question])
    found: list[Group] = []
    for run in runs:
        first = run[0]
        each = f"each of the next {len(run)} items" if len(run) > 1 else "this item"
        is_said = found and not first.lead and found[-1].items[0].stem == first.stem
        how = options_lead and _how(first, each, options_lead, as_json)
        options = first.options if options_lead else ()
        found.append(Group(first.lead, "" if is_said else first.stem, how, options, run))
    return found


def _form(question: Question) -> Question:
    return question._replace(id="", text="", lead="")


def _how(question: Question, each: str, options_lead: str, as_json: bool) -> str:
    kind = TYPES[question.type]
    if kind.is_code:
        sentences = [options_lead.format(each=each).rstrip(":")]
    else:
        sentences = [f"Answer {each} with {kind.wanted(question, as_json)}"]
    if confusable(question):
        sentences.append("An option's number is the one before its = sign")
    if question.other:
        where = 'under "other", which is otherwise empty'
        where = where if as_json else "in square brackets right after that number"
        codes = " or ".join(map(str, question.other))
        sentences.append(f"If you give {codes}, say what it stands for {where}")
    return ". ".join(sentences) + (":" if question.options else ".")


def typed_schema(questions: Sequence[Question], explanation: Explanation) -> dict[str, Any]:
    """A strict schema in which answers of one form share a definition."""
    names: dict[str, str] = {}
    definitions, answers = {}, {}
    left = MAX_ENUM_VALUES
    for question in questions:
        kind = TYPES[question.type]
        value = kind.schema(question)
        fields = {"answer": value} | ({"other": {"type": "string"}} if question.other else {})
        if kind.is_explained and explanation != "none":
            sentence = {"explanation": {"type": "string"}}
            fields = sentence | fields if explanation == "before" else fields | sentence
        name = names.setdefault(repr(fields), f"answer{len(names) + 1}")
        answers[question.id] = {"$ref": f"#/$defs/{name}"}
        if name not in definitions:
            definitions[name] = strict_object(fields)
            code = value.get("items", value)
            # Past the limit, the reader alone holds an answer to the options.
            if (size := len(code.get("enum", ()))) > left:
                del code["enum"]
            else:
                left -= size
    return strict_object(answers) | {"$defs": definitions}
