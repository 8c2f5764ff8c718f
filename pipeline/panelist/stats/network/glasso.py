"""The graphical lasso, with its penalty chosen by the extended BIC."""

import math
from dataclasses import dataclass

import numpy as np

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints
from panelist.stats.kernel import kernel

GAMMAS = (0.5, 0.25, 0.0)
# A sweep that changes no covariance by more than this share of the penalty is the last.
_ROUGH, _EXACT = 2e-3, 1e-5
_MOST_SWEEPS = 2000


@dataclass(frozen=True)
class Glasso:
    network: Floats  # Partial correlations, with a zero diagonal.
    gamma: float
    penalty: float
    index: int  # The penalty's place on the path, from 0.
    ebic: float


class PenaltyPath:
    """The graphical lasso of one matrix at 100 penalties, each solved from the one before."""

    def __init__(self, correlation: Floats, n: int) -> None:
        self.correlation, self.n, p = np.ascontiguousarray(correlation), n, len(correlation)
        self.penalties = max(np.abs(correlation - np.eye(p)).max(), 1e-12) * np.logspace(-1, 0, 100)
        self._index, self._slopes = 0, np.zeros((p, p))
        # The sweeps need a start that is positive definite and within the penalty of R.
        self._covariance = 0.9 * self.correlation + 0.1 * np.eye(p)
        self._before = self._covariance.copy()
        self._work = np.empty((p + 3, p)), np.empty(p, np.int64)
        self._stride = 0

    def solve(self, index: int, tolerance: float = _EXACT) -> tuple[Floats, float, int]:
        """The precision matrix K, the misfit -n (log det K - tr RK) and the number of edges."""
        r, penalty, stride = self.correlation, self.penalties[index], index - self._index
        ahead = stride == self._stride and abs(stride) == 1
        shrink = 1.0 if ahead else min(1.0, penalty / self.penalties[self._index])
        last, start, precision = self._covariance, self._before, np.empty(r.shape)
        self._index, self._before, self._covariance, self._stride = index, last, start, stride
        # All in one call, which lets go of the GIL, so that replicates can run side by side.
        misfit, edges = _step(
            r, penalty, tolerance, ahead, shrink, last, start, self._slopes, precision, *self._work
        )
        if math.isnan(misfit):
            raise EstimationError("The graphical lasso did not converge.", "Try the TMFG network.")
        return precision, self.n * misfit, edges


def ebic_glasso(correlation: Floats, n: int) -> Glasso:
    """The sparse network with the least EBIC (Foygel & Drton, 2010; Epskamp & Fried, 2018).

    EBIC = -n (log det K - tr RK) + E log n + 4 γ E log p, for E edges, over 100 log-spaced
    penalties from 0.1 max|r| to max|r|. γ is .5, then .25, then 0 while any item is isolated.
    In R, `EGAnet::EBICglasso.qgraph`.
    """
    path, p = PenaltyPath(correlation, n), len(correlation)
    costs = math.log(n) + 4 * np.array(GAMMAS) * math.log(p)

    # Survey the path roughly, with bounds on each EBIC. Misfit only grows with the penalty, so the
    # survey ends where misfit alone exceeds the best EBIC.
    floors, ceilings, slack = [], np.full(len(GAMMAS), np.inf), 1
    for index in range(len(path.penalties)):
        _, misfit, edges = path.solve(index, slack * _ROUGH)
        # About twice the worst errors seen in a rough solution's misfit and number of edges.
        drift, miscount = slack * _ROUGH * n * p * path.penalties[index], 2 + edges / 200
        doubt = drift + slack * miscount * costs
        floors.append(misfit + edges * costs - doubt)
        ceilings = np.minimum(ceilings, misfit + edges * costs + doubt)
        # Far from the best, less care will do.
        slack = 4 if floors[-1][0] - ceilings[0] > 4 * doubt[0] / slack else 1
        if misfit - drift > ceilings[0]:
            break

    for choice, cost in enumerate(costs):
        ebic = math.inf
        for index in reversed(range(len(floors))):
            if floors[index][choice] <= min(ceilings[choice], ebic):
                precision, misfit, edges = path.solve(index)
                if misfit + edges * cost <= ebic:
                    ebic, winner, best = misfit + edges * cost, index, precision
        if np.count_nonzero(best, axis=0).min() > 1:
            break
    scale = np.sqrt(np.diag(best))
    network = 0.0 - best / np.outer(scale, scale)
    np.fill_diagonal(network, 0)
    return Glasso(network, GAMMAS[choice], float(path.penalties[winner]), winner, float(ebic))


@kernel
def _step(
    correlation: Floats,
    penalty: float,
    tolerance: float,
    ahead: bool,
    shrink: float,
    last: Floats,
    covariance: Floats,
    slopes: Floats,
    precision: Floats,
    work: Floats,
    active: Ints,
) -> tuple[float, int]:
    """Solve at one penalty, and give tr RK - log det K (NaN on failure) and the number of edges.

    `covariance` comes in as the solution before `last`. The start is a step `ahead` in the
    direction of the two, or else `last` with its gap to R shrunk.
    """
    p = len(correlation)
    for i in range(p):
        for j in range(p):
            gap = (last[i, j] - correlation[i, j]) * shrink
            if ahead:
                gap = min(max(gap + last[i, j] - covariance[i, j], -penalty), penalty)
            covariance[i, j] = correlation[i, j] + gap
    if not _solve(correlation, penalty, tolerance, covariance, slopes, precision, work, active):
        return math.nan, 0
    misfit, entries = 0.0, 0
    for i in range(p):
        active[i] = i
        for j in range(p):
            misfit += correlation[i, j] * precision[i, j]
            entries += precision[i, j] != 0
    _factor(precision, active, p - p, p, work)
    for i in range(p):
        misfit += 2 * math.log(work[i, i])
    return misfit, (entries - p) // 2


@kernel
def _solve(
    correlation: Floats,
    penalty: float,
    tolerance: float,
    covariance: Floats,
    slopes: Floats,
    precision: Floats,
    work: Floats,
    active: Ints,
) -> bool:
    """Block coordinate descent (Friedman, Hastie & Tibshirani, 2008), from the last solution."""
    p = len(correlation)
    fitted = work[p]
    for _ in range(_MOST_SWEEPS):
        change = 0.0
        for j in range(p):
            if not _lasso(covariance, correlation[j], j, penalty, slopes[j], work, active):
                return False
            explained = 0.0
            for i in range(p):
                if i != j:
                    change = max(change, abs(covariance[j, i] - fitted[i]))
                    covariance[j, i] = covariance[i, j] = fitted[i]
                    explained += fitted[i] * slopes[j, i]
            precision[j, j] = 1 / (1 - explained)
        if change < tolerance * penalty:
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
    active: Ints,
) -> bool:
    """One item's lasso on the others, solved exactly by active sets (Osborne et al., 2000).

    Coordinate descent crawls where items correlate at .9, as personas' answers do. The first p
    rows of `work` hold the active block's Cholesky factor; the next gets gram @ slopes.
    """
    p = len(gram)
    fitted, signs, trial = work[p], work[p + 1], work[p + 2]
    size = factored = p - p  # A literal 0 would compile `_factor` a second time.
    for i in range(p):
        if slopes[i] != 0:
            active[size], signs[i] = i, math.copysign(1.0, slopes[i])
            size += 1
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
        worst, entering = penalty * (1 + 1e-7), -1
        for i in range(p):
            if abs(target[i] - fitted[i]) > worst and i != own:
                worst, entering = abs(target[i] - fitted[i]), i
        if entering < 0:
            return not math.isnan(fitted[0])
        active[size] = entering
        signs[entering] = math.copysign(1.0, target[entering] - fitted[entering])
        size += 1
    return False


@kernel
def _factor(gram: Floats, active: Ints, first: int, size: int, out: Floats) -> None:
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
