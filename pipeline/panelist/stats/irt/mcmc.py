"""Draws from a smooth posterior by Hamiltonian Monte Carlo, and their diagnostics."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from arviz_stats.base.array import array_stats
from scipy import optimize

from panelist.progress import counter
from panelist.stats.arrays import Floats

# Of one point, or of a point in each row: the log-density and its gradient.
LogDensity = Callable[[Floats], tuple[Floats, Floats]]

_ACCEPTANCE, _MOST_STEPS, _DIVERGENT = 0.85, 128, 1000
# A path's length in posterior SDs. At a quarter of the circle, 1.57, a normal draw is independent.
_PATH = (1.2, 2.6)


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
        return -float(value), -gradient

    # The bounds only keep the line search where exponentials are finite.
    bounds = optimize.Bounds(start - 15, start + 15)
    options = {"maxcor": 40, "ftol": 1e-11}
    return optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x


class _Chains:
    """Chains that step together, so that one call of the density serves them all.

    The momenta are standard normal along the columns of `axes`.
    """

    def __init__(
        self, log_density: LogDensity, x: Floats, axes: Floats, rng: np.random.Generator
    ) -> None:
        self.log_density, self.x, self.axes, self.rng = log_density, x, axes, rng
        self.value, self.gradient = log_density(x)
        self.step_sizes = np.full(len(x), x.shape[1] ** -0.25)

    def move(self) -> Floats:
        """One transition along a path of random length (Neal, 2011). Gives the energy errors."""
        steps = self.rng.uniform(*_PATH) / self.step_sizes.max()
        size = self.step_sizes[:, None] * self.rng.uniform(0.7, 1.1)
        start = self.rng.standard_normal(self.x.shape)
        x, momentum = self.x, start + size / 2 * (self.gradient @ self.axes)
        for _ in range(min(int(steps) + 1, _MOST_STEPS)):
            x = x + size * momentum @ self.axes.T
            value, gradient = self.log_density(x)
            momentum += (kick := size * (gradient @ self.axes))
        momentum -= kick / 2
        error = self.value - value + (momentum**2 - start**2).sum(axis=1) / 2
        error[~np.isfinite(error)] = np.inf
        taken = error < self.rng.exponential(size=len(x))
        self.value = np.where(taken, value, self.value)
        self.x = np.where(taken[:, None], x, self.x)
        self.gradient = np.where(taken[:, None], gradient, self.gradient)
        return error

    def tune(self, moves: int, counted: Callable[[], None]) -> tuple[Floats, Floats]:
        """Move, and steer each chain's step size by its acceptance. Gives points and gradients."""
        seen = np.empty((2, moves, *self.x.shape))
        for k in range(moves):
            acceptance = np.exp(-np.maximum(self.move(), 0))
            self.step_sizes *= np.exp((acceptance - _ACCEPTANCE) / (1 + k / 2) ** 0.6)
            seen[:, k] = self.x, self.gradient
            counted()
        points, gradients = seen.reshape(2, -1, self.x.shape[1])
        return points, gradients

    def reshape(self, points: Floats, gradients: Floats) -> None:
        """Take the axes along which the points and the gradients are spread alike.

        For a normal posterior that is exact from few draws. The old axes count as ten of them.
        """
        own = np.linalg.solve(self.axes, (points - points.mean(axis=0)).T)
        pulls = ((gradients - gradients.mean(axis=0)) @ self.axes).T
        spread, pull = (rows @ rows.T + 10 * np.eye(len(rows)) for rows in (own, pulls))
        root = np.linalg.cholesky(spread)
        values, vectors = np.linalg.eigh(root.T @ pull @ root)
        self.axes = self.axes @ root @ vectors / values**0.25


@np.errstate(all="ignore")  # an overflow is a divergence, and is counted as one
def sample(
    log_density: LogDensity, centre: Floats, *, chains: int, warmup: int, draws: int, seed: int
) -> tuple[Floats, int]:
    """Chains × draws × parameters, and the number of divergent transitions.

    The curvature at `centre`, the mode, is the first metric. Warm-up corrects it and learns the
    step size. Chains start more widely spread than the posterior, as R-hat assumes.
    """
    hessian = optimize.approx_fprime(centre, lambda point: log_density(point)[1], 1e-6)
    curvature, axes = np.linalg.eigh(-(hessian + hessian.T) / 2)
    axes, rng = axes / np.sqrt(np.maximum(curvature, 0.01)), np.random.default_rng(seed)
    starts = centre + 1.5 * rng.standard_normal((chains, len(centre))) @ axes.T
    moving, count = (
        _Chains(log_density, starts, axes, rng),
        counter("draws", chains * (warmup + draws)),
    )

    def counted() -> None:
        for _ in range(chains):
            count()

    moving.tune(warmup // 4, counted)
    if len((seen := moving.tune(warmup // 2, counted))[0]):
        moving.reshape(*seen)
    moving.tune(warmup - warmup // 4 - warmup // 2, counted)
    moving.step_sizes[:] = np.exp(np.log(moving.step_sizes).mean())
    kept, divergences = np.empty((chains, draws, len(centre))), 0
    for k in range(draws):
        divergences += int((moving.move() > _DIVERGENT).sum())
        kept[:, k] = moving.x
        counted()
    return kept, divergences
