"""`release`, `verify` and `merge`."""

import sys
from pathlib import Path
from typing import Any

import click

import panelist
from panelist.cli.output import say

_out = click.option("--out", required=True, type=Path, metavar="DIR", help="A new folder.")


@click.command()
@click.argument("source", metavar="DIR")
@_out
@click.option("--title", metavar="TEXT", help="The dataset's name where left out.")
@click.option(
    "--author", "authors", multiple=True, metavar="'FAMILY, GIVEN'", help="Once for each author."
)
@click.option("--licence", "--license", metavar="ID", help="An SPDX id, such as CC-BY-4.0.")
@click.option("--version", default="1.0.0", show_default=True, help="The release's version.")
@click.option("--url", metavar="URL", help="Where it will be published, or its DOI as an address.")
@click.option(
    "--formats",
    default="duckdb,csv,spss",
    show_default=True,
    metavar="A,B",
    help="What to write beside Parquet; `parquet` for nothing more.",
)
@click.option("--phdgpt", is_flag=True, help="Also write PhDGPT's Base, FMN and Sentence files.")
@click.option("--wording", is_flag=True, help="Include wording not marked `redistribute`.")
@click.option("--humans", is_flag=True, help="Include imported people's rows.")
@click.option(
    "--keep", default="", metavar="A,B", help="Include these unprinted persona columns, or `id`."
)
def release(source: str, out: Path, **options: Any) -> None:
    """Turn a dataset into one that a stranger can cite, verify and rerun."""
    made = panelist.release(source, out, **options)
    sizes = [path.stat().st_size for path in made.path.rglob("*") if path.is_file()]
    say(f"Released {len(sizes):,} files of {sum(sizes) / 1e6:,.1f} MB in {out}.")
    for note in made.notes:
        say(f"Note: {note}")
    given = {"author": options["authors"], "licence": options["licence"]}
    if absent := [flag for flag, value in given.items() if not value]:
        say(
            f"Note: The release names no {' and no '.join(absent)}. See --{' and --'.join(absent)}."
        )
    say(f"Read {out / 'README.md'} before you publish it.")


@click.command()
@click.argument("source", metavar="DIR")
def verify(source: str) -> None:
    """Check a release's or a dataset's files. Exits 1 where one is changed, missing or added."""
    say(repr(found := panelist.verify(source)))
    if not found.ok:
        sys.exit(1)


@click.command()
@click.argument("sources", metavar="DIR...", nargs=-1, required=True)
@_out
@click.option("--labels", metavar="A,B", help="A name for each dataset; its folder's by default.")
@click.option(
    "--column", default="dataset", show_default=True, help="The column that holds the labels."
)
@click.option("--same-people", is_flag=True, help="One id is one person in all, as in waves.")
def merge(**arguments: Any) -> None:
    """Join the shards of one study into its dataset, or different datasets for comparison."""
    for note in panelist.merge(**arguments).notes:
        say(note)
