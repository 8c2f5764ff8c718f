"""What a dataset's stored attempts have cost, and who served them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from panelist.dataset.calls.index import read_columns
from panelist.dataset.integrity.inventory import Inventory, Listing
from panelist.dataset.layout import Layout
from panelist.dataset.shard import Shard
from panelist.design.model import Price
from panelist.llm.prices import most_cost

_COLUMNS = [
    "respondent_id", "model", "variant", "served_model", "status", "current", "cost",
    "cost_at_risk", "input_tokens", "output_tokens",
]  # fmt: skip


@dataclass(frozen=True)
class Spend:
    """`spent` is the most that this shard has cost, open batches included; `billed` the known part.

    `cap` is how far `spent` may go. `proven` are the models and variants with a usable reply.
    """

    spent: float
    billed: float
    cap: float | None
    served: dict[str, set[str]]
    proven: set[tuple[str, str | None]]


def read_history(
    layout: Layout, shard: Shard, budget: float | None, prices: Mapping[str, Price]
) -> Spend:
    """`prices` are today's, by model. Replies bought before a price was known count at them."""
    unpriced = (
        pl.when(model=title).then(
            pl.col("input_tokens") * most_cost(price, 1, 0)
            + pl.col("output_tokens") * most_cost(price, 0, 1)
        )
        for title, price in prices.items()
    )
    most = pl.coalesce("cost", "cost_at_risk", *unpriced, 0.0)
    served: dict[str, set[str]] = defaultdict(set)
    proven: set[tuple[str, str | None]] = set()
    inventory = Inventory(layout)
    # Whose the attempts of a lost file were is not known.
    lost = sum(entry.cost for entry in (inventory.listing() or Listing()).lost.values())
    spent, billed = [lost / shard.of] * shard.of, 0.0
    for path in inventory.parts("calls"):
        calls = read_columns(path, _COLUMNS)
        current = calls.filter("current")
        for model, name in current.select("model", "served_model").drop_nulls().unique().rows():
            served[model].add(name)
        proven |= set(current.filter(status="ok").select("model", "variant").unique().rows())
        costs = calls.group_by("respondent_id").agg(pl.sum("cost"), most=most.sum())
        for who, known, at_most in costs.filter(pl.col("most") > 0).rows():
            number = shard.number_of(who or "")
            spent[number - 1] += at_most
            billed += known if number == shard.number else 0
    cap = None if budget is None else even_share(budget, spent)
    return Spend(spent[shard.number - 1], billed, cap, served, proven)


def even_share(budget: float, spent: list[float]) -> float:
    """What each shard may reach: an Nth, less its part of what others have spent beyond theirs.

    Spending up to this level does not move it, so shards that start at different times agree.
    """
    beyond = accumulate(sorted(spent, reverse=True)[:-1], initial=0.0)
    return max(0.0, min((budget - gone) / (len(spent) - n) for n, gone in enumerate(beyond)))
