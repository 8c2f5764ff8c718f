import numpy as np
import pytest
from scipy import stats

from panelist.stats.resampled_totals import total_intervals

RNG = np.random.default_rng(0)


NAMES = ("mean_difference", "standardized_difference", "variance_ratio")


def figures(a, b):
    """The three figures and their standard errors, from each row's influence."""
    gap, spreads = a.mean() - b.mean(), (a.var(ddof=1), b.var(ddof=1))
    x, y = a - a.mean(), b - b.mean()
    u, v = (x**2 - a.var()) / (len(a) - 1), (y**2 - b.var()) / (len(b) - 1)
    x, y, sd = x / len(a), y / len(b), np.sqrt(spreads[1])
    influences = [x, y], [x / sd, y / sd + gap * v / (2 * sd**3)], [u / spreads[0], v / spreads[1]]
    errors = [np.linalg.norm(np.concatenate(pair)) for pair in influences]
    return np.array([gap, gap / sd, np.log(spreads[0] / spreads[1])]), np.array(errors)


@pytest.mark.parametrize("digits", [0, 6])
def test_intervals_agree_with_a_plain_bootstrap_t_of_rows(digits):
    rng = np.random.default_rng(1)
    first, second = rng.gamma(2, 2, 60).round(digits), rng.gamma(4, 3, 90).round(digits)
    estimates, errors = figures(first, second)
    drawn = [figures(rng.choice(first, 60), rng.choice(second, 90)) for _ in range(8000)]
    t = [(own - estimates) / error for own, error in drawn]
    ends = estimates - errors * np.quantile(t, [0.975, 0.025], axis=0)
    found = total_intervals(first, second, draws=8000)
    found["variance_ratio"] = np.log(found["variance_ratio"])
    for name, (low, high) in zip(NAMES, ends.T, strict=True):
        assert found[name] == pytest.approx((low, high), abs=0.06 * (high - low))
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
