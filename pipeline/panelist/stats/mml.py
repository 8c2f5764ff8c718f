"""Marginal maximum likelihood on a grid, for any item model whose items each measure one trait.

The likelihood of a response pattern is sum_q w_q prod_j P_j(y_j | theta_q) (Bock & Aitkin, 1981).
Its gradient comes from the expected counts of the EM algorithm, but the maximum is found by L-BFGS,
which needs tens of passes over the data where EM needs hundreds or thousands.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, sparse

from panelist.stats.latent import Latent

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

_BLOCK_CELLS = 60_000  # of a block's patterns-by-grid array, so that it stays in the cache
_TOLERANCE = 1e-3  # on the gradient, in units of one complete-data standard error
_ROUNDS, _STEPS = 40, 20


class Items(Protocol):
    """Category probabilities of a set of items. Categories are numbered through all the items."""

    n_parameters: int
    sizes: Ints  # each item's number of categories
    index: Ints  # categories × m: the parameters on which each category depends

    def table(self, x: Floats, theta: Floats) -> tuple[Floats, Floats]:
        """Log-probabilities (categories × grid) and their derivatives (categories × m × grid)."""


def code(scores: Floats) -> tuple[Ints, list[Floats]]:
    """Each answer's rank among the values that its item uses (-1 if missing), and those values."""
    categories = [np.unique(column[~np.isnan(column)]) for column in scores.T]
    codes = np.empty(scores.shape, dtype=np.intp)
    for j, used in enumerate(categories):
        codes[:, j] = np.searchsorted(used, scores[:, j])
    codes[np.isnan(scores)] = -1
    return codes, categories


@dataclass(frozen=True)
class _Block:
    group: int
    counts: Floats
    chosen: list[sparse.csr_array]  # for each trait, patterns × categories
    transposed: list[sparse.csc_array]


class Patterns:
    """The distinct response patterns, and the integrals over the traits that each one needs."""

    def __init__(
        self,
        codes: Ints,
        sizes: Ints,
        latent: Latent,
        traits: Ints | None = None,
        groups: Ints | None = None,
    ) -> None:
        traits = np.zeros(len(sizes), dtype=np.intp) if traits is None else traits
        groups = np.zeros(len(codes), dtype=np.intp) if groups is None else groups
        rows = np.ascontiguousarray(np.column_stack([groups, codes]), dtype=np.int8)
        keys = rows.view(f"V{rows.shape[1]}").ravel()
        _, first, self.of_row, counts = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        codes, groups = codes[first], groups[first]
        offsets = np.cumsum(sizes) - sizes
        chosen = []
        for trait in range(latent.n_traits):
            row, item = np.nonzero((codes >= 0) & (traits == trait))
            cells = (np.ones(len(row)), (row, offsets[item] + codes[row, item]))
            chosen.append(sparse.csr_array(cells, shape=(len(codes), sizes.sum())))
        step = max(128, _BLOCK_CELLS // len(latent.theta) ** max(1, latent.n_traits - 1))
        self.blocks = []
        for group in np.unique(groups):
            begin, end = np.searchsorted(groups, [group, group + 1])
            for start in range(begin, end, step):
                part = slice(start, min(start + step, end))
                parts = [matrix[part] for matrix in chosen]
                self.blocks.append(
                    _Block(group, counts[part].astype(float), parts, [m.T for m in parts])
                )

    def expect(self, log_p: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
        """The log-likelihood, and expected counts by category and point and by group and point."""
        loglik, by_category, by_group = 0.0, np.zeros_like(log_p), np.zeros_like(weights)
        for block in self.blocks:
            integral = _Integral(block, log_p, weights[block.group])
            loglik += block.counts @ integral.loglik
            for chosen, posterior in zip(
                block.transposed, integral.posteriors(block.counts), strict=True
            ):
                by_category += chosen @ posterior
            by_group[block.group] += integral.joint(block.counts)
        return loglik, by_category, by_group

    def posteriors(self, log_p: Floats, weights: Floats) -> Floats:
        """Each pattern's posterior of each trait: traits × patterns × grid."""
        parts = [_Integral(b, log_p, weights[b.group]).posteriors() for b in self.blocks]
        return np.concatenate(parts, axis=1)


class _Integral:
    """One block's integrals. They factorise by trait, so the full grid is never built."""

    def __init__(self, block: _Block, log_p: Floats, weights: Floats) -> None:
        factors, log_scale = [], 0.0
        for chosen in block.chosen:
            factor = chosen @ log_p
            top = factor.max(axis=1)
            factor -= top[:, None]
            # The floor keeps products clear of denormal numbers, which are many times slower.
            factors.append(np.exp(np.maximum(factor, -120, out=factor), out=factor))
            log_scale += top
        self.first, self.n_others = factors[0], len(factors) - 1
        self.others = np.ones((len(top), 1))
        for factor in factors[1:]:
            self.others = (self.others[:, :, None] * factor[:, None, :]).reshape(len(top), -1)
        self.weights = weights.reshape(log_p.shape[1], -1)
        self.of_others = (self.first @ self.weights) * self.others
        self.likelihood = self.of_others.sum(axis=1)
        self.loglik = np.log(self.likelihood) + log_scale

    def posteriors(self, counts: Floats | float = 1.0) -> list[Floats]:
        scale = (counts / self.likelihood)[:, None]
        first = np.dot(self.others * scale, self.weights.T)
        first *= self.first
        others = (self.of_others * scale).reshape(-1, *[first.shape[1]] * self.n_others)
        axes = range(1, others.ndim)
        return [first, *(np.einsum(others, [0, *axes], [0, axis]) for axis in axes)]

    def joint(self, counts: Floats) -> Floats:
        scaled = self.others * (counts / self.likelihood)[:, None]
        return ((self.first.T @ scaled) * self.weights).ravel()

    def mean_of(self, values: Floats) -> Floats:
        """Each pattern's posterior mean of a function given on the full grid."""
        weighted = self.weights * values.reshape(self.weights.shape)
        return ((self.first @ weighted) * self.others).sum(axis=1) / self.likelihood


@dataclass(frozen=True)
class Model:
    """Items, a latent distribution and data. Parameters are the items', then the distribution's."""

    items: Items
    latent: Latent
    patterns: Patterns

    def _parts(self, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        split = self.items.n_parameters
        return *self.items.table(x[:split], self.latent.theta), *self.latent.weights(x[split:])

    def loglik(self, x: Floats) -> tuple[float, Floats]:
        """The marginal log-likelihood and its gradient."""
        log_p, d_log_p, weights, d_log_w = self._parts(x)
        loglik, by_category, by_group = self.patterns.expect(log_p, weights)
        by_slot = np.einsum("cmq,cq->cm", d_log_p, by_category)
        of_items = np.bincount(self.items.index.ravel(), by_slot.ravel(), self.items.n_parameters)
        return loglik, np.concatenate([of_items, np.einsum("kgq,gq->k", d_log_w, by_group)])

    def complete_information(self, x: Floats) -> Floats:
        """The information that there would be if the traits were observed."""
        log_p, d_log_p, weights, d_log_w = self._parts(x)
        _, by_category, by_group = self.patterns.expect(log_p, weights)
        # Counts as the model expects them, which unlike the data's never leave a direction flat.
        sizes, index, split = self.items.sizes, self.items.index, self.items.n_parameters
        by_item = np.add.reduceat(by_category, np.cumsum(sizes) - sizes)
        expected = (np.repeat(by_item, sizes, axis=0) * np.exp(log_p) + by_category) / 2
        blocks = (d_log_p * expected[:, None]) @ d_log_p.transpose(0, 2, 1)
        information = np.zeros((len(x), len(x)))
        np.add.at(information, (index[:, :, None], index[:, None, :]), blocks)
        information[split:, split:] = np.einsum("kgq,lgq,gq->kl", d_log_w, d_log_w, by_group)
        return information

    def scores(self, x: Floats) -> Floats:
        """Each row's contribution to the gradient: rows × parameters."""
        return np.concatenate(list(self._pattern_scores(x)))[self.patterns.of_row]

    def _pattern_scores(self, x: Floats) -> Iterator[Floats]:
        log_p, d_log_p, weights, d_log_w = self._parts(x)
        for block in self.patterns.blocks:
            integral = _Integral(block, log_p, weights[block.group])
            scores = np.zeros((len(block.counts), len(x)))
            for chosen, posterior in zip(block.chosen, integral.posteriors(), strict=True):
                row, category = chosen.nonzero()
                slots = (posterior @ d_log_p.reshape(-1, log_p.shape[1]).T).reshape(
                    len(scores), *self.items.index.shape
                )
                cells = row[:, None] * len(x) + self.items.index[category]
                summed = np.bincount(cells.ravel(), slots[row, category].ravel(), scores.size)
                scores += summed.reshape(scores.shape)
            for k, values in enumerate(d_log_w[:, block.group]):
                scores[:, self.items.n_parameters + k] = integral.mean_of(values)
            yield scores

    def eap(self, x: Floats) -> tuple[Floats, Floats]:
        """Each row's posterior means and standard deviations: rows × traits."""
        log_p, _, weights, _ = self._parts(x)
        posterior, theta = self.patterns.posteriors(log_p, weights), self.latent.theta
        mean = posterior @ theta
        sd = np.sqrt(np.maximum(posterior @ theta**2 - mean**2, 0))
        return mean.T[self.patterns.of_row], sd.T[self.patterns.of_row]

    def covariance(self, x: Floats, held: Ints, clusters: Ints | None = None) -> Floats | None:
        """The inverse observed information, or with `clusters` the cluster-robust sandwich.

        The `held` parameters count as known. None where the likelihood is flat in some direction.
        """
        free = np.ix_(*[np.setdiff1d(np.arange(len(x)), held)] * 2)
        inverse = np.zeros((len(x), len(x)))
        try:
            factor = linalg.cho_factor(-hessian(self.loglik, x)[free])
        except linalg.LinAlgError:
            return None
        inverse[free] = linalg.cho_solve(factor, np.eye(free[0].size))
        if clusters is None:
            return inverse
        influence = cluster_sums(self.scores(x), clusters) @ inverse
        return influence.T @ influence * len(influence) / (len(influence) - 1)


def hessian(function: Callable[[Floats], tuple[float, Floats]], x: Floats) -> Floats:
    """Second derivatives, by differences of the exact gradient."""
    matrix = optimize.approx_fprime(x, lambda point: function(point)[1], 1e-6)
    return (matrix + matrix.T) / 2


def cluster_sums(values: Floats, clusters: Ints) -> Floats:
    labels = np.unique(clusters, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels))))) @ values


@dataclass(frozen=True)
class Maximum:
    x: Floats
    loglik: float
    converged: bool


def maximise(model: Model, start: Floats) -> Maximum:
    """L-BFGS in coordinates whitened by the complete-data information, renewed each round."""
    x, loglik = start, -np.inf
    for _ in range(_ROUNDS):
        # The ridge stops a slope that the data do not bound from running off in one step.
        root = linalg.cholesky(model.complete_information(x) + 0.01 * np.eye(len(x)))
        whiten = linalg.solve_triangular(root, np.eye(len(x)))

        def loss(z: Floats, x: Floats = x, whiten: Floats = whiten) -> tuple[float, Floats]:
            value, gradient = model.loglik(x + whiten @ z)
            return -value, -gradient @ whiten

        options = {"maxiter": _STEPS, "gtol": _TOLERANCE, "ftol": 0, "maxcor": _STEPS}
        found = optimize.minimize(
            loss, np.zeros(len(x)), jac=True, method="L-BFGS-B", options=options
        )
        x, gain, loglik = x + whiten @ found.x, -found.fun - loglik, -found.fun
        steepest = np.abs(found.jac).max()
        if steepest <= _TOLERANCE or gain < 1e-5:
            return Maximum(x, loglik, bool(steepest < 10 * _TOLERANCE))
    return Maximum(x, loglik, False)
