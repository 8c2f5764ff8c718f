"""A solution's parameters as they are reported: raw and standardised, with their errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from panelist.errors import listed
from panelist.stats.arrays import Floats, Ints
from panelist.stats.factor.confirmatory.estimate import Moments
from panelist.stats.factor.confirmatory.inference import Inference
from panelist.stats.factor.confirmatory.model.layout import ParameterLayout, pairs
from panelist.stats.inference.clusters import jackknife_error


@dataclass(frozen=True)
class Parameter:
    """One parameter of the model, written as `lhs`, `op` and `rhs` in lavaan's syntax.

    It is a row of lavaan's `parameterEstimates`. `free` says whether it was estimated, and `std` is
    its standardised value (lavaan's `std.all`).
    """

    lhs: str
    op: str
    rhs: str
    free: bool
    estimate: float
    se: float
    std: float
    std_se: float


@dataclass(frozen=True)
class Estimates:
    """One group's parameters, in the order of the fit's loadings, items and factors.

    A fixed parameter's standard error is 0. Thresholds are keyed by item, then by the two answers
    that they separate: "3|5" where nobody chose 4. Intercepts are NaN unless groups are compared.
    `std_loadings_df` is the degrees of freedom of each `std_loadings_se`. The factors' variances,
    correlations and means include what they get from higher factors. `parameters` lists all but
    the thresholds, for a model that is more than a factor for each subscale.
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
    parameters: tuple[Parameter, ...] = ()

    def without_errors(self) -> "Estimates":
        blank: dict[str, Any] = {
            name: np.full_like(value, np.nan)
            for name, value in vars(self).items()
            if name.endswith("_se") and isinstance(value, np.ndarray)
        }
        cuts = {item: dict.fromkeys(own, np.nan) for item, own in self.thresholds.items()}
        rows = tuple(replace(row, se=np.nan, std_se=np.nan) for row in self.parameters)
        return replace(self, **blank, thresholds_se=cuts, parameters=rows)


@dataclass(frozen=True)
class Derived:
    """Some functions of the parameters, with their standard errors and the df of those."""

    values: Floats
    se: Floats
    df: Floats


@np.errstate(invalid="ignore", divide="ignore")
def delta_method(
    inference: Inference, rows: Sequence[int], function: Callable[..., Any], n: int
) -> Derived:
    """`function` takes the parameters of the groups in `rows`, each along its last axis.

    Its derivatives are taken by complex steps, which are exact to rounding.
    """
    values, free = (
        one[list(rows)] for one in (inference.solution.values, inference.solution.model.free)
    )
    used = np.unique(free[free >= 0]).astype(np.int64)
    found = function(*values)
    steps = values[:, None] + 1e-30j * (free[:, None] == used[:, None])
    slopes = function(*steps).imag / 1e-30
    variances = np.einsum("ij,ij->j", slopes, inference.covariance[np.ix_(used, used)] @ slopes)
    df = np.full(len(found), n - 1.0)
    if inference.influence is not None:
        df = np.array(
            [jackknife_error(own)[1] for own in (inference.influence[:, used] @ slopes).T]
        )
    return Derived(found, np.where(np.isnan(found), np.nan, np.sqrt(np.maximum(variances, 0))), df)


def estimates_of(
    inference: Inference,
    row: int,
    moments: Moments,
    cut_labels: Sequence[Sequence[str]],
    *,
    in_full: bool,
) -> Estimates:
    solution = inference.solution
    layout, values, free = solution.model.layout, solution.values[row], solution.model.free[row]
    errors = np.sqrt(np.maximum(inference.covariance.diagonal(), 0))[free] * (free >= 0)
    p, k, links = layout.p, layout.k, layout.loadings

    def reported(values: Any) -> Any:
        phi = layout.factor_covariances(values)
        sd = np.sqrt(np.diagonal(phi, axis1=-2, axis2=-1))
        correlations = (phi / (sd[..., :, None] * sd[..., None, :])).reshape(*sd.shape[:-1], -1)
        means = layout.factor_means(values) if layout.locations else np.zeros_like(sd)
        every = [standardised(layout, values, in_full=in_full)]
        if in_full:
            every.append(layout.item_variances(values)[1])
        return np.concatenate([correlations, means, *every], axis=-1)

    found = delta_method(inference, [row], reported, moments.n)
    (correlations, means, std), (correlations_se, means_se, std_se), (_, _, df) = (
        np.split(one, [k * k, k * k + k]) for one in (found.values, found.se, found.df)
    )
    residuals, sd = layout.item_variances(values)[1], np.sqrt(moments.matrix.diagonal())
    parameters = []
    if in_full:
        raw, raw_se, shown = values.copy(), errors.copy(), free >= 0
        raw[layout.unique], raw_se[layout.unique] = residuals, std_se[-p:]
        shown |= raw != 0
        shown[layout.unique], shown[layout.cuts] = True, False
        for place in np.flatnonzero(shown):
            lhs, op, rhs = layout.names[place]
            numbers = (float(one[place]) for one in (raw, raw_se, std, std_se))
            estimated = bool(free[place] >= 0)
            parameters.append(Parameter(lhs, op.replace("*", ""), rhs, estimated, *numbers))

    def by_cut(numbers: Floats) -> dict[str, dict[str, float]]:
        each = iter(numbers.tolist())
        labelled = zip(layout.items, cut_labels, strict=True)
        return {item: {cut: next(each) for cut in cuts} for item, cuts in labelled if cuts}

    return Estimates(
        n=moments.n,
        loadings=values[links],
        loadings_se=errors[links],
        std_loadings=std[links],
        std_loadings_se=std_se[links],
        std_loadings_df=df[links],
        residual_variances=residuals,
        intercepts=values[layout.intercepts] if len(solution.values) > 1 else np.full(p, np.nan),
        thresholds=by_cut(values[layout.cuts]),
        thresholds_se=by_cut(errors[layout.cuts]),
        factor_correlations=correlations.reshape(k, k),
        factor_correlations_se=correlations_se.reshape(k, k) * (1 - np.eye(k)),
        factor_variances=layout.factor_covariances(values).diagonal(),
        factor_means=means,
        factor_means_se=means_se,
        residual_correlations=(moments.matrix - solution.implied[row].matrix) / np.outer(sd, sd),
        parameters=tuple(parameters),
    )


def standardised(layout: ParameterLayout, values: Any, *, in_full: bool = True) -> Any:
    """The loadings or, `in_full`, all but the thresholds, for items and factors of variance 1.

    A covariance becomes the correlation of what the loadings leave, and a variance a share.
    """
    total, residual = layout.item_variances(values)
    variances = np.diagonal(layout.factor_covariances(values), axis1=-2, axis2=-1)
    sd = np.sqrt(np.concatenate([total, variances], axis=-1))
    parts = [
        values[..., layout.loadings] * sd[..., layout.p + layout.factor] / sd[..., layout.indicator]
    ]
    if in_full:
        (f, g), (i, j), own = pairs(layout.k, 0), layout.correlated.T, values[..., layout.variances]
        scale = np.where(f == g, variances[..., f], np.sqrt(own[..., f] * own[..., g]))
        parts += [residual / total, values[..., layout.phi] / scale]
        parts += [values[..., layout.residuals] / np.sqrt(residual[..., i] * residual[..., j])]
        if layout.locations:
            parts.append(values[..., layout.intercepts.start : layout.means.stop] / sd)
    return np.concatenate(parts, axis=-1)


def faults(layout: ParameterLayout, values: Floats, free: Ints) -> list[str]:
    """Why one group's solution is inadmissible, if it is."""
    found, items, factors = [], np.array(layout.items), np.array(layout.factors)
    residuals, psi = layout.item_variances(values)[1], values[layout.phi_index]
    if (negative := residuals < 0).any():
        found.append(
            "The solution is inadmissible (a Heywood case): the residual variance is negative "
            f"for {listed(items[negative])}."
        )
    elif len(layout.correlated):
        theta, (i, j) = np.diag(residuals), layout.correlated.T
        theta[i, j] = theta[j, i] = values[layout.residuals]
        if pair := _indefinite(theta, items):
            found.append(
                "The solution is inadmissible: the residual correlations are not positive "
                f"definite ({pair})."
            )
    if (negative := (psi.diagonal() <= 0) & (free[layout.variances] >= 0)).any():
        own = " of its own" * layout.higher_order
        found.append(
            f"The solution is inadmissible: {listed(factors[negative])} has no variance{own}."
        )
    elif pair := _indefinite(psi, factors):
        found.append(
            "The solution is inadmissible: the factor correlations are not positive definite "
            f"({pair}), so they are not distinct."
        )
    return found


def _indefinite(covariances: Floats, names: Any) -> str:
    """The largest correlation, in words, where the matrix has a negative eigenvalue."""
    sd = np.sqrt(np.maximum(covariances.diagonal(), 1e-12))
    matrix = covariances / np.outer(sd, sd)
    if np.linalg.eigvalsh(matrix)[0] > -1e-9:
        return ""
    i, j = np.unravel_index(np.abs(np.triu(matrix, 1)).argmax(), matrix.shape)
    return f"{names[i]} with {names[j]}: {matrix[i, j]:.3f}"
