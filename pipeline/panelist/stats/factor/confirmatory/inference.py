"""What each estimator makes of a solution: the estimates' covariance, the test and the indices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from panelist.stats.arrays import Floats
from panelist.stats.correlation.matrix import is_positive_definite
from panelist.stats.factor.confirmatory.clustered import ClusteredFit
from panelist.stats.factor.confirmatory.estimate import Solution, invert
from panelist.stats.factor.confirmatory.incomplete import IncompleteMoments, completed_chisqs
from panelist.stats.factor.confirmatory.indices import (
    ChiSquare,
    chi_square_indices,
    corrected_rmsea,
    goodness_indices,
    residual_indices,
    robust_indices,
    without_tests,
)
from panelist.stats.factor.confirmatory.model.layout import Implied, pairs
from panelist.stats.factor.confirmatory.normal import NormalMoments
from panelist.stats.factor.confirmatory.ordinal import OrdinalMoments


@dataclass(frozen=True)
class Inference:
    """`covariance` is the free parameters', and `bread` the inverse information behind it.

    `likelihood` is the model's and the baseline's chi-square behind the `.robust` indices. WLSMV
    keeps Δ'WΓWΔ as `meat` for its difference test, and a fit with clusters keeps their sums
    and their `influence` on the free parameters.
    """

    solution: Solution
    covariance: Floats
    bread: Floats
    statistic: ChiSquare
    baseline: ChiSquare
    likelihood: tuple[ChiSquare, ChiSquare]
    indices: dict[str, float]
    meat: Floats | None = None
    clustered: ClusteredFit | None = None
    influence: Floats | None = None


def clustered_inference(rows: Inference, fit: ClusteredFit, null_trace: float, n: int) -> Inference:
    """The robust inference of `rows`, made anew for clusters; `null_trace` is the baseline's mean.

    The indices estimate what they would be with independent rows from the same population. Only
    the `.scaled` and `.robust` tests and intervals allow for the clusters, so the others are NaN.
    """
    before, null, groups = rows.statistic, rows.baseline, len(fit.sums)
    test = fit.model_test(before.df)
    statistic = ChiSquare.shifted(before.chisq, before.df, test.trace, test.trace_square)
    baseline = ChiSquare.mean_adjusted(null.chisq, null.df, null_trace)
    statistic, baseline = (
        replace(new, design_effect=new.scaling / old.scaling)
        for new, old in ((statistic, before), (baseline, null))
    )
    model, independence = (
        ChiSquare.mean_adjusted(one.chisq, one.df, new.mean * one.mean / old.mean if one.df else 0)
        for one, new, old in zip(
            rows.likelihood, (statistic, baseline), (before, null), strict=True
        )
    )
    found = chi_square_indices(statistic, baseline, n, groups, scaled=True)
    indices = {
        **without_tests(rows.indices),
        **{name: value for name, value in found.items() if ".scal" in name},
        **robust_indices(model, independence, n, groups),
        **corrected_rmsea(test, before.chisq, n / groups * before.scaling, ".scaled"),
        **corrected_rmsea(test, model.chisq, n / groups, ".robust"),
        "chisq.scaled": test.chisq,
        "pvalue.scaled": test.p,
        "chisq.scaling.factor": statistic.mean / before.df if before.df else 1.0,
    }
    influence = fit.influence(rows.bread)
    return replace(
        rows,
        covariance=influence.T @ influence,
        statistic=statistic,
        baseline=baseline,
        indices={k: v for k, v in indices.items() if not k.startswith("scaling.factor")},
        clustered=fit,
        influence=influence,
    )


def with_corrected_test(rows: Inference, fit: ClusteredFit, n: int) -> Inference:
    """Add the `.corrected` test and RMSEA of one group's independent rows."""
    before = rows.statistic
    test = fit.model_test(before.df)
    found = corrected_rmsea(test, before.chisq, n * before.scaling, ".corrected")
    found |= {"chisq.corrected": test.chisq, "pvalue.corrected": test.p}
    return replace(rows, indices=rows.indices | found)


def normal_inference(
    solution: Solution, groups: Sequence[NormalMoments], robust: bool
) -> Inference:
    """ML uses the expected information, or with missing answers the observed. MLR (`robust`) uses
    Huber-White standard errors, and Mplus's form of the Yuan-Bentler (2000) statistic."""
    model, layout, implied = solution.model, solution.model.layout, solution.implied
    sizes, p = [group.n for group in groups], layout.p
    n, means, every = sum(sizes), p * layout.locations, list(zip(groups, implied, strict=True))
    moments = len(groups) * (p * (p + 1) // 2 + means)
    df, null_df = moments - model.size, len(groups) * p * (p - 1) // 2
    null = sum(group.independence_chisq() for group in groups)
    statistic, baseline = likelihood = ChiSquare(solution.chisq, df), ChiSquare(null, null_df)
    covariance = bread = invert(solution.information)
    found: dict[str, float] = {}
    incomplete = [group for group in groups if isinstance(group, IncompleteMoments)]
    if robust or incomplete:
        at = zip(groups, solution.values, strict=True)
        hessians = [g.n * g.observed_information(layout, values) for g, values in at]
        covariance = bread = invert(model.collect_matrices(hessians))
    if robust:
        scores = (group.scores(moments) for group, moments in every)
        filling = bread @ model.collect_matrices([own.T @ own for own in scores])
        covariance, fitted = filling @ bread, float(filling.trace())
        saturated, independent = np.sum([g.kurtosis_traces(means) for g in groups], axis=0)
        statistic = ChiSquare.mean_adjusted(solution.chisq, df, saturated - fitted)
        baseline = ChiSquare.mean_adjusted(null, null_df, saturated - independent)
        likelihood = statistic, baseline
        if incomplete:
            likelihood = completed_chisqs(solution, incomplete, df)
        found = robust_indices(*likelihood, n, len(groups))
        found["scaling.factor.h1"] = saturated / moments
        found["scaling.factor.h0"] = fitted / model.size

    residuals = residual_indices(groups, implied)
    best = -sum(g.answers * (1 + np.log(2 * np.pi)) + g.n * g.log_determinant for g in groups) / 2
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
    return Inference(solution, covariance, bread, statistic, baseline, likelihood, indices)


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
    model, implied, sizes = solution.model, solution.implied, [group.n for group in groups]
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
    likelihood = _categorical_ml(solution, groups, jacobians, spreads, inverse, covariance, df)
    indices = {
        "npar": model.size,
        "fmin": solution.chisq / (2 * sum(sizes)),
        **chi_square_indices(statistic, baseline, n, len(groups), scaled=True),
        **robust_indices(*likelihood, n, len(groups)),
        "ntotal": sum(sizes),
        "srmr": residuals["srmr_bentler_nomean"],
        **{name: value for name, value in residuals.items() if "mplus" not in name},
        **goodness_indices(float(np.average(left, weights=sizes)), moments, df),
        "wrmr": np.sqrt(solution.chisq * len(groups) / moments),
    }
    return Inference(solution, covariance, inverse, statistic, baseline, likelihood, indices, meat)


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
) -> tuple[ChiSquare, ChiSquare]:
    """What Savalei's (2021) `.robust` indices rest on: the ML discrepancy at the DWLS estimates.

    They exist only where every pair counts and the correlation matrices are positive definite.
    """
    model, implied = solution.model, solution.implied
    matrices = [one.matrix for side in (groups, implied) for one in side]
    if not all(g.usable.all() for g in groups) or not all(map(is_positive_definite, matrices)):
        return ChiSquare(np.nan, 1), ChiSquare(np.nan, 1)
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
    return ChiSquare.mean_adjusted(chisq, df, trace), baseline
