"""A confirmatory factor model, fitted: estimates, standard errors, fit and admissibility."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from panelist.errors import EstimationError, check_choice, listed
from panelist.stats.arrays import Floats, Ints, item_names
from panelist.stats.factor.confirmatory.clustered import (
    ClusteredFit,
    Clustering,
    independence_trace,
)
from panelist.stats.factor.confirmatory.estimate import Solution, solve
from panelist.stats.factor.confirmatory.incomplete import IncompleteMoments
from panelist.stats.factor.confirmatory.indices import without_tests
from panelist.stats.factor.confirmatory.inference import (
    Inference,
    clustered_inference,
    normal_inference,
    ordinal_inference,
    with_corrected_test,
)
from panelist.stats.factor.confirmatory.model import ParameterLayout, build
from panelist.stats.factor.confirmatory.normal import NormalMoments
from panelist.stats.factor.confirmatory.ordinal import OrdinalMoments
from panelist.stats.factor.confirmatory.screening import screen
from panelist.stats.inference.clusters import jackknife_error

ESTIMATORS = ("ML", "MLR", "WLSMV")
# Dense matrices grow with the square of these: about 1 GB and a few minutes at the limits.
MAX_PARAMETERS, MAX_GAMMA = 4_000, 75_000_000
MAX_CATEGORIES = 21
MAX_FIML_ITEMS = 100


@dataclass(frozen=True)
class Estimates:
    """One group's parameters, in the order of the fit's items and factors.

    A fixed parameter's standard error is 0. Thresholds are keyed by item, then by the two answers
    that they separate: "3|5" where nobody chose 4. Intercepts are NaN unless groups are compared.
    `std_loadings_df` is the degrees of freedom of each `std_loadings_se`.
    """

    n: int
    loadings: Floats
    loadings_se: Floats
    std_loadings: Floats
    std_loadings_se: Floats
    std_loadings_df: Floats
    residual_variances: Floats
    intercepts: Floats
    thresholds: dict[str, dict[str, float]]
    thresholds_se: dict[str, dict[str, float]]
    factor_correlations: Floats
    factor_correlations_se: Floats
    factor_variances: Floats
    factor_means: Floats
    factor_means_se: Floats
    residual_correlations: Floats

    def without_errors(self) -> "Estimates":
        blank: dict[str, Any] = {
            name: np.full_like(value, np.nan)
            for name, value in vars(self).items()
            if name.endswith("_se") and isinstance(value, np.ndarray)
        }
        cuts = {item: dict.fromkeys(own, np.nan) for item, own in self.thresholds.items()}
        return replace(self, **blank, thresholds_se=cuts)


@dataclass(frozen=True)
class CfaFit:
    """`indices` has lavaan's key names. `warnings` says why a fit is not `admissible`."""

    items: tuple[str, ...]
    factors: tuple[str, ...]
    item_factors: tuple[str, ...]
    groups: dict[str, Estimates]
    indices: dict[str, float]
    admissible: bool
    warnings: tuple[str, ...]
    inference: Inference = field(repr=False)

    @property
    def estimates(self) -> Estimates:
        """The first, or only, group's."""
        return next(iter(self.groups.values()))

    def without_inference(self) -> "CfaFit":
        """The estimates and indices alone, with NaN for every error, p-value and interval."""
        groups = {label: own.without_errors() for label, own in self.groups.items()}
        return replace(self, groups=groups, indices=without_tests(self.indices))


def estimator_named(name: str) -> str:
    return check_choice("estimator", name.upper(), ESTIMATORS)


def allows_fiml(estimator: str, items: int) -> bool:
    return estimator != "WLSMV" and items <= MAX_FIML_ITEMS


def fit_cfa(
    scores: Floats,
    factors: Mapping[str, Sequence[int]],
    names: Sequence[str] | None = None,
    *,
    estimator: str = "MLR",
    listwise: bool = False,
    clusters: Ints | None = None,
) -> CfaFit:
    """Fit correlated factors of unit variance to respondents × items, with NaN for missing.

    `factors` gives each factor's columns. Incomplete rows count by FIML where `allows_fiml`,
    unless `listwise`. `clusters` labels the rows that are not independent; with them, every
    estimator has sandwich errors and `.scaled` indices. Raises `EstimationError` where the model
    has no solution. In R, `lavaan::cfa(model, x, std.lv = TRUE, estimator = ..., missing = "ml",
    cluster = ...)`, with `ordered = TRUE` for WLSMV.
    """
    labels = None if clusters is None else [clusters]
    problem = CfaData({"": scores}, factors, names, estimator, listwise, labels)
    fit = problem.fit()
    noise = problem.uncorrelated()
    vacuous = [f"{noise}. Noise fits any model, so a good fit shows no factor."] if noise else []
    return replace(fit, warnings=(*problem.warnings, *vacuous, *fit.warnings))


class CfaData:
    """One or more groups' moments, computed once for every model that is fitted to them."""

    def __init__(
        self,
        groups: Mapping[str, Floats],
        factors: Mapping[str, Sequence[int]],
        names: Sequence[str] | None,
        estimator: str,
        listwise: bool = False,
        clusters: Sequence[Ints] | None = None,
    ) -> None:
        self.estimator = estimator_named(estimator)
        self.ordinal = self.estimator == "WLSMV"
        names = item_names(names, next(iter(groups.values())).shape[1])
        listwise = listwise or not allows_fiml(self.estimator, sum(map(len, factors.values())))
        self.data = data = screen(groups, factors, names, self.ordinal, listwise)
        self.warnings = list(data.warnings)
        self._require_room()
        self.moments: list[Any] = []
        incomplete = any(np.isnan(scores).any() for scores in data.groups.values())
        normal = IncompleteMoments if incomplete else NormalMoments
        for label, scores in data.groups.items():
            try:
                self.moments.append(
                    (OrdinalMoments if self.ordinal else normal)(scores, data.items)
                )
            except EstimationError as error:
                message = " ".join([self._place(label) + str(error), *data.warnings])
                raise EstimationError(message) from None
            self.warnings += [self._place(label) + note for note in _warnings(self.moments[-1])]
        cut_items = self.moments[0].cut_items if self.ordinal else None
        self.layout = ParameterLayout(
            data.factor, cut_items, locations=self.ordinal or len(groups) > 1 or incomplete
        )
        self.clustering = None
        if clusters is not None:
            kept = [own[rows] for own, rows in zip(clusters, data.rows, strict=True)]
            if len(np.unique(every := np.concatenate(kept))) < len(every):
                self.clustering = found = Clustering.of(kept)
                each = zip(self.moments, found.labels, strict=True)
                self._null_traces = [independence_trace(*one, found.count) for one in each]

    def uncorrelated(self) -> str | None:
        return self.data.uncorrelated(self.clustering.labels if self.clustering else None)

    def _place(self, label: str) -> str:
        return f"In {label}: " if len(self.data.groups) > 1 else ""

    def _require_room(self) -> None:
        p, k, groups = len(self.data.items), len(self.data.factors), len(self.data.groups)
        cuts = sum(map(len, self.data.cut_labels))
        if max(map(len, self.data.cut_labels)) >= MAX_CATEGORIES:
            raise EstimationError(
                f"WLSMV is for items with at most {MAX_CATEGORIES} ordered answers.", "Use MLR."
            )
        if groups * (p + (cuts or 2 * p) + k * k // 2) > MAX_PARAMETERS:
            raise EstimationError(
                f"The model has over {MAX_PARAMETERS:,} parameters.", "Use fewer items or groups."
            )
        if self.ordinal and groups * (cuts + p * (p - 1) // 2) ** 2 > MAX_GAMMA:
            raise EstimationError(
                f"{p} items{f' in {groups} groups' * (groups > 1)} are too many for WLSMV, whose "
                "weights grow with the fourth power of the items.",
                "Use MLR, or fewer.",
            )

    def _infer(self, solution: Solution, row: int | None = None) -> Inference:
        """For a solution of all groups, or of the one in that row."""
        chosen = slice(None) if row is None else slice(row, row + 1)
        moments, clustering = self.moments[chosen], self.clustering
        if self.ordinal:
            inference = ordinal_inference(solution, moments)
        else:
            robust = self.estimator == "MLR" or clustering is not None
            inference = normal_inference(solution, moments, robust)
        n = sum(group.weight for group in moments)
        if clustering is None:
            if self.estimator != "MLR" or len(moments) > 1:
                return inference
            rows = Clustering.of_rows(list(self.data.groups.values())[row or 0])
            return with_corrected_test(inference, ClusteredFit.of(solution, moments, rows), n)
        fit = ClusteredFit.of(solution, moments, clustering.of_groups(chosen))
        return clustered_inference(inference, fit, sum(self._null_traces[chosen]), n)

    def group_chisqs(self, solution: Solution) -> Floats:
        """Each group's part of the chi-square."""
        each = zip(self.moments, solution.implied, strict=True)
        return np.array([max(2 * g.weight * g.discrepancy(m)[0], 0) for g, m in each])

    def own_fits(self, configural: Solution) -> list[Inference]:
        """Each group's model by itself. The configural model already holds their estimates."""
        model, found = build(self.layout), []
        each = zip(self.moments, configural.implied, self.group_chisqs(configural), strict=True)
        for row, (group, implied, chisq) in enumerate(each):
            information = model.collect_matrices([group.weight * group.information(implied)])
            solution = Solution(model, configural.values[row : row + 1], chisq, information)
            found.append(self._infer(solution, row))
        return found

    def fit(self, level: str = "configural") -> CfaFit:
        inference = self._infer(solve(build(self.layout, len(self.moments), level), self.moments))
        groups, faults = {}, []
        for row, label in enumerate(self.data.groups):
            groups[label] = estimates = self._estimates(inference, row)
            faults += [self._place(label) + fault for fault in self._faults(estimates)]
        notes = []
        if inference.statistic.df == 0:
            notes.append("The model has no degrees of freedom, so its perfect fit tests nothing.")
        elif np.isnan(inference.statistic.scaling):
            notes.append("The robust correction is not positive, so there are no scaled indices.")
        elif self.ordinal and np.isnan(inference.indices["cfi.robust"]):
            notes.append(
                "There are no .robust indices: they need a positive definite polychoric matrix "
                "with no pair at ±1."
            )
        return CfaFit(
            items=self.data.items,
            factors=self.data.factors,
            item_factors=tuple(self.data.factors[factor] for factor in self.data.factor),
            groups=groups,
            indices={
                name: value if isinstance(value, int) else float(value)
                for name, value in inference.indices.items()
            },
            admissible=not faults,
            warnings=(*faults, *notes),
            inference=inference,
        )

    def _estimates(self, inference: Inference, row: int) -> Estimates:
        layout, moments = self.layout, self.moments[row]
        values, free = inference.solution.values[row], inference.solution.model.free[row]
        covariance = inference.covariance[np.ix_(free, free)] * np.outer(free >= 0, free >= 0)
        errors = np.sqrt(np.maximum(covariance.diagonal(), 0))
        # The delta method, by complex steps, which are exact to rounding.
        with np.errstate(invalid="ignore", divide="ignore"):
            standard = _standardise(layout, values)
            moved = _standardise(layout, values + 1e-30j * np.eye(layout.size)).imag / 1e-30
        spread = np.sqrt(np.maximum(np.einsum("ij,ij->j", moved, covariance @ moved), 0))
        spread[np.isnan(standard)] = np.nan
        p, k, variances = layout.p, layout.k, values[layout.variances]
        df = np.full(p, moments.n - 1.0)
        if inference.clustered:
            influence = inference.clustered.influence(inference.bread)[:, free] * (free >= 0)
            df = np.array([jackknife_error(own)[1] for own in (influence @ moved[:, :p]).T])
        loadings, residuals = values[layout.loadings], values[layout.unique]
        if self.ordinal:
            residuals = residuals**-2 - loadings**2 * variances[layout.factor]
        sd = np.sqrt(moments.matrix.diagonal())

        def by_cut(numbers: Floats) -> dict[str, dict[str, float]]:
            each = iter(numbers.tolist())
            labelled = zip(self.data.items, self.data.cut_labels, strict=True)
            return {item: {cut: next(each) for cut in cuts} for item, cuts in labelled if cuts}

        return Estimates(
            n=moments.n,
            loadings=loadings,
            loadings_se=errors[layout.loadings],
            std_loadings=standard[:p],
            std_loadings_se=spread[:p],
            std_loadings_df=df,
            residual_variances=residuals,
            intercepts=values[layout.intercepts] if len(self.moments) > 1 else np.full(p, np.nan),
            thresholds=by_cut(values[layout.cuts]),
            thresholds_se=by_cut(errors[layout.cuts]),
            factor_correlations=standard[p:].reshape(k, k),
            factor_correlations_se=spread[p:].reshape(k, k) * (1 - np.eye(k)),
            factor_variances=variances,
            factor_means=values[layout.means] if layout.locations else np.zeros(k),
            factor_means_se=errors[layout.means] if layout.locations else np.zeros(k),
            residual_correlations=(moments.matrix - layout.implied(values).matrix)
            / np.outer(sd, sd),
        )

    def _faults(self, estimates: Estimates) -> list[str]:
        faults, factors = [], np.array(self.data.factors)
        if (negative := estimates.residual_variances < 0).any():
            faults.append(
                "The solution is inadmissible (a Heywood case): the residual variance is negative "
                f"for {listed(np.array(self.data.items)[negative])}."
            )
        if (negative := estimates.factor_variances <= 0).any():
            faults.append(
                f"The solution is inadmissible: {listed(factors[negative])} has no variance."
            )
        elif np.linalg.eigvalsh(phi := estimates.factor_correlations)[0] < 0:
            i, j = np.unravel_index(np.abs(np.triu(phi, 1)).argmax(), phi.shape)
            faults.append(
                "The solution is inadmissible: the factor correlations are not positive definite "
                f"({factors[i]} with {factors[j]}: {phi[i, j]:.3f}), so they are not distinct."
            )
        return faults


def _standardise(layout: ParameterLayout, values: Any) -> Any:
    """The standardised loadings, then the factor correlations, along the last axis."""
    sd, unique = np.sqrt(values[..., layout.variances]), values[..., layout.unique]
    common = values[..., layout.loadings] * sd[..., layout.factor]
    scale = unique if layout.cut_items is not None else 1 / np.sqrt(common**2 + unique)
    phi = values[..., layout.phi_index] / (sd[..., :, None] * sd[..., None, :])
    return np.concatenate([common * scale, phi.reshape(*values.shape[:-1], -1)], axis=-1)


def _warnings(moments: NormalMoments | OrdinalMoments) -> list[str]:
    notes = []
    if moments.n < max(100, 2 * moments.p):
        notes.append(
            f"{moments.n} respondents are few for {moments.p} items: the chi-square tends to be "
            "too large, and the standard errors too small."
        )
    if isinstance(moments, OrdinalMoments):
        notes += moments.correlation.warnings(repair=False)
        if pairs := len(moments.correlation.boundary_pairs):
            notes.append(
                f"The pairs that correlate ±1 ({pairs}) cannot be weighted. They are left out of "
                "the fit and of its degrees of freedom, which flatters the model."
            )
    return notes
