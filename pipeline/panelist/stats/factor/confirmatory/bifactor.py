"""How much of a total is the general factor, a subscale's own, or a way of answering.

The indices are those of Rodriguez, Reise and Haviland (2016).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, stdtr, stdtrit

from panelist.stats.arrays import Floats, Mask
from panelist.stats.factor.confirmatory.fit import CfaFit
from panelist.stats.factor.confirmatory.parameters import delta_method, standardised

# A factor is more than one residual correlation only where this many items load on it.
_LEAST_LOADINGS = 3


@dataclass(frozen=True)
class Omegas:
    """The reliability of the sum of one factor's items. The general factor has all the items.

    `omega` is the share of that sum's variance that the general and the specific factors explain
    together. `omega_hierarchical` is the share that this factor explains alone, with its 95%
    interval from `low` to `high`. `ecv` is this factor's share of those items' common variance.
    """

    factor: str
    omega: float
    omega_hierarchical: float
    low: float
    high: float
    ecv: float


@dataclass(frozen=True)
class MethodFactor:
    """A factor for a way of answering, which loads on so many `items`.

    `share` is the mean share of their variance that it explains, with its 95% interval from `low`
    to `high`. All three are None unless the factor is `established`.
    """

    factor: str
    items: int
    established: bool
    share: float | None = None
    low: float | None = None
    high: float | None = None


def collapsed(fit: CfaFit) -> list[str]:
    """The factors on which too few items load in one direction (Eid et al., 2017).

    It takes 3 loadings, or both of 2, that differ from 0 at 5%. A random intercept takes a variance
    above 0, at 2.5% on one side.
    """
    found, e, signs = [], fit.estimates, _clear_signs(fit)
    layout = fit.inference.solution.model.layout
    free = fit.inference.solution.model.free[0]
    for at, name in enumerate(fit.factors):
        own = layout.factor == at
        if (free[layout.loadings][own] < 0).all():
            place = slice(layout.variances[at], layout.variances[at] + 1)
            variance = delta_method(fit.inference, [0], lambda v, at=place: v[..., at], e.n)
            present = variance.values[0] > stdtrit(variance.df[0], 0.975) * variance.se[0]
        else:
            alike = max(np.sum(own & (signs == sign)) for sign in (1, -1))
            present = alike >= min(_LEAST_LOADINGS, own.sum())
        found += [name] * (not present)
    return found


def _clear_signs(fit: CfaFit) -> Floats:
    """Each loading's sign, or 0 unless it differs from 0 at 5%."""
    e = fit.estimates
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio = e.std_loadings / e.std_loadings_se
    return np.where(stdtr(e.std_loadings_df, -np.abs(ratio)) < 0.025, np.sign(ratio), 0)


def opposed(fit: CfaFit) -> list[str]:
    """The items that cancel others in a sum, as reversed ones do until they are turned round.

    They load against the general factor or, where they do not load on it, against their own.
    """
    model, layout = fit.data.data.model, fit.inference.solution.model.layout
    direction = np.where(np.bincount(layout.factor, fit.estimates.std_loadings) < 0, -1, 1)
    signs = np.zeros((layout.p, layout.k))
    signs[layout.indicator, layout.factor] = _clear_signs(fit) * direction[layout.factor]
    general = signs[:, fit.factors.index(str(model.general))]
    own = signs[:, [name not in (model.general, *model.methods) for name in fit.factors]]
    against = (general < 0) | ((general == 0) & (own.sum(axis=1) < 0))
    return [item for item, one in zip(fit.items, against, strict=True) if one]


def omegas(fit: CfaFit) -> list[Omegas]:
    """The general factor's, and then each specific factor's.

    They rest on the raw loadings and the model's variance of the sum, as `semTools::compRelSEM(
    obs.var = FALSE)` does. Under WLSMV they are Green and Yang's (2009), for the sum of the answers
    and not of the latent responses, whose interval lends its width on the logit scale.
    """
    model, solution = fit.data.data.model, fit.inference.solution
    layout, values = solution.model.layout, solution.values[0]
    traits = np.array([name not in model.methods for name in fit.factors])
    general = fit.factors.index(str(model.general))
    order = [general, *(at for at in np.flatnonzero(traits).tolist() if at != general)]
    scales = layout.membership[:, order] > 0
    summed = scales[layout.indicator, :, None] * np.eye(layout.k)[layout.factor, None]
    both = scales[layout.correlated[:, 0]] & scales[layout.correlated[:, 1]]

    def shares(values: Any) -> Any:
        """Scales × factors. The factors are uncorrelated, so their parts add up."""
        parts = np.tensordot(values[..., layout.loadings], summed, 1) ** 2
        parts = parts * values[..., None, layout.variances]
        noise = layout.item_variances(values)[1] @ scales + 2 * values[..., layout.residuals] @ both
        return parts / (parts.sum(axis=-1) + noise)[..., None]

    own = np.arange(len(order)), order
    found = delta_method(fit.inference, [0], lambda v: shares(v)[..., *own], fit.estimates.n)
    reach = stdtrit(found.df, 0.975) * found.se / (found.values * (1 - found.values))
    total, alone = shares(values) @ traits, found.values
    if fit.data.ordinal:
        each = zip(scales.T, order, strict=True)
        total, alone = np.transpose([_categorical(fit, items, traits, at) for items, at in each])
    squares = np.tensordot(fit.estimates.std_loadings**2, summed, 1)
    ends = expit(logit(alone) - reach), expit(logit(alone) + reach)
    rows = np.c_[total, alone, *ends, squares[own] / (squares @ traits)].tolist()
    return [Omegas(fit.factors[at], *row) for at, row in zip(order, rows, strict=True)]


def _categorical(fit: CfaFit, items: Mask, traits: Mask, factor: int) -> tuple[float, float]:
    solution, (moments,) = fit.inference.solution, fit.data.moments
    layout, values = solution.model.layout, solution.values[0]
    loadings = layout.item_loadings(values) * np.sqrt(values[layout.variances]) * items[:, None]
    whole = moments.total_variance(solution.implied[0].matrix * np.outer(items, items))
    total, alone = (
        moments.total_variance(part @ part.T) / whole
        for part in (loadings[:, traits], loadings[:, [factor]])
    )
    return total, alone


def uncontaminated(fit: CfaFit) -> float:
    """PUC: the share of the pairs of items that have no specific factor in common."""
    model, layout = fit.data.data.model, fit.inference.solution.model.layout
    own = layout.membership[:, [n not in (model.general, *model.methods) for n in fit.factors]]
    return float(np.mean((own @ own.T)[np.triu_indices(layout.p, 1)] == 0))


def method_factor(fit: CfaFit, name: str, *, established: bool) -> MethodFactor:
    layout = fit.inference.solution.model.layout
    own = layout.factor == fit.factors.index(name)
    if not established:
        return MethodFactor(name, int(own.sum()), False)

    def share(values: Any) -> Any:
        loadings = standardised(layout, values, in_full=False)[..., own]
        return (loadings**2).mean(axis=-1, keepdims=True)

    found = delta_method(fit.inference, [0], share, fit.estimates.n)
    # The root of a share is near normal, as a loading is.
    root: Floats = np.sqrt(found.values)
    reach = stdtrit(found.df, 0.975) * found.se / (2 * root)
    low, high = np.clip(np.r_[root - reach, root + reach], 0, 1) ** 2
    return MethodFactor(name, int(own.sum()), True, float(found.values[0]), float(low), float(high))
