"""Measurement invariance: ever more parameters held equal across groups, each step tested."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats
from panelist.stats.factor.confirmatory.estimate import invert
from panelist.stats.factor.confirmatory.fit import CfaData, CfaFit
from panelist.stats.factor.confirmatory.indices import ChiSquare
from panelist.stats.factor.confirmatory.inference import Inference

# A step loses too much fit past the first two (Chen, 2007), and a model fits poorly past the rest.
CFI_DROP, RMSEA_RISE, POOR_CFI, POOR_RMSEA = 0.01, 0.015, 0.90, 0.08


@dataclass(frozen=True)
class InvarianceStep:
    """One level's fit, and its difference from the level before. NaN where there is none.

    The indices are the `.scaled` ones under MLR and WLSMV. `chisq_diff` is the test statistic,
    which under those is not the difference of two `chisq`.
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


@dataclass(frozen=True)
class Invariance:
    """`fits` holds the levels that could be estimated; `warnings` says why another could not.

    `factorless` says why nothing was fitted, where a factor's items are noise in some group.
    """

    steps: tuple[InvarianceStep, ...]
    fits: dict[str, CfaFit]
    warnings: tuple[str, ...]
    factorless: str | None = None

    @property
    def supported(self) -> str | None:
        """The strictest level that holds; None where even the configural model fails.

        That fails with both a CFI under .90 and an RMSEA over .08. A later step fails where its
        test is significant at 5% and CFI falls by over .01 or RMSEA rises by over .015. Under
        WLSMV, whose indices do not compare across models (Sass et al., 2014), the test alone
        decides. An inadmissible model fails too.
        """
        base, reached = self.steps[0], None
        if not (base.cfi >= POOR_CFI or base.rmsea <= POOR_RMSEA):
            return None
        ordinal = any(step.level == "thresholds" for step in self.steps)
        for step in self.steps:
            slight = not ordinal and step.cfi_diff >= -CFI_DROP and step.rmsea_diff <= RMSEA_RISE
            if not step.admissible or (step.df_diff and not (slight or step.p_diff >= 0.05)):
                break
            reached = step.level
        return reached


def invariance(
    groups: Mapping[str, Floats],
    factors: Mapping[str, Sequence[int]],
    names: Sequence[str] | None = None,
    *,
    estimator: str = "MLR",
) -> Invariance:
    """Test configural, metric and scalar invariance across groups' respondents × items arrays.

    The first group is the reference. WLSMV tests the thresholds before the loadings (Wu &
    Estabrook, 2016). Raises `EstimationError` where the answers allow no model at all. In R,
    `semTools::measEq.syntax` and `lavaan::lavTestLRT`.
    """
    if len(groups) < 2:
        raise EstimationError("Invariance needs at least 2 groups.")
    problem = CfaData(groups, factors, names, estimator)
    # Noise fits any model and adds nothing to the baseline's misfit, so the pooled indices would
    # be those of the other groups alone, and would pass it as invariant.
    if noise := problem.data.uncorrelated():
        lack = f"{noise}, so there is no factor to compare."
        return Invariance((InvarianceStep("configural"),), {}, (*problem.warnings, lack), lack)
    suffix = "" if problem.estimator == "ML" else ".scaled"
    steps: list[InvarianceStep] = []
    fits: dict[str, CfaFit] = {}
    notes = list(problem.warnings)
    for level in ("configural", *["thresholds"] * problem.ordinal, "metric", "scalar"):
        try:
            fits[level] = fit = problem.fit(level)
        except EstimationError as error:
            notes.append(f"No {level} model. {error}")
            steps.append(InvarianceStep(level))
            continue
        notes += [f"{level.capitalize()} model: {note}" for note in fit.warnings]
        chisq, cfi, rmsea = (fit.indices[name + suffix] for name in ("chisq", "cfi", "rmsea"))
        df, srmr = fit.inference.statistic.df, fit.indices["srmr"]
        step = InvarianceStep(level, chisq, df, cfi, rmsea, srmr, admissible=fit.admissible)
        if steps and (before := steps[-1]).level in fits:
            test = _difference(problem, fits[before.level].inference, fit.inference)
            if np.isnan(test.scaled):
                notes.append(
                    f"The {level} model's difference test does not exist: its scaling factor is "
                    "not positive, or the looser model stopped at a worse fit."
                )
            step = replace(
                step,
                chisq_diff=test.scaled,
                df_diff=test.df,
                p_diff=test.p,
                cfi_diff=cfi - before.cfi,
                rmsea_diff=rmsea - before.rmsea,
            )
        steps.append(step)
    return Invariance(tuple(steps), fits, tuple(notes))


def _difference(problem: CfaData, loose: Inference, strict: Inference) -> ChiSquare:
    """The likelihood ratio for ML, Satorra and Bentler's (2001) scaled difference for MLR, and
    Satorra's (2000), scaled and shifted, for WLSMV."""
    before, after = loose.statistic, strict.statistic
    chisq, df = after.chisq - before.chisq, after.df - before.df
    if df == 0:
        return ChiSquare(0.0, 0)
    chisq = max(chisq, 0.0) if chisq > -1e-4 else np.nan
    if loose.meat is None:
        trace = after.scaling * after.df - before.scaling * before.df
        return ChiSquare.mean_adjusted(chisq, df, trace)
    # H maps the strict model's parameters to the loose one's that move the moments alike.
    wide, narrow = loose.solution.model, strict.solution.model
    own, cross = np.zeros((wide.size, wide.size)), np.zeros((wide.size, narrow.size))
    at = zip(problem.moments, loose.solution.implied(), strict.solution.implied(), strict=True)
    for (group, one, other), rows, columns in zip(at, wide.free, narrow.free, strict=True):
        left, right = group.jacobian(one)[:, rows >= 0], group.jacobian(other)[:, columns >= 0]
        own[np.ix_(rows[rows >= 0], rows[rows >= 0])] += left.T @ left
        cross[np.ix_(rows[rows >= 0], columns[columns >= 0])] += left.T @ right
    bread, meat = loose.solution.information, loose.meat
    try:
        h = invert(own) @ cross
        product = (invert(bread) - h @ invert(h.T @ bread @ h) @ h.T) @ meat
    except EstimationError:
        return ChiSquare(np.nan, df)
    return ChiSquare.shifted(chisq, df, product.trace(), float(np.vdot(product, product.T)))
