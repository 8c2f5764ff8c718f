"""`correlations`: how subscales go together, and with the personas' attributes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.humans.answers import humans_by_instrument
from panelist.analysis.result import Result, Results, tables_of, with_interval
from panelist.analysis.samples.clusters import Clusters, check_unit, clusters_of
from panelist.analysis.samples.columns import Columns, names, spelling
from panelist.analysis.samples.source import (
    InstrumentLike,
    Pooled,
    Sample,
    Source,
    samples,
    unpooled,
)
from panelist.analysis.scores.variables import (
    Variable,
    Variables,
    names_of,
    of_humans,
    of_samples,
)
from panelist.errors import EstimationError, InputError, listed
from panelist.importing.survey.survey import Survey
from panelist.progress import waiting
from panelist.stats.arrays import Floats, Ints
from panelist.stats.correlation.discriminant import difference_interval, htmt
from panelist.stats.correlation.matrix import pearson
from panelist.stats.factor.reliability import alpha
from panelist.stats.inference.correlation_tests import pearson_test
from panelist.stats.intervals.moment_intervals import correlation_interval

MAX_VARIABLES = 200
# The fewest personas with which the intervals kept their coverage in benchmarks/error_rates.py.
_LEAST_PERSONAS = 20
_CELL_GAP = 0.1


@dataclass(frozen=True, kw_only=True)
class CorrelationMatrices:
    """Square, in the order of the result's `names`. `pairs` counts each pair's respondents."""

    r: Floats
    low: Floats
    high: Floats
    pairs: Ints
    alpha: Floats
    disattenuated: Floats
    htmt: Floats
    htmt2: Floats


@dataclass(frozen=True, kw_only=True)
class HumanCorrelations(CorrelationMatrices):
    """The same matrices for the `n` people.

    `difference` is the study's r less theirs, with its 95% interval from `difference_low` to
    `difference_high`.
    """

    n: int
    difference: Floats
    difference_low: Floats
    difference_high: Floats


@dataclass(frozen=True, kw_only=True)
class Correlations(CorrelationMatrices, Result):
    """The correlations in one group, as square matrices in the order of `names`.

    `r` is Pearson's correlation of the prorated totals, from `pairs` respondents. `low` and `high`
    are its 95% interval, from a jackknife over the `unit`. `disattenuated` is what it would be
    without measurement error, judging by each score's `alpha`. `htmt` and `htmt2` compare how
    strongly items correlate across two scales with how strongly they do within each. Where there
    are several cells, `within_cells` has r after each cell's mean is taken off.
    """

    names: tuple[str, ...]
    unit: str
    within_cells: Floats | None = None
    human: HumanCorrelations | None = None
    is_attribute: tuple[bool, ...] = field(default=(), repr=False)

    def known_pairs(self) -> list[tuple[int, int]]:
        """The pairs that have an r, without those of two attributes."""
        every = combinations(range(len(self.names)), 2)
        return [(i, j) for i, j in every if not (self.is_attribute[i] or np.isnan(self.r[i, j]))]

    def worded(self, i: int, j: int) -> str:
        ends = None if np.isnan(self.low[i, j]) else (self.low[i, j], self.high[i, j])
        return f"{self.names[i]} with {self.names[j]}, r = {with_interval(self.r[i, j], ends)}"

    def summary(self) -> str:
        if not (pairs := self.known_pairs()):
            return f"No correlation can be given (n = {self.n:,})."
        strongest = max(pairs, key=lambda pair: abs(self.r[pair]))
        start = f"The strongest of {len(pairs):,} correlations" if pairs[1:] else "The correlation"
        text = f"{start} is that of {self.worded(*strongest)} (n = {self.pairs[strongest]:,})."
        if self.human is not None:
            gaps = np.array([self.human.difference[pair] for pair in pairs])
            if len(gaps := np.abs(gaps[~np.isnan(gaps)])):
                text += f" The humans' r differs by {gaps.mean():.2f} on average."
        return text

    def tables(self) -> dict[str, pl.DataFrame]:
        own = {"n": self.pairs, "r": self.r, "low": self.low, "high": self.high}
        own |= {} if self.within_cells is None else {"within cells": self.within_cells}
        parts = {"Correlations": own | {"disattenuated": self.disattenuated, "htmt": self.htmt}}
        if (human := self.human) is not None:
            parts["Beside the humans"] = {"r": self.r, "human r": human.r} | {
                "human low": human.low,
                "human high": human.high,
                "difference": human.difference,
                "low": human.difference_low,
                "high": human.difference_high,
            }
        rows = {
            title: [
                {"first": self.names[i], "second": self.names[j]}
                | {name: matrix[i, j].item() for name, matrix in columns.items()}
                for i, j in self.known_pairs()
            ]
            for title, columns in parts.items()
        }
        return {title: table.fill_nan(None) for title, table in tables_of(rows).items()}


@waiting("correlations")
def correlations(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    attributes: Columns = (),
    human: Source | None = None,
    human_where: str | None = None,
    unit: str = "persona",
) -> Results[Correlations]:
    """How strongly do the subscales go with each other, and with the personas' attributes?

    Every subscale's total is correlated with every other, across all of a study's instruments.

    - `attributes` names further columns to include, such as age. One that holds text becomes a
      column of 0 and 1 for each category.
    - `human` has people's answers. Their correlations are set beside these, with the difference.

    It returns a `Correlations` for each model, variant and group.
    """
    check_unit(unit)
    wanted = names(attributes)
    source = _keeping(source, wanted)
    found = samples(source, instrument=instrument, where=where, by=by)
    humans, refusals = (
        humans_by_instrument(human, found, human_where) if human is not None else ({}, {})
    )
    groups: dict[Any, list[Sample]] = {}
    for sample in found:
        groups.setdefault(sample.group_without("instrument"), []).append(sample)
    results = []
    for group, own in groups.items():
        ours = of_samples(own, wanted)
        result = _result(dict(group), own, ours, unit)
        if humans:
            notes = [note for totals in humans.values() for note in totals.warnings]
            notes += [f"The humans have no {name}: {e.problem}" for name, e in refusals.items()]
            result = _beside(result, ours, of_humans(humans, wanted), notes)
        results.append(replace(result, warnings=tuple(dict.fromkeys(result.warnings))))
    return Results(results)


def _keeping(source: Source, attributes: Sequence[str]) -> Source:
    """A table's attributes, however numeric, are not taken for items."""
    table = unpooled(source)
    if attributes and isinstance(table, Survey):
        table = replace(table, attributes=[*table.attributes, *attributes])
        return Pooled(table) if isinstance(source, Pooled) else table
    return source


def _blank(variables: Variables, factors: Sequence[str]) -> Sample:
    """The joined respondents as a sample, for their personas and cells."""
    none = np.empty((variables.design.height, 0))
    return Sample({}, (), none, none, {}, variables.design, factors=tuple(factors))


def _result(
    group: dict[str, Any], found: Sequence[Sample], variables: Variables, unit: str
) -> Correlations:
    labels, columns = names_of([*variables.columns]), [*variables.columns.values()]
    if not 2 <= len(columns) <= MAX_VARIABLES:
        raise InputError(
            f"Correlations take 2 to {MAX_VARIABLES} scores, and here there "
            + (f"are {len(columns):,}." if columns[1:] else f"is one, {labels[0]}."),
            "Choose an `instrument=`." if columns[1:] else "Name columns in `attributes=`.",
        )
    whole = _blank(variables, found[0].factors)
    clusters = clusters_of([whole], unit)
    matrices, notes = _matrices(columns, labels, clusters)
    result = Correlations(
        group=group,
        n=whole.n,
        names=labels,
        unit=clusters.unit,
        is_attribute=tuple(own.is_attribute for own in columns),
        warnings=(*(note for one in found for note in one.warnings), *clusters.notes, *notes),
        **vars(matrices),
    )
    return _within_cells(result, columns, whole.cells) if whole.cells.any() else result


def _matrices(
    columns: Sequence[Variable], labels: Sequence[str], clusters: Clusters
) -> tuple[CorrelationMatrices, list[str]]:
    values = np.column_stack([own.values for own in columns])
    known, r = ~np.isnan(values), pearson(values)
    pairs = (known.T.astype(float) @ known).astype(np.int64)
    r[pairs < 3] = np.nan
    np.fill_diagonal(r, np.where(np.fmax.reduce(values) > np.fmin.reduce(values), 1, np.nan))
    low, high, ratios, ratios2 = np.full((4, *r.shape), np.nan)
    notes = {}
    for i, j in combinations(range(len(r)), 2):
        if not np.isnan(r[i, j]):
            both = known[:, i] & known[:, j]
            own, pair = clusters.of_rows(both), values[both][:, [i, j]]
            if few := own.shortfall(_LEAST_PERSONAS, pair):
                notes[f"{labels[i]} with {labels[j]}"] = few
            elif ends := correlation_interval(pair[:, 0], pair[:, 1], own.labels[0]):
                low[i, j], high[i, j] = low[j, i], high[j, i] = ends
    for matrix in (low, high):
        np.fill_diagonal(matrix, r.diagonal())
    for i, j, found in _ratios(columns):
        ratios[i, j], ratios2[i, j] = ratios[j, i], ratios2[j, i] = found
    alphas = np.array([_alpha(own) for own in columns])
    taken = np.where([own.is_attribute for own in columns], 1, np.where(alphas > 0, alphas, np.nan))
    corrected = r / np.sqrt(np.outer(taken, taken))
    np.fill_diagonal(corrected, np.where(np.isnan(taken), np.nan, r.diagonal()))
    matrices = CorrelationMatrices(
        r=r, low=low, high=high, pairs=pairs, alpha=alphas, disattenuated=corrected,
        htmt=ratios, htmt2=ratios2,
    )  # fmt: skip
    return matrices, [*_notes(matrices, labels, notes)]


def _notes(found: CorrelationMatrices, labels: Sequence[str], few: dict[str, str]) -> Iterator[str]:
    if constant := np.array(labels)[np.isnan(found.r.diagonal())].tolist():
        yield f"These do not vary, and so have no correlations: {listed(constant)}."
    if few:
        yield f"No interval for {listed(few)}. {next(iter(few.values()))}"
    if weak := np.array(labels)[found.alpha < 0.5].tolist():
        yield f"Alpha is under .50 for {listed(weak)}, so the corrected values mean little."
    if (np.abs(found.disattenuated) > 1 + 1e-9).any():
        yield (
            "A disattenuated correlation is beyond 1. Alpha then understates a scale's "
            "reliability, or the two scales cannot be told apart."
        )


def _alpha(variable: Variable) -> float:
    with suppress(EstimationError):
        return np.nan if variable.items is None else alpha(variable.items)
    return np.nan


def _ratios(columns: Sequence[Variable]) -> Iterator[tuple[int, int, tuple[float, float]]]:
    scales = {at: own.items for at, own in enumerate(columns) if own.items is not None}
    scales = {at: items for at, items in scales.items() if items.shape[1] > 1}
    if len(scales) < 2:
        return
    matrix, ends = (
        pearson(np.hstack([*scales.values()])),
        np.cumsum([s.shape[1] for s in scales.values()]),
    )
    places = dict(zip(scales, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
    for i, j in combinations(scales, 2):
        first, second = places[i].tolist(), places[j].tolist()
        yield i, j, (htmt(matrix, first, second), htmt(matrix, first, second, geometric=True))


def _within_cells(result: Correlations, columns: Sequence[Variable], cells: Ints) -> Correlations:
    within, moved = np.diag(result.r.diagonal()), []
    for i, j in combinations(range(len(columns)), 2):
        r = pearson_test(columns[i].values, columns[j].values, cells).r
        within[i, j] = within[j, i] = np.nan if r is None else r
        # A factor is the same within a cell, and correlating with it is asking for its effect.
        if r is None and columns[j].is_attribute:
            continue
        if abs(result.r[i, j]) - (r or 0) * np.sign(result.r[i, j]) > _CELL_GAP:
            moved.append(f"{result.names[i]} with {result.names[j]}")
    note = (
        f"Differences between the {cells.max() + 1:,} cells add over {_CELL_GAP:.2f} to the "
        f"correlation of {listed(moved)}. For respondents in the same cell, see `within_cells`."
    )
    return replace(result, within_cells=within, warnings=(*result.warnings, *[note] * bool(moved)))


def _beside(
    result: Correlations, ours: Variables, humans: Variables, notes: list[str]
) -> Correlations:
    known = {(owner, spelling(name)): own for (owner, name), own in humans.columns.items()}
    absent = Variable(np.full(humans.design.height, np.nan))
    columns = [known.get((owner, spelling(name)), absent) for owner, name in ours.columns]
    theirs, remarks = _matrices(columns, result.names, clusters_of([_blank(humans, ())]))
    lacking = [name for name, own in zip(result.names, columns, strict=True) if own is absent]
    notes += [f"The humans' answers lack {listed(lacking)}."] * bool(lacking)
    notes += [f"Humans: {note}" for note in remarks if not note.startswith("These do not vary")]
    sides = (np.array([side.r, side.low, side.high]) for side in (result, theirs))
    low, high = difference_interval(*sides)
    human = HumanCorrelations(
        n=humans.design.height,
        difference=result.r - theirs.r,
        difference_low=low,
        difference_high=high,
        **vars(theirs),
    )
    return replace(result, human=human, warnings=(*result.warnings, *notes))
