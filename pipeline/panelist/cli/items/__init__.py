"""`panelist items`: the item lab."""

import click

from panelist.cli.lazy import LazyGroup

COMMANDS = {
    "generate": ("items.write:generate", "Have models write survey items for concepts."),
    "adapt": ("items.write:adapt", "Reword or translate an instrument, or write a new test."),
    "export": ("items.write:export", "Save chosen items as an instrument or a fine-tuning file."),
    "code": ("items.write:code", "Code items' characteristics, and compare them by condition."),
    "check": ("items.check:check", "Screen items by their wording, before anyone answers."),
    "train": ("items.check:train", "Train a predictor of alpha, or of any outcome of a scale."),
}


@click.group(cls=LazyGroup, table=COMMANDS)
def items() -> None:
    """Write, adapt, code and check questionnaire items."""
