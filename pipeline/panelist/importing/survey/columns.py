"""Which of a table's columns hold the items."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

import numpy as np

from panelist.errors import InputError, did_you_mean, listed
from panelist.files.tables.read import Table
from panelist.files.text import without_html, words
from panelist.importing.survey.exports import own_columns
from panelist.importing.survey.wording import check_wording
from panelist.questionnaire.instrument import Instrument

_ABOUT_PEOPLE = re.compile(
    r"\b(id|ids|row|index|case|subject|participant|respondent|persona|unnamed|column|source|"
    r"age|gender|sex|education|income|race|ethnicity|country|religion|married|urban|year|"
    r"alter|geschlecht|group|condition|cell|wave|repeat|model|variant|weight|consent|status|"
    r"date|time|timestamp|duration|progress|finished|latitude|longitude|zip|"
    r"total|sum|mean|score)\b"
)
_ASKS_ABOUT_PEOPLE = re.compile(r"\byour (age|gender|sex|income|year)\b|\bhow (old|many)\b")
_TIMER = re.compile(r"\b(click|page submit|rt|latency)\b|elapse|^(column|unnamed) \d+$")
_BEFORE_WORDING = re.compile(r"\[| [-–] |[:?]\s|^\w+[.)]\s|(?<=[.:?!…])-|-(?=[A-Z])")
# How a table tells two columns of one name apart.
TWICE = re.compile(r" \(column \d+\)$")
_GENERIC = ("", "q", "i", "v", "x", "item", "question")


def selected(table: Table, patterns: Sequence[str]) -> list[str]:
    """The columns that names, or patterns with * and ?, select, in the order given.

    A pattern for a scale also fits its timers and its total, which it is not meant to take. Columns
    that were sorted as text (1, 10, 11, 2) are put back in the order of their numbers.
    """
    found, own = [], own_columns(table)
    for pattern in patterns:
        shape = pattern.casefold().replace("[", "[[]")
        matches = [c for c in table.frame.columns if fnmatchcase(c.casefold(), shape)]
        items = [c for c in matches if not _beside_items(c) and c not in own]
        if items in (sorted(items), sorted(items, key=str.casefold)):
            items.sort(key=by_number)
        found += items or matches or [table.require(pattern)]
    return list(dict.fromkeys(found))


def by_number(name: str) -> str:
    """A key that sorts Q2 before Q10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def is_pattern(name: str, table: Table) -> bool:
    return name not in table.frame.columns and not set(name).isdisjoint("*?")


def _spaced(column: str) -> str:
    return words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))


def _is_timer(column: str) -> bool:
    return len(_spaced(column).split()) <= 7 and bool(_TIMER.search(_spaced(column)))


def _beside_items(column: str) -> bool:
    *start, last = _spaced(column).split() or [""]
    return _is_timer(column) or (len(start) < 4 and last in ("total", "sum", "mean", "score"))


def likely_items(table: Table, candidates: Sequence[str]) -> list[str]:
    """Of the columns that hold codes, those that are not ids, demographics, timers or totals."""
    if len(answers := [c for c in candidates if re.fullmatch(r"[Qq]\d+[Aa]", c)]) > 2:
        return answers
    spaced = {c: _spaced(c) for c in candidates}
    candidates = [c for c in candidates if not _is_timer(c)]
    stems = {c: numbered[0] for c in candidates if (numbered := _numbered(c))}
    sizes = Counter(stems.values())

    def about_people(column: str) -> bool:
        if column in stems and sizes[stems[column]] > 2:
            return False
        sentence = len(spaced[column].split()) > 3
        return bool((_ASKS_ABOUT_PEOPLE if sentence else _ABOUT_PEOPLE).search(spaced[column]))

    rest = [c for c in candidates if not about_people(c) and (c in stems or table.frame[c].count())]
    series = [c for c in rest if c in stems]
    if len(series) > 2 and 2 * len(series) >= len(rest):
        return series
    return _on_one_scale(table, rest)


def _on_one_scale(table: Table, columns: list[str]) -> list[str]:
    """Where most columns are ratings, one whose values mostly lie above them all is not."""
    numbers = {c: table.frame[c].drop_nulls().to_numpy() for c in columns}
    numbers = {c: x for c, x in numbers.items() if len(x) and x.dtype.kind in "iuf"}
    tops = [x.max() for x in numbers.values() if x.dtype.kind != "f" and x.max() <= 10]
    if 2 * len(tops) <= len(columns):
        return columns
    return [c for c in columns if c not in numbers or np.median(numbers[c]) <= 10]


def match(
    table: Table,
    instrument: Instrument,
    candidates: Sequence[str],
    declared: Mapping[str, str],
    *,
    chosen: Sequence[str],
) -> tuple[dict[str, str], list[str]]:
    """Each item's column, and notes. A declaration comes first, then the wording, then the id.

    Where the names or patterns `chosen` give as many columns as there are items, and their names
    say nothing, they are the items in order.
    """
    ids = {name.casefold(): name for name in instrument.ids}
    if odd := [name for name in declared if name.casefold() not in ids]:
        known = did_you_mean(odd[0], instrument.ids)
        raise InputError(f"The instrument {instrument.name} has no item '{odd[0]}'.", known)
    fixed = {ids[name.casefold()]: table.require(column) for name, column in declared.items()}
    free = [column for column in candidates if column not in fixed.values()]
    by_id = _by_id(instrument, free)
    by_text = _by_text(table, instrument, free, by_id, fixed)
    # Survey tools number questions their own way; one id that belies its wording discredits all.
    owners = {column: item for item, column in by_id.items()}
    if any(by_id.get(i, c) != c or owners.get(c, i) != i for i, c in by_text.items()):
        by_id = {}
    found = by_id | by_text | fixed

    def checked(columns: Mapping[str, str]) -> list[str]:
        unread = {i: c for i, c in columns.items() if i not in by_text and i not in fixed}
        others = [column for column in free if column not in columns.values()]
        confirmed = bool(chosen) and not others
        ambiguous = _among_questions(list(unread.values()), others)
        return check_wording(
            table,
            instrument,
            unread,
            others,
            n_worded=len(by_text),
            confirmed=confirmed,
            ambiguous=ambiguous,
        )

    if chosen and len(found) < len(ids) == len(candidates):
        in_order = dict(zip(instrument.ids, candidates, strict=True))
        named = [found[item] for item in instrument.ids if item in found]
        agree = all(in_order[item] == column for item, column in (by_text | fixed).items())
        if agree and named == [column for column in candidates if column in named]:
            _require_order(table, candidates, chosen)
            pairs = listed((f"{item} = {column}" for item, column in in_order.items()), 3)
            note = f"The columns are taken for the items in order: {pairs}."
            return in_order, [note, *checked(in_order)]
    if twice := [column for column, count in Counter(found.values()).items() if count > 1]:
        raise InputError(
            f"the column '{twice[0]}' fits two items.",
            'Give each its own with `columns={"ITEM": "COLUMN"}`.',
            place=table.name,
        )
    unsure = not (chosen or by_text or fixed) and len(found) == len(ids)
    notes = _longer_form(table, instrument, found, free) if unsure else []
    return found, notes + checked(found)


def _among_questions(columns: Sequence[str], others: Sequence[str]) -> bool:
    """Whether names such as Q1 only number a survey's questions, of which `others` are more."""
    stems = {n[0] for column in columns if (n := _numbered(column))} & set(_GENERIC)
    return any(re.match(rf"{stem}\d+( |$)", _key(other)) for stem in stems for other in others)


def _require_order(table: Table, columns: Sequence[str], chosen: Sequence[str]) -> None:
    """An order that belies the columns' own numbers counts only where the user has typed it."""
    if not any(is_pattern(name, table) for name in chosen) and [*columns] != sorted(columns):
        return
    for before, after in pairwise(columns):
        one, two = _numbered(before), _numbered(after)
        if one and two and one[0] == two[0] and one[1] > two[1]:
            raise InputError(
                f"'{before}' stands before '{after}', so the order of the columns and their "
                "numbers disagree on which item is which.",
                "List the columns in the order of the items with `items=`.",
                place=table.name,
            )


def _key(name: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"(?<!\d) | (?!\d)", "", words(name)))


def _numbered(name: str) -> tuple[str, int] | None:
    """A name's stem and number: ("q", 7) for Q07 and for OpenPsychometrics' Q7A."""
    found = re.fullmatch(r"(q)(\d{1,6})a|(.*?) ?(\d{1,6})", _key(name))
    return (found[1] or found[3], int(found[2] or found[4])) if found else None


def _by_id(instrument: Instrument, columns: Sequence[str]) -> dict[str, str]:
    """The best of: the ids as they are, or their numbers after any one stem that can mean them."""
    keys = Counter(map(_key, columns))
    named = {_key(c): c for c in columns if keys[_key(c)] == 1}
    exact = {i: named[_key(i)] for i in instrument.ids if _key(i) in named}
    exact |= {i: i for i in set(instrument.ids) & set(columns)}
    numbers = {n[1]: item for item in instrument.ids if (n := _numbered(item))}
    stems = {n[0] for item in instrument.ids if (n := _numbered(item))}
    if len(numbers) < len(instrument.ids) or len(stems) > 1:
        return exact
    families: dict[str, dict[str, str]] = defaultdict(dict)
    own = re.split(r"[\d ]", words(instrument.name))[0]
    for column in named.values():
        if (n := _numbered(column)) and n[1] in numbers:
            ours = bool(own) and re.fullmatch(rf"{re.escape(own)}\d*(s?q|item)?", n[0])
            if ours or n[0] in stems or (n[0] in _GENERIC and stems <= set(_GENERIC)):
                families[n[0]][numbers[n[1]]] = column
    ranked = sorted(families.values(), key=len, reverse=True)
    if len(ranked) > 1 and len(ranked[0]) == len(ranked[1]):
        return exact
    return max([exact, *ranked], key=len)


def _by_text(
    table: Table,
    instrument: Instrument,
    columns: Sequence[str],
    by_id: Mapping[str, str],
    fixed: Mapping[str, str],
) -> dict[str, str]:
    """Items whose wording is a header, or its end: `Stem [item]`, `Stem - item`, `7. item`."""
    endings: dict[str, dict[str, None]] = defaultdict(dict)
    for column in columns:
        for text in map(without_html, (column, table.questions.get(column, ""))):
            text = TWICE.sub("", text)
            starts = [0, *(found.end() for found in _BEFORE_WORDING.finditer(text))]
            for start in starts[:1] + starts[1:][-20:]:
                endings[words(text[start:])][column] = None
    found = {}
    for item in instrument.items:
        fits = list(endings.get(words(item.text), ())) if words(item.text) else []
        if item.id in fixed or not fits:
            continue
        if len(fits) > 1 and by_id.get(item.id) not in fits:
            raise InputError(
                f"the columns {listed(fits, 4)} all have the wording of {item.id}.",
                f'Choose with `items=`, or with `columns={{"{item.id}": "COLUMN"}}`.',
                place=table.name,
            )
        found[item.id] = by_id[item.id] if len(fits) > 1 else fits[0]
    return found


def _longer_form(
    table: Table, instrument: Instrument, found: Mapping[str, str], columns: Sequence[str]
) -> list[str]:
    """Q1 to Q21 of a 42-item file are not the 21-item form, though every id fits."""
    stems = {n[0] for column in found.values() if (n := _numbered(column))}
    others = [c for c in columns if c not in found.values()]
    more = [c for c in others if (n := _numbered(c)) and n[0] in stems]
    if not more or len(stems) > 1:
        return []
    problem = f"the columns {listed(more, 3)} are numbered like items, but {instrument.name} has"
    if instrument.citation and 2 * len(more) >= len(found):
        raise InputError(
            f"{problem} only {len(found)}.",
            "If this is a longer form, name that instrument. Otherwise list the item columns with "
            "`items=`.",
            place=table.name,
        )
    return [f"In {table.name}, {problem} no such items."]
