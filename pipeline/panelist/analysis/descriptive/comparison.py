"""The result of `compare`."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from panelist.analysis.descriptive.conclusion import KRUSKAL_WALLIS
from panelist.analysis.descriptive.factor_design import Unit
from panelist.analysis.result import Result, tables_of, with_interval
from panelist.errors import listed
from panelist.stats.inference.design_tests import Scope
from panelist.stats.inference.multiplicity import Correction


@dataclass(frozen=True)
class LevelSummary:
    """The totals at one level.

    `incomplete` counts the respondents who have no total, and `lost` is the share of answers that
    are missing.
    """

    level: Any
    n: int
    incomplete: int
    mean: float | None
    sd: float | None
    median: float | None
    mean_rank: float | None = None
    lost: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Pair:
    """The comparison of two levels. Each difference is positive where `first` is the higher.

    `difference` is that between the mean totals, with its 95% interval from `low` to `high`.
    `bounds` are the least and the most that it could be, whatever the lost answers were. Where the
    test is of ranks, `rank_difference` is what it tests: the difference in mean percentile rank.
    `p_adjusted` is corrected for the pairs of this test. The effect sizes `cohens_d` and
    `cliffs_delta`, and Dunn's `z`, are on the scale of single respondents.
    """

    first: Any
    second: Any
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    cohens_d: float | None = None
    rank_difference: float | None = None
    p: float | None = None
    p_adjusted: float | None = None
    bounds: tuple[float, float] | None = None
    z: float
    cliffs_delta: float

    @property
    def tested_difference(self) -> float:
        return (self.difference or 0) if self.rank_difference is None else self.rank_difference

    @property
    def higher(self) -> Any:
        """The level that is the higher in what was tested."""
        return self.first if self.tested_difference > 0 else self.second

    @property
    def means_agree(self) -> bool:
        """Whether the interval of the means lies wholly on the side of what was tested."""
        ends = self.low, self.high
        return all(end is not None and end * self.tested_difference > 0 for end in ends)

    def summary(self) -> str:
        ends = None if self.low is None or self.high is None else (self.low, self.high)
        size = "" if self.cohens_d is None else f", d = {self.cohens_d:.2f}"
        points = with_interval(self.difference, ends)
        return f"{self.first} minus {self.second} is {points} points{size}"


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    """The test of whether one subscale's totals differ between the levels, in one group.

    Read `p_adjusted`, which is corrected for all the tests in the results. `test` names the test,
    whose own figures are `statistic`, `test_df` and `p`, and `tested` says whether it is of means
    or of ranks. `scope` says whether the claim is about "personas" like these, or about these
    "prompts" alone. `n` counts personas or rows, as `unit` says, and `rows` counts the totals. `H`,
    `df` and the effect sizes `epsilon_squared` and `eta_squared` are from the Kruskal-Wallis test
    of all rows. `loss_p` tests whether the levels lost different shares of their answers. `levels`
    describes each level, and `pairs` compares each two.
    """

    subscale: str
    factor: str
    unit: Unit
    scope: Scope
    rows: int
    correction: Correction
    test: str | None = None
    tested: Literal["means", "ranks"] | None = None
    statistic: float | None = None
    test_df: tuple[float, ...] = ()
    p: float | None = None
    p_adjusted: float | None = None
    H: float | None = None
    df: int | None = None
    epsilon_squared: float | None = None
    eta_squared: float | None = None
    loss_p: float | None = None
    levels: tuple[LevelSummary, ...] = ()
    pairs: tuple[Pair, ...] = ()

    @property
    def largest(self) -> Pair:
        return max(self.pairs, key=lambda pair: abs(pair.tested_difference))

    @property
    def lost_levels(self) -> list[Any]:
        """The levels that were asked, and in which nobody has a total."""
        return [level.level for level in self.levels if level.incomplete and not level.n]

    def summary(self) -> str:
        lost = listed(map(str, self.lost_levels))
        if self.test is None:
            cause = f": nobody has a total in {lost}" if self.lost_levels else ""
            return f"No test of {self.subscale} by {self.factor} is possible{cause}."
        about = (
            f"over {self.n:,} personas" if self.scope == "personas" else "for these prompts only"
        )
        about += f", without {lost}" if self.lost_levels else ""
        verdict = "not established, as answers were lost"
        if self.p is not None:
            verdict = f"adjusted p {p_text(self.p_adjusted)}"
        lead = "Largest difference: " if len(self.pairs) > 1 else ""
        if self.tested == "ranks":
            lead = f"{lead}{self._in_ranks()}. In means, which p does not test, "
        return (
            f"{self.subscale} by {self.factor}, {about} ({self.test}): {verdict}. "
            f"{lead}{self.largest.summary()}. "
            f"Row-level H({self.df}) = {self.H:.3f}, ε² = {self.epsilon_squared:.3f}."
        )

    def _in_ranks(self) -> str:
        pair = self.largest
        # Cliff's δ matches the test only where that is of two independent groups of rows.
        own = self.test == KRUSKAL_WALLIS and len(self.pairs) == 1
        return (
            f"{pair.first} ranks {abs(pair.tested_difference):.1f} percentile points "
            f"{'below' if pair.tested_difference < 0 else 'above'} {pair.second}"
            + (f", Cliff's δ = {pair.cliffs_delta:.2f}" if own else "")
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        tests = ("scope", "test", "tested", "unit", "n", "statistic", "p", "p_adjusted", "loss_p")
        row_level = ("rows", "H", "df", "epsilon_squared")
        rows = {
            "Tests": [{key: getattr(self, key) for key in tests}],
            "Kruskal-Wallis tests": [{key: getattr(self, key) for key in row_level}],
            "Levels": [vars(level) for level in self.levels],
            "Pairs": [_flat(pair) for pair in self.pairs],
        }
        return tables_of(rows, subscale=self.subscale)


def _flat(pair: Pair) -> dict[str, Any]:
    row = {key: value for key, value in vars(pair).items() if key != "bounds"}
    return row | dict(zip(("bound_low", "bound_high"), pair.bounds or (), strict=False))


def p_text(p: float | None) -> str:
    return "< .001" if p is not None and p < 0.001 else f"= {p:.3f}".replace("0.", ".")
