"""Starting values for any factor model, from principal components."""

from graphlib import TopologicalSorter

import numpy as np

from panelist.stats.arrays import Floats, Mask
from panelist.stats.factor.confirmatory.model.layout import FactorModel, ParameterLayout


def starting_values(model: FactorModel, moments: list[tuple[Floats, Floats]]) -> Floats:
    """Groups × parameters from each group's matrix and vector. All point the way of the first."""
    found, like = np.empty(model.free.shape), None
    for row, (matrix, vector) in enumerate(moments):
        layout, free, fixed = model.layout, model.free[row] >= 0, model.fixed[row]
        sd = np.sqrt(matrix.diagonal())
        loadings, psi = _standard(layout, free, fixed, matrix / np.outer(sd, sd), like)
        like, values = loadings if like is None else like, np.where(free, 0, fixed)
        left = np.maximum(1 - np.square(loadings[: layout.p]).sum(axis=1), 0.05)
        values[layout.unique] = left * sd**2 if layout.cut_items is None else 1
        units = _units(layout, fixed, loadings, psi, sd)
        scaled = loadings * np.r_[sd, units][:, None] / units
        values[layout.loadings] = scaled[layout.indicator, layout.factor]
        values[layout.phi_index] = psi * np.outer(units, units)
        if layout.locations and layout.cut_items is not None:
            values[layout.cuts] = vector
        elif layout.locations:
            _set_means(layout, values, free, vector)
        found[row] = np.where(free, values, fixed)
    return found


def _standard(
    layout: ParameterLayout, free: Mask, fixed: Floats, correlations: Floats, like: Floats | None
) -> tuple[Floats, Floats]:
    """Λ above B, and Ψ, for items and factors of unit variance.

    A factor takes what those before it that it is uncorrelated with have left of its items.
    """
    p, k = layout.p, layout.k
    loadings, weights = np.zeros((p + k, k)), np.zeros((p, k))
    related, lower = free[layout.phi_index], np.zeros(k, bool)
    lower[layout.indicator[~layout.of_items] - p] = True
    linked = related | np.outer(lower, lower) | np.eye(k, dtype=bool)
    present = free[layout.loadings] | (fixed[layout.loadings] != 0)
    owned = np.zeros((p + k, k))
    owned[layout.indicator, layout.factor] = present
    estimated = np.bincount(layout.factor, free[layout.loadings], k) > 0
    for factor in np.lexsort((-owned[:p].sum(axis=0), linked.sum(axis=0) == 1, ~estimated)):
        if not len(items := np.flatnonzero(owned[:p, factor])):
            continue
        taken = loadings[items][:, ~linked[factor]]
        if not estimated[factor] and taken.any():  # A random intercept, which is seldom large.
            given = layout.item_loadings(fixed)[items, factor]
            loadings[items, factor] = 0.15 * given / np.abs(given).max()
            continue
        left = correlations[items][:, items] - 0.8 * taken @ taken.T
        axis, size = _axis(left, None if like is None else like[items, factor])
        weights[items, factor] = axis
        shares = owned[items][:, linked[factor]].sum(axis=1)
        loadings[items, factor] = np.clip(axis * size, -0.97, 0.97) / shares
    for factor in _upwards(layout) if layout.higher_order else ():
        if len(below := np.flatnonzero(owned[p:, factor])):
            among = _correlations(weights[:, below], correlations)
            axis, size = _axis(among, None if like is None else like[p + below, factor])
            loadings[p + below, factor] = np.clip(axis * size, -0.9, 0.9)
            weights[:, factor] += weights[:, below] @ axis
    psi = 0.95 * _correlations(weights, correlations) * related * np.outer(~lower, ~lower)
    np.fill_diagonal(psi, np.maximum(1 - np.square(loadings[p:]).sum(axis=1), 0.1))
    return loadings, psi


def _axis(correlations: Floats, like: Floats | None) -> tuple[Floats, float]:
    """The first principal axis, and the length that is exact where the loadings are equal."""
    count = len(correlations)
    if count == 1:
        return np.ones(1), 0.9
    np.fill_diagonal(correlations, 1)
    values, vectors = np.linalg.eigh(correlations)
    axis = vectors[:, -1]
    lean = axis.sum() if like is None else axis @ like
    common = max((values[-1] - 1) * count / (count - 1), 0.05 * count)
    return axis if lean >= 0 else -axis, np.sqrt(common)


def _correlations(weights: Floats, correlations: Floats) -> Floats:
    products = weights.T @ correlations @ weights
    sd = np.sqrt(np.maximum(products.diagonal(), 1e-12))
    return products / np.outer(sd, sd)


def _upwards(layout: ParameterLayout) -> list[int]:
    """The factors, each after those that load on it."""
    order = TopologicalSorter({factor: [] for factor in range(layout.k)})
    for indicator, factor in layout.links[~layout.of_items].tolist():
        order.add(factor, indicator - layout.p)
    return list(order.static_order())


def _units(
    layout: ParameterLayout, fixed: Floats, loadings: Floats, psi: Floats, sd: Floats
) -> Floats:
    """Each factor's standard deviation, with its sign, as its fixed loading or variance sets it."""
    variances = fixed[layout.variances]
    units = np.r_[sd, np.sqrt(np.where(variances > 0, variances / psi.diagonal(), 1))]
    markers = np.flatnonzero(fixed[layout.loadings])
    for factor in _upwards(layout) if len(markers) else ():
        if len(own := markers[layout.factor[markers] == factor]):
            indicator = layout.indicator[own[0]]
            standard = loadings[indicator, factor]
            standard = np.copysign(max(abs(standard), 0.1), standard)
            units[layout.p + factor] = standard * units[indicator] / fixed[own[0]]
    return units[layout.p :]


def _set_means(layout: ParameterLayout, values: Floats, free: Mask, vector: Floats) -> None:
    """The factor means that the fixed intercepts ask for, and then the other intercepts."""
    given, means = ~free[layout.intercepts], layout.means.start + np.flatnonzero(free[layout.means])
    if given.any() and len(means):
        at = layout.implied(values)
        slopes = at.vector_jacobian[given][:, means]
        values[means] = np.linalg.lstsq(slopes, (vector - at.vector)[given], rcond=None)[0]
    if values[layout.means].any():
        vector = vector - layout.item_loadings(values) @ layout.factor_means(values)
    values[layout.intercepts] = vector
