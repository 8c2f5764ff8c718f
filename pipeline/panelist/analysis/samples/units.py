"""Labels for the rows that share a persona or a level."""

import polars as pl

from panelist.stats.arrays import Ints

MIN_UNITS = 10


def level_codes(values: pl.Series) -> Ints:
    return values.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
