"""Tree models of each subscale, their invariance across stages, and item-specific factors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.irt.samples import check_points, respondent_table, shared_options
from panelist.analysis.irt.tree_mapping import MappingLike, mapped_tree
from panelist.analysis.result import Result, Results, labelled, plain, tables_of
from panelist.analysis.samples.clusters import FOR_MODELS, check_unit, clusters_of
from panelist.analysis.samples.columns import Columns, names
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, samples
from panelist.analysis.seeds import check_seed
from panelist.errors import EstimationError, InputError, listed
from panelist.progress import waiting
from panelist.stats.arrays import Floats
from panelist.stats.irt.checks import MAX_CATEGORIES, fit_warnings
from panelist.stats.irt.irtree import (
    MAX_TRAITS,
    Nodes,
    StageContrast,
    TreeFit,
    at_nodes,
    comparable,
    fit_tree,
    invariance,
)
from panelist.stats.irt.trees import Tree, named_tree
from panelist.stats.item_factors import FactorFit, fit_with_factors, simulate
from panelist.stats.nominal import fit_nominal
from panelist.stats.parallel import serial_blas

ByNode = dict[str, dict[str, Any]]  # by node, then by item
_SIMULATED = 10_000


@dataclass(frozen=True)
class TreeModel:
    """One fitted model, with the slope `a` and the `difficulty` of each item at each node.

    `traits` gives the nodes of each trait, in the order of the traits' `correlations`. `scores` has
    each respondent's estimated traits.
    """

    name: str
    traits: dict[str, list[str]]
    converged: bool
    loglik: float
    n_parameters: int
    aic: float
    bic: float
    correlations: Floats
    a: ByNode
    difficulty: ByNode
    intercepts: ByNode
    scores: pl.DataFrame = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class IrtreeResult(Result):
    """The tree models of one subscale in one group. `best` names the one with the lowest BIC.

    The checks for item-specific factors use the model with one trait, on the tree that `stage_tree`
    names. `invariance` compares each later stage with the first. `sensitivity` has a row for each
    later stage at each assumed SD of those factors. `scoring` says how many points each answer to
    each item is worth in the nominal response model. It does so for the "observed" answers, and for
    answers that are simulated with an item's factor "shared" by its nodes or "independent" at each.
    """

    subscale: str
    tree: str
    nodes: tuple[str, ...] = ()
    mapping: dict[str, list[float | None]] = field(default_factory=dict)
    models: tuple[TreeModel, ...] = ()
    best: str | None = None
    stage_tree: str | None = None
    stage_a: ByNode = field(default_factory=dict)
    stage_difficulty: ByNode = field(default_factory=dict)
    invariance: tuple[StageContrast, ...] = ()
    uncertainty: str | None = None
    sensitivity: list[dict[str, Any]] = field(default_factory=list)
    scoring: dict[str, dict[str, dict[str, float | None]]] = field(default_factory=dict)
    list_scores: bool = field(default=False, repr=False)

    def summary(self) -> str:
        if not self.models:
            return f"{self.subscale}: no {self.tree} tree could be fitted."
        text = f"{self.subscale}: {self.tree} tree, n = {self.n:,}."
        if self.best and len(self.models) > 1:
            text += f" BIC prefers {self.best}."
        tested = [s for s in self.invariance if not np.isnan(s.slope_p)]
        if lower := [s.stage for s in tested if s.slope_p < 0.05 and s.loading_difference < 0]:
            text += (
                f" Slopes are lower at {listed([repr(stage) for stage in lower])} than at the "
                "first stage, as item-specific factors would make them."
            )
        elif tested:
            text += " No later stage has clearly lower slopes than the first."
        return text

    def tables(self) -> dict[str, pl.DataFrame]:
        figures = ("converged", "loglik", "n_parameters", "aic", "bic")
        shown = [model for model in self.models if model.name == self.best] or self.models[-1:]
        rows: dict[str, list[dict[str, Any]]] = {
            "Tree models": [
                {"traits": model.name} | {name: getattr(model, name) for name in figures}
                for model in self.models
            ],
            "Trait correlations": [
                {"first": first, "second": second, "r": float(model.correlations[i, j])}
                for model in self.models
                for i, first in enumerate(model.traits)
                for j, second in enumerate(model.traits)
                if i < j
            ],
            "Items": [
                {"traits": model.name, "item": item}
                | {f"a {node}": model.a[node][item] for node in self.nodes}
                | {f"b {node}": model.difficulty[node][item] for node in self.nodes}
                for model in shown
                for item in model.a[self.nodes[0]]
            ],
            "Invariance across stages": plain(self.invariance),
            "Sensitivity to item-specific factors": self.sensitivity,
            "Scoring function (median over items)": [
                {"answers": scenario} | _medians(list(items.values()), list(self.mapping))
                for scenario, items in self.scoring.items()
            ],
        }
        tables = tables_of(rows, subscale=self.subscale)
        for model in shown if self.list_scores else ():
            tables |= labelled({"Scores": model.scores}, subscale=self.subscale)
        return tables

    def to_dict(self) -> dict[str, Any]:
        scores = {"scores": {model.name: plain(model.scores) for model in self.models}}
        return super().to_dict() | (scores if self.list_scores else {})


def _medians(items: list[dict[str, float | None]], labels: list[str]) -> dict[str, float | None]:
    found = {label: [x for own in items if (x := own.get(label)) is not None] for label in labels}
    return {label: float(np.median(values)) if values else None for label, values in found.items()}


@dataclass(frozen=True)
class _TreeOptions:
    traits: list[str]
    rasch: bool
    sds: list[float]
    points: int | None
    seed: int
    unit: str


@waiting("irtree")
@serial_blas()
def irtree(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    tree: str | None = None,
    mapping: MappingLike | None = None,
    options: Sequence[float] = (),
    traits: Columns = (),
    rasch: bool = False,
    factor_sd: Sequence[float] = (0.5, 1.0, 1.5),
    points: int | None = None,
    scores: bool = False,
    unit: str = "persona",
    seed: int = 0,
) -> Results[IrtreeResult]:
    """Does one trait explain an answer, or do its steps, such as side and strength, differ?

    A tree model treats an answer as a series of decisions, which are called nodes. Each subscale is
    fitted with one trait for all the nodes, and with several traits. Reverse-worded items are
    turned round first.

    - `tree` chooses the decisions. "sequential", the default, asks at each option whether the
      respondent goes higher. "likert" asks which side they take, and whether they are extreme. The
      others are "branching", "skipping", "attempts", "change" and "hints".
    - `options` lists the answer scale, such as `[1, 2, 3, 4]`, where no instrument gives it.
    - `mapping` is a tree of your own, in place of those two. It is a table, or a dict with each
      answer's outcome at every node, and None at a node that the answer never reaches: `{1: [0,
      None], 2: [1, 0], 3: [1, 1]}`.
    - `traits` names the trait of each node. Nodes with the same name share one.
    - `rasch` gives all the items the same slope at a node.
    - `factor_sd` lists the sizes of item-specific factor to try, as standard deviations in logits.
      Such a factor affects all of a person's decisions on one item, and the result shows whether it
      would change the conclusions. `[0]` skips this.
    - `points` is the number of levels of each trait at which the likelihood is worked out. By
      default it is 61 for one trait, and 41 for several.
    - `scores` also lists each respondent's estimated traits in `tables()` and `to_dicts()`. Each
      model has them as its `scores` in any case.

    It returns an `IrtreeResult` for each subscale and group.
    """
    check_points(points)
    check_seed(seed)
    if mapping is not None and (tree or len(options)):
        raise InputError("A mapping is a whole tree.", "Give it without `tree=` and `options=`.")
    if len(factor_sd) > 20 or not all(0 <= sd <= 5 for sd in factor_sd):
        raise InputError("Give up to 20 standard deviations of item-specific factors, from 0 to 5.")
    given = None if mapping is None else mapped_tree(mapping)
    if len(options):
        given = named_tree(tree or "sequential", options)
    choices = _TreeOptions(
        names(traits), rasch, sorted({*map(float, factor_sd)} - {0}), points, seed, check_unit(unit)
    )
    results = []
    found = samples(source, instrument=instrument, where=where, by=by)
    for sample in found:
        for subscale, columns in sample.subscales.items():
            name = given.name if given else tree or "sequential"
            notes = list(sample.warnings)
            result = IrtreeResult(group=sample.group, n=sample.n, subscale=subscale, tree=name)
            try:
                own = given or _on_its_scale(name, sample, columns, found, notes)
                result = _analyse(result, sample, columns, own, choices, notes)
            except EstimationError as error:
                notes.append(str(error))
            results.append(replace(result, warnings=(*dict.fromkeys(notes),), list_scores=scores))
    return Results(results)


def _on_its_scale(
    name: str, sample: Sample, columns: list[int], found: list[Sample], notes: list[str]
) -> Tree:
    if sample.instrument:
        if (options := shared_options(sample, columns)) is None:
            raise EstimationError("A tree needs one answer scale for all of a subscale's items.")
        return named_tree(name, options)
    # A group that never uses an end of the scale must not get a different tree.
    everyone = replace(sample, keyed=np.concatenate([one.keyed for one in found]))
    options = shared_options(everyone, columns) or []
    if len(options) < 2:
        raise EstimationError("The answers do not vary, so no tree can be fitted.")
    if len(options) > MAX_CATEGORIES:
        raise EstimationError(f"A tree takes up to {MAX_CATEGORIES} answers, not {len(options)}.")
    notes.append(
        f"The answer scale is taken to be {listed([f'{v:g}' for v in options], 15)}. If it is "
        "longer, give `options=` or `instrument=`."
    )
    return named_tree(name, options)


def _analyse(
    result: IrtreeResult,
    sample: Sample,
    columns: list[int],
    tree: Tree,
    choices: _TreeOptions,
    notes: list[str],
) -> IrtreeResult:
    scores, items = sample.keyed[:, columns], [sample.items[j] for j in columns]
    structures = {"one trait": ["trait"] * len(tree.nodes)} | _several(tree, choices)
    nodes = at_nodes(scores, tree, items)
    notes += nodes.warnings
    models, fits = [], []
    for name, labels in structures.items():
        order = list(dict.fromkeys(labels))
        try:
            traits = [order.index(label) for label in labels]
            fits.append(fit_tree(nodes, traits, rasch=choices.rasch, points=choices.points))
        except EstimationError as error:
            notes.append(f"No model with {name}. {error}")
            continue
        notes += [f"With {name}: {warning}" for warning in fits[-1].warnings]
        models.append(_model(name, order, nodes, fits[-1], sample))
    converged = [model for model in models if model.converged]
    result = replace(
        result,
        n=len(nodes.data.rows),
        nodes=tree.nodes,
        mapping=dict(zip(tree.labels, plain(tree.matrix), strict=True)),
        models=tuple(models),
        best=min(converged, key=lambda model: model.bic).name if converged else None,
        scoring=_scoring("observed", scores, items, tree, notes),
    )
    try:
        # Midpoint and extremity are styles, not stages; the same answers' branches are stages.
        if not tree.stages:
            name = "branching" if len(tree.categories) > 3 else "sequential"
            nodes = at_nodes(scores, named_tree(name, list(tree.categories)), items)
            notes += [f"Stages: {warning}" for warning in nodes.warnings]
        one = fits[0]
        if choices.rasch or not tree.stages:
            one = fit_tree(nodes, points=choices.points)
            notes += [f"Stages: {warning}" for warning in one.warnings]
    except EstimationError as error:
        notes.append(f"No comparison of stages. {error}")
        return result
    return _with_stages(result, sample, nodes, one, choices, notes)


def _several(tree: Tree, choices: _TreeOptions) -> dict[str, list[str]]:
    """The model with more than one trait, as each node's trait."""
    labels = choices.traits
    if labels and (len(labels) != len(tree.nodes) or len(set(labels)) > MAX_TRAITS):
        raise InputError(
            f"Name a trait, of {MAX_TRAITS} at most, for each of the {len(tree.nodes)} nodes: "
            f"{listed(tree.nodes, 15)}."
        )
    if not labels and tree.name == "hints":
        labels = ["hint", "ability", "ability"]
    elif not labels and len(tree.nodes) > MAX_TRAITS:
        labels = [tree.nodes[0], *["later"] * (len(tree.nodes) - 1)]
    labels = labels or list(tree.nodes)
    if len(set(labels)) == MAX_TRAITS and (choices.points or 0) > 81:
        raise InputError("A model with three traits takes a grid of 81 points at most.")
    return {2: {"two traits": labels}, 3: {"three traits": labels}}.get(len(set(labels)), {})


def _by_node(nodes: Nodes, grid: Floats) -> ByNode:
    return {
        node: dict(zip(nodes.names, map(plain, values), strict=True))
        for node, values in zip(nodes.tree.nodes, grid.T, strict=True)
    }


def _model(name: str, traits: list[str], nodes: Nodes, fit: TreeFit, sample: Sample) -> TreeModel:
    intercepts: ByNode = {node: {} for node in nodes.tree.nodes}
    for item, node, d in zip(nodes.item, nodes.node, fit.d, strict=True):
        intercepts[nodes.tree.nodes[node]][nodes.names[item]] = d.tolist()
    scores: dict[str, Floats] = {}
    for t, trait in enumerate(traits):
        scores |= {f"theta {trait}": fit.eap[:, t], f"se {trait}": fit.eap_se[:, t]}
    return TreeModel(
        name=name,
        traits={
            trait: [node for node, of in zip(nodes.tree.nodes, fit.traits, strict=True) if of == t]
            for t, trait in enumerate(traits)
        },
        converged=fit.converged,
        loglik=float(fit.loglik),
        n_parameters=fit.n_parameters,
        aic=float(2 * fit.n_parameters - 2 * fit.loglik),
        bic=float(np.log(len(nodes.data.rows)) * fit.n_parameters - 2 * fit.loglik),
        correlations=fit.correlations,
        a=_by_node(nodes, nodes.grid(fit.a)),
        difficulty=_by_node(nodes, nodes.locations(fit.a, fit.d)),
        intercepts=intercepts,
        scores=respondent_table(sample, scores),
    )


def _with_stages(
    result: IrtreeResult,
    sample: Sample,
    nodes: Nodes,
    one: TreeFit,
    choices: _TreeOptions,
    notes: list[str],
) -> IrtreeResult:
    clusters = clusters_of([sample], choices.unit)
    labels = clusters.repeated
    few = clusters.shortfall(FOR_MODELS, sample.keyed) if labels else None
    stages = invariance(nodes, one, labels[0] if labels else None, tests=not few)
    notes += [f"No tests of invariance. {few}"] if few else clusters.notes
    if len(stages) < len(nodes.tree.stages) - 1:
        notes.append("A stage with under 2 items to compare with the first stage is not tested.")
    if not few and any(
        np.isnan([s.slope_p, s.equal_slopes_p, s.equal_shift_p]).any() for s in stages
    ):
        notes.append(
            "Some tests of invariance are absent: the likelihood is flat in some direction, or "
            "there are fewer personas than items."
        )
    fits = [fit_with_factors(nodes, one, sd) for sd in [0, *choices.sds]] if choices.sds else []
    scoring = dict(result.scoring)
    for fit in fits[1:]:
        # Slopes that were already huge have been named.
        slopes = np.where(np.abs(one.a) > 10, 0, fit.a)
        trouble = fit_warnings(nodes.data.names, slopes, fit.converged)
        notes += [f"With item-specific factors of SD {fit.sd:g}: {note}" for note in trouble]
    if fits and (fit := min(fits[1:], key=lambda fit: abs(fit.sd - 1))).converged:
        for scenario in ("shared", "independent"):
            answers = simulate(
                nodes, fit, shared=scenario == "shared", n=_SIMULATED, seed=choices.seed
            )
            scoring |= _scoring(scenario, answers, nodes.names, nodes.tree, notes)
    return replace(
        result,
        stage_tree=nodes.tree.name,
        stage_a=_by_node(nodes, nodes.grid(one.a)),
        stage_difficulty=_by_node(nodes, nodes.locations(one.a, one.d)),
        invariance=tuple(stages),
        uncertainty=None if few else f"by {clusters.unit}",
        sensitivity=[row for fit in fits for row in _sensitivity(nodes, one, fit)],
        scoring=scoring,
    )


def _sensitivity(nodes: Nodes, one: TreeFit, fit: FactorFit) -> list[dict[str, Any]]:
    a, b = nodes.grid(fit.a), nodes.locations(fit.a, fit.d)
    first, rows = nodes.tree.stages[0], nodes.data.rows
    return [
        {
            "sd": fit.sd,
            "stage": nodes.tree.nodes[k],
            "converged": fit.converged,
            "loglik": float(fit.loglik),
            "slope_difference": plain((a[items, k] - a[items, first]).mean()),
            "difficulty_difference": plain((b[items, k] - b[items, first]).mean()),
            "score_correlation": plain(np.corrcoef(fit.eap[rows], one.eap[rows, 0])[0, 1]),
        }
        for k, items in comparable(nodes, one.a)
    ]


def _scoring(
    scenario: str, scores: Floats, items: Sequence[str], tree: Tree, notes: list[str]
) -> dict[str, dict[str, dict[str, float | None]]]:
    highest = float(np.nanmax(tree.categories))
    if np.isnan(tree.categories).any():
        scores = np.nan_to_num(scores, nan=highest + 1)
    try:
        fit = fit_nominal(scores, items, highest=highest)
    except EstimationError as error:
        notes.append(f"No scoring function of the {scenario} answers. {error}")
        return {}
    notes += [f"Scoring of the {scenario} answers: {warning}" for warning in fit.warnings]
    labels = [[f"{v:g}" if v <= highest else "skipped" for v in used] for used in fit.categories]
    return {
        scenario: {
            item: dict(zip(own, map(plain, values), strict=True))
            for item, own, values in zip(fit.names, labels, fit.scoring, strict=True)
        }
    }
