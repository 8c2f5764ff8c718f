"""The graded response model by marginal maximum likelihood, with EAP scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from panelist.errors import listed
from panelist.stats.arrays import Floats, Ints
from panelist.stats.irt.checks import (
    STEEP,
    code_answers,
    fit_warnings,
    grid_warnings,
    size_warnings,
    unused_categories,
)
from panelist.stats.irt.graded import Graded, starting_values
from panelist.stats.irt.latent import LatentGrid
from panelist.stats.irt.mml import IrtModel, maximise
from panelist.stats.irt.patterns import Patterns


@dataclass(frozen=True)
class GrmFit:
    """Item figures cover `columns`, the items that vary. Scores cover every row, NaN if empty.

    `d[j][k]` and `b[j][k]` divide `categories[j][k]` from `categories[j][k + 1]`.
    """

    columns: Ints
    names: tuple[str, ...]
    categories: list[Floats]
    a: Floats
    d: list[Floats]
    a_se: Floats | None
    b_se: list[Floats] | None
    eap: Floats
    eap_se: Floats
    n: int
    loglik: float
    n_parameters: int
    converged: bool
    warnings: tuple[str, ...]

    @property
    def b(self) -> list[Floats]:
        return [-d / a for a, d in zip(self.a, self.d, strict=True)]


def fit_grm(
    scores: Floats,
    names: Sequence[str] | None = None,
    *,
    options: Sequence[float] | None = None,
    points: int = 61,
    standard_errors: bool = False,
    clusters: Ints | None = None,
) -> GrmFit:
    """Fit logit P(Y >= category k + 1) = a theta + d_k, theta ~ N(0, 1) (Samejima, 1969).

    `scores` is respondents × items, keyed, with NaN for missing; every observed answer counts.
    `options` are the values that could have been answered. The integral runs over `points` equally
    spaced values in [-6, 6]. Standard errors are from the observed information, or cluster-robust.

    R: `mirt(y, 1, "graded")` and `fscores(fit, method = "EAP")`.
    """
    data = code_answers(scores, names)
    items, latent = Graded(data.sizes), LatentGrid(points)
    model = IrtModel(items, latent, Patterns(data.codes, data.sizes, latent))
    found = maximise(model, items.pack(*starting_values(data.codes)), rough=True)
    x = found.x.copy()
    if np.sign(x[: items.n_slopes]).sum() < 0:  # the likelihood is the same for -theta
        x[: items.n_slopes] *= -1
    a, d = items.unpack(x)
    mean, sd = model.eap(x)

    warnings = list(data.warnings)
    if unused := unused_categories(data.names, data.categories, options):
        warnings.append(f"Unused categories have no threshold: {unused}.")
    warnings += fit_warnings(data.names, a, found.converged) + size_warnings(len(data.rows), len(x))
    if negative := [data.names[j] for j in np.flatnonzero(a < 0)]:
        warnings.append(f"Negative slopes: {listed(negative)}. Check their reverse keys.")
    warnings += grid_warnings(model, x, found.loglik)

    a_se, b_se = None, None
    if standard_errors and found.converged:
        steep = np.abs(a) > STEEP
        held = items.parameters_of(np.flatnonzero(steep))
        covariance = model.covariance(x, held, None if clusters is None else clusters[data.rows])
        if covariance is None:
            warnings.append("No standard errors: the likelihood is flat in some direction.")
        else:
            a_se, flat = (np.sqrt(((j @ covariance) * j).sum(axis=1)) for j in items.jacobians(x))
            a_se[steep] = flat[steep[items.boundaries.owner]] = np.nan
            b_se = np.split(flat, items.first[1:])
    return GrmFit(
        columns=data.columns,
        names=data.names,
        categories=data.categories,
        a=a,
        d=d,
        a_se=a_se,
        b_se=b_se,
        eap=data.spread(mean[:, 0], len(scores)),
        eap_se=data.spread(sd[:, 0], len(scores)),
        n=len(data.rows),
        loglik=found.loglik,
        n_parameters=len(x),
        converged=found.converged,
        warnings=tuple(warnings),
    )
