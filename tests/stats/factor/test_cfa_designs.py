"""CFA with missing answers and with repeats, against lavaan and against planted truths."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import panelist
from panelist.errors import EstimationError
from panelist.stats.factor.confirmatory.comparison.invariance import invariance
from panelist.stats.factor.confirmatory.fit import ESTIMATORS, fit_cfa
from tests.stats.factor.factor_data import (
    ANSWERS,
    FACTORS,
    FOLDER,
    ITEMS,
    LOADINGS,
    instrument,
    mentions,
    simulate,
    table,
)

REPEATS = pl.read_csv(FOLDER / "repeats.csv", schema_overrides={"gaps": pl.String})
LAVAAN = json.loads((FOLDER / "repeats.json").read_text())
WHOLE, PERSONAS = REPEATS[ITEMS].to_numpy().astype(float), REPEATS["persona"].to_numpy()
GAPS = np.where(np.array([list(row) for row in REPEATS["gaps"]]) == "1", np.nan, WHOLE)
TWO = instrument()


def assert_like_lavaan(fit, expected):
    for key, value in expected["fit"].items():
        # docs/methods/cfa.md lists these differences.
        if value is not None and key in fit.indices and "gfi" not in key and "h0" not in key:
            tolerance = 3e-3 if key.endswith("robust") else 1e-4
            assert fit.indices[key] == pytest.approx(value, rel=tolerance, abs=tolerance), key
    for key in ("loadings", "loadings_se", "std_loadings_se"):
        found = np.concatenate([getattr(own, key) for own in fit.groups.values()])
        assert_allclose(found, expected[key], rtol=1e-4)


@pytest.mark.parametrize("estimator", ["ML", "MLR"])
def test_fiml_agrees_with_lavaan(estimator):
    assert_like_lavaan(fit_cfa(GAPS, FACTORS, estimator=estimator), LAVAAN["fiml"][estimator])


def test_fiml_across_groups_agrees_with_lavaan():
    found = invariance({"a": GAPS[PERSONAS <= 80], "b": GAPS[PERSONAS > 80]}, FACTORS)
    expected = LAVAAN["scalar"]
    indices = {k: v for k, v in expected["fit"].items() if "pvalue.robust" not in k}
    assert_like_lavaan(found.fits["scalar"], expected | {"fit": indices})


def test_fiml_recovers_what_listwise_loses_where_high_scorers_skip():
    scores = simulate(6000, cuts=None)
    scores[scores[:, 0] + scores[:, 1] > 0.3, 3] = np.nan
    full, listwise = (panelist.cfa(table(scores), listwise=own)[0] for own in (False, True))
    assert (full.missing, full.n, listwise.missing) == ("fiml", 6000, "listwise")
    assert listwise.n == np.isfinite(scores[:, 3]).sum()
    full, listwise = (fit_cfa(scores, FACTORS, listwise=own).estimates for own in (False, True))
    assert (abs(full.std_loadings - LOADINGS) < 3 * full.std_loadings_se).all()
    assert np.abs(listwise.std_loadings - LOADINGS).max() > 0.1


def test_items_that_nobody_answered_together_are_named():
    scores = ANSWERS.copy()
    scores[:300, 0] = scores[300:, 5] = np.nan
    with pytest.raises(EstimationError, match="both x1 and x6"):
        fit_cfa(scores, FACTORS, ITEMS)


@pytest.mark.parametrize(("name", "scores"), [("whole", WHOLE), ("gaps", GAPS)])
def test_clustered_errors_are_lavaans_with_the_jackknifes_correction(name, scores):
    fit, expected = fit_cfa(scores, FACTORS, clusters=PERSONAS), LAVAAN["clustered"][name]
    errors = np.array(expected["loadings_se"]) * (150 / 149) ** 0.5
    assert_allclose(fit.estimates.loadings_se, errors, rtol=1e-4)
    # lavaan has no small-sample correction of the test, so the two are only near.
    assert fit.indices["chisq.scaled"] == pytest.approx(expected["fit"]["chisq.scaled"], rel=0.02)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_copies_of_each_row_add_no_certainty_and_hide_no_misfit(estimator):
    scores, wrong = ANSWERS[:, [0, 1, 2, 4, 3, 5, 6, 7]], FACTORS
    once = fit_cfa(scores, wrong, estimator="MLR" if estimator == "ML" else estimator)
    clusters = np.repeat(np.arange(550), 6)
    often = fit_cfa(scores[clusters], wrong, estimator=estimator, clusters=clusters)
    assert_allclose(often.estimates.loadings_se, once.estimates.loadings_se, rtol=0.01)
    for name in ("rmsea.scaled", "cfi.scaled", "rmsea.robust", "cfi.robust"):
        assert often.indices[name] == pytest.approx(once.indices[name], abs=0.012), name
    assert np.isnan(often.indices["pvalue"]) and often.indices["pvalue.scaled"] < 1e-6


def test_the_same_personas_in_both_groups_sharpen_the_factor_means():
    rows, other = np.arange(0, 450, 3), np.arange(1, 450, 3)
    frame = table(WHOLE[np.r_[rows, other]], arm=["a"] * 150 + ["b"] * 150)
    paired, apart = (
        panelist.cfa(frame.with_columns(persona_id=ids), instrument=TWO, invariance="arm")[0]
        for ids in (np.arange(300) % 150, np.arange(300))
    )
    assert (paired.unit, apart.unit, paired.supported) == ("persona", "row", "scalar")
    sharp, blunt = (one.estimates["scalar"]["arm = b"].factor_means_se for one in (paired, apart))
    assert (sharp < 0.6 * blunt).all()


def test_too_few_personas_give_estimates_and_no_claim():
    frame = table(WHOLE, persona_id=PERSONAS % 12, arm=PERSONAS % 2)
    few, rows = (panelist.cfa(frame, instrument=TWO, unit=unit)[0] for unit in ("persona", "row"))
    assert few.unit is None and mentions(few.warnings, "takes 30 personas", "there are 12")
    assert few.loadings[0].loading == rows.loadings[0].loading and rows.loadings[0].se > 0
    assert np.isnan([few.loadings[0].se, few.fit["pvalue.scaled"], few.fit["rmsea.ci.upper"]]).all()
    assert "nan" not in few.summary() and json.dumps(few.to_dict(), allow_nan=False)
    (across,) = panelist.cfa(frame, instrument=TWO, invariance="arm")
    assert across.supported is None and "not established" in across.summary()
    assert np.isnan([step.p_diff for step in across.steps]).all()


def test_one_personas_repeats_speak_of_that_prompt():
    (result,) = panelist.cfa(table(ANSWERS, persona_id=[1] * 550), instrument=TWO)
    assert result.unit == "row" and mentions(result.warnings, "these prompts alone")
    assert result.fit == fit_cfa(ANSWERS, FACTORS).indices


def test_a_small_group_with_another_structure_is_named():
    small = simulate(120, 2)[:, [0, 1, 4, 5, 2, 3, 6, 7]]
    frame = table(np.r_[simulate(4000, 1), small], arm=["large"] * 4000 + ["small"] * 120)
    (result,) = panelist.cfa(frame, instrument=TWO, invariance="arm")
    assert result.steps[0].cfi > 0.98 and result.supported is None
    assert result.misfitting == ("arm = small",) and "arm = small" in result.summary()
    own = fit_cfa(small, FACTORS).indices["cfi.scaled"]
    assert result.own_fits["arm = small"].cfi == pytest.approx(own, abs=1e-4)


def test_a_small_group_with_a_shifted_item_is_not_scalar():
    found = invariance(
        {"large": simulate(8000, 1), "small": simulate(150, 2, shift=0.7 * np.eye(8)[0])}, FACTORS
    )
    assert found.steps[-1].cfi_diff > -0.01 > found.steps[-1].small_group_cfi_diff
    assert found.supported == "metric"


def test_the_corrected_test_keeps_its_rate_where_lavaans_does_not():
    rng, found = np.random.default_rng(0), []
    for _ in range(60):
        scores = rng.normal(size=(60, 1)) + rng.normal(size=(60, 21))
        fit = fit_cfa(scores, {"f": range(21)}).indices
        assert (fit["rmsea.ci.lower.corrected"] > 0) == (fit["pvalue.corrected"] < 0.05)
        assert fit["rmsea.ci.lower.corrected"] <= fit["rmsea.corrected"]
        found.append((fit["pvalue.corrected"], fit["pvalue.scaled"]))
    ours, lavaans = np.mean(np.array(found) < 0.05, axis=0)
    assert ours <= 0.1 and lavaans > 0.4


def test_the_corrected_rmsea_is_lavaans_in_a_large_sample_in_any_order():
    scores, one = simulate(5000), {"f": range(len(ITEMS))}
    fit, turned = (fit_cfa(rows, one).indices for rows in (scores, scores[::-1]))
    assert fit["rmsea.corrected"] == pytest.approx(fit["rmsea.scaled"], rel=0.01)
    assert fit["rmsea.ci.lower.corrected"] < fit["rmsea.scaled"] < fit["rmsea.ci.upper.corrected"]
    assert turned["chisq.corrected"] == pytest.approx(fit["chisq.corrected"])


def test_the_summary_has_the_corrected_test_or_with_few_floored_answers_none():
    (result,) = panelist.cfa(table(simulate(200)), instrument=TWO)
    assert result.headline["pvalue"] == result.fit["pvalue.corrected"]
    assert "corrected χ²" in result.summary()
    (result,) = panelist.cfa(table(simulate(60, cuts=(0.9, 1.5, 2))), instrument=TWO)
    assert np.isnan(result.headline["pvalue"]) and result.fit["pvalue.scaled"] > 0
    assert "no test" in result.summary() and mentions(result.warnings, "not tested", "skewed")
