"""One sample's factor model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from panelist.analysis.result import tables_of, with_interval
from panelist.analysis.samples.clusters import (
    FOR_MODELS,
    Clusters,
)
from panelist.analysis.samples.source import Sample
from panelist.analysis.samples.warnings import pooled_cells
from panelist.analysis.structure.confirmatory.follow_up import FollowUp, follow_up
from panelist.analysis.structure.confirmatory.options import CfaOptions, FitSettings
from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats
from panelist.stats.factor.confirmatory.bifactor import (
    MethodFactor,
    Omegas,
    collapsed,
    method_factor,
    omegas,
    opposed,
    uncontaminated,
)
from panelist.stats.factor.confirmatory.fit import (
    CfaFit,
    fit_cfa,
)
from panelist.stats.factor.confirmatory.indices import headline, without_tests
from panelist.stats.factor.confirmatory.parameters import Parameter

_HEADLINE = ("chisq", "df", "pvalue", "cfi", "tli", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper")


@dataclass(frozen=True)
class Loading:
    """How strongly an `item` reflects a `factor`, as a raw and as a standardised loading.

    `std_low` and `std_high` are the ends of the standardised loading's 95% interval. Under a
    higher-order factor, `item` is the lower factor.
    """

    item: str
    factor: str
    loading: float
    se: float
    std_loading: float
    std_se: float
    residual_variance: float
    std_low: float
    std_high: float


@dataclass(frozen=True, kw_only=True)
class Cfa(FollowUp):
    """One factor model, fitted to `n` respondents.

    Look at `admissible` first, which is false if some estimate is impossible. `fit` has the fit
    indices under lavaan's names, and is None if the model could not be fitted. `headline` has the
    ones to report. `missing` is "fiml" if every answer was used, and "listwise" if only complete
    respondents were. `unit` is what the tests count as independent. With too few personas it is
    None, and there are no standard errors, p values or intervals.

    `factor_correlations` follows the order of `factors`, and `residual_correlations` that of
    `items`. `thresholds` go by item, and then by the two keyed scores that each separates. Any
    model but the default also has lavaan's table of `parameters`.

    A bifactor model has `omega_hierarchical`, `ecv` and `puc` for its general factor, and `omegas`
    for that and each subscale. It has none if it is not admissible, if a factor has `collapsed` for
    lack of clear loadings, or if items seem to be reversed and no instrument says so.
    """

    estimator: str
    missing: str
    unit: str | None = None
    converged: bool = False
    admissible: bool = False
    fit: dict[str, float] | None = None
    items: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    loadings: tuple[Loading, ...] = ()
    factor_correlations: Floats | None = None
    factor_correlations_se: Floats | None = None
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)
    thresholds_se: dict[str, dict[str, float]] = field(default_factory=dict)
    residual_correlations: Floats | None = None
    parameters: tuple[Parameter, ...] = ()
    omega_hierarchical: float | None = None
    ecv: float | None = None
    puc: float | None = None
    omegas: tuple[Omegas, ...] = ()
    collapsed: tuple[str, ...] = ()
    method_factors: tuple[MethodFactor, ...] = ()

    @property
    def headline(self) -> dict[str, float]:
        """The indices to report: `.corrected` or else `.scaled` ones, by their plain names."""
        if not (fit := self.fit):
            return {}
        return {name: headline(fit, name) for name in (*_HEADLINE, "srmr")}

    @property
    def tested(self) -> bool:
        """Whether there were enough respondents to test the model."""
        return bool(self.unit and self.fit and not np.isnan(self.headline["rmsea.ci.lower"]))

    @property
    def _kind(self) -> str:
        """The ending of the headline's chi-square, if it has one."""
        return next((k for k in ("corrected", "scaled") if f"chisq.{k}" in (self.fit or {})), "")

    def summary(self) -> str:
        if not (fit := self.headline):
            return f"The factor model could not be fitted by {self.estimator} (n = {self.n:,})."
        count, test, interval = len(self.factors), "", ""
        if self.tested:
            test = f"{self._kind} χ²({fit['df']}) = {fit['chisq']:.1f}, ".lstrip()
            interval = f" [{fit['rmsea.ci.lower']:.3f}, {fit['rmsea.ci.upper']:.3f}]"
        basis = "; tested over personas" * (self.unit == "persona")
        if not self.tested:
            basis = "; no test" if self.unit else "; too few personas for a test"
        return (
            f"{count} factor{'s' * (count > 1)} by {self.estimator}"
            f"{'' if self.admissible else ', inadmissible'}: {test}CFI {fit['cfi']:.3f}, "
            f"TLI {fit['tli']:.3f}, RMSEA {fit['rmsea']:.3f}{interval}, SRMR {fit['srmr']:.3f} "
            f"(n = {self.n:,}{basis}).{self._added_factors()}{self._nested_summary()}"
        )

    def _added_factors(self) -> str:
        text = ""
        if self.omegas:
            own = self.omegas[0]
            omega = with_interval(own.omega_hierarchical, (own.low, own.high))
            text = f" Omega hierarchical {omega}, ECV {self.ecv:.2f}, PUC {self.puc:.2f}."
        for one in self.method_factors:
            text += f" The {one.factor} factor " + (
                f"explains {one.share:.1%} [{one.low:.1%}, {one.high:.1%}] of its items' variance."
                if one.established
                else "is not established."
            )
        return text

    def tables(self) -> dict[str, pl.DataFrame]:
        if self.factor_correlations is None or self.factor_correlations_se is None:
            return {}
        fit = {"n": self.n, "admissible": self.admissible, **self.headline}
        found = {
            f"Fit ({self._kind})" if self._kind else "Fit": pl.DataFrame([fit]),
            "Loadings": pl.DataFrame(self.loadings),
        }
        others = [vars(row) for row in self.parameters if row.op != "=~"]
        found |= tables_of(
            {
                "Bifactor indices": [vars(row) for row in self.omegas],
                "Method factors": [vars(row) for row in self.method_factors],
                "Variances, covariances and means": others,
            }
        )
        i, j = np.nonzero(np.triu(self.factor_correlations != 0, 1))
        if len(i):
            found["Factor correlations"] = pl.DataFrame(
                {
                    "factor": np.array(self.factors)[i],
                    "with": np.array(self.factors)[j],
                    "correlation": self.factor_correlations[i, j],
                    "se": self.factor_correlations_se[i, j],
                }
            )
        if self.thresholds:
            found["Thresholds"] = pl.DataFrame(
                {
                    "item": item,
                    "between": cut,
                    "threshold": value,
                    "se": self.thresholds_se[item][cut],
                }
                for item, cuts in self.thresholds.items()
                for cut, value in cuts.items()
            )
        found |= self._follow_up_tables()
        return {title: table.fill_nan(None) for title, table in found.items()}


def cfa_of(sample: Sample, options: CfaOptions) -> Cfa:
    plan = FitSettings.of([sample], options)
    common: dict[str, Any] = {"group": sample.group, **plan.about}
    clusters = plan.labels[0] if plan.labels else None
    try:
        fit = fit_cfa(sample.keyed, plan.model, sample.items, clusters=clusters, **plan.settings)
    except EstimationError as error:
        plan.refuse(error)
        return Cfa(**common, warnings=(*sample.warnings, *plan.remarks, str(error)))
    further, remarks = follow_up(fit, plan, options)
    added, doubts = _added_factors(fit, plan, keyed=sample.instrument is not None)
    fit = fit.without_inference() if plan.few else fit
    found, indices, notes = fit.estimates, fit.indices, plan.notes
    if "chisq.corrected" in indices and not plan.few:
        rows = Clusters((np.arange(found.n),), "row")
        if few := rows.shortfall(
            FOR_MODELS, sample.keyed[:, np.isin(sample.items, plan.model.items)]
        ):
            indices = indices | without_tests(
                {k: v for k, v in indices.items() if ".corrected" in k}
            )
            notes = (*notes, f"The model is not tested, as lavaan's test would mislead. {few}")
    return Cfa(
        **common,
        warnings=(
            *sample.warnings,
            *plan.remarks,
            *fit.warnings,
            *pooled_cells(sample, "the factors"),
            *notes,
            *doubts,
            *remarks,
        ),
        **further,
        **added,
        items=fit.items,
        parameters=found.parameters,
        unit=plan.unit,
        converged=True,
        admissible=fit.admissible,
        fit=indices,
        factors=fit.factors,
        loadings=_loadings(fit),
        factor_correlations=found.factor_correlations,
        factor_correlations_se=found.factor_correlations_se,
        thresholds=found.thresholds,
        thresholds_se=found.thresholds_se,
        residual_correlations=found.residual_correlations,
    )


def _added_factors(
    fit: CfaFit, plan: FitSettings, *, keyed: bool
) -> tuple[dict[str, Any], list[str]]:
    """The fields of a `Cfa` for its general and method factors, and why any is missing."""
    model, notes = fit.data.data.model, []
    methods = [name for name in model.methods if name in fit.factors]
    if not (model.general or methods):
        return {}, []
    sound = fit.admissible and not plan.few and not fit.data.uncorrelated()
    gone = collapsed(fit) if sound else []
    found: dict[str, Any] = {
        "collapsed": tuple(gone),
        "method_factors": tuple(
            method_factor(fit, name, established=sound and name not in gone) for name in methods
        ),
    }
    if gone:
        notes.append(
            f"The answers do not show {listed(gone)} as a factor of its own: too few of its "
            "loadings clearly differ from 0 in one direction."
        )
    against = listed(opposed(fit)) if model.general and sound else ""
    if against and not keyed:
        notes.append(
            f"There are no bifactor indices: {against} load against the other items, so their sum "
            "is no score. Name an `instrument=` that says which are reversed, or turn them round."
        )
    elif model.general and sound and set(gone) <= set(methods):
        rows = omegas(fit)
        notes += [
            f"As keyed, these load against the other items, which lowers omega: {against}."
        ] * bool(against)
        found |= {"omegas": tuple(rows), "omega_hierarchical": rows[0].omega_hierarchical}
        found |= {"ecv": rows[0].ecv, "puc": uncontaminated(fit)}
    elif model.general:
        cause = "cannot be tested" if fit.admissible else "is inadmissible"
        notes.append(
            f"There are no bifactor indices: the solution {'has collapsed' if sound else cause}."
        )
    return found, notes


def _loadings(fit: CfaFit) -> tuple[Loading, ...]:
    e = fit.estimates
    solution = fit.inference.solution
    layout = solution.model.layout
    residuals = np.r_[e.residual_variances, solution.values[0, layout.variances]][layout.indicator]
    # A standardised loading is a correlation, so its interval is made on Fisher's z.
    inside = np.where(np.abs(e.std_loadings) < 1, e.std_loadings, np.nan)
    z = np.arctanh(inside)
    reach = stdtrit(e.std_loadings_df, 0.975) * e.std_loadings_se / (1 - inside**2)
    rows = np.c_[e.loadings, e.loadings_se, e.std_loadings, e.std_loadings_se, residuals]
    rows = np.c_[rows, np.tanh(z - reach), np.tanh(z + reach)]
    each = zip(fit.indicators, fit.item_factors, rows.tolist(), strict=True)
    return tuple(Loading(item, factor, *row) for item, factor, row in each)
