"""A .qsf file's questions, blocks and flow, and the many ways in which it writes one value.

The format is PHP's arrays as JSON, with no published schema. A table is a list where its keys
happen to run from 0, an empty one may be null, false or "", and numbers may be text.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from panelist.errors import InputError
from panelist.files.text import read_text

Json = dict[str, Any]

EXPORT_AGAIN = "In Qualtrics, export it again with Tools > Import/Export > Export survey."
_MAX_DEPTH = 60


def table(value: Any) -> Json:
    if isinstance(value, list):
        return {str(key): entry for key, entry in enumerate(value)}
    return value if isinstance(value, dict) else {}


def entries(value: Any) -> list[Json]:
    return [entry for entry in table(value).values() if isinstance(entry, dict)]


def text(value: Any) -> str:
    return str(value) if type(value) in (str, int, float) else ""


def texts(value: Any) -> list[str]:
    return [text(entry) for entry in table(value).values()]


def number(value: Any) -> int | float | None:
    try:
        found = float(text(value))
    except ValueError:
        return None
    if not math.isfinite(found):
        return None
    return int(found) if found.is_integer() else found


def whole(value: Any) -> int | None:
    found = number(value)
    return found if isinstance(found, int) else None


def is_on(value: Any) -> bool:
    return str(value).lower() in ("true", "on", "yes", "1")


def nested(value: Any) -> Iterator[Json]:
    """Every table within a value, in the order written."""
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), dict):
            yield value
        pending += reversed(table(value).values())


@dataclass(frozen=True)
class Qsf:
    """`questions` and `blocks` are by their ids, and `others` has the other elements by kind."""

    title: str
    questions: dict[str, Json]
    blocks: dict[str, Json]
    flow: Json
    others: dict[str, list[Any]]

    def questions_in(self, block: Json) -> list[str]:
        return [
            text(e["QuestionID"]) for e in entries(block.get("BlockElements")) if "QuestionID" in e
        ]

    @property
    def labelled(self) -> set[str]:
        """The ids of the questions whose columns are headed by a label, and not their wording."""
        return {
            name
            for name, one in self.questions.items()
            if table(one.get("Configuration")).get("QuestionDescriptionOption") == "SpecifyLabel"
        }

    @property
    def asked(self) -> list[str]:
        """The ids of the questions that the flow can reach, in its order."""
        blocks = (self.blocks.get(text(step.get("ID")), {}) for step in nested(self.flow))
        ids = (name for block in blocks for name in self.questions_in(block))
        return [name for name in dict.fromkeys(ids) if name in self.questions]


def read_qsf(path: Path) -> Qsf:
    data = _json(path)
    if not isinstance(data, dict) or not entries(data.get("SurveyElements")):
        raise InputError(
            "this is no Qualtrics survey: it has no SurveyElements.", EXPORT_AGAIN, place=path
        )
    found: dict[str, list[Any]] = {}
    questions = {}
    for element in entries(data["SurveyElements"]):
        payload = element.get("Payload")
        if element.get("Element") != "SQ":
            found.setdefault(text(element.get("Element")), []).append(payload)
        elif isinstance(payload, dict):
            questions[text(payload.get("QuestionID") or element.get("PrimaryAttribute"))] = payload
    blocks = {
        text(block.get("ID")): block
        for payload in found.pop("BL", [])
        for block in entries(payload)
        if block.get("Type") != "Trash"
    }
    flow = table(found.pop("FL", [None])[0])
    parts = {"questions": questions, "blocks": blocks, "survey flow": entries(flow.get("Flow"))}
    if absent := [name for name, part in parts.items() if not part]:
        raise InputError(f"the file is damaged: it has no {absent[0]}.", EXPORT_AGAIN, place=path)
    level = [flow]
    for _ in range(_MAX_DEPTH):
        level = [inner for step in level for inner in entries(step.get("Flow"))]
    if level:
        raise InputError(f"the flow is nested past the limit of {_MAX_DEPTH} levels.", place=path)
    title = text(table(data.get("SurveyEntry")).get("SurveyName"))
    return Qsf(title, questions, blocks, flow, found)


def _json(path: Path) -> Any:
    try:
        data = json.loads(read_text(path))
        # Half of an emoji, as Qualtrics leaves where it shortens a text, cannot be saved.
        return json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace"))
    except json.JSONDecodeError as error:
        raise InputError(
            f"the file is damaged or cut short ({error.msg}: column {error.colno}).",
            EXPORT_AGAIN,
            place=f"{path}, line {error.lineno}",
        ) from None
    except (RecursionError, ValueError):
        raise InputError("the file is damaged.", EXPORT_AGAIN, place=path) from None
