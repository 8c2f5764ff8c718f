"""A source's single items in groups, beside the humans' answers to them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.descriptive.items.figures import described
from panelist.analysis.descriptive.items.results import ItemDescription, SharesDescription
from panelist.analysis.descriptive.items.rows import (
    ItemRows,
    dataset_rows,
    single_items,
    table_rows,
)
from panelist.analysis.polls.selections import polled
from panelist.analysis.polls.shares import persona_shares
from panelist.analysis.samples.columns import Columns, column, names, spelling
from panelist.analysis.samples.source import (
    InstrumentLike,
    Pooled,
    Source,
    chosen_instruments,
    groups,
    opened,
    unpooled,
)
from panelist.analysis.samples.weights import apart, asked_weighting, weights_of
from panelist.dataset.dataset import Dataset
from panelist.dataset.schema import NO_ANSWER, NOT_SHOWN, RESPONDENT, WAVE
from panelist.errors import InputError, listed
from panelist.files.tables.columns import find_column
from panelist.files.text import normalise, words
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.instrument import Instrument, Item
from panelist.stats.survey.raking import effective_n
from panelist.stats.survey.shares import sampling_noise, total_variation


class SurveyItems:
    """The answers, read once to be described by any columns.

    `ours` has each instrument that has single items. `humans` has theirs by its name, and
    `refusals` says why there are none. `kept` are the items in which what people typed stays whole.
    """

    def __init__(
        self,
        source: Source,
        *,
        instrument: InstrumentLike,
        where: str | None,
        weighting: Mapping[str, Any],
        human: Source | None = None,
        human_where: str | None = None,
        human_weights: str | None = None,
        kept: Collection[str] = (),
    ) -> None:
        source = opened(source)
        self._apart = ["variant", *["model"] * (not isinstance(source, Pooled))]
        self._weighting, self._human_weighting = weighting, {"weights": human_weights or False}
        self.ours = [
            one for one in _read(unpooled(source), instrument, where, weighting) if one.answers
        ]
        self.humans: dict[str, ItemRows] = {}
        self.refusals: dict[str, InputError] = {}
        for one in self.ours:
            try:
                if human is not None:
                    theirs = _humans(unpooled(human), one, human_where, human_weights, kept)
                    self.humans[one.instrument.name] = theirs
            except InputError as error:
                self.refusals[one.instrument.name] = error
        source = unpooled(source)
        self._apart += [WAVE] * (isinstance(source, Dataset) and bool(source.manifest.waves))
        self._several = isinstance(source, Dataset) and (
            len(chosen_instruments(source, instrument)) > 1
        )

    def described(self, by: Columns = ()) -> list[ItemDescription]:
        """Item by item, each group's result. Humans are split by those of `by` that they have."""
        designs = [one.design for one in self.ours]
        varied = [
            name
            for name in self._apart
            if len({v for own in designs if name in own for v in own[name].unique()}) > 1
        ]
        found: list[ItemDescription] = []
        for one in self.ours:
            wanted = [*["instrument"] * self._several, *varied, *names(by)]
            keys = list(dict.fromkeys(column(one.design, name) for name in wanted))
            results = list(_described(one, keys, self._weighting))
            if humans := self.humans.get(one.instrument.name):
                results = self._beside(results, keys, humans)
            elif why := self.refusals.get(one.instrument.name):
                results = [_warned(own, f"No human answers to the items. {why}") for own in results]
            found += results
        return found

    def _beside(
        self, ours: list[ItemDescription], keys: list[str], humans: ItemRows
    ) -> list[ItemDescription]:
        shared = {
            name: theirs
            for name in keys
            if name not in RESPONDENT
            and (theirs := find_column(humans.design.columns, name, key=normalise))
            # A merged dataset has the columns of all its parts.
            and humans.design[theirs].count()
        }
        theirs_by_group = {
            (one.item, *map(spelling, one.group.values())): one
            for one in _described(humans, [*shared.values()], self._human_weighting)
        }
        notes = [f"Humans: {note}" for note in humans.notes]
        if whole := [name for name in keys if name not in (*RESPONDENT, *shared)]:
            notes.append(f"The humans have no {listed(whole)}, and so are not split by that.")
        found = []
        for one in ours:
            levels = [spelling(one.group[name]) for name in shared]
            if human := theirs_by_group.get((one.item, *levels)):
                found.append(_warned(_compared(one, replace(human, warnings=())), *notes))
            elif one.item in humans.answers:
                found.append(_warned(one, f"No human has this group's {listed(shared)}."))
            else:
                found.append(_warned(one, f"The humans have no {one.item} with these options."))
        return found


def _warned(result: ItemDescription, *warnings: str) -> ItemDescription:
    return replace(result, warnings=(*result.warnings, *warnings))


def _read(
    source: Dataset | Survey,
    instrument: InstrumentLike,
    where: str | None,
    weighting: Mapping[str, Any],
) -> Iterator[ItemRows]:
    if isinstance(source, Dataset):
        for one in chosen_instruments(source, instrument):
            if ids := [item.id for item in single_items(one)]:
                rows = dataset_rows(source, one, ids, where)
                yield from [rows] * bool(rows.design.height)
    elif instrument is not None and single_items(loaded := Instrument.load(instrument)):
        rows = table_rows(apart(source, asked_weighting(**weighting)), loaded, where)
        yield from [rows] * bool(rows.design.height)


def _humans(
    source: Dataset | Survey,
    ours: ItemRows,
    where: str | None,
    weights: str | None,
    kept: Collection[str],
) -> ItemRows:
    if isinstance(source, Dataset):
        found = _of_dataset(source, ours, where)
    else:
        source = apart(source, asked_weighting(weights))
        found = table_rows(source, ours.instrument, where, kept=kept)
    design = found.design
    if not design.height:
        raise InputError(f"No humans meet the condition {where}." if where else "It has no rows.")
    if mixed := [n for n in ("variant", "model") if n in design and design[n].n_unique() > 1]:
        raise InputError(
            f"The human source mixes several values of {listed(mixed)}.",
            "Choose one with `human_where=`.",
        )
    return found


def _of_dataset(dataset: Dataset, ours: ItemRows, where: str | None) -> ItemRows:
    """The answers to the items that have the id, the type and the codes of ours."""

    def shapes(one: Instrument) -> dict[tuple[Any, ...], Item]:
        return {(i.id, i.type, i.total, frozenset(one.options_of(i))): i for i in one.answered}

    def wording(one: Instrument, item: Item) -> list[str]:
        return [words(item.text), *(words(t) for _, t in sorted(one.options_of(item).items()))]

    name = ours.instrument.name
    wanted = {key: item for key, item in shapes(ours.instrument).items() if item.id in ours.answers}
    fits = [one for one in dataset.instruments.values() if wanted.keys() & shapes(one).keys()]
    if len(fits := [one for one in fits if one.name == name] or fits) != 1:
        raise InputError(
            f"{dataset.path} has {listed(dataset.instruments)}, and not just one instrument with "
            f"items and options of {name}.",
            place=dataset.path,
        )
    same = {key: item for key, item in shapes(fits[0]).items() if key in wanted}
    rows = dataset_rows(dataset, fits[0], [item.id for item in same.values()], where)
    reworded = [
        item.id
        for key, item in same.items()
        if wording(fits[0], item) != wording(ours.instrument, wanted[key])
    ]
    note = f"They had other words for {listed(reworded)}. Check that ids and codes correspond."
    return replace(rows, notes=(note,) if reworded else ())


def _described(
    part: ItemRows, keys: Sequence[str], weighting: Mapping[str, Any]
) -> Iterator[ItemDescription]:
    instrument, design = part.instrument, part.design
    weights = weights_of(part.source, instrument=instrument, **weighting)
    split, shares = list(groups(design, list(keys))), {}
    if any(item.id in part.answers for item in polled(instrument)):
        pool = [name for name in design.columns if name not in keys]
        scope: dict[str, Any] = {"instrument": instrument, "where": part.where, "by": keys}
        for one in persona_shares(part.source, pool=pool, **scope, **weighting):
            shares[tuple(one.group[name] for name in keys)] = one
    places = np.zeros(design.height, int)
    for index, (_, rows) in enumerate(split):
        places[rows] = index
    columns = {"group": places} | ({"weight": weights.of(design)} if weights else {})
    notes = [weights.design_of(design[rows])[2].warnings if weights else [] for _, rows in split]
    for item in (item for item in instrument.items if item.id in part.answers):
        answers = part.answers[item.id]
        at = answers["row"].to_numpy()
        answers = answers.with_columns(pl.Series(name, own[at]) for name, own in columns.items())
        by_group = answers.partition_by("group", as_dict=True)
        for index, (group, rows) in enumerate(split):
            own = by_group.get((index,), answers.clear())
            given = own.filter(pl.col("status").is_in(["ok", NO_ANSWER]))
            not_shown = int((own["status"] == NOT_SHOWN).sum())
            lost = len(rows) - not_shown - given.height
            if weights:
                given = given.filter(pl.col("weight") > 0)
            yield described(
                item,
                instrument.options_of(item),
                given,
                shares.get(tuple(group.values())),
                group=group,
                n=given.height,
                warnings=(*part.notes, *notes[index], *_warnings(item, given.height, lost)),
                item=item.id,
                type=item.type,
                stem=item.stem,
                text=item.text,
                no_answer=int((given["status"] == NO_ANSWER).sum()),
                not_shown=not_shown,
                lost=lost,
                effective_n=effective_n(given["weight"].to_numpy())
                if weights and given.height
                else None,
            )


def _warnings(item: Item, n: int, lost: int) -> Iterator[str]:
    if lost and n:
        yield f"{lost:,} of {n + lost:,} answers to {item.id} are missing, and are left out."
    if (item.pick or item.options_if) and item.type != "allocation":
        yield (
            f"Not everybody was shown every option of {item.id}. Its shares are of all who "
            "answered, whichever options they saw."
        )


def _compared(ours: ItemDescription, human: ItemDescription) -> ItemDescription:
    if codes := getattr(ours, "codes", None):
        human = _in_order(human, codes)
    ours = replace(ours, human=human)
    if not (isinstance(ours, SharesDescription) and ours.human and ours.n and human.n):
        return ours
    theirs = ours.human.shares
    # A multi's options are each a question of their own, with the answers yes and no.
    scale = 2 / len(theirs) if ours.type == "multi" else 1
    size = 1 / sum(1 / (one.effective_n or one.n) for one in (ours, human))
    return replace(
        ours,
        distance=scale * total_variation(ours.shares, theirs),
        noise=scale * float(sampling_noise(theirs, size).sum()) / 2,
    )


def _in_order(result: Any, codes: tuple[int, ...]) -> Any:
    """Another instrument may list the same options in another order."""
    order = [result.codes.index(code) for code in codes]
    lists = {
        name: own[order] if isinstance(own, np.ndarray) else tuple(own[at] for at in order)
        for name, own in vars(result).items()
        if isinstance(own, np.ndarray | tuple) and name != "warnings"
    }
    return replace(result, **lists)
