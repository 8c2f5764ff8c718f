"""`code`: kappa and alpha, where some personas write answers that are harder to code."""

import numpy as np
import polars as pl

from benchmarks.error_rate_checks.check import COVERAGE, Check, at_least, covers
from panelist.itemlab.answers.agreement import answer_clusters
from panelist.stats.intercoder import kappa, krippendorff_alpha

SHARES, SAFE = np.array([0.45, 0.3, 0.17, 0.08]), at_least(0.93)


def coded(rng, personas, repeats, coders, error, multiple, missing):
    """Each persona has a favourite topic, and its own chance of being misread."""
    who = np.repeat(np.arange(personas), repeats)

    def draw(*shape):
        if multiple:
            return (rng.random((*shape, len(SHARES))) < SHARES).astype(float)
        return np.eye(len(SHARES))[rng.choice(len(SHARES), shape, p=SHARES)]

    truth = np.where(rng.random((len(who), 1)) < 0.5, draw(personas)[who], draw(len(who)))
    hard = rng.beta(2 * error, 2 * (1 - error), personas)[who]
    slips = rng.random((len(who), coders, 1)) < hard[:, None, None]
    marks = np.where(slips, draw(len(who), coders), truth[:, None])
    marks[rng.random((len(who), coders)) < missing] = np.nan
    return who, marks


def agreement(
    design, personas, repeats=1, coders=2, error=0.15, multiple=False, missing=0.0, safe=False
):
    # Coders agree beyond chance where neither slips: E(1 − h)², for any code.
    truth = (1 - error) ** 2 + error * (1 - error) / 3

    def run(rng):
        who, marks = coded(rng, personas, repeats, coders, error, multiple, missing)
        # Each answer is given one to three times, and was coded once.
        rows = np.repeat(np.arange(len(who)), rng.integers(1, 4, len(who)))
        answers = pl.DataFrame({"persona_id": who[rows], "answer_text": rows.astype(str)})
        clusters = answer_clusters(answers, [str(row) for row in range(len(who))])[0]
        found = kappa(marks, clusters), krippendorff_alpha(marks, clusters)
        found += (krippendorff_alpha(marks[..., -1:], clusters),)
        intervals = [None if np.isnan(one.low) else (one.low, one.high) for one in found]
        return {name: covers(one, truth) for name, one in zip(measures, intervals, strict=True)}

    target = SAFE if safe else COVERAGE
    measures = {"coverage of κ": target, "coverage of α": target, "coverage for a rare code": SAFE}
    return Check("code", design, run, measures, 1000, 10 * (repeats == 5))


CHECKS = [
    agreement("100 personas, two coders", 100),
    agreement("40 personas × 5, three coders, a tenth missing", 40, 5, 3, missing=0.1),
    agreement("40 personas × 4, several codes an answer", 40, 4, multiple=True),
    agreement("20 personas × 8, two coders", 20, 8),
    agreement("12 personas × 8, two coders", 12, 8),
    agreement("12 personas, two coders", 12, safe=True),
    agreement("30 personas, coders who seldom differ", 30, error=0.03, safe=True),
]
