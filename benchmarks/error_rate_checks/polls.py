"""`topline`, and `fidelity` with weights: samples that have too few old people."""

from functools import cache

import numpy as np
import polars as pl
from scipy.special import expit, ndtr

import panelist
from benchmarks.error_rate_checks.check import COVERAGE, Check, at_least, covers
from benchmarks.error_rate_checks.designs import item_scores, mean_total, scale, table
from panelist.stats.survey.shares import SurveyDesign, weighted_shares

POPULATION, SAMPLED = np.array([0.3, 0.35, 0.35]), np.array([0.5, 0.35, 0.15])
LEAN, RARE = np.array([-0.8, 0, 1.0]), 3.4
SAFE = at_least(0.93)
YES_NO = panelist.Instrument(
    name="poll", options={0: "No", 1: "Yes"}, items=[{"id": f"Q{n}"} for n in (1, 2, 3)]
)


def personas(rng, count, regions=4):
    """Their ages, and their attributes, of which `w` makes up for the ages."""
    age = rng.choice(3, count, p=SAMPLED)
    # The first personas fill every level, as a study that has passed `plan` does.
    age[:3], region = range(3), np.r_[range(regions), rng.integers(regions, size=count - regions)]
    columns = {"persona_id": range(count), "age": age, "region": region}
    return age, pl.DataFrame(columns | {"w": (POPULATION / SAMPLED)[age]})


def toplines(design, count, repeats=1, *, regions=4, raked=True, trim=None, runs=400, test_runs=0):
    """Q1 divides the population. Q2 gets a yes from 2%, mostly old. Q3 is Q1 among the old."""
    targets = {
        "age": dict(enumerate(POPULATION)),
        "region": dict.fromkeys(range(regions), 1 / regions),
    }
    options = {"rake": targets, "trim": trim} if raked else {"weights": "w"}
    common, rare = (ndtr((LEAN - cut) / np.sqrt(2)) for cut in (0, RARE))

    def run(rng):
        age, people = personas(rng, count, regions)
        who = np.repeat(np.arange(count), repeats)
        lean = (LEAN[age] + rng.normal(size=count))[who, None] + rng.normal(size=(len(who), 2))
        scores = np.column_stack(
            [lean > [0, RARE], np.where(age[who] == 2, lean[:, 0] > 0, np.nan)]
        )
        answers = panelist.Survey(table(people[who], scores), shift=0)
        try:
            results = panelist.topline(answers, instrument=YES_NO, **options)
        except panelist.InputError:
            return dict.fromkeys(measures)
        truths = POPULATION @ common, POPULATION @ rare, common[2]
        found = zip(measures, results, truths, strict=True)
        return {name: covers((one.low[1], one.high[1]), truth) for name, one, truth in found}

    measures = {
        "coverage": COVERAGE,
        "coverage of a rare answer": SAFE,
        "coverage in a subgroup": SAFE,
    }
    return Check("topline", design, run, measures, runs, test_runs)


@cache
def mean_probability():
    return expit(np.random.default_rng(0).normal(-7, 3, 2_000_000)).mean()


def skewed_probabilities(rng):
    """Most personas give an option no chance, and a few give it a high one."""
    chances = expit(rng.normal(-7, 3, (100, 1)))
    found = weighted_shares(SurveyDesign(np.ones(100)), np.arange(100), chances, np.ones(100))
    return {"coverage": covers((found.low[0], found.high[0]), mean_probability())}


def weighted_fidelity(rng):
    age, people = personas(rng, 200)
    scores = item_scores(rng, LEAN[age] / 2 + rng.normal(0, 0.7, 200))
    humans = pl.DataFrame({"scale": item_scores(rng, rng.normal(0, 0.8, 500)).sum(axis=1)})
    answers = panelist.Survey(table(people, scores), shift=0)
    (result,) = panelist.fidelity(answers, human=humans, instrument=scale(), weights="w")
    gap = POPULATION @ [mean_total(lean / 2, 0.7) for lean in LEAN] - mean_total(0, 0.8)
    return {
        "coverage of the difference in means": covers(
            result.measures["mean_difference"].interval, gap
        )
    }


CHECKS = [
    toplines("400 personas, raked", 400, runs=800, test_runs=10),
    toplines("100 personas × 5, weighted", 100, 5, raked=False),
    toplines("300 personas, raked to 30 regions and trimmed", 300, regions=30, trim=3.5),
    Check(
        "topline",
        "100 personas, skewed probabilities",
        skewed_probabilities,
        {"coverage": SAFE},
        2000,
    ),
    Check(
        "fidelity",
        "200 personas, weighted",
        weighted_fidelity,
        {"coverage of the difference in means": COVERAGE},
        runs=150,
    ),
]
