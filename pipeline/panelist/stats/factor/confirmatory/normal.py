"""Normal-theory maximum likelihood for continuous items, and what its robust form needs."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats, Ints
from panelist.stats.factor.confirmatory.estimate import ClusterSums
from panelist.stats.factor.confirmatory.model.layout import (
    Implied,
    ParameterLayout,
    moment_pairs,
    pairs,
)
from panelist.stats.inference.clusters import MOST_CLUSTERS, cluster_products, cluster_sums


class NormalMoments:
    """The means and covariances (divisor n) of complete rows."""

    _scored: tuple[Implied, Floats] | None = None

    def __init__(self, scores: Floats, names: Sequence[str]) -> None:
        self.n, self.p = scores.shape
        self.vector = np.ones(self.n) @ scores / self.n
        self.centred = scores - self.vector
        self.matrix = self.centred.T @ self.centred / self.n
        self.answers = scores.size
        require_full_rank(self.matrix, self.n, names)
        self.log_determinant = float(np.linalg.slogdet(self.matrix)[1])

    @property
    def weight(self) -> int:
        return self.n

    def _mean(self, implied: Implied) -> Floats:
        return implied.vector if len(implied.vector) else self.vector

    def _about(self, mean: Floats, precision: Floats) -> tuple[Floats, Floats, float]:
        """The rows' mean deviation and product about `mean`, and what gaps take off log|Σ|."""
        gap = self.vector - mean
        return gap, self.matrix if mean is self.vector else self.matrix + np.outer(gap, gap), 0.0

    def independence_chisq(self) -> float:
        return float(self.n * (np.log(self.matrix.diagonal()).sum() - self.log_determinant))

    def discrepancy(self, implied: Implied) -> tuple[float, Floats]:
        """Half of log|Σ| - log|S| + tr(S Σ⁻¹) - p + (m - μ)' Σ⁻¹ (m - μ)."""
        root, failed = dpotrf(implied.matrix, lower=True)
        if failed:
            return np.inf, np.zeros(implied.vector_jacobian.shape[1])
        inverse = dtrtri(root, lower=True)[0]
        precision = inverse.T @ inverse
        gap, spread, lost = self._about(self._mean(implied), precision)
        ratio = precision @ spread
        value = ratio.trace() + lost - self.log_determinant - self.p
        gradient = _chain(implied, precision - ratio @ precision, -gap @ precision)
        return float(np.log(root.diagonal()).sum() + value / 2), gradient

    def information(self, implied: Implied) -> Floats:
        precision, a, b = np.linalg.inv(implied.matrix), implied.a, implied.b
        jacobian, size = implied.vector_jacobian, a.shape[1]
        information = np.zeros((jacobian.shape[1],) * 2)
        if len(jacobian):
            information += jacobian.T @ precision @ jacobian
        left = a.T @ precision
        cross = left @ b
        information[:size, :size] += (left @ a) * (b.T @ precision @ b) + cross * cross.T
        return information

    def observed_information(self, layout: ParameterLayout, values: Floats) -> Floats:
        """The discrepancy's Hessian."""
        implied = layout.implied(values)
        precision = np.linalg.inv(implied.matrix).astype(float)
        gap, spread, _ = self._about(self._mean(implied), precision)
        slopes = precision - precision @ spread @ precision, -gap @ precision
        return self._linear_hessian(implied) + layout.curvature(values, *slopes)

    def _linear_hessian(self, implied: Implied) -> Floats:
        """The Hessian if the moments were linear in the parameters."""
        precision, a, b = np.linalg.inv(implied.matrix).astype(float), implied.a, implied.b
        gap, spread, _ = self._about(self._mean(implied), precision)
        other, size = precision @ spread @ precision - precision / 2, a.shape[1]
        hessian = np.zeros((implied.vector_jacobian.shape[1],) * 2)
        half = (a.T @ precision @ b) * (b.T @ other @ a)
        hessian[:size, :size] = half + half.T + (a.T @ precision @ a) * (b.T @ other @ b)
        hessian[:size, :size] += (b.T @ precision @ b) * (a.T @ other @ a)
        if len(implied.vector):
            u, weighted = precision @ gap, implied.vector_jacobian.T @ precision
            mixed = weighted @ (a * (u @ b) + b * (u @ a))
            hessian += weighted @ implied.vector_jacobian
            hessian[:, :size] += mixed
            hessian[:size] += mixed.T
        return hessian

    def scores(self, implied: Implied) -> Floats:
        """Each respondent's log-likelihood gradient. The sandwich and the test both ask for it."""
        if self._scored is None or self._scored[0] is not implied:
            self._scored = implied, self._row_scores(implied)
        return self._scored[1]

    def _row_scores(self, implied: Implied) -> Floats:
        precision, a, b = np.linalg.inv(implied.matrix), implied.a, implied.b
        u = (self.centred + (self.vector - self._mean(implied))) @ precision
        jacobian = implied.vector_jacobian
        products = u @ a
        products *= u @ b
        products -= np.einsum("ij,ij->j", a, precision @ b)
        if not len(jacobian):
            return products
        scores = u @ jacobian
        scores[:, : a.shape[1]] += products
        return scores

    def sample_information(self, implied: Implied) -> Floats:
        return self.n * self.information(implied)

    def cluster_scores(self, implied: Implied, labels: Ints, count: int) -> Floats:
        return cluster_sums(self.scores(implied), labels, count)

    def replaced_by(self, implied: Implied) -> "NormalMoments":
        """What `solve` needs of as many rows whose moments are just the implied ones."""
        found = object.__new__(NormalMoments)
        found.n, found.p, found.matrix = self.n, self.p, implied.matrix
        found.vector = self._mean(implied)
        found.log_determinant = float(np.linalg.slogdet(implied.matrix)[1])
        return found

    def cluster_sums(self, implied: Implied, labels: Ints, count: int) -> ClusterSums:
        merged = labels % MOST_CLUSTERS, min(count, MOST_CLUSTERS)
        scores = self.cluster_scores(implied, labels, count)
        return ClusterSums(scores, *self._residuals(implied, *merged))

    def _residuals(self, implied: Implied, labels: Ints, count: int) -> tuple[Floats, Floats]:
        """The clusters' residual moments, of answers whitened by the model, and the information."""
        inverse = dtrtri(dpotrf(implied.matrix, lower=True)[0], lower=True)[0] / self.n**0.25
        white = (self.centred + (self.vector - self._mean(implied))) @ inverse.T
        products = cluster_products(white, labels, count, *moment_pairs(self.p))
        products[:, : self.p] -= np.bincount(labels, minlength=count)[:, None] / np.sqrt(self.n)
        products[:, : self.p] /= np.sqrt(2)
        if len(implied.vector):
            products = np.c_[cluster_sums(white, labels, count) / self.n**0.25, products]
        return products, self.sample_information(implied)

    def _for_pairs(self) -> tuple[Floats, Floats | float]:
        """Standard scores with 0 in the gaps, and how many rows have each pair."""
        return self.centred / np.sqrt(self.matrix.diagonal()), self.n

    def pair_sums(self, labels: Ints, count: int) -> Floats:
        standard, rows = self._for_pairs()
        merged = labels % MOST_CLUSTERS, min(count, MOST_CLUSTERS)
        return cluster_products(standard, *merged, *pairs(self.p)) / np.sqrt(rows)

    def kurtosis_traces(self, means: int) -> tuple[float, float]:
        """tr(A⁻¹B) of the saturated model and of the independence model, with so many `means`.

        A is the information and B the score product. Under normality each counts the parameters.
        """
        distances = np.einsum("ij,ij->i", self.centred @ np.linalg.inv(self.matrix), self.centred)
        kurtosis = np.mean(np.square(self.centred**2), axis=0) / self.matrix.diagonal() ** 2
        saturated, independent = np.mean(distances**2) - self.p, kurtosis.sum() - self.p
        return float(saturated / 2 + means), float(independent / 2 + means)


def _chain(implied: Implied, by_matrix: Floats, by_vector: Floats) -> Floats:
    """The gradient in the parameters, from twice that in the matrix and that in the vector."""
    jacobian = implied.vector_jacobian
    gradient = by_vector @ jacobian if len(jacobian) else np.zeros(jacobian.shape[1])
    gradient[: implied.a.shape[1]] += np.einsum("ij,ij->j", implied.a, by_matrix @ implied.b)
    return gradient


def require_full_rank(covariance: Floats, n: int, names: Sequence[str]) -> None:
    if n <= len(names):
        raise EstimationError(
            f"The covariance matrix is singular: maximum likelihood needs more complete "
            f"respondents ({n}) than items ({len(names)})."
        )
    sd = np.sqrt(covariance.diagonal())
    values, vectors = np.linalg.eigh(covariance / np.outer(sd, sd))
    if values[0] < 1e-10:
        involved = np.abs(vectors[:, values < 1e-10]).max(axis=1) > 1e-4
        raise EstimationError(
            "The covariance matrix is singular, so maximum likelihood has no solution: among "
            f"{listed(np.asarray(names)[involved])}, some items' answers fix the others' exactly.",
            "Leave those out, or pool more cells.",
        )
