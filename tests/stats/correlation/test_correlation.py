import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

from panelist.errors import EstimationError, InputError
from panelist.stats.correlation.bivariate import log_rectangle
from panelist.stats.correlation.matrix import (
    constant_columns,
    correlate,
    nearest_correlation,
    pearson,
    resampler,
)
from tests.stats.network.ega_data import ORDINAL_SETS, REFERENCE_SETS, case, reference, simulate


def from_table(table):
    table = np.array(table)
    return np.repeat(np.argwhere(table >= 0), table.ravel(), axis=0).astype(float)


def loglik(table, rho):
    a, b = (special.ndtri(np.r_[0, table.sum(axis).cumsum()] / table.sum()) for axis in (1, 0))
    cells = np.argwhere(table > 0)
    return sum(table[i, j] * log_rectangle(a[i], a[i + 1], b[j], b[j + 1], rho) for i, j in cells)


@pytest.mark.parametrize("name", ORDINAL_SETS)
def test_polychorics_are_the_reference_maximum(shared, name):
    scores, stored = reference(shared, name, "correlation")
    found, tight = correlate(scores), stored["tight"]
    assert set(found.boundary_pairs) == {(j, i) for i, j in tight["boundary_pairs"]}
    # The reference also lists pairs that are outliers only at EGAnet's estimate.
    assert set(found.outlier_pairs) <= {(j, i) for i, j in tight["outlier_pairs"]}
    assert len(found.outlier_pairs) >= len(tight["outlier_pairs"]) / 2
    difference = np.triu(found.raw - tight["matrix"])
    for pair in found.boundary_pairs:
        difference[pair] = 0
    assert np.abs(difference).max() < 1e-4
    assert any("±1" in note for note in found.warnings()) == bool(tight["boundary_pairs"])
    for ours, theirs in zip(found.thresholds, stored["thresholds"].values(), strict=True):
        assert_allclose(ours, theirs, atol=1e-8)


@pytest.mark.parametrize("name", REFERENCE_SETS)
def test_pearson_and_repair_match_the_reference(shared, name):
    scores, stored = reference(shared, name, "correlation")
    assert_allclose(correlate(scores, ordinal=False).raw, stored["pearson"], atol=1e-10)
    found = correlate(scores)
    assert (found.method, found.repaired) == (stored["method"], stored["repaired"])
    for quick, tolerance in ((False, 1e-5), (True, 1e-4)):
        repaired = nearest_correlation(np.array(stored["raw"]), quick=quick)
        assert_allclose(repaired, stored["used"], atol=tolerance)


@pytest.mark.parametrize("name", ["gaps", "single", "weak", "tiny"])
def test_simulated_cases_match_eganet(name):
    scores, stored = case(name)
    found = correlate(scores)
    assert_allclose(found.raw, stored["raw"], atol=1e-4)
    assert_allclose(found.matrix, stored["used"], atol=1e-4)
    assert any("repaired" in note for note in found.warnings()) == (name == "tiny")


def test_mixed_items_match_lavaan():
    scores, stored = case("mixed")
    found = correlate(scores)
    assert (found.method, found.ordinal.sum()) == ("mixed", 5)
    assert_allclose(found.raw, stored["lavaan"], atol=1e-4)
    assert_allclose(correlate(scores[:, ::-1]).raw[::-1, ::-1], found.raw, atol=1e-7)


def test_random_sparse_tables_reach_the_maximum():
    rng, checked = np.random.default_rng(1), 0
    for _ in range(80):
        shape = rng.integers(2, 6, size=2)
        table = rng.poisson(np.exp(rng.normal(0, 3, shape)).clip(max=3000))
        table = table[table.any(axis=1)][:, table.any(axis=0)]
        if min(table.shape) < 2 or (found := correlate(from_table(table))).boundary_pairs:
            continue
        best = optimize.minimize_scalar(
            lambda rho, table=table: -loglik(table, rho), bounds=(-0.9999, 0.9999)
        )
        assert found.raw[0, 1] == pytest.approx(best.x, abs=1e-4)
        checked += 1
    assert checked > 50


def test_one_stray_answer_counts_and_is_named():
    table = np.array([[900, 5, 0], [5, 900, 5], [0, 5, 900]])
    clean = correlate(from_table(table))
    table[2, 0] = 1
    stray = correlate(from_table(table), ["calm", "tense"])
    assert (clean.outlier_pairs, stray.outlier_pairs) == ((), ((0, 1),))
    assert stray.raw[0, 1] < clean.raw[0, 1] - 1e-3
    assert "calm with tense" in stray.warnings()[0]


@pytest.mark.parametrize(
    ("table", "low", "high"),
    [
        ([[50, 0], [0, 50]], 0.9999, 1),
        ([[0, 9], [7, 0]], -1, -0.9999),
        ([[298, 1], [1, 0]], -0.3, 0),
    ],
)
def test_boundary_pairs_stop_where_the_likelihood_goes_flat(table, low, high):
    found = correlate(from_table(table))
    assert found.boundary_pairs == ((0, 1),)
    assert low - 1e-6 <= found.raw[0, 1] <= high + 1e-6


def test_thresholds_carry_the_real_categories():
    scores = simulate(200, 2, 1)
    gapped = scores.copy()
    gapped[:, 0] = np.array([2, 3, 5, 7])[scores[:, 0].astype(int) - 1]
    found = correlate(gapped, ["a", "b"])
    assert found.categories[0].tolist() == [2, 3, 5, 7]
    assert found.thresholds[0][1] == special.ndtri(np.mean(gapped[:, 0] <= 3))
    assert_allclose(found.raw, correlate(scores).raw)


def test_each_pair_uses_its_own_complete_rows():
    scores, _ = case("mixed")
    scores[np.random.default_rng(0).random(scores.shape) < 0.2] = np.nan
    found = correlate(scores).raw
    for pair in ([0, 1], [1, 5], [5, 6]):
        complete = scores[:, pair][~np.isnan(scores[:, pair]).any(axis=1)]
        assert found[*pair] == pytest.approx(correlate(complete).raw[0, 1], abs=1e-7)


@pytest.mark.parametrize("ordinal", [True, False, [True, False], [False, True]])
def test_a_pair_that_is_constant_where_both_answered_has_no_estimate(ordinal):
    found = correlate([[1, 1], [1, 2], [1, 3], [1, 1], [2, np.nan]], ordinal=ordinal)
    assert np.isnan(found.raw[0, 1])
    assert (found.undefined_pairs, found.matrix[0, 1]) == (((0, 1),), 0)
    assert "constant where both" in found.warnings()[0]


def test_data_without_a_correlation_are_refused_by_name():
    scores = simulate(40, 3, 1)
    with pytest.raises(EstimationError, match="item 1 has over 30"):
        correlate(scores + np.arange(40)[:, None] * 10, ordinal=True)
    scores[:20, 0] = scores[20:, 1] = np.nan
    with pytest.raises(EstimationError, match="both a and b"):
        correlate(scores, "abc")
    scores[:, 0], scores[:, 1] = np.nan, 2
    assert constant_columns(scores).tolist() == [True, True, False]
    with pytest.raises(EstimationError, match="for a, b"):
        correlate(scores, "abc")
    scores[0, 2] = np.inf
    with pytest.raises(InputError, match="c has an infinite"):
        correlate(scores, "abc")


@pytest.mark.parametrize("ordinal", [True, [True, False, True, True, True]])
def test_a_resample_has_the_correlations_of_its_rows(ordinal):
    rng = np.random.default_rng(0)
    scores = np.clip(np.round(rng.normal(size=(90, 1)) + rng.normal(size=(90, 5))), -2, 2)
    scores[:, 4], scores[0, 3:], scores[5:12, 2:] = 0, (3, 1), np.nan
    rows, sample = rng.integers(1, 90, 90), correlate(scores, ordinal=np.broadcast_to(ordinal, 5))
    raw, varied = resampler(scores, sample)(rows)
    assert varied.tolist() == [True] * 4 + [False]
    assert_allclose(raw, correlate(scores[rows, :4], ordinal=sample.ordinal[:4]).raw, atol=1e-7)


def test_pearson_sums_blocks_with_and_without_gaps():
    scores = 1e6 + np.random.default_rng(0).normal(size=(25_000, 3))
    scores[:11_000, 2] = np.nan
    found = pearson(scores)
    assert found[0, 1] == pytest.approx(np.corrcoef(scores[:, :2].T)[0, 1], abs=1e-10)
    assert_allclose(found[2], np.corrcoef(scores[11_000:].T)[2], atol=1e-10)
