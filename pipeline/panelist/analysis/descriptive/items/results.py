"""What `describe` gives for an item of each type."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from panelist.analysis.result import Result
from panelist.files.text import after_stem, clipped
from panelist.stats.arrays import Floats
from panelist.stats.descriptive.distribution import Distribution

FIGURES = ("mean", "sd", "min", "q1", "median", "q3", "max")


@dataclass(frozen=True, kw_only=True)
class ItemDescription(Result):
    """The answers to one question in one group.

    `n` respondents answered it, the flow left it `not_shown` for others, and the answers of the
    rest are `lost`. `no_answer` of the `n` chose an option such as "Don't know". Each type of item
    adds figures of its own, such as `shares` for a choice or `mean` for a number. With weights
    there is an `effective_n`, all figures but these counts are weighted, and answers with the
    weight 0 count nowhere. `human` has the same for the people, and its `group` says which of them.
    """

    item: str
    type: str
    stem: str
    text: str
    no_answer: int
    not_shown: int
    lost: int
    effective_n: float | None = None
    human: Self | None = None

    def finding(self) -> str:
        """The main figure in a few words. Somebody has answered."""
        raise NotImplementedError

    def _figures(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        """A table's title, the columns that name its rows, and its figures."""
        raise NotImplementedError

    @property
    def wording(self) -> str:
        return " ".join(f"{self.stem} {self.text}".split())

    def summary(self) -> str:
        short = after_stem(self.stem, self.text, 100) if self.stem else clipped(self.text, 70)
        name = self.item + (f" ('{short}')" if short else "")
        if not self.n:
            return f"Nobody {'answered' if self.lost else 'was shown'} {name}."
        sides = (one for one in (self, self.human) if one and one.n)
        found = "; for humans, ".join(f"{one.finding()} (n = {one.n:,})" for one in sides)
        return f"{name}: {found}."

    def tables(self) -> dict[str, pl.DataFrame]:
        counts = {name: getattr(self, name) for name in ("n", "no_answer", "not_shown", "lost")}
        title, rows, figures = self._figures()
        if self.effective_n is not None:
            counts["effective_n"] = self.effective_n
        if self.human:
            counts["human_n"] = self.human.n
            theirs = self.human._figures()[2]
            figures |= {f"human_{name}": theirs[name] for name in theirs if name in _COMPARED}
        wording = after_stem(self.stem, self.text, 200)
        head = {"item": self.item, "type": self.type}
        numbers = {name: np.array(own, float).reshape(-1) for name, own in figures.items()}
        return {
            "Items": pl.DataFrame([head | counts | {"wording": wording}]),
            title: pl.DataFrame({"item": self.item} | rows | numbers),
        }


_COMPARED = ("share", "mean", "sd", "median", "mean_rank", "first", "median_words")


@dataclass(frozen=True, kw_only=True)
class OptionsDescription(ItemDescription):
    """Its lists follow `codes`."""

    codes: tuple[int, ...]
    labels: tuple[str, ...]

    @property
    def options(self) -> list[str]:
        """Each option's label, or its code where it has none."""
        return [label or str(code) for code, label in zip(self.codes, self.labels, strict=True)]

    def _rows(self) -> dict[str, Any]:
        return {"code": self.codes, "label": self.labels}

    def _leading(self, values: Floats) -> tuple[str, float]:
        """The option with the highest value, or those that tie for it, and that value."""
        top = float(np.nanmax(values))
        tied = [f"'{clipped(self.options[at], 50)}'" for at in np.flatnonzero(values > top - 1e-9)]
        return " and ".join(tied) if len(tied) < 3 else f"{len(tied)} options", top


@dataclass(frozen=True, kw_only=True)
class SharesDescription(OptionsDescription):
    """A choice, a multi or a single rating. `shares`, `low` and `high` are those of `topline`.

    A rating's `mean` is of its codes as answered, without `no_answer`. `distance` is the total
    variation from the humans' shares; for a multi, the mean gap of an option. `noise` is the
    distance to expect between two samples of such humans, of these two sizes.
    """

    shares: Floats
    low: Floats
    high: Floats
    mean: float | None = None
    distance: float | None = None
    noise: float | None = None

    def finding(self) -> str:
        option, share = self._leading(self.shares)
        mean = "" if self.mean is None else f", and the mean is {self.mean:.2f}"
        return f"the largest share is {share:.0%}, for {option}{mean}"

    def _figures(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        return "Shares", self._rows(), {"share": self.shares}


@dataclass(frozen=True, kw_only=True)
class NumberDescription(ItemDescription):
    mean: float | None
    sd: float | None
    min: float | None
    q1: float | None
    median: float | None
    q3: float | None
    max: float | None

    def finding(self) -> str:
        if self.mean is None or self.median is None:
            return "the numbers are left out, as they may identify people"
        return f"the mean is {self.mean:,.2f} and the median {self.median:,.10g}"

    def _figures(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        return "Numbers", {}, {name: getattr(self, name) for name in FIGURES}


@dataclass(frozen=True, kw_only=True)
class AllocationDescription(OptionsDescription):
    """Each of the `amounts` is among those who were shown its option."""

    total: float
    amounts: tuple[Distribution, ...]

    def finding(self) -> str:
        option, mean = self._leading(np.array([one.mean for one in self.amounts], float))
        return f"{option} got most, with a mean of {mean:,.1f} of {self.total:,.10g}"

    def _figures(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        figures = {name: [getattr(one, name) for one in self.amounts] for name in FIGURES}
        return "Allocations", self._rows(), figures


@dataclass(frozen=True, kw_only=True)
class RankingDescription(OptionsDescription):
    """The share `ranked` gave an option a rank, and `first` gave it rank 1.

    Its mean rank is among those who gave it one.
    """

    mean_ranks: Floats
    first: Floats
    ranked: Floats

    def finding(self) -> str:
        # A mean rank would favour an option that one respondent ranked first and the rest left out.
        if (self.ranked < 1 - 1e-9).any():
            return "{} came first most often, with {:.0%}".format(*self._leading(self.first))
        option, rank = self._leading(-self.mean_ranks)
        return f"{option} had the best mean rank, {-rank:.2f}"

    def _figures(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        figures = {"mean_rank": self.mean_ranks, "first": self.first, "ranked": self.ranked}
        return "Rankings", self._rows(), figures


@dataclass(frozen=True, kw_only=True)
class TextDescription(ItemDescription):
    """`distinct` counts the different answers, whatever their letter case and spacing."""

    distinct: int
    median_words: float | None

    def finding(self) -> str:
        if self.median_words is None:
            return "the words are left out, as they may identify people"
        return (
            f"the median answer has {self.median_words:g} word{'s' * (self.median_words != 1)}, "
            f"and {self.distinct:,} {'is' if self.distinct == 1 else 'are'} distinct"
        )

    def _figures(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        return "Open answers", {"distinct": [self.distinct]}, {"median_words": self.median_words}
