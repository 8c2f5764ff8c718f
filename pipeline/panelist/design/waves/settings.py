"""The keys of a wave."""

from typing import Annotated, Any, Literal

from pydantic import Field

from panelist.design.limits import MAX_LISTED
from panelist.files.spec import OneOrMore, Spec, Text

MAX_WAVES = 100

WaveMemory = Literal["conversation", "answers", "none"]


class WaveSettings(Spec):
    instruments: Annotated[list[Any], OneOrMore] = Field(
        default_factory=list, max_length=MAX_LISTED
    )
    """What it asks: bundled names, files, or instruments in place. By default, the study's."""
    prompt: Text | None = None
    """A Jinja template of what has happened. It sees `persona`, the factors and earlier answers."""
