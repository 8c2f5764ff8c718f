"""Expected values are R's: kruskal.test, wilcox.test, p.adjust, and Dunn's z from `rank`."""

import numpy as np
import pytest

from panelist.errors import EstimationError
from panelist.stats.inference.multiplicity import adjusted
from panelist.stats.inference.ranks import kruskal_wallis

GROUPS = [np.array(g) for g in ([3, 5, 5, 8, 9, 9], [1, 2, 2, 5, 4], [7, 9, 12, 12, 10, 8, 15])]


def test_kruskal_wallis_matches_r():
    test = kruskal_wallis(GROUPS)
    assert (test.H, test.df, test.p) == pytest.approx((11.405877820856944, 2, 0.003336146400427))
    assert (test.epsilon_squared, test.eta_squared) == pytest.approx((0.67093399, 0.62705852))
    assert test.contrasts[0].z == pytest.approx(1.70594740010243)
    assert test.contrasts[0].delta == pytest.approx(2 * 27 / 30 - 1)


def test_two_groups_give_one_p():
    test = kruskal_wallis(GROUPS[:2])
    assert test.contrasts[0].p == pytest.approx(test.p)


def test_constant_totals_have_no_test():
    with pytest.raises(EstimationError, match="Every total is 1"):
        kruskal_wallis([np.ones(4), np.ones(3)])


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("holm", [0.05, 0.12, 0.12, 0.2, 0.12]),
        ("fdr", [0.05, 0.05, 0.05, 0.2, 0.05]),
        ("bonferroni", [0.05, 0.2, 0.15, 1, 0.2]),
    ],
)
def test_adjustments_match_r(method, expected):
    absent, *found = adjusted([None, 0.01, 0.04, 0.03, 0.2, 0.04], method)
    assert absent is None and found == pytest.approx(expected)
