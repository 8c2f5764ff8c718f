"""`status` and `sql`."""

import json

import click
import polars as pl

from panelist.analysis.result import plain
from panelist.cli.output import say, show_table
from panelist.store import status as progress
from panelist.store.dataset import Dataset
from panelist.store.spreadsheet import csv_text


def show_status(state: progress.Status, *, every_cell: bool) -> None:
    say("\n".join(state.lines()))
    cells = state.cells
    if state.lost:
        lost = "lost answers" if "lost answers" in cells.columns else "lost"
        cells = cells.sort(lost, descending=True, maintain_order=True)
        cells = cells if every_cell else cells.filter(pl.col(lost) > 0)
    if cells.height and (every_cell or state.lost):
        show_table(cells, "Answers by cell", max_rows=100 if every_cell else 10)


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--json", "as_json", is_flag=True, help="Print the status as JSON.")
def status(folder: str, as_json: bool) -> None:
    """Show a dataset's progress, its loss by cell and cause, and its spend."""
    state = progress.status(folder)
    if as_json:
        click.echo(json.dumps(plain(state), indent=1))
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
    frame = frame.with_columns(
        pl.col(name).cast(pl.Float64 if dtype.scale else pl.Int64)
        for name, dtype in frame.schema.items()
        if isinstance(dtype, pl.Decimal)
    )
    if form == "json":
        click.echo(frame.write_json())
    elif form == "csv":
        click.echo(csv_text(frame), nl=False)
    elif frame.width:
        show_table(frame, max_rows=200)
