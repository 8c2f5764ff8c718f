"""How many factors the eigenvalues of a correlation matrix support."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats
from panelist.stats.correlation.matrix import shuffler
from panelist.stats.parallel import parallel_map, random_stream

KAISER = ("observed", "reference")


@dataclass(frozen=True)
class Retention:
    """A reference value for each eigenvalue, and how many leading eigenvalues exceed theirs."""

    reference: Floats
    n_factors: int


def eigenvalues(matrix: Floats) -> Floats:
    """The eigenvalues of a symmetric matrix, largest first."""
    return np.linalg.eigvalsh(matrix)[::-1].astype(float)


def empirical_kaiser(values: ArrayLike, n: ArrayLike, *, subtract: str = "observed") -> Retention:
    """The empirical Kaiser criterion (Braeken & van Assen, 2017) for eigenvalues, largest first.

    Reference j is the Marchenko-Pastur limit (1 + sqrt(p / n))², times the mean variance that the
    earlier eigenvalues leave, and at least 1. `n` may have a value for each. With `subtract` as
    "reference" the earlier references are taken off instead, as in Table 2 of Angelelli et al.
    (2025); that misses correlated factors behind a strong first one.
    """
    observed = np.asarray(values, dtype=float)
    p = len(observed)
    reference = np.ones(p) * (1 + np.sqrt(p / np.asarray(n))) ** 2
    earlier = observed if subtract == "observed" else reference
    for j in range(p):
        reference[j] = max(1.0, reference[j] * (p - earlier[:j].sum()) / (p - j))
    return _retain(observed, reference)


def parallel_analysis(
    values: Floats,
    scores: Floats,
    ordinal: ArrayLike,
    *,
    draws: int = 100,
    seed: int = 0,
    design_effects: ArrayLike = 1,
) -> Retention:
    """Horn's parallel analysis against the 95th percentile, by permutation (Buja & Eyuboglu, 1992).

    Each item's answers are shuffled among those who gave one, so that the null matrices keep the
    skew and the gaps that make polychoric correlations noisy. In R, `psych::fa.parallel`.
    Shuffling also breaks up clusters, so the root of a reference is moved away from 1 as it would
    be with n / `design_effects` rows.
    """
    if draws < 1:
        raise EstimationError("Parallel analysis needs at least one draw.")
    draw = shuffler(scores, ordinal)
    null = parallel_map(lambda k: eigenvalues(draw(random_stream(seed, k))), draws, "shuffles")
    reference = np.quantile(null, 0.95, axis=0)
    wider = (1 + (np.sqrt(np.maximum(reference, 1)) - 1) * np.sqrt(design_effects)) ** 2
    return _retain(values, np.where(reference > 1, wider, reference))


def _retain(values: Floats, reference: Floats) -> Retention:
    return Retention(reference, int(np.cumprod(values > reference).sum()))
