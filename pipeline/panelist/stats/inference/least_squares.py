"""Least squares with CR2 errors and Satterthwaite's degrees of freedom."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints

_TINY = 1e-10


class _ClusterStack(NamedTuple):
    """Clusters of one size, stacked. The residuals' covariance is I − Z Ω Z′."""

    z: Floats
    hat: Floats  # Z Ω Z′ within each cluster.
    loadings: Floats  # What each residual adds to each coefficient, after the CR2 adjustment.


class Satterthwaite(NamedTuple):
    """Degrees of freedom of a covariance matrix: of its trace, and as a Wishart matrix's."""

    trace: float
    wishart: float


@dataclass(frozen=True)
class LeastSquares:
    """`unscaled` is the coefficients' covariance where errors are independent with variance 1."""

    coefficients: Floats
    covariance: Floats
    unscaled: Floats
    _clusters: tuple[_ClusterStack, ...]
    _omega: Floats

    def df(self, contrast: Floats) -> float:
        """Bell and McCaffrey's df of one combination of the coefficients.

        It is NaN where a single cluster decides part of the estimate, whose error is then unknown.
        """
        return self.joint_df(contrast[None]).trace

    def joint_df(self, contrasts: Floats) -> Satterthwaite:
        """The df of the covariance of several contrasts, a row each, under independent errors."""
        mean = own = traces = shared = 0.0
        spread = np.zeros_like(self._omega)
        for z, hat, loadings in self._clusters:
            u = loadings @ contrasts.T
            outer = u @ u.swapaxes(1, 2)
            fitted = outer @ hat
            left = outer - fitted
            trace = np.einsum("gii->g", left)
            mean, traces = mean + trace.sum(), traces + trace @ trace
            own += np.einsum("gij,gji->", left, left)
            shared += np.einsum("gij,gji->", fitted, fitted)
            spread += z.reshape(-1, z.shape[2]).T @ (outer @ z).reshape(-1, z.shape[2])
        if mean < 0.99 * np.trace(contrasts @ self.unscaled @ contrasts.T):
            return Satterthwaite(np.nan, np.nan)
        spread, q = self._omega @ spread, len(contrasts)
        trace_df = float(mean**2 / (own + (spread * spread.T).sum() - shared))
        return Satterthwaite(trace_df, float(trace_df * (q + 1) / q * own / (own + traces)))


def least_squares(
    x: Floats, y: Floats, clusters: Ints, weights: Floats | None = None
) -> LeastSquares:
    """The regression of y on the columns of x, which include any intercept.

    The covariance is M (Σ X′ W A e e′ A W X) M over clusters, with M = (X′ W X)⁻¹. A is the inverse
    square root of the cluster's block of (I − H)(I − H)′, which makes it unbiased under equal,
    independent errors (Bell & McCaffrey, 2002; Pustejovsky & Tipton, 2018). `weights` are sampling
    weights. In R, `estimatr::lm_robust(se_type = "CR2")`.
    """
    w = np.ones((len(y), 1)) if weights is None else weights[:, None] / weights.mean()
    r = np.asarray(np.linalg.qr(np.sqrt(w) * x, mode="r"))
    if len(y) <= (p := x.shape[1]) or (np.abs(r.diagonal()) <= 1e-8 * np.hypot.reduce(r)).any():
        raise EstimationError("The model has terms that these rows cannot tell apart.")
    back = np.linalg.inv(r)
    z = basis = x @ back  # Orthonormal under the weights, so that M = I.
    along, omega = basis.T @ (w[:, 0] * y), np.eye(p)
    inner = omega
    if weights is not None:
        z, inner = np.hstack([basis, w * basis]), basis.T @ (w**2 * basis)
        omega = np.block([[-inner, omega], [omega, 0 * omega]])
    stacks, covariance = [], np.zeros((p, p))
    for own, residuals in _by_size(z, y - basis @ along, clusters):
        hat = own @ omega @ own.swapaxes(1, 2)
        values, vectors = np.linalg.eigh(np.eye(hat.shape[1]) - hat)
        roots = np.where(values > _TINY, values, np.inf) ** -0.5
        loadings = (vectors * roots[:, None]) @ vectors.swapaxes(1, 2) @ (own[:, :, -p:] @ back.T)
        scores = np.einsum("gi,gip->gp", residuals, loadings)
        covariance += scores.T @ scores
        stacks.append(_ClusterStack(own, hat, loadings))
    return LeastSquares(back @ along, covariance, back @ inner @ back.T, tuple(stacks), omega)


def _by_size(z: Floats, residuals: Floats, clusters: Ints) -> Iterator[tuple[Floats, Floats]]:
    """A tall cluster is rotated into as many rows as z has columns, which changes no result."""
    order = np.argsort(clusters, kind="stable")
    _, starts, sizes = np.unique(clusters[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        rows = order[starts[sizes == size, None] + np.arange(size)]
        if size <= z.shape[1]:
            yield z[rows], residuals[rows]
        else:
            rotation, short = np.linalg.qr(z[rows])
            yield short, np.einsum("gij,gi->gj", rotation, residuals[rows])
