"""The `params` that an embedded model honours."""

from typing import Literal, Self

from pydantic import Field, ValidationError, field_validator

from panelist.design.model import Model
from panelist.errors import InputError
from panelist.files.spec import InputErrors, Spec, Text, explain


class YesNo(Spec):
    scale: tuple[Text, ...] = Field(min_length=2)
    """Every scored option's label, from the one that means no to the one that means yes."""
    question: Text = "Did you feel the same?"
    """What is asked after each item's text."""

    @field_validator("scale")
    @classmethod
    def _distinct(cls, scale: tuple[str, ...]) -> tuple[str, ...]:
        if not all(scale) or len({label.casefold() for label in scale}) < len(scale):
            raise ValueError("give each option's label once.")
        return scale


class Settings(Spec):
    temperature: float = Field(1, ge=0, le=100)
    top_p: float = Field(1, gt=0, le=1)
    top_k: int | None = Field(None, gt=0)
    precision: Literal["float32", "int8"] = "float32"
    """`int8` is faster and a quarter of the size, and moves probabilities a little."""
    revision: Text | None = None
    """A branch, tag or commit on the hub."""
    answer_with: Literal["labels", "numbers"] = "labels"
    """What the model chooses among. Options without distinct labels are chosen by number."""
    yes_no: YesNo | None = None
    """Ask yes or no, and map P(yes) onto the scale, for models too small to use a scale."""
    explanation_temperature: float | None = Field(None, ge=0, le=100)
    """`temperature` where left out."""
    explanation_tokens: int = Field(60, gt=0, le=1000)
    """Where an unfinished sentence is cut."""
    text_tokens: int = Field(200, gt=0, le=10_000)
    """The most tokens of an open answer. A longer one is drawn again."""
    explanation_pool: int | None = Field(None, gt=0)
    """How many explanations the repeats that give one answer share; each its own if left out."""

    @classmethod
    def of(cls, model: Model) -> Self:
        place = f"The embedded model '{model.title}' cannot honour its `params`"
        try:
            settings = cls.model_validate(model.sampling)
        except ValidationError as error:
            raise InputErrors(explain(cls, one).at(place) for one in error.errors()) from None
        if settings.yes_no and "answer_with" in settings.model_fields_set:
            raise InputError("`yes_no` shows no options, so remove `answer_with`.", place=place)
        return settings
