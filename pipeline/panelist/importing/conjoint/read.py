"""A conjoint's table as responses, whose answers carry their profiles."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from panelist.dataset.schema import PROFILES_SHOWN
from panelist.errors import InputError, did_you_mean, listed
from panelist.files.tables.read import Table
from panelist.files.text import normalise
from panelist.importing.conjoint.long import PROFILE, TASK, is_long, read_long
from panelist.importing.conjoint.tasks import CHOSEN, RATING, ShownTasks
from panelist.importing.conjoint.wide import profile_fields, read_wide
from panelist.importing.survey.coding.values import ValueCoder, without_scale
from panelist.importing.survey.summary_rows import without_summaries
from panelist.importing.survey.survey import Responses, Survey
from panelist.questionnaire.conjoint import ConjointQuestion, profile_count
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.item import Item
from panelist.questionnaire.types.conjoint import as_stored

_IMPLIED = "conjoint"
_MOST_POINTS = 101
# An answer such as "Candidate 2" or "Plan B".
_NUMBERED = re.compile(r"(\D*[\s#])?([1-9]\d?|[A-T])")


def holds_conjoint(survey: Survey, table: Table, instrument: Instrument | None) -> bool:
    if instrument:
        return bool(instrument.conjoints)
    if {CHOSEN, RATING, TASK, PROFILE} & set(map(str.casefold, survey.columns)):
        return True
    return not survey.items and bool(profile_fields(table) or is_long(survey, table))


def read_conjoint(
    survey: Survey, table: Table, instrument: Instrument | None, name: str, human: bool
) -> Responses:
    """Without an instrument, one called `name` is made of the attributes and levels found."""
    if table.frame.is_empty():
        raise InputError(f"{table.name} has no rows of answers.", place=table.name)
    table, conjoints = without_summaries(table), instrument.conjoints if instrument else ()
    if is_wide := bool(profile_fields(table)):
        table, found = read_wide(survey, table, conjoints)
    else:
        table, one = read_long(survey, table, conjoints)
        found, survey = [one], replace(survey, id=survey.id or table.find("caseid", "case id"))
    if survey.shift and any(tasks.rated for tasks in found):
        raise InputError(
            "`shift=` does not apply to a conjoint's ratings.",
            "Recode their columns, or give the item's `options` the table's codes.",
        )
    if instrument is None:
        instrument = Instrument(name=name, items=[_implied(survey, table, found[0])])
        found = [replace(found[0], item=instrument.conjoints[0])]
    ids = set(map(str.casefold, instrument.ids))
    own = {CHOSEN, RATING, TASK, PROFILE}.union(
        text.casefold() for c in instrument.conjoints for text in (c.id, *(c.attributes or ()))
    )
    columns = {k: c for k, c in survey.columns.items() if k.casefold() not in own - ids}
    shown: dict[str, pl.Series] = {}
    for tasks in found:
        questions = [
            one
            for one in instrument.items
            if isinstance(one, ConjointQuestion) and one.conjoint == tasks.item
        ]
        _check_size(tasks, questions, table)
        columns |= dict(zip((one.id for one in questions), tasks.answers, strict=False))
        shown |= dict(_stored(tasks, questions, table))
    table = _with_absent(table, instrument, columns, survey, is_wide)
    chosen = [one.id for one in instrument.items if one.id in shown and one.fixed]
    table = _with_numbers(table, [table.find(columns.get(n, n)) for n in chosen], survey)
    factors = [column for column in survey.factors if table.find(column)]
    responses = replace(survey, columns=columns, factors=factors).read(
        instrument, table, human=human
    )
    others = {
        item: rows.with_columns(shown.get(item, pl.lit(None, pl.String)).alias(PROFILES_SHOWN))
        for item, rows in responses.others.items()
    }
    # Qualtrics draws the profiles also for those whom its flow then leads past them.
    was_shown = pl.when(pl.col("status") != "not_shown").then(PROFILES_SHOWN)
    return replace(
        responses, others={k: rows.with_columns(was_shown) for k, rows in others.items()}
    )


def _spelling(level: str) -> str | float:
    """What two ways to write a level share. A spreadsheet saves 1.50 as 1.5."""
    with suppress(ValueError):
        if np.isfinite(number := float(level)):
            return number
    return normalise(level)


def _implied(survey: Survey, table: Table, tasks: ShownTasks) -> dict[str, Any]:
    names: dict[str, str] = {}
    levels: dict[str, dict[str | float, str]] = {}
    for name, level in tasks.levels():
        own = levels.setdefault(names.setdefault(normalise(name), name), {})
        own.setdefault(_spelling(level), level)
    item = {
        "id": _IMPLIED,
        "type": "conjoint",
        "attributes": {
            name: [own[key] for key in sorted(own, key=lambda key: (isinstance(key, str), key))]
            for name, own in levels.items()
        },
        "profiles": tasks.size,
        "tasks": -(-len(tasks.answers) // (tasks.size if tasks.rated else 1)),
    }
    if not tasks.rated:
        return item

    def place(column: str, index: int) -> str:
        return f"{table.place(index)}, {column}"

    coder = ValueCoder(survey.labels, survey.missing, place)
    coded = [coder.read(table.frame[c], table.labels.get(c, {}), {}, {}) for c in tasks.answers]
    values = np.unique(without_scale(coded, None, place))
    values = values[~np.isnan(values)]
    if len(values) < 2 or (values != values.round()).any() or np.ptp(values) >= _MOST_POINTS:
        raise InputError(
            f"The ratings in {table.name} are not the whole numbers of one scale.",
            "`analyze effects` reads continuous values straight from a long table.",
            place=table.name,
        )
    points = range(int(values[0]), int(values[-1]) + 1)
    return item | {"rated": True, "options": dict.fromkeys(points, "")}


def _check_size(tasks: ShownTasks, questions: list[ConjointQuestion], table: Table) -> None:
    conjoint, fix = questions[0].conjoint, "or import without `instrument=`."
    if tasks.size != profile_count(conjoint):
        raise InputError(
            f"A task has {tasks.size} profiles in {table.name}, and {profile_count(conjoint)} in "
            f"{conjoint.id}.",
            f"Set its `profiles`, {fix}",
        )
    if len(tasks.answers) > len(questions):
        raise InputError(
            f"{table.name} has {len(tasks.answers)} answers a person, and {conjoint.id} asks for "
            f"{len(questions)}.",
            f"Raise its `tasks`, {fix}",
        )
    last = max(task for task, _ in tasks.profiles)
    if tasks.answers and questions[len(tasks.answers) - 1].task > last:
        raise InputError(
            f"{table.name} has the profiles of {last} tasks, and the answers to more.",
            "Name one column for each task, or for each rated profile.",
        )


def _stored(
    tasks: ShownTasks, questions: list[ConjointQuestion], table: Table
) -> Iterator[tuple[str, pl.Series]]:
    """Each question's `profiles_shown`, spelt as the instrument spells it."""
    conjoint = questions[0].conjoint
    meant = {pair: _meant(conjoint, *pair, table) for pair in tasks.levels()}
    for one in questions:
        if all((one.task, number) in tasks.profiles for number in one.numbers):
            people = zip(*(tasks.profiles[one.task, n] for n in one.numbers), strict=True)
            spelt = ([dict(map(meant.__getitem__, p.items())) for p in own] for own in people)
            texts = [as_stored(own, ordered=tasks.ordered) if any(own) else None for own in spelt]
            yield one.id, pl.Series(texts, dtype=pl.String)


def _meant(conjoint: Item, name: str, level: str, table: Table) -> tuple[str, str]:
    attributes = conjoint.attributes or {}
    own = next((known for known in attributes if normalise(known) == normalise(name)), None)
    levels = attributes[own] if own else {}
    same = [level] if level in levels else [v for v in levels if _spelling(v) == _spelling(level)]
    if own and same:
        return own, same[0]
    raise InputError(
        f"{table.name} has {name} = '{level}', which {conjoint.id} lacks.",
        f"{did_you_mean(level, levels) if own else did_you_mean(name, attributes)} Spell both "
        "alike, or import without `instrument=`.",
        place=table.name,
    )


def _with_absent(
    table: Table, instrument: Instrument, columns: dict[str, str], survey: Survey, is_wide: bool
) -> Table:
    """A long table seldom has the other items. Tasks are never matched by their one wording."""
    declared = set(map(str.casefold, columns))
    absent = [i for i in instrument.answered if i.id.casefold() not in declared]
    absent = [item for item in absent if not table.find(item.id)]
    if is_wide:
        questions = [item for item in absent if isinstance(item, ConjointQuestion)]
        if survey.items:
            return table
        for one in questions:
            if one.task == 1:
                raise InputError(
                    f"Which columns of {table.name} hold the answers to {one.conjoint.id}?",
                    "List them in the order of the tasks, as in "
                    f'`columns={{"{one.conjoint.id}": "Q1,Q2,Q3"}}`.',
                    place=table.name,
                )
        absent = list(questions)
    if not absent:
        return table
    ids = [item.id for item in absent]
    frame = table.frame.with_columns(pl.lit(None, pl.String).alias(name) for name in ids)
    note = f"{table.name} has nothing for {listed(ids, 20)}, so those answers are missing."
    return replace(table, frame=frame, notes=(*table.notes, note))


def _with_numbers(table: Table, columns: list[str | None], survey: Survey) -> Table:
    """Choices such as "Candidate 2" and "Plan B", as the number of the profile."""
    frame, declared = table.frame, {*survey.labels, *map(str, survey.missing)}
    for name in filter(None, columns):
        if frame[name].dtype == pl.String:
            found = {text: _NUMBERED.fullmatch(text) for text in frame[name].drop_nulls().unique()}
            numbers = {
                text: match[2] if match[2].isdigit() else str(ord(match[2]) - ord("A") + 1)
                for text, match in found.items()
                if match and text not in declared
            }
            frame = frame.with_columns(frame[name].replace(numbers))
    return replace(
        table, frame=frame, text={k: v for k, v in table.text.items() if k not in columns}
    )
