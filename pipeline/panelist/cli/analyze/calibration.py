"""`panelist analyze calibrate` and `twins`."""

from typing import Any

import click

import panelist
from panelist.analysis.result import Results
from panelist.cli import options
from panelist.cli.analyze.common import analysis, with_humans, with_weights
from panelist.llm.embedder import DEFAULT_EMBEDDER


@analysis
@options.seed_option
@click.option(
    "--published", required=True, metavar="FILE", help="Known results: item, code, share or count."
)
@options.surveys_option
@options.weight_options
@click.option(
    "--embedder",
    default=DEFAULT_EMBEDDER,
    show_default=True,
    metavar="NAME",
    help="The model that compares wording, or `none` for shared words alone.",
)
def calibrate(**arguments: Any) -> Results[Any]:
    """Predict a poll's shares on new questions, from those with published results."""
    return panelist.calibrate(**with_weights(arguments))


@analysis
@options.seed_option
@options.human_options(required=True)
@click.option("--retest", metavar="SOURCE", help="The same people's answers on another occasion.")
@options.list_option("--demographics", help="The columns for that baseline, and for subgroups.")
@click.option("--calibrate", is_flag=True, help="Predict the items that no human answered.")
@click.option("--blocks", metavar="FILE", help="Each item's block: item, block.")
def twins(**arguments: Any) -> Results[Any]:
    """How well personas predict the real people they stand for, item by item."""
    return panelist.twins(**with_humans(arguments))
