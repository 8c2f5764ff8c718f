import numpy as np
import pytest

from panelist.stats.intercoder import kappa, krippendorff_alpha


def marks(*coders):
    """A text for each coder, with a letter for each unit and a dot where it gave no code."""
    letters = np.array([list(coder) for coder in coders]).T[..., None]
    return np.where(letters == ".", np.nan, letters == np.unique(letters[letters != "."]))


THREE = marks("aabcabbcaacbbaaccabaab", "aabcbbbcaaabbaacc.baac", "abbcab.caacbaa.ccabcab")


# irr's kappa2 or kappam.fleiss, and kripp.alpha.
@pytest.mark.parametrize(
    "given, expected",
    [
        (THREE, (0.680373831776, 0.712074303406)),
        (THREE[:, :2], (0.77972027972, 0.784965034965)),
        (THREE[..., 2:], (0.739329268293, 0.752659574468)),
        (THREE[:, :2, 2:], (0.7375, 0.74375)),
    ],
)
def test_the_coefficients_are_those_of_irr(given, expected):
    assert (kappa(given).value, krippendorff_alpha(given).value) == pytest.approx(expected)


def test_krippendorff_s_own_example():
    """Four observers, twelve units and missing data, in "Computing Krippendorff's alpha" (2011)."""
    found = krippendorff_alpha(
        marks("123321412...", "1233224125.3", ".3332342251.", "12332441251.")
    )
    assert (found.n, round(found.value, 3)) == (11, 0.743)


@pytest.mark.parametrize("coefficient", [kappa, krippendorff_alpha])
def test_what_the_data_cannot_show_is_not_claimed(coefficient):
    constant = coefficient(marks("aaaaaaaaaaab" * 2, "a" * 24))
    assert np.isnan(constant.value) and constant.observed == pytest.approx(11 / 12)
    assert coefficient(marks("ab..", "..ab")).n == 0
    few = coefficient(marks("abab", "abab"))
    assert few.value == 1 and np.isnan(few.low)
    perfect = coefficient(marks("ab" * 10, "ab" * 10))
    assert perfect.high == pytest.approx(1) and 0.5 < perfect.low < 0.8


def test_copies_within_a_cluster_add_no_precision():
    once = kappa(THREE[:, :2])
    copied = kappa(np.repeat(THREE[:, :2], 5, axis=0), np.repeat(np.arange(22), 5))
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high), abs=0.02)


def test_several_codes_are_pooled_with_chance_by_code():
    # Observed disagreements are 1/4 and 1/4, and expected ones 1/2 and 1/2.
    first, second = [[1, 1], [1, 1], [0, 0], [0, 0]], [[1, 1], [0, 1], [0, 1], [0, 0]]
    assert kappa(np.stack([first, second], axis=1).astype(float)).value == pytest.approx(0.5)
