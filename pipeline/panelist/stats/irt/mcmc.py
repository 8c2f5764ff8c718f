"""Draws from a smooth posterior by the No-U-Turn sampler, and their diagnostics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mici
import numpy as np
from arviz_stats.base.array import array_stats
from scipy import optimize

from panelist.progress import counter
from panelist.stats.arrays import Floats

LogDensity = Callable[[Floats], tuple[float, Floats]]


@dataclass(frozen=True)
class PosteriorSummary:
    """A quantity's posterior. `rhat` and the bulk and tail `ess` are Vehtari et al.'s (2021)."""

    mean: Floats
    sd: Floats
    q025: Floats
    median: Floats
    q975: Floats
    mcse: Floats
    rhat: Floats
    ess: Floats
    ess_tail: Floats


@np.errstate(invalid="ignore")  # a constant has no R-hat
def summarise(draws: Floats) -> PosteriorSummary:
    """Summarise chains × draws × any shape."""
    axes = {"chain_axis": 0, "draw_axis": 1}
    q025, median, q975 = np.quantile(draws, [0.025, 0.5, 0.975], axis=(0, 1))
    return PosteriorSummary(
        mean=draws.mean(axis=(0, 1)),
        sd=draws.std(axis=(0, 1), ddof=1),
        q025=q025,
        median=median,
        q975=q975,
        mcse=array_stats.mcse(draws, **axes),
        rhat=array_stats.rhat(draws, **axes),
        ess=array_stats.ess(draws, **axes),
        ess_tail=array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes),
    )


def mode(log_density: LogDensity, start: Floats) -> Floats:
    def loss(x: Floats) -> tuple[float, Floats]:
        value, gradient = log_density(x)
        return -value, -gradient

    # The bounds only keep the line search where exponentials are finite.
    bounds = optimize.Bounds(start - 15, start + 15)
    options = {"maxcor": 40, "ftol": 1e-11}
    return optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x


def sample(
    log_density: LogDensity, centre: Floats, *, chains: int, warmup: int, draws: int, seed: int
) -> tuple[Floats, int]:
    """Chains × draws × parameters, and the number of divergent transitions.

    The curvature at `centre`, the mode, serves as the metric, so warm-up has only the step size to
    learn. Chains start more widely spread than the posterior, as R-hat assumes.
    """
    hessian = optimize.approx_fprime(centre, lambda point: log_density(point)[1], 1e-6)
    curvature, axes = np.linalg.eigh(-(hessian + hessian.T) / 2)
    whiten = axes / np.sqrt(np.maximum(curvature, 0.01))

    def gradient_and_energy(z: Floats) -> tuple[Floats, float]:
        value, gradient = log_density(centre + whiten @ z)
        return -gradient @ whiten, -value

    system = mici.systems.EuclideanMetricSystem(
        lambda z: gradient_and_energy(z)[1], grad_neg_log_dens=gradient_and_energy
    )
    rng = np.random.default_rng(seed)
    sampler = mici.samplers.DynamicMultinomialHMC(
        system, mici.integrators.LeapfrogIntegrator(system), rng, max_tree_depth=7
    )
    starts = list(1.5 * rng.standard_normal((chains, len(centre))))
    step = counter("draws", chains * (warmup + draws))

    def trace(state: Any) -> dict[str, Any]:
        step()
        return {"pos": state.pos}

    with np.errstate(all="ignore"):  # an overflow is a divergence, and is counted as one
        _, traces, statistics = sampler.sample_chains(
            warmup, draws, starts, trace_funcs=[trace], trace_warm_up=True, display_progress=False
        )
    kept, diverged = (np.array(x)[:, warmup:] for x in (traces["pos"], statistics["diverging"]))
    return centre + kept @ whiten.T, int(diverged.sum())
