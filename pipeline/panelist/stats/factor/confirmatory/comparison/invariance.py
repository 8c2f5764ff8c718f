"""Measurement invariance: ever more parameters held equal across groups, each step tested."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats, Ints
from panelist.stats.factor.confirmatory.comparison.nested import difference
from panelist.stats.factor.confirmatory.fit import CfaData, CfaFit, Factors
from panelist.stats.factor.confirmatory.indices import headline
from panelist.stats.factor.confirmatory.inference import Inference
from panelist.stats.factor.confirmatory.model.identification import NotIdentified

# A step loses too much fit past these (Chen, 2007).
CFI_DROP, RMSEA_RISE = 0.01, 0.015
POOR_CFI, POOR_RMSEA, POOR_SRMR = 0.90, 0.08, 0.08
# Chen's cutoffs are for two equal groups. One with less than this share is also judged by itself.
_SMALL_SHARE = 0.4


@dataclass(frozen=True)
class GroupFit:
    """How well the model fits one group by itself, with the `headline` form of each index."""

    n: int
    chisq: float
    df: int
    pvalue: float
    cfi: float
    rmsea: float
    srmr: float

    @property
    def fits(self) -> bool:
        """A CFI of .90; or an RMSEA within .08, unless the test rejects and SRMR is over .08."""
        residuals = self.srmr <= POOR_SRMR or self.pvalue >= 0.05
        return self.cfi >= POOR_CFI or (self.rmsea <= POOR_RMSEA and residuals)


@dataclass(frozen=True)
class InvarianceStep:
    """The fit of one `level` of invariance, and its change from the level before.

    A small `p_diff` says that it fits worse. A figure that does not apply is NaN. Under MLR and
    WLSMV the indices are the `.scaled` ones, and the test statistic `chisq_diff` is not the
    difference between two `chisq`. `small_group_cfi_diff` is the worst `cfi_diff` that a small
    group would cause if it were one of two equal groups.
    """

    level: str
    chisq: float = np.nan
    df: int | None = None
    cfi: float = np.nan
    rmsea: float = np.nan
    srmr: float = np.nan
    chisq_diff: float = np.nan
    df_diff: int | None = None
    p_diff: float = np.nan
    cfi_diff: float = np.nan
    rmsea_diff: float = np.nan
    admissible: bool = False
    small_group_cfi_diff: float = np.nan

    def holds(self, ordinal: bool) -> bool:
        """A step fails where its test is significant at 5% and CFI falls by over .01, also as a
        small group sees it, or RMSEA rises by over .015. Under WLSMV, whose indices do not compare
        across models (Sass et al., 2014), the test alone decides. An inadmissible model fails."""
        slight = not ordinal and self.cfi_diff >= -CFI_DROP and self.rmsea_diff <= RMSEA_RISE
        slight = slight and not self.small_group_cfi_diff < -CFI_DROP
        return self.admissible and (not self.df_diff or slight or self.p_diff >= 0.05)


@dataclass(frozen=True)
class Invariance:
    """`fits` holds the levels that could be estimated; `warnings` says why another could not.

    `factorless` says why nothing was fitted, where a factor's items are noise in some group.
    `own_fits` holds each group's own model. `untested` names the items that had to be left out,
    although the groups may differ on them.
    """

    steps: tuple[InvarianceStep, ...]
    fits: dict[str, CfaFit]
    warnings: tuple[str, ...]
    factorless: str | None = None
    own_fits: dict[str, GroupFit] = field(default_factory=dict)
    untested: tuple[str, ...] = ()

    def without_inference(self) -> "Invariance":
        """The estimates and indices alone, with NaN for every error, test and interval."""
        return replace(
            self,
            steps=tuple(replace(step, chisq_diff=np.nan, p_diff=np.nan) for step in self.steps),
            fits={level: fit.without_inference() for level, fit in self.fits.items()},
            own_fits={label: replace(own, pvalue=np.nan) for label, own in self.own_fits.items()},
        )

    @property
    def misfitting(self) -> list[str]:
        """The groups whose own model fits poorly."""
        return [label for label, own in self.own_fits.items() if not own.fits]

    @property
    def supported(self) -> str | None:
        """The strictest level that holds; None where even the configural model fails.

        That needs every group's own model to fit, and no level holds while items are `untested`.
        """
        reached = None
        if not self.own_fits or self.misfitting or self.untested:
            return None
        ordinal = any(step.level == "thresholds" for step in self.steps)
        for step in self.steps:
            if not step.holds(ordinal):
                break
            reached = step.level
        return reached


def invariance(
    groups: Mapping[str, Floats],
    factors: Factors,
    names: Sequence[str] | None = None,
    *,
    estimator: str = "MLR",
    listwise: bool = False,
    clusters: Sequence[Ints] | None = None,
    means: bool = False,
) -> Invariance:
    """Test configural, metric and scalar invariance across groups' respondents × items arrays.

    The first group is the reference. WLSMV tests the thresholds before the loadings (Wu &
    Estabrook, 2016). `clusters` labels each group's rows, and one label may be in several groups.
    Raises `EstimationError` where the answers allow no model at all. In R,
    `semTools::measEq.syntax` and `lavaan::lavTestLRT`.
    """
    if len(groups) < 2:
        raise EstimationError("Invariance needs at least 2 groups.")
    problem = CfaData(groups, factors, names, estimator, listwise, clusters, means=means)
    # Noise fits any model and adds nothing to the baseline's misfit, so the pooled indices would
    # be those of the other groups alone, and would pass it as invariant.
    if noise := problem.uncorrelated():
        lack = f"{noise}, so there is no factor to compare."
        return Invariance((InvarianceStep("configural"),), {}, (*problem.warnings, lack), lack)
    own: list[Inference] = []
    steps: list[InvarianceStep] = []
    fits: dict[str, CfaFit] = {}
    notes = list(problem.warnings)
    if untested := problem.data.untested:
        notes.append(
            f"No level of invariance is established, as {listed(untested)} could not be compared. "
            "The fit is that of the other items."
        )
    for level in ("configural", *["thresholds"] * problem.ordinal, "metric", "scalar"):
        try:
            fits[level] = fit = problem.fit(level)
            if level == "configural":
                own = problem.own_fits(fit.inference.solution)
        except EstimationError as error:
            if level == "configural" and isinstance(error, NotIdentified):
                raise
            notes.append(f"No {level} model. {error}")
            steps.append(InvarianceStep(level))
            continue
        notes += [f"{level.capitalize()} model: {note}" for note in fit.warnings]
        before = fits.get(steps[-1].level) if steps else None
        steps.append(step := step_of(level, fit, before, own))
        if before and np.isnan(step.chisq_diff):
            notes.append(
                f"The {level} model's difference test does not exist: its scaling factor is "
                "not positive, or the looser model stopped at a worse fit."
            )
    names = "chisq", "df", "pvalue", "cfi", "rmsea", "srmr"
    each = zip(groups, problem.moments, own, strict=False)
    by_group = {label: GroupFit(g.n, *_headline(one, *names)) for label, g, one in each}
    return Invariance(tuple(steps), fits, tuple(notes), own_fits=by_group, untested=untested)


def step_of(
    level: str, fit: CfaFit, before: CfaFit | None, own: Sequence[Inference] = ()
) -> InvarianceStep:
    """A fit and its difference from a looser one. `own` are the groups' own fits."""
    chisq, cfi, rmsea = _headline(fit.inference, "chisq", "cfi", "rmsea")
    df, srmr = fit.inference.statistic.df, fit.indices["srmr"]
    step = InvarianceStep(level, chisq, df, cfi, rmsea, srmr, admissible=fit.admissible)
    if before is None:
        return step
    test = difference(fit.data, before.inference, fit.inference)
    loose_cfi, loose_rmsea = _headline(before.inference, "cfi", "rmsea")
    return replace(
        step,
        chisq_diff=test.scaled,
        df_diff=test.df,
        p_diff=test.p,
        cfi_diff=cfi - loose_cfi,
        rmsea_diff=rmsea - loose_rmsea,
        small_group_cfi_diff=_small_group_loss(fit.data, own, before.inference, fit.inference),
    )


def _headline(inference: Inference, *names: str) -> list[Any]:
    found = [headline(inference.indices, name) for name in names]
    return [value if isinstance(value, int) else float(value) for value in found]


def _small_group_loss(
    problem: CfaData, own: Sequence[Inference], loose: Inference, strict: Inference
) -> float:
    """The change in a small group's own CFI, as it would be beside one other group of its size.

    A group with share w that differs from the rest by D takes (1 - w)² D of the misfit, and each
    of two equal groups D / 4. The pooled CFI weighs that by w, and so hardly moves.
    """
    shares = np.array([group.n for group in problem.moments], float)
    shares /= shares.sum()
    if problem.ordinal or not own or not (small := shares < _SMALL_SHARE).any():
        return np.nan
    added = problem.group_chisqs(strict.solution) - problem.group_chisqs(loose.solution)
    chance = (strict.statistic.mean - loose.statistic.mean) * (1 - shares) / (len(shares) - 1)
    null = np.array([one.baseline.chisq - one.baseline.mean for one in own])
    return float(-np.max(((added - chance) / (4 * (1 - shares) ** 2 * null))[small]))
