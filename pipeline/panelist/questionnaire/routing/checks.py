"""Mistakes in a flow that show without running it."""

from collections.abc import Collection, Iterator
from typing import Any

from jinja2.defaults import DEFAULT_NAMESPACE

from panelist.errors import InputError, did_you_mean, listed
from panelist.questionnaire.routing.script import Assign, FlowNode, Piped, Script, Show
from panelist.questionnaire.types import ALLOCATION, NUMBER

Place = tuple[tuple[FlowNode, int], ...]


def mistakes(script: Script, known: Collection[str]) -> Iterator[InputError]:
    """`known` are the names that the study gives every template: the persona and the factors."""
    steps = list(_placed(script.root, ()))
    places: dict[str, list[Place]] = {}
    for step, place in steps:
        if isinstance(step, Show):
            places.setdefault(step.item.id, []).append(place)
    names = {*known, *DEFAULT_NAMESPACE}
    for step, place in steps:
        if isinstance(step, Assign):
            names.add(step.name)
        for piped in _templates(step):
            for name in piped.needs.names:
                if name not in names:
                    yield _unknown_name(script, name, known).at(piped.place)
            for item in piped.needs.answers:
                if item not in places:
                    fix = did_you_mean(item, places)
                    yield InputError(f"there is no item '{item}'.", fix, place=piped.place)
                elif all(errors := [_out_of_order(item, one, place) for one in places[item]]):
                    yield next(filter(None, errors)).at(piped.place)
            needs = piped.needs
            errors = [_never_equal(script, *one) for one in needs.compared if one[0] in places]
            errors += [_no_entry(script, *one) for one in needs.indexed if one[0] in places]
            errors += [_no_number(script, item) for item in needs.ordered if item in places]
            yield from (error.at(piped.place) for error in errors if error)
        if isinstance(step, FlowNode) and step.block and step.block.pick and step.block.block:
            names.add(step.block.block)
    for show in script.shows.values():
        own = show.item
        free = len(script.instrument.options_of(own)) - len(own.fixed or ())
        if own.pick and own.pick > free:
            problem = f"`pick` is {own.pick}, with only {free} options to pick from."
            yield InputError(problem, place=f"{script.instrument.name}, item {own.id}")


def _placed(node: FlowNode, place: Place) -> Iterator[tuple[Any, Place]]:
    yield node, place
    for index, part in enumerate(node.parts):
        inner = (*place, (node, index))
        yield from _placed(part, inner) if isinstance(part, FlowNode) else [(part, inner)]


def _templates(step: Any) -> list[Piped]:
    if isinstance(step, FlowNode):
        return [step.branch.condition] if step.branch else []
    if isinstance(step, Assign):
        return [step.value] if isinstance(step.value, Piped) else []
    return step.piped if isinstance(step, Show) else []


def _unknown_name(script: Script, name: str, known: Collection[str]) -> InputError:
    if name in script.fields:
        return InputError(f"the field '{name}' is set only later.", "Move its `set` up.")
    if name in script.shows:
        return InputError(f"'{name}' is an item.", f"Write answers.{name}.")
    fix = did_you_mean(name, [*known, *sorted(script.fields), "answers"])
    return InputError(f"'{name}' is no factor or field.", f"{fix} Put quotes around a text.")


def _out_of_order(item: str, earlier: Place, later: Place) -> InputError | None:
    pairs = zip(earlier, later, strict=False)
    fork = next(((at, one, other) for (at, one), (_, other) in pairs if one != other), None)
    if fork is None or fork[1] > fork[2]:
        problem = f"it needs the answer to {item}, which is not asked before it."
        return InputError(problem, f"Move {item} up.")
    node, one, other = fork
    if not (node.block and node.block.shuffle):
        return None
    free = node.free
    latest, earliest = free[-1] if one in free else one, free[0] if other in free else other
    if latest < earliest or (node.block.pick == 1 and {one, other} <= {*free}):
        return None
    return InputError(
        f"it needs the answer to {item}, which `shuffle` can put after it.",
        "Put the two in a block of their own, inside the shuffled one.",
    )


def _no_number(script: Script, name: str) -> InputError | None:
    item = script.shows[name].item
    if item.kind is NUMBER or item.kind.is_code:
        return None
    return InputError(
        f"{name} is of `type: {item.type}`, and is neither above nor below a number.",
        f"Give it `type: number`, or test a part of it, as in `answers.{name} | length > 1`.",
    )


def _no_entry(script: Script, name: str, index: Any) -> InputError | None:
    item = script.shows[name].item
    count = len(script.instrument.options_of(item))
    if type(index) is not int or not count:
        return None
    if item.kind is ALLOCATION:
        return _never_equal(script, name, index, False)
    if item.kind.is_code or not -count <= index < count:
        most = "one option" if item.kind.is_code else f"at most {count} options, counted from 0"
        return InputError(f"answers.{name}[{index}] is always empty: the answer has {most}.")
    return None


def _never_equal(script: Script, name: str, value: Any, is_equality: bool) -> InputError | None:
    """Such a test is false for everybody, which would pass for a condition not met."""
    item = script.shows[name].item
    options = script.instrument.options_of(item)
    if item.kind is NUMBER and isinstance(value, str):
        return InputError(f"{name} is a number, and is compared with the text '{value}'.")
    if not options:
        is_number = item.kind is not NUMBER and not isinstance(value, str)
        problem = f"{name} is text, and is compared with the number {value}."
        return InputError(problem, "Put quotes around it.") if is_number else None
    if is_equality and not item.kind.is_code:
        problem = f"{name} is of `type: {item.type}`, and never equals one option."
        return InputError(problem, f"Write `{value!r} in answers.{name}`.")
    if (
        (value in options and type(value) is not bool)
        or value in options.values()
        or (script.shows[name].labels and type(value) is str)
    ):
        return None
    codes = listed(f"{code} = {label}".removesuffix(" = ") for code, label in options.items())
    return InputError(f"{name} has no option {value!r}.", f"Its codes are {codes}.")
