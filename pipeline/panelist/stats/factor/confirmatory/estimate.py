"""Minimising a discrepancy between a model and one or more groups' moments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dtrtri
from scipy.optimize import minimize

from panelist.errors import EstimationError
from panelist.stats.arrays import Floats, Ints
from panelist.stats.factor.confirmatory.model.layout import FactorModel, Implied
from panelist.stats.factor.confirmatory.model.start import starting_values

# The distance left to the minimum, in standard errors of a sample of one.
_TOLERANCE = 2e-6
_ROUNDS, _STEPS = 12, 25


class NotConverged(EstimationError):
    """`information` is the last that was reached, if any was."""

    def __init__(self, problem: str, information: Floats | None = None) -> None:
        super().__init__(problem)
        self.information = information


@dataclass(frozen=True)
class ClusterSums:
    """One group's rows summed by cluster, at some estimates.

    `scores` is clusters × parameters, and `information` is the whole group's. `residuals` has a
    column for each moment, with the pairs of items last, in units that make the squares of their
    totals the test statistic. Its clusters are merged into at most `MOST_CLUSTERS`.
    """

    scores: Floats
    residuals: Floats
    information: Floats


class Moments(Protocol):
    """One group's statistics, and half their discrepancy from a model's."""

    n: int
    matrix: Floats
    vector: Floats

    @property
    def weight(self) -> int:
        """What the discrepancy is multiplied by in the test statistic."""

    def discrepancy(self, implied: Implied) -> tuple[float, Floats]:
        """The value (infinite where the model is impossible) and its gradient."""

    def information(self, implied: Implied) -> Floats:
        """The expected second derivatives."""

    def sample_information(self, implied: Implied) -> Floats:
        """The whole group's expected information, less what its gaps lose."""

    def cluster_scores(self, implied: Implied, labels: Ints, count: int) -> Floats:
        """The `scores` of `cluster_sums` alone."""

    def cluster_sums(self, implied: Implied, labels: Ints, count: int) -> ClusterSums:
        """The rows summed by their `labels`, which are below `count`."""

    def pair_sums(self, labels: Ints, count: int) -> Floats:
        """The `residuals` of the pairs of items, if the items were uncorrelated."""


@dataclass(frozen=True)
class Solution:
    model: FactorModel
    values: Floats  # Groups × parameters.
    chisq: float
    information: Floats  # Expected, for the free parameters, in the whole sample.

    @cached_property
    def implied(self) -> list[Implied]:
        return [self.model.layout.implied(values) for values in self.values]


@np.errstate(all="ignore")  # A trial step may overflow; the line search then backs off.
def solve(model: FactorModel, groups: Sequence[Moments], start: Floats | None = None) -> Solution:
    """Estimate the model, or raise `EstimationError`. `start` is groups × parameters.

    L-BFGS works in coordinates that make the expected information the identity, where its first
    step is Fisher scoring's. The coordinates are renewed until the gradient vanishes in them.
    """
    layout, total = model.layout, sum(group.weight for group in groups)
    shares = [group.weight / total for group in groups]
    if start is None:
        start = starting_values(model, [(group.matrix, group.vector) for group in groups])
    free, information = model.nearest(start), None
    full, slots = model.expand(free), model.free >= 0
    numbers = model.free[slots]

    def implied(free: Floats) -> list[Implied]:
        full[slots] = free[numbers]
        return [layout.implied(values) for values in full]

    def objective(moments: list[Implied]) -> tuple[float, Floats]:
        value, gradients = 0.0, np.empty(full.shape)
        for row, (group, share, one) in enumerate(zip(groups, shares, moments, strict=True)):
            part, gradient = group.discrepancy(one)
            value, gradients[row] = value + share * part, share * gradient
        return value, model.collect(gradients)

    def scaled(z: Floats, origin: Floats, basis: Floats, ceiling: float) -> tuple[float, Floats]:
        value, gradient = objective(implied(origin + z @ basis))
        return (value, basis @ gradient) if np.isfinite(value) else (ceiling, np.zeros(len(z)))

    for _ in range(_ROUNDS):
        moments = implied(free)
        value, gradient = objective(moments)
        if not np.isfinite(value):
            break
        parts = zip(groups, shares, moments, strict=True)
        information = model.collect_matrices([s * g.information(m) for g, s, m in parts])
        basis = _whitener(information)
        distance = float(np.linalg.norm(basis @ gradient))
        if distance < _TOLERANCE * np.sqrt(1 + value):
            return Solution(model, full, max(2 * total * value, 0.0), total * information)
        # The first trial step has length 1, so that is made the scoring step, or a safe part of it.
        step = min(distance, 0.5)
        options = {"maxiter": _STEPS, "ftol": 0, "gtol": step * _TOLERANCE / 4}
        arguments = (free, step * basis, value + step * distance)
        found = minimize(
            scaled, np.zeros(len(free)), arguments, "L-BFGS-B", jac=True, options=options
        )
        free = free + step * found.x @ basis
    raise NotConverged(
        "The factor model did not converge. That is usual where items hardly correlate, or where "
        "some nearly repeat each other.",
        information,
    )


def _whitener(information: Floats) -> Floats:
    """B with B I B' near the identity; a slight ridge lets a singular start move on."""
    ridged = information + np.diag(1e-10 * information.diagonal() + 1e-300)
    root, failed = dpotrf(ridged, lower=True)
    if failed:
        raise NotConverged(
            "The factor model did not converge: its parameters ran off.", information
        )
    return dtrtri(root, lower=True)[0]


def invert(information: Floats) -> Floats:
    """The inverse of an information matrix, or a refusal where the model is not identified."""
    inverse = dpotri(cholesky(information), lower=True)[0]
    return inverse + np.tril(inverse, -1).T


def cholesky(information: Floats) -> Floats:
    """Its lower triangular root, or the same refusal."""
    root, failed = dpotrf(information.T, lower=True)  # LAPACK's order needs no turning.
    if failed or not (root.diagonal() > 1e-5 * np.sqrt(information.diagonal())).all():
        raise EstimationError(
            "These answers do not identify the factor model: other estimates fit as well. A "
            "factor's items may be uncorrelated, or too few."
        )
    return root
