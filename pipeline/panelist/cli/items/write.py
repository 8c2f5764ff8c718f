"""`panelist items generate`, `adapt` and `export`."""

from pathlib import Path
from typing import Any

import click

from panelist.cli.items.asking import (
    FILE,
    asking_options,
    finish,
    overwrite_option,
    pop_models,
    where_option,
)
from panelist.cli.output import say
from panelist.itemlab.checking.similarity import REDUNDANT
from panelist.itemlab.export import export_items
from panelist.itemlab.writing.adapt import adapt_items
from panelist.itemlab.writing.generate import TECHNIQUES, generate_items
from panelist.llm.embedder import DEFAULT_EMBEDDER

_GUIDANCE = click.option(
    "--guidance", default="", metavar="TEXT", help="Added to the prompt, such as who will answer."
)
_TO = click.option(
    "--to", type=FILE, help="The instrument file.  [default: instrument.yaml in the dataset]"
)


@click.command()
@click.argument("concepts", nargs=-1, required=True)
@click.option(
    "--technique",
    "techniques",
    multiple=True,
    default=TECHNIQUES,
    metavar="NAME",
    callback=lambda context, option, values: ",".join(values),
    help=f"{', '.join(TECHNIQUES)}, or a .j2 file; may be repeated.  [default: all three]",
)
@click.option("--repeats", default=1, show_default=True, help="Items for each condition.")
@click.option("--language", default="", metavar="NAME", help="The language to write in.")
@_GUIDANCE
@click.option("--name", default="generated", show_default=True, help="The instrument's name.")
@_TO
@click.option(
    "--redundant",
    default=REDUNDANT,
    show_default=True,
    help="The similarity from which an item is a near-duplicate.",
)
@click.option("--embedder", default=DEFAULT_EMBEDDER, metavar="NAME", help="As for `items check`.")
@asking_options(reasks=0)
def generate(as_json: bool, save: Path | None, **arguments: Any) -> None:
    """Have models write survey items: concepts × models × techniques × repeats.

    Each of CONCEPTS is a name, or a table with the columns concept, definition and domain.
    --model may be repeated.
    """
    models = pop_models(arguments)
    finish(generate_items(models=models, **arguments), as_json, save)


@click.command()
@click.argument("instrument", required=False)
@click.option("--language", default="", metavar="NAME", help="Translate into this language.")
@_GUIDANCE
@click.option("--construct", default="", metavar="TEXT", help="Write a new test of this instead.")
@click.option("--length", type=int, help="The new test's number of items.")
@click.option("--scale", type=int, metavar="POINTS", help="The new test's number of options.")
@click.option("--per-call", default=20, show_default=True, help="Items to reword in one call.")
@click.option("--repeat", default=1, show_default=True, help="Another number draws another form.")
@click.option("--name", help="The new instrument's name.")
@_TO
@asking_options(reasks=2)
def adapt(as_json: bool, save: Path | None, **arguments: Any) -> None:
    """Reword or translate INSTRUMENT one to one, keeping its ids, keys and option codes.

    With --construct, write a new test. INSTRUMENT then only supplies the length and scale.
    """
    models = pop_models(arguments)
    finish(adapt_items(model=models, **arguments), as_json, save)


@click.command()
@click.argument("source")
@click.argument("to", metavar="FILE", type=FILE)
@where_option
@overwrite_option
def export(**arguments: Any) -> None:
    """Save items as an instrument (.yaml) or as a chat fine-tuning file (.jsonl).

    SOURCE is a dataset from `items generate` or, for fine-tuning, any instrument.
    """
    say(f"Wrote {export_items(**arguments):,} items to {arguments['to']}.")
