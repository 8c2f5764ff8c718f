"""Word norms of the explanations, against the totals that they explain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from panelist.analysis.descriptive.factor_design import LEAST_PERSONAS
from panelist.analysis.result import Result, Results, plain
from panelist.analysis.samples.columns import Columns, names
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, opened, samples
from panelist.analysis.samples.units import level_codes
from panelist.analysis.samples.warnings import incomplete
from panelist.analysis.text.explanations import ExplanationChunk, Explanations
from panelist.analysis.text.norms import Norms, read_norms
from panelist.importing.survey.survey import TableLike
from panelist.progress import waiting
from panelist.stats.arrays import Floats, Ints
from panelist.stats.descriptive.word_norms import sentence_norms
from panelist.stats.inference.correlation_tests import (
    CorrelationTest,
    clustered_pearson_test,
    pearson_test,
)
from panelist.stats.inference.design_tests import Scope, combined
from panelist.stats.inference.multiplicity import Correction, adjusted


@dataclass(frozen=True, kw_only=True)
class Language(Result):
    """How one subscale's totals go with the words of its explanations, in one group.

    The figures are dicts with an entry for each of the norms' `dimensions`. `r` is the correlation
    between a respondent's total and the mean rating of the words in their explanations, over
    `pairs` respondents. Where `scope` is "personas", its test `p` counts each persona once. Where
    it is "prompts" and there are several, `p` tests `r_within`, the correlation among the repeats
    of each prompt. `p_adjusted` is corrected for all the correlations in the results. `means` are
    the mean ratings, and `coverage` is the share of the words that the norms list.
    """

    subscale: str
    norms: str
    dimensions: tuple[str, ...]
    r: dict[str, float | None]
    p: dict[str, float | None]
    p_adjusted: dict[str, float | None]
    correction: Correction
    pairs: dict[str, int]
    means: dict[str, float | None]
    explanations: int
    coverage: float | None
    scope: Scope
    unit: str = "row"
    r_within: dict[str, float | None] | None = None

    @property
    def tested(self) -> dict[str, float | None]:
        """The correlations that `p` belongs to."""
        return self.r_within or self.r

    def summary(self) -> str:
        found = {name: r for name, r in self.r.items() if r is not None}
        if not found:
            return f"No correlation with {self.subscale} exists."
        largest = sorted(found, key=lambda name: -abs(found[name]))[:3]
        figures = ", ".join(f"{name} {found[name]:+.2f}" for name in largest)
        return f"The largest row-level correlations with {self.subscale} are {figures}."

    def tables(self) -> dict[str, pl.DataFrame]:
        def table(values: dict[str, float | None], **more: float | None) -> pl.DataFrame:
            figures = {
                f"{name}_" if name in ("subscale", "n") else name: value
                for name, value in (values | more).items()
            }
            schema = {"subscale": pl.String, "n": pl.Int64} | dict.fromkeys(figures, pl.Float64)
            return pl.DataFrame([(self.subscale, self.n, *figures.values())], schema, orient="row")

        return {
            "Correlations with the total": table(self.r),
            **({"Correlations within prompts": table(self.r_within)} if self.r_within else {}),
            "Adjusted p": table(self.p_adjusted),
            "Mean norms": table(self.means, coverage=self.coverage),
        }


@waiting("language")
def language(
    source: Source,
    *,
    norms: TableLike | None = None,
    dimensions: Columns = None,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    across_cells: bool = False,
    correction: Correction = "holm",
) -> Results[Language]:
    """Do respondents with higher totals explain their answers in different words?

    Each explanation is scored with word norms, which are people's ratings of words on qualities
    such as pleasantness. Those scores are then correlated with each subscale's total (Pearson's r).

    - `norms` is a table with a column of words, and a column of numbers for each quality. By
      default the Glasgow norms are used, which `download("glasgow")` must have fetched.
    - `dimensions` chooses among those columns of numbers.
    - `across_cells` takes all the conditions together, which mostly shows how their prompts differ.
      Without it or `by`, each cell of the design is analysed by itself.

    It returns a `Language` for each subscale and group.
    """
    table, source = read_norms(norms, dimensions), opened(source)
    by_cell = not (names(by) or across_cells)
    found = samples(source, instrument=instrument, where=where, by=by, by_cell=by_cell)
    explanations = Explanations(source, found, where)
    sums = _summed(explanations, found, table)
    groupings = map(_Grouping.of, found)
    results = [
        _language(sample, subscale, sums[:, rows, k], table, correction, grouping)
        for sample, rows, grouping in zip(found, explanations.rows, groupings, strict=True)
        for k, subscale in enumerate(sample.subscales)
    ]
    corrected = iter(adjusted([p for result in results for p in result.p.values()], correction))
    return Results([replace(r, p_adjusted={d: next(corrected) for d in r.p}) for r in results])


def _summed(explanations: Explanations, found: Sequence[Sample], norms: Norms) -> Floats:
    """Figures × respondents × subscales, summed over explanations. The figures are 1, the words,
    those listed, the mean norm on each dimension, and whether there is one."""
    scales = np.zeros((len(found), max(len(sample.items) for sample in found)), np.int64)
    for own, sample in zip(scales, found, strict=True):
        for k, columns in enumerate(sample.subscales.values()):
            own[columns] = k
    owners, count = explanations.sample_of_row, scales.max() + 1

    def add(batches: Iterator[ExplanationChunk]) -> Floats:
        sums = np.zeros((3 + 2 * len(norms.dimensions), len(owners) * count))
        for row, column, texts in batches:
            scored = sentence_norms(texts, norms.words, norms.values)
            place, means = row * count + scales[owners[row], column], scored.means.T
            figures = [np.ones(len(row)), scored.words, scored.matched]
            figures += [*np.nan_to_num(means), *(1.0 - np.isnan(means))]
            for total, values in zip(sums, figures, strict=True):
                np.add.at(total, place, values)
        return sums.reshape(len(sums), -1, count)

    return explanations.read(add)


@dataclass(frozen=True)
class _Grouping:
    """The personas to cluster on, or the prompts to correlate within, or neither."""

    scope: Scope
    clusters: Ints | None = None
    within: Ints | None = None

    @classmethod
    def of(cls, sample: Sample) -> "_Grouping":
        personas = combined(level_codes(sample.design["persona_id"]))
        count = personas.max() + 1
        if count >= LEAST_PERSONAS:
            return cls("personas", clusters=personas if count < sample.n else None)
        prompts = combined(personas, sample.cells)
        labels = prompts if prompts.max() < sample.n / 2 else personas
        return cls("prompts", within=labels if 1 < labels.max() + 1 < sample.n else None)

    def test(self, x: Floats, y: Floats) -> CorrelationTest:
        if self.clusters is None:
            return pearson_test(x, y, self.within)
        return clustered_pearson_test(x, y, self.clusters)


def _language(
    sample: Sample,
    subscale: str,
    sums: Floats,
    norms: Norms,
    correction: Correction,
    grouping: _Grouping,
) -> Language:
    (written, words, matched), totals = sums[:3].sum(axis=1), sample.totals(subscale)
    with np.errstate(invalid="ignore"):
        means = np.divide(*np.split(sums[3:], 2)).T
        overall = np.nansum(means, axis=0) / (~np.isnan(means)).sum(axis=0)
    scores = dict(zip(norms.dimensions, means.T, strict=True))
    tests = fitting = {name: grouping.test(x, totals) for name, x in scores.items()}
    if grouping.within is not None:
        tests = {name: pearson_test(x, totals) for name, x in scores.items()}
    coverage = float(matched / words) if words else None
    n = max(pairs for _, _, pairs in tests.values())
    warnings = [*sample.warnings, *norms.warnings, *incomplete(sample, subscale)]
    if unscored := int((~np.isnan(totals)).sum()) - n:
        warnings.append(f"{unscored:,} respondents with a total have no word with a norm.")
    if coverage is not None and coverage < 0.05:
        warnings.append(f"The norms list only {coverage:.1%} of the words. Check their language.")
    if absent := [name for name, (r, _, _) in tests.items() if r is None]:
        warnings.append(
            f"No correlation exists for {', '.join(absent)}: it needs three respondents, and both "
            "totals and norms that vary."
        )
    elif n < 30:
        warnings.append(f"With {n} respondents, these correlations are very uncertain.")
    if grouping.scope == "prompts":
        warnings.append(
            f"With under {LEAST_PERSONAS} personas, the p values are about these prompts alone"
            + ("." if grouping.within is None else ", and test the correlation within them.")
        )
    return Language(
        group=sample.group,
        n=n,
        warnings=tuple(warnings),
        subscale=subscale,
        norms=norms.name,
        dimensions=norms.dimensions,
        r={name: test.r for name, test in tests.items()},
        p={name: test.p for name, test in fitting.items()},
        p_adjusted={},
        correction=correction,
        pairs={name: test.n for name, test in tests.items()},
        means=dict(zip(tests, plain(overall), strict=True)),
        explanations=int(written),
        coverage=coverage,
        scope=grouping.scope,
        unit="row" if grouping.clusters is None else "persona",
        r_within=None if tests is fitting else {name: test.r for name, test in fitting.items()},
    )
