"""Tests between two models of which one is the other with more constraints."""

from dataclasses import dataclass

import numpy as np

from panelist.errors import EstimationError, InputError, listed
from panelist.stats.factor.confirmatory.clustered import ClusteredFit
from panelist.stats.factor.confirmatory.estimate import Solution, invert, solve
from panelist.stats.factor.confirmatory.fit import CfaData, CfaFit
from panelist.stats.factor.confirmatory.indices import ChiSquare, headline
from panelist.stats.factor.confirmatory.inference import Inference
from panelist.stats.factor.confirmatory.model.specification import Specification

# A discrepancy under this is the optimiser's own.
_EXACT = 1e-8


@dataclass(frozen=True)
class NestedTest:
    """The test of the model against a second one, of which one is a stricter form of the other.

    `stricter` says which that is: "model" or "against". `chisq_diff`, `df_diff` and `p` are the
    test, and a small `p` says that the stricter model fits worse. The other fields give the second
    model's own fit.
    """

    stricter: str
    chisq_diff: float
    df_diff: int
    p: float
    chisq: float
    df: int
    cfi: float
    rmsea: float
    srmr: float


def nested_test(fit: CfaFit, against: Specification) -> NestedTest:
    """In R, `lavaan::lavTestLRT`, after `semTools::net`.

    Models are nested if the looser one reproduces exactly the moments that the stricter implies
    (Bentler & Satorra, 2010). Raises `InputError` where they are not, and `EstimationError` where
    these answers allow no test.
    """
    data, fix = fit.data, "Compare their AIC or BIC instead, under ML or MLR."
    if odd := set(against.items) ^ set(data.written.items):
        raise InputError(
            f"The two models are not nested: only one has {listed(sorted(odd))}.",
            "To keep an item but not its loading, write 0* before it.",
        )
    against = against.without(set(against.items) - set(fit.items))
    if set(against.items) != set(fit.items):
        raise EstimationError("The two models have lost different items.")
    other = data.fit(other=against)
    loose, strict = sorted([fit, other], key=lambda one: one.inference.statistic.df)
    if loose.inference.statistic.df == strict.inference.statistic.df:
        raise InputError(
            "The two models have the same degrees of freedom, so neither is nested in the other.",
            fix,
        )
    matched = _matched(data, loose.inference.solution, strict.inference.solution)
    if matched.chisq > _EXACT * sum(group.n for group in data.moments):
        raise InputError(
            "The two models are not nested: the looser one cannot reproduce the stricter one.", fix
        )
    if not (fit.admissible and other.admissible):
        raise EstimationError("One of the two solutions is inadmissible.")
    test = difference(data, loose.inference, strict.inference, matched)
    if np.isnan(test.scaled):
        raise EstimationError(
            "The difference's scaling factor is not positive, or the looser model stopped at a "
            "worse fit."
        )
    chisq, cfi, rmsea, srmr = (
        headline(other.indices, k) for k in ("chisq", "cfi", "rmsea", "srmr")
    )
    which, df = "model" if strict is fit else "against", other.inference.statistic.df
    return NestedTest(which, test.scaled, test.df, test.p, chisq, df, cfi, rmsea, srmr)


def _matched(data: CfaData, loose: Solution, strict: Solution) -> Solution:
    """The looser model, fitted to the stricter one's moments."""
    exact = [g.replaced_by(m) for g, m in zip(data.moments, strict.implied, strict=True)]
    try:
        found = solve(loose.model, exact, loose.values)
        invert(found.information)
    except EstimationError:
        raise EstimationError(
            "If the stricter model held, the looser one would not be identified, so their "
            "difference does not follow a chi-square distribution."
        ) from None
    return found


def difference(
    problem: CfaData, loose: Inference, strict: Inference, matched: Solution | None = None
) -> ChiSquare:
    """The likelihood ratio for ML, Satorra and Bentler's (2001) scaled difference for MLR, and
    Satorra's (2000), scaled and shifted, for WLSMV. With clusters, the robust score test.

    Models of two layouts need `matched`: the looser one where it implies the stricter's moments.
    """
    before, after = loose.statistic, strict.statistic
    chisq, df = after.chisq - before.chisq, after.df - before.df
    if df == 0:
        return ChiSquare(0.0, 0)
    if sums := strict.clustered:
        try:
            at = ClusteredFit.of(matched, problem.moments, sums.clustering) if matched else None
            return ChiSquare(sums.score_test(loose.solution.model, at).chisq, df)
        except EstimationError:
            return ChiSquare(np.nan, df)
    chisq = max(chisq, 0.0) if chisq > -1e-4 else np.nan
    if loose.meat is None:
        trace = after.scaling * after.df - before.scaling * before.df
        return ChiSquare.mean_adjusted(chisq, df, trace)
    # H maps the strict model's parameters to the loose one's that move the moments alike.
    wide, narrow = loose.solution.model, strict.solution.model
    own, cross = np.zeros((wide.size, wide.size)), np.zeros((wide.size, narrow.size))
    for row, group in enumerate(problem.moments):
        left, right = (
            one.model.of_group(row).collect_rows([group.jacobian(one.implied[row])])
            for one in (loose.solution, strict.solution)
        )
        rows, columns = (np.unique(m.free[row][m.free[row] >= 0]) for m in (wide, narrow))
        own[np.ix_(rows, rows)] += left.T @ left
        cross[np.ix_(rows, columns)] += left.T @ right
    bread, meat = loose.solution.information, loose.meat
    try:
        h = invert(own) @ cross
        product = (invert(bread) - h @ invert(h.T @ bread @ h) @ h.T) @ meat
    except EstimationError:
        return ChiSquare(np.nan, df)
    return ChiSquare.shifted(chisq, df, product.trace(), float(np.vdot(product, product.T)))
