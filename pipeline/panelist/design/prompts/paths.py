"""The shortest and longest paths through a flow, found by walking it with made-up answers.

The search starts from random respondents, draws and answers. It then tries each condition's own
codes and numbers in turn, and keeps whatever makes the path longer, or shorter.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from math import ceil, floor, prod
from typing import Any, NamedTuple

from panelist.design.prompts.context import Contexts
from panelist.design.prompts.pages import Form, Page
from panelist.errors import InputError
from panelist.questionnaire.item import Item
from panelist.questionnaire.question import Value
from panelist.questionnaire.routing.chance import Chance
from panelist.questionnaire.routing.interview import Interview, blank_scope
from panelist.questionnaire.routing.script import Piped, Script
from panelist.questionnaire.types import ALLOCATION, MULTI, NUMBER, RANKING

_STARTS, _COMBINATIONS, _CASES, _KINDS = 200, 32, 8, 200
# The items and templates that one search may pass, which takes about a second.
_EFFORT = 500_000
_OPEN_ANSWER, _EVERY_OPTION = "(an open answer)", "all"
# What the reply to an item adds to a conversation, in characters.
_REPLY = 120


class Trial(NamedTuple):
    """A respondent, with the answer that it leans to for each item that the flow reads."""

    persona: int
    cell: int
    chance: Chance
    wishes: dict[str, Any]


class FlowPath(NamedTuple):
    """`size` is about how many characters its calls take. `steps` ends with the empty page."""

    calls: int
    size: int
    trial: Trial
    steps: list[Interview]
    values: list[list[Value]]

    def conversations(self, form: Form) -> list[tuple[Page, ...]]:
        steps = self.steps[:-1]
        if form.ask.presentation == "single":
            return [(form.page((one,), 0, None),) for step in steps for one in step.shown]
        return [tuple(form.page(tuple(step.shown), step.before, None) for step in steps)]


class Paths:
    """`extremes` have the fewest and the most calls and text. Mistakes on the way are raised."""

    def __init__(self, form: Form, script: Script, contexts: Contexts) -> None:
        self._form, self._script, self._contexts = form, script, contexts
        self._walks_left = max(20, _EFFORT // (len(script.shows) + 10 * len(script.piped)))
        self._draw = random.Random(0)
        self._found: list[FlowPath] = []
        self._cases: list[Trial] = []
        outer = {"persona", *(factor.name for factor in contexts.study.factors)}
        self._personal = [one for one in script.piped if not outer.isdisjoint(one.needs.names)]
        self._unmet = set(self._personal)
        self._wishes = {item: _wishes(script, item) for item in sorted(script.read)}
        is_fixed = script.root.route is not None and not script.piped
        for _ in range(1 if is_fixed else min(_STARTS, self._walks_left // 4)):
            self._walk(self._random_trial())
        self._climb()
        if self._personal:
            longest = self.longest.trial
            aimed = (longest.wishes | _aim(one) for one in self._personal if one.needs.compared)
            cases = [longest, *self._cases, *(longest._replace(wishes=own) for own in aimed)]
            for place, case in product(self._kinds(), cases[: 2 * _CASES]):
                self._walk(case._replace(persona=place[0], cell=place[1]))
            self._climb()
        self.extremes = list({id(path): path for path in self._found}.values())
        # A mistake in the layout shows now, and not in the middle of a run.
        self.longest.conversations(form)

    @property
    def shortest(self) -> FlowPath:
        return self._found[0]

    @property
    def longest(self) -> FlowPath:
        return self._found[1]

    def _random_trial(self) -> Trial:
        number = self._number
        chance = Chance(seed := str(self._draw.random()), seed)
        wishes = {item: own[number(len(own))] for item, own in self._wishes.items()}
        personas, cells = len(self._contexts.study.personas), self._contexts.cells
        return Trial(number(personas), number(cells), chance, wishes)

    def _number(self, below: int) -> int:
        return int(self._draw.random() * below)

    def _climb(self) -> None:
        moves = list(self._moves())
        for _ in range(3):
            before = [path[:2] for path in self._found]
            for move, end in product(moves, (0, 1)):
                trial = self._found[end].trial
                if self._walks_left > 0 and (wishes := trial.wishes | move) != trial.wishes:
                    self._walk(trial._replace(wishes=wishes))
            if before == [path[:2] for path in self._found]:
                return

    def _moves(self) -> Iterator[dict[str, Any]]:
        """Answers to try together, for the items of each template."""
        for items in dict.fromkeys(piped.needs.answers for piped in self._script.piped):
            lists = [self._wishes[item] for item in items]
            if prod(map(len, lists)) <= _COMBINATIONS:
                yield from (dict(zip(items, one, strict=True)) for one in product(*lists))
            else:
                yield from ({item: wish} for item in items for wish in self._wishes[item])
        yield from map(_aim, self._script.piped)

    def _kinds(self) -> list[tuple[int, int]]:
        """A persona and cell for each way in which the templates that read them can turn out."""
        contexts, found = self._contexts, dict[object, tuple[int, int]]()
        written: dict[str, set[Any]] = defaultdict(set)
        for piped in self._personal:
            for name in piped.needs.attributes or ():
                written[name].update(piped.needs.constants)
        names = {name for piped in self._personal for name in piped.needs.names}
        for place in product(range(len(contexts.study.personas)), range(contexts.cells)):
            scope = blank_scope(self._script, contexts.variables(*place))
            kind = (
                *(_standing(scope["persona"][name], own) for name, own in written.items()),
                *(index for factor, index, _ in contexts.levels(*place) if factor.name in names),
                *(_outcome(piped, scope) for piped in self._personal),
            )
            if len(found) < _KINDS:
                found.setdefault(kind, place)
        return list(found.values())

    def _walk(self, trial: Trial) -> None:
        contexts, trace = self._contexts, set[Piped]()
        self._walks_left -= 1
        try:
            variables = contexts.variables(trial.persona, trial.cell)
            path = self._path(trial, self._form.interview(trial.chance, variables, trace))
        except InputError as error:
            met = f"{error.problem} Met at {contexts.place(trial.persona, trial.cell)}."
            raise InputError(met, error.fix, place=error.place) from None
        if trace & self._unmet and len(self._cases) < _CASES:
            self._unmet -= trace
            self._cases.append(trial)
        fewest, most, least, fullest = self._found or [path] * 4
        self._found = [
            path if path[:2] < fewest[:2] else fewest,
            path if path[:2] > most[:2] else most,
            path if path.size < least.size else least,
            path if path.size > fullest.size else fullest,
        ]

    def _path(self, trial: Trial, step: Interview) -> FlowPath:
        instrument, steps, values = self._script.instrument, [step], list[list[Value]]()
        size = so_far = 0
        while step.shown:
            values.append([])
            for one in step.shown:
                item = instrument.items[one.index]
                options = dict(one.options) if one.options else instrument.options_of(item)
                so_far += len(one.lead) + len(one.text) + sum(map(len, options.values())) + _REPLY
                values[-1].append(made_up(item, list(options), trial.wishes.get(item.id)))
            size += so_far
            steps.append(step := step.after(values[-1]))
        calls = step.before if self._form.ask.presentation == "single" else len(values)
        return FlowPath(calls, size, trial, steps, values)


def _aim(piped: Piped) -> dict[str, Any]:
    """The answers that a template tests for."""
    return {item: value for item, value, _ in piped.needs.compared}


def _standing(value: Any, constants: set[Any]) -> tuple[Any, ...]:
    """All that tests against these constants can tell of an attribute."""
    if isinstance(value, int | float):
        numbers = (c for c in constants if isinstance(c, int | float))
        return tuple((value > c) - (value < c) for c in numbers)
    return type(value), isinstance(value, str) and value in constants and value


def _outcome(piped: Piped, scope: dict[str, Any]) -> bool | None:
    try:
        return bool(piped.template.render(scope))
    except InputError:
        return None


def _wishes(script: Script, name: str) -> Sequence[Any]:
    """The answers to an item that may lead different ways."""
    item = script.shows[name].item
    written = [c for one in script.piped if name in one.needs.answers for c in one.needs.constants]
    if options := script.instrument.options_of(item):
        named = [code for code in options if code in written or options[code] in written]
        ends = [*list(options)[:8], min(options), max(options)]
        return [*dict.fromkeys([*named, *ends]), *[_EVERY_OPTION] * (not item.kind.is_code)]
    if item.kind is not NUMBER:
        return [*dict.fromkeys([_OPEN_ANSWER, *(c for c in written if c and isinstance(c, str))])]
    near = [c + step for c in written if type(c) in (int, float) for step in (-1, 0, 1)]
    return [*dict.fromkeys([*near, *(end for end in (item.min, item.max) if end is not None), 1])]


def made_up(item: Item, codes: list[int], wish: Any = None) -> Value:
    """An answer that the item takes, as near to `wish` as can be."""
    if item.kind is NUMBER:
        number = wish if type(wish) in (int, float) else 1
        low, high = (number if end is None else end for end in (item.min, item.max))
        low, high, number = (
            (ceil(low), floor(high), round(number)) if item.integer else (low, high, number)
        )
        return low if item.min is not None and number < low else min(number, high)
    if not codes:
        return wish if isinstance(wish, str) else _OPEN_ANSWER
    order = [wish, *(code for code in codes if code != wish)] if wish in codes else codes
    if item.kind is MULTI:
        if order[0] in (item.exclusive or ()):
            return (order[0],)
        size = item.max or len(codes) if wish == _EVERY_OPTION else item.min or 1
        return tuple(
            sorted([c for c in order if c not in (item.exclusive or ())][: int(size) or 1])
        )
    if item.kind is RANKING:
        return tuple(order[: int(item.max or len(codes))])
    if item.kind is ALLOCATION:
        total = item.total or 100
        if wish == _EVERY_OPTION:
            return dict.fromkeys(codes, total / len(codes))
        return {code: total * (code == order[0]) for code in codes}
    return order[0]
