"""A linear model of factors, which may have empty, aliased or restricted levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.inference.least_squares import TTests, least_squares

MOST_COLUMNS = 400
# An empty cell in which chance would put this many rows was kept empty by the design.
_EXPECTED = 10
_EVIDENT = 1e-4
_ROUNDING = 1e-12


@dataclass(frozen=True)
class FactorTerm:
    """A factor, or the cells of several: a code below `size` for each row."""

    codes: Ints
    size: int

    def crossed(self, other: "FactorTerm") -> "FactorTerm":
        return FactorTerm(self.codes * other.size + other.codes, self.size * other.size)

    def totals(self, weights: Floats | None = None) -> Floats:
        return np.bincount(self.codes, weights, self.size).astype(float)

    def occupied(self) -> "FactorTerm":
        """The same cells, without the empty ones."""
        used = self.totals() > 0
        return FactorTerm((np.cumsum(used) - 1)[self.codes], int(used.sum()))


@dataclass(frozen=True)
class FactorialModel:
    """A column for every level of every term, and then the `covariates` (rows × any).

    Contrasts are over all those columns. One that the rows cannot estimate comes out as NaN
    (Searle, 1971), so no choice of which column to drop can show in a result.
    """

    terms: Sequence[FactorTerm]
    covariates: Floats
    clusters: Ints
    weights: Floats | None = None

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum([0, *(term.size for term in self.terms)])

    @property
    def width(self) -> int:
        return int(self.starts[-1]) + self.covariates.shape[1]

    def placed(self, term: int, contrasts: Floats) -> Floats:
        """Contrasts of one term's levels, as contrasts of all the columns."""
        whole = np.zeros((len(contrasts), self.width))
        whole[:, self.starts[term] : self.starts[term + 1]] = contrasts
        return whole

    def tests(self, y: Floats, contrasts: Floats) -> TTests:
        """CR2 tests. Where nothing varies around an estimate, its error is unknown, and not 0."""
        kept, known = self._basis[0], self.estimable(contrasts)
        found = np.full((3, len(contrasts)), np.nan)
        if known.any() and len(y) > len(kept):
            fit = least_squares(self._x, y, self.clusters, self.weights)
            found[:, known] = fit.tests(contrasts[np.ix_(known, kept)])
        elif known.any():
            found[0, known] = self.row_weights(contrasts[known]).T @ y
        return without_rounding(found, y)

    def estimable(self, contrasts: Floats) -> Mask:
        kept, others = self._basis
        gaps = np.abs(contrasts[:, kept] @ others - contrasts).max(axis=1, initial=0)
        return (gaps < 1e-6) & contrasts.any(axis=1)

    def row_weights(self, contrasts: Floats) -> Floats:
        """What each row's y adds to each estimate: W X (X′ W X)⁻¹ c, rows × contrasts."""
        return self._w[:, None] * (self.columns @ self._solved(contrasts[:, self._basis[0]].T))

    def coefficients_of(self, columns: sparse.csr_array) -> Floats:
        """The regression of each of these columns on the model's: all columns × theirs."""
        return self._solved((self._x.T @ (sparse.diags_array(self._w) @ columns)).toarray())

    def adjusted(self, term: int) -> Floats:
        """Contrasts for the mean prediction, with every row set to each level of the term."""
        rows = np.tile(self.columns.T @ self._w / self._w.sum(), (self.terms[term].size, 1))
        rows[:, self.starts[term] : self.starts[term + 1]] = np.eye(len(rows))
        return rows

    def estimates(self, y: Floats, contrasts: Floats) -> Floats:
        return np.where(self.estimable(contrasts), contrasts @ self._fitted(y), np.nan)

    def residual_sd(self, y: Floats) -> float | None:
        if (df := len(y) - len(self._basis[0])) < 1:
            return None
        sd = float(np.sqrt(self._w @ (y - self.columns @ self._fitted(y)) ** 2 / df))
        return sd if sd > _ROUNDING * np.abs(y).max() else 0.0

    def _fitted(self, y: Floats) -> Floats:
        return self._solved(self._x.T @ (self._w * y))

    def _solved(self, cross: Floats) -> Floats:
        """(X′ W X)⁻¹ `cross`, with zeros for the columns that others determine."""
        kept, found = self._basis[0], np.zeros((self.width, *cross.shape[1:]))
        found[kept] = np.linalg.solve(self._gram[np.ix_(kept, kept)], cross)
        return found

    @cached_property
    def columns(self) -> sparse.csr_array:
        if self.width > MOST_COLUMNS:
            raise EstimationError(
                f"The model has {self.width:,} levels and covariates; the limit is {MOST_COLUMNS}."
            )
        n, k = len(self.clusters), len(self.terms) + self.covariates.shape[1]
        places, values = np.empty((n, k), np.int32), np.ones((n, k))
        for j, term in enumerate(self.terms):
            places[:, j] = term.codes + self.starts[j]
        places[:, len(self.terms) :] = np.arange(self.starts[-1], self.width)
        centred = self.covariates - self.covariates.mean(axis=0)
        varies = np.ptp(self.covariates, axis=0) > 0
        values[:, len(self.terms) :] = centred / np.where(varies, centred.std(axis=0), np.inf)
        ends = np.arange(0, n * k + 1, k, dtype=np.int32 if n * k < 2**31 else np.int64)
        return sparse.csr_array((values.ravel(), places.ravel(), ends), (n, self.width))

    @cached_property
    def _w(self) -> Floats:
        w = np.ones(len(self.clusters)) if self.weights is None else self.weights
        return w / w.mean()

    @cached_property
    def _gram(self) -> Floats:
        return (self.columns.T @ (sparse.diags_array(self._w) @ self.columns)).toarray()

    @cached_property
    def _basis(self) -> tuple[Ints, Floats]:
        """The columns that no earlier ones determine, and all columns as combinations of those."""
        gram, kept, factor = self._gram, list[int](), np.zeros_like(self._gram)
        for j in range(len(gram)):
            left = gram[j] - factor[: len(kept), j] @ factor[: len(kept)]
            if left[j] > 1e-9 * gram[j, j]:
                factor[len(kept)] = left / np.sqrt(left[j])
                kept.append(j)
        factor = factor[: len(kept)]
        return np.array(kept), solve_triangular(factor[:, kept], factor)

    @cached_property
    def _x(self) -> sparse.csr_array:
        return self.columns[:, self._basis[0]]


def without_rounding(found: Floats, y: Floats) -> TTests:
    """Estimates, errors and df (3 × any), with rounding error taken for neither of the first."""
    noise = _ROUNDING * np.abs(y).max(initial=0)
    estimate, (se, df) = found[0], np.where(found[1] > noise, found[1:], np.nan)
    return TTests(np.where(np.abs(estimate) <= noise, 0, estimate), se, df)


def level_means(
    y: Floats, term: FactorTerm, clusters: Ints, weights: Floats | None = None
) -> TTests:
    """Each level's own mean, as `cregg::mm` but with CR2 errors.

    No level's fit depends on another's rows, so each is a regression on a constant.
    """
    found, order = np.full((3, term.size), np.nan), np.argsort(term.codes, kind="stable")
    for level, rows in enumerate(np.split(order, term.totals().cumsum()[:-1].astype(int))):
        x, values, units = np.ones(len(rows)), y[rows], clusters[rows]
        if weights is None:
            # A cluster of m rows rotates into one, with x = √m, which changes no result.
            units, place, sizes = np.unique(units, return_inverse=True, return_counts=True)
            x, values = np.sqrt(sizes), np.bincount(place, values) / np.sqrt(sizes)
        if len(x) > 1:
            own = None if weights is None else weights[rows]
            found[:, [level]] = least_squares(x[:, None], values, units, own).tests(np.ones((1, 1)))
        elif len(x):
            found[0, level] = values[0] / x[0]
    return without_rounding(found, y)


def against(reference: int, size: int) -> Floats:
    """Each other level minus the reference, a row each."""
    return np.delete(np.eye(size) - np.eye(size)[reference], reference, axis=0)


def restricted_pairs(terms: Sequence[FactorTerm]) -> list[tuple[int, int]]:
    """The pairs of factors with a combination of levels that the design evidently left out."""
    totals = [term.totals() for term in terms]
    return [
        (a, b)
        for a, b in combinations(range(len(terms)), 2)
        for expected in [np.outer(totals[a], totals[b]).ravel() / len(terms[a].codes)]
        if (expected[terms[a].crossed(terms[b]).totals() == 0] >= _EXPECTED).any()
    ]


def are_associated(a: FactorTerm, b: FactorTerm) -> bool:
    """Whether two factors were evidently not drawn independently, by Pearson's chi-square."""
    expected = np.outer(a.totals(), b.totals()).ravel() / len(a.codes)
    statistic = ((a.crossed(b).totals() - expected) ** 2 / expected).sum()
    return bool(chdtrc((a.size - 1) * (b.size - 1), statistic) < _EVIDENT)


def linked(sets: Sequence[Sequence[int]], count: int) -> list[list[int]]:
    """The groups of factors that these sets of them tie together."""
    ties = np.zeros((count, count))
    for own in sets:
        ties[np.ix_(own, own)] = 1
    labels = connected_components(ties)[1]
    groups = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
    return [group for group in groups if len(group) > 1]


def cells_of(terms: Sequence[FactorTerm]) -> FactorTerm:
    """The combinations of levels that occur."""
    cells = terms[0].occupied()
    for term in terms[1:]:
        cells = cells.crossed(term).occupied()
    return cells


def within_strata(
    factor: FactorTerm,
    reference: int,
    strata: FactorTerm,
    cells: FactorTerm,
    weights: Floats | None,
) -> Floats:
    """Each level minus the reference, as contrasts of the `cells` of the factor and the strata.

    A level is compared in the strata that hold both it and the reference, weighted by their sizes
    (Hainmueller, Hopkins & Yamamoto, 2014). With no such stratum, its row is zero.
    """
    place = np.full((factor.size, strata.size), -1)
    place[factor.codes, strata.codes] = cells.codes
    found, sizes = np.zeros((factor.size, cells.size)), strata.totals(weights)
    for level in range(factor.size):
        both = (place[level] >= 0) & (place[reference] >= 0)
        shares = sizes[both] / (sizes[both].sum() or 1)
        found[level, place[level, both]] += shares
        found[level, place[reference, both]] -= shares
    return np.delete(found, reference, axis=0)
