"""Exploratory graph analysis of each group's answers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.analysis.result import Result, Results, plain, tables_of
from panelist.analysis.samples.clusters import check_unit, structure_clusters
from panelist.analysis.samples.columns import Columns, names
from panelist.analysis.samples.matrix import read_matrix
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, samples, unpooled
from panelist.analysis.samples.warnings import pooled_cells
from panelist.analysis.seeds import check_seed
from panelist.errors import EstimationError, InputError, check_choice, listed
from panelist.progress import waiting
from panelist.questionnaire.instrument import Instrument
from panelist.stats.arrays import Floats
from panelist.stats.correlation.matrix import constant_columns
from panelist.stats.inference.common_variance import beyond_chance, share_variance
from panelist.stats.network import ega as graph
from panelist.stats.network.bootstrap import EgaBootstrap, bootstrap_ega, check_settings
from panelist.stats.network.communities import Membership, purity
from panelist.stats.network.glasso import ebic_glasso
from panelist.stats.network.uva import uva

# Whether the items are ordinal; None decides item by item.
CORRELATIONS = {"auto": None, "polychoric": True, "pearson": False}
_NEARLY_CONSTANT = 0.97


@dataclass(frozen=True, kw_only=True)
class EgaResult(Result):
    """The network of the items in one group, and its dimensions.

    Look at `established` first, which says whether the items have more in common than chance gives.
    If they do not, the dimensions describe noise. `membership` gives each item's dimension, counted
    from 1, or None for an item that is in none. `purity` and `inverse_purity` say how well the
    dimensions match the intended subscales, and are 1 for a perfect match. `network` has the edges'
    strengths, and like the other matrices it follows the order of `items`. An item that everyone
    answered alike is in `constant_items`. It has zeros in `network`, and plays no part in the
    purities.

    The fields from `bootstrap` on are None without replicates. Of these, `item_stability` is the
    share of replicates that put an item in its own dimension.
    """

    items: tuple[str, ...]
    subscales: dict[str, str] | None  # Each item's intended subscale, where there is an instrument.
    network_method: str
    algorithm: str
    seed: int
    effective_n: int | None = None  # The independent rows that these are worth.
    established: bool = False
    n_dimensions: int | None = None
    membership: dict[str, int | None] | None = None
    network: Floats | None = None
    purity: float | None = None
    inverse_purity: float | None = None
    tefi: float | None = None
    modularity: float | None = None
    one_dimension_rule: bool | None = None  # Whether the rule overrode the network's partition.
    louvain_share: float | None = None  # The share of Louvain's runs that gave this partition.
    gamma: float | None = None
    penalty: float | None = None
    loadings: dict[str, list[float]] | None = None
    redundant_pairs: tuple[tuple[str, str, float], ...] = ()  # Two items and their wTO.
    redundant_items: tuple[str, ...] = ()  # Those that could go.
    constant_items: tuple[str, ...] = ()
    correlation: str | None = None
    correlations: Floats | None = field(default=None, repr=False)  # After any repair.
    repaired: bool | None = None
    boundary_pairs: tuple[tuple[str, str], ...] = ()
    outlier_pairs: tuple[tuple[str, str], ...] = ()
    bootstrap: str | None = None
    replicates: int | None = None
    failed_replicates: int | None = None
    item_stability: dict[str, float | None] | None = None
    item_by_dimension: dict[str, list[float]] | None = None
    dimension_frequency: dict[int, float] | None = None
    structural_consistency: dict[int, float] | None = None
    median_network: Floats | None = None
    median_membership: dict[str, int | None] | None = None

    def summary(self) -> str:
        if self.n_dimensions is None:
            return f"No network could be estimated (n = {self.n:,})."
        if not self.established:
            return (
                f"No dimension is established: the {len(self.items) - len(self.constant_items)} "
                f"items have no more in common than chance gives (n = {self.n:,})."
            )
        text = (
            f"{self.n_dimensions} dimension{'s' * (self.n_dimensions != 1)} among "
            f"{len(self.items) - len(self.constant_items)} items (n = {self.n:,}; "
            f"{self.correlation} correlations, {self.network_method}, {self.algorithm})."
        )
        if self.purity is not None:
            text += f" Purity {self.purity:.3f}, inverse purity {self.inverse_purity:.3f}."
        if self.dimension_frequency and self.replicates:
            done = self.replicates - (self.failed_replicates or 0)
            share = self.dimension_frequency.get(self.n_dimensions, 0)
            text += f" {share:.1%} of {done:,} {self.bootstrap} replicates have as many."
        return text

    def tables(self) -> dict[str, pl.DataFrame]:
        overview = (
            "n",
            "established",
            "n_dimensions",
            "purity",
            "inverse_purity",
            "tefi",
            "correlation",
        )
        tables = {"Networks": pl.DataFrame([{key: getattr(self, key) for key in overview}])}
        if self.membership is None or self.loadings is None:
            return tables
        members: dict[int, list[str]] = {}
        items = []
        for item, label in self.membership.items():
            row: dict[str, Any] = {"item": item}
            if self.subscales:
                row["subscale"] = self.subscales[item]
            row |= {"dimension": label, "loading": label and self.loadings[item][label - 1]}
            if self.item_stability:
                row["stability"] = self.item_stability[item]
            items.append(row)
            if label:
                members.setdefault(label, []).append(item)
        steady = self.structural_consistency
        rows: dict[str, list[dict[str, Any]]] = {
            "Dimensions": [
                {"dimension": label, "size": len(names)}
                | ({"structural_consistency": steady[label]} if steady else {})
                | {"items": " ".join(names)}
                for label, names in members.items()
            ],
            "Items": items,
            "Redundant pairs": [
                {"item": a, "partner": b, "wto": wto}
                | {"remove": " ".join(one for one in (a, b) if one in self.redundant_items)}
                for a, b, wto in self.redundant_pairs
            ],
            "Dimensions in the replicates": [
                {"n_dimensions": count, "share": share}
                for count, share in (self.dimension_frequency or {}).items()
            ],
        }
        return tables | {title: table.fill_nan(None) for title, table in tables_of(rows).items()}


@waiting("ega")
def ega(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    algorithm: str = "walktrap",
    network: str = "glasso",
    correlation: str = "auto",
    boot: int = 0,
    bootstrap: str = "parametric",
    seed: int = 0,
    workers: int | None = None,
    n: int | None = None,
    unit: str = "persona",
) -> Results[EgaResult]:
    """How many things does a questionnaire measure, and which items measure each?

    Exploratory graph analysis (EGA) joins two items where they still correlate once the others are
    held constant. Each cluster in that network is a dimension. It takes the scores as they were
    answered, with no item turned round. In R this is `EGAnet::EGA` and `bootEGA`.

    - `algorithm` cuts the network into dimensions, and is "walktrap" or "louvain".
    - `network` estimates the network, and is "glasso" (the graphical lasso) or "tmfg" (the
      triangulated maximally filtered graph).
    - `correlation` is "polychoric" or "pearson". "auto" treats an item with up to 7 distinct
      answers as ordered categories, and any other as continuous.
    - `boot` is the number of new samples to draw and analyse, which shows how stable the dimensions
      are. Use 500 or more for a paper.
    - `bootstrap` is "parametric" to simulate those samples from your correlations, or "resampling"
      to draw them from your respondents.
    - `workers` is the number of processor cores that the bootstrap uses. By default it uses all.
    - `n` says that `source` is a correlation matrix, and how many respondents it came from.

    It returns an `EgaResult` for each group.
    """
    check_choice("correlation", correlation, CORRELATIONS)
    check_settings(boot or 1, bootstrap, workers)
    check_seed(seed)
    check_unit(unit)

    settings: dict[str, Any] = {"model": network, "algorithm": algorithm, "seed": seed}

    def analyse(
        data: Sample | Floats, items: tuple[str, ...], form: Instrument | None, **fields: Any
    ) -> EgaResult:
        scales = {item.id: form.subscale_of(item) for item in form.items} if form else {}
        intended = {item: scales[item] for item in items} if form else None
        try:
            if isinstance(data, Sample):
                ordinal, clusters = CORRELATIONS[correlation], structure_clusters(data, unit)
                fit = graph.ega(data.scores, items, ordinal=ordinal, clusters=clusters, **settings)
                fields["warnings"] += (*fit.warnings, *_warnings(data, fit))
            else:
                fit = graph.ega_from_correlation(data, n, items, **settings)
                fields["warnings"] += fit.warnings
            fields |= _network(fit)
            if intended:
                kept = np.array(list(intended.values()))[fit.kept]
                fields["purity"], fields["inverse_purity"] = purity(fit.structure.membership, kept)
            fields |= _redundancy(fit)
            if boot:
                drawn = bootstrap_ega(fit, boot, kind=bootstrap, seed=seed, workers=workers)
                fields |= _stability(fit, drawn)
                fields["warnings"] += drawn.warnings
        except EstimationError as error:
            fields["warnings"] += (str(error),)
        fields |= {"network_method": network, "algorithm": algorithm, "seed": seed}
        return EgaResult(items=items, subscales=intended, **fields)

    def of_answers(sample: Sample) -> EgaResult:
        flat = tuple(np.array(sample.items)[constant_columns(sample.scores)].tolist())
        about = {"group": sample.group, "n": sample.n, "warnings": sample.warnings}
        return analyse(sample, sample.items, sample.instrument, constant_items=flat, **about)

    if n is None:
        return Results(map(of_answers, samples(source, instrument=instrument, where=where, by=by)))
    if where or names(by) or correlation != "auto":
        raise InputError("A matrix has no answers for `where=`, `by=` or `correlation=` to act on.")
    form = None if instrument is None else Instrument.load(instrument)
    items, matrix, notes = read_matrix(unpooled(source), form)
    return Results([analyse(matrix, items, form, n=n, warnings=notes)])


def _by_item(fit: graph.Ega, values: NDArray[Any]) -> dict[str, Any]:
    return dict(zip(fit.names, values.tolist(), strict=True))


def _labels(fit: graph.Ega, membership: Membership) -> dict[str, int | None]:
    return {item: label or None for item, label in _by_item(fit, membership).items()}


def _is_established(fit: graph.Ega) -> bool:
    if fit.scores is None:
        return beyond_chance(fit.structure.matrix, fit.n or np.inf)
    units = np.arange(len(fit.scores)) if fit.clusters is None else fit.clusters
    return share_variance(fit.scores, units)


def _network(fit: graph.Ega) -> dict[str, Any]:
    found = fit.structure
    fields: dict[str, Any] = {
        "effective_n": fit.n,
        "established": _is_established(fit),
        "n_dimensions": fit.n_dimensions,
        "membership": _labels(fit, fit.membership),
        "network": fit.network,
        "tefi": fit.tefi if fit.n_dimensions else None,
        "modularity": fit.modularity if fit.n_dimensions else None,
        "one_dimension_rule": found.one_dimension,
        "loadings": _by_item(fit, fit.loadings),
        "correlation": fit.correlation_method,
        "correlations": graph.widen_square(found.matrix, fit.kept, np.nan),
        "repaired": found.repaired,
    }
    if found.glasso:
        fields |= {"gamma": found.glasso.gamma, "penalty": found.glasso.penalty}
    if found.consensus:
        fields["louvain_share"] = float(found.consensus.shares[0])
    if fit.correlation:
        names = fit.correlation.names
        for key in ("boundary_pairs", "outlier_pairs"):
            fields[key] = tuple((names[i], names[j]) for i, j in getattr(fit.correlation, key))
    return fields


def _redundancy(fit: graph.Ega) -> dict[str, Any]:
    """UVA's cut-off is set for partial correlations, so it reads a glasso network in any case."""
    names = np.array(fit.names)[fit.kept].tolist()
    if len(names) > graph.MOST_ITEMS["glasso"]:
        return {}
    found = uva((fit.structure.glasso or ebic_glasso(fit.structure.matrix, fit.n or 0)).network)
    pairs = tuple((names[i], names[j], float(found.overlap[i, j])) for i, j in found.pairs)
    return {"redundant_pairs": pairs, "redundant_items": tuple(names[j] for j in found.remove)}


def _stability(fit: graph.Ega, drawn: EgaBootstrap) -> dict[str, Any]:
    stable = drawn.stability
    return {
        "bootstrap": drawn.kind,
        "replicates": drawn.replicates,
        "failed_replicates": drawn.failed,
        "item_stability": plain(_by_item(fit, stable.items)),
        "item_by_dimension": _by_item(fit, stable.item_by_dimension),
        "dimension_frequency": stable.dimension_frequency,
        "structural_consistency": dict(enumerate(stable.structural_consistency.tolist(), 1)),
        "median_network": drawn.median_network,
        "median_membership": _labels(fit, drawn.median_membership),
    }


def _warnings(sample: Sample, fit: graph.Ega) -> list[str]:
    notes = []
    answered = ~np.isnan(sample.scores[:, fit.kept])
    if incomplete := int((~answered.all(axis=1)).sum()):
        notes.append(
            f"{incomplete:,} of {sample.n:,} respondents have a missing answer. Each correlation "
            "uses those who answered both of its items; the network's n counts everyone."
        )
    columns = {fit.names[j]: sample.scores[:, j] for j in np.flatnonzero(fit.kept)}
    if rare := [name for name, column in columns.items() if _is_nearly_constant(column)]:
        notes.append(
            f"At least {_NEARLY_CONSTANT:.0%} of the answers are the same, so a few respondents "
            f"decide the place of: {listed(rare, 60)}."
        )
    return notes + pooled_cells(sample, "the dimensions")


def _is_nearly_constant(column: Floats) -> bool:
    answers = column[~np.isnan(column)]
    return bool(np.mean(answers == np.sort(answers)[len(answers) // 2]) >= _NEARLY_CONSTANT)
