"""The subscales of several instruments and some attributes, side by side for each respondent."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from panelist.analysis.humans.answers import HumanTotals
from panelist.analysis.samples.columns import column, numeric_columns
from panelist.analysis.samples.source import Sample
from panelist.errors import InputError
from panelist.stats.arrays import Floats


@dataclass(frozen=True)
class Variable:
    """`items` has a subscale's keyed answers, where they are known."""

    values: Floats
    items: Floats | None = None
    is_attribute: bool = False


@dataclass(frozen=True)
class Variables:
    """By instrument and name, with a row for each of `design`'s respondents."""

    design: pl.DataFrame
    columns: dict[tuple[str, str], Variable]


def of_samples(found: Sequence[Sample], attributes: Sequence[str]) -> Variables:
    """Without an instrument, each column of a table is a variable."""
    parts = [
        Variables(
            sample.design,
            {
                (sample.instrument_name, name): Variable(sample.totals(name), sample.keyed[:, own])
                for name, own in sample.subscales.items()
            }
            if sample.instrument
            else {("", name): Variable(sample.keyed[:, j]) for j, name in enumerate(sample.items)},
        )
        for sample in found
    ]
    joined = _joined(parts)
    taken = {name.casefold() for _, name in joined.columns}
    wanted = [column(joined.design, name) for name in attributes if name.casefold() not in taken]
    for name in wanted:
        if not (own := numeric_columns(joined.design[name])):
            raise InputError(
                f"'{name}' has too many different texts to correlate.", "Leave it out."
            )
        joined.columns.update({("", key): Variable(v, None, True) for key, v in own.items()})
    return joined


def of_humans(humans: Mapping[str, HumanTotals], attributes: Sequence[str]) -> Variables:
    """Those of the attributes that the humans have."""
    parts = []
    for instrument, own in humans.items():
        sample = own.sample
        if sample and not sample.instrument:
            return _with_attributes(of_samples([sample], ()), attributes)
        columns = {
            (instrument, name): Variable(
                totals, sample.keyed[:, sample.subscales[name]] if sample else None
            )
            for name, totals in own.totals.items()
        }
        parts.append(Variables(own.design, columns))
    return _with_attributes(_joined(parts), attributes)


def names_of(keys: Sequence[tuple[str, str]]) -> tuple[str, ...]:
    """A subscale has its instrument's name before it only where two are called the same."""
    counts = Counter(name for _, name in keys)
    return tuple(f"{owner}: {name}" if owner and counts[name] > 1 else name for owner, name in keys)


def _with_attributes(humans: Variables, attributes: Sequence[str]) -> Variables:
    known = {name.casefold(): name for name in humans.design.columns}
    for name in filter(None, (known.get(name.casefold()) for name in attributes)):
        own = numeric_columns(humans.design[name])
        humans.columns.update({("", key): Variable(v, None, True) for key, v in own.items()})
    return humans


def _joined(parts: Sequence[Variables]) -> Variables:
    if len(parts) == 1:
        return parts[0]
    keys = [name for name in ("respondent_id", "variant") if name in parts[0].design]
    every = pl.concat([part.design for part in parts], how="diagonal_relaxed")
    design = every.unique(keys, keep="first", maintain_order=True)
    places, columns = design.select(keys).with_row_index(" row"), {}
    for part in parts:
        rows = part.design.select(keys).join(places, keys, maintain_order="left")[" row"].to_numpy()

        def placed(values: Floats, rows: np.ndarray = rows) -> Floats:
            whole = np.full((design.height, *values.shape[1:]), np.nan)
            whole[rows] = values
            return whole

        for key, own in part.columns.items():
            items = None if own.items is None else placed(own.items)
            columns[key] = Variable(placed(own.values), items)
    return Variables(design, columns)
