"""Where the variance of a total comes from, in a design of personas, factors and repeats."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints

MOST_LEVELS = 2000


@dataclass(frozen=True)
class VarianceShares:
    """Shares of the variance, which sum to 1. One that the design cannot isolate is None.

    `remainder` is then what those make up together. `balanced` is false where the factors overlap
    enough for their order to matter.
    """

    factors: dict[str, float]
    persona: float | None
    interactions: float | None
    resampling: float | None
    remainder: float | None
    balanced: bool


def variance_shares(y: Floats, persona: Ints, factors: Mapping[str, Ints]) -> VarianceShares:
    """Kelley's (1935) ε² for each factor in turn, then the persona, then all their interactions.

    ε² = (SS − df × MSE) / SS_total takes off what a term would explain by chance; without that, a
    thousand identical personas asked twice would own half the variance. MSE is the variance among
    repeats, whose own share is MSE / var(y). A negative share counts as 0, and the rest are
    rescaled. In R, the sums of squares of `anova(lm(y ~ a + b + persona + cell))`.
    """
    if len(y) < 3 or np.ptp(y) == 0:
        raise EstimationError("There are no variance shares, as the totals do not vary.")
    y = y - y.mean()
    persona, *codes = (np.unique(x, return_inverse=True)[1] for x in (persona, *factors.values()))
    if sum(code.max() + 1 for code in codes) > MOST_LEVELS:
        raise EstimationError(f"Variance shares allow {MOST_LEVELS:,} factor levels in all.")
    cell = persona
    for code in codes:
        cell = np.unique(cell * (code.max() + 1) + code, return_inverse=True)[1]
    one = np.zeros(len(y), np.int64)
    fits = [_explained(y, one, codes[:k]) for k in range(len(codes) + 1)]
    fits += [_explained(y, persona, codes), _explained(y, cell, []), (float(y @ y), len(y))]
    squares, df = np.diff(np.array(fits), axis=0).T
    # The last term that has any degrees of freedom is the error: resampling, given repeats.
    error, k = int(np.flatnonzero(df)[-1]), len(codes)
    if error < k:
        raise EstimationError("There are no variance shares, as each condition has one answer.")
    mse = squares[error] / df[error]
    parts = squares - df * mse
    parts[error] = mse * (len(y) - 1)
    parts = np.where(parts > 1e-12 * (y @ y), parts, 0)
    shares = (parts / parts.sum()).tolist()
    repeated = error == k + 2
    return VarianceShares(
        factors=dict(zip(factors, shares, strict=False)),
        persona=shares[k] if error > k else None,
        interactions=shares[k + 1] if repeated else None,
        resampling=shares[k + 2] if repeated else None,
        remainder=None if repeated else shares[error],
        balanced=all(_are_crossed(a, b) for a, b in combinations(codes, 2)),
    )


def _dummies(codes: Ints) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def _explained(y: Floats, absorbed: Ints, codes: list[Ints]) -> tuple[float, int]:
    """An additive model's sum of squares and rank. `absorbed`, however wide, needs no solving."""
    sizes = np.bincount(absorbed)
    means = np.bincount(absorbed, y) / sizes
    squares, rank = float(sizes @ means**2), len(sizes)
    if not codes:
        return squares, rank
    x = sparse.hstack([_dummies(code) for code in codes])
    sums = x.T @ _dummies(absorbed)
    values, vectors = np.linalg.eigh((x.T @ x - sums @ (sums / sizes).T).toarray())
    kept = values > 1e-10 * len(y)
    along = vectors[:, kept].T @ (x.T @ (y - means[absorbed]))
    return squares + float((along**2 / values[kept]).sum()), rank + int(kept.sum())


def _are_crossed(a: Ints, b: Ints) -> bool:
    """Whether no contrast of one factor correlates above about .05 with one of the other."""
    table = (_dummies(a).T @ _dummies(b)).toarray()
    return bool((table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1 < 0.05**2)
