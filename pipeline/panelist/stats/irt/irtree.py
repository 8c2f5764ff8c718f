"""IRTree models: a graded item for every node of every item (Jeon & De Boeck, 2016)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats, Ints, item_names
from panelist.stats.irt.checks import (
    STEEP,
    CodedAnswers,
    code_answers,
    fit_warnings,
    grid_warnings,
    size_warnings,
)
from panelist.stats.irt.graded import Graded, starting_values
from panelist.stats.irt.latent import LatentGrid
from panelist.stats.irt.mml import IrtModel, maximise
from panelist.stats.irt.patterns import Patterns
from panelist.stats.irt.trees import Tree

MAX_TRAITS = 3
_COARSE = 21
_FEW = 10
_LOGISTIC = 1.702  # A logistic slope over this is a normal ogive's.


@dataclass(frozen=True)
class Nodes:
    """Answers as outcomes at the nodes. `item` and `node` place each column of `data`."""

    tree: Tree
    names: tuple[str, ...]
    outcomes: Floats  # respondents × items × nodes
    data: CodedAnswers
    item: Ints
    node: Ints
    warnings: tuple[str, ...]

    def grid(self, values: Floats) -> Floats:
        """Items × nodes, with NaN for those left out."""
        full = np.full(self.outcomes.shape[1:], np.nan)
        full[self.item, self.node] = values
        return full

    def locations(self, a: Floats, d: Sequence[Floats]) -> Floats:
        """Items × nodes: difficulties, or mean thresholds at a node with over two outcomes."""
        return self.grid(-np.array([row.mean() for row in d]) / a)


def at_nodes(scores: Floats, tree: Tree, names: Sequence[str] | None = None) -> Nodes:
    names = item_names(names, scores.shape[1])
    outcomes = tree.expand(scores)
    labels = [f"{name} at '{node}'" for node in tree.nodes for name in names]
    data = code_answers(outcomes.transpose(0, 2, 1).reshape(len(scores), -1), labels)
    node, item = np.divmod(data.columns, len(names))
    # One item's nodes are its own categories, whose shares any slopes can reproduce.
    if len(set(item)) < 2:
        raise EstimationError("A tree model needs at least 2 items whose answers vary.")
    warnings = list(data.warnings)
    possible = np.array([len(np.unique(k[~np.isnan(k)])) for k in tree.matrix.T])[node]
    if gaps := [data.names[j] for j in np.flatnonzero(data.sizes < possible)]:
        warnings.append(f"Unused outcomes have no threshold: {listed(gaps)}.")
    rarest = np.array([np.bincount(column[column >= 0]).min() for column in data.codes.T])
    if rare := [data.names[j] for j in np.flatnonzero(rarest < _FEW)]:
        warnings.append(f"An outcome seen under {_FEW} times unsettles {listed(rare)}.")
    return Nodes(tree, names, outcomes, data, item, node, tuple(warnings))


@dataclass(frozen=True)
class TreeFit:
    """logit P(outcome above k) = a theta + d_k. `a` and `d` follow the columns of `Nodes.data`.

    Traits have variance 1. In a Rasch model a node's slope is shared by its items, and the slopes'
    products with `correlations` are the covariances of the model written with slopes of 1.
    """

    traits: tuple[int, ...]
    a: Floats
    d: list[Floats]
    correlations: Floats
    eap: Floats
    eap_se: Floats
    loglik: float
    n_parameters: int
    converged: bool
    warnings: tuple[str, ...]
    model: IrtModel = field(repr=False)
    items: Graded = field(repr=False)
    x: Floats = field(repr=False)


def fit_tree(
    nodes: Nodes,
    traits: Sequence[int] | None = None,
    *,
    rasch: bool = False,
    points: int | None = None,
) -> TreeFit:
    """Fit by marginal maximum likelihood. `traits` gives each node's trait, from 0; default one.

    R: `mirt(pseudo_items, model, "graded")`, with a factor for each trait.
    """
    data, tree = nodes.data, nodes.tree
    traits = tuple(traits or [0] * len(tree.nodes))
    trait, count = np.array(traits)[nodes.node], max(traits) + 1
    if count > MAX_TRAITS:
        raise EstimationError(f"A tree model can have {MAX_TRAITS} traits at most, not {count}.")
    for t in np.flatnonzero(np.bincount(trait, minlength=count) < 3):
        own = [node for node, of in zip(tree.nodes, traits, strict=True) if of == t]
        raise EstimationError(f"Fewer than 3 items vary at {listed(own)}: too few for a trait.")
    items = Graded(data.sizes, np.unique(nodes.node, return_inverse=True)[1] if rasch else None)
    points = points or (61 if count == 1 else 41)
    latent = LatentGrid(points, count)
    model = IrtModel(items, latent, Patterns(data.codes, data.sizes, latent, trait))
    start = items.pack(*starting_values(data.codes, trait))
    start = np.append(start, np.zeros(latent.n_parameters))
    if count > 2 and points > _COARSE:
        # A pass costs the cube of the points, so most of the way is covered on fewer.
        start = maximise(IrtModel(items, LatentGrid(_COARSE, count), model.patterns), start).x
    found = maximise(model, start)
    a, d = items.unpack(found.x)
    # A trait points the way that most of its slopes do, those of the stages first.
    votes = np.sign(a) * np.where(np.isin(nodes.node, tree.stages), 1, 0.001)
    sign = np.where(np.bincount(trait, votes) < 0, -1, 1)
    correlations = model.latent.correlations(found.x[items.n_parameters :]) * np.outer(sign, sign)
    mean, sd = model.eap(found.x)
    warnings = fit_warnings(data.names, a, found.converged)
    warnings += size_warnings(len(data.rows), len(found.x))
    if np.linalg.eigvalsh(correlations)[0] < 0.03:
        warnings.append("The traits are almost perfectly correlated: fewer would do.")
    else:
        warnings += grid_warnings(model, found.x, found.loglik)
    return TreeFit(
        traits=traits,
        a=a * sign[trait],
        d=d,
        correlations=correlations,
        eap=data.spread(mean * sign, len(nodes.outcomes)),
        eap_se=data.spread(sd, len(nodes.outcomes)),
        loglik=found.loglik,
        n_parameters=len(found.x),
        converged=found.converged,
        warnings=tuple(warnings),
        model=model,
        items=items,
        x=found.x,
    )


@dataclass(frozen=True)
class StageContrast:
    """How a later `stage` differs from the first, over the `items` that both have.

    Each difference is the later stage less the first, and the tests are Wald tests. `slope_p` tests
    the mean `loading_difference`, which is that of the slopes as standardised loadings. The slopes
    themselves would blunt the test, because a slope's error grows with its estimate. `difficulty_p`
    tests the mean `difficulty_difference`. `equal_slopes_p` tests that no item's slope changes, and
    `equal_shift_p` that every item's difficulty changes by the same amount.
    """

    stage: str
    versus: str
    items: int
    lower_slopes: int
    slope_difference: float
    loading_difference: float
    slope_p: float
    equal_slopes_p: float
    harder: int
    difficulty_difference: float
    difficulty_p: float
    equal_shift_p: float


def comparable(nodes: Nodes, a: Floats) -> list[tuple[int, Ints]]:
    """Each later stage with the items whose slopes are bounded at it and at the first stage."""
    bounded = np.abs(nodes.grid(a)) <= STEEP
    first, *later = nodes.tree.stages
    pairs = [(k, np.flatnonzero(bounded[:, first] & bounded[:, k])) for k in later]
    return [(k, items) for k, items in pairs if len(items) > 1]


def invariance(
    nodes: Nodes, fit: TreeFit, clusters: Ints | None = None, *, tests: bool = True
) -> list[StageContrast]:
    """Are the one-trait model's item parameters the same at each stage as at the first?

    A factor specific to an item and shared by its stages lowers the later slopes and moves the
    later difficulties, as those who reach a stage are selected on it (Lyu, Bolt & Westby, 2023).
    The p-values are NaN without `tests`, and where the fit gives no standard errors.
    """
    if not (pairs := comparable(nodes, fit.a)):
        return []
    clusters = None if clusters is None else clusters[nodes.data.rows]
    count = None if clusters is None else len(np.unique(clusters))
    held = fit.items.parameters_of(np.flatnonzero(np.abs(fit.a) > STEEP))
    covariance = fit.model.covariance(fit.x, held, clusters) if tests and fit.converged else None
    of_a, of_b = fit.items.jacobians(fit.x)
    of_b = np.add.reduceat(of_b, fit.items.first) / (nodes.data.sizes - 1)[:, None]
    a, b = nodes.grid(fit.a), nodes.locations(fit.a, fit.d)
    sd = np.hypot(fit.a, _LOGISTIC)
    loadings, of_loadings = fit.a / sd, of_a * (_LOGISTIC**2 / sd**3)[:, None]
    column = np.nan_to_num(nodes.grid(np.arange(len(fit.a), dtype=float))).astype(int)

    def test(contrast: Floats, values: Floats, jacobian: Floats) -> float:
        q = len(contrast)
        if covariance is None or (count is not None and count <= q + 1):
            return np.nan
        estimate, rates = contrast @ values, contrast @ jacobian
        wald = estimate @ np.linalg.pinv(rates @ covariance @ rates.T, hermitian=True) @ estimate
        if count is None:
            return float(special.chdtrc(q, wald))
        return float(special.fdtrc(q, count - q, wald * (count - q) / (q * (count - 1))))

    first, stages = nodes.tree.stages[0], []
    for k, items in pairs:
        later, earlier = column[items, k], column[items, first]
        slopes = loadings[later] - loadings[earlier], of_loadings[later] - of_loadings[earlier]
        shifts = b[items, k] - b[items, first], of_b[later] - of_b[earlier]
        each = np.eye(len(items))
        mean = each.mean(axis=0, keepdims=True)
        stages.append(
            StageContrast(
                stage=nodes.tree.nodes[k],
                versus=nodes.tree.nodes[first],
                items=len(items),
                lower_slopes=int((slopes[0] < 0).sum()),
                slope_difference=float((a[items, k] - a[items, first]).mean()),
                loading_difference=float(slopes[0].mean()),
                slope_p=test(mean, *slopes),
                equal_slopes_p=test(each, *slopes),
                harder=int((shifts[0] > 0).sum()),
                difficulty_difference=float(shifts[0].mean()),
                difficulty_p=test(mean, *shifts),
                equal_shift_p=test(np.diff(each, axis=0), *shifts),
            )
        )
    return stages
