"""How the characteristics differ between conditions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from panelist.errors import EstimationError
from panelist.itemlab.coding.codebook import Characteristic
from panelist.stats.inference.multiplicity import adjusted
from panelist.stats.inference.ranks import kruskal_wallis

# With fewer items in a level, or expected in a cell, the χ² approximation gives no p.
_FEWEST = 5
_TESTS = {
    "by": pl.String, "characteristic": pl.String, "n": pl.Int64, "test": pl.String,
    "statistic": pl.Float64, "df": pl.Int64, "effect": pl.Float64, "p": pl.Float64,
}  # fmt: skip


def profile(coded: pl.DataFrame, by: str, codebook: Sequence[Characteristic]) -> pl.DataFrame:
    """A column for each level: a number's mean and each code's share, among the items coded."""
    measures = [pl.len().alias("items")]
    for each in codebook:
        column, gaps = pl.col(each.name), coded[each.name].null_count()
        if gaps == coded.height:
            continue
        if each.is_number:
            measures.append(column.mean().alias(f"{each.header}: mean"))
        else:
            codes = ["yes"] if "yes" in each.values else each.values
            measures += [(column == code).mean().alias(f"{each.header}: {code}") for code in codes]
        if gaps:
            measures.append(column.count().alias(f"{each.header}: items coded"))
    levels = coded.drop_nulls(by).group_by(by, maintain_order=True).agg(measures)
    return (
        levels.drop(by)
        .cast(pl.Float64)
        .transpose(include_header=True, header_name="mean or share", column_names=levels[by])
    )


def differences(
    coded: pl.DataFrame, by: Sequence[str], codebook: Sequence[Characteristic]
) -> pl.DataFrame:
    """Item-level tests of each characteristic that varies, with Holm's correction over them all.

    A number gets Kruskal and Wallis's H and ε², as R's `kruskal.test`. A code gets Pearson's χ², as
    `chisq.test(correct = FALSE)`, and Cramér's V = √(χ² / (n (min(rows, columns) − 1))).
    """
    # An instrument's one scale or introduction is a single choice, however many items share it.
    whole = coded.filter(pl.col("technique").is_null()).group_by("instrument")
    spread = whole.agg(pl.col(each.name).n_unique() for each in codebook)
    shared = [
        c for c in codebook if (c.of_scale or "introduction" in c.name) and 1 in spread[c.name]
    ]
    rows = []
    for factor in by:
        for each in (each for each in codebook if each not in shared):
            pairs = coded.select(level=factor, value=each.name).drop_nulls()
            if min(pairs["level"].n_unique(), pairs["value"].n_unique()) < 2:
                continue
            try:
                found = _ranks(pairs) if each.is_number else _counts(pairs)
            except EstimationError:
                continue
            rows.append((factor, each.header, pairs.height, *found))
    tests = pl.DataFrame(rows, _TESTS, orient="row")
    return tests.with_columns(p_holm=pl.Series(adjusted(list(tests["p"])), dtype=pl.Float64))


def _ranks(pairs: pl.DataFrame) -> tuple[Any, ...]:
    groups = [part["value"].cast(pl.Float64).to_numpy() for part in pairs.partition_by("level")]
    found = kruskal_wallis(groups)
    enough = min(map(len, groups)) >= _FEWEST
    return "H, ε²", found.H, found.df, found.epsilon_squared, found.p if enough else None


def _counts(pairs: pl.DataFrame) -> tuple[Any, ...]:
    from scipy.stats.contingency import chi2_contingency, crosstab

    counts = crosstab(*(column.rank("dense").to_numpy() for column in pairs)).count
    statistic, p, df, expected = chi2_contingency(counts, correction=False)
    # Cochran's rule.
    enough = expected.min() >= 1 and np.mean(expected < _FEWEST) <= 0.2
    effect = np.sqrt(statistic / (pairs.height * (min(counts.shape) - 1)))
    return "χ², V", float(statistic), int(df), float(effect), float(p) if enough else None
