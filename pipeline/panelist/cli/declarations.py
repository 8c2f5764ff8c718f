"""The options that declare how a plain table is to be read."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from panelist.errors import InputError

_OPTIONS = {
    "--items": ("A,B", "Table: the item columns, in order; patterns such as 'Q*' work."),
    "--column": ("ITEM=COLUMN", "Table: the column that holds an item. Repeatable."),
    "--label": ("TEXT=CODE", "Table: the code of an answer's label. Repeatable."),
    "--missing": ("VALUE", "Table: a value that means no answer, such as -9. Repeatable."),
    "--factors": ("A,B", "Table: the columns that are experimental conditions."),
}


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options. `declarations` takes their values back out of a command's arguments."""
    options = [
        *(click.option(n, multiple=True, metavar=m, help=h) for n, (m, h) in _OPTIONS.items()),
        click.option("--keyed", is_flag=True, help="Table: the scores are already reverse-keyed."),
        click.option("--shift", type=int, help="Table: add this to each code (-1: 1-4 to 0-3)."),
        click.option("--id", metavar="COLUMN", help="Table: the column that names respondents."),
        click.option("--sheet", metavar="NAME", help="Table: the sheet of a workbook to read."),
    ]
    return with_options(command, options)


def with_options(command: Callable[..., Any], options: Sequence[Any]) -> Callable[..., Any]:
    """Apply click's decorators so that the help lists them in this order."""
    for option in reversed(options):
        command = option(command)
    return command


def declarations(arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove the table options from `arguments`, and return those given, as `Survey` takes them."""
    found = {
        "items": [n.strip() for text in arguments.pop("items") for n in text.split(",")],
        "factors": [n.strip() for text in arguments.pop("factors") for n in text.split(",")],
        "columns": dict(_pair("--column", text) for text in arguments.pop("column")),
        "labels": dict(_label(text) for text in arguments.pop("label")),
        "missing": list(arguments.pop("missing")),
        "keyed": arguments.pop("keyed"),
        "id": arguments.pop("id"),
        "sheet": arguments.pop("sheet"),
    }
    shift = arguments.pop("shift")
    return {k: v for k, v in found.items() if v} | ({} if shift is None else {"shift": shift})


def _pair(option: str, text: str) -> tuple[str, str]:
    name, equals, value = text.rpartition("=") if option == "--label" else text.partition("=")
    if not (equals and name.strip() and value.strip()):
        raise InputError(f"Write {option} as {_OPTIONS[option][0]}, not as '{text}'.")
    return name.strip(), value.strip()


def _label(text: str) -> tuple[str, int]:
    label, code = _pair("--label", text)
    try:
        return label, int(code)
    except ValueError:
        raise InputError(f"--label '{text}' must end in a whole number, as in 'Agree=4'.") from None
