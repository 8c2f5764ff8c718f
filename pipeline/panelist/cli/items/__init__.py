"""`panelist items`: the item lab."""

import click

from panelist.cli.lazy import LazyGroup

COMMANDS = {
    "check": ("items.check:check", "Screen items by their wording, before anyone answers."),
    "train": ("items.check:train", "Train a predictor of alpha, or of any outcome of a scale."),
}


@click.group(cls=LazyGroup, table=COMMANDS)
def items() -> None:
    """Write, adapt, code and check questionnaire items."""
