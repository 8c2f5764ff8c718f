"""Exploratory graph analysis (Golino & Epskamp, 2017): correlations, a network, its dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from panelist.errors import EstimationError, InputError, check_choice, listed
from panelist.stats.arrays import Floats, Ints, Mask, item_names
from panelist.stats.correlation.matrix import (
    Correlation,
    constant_columns,
    correlate,
    is_positive_definite,
    nearest_correlation,
    repair_warning,
)
from panelist.stats.factor.eigenvalues import eigenvalues, empirical_kaiser
from panelist.stats.inference.clusters import design_effects
from panelist.stats.network.communities import (
    Membership,
    as_membership,
    is_one_dimension,
    modularity,
    walktrap,
)
from panelist.stats.network.glasso import Glasso, ebic_glasso
from panelist.stats.network.loadings import network_loadings
from panelist.stats.network.louvain import Consensus, consensus_louvain
from panelist.stats.network.tefi import tefi
from panelist.stats.network.tmfg import tmfg

MODELS = ("glasso", "tmfg")
ALGORITHMS = ("walktrap", "louvain")
MOST_ITEMS = {"glasso": 1000, "tmfg": 5000}


@dataclass(frozen=True)
class NetworkStructure:
    """What one correlation matrix gives, in a sample or in a bootstrap replicate."""

    matrix: Floats
    repaired: bool
    network: Floats
    membership: Membership
    one_dimension: bool
    glasso: Glasso | None
    consensus: Consensus | None


@dataclass(frozen=True)
class Ega:
    """Arrays cover all of `names`. An item that is not `kept` has no edge and no dimension (0).

    `structure`, `correlation` and `scores` cover the kept items only; the last two are None where
    a matrix was given.
    """

    names: tuple[str, ...]
    kept: Mask
    n: int | None
    model: str
    algorithm: str
    structure: NetworkStructure = field(repr=False)
    warnings: tuple[str, ...]
    correlation: Correlation | None = field(default=None, repr=False)
    scores: Floats | None = field(default=None, repr=False)
    clusters: Ints | None = field(default=None, repr=False)

    @property
    def n_dimensions(self) -> int:
        return int(self.structure.membership.max())

    @property
    def membership(self) -> Membership:
        return widen(self.structure.membership, self.kept)

    @property
    def network(self) -> Floats:
        return widen_square(self.structure.network, self.kept)

    @property
    def loadings(self) -> Floats:
        found = network_loadings(self.structure.network, self.structure.membership)
        return widen(found, self.kept, np.nan)

    @property
    def tefi(self) -> float:
        return tefi(self.structure.matrix, self.structure.membership)

    @property
    def modularity(self) -> float:
        return modularity(self.structure.network, self.structure.membership)

    @property
    def correlation_method(self) -> str:
        return self.correlation.method if self.correlation else "given"


def ega(
    scores: ArrayLike,
    names: Sequence[str] | None = None,
    *,
    model: str = "glasso",
    algorithm: str = "walktrap",
    ordinal: bool | None = None,
    clusters: Ints | None = None,
    seed: int = 0,
) -> Ega:
    """EGA of respondents × items, with NaN for missing. In R, `EGAnet::EGA`.

    Items that do not vary are set aside. `ordinal` is as for `correlate`. With `clusters` (a label
    a row), `n` is the number of independent rows that these are worth.
    """
    values = np.asarray(scores, dtype=float)
    names = _checked(values, names, model, algorithm)
    answered, kept = ~np.isnan(values).all(axis=1), ~constant_columns(values)
    aside = [name for name, varies in zip(names, kept, strict=True) if not varies]
    if kept.sum() < 3:
        cause = f" These do not: {listed(aside, 60)}." if aside else ""
        raise EstimationError(f"A network needs at least 3 items whose answers vary.{cause}")
    values = values.T[np.ix_(kept, answered)].T  # One copy, laid out as `correlate` needs it.
    correlation = correlate(values, [names[j] for j in np.flatnonzero(kept)], ordinal=ordinal)
    n = len(values)
    if clusters is not None:
        # Edges are partial correlations, so what counts is the noise that the factors leave.
        effects = design_effects(values, clusters := clusters[answered])
        factors = empirical_kaiser(eigenvalues(correlation.matrix), n / effects).n_factors
        n = max(round(n / effects[min(factors, len(effects) - 2)]), 3)
    fit = ega_from_correlation(
        np.nan_to_num(correlation.raw),
        n,
        correlation.names,
        model=model,
        algorithm=algorithm,
        seed=seed,
    )
    notes = [f"Set aside, because their answers do not vary: {listed(aside, 60)}."] if aside else []
    notes += [*correlation.warnings(repair=False), *fit.warnings]
    return replace(
        fit,
        names=names,
        kept=kept,
        warnings=tuple(notes),
        correlation=correlation,
        scores=values,
        clusters=clusters,
    )


def ega_from_correlation(
    matrix: ArrayLike,
    n: int | None = None,
    names: Sequence[str] | None = None,
    *,
    model: str = "glasso",
    algorithm: str = "walktrap",
    seed: int = 0,
) -> Ega:
    """EGA of a correlation matrix from `n` respondents, or with TMFG of cosine similarities."""
    given = np.asarray(matrix, dtype=float)
    names = _checked(given, names, model, algorithm)
    if not is_correlation_matrix(given):
        raise InputError(
            "A correlation matrix is square and symmetric, with ones on its diagonal and every "
            "entry between -1 and 1. This one is not."
        )
    if len(given) < 3:
        raise EstimationError(f"A network needs at least 3 items; there are {len(given)}.")
    if (n is None and model == "glasso") or (n is not None and n < 3):
        raise InputError(
            "Give `n=`, the number of respondents behind the correlations (3 or more)."
        )
    given = (given + given.T) / 2
    np.fill_diagonal(given, 1)
    found = find_structure(given, n or 0, model, algorithm, np.random.default_rng(seed))
    notes = _warnings(given, found, names, n)
    return Ega(names, np.ones(len(names), bool), n, model, algorithm, found, tuple(notes))


def find_structure(
    raw: Floats,
    n: int,
    model: str,
    algorithm: str,
    rng: np.random.Generator,
    *,
    quick: bool = False,
) -> NetworkStructure:
    """Repair, estimate the network and find its dimensions. `quick` suits a replicate."""
    # A TMFG inverts nothing, so a matrix that is merely singular can stay as it is.
    repaired = not is_positive_definite(1e-5 * np.eye(len(raw)) + raw if model == "tmfg" else raw)
    matrix = nearest_correlation(raw, quick=quick) if repaired else raw
    glasso = ebic_glasso(matrix, n) if model == "glasso" else None
    network = glasso.network if glasso else tmfg(matrix)
    # The rule is blind to the size of the correlations, so it needs a network with an edge.
    if network.any() and is_one_dimension(matrix, rng):
        return NetworkStructure(
            matrix, repaired, network, np.ones(len(raw), np.int64), True, glasso, None
        )
    membership, consensus = communities(network, algorithm, rng, quick=quick)
    return NetworkStructure(matrix, repaired, network, membership, False, glasso, consensus)


def communities(
    network: Floats, algorithm: str, rng: np.random.Generator, *, quick: bool = False
) -> tuple[Membership, Consensus | None]:
    """Louvain runs 1,000 times, and more in a near tie; if `quick`, until the winner is clear."""
    if algorithm == "walktrap":
        return walktrap(network), None
    least, most = (32, 1000) if quick else (1000, 16_000)
    consensus = consensus_louvain(network, rng, least=least, most=most)
    return as_membership(consensus.partitions[0]), consensus


def is_correlation_matrix(values: Floats) -> bool:
    return (
        values.shape == values.T.shape
        and bool((np.abs(values) <= 1 + 1e-4).all())
        and np.allclose(np.diag(values), 1, atol=1e-4)
        and np.allclose(values, values.T, atol=1e-4)
    )


def widen(values: NDArray[Any], kept: Mask, fill: float = 0) -> NDArray[Any]:
    """The kept items' rows in their places among all the items."""
    wide = np.full((len(kept), *values.shape[1:]), fill, values.dtype)
    wide[kept] = values
    return wide


def widen_square(values: Floats, kept: Mask, fill: float = 0) -> Floats:
    return widen(widen(values, kept, fill).T, kept, fill).T


def check_algorithm(name: str) -> None:
    check_choice("algorithm", name, ALGORITHMS)


def _checked(
    values: Floats, names: Sequence[str] | None, model: str, algorithm: str
) -> tuple[str, ...]:
    check_choice("network", model, MODELS)
    check_algorithm(algorithm)
    if values.ndim != 2 or (names is not None and len(names) != values.shape[1]):
        raise InputError("EGA takes a table with one column, and one name, for each item.")
    p = values.shape[1]
    if p > MOST_ITEMS[model]:
        raise InputError(
            f"There are {p:,} items; the limit is {MOST_ITEMS['glasso']:,} for the glasso network "
            f"and {MOST_ITEMS['tmfg']:,} for the TMFG."
        )
    return item_names(names, p)


def _warnings(
    raw: Floats, found: NetworkStructure, names: Sequence[str], n: int | None
) -> list[str]:
    notes = [repair_warning(raw, found.matrix)] if found.repaired else []
    if n is not None and n < max(100, 3 * len(names)):
        notes.append(
            f"{n} respondents are few for a network of {len(names)} items: the dimensions may "
            "well differ in another sample."
        )
    if not found.membership.any():
        notes.append("No items are connected, so there are no dimensions.")
    elif alone := [names[j] for j in np.flatnonzero(found.membership == 0).tolist()]:
        notes.append(f"In no dimension, because they join no other item: {listed(alone, 60)}.")
    if found.consensus and found.consensus.shares[0] < 0.5:
        shares, rival = found.consensus.shares, as_membership(found.consensus.partitions[1])
        notes.append(
            f"Louvain's runs disagree: {shares[0]:.1%} gave this partition, and {shares[1]:.1%} "
            f"the next most frequent, which has {rival.max()} dimensions."
        )
    return notes
