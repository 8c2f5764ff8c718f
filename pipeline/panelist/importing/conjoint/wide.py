"""The wide layout of the Conjoint Survey Design Tool for Qualtrics (Strezhnev et al., 2014).

`F-2-3` names the attribute in row 3 of task 2, and `F-2-1-3` is profile 1's level of it.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from panelist.errors import InputError, listed
from panelist.files.tables.columns import find_column
from panelist.files.tables.read import Table
from panelist.files.text import normalise, without_html
from panelist.importing.conjoint.tasks import CHOSEN, RATING, ShownTasks, texts_of
from panelist.importing.survey.columns import selected
from panelist.importing.survey.survey import Survey
from panelist.questionnaire.item import Item
from panelist.questionnaire.types.conjoint import Profile

# R and SPSS turn the hyphens into other marks. A second conjoint has another letter.
_HEADER = re.compile(r"([A-Za-z])[-._](\d{1,3})[-._](\d{1,3})(?:[-._](\d{1,3}))?")
Fields = dict[tuple[int, ...], str]


def profile_fields(table: Table) -> dict[str, Fields]:
    """By letter, the columns at (task, row) and at (task, profile, row)."""
    found: dict[str, Fields] = defaultdict(dict)
    for name in table.frame.columns:
        if match := _HEADER.fullmatch(name):
            found[match[1].upper()][tuple(int(n) for n in match.groups()[1:] if n)] = name
    return {letter: own for letter, own in found.items() if {(1, 1), (1, 1, 1)} <= own.keys()}


def read_wide(
    survey: Survey, table: Table, conjoints: Sequence[Item]
) -> tuple[Table, list[ShownTasks]]:
    """The table without the profiles' columns, and each conjoint in it."""
    fields = profile_fields(table)
    profiles = {letter: _profiles(table, own) for letter, own in fields.items()}
    found, notes = [], []
    items: Sequence[Item | None] = conjoints or (None,)
    for item in items:
        letter = _letter(table, profiles, item)
        declared = {name.casefold(): text for name, text in survey.columns.items()}
        rated = item.rated if item else RATING in declared
        named = (item and declared.get(item.id.casefold())) or declared.get(
            RATING if rated else CHOSEN, ""
        )
        answers = selected(table, [name.strip() for name in named.split(",")]) if named else []
        if not (item or answers):
            raise InputError(
                f"{table.name} has a conjoint's profiles. Which columns hold the answers?",
                'List them in the order of the tasks, as in `columns={"chosen": "Q1,Q2,Q3"}`, or '
                "under rating if each profile was rated. To import other items, name them with "
                "`items=`.",
                place=table.name,
            )
        found.append(ShownTasks(item, profiles.pop(letter), answers, rated, ordered=True))
    if profiles:
        notes.append(f"The profiles whose columns begin with {listed(profiles)} are left out.")
    frame = table.frame.drop(name for own in fields.values() for name in own.values())
    return replace(table, frame=frame, notes=(*table.notes, *notes)), found


def _profiles(table: Table, fields: Fields) -> dict[tuple[int, int], list[Profile]]:
    texts = {}
    for place, column in fields.items():
        cells = texts_of(table, column)
        plain = {text: " ".join(without_html(text).split()) for text in cells.drop_nulls().unique()}
        texts[place] = [plain.get(text) for text in cells]
    found: dict[tuple[int, int], list[Profile]] = {}
    for task, number, row in sorted(place for place in fields if len(place) == 3):
        column = fields[task, number, row]
        names = texts.get((task, row), [None] * table.frame.height)
        own = found.setdefault((task, number), [{} for _ in names])
        for index, (name, level) in enumerate(zip(names, texts[task, number, row], strict=True)):
            if level and (not name or name in own[index]):
                cause = f"'{name}' has a level already" if name else "its attribute is not named"
                raise InputError(
                    f"'{column}' has the level '{level}', but {cause}.",
                    f"Check the column {column[0]}-{task}-{row}.",
                    place=table.place(index),
                )
            if name and level:
                own[index][name] = level
    return found


def _letter(
    table: Table, profiles: dict[str, dict[tuple[int, int], list[Profile]]], item: Item | None
) -> str:
    """The first set of columns that has the item's attributes."""
    seen: dict[str, None] = {}
    for letter in sorted(profiles, key=lambda letter: letter != "F"):
        names = dict.fromkeys(name for profile in profiles[letter][1, 1] for name in profile)
        if not item or all(find_column(names, n, key=normalise) for n in item.attributes or ()):
            return letter
        seen |= names
    assert item
    raise InputError(
        f"{item.id} has the attributes {listed(item.attributes or ())}, and {table.name} has "
        f"{listed(seen) or 'no more'}.",
        "Give the instrument's the same names, or import without `instrument=`.",
        place=table.name,
    )
