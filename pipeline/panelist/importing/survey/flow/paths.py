"""Each respondent's path through a flow, as far as a table shows it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from panelist.design.columns import column_of
from panelist.errors import listed
from panelist.files.tables.read import Table
from panelist.importing.survey.flow.evidence import Mask, PathEvidence
from panelist.importing.survey.flow.scope import EMPTY, UNKNOWN, RowScope, Slots
from panelist.importing.survey.flow.walk import NO, DrawKey, TableWalk
from panelist.questionnaire.flow.references import of_text
from panelist.questionnaire.flow.steps import Block, Level, SetFields, every_step
from panelist.questionnaire.instrument import Instrument

# Each candidate of an unknown draw takes a pass through the flow.
_MOST_CANDIDATES = 40
_MOST_STEPS = 200_000


@dataclass(frozen=True)
class TakenPaths:
    """`not_shown` is by item. `draws` has a column for each recorded draw, in place of those of
    the table that are `replaced`. `piped` are the table's columns that copy an open answer."""

    not_shown: dict[str, Mask]
    draws: list[pl.Series]
    replaced: list[str]
    piped: list[str]
    notes: list[str]


def has_paths(instrument: Instrument) -> bool:
    return bool(instrument.flow) or any(i.condition or i.options_if for i in instrument.items)


def find_paths(
    table: Table,
    instrument: Instrument,
    answers: Callable[[str], pl.DataFrame],
    seen: Mapping[str, Mask],
    unseen: Mapping[str, Mask],
) -> TakenPaths:
    """A blank is `not_shown` only where no path that fits the row leads to its item.

    `table` is without the items' columns.
    """
    root = Block.model_construct(items=instrument.flow or instrument.ids)
    scope = RowScope(table, instrument, answers)
    walk_with = partial(TableWalk, instrument, root, scope, PathEvidence(table, root, seen), unseen)
    walk = _with_draws_inferred(walk_with, sum(1 for _ in every_step([root])))
    notes, draws, unknown = [], [], []
    if (odd := walk.conflicts > 0).any():
        notes.append(
            f"{odd.sum():,} respondents have answers that the flow would not have asked for, first "
            f"in row {table.rows[int(odd.argmax())]}. The answers are kept. Check that the "
            "instrument is the survey as it was fielded."
        )
    for name, levels in instrument.recorded.items():
        theirs = scope.column(name)
        slots = np.where(theirs == UNKNOWN, walk.fields[name], theirs)
        draws.append(_levels(name, slots, levels, scope))
        if count := int(((slots != EMPTY) & draws[-1].is_null().to_numpy()).sum()):
            unknown.append(f"{name} ({count:,})")
    if unknown:
        notes.append(
            f"For some respondents, the table does not show what was drawn: {listed(unknown)}."
        )
    return TakenPaths(
        {item: (walk.shown[item] == NO) & ~marks for item, marks in seen.items()},
        draws,
        list(filter(None, map(scope.column_named, instrument.recorded))),
        list(filter(None, map(scope.column_named, piped_fields(instrument)))),
        notes,
    )


def _with_draws_inferred(
    walk_with: Callable[[Mapping[DrawKey, Slots]], TableWalk], steps: int
) -> TableWalk:
    """An unknown draw is the one candidate, if there is one, that fits a row best."""
    assumed: dict[DrawKey, Slots] = {}
    walk, spent = walk_with(assumed), 0
    for key in list(walk.open):
        rows, count = walk.open[key]
        if not rows.any() or not 1 < count <= _MOST_CANDIDATES or spent > _MOST_STEPS:
            continue
        spent += count * steps
        trials = (walk_with(assumed | {key: np.where(rows, one, -1)}) for one in range(count))
        faults = np.array([trial.conflicts + trial.misfits for trial in trials])
        if (found := rows & ((faults == faults.min(axis=0)).sum(axis=0) == 1)).any():
            assumed[key] = np.where(found, faults.argmin(axis=0), -1)
            walk = walk_with(assumed)
    return walk


def _levels(name: str, slots: Slots, levels: Sequence[Level], scope: RowScope) -> pl.Series:
    """In the type that the column has in a run. A value that the flow cannot draw is kept."""
    is_range = isinstance(levels, range)
    known = {} if is_range else {scope.slot(level): level for level in levels}
    dtype = column_of(name, list(levels[:1] if is_range else levels)).dtype
    used, which = np.unique(slots, return_inverse=True)
    values = [
        None if s in (UNKNOWN, EMPTY) else known.get(s, scope.values[s]) for s in used.tolist()
    ]
    texts = pl.Series(name, [None if v is None else str(v) for v in values], pl.String)
    typed = texts == "True" if dtype == pl.Boolean else texts.cast(dtype, strict=False)
    return typed.gather(which)


def piped_fields(instrument: Instrument) -> list[str]:
    """The fields into which the flow copies words that the respondent has typed."""
    typed = {item.id for item in instrument.items if item.type == "text" or item.other}
    found: list[str] = []
    for step in every_step(instrument.flow or ()):
        for name, value in step.set.items() if isinstance(step, SetFields) else ():
            needs = of_text(str(value))
            if typed.intersection(needs.answers) or set(found).intersection(needs.names):
                found.append(name)
    return found
