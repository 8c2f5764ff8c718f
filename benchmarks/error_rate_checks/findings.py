"""The tests behind the report's findings. A whole report is too slow to make a thousand times."""

from benchmarks.error_rate_checks.check import TYPE_I, Check, at_least, at_most, rejects
from benchmarks.error_rate_checks.designs import (
    item_scores,
    layout,
    level,
    persona_values,
    sampler,
)
from panelist.analysis.descriptive.interactions import interactions
from panelist.stats.inference.common_variance import share_variance


def no_interaction(name, rows):
    """`other` has an effect, which is the same in both arms."""
    samples = sampler(rows)

    def run(rng):
        trait = persona_values(rng, rows, 0.7) + 0.5 * level(rows, "other")
        found = samples(item_scores(rng, trait))
        (test,) = interactions(found, {"arm": ["a", "b"]}, [("arm", "other")])
        return {"type I error of an interaction": rejects(test.p)}

    return Check("report", name, run, {"type I error of an interaction": TYPE_I})


def noise(personas, repeats):
    """A persona keeps its view of each item. In noise, those views are unrelated."""
    rows = layout(personas, repeats)
    who = rows["persona_id"].to_numpy()

    def run(rng):
        views, trait = persona_values(rng, rows, 0.5, columns=7), persona_values(rng, rows, 0.7)
        return {
            "noise taken for a scale": share_variance(item_scores(rng, views), who),
            "a real scale recognised": share_variance(
                item_scores(rng, views + trait[:, None]), who
            ),
        }

    targets = {"noise taken for a scale": at_most(0.01), "a real scale recognised": at_least(0.9)}
    return Check("report", f"{personas} personas × {repeats}", run, targets, test_runs=100)


CHECKS = [
    no_interaction(
        "40 personas × 2, 2 × 3 cells, between", layout(40, 2, between={"arm": 2, "other": 3})
    ),
    no_interaction(
        "16 personas, within × between", layout(16, within={"arm": 2}, between={"other": 2})
    ),
    noise(30, 10),
    noise(300, 1),
]
