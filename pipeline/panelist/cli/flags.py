"""Messages name options as Python keywords in backticks. A terminal shows them as flags."""

import ast
import re
import shlex
from collections.abc import Iterator, Sequence

import click

# The flags that are not their keyword with dashes, where the running command does not know better.
RENAMED = {
    "attributes": "--with",
    "allow_hosts": "--allow-host",
    "columns": "--column",
    "examples": "--prompts",
    "human_columns": "--human-column",
    "human_levels": "--human-level",
    "include": "--with",
    "labels": "--label",
    "models": "--model",
}
_OPPOSITES = {"keyed": "--as-answered", "weights": "--unweighted"}
KEYWORDS = re.compile(r"`((?:[a-z][a-z_]*=(?!=)|Survey\()[^`\n]*)`")


def with_flags(message: str, options: Sequence[click.Parameter] = ()) -> str:
    """`message` with its keywords as flags. `options` are those of the running command.

    `budget=`                        --budget
    `keep_going=True, wait=False`    --keep-going --no-wait
    `retry="failed", max_tokens=N`   --retry failed --max-tokens N
    `labels={"Never": 1}`            --label Never=1
    `human=Survey(..., shift=-1)`    --human-shift -1
    """
    known = {option.name: option for option in options}

    def rewrite(match: re.Match[str]) -> str:
        valued = re.sub(r"\b(\w+=)(?=$|\)|, \w+=)", r"\1None", match[1])
        try:
            call = ast.parse(f"f({valued})", mode="eval").body
        except (SyntaxError, ValueError):  # A user's text in the value may hold a quote.
            name, _, value = match[1].partition("=")
            return f"{_flag(name, known.get(name))} {value}"
        return " ".join(_arguments(call, known)) or match[0]

    return KEYWORDS.sub(rewrite, message)


def _arguments(
    call: ast.expr, known: dict[str, click.Parameter], prefix: str = ""
) -> Iterator[str]:
    if not isinstance(call, ast.Call):
        return
    for inner in call.args:
        yield from _arguments(inner, known, prefix)
    for keyword in call.keywords:
        name, value = f"{prefix}{keyword.arg}", keyword.value
        option = known.get(name)
        flag = _flag(name, option)
        match value:
            case ast.Call():
                yield from _arguments(value, known, f"{name}_")
            case ast.Constant(False):
                opposites = option.secondary_opts if option else []
                yield opposites[0] if opposites else _OPPOSITES.get(name, f"--no-{flag[2:]}")
            case ast.Constant(True | None):
                yield flag
            case ast.Dict() if name == "price":
                yield f"{flag} {','.join(map(_text, value.values))}"
            case ast.Dict():
                # `analyze forms` has both --label, for a table's mapping, and --labels.
                yield from (f"{RENAMED.get(name, flag)} {_quoted(one)}" for one in _pairs(value))
            case ast.List(values) | ast.Tuple(values) if name.endswith(("missing", "hosts")):
                yield from (f"{flag} {_quoted(_text(one))}" for one in values)
            case _:
                yield f"{flag} {_quoted(_text(value))}"


def _flag(name: str, option: click.Parameter | None) -> str:
    if isinstance(option, click.Argument):
        return option.human_readable_name
    return option.opts[0] if option else RENAMED.get(name, f"--{name.replace('_', '-')}")


def _pairs(mapping: ast.Dict) -> Iterator[str]:
    for key, value in zip(mapping.keys, mapping.values, strict=True):
        if isinstance(value, ast.Dict):
            yield from (f"{_text(key)}:{pair}" for pair in _pairs(value))
        else:
            yield f"{_text(key)}={_text(value)}"


def _text(value: ast.expr | None) -> str:
    if isinstance(value, ast.List | ast.Tuple):
        return ",".join(map(_text, value.elts))
    if isinstance(value, ast.Constant) and isinstance(value.value, str):
        return value.value
    return ast.unparse(value) if value else ""


def _quoted(text: str) -> str:
    """For a shell. SQL reads better in double quotes, where those are safe."""
    return f'"{text}"' if "'" in text and not re.search(r'["$\\!]', text) else shlex.quote(text)
