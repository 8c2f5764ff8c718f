"""The hierarchical graded response model of Angelelli, Oliva, Arima and Ciavolino.

    logit P(Y_ij <= h) = gamma_j (beta_j + delta_h - theta_i),   theta_i ~ N(0, 1)
    log gamma_j ~ N(mu_g, 1 / tau_g),   mu_g ~ N(0, 10),    tau_g ~ Gamma(5, b_g)
    beta_j ~ N(mu_b, 1 / tau_b),        mu_b ~ N(0, 100),   tau_b ~ Gamma(5, b_b)
    delta = sort of N(0, 1 / tau_d),    tau_d ~ Gamma(1, 5),   b_g, b_b ~ Gamma(20, 2)

Two things are integrated out before sampling, which leaves the posterior of the rest as it is: the
traits, on a grid, and the mean of delta, which the data cannot tell from the mean of beta. So delta
sums to zero here, and beta is an item's mean threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats, Ints
from panelist.stats.irt import mcmc
from panelist.stats.irt.checks import (
    MAX_CATEGORIES,
    CodedAnswers,
    code_answers,
    fit_warnings,
    unused_categories,
)
from panelist.stats.irt.graded import Boundaries, loadings
from panelist.stats.irt.latent import LatentGrid
from panelist.stats.irt.patterns import Patterns

HYPERPARAMETERS = ("mu_g", "tau_g", "b_g", "mu_b", "tau_b", "b_b", "tau_d")
_GRIDS = (41, 61, 121, 241, 481)


@dataclass(frozen=True)
class BayesGrmFit:
    """Item figures cover `columns`. Threshold h divides `categories[h]` from the next.

    Scores cover every row. `loglik` is the marginal log-likelihood at the posterior medians.
    """

    columns: Ints
    names: tuple[str, ...]
    categories: Floats
    gamma: mcmc.PosteriorSummary
    beta: mcmc.PosteriorSummary
    delta: mcmc.PosteriorSummary
    thresholds: mcmc.PosteriorSummary  # beta + delta, items × thresholds
    hyperparameters: mcmc.PosteriorSummary
    theta_mean: Floats
    theta_sd: Floats
    theta_median: Floats
    n: int
    loglik: float
    max_rhat: float
    min_ess: float
    divergences: int
    converged: bool
    warnings: tuple[str, ...]


class _Posterior:
    """Parameters: log gamma, margins, the logs of delta's steps, and the hyperparameters.

    An item's margin is about the logit of its share of low answers, at the thresholds that its
    answers straddle. The data fix that whatever the slope, where beta and the slope of a nearly
    constant item would lie on a curved ridge that the sampler crosses slowly.
    """

    def __init__(self, codes: Ints, n_categories: int, points: int) -> None:
        self.p, self.h = codes.shape[1], n_categories - 1
        latent, sizes = LatentGrid(points), np.full(self.p, n_categories)
        self.theta, self.weights = latent.theta, latent.weights(np.empty(0))[0]
        self.patterns = Patterns(codes, sizes, latent)
        self.boundaries = cache(lambda items: Boundaries(np.full(items, n_categories)))
        ladder = np.tri(self.h, self.h - 1, -1)
        self.ladder = ladder - ladder.mean(axis=0)
        low = np.array([((codes >= 0) & (codes <= h)).sum(axis=0) for h in range(self.h)]).T
        straddled = low * ((codes >= 0).sum(axis=0)[:, None] - low)
        self.straddled = straddled / straddled.sum(axis=1, keepdims=True)

    def split(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """gamma, beta and delta, of one point or of draws."""
        p = self.p
        steps = np.exp(x[..., 2 * p : -len(HYPERPARAMETERS)])
        gamma, delta = np.exp(x[..., :p]), steps @ self.ladder.T
        return gamma, x[..., p : 2 * p] * _spread(gamma) - delta @ self.straddled.T, delta

    def tables(self, gamma: Floats, thresholds: Floats) -> tuple[Floats, ...]:
        """The items of several points follow one another."""
        d = -gamma[..., None] * thresholds
        return self.boundaries(gamma.size).log_probabilities(gamma.ravel(), d.ravel(), self.theta)

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        p, h, x = self.p, self.h, np.atleast_2d(points)
        gamma, beta, delta = self.split(x)
        log_steps, thresholds = x[:, 2 * p : -7], beta[:, :, None] + delta[:, None]
        log_p, of_above, of_below = self.tables(gamma, thresholds)
        value, counts = np.empty(len(x)), np.empty((len(x), p * (h + 1), len(self.theta)))
        for k, table in enumerate(log_p.reshape(counts.shape)):
            value[k], counts[k], _ = self.patterns.expect(table, self.weights)
        counts = counts.reshape(len(x), p, h + 1, -1)
        above, below = counts[:, :, 1:], counts[:, :, :-1]
        weighted = above * of_above.reshape(above.shape) + below * of_below.reshape(above.shape)
        of_thresholds = -gamma[:, :, None] * weighted.sum(axis=3)
        of_gamma = gamma[:, :, None] * (weighted @ self.theta) + of_thresholds * thresholds

        tau_d = np.exp(x[:, -1])
        drift = 1 / (h * tau_d)  # the variance of delta's mean, which moves into that of mu_b
        prior, (of_log_gamma, of_beta), of_levels, (_, of_variance) = _levels(
            np.array([x[:, :p], beta]),
            x[:, -7:-1].T.reshape(2, 3, -1).swapaxes(0, 1),
            np.array([np.full(len(x), 10), 100 + drift]),
        )
        shape, rate = (h + 1) / 2, 5 + (delta * delta).sum(axis=1) / 2
        value += prior[0] + prior[1] + shape * x[:, -1] - rate * tau_d + log_steps.sum(axis=1)
        of_beta += of_thresholds.sum(axis=2)
        of_delta = of_thresholds.sum(axis=1) - tau_d[:, None] * delta - of_beta @ self.straddled
        spread = _spread(gamma)
        value += np.log(spread).sum(axis=1)
        of_log_gamma -= (of_beta * x[:, p : 2 * p] + 1 / spread) / (gamma**2 * spread)
        of_hyper = [*of_levels[:, 0], *of_levels[:, 1], shape - rate * tau_d - of_variance * drift]
        parts = [
            of_gamma.sum(axis=2) + of_log_gamma,
            of_beta * spread,
            of_delta @ self.ladder * np.exp(log_steps) + 1,
            np.array(of_hyper).T,
        ]
        return value.reshape(points.shape[:-1]), np.concatenate(parts, axis=1).reshape(points.shape)


def _spread(gamma: Floats) -> Floats:
    """Units of the trait to a logit of an item's margin."""
    return np.hypot(1 / gamma, 1 / 1.7)


def _levels(values: Floats, hyper: Floats, variance: Floats) -> tuple[Floats, ...]:
    """The priors of log gamma and of beta, stacked, and their gradients in the values, in the
    `hyper`parameters (mu, log tau, log b) and in the variance of mu."""
    mu, log_tau, log_b = hyper
    tau, b, off = np.exp(log_tau), np.exp(log_b), values - mu[..., None]
    shape, rate = values.shape[-1] / 2 + 5, (off * off).sum(axis=-1) / 2 + b
    value = shape * log_tau - rate * tau + 25 * log_b - 2 * b
    value -= (mu * mu / variance + np.log(variance)) / 2
    of_hyper = [tau * off.sum(axis=-1) - mu / variance, shape - rate * tau, 25 - b * (tau + 2)]
    of_variance = (mu * mu / variance - 1) / (2 * variance)
    return value, -tau[..., None] * off, np.array(of_hyper), of_variance


def fit_bayes_grm(
    scores: Floats,
    names: Sequence[str] | None = None,
    *,
    options: Sequence[float] | None = None,
    chains: int = 4,
    warmup: int = 100,
    draws: int = 1000,
    seed: int = 0,
) -> BayesGrmFit:
    """Sample the posterior. `scores` is respondents × items, keyed, on one shared answer scale.

    R: the model above in JAGS, whose normal distributions take precisions.
    """
    data = code_answers(scores, names)
    categories = np.unique(np.concatenate(data.categories))
    if len(categories) > MAX_CATEGORIES:
        raise EstimationError(
            f"The Bayesian model needs one answer scale for all items, and these use "
            f"{len(categories)} values between them.",
            "Fit by maximum likelihood instead.",
        )
    kept = np.asarray(scores, dtype=float)[np.ix_(data.rows, data.columns)]
    codes = np.where(data.codes < 0, -1, np.searchsorted(categories, kept))
    posterior, centre = _on_a_fine_enough_grid(codes, len(categories))
    x, divergences = mcmc.sample(
        posterior, centre, chains=chains, warmup=warmup, draws=draws, seed=seed
    )
    gamma, beta, delta = posterior.split(x)
    thresholds = beta[..., None] + delta[..., None, :]
    hyper = np.where(
        [name[:2] == "mu" for name in HYPERPARAMETERS], x[..., -7:], np.exp(x[..., -7:])
    )
    of_gamma, of_beta, of_delta, of_thresholds, of_hyper = summaries = [
        mcmc.summarise(values) for values in (gamma, beta, delta, thresholds, hyper)
    ]
    # With two categories delta is the constant 0, which has no diagnostics.
    diagnosed = [s for s in summaries if s is not of_delta or len(categories) > 2]
    max_rhat = float(np.max([s.rhat.max() for s in diagnosed]))
    min_ess = float(np.min([np.minimum(s.ess, s.ess_tail).min() for s in diagnosed]))
    trouble = _sampler_warnings(max_rhat, min_ess, divergences, chains)

    finer = _Posterior(codes, len(categories), max(121, len(posterior.theta)))
    mean, sd, median = (data.spread(v, len(scores)) for v in _traits(finer, gamma, thresholds))
    at_medians = posterior.tables(of_gamma.median, of_thresholds.median)[0]
    return BayesGrmFit(
        columns=data.columns,
        names=data.names,
        categories=categories,
        gamma=of_gamma,
        beta=of_beta,
        delta=of_delta,
        thresholds=of_thresholds,
        hyperparameters=of_hyper,
        theta_mean=mean,
        theta_sd=sd,
        theta_median=median,
        n=len(data.rows),
        loglik=posterior.patterns.expect(at_medians, posterior.weights)[0],
        max_rhat=max_rhat,
        min_ess=min_ess,
        divergences=divergences,
        converged=not trouble,
        warnings=(
            *_data_warnings(data, categories, options),
            *fit_warnings(data.names, of_gamma.median),
            *trouble,
        ),
    )


def _on_a_fine_enough_grid(codes: Ints, n_categories: int) -> tuple[_Posterior, Floats]:
    """The posterior on the coarsest grid that the next one confirms, and its mode."""
    counts = np.bincount(codes[codes >= 0])
    cuts = 1.5 * special.logit(np.cumsum(counts)[:-1] / counts.sum())
    p = codes.shape[1]
    hyper = [0, 0, 2, 0, 0, 2, -1]
    x = np.concatenate([np.zeros(p), np.zeros(p), np.log(np.diff(cuts)), hyper])
    posterior = _Posterior(codes, n_categories, _GRIDS[0])
    for points in _GRIDS[1:]:
        x, finer = mcmc.mode(posterior, x), _Posterior(codes, n_categories, points)
        (value, gradient), (check, other) = posterior(x), finer(x)
        if abs(value - check) < 0.05 and np.abs(gradient - other).max() < 0.05 * len(codes) ** 0.5:
            return posterior, x
        posterior = finer
    return posterior, mcmc.mode(posterior, x)


def _traits(posterior: _Posterior, gamma: Floats, thresholds: Floats) -> list[Floats]:
    """Each row's mean, SD and median, from its exact posterior averaged over up to 400 draws."""
    gamma, thresholds = np.concatenate(list(gamma)), np.concatenate(list(thresholds))
    chosen = np.unique(np.linspace(0, len(gamma) - 1, 400).astype(int))
    patterns, theta = posterior.patterns, posterior.theta
    mass = np.zeros((len(patterns.counts), len(theta)))
    for i in chosen:
        log_p = posterior.tables(gamma[i], thresholds[i])[0]
        mass += np.concatenate([p[0] for p in patterns.posteriors(log_p, posterior.weights)])
    mass /= len(chosen)
    mean, below = mass @ theta, np.cumsum(mass, axis=1)
    rows, middle = np.arange(len(mass)), (below < 0.5).sum(axis=1)
    beyond = (below[rows, middle] - 0.5) / mass[rows, middle]
    median = theta[middle] + (0.5 - beyond) * (theta[1] - theta[0])
    return [v[patterns.of_row] for v in (mean, np.sqrt(mass @ theta**2 - mean**2), median)]


def _data_warnings(
    data: CodedAnswers, categories: Floats, options: Sequence[float] | None
) -> list[str]:
    warnings = list(data.warnings)
    if unused := unused_categories(["all items"], [categories], options):
        warnings.append(f"Unused categories have no threshold: {unused}.")
    if unused := unused_categories(data.names, data.categories):
        warnings.append(f"Thresholds beside unused categories rest on the other items: {unused}.")
    if against := [data.names[j] for j in np.flatnonzero(loadings(data.codes) < -0.1)]:
        warnings.append(
            f"This model allows no negative slopes, but these items run against the rest: "
            f"{listed(against)}. Check their reverse keys."
        )
    return warnings


def _sampler_warnings(rhat: float, ess: float, divergences: int, chains: int) -> list[str]:
    warnings = []
    if not rhat <= 1.01:
        warnings.append(f"The chains disagree: R-hat reaches {rhat:.3f}, over 1.01. Draw more.")
    if not ess >= 100 * chains:
        warnings.append(
            f"Few effective draws: as few as {ess:.0f}, under 100 for each chain. Draw more."
        )
    if divergences:
        warnings.append(f"{divergences} transitions diverged, so the posterior may be biased.")
    return warnings
