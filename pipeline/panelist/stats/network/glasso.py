"""The graphical lasso, with its penalty chosen by the extended BIC."""

import math
from bisect import bisect
from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np
from numpy.typing import NDArray

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats
from panelist.stats.kernel import kernel, summing_kernel

Places = NDArray[np.uint32]  # Without a sign, an index needs no test for counting from the end.

GAMMAS = (0.5, 0.25, 0.0)
_SHARES, _LAST = np.logspace(-1, 0, 100), 99
# A sweep that changes no covariance by more than this share of the penalty is the last.
_ROUGH, _EXACT = 2e-3, 1e-5
_MOST_SWEEPS = 2000
_MOST_CELLS = 4_000_000  # Of the solutions that are kept to start from.


@dataclass(frozen=True)
class Glasso:
    network: Floats  # Partial correlations, with a zero diagonal.
    gamma: float
    penalty: float
    index: int  # The penalty's place on the path, from 0.
    ebic: float


@dataclass(frozen=True)
class _Fit:
    """What is kept of a solution. `signs` has the edges that a closer solution would not lose."""

    tolerance: float
    misfit: float
    drift: float  # How far the misfit may be too high.
    edges: int
    signs: NDArray[np.int8]


class PenaltyPath:
    """The graphical lasso of one matrix at 100 penalties, each solved from its neighbours."""

    def __init__(self, correlation: Floats, n: int) -> None:
        self.correlation, self.n, p = np.ascontiguousarray(correlation), n, len(correlation)
        self.penalties = max(np.abs(correlation - np.eye(p)).max(), 1e-12) * _SHARES
        # Penalty, covariance and slopes. The path runs from R, with no penalty, to the identity.
        self._starts = {
            -1: (0.0, self.correlation, np.zeros((p, p))),
            _LAST: (self.penalties[_LAST], np.eye(p), np.zeros((p, p))),
        }
        self._fits: dict[int, _Fit] = {}
        self._work = np.empty((p + 3, p)), np.empty(p, np.uint32)

    def solve(self, index: int, tolerance: float = _EXACT) -> tuple[Floats, float, int]:
        """The precision matrix K, the misfit -n (log det K - tr RK) and the number of edges."""
        r, penalty, starts = self.correlation, self.penalties[index], self._starts
        known = sorted(starts)
        low, high = known[bisect(known, index) - 1], known[bisect(known, index - 1)]
        (least, below, near), (most, above, far) = starts[low], starts[high]
        # A mix of two solutions is positive definite and within the penalty of R, as a start must.
        share = (penalty - least) / (most - least) if high > low else 0.0
        covariance, precision, signs = np.empty(r.shape), np.empty(r.shape), np.zeros(r.shape, "i1")
        slopes = (far if low < 0 else near).copy()
        # All in one call, which lets go of the GIL, so that replicates can run side by side.
        solution = covariance, slopes, precision, signs
        misfit, edges = _step(r, penalty, tolerance, below, above, share, *solution, *self._work)
        if math.isnan(misfit):
            raise EstimationError("The graphical lasso did not converge.", "Try the TMFG network.")
        if len(starts) > max(4, _MOST_CELLS // r.size):
            del starts[max(known[1:-1], key=lambda other: abs(other - index))]
        starts[index] = penalty, covariance, slopes
        # About twice the worst error seen.
        drift = tolerance * self.n * len(r) * penalty
        self._fits[index] = _Fit(tolerance, self.n * misfit, drift, edges, signs)
        return precision, self.n * misfit, edges

    def best(self, cost: float) -> tuple[int, float]:
        """The index with the least misfit plus `cost` for each edge, and that sum.

        Branch and bound: the stretch or the penalty with the lowest bound is taken next. A stretch
        is halved by a rough solution, and a rough solution is made exact, until an exact one leads.
        """
        queue = [self._bound(0, 0, cost), self._bound(0, _LAST, cost)]
        queue = sorted([*queue, self._bound(_LAST, _LAST, cost)])
        while True:
            bound, low, high = heappop(queue)
            if low < high:
                # In a large sample the best lies near the start, so the first steps are short.
                middle = min((low + high) // 2, 3 * low + 6)
                heappush(queue, self._bound(middle, middle, cost))
                for stretch in ((low, middle), (middle, high)):
                    if stretch[1] - stretch[0] > 1:
                        heappush(queue, self._bound(*stretch, cost))
            elif self._fits[low].tolerance <= _EXACT:
                return low, bound
            else:
                self.solve(low)
                heappush(queue, self._bound(low, low, cost))

    def _bound(self, low: int, high: int, cost: float) -> tuple[float, int, int]:
        """The least that the sum can be at one penalty, or strictly between two."""
        if low not in self._fits:
            self.solve(low, _ROUGH)
        if high not in self._fits:
            self.solve(high, _ROUGH)
        first, last = self._fits[low], self._fits[high]
        if low == high and first.tolerance <= _EXACT:
            return first.misfit + first.edges * cost, low, high
        # Misfit grows with the penalty, and over a short stretch at least at half its mean rate.
        rise = (last.misfit - first.misfit) / (2 * (high - low)) if 0 < high - low < 8 else 0
        # An edge that both ends have is seldom lost between them.
        shared = int(np.count_nonzero(first.signs * last.signs > 0))
        edges = shared * (1 - (high - low) / 2000) - (high > low)
        return first.misfit + rise - first.drift + max(edges, 0) * cost, low, high


def ebic_glasso(correlation: Floats, n: int) -> Glasso:
    """The sparse network with the least EBIC (Foygel & Drton, 2010; Epskamp & Fried, 2018).

    EBIC = -n (log det K - tr RK) + E log n + 4 γ E log p, for E edges, over 100 log-spaced
    penalties from 0.1 max|r| to max|r|. γ is .5, then .25, then 0 while any item is isolated.
    In R, `EGAnet::EBICglasso.qgraph`.
    """
    path, p = PenaltyPath(correlation, n), len(correlation)
    for gamma in GAMMAS:
        index, ebic = path.best(math.log(n) + 4 * gamma * math.log(p))
        precision = path.solve(index)[0]
        if np.count_nonzero(precision, axis=0).min() > 1:
            break
    scale = np.sqrt(np.diag(precision))
    network = 0.0 - precision / np.outer(scale, scale)
    np.fill_diagonal(network, 0)
    return Glasso(network, gamma, float(path.penalties[index]), index, ebic)


@kernel
def _step(
    correlation: Floats,
    penalty: float,
    tolerance: float,
    below: Floats,
    above: Floats,
    share: float,
    covariance: Floats,
    slopes: Floats,
    precision: Floats,
    signs: NDArray[np.int8],
    work: Floats,
    active: Places,
) -> tuple[float, int]:
    """Solve at one penalty, and give tr RK - log det K (NaN on failure) and the number of edges.

    The start lies at this `share` of the way from the covariance `below` to that `above`.
    """
    p = len(correlation)
    for i in range(p):
        for j in range(p):
            covariance[i, j] = below[i, j] + share * (above[i, j] - below[i, j])
    if not _solve(correlation, penalty, tolerance, covariance, slopes, precision, work, active):
        return math.nan, 0
    misfit, edges = 0.0, 0
    for i in range(p):
        active[i] = i
        misfit += precision[i, i]
        for j in range(i):
            entry = precision[i, j]
            misfit += 2 * correlation[i, j] * entry
            edges += entry != 0
            doubt = tolerance * penalty * precision[i, i] * precision[j, j]
            signs[i, j] = int(entry > doubt) - int(entry < -doubt)
    _factor(precision, active, p - p, p, work)
    for i in range(p):
        misfit += 2 * math.log(work[i, i])
    return misfit, edges


@summing_kernel
def _solve(
    correlation: Floats,
    penalty: float,
    tolerance: float,
    covariance: Floats,
    slopes: Floats,
    precision: Floats,
    work: Floats,
    active: Places,
) -> bool:
    """Block coordinate descent (Friedman, Hastie & Tibshirani, 2008), from the last solution."""
    p = len(correlation)
    fitted = work[p]
    for _ in range(_MOST_SWEEPS):
        moved = 0
        for j in range(p):
            if not _lasso(covariance, correlation[j], j, penalty, slopes[j], work, active):
                return False
            explained = 0.0
            for i in range(p):
                moved += abs(covariance[j, i] - fitted[i]) >= tolerance * penalty
                explained += fitted[i] * slopes[j, i]
            for i in range(p):
                covariance[j, i] = covariance[i, j] = fitted[i]
            precision[j, j] = 1 / (1 - explained)
        if not moved:
            for j in range(p):
                for i in range(j):
                    both = slopes[j, i] * precision[j, j] + slopes[i, j] * precision[i, i]
                    precision[j, i] = precision[i, j] = -both / 2
            return True
    return False


@kernel
def _lasso(
    gram: Floats,
    target: Floats,
    own: int,
    penalty: float,
    slopes: Floats,
    work: Floats,
    active: Places,
) -> bool:
    """One item's lasso on the others, solved exactly by active sets (Osborne et al., 2000).

    Coordinate descent crawls where items correlate at .9, as personas' answers do. The first p
    rows of `work` hold the active block's Cholesky factor; the next gets gram @ slopes.
    """
    p = len(gram)
    fitted, signs, trial = work[p], work[p + 1], work[p + 2]
    size = factored = p - p  # A literal 0 would compile `_factor` a second time.
    for i in range(p):
        active[size], signs[i] = i, math.copysign(1.0, slopes[i])
        size += slopes[i] != 0
    for _ in range(20 * p):
        _factor(gram, active, factored, size, work)
        factored = size
        for a in range(size):
            rest = target[active[a]] - penalty * signs[active[a]]
            for c in range(a):
                rest -= work[a, c] * trial[c]
            trial[a] = rest * work[a, a]
        for a in range(size - 1, -1, -1):
            trial[a] *= work[a, a]
            for c in range(a):
                trial[c] -= work[a, c] * trial[a]

        # Move toward the trial solution, as far as the first slope that would change sign.
        step, leaving = 1.0, -1
        for a in range(size):
            if trial[a] * signs[active[a]] < 0:
                reach = slopes[active[a]] / (slopes[active[a]] - trial[a])
                if reach <= step:
                    step, leaving = reach, a
        for a in range(size):
            slopes[active[a]] += step * (trial[a] - slopes[active[a]])
        if leaving >= 0:
            slopes[active[leaving]] = 0.0
            size, factored = size - 1, leaving
            for a in range(leaving, size):
                active[a] = active[a + 1]
            continue

        for i in range(p):
            fitted[i] = 0.0
        for a in range(size):
            source, slope = active[a], slopes[active[a]]
            for i in range(p):
                fitted[i] += slope * gram[source, i]
        fitted[own], worst, entering, beyond = target[own], penalty * (1 + 1e-7), own, 0
        for i in range(p):
            beyond += abs(target[i] - fitted[i]) > worst
        if not beyond:
            return not math.isnan(fitted[own - 1])
        for i in range(p):
            if abs(target[i] - fitted[i]) > worst:
                worst, entering = abs(target[i] - fitted[i]), i
        active[size] = entering
        signs[entering] = math.copysign(1.0, target[entering] - fitted[entering])
        size += 1
    return False


@kernel
def _factor(gram: Floats, active: Places, first: int, size: int, out: Floats) -> None:
    """Rows `first` on of the active block's Cholesky factor, with the diagonal inverted.

    Most of the time goes here, and four rows at once keep the processor busy.
    """
    for a in range(first, size, 4):
        b, c, d = min(a + 1, size - 1), min(a + 2, size - 1), min(a + 3, size - 1)
        for j in range(d + 1):
            sa, sb = gram[active[j], active[a]], gram[active[j], active[b]]
            sc, sd = gram[active[j], active[c]], gram[active[j], active[d]]
            for k in range(j):
                known = out[j, k]
                sa, sb = sa - known * out[a, k], sb - known * out[b, k]
                sc, sd = sc - known * out[c, k], sd - known * out[d, k]
            scale = out[j, j]
            if j >= a:
                scale = 1 / math.sqrt(sa if j == a else sb if j == b else sc if j == c else sd)
            out[a, j], out[b, j] = sa * scale, sb * scale
            out[c, j], out[d, j] = sc * scale, sd * scale
            out[j, j] = scale
