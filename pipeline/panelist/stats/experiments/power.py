"""The power of t tests, and the samples and effects that reach it. In R, `power.t.test`."""

from math import ceil

from scipy.special import nctdtrinc, ndtri, stdtrit

MOST_PEOPLE = 10**9


def noncentrality(df: float, power: float = 0.8, alpha: float = 0.05) -> float:
    """The effect, in standard errors, that a two-sided test finds with the right sign so often."""
    return float(nctdtrinc(df, 1 - power, stdtrit(df, 1 - alpha / 2)))


def detectable(n: float, groups: int = 2, power: float = 0.8, alpha: float = 0.05) -> float:
    """The smallest effect in SDs that two groups of n can detect, or one of n differences."""
    return noncentrality(groups * (n - 1), power, alpha) * (groups / n) ** 0.5


def sample_size(d: float, groups: int = 2, power: float = 0.8, alpha: float = 0.05) -> int | None:
    """The smallest n in each of the groups that detects an effect of d SDs. None past a billion."""
    normal = groups * (ndtri(1 - alpha / 2) + ndtri(power)) ** 2
    if d * d * MOST_PEOPLE <= normal:
        return None
    n = max(2, ceil(normal / d**2))
    while n < 10**6 and detectable(n, groups, power, alpha) > abs(d):
        n += 1
    return n
