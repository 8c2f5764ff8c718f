"""Two forms of a scale compared: reliability, the items' order, information and DIF."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from panelist.analysis.irt.form_sets import match_items, shared_rows
from panelist.analysis.irt.grm import GrmResult
from panelist.analysis.irt.samples import keyed_options
from panelist.analysis.result import plain
from panelist.analysis.samples.clusters import FOR_MODELS, Clusters, clusters_of
from panelist.analysis.samples.source import Sample
from panelist.analysis.structure.alpha_test import AlphaTest, alpha_test
from panelist.errors import EstimationError, listed
from panelist.stats.irt.dif import dif
from panelist.stats.irt.information import (
    InformationOverlap,
    RankAgreement,
    agreement,
    item_overlap,
    whole_overlap,
)


@dataclass(frozen=True)
class FormSample:
    """One form's part in a comparison."""

    name: str
    sample: Sample
    columns: Sequence[int]
    grm: GrmResult


@dataclass(frozen=True)
class FormOptions:
    paired: bool
    match: str
    dif: bool
    anchors: Sequence[str] | None
    points: int
    unit: str
    kaiser: str


@dataclass(frozen=True)
class DifTests:
    """The tests of differential item functioning. `flagged` lists the items that show it.

    `items` has each item's test, by the first form's ids. In it, `signed` and `unsigned` give the
    size of the difference, in points of the answer scale. The `anchors` were taken to work alike in
    both forms. `mean` and `sd` describe the trait in the second form, where the first has 0 and 1.
    """

    level: str
    anchors: tuple[str, ...]
    flagged: tuple[str, ...]
    mean: float
    sd: float
    items: dict[str, dict[str, float | None]]


@dataclass(frozen=True)
class FormComparison:
    """How the `second` form differs from the `first`.

    `feldt` tests whether their alphas are equal, and `dif` which items behave differently.
    `difficulty` and `discrimination` say whether the items keep their order, and the two kinds of
    information whether the forms are precise for the same people. Figures for items go by the first
    form's ids, and `matches` gives the second form's id for each.
    """

    first: str
    second: str
    n_paired: int
    matched_by: str
    matches: dict[str, str]
    feldt: AlphaTest | None = None
    difficulty: RankAgreement | None = None
    discrimination: RankAgreement | None = None
    test_information: InformationOverlap | None = None
    item_information: dict[str, dict[str, float]] = field(default_factory=dict)
    dif: DifTests | None = None


def compare_pair(
    first: FormSample, second: FormSample, choices: FormOptions
) -> tuple[FormComparison, list[str]]:
    """The comparison and its warnings."""
    one, other, notes = first.sample, second.sample, []
    nobody = np.empty(0, dtype=np.intp)
    rows = shared_rows(one, other) if choices.paired else (nobody, nobody)
    how, pairs = match_items([one, other], [first.columns, second.columns], choices.match)
    matches = {one.items[i]: other.items[j] for i, j in pairs}
    if not pairs:
        notes.append("No items correspond, so only the whole tests are compared.")
    elif choices.match == "auto" and how == "position":
        notes.append(
            'Items are matched by position. If they do not correspond, use `match="none"`.'
        )
    elif len(pairs) < max(len(first.columns), len(second.columns)):
        notes.append(f"Only the {len(pairs)} items that match by {how} are compared one by one.")
    result = FormComparison(first.name, second.name, len(rows[0]), how, matches)
    clusters = clusters_of([one, other], choices.unit, shared=choices.paired)
    notes += clusters.notes
    try:
        scores = one.keyed[:, first.columns], other.keyed[:, second.columns]
        result = replace(result, feldt=alpha_test(*scores, rows, clusters, choices.unit))
    except EstimationError as error:
        notes.append(f"No test of the alphas. {error}")
    if first.grm.intercepts and second.grm.intercepts:
        result = _with_information(result, first.grm, second.grm, notes)
    if choices.dif and pairs:
        try:
            result = replace(result, dif=_dif(first, second, pairs, clusters, choices, notes))
        except EstimationError as error:
            notes.append(f"No DIF tests. {error}")
    return result, notes


def _with_information(
    result: FormComparison, first: GrmResult, second: GrmResult, notes: list[str]
) -> FormComparison:
    curves = first.information(), second.information()
    result = replace(result, test_information=whole_overlap(*curves))
    pairs = {
        i: j for i, j in result.matches.items() if i in first.intercepts and j in second.intercepts
    }
    if lost := [item for item in result.matches if item not in pairs]:
        notes.append(f"Not ordered or compared, as a form leaves them out: {listed(lost)}.")
    if len(pairs) < 2:
        return result

    def ordering(one: dict[str, Any], other: dict[str, Any]) -> RankAgreement:
        return agreement(*np.array([(one[i], other[j]) for i, j in pairs.items()]).T)

    overlap = item_overlap(
        curves[0][[list(first.intercepts).index(i) for i in pairs]],
        curves[1][[list(second.intercepts).index(j) for j in pairs.values()]],
    )
    return replace(
        result,
        difficulty=ordering(first.difficulty, second.difficulty),
        discrimination=ordering(first.a, second.a),
        item_information={
            item: {name: float(values[k]) for name, values in vars(overlap).items()}
            for k, item in enumerate(pairs)
        },
    )


def _dif(
    first: FormSample,
    second: FormSample,
    pairs: Sequence[tuple[int, int]],
    clusters: Clusters,
    choices: FormOptions,
    notes: list[str],
) -> DifTests:
    own, theirs = map(list, zip(*pairs, strict=True))
    one, other = first.sample.keyed[:, own], second.sample.keyed[:, theirs]
    if first.sample.instrument and second.sample.instrument:
        scales = keyed_options(first.sample, own), keyed_options(second.sample, theirs)
        for k, (wanted, given) in enumerate(zip(*scales, strict=True)):
            if len(wanted) != len(given):
                raise EstimationError("The forms have different numbers of answer options.")
            other[:, k] = np.interp(other[:, k], given, wanted)  # 1-4 may be coded 0-3
    if clusters.repeated and (few := clusters.shortfall(FOR_MODELS, one, other)):
        raise EstimationError(few)
    found = dif(
        [one, other],
        [first.sample.items[j] for j in own],
        labels=[first.name, second.name],
        anchors=choices.anchors,
        clusters=np.concatenate(clusters.labels) if clusters.repeated else None,
        points=choices.points,
    )
    notes += [f"DIF: {warning}" for warning in found.warnings]
    tests = ("chi2", "df", "p_rows", "design_effect", "p", "p_adjusted")
    columns = {name: getattr(found, name) for name in tests}
    columns |= {"signed": found.signed[:, 0], "unsigned": found.unsigned[:, 0]}
    return DifTests(
        level="persona"
        if clusters.unit == "persona"
        else "rows"
        if clusters.notes
        else "respondents",
        anchors=found.anchors,
        flagged=tuple(found.names[j] for j in np.flatnonzero(found.p_adjusted < 0.05)),
        mean=float(found.means[1]),
        sd=float(found.sds[1]),
        items={
            item: {name: plain(values[j]) for name, values in columns.items()}
            for j, item in enumerate(found.names)
        },
    )
