"""A confirmatory factor model, fitted: estimates, standard errors, fit and admissibility."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from panelist.errors import EstimationError, check_choice, listed
from panelist.stats.arrays import Floats, Ints, item_names
from panelist.stats.factor.confirmatory.clustered import (
    ClusteredFit,
    Clustering,
    independence_trace,
)
from panelist.stats.factor.confirmatory.estimate import NotConverged, Solution, invert, solve
from panelist.stats.factor.confirmatory.incomplete import IncompleteMoments
from panelist.stats.factor.confirmatory.indices import without_tests
from panelist.stats.factor.confirmatory.inference import (
    Inference,
    clustered_inference,
    normal_inference,
    ordinal_inference,
    with_corrected_test,
)
from panelist.stats.factor.confirmatory.model.builder import build, layout_of
from panelist.stats.factor.confirmatory.model.identification import (
    NotIdentified,
    entangled,
    generic_values,
)
from panelist.stats.factor.confirmatory.model.layout import FactorModel
from panelist.stats.factor.confirmatory.model.specification import Specification
from panelist.stats.factor.confirmatory.model.start import starting_values
from panelist.stats.factor.confirmatory.normal import NormalMoments
from panelist.stats.factor.confirmatory.ordinal import OrdinalMoments
from panelist.stats.factor.confirmatory.parameters import Estimates, estimates_of, faults
from panelist.stats.factor.confirmatory.screening import screen

ESTIMATORS = ("ML", "MLR", "WLSMV")
# Dense matrices grow with the square of these: about 1 GB and a few minutes at the limits.
MAX_PARAMETERS, MAX_GAMMA = 4_000, 75_000_000
MAX_CATEGORIES = 21
MAX_FIML_ITEMS = 100
# With a larger standard error, a standardised loading could be anything from -1 to 1.
_UNKNOWN_LOADING = 0.5
_STARTS = 3

Factors = Mapping[str, Sequence[int]] | Specification


@dataclass(frozen=True)
class CfaFit:
    """`indices` has lavaan's key names. `warnings` says why a fit is not `admissible`.

    Each loading has its item, or lower factor, in `indicators` and its factor in `item_factors`.
    """

    items: tuple[str, ...]
    factors: tuple[str, ...]
    indicators: tuple[str, ...]
    item_factors: tuple[str, ...]
    groups: dict[str, Estimates]
    indices: dict[str, float]
    admissible: bool
    warnings: tuple[str, ...]
    inference: Inference = field(repr=False)
    data: "CfaData" = field(repr=False)

    @property
    def estimates(self) -> Estimates:
        """The first, or only, group's."""
        return next(iter(self.groups.values()))

    def without_inference(self) -> "CfaFit":
        """The estimates and indices alone, with NaN for every error, p-value and interval."""
        groups = {label: own.without_errors() for label, own in self.groups.items()}
        return replace(self, groups=groups, indices=without_tests(self.indices))


def estimator_named(name: str) -> str:
    return check_choice("estimator", name.upper(), ESTIMATORS)


def allows_fiml(estimator: str, items: int) -> bool:
    return estimator != "WLSMV" and items <= MAX_FIML_ITEMS


def fit_cfa(
    scores: Floats,
    factors: Factors,
    names: Sequence[str] | None = None,
    *,
    estimator: str = "MLR",
    listwise: bool = False,
    clusters: Ints | None = None,
    means: bool = False,
) -> CfaFit:
    """Fit a factor model to respondents × items, with NaN for missing.

    `factors` is a specification, or gives the columns of each of some correlated factors of unit
    variance. Incomplete rows count by FIML where `allows_fiml`,
    unless `listwise`. `clusters` labels the rows that are not independent; with them, every
    estimator has sandwich errors and `.scaled` indices. Raises `EstimationError` where the model
    has no solution. In R, `lavaan::cfa(model, x, std.lv = TRUE, estimator = ..., missing = "ml",
    cluster = ...)`, with `ordered = TRUE` for WLSMV.
    """
    labels = None if clusters is None else [clusters]
    problem = CfaData({"": scores}, factors, names, estimator, listwise, labels, means=means)
    fit = problem.fit()
    noise = problem.uncorrelated()
    vacuous = [f"{noise}. Noise fits any model, so a good fit shows no factor."] if noise else []
    return replace(fit, warnings=(*problem.warnings, *vacuous, *fit.warnings))


class CfaData:
    """One or more groups' moments, computed once for every model that is fitted to them.

    `means` keeps the means of one group's complete rows, for another model that constrains them.
    """

    def __init__(
        self,
        groups: Mapping[str, Floats],
        factors: Factors,
        names: Sequence[str] | None,
        estimator: str,
        listwise: bool = False,
        clusters: Sequence[Ints] | None = None,
        *,
        means: bool = False,
    ) -> None:
        self.estimator = estimator_named(estimator)
        self.ordinal = self.estimator == "WLSMV"
        names = item_names(names, next(iter(groups.values())).shape[1])
        model = factors if isinstance(factors, Specification) else Specification.of(factors, names)
        listwise = listwise or not allows_fiml(self.estimator, len(model.items))
        self.written = model
        self.data = data = screen(groups, model, names, self.ordinal, listwise)
        self.warnings = list(data.warnings)
        self._require_room()
        self.moments: list[Any] = []
        incomplete = any(np.isnan(scores).any() for scores in data.groups.values())
        normal = IncompleteMoments if incomplete else NormalMoments
        for label, scores in data.groups.items():
            try:
                self.moments.append(
                    (OrdinalMoments if self.ordinal else normal)(scores, data.items)
                )
            except EstimationError as error:
                message = " ".join([self._place(label) + str(error), *data.warnings])
                raise EstimationError(message) from None
            self.warnings += [self._place(label) + note for note in _warnings(self.moments[-1])]
        cut_items = self.moments[0].cut_items if self.ordinal else None
        locations = self.ordinal or len(groups) > 1 or incomplete or model.has_means or means
        self.layout = layout_of(data.model, data.items, cut_items, locations=locations)
        self.clustering = None
        if clusters is not None:
            kept = [own[rows] for own, rows in zip(clusters, data.rows, strict=True)]
            if len(np.unique(every := np.concatenate(kept))) < len(every):
                self.clustering = found = Clustering.of(kept)
                each = zip(self.moments, found.labels, strict=True)
                self._null_traces = [independence_trace(*one, found.count) for one in each]

    def uncorrelated(self) -> str | None:
        return self.data.uncorrelated(self.clustering.labels if self.clustering else None)

    def _place(self, label: str) -> str:
        return f"In {label}: " if len(self.data.groups) > 1 else ""

    def _require_room(self) -> None:
        p, k, groups = len(self.data.items), len(self.data.model.factors), len(self.data.groups)
        cuts = sum(map(len, self.data.cut_labels))
        if max(map(len, self.data.cut_labels)) >= MAX_CATEGORIES:
            raise EstimationError(
                f"WLSMV is for items with at most {MAX_CATEGORIES} ordered answers.", "Use MLR."
            )
        if groups * (len(self.data.model.terms) + (cuts or 2 * p) + k * k // 2) > MAX_PARAMETERS:
            raise EstimationError(
                f"The model has over {MAX_PARAMETERS:,} parameters.", "Use fewer items or groups."
            )
        if self.ordinal and groups * (cuts + p * (p - 1) // 2) ** 2 > MAX_GAMMA:
            raise EstimationError(
                f"{p} items{f' in {groups} groups' * (groups > 1)} are too many for WLSMV, whose "
                "weights grow with the fourth power of the items.",
                "Use MLR, or fewer.",
            )

    def _infer(self, solution: Solution, row: int | None = None) -> Inference:
        """For a solution of all groups, or of the one in that row."""
        chosen = slice(None) if row is None else slice(row, row + 1)
        moments, clustering = self.moments[chosen], self.clustering
        if self.ordinal:
            inference = ordinal_inference(solution, moments)
        else:
            robust = self.estimator == "MLR" or clustering is not None
            inference = normal_inference(solution, moments, robust)
        n = sum(group.weight for group in moments)
        if clustering is None:
            if self.estimator != "MLR" or len(moments) > 1:
                return inference
            rows = Clustering.of_rows(list(self.data.groups.values())[row or 0])
            return with_corrected_test(inference, ClusteredFit.of(solution, moments, rows), n)
        fit = ClusteredFit.of(solution, moments, clustering.of_groups(chosen))
        return clustered_inference(inference, fit, sum(self._null_traces[chosen]), n)

    def group_chisqs(self, solution: Solution) -> Floats:
        """Each group's part of the chi-square."""
        each = zip(self.moments, solution.implied, strict=True)
        return np.array([max(2 * g.weight * g.discrepancy(m)[0], 0) for g, m in each])

    def own_fits(self, configural: Solution) -> list[Inference]:
        """Each group's model by itself. The configural model already holds their estimates."""
        free, found = configural.model.free, []
        joined = sum(len(np.unique(own[own >= 0])) for own in free) > configural.model.size
        each = zip(self.moments, configural.implied, self.group_chisqs(configural), strict=True)
        for row, (group, implied, chisq) in enumerate(each):
            model, values = configural.model.of_group(row), configural.values[row : row + 1]
            information = model.collect_matrices([group.weight * group.information(implied)])
            solution = Solution(model, values, chisq, information)
            if joined:  # Labels may be all that gives a later group's factors a unit or an origin.
                lacking = entangled(model, information, 1e-11)
                solution = solve(configural.model.of_group(0) if lacking else model, [group])
            found.append(self._infer(solution, row))
        return found

    def model(self, level: str = "configural", other: Specification | None = None) -> FactorModel:
        """The free parameters of the data's own specification, or of an `other` of its items."""
        layout, written = self.layout, other or self.data.model
        if other:
            layout = layout_of(other, layout.items, layout.cut_items, locations=layout.locations)
        return build(written, layout, len(self.moments), level)

    def fit(self, level: str = "configural", other: Specification | None = None) -> CfaFit:
        model, plain = self.model(level, other), (other or self.data.model).plain
        solution = solve(model, self.moments) if plain else self._solve(model)
        return self.fit_of(solution, plain=plain)

    def _solve(self, model: FactorModel) -> Solution:
        """Estimate any model, from more starts if need be, or name what is not identified."""
        start = starting_values(model, [(group.matrix, group.vector) for group in self.moments])
        self._require_identified(model, start)
        rng, last, failure = np.random.default_rng(0), None, _undecided("some parameters")
        for attempt in range(_STARTS):
            try:
                solution = solve(model, self.moments, start)
                last = solution.information
                invert(last)
                return self._pointed(solution)
            except NotConverged as error:
                failure, last = error, last if error.information is None else error.information
            except EstimationError:
                break
            start, layout = start.copy(), model.layout
            start[:, layout.loadings] *= rng.uniform(0.3, 1.2, len(layout.links))
            start[:, np.setdiff1d(layout.phi_index, layout.variances)] *= 0.5
            if layout.cut_items is None:
                start[:, layout.unique] *= 1 + attempt
        if last is not None and (names := entangled(model, last, 1e-4)):
            raise _undecided(names)
        raise failure

    def _require_identified(self, model: FactorModel, start: Floats) -> None:
        each = zip(self.moments, generic_values(model, start), strict=True)
        # Any weights serve, and the answers' own are sure to be positive.
        parts = [g.information(model.layout.implied(v)._replace(matrix=g.matrix)) for g, v in each]
        if model.size and not (names := entangled(model, model.collect_matrices(parts), 1e-11)):
            return
        if not model.size:
            raise NotIdentified("The model fixes every parameter, so there is nothing to estimate.")
        # With all its items, the model may well be identified.
        whole = len(self.data.items) == len(self.written.items)
        raise (NotIdentified if whole else EstimationError)(
            f"The model is not identified: no answers could tell apart the values of {names}.",
            "Give each factor a fixed loading or variance, and 3 indicators (2 if it correlates "
            "with another), or fix or equate some of these.",
        )

    def _pointed(self, solution: Solution) -> Solution:
        """Where a factor's direction is free, the one in which its loadings sum above 0."""
        model, layout = solution.model, solution.model.layout
        values, (first, second) = solution.values, np.triu_indices(layout.k)
        for factor in range(layout.k):
            signs, own = np.ones(layout.size), layout.factor == factor
            signs[layout.loadings][own | (layout.indicator == layout.p + factor)] = -1
            signs[layout.phi][(first == factor) != (second == factor)] = -1
            signs[layout.means][factor : factor + 1] = -1
            wrong = values[:, layout.loadings][:, own].sum(axis=1) < 0
            turned = np.where(wrong[:, None], values * signs, values)
            if wrong.any() and np.allclose(model.expand(model.nearest(turned)), turned):
                values = turned
        return solution if values is solution.values else solve(model, self.moments, values)

    def fit_of(self, solution: Solution, *, plain: bool) -> CfaFit:
        inference, layout = self._infer(solution), solution.model.layout
        groups, found = {}, []
        for row, (label, moments) in enumerate(zip(self.data.groups, self.moments, strict=True)):
            groups[label] = own = estimates_of(
                inference, row, moments, self.data.cut_labels, in_full=not plain
            )
            wrong = faults(layout, solution.values[row], solution.model.free[row])
            found += [self._place(label) + fault for fault in wrong]
            if not plain and (unknown := own.std_loadings_se > _UNKNOWN_LOADING).any():
                raise _undecided(listed([layout.names[at] for at in np.flatnonzero(unknown)], 8))
        notes = []
        if inference.statistic.df == 0:
            notes.append("The model has no degrees of freedom, so its perfect fit tests nothing.")
        elif np.isnan(inference.statistic.scaling):
            notes.append("The robust correction is not positive, so there are no scaled indices.")
        elif self.ordinal and np.isnan(inference.indices["cfi.robust"]):
            notes.append(
                "There are no .robust indices: they need a positive definite polychoric matrix "
                "with no pair at ±1."
            )
        return CfaFit(
            items=self.data.items,
            factors=layout.factors,
            indicators=tuple((layout.items + layout.factors)[at] for at in layout.indicator),
            item_factors=tuple(layout.factors[factor] for factor in layout.factor),
            groups=groups,
            indices={
                name: value if isinstance(value, int) else float(value)
                for name, value in inference.indices.items()
            },
            admissible=not found,
            warnings=(*found, *notes),
            inference=inference,
            data=self,
        )


def _undecided(names: str) -> EstimationError:
    return EstimationError(
        "These answers do not identify the model (empirical under-identification): they leave "
        f"open the values of {names}.",
        "A factor may be absent from the answers, or too like another.",
    )


def _warnings(moments: NormalMoments | OrdinalMoments) -> list[str]:
    notes = []
    if moments.n < max(100, 2 * moments.p):
        notes.append(
            f"{moments.n} respondents are few for {moments.p} items: the chi-square tends to be "
            "too large, and the standard errors too small."
        )
    if isinstance(moments, OrdinalMoments):
        notes += moments.correlation.warnings(repair=False)
        if pairs := len(moments.correlation.boundary_pairs):
            notes.append(
                f"The pairs that correlate ±1 ({pairs}) cannot be weighted. They are left out of "
                "the fit and of its degrees of freedom, which flatters the model."
            )
    return notes
