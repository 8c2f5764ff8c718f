"""A table's answers to an instrument's items of every type, each with its status."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.dataset.schema import NOT_SHOWN
from panelist.errors import listed
from panelist.files.tables.read import Table
from panelist.importing.survey.coding.values import CodedColumn, on_scale
from panelist.importing.survey.flow.paths import TakenPaths, find_paths, has_paths
from panelist.importing.survey.typed.answers import INVALID, MISSING, UNREADABLE, read_answers
from panelist.importing.survey.typed.cells import ItemCells


@dataclass(frozen=True)
class CodedItems:
    """The matrices have a column for each rating, and `others` a frame for each other item.

    `unscored` has the code of an option that is `no_answer`, where the instrument has such.
    """

    scores: NDArray[np.float64]
    no_answer: NDArray[np.bool_]
    columns: Mapping[str, CodedColumn]
    unscored: NDArray[np.float64] | None = None
    not_shown: NDArray[np.bool_] | None = None
    others: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    paths: TakenPaths | None = None
    notes: tuple[str, ...] = ()


def read_items(cells: ItemCells, shift: int | None, keyed: bool) -> CodedItems:
    instrument, table, whole = cells.instrument, cells.table, cells.columns.whole
    coded = {i.id: cells.rating(i, whole[i.id]) for i in instrument.ratings if i.id in whole}
    size, place = table.frame.height, cells.coder.place
    scores, no_answer, unscored = on_scale(coded, instrument, size, shift, keyed, place)
    others = {i.id: read_answers(cells, i) for i in instrument.answered if not i.kind.is_scored}
    notes = _faults(others, table)
    if count := sum(int(marks.sum()) for marks in cells.unanswered.values()):
        notes.append(f"Qualtrics' -99, for seen but unanswered, is no answer in {count:,} cases.")
    found = CodedItems(scores, no_answer, coded, unscored, others=others, notes=tuple(notes))
    return _with_paths(found, cells) if has_paths(instrument) else found


def _faults(others: Mapping[str, pl.DataFrame], table: Table) -> list[str]:
    """Notes are stored and passed on, so they quote no cell."""
    notes = []
    for status, what in ((UNREADABLE, "are no number"), (INVALID, "break their item's limits")):
        rows = {item: (own["status"] == status).arg_true() for item, own in others.items()}
        if places := [
            f"{i} ({len(r):,}, first in row {table.rows[r[0]]})" for i, r in rows.items() if len(r)
        ]:
            notes.append(
                f"Answers that {what} have the status {status}, and no value: {listed(places)}."
            )
    return notes


def _with_paths(found: CodedItems, cells: ItemCells) -> CodedItems:
    instrument, table = cells.instrument, cells.table
    rated = {item.id: index for index, item in enumerate(instrument.ratings)}

    def answers(item: str) -> pl.DataFrame:
        if (j := rated.get(item)) is None:
            return found.others[item]
        codes = found.scores[:, j]
        codes = codes if found.unscored is None else np.fmax(codes, found.unscored[:, j])
        code = pl.Series("code", codes, nan_to_null=True).cast(pl.Int32)
        return code.to_frame().with_columns(status=pl.lit("ok"))

    seen = {
        item: ~np.isnan(found.scores[:, j]) | found.no_answer[:, j] for item, j in rated.items()
    }
    seen |= {item: (own["status"] != MISSING).to_numpy() for item, own in found.others.items()}
    seen |= {item: seen[item] | marks for item, marks in cells.unanswered.items()}
    rest = replace(
        table, frame=table.frame.drop(cells.columns.used).with_columns(table.rows.alias(" row"))
    )
    paths = find_paths(rest, instrument, answers, seen, _unseen(cells))
    others = {
        item: own.with_columns(own["status"].set(pl.Series(paths.not_shown[item]), NOT_SHOWN))
        for item, own in found.others.items()
    }
    not_shown = np.column_stack([paths.not_shown[item] for item in rated]) if rated else None
    notes = (*found.notes, *paths.notes)
    return replace(found, not_shown=not_shown, others=others, paths=paths, notes=notes)


def _unseen(cells: ItemCells) -> dict[str, NDArray[np.bool_]]:
    """Where Qualtrics writes -99 for what was seen, a blank in a finished row was not."""
    frame, finished = cells.table.frame, cells.table.find("Finished")
    if not (cells.unanswered and finished):
        return {}
    done = pl.col(finished).cast(pl.String).str.to_lowercase().is_in(["1", "true"]).fill_null(False)
    return {
        item.id: frame.select(done & pl.all_horizontal(pl.col(columns).is_null()))
        .to_series()
        .to_numpy()
        for item in cells.instrument.answered
        if (columns := cells.columns.of(item.id)) and any(frame[c].count() for c in columns)
    }
