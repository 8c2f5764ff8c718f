"""A wave with its instruments and its prompt read, and checked against the waves before it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.defaults import DEFAULT_NAMESPACE

from panelist.design.waves.references import WORDS, Asked, EarlierAnswer, earlier_answers
from panelist.errors import InputError, did_you_mean
from panelist.files.templates import Template
from panelist.files.yaml_file import Where
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.routing.script import Script, has_flow


@dataclass(frozen=True, eq=False)
class Wave:
    """`needs` are the earlier answers that its prompt names.

    `names` are the other variables that it reads, in its prompt or in an instrument that the first
    wave lacks. The default prompt leaves out such factors.
    """

    name: str
    instruments: tuple[str, ...]
    prompt: Template | None
    needs: tuple[EarlierAnswer, ...]
    names: frozenset[str]


def wave_instruments(
    wave: str, written: list[Any], known: list[Instrument], load: Callable[[Any, Where], Instrument]
) -> list[Instrument]:
    """Each is named as one of the `known`, or else is loaded and joins them."""
    found: dict[str, Instrument] = {}
    for index, entry in enumerate(written):
        by_name = {one.name: one for one in known}
        one = by_name.get(entry) if isinstance(entry, str) else None
        one = one or load(entry, ("waves", wave, "instruments", index))
        if one.name not in by_name:
            known.append(one)
        elif one != by_name[one.name]:
            raise InputError(f"two instruments are called '{one.name}'.", "Rename one.")
        if one.name in found:
            raise InputError(f"it names {one.name} twice.", "To ask it again, add a wave.")
        found[one.name] = one
    return list(found.values())


def read_wave(
    name: str, source: str, prompt: Template | None, asked: Asked, factors: Collection[str]
) -> Wave:
    """`source` is the text of the compiled `prompt`, and `asked` has each wave's instruments."""
    tree = jinja2.Environment().parse(source)
    loads = nodes.Include | nodes.Import | nodes.FromImport | nodes.Extends
    if any(isinstance(node, loads) for node in tree.find_all(nodes.Stmt)):
        raise InputError("a wave's prompt cannot include a file.", "Write the words out.")
    names = _variables(tree, ["persona", *factors])
    first = {one.name for one in next(iter(asked.values()))}
    for one in (one for one in asked[name] if one.name not in first and has_flow(one)):
        names.update(n for piped in Script(one, one.name).piped for n in piped.needs.names)
    instruments = tuple(one.name for one in asked[name])
    return Wave(name, instruments, prompt, earlier_answers(tree, asked, name), frozenset(names))


def _variables(tree: nodes.Template, known: Sequence[str]) -> set[str]:
    """Those of the `known` that it reads. Any other fails now, and not in a branch, later."""
    every = list(tree.find_all(nodes.Name))
    own = {*WORDS, *DEFAULT_NAMESPACE, "loop", *(n.name for n in every if n.ctx != "load")}
    own |= {macro.name for macro in tree.find_all(nodes.Macro)}
    for node in (node for node in every if node.name not in own and node.name not in known):
        raise InputError(f"'{node.name}' is no factor.", did_you_mean(node.name, [*known, *WORDS]))
    return {node.name for node in every if node.name in known}
