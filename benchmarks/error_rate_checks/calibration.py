"""`calibrate` and `twins`."""

from functools import cache

import numpy as np
import polars as pl

import panelist
from benchmarks.error_rate_checks.check import COVERAGE, Check, Target, at_least, at_most, covers

SHARES = Target(0.92, 0.98, "92 to 98%")
PERSONAS = 300


@cache
def questionnaire(count):
    """Ratings and choices with two to seven options, and no wording."""
    items = [
        {"id": f"q{at}", "type": "choice" if at % 3 == 2 else "rating", "options": options}
        for at in range(count)
        for options in [{code: f"Answer {at}.{code}" for code in range(1, 3 + at % 6)}]
    ]
    return panelist.Instrument(name="poll", items=items)


def poll(rng, count, known, personas):
    """The personas' answers, the `known` first questions' results, and each question's true shares.

    `personas` are "right", "biased" (too unanimous, and drawn to the first options) or "unrelated".
    """
    answers, truth = {"id": np.arange(PERSONAS)}, {}
    for item in questionnaire(count).items:
        size = len(item.options)
        truth[item.id] = theirs = rng.dirichlet(np.full(size, 2.0))
        if personas == "biased":
            theirs = truth[item.id] ** 2.5 * np.exp(rng.normal(-np.linspace(0, 2, size), 0.5))
        elif personas == "unrelated":
            theirs = rng.dirichlet(np.full(size, 0.7))
        answers[item.id] = 1 + rng.choice(size, PERSONAS, p=theirs / theirs.sum())
    rows = [
        (item, code, share)
        for item in list(truth)[:known]
        for code, share in enumerate(truth[item], 1)
    ]
    return pl.DataFrame(answers), pl.DataFrame(rows, ["item", "code", "share"], orient="row"), truth


def calibrate(known, personas, runs):
    def run(rng):
        answers, published, truth = poll(rng, known + 6, known, personas)
        (result,) = panelist.calibrate(
            answers, instrument=questionnaire(known + 6), published=published
        )
        inside = [
            covers(ends, share)
            for item, one in result.items.items()
            for *ends, share in zip(one.low, one.high, truth[item], strict=True)
        ]
        raw, calibrated = (
            sum(np.abs(getattr(one, key) - truth[item]).sum() for item, one in result.items.items())
            for key in ("raw", "calibrated")
        )
        return {
            "coverage": np.mean(inside),
            "made worse": calibrated > raw,
            "made better": calibrated < raw,
            "personas said to add something": any(one.gain_low > 0 for one in result.used),
        }

    targets = {"coverage": SHARES} | {
        "right": {"made worse": at_most(0.05)},
        "biased": {"made better": at_least(0.9)} if known > 20 else {},
        "unrelated": {"personas said to add something": at_most(0.05)},
    }[personas]
    return Check("calibrate", f"{known} questions known, personas {personas}", run, targets, runs)


CUTS, RHO = (-0.3, 0.6, 1.3), 0.5


def paired(rng, people, items=1):
    """Skewed answers of people and of twins, whose latent views correlate by `RHO`."""
    views, own = rng.normal(size=(2, people, items))
    return np.digitize(views, CUTS), np.digitize(RHO * views + (1 - RHO**2) ** 0.5 * own, CUTS)


@cache
def population():
    humans, twins = (side[:, 0] for side in paired(np.random.default_rng(0), 2_000_000))
    return np.corrcoef(humans, twins)[0, 1], np.mean(humans == twins) - np.mean(humans == 0)


def twins(people):
    def run(rng):
        ids = {"id": np.arange(people)}
        humans, model = (
            pl.DataFrame(s, ["q1", "q2"]).with_columns(**ids) for s in paired(rng, people, 2)
        )
        group = pl.Series(np.where(np.arange(people) < people / 4, "few", "many"))
        found = panelist.twins(model.with_columns(group=group), human=humans)
        return {
            "coverage of r": covers(found[0].r_interval, population()[0]),
            "coverage of the gain over the majority": covers(
                found[0].gain_interval, population()[1]
            ),
            "any gap between subgroups": any(one.clear_gaps for one in found),
        }

    targets = {
        "coverage of r": COVERAGE,
        "coverage of the gain over the majority": COVERAGE,
        "any gap between subgroups": at_most(0.065),
    }
    return Check("twins", f"{people} people, skewed", run, targets, runs=400)


CHECKS = [
    calibrate(6, "biased", 100),
    calibrate(40, "biased", 50),
    calibrate(12, "right", 80),
    calibrate(12, "unrelated", 150),
    twins(100),
]
