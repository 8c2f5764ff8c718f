"""Rank tests between independent groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import chdtrc, ndtr

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class Contrast:
    """Two groups, by index. `z` and `delta` are positive where the first is the higher."""

    first: int
    second: int
    z: float
    p: float
    delta: float


@dataclass(frozen=True)
class KruskalWallis:
    H: float
    df: int
    p: float
    epsilon_squared: float
    eta_squared: float
    mean_ranks: Floats
    contrasts: tuple[Contrast, ...]


def midranks(y: Floats) -> Floats:
    """Ranks from 1, with ties at their mean rank, as R's `rank`."""
    values, ties = np.unique(y, return_counts=True)
    return _tied_ranks(ties)[np.searchsorted(values, y)]


def _tied_ranks(ties: Ints) -> Floats:
    return np.cumsum(ties) - (ties - 1) / 2


def kruskal_wallis(groups: Sequence[Floats]) -> KruskalWallis:
    """The tie-corrected test of Kruskal and Wallis (1952), as R's `kruskal.test`.

    With s² the variance of all N midranks, H = Σ nᵢ (R̄ᵢ − R̄)² / s², on k − 1 degrees of freedom.
    ε² = H / (N − 1) and η² = (H − k + 1) / (N − k), which is negative where H < k − 1.
    Each pair gets Dunn's (1964) z = (R̄ᵢ − R̄ⱼ) / √(s² (1/nᵢ + 1/nⱼ)), with its unadjusted two-sided
    p, and Cliff's (1993) δ = P(X > Y) − P(X < Y).
    """
    sizes = np.array([len(group) for group in groups])
    n, k = int(sizes.sum()), len(groups)
    if k < 2 or sizes.min() == 0 or n == k:
        raise EstimationError("A test needs two levels with totals, and more totals than levels.")
    values, ties = np.unique(np.concatenate(groups), return_counts=True)
    if len(values) == 1:
        raise EstimationError(f"Every total is {values[0]:g}, so there is nothing to rank.")
    ranks = _tied_ranks(ties)
    variance = ties @ (ranks - (n + 1) / 2) ** 2 / (n - 1)
    ordered = [np.sort(group) for group in groups]
    means = np.array([ranks[np.searchsorted(values, group)].mean() for group in ordered])
    h = float(sizes @ (means - (n + 1) / 2) ** 2 / variance)
    contrasts = []
    for i, j in combinations(range(k), 2):
        z = float((means[i] - means[j]) / np.sqrt(variance * (1 / sizes[i] + 1 / sizes[j])))
        below = np.searchsorted(ordered[j], ordered[i], "left")
        above = sizes[j] - np.searchsorted(ordered[j], ordered[i], "right")
        delta = float((below - above).mean() / sizes[j])
        contrasts.append(Contrast(i, j, z, float(2 * ndtr(-abs(z))), delta))
    return KruskalWallis(
        H=h,
        df=k - 1,
        p=float(chdtrc(k - 1, h)),
        epsilon_squared=h / (n - 1),
        eta_squared=(h - k + 1) / (n - k),
        mean_ranks=means,
        contrasts=tuple(contrasts),
    )
