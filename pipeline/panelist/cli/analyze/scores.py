"""`panelist analyze correlations` and `generalizability`."""

from typing import Any

import click

import panelist
from panelist.analysis.result import Results
from panelist.cli import options
from panelist.cli.analyze.common import analysis, with_humans


@analysis
@click.option("--with", "attributes", metavar="A,B", help="Attributes to correlate as well.")
@options.human_options(required=False)
@options.unit_option
def correlations(**arguments: Any) -> Results[Any]:
    """Correlations of subscales and attributes, with disattenuated values and HTMT."""
    return panelist.correlations(**with_humans(arguments))


@analysis
@click.option("--facets", metavar="A,B", help="Columns that get variance components of their own.")
@click.option(
    "--precision",
    type=float,
    metavar="POINTS",
    help="How near a cell's mean total should come to the truth; default 0.1 SD.",
)
def generalizability(**arguments: Any) -> Results[Any]:
    """Variance components, and the personas, repeats and cost that a precision takes."""
    return panelist.generalizability(**arguments)
