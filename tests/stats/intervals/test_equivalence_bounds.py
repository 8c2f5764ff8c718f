import numpy as np
import pytest
from scipy import stats

from panelist.analysis.humans.equivalence import left_out_correlations
from panelist.stats.intervals.equivalence_bounds import rmsd_bounds, share_bounds


def test_shares_get_welchs_bounds_and_copies_narrow_nothing():
    first, second = np.random.default_rng(0).beta(2, 3, (2, 50))
    welch = stats.ttest_ind(first, second, equal_var=False).confidence_interval(0.9)
    people = np.arange(50)
    found = share_bounds((first.repeat(3), second), (people.repeat(3), people), binary=False)
    assert found == pytest.approx(tuple(welch))


def test_no_case_among_forty_does_not_rule_out_one_in_twenty():
    people = np.arange(40), np.arange(5000)
    assert share_bounds((np.zeros(40), np.zeros(5000)), people, binary=True)[1] > 0.05


def test_the_bounds_on_a_difference_in_correlations_hold_it_nine_times_in_ten():
    rng, people, held = np.random.default_rng(0), np.arange(200), []
    for _ in range(150):
        sides = [
            r**0.5 * rng.normal(size=(200, 1)) + (1 - r) ** 0.5 * rng.normal(size=(200, 5))
            for r in (0.6, 0.4)
        ]
        left_out = [left_out_correlations(side, people) for side in sides]
        low, high = rmsd_bounds([np.corrcoef(side.T) for side in sides], left_out, range(5))
        held.append(low <= 0.2 <= high)
    assert 0.84 <= np.mean(held) <= 0.96
