"""What `fidelity` finds for one subscale, in words and in tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from panelist.analysis.humans import equivalence
from panelist.analysis.humans.measures import (
    Measure,
)
from panelist.analysis.result import Result, labelled, with_interval
from panelist.design.personas.weighting import WeightSummary
from panelist.stats.arrays import Floats
from panelist.stats.descriptive.distribution import Distribution
from panelist.stats.factor.confirmatory.comparison.invariance import InvarianceStep

OF_TOTALS = {
    "standardized_difference": "mean",
    "variance_ratio": "variance",
    "wasserstein": "distribution",
}
_FIGURES = ("synthetic", "human", "value", "low", "high")
_BENCHMARKS = ("ceiling", "ceiling_low", "ceiling_high", "floor")


@dataclass(frozen=True, kw_only=True)
class Fidelity(Result):
    """How close one subscale in one group comes to the people of `human_group`.

    Those are all the people if `human_group` is empty. `n` respondents and `human_n` people have a
    total. `measures` has each of this subscale's comparisons by name, and the four of its totals
    are also fields, such as `variance_ratio`. `instrument_measures`, the memberships and the
    correlations cover all the `items`, and so are the same for each of the group's `subscales`.

    `invariance` is the strictest level that holds. It is "none" where the two sides share no factor
    model, and None where it could not be tested. `variance_shares` says where the variance of the
    model's totals comes from, over all its variants. `resampled` says what the intervals counted as
    independent on the model's side.
    """

    subscale: str
    subscales: tuple[str, ...]
    human_n: int
    human_group: dict[str, Any]
    mean_difference: float | None
    standardized_difference: float | None
    variance_ratio: float | None
    wasserstein: float | None
    measures: dict[str, Measure]
    instrument_measures: dict[str, Measure]
    variance_shares: dict[str, float] | None
    totals: Distribution
    human_totals: Distribution
    items: tuple[str, ...]
    resampled: str | None = None
    weighting: WeightSummary | None = None
    invariance: str | None = None
    invariance_ceiling: str | None = None
    invariance_floor: str | None = None
    invariance_steps: tuple[InvarianceStep, ...] = ()
    membership: dict[str, int | None] | None = None
    human_membership: dict[str, int | None] | None = None
    correlations: Floats | None = field(default=None, repr=False)
    human_correlations: Floats | None = field(default=None, repr=False)

    def summary(self) -> str:
        sizes = f"{self.n:,} synthetic and {self.human_n:,} human totals"
        if (gap := self.mean_difference) is None:
            return f"{self.subscale} cannot be compared with humans ({sizes})."
        ours = "weighted synthetic" if self.weighting else "synthetic"
        text = (
            f"The {ours} {self.subscale} mean is {abs(gap):.2f} points "
            f"{'below' if gap < 0 else 'above'} the humans'"
        )
        if self.variance_ratio is not None:
            text += f", with {self._worded('variance_ratio')} times their variance"
        unit = f"; 95% intervals over {self.resampled}" if self.resampled else ""
        text += f" ({sizes}{unit}). "
        text += f"The distributions are {self._worded('wasserstein')} points apart"
        if (ceiling := self.measures["wasserstein"].ceiling) is not None:
            text += f"; two halves of the humans, {ceiling:.2f}"
        return f"{text}.{self._equivalence()}"

    def _equivalence(self) -> str:
        """A sentence on the mean, the variance and the distribution, where they were tested."""
        margin = self.measures["standardized_difference"].margin
        outcomes = (f"{word} {self.measures[name].outcome}" for name, word in OF_TOTALS.items())
        if not margin:
            return ""
        cause = f" {equivalence.LOSS}" * self.open_for_loss()
        return f" At a margin of {margin[1]:g} SD: {', '.join(outcomes)}.{cause}"

    def open_for_loss(self) -> bool:
        """Whether missing answers are why some measure of totals is not established."""
        return any(equivalence.LOSS in (self.measures[name].reason or "") for name in OF_TOTALS)

    def _worded(self, name: str) -> str:
        return with_interval(self.measures[name].value, self.measures[name].interval)

    def tables(self) -> dict[str, pl.DataFrame]:
        """What the subscales have in common comes with the first alone, so that tables stack."""
        own = partial(labelled, subscale=self.subscale)
        found = own({"Subscales against humans": _table(self.measures)})
        if self.subscale == self.subscales[0]:
            found["All items against humans"] = _table(self.instrument_measures).drop("low", "high")
        if self.invariance or self.invariance_ceiling:
            levels = [(self.invariance, self.invariance_ceiling, self.invariance_floor)]
            schema = dict.fromkeys(("holds", "ceiling", "floor"), pl.String)
            found |= own({"Invariance with humans": pl.DataFrame(levels, schema, orient="row")})
        if self.variance_shares:
            found |= own({"Shares of the synthetic variance": pl.DataFrame([self.variance_shares])})
        return found


def _table(measures: Mapping[str, Measure]) -> pl.DataFrame:
    rows = [
        (
            name,
            m.synthetic,
            m.human,
            m.value,
            *(m.interval or (None, None)),
            m.ceiling,
            *(m.ceiling_range or (None, None)),
            m.floor,
        )
        for name, m in measures.items()
    ]
    schema = {"measure": pl.String} | dict.fromkeys(_FIGURES + _BENCHMARKS, pl.Float64)
    every = measures.values()
    margins = [m.margin and "{:.2f} to {:.2f}".format(*m.margin) for m in every]
    return pl.DataFrame(rows, schema, orient="row").with_columns(
        margin=pl.Series(margins, dtype=pl.String),
        like_humans=pl.Series([m.like_humans for m in every], dtype=pl.Boolean),
        outcome=pl.Series([m.outcome for m in every], dtype=pl.String),
    )
