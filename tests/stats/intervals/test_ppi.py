import numpy as np
import pytest

from panelist.errors import EstimationError
from panelist.stats.intervals.ppi import mean, rectified_mean
from tests.stats.intervals.ppi_data import coverage

HUMAN = np.r_[12, 15, 9, 20, 17, 11, 25, 14, [np.nan] * 10]
MODEL = np.array([8, 9, 7, 11, 9, 9, 13, 8, 10, 12, 6, 9, 11, 14, 8, 10, 9, 12.0])


def test_the_estimate_is_ppi_and_agrees_with_r_lm():
    found, weight = rectified_mean(HUMAN, MODEL)
    assert found.value == pytest.approx(16.5833333333)
    assert found.value == pytest.approx(HUMAN[:8].mean() + weight * (MODEL[8:].mean() - 9.25))
    rescaled = rectified_mean(HUMAN, 100 - MODEL / 7)[0]
    assert vars(rescaled.interval()) == pytest.approx(vars(found.interval()))


def test_a_symmetric_difference_is_welch_in_r():
    a, b = np.r_[1, 3, 5, 7, 9, [np.nan] * 7], np.r_[[np.nan] * 5, np.arange(2, 9) * 3]
    found = mean(a) - mean(b)
    limits = found.interval().low, found.interval().high
    assert (*limits, found.p) == pytest.approx((-16.38313944337, -3.61686055663, 0.00620304298432))


def test_p_agrees_with_a_skewed_interval():
    found = mean(np.array([-1, -1, 0, 0, 0, 1, 1, 2, 5, 14.0]))
    assert found.interval(1 - found.p).low == pytest.approx(0, abs=1e-9)
    assert found.interval().high - found.value > found.value - found.interval().low


def test_a_model_that_cannot_help_leaves_the_human_mean():
    for model in (np.full(18, 0.1), np.r_[9, np.ones(17)], np.r_[MODEL[:8], [np.nan] * 10]):
        found, weight = rectified_mean(HUMAN, model)
        assert (found.interval(), weight) == (mean(HUMAN).interval(), 0)
    with pytest.raises(EstimationError, match="there are 4"):
        rectified_mean(HUMAN[4:], MODEL[4:])
    with pytest.raises(EstimationError, match="do not vary"):
        rectified_mean(HUMAN * 0, MODEL)


@pytest.mark.parametrize(
    ("shape", "model", "humans", "other"),
    [
        ("bell", "close", 200, None),
        ("flat", "close", 30, None),
        ("skewed", "weak", 30, None),
        ("skewed", "saturating", 50, None),
        ("skewed", "close", 40, "flat"),
    ],
)
def test_intervals_cover_where_the_biased_model_alone_fails(shape, model, humans, other):
    rectified, synthetic, achieved, claimed = coverage(shape, model, humans, 2000, other)
    assert 0.93 <= rectified <= 0.97
    assert synthetic < 0.05
    assert claimed == pytest.approx(achieved, rel=0.15)
