"""Outcomes in a dataset: subscales, items of any type, and a conjoint's profiles."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.experiments.sources.outcome import (
    POOLED,
    WAVE,
    OutcomeRows,
    amount_of,
    chosen_options,
    of_codes,
    of_subscale,
    split_name,
)
from panelist.analysis.experiments.sources.profiles import of_conjoint, outcome_column
from panelist.analysis.experiments.sources.units import with_units
from panelist.analysis.samples.clones import with_clones_joined
from panelist.analysis.samples.source import InstrumentLike, chosen_instruments, samples
from panelist.dataset.dataset import Dataset
from panelist.dataset.schema import NOT_LOST, with_design
from panelist.dataset.views import identifier
from panelist.errors import InputError, did_you_mean
from panelist.importing.survey.survey import Responses
from panelist.questionnaire.conjoint import written_items
from panelist.questionnaire.instrument import Instrument, Item

_COLUMNS = {
    "number": ["answer_number"],
    "multi": ["answer_codes"],
    "ranking": ["answer_codes"],
    "allocation": ["answer_codes", "answer_amounts"],
}


def dataset_outcomes(
    dataset: Dataset, wanted: Sequence[str], instrument: InstrumentLike, where: str | None
) -> list[OutcomeRows]:
    """Without any `wanted`, every subscale and every other item that has numbers or options."""
    found, unknown, known = list[OutcomeRows](), dict.fromkeys(wanted), list[str]()
    for one in chosen_instruments(dataset, instrument):
        items = {item.id: item for item in written_items(one.items) if is_outcome(item)}
        known += (own := [*one.subscales, *items, *map(outcome_column, one.conjoints)])
        parsed = [(name, *split_name(name, own)) for name in wanted]
        asked = [(name, option) for _, name, option in parsed if name]
        unknown = {name: None for name, found, _ in parsed if name in unknown and not found}
        if not wanted:
            others = [item.id for item in items.values() if not item.kind.is_scored]
            # Where there is only "I agree", nothing can differ.
            others = [name for name in others if len(one.options_of(items[name])) != 1]
            asked = [(name, None) for name in (*one.subscales, *others)]
        totals = [name for name, option in asked if name in one.subscales and option is None]
        if totals and _has_answers(dataset, one, where):
            (sample,) = samples(dataset, instrument=one, where=where, pool=POOLED, weighted=True)
            found += [of_subscale(sample, name) for name in totals if name in sample.subscales]
        for name, option in asked:
            if name in items and (option or name not in totals):
                found += _of_item(dataset, one, items[name], option, where)
            elif name not in one.subscales:
                for item in (item for item in one.conjoints if outcome_column(item) == name):
                    found += of_conjoint(dataset, one, item, option, where)
            elif option:
                raise InputError(f"'{name}' is a subscale, so it has no option '{option}'.")
    for name in unknown:
        raise InputError(
            f"There is no subscale, and no item with numbers or options, called '{name}'.",
            did_you_mean(name, known),
        )
    if not found:
        cause = f"No answers meet the condition {where}" if where else "There are no answers"
        raise InputError(f"{cause} in {dataset.location.name}.")
    found = [with_units(dataset, one) for one in found]
    order, excluded = _order(dataset), _excluded(dataset)
    return [
        replace(
            one,
            design=dataset.manifest.in_wave_order(one.design),
            order={**order, **one.order},
            restricted=[*one.restricted, *excluded],
        )
        for one in found
    ]


def is_outcome(item: Item) -> bool:
    return item.kind.is_code or item.kind.name in _COLUMNS or bool(item.attributes)


def _has_answers(dataset: Dataset, instrument: Instrument, where: str | None) -> bool:
    query = f"FROM answers WHERE instrument = ? AND score NOTNULL AND ({where or 'true'}\n) LIMIT 1"
    return not dataset.sql(f"SELECT 1 {query}", [instrument.name]).is_empty()


def _order(dataset: Dataset) -> dict[str, Sequence[Any]]:
    """The levels of the factors and the waves, as they were written."""
    found: dict[str, Sequence[Any]] = {}
    for instrument in dataset.instruments.values():
        found |= instrument.recorded
    for origin in dataset.manifest.origins().values():
        study = origin.study or {}
        for name, levels in (study.get("factors", {}) | {WAVE: study.get("waves")}).items():
            if isinstance(levels, dict | list):
                found[name] = list(levels)
    return found


def _excluded(dataset: Dataset) -> list[list[str]]:
    """The sets of factors of which the vignettes leave out some combinations."""
    studies = (origin.study or {} for origin in dataset.manifest.origins().values())
    rules = (rule for own in studies for rule in (own.get("vignettes") or {}).get("exclude", ()))
    return [[*rule] for rule in rules if len(rule) > 1 and {*rule} <= {*dataset.manifest.design}]


def _of_item(
    dataset: Dataset, instrument: Instrument, item: Item, option: str | None, where: str | None
) -> Iterator[OutcomeRows]:
    if item.attributes:
        yield from of_conjoint(dataset, instrument, item, option, where)
        return
    keys = with_design(dataset.manifest.design, {}).names()
    columns = [*keys, "status", *_COLUMNS.get(item.kind.name, ["score"])]
    rows = dataset.sql(
        f"SELECT {', '.join(map(identifier, columns))} FROM answers WHERE instrument = ? AND "
        f"item = ? AND ({where or 'true'}\n) ORDER BY respondent_id, variant",
        [instrument.name, item.id],
    )
    if rows.is_empty():
        return
    factors = tuple(dataset.manifest.conditions)
    part = Responses("", (), np.zeros((rows.height, 0)), rows.select(keys), factors)
    part = with_clones_joined(dataset, instrument, part)
    shared: dict[str, Any] = {
        "lost": ~rows["status"].is_in(NOT_LOST).to_numpy(),
        "design": part.design,
        "factors": factors,
        "cluster": "persona_id",
        "warnings": part.notes,
    }
    yield from of_answers(instrument, item, option, rows, **shared)


def of_answers(
    instrument: Instrument, item: Item, option: str | None, rows: pl.DataFrame, **shared: Any
) -> Iterator[OutcomeRows]:
    """An item's outcomes, from its columns of `answers`."""

    def values(expression: pl.Expr) -> Any:
        answered = pl.when(pl.col("status") == "ok").then(expression.cast(pl.Float64))
        return rows.select(answered).to_series().to_numpy()

    if item.kind.is_code:
        yield from of_codes(instrument, item, option, values(pl.col("score")), **shared)
        return
    shared |= {"wording": item.wording, "instrument": instrument}
    if item.kind.name == "number":
        if option is not None:
            raise InputError(f"'{item.id}' takes a number, so it has no option '{option}'.")
        ends = None if item.min is None or item.max is None else (item.min, item.max)
        yield OutcomeRows(name=item.id, values=values(pl.col("answer_number")), ends=ends, **shared)
        return
    codes = pl.col("answer_codes").list
    for code, name in chosen_options(item.id, instrument.scale_of(item), option).items():
        value, top = (
            codes.first() == code if item.kind.name == "ranking" else codes.contains(code),
            1.0,
        )
        if item.kind.name == "allocation":
            value, top = amount_of(code).fill_null(0), item.total or 0
        yield OutcomeRows(name=name, values=values(value), ends=(0, top) if top else None, **shared)
