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
from panelist.validity.criteria import RELIABILITY


@dataclass(frozen=True)
class Answers:
    """Keyed scores, a row a respondent. A unit is a persona in a cell: its rows are its repeats.

    `units` has the units' sorted keys, `personas` labels each unit, and `unit` places each row.
    `answered` has the scores before the items in `reverse` were keyed. `cells` labels each unit
    by its factor levels, and `refused` has the unit keys of the rows without any answer.
    `widening` is the factor by which intervals must grow for what `within_cells` has estimated.
    `skipped` marks the scores that are absent and yet not lost.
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
    cells: Ints = field(default_factory=lambda: np.zeros(1, int))
    refused: tuple[str, ...] = ()
    widening: float = 1.0
    skipped: Mask | None = None
    has_one_range: bool = True

    @classmethod
    def of(cls, name: str, sample: Sample, factors: Sequence[str]) -> "Answers":
        keys = [item.reverse for item in sample.definitions] or [False] * len(sample.items)
        found = cls.placed(name, sample.keyed, sample.design, factors)
        refused = (
            _unit_keys(sample.unanswered, factors).tolist() if sample.unanswered.height else ()
        )
        return replace(
            found, items=sample.items, subscales=sample.subscales, answered=sample.scores,
            reverse=np.array(keys), refused=tuple(refused), has_one_range=sample.has_one_range,
            skipped=None if sample.skipped is None else sample.skipped[: sample.n],
        )  # fmt: skip

    @classmethod
    def placed(
        cls, name: str, keyed: Floats, design: pl.DataFrame, factors: Sequence[str]
    ) -> "Answers":
        """Scores in the units of their `design`."""
        keys = _unit_keys(design, factors)
        units, first, unit = np.unique(keys, return_index=True, return_inverse=True)
        found = cls(name, keyed, unit, units, level_codes(design["persona_id"])[first])
        if not factors:
            return found
        return replace(found, cells=level_codes(design.select(factors).to_struct())[first] - 1)

    def within_cells(self) -> "Answers":
        """With every cell moved to the same item means, so that only personas differ."""
        if not self.cells.any():
            return self
        means = self.item_means(None)
        of_cells = _means(means, self.cells)
        moved = (of_cells - _means(means, np.zeros(len(means), int)))[self.cells[self.unit]]
        shared = np.count_nonzero(np.bincount(self.cells)[self.cells] > 1)
        widening = (shared / max(self.spare, 1)) ** 0.5
        return replace(self, keyed=self.keyed - moved, widening=widening)

    @property
    def spare(self) -> int:
        """The degrees of freedom between units of the same cell."""
        return len(self.units) - len(np.unique(self.cells))

    def as_answered(self) -> "Answers":
        return self if self.answered is None else replace(self, keyed=self.answered)

    def columns(self, scale: str | None) -> list[int]:
        """A subscale's columns, or all of them."""
        return list(range(self.keyed.shape[1])) if scale is None else self.subscales[scale]

    def item_means(self, scale: str | None, *, least: float = 0) -> Floats:
        """Units × items. A respondent who answered under the share `least` does not count."""
        return _means(self._rows(scale, least), self.unit)

    def scores(self, scale: str | None, *, least: float = 0) -> Floats:
        """Each unit's score: the mean of the answered items, averaged over its repeats."""
        rows = self._rows(scale, least)
        with np.errstate(invalid="ignore"):
            means = np.nansum(rows, axis=1) / np.isfinite(rows).sum(axis=1)
        return _means(means[:, None], self.unit)[:, 0]

    def _rows(self, scale: str | None, least: float) -> Floats:
        rows = self.keyed[:, self.columns(scale)]
        short = np.isfinite(rows).mean(axis=1, keepdims=True) < least - 1e-9
        return np.where(short, np.nan, rows)


def _means(rows: Floats, labels: Ints) -> Floats:
    """Labels × columns, of the values that are there."""
    sums, counts = (
        np.column_stack([np.bincount(labels, column) for column in values.T])
        for values in (np.nan_to_num(rows), np.isfinite(rows))
    )
    with np.errstate(invalid="ignore"):
        return sums / counts


def _unit_keys(design: pl.DataFrame, factors: Sequence[str]) -> NDArray[np.str_]:
    keys = design.select(pl.struct(pl.col("persona_id", *factors).cast(pl.String)))
    return keys.to_series().struct.json_encode().to_numpy().astype(str)


@dataclass(frozen=True)
class ComparedAnswers:
    """Answers to correlate with the plain ones, on their own `scale` where they have another."""

    answers: Answers
    scale: str | None = None
    reverse: bool = False


@dataclass(frozen=True)
class AuditSample:
    """`plain` is None where nothing was answered. `lacking` says why a criterion has no data.

    `silent` says, by criterion, that one of its variants was asked and has no answers.
    """

    group: dict[str, Any]
    instrument: str
    plain: Answers | None
    compared: dict[str, list[ComparedAnswers]]
    lacking: dict[str, str]
    warnings: tuple[str, ...] = ()
    silent: dict[str, str] = field(default_factory=dict)

    def asked(self) -> tuple[int, int]:
        """How many units, and how many personas, were given any form of the instrument."""
        forms = [other.answers for name in RELIABILITY for other in self.compared.get(name, ())]
        forms += [self.plain] if self.plain else []
        keys = pl.concat(
            pl.Series([*form.units.tolist(), *form.refused]) for form in forms
        ).unique()
        return len(keys), keys.str.json_path_match("$.persona_id").n_unique()
