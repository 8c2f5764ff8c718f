"""`panelist items check` and `panelist items train`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import panelist
from panelist.cli.analyze.common import show
from panelist.cli.options import FILE, choice_option, output_options, parts, seed_option
from panelist.cli.output import say
from panelist.files.spreadsheet import write_csv
from panelist.itemlab.checking.findings import similarity_table
from panelist.itemlab.checking.similarity import REDUNDANT
from panelist.itemlab.prediction.methods import METHODS
from panelist.llm.embedder import DEFAULT_EMBEDDER

embedder_option = click.option(
    "--embedder",
    default=DEFAULT_EMBEDDER,
    show_default=True,
    metavar="NAME",
    help="A sentence encoder in ONNX form: a Hugging Face name or a folder.",
)
redundant_option = click.option(
    "--redundant",
    default=REDUNDANT,
    show_default=True,
    help="The similarity from which an item repeats another.",
)


def _ending(*endings: str) -> Callable[[Any, Any, Path | None], Path | None]:
    """Refuse an output file before the work, not after it."""

    def checked(_: Any, __: Any, path: Path | None) -> Path | None:
        if path and (path.suffix.lower() not in endings or not path.parent.is_dir()):
            raise click.BadParameter(f"name a {' or '.join(endings)} file in a folder that exists.")
        return path

    return checked


@click.command()
@click.argument("instrument")
@click.option(
    "--heatmap",
    type=FILE,
    callback=_ending(".svg", ".pdf", ".png"),
    help="Draw the similarities to an .svg, .pdf or .png file.",
)
@click.option(
    "--matrix",
    type=FILE,
    callback=_ending(".csv"),
    help="Save the similarity matrix as a .csv file.",
)
@redundant_option
@choice_option("--network", ["tmfg", "glasso"], "The network in which EGA seeks dimensions.")
@click.option("--predictor", type=FILE, help="A predictor of your own, from `items train`.")
@embedder_option
@seed_option
@output_options
def check(
    heatmap: Path | None, matrix: Path | None, as_json: bool, save: Path | None, **arguments: Any
) -> None:
    """Screen items by their wording: redundant, misplaced and reverse-keyed items, dimensions,
    and each subscale's predicted alpha.

    INSTRUMENT is a bundled name, an instrument file, or a table with one item a row.
    """
    if matrix and matrix.resolve() == Path(arguments["instrument"]).resolve():
        raise click.BadParameter("that file holds the items. Name another.", param_hint="--matrix")
    results = panelist.check_items(**arguments)
    if heatmap:
        panelist.figure(results, heatmap)
    if matrix:
        write_csv(similarity_table(results), matrix)
    show(results, as_json, save)


@click.command()
@click.argument("table", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--outcome", default="alpha", show_default=True, metavar="COLUMN", help="The number to predict."
)
@click.option("--group", metavar="COLUMN", help="Inventories or samples, left out one at a time.")
@click.option(
    "--folds", type=int, metavar="K", help="The number of folds: one a group, or else 10."
)
@click.option(
    "--only",
    metavar="COLUMN=VALUE",
    callback=lambda context, option, text: text and parts(option, text),
    help="Train on these scales, and hold the others out as a test.",
)
@click.option(
    "--method",
    "methods",
    type=click.Choice(list(METHODS)),
    multiple=True,
    default=list(METHODS),
    help="Try this method alone, or several if repeated. All by default.",
)
@click.option("--keys", is_flag=True, help="Also train the reverse-key model, from a `key` column.")
@click.option("--out", type=FILE, help="Save the best method to this .json file.")
@embedder_option
@seed_option
@output_options
def train(as_json: bool, save: Path | None, **arguments: Any) -> None:
    """Cross-validate predictors of a scale's outcome from its wording, and keep the best.

    TABLE has one item a row, with the columns scale_id, item_text and the outcome.
    """
    show(panelist.train_predictor(**arguments), as_json, save)
    if arguments["out"]:
        say(f"Saved the best predictor as {arguments['out']}.", err=True)
