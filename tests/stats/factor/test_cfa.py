import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from panelist.errors import EstimationError, InputError
from panelist.stats.factor.confirmatory.comparison.invariance import invariance
from panelist.stats.factor.confirmatory.fit import ESTIMATORS, fit_cfa
from tests.stats.factor.factor_data import (
    ANSWERS,
    EXPECTED,
    FACTORS,
    GROUPS,
    ITEMS,
    LOADINGS,
    mentions,
    reference,
    simulate,
)

SEVEN = (-1.5, -0.9, -0.3, 0.3, 0.9, 1.5)


def assert_indices(found, expected, tolerance, skip=()):
    for key, value in expected.items():
        if value is not None and not key.startswith(skip):
            assert found[key] == pytest.approx(value, rel=tolerance, abs=tolerance), key


def assert_like_lavaan(fit, expected, skip=()):
    # lavaan 0.7 gives `gfi` a new meaning; ours is its `gfi_lisrel`.
    indices = {k: v for k, v in expected["fit"].items() if k.split(".")[0] != "gfi"}
    if expected["thresholds"]:  # It also divides this one by N, where 0.6 and we take N - groups.
        n = len(ANSWERS)
        for key in [key for key in indices if key.startswith("rmsea") and key.endswith("robust")]:
            if "pvalue" in key:
                del indices[key]
            elif indices[key] is not None:
                indices[key] *= (n / (n - len(fit.groups))) ** 0.5
    assert_indices(fit.indices, indices, 1e-4, skip)
    groups = fit.groups.values()
    for key in ("loadings", "loadings_se", "std_loadings", "std_loadings_se"):
        assert_allclose(np.concatenate([getattr(g, key) for g in groups]), expected[key], atol=1e-4)
    for key in ("thresholds", "thresholds_se"):
        flat = [x for g in groups for cuts in getattr(g, key).values() for x in cuts.values()]
        assert_allclose(flat, expected[key], atol=2e-4)
    covariances = [g.factor_correlations[0, 1] * g.factor_variances.prod() ** 0.5 for g in groups]
    assert_allclose(covariances, expected["covariances"], atol=1e-4)
    assert fit.estimates.factor_correlations_se[0, 1] == pytest.approx(
        expected["covariances_se"][0], abs=1e-4
    )
    if expected["means"]:
        assert_allclose(np.ravel([g.factor_means for g in groups]), expected["means"], atol=1e-4)
        errors = np.ravel([g.factor_means_se for g in groups])
        assert_allclose(errors, expected["means_se"], atol=2e-4)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_agrees_with_lavaan(estimator):
    fit = fit_cfa(ANSWERS, FACTORS, ITEMS, estimator=estimator)
    assert fit.admissible and not fit.warnings
    assert_like_lavaan(fit, EXPECTED["cfa"][estimator])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_invariance_agrees_with_lavaan(estimator):
    found = invariance(GROUPS, FACTORS, ITEMS, estimator=estimator)
    expected = EXPECTED["invariance"][estimator]
    assert [step.level for step in found.steps] == list(expected["models"])
    # The two departures that docs/methods/cfa.md lists.
    robust = ("cfi.robust", "tli.robust", "nnfi.robust", "rni.robust")
    skip = robust if estimator == "WLSMV" else ("scaling.factor.h0",)
    for level, fit in found.fits.items():
        assert_like_lavaan(fit, expected["models"][level], skip)
    for step in found.steps[1:]:
        test = expected["differences"][step.level]
        assert (step.chisq_diff, step.df_diff) == pytest.approx((test["chisq"], test["df"]), 1e-4)
        assert step.p_diff == pytest.approx(test["p"], rel=1e-3)
    # Group c has a weaker second loading.
    assert found.supported == ("thresholds" if estimator == "WLSMV" else "configural")


def test_the_robust_cfi_of_two_copies_of_a_group_is_that_of_one():
    scores = simulate(300, loadings=LOADINGS * 0.9)[:, [0, 1, 2, 4, 3, 5, 6, 7]]
    one = fit_cfa(scores, FACTORS, estimator="WLSMV").indices["cfi.robust"]
    two = invariance({"a": scores, "b": scores}, FACTORS, estimator="WLSMV").fits["configural"]
    assert one < 0.95 and two.indices["cfi.robust"] == pytest.approx(one, abs=1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    "name",
    [
        "sim_unidim",
        "sim_grm60",
        "bfi",
        "holzinger",
        "phd_male",
        "prof_male",
        "cell_phd_male_e3_neg",
    ],
)
def test_reference(shared, name, estimator):
    data = reference(shared, name)
    expected = data.read("cfa").get(estimator)
    if expected is None or "error" in expected:
        with pytest.raises(EstimationError, match="singular" if expected else "Use MLR"):
            fit_cfa(data.keyed, data.scales, data.items, estimator=estimator)
        return
    fit = fit_cfa(data.keyed, data.scales, data.items, estimator=estimator, listwise=True)
    assert (fit.admissible, fit.estimates.n) == (expected["admissible"], expected["n"])
    if not fit.admissible:
        assert mentions(fit.warnings, "inadmissible")
        return
    assert_indices(fit.indices, expected["fit"], 1e-3)
    order = [fit.items.index(item) for item in data.read("cfa")["items"]]
    for key in ("loadings", "loadings_se", "std_loadings", "residual_variances"):
        assert_allclose(getattr(fit.estimates, key)[order], expected[key], atol=1e-3)
    assert_allclose(fit.estimates.factor_correlations, expected["factor_correlations"], atol=1e-3)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_recovers_known_parameters(estimator):
    cuts = (-0.2, 0.7, 1.5) if estimator == "WLSMV" else None
    found = fit_cfa(simulate(20_000, cuts=cuts), FACTORS, ITEMS, estimator=estimator).estimates
    assert (abs(found.std_loadings - LOADINGS) < 3.5 * found.std_loadings_se).all()
    assert found.std_loadings_se.max() < 0.01
    assert found.factor_correlations[0, 1] == pytest.approx(0.4, abs=0.025)
    if cuts:
        assert_allclose(list(found.thresholds["x3"].values()), cuts, atol=0.04)


def test_the_unit_of_an_item_changes_no_standardised_figure():
    units = 10.0 ** np.arange(-3, 5)
    plain, scaled = (fit_cfa(y, FACTORS) for y in (ANSWERS, ANSWERS * units + 1e4))
    assert_allclose(scaled.estimates.std_loadings, plain.estimates.std_loadings, atol=1e-5)
    assert scaled.indices["chisq.scaled"] == pytest.approx(plain.indices["chisq.scaled"], 1e-5)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_shifted_trait_is_invariant_and_a_shifted_item_is_not(estimator):
    cuts = SEVEN if estimator == "WLSMV" else None
    first = simulate(2000, 1, cuts=cuts)
    trait = simulate(2000, 2, cuts=cuts, shift=0.5 * LOADINGS)
    item = simulate(2000, 2, cuts=cuts, shift=0.5 * np.eye(8)[0])
    found = invariance({"a": first, "b": trait}, FACTORS, estimator=estimator)
    assert found.supported == "scalar"
    assert_allclose(found.fits["scalar"].groups["b"].factor_means, 0.5, atol=0.1)
    assert invariance({"a": first, "b": item}, FACTORS, estimator=estimator).supported == "metric"


@pytest.mark.parametrize(("cuts", "tested"), [((0.6,), [0, 0, 4]), ((-0.5, 0.5), [0, 6, 6])])
def test_items_with_few_categories_test_only_what_they_can(cuts, tested):
    groups = {seed: simulate(800, int(seed), cuts=cuts) for seed in "12"}
    found = invariance(groups, FACTORS, estimator="WLSMV")
    assert [step.df_diff for step in found.steps[1:]] == tested
    assert np.isnan(found.steps[1].p_diff) and found.supported == "scalar"


def test_a_poor_configural_model_supports_nothing():
    assert invariance(GROUPS, {"all": range(8)}).supported is None


def gapped(scores):
    scores[:, 0] = np.select([scores[:, 0] == 1, scores[:, 0] == 4], [2, 3], scores[:, 0])
    return scores


def test_thresholds_are_labelled_by_the_real_categories():
    scores = gapped(simulate(600, cuts=SEVEN))
    found = fit_cfa(scores, FACTORS, ITEMS, estimator="WLSMV").estimates.thresholds["x1"]
    assert list(found) == ["2|3", "3|5", "5|6", "6|7"]
    assert found["3|5"] == pytest.approx(norm.ppf(np.mean(scores[:, 0] <= 3)), abs=1e-5)


def test_a_gap_in_one_group_is_merged_in_all_and_named():
    groups = {"a": simulate(900, 1, cuts=SEVEN), "b": gapped(simulate(900, 2, cuts=SEVEN))}
    before = {name: scores.copy() for name, scores in groups.items()}
    found = invariance(groups, FACTORS, ITEMS, estimator="WLSMV")
    assert mentions(found.warnings, "merged", "x1 (1+2; 4+5)")
    for name, estimates in found.fits["configural"].groups.items():
        assert list(estimates.thresholds["x1"]) == ["2|3", "3|4", "5|6", "6|7"]
        share = np.mean(groups[name][:, 0] <= 5)
        assert estimates.thresholds["x1"]["5|6"] == pytest.approx(norm.ppf(share), abs=1e-5)
        assert_allclose(groups[name], before[name])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_constant_items_are_named_and_left_out(estimator):
    scores = ANSWERS.copy()
    scores[:, 2] = 1
    fit = fit_cfa(scores, FACTORS, ITEMS, estimator=estimator)
    assert "x3" not in fit.items and mentions(fit.warnings, "constant", "x3")
    found = invariance({"a": ANSWERS, "b": scores}, FACTORS, ITEMS, estimator=estimator)
    assert mentions(found.warnings, "constant in b", "x3")
    scores[:, 4:7] = 2
    fit = fit_cfa(scores, FACTORS, ITEMS, estimator=estimator)
    assert fit.factors == ("f1",) and mentions(fit.warnings, "fewer than 2", "f2")
    assert mentions(fit.warnings, "no degrees of freedom")


def test_identical_items():
    scores = ANSWERS.copy()
    scores[:, 1] = scores[:, 0]
    with pytest.raises(EstimationError, match=r"singular.*x1, x2,"):
        fit_cfa(scores, FACTORS, ITEMS)
    fit = fit_cfa(scores, FACTORS, ITEMS, estimator="WLSMV")
    assert mentions(fit.warnings, "±1", "x1 with x2") and fit.indices["df"] == 18


def exactly(correlations, n=200):
    noise = np.random.default_rng(0).normal(size=(n, len(correlations)))
    return np.linalg.qr(noise - noise.mean(axis=0)).Q @ np.linalg.cholesky(correlations).T


def test_a_heywood_case_is_named():
    fit = fit_cfa(exactly([[1, 0.8, 0.7], [0.8, 1, 0.4], [0.7, 0.4, 1]]), {"f": [0, 1, 2]}, ITEMS)
    assert not fit.admissible and mentions(fit.warnings, "Heywood", "x1")
    assert fit.estimates.std_loadings[0] == pytest.approx((0.8 * 0.7 / 0.4) ** 0.5, abs=1e-5)


def test_factors_that_correlate_over_one_are_named():
    within = np.kron(np.eye(2), np.ones((2, 2)))
    fit = fit_cfa(exactly(0.5 - 0.2 * within + 0.7 * np.eye(4)), {"a": [0, 1], "b": [2, 3]})
    assert not fit.admissible and mentions(fit.warnings, "a with b: 1.667")


@pytest.mark.parametrize(
    "correlations", [[[1, 0.3, 0.3], [0.3, 1, -0.2], [0.3, -0.2, 1]], np.eye(4)]
)
def test_a_model_without_a_solution_is_refused(correlations):
    with pytest.raises(EstimationError, match=r"did not converge|do not identify"):
        fit_cfa(exactly(correlations), {"f": range(len(correlations))})


def test_refusals():
    with pytest.raises(EstimationError, match="more complete respondents"):
        fit_cfa(ANSWERS[:8], FACTORS)
    with pytest.raises(EstimationError, match="Nobody answered x8"):
        fit_cfa(ANSWERS * [1, 1, 1, 1, 1, 1, 1, np.nan], FACTORS, ITEMS)
    with pytest.raises(EstimationError, match="too many for WLSMV"):
        fit_cfa(np.tile(ANSWERS, 20), {"f": range(160)}, estimator="WLSMV")
    with pytest.raises(InputError, match="Did you mean 'WLSMV'"):
        fit_cfa(ANSWERS, FACTORS, estimator="wlsm")
