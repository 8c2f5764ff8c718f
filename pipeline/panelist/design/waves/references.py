"""The earlier answers that a wave's prompt names, found without running it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from jinja2 import nodes

from panelist.errors import InputError, did_you_mean, listed
from panelist.questionnaire.flow.references import ANSWERS
from panelist.questionnaire.instrument import Instrument

SCORES, WAVES = "scores", "waves"
WORDS = (ANSWERS, SCORES, WAVES)
_EXAMPLES = "Write answers.Q1, scores.stress or waves.before.answers.Q1."

Asked = Mapping[str, Sequence[Instrument]]


class EarlierAnswer(NamedTuple):
    """What a template reaches by `path`: an item's answer or, if it `is_total`, a subscale's."""

    path: tuple[str, ...]
    wave: str
    instrument: Instrument
    name: str
    is_total: bool


def earlier_answers(tree: nodes.Template, asked: Asked, own: str) -> tuple[EarlierAnswer, ...]:
    """`asked` has every wave's instruments, in order, and `own` is the wave of the template."""
    found = (_resolved(path, asked, own) for path in _paths(tree))
    return tuple({one.path: one for one in found}.values())


def _paths(node: nodes.Node) -> Iterator[tuple[str, ...]]:
    if (path := _path(node)) and path[0] in WORDS:
        yield path
    else:
        for child in node.iter_child_nodes():
            yield from _paths(child)


def _path(node: nodes.Node) -> tuple[str, ...]:
    match node:
        case nodes.Name(name=name):
            return (name,)
        case (
            nodes.Getattr(node=inner, attr=key)
            | nodes.Getitem(node=inner, arg=nodes.Const(value=key))
        ):
            return (*start, str(key)) if (start := _path(inner)) else ()
    return ()


def _resolved(path: tuple[str, ...], asked: Asked, own: str) -> EarlierAnswer:
    names = list(asked)
    earlier, at = names[: names.index(own)], 0
    if path[0] == WAVES and len(path) > 1:
        if (wave := path[1]) not in asked:
            raise InputError(f"there is no wave '{wave}'.", did_you_mean(wave, earlier))
        if wave not in earlier:
            problem = f"it needs an answer from the wave '{wave}', which does not come before it."
            raise InputError(problem, "A wave's prompt is sent before its questions.")
        earlier, at = [wave], 2
    if len(path) < at + 2 or path[at] not in (ANSWERS, SCORES):
        raise InputError(f"`{'.'.join(path)}` names no item or subscale.", _EXAMPLES)
    is_total, (name, *rest) = path[at] == SCORES, path[at + 1 :]
    only = None
    if rest and any(one.name == name for wave in asked.values() for one in wave):
        only, name = name, rest[0]
    path = path[: at + 2 + bool(only)]

    def known(wave: str) -> Iterator[tuple[str, Instrument]]:
        for one in (one for one in asked[wave] if only in (None, one.name)):
            for key in one.subscales if is_total else (item.id for item in one.answered):
                yield key, one

    what = f"the {'total of' if is_total else 'answer to'} {name}"
    for wave in reversed(earlier):
        having = [one for key, one in known(wave) if key == name]
        if len(having) > 1:
            raise InputError(
                f"it needs {what}, and {listed(one.name for one in having)} each have one.",
                f'Name the instrument, as in {path[at]}["{having[0].name}"]["{name}"].',
            )
        if having and is_total and name in having[0].mixed_ranges:
            problem = f"it needs {what}, whose items differ in range and have none."
            raise InputError(problem, "Give those of one range a `subscale` of their own.")
        if having:
            return EarlierAnswer(path, wave, having[0], name, is_total)
    if others := [wave for wave in names if name in dict(known(wave))]:
        when = f"in the wave '{earlier[0]}'" if at else "before it"
        raise InputError(
            f"it needs {what}, which is not asked {when}.", f"It is asked in {listed(others)}."
        )
    close = did_you_mean(name, {key: one for wave in earlier for key, one in known(wave)})
    raise InputError(f"there is no {'subscale' if is_total else 'item'} '{name}'.", close)
