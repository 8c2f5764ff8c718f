"""The total entropy fit index."""

import math

import numpy as np
from scipy.special import entr

from panelist.stats.arrays import Floats, Ints, Mask


def tefi(correlation: Floats, membership: Ints) -> float:
    """How well a partition fits; lower is better (Golino et al., 2021). In R, `EGAnet::tefi`.

    For a block of m items, H = -Σ q log q over its entries q = |r| / m. With k dimensions,
    TEFI = mean(H_c) - H + (H - Σ H_c) √k. Unassigned items (0) are dropped; NaN if all are.
    """

    def entropy(members: Mask) -> float:
        return float(entr(np.abs(correlation[np.ix_(members, members)]) / members.sum()).sum())

    parts = [entropy(membership == label) for label in np.unique(membership[membership > 0])]
    if not parts:
        return math.nan
    whole = entropy(membership > 0)
    return sum(parts) / len(parts) - whole + (whole - sum(parts)) * math.sqrt(len(parts))
