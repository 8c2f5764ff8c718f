"""Full-information maximum likelihood: every answer counts, also of those who missed some items.

It is unbiased where the chance of a gap depends only on answers that were given (Arbuckle, 1996).
In R, `lavaan::cfa(missing = "ml")`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, solve_triangular
from scipy.linalg.blas import dsyr2k, dsyrk
from scipy.linalg.lapack import dpstrf

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.factor.confirmatory.estimate import Solution, cholesky, invert
from panelist.stats.factor.confirmatory.indices import ChiSquare
from panelist.stats.factor.confirmatory.model.layout import Implied, moment_pairs, pairs
from panelist.stats.factor.confirmatory.normal import NormalMoments, require_full_rank
from panelist.stats.inference.clusters import cluster_products, cluster_sums, standard_scores
from panelist.stats.kernel import kernel

_ROWS, _ROUNDS, _TOLERANCE = 1024, 5000, 1e-8


@dataclass(frozen=True)
class _GapBlock:
    """Rows that miss equally many items. `gaps` lists each pattern's, and `pattern` each row's."""

    rows: Ints
    values: Floats  # With 0 in the gaps.
    pattern: Ints
    gaps: Ints
    counts: Ints

    def filled(self, mean: Floats, precision: Floats) -> tuple[Floats, Floats]:
        """Deviations with each gap at its expectation, and each pattern's covariance of those."""
        places = np.arange(len(self.rows))[:, None], self.gaps[self.pattern]
        deviations = self.values - mean
        deviations[places] = 0
        left = np.linalg.inv(precision[self.gaps[:, :, None], self.gaps[:, None]])
        pulls = (deviations @ precision)[places]
        deviations[places] = -np.einsum("nij,nj->ni", left[self.pattern], pulls)
        return deviations, left.astype(float, copy=False)


class IncompleteMoments(NormalMoments):
    """The saturated model's means and covariances, by EM, of rows with NaN for missing.

    A vector of moments holds the means, then the covariances in the order of `moment_pairs`.
    """

    _last: tuple[bytes, Floats] | None = None

    def __init__(self, scores: Floats, names: Sequence[str]) -> None:
        self.n, self.p = scores.shape
        self._scores, missing = scores, np.isnan(scores)
        _require_pairs(~missing, names)
        self.answers = self.n * self.p - int(missing.sum())
        self._blocks = list(_blocks(scores))
        whole = scores[~missing.any(axis=1)]
        self._whole = len(whole), whole.sum(axis=0) / max(len(whole), 1)
        self._whole_products = (whole - self._whole[1]).T @ (whole - self._whole[1])
        self._i, self._j = moment_pairs(self.p)
        self._halves = np.where(self._i == self._j, 0.5, 1.0)
        self.margins = np.nanmean(scores, axis=0), np.nanvar(scores, axis=0), (~missing).sum(axis=0)
        self.vector, self.matrix = self.margins[0], np.diag(self.margins[1])
        sd = np.sqrt(self.matrix.diagonal())
        for _ in range(_ROUNDS):
            gap, spread, lost = self._about(self.vector, np.linalg.inv(self.matrix))
            step = spread - np.outer(gap, gap) - self.matrix
            self.vector, self.matrix = self.vector + gap, self.matrix + step
            require_full_rank(self.matrix, self.n, names)
            if max(np.abs(gap / sd).max(), np.abs(step / np.outer(sd, sd)).max()) < _TOLERANCE:
                lost = self._about(self.vector, np.linalg.inv(self.matrix))[2]
                self.log_determinant = float(np.linalg.slogdet(self.matrix)[1]) + lost
                return
        raise EstimationError(
            "Too many answers are missing for the covariances to settle.",
            "Leave out the items that few answered.",
        )

    def _about(self, mean: Floats, precision: Floats) -> tuple[Floats, Floats, float]:
        count, gap = self._whole[0], self._whole[1] - mean
        sums, products, lost = count * gap, self._whole_products + count * np.outer(gap, gap), 0.0
        for block in self._blocks:
            if block.gaps.size:
                deviations, left = block.filled(mean, precision)
                sums += deviations.sum(axis=0)
                products += deviations.T @ deviations
                cells = block.gaps[:, :, None], block.gaps[:, None]
                np.add.at(products, cells, left * block.counts[:, None, None])
                lost -= block.counts @ np.linalg.slogdet(left)[1]
        return sums / self.n, products / self.n, lost / self.n

    def independence_chisq(self) -> float:
        _, variances, counts = self.margins
        return float(counts @ np.log(variances) - self.n * self.log_determinant)

    def _rows(self, mean: Floats, matrix: Floats) -> Iterator[tuple[_GapBlock, Floats, Floats]]:
        """Each block, its rows' Σ⁻¹(y - μ) and its patterns' Σ⁻¹, over the items answered."""
        precision, cells = np.linalg.inv(matrix).astype(float), self._i * self.p + self._j
        for block in self._blocks:
            deviations, left = block.filled(mean, precision)
            columns = precision[block.gaps]
            lost = (columns.transpose(0, 2, 1) @ left @ columns).reshape(len(left), -1)
            own = precision.take(cells) - lost.take(cells, axis=1)
            yield block, deviations @ precision, own

    def _moment_scores(self, block: _GapBlock, u: Floats, precisions: Floats) -> Floats:
        """Moments × rows, which is the quicker way to fill."""
        columns, p = np.ascontiguousarray(u.T), self.p
        found = np.empty((p + len(self._i), len(u)))
        found[:p], found[p : 2 * p], start = columns, columns**2, 2 * p
        for item in range(p - 1):
            end = start + p - 1 - item
            np.multiply(columns[item], columns[item + 1 :], out=found[start:end])
            start = end
        found[p:] -= (precisions if len(precisions) == 1 else precisions[block.pattern]).T
        found[p : 2 * p] /= 2
        return found

    def _moment_information(self, mean: Floats, matrix: Floats, *, observed: bool) -> Floats:
        """The information on the moments in the whole sample, expected or observed."""
        i, j, p = self._i, self._j, self.p
        precision, cross = np.zeros(len(i)), np.zeros((len(i), p))
        products = np.zeros((len(i),) * 2, order="F")
        for block, u, own in self._rows(mean, matrix):
            other = own * block.counts[:, None] / 2
            if observed:
                squares = (u.T @ u)[None, i, j] if len(own) == 1 else u.take(i, 1) * u.take(j, 1)
                other = cluster_sums(squares, block.pattern[: len(squares)], len(own)) - other
                cross += own.T @ cluster_sums(u, block.pattern, len(own))
            precision += block.counts @ own
            products = dsyr2k(1.0, own.T, other.T, 1.0, products, overwrite_c=True)
        at = np.empty((p, p), np.intp)
        at[i, j] = at[j, i] = np.arange(len(i))
        information = np.empty((p + len(i),) * 2)
        mixed = (cross[at[:, i], j] + cross[at[:, j], i]) * self._halves
        information[:p, :p], information[:p, p:], information[p:, :p] = (
            precision[at],
            mixed,
            mixed.T,
        )
        _pair_up(products.T, at, i, j, self._halves, information[p:, p:])
        return information

    def jacobian(self, implied: Implied) -> Floats:
        a, b, i, j = implied.a, implied.b, self._i, self._j
        jacobian = np.zeros((self.p + len(i), implied.vector_jacobian.shape[1]))
        jacobian[: self.p] = implied.vector_jacobian
        jacobian[self.p :, : a.shape[1]] = a[i] * b[j] + a[j] * b[i]
        return jacobian

    def _linear_hessian(self, implied: Implied) -> Floats:
        information = self._moment_information(implied.vector, implied.matrix, observed=True)
        jacobian = self.jacobian(implied)
        return jacobian.T @ information @ jacobian / self.n

    def sample_information(self, implied: Implied) -> Floats:
        jacobian = self.jacobian(implied)
        return jacobian.T @ self._expected(implied) @ jacobian

    def _expected(self, implied: Implied) -> Floats:
        # Modification indices ask many times, with other parameters but the same moments.
        key = implied.matrix.tobytes()
        if self._last is None or self._last[0] != key:
            found = self._moment_information(implied.vector, implied.matrix, observed=False)
            self._last = key, found
        return self._last[1]

    def _row_scores(self, implied: Implied) -> Floats:
        a, b, jacobian = implied.a, implied.b, self.jacobian(implied)
        scores = np.empty((self.n, jacobian.shape[1]))
        for block, u, own in self._rows(implied.vector, implied.matrix):
            part = u @ jacobian[: self.p] - (own * self._halves @ jacobian[self.p :])[block.pattern]
            part[:, : a.shape[1]] += (u @ a) * (u @ b)
            scores[block.rows] = part
        return scores

    def _residuals(self, implied: Implied, labels: Ints, count: int) -> tuple[Floats, Floats]:
        information = self._expected(implied)
        u, expected = np.empty((self.n, self.p)), np.zeros((count, len(self._i)))
        for block, own, precisions in self._rows(implied.vector, implied.matrix):
            u[block.rows], times = own, np.zeros((count, len(precisions)))
            np.add.at(times, (labels[block.rows], block.pattern), 1)
            expected += sparse.csr_array(times) @ precisions
        products = cluster_products(u, labels, count, self._i, self._j) - expected
        sums = np.c_[cluster_sums(u, labels, count), products * self._halves]
        root, jacobian = cholesky(information), self.jacobian(implied)
        residuals = solve_triangular(root, sums.T, lower=True, check_finite=False).T
        return residuals, jacobian.T @ information @ jacobian

    def _for_pairs(self) -> tuple[Floats, Floats]:
        answered = 1.0 - np.isnan(self._scores)
        return standard_scores(self._scores), (answered.T @ answered)[pairs(self.p)]

    @cached_property
    def _saturated(self) -> tuple[Floats, Floats, Floats, float]:
        """The saturated model's information H, a root S of its score product J = SS', H⁻¹S, and
        tr(W H⁻¹JH⁻¹). S has no more columns than there are rows, which spares a small sample."""
        information = self._moment_information(self.vector, self.matrix, observed=True)
        products = np.zeros(information.shape, order="F")
        for each in self._rows(self.vector, self.matrix):
            scores = self._moment_scores(*each).T
            products = dsyrk(1.0, scores, 1.0, products, trans=1, lower=True, overwrite_c=True)
        # Scaled, so that the rank does not hang on the items' units.
        scale = np.sqrt(np.abs(information.diagonal()))[:, None]
        products /= scale
        products /= scale.T
        factor, order, rank, _ = dpstrf(products, lower=True, overwrite_a=True)
        root = np.tril(factor[:, :rank])[np.argsort(order)] * scale
        steps = cho_solve((cholesky(information), True), root, check_finite=False)
        return information, root, steps, float(np.einsum("ij,ij", self._as_complete(steps), steps))

    def _as_complete(self, columns: Floats) -> Floats:
        """W × `columns`, where W is the information that complete rows would give."""
        precision, (i, j), p = np.linalg.inv(self.matrix), (self._i, self._j), self.p
        found = np.empty((columns.shape[1], len(columns)))
        found[:, :p] = columns[:p].T @ precision
        for start in range(0, columns.shape[1], 256):
            part = columns[p:, start : start + 256].T
            changes = np.empty((len(part), p, p))
            changes[:, i, j] = changes[:, j, i] = part
            found[start : start + 256, p:] = (precision @ changes @ precision)[
                :, i, j
            ] * self._halves
        return self.n * found.T

    def completed_parts(self, mean: Floats, matrix: Floats, jacobian: Floats) -> list[Any]:
        """The chi-square as if no answer were missing, and the terms of its mean."""
        (information, root, steps, trace), gap = self._saturated, self.vector - mean
        fitted = np.linalg.solve(matrix, self.matrix + np.outer(gap, gap)).trace() - self.p
        chisq = self.n * (fitted + np.linalg.slogdet(matrix)[1] - np.linalg.slogdet(self.matrix)[1])
        weighted = self._as_complete(jacobian)
        scores = jacobian.T @ root
        cross, meat = scores @ (steps.T @ weighted), scores @ scores.T
        return [
            chisq,
            trace,
            cross,
            meat,
            jacobian.T @ weighted,
            jacobian.T @ information @ jacobian,
        ]

    def kurtosis_traces(self, means: int) -> tuple[float, float]:
        squares = (self._scores - self.margins[0]) ** 2
        kurtosis = np.nanmean(squares**2, axis=0) / self.margins[1] ** 2
        _, root, steps, _ = self._saturated
        return float(np.einsum("ij,ij", root, steps)), float(kurtosis.sum() - self.p) / 2 + means


def completed_chisqs(
    solution: Solution, groups: Sequence[IncompleteMoments], df: int
) -> tuple[ChiSquare, ChiSquare]:
    """The model's and the baseline's chi-square behind the `.robust` indices.

    Gaps hide misfit, so FIML's own indices flatter a model. These estimate what complete answers
    would show (Zhang & Savalei, 2023; their V3).
    """

    def mean(
        trace: float, cross: Floats, meat: Floats, curve: Floats, information: Floats
    ) -> float:
        inverse = invert(information)
        return trace - 2 * np.vdot(cross, inverse) + np.vdot(meat @ inverse, inverse @ curve)

    parts, null, p = [], np.zeros(2), groups[0].p
    for group, implied in zip(groups, solution.implied, strict=True):
        parts.append(group.completed_parts(implied.vector, implied.matrix, group.jacobian(implied)))
        means, variances, _ = group.margins
        free = np.eye(p * (p + 3) // 2, 2 * p)
        chisq, *terms = group.completed_parts(means, np.diag(variances), free)
        null += chisq, mean(*terms)
    chisqs, traces, *matrices = zip(*parts, strict=True)
    terms = [solution.model.collect_matrices(list(own)) for own in matrices]
    return (
        ChiSquare.mean_adjusted(sum(chisqs), df, mean(sum(traces), *terms)),
        ChiSquare.mean_adjusted(null[0], len(groups) * p * (p - 1) // 2, null[1]),
    )


@kernel
def _pair_up(products: Floats, at: Ints, i: Ints, j: Ints, halves: Floats, out: Floats) -> None:
    """From the lower triangle of the sums A[a, b] B[c, d] + B[a, b] A[c, d], those with the
    items paired in the two other ways."""
    for row in range(len(i)):
        first, second = at[i[row]], at[j[row]]
        for column in range(len(i)):
            c, d = i[column], j[column]
            ac, bd, ad, bc = first[c], second[d], first[d], second[c]
            both = products[max(ac, bd), min(ac, bd)] + products[max(ad, bc), min(ad, bc)]
            out[row, column] = both * halves[row] * halves[column]


def _blocks(scores: Floats) -> Iterator[_GapBlock]:
    missing = np.isnan(scores)
    keys = np.ascontiguousarray(np.packbits(missing, axis=1))
    patterns = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_inverse=True)[1]
    order, lost = np.argsort(patterns, kind="stable"), missing.sum(axis=1)
    for count in np.unique(lost):
        alike = order[lost[order] == count]
        for rows in np.split(alike, range(_ROWS, len(alike), _ROWS)):
            _, first, pattern, counts = np.unique(
                patterns[rows], return_index=True, return_inverse=True, return_counts=True
            )
            gaps = np.nonzero(missing[rows[first]])[1].reshape(len(first), count)
            yield _GapBlock(rows, np.nan_to_num(scores[rows]), pattern, gaps, counts)


def _require_pairs(answered: Mask, names: Sequence[str]) -> None:
    shared = answered.T.astype(float) @ answered.astype(float)
    if shared.min() < 3:
        i, j = np.unravel_index((shared + np.eye(len(shared))).argmin(), shared.shape)
        raise EstimationError(
            f"Fewer than 3 respondents answered both {names[i]} and {names[j]}.",
            "Leave one out, or collect more answers.",
        )
