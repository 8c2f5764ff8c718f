"""What an instrument's conditions and piped texts, and a wave's prompt, read of each persona."""

from collections.abc import Iterable, Iterator
from typing import Any

import jinja2
import orjson
import polars as pl
from jinja2 import nodes

from panelist.dataset.dataset import Dataset
from panelist.dataset.manifest import Manifest
from panelist.files.text import cell_text
from panelist.publishing.privacy.printed import ID, Person, printed
from panelist.publishing.privacy.redaction import strings
from panelist.questionnaire.flow.references import as_template, is_template
from panelist.questionnaire.flow.steps import SetFields, every_step
from panelist.questionnaire.instrument import Instrument


def piped(dataset: Dataset, origin: Manifest, people: list[Person]) -> list[Person]:
    """For each of the `people`: what a condition tests, and what a text has printed to them.

    Which texts a persona got turns on its answers, so its stored prompts decide.
    """
    study, found = origin.study or {}, [Person() for _ in people]
    forms = [
        Instrument.model_validate(form)
        for ask in study.get("variants", {}).values()
        for form in ask.get("wording", {}).values()
        if isinstance(form, dict) and any(is_template(text) for _, text in strings(form))
    ]
    instruments, factors = [*origin.instruments, *forms], study.get("factors", {})
    keys = {key: study[key] for key in ("factors", "files") if key in study}
    for sources, must_show in ((_conditions, False), (_texts, True)):
        paths = {path for one in instruments for path in _paths(sources(one), factors)}
        if must_show:
            prompts = (wave.get("prompt", "") for wave in study.get("waves", {}).values())
            paths.update(_paths(prompts, factors))
        for path in sorted(paths):
            read = [one.values for one in printed(keys | {"prompt": f"? {{{{ {path} }}}}"}, people)]
            shown = _in_prompts(dataset, people, read) if must_show and any(read) else None
            for index, (own, values) in enumerate(zip(found, read, strict=True)):
                if shown is None or index in shown:
                    own |= joined(own, values)
    return found


def joined(one: Any, other: Any) -> Any:
    """Two parts of one value as one."""
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: joined(one.get(key), other.get(key)) for key in one | other}
    if isinstance(one, list) and isinstance(other, list):
        shorter, longer = sorted((one, other), key=len)
        return [*map(joined, shorter, longer), *longer[len(shorter) :]]
    return other if one is None else one


def _conditions(instrument: Instrument) -> Iterator[str]:
    steps = [s for s in every_step(instrument.flow or ()) if not isinstance(s, str)]
    written = [one.condition for one in (*steps, *instrument.items)]
    written += [text for item in instrument.items for text in (item.options_if or {}).values()]
    return map(as_template, filter(None, written))


def _texts(instrument: Instrument) -> Iterator[str]:
    yield instrument.instructions
    for item in instrument.items:
        yield from (item.text, item.stem, *instrument.options_of(item).values())
    for step in every_step(instrument.flow or ()):
        yield from map(str, step.set.values()) if isinstance(step, SetFields) else ()


def _paths(sources: Iterable[str], factors: Iterable[str]) -> Iterator[str]:
    """The factors that the templates name, and each whole path such as `persona.home.town`."""
    for source in {source for source in sources if is_template(source)}:
        try:
            yield from _within(jinja2.Environment().parse(source), {*factors, "factors"})
        except (jinja2.TemplateSyntaxError, RecursionError):
            continue


def _within(node: nodes.Node, factors: set[str]) -> Iterator[str]:
    # The last part of `persona.name.upper()` is a method, and no field.
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
        node = nodes.List([node.node.node, *node.args])
    if (path := _path(node, factors)) is not None:
        yield path
    else:
        for child in node.iter_child_nodes():
            yield from _within(child, factors)


def _path(node: nodes.Node, factors: set[str]) -> str | None:
    match node:
        case nodes.Name(name=name) if name == "persona" or name in factors:
            return name
        case (
            nodes.Getattr(node=inner, attr=key)
            | nodes.Getitem(node=inner, arg=nodes.Const(value=key))
        ):
            start = _path(inner, factors)
            return start and f"{start}[{key!r}]"
    return None


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    elif value is not None:
        yield orjson.dumps(cell_text(value)).decode()[1:-1].lower()


def _in_prompts(dataset: Dataset, people: list[Person], read: list[Person]) -> set[int]:
    """The personas whose prompts hold all that was `read` of them."""
    rows = [
        (index, str(person[ID]), text)
        for index, (person, values) in enumerate(zip(people, read, strict=True))
        for text in _leaves(values)
    ]
    wanted = pl.DataFrame(
        rows, {"index": pl.Int64, "id": pl.String, "text": pl.String}, orient="row"
    )
    # A merge may have put labels before the ids.
    last_part = "regexp_extract({}, '[^/]*$')".format

    def query(connection: Any) -> set[int]:
        connection.register("wanted", wanted)
        found = connection.sql(
            'SELECT "index" FROM (SELECT "index", '
            'bool_or(contains(lower(messages), "text")) AS held '
            "FROM wanted JOIN (SELECT persona_id, messages FROM calls WHERE current) "
            f"ON {last_part('persona_id')} = {last_part('id')} "
            "AND (persona_id = id OR ends_with(persona_id, '/' || id)) "
            'GROUP BY "index", "text") GROUP BY ALL HAVING bool_and(held)'
        )
        return {index for (index,) in found.fetchall()}

    return dataset.read(query, "calls")
