"""Modification indices: what each parameter that a model lacks would add to its fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isnan

import numpy as np

from panelist.stats.arrays import Floats, Ints
from panelist.stats.factor.confirmatory.comparison.score_tests import score_tests
from panelist.stats.factor.confirmatory.estimate import Solution
from panelist.stats.factor.confirmatory.fit import CfaFit
from panelist.stats.factor.confirmatory.model.layout import FactorModel, ParameterName, pairs

# The information matrix of a batch grows with the square of this.
_BATCH = 200
# An index under this is not significant even by itself.
_NOTABLE = 3.84


@dataclass(frozen=True)
class Modification:
    """A parameter that could be added to the model, written as `lhs`, `op` and `rhs`.

    It is a row of `lavaan::modindices`. `mi` is the expected fall in the plain chi-square. `epc` is
    the expected change in the parameter, and `std_epc` the same standardised (lavaan's `sepc.all`).
    `p_adjusted` is from the score test that suits the estimator and any repeats, times the number
    of parameters that were tried (Bonferroni).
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
    """The fixed or absent loadings and covariances, in each group, whose index is 3.84 or more."""
    layout, labels = fit.inference.solution.model.layout, list(fit.groups)
    present = np.zeros((layout.p, layout.p), bool)
    present[layout.correlated[:, 0], layout.correlated[:, 1]] = True
    links = np.argwhere(layout.membership == 0)
    correlated = np.transpose(pairs(layout.p))[~present[pairs(layout.p)]]
    # The robust tests go through every row, so the indices alone first sift the parameters.
    every = list(_tested(fit, links, correlated, robust=False))
    notable = {name for _, name, mi, *_ in every if mi >= _NOTABLE}
    items, factors = layout.items, layout.factors
    links = links[np.array([(factors[f], "=~", items[i]) in notable for i, f in links], bool)]
    kept = np.array([(items[i], "~~", items[j]) in notable for i, j in correlated], bool)
    found = [
        Modification(labels[row], *name, mi, epc, std, min(p * len(every), 1.0))
        for row, name, mi, epc, std, p in _tested(fit, links, correlated[kept], robust=True)
        if mi >= _NOTABLE
    ]
    return sorted(found, key=lambda row: -row.mi)


def _tested(
    fit: CfaFit, links: Ints, correlated: Ints, *, robust: bool
) -> Iterator[tuple[int, ParameterName, float, float, float, float]]:
    """The group, name, index, two changes and p of each that would be identified."""
    for model, values, places in _batches(fit.inference.solution, links, correlated):
        cells = np.argwhere(model.free[:, places] < 0)
        cells[:, 1] = places[cells[:, 1]]
        if not len(cells):
            continue
        tests = score_tests(fit.data, model, values, list(cells[:, None]), robust=robust)
        units = np.array([_units(model, own) for own in values])[cells[:, 0], cells[:, 1]]
        numbers = np.c_[tests.index, tests.change, tests.change * units, tests.p].tolist()
        for (row, at), (mi, epc, std, p) in zip(cells.tolist(), numbers, strict=True):
            if not isnan(mi):
                yield row, model.layout.names[at], mi, epc, std, p


def _batches(
    solution: Solution, links: Ints, correlated: Ints
) -> Iterator[tuple[FactorModel, Floats, Ints]]:
    """The model with a few more parameters fixed at 0, its values, and the places to test."""
    model, layout, absent = solution.model, solution.model.layout, np.r_[links, correlated]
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
