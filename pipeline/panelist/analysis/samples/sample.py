"""One group's answers to one instrument, as the arrays that an analysis needs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.samples.units import MIN_UNITS
from panelist.analysis.samples.weights import SampleWeights
from panelist.questionnaire.instrument import Instrument, Item
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.descriptive.totals import LEAST_ANSWERED, prorated_totals


@dataclass(frozen=True)
class Sample:
    """One group's answers to one instrument. Every row has at least one answer.

    `scores` (as answered) and `keyed` (reverse keys applied) are n × p, with NaN for missing, in
    the order of `items`. `subscales` gives each scale's column indices; without an instrument all
    columns form one scale, `total`, and may be continuous. `design` has a row per respondent:
    `respondent_id`, `persona_id` and the source's other columns. `cells` labels each row 0, 1, …
    by its factor levels, and by its persona where most answer a cell more than once.
    `warnings` belong in the result: they say, for one, which columns were taken for items.
    `columns` gives each item's column, where the source is a table. `factors` names the design's
    experimental conditions, and `unanswered` is the design of those who answered no item and lost
    some. `unasked` is that of those who lost none: each item was not shown, or got an answer such
    as "Don't know". `skipped` marks such items, for the sample's rows and then for `unanswered`.

    No scale in `subscales` has items that differ in range: each of those is a scale of its own.
    What sums nothing, such as a factor model, takes the instrument's grouping from `intended`.
    """

    group: dict[str, Any]
    items: tuple[str, ...]
    scores: Floats
    keyed: Floats
    subscales: dict[str, list[int]]
    design: pl.DataFrame
    instrument: Instrument | None = None
    warnings: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    factors: tuple[str, ...] = ()
    unanswered: pl.DataFrame = field(default_factory=pl.DataFrame)
    unasked: pl.DataFrame = field(default_factory=pl.DataFrame)
    skipped: Mask | None = None
    weighting: SampleWeights | None = None

    @property
    def n(self) -> int:
        return len(self.scores)

    @cached_property
    def cells(self) -> Ints:
        return _cells(self.design, self.factors)

    @property
    def instrument_name(self) -> str:
        return self.instrument.name if self.instrument else ""

    @property
    def definitions(self) -> list[Item]:
        """The instrument's items in the order of `items`; none without an instrument."""
        known = {item.id: item for item in self.instrument.items} if self.instrument else {}
        return [known[name] for name in self.items if known]

    @property
    def intended(self) -> dict[str, list[int]]:
        if self.instrument and self.instrument.mixed_ranges:
            return by_subscale(self.instrument, self.items, ())
        return self.subscales

    @property
    def has_one_range(self) -> bool:
        """Whether the items of all subscales can be summed together."""
        if not self.instrument:
            return True
        ends = np.hstack([np.empty((2, 0)), *map(self.item_ranges, self.subscales)])
        return bool((ends == ends[:, :1]).all())

    def weights(self, *, with_unanswered: bool = False) -> Floats | None:
        """Each row's weight, and then those of `unanswered`. Only `weighted_samples` have any."""
        frames = [self.design, *([self.unanswered] if with_unanswered else [])]
        own = self.weighting
        return np.concatenate([own.of(frame) for frame in frames if frame.width]) if own else None

    def lost(self) -> Mask:
        """The answers that are lost, for the sample's rows and then for `unanswered`."""
        silent = np.ones((self.unanswered.height, len(self.items)), bool)
        absent = np.vstack([np.isnan(self.scores), silent])
        return absent if self.skipped is None else absent & ~self.skipped

    def could_total(self, subscale: str) -> Mask:
        """Who would have a total if nothing were lost, in the rows of `lost`."""
        if self.skipped is None:
            return np.ones(self.n + self.unanswered.height, bool)
        given = ~self.skipped[:, self.subscales[subscale]]
        return given.mean(axis=1) >= LEAST_ANSWERED - 1e-9

    def asked(self, subscale: str) -> "Sample":
        """Without those who would have no total even if nothing were lost. They are `unasked`."""
        if self.skipped is None:
            return self
        kept = self.could_total(subscale)
        own, silent = kept[: self.n], kept[self.n :]
        gone = [self.unasked, self.design.filter(~own)]
        gone += [self.unanswered.filter(~silent)] if len(silent) else []
        return replace(
            self,
            scores=self.scores[own],
            keyed=self.keyed[own],
            design=self.design.filter(own),
            unanswered=self.unanswered.filter(silent) if len(silent) else self.unanswered,
            unasked=pl.concat(frame for frame in gone if frame.width),
            skipped=self.skipped[kept],
        )

    def keyed_or_lost(self, subscale: str) -> Floats:
        """A subscale's scores with NaN for loss alone: a skipped item counts as in a total."""
        columns = self.subscales[subscale]
        keyed = self.keyed[:, columns]
        if self.skipped is None:
            return keyed
        with np.errstate(invalid="ignore"):
            means = np.nansum(keyed, axis=1) / np.isfinite(keyed).sum(axis=1)
        return np.where(self.skipped[: self.n, columns], means[:, None], keyed)

    def group_without(self, *columns: str) -> tuple[tuple[str, Any], ...]:
        """What the samples that differ only in these columns have in common."""
        return tuple(pair for pair in self.group.items() if pair[0] not in columns)

    def complete(self, subscale: str) -> Mask:
        """Who answered every item of the subscale."""
        return ~np.isnan(self.keyed[:, self.subscales[subscale]].sum(axis=1))

    def totals(self, subscale: str) -> Floats:
        """Each respondent's keyed sum: prorated from 80% of the items, and NaN with fewer."""
        columns = self.subscales[subscale]
        ends = self.item_ranges(subscale) if self.instrument else None
        return prorated_totals(self.keyed[:, columns], ends)

    def item_ranges(self, subscale: str) -> Floats:
        """The items' lowest and highest codes, 2 × items. Without an instrument, those seen."""
        columns, items = self.subscales[subscale], self.definitions
        if not self.instrument:
            seen = self.keyed[:, columns]
            ends = np.fmin.reduce(seen, axis=None), np.fmax.reduce(seen, axis=None)
            return np.repeat(np.array(ends)[:, None], len(columns), axis=1)
        codes = [self.instrument.scale_of(items[column]) for column in columns]
        return np.array([list(map(min, codes)), list(map(max, codes))], float)


def by_subscale(
    instrument: Instrument, items: Sequence[str], split: Collection[str]
) -> dict[str, list[int]]:
    """The ratings' columns by subscale. Each item of a subscale to `split` is one by itself."""
    found: dict[str, list[int]] = {}
    known = {item.id: instrument.subscale_of(item) for item in instrument.ratings}
    taken = set(known.values())
    for index, item in enumerate(items):
        if (name := known.get(item)) is not None:
            alone = f"{name}: {item}" if item in taken else item
            found.setdefault(alone if name in split else name, []).append(index)
    return found


def _cells(design: pl.DataFrame, factors: Sequence[str]) -> Ints:
    keys = list(dict.fromkeys([*factors, *(c for c in ("model", "variant") if c in design)]))
    # Differences between personas are what a scale should measure, so only a few are cells.
    few = design["persona_id"].n_unique() < MIN_UNITS
    if few and design.select(*keys, "persona_id").is_duplicated().sum() > design.height / 2:
        keys.append("persona_id")
    labels = pl.struct(keys).rank("dense") - 1 if keys else pl.zeros(pl.len())
    return design.select(labels.cast(pl.Int64)).to_series().to_numpy()
