"""The explanations behind a sample's scores, and a choice of them for a person to code."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.analysis.source import (
    Columns,
    InstrumentLike,
    Sample,
    Source,
    samples,
    subscale_named,
    unpooled,
)
from panelist.design.table_cells import tidy
from panelist.errors import InputError
from panelist.store.dataset import Dataset


@dataclass(frozen=True)
class Explained:
    """`index` is respondents × items for each sample: a position in `texts`, or -1 for none."""

    texts: pl.Series
    index: list[NDArray[np.int64]]


def explained(source: Source, found: Sequence[Sample], where: str | None) -> Explained:
    """The explanations of the answers in `found`, which are the samples of this source."""
    rows = _rows(source, found, where).filter(pl.col("explanation") != "")
    if rows.is_empty():
        raise InputError(
            "These answers have no explanations. Ask for them in the study, or give a long table "
            "with an `explanation` column."
        )
    keys = [name for name in ("respondent_id", "variant", "instrument") if name in rows]
    people = pl.concat([sample.design.select(keys) for sample in found]).with_row_index("row")
    ids = list(dict.fromkeys(item for sample in found for item in sample.items))
    rows = rows.join(people, keys, nulls_equal=True, maintain_order="left")
    item = rows["item"].replace_strict(ids, range(len(ids)), default=len(ids))
    index = np.full((people.height, len(ids) + 1), -1)
    index[rows["row"].to_numpy(), item.to_numpy()] = np.arange(rows.height)
    parts = np.split(index, np.cumsum([sample.n for sample in found])[:-1])
    return Explained(
        rows["explanation"],
        [
            np.where(np.isnan(sample.scores), -1, part[:, [ids.index(i) for i in sample.items]])
            for sample, part in zip(found, parts, strict=True)
        ],
    )


def _rows(source: Source, found: Sequence[Sample], where: str | None) -> pl.DataFrame:
    source = unpooled(source)
    if isinstance(source, Dataset):
        return source.sql(
            "SELECT respondent_id, variant, instrument, item, explanation FROM answers "
            f"WHERE ({where or 'true'}\n)"
        )
    responses = source.read(found[0].instrument)
    if responses.explanations is None:
        return pl.DataFrame(schema={"explanation": pl.String})
    keys = [name for name in ("respondent_id", "variant") if name in responses.design]
    wide = responses.design.select(keys).hstack(responses.explanations)
    return wide.unpivot(index=keys, variable_name="item", value_name="explanation")


def sample_explanations(
    source: Source,
    *,
    n: int = 100,
    top: str | None = None,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    seed: int = 0,
) -> pl.DataFrame:
    """`n` explanations from each group, drawn by `seed`, with an empty `code` column to fill in.

    With `top`, a subscale, the `n` respondents with its highest totals are taken instead (ties
    drawn by `seed`), each with all their explanations of its items.
    """
    if n < 1:
        raise InputError("The size of the sample must be 1 or more.")
    found = samples(source, instrument=instrument, where=where, by=by)
    top = None if top is None else subscale_named(top, found)
    texts, random, parts = explained(source, found, where), np.random.default_rng(seed), []
    for sample, index in zip(found, texts.index, strict=True):
        if top is None:
            cells = random.permutation(np.argwhere(index >= 0))[:n]
        elif columns := sample.subscales.get(top):
            totals = sample.totals(top)
            able = np.flatnonzero(~np.isnan(totals) & (index[:, columns] >= 0).any(axis=1))
            able = random.permutation(able)
            best = able[np.argsort(-totals[able], kind="stable")][:n]
            cells = np.array([(r, c) for r in best for c in columns if index[r, c] >= 0], int)
        else:
            continue
        rows, items = cells.reshape(-1, 2).T
        parts.append(_sheet(sample, rows, items, texts.texts.gather(index[rows, items])))
    return pl.concat(parts, how="diagonal_relaxed")


def _sheet(
    sample: Sample, rows: NDArray[np.int64], items: NDArray[np.int64], texts: pl.Series
) -> pl.DataFrame:
    scale = {column: name for name, columns in sample.subscales.items() for column in columns}
    totals = {name: sample.totals(name) for name in sample.subscales}
    wording = {item.id: item.text for item in sample.instrument.items} if sample.instrument else {}
    ids = [sample.items[item] for item in items]
    total = [totals[scale[item]][row] for row, item in zip(rows, items, strict=True)]
    own = {
        "subscale": pl.Series([scale[item] for item in items], dtype=pl.String),
        "total": tidy(pl.Series(total, dtype=pl.Float64)),
        "item": pl.Series(ids, dtype=pl.String),
        "item_text": pl.Series([wording.get(item) for item in ids], dtype=pl.String),
        "score": tidy(pl.Series(sample.scores[rows, items])),
        "explanation": texts,
        "code": pl.Series([None] * len(rows), dtype=pl.String),
    }
    design = sample.design[rows]
    return design.rename({c: f"source_{c}" for c in own if c in design}).with_columns(**own)
