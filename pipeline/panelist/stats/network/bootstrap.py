"""The bootstrap of an exploratory graph analysis (Christensen & Golino, 2021)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from panelist.errors import EstimationError, InputError, check_choice, listed
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.correlation.matrix import resampler
from panelist.stats.network.communities import Membership
from panelist.stats.network.ega import Ega, communities, find_structure, widen, widen_square
from panelist.stats.network.item_stability import Stability, stability
from panelist.stats.parallel import parallel_map, random_stream

# Draws a replicate's correlations, and says which items they cover.
Sampler = Callable[[np.random.Generator], tuple[Floats, Mask]]

KINDS = ("parametric", "resampling")
MOST_REPLICATES = 100_000
# An item that stays in its dimension less often than this is unstable.
STABLE = 0.70


@dataclass(frozen=True)
class EgaBootstrap:
    """Arrays cover all of the sample's items. Shares are of the replicates that did not fail."""

    kind: str
    replicates: int
    failed: int
    repaired: int
    memberships: Membership
    stability: Stability
    median_network: Floats
    median_membership: Membership
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class _Replicate:
    membership: Membership
    varied: Mask
    edges: Ints  # Places in the flattened upper triangle: networks are sparse.
    weights: Floats
    repaired: bool
    one_dimension: bool


def bootstrap_ega(
    fit: Ega,
    replicates: int = 500,
    *,
    kind: str = "parametric",
    seed: int = 0,
    workers: int | None = None,
) -> EgaBootstrap:
    """Repeat `fit`'s whole analysis on new samples. In R, `EGAnet::bootEGA`.

    A parametric replicate is the Pearson matrix of n normal rows with the sample's correlations;
    resampling draws respondents, or whole clusters.
    Each replicate has its own random stream, so one seed gives one
    result for any number of `workers` (threads; one a core unless given).
    """
    check_settings(replicates, kind, workers)
    draw = _parametric(fit) if kind == "parametric" else _resampling(fit)

    def run(number: int) -> _Replicate | str:
        rng = random_stream(seed, number)
        try:
            raw, varied = draw(rng)
            found = find_structure(raw, fit.n or 0, fit.model, fit.algorithm, rng, quick=True)
        except EstimationError as error:
            return str(error)
        upper = np.triu(widen_square(found.network, varied)).ravel()
        edges, membership = np.flatnonzero(upper), widen(found.membership, varied)
        return _Replicate(
            membership, varied, edges, upper[edges], found.repaired, found.one_dimension
        )

    outcomes = parallel_map(run, replicates, "replicates", workers)
    done = [outcome for outcome in outcomes if not isinstance(outcome, str)]
    failures = [outcome for outcome in outcomes if isinstance(outcome, str)]
    if not done:
        raise EstimationError(f"All {replicates} bootstrap replicates failed. {failures[0]}")

    memberships = widen(np.array([one.membership for one in done]).T, fit.kept).T
    stable = stability(fit.membership, memberships)
    median = _median_network(done)
    if sum(one.one_dimension for one in done) > len(done) / 2:
        typical = np.ones(len(median), np.int64)
    else:
        typical, _ = communities(median, fit.algorithm, np.random.default_rng(seed))
    return EgaBootstrap(
        kind=kind,
        replicates=replicates,
        failed=len(failures),
        repaired=sum(one.repaired for one in done),
        memberships=memberships,
        stability=stable,
        median_network=widen_square(median, fit.kept),
        median_membership=widen(typical, fit.kept),
        warnings=tuple(_warnings(fit, done, failures, stable)),
    )


def check_settings(replicates: int, kind: str, workers: int | None) -> None:
    check_choice("bootstrap", kind, KINDS)
    if not 1 <= replicates <= MOST_REPLICATES:
        raise InputError(f"Ask for 1 to {MOST_REPLICATES:,} replicates, not {replicates:,}.")
    if workers is not None and workers < 1:
        raise InputError(f"Ask for at least 1 worker, not {workers}.")


def _parametric(fit: Ega) -> Sampler:
    if fit.n is None:
        raise InputError("The bootstrap needs `n=`, the number of respondents behind the matrix.")
    # The symmetric root is unique, so a seed's draws do not hang on the signs of eigenvectors.
    values, vectors = np.linalg.eigh(fit.structure.matrix)
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
    p, freedom = len(root), fit.n - 1
    rank = min(p, freedom)

    def draw(rng: np.random.Generator) -> tuple[Floats, Mask]:
        # Bartlett's decomposition gives the rows' Wishart scatter matrix without drawing them.
        factor = np.tril(rng.standard_normal((p, rank)), -1)
        np.fill_diagonal(factor, np.sqrt(rng.chisquare(freedom - np.arange(rank))))
        factor = root @ factor
        factor /= np.linalg.norm(factor, axis=1, keepdims=True)
        matrix = factor @ factor.T
        np.fill_diagonal(matrix, 1)
        return matrix, np.ones(p, bool)

    return draw


def _resampling(fit: Ega) -> Sampler:
    if fit.scores is None or fit.correlation is None:
        raise InputError("Resampling needs the answers.", "With a matrix, use the parametric kind.")
    correlations, rows = resampler(fit.scores, fit.correlation), np.arange(len(fit.scores))
    labels = rows if fit.clusters is None else np.unique(fit.clusters, return_inverse=True)[1]
    n = int(labels.max()) + 1

    def draw(rng: np.random.Generator) -> tuple[Floats, Mask]:
        times = np.bincount(rng.integers(n, size=n), minlength=n)
        return correlations(np.repeat(rows, times[labels]))

    return draw


def _median_network(done: list[_Replicate]) -> Floats:
    """The entrywise median. An edge that most replicates lack has a median of 0."""
    p = len(done[0].membership)
    seen = np.bincount(np.concatenate([one.edges for one in done]), minlength=p * p)
    common = np.flatnonzero(seen >= len(done) / 2)
    upper, weights = np.zeros(p * p), np.empty((len(done), len(common)))
    for row, one in zip(weights, done, strict=True):
        upper[one.edges] = one.weights
        row[:] = upper[common]
        upper[one.edges] = 0
    upper[common] = np.median(weights, axis=0)
    return upper.reshape(p, p) + upper.reshape(p, p).T


def _warnings(
    fit: Ega, done: list[_Replicate], failures: list[str], stable: Stability
) -> list[str]:
    notes = []
    if failures:
        notes.append(
            f"{len(failures):,} of {len(done) + len(failures):,} replicates failed and are left "
            f"out. The first: {failures[0]}"
        )
    if repaired := sum(one.repaired for one in done):
        notes.append(f"{repaired:,} of {len(done):,} replicates needed their matrix repaired.")
    lost = widen(np.sum([~one.varied for one in done], axis=0), fit.kept)
    if lost.any():
        named = listed([f"{fit.names[j]} ({lost[j]})" for j in np.flatnonzero(lost)])
        notes.append(f"Constant in some replicates, and in no dimension there: {named}.")
    if (share := stable.dimension_frequency.get(fit.n_dimensions, 0)) < STABLE:
        notes.append(
            f"The number of dimensions is uncertain: {share:.0%} of replicates have the sample's "
            f"{fit.n_dimensions}."
        )
    if unstable := [fit.names[j] for j in np.flatnonzero(stable.items < STABLE)]:
        notes.append(
            f"Unstable, in their own dimension in under {STABLE:.0%} of replicates: "
            f"{listed(unstable, 60)}."
        )
    return notes
