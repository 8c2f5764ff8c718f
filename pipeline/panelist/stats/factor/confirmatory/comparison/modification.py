"""Modification indices: what each parameter that a model lacks would add to its fit."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from panelist.stats.arrays import Floats, Ints
from panelist.stats.factor.confirmatory.comparison.score_tests import score_tests
from panelist.stats.factor.confirmatory.fit import CfaFit
from panelist.stats.factor.confirmatory.model.layout import FactorModel, pairs

# The information matrix of a batch grows with the square of this.
_BATCH = 200


@dataclass(frozen=True)
class Modification:
    """A row of `lavaan::modindices`, whose `sepc.all` is `std_epc`.

    `mi` is the expected fall in the plain chi-square. `p_adjusted` is from the score test that fits
    the estimator and the clusters, times the number of parameters that were tried (Bonferroni).
    """

    compared: str
    lhs: str
    op: str
    rhs: str
    mi: float
    epc: float
    std_epc: float
    p_adjusted: float


def modification_indices(fit: CfaFit) -> list[Modification]:
    """Every fixed or absent loading and covariance, in each group, from the largest down."""
    rows, labels = [], list(fit.groups)
    for model, values, places in _batches(fit):
        cells = np.argwhere(model.free[:, places] < 0)
        cells[:, 1] = places[cells[:, 1]]
        if not len(cells):
            continue
        tests, layout = score_tests(fit.data, model, values, list(cells[:, None])), model.layout
        units = np.array([_units(model, own) for own in values])[cells[:, 0], cells[:, 1]]
        numbers = np.c_[tests.index, tests.change, tests.change * units, tests.p].tolist()
        each = zip(cells.tolist(), numbers, strict=True)
        rows += [(labels[g], layout.names[at], *own) for (g, at), own in each if own[0] == own[0]]
    found = [
        Modification(label, *name, mi, epc, std, min(p * len(rows), 1.0))
        for label, name, mi, epc, std, p in rows
    ]
    return sorted(found, key=lambda row: -row.mi)


def _batches(fit: CfaFit) -> Iterator[tuple[FactorModel, Floats, Ints]]:
    """The model with a few more parameters fixed at 0, its values, and the places to test."""
    solution = fit.inference.solution
    model, layout = solution.model, solution.model.layout
    present = np.zeros((layout.p, layout.p), bool)
    present[layout.correlated[:, 0], layout.correlated[:, 1]] = True
    links = np.argwhere(layout.membership == 0)
    absent = np.r_[links, np.transpose(pairs(layout.p))[~present[pairs(layout.p)]]]
    own = np.r_[layout.loadings, layout.phi, layout.residuals]
    for start in range(0, max(len(absent), 1), _BATCH):
        batch = np.split(absent[start : start + _BATCH], [max(len(links) - start, 0)])
        wider, places = layout.extended(*batch)
        free = np.full((len(model.free), wider.size), -1)
        values = np.zeros(free.shape)
        free[:, places], values[:, places] = model.free, solution.values
        new = np.setdiff1d(np.arange(wider.size), places)
        yield FactorModel(wider, free, values), values, new if start else np.r_[places[own], new]


@np.errstate(invalid="ignore", divide="ignore")
def _units(model: FactorModel, values: Floats) -> Floats:
    """What standardises a change in each loading and covariance."""
    layout, found = model.layout, np.full(len(values), np.nan)
    (total, residual), (i, j) = layout.item_variances(values), layout.correlated.T
    sd = np.sqrt(np.r_[total, layout.factor_covariances(values).diagonal()])
    found[layout.loadings] = sd[layout.p + layout.factor] / sd[layout.indicator]
    found[layout.phi_index] = np.outer(*[values[layout.variances] ** -0.5] * 2)
    found[layout.residuals] = (residual[i] * residual[j]) ** -0.5
    return found
