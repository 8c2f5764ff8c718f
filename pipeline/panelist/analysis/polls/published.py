"""A poll's published results, read as pollsters print them."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from panelist.analysis.polls.layouts import EVERYONE, by_option
from panelist.analysis.polls.shares import ItemShares, PersonaShares
from panelist.analysis.samples.columns import mentioned, spelling
from panelist.dataset.schema import RESPONDENT
from panelist.errors import InputError, did_you_mean, listed
from panelist.files.tables.figures import (
    decimal_marks,
    printed_count,
    printed_share,
    proportions,
    rounding,
)
from panelist.files.tables.read import TableSource, as_table
from panelist.files.text import cell_text, normalise, words
from panelist.questionnaire.no_answer import by_code, off_scale
from panelist.stats.arrays import Floats

_SUM = re.compile(r"(net|subtotal|sub total|totals?|sum|top \w+ box|bottom \w+ box)\b|.*\bnet$")
_SUM_OF = re.compile(r".*\((net|(sub-?)?total)\)")
_BASE = re.compile(r"((un)?weighted )?(n|base|sample size|respondents)( (un)?weighted)?( n)?")
_NO_ANSWER = re.compile(r"(ref|refused|skipped)\b.*")
_REFUSED = re.compile(r"(ref|declin|skip|no answer|no response|prefer not|missing)")
_REMARK = re.compile(r"margin of (sampling )?error|moe\b|(design effect|deff|mean|median)$")
_NUMBERED = re.compile(r"(\S+?)(?:[.:)]|(?<=\d))\s+(.+)", re.DOTALL)
# Pollsters leave out those who gave no answer, who are rarely more than this.
_MOST_UNLISTED = 0.15


@dataclass(frozen=True)
class Published:
    """One question's `shares` of its `codes`, which sum to 1 unless it is a multi.

    `n` is the poll's size, where the file tells it. `left_out` is the share of its respondents who
    gave an answer that the personas could not, such as "Refused". `survey` names the poll.
    """

    codes: tuple[int, ...]
    shares: Floats
    n: float | None
    left_out: float
    survey: str | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class PublishedResults:
    """`items` are the results for everyone, by id, and `subgroups` those for parts of the poll."""

    items: dict[str, Published]
    subgroups: dict[frozenset[tuple[str, str]], dict[str, Published]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def of(self, subgroup: Mapping[str, Any]) -> dict[str, Published]:
        """The results for those with these attributes."""
        key = frozenset((name, spelling(level)) for name, level in subgroup.items())
        return self.subgroups.get(key, {}) if subgroup else self.items

    def beside(
        self, group: PersonaShares, where: str | None
    ) -> tuple[dict[str, Published], list[str]]:
        """The results of the group's kind of people, who were asked in the same way, and notes."""
        marked = sorted({name for key in self.subgroups for name, _ in key})
        own, notes = group.personas, list(self.notes)
        alike = {n: own[n][0] for n in marked if n in own and own[n].n_unique() == 1}
        tested = mentioned(where, [c for c in own.columns if c not in (*RESPONDENT, *group.group)])
        who = {k: v for k, v in group.group.items() if k not in group.conditions}
        who |= {name: alike[name] for name in tested if name in alike}
        how = {name: alike[name] for name in group.conditions if name in alike}
        # A split ballot's other questions have one result for all its forms.
        poll = self.of(who) | self.of(who | how) or self.of(who | alike)
        if not poll and who:
            notes.append(
                "Subgroups are set beside published results only where those have a column for "
                f"{listed(who)}, with that level."
            )
        elif not poll:
            notes.append(
                f"The published results are for levels of {listed(marked)}, and none is for "
                "everyone. To set the personas beside them, use `by=`."
            )
        elif untested := [name for name in tested if name not in alike]:
            notes.append(
                f"`where=` tests {listed(untested)} among the personas, but not in the poll."
            )
        return poll, notes


class _Row(NamedTuple):
    place: str
    code: str
    label: str
    cells: dict[str, Any]


def read_published(
    source: TableSource, items: Mapping[str, ItemShares], personas: pl.DataFrame
) -> PublishedResults:
    """A table with `item`, `code`, and `share` or `count`, matched to the personas' `items`.

    A question is found by its id or wording, and an option by its code or label. A column that
    is an attribute of the `personas` marks the rows of a subgroup.
    """
    table = as_table(source, "the published results")
    table, found, parts = by_option(table, personas.drop(*RESPONDENT, strict=False))
    item_of = _item_finder(items)
    rows: dict[tuple[frozenset[tuple[str, str]], str], list[_Row]] = {}
    unknown: dict[str, None] = {}
    # A question may be named once, over its options.
    frame = table.frame.with_columns(pl.col(found["item"]).forward_fill())
    for index, row in enumerate(frame.iter_rows(named=True)):
        cells = {role: row[name] for role, name in found.items()}
        written = cell_text(cells["item"])
        if (item := item_of(written)) is None:
            is_note = all(cells.get(role) is None for role in ("share", "count"))
            unknown |= {} if is_note or _SUM.match(words(written)) else {written: None}
            continue
        levels = ((name, spelling(row[own])) for name, own in parts.items())
        subgroup = frozenset(pair for pair in levels if pair[1] not in EVERYONE)
        code, label = cell_text(cells.get("code")), cell_text(cells.get("label"))
        rows.setdefault((subgroup, item), []).append(_Row(table.place(index), code, label, cells))
    if not rows:
        first = next(iter(unknown), "")
        raise InputError(
            f"{table.name} has results for none of the items ({listed(unknown) or 'no rows'}).",
            did_you_mean(first, items),
            place=table.name,
        )
    for key, own in rows.items():
        own = _as_codes_or_labels(key[1], items[key[1]], own)
        rows[key] = own if items[key[1]].is_multi else _as_counts(own)
    in_percent = _in_percent([row for own in rows.values() for row in own])
    results: dict[frozenset[tuple[str, str]], dict[str, Published]] = {}
    for (subgroup, item), its_rows in rows.items():
        if published := _question(item, items[item], its_rows, in_percent):
            results.setdefault(subgroup, {})[item] = published
    if not results:
        raise InputError(f"{table.name} has no shares or counts for the items.", place=table.name)
    note = f"The personas have no item for the published {listed(unknown, 6)}."
    notes = (*table.notes, *([note] if unknown else []))
    return PublishedResults(results.pop(frozenset(), {}), results, notes)


def _item_finder(items: Mapping[str, ItemShares]) -> Callable[[str], str | None]:
    """Finds an item by its id or its wording, which may follow the pollster's number for it."""
    texts = Counter(words(own.text) for own in items.values())
    worded = {words(own.text): name for name, own in items.items() if own.text}
    worded = {text: name for text, name in worded.items() if texts[text] == 1}
    exact = {normalise(name): name for name in items}

    def find(written: str) -> str | None:
        if found := exact.get(normalise(written)) or worded.get(words(written)):
            return found
        if not (numbered := _NUMBERED.fullmatch(written)):
            return None
        own, text = exact.get(normalise(numbered[1])), words(numbered[2])
        # The same number with other wording may be another question.
        return own if own and words(items[own].text) in ("", text) else worded.get(text)

    return find


def _as_codes_or_labels(name: str, item: ItemShares, rows: list[_Row]) -> list[_Row]:
    """Where one column names the options, a number in it may be a code or a label."""
    if any(row.code and row.label for row in rows):
        return rows
    labels = {normalise(label): code for code, label in item.options.items() if label}
    written = {normalise(row.code or row.label) for row in rows}
    numbers = {text for text in written if re.fullmatch(r"-?\d+", text)}
    numbers = {text for text in numbers if text in labels or int(text) in item.options}
    are_labels = numbers <= labels.keys() and any(labels[text] != int(text) for text in numbers)
    could_be_codes = all(int(text) in item.options for text in numbers)
    if are_labels and could_be_codes and not (written - numbers) & labels.keys():
        if any(row.code for row in rows):
            raise InputError(
                f"{listed(sorted(numbers))} could be the codes or the labels of {name}.",
                "Give each option a row, with its label in a column `label`.",
                place=rows[0].place,
            )
        return rows
    if are_labels:
        return [row._replace(code="", label=row.code or row.label) for row in rows]
    return [row._replace(code=row.label, label="") if row.label in numbers else row for row in rows]


def _as_counts(rows: list[_Row]) -> list[_Row]:
    """Figures that sum to the poll's size, as a column `n` or a total gives it, are counts."""
    totals = [row for row in rows if _is_base(row) or words(row.label or row.code) == "total"]
    options = [row for row in rows if row not in totals and not _is_sum(row.label or row.code)]
    sizes = [*(row.cells.get("share") for row in totals), rows[0].cells.get("n")]
    if any(row.cells.get("count") is not None for row in rows):
        return rows
    try:
        total = sum(printed_count(row.cells.get("share"), row.place) or 0 for row in options)
        if total <= 110 or total not in [printed_count(size, "") for size in sizes]:
            return rows
    except InputError:
        return rows
    return [
        r._replace(cells=r.cells | {"share": None, "count": r.cells.get("share")}) for r in rows
    ]


def _is_sum(text: str) -> bool:
    return bool(_SUM.match(words(text)) or _SUM_OF.fullmatch(normalise(text)))


def _in_percent(rows: Sequence[_Row]) -> bool:
    """Whether bare shares are percentages, which a multi's own figures cannot tell."""
    shares = (row.cells.get("share") for row in rows if not _is_base(row) and not _is_remark(row))
    bare = (cell_text(share).replace(",", ".") for share in shares)
    return any(re.fullmatch(r"\d+(\.\d+)?", text) and float(text) > 1 for text in bare)


def _is_remark(row: _Row) -> bool:
    return bool(_REMARK.match(words(row.label or row.code)))


def _is_base(row: _Row) -> bool:
    return bool(_BASE.fullmatch(words(row.label or row.code)))


def _option(row: _Row, item: ItemShares) -> int | None:
    """The code of the option that a row names, where the item has it."""
    labels = {normalise(label): code for code, label in item.options.items() if label}
    spelt = [words(label) for label in labels]
    loose = {
        text: c for text, c in zip(spelt, labels.values(), strict=True) if spelt.count(text) == 1
    }

    def by_label(text: str) -> int | None:
        bare = _unmarked(text)
        return labels.get(normalise(text), loose.get(words(bare)) if words(bare) else None)

    if not re.fullmatch(r"-?\d+", row.code):
        return next((c for c in map(by_label, (row.label, row.code)) if c is not None), None)
    code, named = int(row.code), by_label(row.label)
    if named is not None and named != code and code in item.options:
        raise InputError(
            f"'{row.label}' has the code {code} here, and {named} in the instrument.",
            "Correct the code, or remove the column of codes.",
            place=row.place,
        )
    if named is not None:
        return named
    # A poll's "Refused" may have the code of an option that only the personas had.
    is_other = row.label and _is_no_answer(row.label) and item.options.get(code)
    if code in item.options and not (is_other and not _is_no_answer(item.options[code])):
        return code
    return None if row.label else by_label(row.code)


def _is_no_answer(label: str) -> bool:
    return off_scale([_unmarked(label)])[0] or bool(_NO_ANSWER.fullmatch(words(label)))


def _unmarked(label: str) -> str:
    """A label without the mark of an answer that was volunteered."""
    return re.sub(r"(?i)[(\[]vol\w*\.?[)\]]", "", label).strip()


def _question(name: str, item: ItemShares, rows: list[_Row], in_percent: bool) -> Published | None:
    is_count = all(row.cells.get("share") is None for row in rows)
    codes, notes = [*item.options], []
    is_open = not any(item.options.values())
    matched: list[tuple[int | None, _Row]] = []
    bases: list[tuple[bool, float | None]] = []
    for row in rows:
        text, cell = row.label or row.code, row.cells.get("count" if is_count else "share")
        code = _option(row, item)
        number = int(row.code) if re.fullmatch(r"-?\d+", row.code) else None
        if code is not None:
            matched.append((code, row))
        elif _is_base(row):
            size = next((c for c in map(row.cells.get, ("count", "n")) if c is not None), cell)
            bases.append((words(text).startswith("weighted"), printed_count(size, row.place)))
        elif _is_sum(text) or _is_remark(row) or (not text and cell is None):
            continue
        elif _is_no_answer(text) or (not row.label and number in by_code([*codes, number or 0])):
            matched.append((None, row))
        elif is_open and number is not None:
            # Without an instrument, an option that no persona chose is known from the poll alone.
            codes = sorted({*codes, number})
            matched.append((number, row))
        # A wide table has a dash under the options of its other questions.
        elif words(cell_text(cell)) or cell_text(cell) in ("", "*"):
            known = [label or str(code) for code, label in item.options.items()]
            raise InputError(
                f"{name} has no option '{text}'.",
                f"{did_you_mean(text, known)} Begin a row that sums others with NET.",
                place=row.place,
            )
    matched = _with_no_answers(matched, item)
    if all(row.cells.get("count" if is_count else "share") is None for _, row in matched):
        return None
    values, place = _values([row for _, row in matched], is_count, item, in_percent), rows[0].place
    shares, seen = np.zeros(len(codes)), set[object]()
    for (code, row), value in zip(matched, values, strict=True):
        key = words(row.label or row.code) if code is None or code in item.no_answer else code
        if key in seen:
            raise InputError(
                f"{name} has two rows for '{row.label or row.code}'.",
                "Keep one poll's results for everyone, or add a column that names the subgroup.",
                place=row.place,
            )
        seen.add(key)
        if code is not None:
            shares[codes.index(code)] += value
    total, n = float(values.sum()), _size(rows, [row for _, row in matched], bases, item.is_multi)
    if n and n < 100 and n % 1:
        problem = f"the poll's size for {name} reads as {n:g}."
        raise InputError(problem, "Write it without a mark for thousands.", place=place)
    absent = [item.options.get(c) or c for c in codes if c not in {code for code, _ in matched}]
    survey = next(filter(None, (cell_text(row.cells.get("survey")) for row in rows)), None)
    if item.is_multi:
        if is_count and not n:
            problem = f"{name} is a multi, so its counts do not tell how many were asked."
            raise InputError(problem, "Add a column `n`, or give shares.", place=place)
        shares = shares / n if is_count and n else shares
        if shares.max() > 1:
            raise InputError(f"{name} has a share over 100%.", place=place)
        shares[[code not in {c for c, _ in matched} for code in codes]] = np.nan
        return Published((*codes,), shares, n, 0.0, survey, ())
    whole = total if is_count else _whole(name, total, len(matched), absent, place)
    if not shares.any():
        raise InputError(f"nobody chose any of the options of {name}.", place=place)
    if absent:
        notes.append(f"The poll has no row for {listed(absent)} of {name}, which counts as 0.")
    if (left_out := float(1 - shares.sum() / whole)) > 1e-9:
        notes.append(
            f"{left_out:.1%} of the poll answered {name} in a way that the personas could not, "
            "such as by refusing. Its shares are among the others."
        )
    n = n and n * (1 - left_out)
    return Published((*codes,), shares / shares.sum(), n, max(left_out, 0), survey, (*notes,))


def _with_no_answers(
    matched: list[tuple[int | None, _Row]], item: ItemShares
) -> list[tuple[int | None, _Row]]:
    """A poll's "Don't know" is the item's one "Not sure", and its refusal the item's refusal."""

    def is_refusal(label: str) -> bool:
        return bool(_REFUSED.match(words(label)))

    taken = {code for code, _ in matched}
    free = [code for code in item.no_answer if code not in taken]
    found = []
    for code, row in matched:
        alike = [
            c for c in free if is_refusal(item.options[c]) == is_refusal(row.label or row.code)
        ]
        found.append((alike[0] if code is None and len(alike) == 1 else code, row))
    return found


def _values(rows: list[_Row], is_count: bool, item: ItemShares, in_percent: bool) -> Floats:
    marks = decimal_marks(row.cells.get("count") for row in rows)
    read = partial(printed_count, decimal=marks) if is_count else printed_share
    cells = [read(row.cells.get("count" if is_count else "share"), row.place) for row in rows]
    if empty := [row for row, cell in zip(rows, cells, strict=True) if cell is None]:
        problem = f"'{empty[0].label or empty[0].code}' has no figure."
        raise InputError(problem, "Write 0 where nobody chose it.", place=empty[0].place)
    figures: Any = cells
    return np.array(
        figures if is_count else proportions(figures, in_percent if item.is_multi else None)
    )


def _size(
    rows: list[_Row], options: list[_Row], bases: list[tuple[bool, float | None]], is_multi: bool
) -> float | None:
    """How many the poll asked: by a row that says so, a column, or the sum of the counts."""
    if stated := [size for _, size in sorted(bases, key=lambda base: base[0]) if size]:
        return stated[0]
    sizes = [
        n for row in options if (n := printed_count(row.cells.get("n"), row.place)) is not None
    ]
    sizes = sizes or [n for row in rows if (n := printed_count(row.cells.get("n"), row.place))]
    if len(set(sizes)) == 1:
        return sizes[0] or None
    marks = decimal_marks(row.cells.get("count") for row in options)
    counts = (printed_count(row.cells.get("count"), row.place, marks) or 0 for row in options)
    return None if is_multi else sum(sizes or counts) or None


def _whole(name: str, total: float, rows: int, absent: list[Any], place: str) -> float:
    """What the shares of all the poll's respondents sum to."""
    if abs(total - 1) <= rounding(rows):
        return total
    if total > 1:
        fix = "Begin a row that sums others with NET. For numbers of people, add their total as N."
    elif absent:
        fix = f"Add the rows for {listed(absent)}."
    elif total >= 1 - _MOST_UNLISTED:
        return 1.0
    else:
        fix = "Give the shares among those who were asked, with a row for those who gave no answer."
    raise InputError(f"the shares of {name} sum to {total:.1%}.", fix, place=place)
