"""A factor model's parameters, the moments that they imply, and the derivatives of those.

Factors that load on others by B have Φ = AΨA' and the means Aκ, with A = (I - B)⁻¹. Continuous
items have Σ = ΛΦΛ' + Θ and μ = ν + ΛAκ. Ordinal items follow the delta parameterisation:
correlations δΣδ off the diagonal, and thresholds δ(τ - μ).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from panelist.stats.arrays import Floats, Ints


@cache
def pairs(size: int, gap: int = 1) -> tuple[Ints, ...]:
    """The upper triangle's indices, with the diagonal where `gap` is 0."""
    return np.triu_indices(size, gap)


@cache
def moment_pairs(size: int) -> tuple[Ints, Ints]:
    """The diagonal's indices, and then the upper triangle's."""
    first, second = (np.r_[np.arange(size), side] for side in pairs(size))
    return first, second


class Implied(NamedTuple):
    """One group's implied moments: a matrix, and a vector of means or thresholds.

    Every parameter moves the matrix by a b' + b a'; `a` and `b` hold those vectors, a column each
    for the parameters of `Layout.covariance`. All gradients and informations follow from them.
    """

    matrix: Floats
    a: Floats
    b: Floats
    vector: Floats
    vector_jacobian: Floats


class ParameterName(NamedTuple):
    """As in lavaan's tables."""

    lhs: str
    op: str
    rhs: str

    def __str__(self) -> str:
        return f"{self.lhs} {self.op} {self.rhs}"


class ParameterLayout:
    """Where each parameter lies in one group's vector.

    `links` has a row for each loading: its indicator, with the factors numbered on from the items,
    and its factor. `correlated` has a row for each pair of items with a residual covariance, and
    `cut_items` gives each threshold's item where the items are ordinal. The block `unique` holds
    residual variances, or δ for ordinal items. A layout without `locations` has no means or
    thresholds: in one group they fit perfectly and can be left out.

    Methods that take `Any` work along the last axis, also of complex numbers, for the delta method.
    """

    def __init__(
        self,
        items: Sequence[str],
        factors: Sequence[str],
        links: Ints,
        correlated: Ints,
        cut_items: Ints | None = None,
        *,
        locations: bool = True,
    ) -> None:
        self.items, self.factors = tuple(items), tuple(factors)
        self.links, self.correlated = links, correlated
        self.cut_items, self.locations = cut_items, locations
        self.indicator, self.factor = np.ascontiguousarray(links.T)
        self.p, self.k = p, k = len(items), len(factors)
        cuts = 0 if cut_items is None else len(cut_items)
        sizes = [len(links), p, k * (k + 1) // 2, len(correlated)]
        sizes += [p, k, cuts] if locations else [0, 0, 0]
        ends = np.cumsum(sizes).tolist()
        blocks = [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
        self.loadings, self.unique, self.phi, self.residuals = blocks[:4]
        self.intercepts, self.means, self.cuts = blocks[4:]
        self.covariance, self.size = slice(ends[3]), ends[-1]
        self.of_items, self._identity = self.indicator < p, np.eye(p)
        self.higher_order = not self.of_items.all()
        self.membership = self._matrix(np.ones(self.size))[:p]
        first, second = pairs(k, 0)
        self.variances = self.phi.start + np.flatnonzero(first == second)
        self.phi_index = np.zeros((k, k), np.int64)
        self.phi_index[first, second] = self.phi_index[second, first] = np.arange(*ends[1:3])
        self._halves = np.where(first == second, 0.5, 1.0)
        # `implied` lays δI, the total loadings, the items' covariances with the factors, I and the
        # derivatives in `unique` side by side. These pick `a` and `b` from them.
        own, (i, j) = np.arange(p), correlated.T
        self._a = np.r_[self.indicator, p + 2 * k + own, p + first, i]
        self._b = np.r_[p + k + self.factor, 2 * (p + k) + own, p + second, j]
        self._b_scale = np.r_[np.ones(ends[1]), self._halves, np.ones(len(i))]

    @cached_property
    def names(self) -> list[ParameterName]:
        every, items, factors = self.items + self.factors, self.items, self.factors
        found = [(factors[f], "=~", every[i]) for i, f in self.links]
        found += [(item, "~~" if self.cut_items is None else "~*~", item) for item in items]
        found += [(factors[f], "~~", factors[g]) for f, g in np.transpose(pairs(self.k, 0))]
        found += [(items[i], "~~", items[j]) for i, j in self.correlated]
        if self.locations:
            found += [(name, "~", "1") for name in every]
        if self.locations and (owners := self.cut_items) is not None:
            ranks = np.arange(len(owners)) - np.searchsorted(owners, owners) + 1
            found += [(items[i], "|", f"t{rank}") for i, rank in zip(owners, ranks, strict=True)]
        return [ParameterName(*name) for name in found]

    def extended(self, links: Ints, correlated: Ints) -> tuple["ParameterLayout", Ints]:
        """A layout with more loadings and residual covariances, and this one's places in it."""
        more = np.r_[self.links, links], np.r_[self.correlated, correlated]
        wider = ParameterLayout(
            self.items, self.factors, *more, self.cut_items, locations=self.locations
        )
        places = np.arange(self.size)
        places[self.loadings.stop :] += len(links)
        places[self.residuals.stop :] += len(correlated)
        return wider, places

    def _matrix(self, values: Floats) -> Floats:
        """Λ above B."""
        matrix = np.zeros((self.p + self.k, self.k))
        matrix[self.indicator, self.factor] = values[self.loadings]
        return matrix

    def item_loadings(self, values: Floats) -> Floats:
        """Λ, items × factors."""
        return self._matrix(values)[: self.p]

    def _reach(self, values: Any) -> Any:
        """A: how much of each factor is in each."""
        if not self.higher_order:
            return np.eye(self.k)
        paths, own = np.zeros((*values.shape[:-1], self.k, self.k), values.dtype), ~self.of_items
        places = self.indicator[own] - self.p, self.factor[own]
        paths[..., places[0], places[1]] = values[..., self.loadings][..., own]
        # The series ends, as no factor loads on itself. Unlike elimination it keeps exact zeros.
        total = term = np.eye(self.k)
        while (term := term @ paths).any() and np.isfinite(term).all():
            total = total + term
        return total

    def factor_covariances(self, values: Any) -> Any:
        psi = values[..., self.phi_index]
        if not self.higher_order:
            return psi
        reach = self._reach(values)
        return reach @ psi @ reach.swapaxes(-1, -2)

    def factor_means(self, values: Any) -> Any:
        return (self._reach(values) @ values[..., self.means, None])[..., 0]

    @cached_property
    def _same_item(self) -> tuple[Ints, Ints, Floats | None]:
        """The pairs of loadings that one item has, and pairs × items to sum them by, if need be."""
        one, other = np.nonzero((self.indicator[:, None] == self.indicator) & self.of_items)
        owners = self.indicator[one]
        single = np.array_equal(owners, np.arange(self.p))
        return one, other, None if single else self._identity[owners]

    def item_variances(self, values: Any) -> tuple[Any, Any]:
        """Each item's total and residual variance. An ordinal item's are its latent response's."""
        (one, other, owners), unique = self._same_item, values[..., self.unique]
        phi = self.factor_covariances(values)[..., self.factor[one], self.factor[other]]
        common = values[..., one] * values[..., other] * phi
        if owners is not None:
            common = common @ owners
        if self.cut_items is None:
            return common + unique, unique
        return unique**-2, unique**-2 - common

    def implied(self, values: Floats) -> Implied:
        ordinal, identity, unique = self.cut_items is not None, self._identity, values[self.unique]
        direct, psi = self.item_loadings(values), values[self.phi_index]
        reach = self._reach(values) if self.higher_order else None
        total = direct if reach is None else direct @ reach
        scales, loadings = (
            (identity * unique, total * unique[:, None]) if ordinal else (identity, total)
        )
        structure = loadings @ psi
        matrix = structure @ loadings.T
        if len(self.correlated):
            i, j = self.correlated.T
            added = values[self.residuals] * (unique[i] * unique[j] if ordinal else 1)
            matrix[i, j] += added
            matrix[j, i] += added
        if reach is not None:
            structure = structure @ reach.T
        by_unique = matrix / unique if ordinal else identity / 2
        parts = np.concatenate([scales, loadings, structure, identity, by_unique], axis=1)
        a, b = parts.take(self._a, axis=1), parts.take(self._b, axis=1)
        b *= self._b_scale
        matrix.flat[:: self.p + 1] = 1.0 if ordinal else matrix.diagonal() + unique
        return Implied(matrix, a, b, *self._locations(values, total))

    def _locations(self, values: Floats, total: Floats) -> tuple[Floats, Floats]:
        if not self.locations:
            return np.empty(0), np.empty((0, self.size))
        mean = values[self.intercepts] + total @ values[self.means]
        means = self.factor_means(values) if self.higher_order else values[self.means]
        jacobian = np.zeros((self.p, self.size))
        jacobian[:, self.loadings] = self._moved(total) * means[self.factor]
        jacobian[:, self.intercepts] = self._identity
        jacobian[:, self.means] = total
        if (items := self.cut_items) is None:
            return mean, jacobian
        scale, distance = values[self.unique][items], values[self.cuts] - mean[items]
        jacobian = -scale[:, None] * jacobian[items]
        jacobian[:, self.unique] = self._identity[items] * distance[:, None]
        jacobian[:, self.cuts] = np.diag(scale)
        return scale * distance, jacobian

    def _moved(self, total: Floats) -> Floats:
        """Items × loadings: how the items move with each loading's indicator."""
        return np.concatenate([self._identity, total], axis=1).take(self.indicator, axis=1)

    def curvature(self, values: Floats, by_matrix: Floats, by_vector: Floats) -> Floats:
        """The part of a Hessian that is due to the moments' own second derivatives.

        It is for continuous items, from twice the gradient in the matrix and that in the vector.
        Each loading moves ΛA by u v', with u from `_moved` and v its factor's row of A.
        """
        reach, psi, (first, second) = self._reach(values), values[self.phi_index], pairs(self.k, 0)
        total = self.item_loadings(values) @ reach
        u, v, half = self._moved(total), reach[self.factor], np.zeros((self.size, self.size))
        half[self.loadings, self.loadings] = (u.T @ by_matrix @ u) * (v @ psi @ v.T) / 2
        pulls = u.T @ by_matrix @ total
        by_psi = pulls[:, first] * v[:, second] + pulls[:, second] * v[:, first]
        half[self.loadings, self.phi] = by_psi * self._halves
        slopes = pulls @ psi
        if self.locations:
            half[self.loadings, self.means] = (by_vector @ u)[:, None] * v
            slopes += np.outer(by_vector @ u, values[self.means])
        paths = np.flatnonzero(~self.of_items)
        half[self.loadings, paths] += (slopes @ v[paths].T) * v[:, self.indicator[paths] - self.p]
        return half + half.T


@dataclass(frozen=True)
class FactorModel:
    """`free` (groups × parameters) numbers the free parameters; -1 keeps one at its `fixed` value.

    Parameters that share a number are constrained to be equal, within a group or across groups.
    """

    layout: ParameterLayout
    free: Ints
    fixed: Floats

    @cached_property
    def size(self) -> int:
        return int(self.free.max()) + 1

    @cached_property
    def _cells(self) -> list[tuple[Ints, Ints]]:
        """Each group's free places, and where their pairs lie in a flat matrix of all."""
        each = ((free, np.flatnonzero(free >= 0)) for free in self.free)
        return [(used, (free[used, None] * self.size + free[used]).ravel()) for free, used in each]

    def of_group(self, row: int) -> "FactorModel":
        """One group's model by itself."""
        free = self.free[row : row + 1]
        numbers = np.searchsorted(np.unique(free[free >= 0]), free)
        return FactorModel(self.layout, np.where(free >= 0, numbers, -1), self.fixed[row : row + 1])

    def released(self, places: Sequence[int]) -> "FactorModel":
        """The model in which every group after the first has its own parameters in these places."""
        free, shape = self.free.copy(), (len(self.free) - 1, len(places))
        free[1:, list(places)] = self.size + np.arange(np.prod(shape)).reshape(shape)
        return FactorModel(self.layout, free, self.fixed)

    def expand(self, free: Floats) -> Floats:
        """Every group's full vector, from the free parameters."""
        return np.where(self.free >= 0, free[self.free], self.fixed)

    def nearest(self, values: Floats) -> Floats:
        """The free parameters closest to groups × parameters."""
        return self.collect(values) / self.collect(np.ones(values.shape))

    def collect(self, by_group: Floats) -> Floats:
        """Sum groups × parameters into the free parameters, as a gradient is summed."""
        return np.bincount(self.free.ravel() + 1, by_group.ravel())[1:].astype(float, copy=False)

    def collect_rows(self, by_group: list[Floats]) -> Floats:
        """Sum each group's rows × parameters matrix into one for the free parameters."""
        total = np.zeros((self.size, len(by_group[0])))
        for free, rows in zip(self.free, by_group, strict=True):
            for places in _distinct(free):
                total[free[places]] += rows.T[places]
        return total.T

    def collect_matrices(self, by_group: list[Floats]) -> Floats:
        """Sum each group's parameters × parameters matrix into one for the free parameters."""
        total = np.zeros(self.size**2)
        for (used, cells), matrix in zip(self._cells, by_group, strict=True):
            np.add.at(total, cells, matrix.take(used, axis=0).take(used, axis=1).ravel())
        return total.reshape(self.size, self.size)


def _distinct(free: Ints) -> list[Ints]:
    """The free places, in as few sets as have no number twice."""
    left, sets = np.flatnonzero(free >= 0), []
    while len(left):
        first = np.unique(free[left], return_index=True)[1]
        sets.append(left[first])
        left = np.delete(left, first)
    return sets
