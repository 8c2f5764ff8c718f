"""Where a table has each item: in one column, or in one for each option."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from panelist.dataset.derived.wide import wide_columns
from panelist.errors import InputError, listed
from panelist.files.tables.read import Table
from panelist.files.text import cell_text, without_html, words
from panelist.importing.survey.coding.value_labels import spelling
from panelist.importing.survey.columns import TWICE
from panelist.questionnaire.instrument import Instrument, Item

_SUFFIX = r"(?:_|___|\.)(-?\d{1,9})_*"
UNKNOWN_CODES = "The survey's file does not say which number an export gives each option."
_BEFORE_LABEL = re.compile(r" [-–] |\[|\(choice=|[:?]\s|-(?=\w)")


@dataclass
class ItemColumns:
    """By item: its `whole` column, or one for each of its `options`.

    `other` has the columns of "please specify", `no_answer` that of a wide table's unscored codes,
    and `aside` what the tool derived from the item.
    """

    whole: dict[str, str] = field(default_factory=dict)
    options: dict[str, dict[int, str]] = field(default_factory=dict)
    other: dict[str, list[str]] = field(default_factory=dict)
    no_answer: dict[str, str] = field(default_factory=dict)
    aside: list[str] = field(default_factory=list)

    def of(self, item: str) -> list[str]:
        single = filter(None, (self.whole.get(item), self.no_answer.get(item)))
        return [*single, *self.options.get(item, {}).values(), *self.other.get(item, ())]

    @property
    def used(self) -> list[str]:
        items = dict.fromkeys([*self.whole, *self.options])
        return [column for item in items for column in self.of(item)] + self.aside


def is_wide_table(table: Table) -> bool:
    """Whether Panelist wrote it, so that its names and codes are the instrument's own."""
    return {"respondent_id", "persona_id", "variant", "instrument"} <= set(table.frame.columns)


def has_unknown_codes(item: Item, table: Table) -> bool:
    return bool(item.export and item.export.by_label) and not is_wide_table(table)


def export_codes(item: Item, instrument: Instrument, table: Table) -> dict[int, int]:
    """Our code for each of the table's that is known."""
    if has_unknown_codes(item, table):
        return {}
    theirs = item.export.codes if item.export and not is_wide_table(table) else None
    return {(theirs or {}).get(code, code): code for code in instrument.options_of(item)}


def export_labels(item: Item, instrument: Instrument) -> dict[str, int]:
    """Our code for the spelling of each label. One that two options share is none."""
    found: dict[str, int] = {}
    options, theirs = instrument.options_of(item), (item.export and item.export.labels) or {}
    # A point without a label is shown as its number.
    bare = {code: str(code) for code, text in options.items() if not (text or code in theirs)}
    for labels in (bare, options, theirs):
        spelt = {code: spelling(text) for code, text in labels.items() if text}
        counts = Counter(spelt.values())
        found |= {text: code for code, text in spelt.items() if counts[text] == 1}
    return found


class ColumnFinder:
    """Finds what needs no judgement of wording. `columns.match` is left with the rest."""

    def __init__(
        self, table: Table, instrument: Instrument, free: Sequence[str], declared: Mapping[str, str]
    ) -> None:
        self._table, self._instrument, self.found = table, instrument, ItemColumns()
        self._free, self._is_own = list(free), is_wide_table(table)
        self._ids = {name.casefold() for name in instrument.ids}
        self._by_import_id: dict[str, list[str]] = {}
        for column in free:
            self._by_import_id.setdefault(table.import_ids.get(column, ""), []).append(column)
        self._claimed = {item.export.import_id for item in instrument.items if item.export} - {None}
        self._wide = {(c.item.id, c.part, c.code): c.name for c in wide_columns(instrument)}
        parts = {name.casefold() for key, name in self._wide.items() if key[1] != "answer"}
        self._declared = {n.casefold(): c for n, c in declared.items() if n.casefold() in parts}
        self.declared = {n: c for n, c in declared.items() if n.casefold() not in parts}
        named = {name.casefold() for name in self.declared}
        for item in (item for item in instrument.answered if item.id.casefold() not in named):
            if "answer_codes" in item.kind.columns and (options := self._options(item)):
                self.found.options[item.id] = options
            elif whole := self._whole(item):
                self.found.whole[item.id] = whole

    def is_open(self, item: Item) -> bool:
        """Whether its wording may yet find it. An export without its ImportId does not have it."""
        return not self._import_id(item) or item.id.casefold() in map(str.casefold, self.declared)

    def add_beside(self) -> None:
        """Once every item's own columns are known, those that go with them."""
        found, used = self.found, set(self.found.used)
        columns = [c for c in self._table.frame.columns if c not in used]
        columns = [c for c in columns if c.casefold() not in self._ids]
        known = set(columns)
        for item in (i for i in self._instrument.answered if found.of(i.id)):
            if (name := self._named(item, "no_answer")) in known:
                found.no_answer[item.id] = name
            if (group := f"{found.whole.get(item.id)}_NPS_GROUP") in known:
                found.aside.append(group)
            if item.other:
                own = self._named(item, "other")
                found.other[item.id] = [c for c in columns if c == own or self._is_other(item, c)]

    def _named(self, item: Item, part: str, code: int | None = None) -> str:
        name = self._wide.get((item.id, part, code), "")  # type: ignore[arg-type]
        declared = self._declared.get(name.casefold())
        return self._table.require(declared) if declared else name

    def _base(self, item: Item) -> str:
        return (None if self._is_own or not item.export else item.export.column) or item.id

    def _import_id(self, item: Item) -> str | None:
        return item.export.import_id if item.export and self._table.import_ids else None

    def _is_other(self, item: Item, column: str) -> bool:
        if import_id := self._import_id(item):
            theirs = self._table.import_ids.get(column, "")
            return bool(re.fullmatch(rf"{re.escape(import_id)}(_\d+)?_TEXT", theirs))
        shape = rf"{re.escape(self._base(item))}(_-?\d+)?[_ .]\[?(TEXT|other)\]?"
        return bool(re.fullmatch(shape, column, re.IGNORECASE))

    def _whole(self, item: Item) -> str | None:
        if not (item.export or self._is_own):
            return None
        if len(own := self._by_import_id.get(self._import_id(item) or " ", [])) == 1:
            return own[0]
        name = " ".join(self._base(item).split())
        # Two questions can share a header.
        is_anothers = self._table.import_ids.get(name) in self._claimed
        return name if name in self._free and not is_anothers else None

    def _options(self, item: Item) -> dict[int, str]:
        """Each option's column. Its label decides, as a suffix may be the choice's id."""
        codes = list(self._instrument.options_of(item))
        named = {code: self._named(item, "option", code) for code in codes}
        given = {
            code: column
            for code, column in named.items()
            if self._wide[item.id, "option", code].casefold() in self._declared
            or (self._is_own and column in self._free)
        }
        if len(given) == len(codes):
            return given
        columns = [c for c in self._family(item) if c not in given.values()]
        if not (columns or given):
            return {}
        by_label = self._by_label(item, columns)
        by_suffix = self._by_suffix(item, columns)
        agree = all(by_suffix.get(code) == column for code, column in by_label.items())
        found = (by_suffix if agree and set(by_suffix.values()) == set(columns) else {}) | by_label
        found |= given
        left = [column for column in columns if column not in found.values()]
        if len(lacking := [code for code in codes if code not in found]) == 1 == len(left):
            return {code: found.get(code, left[0]) for code in codes}
        if lacking:
            example = self._wide[item.id, "option", lacking[0]]
            raise InputError(
                f"{item.id} has a column for each option ({listed(columns)}), but none is known "
                f"to be that of its option {lacking[0]} "
                f"({self._instrument.options_of(item)[lacking[0]]})."
                + f" {UNKNOWN_CODES}"
                * has_unknown_codes(item, self._table),
                f'Say which it is with `columns={{"{example}": "COLUMN"}}`.',
                place=self._table.name,
            )
        return {code: found[code] for code in codes}

    def _family(self, item: Item) -> list[str]:
        """The columns of a question's options: by ImportId, else by name, else by wording."""
        table, base = self._table, self._base(item)
        numbered = re.compile(re.escape(base) + _SUFFIX, re.IGNORECASE)
        if import_id := self._import_id(item):
            shape = re.compile(rf"{re.escape(import_id)}(_x?\d+)?")
            own = [c for c in self._free if shape.fullmatch(table.import_ids.get(c, ""))]
            return [] if len(own) == 1 and not numbered.fullmatch(TWICE.sub("", own[0])) else own
        free = [column for column in self._free if column.casefold() not in self._ids]
        if base in self._free or (own := [c for c in free if numbered.fullmatch(c)]):
            return [] if base in self._free else own
        starts = [f"{words(text)} " for text in (item.text, item.id) if words(text)]
        asked = [c for c in free if any(words(t).startswith(tuple(starts)) for t in self._texts(c))]
        return list(self._by_label(item, asked, by_cells=False).values())

    def _texts(self, column: str) -> list[str]:
        return [without_html(text) for text in (self._table.questions.get(column, ""), column)]

    def _by_label(
        self, item: Item, columns: Collection[str], by_cells: bool = True
    ) -> dict[int, str]:
        labels, found = export_labels(item, self._instrument), []
        for column in columns:
            ends = [
                text[start.end() :]
                for text in self._texts(column)
                for start in _BEFORE_LABEL.finditer(text)
            ]
            if by_cells and item.type == "multi":
                cells = map(cell_text, self._table.frame[column].drop_nulls().unique().head(3))
                ends += [cell for cell in cells if not re.fullmatch(r"-?\d+", cell)]
            codes = (labels[end] for end in map(spelling, ends) if end in labels)
            if (code := next(codes, None)) is not None:
                found.append((code, column))
        counts = Counter(code for code, _ in found)
        return {code: column for code, column in found if counts[code] == 1}

    def _by_suffix(self, item: Item, columns: Collection[str]) -> dict[int, str]:
        codes = export_codes(item, self._instrument, self._table)
        ends = {c: re.search(_SUFFIX + "$", TWICE.sub("", c)) for c in columns}
        return {codes[int(end[1])]: c for c, end in ends.items() if end and int(end[1]) in codes}
