"""The long layout of a conjoint: a row for each profile that a respondent saw."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from panelist.errors import InputError, listed
from panelist.files.tables.columns import find_column
from panelist.files.tables.read import Table
from panelist.files.text import cell_text, normalise, words
from panelist.importing.conjoint.tasks import CHOSEN, RATING, ShownTasks, texts_of
from panelist.importing.survey.people import id_column, person_column
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.conjoint import profile_count
from panelist.questionnaire.item import Item
from panelist.questionnaire.types.conjoint import MAX_PROFILES, MAX_TASKS, Profile

TASK, PROFILE = "task", "profile"
_NUMBER = r"(id|no|nr|num|number|index)?"
_HEADS = {
    TASK: rf"(task|contest|round|pair|choiceset){_NUMBER}",
    PROFILE: rf"(profile|alternative|concept){_NUMBER}",
    CHOSEN: r"chose.*|selected.*|choice|preferred",
    RATING: r"rating.*",
}
_FLAGS = dict.fromkeys(("1", "true", "yes"), 1) | dict.fromkeys(("0", "false", "no"), 0)
_OCCASIONS = ("respondent_id", "model", "variant", "repeat", "wave")
# A column with more values than this is a measurement, unless the user calls it an attribute.
_MOST_LEVELS = 100
_ROW, _WHO, _TASK, _PROFILE, _CHOSEN = " row", " who", " task", " profile", " chosen"


class LongColumns(NamedTuple):
    task: str | None
    profile: str | None
    chosen: str | None
    rating: str | None


def long_columns(survey: Survey, table: Table) -> LongColumns:
    """Each as it is declared, or under its own name, or else under the one usual name there is."""
    declared = {name.casefold(): column for name, column in survey.columns.items()}

    def find(role: str) -> str | None:
        if role in declared:
            return table.require(declared[role])
        free = [c for c in table.frame.columns if c not in (*declared.values(), *survey.factors)]
        usual = [c for c in free if re.fullmatch(_HEADS[role], words(c).replace(" ", ""))]
        usual = [c for c in usual if table.frame[c].count()]
        return find_column(usual, role) or (usual[0] if len(usual) == 1 else None)

    return LongColumns(*map(find, LongColumns._fields))


def is_long(survey: Survey, table: Table) -> bool:
    """Whether a table of which nothing is declared can only be a conjoint's."""
    own = long_columns(survey, table)
    if own.chosen and set(_flag_texts(survey, table, own.chosen).drop_nulls()) <= _FLAGS.keys():
        who = survey.id or table.find("caseid") or id_column(table)
        ids = table.frame[table.require(who)] if who else None
        if own.profile and (own.task or (ids is not None and ids.is_duplicated().all())):
            return True
        if ids is not None and words(own.chosen).startswith("chose"):
            rows = pl.DataFrame({_WHO: ids})
            return bool(_task_size(rows.with_columns(_flags(survey, table, own.chosen))))
    return bool(own.rating and own.task and own.profile)


def read_long(survey: Survey, table: Table, conjoints: Sequence[Item]) -> tuple[Table, ShownTasks]:
    """A table with a row for each respondent, and the conjoint in it."""
    item = _fitting(survey, table, conjoints) if conjoints else None
    own, declared = long_columns(survey, table), set(map(str.casefold, survey.columns))
    rated = item.rated if item else RATING in declared or not own.chosen
    if not (outcome := own.rating if rated else own.chosen):
        role = RATING if rated else CHOSEN
        raise InputError(
            f"Which column of {table.name} says {'its rating' if rated else 'if it was chosen'} "
            "for each profile?",
            f'Name it with `columns={{"{role}": "COLUMN"}}`.',
            place=table.name,
        )
    keys = [_person(survey, table), *filter(None, map(table.find, _OCCASIONS))]
    who = pl.col(_ROW).min().over(list(dict.fromkeys(keys))).rank("dense") - 1
    rows = table.frame.with_row_index(_ROW).select(_ROW, who.alias(_WHO))
    rows = rows if rated else rows.with_columns(_flags(survey, table, outcome))
    rows, notes = _numbered(rows, table, own, item)
    _check_tasks(rows, table, outcome)
    free = [c for c in table.frame.columns if c not in (*keys, *own)]
    varying = _varying(table, free, rows.select(_WHO))
    attributes = _attributes(survey, table, varying, rows, item)
    notes.append(f"The conjoint's attributes are {listed(attributes, 100)}.")
    unused = [c for c in (*varying, own.chosen, own.rating) if c not in (None, outcome)]
    if left := [str(c) for c in unused if c not in attributes.values()]:
        notes.append(f"These differ between a person's rows, and are left out: {listed(left)}.")

    people = table.filter(rows[_WHO].is_first_distinct(), *notes)
    described = [c for c in free if c not in (*varying, *attributes.values())]
    frame = people.frame.select(c for c in table.frame.columns if c in (*keys, *described))
    # Some tables give what describes a person in one of the person's rows only.
    whole = table.frame.group_by(rows[_WHO], maintain_order=True)
    frame = frame.with_columns(whole.agg(pl.col(described).drop_nulls().first()).drop(_WHO))
    frame = frame.drop("item", "instrument", "status", "call_id", strict=False)
    answers = _answers(rows, table.frame[outcome] if rated else None, frame.height)
    labels = table.labels | dict.fromkeys(
        answers.columns, table.labels.get(outcome, {}) if rated else {}
    )
    people = replace(people, frame=frame.hstack(answers), labels=labels)
    profiles = _profiles(table, attributes, rows, frame.height)
    return people, ShownTasks(item, profiles, answers.columns, rated, ordered=False)


def _column_of(survey: Survey, table: Table, attribute: str) -> str | None:
    declared = find_column(survey.columns, attribute, key=normalise)
    return table.require(survey.columns[declared]) if declared else table.find(attribute)


def _fitting(survey: Survey, table: Table, conjoints: Sequence[Item]) -> Item:
    """The conjoint whose attributes the table has."""
    lacking = {
        item.id: [name for name in item.attributes or () if not _column_of(survey, table, name)]
        for item in conjoints
    }
    item = min(conjoints, key=lambda one: (len(lacking[one.id]), -len(one.attributes or ())))
    if absent := lacking[item.id]:
        raise InputError(
            f"{table.name} has no column for these attributes of {item.id}: {listed(absent)}.",
            f'Say where each is with `columns={{"{absent[0]}": "COLUMN"}}`. The table needs a row '
            "for each profile, or columns such as F-1-1 and F-1-1-1.",
            place=table.name,
        )
    return item


def _person(survey: Survey, table: Table) -> str:
    who = table.require(survey.id) if survey.id else person_column(table, survey.factors)
    if not (who := who or table.find("caseid", "case id")):
        problem = f"{table.name} has a profile a row, but no column that says who saw it."
        raise InputError(problem, "Name that column with `id=`.", place=table.name)
    if table.frame[who].has_nulls():
        place = table.place(table.frame[who].is_null().arg_true()[0])
        raise InputError(f"'{who}' is empty.", "Say in every row who answered.", place=place)
    return who


def _flag_texts(survey: Survey, table: Table, column: str) -> pl.Series:
    missing = [normalise(cell_text(value)) for value in (*survey.missing, "NA")]
    texts = texts_of(replace(table, labels={}, text={}), column).str.to_lowercase()
    return texts.set(texts.is_in(missing).fill_null(False), None)


def _flags(survey: Survey, table: Table, column: str) -> pl.Series:
    texts = _flag_texts(survey, table, column)
    known = _FLAGS | {normalise(k): code for k, code in survey.labels.items() if code in (0, 1)}
    flags = texts.replace_strict(known, default=None, return_dtype=pl.Int32)
    for index in (flags.is_null() & texts.is_not_null()).arg_true()[:1]:
        raise InputError(
            f"'{column}' has '{texts[index]}', where a chosen profile has 1 and any other 0.",
            "If it means no answer, list it in `missing=`. Otherwise recode the column.",
            place=table.place(index),
        )
    return flags.alias(_CHOSEN)


def _place_in(*keys: str) -> pl.Expr:
    return pl.int_range(pl.len()).over(keys)


def _task_size(rows: pl.DataFrame) -> int | None:
    """The number of neighbouring rows among which everybody always chose exactly one."""
    chosen = pl.col(_CHOSEN)
    size = round(rows[_CHOSEN].count() / (rows[_CHOSEN].sum() or 1))
    if not 2 <= size <= MAX_PROFILES:
        return None
    fits = (pl.len() == size) & ((chosen.sum() == 1) | (chosen.count() == 0))
    tasks = rows.with_columns((_place_in(_WHO) // size).alias(_TASK)).group_by(_WHO, _TASK)
    return size if tasks.agg(fits=fits)["fits"].all() else None


def _numbered(
    rows: pl.DataFrame, table: Table, own: LongColumns, item: Item | None
) -> tuple[pl.DataFrame, list[str]]:
    """With each row's task and profile, from 1."""
    notes = []
    for name in filter(None, (own.task, own.profile)):
        for index in table.frame[name].is_null().arg_true()[:1]:
            raise InputError(f"'{name}' is empty.", "Fill it in.", place=table.place(index))
    has_places = own.profile and table.frame[own.profile].n_unique() <= MAX_PROFILES
    if own.profile and has_places:
        rows = rows.with_columns(table.frame[own.profile].rank("dense").alias(_PROFILE))
    if own.task:
        given = table.frame[own.task]
        rows, task = rows.with_columns(given.alias(_TASK)), pl.col(_TASK)
        if not given.dtype.is_numeric():
            rows = rows.with_columns(pl.col(_ROW).min().over(_WHO, _TASK).alias(_TASK))
        # Numbers that run on from one person to the next are no places in a survey.
        is_shared = rows.n_unique([_WHO, _TASK]) > rows[_TASK].n_unique()
        if is_shared and set(given.unique()) <= set(range(MAX_TASKS + 1)):
            task += int(0 in given)
        else:
            task = task.rank("dense").over(_WHO)
    elif has_places:
        task = _place_in(_WHO, _PROFILE) + 1
    else:
        size = profile_count(item) if item else _task_size(rows) if _CHOSEN in rows else 1
        if size is None:
            raise InputError(
                f"{table.name} does not say which profiles were shown together.",
                'Name the column of the task with `columns={"task": "COLUMN"}`.',
                place=table.name,
            )
        notes.append(f"No column names the task, so a person's rows are taken {size} at a time.")
        task = _place_in(_WHO) // size + 1
    rows = rows.with_columns(task.cast(pl.Int64).alias(_TASK))
    if not has_places:
        notes.append(
            "No column gives a profile's place, so it is taken from the order of the rows."
        )
        rows = rows.with_columns((_place_in(_WHO, _TASK) + 1).alias(_PROFILE))
    return rows, notes


def _check_tasks(rows: pl.DataFrame, table: Table, outcome: str) -> None:
    def refuse(where: pl.Expr, problem: str, fix: str) -> None:
        for index in rows.select(pl.arg_where(where)).to_series()[:1]:
            raise InputError(problem, fix, place=table.place(index))

    check = (
        'Check `id=`, and the columns of the task and the profile, as in `columns={"task": "T"}`.'
    )
    refuse(pl.col(_TASK) > MAX_TASKS, f"a person has over {MAX_TASKS} tasks.", check)
    refuse(pl.col(_PROFILE) > MAX_PROFILES, f"a task has over {MAX_PROFILES} profiles.", check)
    again = ~pl.struct(_WHO, _TASK, _PROFILE).is_first_distinct()
    refuse(again, "this person has this task and profile twice.", check)
    if _CHOSEN not in rows or (size := rows[_PROFILE].n_unique()) == 1:
        return
    chosen = pl.col(_CHOSEN)
    as_rating = f'To take each row by itself, import with `columns={{"rating": "{outcome}"}}`.'
    refuse(
        pl.len().over(_WHO, _TASK) < size,
        f"this task has fewer profiles than the {size} of others.",
        f"Add the rows that it lacks, or remove the task. {as_rating}",
    )
    refuse(
        ((chosen.sum() != 1) & (chosen.count() > 0)).over(_WHO, _TASK),
        "in a forced choice, one profile of a task is chosen, and here it is none or several.",
        f"{check} {as_rating}",
    )


def _varying(table: Table, columns: list[str], groups: pl.DataFrame) -> list[str]:
    """Those of the columns that have more than one value in some group."""
    if not (columns := [c for c in columns if not table.frame[c].dtype.is_nested()]):
        return []
    counts = pl.col(columns).drop_nulls().n_unique() > 1
    differs = table.frame[columns].hstack(groups).group_by(groups.columns).agg(counts)
    return [name for name in columns if differs[name].any()]


def _attributes(
    survey: Survey, table: Table, varying: list[str], rows: pl.DataFrame, item: Item | None
) -> dict[str, str]:
    """The column of each: as the instrument or `factors` has them, or all that differ in a task."""
    if item:
        return {name: str(_column_of(survey, table, name)) for name in item.attributes or ()}
    if not (found := [c for c in map(table.require, survey.factors) if c in varying]):
        within = rows.select(_WHO, *[_TASK] * (rows[_PROFILE].n_unique() > 1))
        found = [
            name
            for name in _varying(table, varying, within)
            if table.frame[name].n_unique() <= min(_MOST_LEVELS, table.frame.height - 1)
            if not re.fullmatch("|".join(_HEADS.values()), words(name).replace(" ", ""))
        ]
    if not found:
        problem = f"No column of {table.name} differs between the profiles of a task."
        raise InputError(problem, "Name the attributes with `factors=`.", place=table.name)
    return {name: name for name in found}


def _answers(rows: pl.DataFrame, ratings: pl.Series | None, people: int) -> pl.DataFrame:
    """A column for each task with the number chosen, or for each profile with its rating."""
    size, tasks = rows[_PROFILE].n_unique(), max(rows[_TASK].unique())
    if ratings is not None:
        slot = (pl.col(_TASK) - 1) * size + pl.col(_PROFILE)
        given = rows.with_columns(slot=slot, value=ratings)
    else:
        # Alone, a profile is taken with 1 and left with 2.
        value = pl.col(_PROFILE) if size > 1 else 2 - pl.col(_CHOSEN)
        given = rows.filter((pl.col(_CHOSEN) == 1) | (size == 1))
        given = given.with_columns(slot=pl.col(_TASK), value=value.cast(pl.Int64))
    everyone = pl.DataFrame({_WHO: range(people)}, {_WHO: rows[_WHO].dtype})
    return pl.DataFrame(
        everyone.join(given.filter(slot=slot), _WHO, "left", maintain_order="left")["value"].alias(
            f"answer {slot} of the conjoint"
        )
        for slot in range(1, tasks * (1 if ratings is None else size) + 1)
    )


def _profiles(
    table: Table, attributes: dict[str, str], rows: pl.DataFrame, people: int
) -> dict[tuple[int, int], list[Profile]]:
    levels = zip(*(texts_of(table, name).to_list() for name in attributes.values()), strict=True)
    found: dict[tuple[int, int], list[Profile]] = {}
    for (who, task, number), own in zip(
        rows.select(_WHO, _TASK, _PROFILE).iter_rows(), levels, strict=True
    ):
        if (task, number) not in found:
            found[task, number] = [{}] * people
        found[task, number][who] = {n: v for n, v in zip(attributes, own, strict=True) if v}
    return found
