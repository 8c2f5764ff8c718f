"""Normal distributions of latent traits, as weights on an equally spaced grid."""

import math

import numpy as np

from panelist.stats.arrays import Floats


class LatentGrid:
    """Standard normal traits with free correlations, or one trait in several groups.

    Parameters are the entries below the unit diagonal of a matrix whose normalised rows factor the
    correlations, or else the mean and log standard deviation of each group after the first.
    """

    def __init__(
        self, points: int = 61, n_traits: int = 1, n_groups: int = 1, limit: float = 6
    ) -> None:
        self.theta = np.linspace(-limit, limit, points)
        self.n_traits, self.n_groups = n_traits, n_groups
        self.n_parameters = n_traits * (n_traits - 1) // 2 + 2 * (n_groups - 1)
        grid = np.stack(np.meshgrid(*[self.theta] * n_traits, indexing="ij")).reshape(n_traits, -1)
        # The log-density of correlated traits is linear in their products.
        self._terms = (grid[:, None] * grid).reshape(n_traits**2, -1)

    def correlations(self, y: Floats) -> Floats:
        root = np.eye(self.n_traits, dtype=y.dtype)
        root[np.tril_indices(self.n_traits, -1)] = y
        root /= np.sqrt((root**2).sum(axis=1))[:, None]
        return root @ root.T

    def moments(self, y: Floats) -> tuple[Floats, Floats]:
        """Each group's mean and standard deviation."""
        mean, log_sd = np.concatenate([(0, 0), y]).reshape(-1, 2).T
        return mean, np.exp(log_sd)

    def _correlated(self, y: Floats) -> tuple[Floats, Floats]:
        """The log-density but for a constant, and its derivatives."""

        def coefficients(y: Floats) -> Floats:
            return -np.linalg.inv(self.correlations(y)).reshape(1, -1) / 2

        # The complex step is exact.
        rates = np.array([coefficients(y + step).imag * 1e20 for step in np.eye(len(y)) * 1e-20j])
        return coefficients(y) @ self._terms, rates @ self._terms

    def _grouped(self, y: Floats) -> tuple[Floats, Floats]:
        """The same for one trait in each group."""
        log_w = np.empty((self.n_groups, len(self.theta)))
        log_w[0], derivatives = self._terms[0] / -2, np.zeros((len(y), *log_w.shape))
        for k in range(0, len(y), 2):
            group, sd = k // 2 + 1, math.exp(y[k + 1])
            z = (self.theta - y[k]) / sd
            derivatives[k, group], derivatives[k + 1, group] = z / sd, z * z
            log_w[group] = derivatives[k + 1, group] / -2
        return log_w, derivatives

    def weights(self, y: Floats) -> tuple[Floats, Floats]:
        """Weights (groups × grid) and their logs' derivatives (parameters × groups × grid)."""
        # A line search may try anything. Correlations near ±1 do lie far out.
        density, limit = (self._correlated, 1e3) if self.n_traits > 1 else (self._grouped, 20)
        log_w, derivatives = density(y.clip(-limit, limit))
        weights = np.exp(np.maximum(log_w - log_w.max(axis=1, keepdims=True), -120))
        weights /= weights.sum(axis=1, keepdims=True)
        return weights, derivatives - (derivatives * weights).sum(axis=2, keepdims=True)
