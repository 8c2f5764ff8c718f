"""Least squares with CR2 errors and Satterthwaite's degrees of freedom."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgeqrt
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints

_TINY = 1e-10
# Rows are worked on in blocks of this many numbers, and are kept between uses up to that many.
_BLOCK, _KEPT = 250_000, 2_000_000


class _ClusterStack(NamedTuple):
    """Clusters of one size, stacked. The residuals' covariance is I − Z Ω Z′."""

    z: Floats
    residuals: Floats
    hat: Floats  # Z Ω Z′ within each cluster.
    loadings: Floats  # What each residual adds to each orthonormal coefficient, after CR2.


class Satterthwaite(NamedTuple):
    """Degrees of freedom of a covariance matrix: of its trace, and as a Wishart matrix's."""

    trace: float
    wishart: float


class TTests(NamedTuple):
    """Estimates with their errors and df. What is unknown is NaN."""

    estimate: Floats
    se: Floats
    df: Floats

    @property
    def p(self) -> Floats:
        return 2 * stdtr(self.df, -np.abs(self.estimate / self.se))

    @property
    def margin(self) -> Floats:
        """Half the width of the 95% intervals."""
        return stdtrit(self.df, 0.975) * self.se


@dataclass(frozen=True)
class LeastSquares:
    """`unscaled` is the coefficients' covariance where errors are independent with variance 1."""

    coefficients: Floats
    unscaled: Floats
    _clusters: Callable[[], Iterable[_ClusterStack]]
    _omega: Floats
    _back: Floats  # From the orthonormal coefficients to those of x.

    @cached_property
    def covariance(self) -> Floats:
        scores = (np.einsum("gi,gip->gp", s.residuals, s.loadings) for s in self._clusters())
        return self._back @ sum(own.T @ own for own in scores) @ self._back.T

    def df(self, contrast: Floats) -> float:
        return float(self.tests(contrast[None]).df[0])

    def tests(self, contrasts: Floats) -> TTests:
        """Combinations of the coefficients, a row each, with Bell and McCaffrey's df.

        The error and df are NaN where a single cluster decides part of the estimate.
        """
        k, width = len(contrasts), len(self._omega)
        along = (contrasts @ self._back).T
        variance, mean, squares = np.zeros((3, k))
        spread = np.zeros((k, width, width))
        for z, residuals, hat, loadings in self._clusters():
            u = _times(loadings, along)
            variance += (np.einsum("gi,gik->gk", residuals, u) ** 2).sum(axis=0)
            fitted = np.einsum("gik,gik->gk", u, hat @ u)
            left = np.einsum("gik,gik->gk", u, u) - fitted
            mean += left.sum(axis=0)
            squares += (left**2 - fitted**2).sum(axis=0)
            step = max(_BLOCK // (len(z) * width), 1)
            for start in range(0, k, step):
                t = (u[:, :, start : start + step].swapaxes(1, 2) @ z).swapaxes(0, 1)
                spread[start : start + step] += t.swapaxes(1, 2) @ t
        spread = self._omega @ spread
        known = mean >= 0.99 * ((contrasts @ self.unscaled) * contrasts).sum(axis=1)
        squares += np.einsum("kij,kji->k", spread, spread)
        df = mean**2 / np.where(known & (squares > 0), squares, np.nan)
        return TTests(contrasts @ self.coefficients, np.where(known, variance**0.5, np.nan), df)

    def joint_df(self, contrasts: Floats) -> Satterthwaite:
        """The df of the covariance of several contrasts, a row each, under independent errors."""
        mean = own = traces = shared = 0.0
        spread, along = np.zeros_like(self._omega), (contrasts @ self._back).T
        for z, _, hat, loadings in self._clusters():
            u = _times(loadings, along)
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
    x: Floats | csr_array, y: Floats, clusters: Ints, weights: Floats | None = None
) -> LeastSquares:
    """The regression of y on the columns of x, which include any intercept.

    The covariance is M (Σ X′ W A e e′ A W X) M over clusters, with M = (X′ W X)⁻¹. A is the inverse
    square root of the cluster's block of (I − H)(I − H)′, which makes it unbiased under equal,
    independent errors (Bell & McCaffrey, 2002; Pustejovsky & Tipton, 2018). `weights` are sampling
    weights. In R, `estimatr::lm_robust(se_type = "CR2")`.

    Time is linear in the rows, and memory beyond x is a few numbers a row, whatever the clusters.
    """
    (n, p), w = x.shape, np.ones(len(y)) if weights is None else weights / weights.mean()
    blocks = _blocks(np.arange(n), p)

    def weighted(rows: Ints, by: Floats) -> Floats:
        own = x[rows]
        return by[:, None] * (own if isinstance(own, np.ndarray) else own.toarray())

    r = _triangle(weighted(rows, np.sqrt(w[rows])) for rows in blocks)
    if n <= p or (np.abs(r.diagonal()) <= 1e-8 * np.hypot.reduce(r)).any():
        raise EstimationError("The model has terms that these rows cannot tell apart.")
    back: Floats = np.linalg.inv(r).astype(
        float
    )  # x @ back is orthonormal under the weights, so that M = I.
    coefficients, residuals = np.zeros(p), y
    for _ in range(2):  # The second round removes the rounding error of the first.
        coefficients = coefficients + back @ (back.T @ (x.T @ (w * residuals)))
        residuals = y - x @ coefficients
    inner = omega = np.eye(p)
    if weights is not None:
        parts = (weighted(rows, w[rows]) @ back for rows in blocks)
        inner = sum((own.T @ own for own in parts), 0 * omega)
        omega = np.block([[-inner, omega], [omega, 0 * omega]])

    def z_and_residuals(rows: Ints) -> Floats:
        flat = rows.ravel()
        basis = x[flat] @ back
        parts = [basis] if weights is None else [basis, w[flat, None] * basis]
        return np.hstack([*parts, residuals[flat, None]]).reshape(*rows.shape, -1)

    def stacks() -> Iterator[_ClusterStack]:
        for own in _by_size(z_and_residuals, clusters, len(omega)):
            z = np.ascontiguousarray(own[:, :, :-1])
            hat = (z if weights is None else _times(z, omega)) @ z.swapaxes(1, 2)
            values, vectors = np.linalg.eigh(np.eye(hat.shape[1]) - hat)
            roots = np.where(values > _TINY, values, np.inf) ** -0.5
            loadings = (vectors * roots[:, None]) @ vectors.swapaxes(1, 2) @ z[:, :, -p:]
            yield _ClusterStack(z, own[:, :, -1], hat, loadings)

    each = cache(lambda: list(stacks())) if n * len(omega) <= _KEPT else stacks
    return LeastSquares(coefficients, back @ inner @ back.T, each, omega, back)


def _by_size(values: Callable[[Ints], Floats], clusters: Ints, width: int) -> Iterator[Floats]:
    """Stacks of the clusters' `values`. A tall one is rotated into `width` rows, which changes no
    result."""
    order = np.argsort(clusters, kind="stable")
    starts = np.flatnonzero(np.diff(clusters[order], prepend=clusters[order[0]] - 1))
    sizes = np.diff(starts, append=len(order))
    rotated: list[Floats] = []
    for size in np.unique(sizes):
        for firsts in _blocks(starts[sizes == size], size * width, least=1):
            parts = (
                values(order[firsts[:, None] + own]) for own in _blocks(np.arange(size), width)
            )
            if size < width:
                yield next(parts)
                continue
            rotated.append(next(parts) if size == width else _triangle(parts)[:, :width])
            if sum(own.size for own in rotated) >= _BLOCK / 2:
                yield np.concatenate(rotated)
                rotated = []
    if rotated:
        yield np.concatenate(rotated)


def _blocks(indices: Ints, width: int, least: int | None = None) -> list[Ints]:
    step = max(_BLOCK // width, least or 2 * width)
    return [indices[start : start + step] for start in range(0, max(len(indices), 1), step)]


def _triangle(parts: Iterable[Floats]) -> Floats:
    """R of the QR decomposition of the rows of all the parts, which may be stacks."""
    r = None
    for part in parts:
        rows = part if r is None else np.concatenate([r, part], axis=-2)
        if rows.ndim == 2 and rows.size:  # On tall rows, several times quicker than NumPy's.
            r = np.triu(dgeqrt(min(*rows.shape, 16), rows)[0][: rows.shape[1]])
        else:
            r = np.linalg.qr(rows, mode="r")
    return np.asarray(r)


def _times(stack: Floats, matrix: Floats) -> Floats:
    """`stack @ matrix` as one product, which is several times quicker than one for each."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:-1], matrix.shape[1])
