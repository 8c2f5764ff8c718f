"""Normal-theory maximum likelihood for continuous items, and what its robust form needs."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats
from panelist.stats.factor.confirmatory.model import Implied, ParameterLayout


class NormalMoments:
    """The means and covariances (divisor n) of complete rows."""

    def __init__(self, scores: Floats, names: Sequence[str]) -> None:
        self.n, self.p = scores.shape
        self.vector = np.ones(self.n) @ scores / self.n
        self.centred = scores - self.vector
        self.matrix = self.centred.T @ self.centred / self.n
        _require_full_rank(self.matrix, self.n, names)
        self.log_determinant = float(np.linalg.slogdet(self.matrix)[1])

    @property
    def weight(self) -> int:
        return self.n

    def _gap(self, implied: Implied) -> Floats:
        return self.vector - implied.vector if len(implied.vector) else np.zeros(self.p)

    def discrepancy(self, implied: Implied) -> tuple[float, Floats]:
        """Half of log|Σ| - log|S| + tr(S Σ⁻¹) - p + (m - μ)' Σ⁻¹ (m - μ)."""
        gradient = np.zeros(implied.vector_jacobian.shape[1])
        root, failed = dpotrf(implied.matrix, lower=True)
        if failed:
            return np.inf, gradient
        inverse = dtrtri(root, lower=True)[0]
        precision, spread = inverse.T @ inverse, self.matrix
        if len(implied.vector):
            gap = self._gap(implied)
            spread = spread + np.outer(gap, gap)
            gradient -= gap @ precision @ implied.vector_jacobian
        ratio = precision @ spread
        value = np.log(root.diagonal()).sum() + (ratio.trace() - self.log_determinant - self.p) / 2
        slope = precision - ratio @ precision
        gradient[: implied.a.shape[1]] += np.einsum("ij,ij->j", implied.a, slope @ implied.b)
        return float(value), gradient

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
        """The discrepancy's Hessian, by central differences of its exact gradient."""
        steps = 1e-5 / np.sqrt(self.information(layout.implied(values)).diagonal())
        up, down = (
            np.array([self.discrepancy(layout.implied(values + h))[1] for h in np.diag(side)])
            for side in (steps, -steps)
        )
        hessian = (up - down) / (2 * steps[:, None])
        return (hessian + hessian.T) / 2

    def score_products(self, implied: Implied) -> Floats:
        """The mean outer product of each respondent's log-likelihood gradient."""
        precision, a, b = np.linalg.inv(implied.matrix), implied.a, implied.b
        u = (self.centred + self._gap(implied)) @ precision
        jacobian = implied.vector_jacobian
        scores = u @ jacobian if len(jacobian) else np.zeros((self.n, a.shape[1]))
        scores[:, : a.shape[1]] += (u @ a) * (u @ b) - np.einsum("ij,ij->j", a, precision @ b)
        return scores.T @ scores / self.n

    def kurtosis_traces(self) -> tuple[float, float]:
        """tr(A⁻¹B) over the covariances of the saturated model and of the independence model.

        A is the information and B the score product. Under normality each counts the parameters.
        """
        distances = np.einsum("ij,ij->i", self.centred @ np.linalg.inv(self.matrix), self.centred)
        kurtosis = np.mean(np.square(self.centred**2), axis=0) / self.matrix.diagonal() ** 2
        return float(np.mean(distances**2) - self.p) / 2, float(kurtosis.sum() - self.p) / 2


def _require_full_rank(covariance: Floats, n: int, names: Sequence[str]) -> None:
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
