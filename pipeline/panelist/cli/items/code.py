"""`panelist items code`."""

from pathlib import Path
from typing import Any

import click

from panelist.cli.items.asking import FILE, asking_options, finish, pop_models, where_option
from panelist.itemlab.coding.code import code_items


@click.command()
@click.argument("sources", nargs=-1, required=True)
@where_option
@click.option(
    "--by",
    metavar="A,B",
    default="",
    help="Compare by instrument, domain, concept, technique or model.  [default: all that vary]",
)
@click.option("--to", type=FILE, help="The sheet to correct.  [default: codes.csv in the dataset]")
@click.option("--corrections", type=FILE, help="That sheet, as a person corrected it.")
@click.option("--sqp-export", type=FILE, help="Write the texts and codes for SQP to this .csv.")
@click.option("--sqp-scores", type=FILE, help="A table of SQP's predictions for these items.")
@asking_options(reasks=2)
def code(sources: tuple[str, ...], as_json: bool, save: Path | None, **arguments: Any) -> None:
    """Code items' formal and linguistic characteristics, and compare them across conditions.

    Each of SOURCES is a dataset from `items generate`, an instrument, or a table of items.
    Rules count what can be counted; with --model, a model judges the rest.
    """
    models = pop_models(arguments)
    finish(code_items(*sources, model=models or None, **arguments), as_json, save)
