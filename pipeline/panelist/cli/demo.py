"""`demo`."""

from pathlib import Path

import click

from panelist.cli.output import say, show_table
from panelist.cli.report import write_report
from panelist.cli.study import run_study
from panelist.dataset.dataset import Dataset


@click.command()
@click.option("--out", type=click.Path(path_type=Path), default="data/demo", show_default=True)
def demo(out: Path) -> None:
    """Run a whole small study on the embedded model, and report it. It needs no key."""
    say(
        "A small model answers on this machine. That takes about a minute on two cores, and a "
        "download of 700 MB the first time.",
        err=True,
    )
    dataset = Dataset(run_study("demo", out))
    means = dataset.sql(
        "PIVOT scores ON subscale USING avg(total) GROUP BY valence ORDER BY valence"
    )
    show_table(means, "Mean total by valence")
    say()
    write_report(dataset)
