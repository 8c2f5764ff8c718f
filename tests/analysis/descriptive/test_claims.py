"""A comparison claims what its test tested, and hides no loss."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.error_rate_checks.designs import item_scores, layout, level, scale, survey
from panelist.analysis.descriptive.absent import absent_rows
from panelist.analysis.descriptive.compare import compare
from panelist.reporting.sections.comparisons import _cautions, _findings


def compared(rows, scores):
    return compare(survey(rows, scores), instrument=scale(), factor="arm")[0]


def test_where_ranks_and_means_point_opposite_ways_p_goes_with_the_ranks():
    rows, rng = layout(600, between={"arm": 2}), np.random.default_rng(1)
    in_b = level(rows, "arm") == 1
    chance = np.where(in_b, np.where(np.arange(600) < 170, 0.9, 0.03), 0.2)
    scores = rng.binomial(3, chance[:, None], (600, 7)).astype(float)
    result, ranks = compared(rows, scores), stats.rankdata(scores.sum(axis=1)) / 6
    (pair,) = result.pairs
    assert (result.test, result.tested) == ("Welch's t on ranks", "ranks")
    assert result.p == pytest.approx(stats.ttest_ind(ranks[~in_b], ranks[in_b], equal_var=False)[1])
    assert pair.rank_difference == pytest.approx(50 * pair.cliffs_delta) and pair.high < 0
    assert "points above b. In means, which p does not test, a minus b is -" in result.summary()
    (finding,) = _findings([[result]], [], "totals")
    assert "differ in rank" in finding and "“a” ranks higher" in finding
    assert finding.endswith("That the means differ in the same way is not established.")


@pytest.mark.parametrize("repeats", [1, 3])
def test_absent_rows_are_lost_like_blank_ones(repeats):
    rows, rng = layout(60, repeats, within={"arm": 2}), np.random.default_rng(1)
    trait = rng.normal(size=60)[rows["persona_id"]] + rng.normal(0, 0.7, rows.height)
    scores, lost = item_scores(rng, trait), (level(rows, "arm") == 0) & (trait > 0.5)
    blank = compared(rows, np.where(lost[:, None], np.nan, scores))
    absent = compared(rows.filter(~lost), scores[~lost])
    assert absent.p is blank.p is None and absent.levels == blank.levels
    assert absent.loss_p == pytest.approx(blank.loss_p)
    assert absent.pairs[0].bounds == pytest.approx(blank.pairs[0].bounds)


@pytest.mark.parametrize(
    ("visits", "absent"),
    [
        (["ab", "b", "b", "b"], 3),
        (["ab", "bc", "ca"], 0),  # Dealt out in turn.
        (["ab", "a", "a", "b", "b"], 0),  # Between, but for one.
        (["aab", "aab"], 0),  # More repeats in one level.
        (["aabb", "ab"], 0),  # More repeats of one persona.
    ],
)
def test_rows_are_absent_only_where_the_design_had_them(visits, absent):
    levels = np.array(["abc".index(one) for one in "".join(visits)])
    persona = np.repeat(np.arange(len(visits)), list(map(len, visits)))
    assert len(absent_rows(levels, persona, [])[0]) == absent


@pytest.mark.parametrize("levels", [2, 3])
def test_a_level_in_which_everybody_refused_is_named(levels):
    rows, rng = layout(120, between={"arm": levels}), np.random.default_rng(1)
    scores = item_scores(rng, rng.normal(size=120))
    scores[rows.select(pl.col("arm") == "a").to_series()] = np.nan
    result = compared(rows, scores)
    assert result.lost_levels == ["a"] and result.levels[0].lost == 1 and result.loss_p < 0.001
    assert ("nobody has a total in a" if levels == 2 else "without a") in result.summary()
    assert "not established" in _findings([[result]], [], "totals")[0]
    assert "arm = a" in _cautions([result])[-1]
