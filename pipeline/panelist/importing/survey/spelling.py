"""Groups, ids and items as people type them: `Male`, `male` and `MALE ` are one."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from panelist.errors import listed
from panelist.files.identifiers import is_identifying
from panelist.files.tables.read import Table


def one_spelling(table: Table, columns: Sequence[str], most: int | None = None) -> Table:
    """Each value in its commonest spelling, with a note, in text columns of up to `most` values."""
    changed, examples = [], []
    for column in (table.frame[name] for name in columns):
        if column.dtype != pl.String or (most and column.n_unique() > most):
            continue
        text = pl.col("text").str.normalize("NFC").str.to_lowercase().str.strip_chars()
        counts = column.alias("text").drop_nulls().value_counts(name="n")
        others = (
            counts.sort("n", "text", descending=[True, False])
            .with_columns(usual=pl.col("text").first().over(text.str.replace_all(r"\s+", " ")))
            .filter(pl.col("text") != pl.col("usual"))
        )
        if others.height:
            changed.append(column.replace(others["text"], others["usual"]))
            # Notes are stored and passed on.
            example = f"'{others['text'][0]}' as '{others['usual'][0]}' "
            examples.append(f"{'' if is_identifying(column) else example}in {column.name}")
    if not changed:
        return table
    note = f"Values that differ only in case or spaces count as one: {listed(examples, 3)}."
    return replace(table, frame=table.frame.with_columns(changed), notes=(*table.notes, note))
