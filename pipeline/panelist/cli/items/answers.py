"""`panelist code`."""

from typing import Any

import click

import panelist
from panelist.analysis.result import Result
from panelist.cli.analyze.common import with_weights
from panelist.cli.items.asking import asking
from panelist.cli.options import FILE, list_option, weight_column_options, where_option


@click.command()
@click.argument("source", metavar="DIR")
@click.option("--item", required=True, metavar="ID", help="A text item, or one with an Other.")
@click.option("--instrument", metavar="NAME", help="Its instrument, where several have that id.")
@click.option("--codebook", type=FILE, help="The codes and their definitions: YAML or a table.")
@click.option("--multiple", is_flag=True, default=None, help="An answer may get several codes.")
@click.option("--per-code", is_flag=True, help="Ask about each of those in a call of its own.")
@click.option("--sheet", type=FILE, help="Only write a blind .csv sheet to code yourself.")
@click.option("--sample", type=int, metavar="N", help="So many answers for it, drawn at random.")
@click.option("--own", type=FILE, multiple=True, help="A person's codes; may be repeated.")
@where_option
@list_option("--by", help="Give the shares by these columns.  [default: the factors]")
@weight_column_options
@asking(reasks=2, out="The folder for the calls and codes.  [default: in DIR/codings]")
def code(**arguments: Any) -> Result:
    """Have models apply a codebook to open answers, and measure how far the coders agree.

    --model may be repeated. The codes are marked as model-labelled, and stand in the view
    coded_answers. Running again buys only what is missing.
    """
    return panelist.code_answers(**with_weights(arguments))
