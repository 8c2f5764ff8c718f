import numpy as np
import pytest
from numpy.testing import assert_allclose

from panelist.errors import EstimationError
from panelist.stats.irt.dif import dif
from tests.stats.irt.irt_data import MIRT, array, case, graded, said, scale

NAMES = [f"Q{j}" for j in range(1, 7)]


def groups():
    return [array(part.drop("group")) for part in case("dif").partition_by("group")]


def test_all_other_items_as_anchors_agree_with_mirt():
    found, want = dif(groups(), NAMES, anchors=NAMES), MIRT["dif"]["drop"]
    assert_allclose(found.chi2, want["X2"], atol=0.01)
    assert found.df.tolist() == want["df"]
    assert_allclose(found.p, want["p"], atol=1e-3)


def test_given_anchors_agree_with_mirt():
    found, want = dif(groups(), NAMES, anchors=NAMES[:4]), MIRT["dif"]
    assert_allclose(found.chi2[4:], want["add"]["X2"], atol=0.01)
    assert (found.means[1], found.sds[1] ** 2) == pytest.approx(
        (want["mean"], want["variance"]), abs=0.005
    )


def test_chosen_anchors_find_the_two_planted_items():
    first, a, b, _ = scale(n=2000)
    a[5], b[4] = 0.8, b[4] + 0.7
    rng = np.random.default_rng(1)
    found = dif([first, graded(rng, rng.normal(0.4, 1.2, 2000), a, b)], NAMES, points=41)
    assert (found.means[1], found.sds[1]) == pytest.approx((0.4, 1.2), abs=0.1)
    assert [NAMES[j] for j in np.flatnonzero(found.p_adjusted < 0.05)] == ["Q5", "Q6"]
    assert not {"Q5", "Q6"} & set(found.anchors)
    assert found.signed[4, 0] < -0.2  # harder in the second group


def test_a_category_unused_in_one_group_is_not_recoded():
    first, second = scale(options=7)[0], scale(options=7, seed=1)[0]
    second[second[:, 2] == 1, 2] = 2
    second[second[:, 2] == 4, 2] = 3
    found = dif([first, second], NAMES, labels=["a", "b"])
    assert said(found, "unused in b alone make these items' tests conservative: Q3 (1, 4).")
    assert np.flatnonzero(found.p_adjusted < 0.05).tolist() == [2]
    # Were the five answers in use renumbered 1 to 5, this would be over a point.
    assert abs(found.signed[2, 0]) < 0.3


def test_an_item_constant_in_one_group_is_tested_and_a_constant_group_refused():
    first, second = scale()[0], scale(seed=1)[0]
    second[:, 0] = 4
    found = dif([first, second], NAMES)
    assert np.flatnonzero(found.p_adjusted < 0.05).tolist() == [0]
    assert found.signed[0, 0] == pytest.approx(4 - first[:, 0].mean(), abs=0.15)
    with pytest.raises(EstimationError, match="vary in group 2"):
        dif([first, np.full_like(second, 2)], NAMES)


def test_personas_quirks_are_not_taken_for_dif():
    rng, (_, a, b, _) = np.random.default_rng(4), scale()
    personas = np.repeat(np.arange(80), 30)
    own = 2 * rng.standard_normal((80, 6))[personas]
    scores = graded(rng, rng.standard_normal(80)[personas], a, b, own)
    found = dif(np.split(scores, 2), NAMES, anchors=NAMES, clusters=personas, points=31)
    assert found.p_rows.min() < 0.001
    assert found.p_adjusted.min() > 0.05
    assert found.design_effect.min() > 1.3
