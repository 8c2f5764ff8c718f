"""A study's `audit` key: what the validity protocol judges, and against what."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from panelist.files.spec import OneOrMore, Spec, Text


class Convergent(Spec):
    instrument: Any
    """An established measure of the same thing: one of the study's, a bundled name or a file."""
    subscale: Text | None = None
    """Its subscale to compare with; the mean of all its items where left out."""
    reverse: bool = False
    """Whether a high score on it should go with a low score on the audited instrument."""


class Concurrent(Spec):
    task: Text
    """The open-ended task whose score the audited instrument should predict."""
    reverse: bool = False
    """Whether a high score on it should go with a low score on the audited instrument."""


def _under(key: str) -> BeforeValidator:
    return BeforeValidator(lambda v: v if v is None or isinstance(v, dict | Spec) else {key: v})


class AuditSettings(Spec):
    instrument: Text | None = None
    """The instrument to judge; the study's first where left out."""
    scale: Text | None = None
    """The score to judge: `total`, a subscale, or `each` for every subscale in turn."""
    alternate: Any = None
    """The instrument in other words, with the same ids and key: a bundled name or a file."""
    convergent: Annotated[Convergent | None, _under("instrument")] = None
    """The measure for convergent validity."""
    concurrent: Annotated[Concurrent | None, _under("task")] = None
    """The task for concurrent validity."""
    by: Annotated[tuple[Text, ...], OneOrMore] = ()
    """Attributes or factors whose levels get a verdict each, as models and contexts do."""
    protocol: Literal["panelist", "jung"] = "panelist"
    """The rules that give the outcomes; `jung` judges estimates by the thresholds of her thesis."""
