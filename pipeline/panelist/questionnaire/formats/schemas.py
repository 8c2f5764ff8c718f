"""JSON schemas for replies: how large one is, and a smaller one for the same answers."""

from collections import defaultdict
from typing import Any


def strict_object(properties: dict[str, Any]) -> dict[str, Any]:
    """An object's schema, in the subset that every provider's strict mode takes."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def count_properties(schema: dict[str, Any]) -> int:
    """With each reference written out, as a server does when it compiles a grammar."""

    def count(part: dict[str, Any]) -> int:
        part = _defined(schema, part)
        own = part.get("properties", {})
        items = [part["items"]] if "items" in part else []
        return len(own) + sum(map(count, [*own.values(), *part.get("anyOf", ()), *items]))

    return count(schema)


def compact(schema: dict[str, Any]) -> dict[str, Any] | None:
    """A list of records in place of a property for each item; None unless each has an answer.

    Its size grows with the scales and not the items. It cannot demand each item once, so that is
    left to the reader.
    """
    ids = defaultdict(list)
    for name, answer in schema["properties"].items():
        fields = _defined(schema, answer).get("properties", {})
        if "$ref" not in answer or not fields.keys() & {"score", "answer"}:
            return None
        ids[answer["$ref"]].append(name)
    records = [
        strict_object(
            {"id": {"type": "string", "enum": names}}
            | _defined(schema, {"$ref": reference})["properties"]
        )
        for reference, names in ids.items()
    ]
    record = records[0] if len(records) == 1 else {"anyOf": records}
    return strict_object({"answers": {"type": "array", "items": record}})


def _defined(schema: dict[str, Any], part: dict[str, Any]) -> dict[str, Any]:
    return schema["$defs"][part["$ref"].rpartition("/")[2]] if "$ref" in part else part
