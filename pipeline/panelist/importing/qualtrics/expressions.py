"""Conditions and values in the language of templates, written as a person would write them."""

import ast
import re
from collections.abc import Iterable

TRUE, FALSE = "true", "false"
_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_BRACKETED = re.compile(r"\([^()]*\)")


class UnknownError(Exception):
    """Something in the file has no counterpart here. The argument says what."""


def all_of(conditions: Iterable[str]) -> str:
    parts = [one for one in dict.fromkeys(conditions) if one != TRUE]
    if FALSE in parts or len(parts) < 2:
        return FALSE if FALSE in parts else parts[0] if parts else TRUE
    return " and ".join(f"({one})" if " or " in _outermost(one) else one for one in parts)


def any_of(conditions: Iterable[str]) -> str:
    parts = [one for one in dict.fromkeys(conditions) if one != FALSE]
    if TRUE in parts or len(parts) < 2:
        return TRUE if TRUE in parts else parts[0] if parts else FALSE
    return " or ".join(f"({one})" if " and " in _outermost(one) else one for one in parts)


def negated(condition: str) -> str:
    if condition in (TRUE, FALSE):
        return FALSE if condition == TRUE else TRUE
    if re.fullmatch(r"\S+ (==|!=|is|in) \S+", condition):
        left, test, right = condition.split()
        opposite = {"==": "!=", "!=": "==", "is": "is not", "in": "not in"}[test]
        return f"{left} {opposite} {right}"
    return f"not ({condition})"


def count_of(conditions: Iterable[str]) -> str:
    return f"[{', '.join(conditions)}]|select|list|length"


def _outermost(condition: str) -> str:
    condition, found = _QUOTED.sub("", condition), 1
    while found:
        condition, found = _BRACKETED.subn("", condition)
    return condition


def answer(item: str) -> str:
    is_name = item.isascii() and item.isidentifier() and not item.startswith("_")
    return f"answers.{item}" if is_name else f"answers[{item!r}]"


def of_text(written: str) -> str:
    """A text with `{{ }}` in it as one value."""
    pieces = re.split(r"\{\{ (.*?) \}\}", written)
    parts = [f"({p})" if at % 2 else repr(p) for at, p in enumerate(pieces) if p] or ["''"]
    if len(parts) > 1:
        return f"({' ~ '.join(parts)})"
    return pieces[1] if len(pieces) > 1 else parts[0]


def constant(expression: str) -> str | None:
    """What an expression prints, where it is one number or one quoted text."""
    if _QUOTED.fullmatch(expression):
        return str(ast.literal_eval(expression))
    return expression if re.fullmatch(r"-?\d+(\.\d+)?", expression) else None


def arithmetic(formula: str, operands: dict[str, str]) -> str:
    """A `$e{ }` formula, whose variables are `operands`. An empty one counts as 0."""

    def written(node: ast.expr) -> str:
        match node:
            case ast.Constant(value=int(value) | float(value)):
                return str(value)
            case ast.Name(id=name) if name in operands:
                return f"{operands[name]}|float(0)"
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return f"(0 - {written(operand)})"
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _SIGNS:
                plain = f"{written(left)} {_SIGNS[type(op)]} {written(right)}"
                may_fail = type(op) in (ast.Div, ast.Mod) and not getattr(right, "value", 0)
                return f"({plain} if {written(right)} else 0)" if may_fail else f"({plain})"
            case ast.Call(func=ast.Name(id="round"), args=[value, *digits]) if len(digits) < 2:
                # Qualtrics rounds a half away from zero, where Python rounds it to even.
                places = f"{written(digits[0])}|int" if digits else "0"
                return f"({written(value)} * 1.000000000001)|round({places})"
            case ast.Call(func=ast.Name(id=name), args=[value]) if name in _FUNCTIONS:
                return _FUNCTIONS[name].format(written(value))
        raise UnknownError("a formula that Panelist does not know")

    try:
        tree = ast.parse(" ".join(formula.replace("^", "**").split()), mode="eval")
        return f"'%.12g'|format({written(tree.body)})"
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise UnknownError("a formula that cannot be read") from None


_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.Mod: "%"}
_FUNCTIONS = {
    "abs": "({})|abs",
    "sqrt": "({} ** 0.5)",
    "floor": "({})|round(0, 'floor')",
    "ceil": "({})|round(0, 'ceil')",
}
