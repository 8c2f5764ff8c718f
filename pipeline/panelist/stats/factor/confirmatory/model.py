"""A factor model's parameters, the moments that they imply, and the derivatives of those.

Continuous items have Σ = ΛΦΛ' + Θ and μ = ν + Λκ. Ordinal items follow the delta
parameterisation: correlations δΛΦΛ'δ off the diagonal, and thresholds δ(τ - ν - Λκ).
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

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


class ParameterLayout:
    """Where each parameter lies in one group's vector.

    `factor` gives each item's factor and, for ordinal items, `cut_items` each threshold's item.
    The block `unique` holds residual variances, or δ for ordinal items. A layout without
    `locations` has no means or thresholds: in one group they fit perfectly and can be left out.
    """

    def __init__(
        self, factor: Ints, cut_items: Ints | None = None, *, locations: bool = True
    ) -> None:
        self.factor, self.cut_items, self.locations = factor, cut_items, locations
        self.p, self.k = p, k = len(factor), int(factor.max()) + 1
        cuts = 0 if cut_items is None else len(cut_items)
        sizes = [p, p, k * (k + 1) // 2, *([p, k, cuts] if locations else [0, 0, 0])]
        ends = np.cumsum(sizes).tolist()
        blocks = [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
        self.loadings, self.unique, self.phi, self.intercepts, self.means, self.cuts = blocks
        self.covariance, self.size = slice(ends[2]), ends[-1]
        self.membership, self._identity = np.eye(k)[factor], np.eye(p)
        first, second = pairs(k, 0)
        self.variances = self.phi.start + np.flatnonzero(first == second)
        self.phi_index = np.zeros((k, k), np.int64)
        self.phi_index[first, second] = self.phi_index[second, first] = np.arange(*ends[1:3])
        self._halves = np.where(first == second, 0.5, 1.0)

    def implied(self, values: Floats) -> Implied:
        ordinal, identity = self.cut_items is not None, self._identity
        unique, (first, second) = values[self.unique], pairs(self.k, 0)
        scale = unique if ordinal else np.ones(self.p)
        loadings = self.membership * (scale * values[self.loadings])[:, None]
        structure = loadings @ values[self.phi_index]
        matrix = structure @ loadings.T
        a = np.concatenate([identity * scale, identity, loadings[:, first]], axis=1)
        by_unique = matrix / scale if ordinal else identity / 2
        by_phi = loadings[:, second] * self._halves
        b = np.concatenate([structure[:, self.factor], by_unique, by_phi], axis=1)
        matrix.flat[:: self.p + 1] = 1.0 if ordinal else matrix.diagonal() + unique
        return Implied(matrix, a, b, *self._locations(values))

    def _locations(self, values: Floats) -> tuple[Floats, Floats]:
        if not self.locations:
            return np.empty(0), np.empty((0, self.size))
        loadings, means = values[self.loadings], values[self.means][self.factor]
        mean, jacobian = values[self.intercepts] + loadings * means, np.zeros((self.p, self.size))
        jacobian[:, self.loadings] = np.diag(means)
        jacobian[:, self.intercepts] = self._identity
        jacobian[:, self.means] = self.membership * loadings[:, None]
        if (items := self.cut_items) is None:
            return mean, jacobian
        scale, distance = values[self.unique][items], values[self.cuts] - mean[items]
        jacobian = -scale[:, None] * jacobian[items]
        jacobian[:, self.unique] = self._identity[items] * distance[:, None]
        jacobian[:, self.cuts] = np.diag(scale)
        return scale * distance, jacobian

    def curvature(self, values: Floats, by_matrix: Floats, by_vector: Floats) -> Floats:
        """The part of a Hessian that is due to the moments' own second derivatives.

        It is for continuous items, from twice the gradient in the matrix and that in the vector.
        """
        half, items = np.zeros((self.size, self.size)), np.arange(self.p)
        phi = values[self.phi_index][np.ix_(self.factor, self.factor)]
        half[self.loadings, self.loadings] = by_matrix * phi / 2
        pulls = by_matrix @ (self.membership * values[self.loadings, None])
        half[items[:, None], self.phi_index[self.factor]] = pulls
        if self.locations:
            half[items, self.means.start + self.factor] = by_vector
        return half + half.T

    def neutral(self) -> Floats:
        """The values at which parameters are fixed: 1 for factor variances and δ, else 0."""
        values = np.zeros(self.size)
        values[self.variances] = values[self.unique] = 1
        return values

    def start(self, matrix: Floats, vector: Floats, like: Floats | None = None) -> Floats:
        """Starting values from each factor's principal component, pointing the way of `like`."""
        sd = np.sqrt(matrix.diagonal())
        correlations = matrix / np.outer(sd, sd)
        weights, standard = np.zeros((self.p, self.k)), np.zeros(self.p)
        for factor in range(self.k):
            items = np.flatnonzero(self.factor == factor)
            values, vectors = np.linalg.eigh(correlations[items][:, items])
            axis, size = vectors[:, -1], len(items)
            lean = axis.sum() if like is None else axis @ like[self.loadings][items]
            weights[items, factor] = axis = axis if lean >= 0 else -axis
            # Exact where the loadings are equal.
            common = max((values[-1] - 1) * size / (size - 1), 0.05 * size)
            standard[items] = np.clip(axis * np.sqrt(common), -0.97, 0.97)
        phi = weights.T @ correlations @ weights
        start = self.neutral()
        start[self.phi_index] = 0.95 * phi / np.sqrt(np.outer(phi.diagonal(), phi.diagonal()))
        start[self.variances], start[self.loadings] = 1, standard * sd
        if self.cut_items is None:
            start[self.unique] = (1 - standard**2) * sd**2
        if self.locations:
            start[self.intercepts if self.cut_items is None else self.cuts] = vector
        return start


@dataclass(frozen=True)
class FactorModel:
    """`free` (groups × parameters) numbers the free parameters; -1 fixes one at its neutral value.

    Groups that share a number are constrained to be equal there.
    """

    layout: ParameterLayout
    free: Ints

    @property
    def size(self) -> int:
        return int(self.free.max()) + 1

    def expand(self, free: Floats) -> Floats:
        """Every group's full vector, from the free parameters."""
        return np.where(self.free >= 0, free[self.free], self.layout.neutral())

    def collect(self, by_group: Floats) -> Floats:
        """Sum groups × parameters into the free parameters, as a gradient is summed."""
        return np.bincount(self.free.ravel() + 1, by_group.ravel())[1:].astype(float, copy=False)

    def collect_rows(self, by_group: list[Floats]) -> Floats:
        """Sum each group's rows × parameters matrix into one for the free parameters."""
        total = np.zeros((len(by_group[0]), self.size))
        for free, rows in zip(self.free, by_group, strict=True):
            np.add.at(total.T, free[free >= 0], rows.T[free >= 0])
        return total

    def collect_matrices(self, by_group: list[Floats]) -> Floats:
        """Sum each group's parameters × parameters matrix into one for the free parameters."""
        total = np.zeros((self.size, self.size))
        for free, matrix in zip(self.free, by_group, strict=True):
            used = free >= 0
            total[np.ix_(free[used], free[used])] += matrix[used][:, used]
        return total


def build(layout: ParameterLayout, groups: int = 1, level: str = "configural") -> FactorModel:
    """The model of one level of invariance: configural, thresholds, metric or scalar.

    The first group has factor means 0 and variances 1, and so have the others until a constraint
    identifies theirs. Ordinal items follow Wu and Estabrook (2016): equal thresholds free the
    intercepts and δ, and scalar invariance fixes the intercepts again.
    """
    own, shared, later = np.zeros((3, layout.size), bool)
    own[layout.loadings] = own[layout.phi] = True
    own[layout.variances] = False
    metric, scalar = level in ("metric", "scalar"), level == "scalar"
    shared[layout.loadings], later[layout.variances], later[layout.means] = metric, metric, scalar
    if layout.cut_items is None:
        own[layout.unique] = own[layout.intercepts] = True
        shared[layout.intercepts] = scalar
    else:
        own[layout.cuts] = True
        if level != "configural":
            shared[layout.cuts], later[layout.intercepts] = True, not scalar
            # One threshold cannot fix both origin and unit: such an item's δ waits for its loading,
            # and a factor of such items alone has no unit of its own until intercepts are equal.
            several = np.bincount(layout.cut_items) > 1
            later[layout.unique] = several | metric
            later[layout.variances] &= scalar | (several @ layout.membership > 0)
    free = np.full((groups, layout.size), -1)
    free[0, own] = np.arange(own.sum())
    fresh = (own & ~shared) | later
    for group in range(1, groups):
        free[group, shared] = free[0, shared]
        free[group, fresh] = free.max() + 1 + np.arange(fresh.sum())
    return FactorModel(layout, free)
