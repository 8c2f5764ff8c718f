import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.error_rate_checks.designs import layout, level, scale, survey
from panelist.analysis.descriptive.compare import compare
from panelist.errors import InputError
from panelist.importing.survey.survey import Survey

SIZES = (3, 8, 30, 90), (1, 3, 12, 60), (2, 3, 6), (1, 2, 5), (2, 4)
TABLE = pl.DataFrame(
    {
        "model": list("aaaaaabbbbbccccccc"),
        "persona_id": list("ppqqrr" + "sstuu" + "vvwwxxx"),
        "Q1": [3, 5, 5, 8, 9, 9, 1, 2, 2, 5, 4, 7, 9, 12, 12, 10, 8, 15],
    }
)


def test_models_can_be_the_factor_and_the_unit_is_stated():
    (result,) = compare(Survey(TABLE, items="Q1"), factor="Model", unit="row")
    assert (result.n, result.H) == pytest.approx((18, 11.405877820856944))
    assert result.test == "Kruskal-Wallis" and "row-level" in result.warnings[-1]
    assert [(p.first, p.second) for p in result.pairs] == [("a", "b"), ("a", "c"), ("b", "c")]
    assert result.pairs[2].p_adjusted == pytest.approx(3 * result.pairs[2].p)
    (means,) = compare(Survey(TABLE, items="Q1"), factor="model", levels="B,a", unit="persona")
    assert [(v.level, v.n, v.median) for v in means.levels] == [("b", 3, 2), ("a", 3, 6.5)]


def test_a_group_without_a_test_does_not_sink_the_others():
    flat = TABLE.with_columns(Q1=pl.lit(4, pl.Int64), site=pl.lit("flat"))
    table = pl.concat([flat, TABLE.with_columns(site=pl.lit("real"))])
    results = compare(Survey(table, items="Q1", factors="site"), factor="model", by="site")
    assert results[0].H is None and "Every total is 4" in results[0].warnings[-1]
    assert results[1].p_adjusted == results[1].p
    assert results.tables()["Kruskal-Wallis tests"].height == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"levels": "a,z"}, "no level 'z'"),
        ({"levels": ["a"]}, "2 to 100"),
        ({"by": "model"}, "`by=`"),
    ],
)
def test_bad_questions(arguments, message):
    with pytest.raises(InputError, match=message):
        compare(TABLE, factor="model", **arguments)


@pytest.mark.parametrize("name", ["phd_male", "prof_male"])
def test_every_reference_test(shared, name):
    folder = shared / "reference" / name
    table = pl.read_csv(folder / "data.csv").hstack(pl.read_csv(folder / "design.csv"))
    found = {}
    for levels in ("positive,negative", "positive,neutral,negative"):
        for r in compare(
            table, instrument="dass42-1to4", factor="valence", levels=levels, by="event"
        ):
            found[r.group["event"], r.subscale, levels] = r
    for test in json.loads((folder / "kruskal.json").read_text())["tests"]:
        result = found[test["event"], test["scale"], ",".join(test["groups"])]
        assert (result.H, result.df) == pytest.approx((test["H"], test["df"]), abs=1e-8)
        spreads = [level.sd for level in result.levels]
        assert (result.test == "Kruskal-Wallis") == (max(spreads) <= 2 * min(spreads))
        p = result.p if result.test == "Kruskal-Wallis" else stats.chi2.sf(result.H, result.df)
        assert p == pytest.approx(test["p"], rel=1e-8, abs=0)
        assert [level.median for level in result.levels] == test["medians"]


def totals(rows, values, **options):
    """`compare` of one continuous item."""
    source = Survey(rows.with_columns(Q1=values), items="Q1", factors=rows.columns[1:])
    return compare(source, factor="arm", **options)[0]


def normal(rows, seed=0):
    random = np.random.default_rng(seed)
    return random.uniform(0, 3, 300)[rows["persona_id"]] + random.uniform(0, 2, rows.height)


def test_personas_in_one_level_count_once():
    rows = layout(14, 5, between={"arm": 2})
    result, means = totals(rows, y := normal(rows)), y.reshape(14, 5).mean(axis=1)
    welch, (pair,) = stats.ttest_ind(means[::2], means[1::2], equal_var=False), result.pairs
    assert (result.test, result.scope, result.n, result.rows) == ("Welch's t", "personas", 14, 70)
    assert (result.statistic, result.p) == pytest.approx(tuple(welch))
    assert (pair.low, pair.high) == pytest.approx(tuple(welch.confidence_interval()))
    rows_apart = y[level(rows, "arm") == 0], y[level(rows, "arm") == 1]
    spread = np.sqrt(np.var(rows_apart, axis=1, ddof=1).mean())
    assert pair.cohens_d == pytest.approx(pair.difference / spread)
    by_row = totals(rows, y, unit="row")
    assert (result.H, by_row.p) == pytest.approx(tuple(stats.kruskal(*rows_apart)))


def test_personas_in_both_levels_are_paired_over_the_other_factors():
    rows = layout(12, 2, within={"arm": 2, "other": 3})
    result = totals(rows, y := normal(rows))
    paired = stats.ttest_rel(*y.reshape(12, 2, 6).mean(axis=2).T)
    assert result.test == "paired t" and result.p == pytest.approx(paired.pvalue)


def test_under_ten_personas_the_claim_is_about_their_prompts():
    rows = layout(9, 6, within={"arm": 2})
    y = 10 * rows["persona_id"].to_numpy() + normal(rows) + level(rows, "arm")
    result = totals(rows, y)
    assert (result.scope, result.n) == ("prompts", 108) and result.p < 1e-6 and result.H < 1
    assert "these prompts only" in result.summary()
    assert totals(rows, y, unit="persona").scope == "personas"
    one = totals(rows[:12], y[:12])
    assert one.test == "Kruskal-Wallis" and one.p == pytest.approx(stats.chi2.sf(one.H, 1))


def test_another_factor_is_held_constant_or_named():
    rows = layout(80, between={"arm": 2})
    other = (np.arange(80) // 2 % 5 > 0) == level(rows, "arm")
    y = normal(rows) + 10 * other
    assert totals(rows, y).p < 0.001
    (pair,) = totals(rows.with_columns(other=other), y).pairs
    slopes = np.linalg.lstsq(np.c_[level(rows, "arm"), other, np.ones(80)], y)[0]
    assert pair.difference == pytest.approx(-slopes[0]) and pair.low < 0 < pair.high
    nested = totals(rows.with_columns(wording=np.arange(80) % 4), y)
    assert "cannot be told from that of wording" in nested.warnings[-1]


def test_a_level_with_one_persona_is_not_tested():
    rows = layout(13, 3).with_columns(arm=np.repeat([*"ab" * 6, "c"], 3))
    result = totals(rows, normal(rows))
    assert result.df == 2 and [pair.p is None for pair in result.pairs] == [False, True, True]


def test_a_difference_without_any_noise_has_the_p_of_a_sign_test():
    rows = layout(12, 2, within={"arm": 2})
    result = totals(rows, rows["persona_id"].to_numpy() + level(rows, "arm"))
    assert result.p == 0.5**11 and result.pairs[0].low is None
    json.dumps(result.to_dict(), allow_nan=False)
    assert totals(rows, rows["persona_id"]).p == 1


def test_loss_that_could_make_the_effect_leaves_it_not_established():
    rows, half = layout(120, between={"arm": 2}), np.random.default_rng(0).integers(0, 4, (60, 7))
    whole = np.repeat(half, 2, axis=0).astype(float)
    refuses = (level(rows, "arm") == 1) & (whole.sum(axis=1) > 11)
    source = survey(rows, np.where(refuses[:, None], np.nan, whole))
    (result,) = compare(source, instrument=scale(), factor="arm")
    (pair,) = result.pairs
    assert result.loss_p < 0.001 and result.p is None and "not established" in result.summary()
    assert result.levels[1].incomplete == refuses.sum()
    best = np.where(refuses, 21, whole.sum(axis=1))
    assert pair.bounds[0] == pytest.approx(best[::2].mean() - best[1::2].mean())
    assert pair.low < pair.bounds[0] < 0 < pair.difference < pair.bounds[1] < pair.high
    assert compare(source, instrument=scale(), factor="arm", unit="row")[0].p < 0.05


def test_an_effect_stands_where_loss_cannot_overturn_it():
    rows = layout(120, between={"arm": 2})
    scores = np.random.default_rng(0).integers(0, 2, (120, 7)) + 2.0 * level(rows, "arm")[:, None]
    scores[1:20:2], scores[21:60:2, 0] = np.nan, np.nan
    (result,) = compare(survey(rows, scores), instrument=scale(), factor="arm")
    assert result.loss_p < 0.001 and result.p < 0.001 and result.levels[1].n == 50


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_ragged_designs_give_a_result_or_a_reason():
    random = np.random.default_rng(0)
    for _ in range(40):
        n, personas, levels, others, top = (int(random.choice(one)) for one in SIZES)
        columns = {"persona_id": personas, "arm": levels, "other": others}
        rows = pl.DataFrame({name: random.integers(0, k, n) for name, k in columns.items()})
        scores = random.integers(0, top, (n, 7)).astype(float)
        scores[random.random(n) < random.choice([0, 0.5]) * (1 + (rows["arm"] == 0).to_numpy())] = (
            np.nan
        )
        scores[:2], rows[0, "arm"], rows[1, "arm"] = [[0], [top - 1]], 0, 1
        unit = [None, None, "row", "persona"][random.integers(4)]
        (result,) = compare(survey(rows, scores), instrument=scale(), factor="arm", unit=unit)
        assert result.summary() and result.tables()
        assert result.warnings if result.p is None else 0 <= result.p <= 1


def test_an_empty_repeat_in_a_table_counts_as_lost():
    rows = layout(20, 3, between={"arm": 2})
    scores = np.random.default_rng(0).integers(0, 4, (60, 7)).astype(float)
    scores[3::6] = np.nan
    (result,) = compare(survey(rows, scores), instrument=scale(), factor="arm")
    assert [level.incomplete for level in result.levels] == [0, 10] and result.loss_p < 0.001
