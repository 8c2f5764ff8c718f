"""Groups fitted together: measurement invariance, in full or in part."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from panelist.analysis.result import tables_of, with_interval
from panelist.analysis.samples.source import Sample
from panelist.analysis.structure.confirmatory.follow_up import FollowUp, follow_up
from panelist.analysis.structure.confirmatory.options import CfaOptions, FitSettings
from panelist.errors import EstimationError, InputError, listed
from panelist.stats.factor.confirmatory.comparison.invariance import (
    GroupFit,
    Invariance,
    InvarianceStep,
)
from panelist.stats.factor.confirmatory.comparison.invariance import invariance as test_invariance
from panelist.stats.factor.confirmatory.comparison.partial import (
    Freed,
    ItemDifference,
    LatentMean,
    PartialInvariance,
    partial_invariance,
)
from panelist.stats.factor.confirmatory.model.specification import Specification
from panelist.stats.factor.confirmatory.parameters import Estimates


@dataclass(frozen=True, kw_only=True)
class CfaInvariance(FollowUp):
    """The test of whether a scale measures alike in the `compared` groups.

    The first group is the reference. Ever stricter models, called levels, are fitted to all the
    groups together, and `steps` tests each against the one before. `supported` is the strictest
    level that holds. `own_fits` has each group's fit by itself, and `misfitting` names those that
    fit poorly. `missing` and `unit` are as in `Cfa`. No level is supported if `unit` is None, or if
    some items are `untested`, as when everyone in a group gave the same answer.

    `fits` has each level's indices under lavaan's names. `estimates` has the parameters by level
    and then by group, in the order of `items` and `factors`. Each loading's item is in
    `indicators`, and its factor in `item_factors`.

    `freed` is None unless the items that differ were searched for. The model that frees them is
    then the level "partial", and `differing` says how much each differs. `latent_means` compares
    the groups on the factors, except those that are `unanchored` because too few of their items are
    equal.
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
    indicators: tuple[str, ...] = ()
    item_factors: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    estimates: dict[str, dict[str, Estimates]] = field(default_factory=dict)
    freed: tuple[Freed, ...] | None = None
    differing: tuple[ItemDifference, ...] = ()
    unanchored: tuple[str, ...] = ()
    latent_means: tuple[LatentMean, ...] = ()

    @property
    def unexplained(self) -> bool:
        """Whether the partial model still fails against the configural one."""
        return self.freed is not None and not self.steps[-1].holds(self.estimator == "WLSMV")

    def summary(self) -> str:
        return self._level_summary() + self._partial_summary() + self._nested_summary()

    def _partial_summary(self) -> str:
        if self.freed is None:
            return ""
        sizes = {row.item: row.dmacs for row in sorted(self.differing, key=lambda row: row.dmacs)}
        items = sorted(dict.fromkeys(r.item for r in self.freed), key=lambda i: -sizes.get(i, 0))
        named = [item + (f" (dMACS {sizes[item]:.2f})" if item in sizes else "") for item in items]
        text = " No item is shown to differ."
        if self.unexplained:
            text = " The groups differ, but in which items is not established."
        if items:
            text = f" Items {'freed' if self.unanchored else 'that differ'}: {listed(named, 6)}."
        if self.unanchored:
            text += f" Too few items are equal to compare the means of {listed(self.unanchored)}."
        several = len(self.compared) > 2
        means = [
            f"{row.factor}{f' in {row.compared}' * several} "
            + with_interval(row.difference, (row.low, row.high))
            for row in self.latent_means
        ]
        if means:
            who = "" if several else f" of {self.compared[1]}"
            text += f" Factor means{who}, in SDs above {self.compared[0]}: {'; '.join(means[:6])}"
            text += "; more in the table." if means[6:] else "."
        return text

    def _level_summary(self) -> str:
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
                {"item": self.indicators, "factor": self.item_factors, **loadings}
            )
        found |= tables_of(
            {
                "Parameters in the configural model": [
                    {"compared": label, **vars(row)}
                    for label, own in self.estimates.get("configural", {}).items()
                    for row in own.parameters
                ],
                "Freed parameters": [vars(row) for row in self.freed or ()],
                "Size of the items' differences": [vars(row) for row in self.differing],
                "Factor means in the partial model": [vars(row) for row in self.latent_means],
            }
        )
        found |= self._follow_up_tables()
        if self.supported == "scalar" and self.freed is None:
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


def compare(group: dict[str, Any], parts: dict[str, Sample], options: CfaOptions) -> CfaInvariance:
    """`parts` are the samples by their labels, with the reference first."""
    first, *others = parts.values()
    if any((one.items, one.subscales) != (first.items, first.subscales) for one in others):
        raise InputError("Invariance needs the same items and subscales in every group.")
    groups = {label: sample.keyed for label, sample in parts.items()}
    plan = FitSettings.of([first, *others], options)
    notes = [*dict.fromkeys(note for one in parts.values() for note in one.warnings), *plan.remarks]
    common: dict[str, Any] = {"group": group, "compared": tuple(groups), **plan.about}
    try:
        found = test_invariance(
            groups, plan.model, first.items, clusters=plan.labels, **plan.settings
        )
    except EstimationError as error:
        plan.refuse(error)
        return CfaInvariance(**common, warnings=(*notes, str(error)))
    notes += [*found.warnings, *plan.notes, *_joined(plan.model)]
    if configural := found.fits.get("configural"):
        further, remarks = follow_up(configural, plan, options)
        common, notes = common | further, notes + remarks
    found = found.without_inference() if plan.few else found
    fits, steps = found.fits, found.steps
    if options.partial and not plan.few:
        try:
            part = _partial(found)
        except EstimationError as error:
            notes.append(f"There is no search for the items that differ. {error}")
        else:
            fits, steps = fits | {"partial": part.fit}, (*steps, part.step)
            notes += part.warnings
            common |= {"freed": part.freed, "differing": part.differing}
            common |= {"unanchored": part.unanchored, "latent_means": part.means}
    if fit := next(iter(fits.values()), None):
        common |= {"items": fit.items, "indicators": fit.indicators}
        common |= {"item_factors": fit.item_factors, "factors": fit.factors}
    return CfaInvariance(
        **common,
        warnings=tuple(notes),
        unit=plan.unit,
        supported=None if plan.few else found.supported,
        own_fits=found.own_fits,
        misfitting=() if plan.few else tuple(found.misfitting),
        untested=found.untested,
        steps=steps,
        fits={level: fit.indices for level, fit in fits.items()},
        estimates={level: fit.groups for level, fit in fits.items()},
    )


def _partial(found: Invariance) -> PartialInvariance:
    configural, scalar = found.fits.get("configural"), found.fits.get("scalar")
    if not (configural and configural.admissible and found.own_fits):
        raise EstimationError("The configural model has no proper solution.")
    if found.misfitting:
        raise EstimationError(
            f"The model itself fits poorly in {listed(found.misfitting)}, and misfit can pass for "
            "a difference in an item.",
            "Improve it with `syntax=`, as by a cross-loading or a correlated residual that the "
            "modification indices suggest.",
        )
    if not scalar:
        raise EstimationError("It starts from the scalar model, which has no solution.")
    return partial_invariance(configural, scalar)


def _joined(model: Specification) -> list[str]:
    own = (t for t in model.terms if len(t.labels) == 1 and not t.within_groups)
    labels = dict.fromkeys(term.labels[0] for term in own)
    return [
        f"As in lavaan, a single label holds in all groups, also in the configural model: "
        f"{listed(labels)}. To let groups differ, write c(...) with a label for each."
    ] * bool(labels)
