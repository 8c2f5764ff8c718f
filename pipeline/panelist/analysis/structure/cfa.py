"""`cfa`: whether the answers have the instrument's factor structure, in every group alike."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.result import Result, Results, group_name
from panelist.analysis.samples.columns import Columns, column, names
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, samples
from panelist.analysis.samples.warnings import pooled_cells, repeated_personas
from panelist.errors import EstimationError, InputError
from panelist.progress import waiting
from panelist.stats.arrays import Floats, complete_rows
from panelist.stats.factor.confirmatory.fit import CfaFit, Estimates, estimator_named, fit_cfa
from panelist.stats.factor.confirmatory.invariance import InvarianceStep
from panelist.stats.factor.confirmatory.invariance import invariance as test_invariance

_TESTS = "Tests and standard errors"
_HEADLINE = ("chisq", "df", "pvalue", "cfi", "tli", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper")


@dataclass(frozen=True)
class Loading:
    item: str
    factor: str
    loading: float
    se: float
    std_loading: float
    std_se: float
    residual_variance: float


@dataclass(frozen=True, kw_only=True)
class Cfa(Result):
    """A model of the `n` complete respondents. `fit` has lavaan's keys, and is None on failure.

    Factor matrices follow `factors`, and `residual_correlations` follows `loadings`. Thresholds
    are keyed by item, then by the two keyed scores that they separate.
    """

    estimator: str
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
        """The indices to report: the `.scaled` ones under MLR and WLSMV, by their plain names."""
        if not (fit := self.fit):
            return {}
        return {name: fit.get(f"{name}.scaled", fit[name]) for name in (*_HEADLINE, "srmr")}

    def summary(self) -> str:
        if not (fit := self.headline):
            return f"The factor model could not be fitted by {self.estimator} (n = {self.n:,})."
        count, scaled = len(self.factors), "" if self.estimator == "ML" else "scaled "
        return (
            f"{count} factor{'s' * (count > 1)} by {self.estimator}"
            f"{'' if self.admissible else ', inadmissible'}: {scaled}χ²({fit['df']}) = "
            f"{fit['chisq']:.1f}, CFI {fit['cfi']:.3f}, TLI {fit['tli']:.3f}, RMSEA "
            f"{fit['rmsea']:.3f} [{fit['rmsea.ci.lower']:.3f}, {fit['rmsea.ci.upper']:.3f}], "
            f"SRMR {fit['srmr']:.3f} (n = {self.n:,})."
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        if self.factor_correlations is None or self.factor_correlations_se is None:
            return {}
        fit = {"n": self.n, "admissible": self.admissible, **self.headline}
        found = {
            "Fit" if self.estimator == "ML" else "Fit (scaled)": pl.DataFrame([fit]),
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
    """

    estimator: str
    compared: tuple[str, ...]
    supported: str | None = None
    steps: tuple[InvarianceStep, ...] = ()
    fits: dict[str, dict[str, float]] = field(default_factory=dict)
    items: tuple[str, ...] = ()
    item_factors: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    estimates: dict[str, dict[str, Estimates]] = field(default_factory=dict)

    def summary(self) -> str:
        across = f"across {len(self.compared)} groups by {self.estimator} (n = {self.n:,})"
        if "configural" not in self.fits:
            return f"Invariance could not be tested {across}."
        base = self.steps[0]
        fit = f"CFI {base.cfi:.3f}, RMSEA {base.rmsea:.3f}"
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
            title = "Invariance" if self.estimator == "ML" else "Invariance (scaled)"
            found[title] = pl.DataFrame(self.steps)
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
    seed: int = 0,
) -> Results[Cfa | CfaInvariance]:
    """Fit a correlated factor for each subscale, or `one_factor` for all items, to keyed scores.

    `by` fits each group on its own. `invariance` names columns whose groups are fitted together,
    and gives `CfaInvariance` results. Nothing is random, so `seed` changes nothing.
    """
    estimator, across = estimator_named(estimator), names(invariance)
    found = samples(source, instrument=instrument, where=where, by=[*names(by), *across])
    if not across:
        return Results(_fit(sample, estimator, one_factor) for sample in found)
    across = [column(found[0].design, name) for name in across]
    sets: dict[tuple[Any, ...], list[Sample]] = {}
    for sample in found:
        sets.setdefault(sample.group_without(*across), []).append(sample)
    if all(len(parts) < 2 for parts in sets.values()):
        raise InputError(f"Invariance needs at least 2 groups, and {', '.join(across)} makes 1.")
    return Results(
        _compare(dict(rest), parts, across, estimator, one_factor) for rest, parts in sets.items()
    )


def _factors(sample: Sample, one_factor: bool) -> dict[str, list[int]]:
    return {"total": list(range(len(sample.items)))} if one_factor else sample.subscales


def _fit(sample: Sample, estimator: str, one_factor: bool) -> Cfa:
    n = len(complete_rows(sample.keyed))
    common: dict[str, Any] = {"group": sample.group, "n": n, "estimator": estimator}
    try:
        fit = fit_cfa(sample.keyed, _factors(sample, one_factor), sample.items, estimator=estimator)
    except EstimationError as error:
        return Cfa(**common, warnings=(*sample.warnings, str(error)))
    found = fit.estimates
    return Cfa(
        **common,
        warnings=(
            *sample.warnings,
            *fit.warnings,
            *pooled_cells(sample, "the factors"),
            *repeated_personas([sample], _TESTS),
        ),
        converged=True,
        admissible=fit.admissible,
        fit=fit.indices,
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
    rows = np.c_[e.loadings, e.loadings_se, e.std_loadings, e.std_loadings_se, e.residual_variances]
    each = zip(fit.items, fit.item_factors, rows.tolist(), strict=True)
    return tuple(Loading(item, factor, *row) for item, factor, row in each)


def _compare(
    group: dict[str, Any], parts: list[Sample], across: list[str], estimator: str, one_factor: bool
) -> CfaInvariance:
    first = parts[0]
    if any((one.items, one.subscales) != (first.items, first.subscales) for one in parts):
        raise InputError("Invariance needs the same items and subscales in every group.")
    groups = {group_name({name: s.group[name] for name in across}): s.keyed for s in parts}
    notes = list(dict.fromkeys(warning for sample in parts for warning in sample.warnings))
    n = sum(len(complete_rows(sample.keyed)) for sample in parts)
    common: dict[str, Any] = {"group": group, "n": n, "estimator": estimator}
    common["compared"] = tuple(groups)
    try:
        found = test_invariance(
            groups, _factors(first, one_factor), first.items, estimator=estimator
        )
    except EstimationError as error:
        return CfaInvariance(**common, warnings=(*notes, str(error)))
    if fit := next(iter(found.fits.values()), None):
        common |= {"items": fit.items, "item_factors": fit.item_factors, "factors": fit.factors}
    return CfaInvariance(
        **common,
        warnings=(*notes, *found.warnings, *repeated_personas(parts, _TESTS)),
        supported=found.supported,
        steps=found.steps,
        fits={level: fit.indices for level, fit in found.fits.items()},
        estimates={level: fit.groups for level, fit in found.fits.items()},
    )
