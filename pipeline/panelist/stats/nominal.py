"""Bock's (1972) nominal model, and the scoring function that it finds for each item."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from panelist.errors import listed
from panelist.stats.arrays import Floats, Ints
from panelist.stats.irt.checks import code_answers, fit_warnings, size_warnings
from panelist.stats.irt.graded import starting_values
from panelist.stats.irt.latent import LatentGrid
from panelist.stats.irt.mml import IrtModel, maximise
from panelist.stats.irt.patterns import Patterns

_RARE = 10


class Nominal:
    """P(k) is proportional to exp(c_k theta + d_k). Parameters: every c, then every d, but the
    first category's, which are 0."""

    def __init__(self, sizes: Ints) -> None:
        self.sizes, self._starts = sizes, np.cumsum(sizes) - sizes
        self._item = np.repeat(np.arange(len(sizes)), sizes)
        self._free = np.setdiff1d(np.arange(sizes.sum()), self._starts)
        self.n_parameters = 2 * len(self._free)
        ranks, size = np.arange(1, sizes.max()), sizes[self._item, None]
        self._real = ranks < size
        self._rivals = self._starts[self._item, None] + np.minimum(ranks, size - 1)
        slots = np.searchsorted(self._free, self._rivals)
        self.index = np.hstack([slots, slots + len(self._free)])

    def unpack(self, x: Floats) -> Floats:
        """c and d of every category."""
        values = np.zeros((2, len(self._item)))
        values[:, self._free] = x.reshape(2, -1)
        return values

    def table(self, x: Floats, theta: Floats) -> tuple[Floats, Floats]:
        c, d = self.unpack(x)
        z = c[:, None] * theta + d[:, None]
        log_p = z - np.logaddexp.reduceat(z, self._starts)[self._item]
        itself = self._rivals == np.arange(len(z))[:, None]
        of_d = (itself[:, :, None] - np.exp(log_p)[self._rivals]) * self._real[:, :, None]
        return log_p, np.hstack([of_d * theta, of_d])


@dataclass(frozen=True)
class NominalFit:
    """`scoring[j][k]` is the best score for `categories[j][k]`, and `a[j]` the item's slope."""

    names: tuple[str, ...]
    categories: list[Floats]
    a: Floats
    scoring: list[Floats]
    d: list[Floats]
    loglik: float
    converged: bool
    warnings: tuple[str, ...]


def fit_nominal(
    scores: Floats,
    names: Sequence[str] | None = None,
    *,
    highest: float = np.inf,
    points: int = 61,
) -> NominalFit:
    """Fit P(k) proportional to exp(a s_k theta + d_k), theta ~ N(0, 1), by marginal likelihood.

    The scoring function s is fixed at the values of an item's lowest and highest categories. A
    category above `highest`, such as a code for a skipped item, is scored but fixes nothing.

    R: `mirt(y, 1, "nominal")`, whose `ak` are s for categories 0, 1, ….
    """
    data = code_answers(scores, names)
    items, latent = Nominal(data.sizes), LatentGrid(points)
    counts = [np.bincount(column[column >= 0]) for column in data.codes.T]
    slopes = starting_values(data.codes)[0]
    start = [a * np.arange(1, len(n)) / (len(n) - 1) for a, n in zip(slopes, counts, strict=True)]
    start += [np.log(n[1:] / n[0]) for n in counts]
    model = IrtModel(items, latent, Patterns(data.codes, data.sizes, latent))
    found = maximise(model, np.concatenate(start))
    c, d = (np.split(values, np.cumsum(data.sizes)[:-1]) for values in items.unpack(found.x))
    a, scoring = np.full(len(c), np.nan), []
    for j, values in enumerate(data.categories):
        if (top := np.searchsorted(values, highest, side="right") - 1) > 0:
            a[j] = c[j][top] / (values[top] - values[0])
        scoring.append(values[0] + c[j] / a[j])
    a *= 1 if np.nansum(np.sign(a)) >= 0 else -1
    warnings = [*data.warnings, *fit_warnings(data.names, a, found.converged)]
    warnings += size_warnings(len(data.rows), items.n_parameters)
    if rare := [name for name, n in zip(data.names, counts, strict=True) if n.min() < _RARE]:
        warnings.append(f"A category with under {_RARE} answers unsettles {listed(rare)}.")
    if flat := [data.names[j] for j in np.flatnonzero(~(np.abs(a) > 0.1))]:
        warnings.append(
            f"The end categories hardly differ in {listed(flat)}, so they fix no scale for scoring."
        )
    return NominalFit(
        data.names, data.categories, a, scoring, d, found.loglik, found.converged, tuple(warnings)
    )
