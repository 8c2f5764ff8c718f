"""`fidelity`: its intervals and its tests of equivalence, against 500 humans."""

from functools import cache, partial

import numpy as np
import polars as pl
from scipy import optimize, stats

import panelist
from benchmarks.error_rate_checks.check import COVERAGE, TYPE_I, Check, at_most, covers, power
from benchmarks.error_rate_checks.designs import (
    item_scores,
    layout,
    mean_total,
    persona_values,
    scale,
    survey,
)

HUMANS, CROWD = 500, 1_000_000
INTERVALS = {
    "coverage of the difference in means": "mean_difference",
    "coverage of the difference in SDs": "standardized_difference",
    "coverage of the variance ratio": "variance_ratio",
    "coverage of the distance": "wasserstein",
}


def totals(rng, people, mean=0.0, shape="symmetric", sd=0.8):
    return item_scores(rng, rng.normal(mean, sd, people), shape=shape).sum(axis=1)


def compared(rows, scores, humans):
    """The humans come as totals alone, which leaves out the slow measures of structure."""
    human = pl.DataFrame(dict.fromkeys(scale().subscales, humans))
    return panelist.fidelity(survey(rows, scores), human=human, instrument=scale())[0].measures


@cache
def truths(mean, shape):
    rng = np.random.default_rng(0)
    ours, theirs = totals(rng, CROWD, mean, shape), totals(rng, CROWD)
    gap = ours.mean() - theirs.mean()
    distance = stats.wasserstein_distance(ours, theirs)
    return gap, gap / theirs.std(), ours.var() / theirs.var(), distance


def intervals(rows, shape, rng):
    scores = item_scores(rng, 0.3 + persona_values(rng, rows, 0.8), shape=shape)
    found = compared(rows, scores, totals(rng, HUMANS))
    each = zip(INTERVALS.items(), truths(0.3, shape), strict=True)
    return {label: covers(found[name].interval, true) for (label, name), true in each}


@cache
def at_margin():
    """The mean trait that puts the mean total 0.2 human SDs above theirs."""
    gap = 0.2 * totals(np.random.default_rng(0), CROWD).std()
    return optimize.brentq(lambda mean: mean_total(mean, 0.8) - mean_total(0, 0.8) - gap, 0, 1)


def equivalence(rows, apart, rng):
    scores = item_scores(rng, (at_margin() if apart else 0) + persona_values(rng, rows, 0.8))
    humans = totals(rng, HUMANS)
    found = compared(rows, scores, humans)
    like = found["standardized_difference"].like_humans
    ends = stats.ttest_ind(scores.sum(axis=1), humans, equal_var=False).confidence_interval(0.9)
    return {
        "mean called like": like is True,
        "mean called unlike": like is False,
        "distribution called like": found["wasserstein"].like_humans is True,
        "power": (like is True, np.abs(ends).max() < 0.2 * humans.std(ddof=1)),
    }


COVERED = dict.fromkeys(INTERVALS, COVERAGE)
AT_MARGIN = dict.fromkeys(("mean called like", "mean called unlike"), TYPE_I)
AT_MARGIN["distribution called like"] = at_most(0.065)

CHECKS = [
    *(
        Check("fidelity", design, partial(intervals, rows, shape), COVERED, 600)
        for design, rows, shape in [
            ("30 personas", layout(30), "symmetric"),
            ("40 personas, floored", layout(40), "floored"),
            ("100 personas, 4 cells, skewed", layout(100, within={"cell": 4}), "skewed"),
        ]
    ),
    Check(
        "fidelity", "8 personas × 15", partial(intervals, layout(8, 15), "symmetric"), COVERED, 5, 1
    ),
    Check(
        "fidelity",
        "300 personas × 2, mean at the margin",
        partial(equivalence, layout(300, 2), True),
        AT_MARGIN,
        600,
        3,
    ),
    Check(
        "fidelity",
        "300 personas like the humans",
        partial(equivalence, layout(300), False),
        {"power": power("Welch's two one-sided tests")},
        200,
    ),
]
