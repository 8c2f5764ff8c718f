"""`effects` and `power`."""

from functools import partial

import numpy as np
import polars as pl
from scipy import stats

import panelist
from benchmarks.error_rate_checks.check import (
    COVERAGE,
    TYPE_I,
    Check,
    Target,
    at_most,
    covers,
    power,
    rejects,
)
from benchmarks.error_rate_checks.designs import item_scores, layout, level, persona_values
from panelist.stats.survey.raking import rake

Simulation = partial(Check, runs=500)
BOTH = {"type I error": TYPE_I, "coverage": COVERAGE}


def analysed(rows, y, factor, **options):
    (result,) = panelist.effects(rows.with_columns(y=y), outcome="y", factor=factor, **options)
    return result


def of_totals(rows, y):
    return analysed(rows, y, "arm", scale=(0, 21)).effects[0]


def holds(effect, truth):
    return covers((effect.low, effect.high), truth)


def totals(rng, rows, shape, reactions=0):
    return item_scores(rng, persona_values(rng, rows, 0.7) + reactions, shape=shape).sum(axis=1)


def two_arms(name, rows, shape="symmetric", targets=None, **runs):
    """Arm b has no effect on average, though each persona reacts to it in its own way."""
    sign = 2 * level(rows, "arm") - 1

    def run(rng):
        y = totals(rng, rows, shape, sign * persona_values(rng, rows, 0.3))
        return {"type I error": rejects(of_totals(rows, y).p)}

    return Simulation("effects", name, run, targets or {"type I error": TYPE_I}, **runs)


def between(rng):
    rows = layout(60, 5, between={"arm": 2})
    y = persona_values(rng, rows) + rng.normal(size=rows.height) + 0.6 * level(rows, "arm")
    (effect,), means = analysed(rows, y, "arm").effects, y.reshape(-1, 5).mean(axis=1)
    standard = stats.ttest_ind(means[::2], means[1::2]).pvalue
    return {"coverage": holds(effect, 0.6), "power": (rejects(effect.p), rejects(standard))}


def one_persona(rng):
    rows = layout(1, 20, within={"arm": 2})
    return {"type I error": rejects(of_totals(rows, totals(rng, rows, "symmetric")).p)}


def conjoint(rng, personas=60, tasks=6):
    """Each persona has a taste of its own for `colour`, which averages to nothing."""
    n = personas * tasks * 2
    who, task, profile = np.indices((personas, tasks, 2)).reshape(3, -1)
    colour, price = rng.integers(0, 2, (2, n))
    utility = rng.normal(0, 1, personas)[who] * colour - price + rng.gumbel(size=n)
    chosen = utility > utility.reshape(-1, 2)[:, ::-1].ravel()
    columns = {"persona_id": who, "task": task, "profile": profile + 1, "colour": colour}
    (result,) = panelist.effects(pl.DataFrame(columns | {"price": price, "chosen": chosen}))
    tastes = stats.norm.ppf((np.arange(200) + 0.5) / 200)
    wins = (stats.logistic.cdf(1) + stats.logistic.cdf(1 + tastes).mean()) / 2
    return {
        "type I error": rejects(result.effects[0].p),
        "coverage": holds(result.effects[1], 0.5 - wins),
        "type I error of position bias": rejects(result.position_bias[0].p_adjusted),
    }


def restricted(rng, n=600):
    """Job c needs degree b or c, and the effect of job b depends on the degree."""
    degree = rng.integers(0, 3, n)
    job = np.where(degree > 0, rng.integers(0, 3, n), rng.integers(0, 2, n))
    y = 2.0 * (job == 1) * (degree == 0) + 0.5 * (job == 2) + rng.normal(size=n)
    rows = pl.DataFrame({"persona_id": np.arange(n) // 6, "degree": degree, "job": job})
    return {"coverage": holds(analysed(rows, y, "job,degree").effects[1], 0.5)}


def waves(rng):
    rows = layout(40, 2, within={"wave": 2}, between={"arm": 2})
    later = level(rows, "wave")
    y = persona_values(rng, rows) + later * (0.5 + persona_values(rng, rows, 0.5))
    result = analysed(rows, y + rng.normal(0, 0.5, rows.height), "arm,wave")
    return {
        "type I error": rejects(result.interactions[0].p),
        "coverage": holds(result.effects[1], 0.5),
    }


def weighted(rng):
    """The young are a fifth of the sample and half of the population, and only they react."""
    rows = layout(200, between={"arm": 2})
    young = rng.random(rows.height) < 0.2
    y = rng.normal(size=rows.height) + young * level(rows, "arm")
    rows = rows.with_columns(w=np.where(young, 4.0, 1.0))
    return {"coverage": holds(analysed(rows, y, "arm", weights="w").effects[0], 0.5)}


def raked(rng, size, regions):
    """The young react more, and are 25% of the sample and half of the population."""
    rows = layout(size, between={"arm": 2})
    young, region = rng.random(size) < 0.25, rng.permutation(size) % regions
    shares = np.linspace(1, 3, regions) / (2 * regions)
    weights = rake([young.astype(int), region], [np.full(2, 0.5), shares]).weights
    y = rng.normal(size=size) + young * (1 + level(rows, "arm")) + region / regions
    result = analysed(rows.with_columns(w=weights), y, "arm", weights="w")
    mean = 0.5 + shares @ np.arange(regions) / regions
    return {
        "coverage": holds(result.effects[0], 0.5),
        "coverage of a marginal mean": holds(result.marginal_means[0], mean),
    }


def family(rng):
    rows = layout(80, 2, between={"arm": 4}, within={"frame": 3})
    rows = rows.with_columns(y=totals(rng, rows, "skewed"), z=totals(rng, rows, "symmetric"))
    results = panelist.effects(rows, outcome="y,z", factor="arm,frame", scale=(0, 21))
    return {"any false effect": any(one.is_clear for r in results for one in r.effects)}


def shares(rng):
    rows = layout(100, 3, between={"arm": 2})
    y = persona_values(rng, rows) + rng.normal(size=rows.height) > 1.3
    return {"type I error": rejects(analysed(rows, y, "arm").effects[0].p)}


def attrition(rng):
    rows = layout(400, between={"arm": 2})
    y = totals(rng, rows, "symmetric")
    refuses = (level(rows, "arm") == 1) & (y > 13) & (rng.random(len(y)) < 0.7)
    effect = of_totals(rows, np.where(refuses, np.nan, y))
    return {"false effect": bool(rejects(effect.p))}


def planned(rng):
    """People have the pilot's raw effect, and twice its spread."""
    rows = layout(40, between={"arm": 2})
    y = level(rows, "arm") + rng.normal(size=rows.height)
    (result,) = panelist.power(rows.with_columns(y=y), outcome="y", factor="arm", sd=2)
    size = result.sizes[-1]
    people = rng.normal([[0], [size.effect]], 2, (2, min(size.per_arm, 10**6)))
    return {"effect found": rejects(stats.ttest_ind(*people).pvalue)}


SAFE = {"type I error": at_most(0.065)}
UNEQUAL = layout(80, between={"arm": 4}).with_columns(pl.col("arm").replace(["c", "d"], "a"))
CHECKS = [
    two_arms("60 personas × 5, between", layout(60, 5, between={"arm": 2}), runs=1000),
    two_arms("60 and 20 personas, between, skewed", UNEQUAL, "skewed", runs=1000),
    two_arms(
        "30 personas × 3, within, floored", layout(30, 3, within={"arm": 2}), "floored", runs=1000
    ),
    two_arms("4 personas × 10, within", layout(4, 10, within={"arm": 2}), targets=SAFE),
    two_arms("6 personas × 10, between", layout(6, 10, between={"arm": 2}), targets=SAFE),
    two_arms("2 personas × 20, between", layout(2, 20, between={"arm": 2}), runs=20, test_runs=2),
    Simulation("effects", "1 persona × 20, within", one_persona, {"type I error": TYPE_I}),
    Simulation(
        "effects",
        "60 personas × 5, between, a real effect",
        between,
        {"coverage": COVERAGE, "power": power("the t test of personas' means")},
    ),
    Simulation("effects", "100 personas × 3, a share of 18%", shares, {"type I error": TYPE_I}),
    Simulation(
        "effects",
        "conjoint, 60 personas × 6 tasks",
        conjoint,
        BOTH | {"type I error of position bias": TYPE_I},
    ),
    Simulation("effects", "restricted factors that interact", restricted, {"coverage": COVERAGE}),
    Simulation("effects", "40 personas × 2, two arms in two waves", waves, BOTH, test_runs=20),
    Simulation("effects", "200 personas, weights of 1 and 4", weighted, {"coverage": COVERAGE}),
    *(
        Simulation(
            "effects",
            f"{size} personas, raked to age and {regions} regions",
            partial(raked, size=size, regions=regions),
            dict.fromkeys(
                ["coverage", "coverage of a marginal mean"], Target(0.93, 1, "at least 93%")
            ),
            runs=1000,
        )
        for size, regions in ((60, 4), (300, 30))
    ),
    Simulation(
        "effects", "80 personas × 2, 10 effects", family, {"any false effect": at_most(0.065)}
    ),
    Simulation(
        "effects",
        "400 personas, one arm's high scorers refuse",
        attrition,
        {"false effect": at_most(0.05)},
        runs=200,
    ),
    Simulation(
        "power",
        "two arms, the humans' SD given",
        planned,
        {"effect found": Target(0.77, 0.84, "77 to 84%")},
    ),
]
