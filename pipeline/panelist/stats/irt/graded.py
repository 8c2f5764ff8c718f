"""Samejima's (1969) graded item: logit P(Y >= category k + 1) = a theta + d_k."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from panelist.stats.arrays import Floats, Ints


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
        self._inner = np.flatnonzero(self.owner[1:] == self.owner[:-1])

    def log_probabilities(self, a: Floats, d: Floats, theta: Floats) -> tuple[Floats, ...]:
        """log P (categories × grid), and for each boundary the derivatives in its intercept of
        the log-probabilities of the categories above and below it.

        sigmoid(u) - sigmoid(l) = sigmoid(u) sigmoid(-l) (1 - exp(l - u)), which loses no digits.
        """
        z = a[self.owner, None] * theta + d[:, None]
        odds = np.exp(-np.minimum(np.abs(z), 100))  # of the less likely side
        whole = 1 + odds
        log_over = np.minimum(z, 0) - np.log(whole)
        inner = self._inner
        width = -np.expm1(np.minimum(d[inner + 1] - d[inner], -1e-12))
        log_p = np.zeros((len(self.item), len(theta)))
        log_p[self.above] = log_over
        log_p[self.below] += log_over - z
        log_p[self.above[inner]] += np.log(width)[:, None]
        over = np.where(z > 0, 1, odds) / whole
        of_above, of_below = 1 - over, -over
        squeeze = (1 / width - 1)[:, None]
        of_above[inner] += squeeze
        of_below[inner + 1] -= squeeze
        return log_p, of_above, of_below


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
        self.index = np.column_stack([self.slopes[item], self.n_slopes + self._own[item]])

    def pack(self, a: Floats, d: Sequence[Floats]) -> Floats:
        steps = [np.maximum(-np.diff(row), 1e-6) for row in d]
        rows = [[row[0], *(s + np.log(-np.expm1(-s)))] for row, s in zip(d, steps, strict=True)]
        slopes = np.bincount(self.slopes, a) / np.bincount(self.slopes)
        return np.concatenate([slopes, *rows])

    def unpack(self, x: Floats) -> tuple[Floats, list[Floats]]:
        return x[self.slopes], np.split(self._intercepts(x)[0], self.first[1:])

    def _intercepts(self, x: Floats) -> tuple[Floats, Floats]:
        raw = x[self.n_slopes : self.n_parameters]
        terms, rates = -np.logaddexp(0, raw), -special.expit(raw)
        terms[self.first], rates[self.first] = raw[self.first], 1
        own = self._own[self.boundaries.owner]
        return (terms[own] * self._reaches).sum(axis=1), rates[own] * self._reaches

    def parameters_of(self, items: Ints) -> Ints:
        return np.unique(self.index[np.isin(self.boundaries.item, items)])

    def jacobians(self, x: Floats) -> tuple[Floats, Floats]:
        """Derivatives in `x` of the items' slopes and of the thresholds b = -d / a."""
        d, rates = self._intercepts(x)
        owner = self.boundaries.owner
        of_a, of_d = np.eye(len(x))[self.slopes], np.zeros((len(d), len(x)))
        np.add.at(of_d, (np.arange(len(d))[:, None], self.n_slopes + self._own[owner]), rates)
        a = x[self.slopes][owner, None]
        return of_a, (d[:, None] / a * of_a[owner] - of_d) / a

    def table(self, x: Floats, theta: Floats) -> tuple[Floats, Floats]:
        d, rates = self._intercepts(x)
        log_p, of_above, of_below = self.boundaries.log_probabilities(x[self.slopes], d, theta)
        derivatives = np.zeros((*self.index.shape, len(theta)))
        derivatives[self.boundaries.above, 1:] = rates[:, :, None] * of_above[:, None]
        derivatives[self.boundaries.below, 1:] += rates[:, :, None] * of_below[:, None]
        derivatives[:, 0] = derivatives[:, 1] * theta  # the first intercept moves them all
        return log_p, derivatives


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


def _curves(a: Floats, d: Sequence[Floats], theta: Floats) -> tuple[Boundaries, Floats, Floats]:
    boundaries = Boundaries(np.array([len(row) + 1 for row in d]))
    log_p, of_above, of_below = boundaries.log_probabilities(a, np.concatenate(list(d)), theta)
    rate = np.zeros_like(log_p)
    rate[boundaries.above] = of_above
    rate[boundaries.below] += of_below
    return boundaries, np.exp(log_p), rate


def item_information(a: Floats, d: Sequence[Floats], theta: Floats) -> Floats:
    """Samejima's information, sum_k P_k'(theta)^2 / P_k(theta): items × grid.

    R: `mirt::iteminfo`.
    """
    boundaries, p, rate = _curves(a, d, theta)
    return a[:, None] ** 2 * np.add.reduceat(p * rate**2, np.flatnonzero(boundaries.rank == 0))


def expected_scores(
    a: Floats, d: Sequence[Floats], categories: Sequence[Floats], theta: Floats
) -> Floats:
    """Each item's expected answer, in the categories' own values: items × grid."""
    boundaries, p, _ = _curves(a, d, theta)
    values = np.concatenate(list(categories))[:, None]
    return np.add.reduceat(p * values, np.flatnonzero(boundaries.rank == 0))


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
