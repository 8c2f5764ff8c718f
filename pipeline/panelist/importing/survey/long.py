"""A long table, with one answer a row, as the wide one that it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from panelist.dataset.schema import ANSWER, NO_ANSWER, TYPED
from panelist.errors import InputError
from panelist.files.tables.cells import names
from panelist.files.tables.read import MAX_CELLS, MAX_COLUMNS, Table
from panelist.importing.survey.columns import by_number
from panelist.questionnaire.instrument import Instrument

_ITEM = ("item", "item id", "itemid", "question", "question id", "variable", "item text")
_SCORE = ("score", "response", "answer", "value", "rating", "resp")
_TEXT = ("explanation", "reason", "sentence")


@dataclass(frozen=True)
class Widened:
    """`rows` and `explanations` have the item columns of `table`; `rows` holds the file's rows."""

    table: Table
    items: list[str]
    rows: pl.DataFrame
    explanations: pl.DataFrame | None


def long_columns(table: Table) -> tuple[str, str] | None:
    """The item and the score column, where the table has both."""
    item, score = table.find(*_ITEM), table.find(*_SCORE)
    if not (item and score):
        return None
    # A wide table may name its rows `question_id` and end in a total `score`.
    wide = table.frame.width > 5 and table.frame[item].is_unique().all()
    return None if wide else (item, score)


def in_one_column(table: Table, instrument: Instrument) -> Table:
    """A copy of the view `answers`, with every answer in `score` as a person would type it."""
    if not {"item", "score", "status", *TYPED} <= set(table.frame.columns):
        return table
    frame = table.frame.with_columns(table.rows.alias(" row"))

    def listed(name: str) -> pl.Expr:
        if frame[name].dtype.is_nested():
            return pl.col(name).cast(pl.List(pl.String))
        return pl.col(name).cast(pl.String).str.extract_all(r"[^\[\], ]+")

    codes, amounts = listed("answer_codes"), listed("answer_amounts")
    pairs = frame.select(codes=codes, amounts=amounts).iter_rows()
    lists = [c and ",".join(map("=".join, zip(c, a, strict=False)) if a else c) for c, a in pairs]
    label, text = (pl.col(name).cast(pl.String) for name in ("answer_label", "answer_text"))
    has_other = pl.col("item").is_in([item.id for item in instrument.items if item.other])
    answer = pl.coalesce(
        pl.col("score", "answer_number").cast(pl.String),
        pl.Series([one or None for one in lists], dtype=pl.String),
        pl.when(status=NO_ANSWER).then(label).when(~has_other, status="ok").then(text),
    )
    specified = frame.filter(has_other, text.is_not_null())
    frame = pl.concat(
        [
            frame.with_columns(score=answer),
            specified.with_columns(item=pl.col("item") + "_TEXT", score=text),
        ]
    )
    return replace(table, frame=frame.drop(" row", *TYPED), rows=frame[" row"])


def widen(table: Table, item: str, score: str, keys: Sequence[str]) -> Widened:
    """One row for each combination of `keys`. Rows and items are sorted, so file order is moot.

    A column that varies within a respondent describes answers, not people, and is left out. One
    that is filled in on some of their rows only counts for all.
    """
    frame = table.frame
    for name in (keys[0], item):
        if frame[name].has_nulls():
            place = table.place(frame[name].is_null().arg_true()[0])
            raise InputError(f"'{name}' is empty.", "Fill it in on every row.", place=place)
    if (again := ~frame.select(pl.struct(*keys, item).is_first_distinct()).to_series()).any():
        index = again.arg_true()[0]
        raise InputError(
            f"{frame[keys[0]][index]} answers {frame[item][index]} a second time.",
            "Name the column that tells occasions apart with `factors=`, or remove the row.",
            place=table.place(index),
        )
    text = table.find(*_TEXT)
    own = [name for name in ANSWER if name not in TYPED or "keyed_score" in frame]
    others = [c for c in frame.columns if c not in (*keys, item, score, text, *own)]
    people = (
        frame.with_row_index(" row")
        .group_by(keys)
        .agg(" row", pl.col(others).drop_nulls().unique())
    )
    people = people.sort(keys, nulls_last=True)
    constant = [c for c in others if (people[c].list.len() <= 1).all()]
    wide = people.select(*keys, pl.col(constant).list.first())
    named = frame[item].cast(pl.String).str.strip_chars()
    items = sorted(named.unique(), key=by_number)
    if len(items) > MAX_COLUMNS or len(items) * wide.height > MAX_CELLS:
        raise InputError(
            f"'{item}' has {len(items):,} values, too many for items.", place=table.name
        )
    order = people[" row"].explode().to_numpy()
    person = np.repeat(np.arange(wide.height), people[" row"].list.len().to_numpy())
    which = named.cast(pl.Enum(items)).to_physical().to_numpy()
    source = np.full((len(items), wide.height), -1)
    source[which[order], person] = order
    items = names([*wide.columns, *items], table.name)[wide.width :]
    picks = {
        name: pl.Series(row).replace(-1, None) for name, row in zip(items, source, strict=True)
    }

    def spread(column: pl.Series) -> pl.DataFrame:
        return pl.DataFrame({name: column.gather(pick) for name, pick in picks.items()})

    labels = table.labels | dict.fromkeys(
        items if score in table.labels else (), table.labels.get(score, {})
    )
    first = table.rows.gather(people[" row"].list.first())
    return Widened(
        Table(
            table.name,
            wide.hstack(spread(frame[score])),
            first,
            table.questions,
            labels,
            table.notes,
        ),
        items,
        spread(table.rows),
        spread(frame[text].cast(pl.String)) if text else None,
    )
