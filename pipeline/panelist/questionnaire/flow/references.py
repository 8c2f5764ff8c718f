"""What a condition or a piped text refers to, found without running it."""

from functools import lru_cache
from typing import Any, NamedTuple

import jinja2
from jinja2 import nodes

from panelist.errors import InputError
from panelist.files import template_limits as limits

ANSWERS = "answers"
_PARSER = jinja2.Environment()


class References(NamedTuple):
    """`answers` are item ids, and `names` the other variables.

    `compared` has (item id, constant, whether the whole answer must equal it) for each test of
    equality or membership, and `constants` all that are written. `attributes` are the persona's,
    and None where any of them may be read. `indexed` has (item id, constant) for each
    `answers.Q1[2]`, and `ordered` the items that are tested by `<` or `>`.
    """

    answers: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    compared: tuple[tuple[str, Any, bool], ...] = ()
    constants: tuple[Any, ...] = ()
    attributes: tuple[str, ...] | None = ()
    indexed: tuple[tuple[str, Any], ...] = ()
    ordered: tuple[str, ...] = ()


def is_template(text: object) -> bool:
    return isinstance(text, str) and ("{{" in text or "{%" in text or "{#" in text)


def as_template(condition: str) -> str:
    """A template that prints something just where the condition holds."""
    if condition.startswith("{{") and condition.endswith("}}"):
        condition = condition[2:-2]
    return f"{{% if ({condition}) %}}1{{% endif %}}"


def of_condition(condition: str | None) -> References:
    return of_text(as_template(condition)) if condition else References()


@lru_cache(4096)
def of_text(text: str) -> References:
    if not is_template(text):
        return References()
    if text.count("{{") + text.count("{%") > limits.MAX_TAGS:
        raise limits.over(limits.MAX_TAGS, "tags")
    try:
        tree = _PARSER.parse(text)
        return _references(tree)
    except jinja2.TemplateSyntaxError as error:
        fix = "Write it as in `answers.Q1 == 2`, with {{ }} around what a text prints."
        raise InputError(f"{str(error.message).rstrip('.')}.", fix) from None
    except RecursionError:
        raise InputError("the template is nested too deeply.") from None


def _references(tree: nodes.Template) -> References:
    loads = nodes.Include | nodes.Import | nodes.FromImport | nodes.Extends
    if any(isinstance(node, loads) for node in tree.find_all(nodes.Stmt)):
        raise InputError("an instrument cannot include a file.", "Write the words out.")
    every = list(tree.find_all(nodes.Name))
    if (ids := _entries(tree, ANSWERS)) is None:
        raise InputError(
            "`answers` needs an item's id, written out.", 'Write answers.Q1, or answers["Q1.2"].'
        )
    own = {ANSWERS, "loop", *(node.name for node in every if node.ctx != "load")}
    own |= {macro.name for macro in tree.find_all(nodes.Macro)}
    for branch in tree.find_all(nodes.If):
        _refuse_bare_values(branch.test)
    compared, ordered = [], []
    for test in tree.find_all(nodes.Compare):
        left, (operand, *_) = test.expr, test.ops
        for one, other in ((left, operand.expr), (operand.expr, left)):
            if (name := _entry(one, ANSWERS)) is None:
                continue
            if operand.op in ("eq", "ne"):
                is_one = not isinstance(other, nodes.List)
            elif operand.op in ("in", "notin"):
                is_one = one is left and not other.find(nodes.List)
            else:
                ordered.append(name)
                continue
            compared += [(name, value, is_one) for value in _constants(other)]
    indexed = [
        (name, value)
        for node in tree.find_all(nodes.Getitem)
        if (name := _entry(node.node, ANSWERS)) is not None
        for value in _constants(node.arg)
    ]
    names = (node.name for node in every if node.name not in own)
    constants = [v for node in tree.find_all((nodes.Const, nodes.Neg)) for v in _constants(node)]
    return References(
        ids,
        (*dict.fromkeys(names),),
        (*compared,),
        (*constants,),
        _entries(tree, "persona"),
        (*indexed,),
        (*ordered,),
    )


def _refuse_bare_values(test: nodes.Node) -> None:
    """`answers.Q1 == 1 or 2` holds for everybody, and so does any number by itself."""
    if isinstance(test, nodes.Or | nodes.And | nodes.Not):
        for part in test.iter_child_nodes():
            if isinstance(part, nodes.Const) and not isinstance(part.value, bool):
                raise InputError(
                    f"{part.value!r} stands by itself, and tests nothing.",
                    "For one of several values, write `answers.Q1 in [1, 2]`.",
                )
            _refuse_bare_values(part)


def _entries(tree: nodes.Template, variable: str) -> tuple[str, ...] | None:
    """The entries of a variable that are read; None unless each is written out."""
    found = (_entry(node, variable) for node in tree.find_all((nodes.Getattr, nodes.Getitem)))
    names = [name for name in found if name is not None]
    uses = sum(node.name == variable for node in tree.find_all(nodes.Name))
    return tuple(dict.fromkeys(names)) if len(names) == uses else None


def _entry(node: nodes.Node, variable: str) -> str | None:
    match node:
        case nodes.Getattr(node=nodes.Name(name=owner), attr=name) if owner == variable:
            return name
        case nodes.Getitem(node=nodes.Name(name=owner), arg=nodes.Const(value=name)) if (
            owner == variable
        ):
            return str(name)
    return None


def _constants(node: nodes.Node) -> list[Any]:
    match node:
        case nodes.Const(value=value):
            return [value]
        case nodes.Neg(node=nodes.Const(value=int(value) | float(value))):
            return [-value]
        case nodes.List(items=entries) | nodes.Tuple(items=entries):
            return [value for entry in entries for value in _constants(entry)]
    return []
