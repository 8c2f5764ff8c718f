"""`panelist analyze grm`, `forms` and `irtree`."""

from pathlib import Path
from typing import Any

import click

import panelist
from panelist.analysis.result import Results
from panelist.analysis.samples.columns import names
from panelist.analysis.samples.source import Pooled
from panelist.cli import options
from panelist.cli.analyze.common import analysis, declared, show

_scores_option = click.option("--scores", is_flag=True, help="List each respondent's score too.")
_model_options = options.together(
    click.option("--bayes", is_flag=True, help="Sample the hierarchical model."),
    *(
        click.option(flag, default=default, show_default=True, help=text)
        for flag, default, text in (
            ("--points", 61, "Grid points for maximum likelihood."),
            ("--chains", 4, "With --bayes: the number of chains."),
            ("--warmup", 100, "With --bayes: warm-up iterations in each chain."),
            ("--draws", 1000, "With --bayes: draws kept from each chain."),
        )
    ),
)


def _numbers(context: click.Context, option: click.Parameter, text: str | None) -> list[float]:
    try:
        return [float(part) for part in names(text)]
    except ValueError:
        raise click.BadParameter(f"'{text}' is not a list of numbers, such as 1,2,3.") from None


@analysis
@_model_options
@_scores_option
@options.unit_option
@options.seed_option
def grm(**arguments: Any) -> Results[Any]:
    """Fit the graded response model to each subscale, with item and test information."""
    return panelist.grm(**arguments)


@click.command()
@click.argument("sources", nargs=-1, required=True)
@click.option(
    "--instrument", multiple=True, metavar="NAME", help="For all forms, or repeated for each."
)
@options.where_option
@options.by_option
@options.pool_option
@click.option("--form", metavar="COLUMN", help="One source: the column that names the forms.")
@click.option("--levels", metavar="A,B", help="One source: the forms to compare, in order.")
@click.option("--labels", metavar="A,B", help="Several sources: names for the forms.")
@click.option(
    "--paired/--independent",
    default=None,
    help="Whether one respondent_id is one respondent. Default: within a source and between runs.",
)
@options.choice_option(
    "--match", ["auto", "text", "id", "position", "none"], "How the forms' items correspond."
)
@click.option("--dif/--no-dif", default=True, help="Test for differential item functioning.")
@click.option("--anchors", metavar="A,B", help="Items known to be free of DIF.")
@options.boot_option
@options.kaiser_option
@_model_options
@options.unit_option
@options.seed_option
@options.output_options
@options.table_options
def forms(
    sources: tuple[str, ...], pool_models: bool, as_json: bool, save: Path | None, **arguments: Any
) -> None:
    """Compare two or three versions of a test.

    The forms are the SOURCES, or the variants or instruments of a single dataset.
    """
    given = options.declarations(arguments)
    # Declarations are for the tables, which may stand beside a dataset.
    tables = [source for source in sources if not Path(source).is_dir()] or sources
    named = [declared(source, given if source in tables else {}) for source in sources]
    results = panelist.forms(*(Pooled(one) if pool_models else one for one in named), **arguments)
    show(results, as_json, save)


@analysis
@click.option(
    "--tree",
    metavar="NAME",
    help="sequential (the default), likert, branching, skipping, attempts, change or hints.",
)
@click.option("--mapping", metavar="FILE", help="Any other tree: categories by nodes.")
@click.option(
    "--options", metavar="1,2,3", callback=_numbers, help="The answer scale, without an instrument."
)
@click.option("--traits", metavar="A,B,B", help="The trait that each node measures.")
@click.option("--rasch", is_flag=True, help="Give all items one slope at each node.")
@click.option(
    "--factor-sd",
    default="0.5,1,1.5",
    show_default=True,
    callback=_numbers,
    help="The SDs of item-specific factors to try; 0 for none.",
)
@click.option(
    "--points", type=int, help="Grid points for each trait. Default: 61, or 41 if several."
)
@_scores_option
@options.unit_option
@options.seed_option
def irtree(**arguments: Any) -> Results[Any]:
    """Fit a sequential or tree model, and check it for item-specific factors."""
    return panelist.irtree(**arguments)
