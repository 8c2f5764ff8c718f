"""`panelist analyze effects` and `power`."""

from typing import Any

import click

import panelist
from panelist.analysis.result import Results
from panelist.cli import options
from panelist.cli.analyze.common import analysis, with_humans, with_weights
from panelist.cli.analyze.descriptive import correction_option

model_options = options.together(
    options.list_option(
        "--outcome",
        help="Subscales, items or columns; ITEM=OPTION is a share. By default, a dataset's own.",
    ),
    options.list_option("--factor", help="The conditions' columns. By default, the study's."),
    options.pairs_option(
        "--reference", metavar="FACTOR=LEVEL", help="The level that the others are set against."
    ),
    click.option("--cluster", metavar="COLUMN", help="The independent units; default: personas."),
    options.weight_options,
    click.option("--scale", metavar="LOW,HIGH", help="The ends of an outcome with no instrument."),
)
benchmark_options = options.together(
    click.option(
        "--benchmarks", metavar="FILE", help="Earlier predicted and human effects, to shrink by."
    ),
    click.option("--benchmark-model", metavar="NAME", help="Use this model's benchmarks."),
)


def _keywords(arguments: dict[str, Any]) -> dict[str, Any]:
    return with_humans(with_weights(arguments))


@analysis
@model_options
@options.list_option("--covariates", help="Columns to hold constant.")
@click.option("--interactions", is_flag=True, help="Also estimate each pair's interaction.")
@correction_option
@options.human_options(required=False)
@options.subgroup_options
@click.option("--human-weights", metavar="COLUMN", help="The humans' sampling weights.")
@benchmark_options
def effects(**arguments: Any) -> Results[Any]:
    """Treatment effects, AMCEs and marginal means, with errors clustered by persona."""
    return panelist.effects(**_keywords(arguments))


@analysis
@model_options
@click.option("--power", default=0.8, show_default=True, help="The chance of finding an effect.")
@click.option("--alpha", default=0.05, show_default=True, help="Each two-sided test's level.")
@click.option("--sd", type=float, help="The outcome's SD among people, within a condition.")
@click.option(
    "--design",
    type=click.Choice(["between", "within"], case_sensitive=False),
    help="Whether a person sees one level or all. By default one, except for waves.",
)
@click.option(
    "--correlation", default=0.5, show_default=True, help="Within: of a person's two answers."
)
@options.human_options(required=False)
@options.subgroup_options
@benchmark_options
def power(**arguments: Any) -> Results[Any]:
    """The human sample that an experiment needs, for effects from shrunken to raw."""
    return panelist.power(**_keywords(arguments))
