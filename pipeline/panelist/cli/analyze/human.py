"""`panelist analyze fidelity` and `rectify`."""

from collections.abc import Callable
from typing import Any

import click

from panelist.analysis.result import Results
from panelist.cli.analyze.common import (
    algorithm_option,
    analysis,
    declared,
    estimator_option,
    levels_option,
    seed_option,
)
from panelist.cli.declarations import with_options
from panelist.errors import InputError

_REPEATABLE = {
    "--human-missing": ("VALUE", "A human value that means no answer, such as -9."),
    "--human-column": ("COLUMN=HUMAN", "A grouping column's name there, such as gender=sex."),
    "--human-level": ("COLUMN:HUMAN=LEVEL", "What a human value means, such as gender:1=male."),
}


def _repeatable(name: str) -> Any:
    shape, text = _REPEATABLE[name]
    return click.option(name, multiple=True, metavar=shape, help=f"{text} Repeatable.")


_SOURCE: dict[str, Any] = {"metavar": "SOURCE", "help": "Human answers or totals."}
_READING = [
    click.option("--human-where", metavar="SQL", help="Keep the humans who meet this."),
    click.option("--human-shift", type=int, help="Add this to each human item code."),
    click.option("--human-id", metavar="COLUMN", help="The column that names the humans."),
    _repeatable("--human-missing"),
]


def human_options(command: Callable[..., Any], *, required: bool = True) -> Callable[..., Any]:
    """Add the options that `human_arguments` turns into an analysis's arguments."""
    source = click.option("--human", required=required, **_SOURCE)
    return with_options(
        command, [source, *_READING, *map(_repeatable, ["--human-column", "--human-level"])]
    )


def optional_human_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that `human_source` reads, for an analysis that matches no subgroups."""
    return with_options(command, [click.option("--human", **_SOURCE), *_READING])


def human_source(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments, with what they declare about the human table moved into `human`."""
    table = {name: arguments.pop(f"human_{name}") for name in ("shift", "id", "missing")}
    given = {name: value for name, value in table.items() if value not in (None, ())}
    if arguments["human"] is not None:
        return arguments | {"human": declared(arguments["human"], given)}
    if given or arguments["human_where"]:
        raise InputError(f"--human-{next(iter(given), 'where')} needs --human.")
    return arguments


def human_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    arguments = human_source(arguments)
    levels: dict[str, dict[str, str]] = {}
    for text in arguments.pop("human_level"):
        name, value, level = _parts("--human-level", text, ":=")
        if levels.setdefault(name, {}).setdefault(value, level) != level:
            raise InputError(f"--human-level gives {name}:{value} two meanings.", "Keep one.")
    pairs = [_parts("--human-column", text, "=") for text in arguments.pop("human_column")]
    return arguments | {"human_columns": dict(pairs), "human_levels": levels}


def _parts(option: str, text: str, separators: str) -> list[str]:
    parts = [text]
    for separator in separators:
        parts[-1:] = [part.strip() for part in parts[-1].split(separator, 1)]
    if len(parts) <= len(separators) or not all(parts):
        raise InputError(f"Write {option} as {_REPEATABLE[option][0]}, not as '{text}'.")
    return parts


@click.command()
@analysis
@seed_option
@human_options
@estimator_option
@algorithm_option
def fidelity(**arguments: Any) -> Results[Any]:
    """How closely the answers match humans', beside a ceiling and a floor."""
    from panelist.analysis.humans.fidelity import fidelity

    return fidelity(**human_arguments(arguments))


@click.command()
@analysis
@human_options
@click.option("--factor", metavar="F", help="Also estimate the differences between its levels.")
@levels_option
@click.option("--confidence", default=0.95, show_default=True, help="The intervals' level.")
def rectify(**arguments: Any) -> Results[Any]:
    """Human means and differences, from all the personas and some of the real people."""
    from panelist.analysis.humans.rectify import rectify

    return rectify(**human_arguments(arguments))
