"""A 95% interval for the robust CFI of one group's complete rows, under MLR."""

import numpy as np
from scipy.special import chndtr, chndtrinc, ndtri

from panelist.stats.arrays import Floats, Ints
from panelist.stats.factor.confirmatory.fit import CfaFit
from panelist.stats.intervals.moment_intervals import mean_interval


def cfi_interval(fit: CfaFit, scores: Floats, clusters: Ints) -> tuple[float, float]:
    """The CFI at the limits of the chi-square's noncentrality. `scores` has the fit's items.

    The chi-square is taken for a multiple of a noncentral one. Its mean by chance is the robust
    correction's. The multiple comes from the clusters' influence on the CFI, since misfit that is
    each persona's own does not average out over its rows: a row z moves the discrepancy by
    z'(Σ⁻¹ - S⁻¹)z. A chi-square under its mean by chance counts as that mean. Noise fits any model,
    and gets (0, 1).
    """
    indices = fit.indices
    chance = indices["chisq.scaling.factor"] * indices["df"]
    null = indices["baseline.chisq.scaling.factor"] * indices["baseline.df"]
    if (baseline := indices["baseline.chisq"] - null) <= 0:
        return 0.0, 1.0
    z = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    sample = z.T @ z / len(z)
    inverse, implied = np.linalg.inv([sample, sample - fit.estimates.residual_correlations])
    rates = implied - inverse - (1 - indices["cfi.robust"]) * (np.eye(len(sample)) - inverse)
    # The width of the interval of the mean influence allows for the few clusters that hold most.
    width = np.ptp(mean_interval(((z @ rates) * z).sum(axis=1), clusters))
    variance = (len(z) * width / (2 * ndtri(0.975))) ** 2
    chisq = max(indices["chisq"], chance)
    multiple = max(variance / (4 * chisq), indices["chisq.scaling.factor"])
    x, df = chisq / multiple, chance / multiple
    misfit = [chndtrinc(x, df, p) if chndtr(x, df, 0) > p else 0 for p in (0.025, 0.975)]
    low, high = np.clip(1 - multiple * np.array(misfit) / baseline, 0, 1)
    return float(low), float(high)
