"""`panelist import` and `panelist download`."""

from pathlib import Path
from typing import Any

import click

import panelist
from panelist.cli.options import declarations, table_options
from panelist.cli.output import say
from panelist.errors import listed
from panelist.progress import Display


@click.command("import")
@click.argument("path")
@click.option("--out", required=True, type=Path, metavar="DIR", help="The new dataset's folder.")
@click.option("--instrument", metavar="NAME", help="A bundled instrument, or a file.")
@click.option("--model", metavar="NAME", help="The model that answered, if not people.")
@click.option("--keep", metavar="A,B", help="Store only these of the other columns.")
@table_options
def import_(path: str, **arguments: Any) -> None:
    """Bring a table of answers, or PhDGPT's release, into a dataset.

    PATH is a wide or long CSV, TSV, JSONL, Excel, SPSS, Stata or Parquet file, or the release's
    folder.
    """
    declared = declarations(arguments)
    dataset = panelist.import_answers(path, **arguments, **declared)
    manifest = dataset.manifest
    people, rows, scored, explained, skipped = dataset.sql(
        "SELECT count(DISTINCT respondent_id), count(*), count(*) FILTER (status = 'ok'), "
        "count(explanation), count(*) FILTER (status = 'not_shown') FROM answers"
    ).row(0)
    instrument = dataset.instrument()
    got = "scored" if len(instrument.ratings) == len(instrument.answered) else "answered"
    say(
        f"Imported {people:,} {manifest.respondents} respondents to {instrument.name} "
        f"into {arguments['out']}: {rows:,} rows, {scored:,} {got}, "
        + (f"{skipped:,} not shown, " if skipped else "")
        + f"{explained:,} explained."
    )
    if columns := list(manifest.design):
        say(f"Columns: {listed(columns, 20)}.")
    for note in manifest.source["notes"]:
        say(f"Note: {note}")


@click.command()
@click.argument("name", type=click.Choice(["glasgow", "phdgpt"]))
def download(name: str) -> None:
    """Fetch the Glasgow norms or PhDGPT's release from its publisher, and print the path."""
    from panelist.importing.download import PUBLIC

    def received(done: int, size: int | None) -> None:
        display.show(f"{done / 1e6:,.1f}{f'/{size / 1e6:,.1f}' if size else ''} MB", done, size)

    say(f"{PUBLIC[name].credit}. Source: {PUBLIC[name].url}", err=True)
    with Display() as display:
        path = panelist.download(name, progress=received)
    say(str(path))
