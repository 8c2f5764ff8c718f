import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import logsumexp, softmax

from panelist.stats.irt import patterns
from panelist.stats.irt.graded import Graded
from panelist.stats.irt.latent import LatentGrid


@pytest.mark.parametrize(
    ("traits", "groups", "slope"),
    [([0] * 5, 2, 1), ([0, 0, 0, 1], 1, 1), ([0, 0, 0, 1, 1, 1, 1, 2], 1, 2), ([0] * 200, 1, 4)],
    ids=["groups", "two traits", "three traits", "too unlikely for a float"],
)
def test_integrals_are_those_of_the_full_grid(traits, groups, slope, monkeypatch):
    monkeypatch.setattr(patterns, "_BLOCK_CELLS", 1)
    rng, traits = np.random.default_rng(0), np.array(traits)
    sizes, latent = np.full(len(traits), 3), LatentGrid(7, traits.max() + 1, groups)
    codes, group = rng.integers(-1, 3, (400, len(traits))), rng.integers(groups, size=400)
    codes[0] = 2 * (np.arange(len(traits)) < len(traits) / 2)
    items = Graded(sizes)
    x = items.pack(np.full(len(traits), slope), [np.array([6.0, -6]) * slope / 4] * len(traits))
    log_p = items.table(x, latent.theta)[0]
    weights = latent.weights(rng.normal(0, 0.5, latent.n_parameters))[0]

    points = np.indices([7] * latent.n_traits).reshape(latent.n_traits, -1)
    chosen = (codes[:, :, None] == np.arange(3)).reshape(400, -1)
    own = points[np.repeat(traits, 3)]
    joint = chosen @ np.take_along_axis(log_p, own, axis=1) + np.log(weights[group])
    posterior = softmax(joint, axis=1)
    margins = posterior @ (points[:, :, None] == np.arange(7))

    found = patterns.Patterns(codes, sizes, latent, traits, group)
    loglik, by_category, by_group = found.expect(log_p, weights)
    assert loglik == pytest.approx(logsumexp(joint, axis=1).sum(), rel=1e-12)
    assert_allclose(by_group, [posterior[group == g].sum(axis=0) for g in range(groups)], atol=1e-9)
    counts = np.einsum("nc,cnq->cq", chosen, margins[np.repeat(traits, 3)])
    assert_allclose(by_category, counts, atol=1e-9)
    each = np.concatenate(list(found.posteriors(log_p, weights)), axis=1)
    assert_allclose(each[:, found.of_row], margins, atol=1e-12)


def test_the_gradient_holds_where_traits_correlate_almost_perfectly():
    """Otherwise every line search fails there, which is where answers with one trait lead."""
    latent, y = LatentGrid(81, 2), np.array([21.0])
    weights, rates = latent.weights(y)
    slopes = approx_fprime(y, lambda point: latent.weights(point)[0][0], 1e-6)
    assert_allclose(rates[0, 0] * weights[0], slopes[:, 0], atol=1e-8)
