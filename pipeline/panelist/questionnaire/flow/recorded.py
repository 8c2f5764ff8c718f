"""The draws of a flow that become columns of the data.

A column is written with a respondent's first answer, so it must follow from the seed. It holds what
was assigned, also where the respondent's answers lead past the place of the draw.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import comb
from typing import Any, NamedTuple

from panelist.errors import InputError
from panelist.questionnaire.flow.references import References, is_template, of_condition, of_text
from panelist.questionnaire.flow.steps import Block, End, Level, RandomValue, SetFields, Step

JOINER = "|"
_MOST_LISTED = 10_000
# The most levels that are conditions. Names get more, as of a pool of stimuli.
_MOST_NUMBERS, _MOST_NAMES = 20, 100
_UNKNOWABLE = frozenset({-1})


class _FieldSetting(NamedTuple):
    """One place where a field is set: under which blocks, and which tests of answers."""

    value: Level | RandomValue
    path: tuple[tuple[Block, int], ...]
    guards: frozenset[int]
    is_random: bool


class FlowDraws:
    """`recorded` gives each column's levels, or none where they are too many to list.

    `unrecorded` names the random fields whose value turns on an answer or a template. `guards`
    holds the `id` of each step whose condition needs an answer.
    """

    def __init__(self, flow: Sequence[Step]) -> None:
        self.guards: set[int] = set()
        self._settings: dict[str, list[_FieldSetting]] = {}
        self._guards_of: dict[str, frozenset[int]] = {}
        self._random: set[str] = set()
        self._picks: dict[str, Sequence[Level]] = {}
        self._visit(Block.model_construct(items=tuple(flow)), (), frozenset(), False)
        self.recorded: dict[str, Sequence[Level]] = {}
        self.unrecorded: list[str] = []
        for name, settings in self._settings.items():
            if name in self._random and _follows_from_seed(settings):
                self.recorded[name] = self._picks.get(name, _levels(settings))
            elif any(one.is_random and not is_template(one.value) for one in settings):
                self.unrecorded.append(name)

    def _visit(
        self, step: Step, path: tuple[tuple[Block, int], ...], guards: frozenset[int], random: bool
    ) -> None:
        if isinstance(step, str):
            return
        needs = _readable(of_condition, step.condition)
        if self._is_late(needs, guards):
            self.guards.add(id(step))
            guards |= {id(step)}
        else:
            random = random or not self._random.isdisjoint(needs.names)
        if isinstance(step, SetFields):
            for name, value in step.set.items():
                late = self._is_late(_readable(of_text, str(value)), guards)
                own = guards | _UNKNOWABLE if late else guards
                self._add(
                    name, _FieldSetting(value, path, own, random or type(value) is RandomValue)
                )
        elif not isinstance(step, End):
            if step.pick and step.block:
                self._picks[step.block] = _picks(step)
                self._add(step.block, _FieldSetting("", path, guards, True))
            drawn = set(step.free) if step.pick else set()
            for index, inner in enumerate(step.items):
                self._visit(inner, (*path, (step, index)), guards, random or index in drawn)

    def _is_late(self, needs: References, guards: frozenset[int]) -> bool:
        fields = (self._guards_of.get(name, guards) for name in needs.names)
        return bool(needs.answers) or not all(own <= guards for own in fields)

    def _add(self, name: str, setting: _FieldSetting) -> None:
        self._settings.setdefault(name, []).append(setting)
        self._guards_of[name] = self._guards_of.get(name, frozenset()) | setting.guards
        if setting.is_random:
            self._random.add(name)


def is_wide(levels: Sequence[Level]) -> bool:
    """Whether a draw, such as a completion code, has too many levels to give each a cell."""
    return not levels or len(levels) > (_MOST_NAMES if type(levels[0]) is str else _MOST_NUMBERS)


def _readable(read: Callable[[Any], References], source: str | None) -> References:
    """A mistake in a template is reported where the study is checked, with its place."""
    try:
        return read(source)
    except InputError:
        return References()


def _follows_from_seed(settings: list[_FieldSetting]) -> bool:
    """Whether the last setting that the draws lead to is the last that any answers lead to."""
    if any(is_template(setting.value) for setting in settings):
        return False
    if len({setting.guards for setting in settings}) == 1:
        return True
    for earlier, later in combinations(settings, 2):
        block, one, other = next(_forks(earlier, later))
        if block.pick == 1 and {one, other} <= set(block.free):
            continue
        orders = [(earlier, later), (later, earlier)][: 1 + block.shuffle]
        if any(first.value != "" and not last.guards <= first.guards for first, last in orders):
            return False
    return True


def _forks(earlier: _FieldSetting, later: _FieldSetting) -> Iterator[tuple[Block, int, int]]:
    for (block, one), (_, other) in zip(earlier.path, later.path, strict=False):
        if one != other:
            yield block, one, other


def _picks(block: Block) -> Sequence[Level]:
    names = block.names
    free, size = [names[index] for index in block.free], block.pick or 0
    if comb(len(free), size) > _MOST_LISTED:
        return ()
    return tuple(map(JOINER.join, combinations(free, size)))


def _levels(settings: list[_FieldSetting]) -> Sequence[Level]:
    """The values that a field can take: all whole numbers, numbers or booleans, or else text."""
    given = [setting.value for setting in settings if setting.value != ""]
    lists = [value.values if isinstance(value, RandomValue) else (value,) for value in given]
    ranges = [one for one in lists if isinstance(one, range) and len(one) > _MOST_LISTED]
    # The ends of a long range stand for it.
    lists = [(one[0], one[-1]) if one in ranges else one for one in lists]
    values = [value for one in lists for value in one if value != ""]
    kinds = set(map(type, values))
    if ranges:
        whole = [int(value) for value in values if type(value) is int]
        return range(min(whole), max(whole) + 1) if kinds == {int} else ()
    if kinds == {int, float}:
        return tuple(dict.fromkeys(map(float, values)))
    return tuple(dict.fromkeys(values if len(kinds) == 1 else map(str, values)))
