"""The data behind a browser of texts: its menus, and as many texts as the page can hold."""

from typing import Any

import polars as pl

from panelist.importing.answers import HUMAN
from panelist.reporting.phrases import clipped
from panelist.reporting.public import PublicDataset

BUDGET = 3_000_000  # bytes of the page
LONGEST = 1_000
MOST_LEVELS = 500
_ESCAPED = r'[<"\\\x00-\x1f]'  # up to 6 bytes each in JSON


def facet(name: str, values: pl.Series) -> tuple[dict[str, Any], pl.Series]:
    """A menu, and each value's place in it."""
    levels = values.unique().sort(nulls_last=True)
    labels = ["not given" if level is None else clipped(level, 80) for level in levels]
    places = (values.rank("dense") - 1).fill_null(len(levels) - 1)
    return {"name": name, "levels": labels}, places


def cut(texts: pl.Series, most: int) -> pl.Series:
    return (texts.str.head(most) + "…").zip_with(texts.str.len_chars() > most, texts)


def personas(dataset: PublicDataset, people: pl.DataFrame, menus: list[str]) -> pl.Series:
    """A short description of each respondent's persona. Pages are passed on, so people get none."""
    names = [name for name in dataset.attributes if name not in menus][:4]
    if dataset.manifest.respondents != "model" or not names or HUMAN in people["model"]:
        return pl.repeat("", people.height, eager=True)
    parts = [cut(people[name].cast(pl.String), 100) for name in names]
    return pl.select(pl.concat_str(parts, separator=", ", ignore_nulls=True)).to_series()


def within_budget(rows: pl.DataFrame, facets: int, budget: int) -> pl.DataFrame:
    """The first rows that fit the budget. A text or a stratum costs only when first used."""

    def cost(name: str) -> pl.Expr:
        column = pl.col(name)
        size = column.str.len_bytes() + 5 * column.str.count_matches(_ESCAPED) + 3
        return size.cast(pl.Int64) * column.is_first_distinct()

    stratum = (pl.col("turn") == 0).cast(pl.Int64) * (4 * facets + 8)
    return rows.filter((cost("text") + cost("persona") + stratum + 20).cum_sum() <= budget)


def packed(rows: pl.DataFrame, keys: list[str]) -> dict[str, Any]:
    strata = rows.select(*keys, "total").unique().sort(keys).with_row_index("stratum")
    rows = rows.join(strata, keys, maintain_order="left")
    return {
        "strata": strata.drop("stratum").rows(),
        "texts": rows["text"].unique().sort().to_list(),
        "personas": rows["persona"].unique().sort().to_list(),
        "rows": rows.select("stratum", pl.col("text", "persona").rank("dense") - 1).rows(),
    }
