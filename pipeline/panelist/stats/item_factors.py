"""Sensitivity of a tree model to item-specific factors (Lyu, Bolt & Westby, 2023).

Every node of item j has the logit a theta + d + eta_j, with eta_j ~ N(0, sd^2) pushing the way that
the trait does there. One answer an item cannot measure eta_j, so `sd` is assumed, and the question
is what changes with it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from panelist.stats.arrays import Floats, Ints
from panelist.stats.irt.graded import Graded
from panelist.stats.irt.irtree import Nodes, TreeFit
from panelist.stats.irt.mml import IrtModel, maximise
from panelist.stats.irt.patterns import Patterns


class SharedFactor:
    """Items for `mml` whose categories are paths through the tree, averaged over eta."""

    def __init__(self, nodes: Nodes, graded: Graded, sd: float, signs: Floats) -> None:
        self.graded, self.n_parameters = graded, graded.n_parameters
        data, off_path = nodes.data, len(graded.index)
        steps = np.full((len(data.codes), *nodes.outcomes.shape[1:]), off_path, dtype=np.int16)
        offsets = np.cumsum(data.sizes) - data.sizes
        steps[:, nodes.item, nodes.node] = np.where(data.codes < 0, off_path, offsets + data.codes)
        paths, columns = [], []
        for item in np.unique(nodes.item):
            own = np.ascontiguousarray(steps[:, item])
            keys = own.view(f"V{own[0].nbytes}").ravel()
            answered = (own != off_path).any(axis=1)
            _, first, codes = np.unique(keys[answered], return_index=True, return_inverse=True)
            paths.append(own[answered][first])
            columns.append(np.full(len(own), -1))
            columns[-1][answered] = codes
        self.codes: Ints = np.column_stack(columns)
        self.sizes = np.array([len(own) for own in paths])
        self._paths = np.concatenate(paths)
        self.index = _padded(graded.index)[self._paths].reshape(len(self._paths), -1)
        eta = np.linspace(-5, 5, max(13, round(8 * sd)))
        self._log_w = special.log_softmax(-(eta**2) / 2)
        self._shifts = np.zeros((len(eta), self.n_parameters))
        self._shifts[:, graded.n_slopes + graded.first] = np.outer(sd * eta, signs)

    def table(self, x: Floats, theta: Floats) -> tuple[Floats, Floats]:
        p = np.zeros((len(self.index), len(theta)))
        rates = np.zeros((*self.index.shape, len(theta)))
        for shift, log_w in zip(self._shifts, self._log_w, strict=True):
            log_p, derivatives = self.graded.table(x + shift, theta)
            given = np.exp(np.maximum(_padded(log_p)[self._paths].sum(axis=1) + log_w, -300))
            p += given
            rates += _padded(derivatives)[self._paths].reshape(rates.shape) * given[:, None]
        return np.log(p), rates / p[:, None]


def _signs(nodes: Nodes, a: Floats) -> Floats:
    """For each column, the sign of most slopes at its node."""
    return np.where(np.bincount(nodes.node, np.sign(a)) < 0, -1.0, 1.0)[nodes.node]


def _padded(rows: Floats | Ints) -> Floats:
    """With a row of zeros added, for the nodes off a path."""
    return np.concatenate([rows, np.zeros_like(rows[:1])])


@dataclass(frozen=True)
class FactorFit:
    """The one-trait tree model given the factors' `sd`. `a` and `d` are as in `TreeFit`."""

    sd: float
    a: Floats
    d: list[Floats]
    eap: Floats
    loglik: float
    converged: bool


def fit_with_factors(nodes: Nodes, plain: TreeFit, sd: float) -> FactorFit:
    """Refit `plain`, a one-trait model, with item-specific factors."""
    if sd == 0:
        return FactorFit(0.0, plain.a, plain.d, plain.eap[:, 0], plain.loglik, plain.converged)
    latent = plain.model.latent
    items = SharedFactor(nodes, plain.items, sd, _signs(nodes, plain.a))
    model = IrtModel(items, latent, Patterns(items.codes, items.sizes, latent))
    found = maximise(model, plain.items.pack(plain.a, plain.d))
    eap = nodes.data.spread(model.eap(found.x)[0][:, 0], len(nodes.outcomes))
    return FactorFit(sd, *plain.items.unpack(found.x), eap, found.loglik, found.converged)


def simulate(nodes: Nodes, fit: FactorFit, *, shared: bool, n: int, seed: int) -> Floats:
    """Answers from the fitted model, with each item's factor shared by its nodes or drawn afresh.

    Each node behaves alike in the two scenarios, and one seed gives both the same respondents.
    """
    rng = np.random.default_rng(seed)
    theta = rng.standard_normal(n)
    eta = fit.sd * rng.standard_normal((n, *nodes.outcomes.shape[1:]))
    noise, signs = rng.logistic(size=eta.shape), _signs(nodes, fit.a)
    # A node left out of the model keeps its one outcome.
    outcomes = np.repeat(np.fmax.reduce(nodes.outcomes, keepdims=True), n, axis=0)
    for column, (item, node) in enumerate(zip(nodes.item, nodes.node, strict=True)):
        factor = signs[column] * eta[:, item, 0 if shared else node]
        z = fit.a[column] * theta + factor + noise[:, item, node]
        rank = (z[:, None] + fit.d[column] > 0).sum(axis=1)
        outcomes[:, item, node] = nodes.data.categories[column][rank]
    return nodes.tree.collapse(outcomes)


def hint_scenario(*, shared: bool, n: int = 10_000, items: int = 10, seed: int = 0) -> Floats:
    """Answers of the paper's Appendix C, coded as the "hints" tree has them.

    A hint is likeliest (.75) where the chance of being right without one is a half, and lowers the
    difficulty from 0 to -1.5. If not `shared`, the decision has an item-specific factor of its own.
    """
    rng = np.random.default_rng(seed)
    answering, deciding = rng.standard_normal((n, 1)) + rng.standard_normal((2, n, items))
    chance = special.expit(answering if shared else deciding)
    hint = rng.random((n, items)) < 0.75 - np.abs(chance - 0.5)
    right = rng.random((n, items)) < special.expit(answering + 1.5 * hint)
    return 2.0 * right + ~hint
