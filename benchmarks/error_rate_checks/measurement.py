"""`reliability`, `cfa`, `forms`, `grm`, `irtree`, `dimensions` and `ega`.

"Near copies" are repeats in which a persona keeps its own view of each item. Otherwise it keeps its
trait alone.
"""

from functools import cache, partial

import numpy as np
from scipy import special

import panelist
from benchmarks.error_rate_checks.check import (
    COVERAGE,
    TYPE_I,
    Check,
    Target,
    at_least,
    at_most,
    covers,
    power,
    rejects,
)
from benchmarks.error_rate_checks.designs import (
    item_scores,
    layout,
    level,
    lose,
    persona_values,
    sampler,
    scale,
    survey,
)
from panelist.analysis.structure.confirmatory.options import CfaOptions
from panelist.analysis.structure.confirmatory.single import cfa_of
from panelist.stats.factor.confirmatory.fit import fit_cfa
from panelist.stats.factor.reliability import alpha

BETWEEN, WITHIN = {"between": {"arm": 2}}, {"within": {"arm": 2}}
CHECKS, SAMPLERS = [], {}


def answers(rng, rows, items, *, copies=False, shape="symmetric", sd=0.8, noise=0.7, shift=0):
    """One factor, with the same population of rows whether or not the repeats are near `copies`."""
    trait = persona_values(rng, rows, sd, 1) + shift
    if copies:
        trait, noise = trait + persona_values(rng, rows, 0.95 * noise, items), 0.0975**0.5 * noise
    return item_scores(rng, trait, items=items, noise=noise, shape=shape)


@cache
def crowd(items, shape="symmetric"):
    return answers(np.random.default_rng(0), layout(300_000), items, shape=shape)


@cache
def true_alpha(items, shape):
    return alpha(crowd(items, shape))


@cache
def true_loading(items, shape, estimator):
    fit = fit_cfa(crowd(items, shape), {"f": range(items)}, estimator=estimator)
    return fit.estimates.std_loadings.mean()


def add(analysis, run, targets, runs, personas, repeats=1, factor=None, note="", tests=0, **kinds):
    rows = layout(personas, repeats, **(factor or {}))
    words = [f"{personas} personas" + f" × {repeats}" * (repeats > 1), *(factor or ())]
    words += ["near copies"] * kinds.get("copies", 0) + [kinds.get("shape"), note]
    design = ", ".join(filter(None, words))
    CHECKS.append(Check(analysis, design, partial(run, rows=rows, **kinds), targets, runs, tests))


def fitted(rows, scores, estimator="MLR"):
    """`cfa` of these answers, with each design's table read once."""
    (sample,) = SAMPLERS.setdefault(id(rows), sampler(rows))(scores)
    return cfa_of(sample, CfaOptions(estimator, one_factor=False, listwise=False, unit="persona"))


def known(p):
    return None if p is None or np.isnan(p) else p


def alpha_interval(rng, rows, shape="symmetric", **kinds):
    # Two items have no omega, whose fits would take nearly all the time.
    source = survey(rows, answers(rng, rows, 2, shape=shape, **kinds))
    (result,) = panelist.reliability(source, instrument=scale(2), boot=200)
    return {"coverage of alpha": covers(result.intervals.get("alpha"), true_alpha(2, shape))}


def alphas(rng, rows, items=2, **kinds):
    source = survey(rows, answers(rng, rows, items, **kinds))
    return panelist.reliability(source, instrument=scale(items), by="arm")[0].feldt


def equal_alphas(rng, rows, **kinds):
    tests = alphas(rng, rows, **kinds)
    return {"type I error": rejects(tests[0].p) if tests else None}


def unequal_alphas(rng, rows):
    # Feldt's test needs a long scale to keep its own level.
    (test,) = alphas(rng, rows, 10, noise=0.6 + 0.2 * level(rows, "arm")[:, None])
    return {"power": (rejects(test.p), rejects(test.p_rows))}


def true_model(rng, rows, estimator="MLR", shape="symmetric", skips=False, **kinds):
    scores = answers(rng, rows, 6, shape=shape, **kinds)
    if skips:
        scores[:, 3:] = np.where(
            np.isnan(lose(rng, scores[:, :3], above=6, items=2)), np.nan, scores[:, 3:]
        )
    result = fitted(rows, scores, estimator=estimator)
    p = known(result.headline.get("pvalue"))
    ends = p is not None and known(result.loadings[-1].std_low) is not None
    interval = (result.loadings[-1].std_low, result.loadings[-1].std_high) if ends else None
    truth = true_loading(6, shape, estimator)
    return {"type I error": rejects(p), "coverage of a loading": covers(interval, truth)}


def long_scale(rng, rows, estimator="MLR", **kinds):
    result = fitted(rows, answers(rng, rows, 21, **kinds), estimator=estimator)
    low = known(result.headline.get("rmsea.ci.lower"))
    return {
        "type I error": rejects(known(result.headline.get("pvalue"))),
        "RMSEA's interval above 0": None if low is None else low > 0,
    }


def two_views(rng, rows, **kinds):
    """Twelve items, four of which share a second trait."""
    shift = persona_values(rng, rows, 0.6, 1) * (np.arange(12) < 4)
    return answers(rng, rows, 12, shift=shift, **kinds)


@cache
def true_rmsea():
    scores = two_views(np.random.default_rng(0), layout(300_000))
    return fit_cfa(scores, {"f": range(12)}).indices["rmsea.scaled"]


def misfit(rng, rows, **kinds):
    result = fitted(rows, two_views(rng, rows, **kinds))
    low, high = (known(result.headline.get(f"rmsea.ci.{end}")) for end in ("lower", "upper"))
    return {"coverage of the RMSEA's 90% interval": covers((low, high), true_rmsea())}


def wrong_model(rng, rows):
    shift = persona_values(rng, rows, 0.5, 1) * (np.arange(6) < 2)
    scores = answers(rng, rows, 6, copies=True, shift=shift)
    result = fitted(rows, scores)
    means = scores.reshape(rows["persona_id"].n_unique(), -1, 6).mean(axis=1)
    standard = fit_cfa(means, {"f": range(6)}, estimator="ML").indices["pvalue"]
    return {"power": (rejects(result.headline["pvalue"]), rejects(standard))}


def invariance(rng, rows, estimator="MLR", **kinds):
    source = survey(rows, answers(rng, rows, 5, **kinds))
    (result,) = panelist.cfa(source, instrument=scale(5), invariance="arm", estimator=estimator)
    p = {step.level: known(step.p_diff) for step in result.steps}
    return {f"type I error, {name}": rejects(p.get(name)) for name in ("metric", "scalar")}


def small_group(rng):
    rows = layout(2100).with_columns(arm=np.where(np.arange(2100) < 2000, "a", "b"))
    shift = 0.6 * level(rows, "arm")[:, None] * (np.arange(5) == 0)
    source = survey(rows, answers(rng, rows, 5, shift=shift))
    (result,) = panelist.cfa(source, instrument=scale(5), invariance="arm")
    return {"called scalar": result.supported == "scalar"}


def graded(rng, rows, copies=False):
    """Four items of the graded response model, with slopes of 1.5."""
    own = 0.95 * copies * persona_values(rng, rows, 1, 4)
    normal = own + rng.normal(0, (1 - 0.9025 * copies) ** 0.5, own.shape)
    latent = 1.5 * persona_values(rng, rows, 1, 1) + special.logit(special.ndtr(normal))
    return survey(rows, np.digitize(latent, (-1.5, 0, 1.5)).astype(float))


def dif(rng, rows, **kinds):
    source = survey(rows, answers(rng, rows, 4, **kinds))
    (result,) = panelist.forms(source, instrument=scale(4), form="arm", points=21)
    found = result.comparisons[0].dif
    return {
        "type I error": rejects(found.items["Q1"]["p"]) if found else None,
        "any item flagged": bool(found.flagged) if found else None,
    }


def slope(rng, rows, **kinds):
    (result,) = panelist.grm(graded(rng, rows, **kinds), instrument=scale(4), points=21)
    a, se = result.a["Q1"], result.a_se.get("Q1")
    return {"coverage of a slope ± 1.96 SE": covers(se and (a - 1.96 * se, a + 1.96 * se), 1.5)}


def stages(rng, rows):
    """A sequential tree whose two stages have the same slopes."""
    passed = 1.5 * persona_values(rng, rows, 1, 1) + rng.logistic(size=(2, len(rows), 4)) > 0
    source = survey(rows, 1.0 * passed[0] * (1 + passed[1]))
    (result,) = panelist.irtree(source, options=(0, 1, 2), traits="t,t", factor_sd=(), points=21)
    return {"type I error": rejects(known(result.invariance[0].slope_p))}


def noise(rng, rows):
    source = survey(rows, answers(rng, rows, 8, sd=0, copies=True))
    (result,) = panelist.dimensions(source, instrument=scale(8), detect_on=(), draws=40)
    return {
        "a factor in noise, parallel analysis": result.parallel_factors > 0,
        "a factor claimed in noise": result.established and result.ekc_factors > 0,
    }


def three_factors(rng, rows):
    shift = np.repeat(persona_values(rng, rows, 0.41, 3), 6, axis=1)
    source = survey(rows, answers(rng, rows, 18, sd=0.66, noise=0.63, shift=shift))
    (result,) = panelist.dimensions(
        source, instrument=scale(18), detect_on=(), draws=0, n_factors=1
    )
    return {"three correlated factors found": result.established and result.ekc_factors == 3}


def network_of_noise(rng, rows, **kinds):
    source = survey(rows, answers(rng, rows, 8, sd=0, copies=True, **kinds))
    (result,) = panelist.ega(source, instrument=scale(8))
    return {"a dimension claimed in noise": result.established and result.n_dimensions > 0}


FLOORED, COPIES = {"shape": "floored"}, {"copies": True}
one = partial(add, "reliability", alpha_interval, {"coverage of alpha": COVERAGE})
one(20, 12, 10, tests=3)
one(800, 20, 8, tests=40)
one(20, 60, 5, **FLOORED)
one(600, 120, 3, **FLOORED)
one(600, 60, 1, shape="skewed")
one = partial(add, "reliability, equal alphas", equal_alphas, {"type I error": TYPE_I}, 1000)
one(40, 5, BETWEEN, **COPIES)
one(30, 3, WITHIN, **COPIES)
one(300, 1, BETWEEN, **FLOORED)
add(
    "reliability, equal alphas",
    unequal_alphas,
    {"power": power("Feldt's test")},
    400,
    300,
    1,
    BETWEEN,
)

FIT = {"type I error": TYPE_I, "coverage of a loading": COVERAGE}
add("cfa", true_model, FIT, 20, 20, 10, tests=3)
add("cfa", true_model, FIT, 1000, 30, 5, tests=40, **COPIES)
add("cfa", true_model, FIT, 1000, 180, 3, **FLOORED)
add("cfa", true_model, FIT, 600, 100, 3, note="high scorers skip", skips=True)
add("cfa", true_model, FIT, 1000, 100)
add("cfa", true_model, FIT, 1000, 300, **FLOORED)
add("cfa, ML", true_model, FIT, 600, 100, 3, estimator="ML", **COPIES)
add("cfa, WLSMV", true_model, FIT, 1000, 80, 5, estimator="WLSMV", **COPIES)
add("cfa, WLSMV", true_model, FIT, 600, 480, 2, estimator="WLSMV", **COPIES, **FLOORED)
LONG = {"type I error": TYPE_I, "RMSEA's interval above 0": TYPE_I}
add("cfa", long_scale, LONG, 500, 30, 5, note="21 items", tests=20, **COPIES)
add("cfa", long_scale, LONG, 500, 100, note="21 items", tests=20)
add("cfa", long_scale, LONG, 20, 60, note="21 items", **FLOORED)
add("cfa, WLSMV", long_scale, LONG, 300, 160, 3, note="21 items", estimator="WLSMV", **COPIES)
RMSEA = {"coverage of the RMSEA's 90% interval": Target(0.87, 0.93, "87 to 93%")}
add("cfa", misfit, RMSEA, 500, 60, 5, note="a wrong model", **COPIES)
add("cfa", misfit, RMSEA, 500, 200, note="a wrong model")
add("cfa", wrong_model, {"power": power("ML on persona means")}, 400, 150, 3, note="near copies")

STEPS = {"type I error, metric": TYPE_I, "type I error, scalar": TYPE_I}
add("invariance", invariance, STEPS, 500, 60, 5, BETWEEN, tests=10, **COPIES)
add("invariance", invariance, STEPS, 500, 30, 3, WITHIN, **COPIES)
add("invariance, WLSMV", invariance, STEPS, 400, 160, 3, BETWEEN, estimator="WLSMV", **COPIES)
SHIFTED = "2,000 and 100 personas, one item shifted"
CHECKS.append(Check("invariance", SHIFTED, small_group, {"called scalar": at_most(0.05)}, 60, 3))

DIF = {"type I error": TYPE_I, "any item flagged": at_most(0.065)}
add("forms, DIF", dif, DIF, 300, 60, 5, BETWEEN, **COPIES)
add("forms, DIF", dif, DIF, 300, 40, 3, WITHIN)
add("grm", slope, {"coverage of a slope ± 1.96 SE": COVERAGE}, 500, 30, 5, **COPIES)
add("irtree, equal slopes", stages, {"type I error": TYPE_I}, 300, 40, 5)

NOISE = ["a factor in noise, parallel analysis", "a factor claimed in noise"]
add(
    "dimensions",
    noise,
    dict.fromkeys(NOISE, at_most(0.065)),
    300,
    40,
    10,
    tests=5,
    note="near copies",
)
add("dimensions", three_factors, {"three correlated factors found": at_least(0.8)}, 100, 200, 3)
CLAIMED = {"a dimension claimed in noise": at_most(0.065)}
add("ega", network_of_noise, CLAIMED, 300, 40, 10, note="near copies")
add("ega", network_of_noise, CLAIMED, 300, 300, **FLOORED)
