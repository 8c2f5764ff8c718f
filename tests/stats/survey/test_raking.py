import numpy as np
import polars as pl
import pytest
from scipy import stats

from panelist.stats.correlation.matrix import correlate, pearson
from panelist.stats.survey.raking import rake
from panelist.stats.survey.shares import SurveyDesign, sampling_noise, weighted_shares


def test_trimmed_weights_keep_their_bounds_and_still_meet_the_targets():
    rng = np.random.default_rng(0)
    levels = [rng.choice(3, 300, p=[0.5, 0.3, 0.2]), rng.choice(2, 300, p=[0.7, 0.3])]
    targets, start = (
        [np.array([0.35, 0.35, 0.3]), np.array([0.55, 0.45])],
        rng.lognormal(0, 0.4, 300),
    )
    assert rake(levels, targets, start).weights.max() > 3
    found = rake(levels, targets, start, (0.5, 2))
    assert found.worst is None and found.trimmed.any()
    assert (found.weights.min(), found.weights.max()) == pytest.approx((0.5, 2))
    for own, target in zip(levels, targets, strict=True):
        assert np.bincount(own, found.weights) / 300 == pytest.approx(target)


def test_with_equal_weights_the_interval_is_all_but_clopper_and_pearson_s():
    for chose in (0, 1, 100, 399, 400):
        answers = (np.arange(400) < chose)[:, None] * 1.0
        found = weighted_shares(SurveyDesign(np.ones(400)), np.arange(400), answers, np.ones(400))
        exact = stats.binomtest(chose, 400).proportion_ci()
        assert (found.low[0], found.high[0]) == pytest.approx(exact, abs=3e-4)


def test_sampling_noise_is_the_binomial_s_mean_absolute_error():
    shares, counts = np.array([0, 0.004, 0.3, 0.5, 1]), np.arange(201)[:, None]
    exact = (stats.binom.pmf(counts, 200, shares) * abs(counts / 200 - shares)).sum(axis=0)
    assert sampling_noise(shares, 200) == pytest.approx(exact)


def test_whole_weights_give_the_correlations_of_repeated_rows():
    rng = np.random.default_rng(1)
    scores, times = rng.normal(size=(40, 3)), rng.integers(1, 5, 40)
    scores[:6, 0] = np.nan
    assert pearson(scores, times / 9) == pytest.approx(pearson(np.repeat(scores, times, axis=0)))


@pytest.mark.parametrize(("year", "published"), [(2012, 0.901), (2016, 0.923), (2020, 0.940)])
def test_argyle_s_tetrachoric_correlations(shared, year, published):
    _, republican, _, vote = pl.read_parquet(shared / f"data/polls/anes_vote_{year}.parquet")[:, :4]
    votes = np.column_stack([republican > 0.5, vote])[vote.is_in([1, 2])]
    assert correlate(votes).raw[0, 1] == pytest.approx(published, abs=5e-4)
