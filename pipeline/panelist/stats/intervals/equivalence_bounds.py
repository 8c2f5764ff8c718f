"""One-sided 95% bounds for how two independent samples differ in shares and in correlations."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from panelist.stats.arrays import Floats, Ints
from panelist.stats.inference.clusters import cluster_sums, effective_count, jackknife_error

Ends = tuple[float, float]
# The two samples' rows, and whose each row is.
Sides = tuple[Floats, Floats]
Personas = tuple[Ints, Ints]


def share_bounds(
    sides: Sides,
    personas: Personas,
    weights: Sequence[Floats | None] = (None, None),
    *,
    binary: bool,
) -> Ends:
    """For the difference of two mean shares, each with its rows' personas: Welch's t.

    A `binary` side gains a persona with 0 and one with 1 (Agresti & Caffo, 2000), or a sample
    without a case would look certain.
    """
    means, variances, dfs = [], [], []
    for shares, labels, given in zip(sides, personas, weights, strict=True):
        own = np.ones(len(shares)) if given is None else given
        sums = cluster_sums(np.column_stack([own * shares, own]), labels)
        if binary:
            sums = np.vstack([sums, sums[:, 1].mean() * np.array([[0, 1], [1, 1]])])
        total = sums.sum(axis=0)
        means.append(total[0] / total[1])
        variances.append(jackknife_error(np.divide(*(total - sums).T))[0] ** 2 + 1e-30)
        dfs.append(len(sums) - 1)
    df = sum(variances) ** 2 / (np.square(variances) / dfs).sum()
    gap, reach = means[0] - means[1], stdtrit(df, 0.95) * np.sqrt(sum(variances))
    return float(gap - reach), float(gap + reach)


def duplicate_bounds(gap: float, personas: Personas) -> Ends:
    """One of n personas moves a share of duplicates by 2/n at most, so its variance is under 2/n.

    That is the Efron-Stein inequality, and errs on the wide side.
    """
    reach = float(ndtri(0.95) * np.sqrt(sum(2 / effective_count(own) for own in personas)))
    return gap - reach, gap + reach


def rmsd_bounds(whole: Sides, left_out: Sides, columns: Sequence[int]) -> Ends | None:
    """For the root mean square difference of two sides' correlations among `columns`.

    `left_out` has each side's matrices without each share of its personas in turn. Sampling error
    adds to the mean square. Each side's jackknife takes that off, and gives its part of the
    standard error.
    """
    shares = len(left_out[0])
    i, j = np.array(columns, int)[np.array(np.triu_indices(len(columns), 1))]
    ours, theirs = whole[0][i, j], whole[1][i, j]
    gaps = np.vstack([ours - theirs, left_out[0][:, i, j] - theirs, ours - left_out[1][:, i, j]])
    # An item that never varies has correlations unlike any human's, and none to compare.
    if not gaps.size or np.isnan(gaps).any():
        return None
    squares = np.mean(gaps**2, axis=1)
    sides = squares[1:].reshape(2, shares)
    unbiased = squares[0] - (shares - 1) * (sides.mean(axis=1) - squares[0]).sum()
    reach = stdtrit(shares - 1, 0.95) * np.sqrt((shares - 1) * sides.var(axis=1).sum())
    low, high = np.sqrt(np.maximum([unbiased - reach, unbiased + reach], 0))
    return float(low), float(high)
