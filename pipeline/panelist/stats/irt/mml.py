"""Marginal maximum likelihood on a grid, for any item model whose items each measure one trait.

The likelihood of a response pattern is sum_q w_q prod_j P_j(y_j | theta_q) (Bock & Aitkin, 1981).
Its gradient comes from the expected counts of the EM algorithm, but the maximum is found by L-BFGS,
which needs tens of passes over the data where EM needs hundreds or thousands.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import linalg, optimize

from panelist.stats.arrays import Floats, Ints
from panelist.stats.inference.clusters import centred, cluster_sums
from panelist.stats.irt.latent import LatentGrid
from panelist.stats.irt.patterns import Patterns

_TOLERANCE = 1e-3  # on the gradient, in units of one complete-data standard error
_ROUNDS, _STEPS = 40, 20
# These stop a slope that the data do not bound from running off in one step.
_RIDGE, _MOST_MISSING = 0.01, 0.998


class ItemModel(Protocol):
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
class Expectation:
    """The likelihood at one point, with the tables and the expected counts behind it."""

    loglik: float
    gradient: Floats
    log_p: Floats
    d_log_p: Floats
    d_log_w: Floats
    by_category: Floats
    by_group: Floats


@dataclass(frozen=True)
class IrtModel:
    """Items, a latent distribution and data. Parameters are the items', then the distribution's."""

    items: ItemModel
    latent: LatentGrid
    patterns: Patterns

    def _parts(self, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        split = self.items.n_parameters
        return *self.items.table(x[:split], self.latent.theta), *self.latent.weights(x[split:])

    def expectation(self, x: Floats, same: Expectation | None = None) -> Expectation:
        """One pass over the data, unless another model had the `same` probabilities for them."""
        log_p, d_log_p, weights, d_log_w = self._parts(x)
        loglik, by_category, by_group = (
            (same.loglik, same.by_category, same.by_group)
            if same
            else self.patterns.expect(log_p, weights)
        )
        of_items = self._gradient(d_log_p, by_category)
        gradient = np.concatenate([of_items, np.einsum("kgq,gq->k", d_log_w, by_group)])
        return Expectation(loglik, gradient, log_p, d_log_p, d_log_w, by_category, by_group)

    def loglik(self, x: Floats) -> tuple[float, Floats]:
        """The marginal log-likelihood and its gradient."""
        found = self.expectation(x)
        return found.loglik, found.gradient

    def _gradient(self, d_log_p: Floats, by_category: Floats) -> Floats:
        by_slot = np.einsum("cmq,cq->cm", d_log_p, by_category)
        summed = np.bincount(self.items.index.ravel(), by_slot.ravel(), self.items.n_parameters)
        return np.asarray(summed, float)

    def _smoothed_counts(self, at: Expectation) -> Floats:
        """Halfway to the model's own counts, which unlike the data's leave no direction flat."""
        sizes = self.items.sizes
        by_item = np.add.reduceat(at.by_category, np.cumsum(sizes) - sizes)
        return (np.repeat(by_item, sizes, axis=0) * np.exp(at.log_p) + at.by_category) / 2

    def complete_information(self, at: Expectation) -> Floats:
        """The information that there would be if the traits were observed."""
        index, split, size = self.items.index, self.items.n_parameters, len(at.gradient)
        blocks = (at.d_log_p * self._smoothed_counts(at)[:, None]) @ at.d_log_p.transpose(0, 2, 1)
        cells = index[:, :, None] * size + index[:, None, :]
        information = np.bincount(cells.ravel(), blocks.ravel(), size**2).reshape(size, size)
        information[split:, split:] = np.einsum("kgq,lgq,gq->kl", *[at.d_log_w] * 2, at.by_group)
        return np.asarray(information, float)

    def rough_information(self, x: Floats, at: Expectation) -> Floats:
        """About the observed information, with no pass over the data.

        The complete data's loses what estimating each respondent's trait would cost. There is one
        trait, and each group has its own copy of the items, one group's after the other's.
        """
        theta, split = self.latent.theta, self.items.n_parameters
        rates = np.gradient(at.log_p, theta[1] - theta[0], axis=1)
        weighted, points = self._smoothed_counts(at) * rates, at.by_group.size
        place = np.arange(points).reshape(at.by_group.shape)
        place = place.repeat(len(rates) // len(place), axis=0)
        cells = self.items.index[:, :, None] * points + place[:, None]
        cross = np.bincount(cells.ravel(), (at.d_log_p * weighted[:, None]).ravel(), split * points)
        of_latent = -at.by_group * np.gradient(at.d_log_w, theta[1] - theta[0], axis=2)
        cross = np.append(cross, of_latent).reshape(len(x), points)
        # The prior counts twice, since a group's variance would otherwise lose more than it has.
        prior = 2 * at.by_group / self.latent.moments(x[split:])[1][:, None] ** 2
        of_trait = np.bincount(place.ravel(), (weighted * rates).ravel()) + prior.ravel()
        complete, missing = self.complete_information(at), cross / (of_trait + 1e-100) @ cross.T
        try:
            np.linalg.cholesky(complete - missing + _RIDGE * np.eye(len(x)))
        except np.linalg.LinAlgError:
            return complete
        return complete - _MOST_MISSING * missing

    def scores(self, x: Floats) -> Floats:
        """Each row's contribution to the gradient: rows × parameters."""
        return self.pattern_scores(x).take(self.patterns.of_row, axis=0)

    def pattern_scores(self, x: Floats) -> Floats:
        log_p, d_log_p, weights, d_log_w = self._parts(x)
        return self.patterns.scores(log_p, d_log_p, self.items.index, weights, d_log_w)

    def eap(self, x: Floats) -> tuple[Floats, Floats]:
        """Each row's posterior means and standard deviations: rows × traits."""
        log_p, _, weights, _ = self._parts(x)
        powers = self.latent.theta[:, None] ** [1, 2]
        blocks = [posterior @ powers for posterior in self.patterns.posteriors(log_p, weights)]
        mean, square = np.concatenate(blocks, axis=1).T
        sd = np.sqrt(np.maximum(square - mean**2, 0))
        return mean[self.patterns.of_row], sd[self.patterns.of_row]

    def observed_information(self, x: Floats, scores: Floats | None = None) -> Floats:
        """Minus the Hessian, for one trait in one group (Louis, 1982).

        It is the complete data's, given the expected counts, less the posterior covariance of
        each row's complete-data gradient s, which is E[s s'] − E[s] E[s]'. `scores` are E[s],
        if they are at hand.
        """
        log_p, d_log_p, weights, _ = self._parts(x)
        by_category, index = self.patterns.expect(log_p, weights)[1], self.items.index

        def gradient(point: Floats) -> Floats:
            return self._gradient(self.items.table(point, self.latent.theta)[1], by_category)

        hessian = optimize.approx_fprime(x, gradient, 1e-6)
        for c, together in enumerate(self.patterns.pair_counts(log_p, weights)):
            together[:c] *= 2  # each pair comes once, and the sum is made symmetric below
            products = (d_log_p[: c + 1] * together[:, None]) @ d_log_p[c].T
            np.add.at(hessian, (index[: c + 1, :, None], index[c]), products)
        means = self.scores(x) if scores is None else scores
        return means.T @ means - (hessian + hessian.T) / 2

    def covariance(self, x: Floats, held: Ints, clusters: Ints | None = None) -> Floats | None:
        """The inverse observed information, or with `clusters` the cluster-robust sandwich (CR3).

        The `held` parameters count as known. None where the likelihood is flat in some direction.
        """
        free = np.ix_(*[np.setdiff1d(np.arange(len(x)), held)] * 2)
        inverse, scores = np.zeros((len(x), len(x))), self.scores(x)
        try:
            factor = linalg.cho_factor(self.observed_information(x, scores)[free])
        except linalg.LinAlgError:
            return None
        inverse[free] = linalg.cho_solve(factor, np.eye(free[0].size))
        if clusters is None:
            return inverse
        sizes = np.unique(clusters, return_counts=True)[1].astype(float)
        influence = centred(cluster_sums(scores, clusters), sizes, power=1) @ inverse
        return influence.T @ influence


@dataclass(frozen=True)
class Maximum:
    x: Floats
    loglik: float
    converged: bool


def maximise(
    model: IrtModel, start: Floats, *, rough: bool = False, same: Expectation | None = None
) -> Maximum:
    """L-BFGS in coordinates whitened by the complete-data information, renewed each round.

    With `rough`, the first round takes the `rough_information`, which about halves its steps.
    `same` is another model's expectation with the probabilities that this one has at the start.
    """
    x, loglik = start, -np.inf
    for _ in range(_ROUNDS):
        at = model.expectation(x, same)
        whiten = _whitening(
            model.rough_information(x, at) if rough else model.complete_information(at)
        )
        rough, same = False, None
        # The first step has length 1. In these units that is Newton's step, or a safe part of it.
        unit = np.clip(np.linalg.norm(at.gradient @ whiten), _TOLERANCE, _longest_step(model))

        def loss(
            z: Floats, x: Floats = x, axes: Floats = unit * whiten, at: Expectation = at
        ) -> tuple[float, Floats]:
            here = model.expectation(x + axes @ z) if z.any() else at
            return -here.loglik, -here.gradient @ axes

        options = {"maxiter": _STEPS, "gtol": _TOLERANCE * unit, "ftol": 0, "maxcor": _STEPS}
        found = optimize.minimize(
            loss, np.zeros(len(x)), jac=True, method="L-BFGS-B", options=options
        )
        x, gain, loglik = x + unit * whiten @ found.x, -found.fun - loglik, -found.fun
        steepest = np.abs(found.jac).max() / unit
        if steepest <= _TOLERANCE or gain < 1e-5:
            return Maximum(x, loglik, bool(steepest < 10 * _TOLERANCE))
    return Maximum(x, loglik, False)


def _longest_step(model: IrtModel) -> float:
    """In standard errors: a quarter of what one row could tell, and at least one."""
    return max(1.0, len(model.patterns.of_row) ** 0.5 / 4)


def _whitening(information: Floats) -> Floats:
    identity = np.eye(len(information))
    return linalg.solve_triangular(linalg.cholesky(information + _RIDGE * identity), identity)
