import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from panelist.stats.irt.graded import item_information
from panelist.stats.irt.information import DOMAIN, agreement, item_overlap, total, whole_overlap


def curves(gamma, beta, delta):
    gamma = np.array(gamma, dtype=float)
    return item_information(gamma, -gamma[:, None] * np.add.outer(beta, delta), DOMAIN)


def test_table_4_from_the_papers_posterior_medians(shared):
    paper = json.loads((shared / "reference" / "human_vs_ai_tables.json").read_text())
    found = {
        name: curves(form["gamma_median"], form["beta_median"], form["delta_median"])
        for name, form in paper["forms"].items()
    }
    for name, form in paper["forms"].items():
        assert_allclose(total(found[name]), form["total_information"], rtol=0.022)
    pair, want = (found["BAQ"], found["GPT.v1"]), paper["BAQ_vs_GPT.v1"]
    items, test = item_overlap(*pair), whole_overlap(*pair)
    assert_allclose(items.overlap, want["overlap"], atol=0.02)
    assert_allclose(items.overlap_normalised, want["overlap_normalised"], atol=0.02)
    assert_allclose(items.dominance_first, want["dominance_BAQ"], atol=0.09)
    assert_allclose(items.dominance_second, want["dominance_GPT"], atol=0.09)
    assert test.overlap == pytest.approx(want["test_overlap"], abs=0.02)
    assert test.overlap_normalised == pytest.approx(want["test_overlap_normalised"], abs=0.02)


def test_two_shifted_binary_items_in_closed_form():
    first, second = curves([2], [-0.5], [0]), curves([2], [0.5], [0])
    assert_allclose(total(first), 2, rtol=1e-6)  # a binary item's information sums to its slope
    found, share = item_overlap(first, second), 1 / (1 + np.exp(-1))
    assert_allclose([found.overlap, found.overlap_normalised], 2 * (1 - share), atol=1e-4)
    assert_allclose([found.dominance_first, found.dominance_second], share, atol=2e-3)


@pytest.mark.parametrize("other", [([1, 3], [0, 1], [-1, 1]), ([0.4, 9], [2, -1], [-2, 0, 0.5])])
def test_dominances_and_overlap_sum_to_two_even_for_equal_curves(other):
    pair = curves([1, 3], [0, 1], [-1, 1]), curves(*other)
    for found in (item_overlap(*pair), whole_overlap(*pair)):
        parts = found.dominance_first + found.dominance_second + found.overlap_normalised
        assert_allclose(parts, 2, atol=1e-12)


def test_orderings():
    values = np.array([0.1, 0.5, 0.9, 2])
    assert agreement(values, values**3).comonotone
    swapped = agreement(values, values[[1, 0, 2, 3]])
    assert (swapped.comonotone, swapped.reversed_pairs, swapped.pairs) == (False, 1, 6)
    assert (swapped.kendall, swapped.spearman) == pytest.approx((2 / 3, 0.8))


def test_rank_agreement_allows_for_ties():
    # R: cor(x, y, method = "kendall") and "spearman".
    found = agreement(np.array([1.0, 2, 2, 4, 5]), np.array([2.0, 1, 3, 3, 3]))
    assert (found.kendall, found.spearman) == pytest.approx((0.5039526, 0.6308933), abs=1e-6)
    assert np.isnan(agreement(np.ones(3), np.arange(3.0)).kendall)
