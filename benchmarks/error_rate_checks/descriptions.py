"""`describe`, `language` and `rectify`."""

import polars as pl

import panelist
from benchmarks.error_rate_checks.check import COVERAGE, TYPE_I, Check, at_least, covers, rejects
from benchmarks.error_rate_checks.designs import (
    item_scores,
    layout,
    lose,
    mean_total,
    persona_values,
    scale,
    survey,
    table,
)

NORMS = pl.DataFrame({"word": ["sad", "tired", "fine", "calm"], "valence": [2.0, 4.0, 6.0, 8.0]})
PEOPLE = layout(300)


def high_scorers_skip(rng):
    scores = item_scores(rng, persona_values(rng, PEOPLE, 0.7))
    (result,) = panelist.describe(survey(PEOPLE, lose(rng, scores, above=14)), instrument=scale())
    return {"mean within 0.1 of that without loss": abs(result.mean - 7 * scores.mean()) < 0.1}


def language(personas, repeats, shape="symmetric", test_runs=0):
    """Each persona has a trait and a way with words, and the two are unrelated."""
    rows = layout(personas, repeats).with_columns(repeat=pl.int_range(pl.len()) % repeats)
    long = pl.concat(rows.with_columns(item=pl.lit(item)) for item in scale(3).ids)

    def run(rng):
        scores = item_scores(rng, persona_values(rng, rows, 0.7), items=3, shape=shape)
        words = item_scores(rng, persona_values(rng, rows, 0.7), items=3).T.ravel().astype(int)
        source = long.with_columns(score=scores.T.ravel(), explanation=NORMS["word"].gather(words))
        (result,) = panelist.language(
            panelist.Survey(source, shift=0), instrument=scale(3), norms=NORMS
        )
        return {"type I error": rejects(result.p["valence"])}

    name = f"{personas} personas × {repeats}" + (f", {shape}" if shape != "symmetric" else "")
    return Check("language", name, run, {"type I error": TYPE_I}, 600, test_runs)


def rectify(humans, shape):
    """The model compresses the trait, and scores arm b higher, which people do not."""
    rows = layout(300, between={"arm": 2})
    bias = 0.3 * (rows["arm"] == "b").to_numpy()

    def run(rng):
        trait = persona_values(rng, rows, 0.7)
        people = table(rows, item_scores(rng, trait, shape=shape)).head(humans)
        model = table(rows, item_scores(rng, 0.7 * trait + bias, shape=shape))
        (result,) = panelist.rectify(model, human=people, instrument=scale(), factor="arm")
        mean = result.rectified and (result.rectified.low, result.rectified.high)
        return {
            "type I error": rejects(result.differences[0].p),
            "coverage": covers(mean, mean_total(0, 0.7, shape=shape)),
        }

    targets = {"type I error": TYPE_I, "coverage": COVERAGE}
    return Check("rectify", f"300 personas, {humans} humans, {shape}", run, targets, runs=500)


CHECKS = [
    Check(
        "describe",
        "300 personas, high scorers skip an item",
        high_scorers_skip,
        {"mean within 0.1 of that without loss": at_least(0.95)},
        runs=100,
    ),
    language(4, 10),
    language(12, 10, test_runs=40),
    language(60, 3, "floored"),
    rectify(20, "symmetric"),
    rectify(80, "floored"),
]
