"""`reliability`, `dimensions` and `cfa`, from tables and from the command line."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from panelist import InputError, cfa, dimensions, ega, import_answers, reliability
from panelist.importing.survey.survey import Survey
from tests.stats.factor.factor_data import (
    ANSWERS,
    EXPECTED,
    FOLDER,
    TABLE,
    instrument,
    mentions,
    reference,
    simulate,
    table,
)

TWO = instrument()


def test_reverse_keys_are_applied_and_a_missing_one_is_named():
    flipped = TABLE.with_columns(x2=5 - pl.col("x2"))
    keyed = reliability(flipped, instrument=instrument(reverse=["x2"]))
    assert [result.subscale for result in keyed] == ["f1", "f2"]
    assert keyed[0].omega == pytest.approx(EXPECTED["reliability"]["ml"]["omega"], abs=1e-5)
    assert mentions(reliability(flipped, instrument=TWO)[0].warnings, "x2", "reverse keys")
    fit = cfa(flipped, instrument=instrument(reverse=["x2"]))[0]
    loadings = [row.std_loading for row in fit.loadings]
    assert_allclose(loadings, EXPECTED["cfa"]["MLR"]["std_loadings"], atol=1e-4)


def pooled(loadings):
    cell = np.repeat(np.arange(6), 100)
    scores = simulate(600, loadings=loadings, shift=(cell[:, None] - 2.5) / 2)
    return Survey(table(scores, event=cell), factors=["event"])


def test_alpha_from_cells_alone_is_exposed():
    found = reliability(pooled(0), instrument=TWO, boot=40)[0]
    assert found.alpha > 0.8 and abs(found.within_cell_alpha) < 0.15 and found.cells == 6
    low, high = found.intervals["within_cell_alpha"]
    assert low < found.within_cell_alpha < high < 0.3
    assert mentions(found.warnings, "between the 6 cells alone")
    real = reliability(pooled(0.8), instrument=TWO)[0]
    assert real.within_cell_alpha > 0.7 and not mentions(real.warnings, "cells")


def test_a_dataset_gives_its_tables_results(tmp_path):
    survey = pooled(0.5)
    dataset = import_answers(survey, out=tmp_path / "data", instrument=TWO)
    stored, direct = reliability(dataset)[0], reliability(survey, instrument=TWO)[0]
    assert stored.cells == 6
    assert stored.within_cell_alpha == pytest.approx(direct.within_cell_alpha)
    assert cfa(dataset)[0].fit["cfi"] == pytest.approx(cfa(survey, instrument=TWO)[0].fit["cfi"])


def test_repeated_personas_do_not_narrow_the_interval():
    def interval(repeats, personas=60):
        scores = np.repeat(ANSWERS[:personas], repeats, axis=0)
        frame = table(scores, persona_id=np.repeat(np.arange(personas), repeats))
        return reliability(frame, instrument=TWO, boot=30)[0]

    once, often = interval(1), interval(10)
    assert (once.resampled, often.resampled) == ("rows", "personas")
    for name in ("alpha", "stratified_alpha"):
        assert np.ptp(often.intervals[name]) == pytest.approx(np.ptp(once.intervals[name]), 0.4)
    assert not mentions(often.warnings, "cells alone")
    few = interval(10, personas=9)
    assert not few.intervals and mentions(few.warnings, "takes 20 personas", "there are 9")


def test_feldts_test_is_paired_where_the_respondents_are_the_same():
    assert [t.paired for t in reliability(TABLE, instrument=TWO, by="group")[0].feldt] == [
        False
    ] * 2
    noisy = np.where(np.random.default_rng(0).random(ANSWERS.shape) < 0.3, 2, ANSWERS)
    first, second = (
        table(scores, respondent_id=np.arange(550), variant=[name] * 550)
        for name, scores in (("a", ANSWERS), ("b", noisy))
    )
    tests = [
        reliability(pl.concat([first, other]), instrument=TWO, by="variant")[0].feldt[0]
        for other in (second, second.reverse())
    ]
    assert tests[0].paired and tests[0].p < 0.001 and tests[0].other == {"variant": "b"}
    assert tests[0].statistic == pytest.approx(tests[1].statistic)


@pytest.mark.parametrize(
    ("analysis", "key"), [(reliability, "alpha"), (dimensions, "ekc_factors"), (cfa, "fit")]
)
def test_a_group_without_variance_does_not_sink_the_others(analysis, key):
    frame = table(np.r_[ANSWERS, np.ones((20, 8))], group=["a"] * 550 + ["b"] * 20)
    results = analysis(frame, instrument=TWO, by="group")
    assert getattr(results[0], key) is not None
    assert getattr(results[-1], key) is None and mentions(results[-1].warnings, "onstant", "x8")
    assert results.tables() and repr(results) and json.dumps(results.to_dicts(), allow_nan=False)


@pytest.mark.parametrize("seed", range(12))
def test_degenerate_answers_give_words_and_never_an_exception(seed):
    """Few respondents, rare answers, gaps and copied items, as one cell of an LLM gives."""
    random = np.random.default_rng(seed)
    n = [6, 12, 40, 120][seed % 4]
    scores = 1 + random.binomial(3, random.uniform(0, 0.3, 8) ** 2 * 3, (n, 8)).astype(float)
    scores[:, seed % 3] = scores[:, 0]
    scores[random.random(scores.shape) < 0.02] = np.nan
    frame = table(scores, group=np.arange(n) % 2)
    every = [reliability(frame, instrument=TWO, boot=2), dimensions(frame, instrument=TWO, draws=3)]
    for estimator in ("MLR", "WLSMV"):
        every += [
            cfa(frame, instrument=TWO, estimator=estimator, invariance=by) for by in ("", "group")
        ]
    for results in every:
        assert all(result.warnings for result in results)
        assert repr(results) and json.dumps(results.to_dicts(), allow_nan=False)
        results.tables()


def test_dimensions_does_not_pass_two_factors_for_one():
    found = dimensions(TABLE, instrument=TWO, draws=20)[0]
    assert (found.ekc_factors, found.parallel_factors, found.efa.n_factors) == (2, 2, 2)
    verdicts = {(row.partition, row.below_cutoffs) for row in found.detect}
    assert verdicts == {("one cluster", True), ("subscales", False), ("factors", False)}
    assert mentions(found.warnings, "no evidence of one dimension")
    part = dimensions(TABLE, instrument=TWO, subscale="F2", draws=0, detect_on="sum")[0]
    assert part.items == ("x5", "x6", "x7", "x8") and part.ekc_factors == 1


def test_detect_on_our_own_grm_score(shared):
    data = reference(shared, "sim_unidim")
    expected = data.read("detect")["by_score"]["eap"]["unweighted"]["DETECT"]
    found = dimensions(data.keyed, detect_on="grm", draws=0)[0]
    assert found.detect[0].detect == pytest.approx(expected, abs=0.01)


def test_invariance_within_each_group_of_another_column():
    frame = pl.concat([TABLE.with_columns(wave=pl.lit(wave)) for wave in (1, 2)])
    results = cfa(frame, instrument=TWO, by="wave", invariance="GROUP", estimator="ml")
    assert [result.group for result in results] == [{"wave": 1}, {"wave": 2}]
    expected = EXPECTED["invariance"]["ML"]["differences"]["metric"]["chisq"]
    assert results[1].steps[1].chisq_diff == pytest.approx(expected, 1e-4)
    with pytest.raises(InputError, match="at least 2 groups"):
        cfa(frame, instrument=TWO, where="wave = 1", invariance="wave")


@pytest.mark.parametrize(
    ("arguments", "keys", "printed"),
    [
        ("reliability --boot 5 --seed 1", {"subscale", "alpha", "ordinal_alpha", "omega"}, "omega"),
        ("dimensions --n-factors 3 --rotation varimax --draws 5", {"efa", "detect"}, "F3"),
        ("cfa --estimator wlsmv --by group", {"fit", "loadings"}, "1|2"),
        ("cfa --invariance group --one-factor", {"steps", "supported"}, "fits poorly"),
    ],
)
def test_commands(cli, arguments, keys, printed):
    kind, *options = arguments.split()
    command = ("analyze", kind, FOLDER / "answers.csv", *options)
    assert keys | {"group", "n", "warnings"} <= set(json.loads(cli(*command, "--json").out)[0])
    shown = cli(*command)
    assert shown.code == 0 and printed in shown.out


@pytest.mark.parametrize(
    "arguments",
    [
        "reliability --boot -1",
        "dimensions --subscale nope",
        "dimensions --detect-on mode",
        "cfa --invariance x",
    ],
)
def test_bad_options_exit_2(cli, arguments):
    kind, *options = arguments.split()
    assert cli("analyze", kind, FOLDER / "answers.csv", *options).code == 2


def test_a_coefficient_above_one_is_absent_with_its_reason(shared):
    table = shared / "reference/cell_phd_male_e3_neg/data.csv"
    results = reliability(table, instrument="dass42-1to4")
    odd = [result for result in results if any("Above 1" in note for note in result.warnings)]
    assert odd and all(result.categorical_omega3 is None for result in odd)


@pytest.mark.parametrize(
    ("values", "untested"), [((None, 1), ("x3",)), ((2, 1), ("x3",)), ((1, 1), ())]
)
def test_an_item_that_is_left_out_allows_no_invariance(values, untested):
    halves = [ANSWERS.copy(), ANSWERS.copy()]
    for half, value in zip(halves, values, strict=True):
        half[:, 2] = value or half[:, 2]
    frame = table(np.vstack(halves), g=np.repeat([0, 1], len(ANSWERS)))
    (found,) = cfa(frame, instrument=TWO, invariance="g")
    assert (found.untested, found.supported) == (untested, None if untested else "scalar")
    assert ("not established" in found.summary()) == bool(untested)


@pytest.mark.parametrize("factors", [[], ["event"]])
def test_differences_between_personas_are_not_those_of_cells(factors):
    who = np.repeat(np.arange(100), 6)
    scores = simulate(600, loadings=0, shift=np.random.default_rng(0).normal(size=(100, 1))[who])
    source = Survey(table(scores, persona_id=who, event=np.arange(600) % 2), factors=factors)
    found = reliability(source, instrument=TWO)[0]
    assert found.cells == 1 + len(factors) and not mentions(found.warnings, "cells")
    assert found.within_cell_alpha == (pytest.approx(found.alpha, abs=0.01) if factors else None)


def test_no_structure_is_claimed_in_noise():
    noise = [table(simulate(200, seed, loadings=0)) for seed in range(12)]
    counts = [dimensions(one, instrument=TWO, draws=0, detect_on=())[0] for one in noise]
    networks = [ega(one, instrument=TWO)[0] for one in noise]
    assert any(one.n_dimensions for one in networks)
    assert all("No factor is established" in one.summary() for one in counts)
    assert all("No dimension is established" in one.summary() for one in networks)
    assert ega(TABLE, instrument=TWO)[0].established
    assert dimensions(TABLE, instrument=TWO, draws=0, detect_on=())[0].established
