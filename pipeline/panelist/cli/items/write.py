"""`panelist items generate`, `adapt`, `export` and `code`."""

from typing import Any

import click

import panelist
from panelist.cli.items.asking import asking, overwrite_option, where_option
from panelist.cli.items.check import embedder_option, redundant_option
from panelist.cli.options import FILE, list_option
from panelist.cli.output import say
from panelist.itemlab.jobs.running import LabResult, Preview
from panelist.itemlab.writing.generate import TECHNIQUES

_GUIDANCE = click.option(
    "--guidance", default="", metavar="TEXT", help="Added to the prompt, such as who will answer."
)
_TO = click.option(
    "--to", type=FILE, help="The instrument file.  [default: instrument.yaml in the dataset]"
)


@click.command()
@click.argument("concepts", nargs=-1, required=True)
@list_option(
    "--technique",
    "techniques",
    default=TECHNIQUES,
    metavar="NAME",
    help=f"{', '.join(TECHNIQUES)}, or a .j2 file; may be repeated.  [default: all three]",
)
@click.option("--repeats", default=1, show_default=True, help="Items for each condition.")
@click.option("--language", default="", metavar="NAME", help="The language to write in.")
@_GUIDANCE
@click.option("--name", default="generated", show_default=True, help="The instrument's name.")
@_TO
@redundant_option
@embedder_option
@asking(reasks=0)
def generate(**arguments: Any) -> LabResult | Preview:
    """Have models write survey items: concepts × models × techniques × repeats.

    Each of CONCEPTS is a name, or a table with the columns concept, definition and domain.
    --model may be repeated.
    """
    return panelist.generate_items(**arguments)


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
@asking(reasks=2)
def adapt(models: list[Any], **arguments: Any) -> LabResult | Preview:
    """Reword or translate INSTRUMENT one to one, keeping its ids, keys and option codes.

    With --construct, write a new test. INSTRUMENT then only supplies the length and scale.
    """
    return panelist.adapt_items(model=models, **arguments)


@click.command()
@click.argument("source")
@click.argument("to", metavar="FILE", type=FILE)
@where_option
@overwrite_option
def export(**arguments: Any) -> None:
    """Save items as an instrument (.yaml) or as a chat fine-tuning file (.jsonl).

    SOURCE is a dataset from `items generate` or, for fine-tuning, any instrument.
    """
    say(f"Wrote {panelist.export_items(**arguments):,} items to {arguments['to']}.")


@click.command()
@click.argument("sources", nargs=-1, required=True)
@where_option
@click.option(
    "--by",
    metavar="A,B",
    default="",
    help="Compare by instrument, domain, concept, technique or model.  [default: all that vary]",
)
@click.option("--to", type=FILE, help="The sheet to correct.  [default: codes.csv in the dataset]")
@click.option("--corrections", type=FILE, help="That sheet, as a person corrected it.")
@click.option("--sqp-export", type=FILE, help="Write the texts and codes for SQP to this .csv.")
@click.option("--sqp-scores", type=FILE, help="A table of SQP's predictions for these items.")
@asking(reasks=2)
def code(sources: tuple[str, ...], models: list[Any], **arguments: Any) -> LabResult | Preview:
    """Code items' formal and linguistic characteristics, and compare them across conditions.

    Each of SOURCES is a dataset from `items generate`, an instrument, or a table of items.
    Rules count what can be counted; with --model, a model judges the rest.
    """
    return panelist.code_items(*sources, model=models or None, **arguments)
