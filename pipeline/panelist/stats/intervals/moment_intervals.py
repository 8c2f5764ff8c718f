"""95% jackknife intervals for a mean and a correlation, leaving out one cluster at a time."""

import numpy as np
from scipy.special import stdtrit

from panelist.stats.arrays import Floats, Ints
from panelist.stats.inference.clusters import cluster_sums, jackknife_error

_NEARLY_ONE = 1 - 1e-12


def mean_interval(values: Floats, clusters: Ints) -> tuple[float, float]:
    """With equal clusters of normal values, it is the t interval of the clusters' means."""
    low, high = _ends(_means(values[:, None], clusters)[0])
    return float(low), float(high)


def correlation_interval(x: Floats, y: Floats, clusters: Ints) -> tuple[float, float] | None:
    """On Fisher's z. There is none where all the variance of x or y is one cluster's."""
    x, y = (x - x.mean()) / x.std(), (y - y.mean()) / y.std()
    mean_x, mean_y, xx, yy, xy = _means(np.column_stack([x, y, x * x, y * y, x * y]), clusters)
    of_x, of_y = xx - mean_x**2, yy - mean_y**2
    if min(of_x.min(), of_y.min()) < 1e-9:
        return None
    r = (xy - mean_x * mean_y) / np.sqrt(of_x * of_y)
    low, high = np.tanh(_ends(np.arctanh(np.clip(r, -_NEARLY_ONE, _NEARLY_ONE))))
    return float(low), float(high)


def _means(columns: Floats, clusters: Ints) -> Floats:
    """For each column, the mean of all rows, and then the means without each cluster."""
    sums = cluster_sums(np.column_stack([np.ones(len(columns)), columns]), clusters)
    total = sums.sum(axis=0)
    count, *others = np.vstack([total, total - sums]).T
    return np.array(others) / count


def _ends(estimates: Floats) -> Floats:
    error, df = jackknife_error(estimates[1:])
    return estimates[0] + stdtrit(df, 0.975) * error * np.array([-1, 1])
