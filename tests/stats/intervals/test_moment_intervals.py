import numpy as np
import pytest
from scipy import stats

from panelist.stats.intervals.moment_intervals import correlation_interval, mean_interval

X, NOISE = np.random.default_rng(0).normal(size=(2, 2000))
PEOPLE = np.arange(2000)


def test_normal_scores_get_students_and_fishers_intervals():
    student = stats.ttest_1samp(X, 0).confidence_interval()
    fisher = stats.pearsonr(X, X + NOISE).confidence_interval()
    assert mean_interval(X, PEOPLE) == pytest.approx(tuple(student), abs=1e-4)
    assert correlation_interval(X, X + NOISE, PEOPLE) == pytest.approx(tuple(fisher), abs=2e-3)


def test_copies_narrow_nothing():
    x, y, people = X[:40], (X + NOISE)[:40], PEOPLE[:40]
    copied = correlation_interval(x.repeat(5), y.repeat(5), people.repeat(5))
    assert copied == pytest.approx(correlation_interval(x, y, people))


def test_a_correlation_that_one_persona_makes_has_no_interval():
    x = (PEOPLE[:40] == 0).astype(float)
    assert correlation_interval(x, x, PEOPLE[:40]) is None
