"""`analyze reliability`, `analyze dimensions` and `analyze cfa`."""

from typing import Any

import click

import panelist
from panelist.analysis.result import Results
from panelist.cli.analyze.common import analysis, with_humans
from panelist.cli.options import (
    boot_option,
    choice_option,
    estimator_option,
    human_options,
    kaiser_option,
    seed_option,
    subgroup_options,
    unit_option,
)


@analysis
@seed_option
@boot_option
@unit_option
def reliability(**arguments: Any) -> Results[Any]:
    """Alpha, omega and their relatives for each subscale.

    Pooled cells also get alpha within a cell, and groups' alphas are compared.
    """
    return panelist.reliability(**arguments)


@analysis
@seed_option
@click.option("--subscale", metavar="NAME", help="Analyse this subscale alone.")
@click.option(
    "--n-factors", type=int, metavar="N", help="Extract this many, not the criterion's number."
)
@choice_option("--extraction", ["minres", "ml"], "Least squares or maximum likelihood.")
@choice_option(
    "--rotation",
    ["oblimin", "geomin", "varimax", "quartimax", "none"],
    "Oblimin and geomin let factors correlate.",
)
@click.option(
    "--detect-on",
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
@kaiser_option
@unit_option
def dimensions(**arguments: Any) -> Results[Any]:
    """How many factors the answers hold: eigenvalues, exploratory factors and polyDETECT."""
    return panelist.dimensions(**arguments)


@analysis
@estimator_option
@click.option("--one-factor", is_flag=True, help="One factor for all items, not one a subscale.")
@click.option("--syntax", metavar="FILE", help="Fit this model, written in lavaan's syntax.")
@click.option("--std-lv", is_flag=True, help="Syntax: fix factors' variances, not first loadings.")
@click.option("--against", metavar="FILE", help="Test against this nested model's syntax.")
@click.option("--modification-indices", is_flag=True, help="List what would improve the fit.")
@click.option("--bifactor", is_flag=True, help="Add a general factor; give omega hierarchical.")
@click.option("--wording", is_flag=True, help="Add a factor for the reversed items.")
@click.option("--acquiescence", is_flag=True, help="Add a random intercept for yea-saying.")
@click.option("--invariance", metavar="A,B", help="Test invariance across these columns' groups.")
@click.option("--partial", is_flag=True, help="Find the items that differ; compare factor means.")
@human_options(required=False)
@subgroup_options
@click.option("--listwise", is_flag=True, help="Leave out those who missed an item; no FIML.")
@unit_option
def cfa(**arguments: Any) -> Results[Any]:
    """Confirmatory factor analysis, and measurement invariance across groups or with people."""
    return panelist.cfa(**with_humans(arguments))
