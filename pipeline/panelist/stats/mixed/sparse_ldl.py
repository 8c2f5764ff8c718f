"""A sparse symmetric matrix as L D Lᵀ, and the diagonal of its inverse.

SciPy has neither. The factor's pattern comes from the elimination tree (Davis, 2005), and the
inverse is Takahashi's recursion on that pattern (Erisman & Tinney, 1975). The factorisation goes by
columns, in one pass: by rows, each dense one would sweep a factor that has outgrown the cache.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from panelist.stats.arrays import Floats, Ints
from panelist.stats.kernel import kernel

Rows = NDArray[np.uint32]


@dataclass(frozen=True)
class LdlFactor:
    """Column j of L has `values[starts[j]:starts[j + 1]]` in these `rows`, below its 1."""

    starts: Ints
    rows: Rows
    values: Floats
    diagonal: Floats

    def solve(self, right: Floats) -> Floats:
        """For the columns of a matrix."""
        return _solve(self.starts, self.rows, self.values, self.diagonal, right.copy(order="C"))

    def inverse_diagonal(self) -> Floats:
        return _inverse_diagonal(self.starts, self.rows, self.values, self.diagonal)


@dataclass(frozen=True)
class LdlPattern:
    """A matrix laid out as its factor, which has that pattern whatever the diagonal is."""

    starts: Ints
    rows: Rows
    values: Floats
    diagonal: Floats

    @classmethod
    def of(cls, symmetric: sparse.csr_array, most_work: float) -> "LdlPattern | None":
        """None where a factorisation would take over `most_work` multiplications."""
        pointers, columns = symmetric.indptr.astype(np.int64), symmetric.indices.astype(np.int64)
        parents, counts = np.full(len(pointers) - 1, -1), np.zeros(len(pointers), np.int64)
        if not _analyse(pointers, columns, parents, counts[1:], float(most_work)):
            return None
        starts = np.cumsum(counts)
        rows, values = np.empty(starts[-1], np.uint32), np.zeros(starts[-1])
        _lay_out(pointers, columns, symmetric.data, parents, starts.copy(), rows, values)
        return cls(starts, rows, values, symmetric.diagonal())

    def factor(self, added: Floats) -> LdlFactor:
        """Of the matrix with `added` on its diagonal."""
        values, diagonal = self.values.copy(), self.diagonal + added
        _factor(self.starts, self.rows, values, diagonal, np.zeros(len(added)))
        return LdlFactor(self.starts, self.rows, values, diagonal)


@kernel
def _analyse(pointers: Ints, columns: Ints, parents: Ints, counts: Ints, most: float) -> bool:
    seen, work = np.empty(len(parents), np.int64), 0
    for k in range(len(parents)):
        seen[k] = k
        for at in range(pointers[k], pointers[k + 1]):
            i = columns[at]
            while i < k and seen[i] != k:
                if parents[i] < 0:
                    parents[i] = k
                counts[i] += 1
                work += counts[i]
                seen[i] = k
                i = parents[i]
        if work > most:
            return False
    return True


@kernel
def _lay_out(
    pointers: Ints, columns: Ints, entries: Floats, parents: Ints, ends: Ints,
    rows: Rows, values: Floats,
) -> None:  # fmt: skip
    seen = np.empty(len(parents), np.int64)
    for k in range(len(parents)):
        seen[k] = k
        for at in range(pointers[k], pointers[k + 1]):
            i = columns[at]
            while i < k and seen[i] != k:
                rows[ends[i]], seen[i] = k, k
                ends[i] += 1
                i = parents[i]
            if columns[at] < k:
                values[ends[columns[at]] - 1] += entries[at]


@kernel
def _factor(starts: Ints, rows: Rows, values: Floats, diagonal: Floats, column: Floats) -> None:
    for j in range(len(diagonal)):
        for at in range(starts[j], starts[j + 1]):
            column[rows[at]] = values[at]
            values[at] /= diagonal[j]
        for at in range(starts[j], starts[j + 1]):
            k, own = rows[at], values[at]
            diagonal[k] -= own * column[k]
            column[k] = 0.0
            # Unsigned, so that no index is tested for counting from the end.
            for other in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
                values[other] -= own * column[rows[other]]


@kernel
def _solve(starts: Ints, rows: Rows, values: Floats, diagonal: Floats, x: Floats) -> Floats:
    n, width = x.shape
    for j in range(n):
        for at in range(starts[j], starts[j + 1]):
            for c in range(width):
                x[rows[at], c] -= values[at] * x[j, c]
    for j in range(n - 1, -1, -1):
        for c in range(width):
            x[j, c] /= diagonal[j]
        for at in range(starts[j], starts[j + 1]):
            for c in range(width):
                x[j, c] -= values[at] * x[rows[at], c]
    return x


@kernel
def _inverse_diagonal(starts: Ints, rows: Rows, values: Floats, diagonal: Floats) -> Floats:
    n = len(diagonal)
    inverse, found = np.empty(len(values)), np.empty(n)
    column, sums = np.zeros(n), np.zeros(n)
    for j in range(n - 1, -1, -1):
        for at in range(starts[j], starts[j + 1]):
            column[rows[at]], sums[rows[at]] = values[at], 0.0
        found[j] = 1 / diagonal[j]
        for at in range(starts[j], starts[j + 1]):
            k, own = rows[at], values[at]
            total = sums[k] + found[k] * own
            # Rows that column j lacks are 0 in `column`, and their sums are never read.
            for other in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
                total += inverse[other] * column[rows[other]]
                sums[rows[other]] += inverse[other] * own
            inverse[at] = -total
            found[j] += total * own
        for at in range(starts[j], starts[j + 1]):
            column[rows[at]] = 0
    return found
