"""What a table says of a conjoint, in whichever layout it comes."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from panelist.files.tables.read import Table
from panelist.files.text import cell_text
from panelist.questionnaire.item import Item
from panelist.questionnaire.types.conjoint import Profile

CHOSEN, RATING = "chosen", "rating"


@dataclass(frozen=True)
class ShownTasks:
    """A conjoint in a table with a row for each respondent. `item` is the instrument's, if any.

    `profiles[task, profile]` has each respondent's levels, which are empty where none were shown.
    `answers` are the columns of the answers, by task and then by rated profile, where known.
    `ordered` says that a profile's attributes stand as they were shown.
    """

    item: Item | None
    profiles: dict[tuple[int, int], list[Profile]]
    answers: list[str]
    rated: bool
    ordered: bool

    @property
    def size(self) -> int:
        """The profiles in a task."""
        return max(number for _, number in self.profiles)

    def levels(self) -> Iterator[tuple[str, str]]:
        """Each attribute and level that was shown, once."""
        every = (profile for own in self.profiles.values() for profile in own)
        return iter(dict.fromkeys(pair for profile in every for pair in profile.items()))


def texts_of(table: Table, column: str) -> pl.Series:
    """A column as its levels were shown: by their value labels, and with None as a word."""
    cells, labels = table.as_typed(column), table.labels.get(column, {})
    values = cells.drop_nulls().unique().to_list()
    texts = [" ".join((labels.get(value) or cell_text(value)).split()) or None for value in values]
    if not values:
        return cells.cast(pl.String)
    return cells.replace_strict(values, texts, default=None, return_dtype=pl.String)
