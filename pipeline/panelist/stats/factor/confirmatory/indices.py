"""Fit indices under lavaan's names (`fitMeasures`). One that is undefined is NaN."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, chdtri, chndtr

from panelist.stats.arrays import Floats
from panelist.stats.factor.confirmatory.estimate import Moments
from panelist.stats.factor.confirmatory.model.layout import Implied, pairs
from panelist.stats.inference.clusters import QuadraticTest

_RMSEA = ("rmsea", "rmsea.ci.lower", "rmsea.ci.upper", "rmsea.pvalue", "rmsea.notclose.pvalue")
_LEVEL, _CLOSE, _NOT_CLOSE = 0.90, 0.05, 0.08


@dataclass(frozen=True)
class ChiSquare:
    """A chi-square, and its robust correction: scaled = chisq / scaling + shift.

    `design_effect` is the part of the scaling that is due to clusters. Indices take it out again,
    so that repeats of the same personas do not make a model's misfit look smaller.
    """

    chisq: float
    df: int
    scaling: float = 1.0
    shift: float = 0.0
    design_effect: float = 1.0

    @classmethod
    def mean_adjusted(cls, chisq: float, df: int, trace: float) -> "ChiSquare":
        """Scaled to have mean df, where its mean is `trace` (Satorra & Bentler, 1994)."""
        if df == 0:
            return cls(chisq, df)
        return cls(chisq, df, trace / df if trace > 0 else np.nan)

    @classmethod
    def shifted(cls, chisq: float, df: int, trace: float, trace_square: float) -> "ChiSquare":
        """Scaled and shifted to a chi-square's mean and variance (Asparouhov & Muthén, 2010)."""
        if df == 0:
            return cls(chisq, df)
        scaling = float(np.sqrt(trace_square / df)) if trace_square > 0 else np.nan
        return cls(chisq, df, scaling, df - trace / scaling)

    @property
    def scaled(self) -> float:
        return self.chisq / self.scaling + self.shift

    @property
    def mean(self) -> float:
        """What `chisq` would be by chance alone."""
        return self.scaling * (self.df - self.shift)

    @property
    def excess(self) -> float:
        """How far the scaled statistic would pass its df, if the rows were independent."""
        return (self.scaled - self.df) * self.design_effect

    @property
    def p(self) -> float:
        """The scaled statistic's p-value."""
        return float(chdtrc(self.df, max(self.scaled, 0))) if self.df else np.nan


def chi_square_indices(
    model: ChiSquare, baseline: ChiSquare, n: int, groups: int, *, scaled: bool
) -> dict[str, float]:
    """The tests, the incremental indices and the RMSEA; with `scaled`, their `.scaled` forms too.

    `n` is what the discrepancy was multiplied by.
    """
    raw = ChiSquare(model.chisq, model.df), ChiSquare(baseline.chisq, baseline.df)
    found = _family(*raw, n, groups)
    found |= {"rmsea.ci.level": _LEVEL, "rmsea.close.h0": _CLOSE, "rmsea.notclose.h0": _NOT_CLOSE}
    for name, tail in (("cn_05", 0.05), ("cn_01", 0.01)):
        found[name] = _ratio(n * chdtri(model.df, tail), model.chisq) + 1
    found["mfi"] = np.exp(-(model.chisq - model.df) / (2 * n))
    if scaled:
        found |= _suffixed(_family(model, baseline, n, groups), ".scaled")
        found["chisq.scaling.factor"] = model.scaling
        found["baseline.chisq.scaling.factor"] = baseline.scaling
    return found


def robust_indices(model: ChiSquare, baseline: ChiSquare, n: int, groups: int) -> dict[str, float]:
    """The `.robust` indices, which estimate the population values under maximum likelihood.

    Each chi-square is set against its mean, scaling × df (Brosseau-Liard & Savalei, 2012; 2014).
    """
    excess, null = (one.chisq - one.mean for one in (model, baseline))
    tli = 1 - _ratio(excess * baseline.df, null * model.df) if model.df else 1.0
    found = {"cfi": _cfi(excess, null), "tli": tli, "nnfi": tli, "rni": 1 - _ratio(excess, null)}
    return _suffixed(found | _rmsea(model.scaled, model.df, n / groups / model.scaling), ".robust")


def corrected_rmsea(test: QuadraticTest, chisq: float, n: float, suffix: str) -> dict[str, float]:
    """The RMSEA of the share of `chisq` that the test of the residuals finds to be misfit.

    The likelihood ratio is too large in small samples, and so is an RMSEA that takes only its
    asymptotic mean off. This interval leaves out 0 just where the test rejects at 5%.
    """
    if not test.df:
        return _suffixed(_rmsea(0, 0, n), suffix)
    if not (test.trace > 0 and n > 0 and chisq >= 0):
        return _suffixed(_rmsea(np.nan, test.df, n), suffix)
    # The squared RMSEA for each unit by which the test's statistic passes its mean.
    rate = (chisq / test.statistic if min(chisq, test.statistic) > 1e-9 else 1) / (n * test.df)

    def limit(probability: float) -> float:
        if not test.below(0) > probability:
            return 0.0
        far = 4 * (test.statistic + 5 * test.trace)
        return brentq(lambda excess: np.nan_to_num(test.below(excess)) - probability, 0, far)

    ends = limit((1 + _LEVEL) / 2), limit((1 - _LEVEL) / 2)
    sizes = np.sqrt(rate * np.array([max(test.statistic - test.trace, 0), *ends]))
    close, not_close = (test.below(size**2 / rate) for size in (_CLOSE, _NOT_CLOSE))
    return _suffixed(dict(zip(_RMSEA, (*sizes, 1 - close, not_close), strict=True)), suffix)


def headline(indices: dict[str, float], name: str) -> float:
    """The form of an index to conclude from: `.corrected`, or else `.scaled`, or else plain."""
    return indices.get(f"{name}.corrected", indices.get(f"{name}.scaled", indices[name]))


def residual_indices(groups: Sequence[Moments], implied: Sequence[Implied]) -> dict[str, float]:
    """The root mean square residuals, in each of their standardisations, averaged by group size."""
    rows = []
    for sample, model in zip(groups, implied, strict=True):
        sd, model_sd = np.sqrt(sample.matrix.diagonal()), np.sqrt(model.matrix.diagonal())
        scale, p = np.outer(sd, sd), len(sd)
        raw = (sample.matrix - model.matrix)[pairs(p, 0)]
        standard, variances = raw / scale[pairs(p, 0)], 1 - (model_sd / sd) ** 2
        correlation = (sample.matrix / scale - model.matrix / np.outer(model_sd, model_sd))[
            pairs(p)
        ]
        gap = sample.vector - model.vector if len(model.vector) else model.vector
        # Thresholds are standardised already, and beside them every sd is 1.
        standard_gap = gap / sd if len(gap) == p else gap
        own_gap = sample.vector / sd - model.vector / model_sd if len(gap) == p else gap
        rows.append(
            {
                "rmr": _rms(raw, gap),
                "rmr_nomean": _rms(raw),
                "srmr_bentler": _rms(standard, standard_gap),
                "srmr_bentler_nomean": _rms(standard),
                "crmr": _rms(correlation, standard_gap),
                "crmr_nomean": _rms(correlation),
                "srmr_mplus": _rms(correlation, variances, own_gap),
                "srmr_mplus_nomean": _rms(correlation, variances),
            }
        )
    sizes = [group.n for group in groups]
    return {key: float(np.average([row[key] for row in rows], weights=sizes)) for key in rows[0]}


def without_tests(indices: dict[str, float]) -> dict[str, float]:
    """The indices, with NaN for every p-value and interval."""
    claims = ("pvalue", ".ci.lower", ".ci.upper")
    return {k: np.nan if any(part in k for part in claims) else v for k, v in indices.items()}


def goodness_indices(unexplained: float, moments: int, df: int) -> dict[str, float]:
    """Jöreskog and Sörbom's GFI, from the weighted share of the moments that is left over."""
    gfi = 1 - unexplained
    agfi = 1 - moments / df * unexplained if df else 1.0
    # lavaan 0.7 calls these `_lisrel`, and gives `gfi` a new meaning.
    found = {"gfi": gfi, "agfi": agfi}
    return found | _suffixed(found, "_lisrel") | {"pgfi": df / moments * gfi}


def _family(model: ChiSquare, baseline: ChiSquare, n: int, groups: int) -> dict[str, float]:
    df, null_df, clustered = model.df, baseline.df, model.design_effect != 1
    x, null = df + model.excess, null_df + baseline.excess
    tli = 1 - _ratio((x - df) * null_df, (null - null_df) * df) if df else 1.0
    nfi = 1 - _ratio(x, null)
    # A mean-adjusted statistic's RMSEA sets the plain chi-square against its mean.
    against, mean = (model.scaled, df) if model.shift or clustered else (model.chisq, model.mean)
    return {
        "chisq": model.scaled,
        "df": df,
        "pvalue": model.p,
        "baseline.chisq": baseline.scaled,
        "baseline.df": null_df,
        "baseline.pvalue": baseline.p,
        "cfi": _cfi(x - df, null - null_df),
        "tli": tli,
        "nnfi": tli,
        "rfi": 1 - _ratio(x * null_df, null * df) if df else 1.0,
        "nfi": nfi,
        "pnfi": _ratio(df, null_df) * nfi,
        "ifi": _ratio(null - x, null - df),
        "rni": 1 - _ratio(x - df, null - null_df),
        **_rmsea(against, mean, n / groups / model.design_effect),
    }


def _cfi(excess: float, null: float) -> float:
    if np.isnan(excess + null):
        return np.nan
    return 1 - excess / max(excess, null) if excess > 0 else 1.0


def _rmsea(chisq: float, df: float, n: float) -> dict[str, float]:
    """Steiger's RMSEA, its interval and its two tests, by the noncentral chi-square."""
    if np.isnan(chisq + df + n):
        return dict.fromkeys(_RMSEA, np.nan)
    if df == 0:
        return dict(zip(_RMSEA, (0.0, 0.0, 0.0, np.nan, np.nan), strict=True))
    chisq = max(chisq, 0.0)

    def limit(probability: float) -> float:
        if not chndtr(chisq, df, 0) > probability:
            return 0.0
        far = chisq + 10 * np.sqrt(chisq) + 20
        return brentq(lambda ncp: chndtr(chisq, df, ncp) - probability, 0, far)

    sizes = np.array([max(chisq - df, 0), limit((1 + _LEVEL) / 2), limit((1 - _LEVEL) / 2)])
    close, not_close = chndtr(chisq, df, n * df * np.square([_CLOSE, _NOT_CLOSE]))
    return dict(zip(_RMSEA, (*np.sqrt(sizes / (n * df)), 1 - close, not_close), strict=True))


def _rms(*parts: Floats) -> float:
    return float(np.sqrt(np.mean(np.concatenate(parts) ** 2)))


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else np.nan


def _suffixed(indices: dict[str, float], suffix: str) -> dict[str, float]:
    return {name + suffix: value for name, value in indices.items()}
