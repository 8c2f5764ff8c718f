"""Each person's predicted answers to the items that only the twins were asked."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from panelist.analysis.calibration.labels import series_of
from panelist.analysis.calibration.pairs import People, Twins
from panelist.analysis.calibration.twin_item import TwinItem, TwinValidation
from panelist.errors import InputError
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.calibration.individuals import MIN_ITEMS, TwinAnswers, moments

MIN_PEOPLE = 30
# Seven numbers are held for each person and item.
MAX_ANSWERS = 20_000_000


def predicted_items(
    group: Sequence[Twins], humans: Sequence[People], blocks: Mapping[str, str]
) -> list[TwinItem]:
    """`group` has the same personas on each instrument, and `humans` their people's answers.

    The first result holds the predictions of all.
    """
    ids = pl.concat(one.ids for one in group).unique().sort("persona_id")["persona_id"]
    columns = [(one, at) for one in group for at in range(len(one.sample.items))]
    if len(ids) * len(columns) > MAX_ANSWERS:
        raise InputError(
            f"Calibration takes up to {MAX_ANSWERS:,} answers, and here are {len(ids):,} people "
            f"on {len(columns):,} items.",
            "Choose some with `where=`.",
        )

    def stacked(parts: Sequence[Floats]) -> Floats:
        wholes = [np.full((len(ids), part.shape[1]), np.nan) for part in parts]
        for one, part, whole in zip(group, parts, wholes, strict=True):
            whole[ids.search_sorted(one.ids["persona_id"]).to_numpy()] = part
        return np.hstack(wholes)

    people, answers = (
        stacked([one.answers for one in humans]),
        stacked([_raw(one) for one in group]),
    )
    names = _names(columns)
    wanted = np.isnan(people).all(axis=0) & ~np.isnan(answers).all(axis=0)
    mean, sd = moments(answers)
    ordered = np.array([one.is_ordered(at) for one, at in columns])
    known = ordered & ((~np.isnan(people + answers)).sum(axis=0) >= MIN_PEOPLE)
    used = np.flatnonzero(known | (wanted & ordered))
    checks: dict[int, tuple[bool, TwinValidation]] = {}
    if (wanted & ordered).any():
        arrays = TwinAnswers(people[:, used], answers[:, used], known[used])
        labels, in_block = _blocks(arrays, [columns[at] for at in used], blocks)
        ways = (
            ("single items", ~in_block, [np.arange(len(used))]),
            ("whole blocks", in_block, labels),
        )
        for way, missing, held_out in ways:
            if not (own := np.flatnonzero(missing & ~arrays.known)).size:
                continue
            fit, at = arrays.cautiously_calibrated(held_out), used[own]
            figures = (None if np.isnan(r) else r for r in (fit.raw, fit.calibrated, fit.no_model))
            checks |= dict.fromkeys(at, (fit.is_raw, TwinValidation(way, fit.items, *figures)))
            if not fit.is_raw:
                scores = mean[at] + sd[at] * fit.scores[:, own]
                answers[:, at] = np.where(np.isnan(answers[:, at]), np.nan, scores)
    chosen = np.flatnonzero(wanted)
    table = pl.DataFrame({"id": ids} | {names[at]: answers[:, at] for at in chosen}).fill_nan(None)
    table = table.sort(pl.col("id").cast(pl.Int64, strict=False), "id", nulls_last=True)
    results: list[TwinItem] = []
    notes = dict.fromkeys(warning for one in humans for warning in one.warnings)
    for place in chosen.tolist():
        (one, item), (is_raw, check) = columns[place], checks.get(place, (True, None))
        results.append(
            TwinItem(
                group={k: v for k, v in one.sample.group.items() if k != "instrument"},
                n=table[names[place]].count(),
                warnings=(*one.sample.warnings, *notes, *_warnings(check, sd[place] > 0)),
                item=names[place],
                text=one.definitions[item].text if one.definitions else "",
                is_raw=is_raw or not sd[place],
                validation=check,
                predictions=None if results else table,
            )
        )
    return results


def _raw(twins: Twins) -> Floats:
    """The mean of a persona's repeats, or their commonest answer to a choice."""
    answers = twins.answers.copy()
    for at, scores in enumerate(twins.sample.scores.T):
        if not twins.is_ordered(at) and len(scores) > len(answers):
            rows = pl.DataFrame({"owner": twins.owner, "code": scores}).drop_nans()
            modes = rows.group_by("owner").agg(pl.col("code").mode().min())
            answers[modes["owner"].to_numpy(), at] = modes["code"].to_numpy()
    return answers


def _names(columns: Sequence[tuple[Twins, int]]) -> list[str]:
    ids = ["id", *(one.sample.items[at] for one, at in columns)]
    return [
        f"{one.sample.instrument_name or 'item'}.{item}" if ids.count(item) > 1 else item
        for (one, _), item in zip(columns, ids[1:], strict=True)
    ]


def _blocks(
    arrays: TwinAnswers, columns: Sequence[tuple[Twins, int]], given: Mapping[str, str]
) -> tuple[list[Ints], Mask]:
    """Each item's block, in one or more versions, and whether the humans lack the whole of it."""
    items = [one.sample.items[at] for one, at in columns]
    named = [given.get(item, f" {at}") for at, item in enumerate(items) if given]
    if not given and all(one.definitions for one, _ in columns):
        scales = [
            f"{one.sample.instrument_name}/{one.definitions[at].subscale}" for one, at in columns
        ]
        named = scales if 1 < len(set(scales)) < len(scales) else []
    if named:
        labels = np.unique(named, return_inverse=True)[1]
        return [labels], ~np.isin(labels, labels[arrays.known])
    series = series_of(items)
    return arrays.blocks(series), arrays.in_missing_block(series)


def _warnings(check: TwinValidation | None, varies: bool) -> tuple[str, ...]:
    if check is None:
        return ("A choice has no order to calibrate along, so it keeps the twins' answers.",)
    if not varies:
        return ("Every twin gave the same answer, so nothing tells the people apart.",)
    if check.raw is None:
        return (
            f"Calibration cannot be validated with {check.held_out} held out. That takes "
            f"{MIN_ITEMS} items in two blocks, each answered by {MIN_PEOPLE} pairs.",
        )
    return (
        "A prediction ranks people. It stands on the twins' scale, since the humans' mean and "
        "spread on this item are unknown.",
    )
