"""`cfa`: whether the answers have the instrument's factor structure, in every group alike."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from panelist.analysis.result import Result, Results, group_name
from panelist.analysis.samples.clusters import (
    FOR_MODELS,
    FOR_WLSMV,
    Clusters,
    check_unit,
    clusters_of,
)
from panelist.analysis.samples.columns import Columns, column, names
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, samples
from panelist.analysis.samples.warnings import pooled_cells
from panelist.errors import EstimationError, InputError, listed
from panelist.progress import waiting
from panelist.stats.arrays import Floats, Ints
from panelist.stats.factor.confirmatory.fit import (
    CfaFit,
    Estimates,
    allows_fiml,
    estimator_named,
    fit_cfa,
)
from panelist.stats.factor.confirmatory.indices import headline, without_tests
from panelist.stats.factor.confirmatory.invariance import GroupFit, InvarianceStep
from panelist.stats.factor.confirmatory.invariance import invariance as test_invariance

_HEADLINE = ("chisq", "df", "pvalue", "cfi", "tli", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper")


@dataclass(frozen=True)
class Loading:
    """`std_low` and `std_high` are the ends of the standardised loading's 95% interval."""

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
class Cfa(Result):
    """A model of `n` respondents. `fit` has lavaan's keys, and is None on failure.

    `missing` is "fiml" or "listwise". `unit` is what the tests and errors count as independent.
    With too few personas it is None, and there are no errors, p-values or intervals.

    Factor matrices follow `factors`, and `residual_correlations` follows `loadings`. Thresholds
    are keyed by item, then by the two keyed scores that they separate.
    """

    estimator: str
    missing: str
    unit: str | None = None
    converged: bool = False
    admissible: bool = False
    fit: dict[str, float] | None = None
    factors: tuple[str, ...] = ()
    loadings: tuple[Loading, ...] = ()
    factor_correlations: Floats | None = None
    factor_correlations_se: Floats | None = None
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)
    thresholds_se: dict[str, dict[str, float]] = field(default_factory=dict)
    residual_correlations: Floats | None = None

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
            f"(n = {self.n:,}{basis})."
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        if self.factor_correlations is None or self.factor_correlations_se is None:
            return {}
        fit = {"n": self.n, "admissible": self.admissible, **self.headline}
        found = {
            f"Fit ({self._kind})" if self._kind else "Fit": pl.DataFrame([fit]),
            "Loadings": pl.DataFrame(self.loadings),
        }
        if len(self.factors) > 1:
            i, j = np.triu_indices(len(self.factors), 1)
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
        return {title: table.fill_nan(None) for title, table in found.items()}


@dataclass(frozen=True, kw_only=True)
class CfaInvariance(Result):
    """The groups in `compared`, the first being the reference, under ever stricter models.

    `fits` has lavaan's keys by level, and `estimates` the parameters by level and then by group,
    in the order of `items` and `factors`. `supported` is the strictest level that holds.
    `own_fits` has each group's own model, and `misfitting` names those that fit poorly. `missing`
    and `unit` are as in `Cfa`: where `unit` is None, nothing is tested and no level is supported.
    Nor is any where items are `untested`, as when they are constant in one group.
    """

    estimator: str
    missing: str
    unit: str | None = None
    compared: tuple[str, ...]
    supported: str | None = None
    steps: tuple[InvarianceStep, ...] = ()
    own_fits: dict[str, GroupFit] = field(default_factory=dict)
    misfitting: tuple[str, ...] = ()
    untested: tuple[str, ...] = ()
    fits: dict[str, dict[str, float]] = field(default_factory=dict)
    items: tuple[str, ...] = ()
    item_factors: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    estimates: dict[str, dict[str, Estimates]] = field(default_factory=dict)

    def summary(self) -> str:
        across = f"across {len(self.compared)} groups by {self.estimator} (n = {self.n:,})"
        if "configural" not in self.fits:
            return f"Invariance could not be tested {across}."
        if self.unit is None:
            return f"Invariance is not established {across}: the groups are too small for a test."
        if self.untested:
            return (
                f"Invariance is not established {across}: {listed(self.untested)} could not be "
                "compared, for lack of varied answers in some group."
            )
        base = self.steps[0]
        fit = f"CFI {base.cfi:.3f}, RMSEA {base.rmsea:.3f}"
        if self.misfitting and base.admissible:
            own = listed([f"{g} (CFI {self.own_fits[g].cfi:.3f})" for g in self.misfitting])
            return f"No invariance is shown {across}: the configural model fits poorly in {own}."
        if self.supported is None:
            fault = "fits poorly" if base.admissible else "is inadmissible"
            return f"No invariance is shown {across}: the configural model {fault} ({fit})."
        held = self.steps[: [step.level for step in self.steps].index(self.supported) + 1]
        rejected = " and ".join(step.level for step in held if step.p_diff < 0.05)
        caveat = f" The test rejects {rejected} invariance, but little fit is lost."
        return (
            f"The strictest model that holds {across} is the {self.supported} one "
            f"(configural {fit}).{caveat if rejected else ''}"
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        found = {}
        if self.fits:
            scaled = any("chisq.scaled" in fit for fit in self.fits.values())
            found["Invariance (scaled)" if scaled else "Invariance"] = pl.DataFrame(self.steps)
        if self.own_fits:
            found["Each group's own model"] = pl.DataFrame(
                {"compared": label, **vars(own), "fits": own.fits}
                for label, own in self.own_fits.items()
            )
        if groups := self.estimates.get("configural"):
            loadings = {label: one.std_loadings for label, one in groups.items()}
            found["Standardised loadings in the configural model"] = pl.DataFrame(
                {"item": self.items, "factor": self.item_factors, **loadings}
            )
        if self.supported == "scalar":
            found["Factor means in the scalar model"] = pl.DataFrame(
                {"compared": label, "factor": factor, "mean": mean, "se": se, "variance": variance}
                for label, one in self.estimates["scalar"].items()
                for factor, mean, se, variance in zip(
                    self.factors,
                    one.factor_means,
                    one.factor_means_se,
                    one.factor_variances,
                    strict=True,
                )
            )
        return {title: table.fill_nan(None) for title, table in found.items()}


@dataclass(frozen=True)
class CfaOptions:
    estimator: str
    one_factor: bool
    listwise: bool
    unit: str

    def factors(self, sample: Sample) -> dict[str, list[int]]:
        return {"total": list(range(len(sample.items)))} if self.one_factor else sample.intended


@dataclass(frozen=True)
class _FitSettings:
    """How some samples are fitted: `labels` are the clusters to pass on, if any.

    `used` are the clusters of the rows that count, and `few` says why they allow no test.
    """

    settings: dict[str, Any]
    labels: tuple[Ints, ...] | None
    used: Clusters
    few: str | None

    @classmethod
    def of(cls, parts: list[Sample], options: CfaOptions) -> "_FitSettings":
        fiml = not options.listwise and allows_fiml(options.estimator, len(parts[0].items))
        kept = [np.flatnonzero(~np.isnan(s.keyed).any(axis=1) | fiml) for s in parts]
        clusters, few = clusters_of(parts, options.unit), None
        used = clusters.of_rows(*kept)
        labels = clusters.repeated if options.unit != "row" and used.repeated else None
        scores = (sample.keyed[rows] for sample, rows in zip(parts, kept, strict=True))
        if labels:
            few = used.shortfall(FOR_WLSMV if options.estimator == "WLSMV" else FOR_MODELS, *scores)
        elif len(parts) > 1 and (least := min(map(len, used.labels))) < FOR_MODELS:
            few = f"It takes {FOR_MODELS} respondents in each group, and one has {least}."
        settings = {"estimator": options.estimator, "listwise": not fiml}
        return cls(settings, None if few else labels, used, few)

    @property
    def about(self) -> dict[str, Any]:
        return {
            "n": sum(map(len, self.used.labels)),
            "estimator": self.settings["estimator"],
            "missing": "listwise" if self.settings["listwise"] else "fiml",
        }

    @property
    def unit(self) -> str | None:
        return None if self.few else self.used.unit

    @property
    def notes(self) -> tuple[str, ...]:
        if self.few:
            return (f"No tests, standard errors or intervals. {self.few}",)
        return self.used.notes


@waiting("cfa")
def cfa(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    estimator: str = "MLR",
    one_factor: bool = False,
    invariance: Columns = (),
    listwise: bool = False,
    unit: str = "persona",
    seed: int = 0,
) -> Results[Cfa | CfaInvariance]:
    """Fit a correlated factor for each subscale, or `one_factor` for all items, to keyed scores.

    `by` fits each group on its own. `invariance` names columns whose groups are fitted together,
    and gives `CfaInvariance` results. Under ML and MLR every answer counts (FIML), unless
    `listwise`. Tests and errors count each persona once; `unit="row"` counts every row. Nothing is
    random, so `seed` changes nothing.
    """
    options = CfaOptions(estimator_named(estimator), one_factor, listwise, check_unit(unit))
    across = names(invariance)
    found = samples(source, instrument=instrument, where=where, by=[*names(by), *across])
    if not across:
        return Results(cfa_of(sample, options) for sample in found)
    across = [column(found[0].design, name) for name in across]
    sets: dict[tuple[Any, ...], list[Sample]] = {}
    for sample in found:
        sets.setdefault(sample.group_without(*across), []).append(sample)
    if all(len(parts) < 2 for parts in sets.values()):
        raise InputError(f"Invariance needs at least 2 groups, and {', '.join(across)} makes 1.")
    return Results(_compare(dict(rest), parts, across, options) for rest, parts in sets.items())


def cfa_of(sample: Sample, options: CfaOptions) -> Cfa:
    plan = _FitSettings.of([sample], options)
    common: dict[str, Any] = {"group": sample.group, **plan.about}
    clusters = plan.labels[0] if plan.labels else None
    try:
        factors = options.factors(sample)
        fit = fit_cfa(sample.keyed, factors, sample.items, clusters=clusters, **plan.settings)
    except EstimationError as error:
        return Cfa(**common, warnings=(*sample.warnings, str(error)))
    fit = fit.without_inference() if plan.few else fit
    found, indices, notes = fit.estimates, fit.indices, plan.notes
    if "chisq.corrected" in indices and not plan.few:
        rows = Clusters((np.arange(found.n),), "row")
        if few := rows.shortfall(FOR_MODELS, sample.keyed):
            indices = indices | without_tests(
                {k: v for k, v in indices.items() if ".corrected" in k}
            )
            notes = (*notes, f"The model is not tested, as lavaan's test would mislead. {few}")
    return Cfa(
        **common,
        warnings=(
            *sample.warnings,
            *fit.warnings,
            *pooled_cells(sample, "the factors"),
            *notes,
        ),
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


def _loadings(fit: CfaFit) -> tuple[Loading, ...]:
    e = fit.estimates
    # A standardised loading is a correlation, so its interval is made on Fisher's z.
    inside = np.where(np.abs(e.std_loadings) < 1, e.std_loadings, np.nan)
    z = np.arctanh(inside)
    reach = stdtrit(e.std_loadings_df, 0.975) * e.std_loadings_se / (1 - inside**2)
    rows = np.c_[e.loadings, e.loadings_se, e.std_loadings, e.std_loadings_se, e.residual_variances]
    rows = np.c_[rows, np.tanh(z - reach), np.tanh(z + reach)]
    each = zip(fit.items, fit.item_factors, rows.tolist(), strict=True)
    return tuple(Loading(item, factor, *row) for item, factor, row in each)


def _compare(
    group: dict[str, Any], parts: list[Sample], across: list[str], options: CfaOptions
) -> CfaInvariance:
    first = parts[0]
    if any((one.items, one.subscales) != (first.items, first.subscales) for one in parts):
        raise InputError("Invariance needs the same items and subscales in every group.")
    groups = {group_name({name: s.group[name] for name in across}): s.keyed for s in parts}
    notes = list(dict.fromkeys(warning for sample in parts for warning in sample.warnings))
    plan = _FitSettings.of(parts, options)
    common: dict[str, Any] = {"group": group, "compared": tuple(groups), **plan.about}
    try:
        found = test_invariance(
            groups, options.factors(first), first.items, clusters=plan.labels, **plan.settings
        )
    except EstimationError as error:
        return CfaInvariance(**common, warnings=(*notes, str(error)))
    found = found.without_inference() if plan.few else found
    if fit := next(iter(found.fits.values()), None):
        common |= {"items": fit.items, "item_factors": fit.item_factors, "factors": fit.factors}
    return CfaInvariance(
        **common,
        warnings=(*notes, *found.warnings, *plan.notes),
        unit=plan.unit,
        supported=None if plan.few else found.supported,
        own_fits=found.own_fits,
        misfitting=() if plan.few else tuple(found.misfitting),
        untested=found.untested,
        steps=found.steps,
        fits={level: fit.indices for level, fit in found.fits.items()},
        estimates={level: fit.groups for level, fit in found.fits.items()},
    )
