"""The share of a total's variance that each part of a study's design accounts for."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from panelist.analysis.samples.source import Sample, Source, unpooled
from panelist.analysis.samples.units import level_codes
from panelist.dataset.dataset import Dataset
from panelist.dataset.schema import RESPONDENT
from panelist.errors import EstimationError, listed
from panelist.stats.inference.variance_shares import variance_shares


def conditions(source: Source, design: pl.DataFrame) -> list[str]:
    """The design's columns that say what a persona was asked: factors, variant and model."""
    source = unpooled(source)
    declared = source.manifest.conditions if isinstance(source, Dataset) else source.factors
    # A table's column that has one of a dataset's own names gets a prefix.
    known = {name.casefold(): name for name in design.columns}
    factors = [known.get(f"source_{f}".casefold()) or known.get(f.casefold()) for f in declared]
    return [n for n in dict.fromkeys([*factors, "variant", "model"]) if n and n in design]


def variance_sources(
    parts: Sequence[Sample], subscale: str, asked: Sequence[str]
) -> tuple[dict[str, float] | None, list[str]]:
    """The shares by source over samples that differ only in their variant, and warnings."""
    totals = np.concatenate([sample.totals(subscale) for sample in parts])
    known = ~np.isnan(totals)
    design = pl.concat([sample.design for sample in parts]).filter(known)
    factors = {name: level_codes(design[name]) for name in asked if design[name].n_unique() > 1}
    try:
        found = variance_shares(totals[known], level_codes(design["persona_id"]), factors)
    except EstimationError as error:
        return None, [str(error)]
    if found.persona is None and not factors:
        return None, ["There are no variance shares, as each persona answered only once."]
    shares = {"persona": found.persona} | {
        f"{name} (factor)" if name in ("persona", "interactions", "resampling") else name: share
        for name, share in found.factors.items()
    }
    shares |= {"interactions": found.interactions, "resampling": found.resampling}
    notes = []
    if found.remainder is not None:
        mixed = f"{'persona' if found.persona is None else 'interactions'} and resampling"
        shares[mixed] = found.remainder
        notes.append(f"No prompt was repeated, so the variance shares of {mixed} are one figure.")
    elif hidden := _undeclared(design, asked):
        notes.append(
            f"What differs by {listed(hidden)} counts as resampling in the variance shares. Name "
            "the columns that are conditions with `Survey(..., factors=)`."
        )
    if not found.balanced:
        notes.append(
            f"The factors are not evenly crossed, so variance that two share goes to the earlier "
            f"of: {listed(factors)}."
        )
    return {name: share for name, share in shares.items() if share is not None}, notes


def _undeclared(design: pl.DataFrame, asked: Sequence[str]) -> list[str]:
    """Columns that look like conditions, as they differ among what would pass for repeats."""
    keys = ["persona_id", *asked]
    cells = design.select(keys).n_unique()
    return [
        name
        for name in design.columns
        if name not in (*RESPONDENT, *asked)
        and 1 < design[name].n_unique() <= design.height / 2
        and design.select(*keys, name).n_unique() > cells
    ]
