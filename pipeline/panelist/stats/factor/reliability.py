"""Internal consistency: alpha and its relatives, and omega.

Scores are respondents × items, with reverse keys applied. Incomplete rows are left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats, Ints, complete_rows, item_names
from panelist.stats.correlation.matrix import constant_columns
from panelist.stats.factor.confirmatory.estimate import Moments, invert, solve
from panelist.stats.factor.confirmatory.model.builder import build, layout_of
from panelist.stats.factor.confirmatory.model.layout import FactorModel
from panelist.stats.factor.confirmatory.model.specification import Specification
from panelist.stats.factor.confirmatory.normal import NormalMoments
from panelist.stats.factor.confirmatory.ordinal import OrdinalMoments

COEFFICIENTS = (
    "alpha",
    "standardized_alpha",
    "ordinal_alpha",
    "omega",
    "omega3",
    "composite_reliability",
    "categorical_omega",
    "categorical_omega3",
    "categorical_composite_reliability",
)


def alpha_of(matrix: Floats) -> float:
    """k / (k - 1) × (1 - trace / sum), of a covariance or correlation matrix of k items."""
    k, total = len(matrix), matrix.sum()
    if k < 2:
        raise EstimationError("Alpha needs at least 2 items whose answers vary.")
    if not total > 1e-12 * matrix.trace():
        raise EstimationError("Alpha does not exist: the total score does not vary.")
    return float(k / (k - 1) * (1 - matrix.trace() / total))


def alpha(scores: ArrayLike) -> float:
    """Cronbach's (1951) alpha, without constant items. In R, `psych::alpha(na.omit(x))`."""
    return alpha_of(_covariance(_varying(complete_rows(scores))))


def stratified_alpha(scores: ArrayLike, subscales: Sequence[Sequence[int]]) -> float:
    """1 - Σ var(subscale) (1 - its alpha) / var(total) (Cronbach, Schönemann & McKie, 1965).

    `subscales` lists each one's columns. In R, `sirt::stratified.cronbach.alpha`.
    """
    values = complete_rows(scores)
    covariance, varies, error = _covariance(values), ~constant_columns(values), 0.0
    for columns in subscales:
        kept = [column for column in columns if varies[column]]
        if len(kept) == 1:
            raise EstimationError("Stratified alpha needs 2 items that vary in every subscale.")
        if kept:
            block = covariance[np.ix_(kept, kept)]
            error += (len(kept) * block.trace() - block.sum()) / (len(kept) - 1)
    every = [column for columns in subscales for column in columns]
    total = covariance[np.ix_(every, every)].sum()
    if not varies.any() or not total > 1e-12 * covariance.trace():
        raise EstimationError("Stratified alpha does not exist: the total score does not vary.")
    return float(1 - error / total)


def item_statistics(scores: Floats) -> tuple[Floats, Floats]:
    """Each item's correlation with the sum of the rest, and alpha without it; NaN if undefined."""
    values = complete_rows(scores)
    varies = ~constant_columns(values)
    covariance, k = _covariance(values[:, varies]), varies.sum()
    own, with_total = covariance.diagonal(), covariance.sum(axis=1)
    rest = covariance.sum() - 2 * with_total + own
    rest[rest <= 1e-12 * own.sum()] = np.nan
    item_rest, without = np.full((2, len(varies)), np.nan)
    item_rest[varies] = (with_total - own) / np.sqrt(own * rest)
    if k > 2:
        without[varies] = (k - 1) / (k - 2) * (1 - (own.sum() - own) / rest)
    return item_rest, without


def centre_within(scores: Floats, cells: Ints) -> Floats:
    """Complete rows, less their cell's means: what is left once cells no longer differ."""
    # Taking off one of the cell's own rows first keeps a constant item at exactly 0.
    anchor = np.zeros(cells.max() + 1, np.int64)
    anchor[cells] = np.arange(len(cells))
    shifted, sizes = scores - scores.take(anchor[cells], axis=0), np.maximum(np.bincount(cells), 1)
    means = np.array([np.bincount(cells, column) / sizes for column in shifted.T]).T
    return shifted - means.take(cells, axis=0)


_WHOLE = 1 + 1e-9


@dataclass(frozen=True)
class Coefficients:
    """The `COEFFICIENTS` that exist, by name; `warnings` says why another does not."""

    values: dict[str, float]
    loadings: Floats  # Standardised, by maximum likelihood; NaN where there are none.
    warnings: tuple[str, ...]

    @property
    def reported(self) -> dict[str, float]:
        """Those that can be a reliability. R prints a value above 1 too, as `values` does."""
        return {name: value for name, value in self.values.items() if value <= _WHOLE}


def coefficients(
    scores: ArrayLike, names: Sequence[str] | None = None, *, ordinal: bool = True
) -> Coefficients:
    """Every coefficient of one scale; those from polychorics only if the items are `ordinal`.

    From a one-factor model, omega is (Σλ)² over that plus Σθ, and omega3 is (Σλ)² over the
    observed variance of the total (McDonald, 1999). Composite reliability is omega on standardised
    loadings. The categorical omegas are Green and Yang's (2009), from a DWLS fit. Ordinal alpha is
    alpha of the polychoric matrix (Zumbo et al., 2007). In R, `semTools::reliability`.
    """
    values = complete_rows(scores)
    labels = np.asarray(item_names(names, values.shape[1]))
    loadings = np.full(len(labels), np.nan)
    if len(values) < 3:
        return Coefficients({}, loadings, ("Fewer than 3 respondents answered every item.",))
    # Item by item in memory, which is how every later step reads them.
    values = np.asfortranarray(values)
    varies, found, notes = ~constant_columns(values), {}, []
    if not varies.all():
        notes.append(f"Constant items are left out: {listed(labels[~varies])}.")
        values = values[:, varies]
    kept = labels[varies].tolist()
    try:
        covariance = _covariance(values)
        found["alpha"] = alpha_of(covariance)
        sd = np.sqrt(covariance.diagonal())
        found["standardized_alpha"] = alpha_of(covariance / np.outer(sd, sd))
    except EstimationError as error:
        return Coefficients(found, loadings, (*notes, str(error)))
    try:
        raw, residuals = _one_factor(NormalMoments(values, kept))
        common = raw.sum() ** 2
        loadings[varies] = standard = raw / np.sqrt(raw**2 + residuals)
        found["omega"] = common / (common + residuals.sum())
        found["omega3"] = common / covariance.sum()
        found["composite_reliability"] = _composite(standard)
        notes += _heywood("Omega", standard, kept)
    except EstimationError as error:
        notes.append(f"No omega. {error}")
    if ordinal:
        try:
            moments = OrdinalMoments(values, kept)
            notes += moments.correlation.warnings(repair=False)
            found["ordinal_alpha"] = alpha_of(moments.matrix)
            found |= _categorical(moments, kept, notes)
        except EstimationError as error:
            notes.append(f"No categorical omega. {error}")
    if above := [name for name, value in found.items() if value > _WHOLE]:
        notes.append(
            f"Above 1, and so left out: {listed(above)}. One factor does not describe these items."
        )
    return Coefficients({key: float(value) for key, value in found.items()}, loadings, tuple(notes))


def _varying(values: Floats) -> Floats:
    return values[:, ~constant_columns(values)]


def _covariance(values: Floats) -> Floats:
    if len(values) < 3:
        raise EstimationError("Fewer than 3 respondents answered every item.")
    centred = values - np.ones(len(values)) @ values / len(values)
    return centred.T @ centred / len(values)


@cache
def _congeneric(p: int, ordinal: bool) -> FactorModel:
    names = item_names(None, p)
    model = Specification.of({"factor": range(p)}, names)
    return build(model, layout_of(model, names, np.arange(p) if ordinal else None, locations=False))


def _one_factor(moments: Moments, *, ordinal: bool = False) -> tuple[Floats, Floats]:
    if (p := len(moments.matrix)) < 3:
        raise EstimationError("A factor model needs at least 3 items whose answers vary.")
    model = _congeneric(p, ordinal)
    layout, solution = model.layout, solve(model, [moments])
    invert(solution.information)  # Refuses loadings that the answers do not identify.
    return solution.values[0, layout.loadings], solution.values[0, layout.unique]


def _composite(standard: Floats) -> float:
    common = standard.sum() ** 2
    return float(common / (common + np.sum(1 - standard**2)))


def _heywood(name: str, standard: Floats, names: Sequence[str]) -> list[str]:
    if not (over := np.abs(standard) > 1).any():
        return []
    items = listed(np.asarray(names)[over])
    return [f"{name} rests on a Heywood case: the residual variance is negative for {items}."]


def _categorical(
    moments: OrdinalMoments, names: Sequence[str], notes: list[str]
) -> dict[str, float]:
    standard, _ = _one_factor(moments, ordinal=True)
    notes += _heywood("Categorical omega", standard, names)
    if moments.correlation.boundary_pairs:
        notes.append("Categorical omega is fitted without the pairs that correlate ±1.")
    common = np.outer(standard, standard)
    true, observed = moments.total_variance(common), moments.total_variance(moments.matrix)
    own = np.diag(common.diagonal())
    implied = true - moments.total_variance(own) + moments.total_variance(np.eye(len(own)))
    if min(implied, observed) <= 0:
        raise EstimationError("The polychoric correlations leave the total score no variance.")
    return {
        "categorical_omega": true / implied,
        "categorical_omega3": true / observed,
        "categorical_composite_reliability": _composite(standard),
    }
