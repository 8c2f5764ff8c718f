"""Text and tables for a terminal. Users' and models' text is printed as text, never as markup."""

import json
import re
from pathlib import Path
from typing import Any

import click
import polars as pl
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from panelist.errors import rewording
from panelist.files.spreadsheet import write_tables

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# The keys of JSON output that hold Panelist's own words, and those that hold a user's columns.
_MESSAGES = {"warnings", "notes", "reason", "stopped", "savings"}
_USERS = {"group", "human_group", "labels", "cells"}


def echo(text: str, *, err: bool = False) -> None:
    """Print a user's or a model's text as it stands."""
    click.echo(_CONTROLS.sub("\ufffd", text), err=err)


def say(message: str = "", *, err: bool = False) -> None:
    """Print Panelist's own words, with the options that they name as flags."""
    echo(rewording.get()(message), err=err)


def show_json(value: Any) -> None:
    from panelist.analysis.result import plain

    click.echo(json.dumps(_reworded(plain(value)), indent=1, default=str))


def _reworded(value: Any, is_message: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            _reworded(key, is_message): inner
            if key in _USERS
            else _reworded(inner, is_message or key in _MESSAGES)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [_reworded(inner, is_message) for inner in value]
    return rewording.get()(value) if is_message and isinstance(value, str) else value


def show_table(frame: pl.DataFrame, title: str = "", max_rows: int = 60) -> None:
    """Print a table. Long text wraps; a number is never cut."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    rows = [[_cell(value) for value in row] for row in frame.head(max_rows).iter_rows()]
    for index, (name, dtype) in enumerate(frame.schema.items()):
        width = max([cell_len(name), *(cell_len(row[index]) for row in rows)])
        table.add_column(
            Text(_cell(name)),
            justify="right" if dtype.is_numeric() else "left",
            width=min(width, 70),
            overflow="fold",
        )
    for row in rows:
        table.add_row(*map(Text, row))
    if title:
        echo(f"\n{title}")
    Console(width=10_000).print(table)
    if frame.height > max_rows:
        say(f"… and {frame.height - max_rows:,} more rows")


def save_tables(tables: dict[str, pl.DataFrame], folder: Path) -> None:
    paths = write_tables(tables, folder)
    say(f"Saved {', '.join(path.name for path in paths)} in {folder}.", err=True)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
    return "" if value is None else _CONTROLS.sub("\ufffd", str(value))
