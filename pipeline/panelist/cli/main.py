"""The `panelist` command. It exits 0 when done, 1 when work remains or failed, 2 for bad input."""

import atexit
import gc
import io
import sys

import click

from panelist import __version__
from panelist.cli.lazy import LazyGroup
from panelist.engine.live.gc_threshold import rare_collections
from panelist.errors import InputError, PanelistError, rewording

COMMANDS = {
    "demo": ("demo:demo", "Run a whole small study on the embedded model; needs no key."),
    "init": ("study:init", "Make a study folder to edit."),
    "plan": ("study:plan", "Check a study; show its prompts, calls, tokens and cost."),
    "run": ("study:run", "Run a study, or resume it."),
    "status": ("dataset:status", "Show a dataset's progress, loss and spend."),
    "sql": ("dataset:sql", "Query a dataset with DuckDB."),
    "import": ("importing:import_", "Bring human or foreign answers into a dataset."),
    "download": ("importing:download", "Fetch the Glasgow norms or PhDGPT's release."),
    "analyze": ("analyze:analyze", "Run one analysis on a dataset or a table of answers."),
    "code": ("items.answers:code", "Code open answers with a codebook, and compare the coders."),
    "report": ("report:report", "Write a dataset's findings as one HTML page."),
    "audit": ("audit:audit", "Judge the reliability and validity of a model's answers."),
    "items": ("items:items", "Write, adapt, code and check questionnaire items."),
    "release": ("release:release", "Turn a dataset into one to publish."),
    "verify": (
        "release:verify",
        "Check that a release or a dataset has all its files, and no others.",
    ),
    "merge": ("release:merge", "Join datasets: shards, models, waves or humans."),
}


@click.group(
    cls=LazyGroup, table=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__)
def panelist() -> None:
    """Give questionnaires to LLM personas, and learn how far to trust the answers."""


def main(args: list[str] | None = None) -> None:
    # Otherwise Python searches the libraries' objects for cycles as it exits.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Output sent to a file would otherwise take a code page, which has no α.
        sys.stdout.reconfigure(encoding="utf-8")
    token = rewording.set(str)  # Each command sets its own.
    try:
        with rare_collections():
            panelist(args, prog_name="panelist")
    except (PanelistError, OSError) as error:
        click.echo(rewording.get()(f"Error: {error}"), err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        rewording.reset(token)
