"""What several analyses must say about a sample, worded once."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from panelist.analysis.samples.source import Sample
from panelist.stats.descriptive.totals import LEAST_ANSWERED


def incomplete(sample: Sample, subscale: str) -> list[str]:
    """Warnings where totals are prorated, and where respondents have none."""
    partial = ~sample.complete(subscale)
    if not partial.any():
        return []
    totalled = ~np.isnan(sample.totals(subscale))
    lost = sample.lost()[: sample.n, sample.subscales[subscale]].any(axis=1)
    of = "" if subscale == "total" else f" of {subscale}"
    skipped = f"were not shown items{of} or chose no scored option, which is not loss, and have"
    marks = {
        f"miss an item{of}, and have a total prorated from the rest": lost & totalled,
        f"answered under {LEAST_ANSWERED:.0%} of the items{of}, and so have no total": lost
        & ~totalled,
        f"{skipped} a total prorated from the rest": partial & ~lost & totalled,
        f"{skipped} too few scores for a total": partial & ~lost & ~totalled,
    }
    counts = {what: int(who.sum()) for what, who in marks.items()}
    return [f"{n:,} of {sample.n:,} respondents {what}." for what, n in counts.items() if n]


def total_name(subscale: str) -> str:
    """An undivided instrument's one scale is itself called "total"."""
    return "total" if subscale == "total" else f"{subscale} total"


def pooled_cells(sample: Sample, what: str) -> list[str]:
    """A warning where items can correlate through the cells' means. `what` is a plural."""
    cells = len(np.unique(sample.cells))
    text = (
        f"{cells:,} cells of the design are pooled, so {what} also reflect differences between "
        "the cells' means."
    )
    return [text] if cells > 1 else []


def repeated_personas(parts: Sequence[Sample], what: str) -> list[str]:
    """A warning where rows are not different people. `what` is a plural."""
    personas = pl.concat([sample.design["persona_id"] for sample in parts])
    count = personas.n_unique()
    text = (
        f"The {len(personas):,} rows come from {count:,} persona{'s' * (count > 1)}. {what} are "
        "row-level: they take each reply for a separate respondent."
    )
    return [text] if count < len(personas) else []
