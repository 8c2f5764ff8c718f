"""From answers to what a factor model can take, with a warning for all that had to go."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from panelist.errors import EstimationError, listed
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.correlation.matrix import constant_columns, pearson, sphericity
from panelist.stats.factor.confirmatory.model.specification import Specification
from panelist.stats.inference.clusters import design_effects, effective_count

_NOISE = 0.001


@dataclass(frozen=True)
class ScreenedData:
    """Each group's usable `rows`, on the items that remain, and what remains of the `model`.

    `untested` are the items that were lost, unless everyone gave them one and the same answer.
    """

    groups: dict[str, Floats]
    rows: tuple[Mask, ...]
    items: tuple[str, ...]
    model: Specification
    cut_labels: tuple[tuple[str, ...], ...]  # By item; empty unless the items are ordinal.
    warnings: tuple[str, ...]
    untested: tuple[str, ...] = ()

    def uncorrelated(self, clusters: Sequence[Ints] | None = None) -> str | None:
        """The start of a sentence that names the factors whose items are noise in some group."""
        own = {
            name: np.array([item in members for item in self.items])
            for name in self.model.factors
            if name not in self.model.methods
            for members in [set(self.model.items_of(name))]
        }
        for row, (label, scores) in enumerate(self.groups.items()):
            labels = clusters[row] if clusters else None
            if noise := [
                name
                for name, items in own.items()
                if items.sum() > 1 and not _sphericity(scores[:, items], labels) <= _NOISE
            ]:
                return (
                    f"The items of {listed(noise)} do not clearly correlate"
                    f"{f' in {label}' if label else ''} (Bartlett's p > .001)"
                )
        return None


def _sphericity(scores: Floats, clusters: Ints | None) -> float:
    """Bartlett's test, on as many independent and complete rows as these are worth."""
    matrix, answered = pearson(scores), np.mean(~np.isnan(scores)) ** 2
    if clusters is None:
        return sphericity(matrix, round(len(scores) * answered))
    # The rows are worth at least their clusters, which mostly settles it.
    if (p := sphericity(matrix, round(effective_count(clusters) * answered))) <= _NOISE:
        return p
    return sphericity(matrix, round(len(scores) * answered / design_effects(scores, clusters)[0]))


def screen(
    groups: Mapping[str, Floats],
    model: Specification,
    names: Sequence[str],
    ordinal: bool,
    listwise: bool,
) -> ScreenedData:
    columns = np.flatnonzero(np.isin(names, model.items)).tolist()
    notes, several = [], len(groups) > 1
    items = np.array([names[column] for column in columns])
    complete, usable, constant = {}, [], np.zeros(len(columns), bool)
    for label, scores in groups.items():
        place = f" in {label}" if several else ""
        values = np.asarray(scores, dtype=float)[:, columns]
        if (unanswered := np.isnan(values).all(axis=0)).any():
            raise EstimationError(f"Nobody{place} answered {listed(items[unanswered])}.")
        gaps = np.isnan(values)
        usable.append(~(gaps.any(axis=1) if listwise else gaps.all(axis=1)))
        complete[label] = rows = values[usable[-1]]
        if len(rows) < 3:
            raise EstimationError(f"Fewer than 3 respondents{place} answered every item.")
        if partial := int(gaps[usable[-1]].any(axis=1).sum()):
            notes.append(
                f"{partial:,} of {len(values):,} respondents{place} missed an item. Their other "
                "answers count, by full-information maximum likelihood."
            )
        if lost := len(values) - len(rows):
            notes.append(
                f"{lost:,} of {len(values):,} respondents{place} missed an item and are left out."
            )
        if (flat := constant_columns(rows)).any():
            notes.append(f"Items that are constant{place} are left out: {listed(items[flat])}.")
        constant |= flat

    alike = constant.copy()
    alike[constant] = constant_columns(np.vstack([rows[:, constant] for rows in complete.values()]))
    labels: list[tuple[str, ...]] = [()] * len(items)
    if ordinal:
        merged = []
        for j in np.flatnonzero(~constant):
            labels[j], note = _share_categories({g: rows[:, j] for g, rows in complete.items()})
            merged += [f"{items[j]} ({note})"] if note and labels[j] else []
        if merged:
            notes.append(
                "A category that some group never used is merged with its neighbour in every "
                f"group: {listed(merged)}."
            )
        if (apart := ~constant & np.array([not one for one in labels])).any():
            notes.append(
                f"Items with no threshold common to all are left out: {listed(items[apart])}."
            )
        constant |= apart

    kept = model.without(set(items[constant].tolist()))
    if thin := [name for name in model.factors if name not in kept.factors]:
        notes.append(f"Factors with fewer than 2 usable items are left out: {listed(thin)}.")
    used = np.flatnonzero(np.isin(items, kept.items))
    if len(used) < 3 or not kept.factors:
        raise EstimationError(" ".join(["A factor model needs at least 3 items.", *notes]))
    # A factor that has one item by design is no part of any factor model.
    untested = ~alike & np.isin(items, model.without(()).items)
    untested[used] = False
    for mask, (label, rows) in zip(usable, complete.items(), strict=True):
        mask[mask] = answered = ~np.isnan(rows[:, used]).all(axis=1)
        complete[label] = np.asfortranarray((rows if answered.all() else rows[answered])[:, used])
    return ScreenedData(
        groups=complete,
        rows=tuple(usable),
        items=tuple(items[used].tolist()),
        model=kept,
        cut_labels=tuple(labels[j] for j in used),
        warnings=tuple(notes),
        untested=tuple(items[untested].tolist()),
    )


def _share_categories(answers: Mapping[str, Floats]) -> tuple[tuple[str, ...], str]:
    """Merge one item's categories, in place, until every group has an answer in each.

    Gives each threshold's label, which names the real answers on its two sides, and the merges.
    """
    seen = [set(np.unique(column).tolist()) for column in answers.values()]
    bins: list[list[float]] = [[]]
    for value in sorted(set().union(*seen)):
        bins[-1].append(value)
        if all(used.intersection(bins[-1]) for used in seen):
            bins.append([])
    leftover = bins.pop()
    bins[-1] += leftover
    merges = [values for values in bins if len(values) > 1]
    for values in merges:
        for column in answers.values():
            column[np.isin(column, values)] = values[0]
    labels = tuple(f"{low[-1]:g}|{high[0]:g}" for low, high in pairwise(bins))
    return labels, "; ".join("+".join(f"{value:g}" for value in values) for values in merges)
