"""Text and tables for a terminal. Users' and models' text is printed as text, never as markup."""

import re
from typing import Any

import click
import polars as pl
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str = "", *, err: bool = False) -> None:
    click.echo(_CONTROLS.sub("\ufffd", text), err=err)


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
        say(f"\n{title}")
    Console(width=10_000).print(table)
    if frame.height > max_rows:
        say(f"… and {frame.height - max_rows:,} more rows")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
    return "" if value is None else _CONTROLS.sub("\ufffd", str(value))
