"""`panelist analyze ega`."""

from typing import Any

import click

from panelist.analysis.ega import CORRELATIONS
from panelist.analysis.ega import ega as run_ega
from panelist.analysis.result import Results
from panelist.cli.analyze.common import analysis, seed_option
from panelist.stats.ega import ALGORITHMS, MODELS
from panelist.stats.ega_bootstrap import KINDS, MOST_REPLICATES


def _choice(name: str, choices: tuple[str, ...], text: str) -> Any:
    kind = click.Choice(choices, case_sensitive=False)
    return click.option(name, type=kind, default=choices[0], show_default=True, help=text)


@click.command()
@analysis
@seed_option
@_choice("--algorithm", ALGORITHMS, "How the network is cut into dimensions.")
@_choice("--network", MODELS, "How the network is estimated.")
@_choice("--correlation", tuple(CORRELATIONS), "auto is polychoric for up to 7 distinct answers.")
@click.option(
    "--boot",
    type=click.IntRange(0, MOST_REPLICATES),
    default=0,
    metavar="N",
    help="Bootstrap replicates, for item stability. 500 is usual.",
)
@_choice("--bootstrap", KINDS, "How replicates are drawn.")
@click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Cores to use. [default: all]"
)
def ega(**arguments: Any) -> Results[Any]:
    """Exploratory graph analysis: how many dimensions the items form, and how stable they are."""
    return run_ega(**arguments)
