"""Variance components of y = μ + Σ (a random effect for each term's level) + residual."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints
from panelist.stats.mixed.sparse_ldl import LdlFactor, LdlPattern

REML, MOMENTS = "REML", "Henderson's method I"
# Multiplications in one factorisation. Past both, REML would take minutes.
_MOST_WORK, _MOST_WORK_A_ROW = 1e9, 1e4
# A variance under this share of the residual's is 0.
_LEAST = 1e-7
_MOST_STEPS, _LEAST_GAIN = 100, 1e-7


@dataclass(frozen=True)
class VarianceComponents:
    terms: Floats
    residual: float
    method: str


class _Products(NamedTuple):
    """W'W, W'y and y'y. W has a column for each level of each term, and a last one of ones."""

    matrix: sparse.csr_array
    sums: Floats
    squares: float
    owner: Ints
    n: int


def variance_components(y: Floats, terms: Sequence[Ints]) -> VarianceComponents:
    """Each term labels the rows 0, 1, …. In R, `lme4::lmer(y ~ (1 | a) + (1 | a:b) + …)`.

    Henderson's (1953) unbiased estimates are REML's where the design is balanced and none is
    negative. From them, Newton steps on the average information (Gilmour et al., 1995) lead to
    REML's. They stand, cut off at 0, where that is too much work, or no residual is left.
    """
    if not np.ptp(y):
        raise EstimationError("The answers do not vary, so there is no variance to divide.")
    # Eliminating the terms with most levels first keeps the factor sparse.
    order = np.argsort([-term.max() for term in terms], kind="stable")
    # In the first term's order, the rows of neighbouring levels are near each other in memory.
    rows = np.argsort(terms[order[0]], kind="stable") if terms else slice(None)
    products = _products((y[rows] - y.mean()) / y.std(), [terms[at][rows] for at in order])
    found, method = np.maximum(_moments(products), 0), MOMENTS
    most = max(_MOST_WORK, _MOST_WORK_A_ROW * len(y))
    pattern = LdlPattern.of(products.matrix, most) if terms else None
    if pattern and (better := _reml(products, pattern, found)) is not None:
        found, method = better, REML
    found = np.where(found > 1e-10, found * y.var(), 0)
    return VarianceComponents(found[:-1][np.argsort(order)], float(found[-1]), method)


def _products(y: Floats, terms: Sequence[Ints]) -> _Products:
    terms = [*terms, np.zeros(len(y), np.int64)]
    sizes = np.array([term.max() + 1 for term in terms])
    columns = (np.column_stack(terms) + np.cumsum(sizes) - sizes).ravel()
    starts = np.arange(0, len(columns) + 1, len(terms))
    design = sparse.csr_array((np.ones(len(columns)), columns, starts))
    across = design.T.tocsr()
    owner = np.repeat(np.arange(len(terms)), sizes)
    return _Products(across @ design, across @ y, float(y @ y), owner, len(y))


def _moments(products: _Products) -> Floats:
    """Each term's Σ (level's sum)² / (level's rows), set equal to its expectation."""
    matrix, owner, n = products.matrix, products.owner, products.n
    counts, size = matrix.diagonal(), owner[-1] + 1
    squared = sparse.csr_array((matrix.data**2, owner[matrix.indices], matrix.indptr))
    expected = np.add.reduceat(squared.toarray() / counts[:, None], owner.searchsorted(range(size)))
    expected[:, -1] = np.bincount(owner)
    observed = np.bincount(owner, products.sums**2 / counts)
    # Less the mean's equation, whose place that of the total then takes.
    left, right = expected - expected[-1], observed - observed[-1]
    left[-1], right[-1] = n - expected[-1], products.squares - observed[-1]
    scaled = left / np.abs(left).max(axis=0)
    if np.linalg.matrix_rank(scaled, 1e-10) < size:
        raise EstimationError("The design cannot tell its sources of variance apart.")
    return np.linalg.solve(left, right)


class _MixedModel(NamedTuple):
    likelihood: float
    factor: LdlFactor
    effects: Floats
    residual: float


def _solved(products: _Products, pattern: LdlPattern, ratios: Floats) -> _MixedModel:
    """The mixed model equations, with each term's variance as a ratio to the residual's."""
    prior = np.append(1 / ratios, 0)[products.owner]
    factor = pattern.factor(prior)
    effects = factor.solve(products.sums[:, None])[:, 0]
    residual = float(products.squares - effects @ products.sums) / (products.n - 1)
    with np.errstate(all="ignore"):
        spread = np.log(factor.diagonal).sum() - np.log(prior[:-1]).sum()
        return _MixedModel(
            -((products.n - 1) * np.log(residual) + spread) / 2, factor, effects, residual
        )


def _reml(products: _Products, pattern: LdlPattern, start: Floats) -> Floats | None:
    if 0 < start[-1] < _LEAST:
        return None
    ratios = np.maximum(start[:-1] / (start[-1] or 0.01), _LEAST)
    now = _solved(products, pattern, ratios)
    for _ in range(_MOST_STEPS):
        if not now.residual > 10 * _LEAST:
            return None
        score, information = _derivatives(products, now, ratios)
        step = _bounded_step(score, information, ratios)
        # Halving stops where the likelihood's rounding error would hide the gain.
        while score @ step > _LEAST_GAIN:
            if (then := _solved(products, pattern, ratios + step)).likelihood > now.likelihood:
                ratios, now = ratios + step, then
                break
            step /= 2
        else:
            return np.append(np.where(ratios > 2 * _LEAST, ratios, 0), 1) * now.residual
    return None


def _derivatives(products: _Products, now: _MixedModel, ratios: Floats) -> tuple[Floats, Floats]:
    """The score and average information of the ratios, with the residual variance profiled out."""
    owner = products.owner[:-1]
    scaled = now.effects[:-1] / ratios[owner]
    traces = np.bincount(owner, 1 - now.factor.inverse_diagonal()[:-1] / ratios[owner]) / ratios
    squares = np.bincount(owner, scaled**2) / now.residual
    working = np.zeros((len(now.effects), len(ratios)))
    working[np.arange(len(owner)), owner] = scaled
    summed = products.matrix @ working
    information = (working - now.factor.solve(summed)).T @ summed / now.residual
    return (squares - traces) / 2, (information - np.outer(squares, squares) / (products.n - 1)) / 2


def _bounded_step(score: Floats, information: Floats, ratios: Floats) -> Floats:
    """The best step under the quadratic approximation that leaves no ratio below the least."""
    scale = 1 / np.sqrt(np.maximum(information.diagonal(), 1e-12))
    curvature = information * np.outer(scale, scale) + 1e-9 * np.eye(len(score))
    lowest, step = (_LEAST - ratios) / scale, np.zeros(len(score))
    for _ in range(200):
        before = step.copy()
        for at, row in enumerate(curvature):
            gain = score[at] * scale[at] - row @ step
            step[at] = max(step[at] + gain / max(row[at], 1), lowest[at])
        if np.abs(step - before).max() < 1e-7:
            break
    return step * scale
