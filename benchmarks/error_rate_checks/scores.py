"""`correlations` and `generalizability`."""

from functools import cache

import numpy as np

import panelist
from benchmarks.error_rate_checks.check import COVERAGE, TYPE_I, Check, covers
from benchmarks.error_rate_checks.designs import (
    item_scores,
    layout,
    mean_total,
    persona_values,
    scale,
    survey,
)

TWO = scale(8, 2)


def answers(rng, rows, shape):
    """Two subscales whose traits correlate at .5 between personas, and not within them."""
    own = persona_values(rng, rows, 0.5, columns=3)
    traits = own[:, :2] + own[:, 2:] + rng.normal(0, 0.3, (rows.height, 2))
    return item_scores(rng, np.repeat(traits, 4, axis=1), shape=shape)


@cache
def true_r(shape):
    scores = answers(np.random.default_rng(0), layout(500_000), shape)
    return np.corrcoef(scores[:, :4].sum(axis=1), scores[:, 4:].sum(axis=1))[0, 1]


def correlations(personas, repeats, shape="symmetric", test_runs=0):
    rows, people = layout(personas, repeats), layout(150)

    def run(rng):
        ours = survey(rows, answers(rng, rows, shape))
        humans = survey(people, answers(rng, people, shape))
        (result,) = panelist.correlations(ours, instrument=TWO, human=humans)
        own = result.low[0, 1], result.high[0, 1]
        gap = result.human.difference_low[0, 1], result.human.difference_high[0, 1]
        return {
            "coverage": None if np.isnan(own[0]) else covers(own, true_r(shape)),
            DIFFERENCE: None if np.isnan(gap[0]) else not covers(gap, 0),
        }

    name = f"{personas} personas × {repeats}" + (f", {shape}" if shape != "symmetric" else "")
    targets = {"coverage": COVERAGE, DIFFERENCE: TYPE_I}
    return Check("correlations", name, run, targets, test_runs=test_runs)


def decision(shape):
    """A pilot plans a study, whose mean should then be within the margin of the truth."""

    def study(rng, rows):
        trait = persona_values(rng, rows, 0.6) + rng.normal(0, 0.4, rows.height)
        return item_scores(rng, trait, shape=shape)

    pilot, truth = layout(60, 3), mean_total(0, np.hypot(0.6, 0.4), shape=shape)

    def run(rng):
        source = survey(pilot, study(rng, pilot))
        (result,) = panelist.generalizability(source, instrument=scale(), precision=0.5)
        plan = result.decision[1]
        mean = study(rng, layout(plan.personas, plan.repeats)).sum(axis=1).mean()
        return {"plan reaches its margin": abs(mean - truth) <= plan.margin}

    name = "a pilot of 60 personas × 3" + (f", {shape}" if shape != "symmetric" else "")
    return Check("generalizability", name, run, {"plan reaches its margin": COVERAGE})


DIFFERENCE = "type I error against 150 humans"
CHECKS = [
    correlations(20, 10),
    correlations(200, 1),
    correlations(100, 3, "floored"),
    decision("symmetric"),
    decision("floored"),
]
