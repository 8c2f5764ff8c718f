"""What the models of users' files share: strict keys, forgiving text, errors in plain words."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import ErrorDetails

from panelist.errors import InputError, did_you_mean

MAX_PROBLEMS = 20


def _text(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip()
    return str(value) if isinstance(value, bool | int | float) else value


# A label such as `1` or `True` is text, whatever YAML makes of it.
Text = Annotated[str, BeforeValidator(_text)]


def as_list(value: Any) -> Any:
    """One value may be written without its brackets."""
    return value if isinstance(value, list | tuple) else [value]


OneOrMore = BeforeValidator(as_list)


class Spec(BaseModel):
    """A part of a file that users write. Unknown keys are errors; their letter case is free."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {
            key.lower() if isinstance(key, str) and key.lower() not in data else key: value
            for key, value in data.items()
        }


class InputErrors(InputError):
    """Several mistakes, a line each. Its own place and fix are those of the first of `errors`."""

    def __init__(self, errors: Iterable[InputError]) -> None:
        distinct: dict[str, InputError] = {}
        for error in takewhile(lambda _: len(distinct) <= MAX_PROBLEMS, errors):
            distinct.setdefault(str(error), error)
        self.errors = list(distinct.values())
        super().__init__(self.errors[0].problem, self.errors[0].fix, place=self.errors[0].place)
        self.args = (self.errors,)

    def __str__(self) -> str:
        # More than a screenful would help nobody.
        more = ["There are more; mend these first."] * (len(self.errors) > MAX_PROBLEMS)
        return "\n".join([*map(str, self.errors[:MAX_PROBLEMS]), *more])


def explain(model: type[BaseModel], problem: ErrorDetails) -> InputError:
    """One validation error in plain words. A validator raises `ValueError(problem, fix)`."""
    *parents, key = problem["loc"] or ("",)
    path = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        if problem["input"] is None and " " in str(key):
            return stray_key(key)
        return InputError(f"unknown key '{key}'.", did_you_mean(str(key), _keys(model, parents)))
    if problem["type"] == "missing":
        return InputError(f"`{path}` is missing.", "Add it.")
    if problem["type"] == "too_long":
        size, limit = len(problem["input"]), problem["ctx"]["max_length"]
        return InputError(f"`{path}` has {size:,} entries; the limit is {limit:,}.")
    if problem["type"] == "value_error":
        cause, *fix = map(str, problem["ctx"]["error"].args[:2])
        return InputError(f"{path}: {cause}" if path else cause, *fix)
    return InputError(f"`{path}`: {problem['msg']}, but it is {str(problem['input'])[:60]!r}.")


def stray_key(key: object) -> InputError:
    """YAML reads {bio: tired, but happy} as a bio and an empty key "but happy"."""
    fix = "Inside { }, put quotes around text that holds a comma."
    return InputError(f"'{key}' stands alone.", fix)


def _keys(model: type[BaseModel], path: list[str | int]) -> list[str]:
    for part in path:
        if part in model.model_fields:
            model = _inner(model.model_fields[str(part)].annotation) or model
    return list(model.model_fields)


def _inner(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_inner, get_args(annotation))), None)
