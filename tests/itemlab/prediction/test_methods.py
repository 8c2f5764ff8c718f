import numpy as np
import pytest

from panelist.itemlab.prediction import cnn
from panelist.itemlab.prediction.methods import METHODS, correlation_logit, spearman_brown
from panelist.itemlab.prediction.predictor import fit_interval, margins
from panelist.itemlab.prediction.wording import (
    WordingFeatures,
    affirmative,
    identity,
    pair_similarities,
)


def simulated(rng, count):
    """Scales whose items share a topic to a varying degree, and their mean similarities."""
    scales = []
    for length in rng.integers(4, 11, count):
        vectors = rng.normal(size=(length, 64)) + rng.uniform(0.2, 1.5) * rng.normal(size=64)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        scales.append(WordingFeatures(vectors, vectors, np.ones(length), np.ones(length)))
    return scales, np.array([pair_similarities(scale.vectors).mean() for scale in scales])


def test_ten_items_that_correlate_at_a_fifth_have_an_alpha_of_five_sevenths():
    assert correlation_logit(5 / 7, 10) == pytest.approx(np.log(0.2 / 0.8))
    assert spearman_brown(np.log(0.2 / 0.8), 10) == pytest.approx(5 / 7)


def test_the_network_is_a_convolution_then_pooling_then_two_linear_layers():
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(size=layer.shape) for name, layer in cnn.initial(rng).items()}
    image = rng.uniform(size=(32, 32)).astype(np.float32)
    maps = np.array([[image[r : r + 3, c : c + 3].ravel() for c in range(30)] for r in range(30)])
    active = np.maximum(maps @ weights["kernels"] + weights["kernels_bias"], 0)
    pooled = active.reshape(15, 2, 15, 2, 8).max(axis=(1, 3)).ravel()
    hidden = pooled @ weights["dense"] + weights["dense_bias"]
    assert hidden.shape == (20,)
    expected = hidden @ weights["output"] + weights["output_bias"]
    np.testing.assert_allclose(cnn.predict(weights, cnn.windows([image])), expected)


def test_gradients_equal_finite_differences():
    rng = np.random.default_rng(1)
    weights = {name: rng.normal(0, 0.2, layer.shape) for name, layer in cnn.initial(rng).items()}
    inputs, target = cnn.windows([rng.uniform(size=(k, k)) for k in (4, 9, 40)]), rng.normal(size=3)
    for name, slope in cnn.gradients(weights, inputs, target).items():
        step = 1e-7 * rng.normal(size=slope.shape)
        up, down = (
            np.mean((cnn.predict(weights | {name: weights[name] + s}, inputs) - target) ** 2)
            for s in (step, -step)
        )
        assert (up - down) / 2 == pytest.approx(np.sum(slope * step), rel=1e-4)


@pytest.mark.parametrize(("name", "least"), [("regression", 0.999), ("mixed", 0.98), ("cnn", 0.7)])
def test_each_method_learns_an_outcome_that_the_similarities_hold(name, least):
    scales, target = simulated(np.random.default_rng(2), 260)
    weights = METHODS[name].fit(scales[:200], target[:200], list(map(str, range(200))), 0)
    errors = METHODS[name].predict(weights, scales[200:]) - target[200:]
    assert 1 - np.mean(errors**2) / target[200:].var() > least


def test_group_intercepts_keep_a_sample_effect_out_of_the_slopes():
    scales, similarity = simulated(np.random.default_rng(3), 300)
    high = similarity > np.median(similarity)
    target = similarity - 2 * high
    pooled = METHODS["regression"].fit(scales, target, [], 0)["slopes"][2]
    within = METHODS["mixed"].fit(scales, target, list(map(str, high)), 0)["slopes"][1]
    assert pooled < -2
    assert within > 0.5


def test_intervals_cover_short_and_long_scales_alike():
    rng = np.random.default_rng(4)
    lengths = rng.choice([3, 20], 8000)
    errors = rng.normal(0.1, 1, 8000) * (0.1 + 2 / lengths)
    _, low, high = margins(fit_interval(errors[:4000], lengths[:4000]), lengths[4000:])
    inside = (low <= errors[4000:]) & (errors[4000:] <= high)
    for length in (3, 20):
        assert inside[lengths[4000:] == length].mean() == pytest.approx(0.9, abs=0.025)


def test_wording_is_read_alike_across_inventories():
    assert identity("Don't like art.") == identity("I do not  like ART") != identity("I like art.")
    assert identity("I’m calm") == identity("Am calm.")
    assert affirmative("Don’t like art") == ("i like art.", True)
    assert affirmative("I notice nothing.") == ("i notice nothing.", False)
