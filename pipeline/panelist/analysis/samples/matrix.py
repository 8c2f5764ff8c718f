"""A table that holds correlations, and not answers."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.dataset.dataset import Dataset
from panelist.errors import InputError
from panelist.importing.survey.columns import selected
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.instrument import Instrument


def as_matrix(frame: pl.DataFrame) -> pl.DataFrame | None:
    """The whole matrix, a column an item, or None if this table is not one.

    Papers print one triangle, and R and pandas save the rows' names in a first column.
    """
    labels = None
    if frame.width == frame.height + 1:
        labels, frame = frame[:, 0].cast(pl.String).to_list(), frame[:, 1:]
    if not (frame.width == frame.height > 1 and all(kind.is_numeric() for kind in frame.dtypes)):
        return None
    values = frame.cast(pl.Float64).to_numpy()
    values = np.where(np.isnan(values), values.T, values)
    known = values[~np.isnan(values)]
    if not (np.allclose(values.diagonal(), 1, atol=1e-4) and (np.abs(known) <= 1 + 1e-4).all()):
        return None
    if (known == known.round()).all():  # Whole numbers are answers, whatever their pattern.
        return None
    if labels and labels != frame.columns and set(labels) == set(frame.columns):
        raise InputError(
            "The matrix's rows are in another order than its columns.", "Sort them alike."
        )
    return pl.DataFrame(values, frame.columns, orient="row")


def read_matrix(
    source: Dataset | Survey, instrument: Instrument | None
) -> tuple[tuple[str, ...], NDArray[np.float64], tuple[str, ...]]:
    """The items, their correlations and notes. Columns are chosen as in a table of answers."""
    if isinstance(source, Dataset):
        raise InputError(
            "`n=` is for a correlation matrix, and this is a dataset.", "Leave it out."
        )
    table = source.cells(instrument)
    if (frame := as_matrix(table.frame)) is None:
        raise InputError(
            f"`n=` is for a correlation matrix, and {table.name} is not one: square, with ones on "
            "its diagonal and every entry between -1 and 1.",
            "For answers, leave `n=` out.",
        )
    table = replace(table, frame=frame)
    free = selected(table, source.items) if source.items else frame.columns
    columns, notes = {name: name for name in free}, list[str]()
    if instrument:
        columns, notes = source.matched(table, instrument, free)
    items = tuple(item.id for item in instrument.ratings) if instrument else tuple(columns)
    order = [frame.columns.index(columns[item]) for item in items]
    return items, frame.to_numpy()[np.ix_(order, order)], (*table.notes, *notes)
