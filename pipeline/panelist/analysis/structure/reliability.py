"""`reliability`: how consistently each subscale's items measure one thing."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.result import Result, Results, group_name, labelled, with_interval
from panelist.analysis.samples.clusters import FOR_RELIABILITY, Clusters, check_unit, clusters_of
from panelist.analysis.samples.columns import Columns
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, samples
from panelist.analysis.seeds import check_seed
from panelist.analysis.structure.alpha_test import AlphaTest, alpha_test
from panelist.errors import EstimationError, InputError, listed
from panelist.progress import waiting
from panelist.stats.arrays import Floats, Ints
from panelist.stats.correlation.matrix import MAX_CATEGORIES
from panelist.stats.factor import reliability as stats
from panelist.stats.factor.reliability_tests import reliability_intervals

MAX_BOOT = 100_000
MAX_LENGTH = 1_000
_MOST_COMPARED = 10
_LABELS = {"stratified_alpha": "stratified_alpha (of all subscales)"}
_REPORTED = (*stats.COEFFICIENTS, "within_cell_alpha", "stratified_alpha")


@dataclass(frozen=True)
class ItemReliability:
    """How one item fits its subscale.

    `item_rest` is its correlation with the total of the other items, `alpha_if_dropped` is the
    subscale's alpha without it, and `loading` says how strongly it reflects the common factor.
    """

    item: str
    mean: float
    sd: float
    item_rest: float
    alpha_if_dropped: float
    loading: float


@dataclass(frozen=True, kw_only=True)
class AlphaComparison(AlphaTest):
    """The test of this group's alpha against that of the `other` group. Read its `p`.

    The remaining fields are as in `AlphaTest`.
    """

    other: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Reliability(Result):
    """The reliability of one subscale, among the `n` respondents who answered all of its items.

    `alpha` assumes that all the items reflect the trait equally strongly, and `omega` does not. The
    ordinal and categorical coefficients treat the answers as ordered categories. `stratified_alpha`
    is for the total of all the subscales, so it is the same in each. `within_cell_alpha` is alpha
    after the differences between the `cells` are taken off, and `between_cell_share` is the part of
    the total's variance that lies between them.

    `intervals` has each coefficient's 95% jackknife interval, from up to `boot` replicates, and
    `resampled` says what those counted as independent. `items` describes each item, and `feldt`
    compares this group's alpha with those of the later groups.
    """

    subscale: str
    alpha: float | None = None
    standardized_alpha: float | None = None
    ordinal_alpha: float | None = None
    omega: float | None = None
    omega3: float | None = None
    composite_reliability: float | None = None
    categorical_omega: float | None = None
    categorical_omega3: float | None = None
    categorical_composite_reliability: float | None = None
    stratified_alpha: float | None = None
    cells: int = 1
    within_cell_alpha: float | None = None
    between_cell_share: float | None = None
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    boot: int = 0
    resampled: str | None = None
    items: tuple[ItemReliability, ...] = ()
    feldt: tuple[AlphaComparison, ...] = ()

    def summary(self) -> str:
        if self.alpha is None:
            return f"{self.subscale}: no reliability can be given (n = {self.n:,})."
        shown = ("alpha", "ordinal_alpha", "omega", "within_cell_alpha")
        parts = [self._worded(name) for name in shown if getattr(self, name) is not None]
        unit = f"; 95% intervals over {self.resampled}" if self.intervals else ""
        return f"{self.subscale}: {', '.join(parts)} (n = {self.n:,}{unit})."

    def _worded(self, name: str) -> str:
        label = name.replace("within_cell", "within-cell").replace("_", " ")
        return f"{label} {with_interval(getattr(self, name), self.intervals.get(name))}"

    def tables(self) -> dict[str, pl.DataFrame]:
        rows = [
            (_LABELS.get(name, name), getattr(self, name), *self.intervals.get(name, (None, None)))
            for name in _REPORTED
            if name == "alpha" or getattr(self, name) is not None
        ]
        schema = {"coefficient": pl.String, **dict.fromkeys(("value", "low", "high"), pl.Float64)}
        figures = pl.DataFrame(rows, schema, orient="row")
        found = {"Reliability": figures if self.boot else figures.drop("low", "high")}
        if self.items:
            found["Items"] = pl.DataFrame(self.items).fill_nan(None)
        if self.feldt:
            found["Tests of equal alphas"] = pl.DataFrame(
                {
                    "against": group_name(test.other),
                    "difference": test.alphas[0] - test.alphas[1],
                    "test": test.test,
                    "over": test.level,
                    "p": test.p,
                }
                for test in self.feldt
            )
        return labelled(found, subscale=self.subscale)


@waiting("reliability")
def reliability(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    boot: int = 0,
    seed: int = 0,
    unit: str = "persona",
) -> Results[Reliability]:
    """Do a scale's items agree well enough to be added into one score?

    This gives Cronbach's alpha, omega and their relatives, as R's psych and semTools do. It turns
    reverse-worded items round, and uses the respondents who answered all of a subscale's items. If
    the sample has several cells, alpha is also given within them. If there are 2 to 10 groups,
    their alphas are compared.

    - `boot` asks for 95% intervals, and is the most times that each coefficient is computed again
      for them (by the jackknife). Use 1,000 for a paper. With 0 there are none.
    - `unit` is "persona" to count each persona once in intervals and tests. "row" counts every row,
      and compares the groups by Feldt's test.

    It returns a `Reliability` for each subscale and group.
    """
    check_unit(unit)
    check_boot(boot)
    check_seed(seed)
    found = samples(source, instrument=instrument, where=where, by=by)
    if (longest := max(len(own) for one in found for own in one.subscales.values())) > MAX_LENGTH:
        raise InputError(
            f"A scale has {longest:,} items; the limit is {MAX_LENGTH:,}.",
            "Give an instrument with subscales, or choose the items with `Survey(..., items=)`.",
        )
    every = [(s, result) for s in found for result in _analyse(s, boot, seed, unit)]
    results = [result for _, result in every]
    if len(found) <= _MOST_COMPARED:
        for i, j in combinations(range(len(every)), 2):
            (first, one), (second, two) = every[i], every[j]
            if one.subscale != two.subscale or one.alpha is None or two.alpha is None:
                continue
            try:
                test = _compare(first, second, one.subscale, unit)
                results[i] = replace(results[i], feldt=(*results[i].feldt, test))
            except EstimationError as error:
                notes = dict.fromkeys([*results[i].warnings, f"No test of equal alphas. {error}"])
                results[i] = replace(results[i], warnings=tuple(notes))
    return Results(results)


def check_boot(boot: int, least: int = 0) -> None:
    if not least <= boot <= MAX_BOOT:
        raise InputError(f"boot is {boot}.", f"Give from {least} to {MAX_BOOT:,} replicates.")


def is_ordinal(scores: Floats) -> bool:
    """Whether every item has few enough distinct answers for polychoric correlations."""
    return all(len(np.unique(item[~np.isnan(item)])) <= MAX_CATEGORIES for item in scores.T)


def jackknifed(
    statistic: Callable[[Ints], dict[str, float]],
    scores: Floats,
    clusters: Clusters,
    boot: int,
    seed: int,
) -> tuple[dict[str, tuple[float, float]], str | None, list[str]]:
    """Intervals for reliabilities of these rows, the units left out in turn, and warnings."""
    if few := clusters.shortfall(FOR_RELIABILITY, scores):
        return {}, None, [f"No intervals. {few}"]
    found = reliability_intervals(statistic, clusters.labels[0], replicates=boot, seed=seed)
    notes = [*clusters.notes, *found.warnings()]
    if found.replicates < FOR_RELIABILITY:
        notes.append(f"{boot} replicates are too few, and make the intervals wide; 200 is enough.")
    return found.intervals, f"{clusters.unit}s", notes


def _analyse(sample: Sample, boot: int, seed: int, unit: str) -> Iterator[Reliability]:
    clusters = clusters_of([sample], unit)
    whole, intervals, notes = _stratified(sample, clusters, boot, seed)
    for subscale in sample.subscales:
        result = _subscale(sample, subscale, clusters, boot, seed)
        yield replace(
            result,
            stratified_alpha=whole,
            intervals=result.intervals | intervals,
            warnings=tuple(dict.fromkeys([*sample.warnings, *result.warnings, *notes])),
        )


def _stratified(
    sample: Sample, clusters: Clusters, boot: int, seed: int
) -> tuple[float | None, dict[str, tuple[float, float]], list[str]]:
    if len(sample.subscales) < 2 or not sample.has_one_range:
        return None, {}, []
    complete, strata = ~np.isnan(sample.keyed.sum(axis=1)), list(sample.subscales.values())
    scores = sample.keyed[complete]
    try:
        value = stats.stratified_alpha(scores, strata)
    except EstimationError as error:
        return None, {}, [f"No stratified alpha. {error}"]
    if not boot:
        return value, {}, []

    def statistic(rows: Ints) -> dict[str, float]:
        return {"stratified_alpha": stats.stratified_alpha(scores[rows], strata)}

    intervals, _, notes = jackknifed(statistic, scores, clusters.of_rows(complete), boot, seed)
    return value, intervals, notes


def _subscale(
    sample: Sample, subscale: str, clusters: Clusters, boot: int, seed: int
) -> Reliability:
    columns = sample.subscales[subscale]
    items = [sample.items[j] for j in columns]
    complete = sample.complete(subscale)
    scores, n = sample.keyed[complete][:, columns], int(complete.sum())
    ordinal = is_ordinal(scores)
    found = stats.coefficients(scores, items, ordinal=ordinal)
    notes = list(found.warnings)
    if n < sample.n:
        notes.insert(
            0, f"{sample.n - n:,} of {sample.n:,} respondents missed an item and are left out."
        )
    result = Reliability(group=sample.group, n=n, subscale=subscale, warnings=tuple(notes))
    if "alpha" not in found.values:
        return result
    if not ordinal:
        notes.append(
            f"An item has over {MAX_CATEGORIES} distinct answers, so the items are treated as "
            "continuous and have no ordinal coefficients."
        )
    if n < 30:
        notes.append(f"Only {n} respondents: the coefficients are very uncertain.")
    item_rest, without = stats.item_statistics(scores)
    if (against := item_rest < -2 / np.sqrt(n)).any():
        notes.append(
            f"These run against the rest of the subscale: {listed(np.array(items)[against])}. "
            "Check their reverse keys, and whether the respondents ignore negation."
        )
    figures: dict[str, Any] = found.reported
    cells = np.unique(sample.cells[complete], return_inverse=True)[1]
    count = int(cells.max()) + 1
    if count > 1:
        within, remarks = _within(scores, cells, found.values["alpha"])
        figures, notes = figures | within, notes + remarks
    if boot:
        by_item = np.ascontiguousarray(scores.T)

        def statistic(rows: Ints) -> dict[str, float]:
            drawn = by_item.take(rows, axis=1).T
            values = stats.coefficients(drawn, ordinal=ordinal).values
            if "within_cell_alpha" in figures:
                with suppress(EstimationError):
                    values["within_cell_alpha"] = stats.alpha(
                        stats.centre_within(drawn, cells[rows])
                    )
            return values

        spans, unit, remarks = jackknifed(statistic, scores, clusters.of_rows(complete), boot, seed)
        intervals = {name: span for name, span in spans.items() if name in figures}
        figures |= {"intervals": intervals, "boot": boot, "resampled": unit}
        notes += remarks
    by_row = np.c_[
        scores.mean(axis=0), scores.std(axis=0, ddof=1), item_rest, without, found.loadings
    ]
    rows = tuple(ItemReliability(i, *row) for i, row in zip(items, by_row.tolist(), strict=True))
    return replace(result, cells=count, items=rows, warnings=tuple(notes), **figures)


def _within(scores: Floats, cells: Ints, pooled: float) -> tuple[dict[str, float], list[str]]:
    count = int(cells.max()) + 1
    if len(scores) - count < 10:
        return {}, [f"The {count:,} cells hold too few respondents each for a within-cell alpha."]
    centred = stats.centre_within(scores, cells)
    figures = {
        "between_cell_share": float(1 - centred.sum(axis=1).var() / scores.sum(axis=1).var())
    }
    alone = f"Alpha ({pooled:.2f}) comes from differences between the {count:,} cells alone: "
    try:
        figures["within_cell_alpha"] = within = stats.alpha(centred)
    except EstimationError:
        return figures, [alone + "within a cell, the answers hardly vary at all."]
    if pooled - within < 0.15 or within >= 0.7:
        return figures, []
    if within < 0.2:
        return figures, [
            f"{alone}within a cell it is {within:.2f}, as when a model draws each item "
            "independently. The total tells cells apart, but not the respondents within one."
        ]
    return figures, [
        f"Much of alpha ({pooled:.2f}) comes from differences between the {count:,} cells: "
        f"within a cell it is {within:.2f}."
    ]


def _compare(first: Sample, second: Sample, subscale: str, unit: str) -> AlphaComparison:
    scores = (s.keyed[:, s.subscales[subscale]] for s in (first, second))
    ids = (s.design["respondent_id"].hash().to_numpy() for s in (first, second))
    _, here, there = np.intersect1d(next(ids), next(ids), return_indices=True)
    clusters = clusters_of([first, second], unit)
    test = alpha_test(next(scores), next(scores), (here, there), clusters, unit)
    return AlphaComparison(other=second.group, **asdict(test))
