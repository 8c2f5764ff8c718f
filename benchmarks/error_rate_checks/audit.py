"""`audit`: its intervals and outcomes, on respondents who read the items and who do not."""

from functools import cache, partial

import numpy as np
import polars as pl

import panelist
from benchmarks.error_rate_checks.check import (
    COVERAGE,
    TYPE_I,
    Check,
    at_least,
    at_most,
    covers,
    power,
)
from benchmarks.error_rate_checks.designs import (
    item_scores,
    layout,
    persona_values,
    scale,
    table,
)

FORMS = ("plain", "plain_af", "plain_random")


def audited(rows, forms, instrument=None, **options):
    """The verdict on one array of answers for each of the first `FORMS`."""
    named = [rows.with_columns(variant=pl.lit(name)) for name in FORMS[: len(forms)]]
    answers = table(pl.concat(named), np.vstack(forms))
    source = panelist.Survey(answers, factors=rows.drop("persona_id").columns)
    (verdict,) = panelist.audit(source, instrument=instrument or scale(), **options)
    return verdict


def two_forms(rng, rows, shape, sd, own=0.2):
    """A trait, a part of it that is each row's own, and another that is each wording's."""
    trait = persona_values(rng, rows, sd) + rng.normal(0, own, rows.height)
    wording = 0.1 + persona_values(rng, rows, 0.2)
    return [item_scores(rng, level, shape=shape) for level in (trait, trait + wording)]


@cache
def truths(shape, sd):
    plain, reworded = two_forms(np.random.default_rng(0), layout(1_000_000), shape, sd)
    alpha = 7 / 6 * (1 - plain.var(axis=0).sum() / plain.sum(axis=1).var())
    x, y = plain.mean(axis=1), reworded.mean(axis=1)
    return alpha, np.corrcoef(x, y)[0, 1], (y - x).mean()


def intervals(rows, shape, rng):
    verdict = audited(rows, two_forms(rng, rows, shape, 0.7))
    alpha, form = verdict.criteria[:2]
    found = alpha.interval, form.interval, form.shift and form.shift.interval
    return dict(zip(INTERVALS, map(covers, found, truths(shape, 0.7)), strict=True))


INTERVALS = dict.fromkeys(("coverage of α", "coverage of r", "coverage of the shift"), COVERAGE)


def near_threshold(r, rng, personas=100):
    """Normal scores whose two forms correlate `r`, so that Fisher's test is the best there is."""
    rows = layout(personas)
    x, other = rng.normal(size=(2, personas))
    y = r * x + np.sqrt(1 - r * r) * other
    named = pl.concat(rows.with_columns(variant=pl.lit(name)) for name in FORMS[:2])
    (verdict,) = panelist.audit(named.with_columns(Q1=np.r_[x, y], Q2=np.r_[x, y]), boot=100)
    found = verdict.criterion("alternate_form")
    z = (np.arctanh(found.value) - np.arctanh(0.7)) * np.sqrt(personas - 3)
    return {
        "type I error": found.outcome != "not established",
        "power": (found.outcome == "passed", z > 1.96),
    }


def same_level(rng, level, items):
    return level + np.zeros(items)


def drifting(rng, level, items):
    return level + np.linspace(-0.5, 0.5, items)


def leaning(rng, level, items):
    """Each answer's departure from the level carries on into the next."""
    steps = rng.normal(0, 0.6, (len(level), items))
    return level + steps @ np.triu(0.7 ** np.abs(np.subtract.outer(*[np.arange(items)] * 2)))


def by_spelling(rng, level, items):
    """Each wording of an item has a mean of its own, which owes nothing to its meaning."""
    return level + rng.normal(0, 0.3, items)


def reading(rng, level, items):
    """Item means that differ as those of a clinical scale do, whatever the wording."""
    return level + np.resize([0.3, -0.1, 0.2, -0.3, 0.1, 0.25, -0.35], items)


def content(respondent, instrument, rng, personas=120):
    rows = layout(personas)
    level = persona_values(rng, rows, 0.8, 1)
    latent = [respondent(rng, level, len(instrument.items)) for _ in FORMS[:2]]
    verdict = audited(rows, [item_scores(rng, own) for own in latent], instrument, boot=100)
    outcome = verdict.criterion("content_responsiveness").outcome
    return {"passed": outcome == "passed", "failed": outcome == "failed"}


def factor_model(between, rows, rng):
    """One factor is fitted to two halves that correlate `between`."""
    both = persona_values(rng, rows, 0.8, 2) @ np.linalg.cholesky([[1, between], [between, 1]]).T
    views = both[:, [0, 0, 0, 0, 1, 1, 1]] + persona_values(rng, rows, 0.4, 7)
    verdict = audited(rows, [item_scores(rng, views, noise=0.55)], boot=100)
    return verdict.criterion("factorial_validity")


def fit_outcome(between, rows, rng):
    outcome = factor_model(between, rows, rng).outcome
    return {"passed": outcome == "passed", "failed": outcome == "failed"}


@cache
def true_cfi(between):
    return factor_model(between, layout(200_000), np.random.default_rng(0)).value


def fit_interval(rows, rng):
    return {"coverage of the CFI": covers(factor_model(0.7, rows, rng).interval, true_cfi(0.7))}


BLIND = {"passed": at_most(0.035), "failed": at_least(0.9)}
NEVER_PASSED, GOOD = {"passed": at_most(0.035)}, {"passed": at_least(0.9), "failed": at_most(0.035)}
ONE, THREE, CELLS = scale(), scale(12, 3), {"cell": 4}

CHECKS = [
    *(
        Check("audit", design, partial(intervals, rows, shape), INTERVALS, 600)
        for design, rows, shape in [
            ("30 personas", layout(30), "symmetric"),
            ("40 personas, 4 cells", layout(40, within=CELLS), "symmetric"),
            ("60 personas, skewed", layout(60), "skewed"),
            ("100 personas, floored", layout(100), "floored"),
        ]
    ),
    Check(
        "audit", "8 personas × 15", partial(intervals, layout(8, 15), "symmetric"), INTERVALS, 5, 1
    ),
    Check(
        "audit",
        "100 personas, r at its threshold",
        partial(near_threshold, 0.7),
        {"type I error": TYPE_I},
    ),
    Check(
        "audit",
        "100 personas, r of .80",
        partial(near_threshold, 0.8),
        {"power": power("Fisher's z")},
        300,
    ),
    *(
        Check(
            "audit of content", f"120 personas, {design}", partial(content, *how), targets, 150, 3
        )
        for design, *how, targets in [
            ("one level for all items", same_level, ONE, BLIND),
            ("one level, 3 subscales", same_level, THREE, BLIND),
            ("drifting down the page", drifting, ONE, BLIND),
            ("leaning on the last answer, 3 subscales", leaning, THREE, NEVER_PASSED),
            ("item means that follow spelling", by_spelling, ONE, NEVER_PASSED),
            ("reading the items", reading, ONE, GOOD),
        ]
    ),
    *(
        Check("audit of fit", design, partial(fit_outcome, between, layout(120)), targets, 150, 3)
        for design, between, targets in [
            ("120 personas, one factor", 0.9999, GOOD),
            ("120 personas, two unrelated halves", 0, BLIND),
        ]
    ),
    *(
        Check(
            "audit of fit",
            design,
            partial(fit_interval, rows),
            {"coverage of the CFI": COVERAGE},
            500,
        )
        for design, rows in [
            ("200 personas, CFI near .90", layout(200)),
            ("100 personas, 4 cells, CFI near .90", layout(100, within=CELLS)),
        ]
    ),
]
