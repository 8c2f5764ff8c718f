"""`status` and `sql`."""

import sys
from typing import TYPE_CHECKING

import click
import polars as pl

from panelist.cli.output import echo, say, show_json, show_table
from panelist.dataset.dataset import Dataset
from panelist.files.spreadsheet import csv_text

if TYPE_CHECKING:
    from panelist.dataset.status import Status


def show_status(state: "Status", *, every_cell: bool) -> None:
    say("\n".join(state.lines()))
    if (cells := state.worst_cells(only_lost=not every_cell)).height:
        show_table(cells, "Answers by cell", max_rows=100 if every_cell else 10)


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--json", "as_json", is_flag=True, help="Print the status as JSON.")
def status(folder: str, as_json: bool) -> None:
    """Show a dataset's progress, its loss by cell and cause, and its spend."""
    from panelist.dataset import status as progress

    state = progress.status(folder)
    if as_json:
        show_json(state)
    else:
        show_status(state, every_cell=True)


@click.command()
@click.argument("folder", metavar="DIR")
@click.argument("query")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
)
def sql(folder: str, query: str, form: str) -> None:
    """Run a DuckDB QUERY over the views answers, scores and calls. It works during a run."""
    frame = Dataset(folder).sql(query)
    frame = frame.cast(
        {
            name: pl.Float64 if dtype.scale else pl.Int128
            for name, dtype in frame.schema.items()
            if isinstance(dtype, pl.Decimal)
        }
    )
    if form == "table":
        if frame.width:
            show_table(frame, max_rows=200)
        return
    text = frame.write_json() + "\n" if form == "json" else csv_text(frame)
    if sys.stdout.isatty():
        echo(text.removesuffix("\n"))
    else:
        # As bytes, which are UTF-8 in any locale, and from which click strips nothing.
        click.echo(text.encode(), nl=False)
