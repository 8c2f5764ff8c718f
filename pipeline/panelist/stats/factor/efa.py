"""Exploratory factor analysis of a correlation matrix: extraction, then rotation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from panelist.errors import EstimationError, check_choice, listed
from panelist.stats.arrays import Floats, item_names

RotationCriterion = Callable[[Floats], tuple[float, Floats]]

EXTRACTIONS = ("minres", "ml")
ROTATIONS = ("oblimin", "geomin", "varimax", "quartimax", "none")
_LEAST_UNIQUENESS, _STARTS = 0.005, 10
_OPTIONS = {"ftol": 1e-15, "gtol": 1e-8, "maxiter": 2000}


@dataclass(frozen=True)
class Efa:
    """Factors are ordered by the variance that they explain, and point the way of their loadings.

    `loadings` is the pattern. `phi` holds the correlations of the factors themselves, not of
    factor scores: it is the identity after an orthogonal rotation.
    """

    loadings: Floats
    phi: Floats
    warnings: tuple[str, ...] = ()

    @property
    def communalities(self) -> Floats:
        return np.sum(self.loadings @ self.phi * self.loadings, axis=1)

    @property
    def variance_shares(self) -> Floats:
        """Each factor's share of the items' variance. They sum to the mean communality."""
        return np.mean(self.loadings @ self.phi * self.loadings, axis=0)

    @property
    def fitted(self) -> Floats:
        """ΛΦΛ' + Ψ, which no rotation changes."""
        return self.loadings @ self.phi @ self.loadings.T + np.diag(1 - self.communalities)


def efa(
    matrix: Floats,
    factors: int,
    names: Sequence[str] | None = None,
    *,
    extraction: str = "minres",
    rotation: str = "oblimin",
    seed: int = 0,
) -> Efa:
    """Extract `factors` factors by least squares or maximum likelihood, and rotate them.

    Oblimin (direct quartimin) and geomin are oblique; varimax, on rows of unit length, and
    quartimax are orthogonal. The best of 10 starts is kept. In R, `psych::fa` and `GPArotation`.
    """
    extraction = check_choice("extraction", extraction.lower(), EXTRACTIONS)
    rotation, p = check_choice("rotation", rotation.lower(), ROTATIONS), len(matrix)
    if factors < 1 or factors >= p or (p - factors) ** 2 < p + factors:
        raise EstimationError(f"{p} items cannot identify {factors} factor{'s' * (factors != 1)}.")
    loadings, phi, notes = _extract(matrix, factors, extraction), np.eye(factors), []
    if (heywood := np.sum(loadings**2, axis=1) > 1 - 1.01 * _LEAST_UNIQUENESS).any():
        labels = np.array(item_names(names, p))
        notes.append(
            f"A Heywood case: the factors leave no unique variance to {listed(labels[heywood])}."
        )
    if factors > 1 and rotation != "none":
        loadings, phi = _rotate(loadings, rotation, seed)
    order = np.argsort(-Efa(loadings, phi).variance_shares)
    turn = np.eye(factors)[:, order] * np.where(loadings.sum(axis=0) < 0, -1.0, 1.0)[order]
    return Efa(loadings @ turn, turn.T @ phi @ turn, tuple(notes))


def _extract(matrix: Floats, factors: int, extraction: str) -> Floats:
    """Given the uniquenesses, the best loadings are eigenvectors; so only those are searched."""
    likelihood = extraction == "ml"
    if likelihood and np.linalg.eigvalsh(matrix)[0] < 1e-5:
        raise EstimationError(
            "The correlation matrix is singular, so maximum likelihood has no solution.",
            "Use minres.",
        )

    def best(unique: Floats) -> tuple[float, Floats]:
        scale = np.sqrt(unique) if likelihood else np.ones(len(unique))
        values, vectors = np.linalg.eigh((matrix - np.diag(unique)) / np.outer(scale, scale))
        taken = np.maximum(values[-factors:], 0)
        values[-factors:] -= taken
        misfit = np.sum(values - np.log1p(values)) if likelihood else values @ values / 2
        return misfit, (scale[:, None] * vectors[:, -factors:] * np.sqrt(taken))[:, ::-1]

    def objective(unique: Floats) -> tuple[float, Floats]:
        misfit, loadings = best(unique)
        excess = np.sum(loadings**2, axis=1) + unique - 1
        return misfit, excess / unique**2 if likelihood else excess

    start = np.clip(1 / np.linalg.pinv(matrix, hermitian=True).diagonal(), 0.05, 1)
    bounds = [(_LEAST_UNIQUENESS, 1)] * len(start)
    found = minimize(objective, start, method="L-BFGS-B", jac=True, bounds=bounds, options=_OPTIONS)
    slope = found.x - np.clip(found.x - found.jac * found.x**likelihood, _LEAST_UNIQUENESS, 1)
    if np.abs(slope).max() > 1e-4:
        raise EstimationError(
            "The exploratory factor analysis did not converge.", "Try fewer factors."
        )
    loadings = best(found.x)[1]
    if np.sum(loadings[:, -1] ** 2) < 1e-6:
        raise EstimationError(f"The correlations hold fewer than {factors} factors.", "Try fewer.")
    return loadings


def _quartimin(loadings: Floats) -> tuple[float, Floats]:
    squares = loadings**2
    others = squares.sum(axis=1, keepdims=True) - squares
    return float(np.vdot(squares, others)) / 4, loadings * others


def _geomin(loadings: Floats) -> tuple[float, Floats]:
    squares = loadings**2 + 0.01
    means = np.exp(np.log(squares).mean(axis=1, keepdims=True))
    return float(means.sum()), 2 / loadings.shape[1] * loadings / squares * means


def _varimax(loadings: Floats) -> tuple[float, Floats]:
    centred = loadings**2 - np.mean(loadings**2, axis=0)
    return -float(np.vdot(centred, centred)) / 4, -loadings * centred


# Among orthogonal rotations, quartimin and quartimax have the same optimum.
_CRITERIA: dict[str, RotationCriterion] = {
    "oblimin": _quartimin,
    "geomin": _geomin,
    "varimax": _varimax,
    "quartimax": _quartimin,
}


def _rotate(loadings: Floats, rotation: str, seed: int) -> tuple[Floats, Floats]:
    """Any square matrix stands for a rotation: by its unit columns, or its orthogonal polar factor.

    That leaves an unconstrained problem. The gradients are Jennrich's (2001; 2002).
    """
    criterion, k = _CRITERIA[rotation], loadings.shape[1]
    oblique = rotation in ("oblimin", "geomin")
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True) if rotation == "varimax" else 1.0
    plain = loadings / np.maximum(lengths, 1e-12)

    def turn_obliquely(flat: Floats) -> tuple[float, Floats, Floats]:
        norms = np.linalg.norm(flat.reshape(k, k), axis=0)
        axes = flat.reshape(k, k) / norms
        inverse = np.linalg.inv(axes)
        value, slope = criterion(turned := plain @ inverse.T)
        gradient = -(turned.T @ slope @ inverse).T
        return value, ((gradient - axes * np.sum(axes * gradient, axis=0)) / norms).ravel(), axes

    def turn_rigidly(flat: Floats) -> tuple[float, Floats, Floats]:
        u, singular, vt = np.linalg.svd(flat.reshape(k, k))
        value, slope = criterion(plain @ u @ vt)
        inner = u.T @ plain.T @ slope @ vt.T
        gradient = u @ ((inner - inner.T) / np.add.outer(singular, singular)) @ vt
        return value, gradient.ravel(), u @ vt

    turn = turn_obliquely if oblique else turn_rigidly
    random = np.random.default_rng(seed).normal(size=(_STARTS - 1, k, k))
    runs = [
        minimize(
            lambda x: turn(x)[:2], start.ravel(), method="L-BFGS-B", jac=True, options=_OPTIONS
        )
        for start in (np.eye(k), *np.linalg.qr(random).Q)
    ]
    if not (settled := [run for run in runs if np.abs(run.jac).max() < 1e-4]):
        raise EstimationError(f"The {rotation} rotation did not converge.", "Try fewer factors.")
    axes = turn(min(settled, key=lambda run: run.fun).x)[2]
    return loadings @ np.linalg.inv(axes).T, axes.T @ axes if oblique else np.eye(k)
