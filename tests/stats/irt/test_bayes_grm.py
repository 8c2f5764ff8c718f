import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from scipy.optimize import approx_fprime

from panelist.stats.irt import mcmc
from panelist.stats.irt.bayes_grm import _Posterior, fit_bayes_grm
from tests.stats.irt.irt_data import array, said, scale


def test_agrees_with_jags(shared):
    folder = shared / "reference" / "sim_grm60"
    jags = json.loads((folder / "bayes_grm.json").read_text())
    fit = fit_bayes_grm(array(pl.read_csv(folder / "data.csv")), chains=2, warmup=50, draws=800)
    for ours, key in ((fit.gamma, "gamma"), (fit.thresholds, "beta_plus_delta")):
        errors = (ours.mean - jags[key]["mean"]) / np.hypot(ours.mcse, jags[key]["mcse"])
        assert np.abs(errors).max() < 4
        assert np.mean(ours.sd / jags[key]["sd"]) == pytest.approx(1, abs=0.05)
    hyper = fit.hyperparameters
    for k, key in ((0, "mu_g"), (1, "tau_g"), (4, "tau_b")):
        error = np.hypot(hyper.mcse[k], jags[key]["mcse"][0])
        assert hyper.mean[k] == pytest.approx(jags[key]["mean"][0], abs=4 * error)
    # 400 draws of the traits' exact posteriors err by less than 400 draws of the traits.
    error = np.hypot(fit.theta_sd / 20, jags["theta"]["mcse"])
    assert np.abs((fit.theta_mean - jags["theta"]["mean"]) / error).max() < 4
    assert np.abs((fit.theta_median - jags["theta"]["median"]) / error).max() < 4


def test_density_is_the_papers_with_the_mean_of_delta_integrated_out():
    codes = scale(n=12, p=3)[0].astype(int) - 1
    posterior = _Posterior(codes, 4, 61)

    def as_written(x):
        gamma, beta, delta = posterior.split(x)
        mu_g, mu_b = x[-7], x[-4]
        tau_g, b_g, tau_b, b_b, tau_d = positive = np.exp(x[[-6, -5, -3, -2, -1]])
        z = gamma[:, None] * (beta[:, None] + delta - posterior.theta[:, None, None])
        p = np.diff(stats.logistic.cdf(z), prepend=0, append=1)
        value = np.log(posterior.weights[0] @ p[:, np.arange(3), codes].prod(axis=2)).sum()
        value += stats.norm.logpdf(np.log(gamma), mu_g, tau_g**-0.5).sum()
        value += stats.norm.logpdf(beta, mu_b, tau_b**-0.5).sum()
        value += stats.norm.logpdf(mu_g, 0, 10**0.5)
        rates = np.array([b_g, 2, b_b, 2, 5])
        value += stats.gamma.logpdf(positive, [5, 20, 5, 20, 1], scale=1 / rates).sum()
        shift = np.linspace(-30, 30, 2001)
        joint = stats.norm.pdf(delta + shift[:, None], 0, tau_d**-0.5).prod(axis=1)
        value += np.log(integrate.trapezoid(joint * stats.norm.pdf(mu_b - shift, 0, 10), shift))
        jacobian = [*positive, *np.diff(delta), *np.hypot(1 / gamma, 1 / 1.7)]
        return value + np.log(jacobian).sum()

    x, y = np.random.default_rng(0).normal(0, 0.4, (2, 15))
    assert posterior(x)[0] - posterior(y)[0] == pytest.approx(as_written(x) - as_written(y))
    assert_allclose(posterior(x)[1], approx_fprime(x, as_written, 1e-7), atol=1e-4)


def test_recovers_known_parameters():
    scores, a, b, theta = scale(n=300, p=5)
    fit = fit_bayes_grm(scores, chains=2, warmup=50, draws=150)
    assert np.abs((fit.gamma.mean - a) / fit.gamma.sd).max() < 3
    assert np.abs((fit.thresholds.mean - b) / fit.thresholds.sd).max() < 3
    assert np.mean(np.abs(fit.theta_mean - theta) < 1.96 * fit.theta_sd) > 0.9


def test_short_chains_are_seeded_and_warned_of():
    scores = np.minimum(scale(n=60, p=4)[0], 2)
    scores[:, 3] = 3 - scores[:, 3]
    one, again = (fit_bayes_grm(scores, chains=2, warmup=20, draws=20, seed=3) for _ in range(2))
    assert_array_equal(one.gamma.mean, again.gamma.mean)
    assert not one.converged
    assert said(one, "R-hat reaches")
    assert said(one, "Few effective draws")
    assert said(one, "run against the rest: item 4")


def test_the_sampler_finds_a_skewed_distribution():
    """The logs of gamma variates, whose spread the curvature at the mode understates."""
    shapes = np.array([1.0, 2, 20])
    draws, _ = mcmc.sample(
        lambda x: ((shapes * x - np.exp(x)).sum(axis=-1), shapes - np.exp(x)),
        np.log(shapes),
        chains=8,
        warmup=100,
        draws=1000,
        seed=0,
    )
    below = stats.loggamma.cdf(draws, shapes)
    for share in (0.025, 0.5, 0.975):
        error = np.sqrt(share * (1 - share) / 2000)
        assert_allclose((below < share).mean(axis=(0, 1)), share, atol=3 * error)
