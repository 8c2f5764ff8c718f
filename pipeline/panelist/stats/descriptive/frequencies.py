"""Frequency tables of one figure, for many subsets of a sample's rows."""

from typing import NamedTuple

import numpy as np

from panelist.stats.arrays import Floats, Ints
from panelist.stats.descriptive.distribution import moments


class Frequencies(NamedTuple):
    """The distinct `values` of `n` rows, and the `weights` that those rows give each."""

    values: Floats
    weights: Floats
    n: int

    def moments(self) -> tuple[float, float]:
        return moments(self.values, self.weights, self.n)


class SubsetFrequencies:
    """Counts add over rows, so those of a large subset are the whole's less the other rows'."""

    def __init__(self, figures: Floats, weights: Floats | None = None) -> None:
        self._values, self._codes = np.unique(figures, return_inverse=True)
        self._weights = weights
        self._total = self._counts(slice(None))

    def _counts(self, rows: Ints | slice) -> Floats:
        """Of each value, its rows and their weight."""
        codes, size = self._codes[rows], len(self._values)
        counts = np.bincount(codes, minlength=size)
        mass = counts if self._weights is None else np.bincount(codes, self._weights[rows], size)
        return np.array([counts, mass], float)

    def _table(self, counts: Floats) -> Frequencies:
        used = counts[0] > 0
        return Frequencies(self._values[used], counts[1][used], int(counts[0].sum()))

    def whole(self) -> Frequencies:
        return self._table(self._total)

    def split(self, first: Ints, unused: Ints) -> tuple[Frequencies, Frequencies]:
        """Of the `first` rows, and of those that are neither these nor `unused`."""
        own = self._counts(first)
        return self._table(own), self._table(self._total - own - self._counts(unused))
