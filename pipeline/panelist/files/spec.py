"""What the models of users' files share: strict keys, forgiving text, errors in plain words."""

from collections.abc import Iterable
from itertools import islice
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


def listing(problems: Iterable[str]) -> InputError:
    """One error with a mistake a line. More than a screenful would help nobody."""
    lines = list(islice(problems, MAX_PROBLEMS + 1))
    if len(lines) > MAX_PROBLEMS:
        lines[-1] = "There are more; mend these first."
    return InputError("\n".join(dict.fromkeys(lines)))


def explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    """One validation error as a sentence with its fix."""
    *parents, key = problem["loc"] or ("",)
    path = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        if problem["input"] is None and " " in str(key):
            return f"'{key}' stands alone. Inside {{ }}, put quotes around text that holds a comma."
        return f"unknown key '{key}'. {did_you_mean(str(key), _keys(model, parents))}"
    if problem["type"] == "missing":
        return f"`{path}` is missing. Add it."
    if problem["type"] == "too_long":
        size, limit = len(problem["input"]), problem["ctx"]["max_length"]
        return f"`{path}` has {size:,} entries; the limit is {limit:,}."
    if problem["type"] == "value_error":
        return f"{path + ': ' if path else ''}{problem['ctx']['error']}"
    return f"`{path}`: {problem['msg']}, but it is {str(problem['input'])[:60]!r}."


def _keys(model: type[BaseModel], path: list[str | int]) -> list[str]:
    for part in path:
        if part in model.model_fields:
            model = _inner(model.model_fields[str(part)].annotation) or model
    return list(model.model_fields)


def _inner(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_inner, get_args(annotation))), None)
