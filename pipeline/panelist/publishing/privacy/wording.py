"""An instrument as written, without its wording."""

import re
from collections.abc import Iterator
from typing import Any

from panelist.publishing.privacy.redaction import strings
from panelist.questionnaire.flow.recorded import FlowDraws
from panelist.questionnaire.flow.steps import Block

WITHHELD = "[wording withheld]"
WORDING_KEYS = ("text", "stem", "instructions")
# Shorter wording, such as the item "Happy", turns up in other text by chance.
_FEWEST_WORDS = 3
_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)


def phrases_of(text: str) -> Iterator[str]:
    """The stretches that stand in every prompt, whatever is piped between them."""
    return (part.strip() for part in _TAG.split(text) if len(part.split()) >= _FEWEST_WORDS)


def texts_of(form: dict[str, Any]) -> set[str]:
    return {text for key, text in strings(form) if key in WORDING_KEYS and text}


def without_wording(form: dict[str, Any]) -> dict[str, Any]:
    """It is still a scoring key, with its flow. A recorded draw's levels are data, and stay."""
    blank = {key: value for key, value in form.items() if key.lower() not in WORDING_KEYS}
    if isinstance(form.get("options"), dict):
        blank["options"] = dict.fromkeys(form["options"], "")
    if isinstance(form.get("export"), dict):
        blank["export"] = {key: v for key, v in form["export"].items() if key != "labels"}
    if isinstance(form.get("items"), list):
        blank["items"] = [without_wording(i) if isinstance(i, dict) else "" for i in form["items"]]
    if form.get("flow"):
        recorded = FlowDraws(Block(items=form["flow"]).items).recorded
        blank["flow"] = [_step(step, set(recorded)) for step in form["flow"]]
    return blank


def _step(step: Any, recorded: set[str]) -> Any:
    if not isinstance(step, dict):
        return step
    if "items" in step:
        return step | {"items": [_step(inner, recorded) for inner in step["items"]]}
    fields = {n: v if n in recorded else _unworded(v) for n, v in step.get("set", {}).items()}
    return step | {"set": fields} if fields else step


def _unworded(value: Any) -> Any:
    if isinstance(value, dict) and value.get("one_of"):
        return value | {"one_of": list(map(_unworded, value["one_of"]))}
    for phrase in phrases_of(value) if isinstance(value, str) else ():
        value = value.replace(phrase, WITHHELD)
    return value
