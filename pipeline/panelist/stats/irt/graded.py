"""Samejima's (1969) graded item: logit P(Y >= category k + 1) = a theta + d_k."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from panelist.stats.arrays import Floats, Ints
from panelist.stats.kernel import kernel


class Boundaries:
    """Where each category lies among the boundaries between categories, through all the items."""

    def __init__(self, sizes: Ints) -> None:
        self.sizes = sizes
        self.item = np.repeat(np.arange(len(sizes)), sizes)  # of each category
        self.rank = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        self.owner = np.repeat(np.arange(len(sizes)), sizes - 1)  # of each boundary
        # The categories just above and just below each boundary.
        self.above = np.flatnonzero(self.rank > 0)
        self.below = self.above - 1

    def log_probabilities(self, a: Floats, d: Floats, theta: Floats) -> tuple[Floats, ...]:
        """log P (categories × grid), and for each boundary the derivatives in its intercept of
        the log-probabilities of the categories above and below it.

        sigmoid(u) - sigmoid(l) = sigmoid(u) sigmoid(-l) (1 - exp(l - u)), which loses no digits.
        """
        log_p = np.zeros((len(self.item), len(theta)))
        of_above, of_below = np.empty((len(d), len(theta))), np.empty((len(d), len(theta)))
        _fill_boundaries(a[self.owner], d, self.below, theta, log_p, of_above, of_below)
        return log_p, of_above, of_below


@kernel
def _fill_boundaries(
    a: Floats,
    d: Floats,
    below: Ints,
    theta: Floats,
    log_p: Floats,
    of_above: Floats,
    of_below: Floats,
) -> None:
    squeeze = 0.0
    for b in range(len(d)):
        c, before, width = below[b], squeeze, 1.0
        if b + 1 < len(d) and below[b + 1] == c + 1:
            width = -math.expm1(min(d[b + 1] - d[b], -1e-12))
        squeeze, log_width = 1 / width - 1, math.log(width)
        for q in range(len(theta)):
            z = a[b] * theta[q] + d[b]
            odds = math.exp(-min(abs(z), 100.0))  # of the less likely side
            log_over, over = min(z, 0.0) - math.log(1 + odds), (1 if z > 0 else odds) / (1 + odds)
            log_p[c, q] += log_over - z
            log_p[c + 1, q] = log_over + log_width
            of_above[b, q], of_below[b, q] = 1 - over + squeeze, -over - before


class Graded:
    """Graded items for `mml`. Items with one label in `slopes` share a slope.

    Parameters are the slopes, then for each item its first intercept and the inverse softplus of
    each step down to the next, which keeps the intercepts in order.
    """

    def __init__(self, sizes: Ints, slopes: Ints | None = None) -> None:
        self.sizes, self.boundaries = sizes, Boundaries(sizes)
        self.slopes = np.arange(len(sizes)) if slopes is None else slopes
        self.n_slopes = int(self.slopes.max()) + 1
        self.n_parameters = self.n_slopes + int((sizes - 1).sum())
        self.first = np.cumsum(sizes - 1) - (sizes - 1)  # each item's first boundary
        owner, item = self.boundaries.owner, self.boundaries.item
        steps = np.arange(sizes.max() - 1)
        # Spare slots repeat an item's last parameter, with a derivative of zero.
        self._own = self.first[:, None] + np.minimum(steps, sizes[:, None] - 2)
        self._reaches = steps <= (np.arange(len(owner)) - self.first[owner])[:, None]
        self._terms = self._own[owner]
        self.index = np.column_stack([self.slopes[item], self.n_slopes + self._own[item]])

    def pack(self, a: Floats, d: Sequence[Floats]) -> Floats:
        intercepts = np.concatenate(list(d))
        steps = np.maximum(-np.diff(intercepts, prepend=0), 1e-6)
        raw = steps + np.log(-np.expm1(-steps))
        raw[self.first] = intercepts[self.first]
        return np.concatenate([np.bincount(self.slopes, a) / np.bincount(self.slopes), raw])

    def unpack(self, x: Floats) -> tuple[Floats, list[Floats]]:
        return x[self.slopes], np.split(self._intercepts(x)[0], self.first[1:])

    def _intercepts(self, x: Floats) -> tuple[Floats, Floats]:
        raw = x[self.n_slopes : self.n_parameters]
        terms, rates = -np.logaddexp(0, raw), -special.expit(raw)
        terms[self.first], rates[self.first] = raw[self.first], 1
        return (terms[self._terms] * self._reaches).sum(axis=1), rates[self._terms] * self._reaches

    def parameters_of(self, items: Ints) -> Ints:
        return np.unique(self.index[np.isin(self.boundaries.item, items)])

    def jacobians(self, x: Floats) -> tuple[Floats, Floats]:
        """Derivatives in `x` of the items' slopes and of the thresholds b = -d / a."""
        d, rates = self._intercepts(x)
        owner = self.boundaries.owner
        of_a, of_d = np.eye(len(x))[self.slopes], np.zeros((len(d), len(x)))
        np.add.at(of_d, (np.arange(len(d))[:, None], self.n_slopes + self._terms), rates)
        a = x[self.slopes][owner, None]
        return of_a, (d[:, None] / a * of_a[owner] - of_d) / a

    def table(self, x: Floats, theta: Floats) -> tuple[Floats, Floats]:
        d, rates = self._intercepts(x)
        log_p, of_above, of_below = self.boundaries.log_probabilities(x[self.slopes], d, theta)
        derivatives = np.zeros((*self.index.shape, len(theta)))
        _chain(self.boundaries.below, rates, of_above, of_below, theta, derivatives)
        return log_p, derivatives


@kernel
def _chain(
    below: Ints, rates: Floats, of_above: Floats, of_below: Floats, theta: Floats, out: Floats
) -> None:
    """From derivatives in the intercepts to those in the slope and the steps."""
    for b in range(len(below)):
        c = below[b]
        for m in range(rates.shape[1]):
            for q in range(len(theta)):
                out[c, m + 1, q] += rates[b, m] * of_below[b, q]
                out[c + 1, m + 1, q] = rates[b, m] * of_above[b, q]
    for c in range(len(out)):
        for q in range(len(theta)):
            out[c, 0, q] = out[c, 1, q] * theta[q]  # the first intercept moves them all


def loadings(codes: Ints) -> Floats:
    """Rough loadings on the first principal component, signed so that their sum is positive."""
    seen = codes >= 0
    centred = np.where(seen, codes - (codes * seen).sum(axis=0) / seen.sum(axis=0), 0)
    centred /= np.linalg.norm(centred, axis=0)
    values, vectors = np.linalg.eigh(centred.T @ centred)
    first = vectors[:, -1] * np.sqrt(values[-1])
    return first if first.sum() >= 0 else -first


def starting_values(codes: Ints, traits: Ints | None = None) -> tuple[Floats, list[Floats]]:
    """Slopes from the loadings, and intercepts that about reproduce each item's margin."""
    traits = np.zeros(codes.shape[1], dtype=np.intp) if traits is None else traits
    loading = np.empty(codes.shape[1])
    for trait in np.unique(traits):
        loading[traits == trait] = np.clip(loadings(codes[:, traits == trait]), -0.9, 0.9)
    a = 1.7 * loading / np.sqrt(1 - loading**2)
    d = []
    for column, slope in zip(codes.T, a, strict=True):
        counts = np.bincount(column[column >= 0])
        d.append(-special.logit(np.cumsum(counts)[:-1] / counts.sum()) * np.hypot(1, slope / 1.7))
    return a, d


def item_information(a: Floats, d: Sequence[Floats], theta: Floats) -> Floats:
    """Samejima's information, sum_k P_k'(theta)^2 / P_k(theta): items × grid.

    With S_k the chance of an answer above boundary k, which is 1 before the first and 0 after the
    last, that is a² sum_k S_k (1 - S_k) (S_k-1 - S_k+1). R: `mirt::iteminfo`.
    """
    found = np.empty((len(a), len(theta)))
    for j, (slope, intercepts) in enumerate(zip(a, d, strict=True)):
        odds = np.exp(np.clip(-slope * theta - intercepts[:, None], -300, 300))
        over = np.vstack([np.ones(len(theta)), 1 / (1 + odds), np.zeros(len(theta))])
        found[j] = slope**2 * np.einsum("kq,kq->q", odds * over[1:-1] ** 2, over[:-2] - over[2:])
    return found


def expected_scores(
    a: Floats, d: Sequence[Floats], categories: Sequence[Floats], theta: Floats
) -> Floats:
    """Each item's expected answer, in the categories' own values: items × grid."""
    return np.array(
        [
            used[0] + np.diff(used) @ special.expit(slope * theta + intercepts[:, None])
            for slope, intercepts, used in zip(a, d, categories, strict=True)
        ]
    )


def difficulties(a: Floats, d: Sequence[Floats], categories: Sequence[Floats]) -> Floats:
    """Each item's beta in b_jh = beta_j + delta_h, with delta summing to 0, by least squares.

    That is the item's mean threshold, unless items lack different thresholds: then the plain means
    would not be comparable. A flat item's thresholds are wild, so items weigh by their slopes.
    """
    values = np.unique(np.concatenate(list(categories)))
    item, step, b = [], [], []
    for j, used in enumerate(categories):
        for h in np.flatnonzero((values >= used[0]) & (values < used[-1])):
            item.append(j)
            step.append(h)
            b.append(-d[j][np.searchsorted(used, values[h], side="right") - 1] / a[j])
    centred = np.eye(len(values) - 1) - 1 / (len(values) - 1)
    design = np.hstack([np.eye(len(a))[item], centred[step]])
    weights = np.clip(np.abs(a), 1e-4, 3)[item]
    return np.linalg.lstsq(design * weights[:, None], b * weights, rcond=1e-10)[0][: len(a)]
