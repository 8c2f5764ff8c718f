"""`cfa` beyond its default model: nested tests, modification indices, general and method factors,
and partial invariance. "Near copies" are as in measurement.py."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

import panelist
from benchmarks.error_rate_checks.check import (
    COVERAGE,
    TYPE_I,
    Check,
    at_least,
    at_most,
    covers,
    rejects,
)
from benchmarks.error_rate_checks.designs import item_scores, layout, level, persona_values, sampler
from panelist.analysis.structure.confirmatory.groups import compare
from panelist.analysis.structure.confirmatory.options import CfaOptions, SyntaxText
from panelist.analysis.structure.confirmatory.single import cfa_of

BETWEEN, WITHIN = {"between": {"arm": 2}}, {"within": {"arm": 2}}
CHECKS, SAMPLERS = [], {}
ONE = "f =~ Q1 + Q2 + Q3 + Q4 + Q5 + Q6"
REVERSED = np.arange(8) % 2 == 1
MIXED = panelist.Instrument(
    name="scale",
    options=dict.fromkeys(range(4), ""),
    items=[{"id": f"Q{i + 1}", "reverse": bool(own)} for i, own in enumerate(REVERSED)],
)


def add(analysis, run, targets, runs, personas, repeats=1, factor=None, note="", **kinds):
    rows = layout(personas, repeats, **(factor or {}))
    words = [f"{personas} personas" + f" × {repeats}" * (repeats > 1), *(factor or ())]
    words += ["near copies"] * (repeats > 1) + [kinds.get("shape"), note]
    analysis += f", {kinds['estimator']}" if "estimator" in kinds else ""
    job = partial(run, rows=rows, copies=repeats > 1, **kinds)
    CHECKS.append(Check(analysis, ", ".join(filter(None, words)), job, targets, runs))


def sample_of(rng, rows, latent, copies=False, shape="symmetric"):
    """Answers to these true scores, rows × items, with a residual SD of 0.7."""
    noise = 0.7
    if copies:
        latent = latent + persona_values(rng, rows, 0.95 * noise, latent.shape[1])
        noise *= 0.0975**0.5
    scores = item_scores(rng, latent, items=latent.shape[1], noise=noise, shape=shape)
    if id(rows) not in SAMPLERS:
        SAMPLERS[id(rows)] = sampler(rows)
    return SAMPLERS[id(rows)](scores)[0]


def options(estimator="MLR", **more):
    return CfaOptions(estimator, one_factor=False, listwise=False, unit="persona", **more)


def true_model(rng, rows, estimator="MLR", **kinds):
    sample = sample_of(rng, rows, persona_values(rng, rows, 0.8, 1) * np.ones(6), **kinds)
    first, second = (SyntaxText(text, "syntax") for text in (ONE, f"{ONE}; Q1 ~~ Q2; Q3 ~~ Q4"))
    result = cfa_of(sample, options(estimator, syntax=first, against=second))
    return {
        "type I error, nested test": rejects(result.nested and result.nested.p),
        "any modification is significant": any(
            row.p_adjusted < 0.05 for row in result.modification_indices
        ),
    }


def bifactor_fit(rng, rows, estimator, specific=0.55, **kinds):
    own = np.repeat(persona_values(rng, rows, specific, 3), 4, axis=1)
    general = persona_values(rng, rows, 1, 1) * np.tile([0.8, 0.6, 0.7, 0.5], 3)
    sample = sample_of(rng, rows, general + own, **kinds)
    subscales = {f"s{k}": list(range(4 * k, 4 * k + 4)) for k in range(3)}
    return cfa_of(replace(sample, subscales=subscales), options(estimator, bifactor=True))


@cache
def crowd():
    return layout(200_000)


@cache
def true_omega(estimator):
    return bifactor_fit(np.random.default_rng(0), crowd(), estimator).omega_hierarchical


def omega(rng, rows, estimator="MLR", **kinds):
    found = bifactor_fit(rng, rows, estimator, **kinds).omegas
    ends = (found[0].low, found[0].high) if found else None
    return {"coverage of omega hierarchical": covers(ends, true_omega(estimator))}


def no_subscales(rng, rows, **kinds):
    return {"indices are given": bool(bifactor_fit(rng, rows, "MLR", 0, **kinds).omegas)}


def method_fit(rng, rows, name, size, **kinds):
    signs = REVERSED * 1.0 if name == "wording" else 1 - 2.0 * REVERSED
    latent = persona_values(rng, rows, 0.8, 1) + persona_values(rng, rows, size, 1) * signs
    sample = replace(sample_of(rng, rows, latent, **kinds), instrument=MIXED)
    found = cfa_of(sample, options(**{name: True})).method_factors
    return found[0] if found and found[0].established else None


@cache
def true_share(name):
    return method_fit(np.random.default_rng(0), crowd(), name, 0.45).share


def method(rng, rows, name, **kinds):
    found = method_fit(rng, rows, name, 0.45, **kinds)
    return {
        "found where there is none": bool(method_fit(rng, rows, name, 0, **kinds)),
        "coverage of its share": covers(found and (found.low, found.high), true_share(name)),
    }


def searched(rng, rows, planted, estimator="MLR", spread=0, **kinds):
    """Eight items and a factor mean of 0.4 SD. Q1's intercept and Q2's loading may differ.

    The items' difficulties lie `spread` either side of their mean, in both groups alike.
    """
    arm, item = level(rows, "arm")[:, None], np.arange(8)
    trait = persona_values(rng, rows, 1, 1) + 0.4 * arm
    latent = trait * (0.8 - 0.55 * planted * arm * (item == 1)) + 0.6 * planted * arm * (item == 0)
    sample = sample_of(rng, rows, latent + np.linspace(-spread, spread, 8), **kinds)
    parts = {
        name: replace(
            sample,
            scores=sample.scores[own],
            keyed=sample.keyed[own],
            design=sample.design.filter(own),
        )
        for name, own in (("a", arm[:, 0] == 0), ("b", arm[:, 0] == 1))
    }
    return compare({}, parts, options(estimator, partial=True))


def search(rng, rows, planted=False, **kinds):
    result = searched(rng, rows, planted, **kinds)
    items = None if result.freed is None else {row.item for row in result.freed}
    truth = {"Q1", "Q2"} if planted else set()
    ends = next(((row.low, row.high) for row in result.latent_means), None)
    return {
        "an equal item is named": None if items is None else bool(items - truth),
        "both items are found": None if items is None else truth <= items,
        "coverage of the factor mean": covers(ends, 0.4),
    }


NESTED = {"type I error, nested test": TYPE_I, "any modification is significant": at_most(0.05)}
add("cfa, syntax", true_model, NESTED, 600, 200)
add("cfa, syntax", true_model, NESTED, 600, 50, 4)
add("cfa, syntax", true_model, NESTED, 200, 300, estimator="WLSMV")
OMEGA = {"coverage of omega hierarchical": COVERAGE}
add("bifactor", omega, OMEGA, 150, 400, 3)
add("bifactor", omega, OMEGA, 150, 600, estimator="WLSMV")
add("bifactor", no_subscales, {"indices are given": at_most(0.05)}, 20, 300, note="one trait")
METHOD = {"found where there is none": at_most(0.05), "coverage of its share": COVERAGE}
add("wording factor", partial(method, name="wording"), METHOD, 100, 300, 2)
add("acquiescence", partial(method, name="acquiescence"), METHOD, 150, 150, 3)
EQUAL = {"an equal item is named": at_most(0.05), "coverage of the factor mean": COVERAGE}
PLANTED = EQUAL | {"both items are found": at_least(0.8)}
add("partial invariance", search, EQUAL, 100, 300, 1, BETWEEN)
add("partial invariance", search, EQUAL, 80, 80, 4, BETWEEN)
add("partial invariance", search, EQUAL, 80, 40, 3, WITHIN)
add("partial invariance", search, EQUAL, 100, 600, 1, BETWEEN, estimator="WLSMV")
UNEVEN = {"note": "easy and hard items", "shape": "skewed", "spread": 0.5}
add("partial invariance", search, EQUAL, 50, 2000, 1, BETWEEN, **UNEVEN)
add("partial invariance", search, PLANTED, 40, 500, 2, BETWEEN, "two items differ", planted=True)
