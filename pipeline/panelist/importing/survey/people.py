"""Who gave a table's answers: their ids, and the columns that describe them."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from panelist.design.columns import RESERVED
from panelist.errors import InputError
from panelist.files.tables.read import Table
from panelist.files.text import words
from panelist.importing.survey.exports import REDCAP

_IDS = (
    *("respondent id", "responseid", "response id", "participant id", "subject id", "id"),
    *("persona id", "person id", "respondent", "participant", "subject", "person", "case", "pid"),
)
_NUMBER = r"(id|no|nr|num|number|code|key|index|idx|name)"
_PERSON = rf"(persona|participant|subject|subj|respondent|person|ppt)( ?{_NUMBER})?|pid"
# These head other things too, unless they are numbered or the table has repeats.
_ACTOR = r"(agent|character|profile|user)"
# A few equal values are namesakes or second submissions, not a design with repeats.
_MOST_DISTINCT = 0.75


def id_column(table: Table, taken: Sequence[str] = ()) -> str | None:
    """A column with a usual name for ids, else a first one that ends in `id`, else `persona`."""
    first = table.frame.columns[0]
    if REDCAP.made(table) and re.match(r"redcap_|Event Name|Repeat Inst", table.frame.columns[1]):
        return first
    own = first not in taken and re.search(r" id$", words(first)) and len(first) < 30
    return table.find(*_IDS, "record id") or (first if own else table.find("persona"))


def person_column(table: Table, factors: Collection[str]) -> str | None:
    """The `id_column`, unless that only numbers the rows and another says who answered again."""
    frame, who = table.frame, id_column(table)
    if who and who in factors and words(who) == "persona":
        who = None
    if table.find("persona_id") or (who and _recurs(frame[who])):
        return who
    repeat = table.find("repeat")
    counts = frame[repeat].cast(pl.Int32, strict=False) if repeat and repeat not in factors else ()
    repeats = 1 in counts and 2 in counts
    heads = f"{_PERSON}|{_ACTOR}( ?{_NUMBER}){'?' * repeats}"
    found = [
        name
        for name in frame.columns
        if name not in (who, *factors) and re.fullmatch(heads, words(name))
        if _recurs(frame[name])
        if repeats or words(name) == "persona" or frame[name].n_unique() > 1
    ]
    if len(found) == 1 and (repeats or not who):
        return found[0]
    apart = f'If every row is a different person, say `id="{who}"`.' if who else ""
    if found:
        raise InputError(
            f"Values of '{found[0]}' recur in {table.name}, so its rows may not be different "
            "people.",
            f'Name the column that says who answered, as in `id="{found[0]}"`. {apart}'.strip(),
            place=table.name,
        )
    if repeats and not (who and frame[who].drop_nulls().is_duplicated().any()):
        raise InputError(
            f"{table.name} has the column '{repeat}', but none that says who answered again.",
            "Name that column with `id=`, or add one headed persona_id. "
            + (apart or f"If every row is a different person, rename '{repeat}'."),
            place=table.name,
        )
    return who


def _recurs(values: pl.Series) -> bool:
    return 0 < values.drop_nulls().n_unique() <= _MOST_DISTINCT * values.count()


def people(
    table: Table,
    who: str | None,
    factors: Sequence[str],
    used: Collection[str],
    items: Collection[str],
) -> tuple[pl.DataFrame, list[str], list[str]]:
    """The design, the names that the factors have in it, and notes.

    The id is the `persona_id`. Where it recurs, `respondent_id` adds the cell, the model and the
    repeat, but never the variant, so that forms can be paired.
    """
    frame, notes = table.frame, []
    given = {
        name: frame[column].cast(pl.String)
        for name in ("persona_id", "model", "variant", "repeat")
        if (column := table.find(name)) and column not in used
    }
    numbers = pl.int_range(1, frame.height + 1, eager=True).cast(pl.String)
    numbers = numbers.str.zfill(len(str(frame.height)))
    ids = numbers if who is None else frame[who].cast(pl.String).fill_null("row " + numbers)
    cell = [*(frame[name].cast(pl.String) for name in factors), *_pick(given, "model", "repeat")]
    variant = _pick(given, "variant")
    again = _occurrence([ids, *cell, *variant])
    respondent = ids
    if (_occurrence([ids, *variant]) > 1).any():
        for part in [*cell, *([again.cast(pl.String)] if (again > 1).any() else [])]:
            respondent = respondent + "/" + part.fill_null("")
    if (again > 1).any():
        index = (again > 1).arg_true()[0]
        notes.append(
            f"{(again > 1).sum():,} rows repeat an earlier '{who}', first in row "
            f"{table.rows[index]}. They count as repeats of that respondent."
        )
    design = {
        "respondent_id": respondent,
        "persona_id": given.get("persona_id", ids).fill_null(ids),
    }
    design |= {name: given[name] for name in ("model", "variant") if name in given}
    repeat = given["repeat"].cast(pl.Int32, strict=False) if "repeat" in given else again
    design["repeat"] = (again if repeat.has_nulls() else repeat).cast(pl.Int32)
    own = {s.name for name, s in given.items() if name != "repeat" or not repeat.has_nulls()}
    own |= {c for c in frame.columns if c in ("respondent_id", "instrument") and c not in factors}
    taken, renamed = {*RESERVED, *(item.casefold() for item in items)}, {}
    for other in frame:
        if other.name in used or other.name in own:
            continue
        name = other.name
        while name.casefold() in taken:
            name = f"source_{name}"
        taken.add(name.casefold())
        design[name], renamed[other.name] = labelled_column(other, table), name
    if both := [name for name in factors if name in used]:
        raise InputError(f"'{both[0]}' cannot be both an item and a factor.", place=table.name)
    return pl.DataFrame(design), [renamed[f] for f in factors if f in renamed], notes


def _occurrence(columns: Sequence[pl.Series]) -> pl.Series:
    """1 for the first row with these values, 2 for the second, and so on."""
    keys = pl.DataFrame({str(i): column for i, column in enumerate(columns)})
    return keys.select(pl.int_range(1, pl.len() + 1).over(keys.columns)).to_series()


def _pick(columns: dict[str, pl.Series], *names: str) -> list[pl.Series]:
    return [columns[name] for name in names if name in columns]


def labelled_column(column: pl.Series, table: Table) -> pl.Series:
    """An SPSS or Stata variable by its value labels, where each value has one of its own."""
    labels = table.labels.get(column.name)
    if not labels or len(set(labels.values())) < len(labels):
        return column
    if not set(column.drop_nulls().unique()) <= labels.keys():
        return column
    if column.dtype != pl.String:
        column, labels = column.cast(pl.Float64), {float(c): text for c, text in labels.items()}
    return column.replace_strict(labels, default=None, return_dtype=pl.String)
