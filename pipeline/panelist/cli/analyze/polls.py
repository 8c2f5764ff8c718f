"""`panelist analyze topline`."""

from typing import Any

import click

import panelist
from panelist.analysis.result import Results
from panelist.cli import options
from panelist.cli.analyze.common import analysis, with_weights


@analysis
@options.weight_options
@options.list_option("--pool", help="Average over these factors, or over `variant`.")
@click.option("--published", metavar="FILE", help="A poll's results: item, code, share or count.")
@click.option("--published-n", type=int, metavar="N", help="How many people that poll asked.")
@click.option("--confidence", default=0.95, show_default=True, help="The intervals' level.")
def topline(**arguments: Any) -> Results[Any]:
    """Each option's weighted share with its interval. --by makes crosstabs."""
    return panelist.topline(**with_weights(arguments))
