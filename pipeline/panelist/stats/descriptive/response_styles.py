"""Ways of answering that have little to do with what the items say.

Each function takes scores as answered (respondents × items, NaN for missing).
"""

import numpy as np
from scipy.special import gammaln

from panelist.stats.arrays import Floats, Ints, Mask


def _share(hits: Mask, scores: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return hits.sum(axis=1) / (~np.isnan(scores)).sum(axis=1)


def acquiescence(scores: Floats, low: Floats, high: Floats, reverse: Mask) -> Floats:
    """Each respondent's share of answers above the middle of the scale.

    Where there are both, forward and reversed items weigh half each, so that the trait cancels.
    """
    above = scores > (low + high) / 2
    halves = [_share(above[:, key], scores[:, key]) for key in (reverse, ~reverse) if key.any()]
    return np.mean(halves, axis=0)


def extreme(scores: Floats, low: Floats, high: Floats) -> Floats:
    """Each respondent's share of answers at either end of the scale."""
    return _share((scores == low) | (scores == high), scores)


def straight_line(scores: Floats) -> Floats:
    """1 for the same answer to every item, else 0; NaN for a respondent who missed an item."""
    return np.where(np.isnan(scores).any(axis=1), np.nan, np.ptp(scores, axis=1) == 0)


def patterns(scores: Floats) -> Ints:
    """A label for each complete row, the same for rows that are identical."""
    complete = scores[~np.isnan(scores).any(axis=1)] + 0.0  # The sum turns -0.0 into 0.0.
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault(row.tobytes(), len(seen)) for row in complete], np.int64)


def duplicate_share(labels: Ints, size: int) -> float:
    """The expected share who have a duplicate among `size` respondents drawn from these.

    Duplicates grow more common with the sample, so two samples compare only at one size. One of c
    identical respondents out of N is alone with chance C(N − c, size − 1) / C(N − 1, size − 1).
    """
    total, counts = len(labels), np.bincount(labels)
    counts = counts[counts > 1]
    others = total - counts
    spare = others - (size - 1)
    log = gammaln(others + 1) - gammaln(np.maximum(spare, 0) + 1)
    log -= gammaln(total) - gammaln(total - size + 1)
    alone = np.exp(np.where(spare >= 0, log, -np.inf))
    return float(counts @ (1 - alone) / total)
