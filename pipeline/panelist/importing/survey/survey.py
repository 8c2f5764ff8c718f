"""A table of answers, as researchers save them, and what they declare about it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.dataset.schema import TYPED
from panelist.errors import InputError, listed
from panelist.files.tables.read import Table, TableSource, as_table
from panelist.files.text import without_html, words
from panelist.importing.survey.coding.one_scale import require_one_range, sums_among
from panelist.importing.survey.coding.values import (
    ValueCoder,
    quoted,
    without_scale,
)
from panelist.importing.survey.columns import TWICE, is_pattern, likely_items, match, selected
from panelist.importing.survey.exports import (
    as_responses,
    event_column,
    is_qualtrics,
    own_columns,
    without_unasked,
)
from panelist.importing.survey.long import Widened, in_one_column, long_columns, widen
from panelist.importing.survey.people import id_column, people, person_column
from panelist.importing.survey.spelling import one_spelling
from panelist.importing.survey.summary_rows import without_summaries
from panelist.importing.survey.typed.cells import ItemCells
from panelist.importing.survey.typed.layout import ColumnFinder, ItemColumns
from panelist.importing.survey.typed.read import CodedItems, read_items
from panelist.questionnaire.instrument import Instrument

# A column with more distinct values than this is free text, not a set of groups.
_MOST_LEVELS = 30
# The ImportId of a Qualtrics question whose answer is typed.
_ENTRY = re.compile(r"(\d+_)?QID\d+_TEXT")

TableLike: TypeAlias = TableSource | NDArray[Any]


@dataclass(frozen=True)
class Responses:
    """Scores as answered (respondents × items, NaN for missing), and who gave them.

    `explanations` and `positions` have a column for each item, where the source has them.
    `no_answer` marks the scores that are absent because the answer was one such as "Don't know",
    and `not_shown` those that the flow skipped. `others` has the items that are no ratings, each
    as its columns of `answers`. `unscored` has the codes behind `no_answer`, where they are known.
    `piped` are the design's columns that copy an open answer.
    `wording` and `points` are what the table itself says of its items; `columns` is where.
    `id_column` is the one that the ids came from, and `questions` the wording of any column.
    """

    name: str
    items: tuple[str, ...]
    scores: NDArray[np.float64]
    design: pl.DataFrame
    factors: tuple[str, ...] = ()
    instrument: Instrument | None = None
    notes: tuple[str, ...] = ()
    explanations: pl.DataFrame | None = None
    positions: pl.DataFrame | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    wording: Mapping[str, str] = field(default_factory=dict)
    points: frozenset[float] = frozenset()
    id_column: str | None = None
    questions: Mapping[str, str] = field(default_factory=dict)
    no_answer: NDArray[np.bool_] | None = None
    not_shown: NDArray[np.bool_] | None = None
    others: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    unscored: NDArray[np.float64] | None = None
    piped: tuple[str, ...] = ()

    @property
    def skipped(self) -> NDArray[np.bool_] | None:
        """The scores that are absent and yet not lost, if there are any."""
        marks = [one for one in (self.no_answer, self.not_shown) if one is not None and one.any()]
        return np.logical_or.reduce(marks) if marks else None


@dataclass(frozen=True)
class Survey:
    """A table of answers, together with what Panelist cannot work out about it by itself.

    Give it to any analysis in place of the bare table, as in
    `panelist.ega(panelist.Survey("answers.csv", missing=[-9]))`. The table may have a row for each
    respondent (wide) or a row for each answer (long). All the fields but `table` must be given by
    name.
    """

    table: TableLike
    """The path of a file, a polars or pandas frame, or an array with a column for each item."""
    _: KW_ONLY
    items: Sequence[str] = ()
    """The item columns, in order, by name or by a pattern such as `Q*`."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column of any item that cannot be found by its id or wording, as in `{"Q1": "calm"}`."""
    labels: Mapping[str, int] = field(default_factory=dict)
    """The code of any answer's label that the instrument does not have, as in `{"Agre": 4}`."""
    missing: Sequence[str | float] = ()
    """The values that stand for a missing answer, such as -9. Blanks and NA always do."""
    keyed: bool = False
    """Whether reversed items have been turned round already."""
    shift: int | None = None
    """A number to add to each answer. With -1, a table coded 1 to 4 is read as 0 to 3."""
    id: str | None = None
    """The column that says who answered, where it has no usual name such as "id"."""
    factors: Sequence[str] = ()
    """The columns that are experimental conditions."""
    attributes: Sequence[str] = ()
    """Columns that describe the respondents, such as age, and must never be taken for items."""
    sheet: str | None = None
    """The sheet of a workbook, where it is not the first."""
    encoding: str | None = None
    """The file's encoding, such as cp1252, where it is not UTF-8 and the file does not state it."""

    def __post_init__(self) -> None:
        for name in ("items", "missing", "factors", "attributes"):
            if isinstance(value := getattr(self, name), str | int | float):
                one = [value] if name == "missing" else str(value).split(",")
                object.__setattr__(self, name, one)

    def cells(self, instrument: Instrument | None = None) -> Table:
        """The table before any reading of it. An array's columns are the items, in order."""
        if isinstance(self.table, np.ndarray):
            return as_table(_from_array(self.table, instrument), "the array")
        texts = {*self.labels, *map(str, self.missing)}
        if instrument:
            texts |= {
                t for item in instrument.items for t in instrument.options_of(item).values() if t
            }
        table = as_table(self.table, sheet=self.sheet, encoding=self.encoding, answers=texts)
        # A frame made from an array counts its columns from 0, so they must not pass for ids.
        numbers = [name.removeprefix("column_") for name in table.frame.columns]
        counted = numbers and numbers == [str(j) for j in range(len(numbers))]
        if counted and not isinstance(self.table, str | Path):
            return as_table(_from_array(table.frame.to_numpy(), instrument))
        return as_responses(table)

    def read(
        self,
        instrument: Instrument | None = None,
        table: Table | None = None,
        *,
        human: bool = False,
        one_scale: bool = True,
    ) -> Responses:
        """The answers. Without an instrument, the columns that look like items are one scale.

        `table` saves reading the file again, where the caller has its `cells`. `human` says that
        people answered, unless the table has a column of models. A caller that takes each item by
        itself turns `one_scale` off.
        """
        return self._read(table or self.cells(instrument), instrument, human, one_scale)

    def _read(
        self, table: Table, instrument: Instrument | None, human: bool, one_scale: bool
    ) -> Responses:
        if table.frame.is_empty():
            raise InputError(f"{table.name} has no rows of answers.", place=table.name)
        factors = [table.require(name) for name in self.factors]
        long = self._widened(table, instrument, factors)
        table = long.table if long else without_summaries(table)
        who = table.require(self.id) if self.id else person_column(table, factors)

        def place(column: str, index: int) -> str:
            row = (long.rows[column] if long else table.rows)[index]
            return f"{table.name}, row {row}, {'item' if long else 'column'} '{column}'"

        coder = ValueCoder(self.labels, self.missing, place)
        free = long.items if long else [c for c in table.frame.columns if c not in (who, *factors)]
        apart = {table.find(name) for name in self.attributes}
        free = selected(table, self.items) if self.items else [c for c in free if c not in apart]
        if instrument:
            found, notes = self._located(table, instrument, free, partial=bool(long))
        else:
            picked, notes = self._picked(table, free, coder, bool(long or self.items), one_scale)
            found = ItemColumns(picked)
        if who and not long:
            table, factors = _by_occasion(table, who, factors, found.used)
        if instrument:
            coded = read_items(ItemCells(table, instrument, found, coder), self.shift, self.keyed)
        else:
            coded = self._as_one_scale(table, found.whole, coder, human, one_scale)
        read, columns = coded.columns.values(), found.whole
        if labels := dict.fromkeys(label for column in read for label in column.labels):
            notes.append(f"Answers that the file labels {listed(labels)} get no score.")
        if pairs := dict.fromkeys(f"'{t}' as {n}" for c in read for t, n in c.inferred):
            notes.append(f"Value labels count by their place: {listed(pairs, 12)}.")
        items = [item.id for item in instrument.answered] if instrument else list(columns)
        shown, timed = (_beside(table, columns, letter) for letter in "IE")
        shown |= _display_order(table, columns)
        used = {*found.used, *shown.values(), *timed.values(), *(long.items if long else ())}
        described = [c for c in table.frame.columns if c not in used and c != who]
        table = one_spelling(table, described, most=_MOST_LEVELS)
        if paths := coded.paths:
            drawn = [column.name for column in paths.draws]
            frame = table.frame.drop(paths.replaced).with_columns(paths.draws)
            table = replace(table, frame=frame, labels=_without(table.labels, drawn))
            factors = [*(name for name in factors if name not in (*paths.replaced, *drawn)), *drawn]
        taken = [*items, *(TYPED if coded.others else ())]
        design, factors, more = people(table, who, factors, used, taken)
        return Responses(
            name=table.name,
            items=tuple(item for item in items if item not in coded.others),
            scores=coded.scores,
            design=design,
            factors=tuple(factors),
            instrument=instrument,
            notes=(*table.notes, *notes, *coded.notes, *more),
            explanations=_by_item(long.explanations, columns, items) if long else None,
            positions=_by_item(table.frame, shown, items),
            columns=columns,
            wording={item: without_html(table.questions.get(c, c)) for item, c in columns.items()},
            points=frozenset(p + (self.shift or 0) for c in read for p in c.points),
            id_column=who,
            questions=table.questions,
            no_answer=coded.no_answer,
            not_shown=coded.not_shown,
            others=coded.others,
            unscored=coded.unscored,
            piped=tuple(paths.piped) if paths else (),
        )

    def _as_one_scale(
        self,
        table: Table,
        columns: Mapping[str, str],
        coder: ValueCoder,
        human: bool,
        checked: bool,
    ) -> CodedItems:
        coded = {
            item: coder.read(table.frame[c], table.labels.get(c, {}), {}, {})
            for item, c in columns.items()
        }
        read = list(coded.values())
        scores = without_scale(read, self.shift, coder.place)
        no_answer = np.column_stack([np.broadcast_to(c.no_answer, len(scores)) for c in read])
        if checked and not self.items and not isinstance(self.table, np.ndarray):
            require_one_range(scores, read, table.name, human and not table.find("model"))
        return CodedItems(scores, no_answer, coded)

    def _widened(
        self, table: Table, instrument: Instrument | None, factors: list[str]
    ) -> Widened | None:
        if not (columns := long_columns(table)):
            return None
        form = table.find("instrument")
        if form and len(forms := table.frame[form].cast(pl.String).unique().sort()) > 1:
            if instrument is None or instrument.name not in forms:
                raise InputError(
                    f"{table.name} holds the instruments {listed(map(str, forms))}.",
                    "Name one of them with `instrument=`.",
                    place=table.name,
                )
            ours = table.frame[form].cast(pl.String) == instrument.name
            table = table.filter(ours)
        if instrument and len(instrument.ratings) < len(instrument.answered):
            table = in_one_column(table, instrument)
        who = table.require(self.id) if self.id else id_column(table, columns)
        if who is None:
            raise InputError(
                f"{table.name} has one answer a row, but no column that says whose it is.",
                "Name that column with `id=`.",
                place=table.name,
            )
        occasions = filter(None, map(table.find, ("model", "variant", "repeat", "wave")))
        keys = list(dict.fromkeys([who, *factors, *occasions]))
        return widen(one_spelling(table, [*keys, columns[0]]), *columns, keys)

    def matched(
        self, table: Table, instrument: Instrument, free: list[str]
    ) -> tuple[dict[str, str], list[str]]:
        """Each rating's column among those `free`, and notes."""
        ratings = instrument.only([item.id for item in instrument.ratings])
        found, notes = self._located(table, ratings, free, partial=False)
        return found.whole, notes

    def _located(
        self, table: Table, instrument: Instrument, free: list[str], partial: bool
    ) -> tuple[ItemColumns, list[str]]:
        finder = ColumnFinder(table, instrument, free, self.columns)
        found, notes, items = finder.found, list[str](), instrument.answered
        taken = set(found.used)
        if not self.items:
            own = own_columns(table) - set(instrument.ids)
            if any(item.type in ("text", "number") for item in items):
                own -= {c for c, name in table.import_ids.items() if _ENTRY.fullmatch(name)}
            free = [column for column in free if column not in own]
        if rest := [item.id for item in items if not found.of(item.id) and finder.is_open(item)]:
            left = instrument if len(rest) == len(instrument.items) else instrument.only(rest)
            candidates = [column for column in free if column not in taken]
            columns, notes = match(table, left, candidates, finder.declared, chosen=self.items)
            found.whole |= columns
        finder.add_beside()
        lost, taken = [item.id for item in items if not found.of(item.id)], set(found.used)
        # In a long table, an item that nobody answered has no rows.
        is_long = partial and taken >= set(free) and len(free) >= len(lost)
        # A shared export often lacks consent and open answers.
        spare = {item.id for item in items if item.type == "text" or item.export}
        is_survey = is_qualtrics(table) and (instrument.flow or not instrument.total)
        if lost and 2 * len(lost) <= len(items) and (is_survey or spare >= set(lost)):
            notes.append(
                f"{table.name} has no column for {listed(lost, 20)}, so those answers are missing. "
                'If it has, say where with `columns={"ITEM": "COLUMN"}`.'
            )
        elif lost and not is_long:
            unused = [column for column in free if column not in taken]
            raise InputError(
                f"{table.name} has nothing with the id or the wording of {listed(lost, 8)} of "
                f"{instrument.name}.",
                f'Say where each is with `columns={{"{lost[0]}": "COLUMN"}}`, or list all '
                f"{len(items)} in order with `items=`. Not yet used: "
                f"{listed(unused) or 'nothing'}.",
                place=table.name,
            )
        return found, notes

    def _picked(
        self, table: Table, free: list[str], coder: ValueCoder, sure: bool, one_scale: bool
    ) -> tuple[dict[str, str], list[str]]:
        if self.columns:
            raise InputError("`columns=` names an instrument's items, so it needs `instrument=`.")
        coded = (
            free
            if sure
            else [c for c in free if coder.holds_codes(table.frame[c], table.labels.get(c, {}))]
        )
        items = coded if sure else _items_among(table, coded)
        if not sure and not any(table.frame[item].count() for item in items):
            raise _no_items(table)
        patterns = any(is_pattern(name, table) for name in self.items)
        if (self.items and not patterns) or isinstance(self.table, np.ndarray):
            return {item: item for item in items}, []
        left = [column for column in coded if column not in items]
        taken = f"these {len(items)} items are" if len(items) > 1 else "this item is"
        taken += " one scale, none reversed" if one_scale else " read"
        note = f"Without an instrument, {taken}: {listed(items, 60)}."
        if left:
            note += f" Not counted: {listed(left)}. Choose others with `items=`."
        return {item: item for item in items}, [note]


def _without(labels: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: own for name, own in labels.items() if name not in names}


def _items_among(table: Table, coded: list[str]) -> list[str]:
    own = own_columns(table)
    asked = [column for column in coded if column not in own]
    if twice := [c for c in asked if TWICE.search(c) and table.frame[c].count()]:
        raise InputError(
            f"{table.name} has two columns headed '{TWICE.sub('', twice[0])}'.",
            "Give each its own header, or choose the items with `items=`.",
            place=table.name,
        )
    items = likely_items(table, asked)
    sums = sums_among(table.frame.select(items))
    return [column for column in items if column not in sums]


def _by_occasion(
    table: Table, who: str, factors: list[str], items: list[str]
) -> tuple[Table, list[str]]:
    """The rows on which the items were asked, and the factors with any that tells them apart."""
    occasions = [c for name in ("model", "variant", "repeat") if (c := table.find(name))]
    table = without_unasked(table, list(dict.fromkeys([who, *factors, *occasions])), items)
    event = event_column(table)
    if event is None or event in (who, *factors) or table.frame[event].n_unique() < 2:
        return table, factors
    note = f"The items were asked at several events, so '{event}' is a factor."
    return replace(table, notes=(*table.notes, note)), [*factors, event]


def _no_items(table: Table) -> InputError:
    texts = [
        column.drop_nulls().unique().sort() for column in table.frame.select(pl.col(pl.String))
    ]
    sets = Counter(tuple(values) for values in texts if 1 < len(values) <= 12)
    fix = "Name the item columns with `items=`, or name an `instrument=`."
    if sets and (common := sets.most_common(1)[0])[1] > 1:
        fix = (
            f"Its answers seem to be labels ({listed(common[0])}). Name an `instrument=` that has "
            f"them, or give each its code, as in `labels={{{quoted(common[0][0])}: 1}}`."
        )
    elif any(words(c).endswith(("score", "total", "sum")) for c in table.frame.columns):
        fix += " A table of totals alone can serve as `human=` for `analyze describe`."
    problem = f"{table.name} has no columns of numbers that look like items."
    return InputError(problem, fix, place=table.name)


def _beside(table: Table, columns: Mapping[str, str], letter: str) -> dict[str, str]:
    """OpenPsychometrics keeps an item's position in Q1I and its time in Q1E, beside Q1A."""
    wanted = {
        item: c[:-1] + letter for item, c in columns.items() if c[-2:-1].isdigit() and c[-1] == "A"
    }
    known = set(table.frame.columns)
    return {item: column for item, column in wanted.items() if column in known}


def _display_order(table: Table, columns: Mapping[str, str]) -> dict[str, str]:
    """Qualtrics keeps the position of the matrix row Q2_1 in Q2_DO_1."""
    wanted = {item: "_DO_".join(c.rsplit("_", 1)) for item, c in columns.items() if "_" in c}
    known = {column.name for column in table.frame if column.dtype.is_integer()}
    return {item: column for item, column in wanted.items() if column in known}


def _by_item(
    frame: pl.DataFrame | None, columns: Mapping[str, str], items: Sequence[str]
) -> pl.DataFrame | None:
    if frame is None or not columns:
        return None
    empty = frame[next(iter(columns.values()))].clear(frame.height)
    return pl.DataFrame({i: frame[columns[i]] if i in columns else empty for i in items})


def _from_array(array: NDArray[Any], instrument: Instrument | None) -> pl.DataFrame:
    named = [item.id for item in instrument.answered] if instrument else []
    if array.ndim != 2 or (instrument and array.shape[1] != len(named)):
        width = f"{len(named)} columns" if instrument else "a column for each item"
        raise InputError(
            f"The array's shape is {array.shape}.", f"It needs respondents by {width}."
        )
    try:
        values = np.asarray(np.ma.filled(array.astype(float), np.nan))
    except (TypeError, ValueError):
        raise InputError("The array must hold numbers, with NaN for missing answers.") from None
    ids = named or [f"Q{i + 1}" for i in range(array.shape[1])]
    return pl.DataFrame(values, schema=list(ids), orient="row")
