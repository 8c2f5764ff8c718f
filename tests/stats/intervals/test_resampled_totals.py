import numpy as np
import pytest
from scipy import stats

from panelist.stats.intervals import resampled_totals
from panelist.stats.intervals.resampled_totals import total_intervals as with_bounds

RNG = np.random.default_rng(0)


def total_intervals(*sides, **options):
    return with_bounds(*sides, **options).intervals


def test_intervals_agree_with_rs_boot(monkeypatch):
    """boot 1.3.32: `boot.ci(type = "stud")` on 100,000 resamples, stratified by side."""
    first = np.arange(10.0).repeat([18, 14, 9, 6, 4, 3, 2, 2, 1, 1])
    second = np.arange(13.0).repeat([2, 4, 7, 10, 12, 13, 12, 10, 8, 5, 4, 2, 1])
    allowed = total_intervals(first, second, draws=100_000)["variance_ratio"]
    monkeypatch.setattr(resampled_totals, "_SKEW_ALLOWANCE", 0)
    found = total_intervals(first, second, draws=100_000)
    # The first sample is the skewed one, so it is the upper end that moves.
    assert allowed[0] == pytest.approx(found["variance_ratio"][0], abs=0.005)
    assert 1.04 < allowed[1] / found["variance_ratio"][1] < 1.12
    assert found["mean_difference"] == pytest.approx((-4.114, -2.501), abs=0.02)
    assert found["standardized_difference"] == pytest.approx((-1.554, -0.915), abs=0.01)
    assert found["variance_ratio"] == pytest.approx((0.424, 1.262), abs=0.01)
    assert np.mean(found["wasserstein"]) == pytest.approx(stats.wasserstein_distance(first, second))


def test_normal_samples_get_welchs_and_fishers_intervals():
    first, second = (stats.norm.ppf(np.arange(0.5, n) / n, n / 100, n / 300) for n in (600, 900))
    found, ratio = total_intervals(first, second), first.var(ddof=1) / second.var(ddof=1)
    welch = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    fisher = ratio / stats.f.ppf([0.975, 0.025], 599, 899)
    for name, (low, high) in {"mean_difference": welch, "variance_ratio": fisher}.items():
        assert found[name] == pytest.approx((low, high), abs=0.06 * (high - low))
    assert found == total_intervals(first, second) != total_intervals(first, second, seed=1)


def test_copies_of_a_persona_narrow_nothing():
    first, second = np.random.default_rng(2).normal(10, 3, (2, 300)).round()
    once = total_intervals(first, second)
    copied = total_intervals(first.repeat(5), second, (np.arange(300).repeat(5), None))
    for name, (low, high) in once.items():
        assert copied[name] == pytest.approx((low, high), abs=0.06 * (high - low))


def test_the_distance_between_samples_of_one_population_may_be_zero():
    pairs = RNG.binomial(20, 0.3, (100, 2, 150)).astype(float)
    lows = [total_intervals(*pair, draws=200)["wasserstein"][0] for pair in pairs]
    assert 0.88 <= np.mean(np.equal(lows, 0)) < 1


def test_a_ratio_to_what_hardly_varies_has_no_interval():
    found = total_intervals(np.arange(40.0), np.append(np.full(39, 7.0), 8))
    assert set(found) == {"mean_difference", "wasserstein"}


def test_a_model_that_always_says_the_same_has_intervals_for_its_mean_alone():
    found = total_intervals(np.full(40, 0.7), np.arange(40.0))
    assert set(found) == {"mean_difference", "standardized_difference", "wasserstein"}
    assert set(total_intervals(np.full(40, 0.7), np.full(40, 0.3))) == {"wasserstein"}


def test_the_bounds_of_a_shift_are_welchs_for_the_mean_and_the_distance():
    second = stats.norm.ppf(np.arange(0.5, 400) / 400, 10, 3).round()
    bounds = with_bounds(second + 2, second).bounds
    welch = stats.ttest_ind(second + 2, second, equal_var=False).confidence_interval(0.9)
    for name in ("mean_difference", "wasserstein"):
        assert bounds[name] == pytest.approx(tuple(welch), abs=0.04)
