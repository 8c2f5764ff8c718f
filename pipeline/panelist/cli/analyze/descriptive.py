"""`panelist analyze describe`, `compare`, `language`, `fidelity` and `rectify`."""

from pathlib import Path
from typing import Any, get_args

import click

import panelist
from panelist.analysis.result import Results
from panelist.cli import options
from panelist.cli.analyze.common import analysis, with_humans, with_weights
from panelist.cli.output import say
from panelist.errors import InputError
from panelist.files.spreadsheet import write_csv
from panelist.stats.inference.multiplicity import Correction

correction_option = options.choice_option(
    "--correction", get_args(Correction), "How p is adjusted for the number of tests."
)
human_weights_option = click.option(
    "--human-weights", metavar="COLUMN", help="The humans' own weights."
)


@analysis
@options.human_options(required=False)
@human_weights_option
@options.weight_options
def describe(**arguments: Any) -> Results[Any]:
    """Totals and single items, beside humans."""
    return panelist.describe(**with_weights(with_humans(arguments)))


@analysis
@click.option("--factor", required=True, metavar="F", help="The column whose levels are compared.")
@options.levels_option
@click.option(
    "--unit",
    type=click.Choice(["row", "persona"], case_sensitive=False),
    help="Count every respondent, or each persona once. By default the design decides.",
)
@correction_option
def compare(**arguments: Any) -> Results[Any]:
    """Differences in subscale totals between levels, by the test that fits the design."""
    return panelist.compare(**arguments)


@analysis
@options.seed_option
@options.norms_option
@click.option("--dimensions", metavar="A,B", help="Use only these columns of the norms.")
@click.option("--across-cells", is_flag=True, help="Do not split by design cell.")
@correction_option
@click.option("--export", type=Path, metavar="CSV", help="Instead, save explanations to code.")
@click.option(
    "--sample", "n", type=click.IntRange(1), metavar="N", help="How many a group; default 100."
)
@click.option("--top", metavar="SUBSCALE", help="Export the respondents with its highest totals.")
def language(
    export: Path | None, n: int | None, top: str | None, seed: int, **arguments: Any
) -> Results[Any]:
    """Word norms of the explanations against subscale totals, in each design cell."""
    if export is None:
        if n or top:
            raise InputError("--sample and --top need --export, with the CSV file to write.")
        return panelist.language(**arguments)
    if export.exists():
        raise InputError(
            f"{export} is there already, and may hold someone's codes.",
            "Name another.",
            place=export,
        )
    chosen = {name: arguments[name] for name in ("source", "instrument", "where", "by")}
    sheet = panelist.sample_explanations(n=n or 100, top=top, seed=seed, **chosen)
    write_csv(sheet, export)
    say(f"Saved {sheet.height:,} explanations in {export}.", err=True)
    return Results([])


@analysis
@options.seed_option
@options.human_options(required=True)
@options.subgroup_options
@options.estimator_option
@options.algorithm_option
@click.option(
    "--margin", default=0.2, show_default=True, help="Totals within so many human SDs are alike."
)
@options.unit_option
@human_weights_option
@options.weight_options
def fidelity(**arguments: Any) -> Results[Any]:
    """How closely the answers match humans', beside a ceiling and a floor."""
    return panelist.fidelity(**with_weights(with_humans(arguments)))


@analysis
@options.human_options(required=True)
@options.subgroup_options
@click.option("--factor", metavar="F", help="Also estimate the differences between its levels.")
@options.levels_option
@click.option("--confidence", default=0.95, show_default=True, help="The intervals' level.")
def rectify(**arguments: Any) -> Results[Any]:
    """Human means and differences, from all the personas and some of the real people."""
    return panelist.rectify(**with_humans(arguments))
