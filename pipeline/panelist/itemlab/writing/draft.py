"""One survey item as a model writes it, and when it counts as usable."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from panelist.dataset.calls.attempt import Attempt
from panelist.itemlab.jobs.replies import (
    BOOLEAN,
    STRING,
    Line,
    ParsedParts,
    Prose,
    Words,
    failure,
    final_object,
    first_problem,
)
from panelist.questionnaire.formats.schemas import strict_object
from panelist.questionnaire.no_answer import off_scale

MAX_POINTS = 101


def _text(value: Any) -> Any:
    return str(value) if type(value) is int else value


class Option(BaseModel):
    code: int = Field(ge=-10_000, le=10_000)
    label: Annotated[Line, BeforeValidator(_text)] = ""


class DraftItem(BaseModel):
    reasoning: Annotated[Prose, BeforeValidator(lambda v: str(v) if v else "")] = ""
    introduction: Line = ""
    question: Words
    options: list[Option]
    other_options: Annotated[list[Line], BeforeValidator(lambda v: v or [])] = []
    reverse: bool

    @model_validator(mode="after")
    def _a_scale(self) -> Self:
        # Left among the points, "don't know" would be scored as the top of the scale.
        others = dict.fromkeys(filter(None, self.other_options))
        off = off_scale([option.label for option in self.options])
        # In any language, the model itself may name its last option as outside the scale.
        if [o for o in self.options if o.label in others] == self.options[-1:] != []:
            off[-1] = True
        pairs = list(zip(self.options, off, strict=True))
        self.options = [option for option, outside in pairs if not outside]
        labels = [option.label for option in self.options if option.label]
        others |= dict.fromkeys(option.label for option, outside in pairs if outside)
        self.other_options = [label for label in others if label not in labels]
        codes = [option.code for option in self.options]
        if not 2 <= len(codes) <= MAX_POINTS:
            raise ValueError(f"a scale of {len(codes)} points")
        if {after - before for before, after in pairwise(codes)} not in ({1}, {-1}):
            raise ValueError("the codes repeat, skip or are out of order")
        if len({label.casefold() for label in labels}) < len(labels):
            raise ValueError("two options share a label")
        if not any(map(str.isalnum, "".join(labels))):
            raise ValueError("no option has a label")
        return self


def draft_schema(reasoning: bool) -> dict[str, Any]:
    option = strict_object({"code": {"type": "integer"}, "label": STRING})
    fields = {
        "introduction": STRING,
        "question": STRING,
        "options": {"type": "array", "items": option},
        "other_options": {"type": "array", "items": STRING},
        "reverse": BOOLEAN,
    }
    return strict_object({"reasoning": STRING} | fields if reasoning else fields)


def read_draft(attempt: Attempt) -> ParsedParts:
    found = final_object(attempt, ("question", "options"))
    if found is None:
        return ParsedParts(failure(attempt))
    try:
        return ParsedParts("ok", DraftItem.model_validate(found).model_dump())
    except ValidationError as error:
        return ParsedParts(failure(attempt, "invalid"), problems={"item": first_problem(error)})
