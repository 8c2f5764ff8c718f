"""An instrument's flow, compiled once, and the route through it that a respondent draws."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from panelist.errors import InputError
from panelist.files.bundled import Library
from panelist.files.spec import InputErrors
from panelist.files.templates import Template, Templates
from panelist.questionnaire.conjoint import conjoint_of
from panelist.questionnaire.flow.recorded import JOINER, FlowDraws
from panelist.questionnaire.flow.references import References, as_template, is_template, of_text
from panelist.questionnaire.flow.steps import Block, End, RandomValue, SetFields, Step, every_step
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.item import Item
from panelist.questionnaire.routing.chance import Chance
from panelist.questionnaire.routing.values import TESTS, as_field


@dataclass(frozen=True, eq=False)
class Piped:
    """A condition or a text with a template in it. `place` names it in messages."""

    template: Template
    needs: References
    place: str


class ShownItem(NamedTuple):
    """An item as one respondent gets it, by its `index` in the instrument.

    `options` are (own code, label) as the flow words, picks and orders them, and None where it
    leaves them alone. `lead` is the text of the `display` items before it. `profiles` are those of
    a conjoint that `text` ends with, as they are stored.
    """

    index: int  # type: ignore[assignment]
    text: str
    stem: str = ""
    options: tuple[tuple[int, str], ...] | None = None
    lead: str = ""
    profiles: str | None = None


@dataclass(frozen=True, eq=False)
class Show:
    """An item, at `index` in its instrument. All who reach it see it as `plain`, if it has that."""

    index: int
    item: Item
    condition: Piped | None
    text: Piped | str
    stem: Piped | str
    labels: dict[int, Piped]
    options_if: dict[int, Piped]
    plain: ShownItem | None
    is_answered: bool

    @property
    def piped(self) -> list[Piped]:
        parts = (self.condition, self.text, self.stem, *self.labels.values())
        return [part for part in (*parts, *self.options_if.values()) if isinstance(part, Piped)]


@dataclass(frozen=True, eq=False)
class Assign:
    """Gives a field its value, which in a route is never a `RandomValue`."""

    name: str
    value: Any
    key: str = ""


@dataclass(frozen=True, eq=False)
class Branch:
    """The next `size` instructions of a route count only where `condition` holds."""

    condition: Piped
    needs_answers: bool
    size: int = 0


class Stop:
    """Ends the survey."""


Instruction = Show | Assign | Branch | Stop
Route = Sequence[Instruction]


@dataclass(eq=False)
class FlowNode:
    """A step that holds others. `key` seeds its draws, and `route` is set where it has none."""

    parts: "list[FlowNode | Show | Assign | Stop]"
    branch: Branch | None = None
    block: Block | None = None
    key: str = ""
    names: list[str] = field(default_factory=list)
    free: list[int] = field(default_factory=list)
    route: Route | None = None


def has_flow(instrument: Instrument) -> bool:
    """Whether there is more to asking it than to show each item as it is written."""
    return instrument.flow is not None or not all(
        item.kind.is_answered and _is_plain(instrument, item) for item in instrument.items
    )


def _is_plain(instrument: Instrument, item: Item) -> bool:
    texts = (item.text, item.stem, *instrument.options_of(item).values())
    is_drawn = item.condition or item.shuffle or item.pick or item.options_if or conjoint_of(item)
    return not (is_drawn or item.fixed or is_template(" ".join(texts)))


class Script:
    """`name` seeds the draws: it is the instrument's, or that of the one which it rewords.

    `piped` has every template, `fields` the names that the flow sets, and `read` the items whose
    answers it reads. `matrix_of` gives for each item the first of its neighbours with its stem.
    A `repeated` question stands in several places, and is asked at the first that is reached.
    """

    def __init__(self, instrument: Instrument, name: str) -> None:
        self.instrument, self.name = instrument, name
        flow = instrument.ids if instrument.flow is None else instrument.flow
        self.draws = FlowDraws(flow)
        self.piped: list[Piped] = []
        self._templates = Templates(Path(), Library(), {}, TESTS)
        self._compiled: dict[str, Template] = {}
        self._problems: list[InputError] = []
        self._last: tuple[object, Route] = None, ()
        self._keys: Counter[str] = Counter()
        self.shows = {item.id: self._show(at, item) for at, item in enumerate(instrument.items)}
        self.matrix_of = {
            row.id: rows[0].id
            for _, group in groupby(instrument.items, lambda item: item.stem or (item.id,))
            for rows in [list(group)]
            for row in rows
        }
        self.fields: set[str] = set()
        places = Counter(step for step in every_step(flow) if isinstance(step, str))
        self.repeated = {
            show for n, show in self.shows.items() if places[n] > 1 and show.item.kind.is_answered
        }
        self.root = self._node(Block.model_construct(items=flow))
        if self._problems:
            raise InputErrors(self._problems)
        self.read = {item for piped in self.piped for item in piped.needs.answers}

    def _piped(self, source: str, place: str) -> Piped:
        place = f"{self.instrument.name}, {place}"
        try:
            needs = of_text(source)
            if source not in self._compiled:
                self._compiled[source] = self._templates.inline(source, place, 1)
            template = replace(self._compiled[source], name=place)
        except InputError as error:
            self._problems.append(InputError(error.problem, error.fix, place=place))
            needs, template = References(), self._templates.inline("", place, 1)
        self.piped.append(Piped(template, needs, place))
        return self.piped[-1]

    def _text(self, source: str, place: str) -> Piped | str:
        return self._piped(source, place) if is_template(source) else source

    def _show(self, index: int, item: Item) -> Show:
        place, options = f"item {item.id}", self.instrument.options_of(item)
        return Show(
            index,
            item,
            self._piped(as_template(item.condition), f"{place}, `if`") if item.condition else None,
            self._text(item.text, place),
            self._text(item.stem, place),
            {
                c: self._piped(t, f"{place}, option {c}")
                for c, t in options.items()
                if is_template(t)
            },
            {
                code: self._piped(as_template(condition), f"{place}, `options_if` {code}")
                for code, condition in (item.options_if or {}).items()
            },
            ShownItem(index, item.text, item.stem) if _is_plain(self.instrument, item) else None,
            item.kind.is_answered,
        )

    def _key(self, name: str) -> str:
        """A draw's name, which stays the same when other steps are added or changed."""
        self._keys[name] += 1
        return f"{self.name} {name} {self._keys[name]}"

    def _node(self, step: Block | SetFields | End) -> FlowNode:
        found, place = FlowNode([]), _place(step)
        if step.condition:
            condition = self._piped(as_template(step.condition), f"{place}, `if`")
            found.branch = Branch(condition, id(step) in self.draws.guards)
        if isinstance(step, End):
            found.parts.append(Stop())
        elif isinstance(step, SetFields):
            self.fields |= step.set.keys()
            for name, value in step.set.items():
                if isinstance(value, RandomValue):
                    found.parts.append(Assign(name, value, self._key(f"field {name}")))
                elif is_template(value):
                    found.parts.append(Assign(name, self._piped(str(value), f"field {name}")))
                else:
                    found.parts.append(Assign(name, as_field(value)))
        else:
            if step.pick or step.shuffle:
                if step.pick and step.block:
                    # It has one column, so it is one draw wherever it stands.
                    self._keys[place] = 0
                found.block, found.key = step, self._key(place)
                found.names, found.free = step.names, step.free
            if step.pick and step.block:
                self.fields.add(step.block)
            found.parts = [
                self.shows[one] if isinstance(one, str) else self._node(one) for one in step.items
            ]
        if not (found.block or any(map(_is_random, found.parts))):
            found.route = _drawn(found, Chance(""))
        return found

    def route(self, chance: Chance, shuffle: bool = False) -> Route:
        """The instructions in one respondent's order. `shuffle` also mixes neighbouring items."""
        # The recorded columns and each model's interview ask for the same route in turn.
        if (last := self._last)[0] != (key := (chance, shuffle)):
            self._last = last = key, _drawn(self.root, chance, self.name if shuffle else None)
        return last[1]

    @property
    def opening(self) -> list[Show]:
        """The items that everybody meets first, and sees alike."""
        found = []
        for part in _written(self.root):
            if isinstance(part, Show) and part.plain:
                found.append(part)
            elif not isinstance(part, Assign):
                break
        return found

    @property
    def always_asks(self) -> bool:
        """Whether everybody is asked something, whatever is drawn."""
        return bool(_asks(self.root))

    @property
    def mixes_numbered_ids(self) -> bool:
        """Whether a shuffled block can put ids such as Q1 and Q2 out of order."""
        blocks = (s for s in every_step(self.instrument.flow or ()) if isinstance(s, Block))
        return any(
            sum(any(_is_numbered(step) for step in every_step([one])) for one in block.items) > 1
            for block in blocks
            if block.shuffle
        )


def _is_numbered(step: Step) -> bool:
    return isinstance(step, str) and any(map(str.isdigit, step))


def _place(step: Block | SetFields | End) -> str:
    if isinstance(step, End):
        return "`end`"
    if isinstance(step, SetFields):
        return f"`set` of {next(iter(step.set))}"
    first = next((one for one in every_step(step.items) if isinstance(one, str | SetFields)), "")
    start = first if isinstance(first, str) else next(iter(first.set))
    return f"block {step.block}" if step.block else f"the block with {start or 'no item'}"


def _is_random(part: FlowNode | Show | Assign | Stop) -> bool:
    if isinstance(part, FlowNode):
        return part.route is None
    return isinstance(part, Assign) and isinstance(part.value, RandomValue)


def _written(node: FlowNode) -> Iterator[FlowNode | Show | Assign | Stop]:
    """The parts in order, with those nodes opened that have no condition and no draw."""
    for part in node.parts:
        is_open = isinstance(part, FlowNode) and not (part.branch or part.block)
        yield from _written(part) if isinstance(part, FlowNode) and is_open else [part]


def _asks(part: FlowNode | Show | Assign | Stop) -> bool | None:
    """True if it surely asks an item, None if it may not, and False if it may end the survey."""
    if isinstance(part, Show):
        return (None if part.is_answered else False) if part.piped else part.is_answered or None
    if isinstance(part, Assign):
        return None
    if isinstance(part, Stop) or part.branch:
        return False
    found = list(map(_asks, part.parts))
    if part.block is None:
        return next((one for one in found if one is not None), None)
    if False in found:
        return False
    return (any(found) and (all(found) or not part.block.pick)) or None


def _drawn(node: FlowNode, chance: Chance, mix: str | None = None) -> Route:
    if node.route is not None and mix is None:
        return node.route
    route: list[Instruction] = []
    parts = [(part, chance) for part in node.parts]
    if block := node.block:
        order, chances = list(range(len(parts))), {}
        fixed = set(order).difference(node.free)
        if block.pick:
            pick = chance.pick_evenly if block.even else chance.pick
            chances = pick(node.free, block.pick, node.key)
            order = [index for index in order if index in chances or index in fixed]
            if block.block:
                names = JOINER.join(node.names[index] for index in sorted(chances))
                route.append(Assign(block.block, as_field(names)))
        if block.shuffle:
            order = chance.order(order, node.key, fixed)
        parts = [(node.parts[index], chances.get(index, chance)) for index in order]
    if mix is not None and not (block and (block.shuffle or block.fixed)):
        parts = list(_mixed(parts, chance, mix))
    for part, own in parts:
        if type(part) is Show:
            route.append(part)
        elif isinstance(part, FlowNode):
            route += _drawn(part, own, mix)
        elif isinstance(part, Assign) and isinstance(part.value, RandomValue):
            route.append(Assign(part.name, as_field(own.one_of(part.value.values, part.key))))
        else:
            route.append(part)
    if branch := node.branch:
        return [Branch(branch.condition, branch.needs_answers, len(route)), *route]
    return route


def _mixed(parts: list[tuple[Any, Chance]], chance: Chance, name: str) -> Iterator[Any]:
    """Shuffle each run of neighbouring items of which none needs another's answer."""
    for are_items, group in groupby(parts, lambda pair: _is_question(pair[0])):
        if not are_items:
            yield from group
            continue
        runs: list[dict[str, Any]] = [{}]
        for pair in group:
            if any(item in runs[-1] for piped in pair[0].piped for item in piped.needs.answers):
                runs.append({})
            runs[-1][pair[0].item.id] = pair
        for run in runs:
            yield from map(run.get, chance.order([*run], f"{name} items from {next(iter(run))}"))


def _is_question(part: object) -> bool:
    """Whether it may be moved. A conjoint's tasks are random already, and count up as shown."""
    return isinstance(part, Show) and part.item.kind.is_answered and not conjoint_of(part.item)
