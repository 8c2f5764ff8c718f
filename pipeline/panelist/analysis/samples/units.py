"""Which rows are independent of each other, for every interval and standard error that asks.

Repeats of one prompt are not different people, and nor is one persona in several cells.
"""

import numpy as np
import polars as pl

from panelist.analysis.samples.source import Sample
from panelist.stats.arrays import Ints

# With fewer personas a claim about personas is unstable, and they are better seen as fixed cells.
MANY_PERSONAS = 30
MIN_UNITS = 10
_ENOUGH_UNITS = 40


def level_codes(values: pl.Series) -> Ints:
    return values.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()


def persona_clusters(design: pl.DataFrame) -> Ints | None:
    """A label for each persona, where they are numerous and some have several rows."""
    labels = np.unique(level_codes(design["persona_id"]), return_inverse=True)[1]
    return labels if MANY_PERSONAS <= labels.max(initial=0) + 1 < len(labels) else None


def prompts(sample: Sample) -> Ints:
    """A label for each persona in each cell. Rows with one label are repeats of one prompt."""
    pairs = level_codes(sample.design["persona_id"]) * (sample.cells.max() + 1) + sample.cells
    return np.unique(pairs, return_inverse=True)[1]


def units(sample: Sample) -> Ints:
    """A label for each independent unit: the personas if they are many, else the prompts."""
    personas = persona_clusters(sample.design)
    return prompts(sample) if personas is None else personas


def clustering(labels: Ints, what: str) -> tuple[Ints | None, list[str]]:
    """The labels to cluster on, or None if rows are independent or units too few, and a note."""
    count = len(np.unique(labels))
    if count == len(labels):
        return None, []
    if count < MIN_UNITS:
        return None, [row_level(labels, what)]
    if count < _ENOUGH_UNITS:
        return labels, [f"{what} rest on only {count} personas and cells, and overstate certainty."]
    return labels, []


def unit_name(sample: Sample, clusters: Ints | None, *, plural: bool = False) -> str:
    """What `clustering` made of the sample's `units`."""
    s = "s" * plural
    if clusters is None:
        return f"row{s}"
    whole = units(sample).max() + 1 == sample.design["persona_id"].n_unique()
    return f"persona{s}" if whole else f"persona{s} and cell{s}"


def row_level(labels: Ints, what: str) -> str:
    return (
        f"{what} are row-level: the rows are repeats of {len(np.unique(labels)):,} prompts, not "
        "different people."
    )
