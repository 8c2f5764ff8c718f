"""Whether the arms of a between-subjects factor have like personas, and lost like shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.result import Result, Results, tables_of
from panelist.analysis.samples.columns import numeric_columns
from panelist.dataset.dataset import Dataset
from panelist.dataset.schema import NO_ANSWER, NOT_SHOWN
from panelist.dataset.views import identifier

_MOST_ATTRIBUTES = 30


@dataclass(frozen=True)
class Arm:
    level: Any
    personas: int
    answers: int
    share_lost: float | None


@dataclass(frozen=True)
class Imbalance:
    """An arm's mean of an attribute, or share of a category, beside that of all the other arms.

    `difference` is in SDs of all personas. Under plain random assignment it is within ± `chance`
    in 95% of studies.
    """

    attribute: str
    level: Any
    mean: float
    others: float
    difference: float
    chance: float


@dataclass(frozen=True, kw_only=True)
class Balance(Result):
    factor: str
    arms: tuple[Arm, ...]
    attributes: tuple[Imbalance, ...]

    def summary(self) -> str:
        sizes = ", ".join(f"{arm.personas:,} to {arm.level}" for arm in self.arms)
        return f"For {self.factor}, {self.n:,} personas were assigned: {sizes}."

    def tables(self) -> dict[str, pl.DataFrame]:
        parts: dict[str, Sequence[Arm | Imbalance]] = {
            "Personas and loss by arm": self.arms,
            "Balance of attributes": self.attributes,
        }
        rows = {
            title: [vars(row) | {"level": str(row.level)} for row in own]
            for title, own in parts.items()
        }
        return tables_of(rows, factor=self.factor)


def balance(dataset: Dataset) -> Results[Balance]:
    """One result for each factor that a study names under `between`.

    There is no test: whatever differs between randomised arms differs by chance (Senn, 1994).
    """
    manifest = dataset.manifest
    factors = dict.fromkeys(
        name
        for origin in manifest.origins().values()
        for name in (origin.study or {}).get("between", {}).get("factors", ())
    )
    if not factors:
        return Results([])
    attributes = list(manifest.attributes)[:_MOST_ATTRIBUTES]
    columns = ", ".join(map(identifier, ["persona_id", *factors, *attributes]))
    people = dataset.sql(
        f'SELECT {columns}, count(*) FILTER (status <> ?) AS " asked", '
        "count(*) FILTER (status NOT IN ('ok', ?, ?)) AS \" lost\" "
        "FROM answers WHERE attempt IS NOT NULL GROUP BY ALL",
        [NOT_SHOWN, NOT_SHOWN, NO_ANSWER],
    )
    return Results(_balance(people.drop_nulls(name), name, attributes) for name in factors)


def _balance(people: pl.DataFrame, factor: str, attributes: Sequence[str]) -> Balance:
    counts = people.group_by(factor).agg(pl.len().alias(" n"), pl.sum(" asked", " lost"))
    arms = [
        Arm(level, n, asked, lost / asked if asked else None)
        for level, n, asked, lost in counts.sort(factor).iter_rows()
    ]
    # Of two arms, the first tells nothing that the second does not.
    members = {a.level: (people[factor] == a.level).to_numpy() for a in arms[len(arms) <= 2 :]}
    found = []
    for name, values in chain(*(numeric_columns(people[name]).items() for name in attributes)):
        known = ~np.isnan(values)
        for level, is_member in members.items():
            own, others = values[known & is_member], values[known & ~is_member]
            if len(own) and len(others) and (spread := values[known].std(ddof=1)):
                gap = (own.mean() - others.mean()) / spread
                chance = 1.96 * np.sqrt(1 / len(own) + 1 / len(others))
                found.append(Imbalance(name, level, own.mean(), others.mean(), gap, chance))
    return Balance(n=people.height, factor=factor, arms=tuple(arms), attributes=tuple(found))
