"""Jinja's sandbox limits what a template can reach. This one also limits its time and memory."""

from collections.abc import Callable, Iterable, Sized
from functools import wraps
from itertools import islice
from types import BuiltinMethodType, MethodType
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from panelist.files import template_limits as limits
from panelist.files.template_limits import ENTRY, budget, made, over, printed, read, spend

# These take the same time whatever they are given, and make nothing.
_FREE = {"attr", "count", "d", "default", "first", "last", "length", "defined", "undefined", "none"}
_METHOD = (MethodType, BuiltinMethodType)
_TEXT_OR_NUMBER = (str, bytes, int)


class ByName:
    """An object with entries and no public attributes: `x.name` is `x["name"]`."""


class _Namespace(Namespace):
    def __repr__(self) -> str:
        # What it holds can grow after it was sized.
        return "<Namespace>"


class _Formatter(SandboxedFormatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return super().convert_field(read(value), conversion)

    def format_field(self, value: Any, format_spec: str) -> str:
        spend(ENTRY + limits.widths(format_spec))
        return printed(super().format_field(value, format_spec))


def _counted(function: Callable[..., Any], steps: Callable[..., int] | None) -> Callable[..., Any]:
    """A filter or test that counts what it reads and makes."""
    skipped = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def counted(*arguments: Any, **keywords: Any) -> Any:
        given = (*arguments[skipped:], *keywords.values()) if keywords else arguments[skipped:]
        size = ENTRY
        for one in given:
            size += len(one) if type(one) is str else limits.size_of(one)
        if steps and size < limits.MAX_STEPS:
            size += steps(*given)
        if size > limits.SHORT:
            spend(size)
        result = function(*arguments, **keywords)
        is_counted = type(result) is str and len(result) <= size <= limits.MAX_PROMPT
        return result if is_counted else made(result)

    return counted


def _strict(convert: Callable[..., Any]) -> Callable[..., Any]:
    """Jinja's `int` and `float` give 0 for what is no number. Here that takes a stated default."""

    def strict(value: Any, default: Any = ..., *more: Any, **keywords: Any) -> Any:
        if (number := convert(value, default, *more, **keywords)) is ...:
            raise ValueError(f"'{str(value)[:40]}' is not a number")
        return number

    return strict


# Jinja runs a filter of constants once, as it compiles, unless the filter takes the context.
@jinja2.pass_context
def _loop(_: Context, values: Iterable[Any], steps: int) -> list[Any]:
    listed = list(values)
    if current := budget.get():
        current.loop(len(listed), abs(steps))
    return listed


@jinja2.pass_context
def _call(_: Context, steps: int) -> None:
    if current := budget.get():
        current.call(abs(steps))


# No template can spell these names.
_COUNTERS: dict[str, Callable[..., Any]] = {
    " loop": _loop,
    " call": _call,
    " made": made,
    " read": read,
    " concat": lambda values: limits.concat([v if type(v) is str else printed(v) for v in values]),
}


def _through(node: nodes.Node, name: str, *more: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node, name, list(more), [], None, None, lineno=node.lineno)


def _steps(*parts: nodes.Node | None) -> int:
    """The steps of one pass over some of a template, apart from those counted as they are run."""
    every = [node for part in parts if part for node in (part, *part.find_all(nodes.Node))]
    texts = [n.value for n in every if isinstance(n, nodes.Const) and isinstance(n.value, str)]
    return ENTRY * max(1, len(every)) + sum(map(len, texts)) // ENTRY


def _called(node: Any) -> Any:
    counter = _through(nodes.Const(_steps(node), lineno=node.lineno), " call")
    node.body.insert(0, nodes.ExprStmt(counter, lineno=node.lineno))
    return node


class _Counting(NodeTransformer):
    """Puts a counter wherever a template repeats, copies or compares without a call."""

    def visit(self, node: Any, *_: Any, **__: Any) -> Any:
        steps = _steps(node.test, *node.body) if isinstance(node, nodes.For) else 0
        self.generic_visit(node)
        match node:
            case nodes.For():
                node.iter = _through(node.iter, " loop", nodes.Const(steps))
                return _called(node) if node.recursive else node
            case nodes.Macro() | nodes.CallBlock() | nodes.Block():
                return _called(node)
            case nodes.Concat():
                return _through(nodes.Tuple(node.nodes, "load", lineno=node.lineno), " concat")
            case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load"):
                is_written = not any(node.find_all((nodes.Name, nodes.Filter)))
                return node if is_written else _through(node, " made")
            case nodes.Getitem(arg=nodes.Slice()):
                return _through(node, " made")
            case nodes.Getitem(node=nodes.Filter(name=" made", node=nodes.Dict() as table)):
                # Only one entry is kept of a table that is written to be looked up.
                node.node = table
            case nodes.Const(value=int(number)):
                limits.check_bits(number.bit_length())
            case nodes.Compare(ops=[nodes.Operand(op=op, expr=nodes.Const())]) if "in" not in op:
                pass
            case nodes.Compare():
                node.expr = _through(node.expr, " read")
                for operand in node.ops:
                    operand.expr = _through(operand.expr, " read")
        return node


class Sandbox(ImmutableSandboxedEnvironment):
    """Counts against the `budget` that is set while a template is rendered."""

    intercepted_binops = frozenset(("+", "-", "*", "/", "//", "**", "%"))
    concat = staticmethod(limits.concat)

    def __init__(self, load: Callable[[str], str]) -> None:
        super().__init__(
            loader=jinja2.FunctionLoader(load),
            undefined=jinja2.StrictUndefined,
            finalize=printed,
            trim_blocks=True,
            lstrip_blocks=True,
            optimized=False,
        )
        # Neither may bring chance into a prompt, or it would be bought again on every run.
        del self.filters["random"], self.globals["lipsum"]
        self.globals["namespace"] = _Namespace
        self.filters |= {name: _strict(self.filters[name]) for name in ("int", "float")}
        tables: list[dict[str, Any]] = [self.filters, self.tests]
        for table in tables:
            for name in table.keys() - _FREE:
                table[name] = _counted(table[name], limits.STEPS.get(name))
        self.filters |= _COUNTERS
        self._safe: dict[tuple[type, str], bool] = {}

    def make_globals(self, d: Any) -> dict[str, Any]:
        # Jinja's ChainMap is copied at every render, which takes a third of the time.
        return {**self.globals, **(d or {})}

    def compile(self, source: Any, name: Any = None, *more: Any) -> Any:
        """`name` is given where another template includes this one."""
        if source.count("{{") + source.count("{%") > limits.MAX_TAGS:
            raise over(limits.MAX_TAGS, "tags")
        tokens = sum(1 for _ in islice(self.lex(source, name), limits.MAX_TOKENS + 1))
        if tokens > limits.MAX_TOKENS:
            raise over(limits.MAX_TOKENS, "words and signs in its tags")
        spend(len(source) + ENTRY**2 * tokens)
        tree = _Counting().visit(self.parse(source, name))
        tree = _called(tree) if name else tree
        # Jinja works out constants as it compiles. What fails here is left for the render.
        token = budget.set(budget.get() or limits.RenderBudget())
        try:
            return super().compile(tree.set_environment(self), name, *more)
        finally:
            budget.reset(token)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        # Jinja's answer depends on the type and the name alone, and takes half of a render.
        if (safe := self._safe.get(key := (type(obj), attr))) is None:
            safe = self._safe[key] = super().is_safe_attribute(obj, attr, value)
        return safe

    def getattr(self, obj: Any, attribute: str) -> Any:
        # Jinja would look for an attribute first, and the failure is slow.
        if isinstance(obj, ByName):
            return obj[attribute]  # type: ignore[index]
        # The fields of a named tuple are plain data, and no name of one starts with _.
        if isinstance(obj, tuple) and attribute in getattr(obj, "_fields", ()):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        try:
            return obj[read(argument)]
        except (TypeError, LookupError):
            # An attribute, unlike an entry, was not sized with the object that has it.
            return read(super().getitem(obj, argument))

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        is_method = isinstance(value, _METHOD)
        if not is_method or super().wrap_str_format(value) is None:
            return None

        def fill(values: Any, named: Any) -> str:
            return _Formatter(self).vformat(read(value.__self__), values, named)

        if value.__name__ == "format_map":
            return lambda values: fill((), values)
        return lambda *values, **named: fill(values, named)

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        is_macro = isinstance(function, Macro)
        if is_macro and not (function.catch_varargs or function.catch_kwargs):
            return context.call(function, *arguments, **keywords)
        named = [v for name, v in keywords.items() if name not in ("_loop_vars", "_block_vars")]
        owner = function.__self__ if isinstance(function, _METHOD) else None
        is_plain = isinstance(owner, _TEXT_OR_NUMBER)
        steps = limits.METHOD_STEPS.get(function.__name__) if is_plain else None
        if owner is None:
            # A macro or a cycler keeps them as a list.
            made((*arguments, *named))
        spend(ENTRY + sum(map(limits.size_of, (owner, *arguments, *named))))
        spend(steps(owner, *arguments, *named) if steps else 0)
        return made(super().call(context, function, *arguments, **keywords))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if type(left) is type(right) is int and operator != "**" and abs(left) + abs(right) < 2**60:
            return self.binop_table[operator](left, right)
        read(left), read(right)
        if operator == "%":
            spend(limits.percent(left, right))
        elif operator == "**" and isinstance(left, int) and isinstance(right, int):
            limits.check_bits((abs(left).bit_length() - 1) * right)
        elif operator == "*":
            for repeated, times in ((left, right), (right, left)):
                if isinstance(repeated, Sized) and isinstance(times, int):
                    limits.check_size(limits.size_of(repeated) * times)
        return made(self.binop_table[operator](left, right))
