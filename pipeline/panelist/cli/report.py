"""`panelist report`."""

from functools import partial
from typing import Any

import click

from panelist.cli.analyze.common import (
    algorithm_option,
    by_option,
    declared,
    instrument_option,
    seed_option,
    where_option,
)
from panelist.cli.analyze.human import human_arguments, human_options
from panelist.cli.declarations import declarations, table_options
from panelist.cli.output import say
from panelist.reporting.sections import SECTIONS

_ON_REQUEST = ", ".join(key for key, entry in SECTIONS.items() if entry.on_request)


def _sections(name: str, key: str, text: str) -> Any:
    def join(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str:
        return ",".join(values)

    return click.option(name, key, metavar="A,B", multiple=True, callback=join, help=text)


@click.command(epilog=f"Sections: {', '.join(SECTIONS)}.")
@click.argument("source")
@click.option("--out", metavar="PATH", help="An .html file or a folder; default: in the dataset.")
@partial(human_options, required=False)
@click.option("--norms", metavar="FILE", help="A table of word norms; default: Glasgow's.")
@instrument_option
@where_option
@by_option
@click.option("--factor", metavar="F", help="Test this column within each cell of the factors.")
@click.option("--levels", metavar="A,B", help="Compare only these levels of --factor.")
@click.option(
    "--unit",
    type=click.Choice(["row", "persona"]),
    help="What comparisons rank. Default: personas' means where 30 or more answer repeatedly.",
)
@algorithm_option
@click.option("--boot", default=200, show_default=True, help="Replicates for item stability.")
@click.option("--reliability-boot", default=0, help="Replicates for intervals of reliability.")
@click.option("--estimator", default="MLR", show_default=True, metavar="ML|MLR|WLSMV")
@click.option("--form", metavar="COLUMN", help="The column that names versions of the test.")
@click.option("--tree", metavar="NAME", help="Fit this response tree, such as likert.")
@_sections("--with", "include", f"Add sections that are slow: {_ON_REQUEST}.")
@_sections("--without", "exclude", "Leave out these sections.")
@seed_option
@click.option("--model", metavar="NAME", help="Table: the model that answered, if not people.")
@table_options
def report(source: str, **arguments: Any) -> None:
    """Write the findings as one HTML page that works offline, with its figures and tables.

    SOURCE is a dataset, or anything that `panelist import` reads.
    """
    arguments = human_arguments(arguments)
    write_report(declared(source, declarations(arguments)), **arguments)


def write_report(source: Any, **options: Any) -> None:
    """Make a report, and say what it found and where it is."""
    from panelist.reporting.page import report

    made = report(source, **options)
    for heading, lines in (("Findings", made.findings), ("Cautions", made.cautions)):
        if lines:
            say(f"{heading}:\n" + "".join(f"  - {line}\n" for line in lines))
    say(f"The report is {made.path}")
