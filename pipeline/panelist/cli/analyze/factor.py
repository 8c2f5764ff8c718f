"""`analyze reliability`, `analyze dimensions` and `analyze cfa`."""

from typing import Any

import click

from panelist.analysis.result import Results
from panelist.cli.analyze.common import analysis, seed_option


def _choice(flag: str, choices: list[str], help: str) -> Any:
    """An option whose default is the first choice."""
    kind = click.Choice(choices, case_sensitive=False)
    return click.option(flag, type=kind, default=choices[0], show_default=True, help=help)


@click.command()
@analysis
@seed_option
@click.option(
    "--boot", type=int, default=0, metavar="N", help="Bootstrap replicates, such as 1000."
)
def reliability(**arguments: Any) -> Results[Any]:
    """Alpha, omega and their relatives for each subscale.

    Pooled cells also get alpha within a cell, and groups are compared by Feldt's test.
    """
    from panelist.analysis.reliability import reliability as run

    return run(**arguments)


@click.command()
@analysis
@seed_option
@click.option("--subscale", metavar="NAME", help="Analyse this subscale alone.")
@click.option(
    "--n-factors", type=int, metavar="N", help="Extract this many, not the criterion's number."
)
@_choice("--extraction", ["minres", "ml"], "Least squares or maximum likelihood.")
@_choice(
    "--rotation",
    ["oblimin", "geomin", "varimax", "quartimax", "none"],
    "Oblimin and geomin let factors correlate.",
)
@click.option(
    "--scores",
    metavar="A,B",
    default="median,sum,grm",
    show_default=True,
    help="What polyDETECT conditions on: median, mean, sum or grm.",
)
@click.option(
    "--draws",
    type=int,
    default=100,
    show_default=True,
    metavar="N",
    help="Shuffles for parallel analysis; 0 skips it.",
)
def dimensions(**arguments: Any) -> Results[Any]:
    """How many factors the answers hold: eigenvalues, exploratory factors and polyDETECT."""
    from panelist.analysis.dimensions import dimensions as run

    return run(**arguments)


@click.command()
@analysis
@_choice("--estimator", ["MLR", "ML", "WLSMV"], "WLSMV treats the answers as ordered categories.")
@click.option("--one-factor", is_flag=True, help="One factor for all items, not one a subscale.")
@click.option("--invariance", metavar="A,B", help="Test invariance across these columns' groups.")
def cfa(**arguments: Any) -> Results[Any]:
    """Confirmatory factor analysis of the instrument's subscales, and measurement invariance."""
    from panelist.analysis.cfa import cfa as run

    return run(**arguments)
