"""From a specification to the free and fixed parameters of each group."""

from collections.abc import Hashable, Sequence
from math import isnan

import numpy as np

from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.factor.confirmatory.model.layout import FactorModel, ParameterLayout
from panelist.stats.factor.confirmatory.model.specification import ModelTerm, Specification


def layout_of(
    model: Specification, items: Sequence[str], cut_items: Ints | None, *, locations: bool
) -> ParameterLayout:
    """Loadings follow the order of `items`, and those of factors come last."""
    item, factor = _numbers(items), _numbers(model.factors)
    links = sorted(_link(term, item, factor) for own in model.indicators.values() for term in own)
    correlated = [
        sorted([item[term.left], item[term.right]])
        for term in model.terms
        if term.kind == "residual" and term.left != term.right
    ]
    loads, pairs = (np.array(rows, np.int64).reshape(-1, 2) for rows in (links, correlated))
    return ParameterLayout(items, model.factors, loads, pairs, cut_items, locations=locations)


def places_of(model: Specification, layout: ParameterLayout) -> dict[int, ModelTerm]:
    """Each term by its place in the layout."""
    item, factor = _numbers(layout.items), _numbers(layout.factors)
    links, correlated = (
        _numbers([*map(tuple, rows.tolist())]) for rows in (layout.links, layout.correlated)
    )
    found = {}
    for term in model.terms:
        if term.kind in ("loading", "path"):
            place = links[_link(term, item, factor)]
        elif term.kind == "covariance":
            place = int(layout.phi_index[factor[term.left], factor[term.right]])
        elif term.kind == "intercept":
            place = layout.intercepts.start + item[term.left]
        elif term.kind == "mean":
            place = layout.means.start + factor[term.left]
        elif term.left != term.right:
            pair = tuple(sorted([item[term.left], item[term.right]]))
            place = layout.residuals.start + correlated[pair]
        elif layout.cut_items is None:
            place = layout.unique.start + item[term.left]
        elif term.labels or not all(map(isnan, term.fixed)):
            raise model.error(
                term,
                "under WLSMV an item's residual variance follows from its loadings.",
                'Take this out, or use `estimator="MLR"`.',
            )
        else:
            continue
        found[place] = term
    return found


def build(
    model: Specification, layout: ParameterLayout, groups: int = 1, level: str = "configural"
) -> FactorModel:
    """The model at one level of invariance: configural, thresholds, metric or scalar.

    The configural model is the one that lavaan's `cfa()` makes of the terms. Whatever only gives a
    factor its unit or origin is freed after the first group once an equality does that instead.
    A term that sets each group's value or label is left as written. Ordinal items follow Wu and
    Estabrook (2016): equal thresholds free the intercepts and δ, and scalar invariance fixes the
    intercepts again.
    """
    terms = places_of(model, layout)
    fixed = np.tile(_defaults(model, layout, terms), (groups, 1))
    labels: dict[tuple[int, int], Hashable] = {}
    as_written = np.zeros(layout.size, bool)
    for place, term in terms.items():
        if term.fixed or term.labels:
            _require_groups(model, term, groups)
            valued = len(term.fixed) > 1 and not all(map(isnan, term.fixed))
            as_written[place] = valued or len(term.labels) > 1
            if term.fixed:
                fixed[:, place] = term.fixed
    shared, later = _equalities(layout, fixed[0], level)
    shared, later = shared & ~as_written, later & ~as_written
    fixed[1:, later] = np.nan
    for place, term in terms.items():
        for group, label in enumerate(term.labels * (groups if len(term.labels) == 1 else 1)):
            if label:
                own = term.within_groups and not shared[place]
                labels[group, place] = (label, group) if own else label

    # Each free parameter takes the number of the first one that it equals.
    first = np.arange(fixed.size).reshape(fixed.shape)
    first[:, shared] = first[0, shared]
    alike: dict[Hashable, list[tuple[int, int]]] = {}
    for cell, name in labels.items():
        alike.setdefault(name, []).append(cell)
    for cells in alike.values():
        where = tuple(np.transpose(cells))
        first[where], values = first[cells[0]], np.unique(fixed[where][~np.isnan(fixed[where])])
        if len(values) > 1:
            problem = f"the label '{labels[cells[-1]]}' joins parameters fixed at different values."
            raise model.error(terms[cells[-1][1]], problem)
        fixed[where] = values[0] if len(values) else np.nan
    free, estimated = np.full(fixed.shape, -1), np.isnan(fixed)
    free[estimated] = np.unique(first[estimated], return_inverse=True)[1]
    return FactorModel(layout, free, np.nan_to_num(fixed))


def _defaults(model: Specification, layout: ParameterLayout, terms: dict[int, ModelTerm]) -> Floats:
    """What lavaan's `cfa()` fixes each parameter at, or NaN where it is free."""
    fixed, ordinal = np.full(layout.size, np.nan), layout.cut_items is not None
    fixed[layout.means] = 0
    if ordinal:
        fixed[layout.unique], fixed[layout.intercepts] = 1, 0
    for lower in layout.indicator[~layout.of_items] - layout.p:
        fixed[np.delete(layout.phi_index[lower], lower)] = 0
    if model.std_lv:
        fixed[layout.variances] = 1
    for place, term in terms.items():
        if term.kind not in ("loading", "path"):
            # Naming a parameter frees it.
            fixed[place] = np.nan
    for place, term in terms.items():
        if term.kind in ("loading", "path") and term is (own := model.indicators[term.left])[0]:
            fixed[place] = np.nan if model.std_lv else 1
            item = layout.indicator[place]
            if len(own) == 1 and item < layout.p and not ordinal:
                # A factor's only indicator measures it without error.
                unique = layout.unique.start + item
                if layout.membership[item].sum() == 1 and unique not in terms:
                    fixed[unique] = 0
    return fixed


def _equalities(layout: ParameterLayout, fixed: Floats, level: str) -> tuple[Mask, Mask]:
    """The parameters that all groups share, and those that are freed after the first group."""
    shared, later = np.zeros((2, layout.size), bool)
    if level == "configural":
        return shared, later
    metric, scalar = level in ("metric", "scalar"), level == "scalar"
    markers = layout.factor[np.nan_to_num(fixed[layout.loadings]) != 0]
    unit = np.isin(np.arange(layout.k), markers, invert=True) & (fixed[layout.variances] > 0)
    shared[layout.loadings], later[layout.variances] = metric, metric & unit
    # The means of the lower factors leave nothing for that of a factor above them.
    measured = layout.membership.any(axis=0)
    later[layout.means] = scalar & measured
    if layout.cut_items is None:
        shared[layout.intercepts] = scalar
        return shared, later
    shared[layout.cuts], later[layout.intercepts] = True, not scalar
    shared[layout.intercepts] = scalar
    # One threshold cannot fix both origin and unit: such an item's δ waits for its loading, and a
    # factor of such items alone has no unit of its own until intercepts are equal.
    several = np.bincount(layout.cut_items) > 1
    later[layout.unique] = several | metric
    unitless = measured & (several @ layout.membership == 0) & (metric and not scalar)
    later[layout.variances] &= ~unitless
    shared[layout.variances] = unitless
    return shared, later


def _require_groups(model: Specification, term: ModelTerm, groups: int) -> None:
    for count in (len(term.fixed), len(term.labels)):
        if count > 1 and count != groups:
            raise model.error(
                term,
                f"c(...) has {count} entries for {groups} group{'s' * (groups > 1)}.",
                "Give one for each group." if groups > 1 else "Name the groups with `invariance=`.",
            )


def _numbers(names: Sequence[Hashable]) -> dict[Hashable, int]:
    return {name: number for number, name in enumerate(names)}


def _link(
    term: ModelTerm, item: dict[Hashable, int], factor: dict[Hashable, int]
) -> tuple[int, int]:
    indicator = item[term.right] if term.kind == "loading" else len(item) + factor[term.right]
    return indicator, factor[term.left]
