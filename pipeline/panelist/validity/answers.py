"""What one verdict rests on: the same personas' answers, asked in several ways."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.analysis.samples.source import Sample
from panelist.analysis.samples.units import level_codes
from panelist.stats.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Answers:
    """Keyed scores, a row a respondent. A unit is a persona in a cell: its rows are its repeats.

    `units` has the units' sorted keys, `personas` labels each unit, and `unit` places each row.
    `answered` has the scores before the items in `reverse` were keyed.
    """

    name: str
    keyed: Floats
    unit: Ints
    units: NDArray[np.str_]
    personas: Ints
    items: tuple[str, ...] = ()
    subscales: dict[str, list[int]] = field(default_factory=dict)
    answered: Floats | None = None
    reverse: Mask = field(default_factory=lambda: np.zeros(0, bool))

    @classmethod
    def of(cls, name: str, sample: Sample, factors: Sequence[str]) -> "Answers":
        places = unit_labels(sample.design, factors)
        keys = [item.reverse for item in sample.definitions] or [False] * len(sample.items)
        items = sample.items, sample.subscales
        return cls(name, sample.keyed, *places, *items, sample.scores, np.array(keys))

    def as_answered(self) -> "Answers":
        return self if self.answered is None else replace(self, keyed=self.answered)

    def columns(self, scale: str | None) -> list[int]:
        """A subscale's columns, or all of them."""
        return list(range(self.keyed.shape[1])) if scale is None else self.subscales[scale]

    def item_means(self, scale: str | None, *, least: float = 0) -> Floats:
        """Units × items. A respondent who answered under the share `least` does not count."""
        return self._over_repeats(self._rows(scale, least))

    def scores(self, scale: str | None, *, least: float = 0) -> Floats:
        """Each unit's score: the mean of the answered items, averaged over its repeats."""
        rows = self._rows(scale, least)
        with np.errstate(invalid="ignore"):
            means = np.nansum(rows, axis=1) / np.isfinite(rows).sum(axis=1)
        return self._over_repeats(means[:, None])[:, 0]

    def _rows(self, scale: str | None, least: float) -> Floats:
        rows = self.keyed[:, self.columns(scale)]
        short = np.isfinite(rows).mean(axis=1, keepdims=True) < least - 1e-9
        return np.where(short, np.nan, rows)

    def _over_repeats(self, rows: Floats) -> Floats:
        sums, counts = (
            np.column_stack([np.bincount(self.unit, column) for column in values.T])
            for values in (np.nan_to_num(rows), np.isfinite(rows))
        )
        with np.errstate(invalid="ignore"):
            return sums / counts


def unit_labels(
    design: pl.DataFrame, factors: Sequence[str]
) -> tuple[Ints, NDArray[np.str_], Ints]:
    keys = design.select(pl.struct(pl.col("persona_id", *factors).cast(pl.String)))
    names = keys.to_series().struct.json_encode().to_numpy().astype(str)
    units, first, unit = np.unique(names, return_index=True, return_inverse=True)
    return unit, units, level_codes(design["persona_id"])[first]


@dataclass(frozen=True)
class ComparedAnswers:
    """Answers to correlate with the plain ones, on their own `scale` where they have another."""

    answers: Answers
    scale: str | None = None
    reverse: bool = False


@dataclass(frozen=True)
class AuditSample:
    """`plain` is None where nothing was answered. `lacking` says why a criterion has no data."""

    group: dict[str, Any]
    instrument: str
    plain: Answers | None
    compared: dict[str, list[ComparedAnswers]]
    lacking: dict[str, str]
    warnings: tuple[str, ...] = ()
