"""SurveyMonkey's expanded layout, which has a column for each option of a question."""

import re
from dataclasses import replace
from itertools import groupby

import polars as pl

from panelist.errors import listed
from panelist.files.tables.read import Table
from panelist.files.text import cell_text

# The wording is `Question - option` or `Question - row - option`; an option may be `1 - Never`.
_PARTS = re.compile(r"(.+?) - ((?:-?\d+ - )?(?:(?! - ).)+)", re.DOTALL)


def condensed(table: Table) -> Table:
    """With one column for each question whose options have a column each, of which one is filled.

    A cell holds its option's text, or its number from 1, which then gets that text as its label.
    """
    if table.import_ids or table.labels:
        return table
    wording = {c: table.questions.get(c, "") for c in table.frame.columns}
    parts = [
        (c, *found.groups()) for c, text in wording.items() if (found := _PARTS.fullmatch(text))
    ]
    frame, questions, labels, joined = table.frame, dict(table.questions), dict(table.labels), []
    for question, group in groupby(parts, key=lambda part: part[1]):
        options, numbered = {}, []
        for number, (column, _, text) in enumerate(group, 1):
            cells = {cell_text(cell) for cell in frame[column].drop_nulls().unique().head(2)}
            if len(cells) < 2 and cells <= {text, str(number)}:
                options[column] = number, text
                numbered += [cell != text for cell in cells]
        if len(options) < 2 or not numbered:
            continue
        filled = pl.sum_horizontal(pl.col(*options).is_not_null())
        name = " ".join(question.split())
        if frame.select(filled.max()).item() > 1 or name in frame.columns:
            continue
        chosen = pl.coalesce(
            pl.when(pl.col(column).is_not_null()).then(pl.lit(number if any(numbered) else text))
            for column, (number, text) in options.items()
        )
        first, *rest = options
        frame = frame.with_columns(chosen.alias(first)).drop(rest).rename({first: name})
        questions[name] = question
        labels |= {name: dict(options.values())} if any(numbered) else {}
        joined.append(name)
    if not joined:
        return table
    note = f"The columns for the options of {listed(joined, 3)} are read as one answer each."
    notes = (*table.notes, note)
    return replace(table, frame=frame, questions=questions, labels=labels, notes=notes)
