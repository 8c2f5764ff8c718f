"""`compare`."""

import panelist
from benchmarks.error_rate_checks.check import TYPE_I, Check, rejects
from benchmarks.error_rate_checks.designs import item_scores, layout, persona_values, scale, survey

ROWS = layout(100, between={"arm": 2})


def no_effect(rng):
    source = survey(ROWS, item_scores(rng, persona_values(rng, ROWS, 0.7)))
    (result,) = panelist.compare(source, instrument=scale(), factor="arm")
    return {"type I error": rejects(result.p)}


CHECKS = [
    Check("compare", "100 personas, between", no_effect, {"type I error": TYPE_I}, test_runs=50)
]
