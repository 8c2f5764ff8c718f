from itertools import combinations

import numpy as np
import pytest

from panelist.errors import EstimationError
from panelist.stats.correlation.matrix import (
    SubsetCorrelations,
    constant_columns,
    pearson,
    sphericity,
)
from panelist.stats.descriptive import response_styles as styles
from panelist.stats.descriptive.distribution import moments
from panelist.stats.descriptive.frequencies import SubsetFrequencies
from panelist.stats.descriptive.similarity import adjusted_rand, matrix_agreement, wasserstein
from panelist.stats.inference.variance_shares import variance_shares


def test_wasserstein_sees_spread_where_the_means_agree():
    sides = (SubsetFrequencies(np.array(own)).whole() for own in ([5.0, 5], [2.0, 5, 8]))
    assert wasserstein(*sides) == pytest.approx(2)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("unit", [1, 0.37, 3001])
def test_a_half_found_by_subtraction_has_the_figures_of_its_rows(unit, weighted):
    rng = np.random.default_rng(0)
    scores = unit * rng.integers(1, 6, (60, 5)).astype(float)
    scores[:, 1:][rng.random((60, 4)) < 0.1] = np.nan
    # In the second half, one item is constant and another has no answers.
    scores[30:, 3], scores[30:, 4] = 5 * unit, np.nan
    weights = rng.gamma(3, size=60) if weighted else None
    split = np.arange(20), np.arange(20, 30)
    matrices = SubsetCorrelations(scores, weights).split(*split)
    tables = SubsetFrequencies(scores[:, 0], weights).split(*split)
    for rows, matrix, table in zip((slice(20), slice(30, 60)), matrices, tables, strict=True):
        own = None if weights is None else weights[rows]
        expected = pearson(scores[rows], own)
        np.fill_diagonal(expected, np.where(constant_columns(scores[rows]), np.nan, 1))
        np.testing.assert_allclose(matrix, expected, atol=1e-12)
        assert table.moments() == pytest.approx(moments(scores[rows, 0], own))


def test_adjusted_rand_and_sphericity_agree_with_r():
    # igraph::compare, with each unassigned item in a community of its own; psych::cortest.bartlett.
    first, second = np.array([[1, 1, 1, 2, 2, 3, 3, 0, 0], [1, 1, 2, 2, 2, 3, 3, 3, 0]])
    assert adjusted_rand(first, second) == pytest.approx(0.403314917127)
    assert adjusted_rand(np.ones(4, int), np.ones(4, int)) == 1
    assert adjusted_rand(np.zeros(4, int), np.ones(4, int)) == 0
    assert np.isnan(adjusted_rand(np.zeros(4, int), np.zeros(4, int)))
    matrix = np.array([[1, 0.2, 0.1], [0.2, 1, 0.3], [0.1, 0.3, 1]])
    assert sphericity(matrix, 50) == pytest.approx(0.0912444863483)


def test_matrices_of_one_pattern_can_differ_in_level():
    matrix = np.corrcoef(np.random.default_rng(0).normal(size=(5, 30)))
    other = matrix + 0.2
    other[0] = other[:, 0] = np.nan
    assert matrix_agreement(matrix, other) == pytest.approx((1, 0.2))
    assert np.isnan(matrix_agreement(matrix[:3, :3], matrix[:3, :3])[0])


def test_response_styles():
    scores = np.array([[5, 5, 5, 5], [5, 5, 5, 1], [3, 4, np.nan, 2]])
    ends, reverse = (np.ones(4), np.full(4, 5)), np.array([False, False, False, True])
    assert styles.acquiescence(scores, *ends, reverse).tolist() == [1, 0.5, 0.25]
    assert styles.extreme(scores, *ends).tolist() == [1, 1, 0]
    np.testing.assert_equal(styles.straight_line(scores), [1, 0, np.nan])
    assert styles.patterns(scores[[0, 1, 2, 0]]).tolist() == [0, 1, 0]


@pytest.mark.parametrize("size", [2, 4, 7])
def test_duplicate_share_is_the_mean_over_all_subsamples(size):
    labels = np.array([0, 0, 0, 1, 1, 2, 3])
    every = [np.mean([s.count(x) > 1 for x in s]) for s in combinations(labels.tolist(), size)]
    assert styles.duplicate_share(labels, size) == pytest.approx(np.mean(every))


def test_variance_shares_follow_r_anova_on_an_unbalanced_design():
    y = np.array([3, 5, 4, 9, 7, 8, 2, 2, 6, 11, 9, 12, 5, 4, 4, 10, 13, 10, 1, 3, 5, 8, 8, 7.0])
    design = y, np.repeat(range(4), 6), np.tile(np.repeat([0, 1], 3), 4)
    y, persona, a = (np.delete(x, [1, 14, 19]) for x in design)
    found, mse = variance_shares(y, persona, {"a": a}), 33 / 13
    parts = np.array(
        [171.6825396825 - mse, 22.214379085 - 3 * mse, 7.6745098039 - 3 * mse, 20 * mse]
    )
    shares = found.factors["a"], found.persona, found.interactions, found.resampling
    assert shares == pytest.approx(parts / parts.sum())


def test_personas_that_do_not_differ_get_no_share():
    rng = np.random.default_rng(1)
    found = variance_shares(rng.normal(size=8000), np.repeat(range(4000), 2), {})
    assert found.persona < 0.04 and found.resampling > 0.96


def test_shares_that_the_design_cannot_isolate_are_absent():
    rng, a = np.random.default_rng(2), np.tile([0, 1], 1000)
    y = 2 * a + rng.normal(size=2000)
    once = variance_shares(y, np.arange(2000), {"a": a})
    assert (once.persona, once.resampling) == (None, None)
    assert (once.factors["a"], once.remainder) == pytest.approx((0.5, 0.5), abs=0.04)
    assert not variance_shares(y, np.arange(2000) // 2, {"a": a, "b": a}).balanced
    with pytest.raises(EstimationError, match="do not vary"):
        variance_shares(np.ones(9), np.arange(9), {})
