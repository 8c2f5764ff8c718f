"""What each estimator makes of a solution: the estimates' covariance, the test and the indices."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from panelist.stats.arrays import Floats
from panelist.stats.correlation.matrix import is_positive_definite
from panelist.stats.factor.confirmatory.estimate import Solution, invert
from panelist.stats.factor.confirmatory.indices import (
    ChiSquare,
    chi_square_indices,
    goodness_indices,
    residual_indices,
    robust_indices,
)
from panelist.stats.factor.confirmatory.model import Implied, pairs
from panelist.stats.factor.confirmatory.normal import NormalMoments
from panelist.stats.factor.confirmatory.ordinal import OrdinalMoments


@dataclass(frozen=True)
class Inference:
    """`covariance` is the free parameters'. WLSMV keeps Δ'WΓWΔ for its difference test."""

    solution: Solution
    covariance: Floats
    statistic: ChiSquare
    indices: dict[str, float]
    meat: Floats | None = None


def normal_inference(
    solution: Solution, groups: Sequence[NormalMoments], robust: bool
) -> Inference:
    """ML uses the expected information. MLR (`robust`) uses Huber-White standard errors from the
    observed information, and Mplus's form of the Yuan-Bentler (2000) statistic."""
    model, layout, implied = solution.model, solution.model.layout, solution.implied()
    sizes, p = [group.n for group in groups], layout.p
    n, means, every = sum(sizes), p * layout.locations, list(zip(groups, implied, strict=True))
    moments = len(groups) * (p * (p + 1) // 2 + means)
    df, null_df = moments - model.size, len(groups) * p * (p - 1) // 2
    null = sum(g.n * (np.log(g.matrix.diagonal()).sum() - g.log_determinant) for g in groups)
    statistic, baseline = ChiSquare(solution.chisq, df), ChiSquare(null, null_df)
    covariance = invert(solution.information)
    found: dict[str, float] = {}
    if robust:
        at = zip(groups, solution.values, strict=True)
        hessians = [g.n * g.observed_information(layout, values) for g, values in at]
        bread = invert(model.collect_matrices(hessians))
        filling = bread @ model.collect_matrices([g.n * g.score_products(m) for g, m in every])
        covariance, fitted = filling @ bread, float(filling.trace())
        saturated, independent = np.sum([g.kurtosis_traces() for g in groups], axis=0)
        saturated, independent = (trace + len(groups) * means for trace in (saturated, independent))
        statistic = ChiSquare.mean_adjusted(solution.chisq, df, saturated - fitted)
        baseline = ChiSquare.mean_adjusted(null, null_df, saturated - independent)
        found = robust_indices(statistic, baseline, n, len(groups))
        found["scaling.factor.h1"] = saturated / moments
        found["scaling.factor.h0"] = fitted / model.size

    residuals = residual_indices(groups, implied)
    best = -sum(g.n * (p * (1 + np.log(2 * np.pi)) + g.log_determinant) for g in groups) / 2
    logl = best - solution.chisq / 2
    left = [_unexplained(g, m) for g, m in every]
    indices = {
        "npar": model.size,
        "fmin": solution.chisq / (2 * n),
        **chi_square_indices(statistic, baseline, n, len(groups), scaled=robust),
        **found,
        "logl": logl,
        "unrestricted.logl": best,
        "aic": 2 * (model.size - logl),
        "bic": model.size * np.log(n) - 2 * logl,
        "bic2": model.size * np.log((n + 2) / 24) - 2 * logl,
        "ntotal": n,
        "srmr": residuals["srmr_bentler"],
        **residuals,
        **goodness_indices(float(np.average(left, weights=sizes)), moments, df),
        "ecvi": (solution.chisq + 2 * model.size) / n,
    }
    return Inference(solution, covariance, statistic, indices)


def _unexplained(group: NormalMoments, implied: Implied) -> float:
    precision = np.linalg.inv(implied.matrix)
    ratio = precision @ group.matrix
    whole = np.vdot(ratio, ratio.T) / 2
    left = whole - ratio.trace() + group.p / 2
    if len(implied.vector):
        gap = group.vector - implied.vector
        left, whole = left + gap @ precision @ gap, whole + group.vector @ precision @ group.vector
    return float(left / whole)


def ordinal_inference(solution: Solution, groups: Sequence[OrdinalMoments]) -> Inference:
    """WLSMV: sandwich standard errors, and the scaled and shifted statistic.

    Its moments are tr(UΓ) and tr((UΓ)²), with U = W - WΔ(Δ'WΔ)⁻¹Δ'W. Expanding U leaves only
    products of Γ with the few columns of WΔ, so no two large matrices are ever multiplied.
    """
    model, implied, sizes = solution.model, solution.implied(), [group.n for group in groups]
    jacobians = [g.jacobian(m) for g, m in zip(groups, implied, strict=True)]
    meats, seconds, spreads = [], [], []
    full, null = np.zeros(2), np.zeros(3)
    for group, jacobian in zip(groups, jacobians, strict=True):
        w, cuts = group.weights, len(group.vector)
        weighted = w[:, None] * jacobian
        spreads.append(spread := group.gamma @ weighted)
        meats.append(group.weight * weighted.T @ spread)
        seconds.append(group.weight * spread.T @ (w[:, None] * spread))
        full += group.usable.sum(), _trace_square(group.gamma, w)
        chisq = group.weight * w[cuts:] @ group.statistics[cuts:] ** 2
        null += chisq, group.usable[cuts:].sum(), _trace_square(group.gamma[cuts:, cuts:], w[cuts:])
    inverse, meat = invert(solution.information), model.collect_matrices(meats)
    filling = inverse @ meat
    moments, n = int(full[0]), sum(group.weight for group in groups)
    df = moments - model.size
    square = full[1] - 2 * np.vdot(inverse, model.collect_matrices(seconds))
    traces = moments - filling.trace(), square + np.vdot(filling, filling.T)
    statistic = ChiSquare.shifted(solution.chisq, df, *traces)
    baseline = ChiSquare.shifted(null[0], int(null[1]), null[1], null[2])

    every = list(zip(groups, implied, strict=True))
    residuals = residual_indices(groups, implied)
    left = [2 * g.discrepancy(m)[0] / (g.weights @ g.statistics**2) for g, m in every]
    covariance = filling @ inverse
    indices = {
        "npar": model.size,
        "fmin": solution.chisq / (2 * sum(sizes)),
        **chi_square_indices(statistic, baseline, n, len(groups), scaled=True),
        **_categorical_ml(solution, groups, jacobians, spreads, inverse, covariance, df),
        "ntotal": sum(sizes),
        "srmr": residuals["srmr_bentler_nomean"],
        **{name: value for name, value in residuals.items() if "mplus" not in name},
        **goodness_indices(float(np.average(left, weights=sizes)), moments, df),
        "wrmr": np.sqrt(solution.chisq * len(groups) / moments),
    }
    return Inference(solution, covariance, statistic, indices, meat)


def _trace_square(gamma: Floats, weights: Floats) -> float:
    """tr((WΓ)²) for a diagonal W."""
    return float(weights @ np.einsum("ij,ij,j->i", gamma, gamma, weights))


def _categorical_ml(
    solution: Solution,
    groups: Sequence[OrdinalMoments],
    jacobians: list[Floats],
    spreads: list[Floats],
    inverse: Floats,
    covariance: Floats,
    df: int,
) -> dict[str, float]:
    """The `.robust` indices of Savalei (2021): the ML discrepancy at the DWLS estimates.

    They exist only where every pair counts and the correlation matrices are positive definite.
    """
    model, implied, n = solution.model, solution.implied(), sum(g.weight for g in groups)
    matrices = [one.matrix for side in (groups, implied) for one in side]
    if not all(g.usable.all() for g in groups) or not all(map(is_positive_definite, matrices)):
        return robust_indices(ChiSquare(np.nan, 1), ChiSquare(np.nan, 1), n, len(groups))
    (i, j), p = pairs(model.layout.p), model.layout.p
    chisq = null = trace = null_trace = 0.0
    crosses, curves = [], []
    for group, fitted, jacobian, spread in zip(groups, implied, jacobians, spreads, strict=True):
        cuts, precision = len(group.vector), np.linalg.inv(fitted.matrix)
        observed = np.linalg.slogdet(group.matrix)[1]
        misfit = np.linalg.slogdet(fitted.matrix)[1] + np.vdot(precision, group.matrix) - p
        chisq, null = chisq + group.n * (misfit - observed), null - group.n * observed
        null_trace += group.variances[cuts:].sum()
        projected = np.empty((jacobian.shape[1], len(i)))
        # The normal-theory weight matrix is as large as Γ, so it is made a few rows at a time.
        for block in (slice(start, start + 128) for start in range(0, len(i), 128)):
            rows, columns = precision[i[block]], precision[j[block]]
            normal = rows.take(i, axis=1) * columns.take(j, axis=1)
            normal += rows.take(j, axis=1) * columns.take(i, axis=1)
            trace += np.einsum("ij,ij->", normal, group.gamma[cuts:, cuts:][block])
            projected[:, block] = group.weight * (normal @ jacobian[cuts:]).T
        crosses.append(projected @ spread[cuts:])
        curves.append(projected @ jacobian[cuts:])
    trace -= 2 * np.vdot(inverse, model.collect_matrices(crosses))
    trace += np.vdot(covariance, model.collect_matrices(curves))
    baseline = ChiSquare.mean_adjusted(null, len(groups) * len(i), null_trace)
    return robust_indices(ChiSquare.mean_adjusted(chisq, df, trace), baseline, n, len(groups))
