"""Lists and mappings in a persona, without the fields that its prompts can do without.

A field that is fetched by its name counts as read, as an attribute does. A template may reach the
others in many ways, so each is tried: it goes if the prompts stay the same.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

Place = tuple[str | int, ...]
Prompts = Callable[[dict[str, Any]], Iterator[str]]

_GONE = object()
_MARK = re.compile(r"~@(\d+)@~")


class _Watched(dict[str, Any]):
    """A mapping that notes which of its fields are fetched by name."""

    def __init__(self, fields: dict[str, Any], at: Place, fetched: set[Place]) -> None:
        super().__init__({key: _watched(v, (*at, key), fetched) for key, v in fields.items()})
        self._at, self._fetched = at, fetched

    def __getitem__(self, key: str) -> Any:
        self._fetched.add((*self._at, key))
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def _watched(value: Any, at: Place, fetched: set[Place]) -> Any:
    if isinstance(value, list):
        return [_watched(inner, (*at, n), fetched) for n, inner in enumerate(value)]
    return _Watched(value, at, fetched) if isinstance(value, dict) else value


def needed(values: dict[str, Any], prompts: Prompts) -> dict[str, Any]:
    """`values` with no more than it takes to give the same `prompts`.

    A field whose name or position counts, but not its value, becomes None.
    """
    fetched, places = set[Place](), dict(_places(values, ()))
    wanted = list(prompts({name: _watched(v, (name,), fetched) for name, v in values.items()}))
    changes: dict[Place, Any] = {}

    def adopt(more: Mapping[Place, Any]) -> bool:
        given = prompts(_changed(values, changes | dict(more), ()))
        if is_same := all(map(str.__eq__, given, wanted)):
            changes.update(more)
        return is_same

    leaves = [at for at, value in places.items() if _is_leaf(value)]
    # Like fields side by side, as they tend to share their fate.
    leaves.sort(key=lambda at: [step for step in at if isinstance(step, str)])
    read = fetched | _shown(
        values, {at: places[at] for at in leaves if at not in fetched}, prompts, wanted
    )
    _in_halves([at for at in leaves if at not in read], lambda some: adopt(dict.fromkeys(some)))
    kept = {at[:n] for at in leaves if at not in changes for n in range(len(at) + 1)}
    empty = [at for at in places if at not in kept and len(at) > 1]
    _in_halves(empty, lambda some: adopt(dict.fromkeys(some, _GONE)))
    return _changed(values, changes, ())


def _shown(
    values: dict[str, Any], leaves: dict[Place, Any], prompts: Prompts, wanted: list[str]
) -> set[Place]:
    """Fields that are printed as they are. Marks find many with one rendering."""
    places, found = list(leaves), set[Place]()

    def mark(numbers: list[int]) -> bool:
        marked = {places[n]: f"{leaves[places[n]]}~@{n}@~" for n in numbers}
        seen: set[int] = set()
        for text, own in zip(prompts(_changed(values, marked, ())), wanted, strict=True):
            if _MARK.sub("", text) != own:
                return False
            seen.update(map(int, _MARK.findall(text)))
        found.update(places[n] for n in seen.intersection(numbers))
        return True

    _in_halves(list(range(len(places))), mark)
    return found


def _in_halves(items: list[Any], works: Callable[[list[Any]], bool]) -> None:
    if items and not works(items) and len(items) > 1:
        _in_halves(items[: len(items) // 2], works)
        _in_halves(items[len(items) // 2 :], works)


def _is_leaf(value: Any) -> bool:
    return not (value and isinstance(value, dict | list))


def _places(value: Any, at: Place) -> Iterator[tuple[Place, Any]]:
    for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*at, step), inner
        if not _is_leaf(inner):
            yield from _places(inner, (*at, step))


def _changed(value: Any, changes: Mapping[Place, Any], at: Place) -> Any:
    if at in changes or _is_leaf(value):
        return changes.get(at, value)
    steps = value.items() if isinstance(value, dict) else enumerate(value)
    inner = ((step, _changed(old, changes, (*at, step))) for step, old in steps)
    kept = {step: new for step, new in inner if new is not _GONE}
    return kept if isinstance(value, dict) else list(kept.values())
