"""Steps of a flow as they are written in YAML, with no more nesting than they need."""

from collections.abc import Iterator
from typing import Any

from panelist.importing.qualtrics import expressions as ex
from panelist.importing.qualtrics.qsf import Json
from panelist.importing.qualtrics.questions.options import Order
from panelist.importing.qualtrics.state import ConversionState


def branch(condition: str, steps: list[Any]) -> list[Any]:
    if condition == ex.TRUE or not steps:
        return steps
    if condition == ex.FALSE and not any(isinstance(step, str) for step in every(steps)):
        return []
    if len(steps) == 1 and isinstance(steps[0], dict) and "if" not in steps[0]:
        return [{"if": condition} | steps[0]]
    return [{"if": condition, "items": steps}]


def named(name: str, steps: list[Any]) -> Json:
    is_plain = len(steps) == 1 and isinstance(steps[0], dict) and "items" in steps[0]
    if is_plain and "pick" not in steps[0]:
        return {"block": name} | steps[0] | {"block": name}
    return {"block": name, "items": steps}


def randomised(
    placing: Order, entries: dict[str, list[Any]], state: ConversionState, column: str = ""
) -> list[Any]:
    """The entries in their order. With `column`, the data records which of them were picked."""
    keys = placing.keys
    # An empty entry still counts in a draw, as the control arm of an experiment does.
    kept = [name for name in placing.ids if entries.get(name) or name in placing.subset]
    if not keys or len(kept) < 2:
        return [step for name in kept for step in entries[name]]
    items: dict[str, Any] = {}
    for name in kept:
        steps = entries.get(name, [])
        is_named = column or name in keys.get("fixed", ()) or any("block" in s for s in steps)
        is_whole = len(steps) == 1 and (isinstance(steps[0], str) or not is_named)
        items[name] = steps[0] if is_whole else named(name, steps)
    _name_apart(items)
    fixed = [items[name] for name in keys.pop("fixed", ()) if name in items]
    if fixed:
        keys["fixed"] = [step if isinstance(step, str) else step["block"] for step in fixed]
    if placing.pick:
        keys = ({"block": state.variable(column)} if column else {}) | keys
        keys |= {"even": True} if placing.even else {}
    return [keys | {"items": list(items.values())}]


def _name_apart(items: dict[str, Any]) -> None:
    """A block's steps are called by their id, their name or their number, and these must differ."""
    taken = {step for step in items.values() if isinstance(step, str)}
    blocks = [step for step in items.values() if isinstance(step, dict) and "block" in step]
    names = taken | {step["block"] for step in blocks}
    for number, (key, step) in enumerate(items.items(), 1):
        if isinstance(step, dict) and "block" not in step and str(number) in names:
            items[key] = {"block": f"step_{number}", "items": [step]}
    for step in blocks:
        while step["block"] in taken:
            step["block"] += "_"
        taken.add(step["block"])


def every(steps: list[Any]) -> Iterator[Any]:
    for step in steps:
        yield step
        if isinstance(step, dict):
            yield from every(step.get("items", []))
