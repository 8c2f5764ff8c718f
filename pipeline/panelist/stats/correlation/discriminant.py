"""Whether two scales measure different things."""

import numpy as np

from panelist.stats.arrays import Floats


def htmt(matrix: Floats, first: list[int], second: list[int], *, geometric: bool = False) -> float:
    """The mean |r| between two scales' items, over √ of the product of those within each.

    The heterotrait-monotrait ratio (Henseler et al., 2015). With geometric means it is HTMT2
    (Roemer et al., 2021). In R, `semTools::htmt(htmt2 = geometric)`. `matrix` has the items'
    correlations, and NaN for those that do not vary.
    """

    def mean(values: Floats) -> float:
        if not len(values := np.abs(values[~np.isnan(values)])):
            return np.nan
        return float(np.exp(np.log(values).mean()) if geometric else values.mean())

    with np.errstate(all="ignore"):
        within = [
            mean(matrix[np.ix_(own, own)][np.triu_indices(len(own), 1)]) for own in (first, second)
        ]
        return float(mean(matrix[np.ix_(first, second)].ravel()) / np.sqrt(np.prod(within)))


def difference_interval(first: Floats, second: Floats) -> Floats:
    """The ends for r₁ − r₂ of independent samples, from each one's r, low and high (Zou, 2007)."""
    (r1, low1, high1), (r2, low2, high2) = first, second
    return r1 - r2 + np.array([-np.hypot(r1 - low1, high2 - r2), np.hypot(high1 - r1, r2 - low2)])
