"""Factorial validity: the instrument's factor model, fitted by MLR and judged by a protocol."""

from dataclasses import replace

import numpy as np

from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats, Ints
from panelist.stats.factor.confirmatory.cfi_interval import cfi_interval
from panelist.stats.factor.confirmatory.fit import CfaFit, fit_cfa
from panelist.validity import criteria
from panelist.validity.answers import Answers
from panelist.validity.criteria import JUNG, Criterion, Protocol
from panelist.validity.measures import constant, widened

_LEAST_ITEMS = 4
_NO_FIT = "so few items leave no fit to test"


def factorial_validity(plain: Answers, scale: str | None, protocol: Protocol) -> Criterion:
    """On the units with every item. A subscale that has a fit of its own is judged by that."""
    factors = plain.subscales
    if scale and protocol is not JUNG and len(factors[scale]) >= _LEAST_ITEMS:
        factors = {scale: factors[scale]}
    columns = sorted(column for own in factors.values() for column in own)
    scores = plain.item_means(None)
    whole = np.isfinite(scores[:, columns]).all(axis=1)
    scores, personas = scores[whole], plain.personas[whole]
    found = replace(protocol.blank("factorial_validity"), n=len(np.unique(personas)))
    if found.n < (least := max(criteria.MIN_PERSONAS_FOR_CFA, 2 * len(columns))):
        return replace(found, reason=f"{found.n:,} personas with every item; it takes {least}")
    if protocol is not JUNG and plain.spare < least // 2:
        return replace(found, reason="too few personas share a cell of the design")
    if (flat := constant(scores[:, columns])).any():
        reason = f"the answers to {listed(np.array(plain.items)[columns][flat])} do not vary"
        found = replace(found, outcome="failed", reason=reason)
    repeated = len(personas) > found.n
    clusters = personas if repeated and protocol is not JUNG else None
    try:
        fit = fit_cfa(scores, factors, plain.items, estimator="MLR", clusters=clusters)
    except EstimationError as error:
        cause = f"the factor model has no solution: {error}".rstrip(".")
        return replace(found, reason=found.reason or cause)
    if protocol is JUNG:
        return _by_rmsea(found, fit, repeated)
    scores = scores[:, [plain.items.index(item) for item in fit.items]]
    return _by_cfi(found, fit, scores, personas, plain.widening)


def _by_rmsea(blank: Criterion, fit: CfaFit, repeated: bool) -> Criterion:
    names = ("rmsea", "rmsea.ci.lower", "rmsea.ci.upper", "cfi")
    rmsea, low, high, cfi = (fit.indices.get(f"{name}.scaled", np.nan) for name in names)
    if not fit.indices["df"] or not np.isfinite([rmsea, low, high, cfi]).all():
        return replace(blank, reason=blank.reason or _NO_FIT)
    notes = [
        *filter(None, [blank.reason]),
        *["the solution is inadmissible"] * (not fit.admissible),
    ]
    fits = not notes and rmsea <= criteria.MAX_RMSEA and cfi >= criteria.MIN_CFI
    notes += ["a persona's cells count as separate rows"] * repeated
    return replace(
        blank, outcome="passed" if fits else "failed", value=rmsea, interval=(low, high),
        cfi=cfi, rating="+" if fits else "-", reason="; ".join(notes) or None,
    )  # fmt: skip


def _by_cfi(
    blank: Criterion, fit: CfaFit, scores: Floats, personas: Ints, widening: float
) -> Criterion:
    """Good scales lie close to the usual cutoff, so a pass need only rule out a poor fit."""
    if blank.reason:
        return blank
    indices = fit.indices
    cfi, srmr = indices.get("cfi.robust", np.nan), indices["srmr"]
    if not indices["df"] or np.isnan(cfi):
        return replace(blank, reason=_NO_FIT)
    cutoff = criteria.MIN_CFI - criteria.CFI_STEP * (len(fit.items) > criteria.MANY_ITEMS)
    low, high = widened(cfi, cfi_interval(fit, scores, personas), widening)
    meets = cfi >= cutoff and srmr <= criteria.MAX_SRMR
    found = replace(
        blank, threshold=cutoff, value=cfi, interval=(low, high), cfi=cfi, srmr=srmr,
        rating="+" if meets else "-",
    )  # fmt: skip
    # A correlation's standard error, and so what sampling adds to the SRMR, is under 1 / √n.
    if high < cutoff or srmr > criteria.MAX_SRMR + widening * blank.n**-0.5:
        return replace(found, outcome="failed")
    if not fit.admissible:
        return replace(found, reason="the solution is inadmissible")
    if not meets:
        return replace(found, reason="so small a shortfall may be chance")
    if low < cutoff - criteria.CFI_STEP:
        reason = f"the interval includes a poor fit, under {cutoff - criteria.CFI_STEP:.2f}"
        return replace(found, reason=reason)
    return replace(found, outcome="passed")
