"""How many factors the eigenvalues of a correlation matrix support."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats
from panelist.stats.correlation.matrix import shuffler
from panelist.stats.parallel import parallel_map, random_stream


@dataclass(frozen=True)
class Retention:
    """A reference value for each eigenvalue, and how many leading eigenvalues exceed theirs."""

    reference: Floats
    n_factors: int


def eigenvalues(matrix: Floats) -> Floats:
    """The eigenvalues of a symmetric matrix, largest first."""
    return np.linalg.eigvalsh(matrix)[::-1].astype(float)


def empirical_kaiser(values: ArrayLike, n: int) -> Retention:
    """The empirical Kaiser criterion (Braeken & van Assen, 2017) for eigenvalues, largest first.

    Reference j is the Marchenko-Pastur limit (1 + sqrt(p / n))², times the mean variance that the
    earlier references leave, and at least 1. In R, `EFA.dimensions::EMPKC`.
    """
    observed = np.asarray(values, dtype=float)
    p = len(observed)
    limit, reference = (1 + np.sqrt(p / n)) ** 2, np.zeros(p)
    for j in range(p):
        reference[j] = max(1.0, limit * (p - reference.sum()) / (p - j))
    return _retain(observed, reference)


def parallel_analysis(
    values: Floats, scores: Floats, ordinal: ArrayLike, *, draws: int = 100, seed: int = 0
) -> Retention:
    """Horn's parallel analysis against the 95th percentile, by permutation (Buja & Eyuboglu, 1992).

    Each item's answers are shuffled among those who gave one, so that the null matrices keep the
    skew and the gaps that make polychoric correlations noisy. In R, `psych::fa.parallel`.
    """
    if draws < 1:
        raise EstimationError("Parallel analysis needs at least one draw.")
    draw = shuffler(scores, ordinal)
    null = parallel_map(lambda k: eigenvalues(draw(random_stream(seed, k))), draws, "shuffles")
    return _retain(values, np.quantile(null, 0.95, axis=0))


def _retain(values: Floats, reference: Floats) -> Retention:
    return Retention(reference, int(np.cumprod(values > reference).sum()))
