"""How uncertain a reliability is: intervals for the coefficients, and tests of equal alphas.

Scores are respondents × items. The jackknife works on log(1 - reliability), which is nearly normal
where the reliability is not (Bonett, 2002).
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtr, stdtr, stdtrit

from panelist.errors import EstimationError, listed
from panelist.progress import counted
from panelist.stats.arrays import Floats, Ints
from panelist.stats.correlation.matrix import constant_columns
from panelist.stats.factor.reliability import alpha
from panelist.stats.inference.clusters import cluster_sums, jackknife_error

# Past this share of failed replicates, the rest no longer stand for the sampling distribution.
MOST_FAILURES = 0.25


@dataclass(frozen=True)
class ReliabilityIntervals:
    """95% intervals by name, and how many of the `replicates` gave no value for each."""

    intervals: dict[str, tuple[float, float]]
    failures: dict[str, int]
    replicates: int

    def warnings(self) -> list[str]:
        by_count: dict[tuple[int, bool], list[str]] = {}
        for name, count in self.failures.items():
            by_count.setdefault((count, name in self.intervals), []).append(name)
        return [
            f"{count} of {self.replicates} replicates gave no {listed(names)}"
            + ("." if given else ", too many for an interval.")
            for (count, given), names in by_count.items()
            if count
        ]


def reliability_intervals(
    statistic: Callable[[Ints], Mapping[str, float]],
    clusters: Ints,
    *,
    replicates: int = 1000,
    seed: int = 0,
) -> ReliabilityIntervals:
    """Jackknife intervals for `statistic`, which takes row numbers and gives reliabilities by name.

    Each replicate leaves out one of the `clusters` (a label a row) or, where those outnumber the
    `replicates`, a random share of them (Kott, 2001). One that raises `EstimationError` or leaves
    a name out is counted as a failure. For example:

        reliability_intervals(lambda rows: coefficients(scores[rows]).values, personas)
    """
    rows = np.arange(len(clusters))
    return intervals_leaving_out(
        lambda out: statistic(np.delete(rows, out)), clusters, replicates=replicates, seed=seed
    )


def intervals_leaving_out(
    without: Callable[[Ints], Mapping[str, float]], clusters: Ints, *, replicates: int, seed: int
) -> ReliabilityIntervals:
    """`reliability_intervals` for a statistic that takes the numbers of the rows left out."""
    used, labels = np.unique(clusters, return_inverse=True)
    count = min(len(used), max(replicates, 2))
    labels = np.random.default_rng(seed).permutation(len(used))[labels] % count
    whole = {name: v for name, v in without(np.arange(0)).items() if v < 1}
    left_out = np.full((count, len(whole)), np.nan)
    parts = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    for label in counted(range(count), "replicates", count):
        with suppress(EstimationError):
            values = without(parts[label])
            left_out[label] = [values.get(name, np.nan) for name in whole]
    intervals, failures = {}, {}
    for (name, value), series in zip(whole.items(), left_out.T, strict=True):
        usable = series[series < 1]
        failures[name] = count - len(usable)
        if failures[name] <= MOST_FAILURES * count:
            se, df = jackknife_error(np.log1p(-usable))
            reach = stdtrit(df, 0.975) * se * np.sqrt((count - 1) / (len(usable) - 1))
            low, high = 1 - (1 - value) * np.exp([reach, -reach])
            intervals[name] = float(low), float(high)
    return ReliabilityIntervals(intervals, failures, count)


def jackknife_alpha_test(first: Floats, one: Ints, second: Floats, two: Ints) -> float:
    """The two-sided p of equal alphas in two sets of complete rows, with these cluster labels.

    It is a t test of log((1 - α₁) / (1 - α₂)), the ratio in Feldt's test, with the jackknife's
    error. So it holds for skewed answers, and whether the two share all clusters, some or none.
    """
    used, labels = np.unique(np.r_[one, two], return_inverse=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = _log_errors(first, labels[: len(one)], len(used))
        logs = logs - _log_errors(second, labels[len(one) :], len(used))
    if not np.isfinite(logs).all():
        raise EstimationError("An alpha rests on one respondent alone, or is 1.")
    se, df = jackknife_error(logs[1:])
    if se < 1e-10:
        raise EstimationError("The two sets of answers are the same.")
    return float(2 * stdtr(df, -abs(logs[0]) / se))


def _log_errors(scores: Floats, labels: Ints, count: int) -> Floats:
    """log(1 - alpha) of all rows, and then without each cluster in turn."""
    items = _varying(scores)
    k, values = items.shape[1], np.c_[items, items.sum(axis=1)]
    values -= values.mean(axis=0)
    sums = cluster_sums(np.c_[np.ones(len(values)), values, values**2], labels, count)
    rest = sums.sum(axis=0) - np.r_[np.zeros_like(sums[:1]), sums]
    squares = rest[:, k + 2 :] - rest[:, 1 : k + 2] ** 2 / rest[:, :1]
    return np.log((k * squares[:, :k].sum(axis=1) / squares[:, k] - 1) / (k - 1))


def _varying(scores: Floats) -> Floats:
    return scores[:, ~constant_columns(scores)]


@dataclass(frozen=True)
class Feldt:
    """A two-sided test that two alphas are equal: F for independent samples, t for paired.

    The paired test takes the items' error variances as known, and so rejects too often where
    short forms correlate highly. `p_corrected` allows for their sampling variance.
    """

    statistic: float
    df: tuple[int, ...]
    p: float
    paired: bool
    p_corrected: float | None = None


def feldt_test(first: float, n_first: int, second: float, n_second: int) -> Feldt:
    """Feldt's (1969) test for independent samples: (1 - α₁) / (1 - α₂) ~ F(n₂ - 1, n₁ - 1)."""
    _require_error(first, second, min(n_first, n_second))
    ratio, df = (1 - first) / (1 - second), (n_second - 1, n_first - 1)
    tail = min(fdtr(*df, ratio), fdtr(*df[::-1], 1 / ratio))
    return Feldt(ratio, df, float(2 * tail), paired=False)


def feldt_paired(first: Floats, second: Floats) -> Feldt:
    """Feldt's (1980) test for two forms' scores with the same respondents in the same rows.

    t = (α₁ - α₂) sqrt(n - 2) / sqrt(4 (1 - α₁)(1 - α₂)(1 - r²)), where r correlates the totals.
    In R, `cocron::cocron.two.coefficients(dep = TRUE)`.
    """
    both = ~np.isnan(first).any(axis=1) & ~np.isnan(second).any(axis=1)
    first, second, n = first[both], second[both], int(both.sum())
    one, two = alpha(first), alpha(second)
    _require_error(one, two, n)
    apart = 1 - np.corrcoef(first.sum(axis=1), second.sum(axis=1))[0, 1] ** 2
    if apart < 1e-12:
        raise EstimationError("Feldt's paired test does not exist: the totals correlate perfectly.")
    t = (one - two) * np.sqrt((n - 2) / (4 * (1 - one) * (1 - two) * apart))
    # n var(log W) is 4 (1 - r²) from the totals, and 2 / (k - 1) from each form's error.
    errors = sum(2 / (_varying(form).shape[1] - 1) for form in (first, second))
    p, corrected = 2 * stdtr(n - 2, -abs(t) * np.sqrt([1, apart / (apart + errors / 4)]))
    return Feldt(float(t), (n - 2,), float(p), paired=True, p_corrected=float(corrected))


def _require_error(first: float, second: float, n: int) -> None:
    if n < 3 or max(first, second) > 1 - 1e-12:
        raise EstimationError("Feldt's test needs 3 respondents a form, and alphas below 1.")
