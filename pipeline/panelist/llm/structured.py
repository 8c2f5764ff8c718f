"""How JSON is asked for where a model cannot take a request's schema.

The choice follows from the profile and the schema alone, and is no part of a call's identity.
"""

from typing import Any, Literal, NamedTuple

from panelist.llm.profile import ModelProfile
from panelist.questionnaire.formats.schemas import compact, count_properties

METHODS = {
    "full": "",
    "compact": " The full schema being too large for it, JSON was held to a compact one: a list "
    "of records, each with an item's id.",
    "json_mode": " JSON was asked for in plain JSON mode, with no schema.",
    "prompt": " JSON was asked for in the prompt alone, with no schema.",
}


class JsonOutput(NamedTuple):
    """`schema` is the one to send, if any."""

    mode: Literal["full", "compact", "json_mode", "prompt"]
    schema: dict[str, Any] | None = None


def json_output(profile: ModelProfile, schema: dict[str, Any]) -> JsonOutput:
    """The strictest way that the model takes."""
    if profile.schemas:
        most = profile.schema_properties
        if most is None or count_properties(schema) <= most:
            return JsonOutput("full", schema)
        if (smaller := compact(schema)) and count_properties(smaller) <= most:
            return JsonOutput("compact", smaller)
    return JsonOutput("json_mode" if profile.json_mode else "prompt")
