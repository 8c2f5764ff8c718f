"""Word norms of the explanations, against the totals that they explain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from panelist.analysis.result import Result, Results, plain
from panelist.analysis.samples.columns import Columns, names
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, opened, samples
from panelist.analysis.samples.warnings import incomplete
from panelist.analysis.text.explanations import ExplanationChunk, Explanations
from panelist.analysis.text.norms import Norms, read_norms
from panelist.importing.survey.survey import TableLike
from panelist.progress import waiting
from panelist.stats.arrays import Floats
from panelist.stats.descriptive.word_norms import pearson_test, sentence_norms
from panelist.stats.inference.multiplicity import Correction, adjusted


@dataclass(frozen=True, kw_only=True)
class Language(Result):
    """One row of the heat map: a subscale in a group, with a value for each dimension.

    `r` correlates respondents' totals with the mean norm of their explanations of the subscale's
    items, over `pairs` respondents. `p` is row-level, and `p_adjusted` corrects it for all the
    correlations of the call. `coverage` is the share of words that the norms list.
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
    unit: str = "row"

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
    """Pearson correlations of each subscale's totals with the word norms of its explanations.

    `norms` is a table with a word a row; without it, the downloaded Glasgow norms. Without `by`,
    each design cell is a group, as a correlation `across_cells` mostly shows how prompts differ.
    """
    table, source = read_norms(norms, dimensions), opened(source)
    by_cell = not (names(by) or across_cells)
    found = samples(source, instrument=instrument, where=where, by=by, by_cell=by_cell)
    explanations = Explanations(source, found, where)
    sums = _summed(explanations, found, table)
    results = [
        _language(sample, subscale, sums[:, rows, k], table, correction)
        for sample, rows in zip(found, explanations.rows, strict=True)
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


def _language(
    sample: Sample, subscale: str, sums: Floats, norms: Norms, correction: Correction
) -> Language:
    (written, words, matched), totals = sums[:3].sum(axis=1), sample.totals(subscale)
    with np.errstate(invalid="ignore"):
        means = np.divide(*np.split(sums[3:], 2)).T
        overall = np.nansum(means, axis=0) / (~np.isnan(means)).sum(axis=0)
    tests = {name: pearson_test(means[:, d], totals) for d, name in enumerate(norms.dimensions)}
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
    if sample.design["persona_id"].is_duplicated().any():
        warnings.append(
            "The p values are row-level: repeats of a persona count as different people."
        )
    return Language(
        group=sample.group,
        n=n,
        warnings=tuple(warnings),
        subscale=subscale,
        norms=norms.name,
        dimensions=norms.dimensions,
        r={name: test[0] for name, test in tests.items()},
        p={name: test[1] for name, test in tests.items()},
        p_adjusted={},
        correction=correction,
        pairs={name: test[2] for name, test in tests.items()},
        means=dict(zip(tests, plain(overall), strict=True)),
        explanations=int(written),
        coverage=coverage,
    )
