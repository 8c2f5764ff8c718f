import numpy as np
import pytest

from panelist.stats.descriptive.totals import prorated_totals

N = np.nan


def test_a_total_needs_four_fifths_of_its_items():
    keyed = np.array([[1, 2, 3, 4, 1], [1, 2, 3, 4, N], [1, 2, 3, N, N]])
    for ranges in (None, np.array([[1.0] * 5, [4.0] * 5])):
        assert prorated_totals(keyed, ranges) == pytest.approx([11, 12.5, N], nan_ok=True)


def test_items_with_other_ranges_keep_the_total_within_its_own():
    ranges = np.array([[0, 0, 0, 0, 1], [1, 1, 1, 1, 10]], float)
    keyed = np.array([[1, 1, 1, N, 10], [1, 1, 1, 1, N], [0, 0, 0, 0, N]])
    assert prorated_totals(keyed, ranges).tolist() == [14, 14, 1]
