"""`panelist analyze KIND`: one module per family of analyses."""

import click

from panelist.cli.lazy import LazyGroup

KINDS: dict[str, tuple[str, str]] = {}


@click.group(cls=LazyGroup, table=KINDS)
def analyze() -> None:
    """Run one analysis. SOURCE is a dataset or a plain table of answers."""
