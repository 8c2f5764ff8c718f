"""`dimensions`: how many things an instrument measures, and which items measure which."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from panelist.analysis.result import Result, Results
from panelist.analysis.samples.clusters import check_unit, structure_clusters
from panelist.analysis.samples.columns import Columns, names
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, samples, subscale_named
from panelist.analysis.samples.warnings import pooled_cells
from panelist.analysis.seeds import check_seed
from panelist.errors import EstimationError, InputError, check_choice, listed
from panelist.progress import waiting
from panelist.stats.arrays import Floats
from panelist.stats.correlation.matrix import constant_columns, correlate
from panelist.stats.factor.detect import (
    ConditionalCovariances,
    conditional_covariances,
    sum_score_covariances,
)
from panelist.stats.factor.efa import EXTRACTIONS, ROTATIONS, efa
from panelist.stats.factor.eigenvalues import (
    KAISER,
    eigenvalues,
    empirical_kaiser,
    parallel_analysis,
)
from panelist.stats.inference.clusters import design_effects
from panelist.stats.inference.common_variance import share_variance

SCORES = ("median", "mean", "sum", "grm")
MAX_ITEMS, MAX_DRAWS = 500, 10_000


@dataclass(frozen=True)
class FactorSolution:
    """The exploratory factor analysis, with a row of `loadings` for each of the result's `items`.

    The loadings are the pattern matrix. `factor_correlations` are those of the factors themselves,
    not of factor scores, so the two together rebuild the fitted correlations. `communalities` are
    the shares of each item's variance that the factors explain, and `rmsr` is the root mean square
    of the correlations that they leave unexplained.
    """

    n_factors: int
    extraction: str
    rotation: str
    loadings: Floats
    factor_correlations: Floats
    communalities: Floats
    variance_shares: Floats
    rmsr: float


@dataclass(frozen=True)
class DetectRow:
    """The polyDETECT indices with one `score` held constant, for one `partition` of the items.

    The items are taken as "one cluster", or are split by their "subscales" or by the exploratory
    "factors". Large values of `detect`, `assi` and `ratio` mean that the clusters measure different
    things. `below_cutoffs` says that they are small enough for the items to count as one dimension.
    """

    score: str
    partition: str
    detect: float
    assi: float
    ratio: float
    weighted_detect: float
    weighted_assi: float
    weighted_ratio: float
    below_cutoffs: bool


@dataclass(frozen=True, kw_only=True)
class Dimensions(Result):
    """The number of factors in one group, and what they are.

    Look at `established` first, which says whether the items have more in common than chance gives.
    If they do not, the rest describes noise. `ekc_factors` is the count by the empirical Kaiser
    criterion, and `parallel_factors` that by parallel analysis. Each sets the `eigenvalues` beside
    its own reference values. `efa` has the loadings, and `detect` the check of whether one score is
    enough. `items` are those whose answers vary, and `subscale` is None where the whole instrument
    was analysed.
    """

    subscale: str | None = None
    items: tuple[str, ...] = ()
    item_subscales: tuple[str, ...] = ()
    correlation: str | None = None
    eigenvalues: Floats | None = None
    established: bool = False
    ekc_reference: Floats | None = None
    ekc_factors: int | None = None
    parallel_reference: Floats | None = None
    parallel_factors: int | None = None
    efa: FactorSolution | None = None
    detect: tuple[DetectRow, ...] = ()

    def summary(self) -> str:
        start = f"{self.subscale}: " if self.subscale else ""
        if self.ekc_factors is None:
            return f"{start}The dimensions cannot be estimated (n = {self.n:,})."
        if not self.established:
            return (
                f"{start}No factor is established: the {len(self.items)} items have no more in "
                f"common than chance gives (n = {self.n:,})."
            )
        parallel = (
            ""
            if self.parallel_factors is None
            else f" and parallel analysis {self.parallel_factors}"
        )
        return (
            f"{start}The empirical Kaiser criterion keeps {self.ekc_factors} "
            f"factor{'s' * (self.ekc_factors != 1)}{parallel}, from {self.correlation} "
            f"correlations of {len(self.items)} items (n = {self.n:,})."
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        found = {}
        if self.eigenvalues is not None:
            columns = {
                "eigenvalue": self.eigenvalues,
                "ekc_reference": self.ekc_reference,
                "parallel_reference": self.parallel_reference,
            }
            known = {name: values for name, values in columns.items() if values is not None}
            found["Eigenvalues"] = pl.DataFrame(known).with_row_index("rank", 1)
        if solution := self.efa:
            labels = [f"F{k + 1}" for k in range(solution.n_factors)]
            found[f"Loadings ({solution.extraction}, {solution.rotation})"] = pl.DataFrame(
                {
                    "item": self.items,
                    "subscale": self.item_subscales,
                    "communality": solution.communalities,
                    **dict(zip(labels, solution.loadings.T, strict=True)),
                }
            )
            found["Factor correlations"] = pl.DataFrame(
                {
                    "factor": labels,
                    "variance_share": solution.variance_shares,
                    **dict(zip(labels, solution.factor_correlations, strict=True)),
                }
            )
        if self.detect:
            found["polyDETECT"] = pl.DataFrame(self.detect)
        return found


@waiting("dimensions")
def dimensions(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    subscale: str | None = None,
    n_factors: int | None = None,
    extraction: str = "minres",
    rotation: str = "oblimin",
    detect_on: Columns = ("median", "sum", "grm"),
    draws: int = 100,
    kaiser: str = "observed",
    unit: str = "persona",
    seed: int = 0,
) -> Results[Dimensions]:
    """How many factors lie behind the answers, and which items belong to which?

    The factors are counted by the empirical Kaiser criterion (Braeken & van Assen, 2017) and by
    parallel analysis. An exploratory factor analysis then gives the loadings, and polyDETECT checks
    whether one score would be enough. Reverse-worded items are turned round first.

    - `subscale` analyses that subscale alone, in place of all the items.
    - `n_factors` is the number of factors to extract. By default it is the number that the Kaiser
      criterion keeps.
    - `extraction` is "minres" for least squares, or "ml" for maximum likelihood.
    - `rotation` is "oblimin" or "geomin", which let the factors correlate, "varimax" or
      "quartimax", which do not, or "none".
    - `detect_on` names the scores that polyDETECT holds constant, each in turn: a respondent's
      "median", "mean" or "sum", or "grm" for the trait in a graded response model.
    - `draws` is the number of times that parallel analysis shuffles the answers. 0 skips it.
    - `kaiser` is "observed" for the usual criterion, or "reference" for the variant in Angelelli et
      al.'s table.

    It returns a `Dimensions` for each group.
    """
    retention = check_choice("kaiser", kaiser, KAISER), check_unit(unit)
    check_seed(seed)
    extraction = check_choice("extraction", extraction.lower(), EXTRACTIONS)
    method = extraction, check_choice("rotation", rotation.lower(), ROTATIONS)
    kinds = [check_choice("score", kind.lower(), SCORES) for kind in names(detect_on)]
    if n_factors is not None and n_factors < 1:
        raise InputError(f"n_factors is {n_factors}.", "Ask for at least 1, or leave it out.")
    if not 0 <= draws <= MAX_DRAWS:
        raise InputError(f"draws is {draws}.", f"Give a number from 0 to {MAX_DRAWS:,}.")
    found = samples(source, instrument=instrument, where=where, by=by)
    if subscale is not None:
        subscale = subscale_named(subscale, found)
        found = [sample for sample in found if subscale in sample.subscales]
    return Results(
        _analyse(s, subscale, n_factors, method, kinds, retention, draws, seed) for s in found
    )


def _analyse(
    sample: Sample,
    subscale: str | None,
    factors: int | None,
    method: tuple[str, str],
    kinds: list[str],
    retention: tuple[str, str],
    draws: int,
    seed: int,
) -> Dimensions:
    owner = {
        j: name for name, js in sample.subscales.items() if subscale in (None, name) for j in js
    }
    if len(owner) > MAX_ITEMS:
        raise InputError(
            f"{len(owner):,} items are over the limit of {MAX_ITEMS}.", "Name a subscale."
        )
    constant, notes = constant_columns(sample.keyed), list(sample.warnings)
    if flat := [sample.items[j] for j in sorted(owner) if constant[j]]:
        notes.append(f"Constant items are left out: {listed(flat)}.")
    columns = [j for j in sorted(owner) if not constant[j]]
    keyed, items = sample.keyed[:, columns], tuple(sample.items[j] for j in columns)
    keyed = keyed[answered := ~np.isnan(keyed).all(axis=1)]
    result = Dimensions(
        group=sample.group,
        n=len(keyed) if columns else sample.n,
        subscale=subscale,
        items=items,
        item_subscales=tuple(owner[j] for j in columns),
    )
    try:
        if len(items) < 3:
            raise EstimationError("Dimensions need at least 3 items whose answers vary.")
        correlation = correlate(keyed, items)
    except EstimationError as error:
        return replace(result, warnings=(*notes, str(error)))
    notes += [*correlation.warnings(), *pooled_cells(sample, "the dimensions")]
    if len(keyed) < max(50, 2 * len(items)):
        notes.append(f"{len(keyed)} respondents are few for {len(items)} items: expect much noise.")
    values = eigenvalues(correlation.matrix)
    subtract, unit = retention
    clusters = structure_clusters(sample, unit)
    effects = np.ones(1) if clusters is None else design_effects(keyed, clusters[answered])
    units = np.arange(len(keyed)) if clusters is None else clusters[answered]
    kaiser = empirical_kaiser(values, len(keyed) / effects, subtract=subtract)
    result = replace(
        result,
        correlation=correlation.method,
        eigenvalues=values,
        established=share_variance(keyed, units),
        ekc_reference=kaiser.reference,
        ekc_factors=kaiser.n_factors,
    )
    if draws:
        parallel = parallel_analysis(
            values, keyed, correlation.ordinal, draws=draws, seed=seed, design_effects=effects
        )
        result = replace(
            result, parallel_reference=parallel.reference, parallel_factors=parallel.n_factors
        )
        if parallel.n_factors < kaiser.n_factors:
            notes.append(
                f"Shuffled answers give eigenvalues as large past factor {parallel.n_factors}, so "
                f"the empirical Kaiser criterion's {kaiser.n_factors} may include noise."
            )
    try:
        solution = _factors(
            correlation.matrix, factors or kaiser.n_factors, items, method, seed, notes
        )
        result = replace(result, efa=solution)
    except EstimationError as error:
        notes.append(f"No exploratory factors. {error}")
    partitions: dict[str, ArrayLike] = {"subscales": result.item_subscales}
    if result.efa:
        partitions["factors"] = np.abs(result.efa.loadings).argmax(axis=1)
    rows: list[DetectRow] = []
    for kind in kinds:
        try:
            if kind == "grm" and not correlation.ordinal.all():
                raise EstimationError("The graded response model is for ordinal items.")
            rows += _detect(kind, _covariances(kind, keyed, items, notes), partitions)
        except EstimationError as error:
            notes.append(f"No polyDETECT on the {kind} score. {error}")
    passed = {row.score for row in rows if row.partition == "one cluster" and row.below_cutoffs}
    if split := {
        row.partition: None for row in rows if row.score in passed and not row.below_cutoffs
    }:
        notes.append(
            "As one cluster the items pass polyDETECT's cutoffs, but split by their "
            f"{' or '.join(split)} they do not: the pass is no evidence of one dimension."
        )
    return replace(result, detect=tuple(rows), warnings=tuple(notes))


def _factors(
    matrix: Floats,
    count: int,
    items: tuple[str, ...],
    method: tuple[str, str],
    seed: int,
    notes: list[str],
) -> FactorSolution:
    if not count:
        raise EstimationError("No eigenvalue passes the criterion: the items share no factor.")
    found = efa(matrix, count, items, extraction=method[0], rotation=method[1], seed=seed)
    notes += found.warnings
    residuals = (matrix - found.fitted)[np.triu_indices(len(items), 1)]
    return FactorSolution(
        count,
        *method,
        loadings=found.loadings,
        factor_correlations=found.phi,
        communalities=found.communalities,
        variance_shares=found.variance_shares,
        rmsr=float(np.sqrt(np.mean(residuals**2))),
    )


def _covariances(
    kind: str, keyed: Floats, items: tuple[str, ...], notes: list[str]
) -> ConditionalCovariances:
    if kind == "sum":
        found = sum_score_covariances(keyed)
        if found.n[0] < len(keyed):
            notes.append(f"polyDETECT on the sum uses the {found.n[0]:,.0f} complete respondents.")
        return found
    if kind == "grm":
        from panelist.stats.irt.grm import fit_grm

        fit = fit_grm(keyed, items)
        notes += [f"The GRM behind polyDETECT's score: {warning}" for warning in fit.warnings]
        return conditional_covariances(keyed, fit.eap)
    naive = np.nanmedian if kind == "median" else np.nanmean
    return conditional_covariances(keyed, naive(keyed, axis=1))


def _detect(
    kind: str, covariances: ConditionalCovariances, partitions: dict[str, ArrayLike]
) -> Iterator[DetectRow]:
    for partition, clusters in {"one cluster": None, **partitions}.items():
        if clusters is None or len(np.unique(clusters)) > 1:
            plain, weighted = (covariances.indices(clusters, weighted=w) for w in (False, True))
            figures = asdict(plain) | {f"weighted_{k}": v for k, v in asdict(weighted).items()}
            yield DetectRow(kind, partition, **figures, below_cutoffs=plain.unidimensional)
