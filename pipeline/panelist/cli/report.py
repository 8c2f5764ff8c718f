"""`panelist report`."""

from typing import Any

import click

import panelist
from panelist.cli import options
from panelist.reporting.sections import SECTIONS
from panelist.reporting.worker import early_worker

_ON_REQUEST = ", ".join(key for key, entry in SECTIONS.items() if entry.on_request)


@click.command(epilog=f"Sections: {', '.join(SECTIONS)}.")
@click.argument("source")
@click.option("--out", metavar="PATH", help="An .html file or a folder; default: in the dataset.")
@options.human_options(required=False)
@options.subgroup_options
@options.norms_option
@click.option("--published", metavar="FILE", help="A poll's results, to set the toplines beside.")
@options.surveys_option
@options.weight_options
@options.instrument_option
@options.where_option
@options.by_option
@click.option("--factor", metavar="F", help="Test this column within each cell of the factors.")
@click.option("--levels", metavar="A,B", help="Compare only these levels of --factor.")
@click.option(
    "--unit",
    type=click.Choice(["row", "persona"]),
    help="What comparisons count. By default the design decides.",
)
@options.algorithm_option
@click.option("--boot", default=200, show_default=True, help="Replicates for item stability.")
@click.option("--reliability-boot", default=0, help="Replicates for intervals of reliability.")
@click.option("--estimator", default="MLR", show_default=True, metavar="ML|MLR|WLSMV")
@click.option("--form", metavar="COLUMN", help="The column that names versions of the test.")
@click.option("--tree", metavar="NAME", help="Fit this response tree, such as likert.")
@click.option("--syntax", metavar="FILE", help="Fit this factor model, in lavaan's syntax.")
@options.list_option("--with", "include", help=f"Add sections that are slow: {_ON_REQUEST}.")
@options.list_option("--without", "exclude", help="Leave out these sections.")
@options.list_option("--keep", "keep", help="Show these unprinted persona columns, or `id`.")
@click.option("--paper-tables", is_flag=True, help="Also write APA tables: Word, LaTeX, Markdown.")
@options.seed_option
@click.option("--model", metavar="NAME", help="Table: the model that answered, if not people.")
@options.table_options
def report(source: str, **arguments: Any) -> None:
    """Write the findings as one HTML page that works offline, with its figures and tables.

    SOURCE is a dataset, or anything that `panelist import` reads.
    """
    # The libraries are imported late, so that the second process imports them at the same time.
    with early_worker("panelist.reporting.page"):
        from panelist.cli.analyze.common import declared, with_humans, with_weights

        arguments = with_weights(with_humans(arguments))
        write_report(declared(source, options.declarations(arguments)), **arguments)


def write_report(source: Any, **arguments: Any) -> None:
    """Make a report, and say what it found and where it is."""
    from panelist.cli.output import say

    made = panelist.report(source, **arguments)
    for heading, lines in (("Findings", made.findings), ("Cautions", made.cautions)):
        if lines:
            say(f"{heading}:\n" + "".join(f"  - {line}\n" for line in lines))
    say(f"The report is {made.path}")
