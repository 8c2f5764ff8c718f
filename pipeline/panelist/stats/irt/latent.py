"""Normal distributions of latent traits, as weights on an equally spaced grid."""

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
        # The log-density is linear in the traits and their products.
        self._terms = np.concatenate([grid, (grid[:, None] * grid).reshape(n_traits**2, -1)])

    def correlations(self, y: Floats) -> Floats:
        root = np.eye(self.n_traits, dtype=y.dtype)
        root[np.tril_indices(self.n_traits, -1)] = y
        root /= np.sqrt((root**2).sum(axis=1))[:, None]
        return root @ root.T

    def moments(self, y: Floats) -> tuple[Floats, Floats]:
        """Each group's mean and standard deviation."""
        mean, log_sd = np.concatenate([(0, 0), y]).reshape(-1, 2).T
        return mean, np.exp(log_sd)

    def _coefficients(self, y: Floats) -> Floats:
        if self.n_traits > 1:
            precision = np.linalg.inv(self.correlations(y))
            return np.append(np.zeros(self.n_traits), -precision / 2)[None]
        mean, sd = self.moments(y)
        return (np.array([mean, np.full_like(mean, -0.5)]) / sd**2).T

    def weights(self, y: Floats) -> tuple[Floats, Floats]:
        """Weights (groups × grid) and their logs' derivatives (parameters × groups × grid)."""
        # A line search may try anything. Correlations near ±1 do lie far out.
        limit = 1e3 if self.n_traits > 1 else 20
        y = np.clip(y, -limit, limit)
        log_w = self._coefficients(y) @ self._terms
        weights = np.exp(np.maximum(log_w - log_w.max(axis=1, keepdims=True), -120))
        weights /= weights.sum(axis=1, keepdims=True)
        derivatives = np.empty((len(y), *weights.shape))
        for k, step in enumerate(np.eye(len(y)) * 1e-20j):  # the complex step is exact
            derivatives[k] = self._coefficients(y + step).imag * 1e20 @ self._terms
        return weights, derivatives - (derivatives * weights).sum(axis=2, keepdims=True)
