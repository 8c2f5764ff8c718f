"""`status` and `sql`."""

import sys
from typing import TYPE_CHECKING

import click
import polars as pl

import panelist
from panelist.cli.options import choice_option, json_option
from panelist.cli.output import echo, say, show_json, show_table
from panelist.files.spreadsheet import csv_text

if TYPE_CHECKING:
    from panelist.dataset.status import Status


def show_status(state: "Status", *, every_cell: bool) -> None:
    say("\n".join(state.lines()))
    if (cells := state.worst_cells(only_lost=not every_cell)).height:
        show_table(cells, "Answers by cell", max_rows=100 if every_cell else 10)


@click.command()
@click.argument("folder", metavar="DIR")
@json_option
def status(folder: str, as_json: bool) -> None:
    """Show a dataset's progress, its loss by cell and cause, and its spend.

    Exits 1 where one of its files is lost.
    """
    state = panelist.status(folder)
    if as_json:
        show_json(state)
    else:
        show_status(state, every_cell=True)
    if state.damage.losses:
        sys.exit(1)


@click.command()
@click.argument("folder", metavar="DIR")
@click.argument("query")
@choice_option("--format", ["table", "csv", "json"], "How the rows are printed.")
def sql(folder: str, query: str, format: str) -> None:
    """Run a DuckDB QUERY over answers, scores, calls and any profiles. It works during a run."""
    frame = panelist.open(folder).sql(query)
    frame = frame.cast(
        {
            name: pl.Float64 if dtype.scale else pl.Int128
            for name, dtype in frame.schema.items()
            if isinstance(dtype, pl.Decimal)
        }
    )
    if format == "table":
        if frame.width:
            show_table(frame, max_rows=200)
        return
    text = frame.write_json() + "\n" if format == "json" else csv_text(frame)
    if sys.stdout.isatty():
        echo(text.removesuffix("\n"))
    else:
        # As bytes, which are UTF-8 in any locale, and from which click strips nothing.
        click.echo(text.encode(), nl=False)
