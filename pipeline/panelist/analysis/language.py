"""Word norms of the explanations, against the totals that they explain."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.analysis.cautions import incomplete
from panelist.analysis.explanations import explained
from panelist.analysis.norms import Norms, read_norms
from panelist.analysis.result import Result, Results
from panelist.analysis.source import (
    Columns,
    InstrumentLike,
    Sample,
    Source,
    names,
    opened,
    samples,
)
from panelist.analysis.waiting import waiting
from panelist.stats.multiplicity import Correction, adjusted
from panelist.stats.word_norms import SentenceNorms, pearson, sentence_norms
from panelist.store.survey import TableLike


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
    texts = explained(source, found, where)
    scored = sentence_norms(texts.texts, table.words, table.values)
    results = [
        _language(sample, subscale, index[:, columns], scored, table, correction)
        for sample, index in zip(found, texts.index, strict=True)
        for subscale, columns in sample.subscales.items()
    ]
    corrected = iter(adjusted([p for result in results for p in result.p.values()], correction))
    return Results([replace(r, p_adjusted={d: next(corrected) for d in r.p}) for r in results])


def _language(
    sample: Sample,
    subscale: str,
    index: NDArray[np.int64],
    scored: SentenceNorms,
    norms: Norms,
    correction: Correction,
) -> Language:
    written, totals = index >= 0, sample.totals(subscale)
    means = _mean(np.where(written[..., None], scored.means[index], np.nan), axis=1)
    tests = {name: pearson(means[:, d], totals) for d, name in enumerate(norms.dimensions)}
    words = scored.words[index[written]].sum()
    coverage = float(scored.matched[index[written]].sum() / words) if words else None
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
    overall = _mean(means, axis=0).tolist()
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
        means={d: None if np.isnan(m) else m for d, m in zip(tests, overall, strict=True)},
        explanations=int(written.sum()),
        coverage=coverage,
    )


def _mean(values: NDArray[np.float64], axis: int) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / (~np.isnan(values)).sum(axis=axis)
