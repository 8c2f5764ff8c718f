"""One item's figures in one group, by its type. `given` are the answers, each with its `weight`."""

from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.descriptive.items.results import (
    FIGURES,
    AllocationDescription,
    ItemDescription,
    NumberDescription,
    RankingDescription,
    SharesDescription,
    TextDescription,
)
from panelist.analysis.experiments.sources.outcome import amount_of, place_of
from panelist.analysis.polls.shares import PersonaShares
from panelist.importing.open_answers import REMOVED
from panelist.questionnaire.instrument import Item
from panelist.stats.descriptive.distribution import Distribution, distribution


def described(
    item: Item,
    options: dict[int, str],
    given: pl.DataFrame,
    shares: PersonaShares | None,
    /,
    **shared: Any,
) -> ItemDescription:
    weights = given["weight"].to_numpy() if "weight" in given else None

    def of(value: pl.Expr) -> Distribution:
        return distribution(given.select(value.cast(pl.Float64)).to_series().to_numpy(), weights)

    def means(values: list[pl.Expr]) -> Any:
        return np.array([of(value).mean for value in values], float)

    if item.type == "number":
        numbers = of(pl.col("answer_number"))
        return NumberDescription(**{name: getattr(numbers, name) for name in FIGURES}, **shared)
    if item.type == "text":
        text = pl.when(pl.col("answer_text") != REMOVED).then("answer_text")
        words = text.str.to_lowercase().str.extract_all(r"\S+")
        distinct = given.select(words.list.join(" ").drop_nulls().n_unique()).item()
        median = of(words.list.len()).median
        return TextDescription(distinct=distinct, median_words=median, **shared)
    shared |= {"codes": tuple(options), "labels": tuple(options.values())}
    if item.type == "allocation":
        amounts = tuple(of(amount_of(code)) for code in options)
        return AllocationDescription(total=item.total or 0, amounts=amounts, **shared)
    if item.type == "ranking":
        ranks = [place_of(code) + 1 for code in options]
        return RankingDescription(
            mean_ranks=means(ranks),
            first=means([rank.eq_missing(1) for rank in ranks]),
            ranked=means([rank.is_not_null() for rank in ranks]),
            **shared,
        )
    assert shares is not None
    found, own = shares.estimate(item.id), shares.items[item.id]
    order = [list(own.options).index(code) for code in options]
    points = np.array([code not in own.no_answer for code in own.options]) * found.shares
    has_mean = item.kind.is_scored and points.sum() > 0
    return SharesDescription(
        shares=found.shares[order],
        low=found.low[order],
        high=found.high[order],
        mean=float(np.average(list(own.options), weights=points)) if has_mean else None,
        **shared,
    )
