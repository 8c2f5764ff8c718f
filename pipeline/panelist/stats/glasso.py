"""The graphical lasso, with its penalty chosen by the extended BIC."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from panelist.errors import EstimationError
from panelist.stats.kernel import kernel

Floats = NDArray[np.float64]

_TOLERANCE = 1e-6
_MOST_SWEEPS = 2000


@dataclass(frozen=True)
class Glasso:
    network: Floats  # Partial correlations, with a zero diagonal.
    gamma: float
    penalty: float
    index: int  # The penalty's place on the path, from 0.
    ebic: Floats  # At `gamma`, for as much of the path as had to be solved.


def ebic_glasso(correlation: Floats, n: int, *, whole_path: bool = False) -> Glasso:
    """The sparse network with the least EBIC (Foygel & Drton, 2010; Epskamp & Fried, 2018).

    EBIC = -n (log det K - tr RK) + E log n + 4 γ E log p, for E edges, over 100 log-spaced
    penalties from 0.1 max|r| to max|r|. γ is .5, then .25, then 0 while any item is isolated.
    The misfit only grows with the penalty, so the path ends where misfit alone exceeds the best
    EBIC; `whole_path` goes on to the same answer. In R, `EGAnet::EBICglasso.qgraph`.
    """
    correlation, p = np.ascontiguousarray(correlation), len(correlation)
    largest = max(np.abs(correlation - np.eye(p)).max(), 1e-12)
    penalties = largest * np.logspace(-1, 0, 100)
    gammas = (0.5, 0.25, 0.0)
    edge_costs = [math.log(n) + 4 * gamma * math.log(p) for gamma in gammas]

    # The start is positive definite and within the first penalty of R, as the sweeps require.
    covariance, slopes = 0.9 * correlation + 0.1 * np.eye(p), np.zeros((p, p))
    work, active = np.empty((p + 3, p)), np.empty(p, np.int64)
    best = [(math.inf, 0, covariance)] * len(gammas)
    path = []
    for index, penalty in enumerate(penalties):
        precision = np.empty((p, p))
        if not _solve(correlation, penalty, covariance, slopes, precision, work, active):
            raise EstimationError("The graphical lasso did not converge. Try the TMFG network.")
        misfit = n * (np.vdot(correlation, precision) - np.linalg.slogdet(precision)[1])
        edges = (np.count_nonzero(precision) - p) // 2
        path.append([misfit + edges * cost for cost in edge_costs])
        best = [
            (ebic, index, precision) if ebic < leader[0] else leader
            for ebic, leader in zip(path[-1], best, strict=True)
        ]
        if misfit > best[0][0] and not whole_path:
            break

    connected = [np.count_nonzero(precision, axis=0).min() > 1 for _, _, precision in best]
    choice = connected.index(True) if any(connected) else -1
    _, index, precision = best[choice]
    scale = np.sqrt(np.diag(precision))
    network = 0.0 - precision / np.outer(scale, scale)
    np.fill_diagonal(network, 0)
    return Glasso(
        network, gammas[choice], float(penalties[index]), index, np.array(path)[:, choice]
    )


@kernel
def _solve(
    correlation: Floats,
    penalty: float,
    covariance: Floats,
    slopes: Floats,
    precision: Floats,
    work: Floats,
    active: NDArray[np.int64],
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
        if change < _TOLERANCE * penalty:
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
    active: NDArray[np.int64],
) -> bool:
    """One item's lasso on the others, solved exactly by active sets (Osborne et al., 2000).

    Coordinate descent crawls where items correlate at .9, as personas' answers do. The first p
    rows of `work` hold the active block's Cholesky factor; the next gets gram @ slopes.
    """
    p = len(gram)
    fitted, signs, trial = work[p], work[p + 1], work[p + 2]
    size = factored = 0
    for i in range(p):
        if slopes[i] != 0:
            active[size], signs[i] = i, math.copysign(1.0, slopes[i])
            size += 1
    for _ in range(20 * p):
        for a in range(factored, size):
            for b in range(a + 1):
                rest = gram[active[a], active[b]]
                for c in range(b):
                    rest -= work[a, c] * work[b, c]
                work[a, b] = rest * work[b, b] if b < a else 1 / math.sqrt(rest)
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
