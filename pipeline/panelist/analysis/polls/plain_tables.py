"""What a plain table's columns say of its design, where its owner has not."""

import re
from dataclasses import replace

import polars as pl

from panelist.errors import listed
from panelist.files.tables.read import Table
from panelist.files.text import words
from panelist.importing.survey.long import long_columns
from panelist.importing.survey.people import id_column
from panelist.importing.survey.survey import Survey

_REPEAT = re.compile(r"(run|rep|repetition|replicat\w+|iteration|draw|seed)( \w+)?")
_WEIGHT = re.compile(r"(\w+ )?(weights?|wt|wgt)( w?\d+)?")
_MOST_CONDITIONS = 50


def with_conditions(survey: Survey, table: Table) -> Survey:
    """A column of names that tells each persona's several rows apart is a factor.

    Otherwise the answers of two models or prompts would be averaged as repeats.
    """
    who = table.find("persona_id") or (table.find(survey.id) if survey.id else id_column(table))
    if who is None or long_columns(table):
        return survey
    named = map(table.find, ("model", "variant", "repeat", *survey.factors))
    keys = [*dict.fromkeys([who, *filter(None, named)])]
    frame = table.frame.drop_nulls(who)
    before = frame.select(keys).n_unique()
    # A few ids that recur are second submissions, and no design.
    if before > 0.75 * frame.height:
        return survey
    found = [
        column.name
        for column in frame.select(pl.col(pl.String))
        if column.name not in keys and not _REPEAT.fullmatch(words(column.name))
        if column.n_unique() <= min(_MOST_CONDITIONS, frame.height // 2)
        if frame.select(*keys, column.name).n_unique() == frame.height
    ]
    return replace(survey, factors=[*survey.factors, *found[:1]])


def unused_weight_columns(design: pl.DataFrame) -> list[str]:
    """The warning for a table that seems to have weights, where none were asked for."""
    found = [c.name for c in design if c.dtype.is_numeric() and _WEIGHT.fullmatch(words(c.name))]
    text = f"The shares are unweighted. To weight them by {listed(found)}, name it with `weights=`."
    return [text] if found else []
