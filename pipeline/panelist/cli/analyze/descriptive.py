"""`panelist analyze describe`, `compare` and `language`."""

from pathlib import Path
from typing import Any, get_args

import click

from panelist.analysis.result import Results
from panelist.cli.analyze.common import analysis, choice_option, levels_option, seed_option
from panelist.cli.analyze.human import human_source, optional_human_options
from panelist.cli.output import say
from panelist.errors import InputError
from panelist.files.spreadsheet import write_csv
from panelist.stats.inference.multiplicity import Correction

correction_option = choice_option(
    "--correction", get_args(Correction), "How p is adjusted for the number of tests."
)


@click.command()
@analysis
@optional_human_options
def describe(**arguments: Any) -> Results[Any]:
    """Subscale totals by any factors, beside humans."""
    from panelist.analysis.descriptive.describe import describe

    return describe(**human_source(arguments))


@click.command()
@analysis
@click.option("--factor", required=True, metavar="F", help="The column whose levels are compared.")
@levels_option
@choice_option("--unit", ["row", "persona"], "Rank every respondent, or each persona's mean.")
@correction_option
def compare(**arguments: Any) -> Results[Any]:
    """Kruskal-Wallis tests of subscale totals, with effect sizes and Dunn's pairwise tests."""
    from panelist.analysis.descriptive.compare import compare

    return compare(**arguments)


@click.command()
@analysis
@seed_option
@click.option("--norms", metavar="FILE", help="A table of word norms; default: Glasgow's.")
@click.option("--dimensions", metavar="A,B", help="Use only these columns of the norms.")
@click.option("--across-cells", is_flag=True, help="Do not split by design cell.")
@correction_option
@click.option("--export", type=Path, metavar="CSV", help="Instead, save explanations to code.")
@click.option(
    "--sample", type=click.IntRange(1), metavar="N", help="How many a group; default 100."
)
@click.option("--top", metavar="SUBSCALE", help="Export the respondents with its highest totals.")
def language(
    export: Path | None, sample: int | None, top: str | None, seed: int, **arguments: Any
) -> Results[Any]:
    """Word norms of the explanations against subscale totals, in each design cell."""
    if export is None:
        from panelist.analysis.text.language import language

        if sample or top:
            raise InputError("--sample and --top need --export, with the CSV file to write.")
        return language(**arguments)
    from panelist.analysis.text.explanations import sample_explanations

    if export.exists():
        raise InputError(
            f"{export} is there already, and may hold someone's codes.", "Name another."
        )
    chosen = {name: arguments[name] for name in ("source", "instrument", "where", "by")}
    sheet = sample_explanations(n=sample or 100, top=top, seed=seed, **chosen)
    write_csv(sheet, export)
    say(f"Saved {sheet.height:,} explanations in {export}.", err=True)
    return Results([])
