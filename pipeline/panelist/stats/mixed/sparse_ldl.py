"""A sparse symmetric matrix as L D Lᵀ, and the diagonal of its inverse.

SciPy has neither. The factorisation goes up by rows along the elimination tree (Davis, 2005), and
the inverse is Takahashi's recursion on the factor's own pattern (Erisman & Tinney, 1975).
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
    """Where the factor of a matrix has entries, whatever is added to its diagonal."""

    matrix: tuple[Ints, Ints, Floats]
    parents: Ints
    starts: Ints

    @classmethod
    def of(cls, symmetric: sparse.csr_array, most_work: float) -> "LdlPattern | None":
        """None where a factorisation would take over `most_work` multiplications."""
        pointers, columns = symmetric.indptr.astype(np.int64), symmetric.indices.astype(np.int64)
        parents, counts = np.full(len(pointers) - 1, -1), np.zeros(len(pointers), np.int64)
        if not _analyse(pointers, columns, parents, counts[1:], float(most_work)):
            return None
        return cls((pointers, columns, symmetric.data), parents, np.cumsum(counts))

    def factor(self, added: Floats) -> LdlFactor:
        """Of the matrix with `added` on its diagonal."""
        size = self.starts[-1]
        rows, values, diagonal = np.empty(size, np.uint32), np.empty(size), added.copy()
        _factor(*self.matrix, self.parents, self.starts, rows, values, diagonal)
        return LdlFactor(self.starts, rows, values, diagonal)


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
def _factor(
    pointers: Ints, columns: Ints, entries: Floats, parents: Ints, starts: Ints,
    rows: Rows, values: Floats, diagonal: Floats,
) -> None:  # fmt: skip
    n = len(parents)
    row, ends = np.zeros(n), starts.copy()
    seen, stack = np.empty(n, np.int64), np.empty(n, np.int64)
    for k in range(n):
        seen[k], top = k, n
        for at in range(pointers[k], pointers[k + 1]):
            i, depth = columns[at], 0
            if i <= k:
                row[i] += entries[at]
            while i < k and seen[i] != k:
                stack[depth], seen[i] = i, k
                depth, i = depth + 1, parents[i]
            while depth:
                top, depth = top - 1, depth - 1
                stack[top] = stack[depth]
        pivot = diagonal[k] + row[k]
        row[k] = 0
        for place in range(top, n):
            i = stack[place]
            own, row[i] = row[i], 0.0
            # Unsigned, so that no index is tested for counting from the end.
            for at in range(np.uint64(starts[i]), np.uint64(ends[i])):
                row[rows[at]] -= values[at] * own
            rows[ends[i]], values[ends[i]] = k, own / diagonal[i]
            pivot -= own * own / diagonal[i]
            ends[i] += 1
        diagonal[k] = pivot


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
