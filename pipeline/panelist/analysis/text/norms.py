"""A table of word norms: a column of words, and a column for each dimension."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.analysis.samples.columns import Columns, names
from panelist.errors import InputError
from panelist.files.text import words
from panelist.importing.cache import GLASGOW_FILE, public_data
from panelist.importing.survey.survey import Survey, TableLike
from panelist.stats.descriptive.word_norms import WORD, folded

_WORDS = ("word", "words", "term", "lemma", "token", "wort")
_NOT_A_NORM = re.compile(r"\b(sd|se|n|rat|id|length)\b|^(column|unnamed) \d+$")


@dataclass(frozen=True)
class Norms:
    """`values` has a row for each of the distinct `words`, and a column for each dimension."""

    name: str
    words: pl.Series
    dimensions: tuple[str, ...]
    values: NDArray[np.float64]
    warnings: tuple[str, ...]


def read_norms(source: TableLike | None, dimensions: Columns = None) -> Norms:
    """Norms from a table, or the downloaded Glasgow norms. Spreads and counts are no dimensions.

    An entry that is not one plain word, such as `bank (money)`, is left out: text does not say
    which sense it means.
    """
    glasgow = public_data("glasgow") / GLASGOW_FILE
    if source is None and not glasgow.is_file():
        raise InputError(
            "Word norms are needed.",
            "Name a table of them with `norms=`, or fetch the Glasgow norms from their publisher "
            "with `panelist download glasgow`.",
        )
    table = Survey(glasgow if source is None else source).cells()
    frame = table.frame
    word = table.find(*_WORDS) or next((c.name for c in frame if c.dtype == pl.String), None)
    numeric = [column.name for column in frame if column.dtype.is_numeric() and column.name != word]
    found = {
        re.sub(r"[ _.]M(ean)?$", "", c): c for c in numeric if not _NOT_A_NORM.search(words(c))
    }
    if asked := names(dimensions):
        short = {name.casefold(): (name, column) for name, column in found.items()}
        found = dict(short.get(name.casefold()) or (table.require(name),) * 2 for name in asked)
    for column in frame.select(pl.col(pl.String)):
        odd = column.is_not_null() & column.cast(pl.Float64, strict=False).is_null()
        meant = column.name in found.values() or (not asked and 2 * odd.sum() < column.count())
        if meant and column.name != word and odd.any():
            index = odd.arg_true()[0]
            raise InputError(
                f"'{column[index]}' is no number.",
                "Correct it, or choose the columns with `dimensions=`.",
                place=f"{table.place(index)}, column '{column.name}'",
            )
    if word is None or not found:
        raise InputError(
            f"{table.name} needs a column of words, and one of numbers at least.", place=table.name
        )
    entries = frame.select(
        folded(frame[word].cast(pl.String).str.strip_chars()).alias(" word"),
        *(pl.col(column).cast(pl.Float64).alias(name) for name, column in found.items()),
    ).filter(pl.col(" word").str.contains(f"^{WORD}$"))
    if entries.is_empty():
        raise InputError(f"The column '{word}' of {table.name} holds no single words.")
    distinct = entries.group_by(" word", maintain_order=True).mean()
    twice = entries.height - distinct.height
    return Norms(
        name=Path(table.name).name,
        words=distinct[" word"],
        dimensions=tuple(found),
        values=distinct.drop(" word").to_numpy(),
        warnings=(f"{twice:,} entries of the norms repeat a word; its norms are averaged.",)
        * bool(twice),
    )
