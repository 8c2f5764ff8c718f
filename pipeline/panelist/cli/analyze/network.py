"""`panelist analyze ega`."""

from typing import Any

import click

import panelist
from panelist.analysis.result import Results
from panelist.analysis.structure.ega import CORRELATIONS
from panelist.cli.analyze.common import analysis
from panelist.cli.options import (
    algorithm_option,
    boot_option,
    choice_option,
    seed_option,
    unit_option,
)
from panelist.stats.network.bootstrap import KINDS
from panelist.stats.network.ega import MODELS


@analysis
@seed_option
@algorithm_option
@choice_option("--network", MODELS, "How the network is estimated.")
@choice_option(
    "--correlation", tuple(CORRELATIONS), "auto is polychoric for up to 7 distinct answers."
)
@boot_option
@choice_option("--bootstrap", KINDS, "How replicates are drawn.")
@click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Cores to use. [default: all]"
)
@click.option(
    "--n", type=int, metavar="N", help="SOURCE is a correlation matrix, of N respondents."
)
@unit_option
def ega(**arguments: Any) -> Results[Any]:
    """Exploratory graph analysis: how many dimensions the items form, and how stable they are."""
    return panelist.ega(**arguments)
