"""`panelist analyze ega`."""

from typing import Any

import click

from panelist.analysis.result import Results
from panelist.analysis.structure.ega import CORRELATIONS
from panelist.analysis.structure.ega import ega as run_ega
from panelist.cli.analyze.common import (
    algorithm_option,
    analysis,
    boot_option,
    choice_option,
    seed_option,
)
from panelist.stats.network.bootstrap import KINDS
from panelist.stats.network.ega import MODELS


@click.command()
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
def ega(**arguments: Any) -> Results[Any]:
    """Exploratory graph analysis: how many dimensions the items form, and how stable they are."""
    return run_ega(**arguments)
