"""`compare`, on designs with and without an effect of the factor `arm`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import stats

import panelist
from benchmarks.error_rate_checks.check import (
    COVERAGE,
    TYPE_I,
    Check,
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
    mean_total,
    persona_values,
    sampler,
    scale,
    survey,
)
from panelist.analysis.descriptive.compare import compare_samples

ARM = {"arm": 2}


def compare(rows, scores):
    return panelist.compare(survey(rows, scores), instrument=scale(), factor="arm")[0]


@dataclass
class Design:
    """`effect` raises the trait in arm b, and a factor `other` raises it by 1 in its level b.

    With `fixed`, the personas are the same in every run, as for a claim about prompts.
    """

    rows: pl.DataFrame
    shape: str = "symmetric"
    sd: tuple[float, float] = (0.7, 0.7)
    fixed: bool = False

    @cached_property
    def arm(self):
        return level(self.rows, "arm")

    @cached_property
    def other(self):
        return level(self.rows, "other") - 0.5 if "other" in self.rows else 0 * self.arm

    @cached_property
    def samples(self):
        return sampler(self.rows)

    def compare(self, scores):
        return compare_samples(self.samples(scores), "arm")[0]

    def scores(self, rng, effect):
        people = persona_values(np.random.default_rng(1) if self.fixed else rng, self.rows)
        trait = people * np.where(self.arm == 1, *self.sd[::-1]) + self.other
        return item_scores(rng, trait + effect * (self.arm == 1), shape=self.shape)

    def truth(self, effect):
        """Arm a's mean total minus arm b's."""
        people = np.unique(persona_values(np.random.default_rng(1), self.rows))

        def mean(shift, sd):
            centres = np.add.outer(sd * people if self.fixed else 0, np.unique(self.other))
            spread = 0 if self.fixed else sd
            return np.mean([mean_total(c + shift, spread, shape=self.shape) for c in centres.flat])

        return mean(0, self.sd[0]) - mean(effect, self.sd[1])


def checks(name, design, effect=None, standard=None, runs=1000, test_runs=0):
    """Type I error; and under an effect, coverage and the power beside a standard test."""

    def null(rng):
        return {"type I error": rejects(design.compare(design.scores(rng, 0)).p)}

    truth = design.truth(effect or 0)

    def both(rng):
        scores = design.scores(rng, effect)
        result = design.compare(scores)
        found = {"coverage": covers((result.pairs[0].low, result.pairs[0].high), truth)}
        if standard:
            found["power"] = rejects(result.p), rejects(standard[1](design, scores.sum(axis=1)))
        return found | null(rng)

    targets = {"type I error": TYPE_I}
    targets |= {"coverage": COVERAGE} if effect else {}
    targets |= {"power": power(standard[0])} if standard else {}
    return Check("compare", name, both if effect else null, targets, runs, test_runs)


def persona_means(design, totals):
    """Arms × personas, with NaN where a persona is not in an arm."""
    who, arms = design.rows["persona_id"].to_numpy(), design.arm.max() + 1
    place, size = design.arm * (who.max() + 1) + who, arms * (who.max() + 1)
    with np.errstate(invalid="ignore"):
        return (np.bincount(place, totals, size) / np.bincount(place, None, size)).reshape(arms, -1)


def on_means(test):
    return lambda *study: test(*(own[~np.isnan(own)] for own in persona_means(*study))).pvalue


def anova(*blocks):
    """The F test of the arm, after the columns `blocks`, on the rows."""

    def test(design, totals):
        codes = [design.rows[name].to_numpy() for name in (*blocks, "arm")]
        dummies = [1.0 * (code[:, None] == np.unique(code)) for code in codes]
        fits = []
        for x in (np.hstack(dummies[:-1]), np.hstack(dummies)):
            slopes, _, rank, _ = np.linalg.lstsq(x, totals)
            fits.append((((totals - x @ slopes) ** 2).sum(), len(x) - rank))
        (without, df0), (left, df) = fits
        return stats.f.sf((without - left) / (df0 - df) / (left / df), df0 - df, df)

    return test


def oracle(design, totals):
    """The z test of paired and unpaired personas, weighted by their precision."""
    a, b = persona_means(design, totals)
    gaps, a, b = (a - b)[~np.isnan(a - b)], a[np.isnan(b)], b[np.isnan(a)]
    errors = np.array([stats.sem(gaps) ** 2, stats.sem(a) ** 2 + stats.sem(b) ** 2])
    t = np.array([gaps.mean(), a.mean() - b.mean()]) @ (1 / errors) / (1 / errors).sum() ** 0.5
    return 2 * stats.t.sf(abs(t), len(gaps) - 1)


STUDENT = "Student's t", on_means(stats.ttest_ind)
WELCH = "Welch's t", on_means(lambda a, b: stats.ttest_ind(a, b, equal_var=False))
MANN_WHITNEY = "Mann-Whitney", on_means(stats.mannwhitneyu)
PAIRED = "paired t", on_means(stats.ttest_rel)
WILCOXON = "Wilcoxon", on_means(stats.wilcoxon)
ONE_WAY = "ANOVA", on_means(stats.f_oneway)
BLOCKS = "ANOVA in blocks", anova("persona_id")
TWO_WAY = "two-way ANOVA", anova("other")
COMBINED = "paired and unpaired t, combined", oracle
ROWS_T = "Student's t", lambda d, totals: stats.ttest_ind(*(totals[d.arm == j] for j in (0, 1)))[1]

PERSONA, IN_B = pl.col("persona_id"), pl.col("arm") == "b"


def unequal(first, second, repeats=1):
    arm = pl.when(first > PERSONA).then(pl.lit("a")).otherwise(pl.lit("b"))
    return layout(first + second, repeats).with_columns(arm=arm)


def partly_crossed(personas, in_both):
    return layout(personas, 2, within=ARM).filter(
        (in_both > PERSONA) | ((PERSONA % 2 == 1) == IN_B)
    )


def confounded(personas):
    """Three quarters of arm b have the other factor's high level, and a quarter of arm a."""
    high = (PERSONA // 2 % 4 > 0) == IN_B
    other = pl.when(high).then(pl.lit("b")).otherwise(pl.lit("a"))
    return layout(personas, between=ARM).with_columns(other=other)


def with_holes(rows, share):
    return rows.filter(np.random.default_rng(0).random(rows.height) > share)


def high_scorers_skip(rng, design=Design(layout(200, between=ARM))):  # noqa: B008
    """In both arms, nine in ten of those with a total of 14 or more skip an item."""
    null, scores = design.scores(rng, 0), design.scores(rng, 0.25)
    result = design.compare(lose(rng, scores, above=14))
    return {
        "type I error": rejects(design.compare(lose(rng, null, above=14)).p),
        "coverage": covers((result.pairs[0].low, result.pairs[0].high), design.truth(0.25)),
        "power": (rejects(result.p), rejects(STUDENT[1](design, scores.sum(axis=1)))),
    }


def one_arm_refuses(rng, design=Design(layout(200, between=ARM))):  # noqa: B008
    """There is no effect, but half of arm b's high scorers answer nothing."""
    scores = design.scores(rng, 0)
    scores = np.where(design.arm[:, None], lose(rng, scores, above=14, chance=0.5, items=7), scores)
    result = compare(design.rows, scores)
    pair = result.pairs[0]
    return {"false effect": bool(rejects(result.p)), "coverage": covers((pair.low, pair.high), 0)}


def one_arm_skips_a_rare_item(rng, design=Design(layout(300, between=ARM))):  # noqa: B008
    """There is no effect, but arm b skips an item that nearly everybody answers with 0."""
    scores = design.scores(rng, 0)
    scores[:, -1] = np.where(design.arm & (rng.random(len(scores)) < 0.8), np.nan, 0)
    return {"false effect": bool(rejects(design.compare(scores).p))}


def random_loss(rng, rows=layout(40, 3, between=ARM)):  # noqa: B008
    scores = item_scores(rng, persona_values(rng, rows, 0.7))
    scores[rng.random(len(scores)) < 0.15] = np.nan
    result = compare(rows, scores)
    return {"type I error": rejects(result.p), "type I error of loss": rejects(result.loss_p)}


def between(personas, repeats=1, levels=2, **options):
    return Design(layout(personas, repeats, between={"arm": levels}), **options)


def within(personas, repeats=1, levels=2, **options):
    return Design(layout(personas, repeats, within={"arm": levels}), **options)


FLOORED = {"shape": "floored"}
CHECKS = [
    checks("1 persona × 30, within", within(1, 30, fixed=True), 0.17, ROWS_T),
    checks("4 personas × 10, within", within(4, 10, fixed=True), 0.15, BLOCKS, test_runs=60),
    checks("6 personas × 3, within, 3 levels, floored", within(6, 3, 3, fixed=True, **FLOORED)),
    checks("12 personas × 100, between", between(12, 100), 1, STUDENT),
    checks("40 personas × 5, between", between(40, 5), 0.55, STUDENT, test_runs=60),
    checks("40 personas × 5, between, floored", between(40, 5, **FLOORED), 0.55, MANN_WHITNEY),
    checks("300 personas, between, skewed", between(300, shape="skewed"), 0.2, MANN_WHITNEY),
    checks("24 personas × 2, between, 4 levels", between(24, 2, 4), 1, ONE_WAY),
    checks(
        "10 and 60 personas, unequal variances", Design(unequal(10, 60), sd=(1, 0.4)), 0.8, WELCH
    ),
    checks("15 and 60 personas, floored", Design(unequal(15, 60), **FLOORED), 0.7, MANN_WHITNEY),
    checks("30 personas × 4, within", within(30, 4, sd=(1, 1)), 0.12, PAIRED, test_runs=60),
    checks("20 personas × 2, within, floored", within(20, 2, **FLOORED), 0.25, WILCOXON),
    checks("12 personas, within, 4 levels", within(12, 1, 4), 0.3, BLOCKS),
    checks("60 personas × 2, 20 in both levels", Design(partly_crossed(60, 20)), 0.15, COMBINED),
    checks(
        "48 personas, between, unbalanced on another factor", Design(confounded(48)), 0.6, TWO_WAY
    ),
    checks(
        "15 personas, within, 3 × 2 cells, a fifth missing",
        Design(with_holes(layout(15, within={"arm": 3, "other": 2}), 0.2)),
        0.2,
        ("ANOVA in blocks", anova("persona_id", "other")),
        test_runs=40,
    ),
    Check(
        "compare",
        "200 personas, high scorers skip an item",
        high_scorers_skip,
        {"type I error": TYPE_I, "coverage": COVERAGE, "power": power("Student's t without loss")},
    ),
    Check(
        "compare",
        "200 personas, one arm's high scorers refuse",
        one_arm_refuses,
        {"false effect": at_most(0.065), "coverage": at_least(0.93)},
        runs=300,
        test_runs=30,
    ),
    Check(
        "compare",
        "300 personas, one arm skips a rare item",
        one_arm_skips_a_rare_item,
        {"false effect": at_most(0.065)},
        runs=300,
    ),
    Check(
        "compare",
        "40 personas × 3, between, 15% refuse at random",
        random_loss,
        {"type I error": TYPE_I, "type I error of loss": TYPE_I},
    ),
]
