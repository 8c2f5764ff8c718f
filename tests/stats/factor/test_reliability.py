import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import fdtri, ndtri
from scipy.stats import pearsonr

from panelist.errors import EstimationError
from panelist.stats.factor import reliability as stats
from panelist.stats.factor.reliability_tests import (
    feldt_paired,
    feldt_test,
    jackknife_alpha_test,
    reliability_intervals,
)
from tests.stats.factor.factor_data import (
    ANSWERS,
    EXPECTED,
    LOADINGS,
    mentions,
    reference,
    simulate,
)


def test_agrees_with_semtools():
    found = stats.coefficients(ANSWERS[:, :4])
    ml, wlsmv = EXPECTED["reliability"]["ml"], EXPECTED["reliability"]["wlsmv"]
    expected = {name: ml[name] for name in ("alpha", "omega", "omega3")}
    expected |= {f"categorical_{name}": wlsmv[name] for name in ("omega", "omega3")}
    expected["ordinal_alpha"] = wlsmv["alpha.ord"]
    assert {name: found.values[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert not found.warnings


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
def test_reference(shared, name):
    data = reference(shared, name)
    for scale, expected in data.read("reliability")["scales"].items():
        scores = data.keyed[:, data.scales[scale]]
        found = stats.coefficients(scores, ordinal=name != "holzinger")
        values = found.values
        assert values["alpha"] == pytest.approx(expected["alpha"], abs=1e-10)
        assert values["standardized_alpha"] == pytest.approx(expected["alpha_std"], abs=1e-10)
        if name != "bfi":  # There psych's and the tight values are pairwise.
            item_rest, without = stats.item_statistics(scores)
            assert_allclose(item_rest, expected["psych"]["r_drop"], atol=1e-5)
            assert_allclose(without, expected["psych"]["alpha_if_dropped"], atol=1e-5)
        keys = ("omega", "omega3", "composite_reliability")
        if expected["ml"]["converged"]:
            assert_allclose([values[k] for k in keys], [expected["ml"][k] for k in keys], atol=1e-4)
            assert_allclose(found.loadings, expected["ml"]["std_loadings"], atol=1e-3)
        else:
            assert "omega" not in values and mentions(found.warnings, "No omega", "singular")
        if name == "holzinger" or mentions(found.warnings, "±1"):
            continue
        tight = expected["ordinal_alpha" if name == "bfi" else "ordinal_alpha_tight"]
        assert values["ordinal_alpha"] == pytest.approx(tight, abs=1e-5)
        if name not in ("phd_male", "prof_male"):  # lavaan's polychorics miss their outlier pairs.
            ours = [values[f"categorical_{key}"] for key in keys]
            assert_allclose(ours, [expected["wlsmv"][key] for key in keys], atol=1e-4)


def test_recovers_the_true_reliability():
    random = np.random.default_rng(0)
    trait = random.normal(size=(20_000, 1)) * LOADINGS
    first, second = (
        trait + random.normal(size=trait.shape) * np.sqrt(1 - LOADINGS**2) for _ in "12"
    )
    truth = LOADINGS.sum() ** 2 / (LOADINGS.sum() ** 2 + np.sum(1 - LOADINGS**2))
    assert stats.coefficients(first, ordinal=False).values["omega"] == pytest.approx(
        truth, abs=0.005
    )
    # Categorical omega is the correlation of parallel totals, here with unused categories.
    codes = np.tile([[0, 1, 2], [0, 1, 6]], (4, 1))
    first, second = (codes[np.arange(8), np.searchsorted([0, 1.2], y)] for y in (first, second))
    values = stats.coefficients(first).values
    parallel = np.corrcoef(first.sum(axis=1), second.sum(axis=1))[0, 1]
    assert values["categorical_omega"] == pytest.approx(parallel, abs=0.01)
    assert values["categorical_composite_reliability"] == pytest.approx(truth, abs=0.005)


def test_stratified_alpha_follows_its_definition():
    parts = ANSWERS[:, :4], ANSWERS[:, 4:]
    error = sum(part.sum(axis=1).var() * (1 - stats.alpha(part)) for part in parts)
    found = stats.stratified_alpha(ANSWERS, [range(4), range(4, 8)])
    assert found == pytest.approx(1 - error / ANSWERS.sum(axis=1).var())
    assert found > stats.alpha(ANSWERS)
    with pytest.raises(EstimationError, match="2 items"):
        stats.stratified_alpha(ANSWERS, [range(7), [7]])


def test_a_constant_item_is_named_and_changes_nothing():
    found = stats.coefficients(np.c_[ANSWERS[:, :4], np.full(550, 0.1)], list("abcde"))
    assert found.values == pytest.approx(stats.coefficients(ANSWERS[:, :4]).values)
    assert found.warnings == ("Constant items are left out: e.",)


@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        (np.ones((20, 3)), "at least 2 items"),
        (np.c_[ANSWERS[:, 0], 5 - ANSWERS[:, 0]], "does not vary"),
        (ANSWERS[:2], "Fewer than 3"),
    ],
)
def test_no_number_without_variance(scores, cause):
    found = stats.coefficients(scores)
    assert not found.values and mentions(found.warnings, cause)


def test_two_items_have_alpha_but_no_omega():
    found = stats.coefficients(ANSWERS[:, :2])
    assert set(found.values) == {"alpha", "standardized_alpha", "ordinal_alpha"}
    assert mentions(found.warnings, "No omega", "3 items")


def test_failed_replicates_are_counted_and_too_many_give_no_interval():
    def statistic(rows):
        return {"sure": 0.5 + rows.mean() / 1000} | ({"often": 0.5} if rows[29] == 29 else {})

    found = reliability_intervals(statistic, np.arange(50))
    assert set(found.intervals) == {"sure"} and found.failures["often"] == 30
    assert mentions(found.warnings(), "of 50", "often", "too many")


def test_feldt_on_the_papers_rounded_alphas():
    forms = (0.839, 56), (0.775, 57), (0.815, 65)
    found = [feldt_test(*forms[i], *forms[j]).p for i, j in ((0, 1), (0, 2), (1, 2))]
    assert_allclose(found, [0.22, 0.59, 0.45], atol=0.011)
    assert feldt_test(*forms[1], *forms[0]).p == pytest.approx(found[0])


def test_feldts_paired_statistic_is_the_pitman_morgan_test():
    # With equal error variances, it tests whether two correlated totals have equal variances.
    first, second = ANSWERS[:, :4], ANSWERS[:, 4:]
    x, y = (
        f.sum(axis=1) / f.sum(axis=1).std() / (1 - stats.alpha(f)) ** 0.5 for f in (first, second)
    )
    assert feldt_paired(first, second).p == pytest.approx(pearsonr(x + y, x - y).pvalue)


def test_the_corrected_paired_test_holds_its_level_and_has_more_power():
    random = np.random.default_rng(0)

    def rejected(noise):
        trait = random.normal(size=(100, 1))
        first, second = (trait + sd * random.normal(size=(100, 12)) for sd in (1, noise))
        apart = feldt_test(stats.alpha(first), 100, stats.alpha(second), 100)
        return feldt_paired(first, second).p_corrected < 0.05, apart.p < 0.05

    assert 0.03 < np.mean([rejected(1)[0] for _ in range(600)]) < 0.085
    paired, independent = np.mean([rejected(1.2) for _ in range(200)], axis=0)
    assert paired > independent + 0.3
    with pytest.raises(EstimationError, match="correlate perfectly"):
        feldt_paired(ANSWERS, ANSWERS)


def test_the_jackknife_interval_is_near_normal_theory_and_ignores_copies():
    scores = simulate(300, cuts=None)[:, :4]

    def interval(labels, **options):
        found = reliability_intervals(
            lambda rows: {"alpha": stats.alpha(scores[labels[rows]])}, labels, **options
        )
        return found.intervals["alpha"]

    theory = 1 - (1 - stats.alpha(scores)) * fdtri(299, 299 * 3, [0.975, 0.025])
    once = interval(np.arange(300))
    assert_allclose(once, theory, atol=0.008)
    assert_allclose(interval(np.repeat(np.arange(300), 4)), once)
    assert_allclose(interval(np.arange(300), replicates=50), once, atol=0.015)


def test_the_jackknife_test_agrees_with_feldts_on_normal_answers_and_ignores_copies():
    first, second = simulate(800, 1, cuts=None)[:, :4], simulate(800, 2, cuts=None)[:, 4:]
    ids, copies = np.arange(800), np.repeat(np.arange(800), 3)
    p = jackknife_alpha_test(first, ids, second, ids + 800)
    assert jackknife_alpha_test(
        first[copies], copies, second[copies], copies + 800
    ) == pytest.approx(p)
    feldt = feldt_test(stats.alpha(first), 800, stats.alpha(second), 800)
    assert ndtri(p / 2) == pytest.approx(ndtri(feldt.p / 2), rel=0.2)
