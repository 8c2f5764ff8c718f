"""What the item check finds, and how it is put into words and tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.analysis.result import Result
from panelist.itemlab.prediction.predictor import LEVEL


@dataclass(frozen=True)
class ItemCheck:
    """One item, with its `mean_similarity` to the other items of its subscale.

    `dimension` is the group into which its wording falls, and `position` is its row in the matrix
    of similarities.
    """

    id: str
    text: str
    reverse: bool
    mean_similarity: float | None
    """To the other items of its subscale."""
    dimension: int | None
    position: int = field(repr=False)
    """Its row in the similarity matrix."""


@dataclass(frozen=True)
class Redundant:
    """An `item` that nearly `repeats` an earlier one, with the `similarity` of the two."""

    item: str
    repeats: str
    """The earlier item, of any subscale, that is most like it."""
    similarity: float


@dataclass(frozen=True)
class Misplaced:
    """An `item` whose wording is `closer_to` another subscale than to its own.

    `similarity` is its mean similarity to that subscale's items, and `own_similarity` to its own.
    """

    item: str
    closer_to: str
    similarity: float
    own_similarity: float


@dataclass(frozen=True)
class Prediction:
    """The `value` that your own predictor expects for its `outcome`, with a 90% `interval`."""

    outcome: str
    value: float
    interval: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class SubscaleCheck(Result):
    """One subscale of `n` items, judged by its wording alone.

    `predicted_alpha` is the alpha to expect among people. It is rough, so read its interval, whose
    level is `interval_level`. `redundant`, `misplaced`, `probably_reversed` and
    `probably_not_reversed` list the items to read again. `mean_similarity` and `sd_similarity`
    describe this subscale's pairs of items. The matrix `similarity`, and the number of groups that
    the wording forms (`n_dimensions`), are for the whole instrument.
    """

    instrument: str
    subscale: str
    mean_similarity: float | None
    sd_similarity: float | None
    predicted_alpha: float | None
    predicted_alpha_interval: tuple[float, float] | None
    interval_level: float = LEVEL
    prediction: Prediction | None
    """From the user's predictor of an outcome other than alpha."""
    redundant: tuple[Redundant, ...]
    misplaced: tuple[Misplaced, ...]
    probably_reversed: tuple[str, ...]
    """Items that read as reverse-keyed and are not marked so."""
    probably_not_reversed: tuple[str, ...]
    """Items that are marked as reverse-keyed and do not read so."""
    n_dimensions: int | None
    """In the whole instrument."""
    items: tuple[ItemCheck, ...]
    similarity: NDArray[np.float64] = field(repr=False, compare=False)
    """The whole instrument's cosine similarities, in its item order."""

    def summary(self) -> str:
        parts = [f"{self.subscale}: {self.n:,} item{'s' * (self.n != 1)}"]
        if self.mean_similarity is not None:
            parts.append(f"mean similarity {self.mean_similarity:.2f}")
        for name, (value, (low, high)) in self._predictions().items():
            parts.append(
                f"predicted {name} {value:.2f} ({LEVEL:.0%} interval {low:.2f} to {high:.2f})"
            )
        counts = Counter(flag for _, flag, _ in self._flags())
        flags = ", ".join(f"{count:,} {flag}" for flag, count in counts.items())
        return ", ".join(parts) + "." + (f" To review: {flags}." if flags else "")

    def tables(self) -> dict[str, pl.DataFrame]:
        row = {"subscale": self.subscale, "items": self.n, "mean_similarity": self.mean_similarity}
        for name, (value, (low, high)) in self._predictions().items():
            row |= {f"predicted_{name}": value, f"{name}_low": low, f"{name}_high": high}
        tables = {"Subscales": pl.DataFrame([row])}
        dimensions: dict[int, list[str]] = {}
        for item in self.items:
            if item.dimension is not None:
                dimensions.setdefault(item.dimension, []).append(item.id)
        if dimensions:
            rows = [(self.subscale, d, " ".join(ids)) for d, ids in sorted(dimensions.items())]
            tables["Dimensions in the wording"] = pl.DataFrame(
                rows, ["subscale", "dimension", "items"], orient="row"
            )
        if flags := self._flags():
            texts = {item.id: item.text for item in self.items}
            lines = [(self.subscale, id, flag, why, texts[id]) for id, flag, why in flags]
            tables["Items to review"] = pl.DataFrame(
                lines, ["subscale", "item", "flag", "why", "text"], orient="row"
            )
        return tables

    def _predictions(self) -> dict[str, tuple[float, tuple[float, float]]]:
        found = {}
        if self.predicted_alpha is not None and self.predicted_alpha_interval:
            found["alpha"] = (self.predicted_alpha, self.predicted_alpha_interval)
        if self.prediction:
            found[self.prediction.outcome] = (self.prediction.value, self.prediction.interval)
        return found

    def _flags(self) -> list[tuple[str, str, str]]:
        return [
            *((r.item, "redundant", f"{r.similarity:.2f} to {r.repeats}") for r in self.redundant),
            *(
                (
                    m.item,
                    "misplaced",
                    f"{m.similarity:.2f} to {m.closer_to}, {m.own_similarity:.2f} here",
                )
                for m in self.misplaced
            ),
            *((id, "probably reversed", "not marked so") for id in self.probably_reversed),
            *((id, "probably not reversed", "marked so") for id in self.probably_not_reversed),
        ]


def similarity_table(results: Sequence[SubscaleCheck]) -> pl.DataFrame:
    """The similarity matrix in the instrument's order, with the ids down its side and on top."""
    items = sorted((item for each in results for item in each.items), key=lambda i: i.position)
    ids = [item.id for item in items]
    matrix = pl.DataFrame(results[0].similarity.round(6), ids, orient="row")
    # No id has a space, so this header is free.
    return matrix.insert_column(0, pl.Series("item id", ids))
