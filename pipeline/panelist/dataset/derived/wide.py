"""Answers with a row for each respondent, laid out as survey tools export them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import polars as pl

from panelist.dataset.schema import NO_ANSWER, own_name, with_design
from panelist.dataset.views import identifier, literal, row_order

if TYPE_CHECKING:
    from panelist.dataset.manifest import Manifest
    from panelist.questionnaire.instrument import Instrument, Item

Part = Literal["answer", "option", "other", "no_answer"]


class Queryable(Protocol):
    @property
    def manifest(self) -> "Manifest": ...

    def sql(self, query: str, parameters: Sequence[Any] | None = None) -> pl.DataFrame: ...


class WideColumn(NamedTuple):
    """An item's whole `answer`, that to the `option` with `code`, the words given for an `other`
    option, or the code of a `no_answer` option, which must not stand among the scores."""

    name: str
    item: "Item"
    part: Part
    code: int | None = None


def wide_columns(instrument: "Instrument") -> list[WideColumn]:
    """`Q1`, or `Q1_3` for an option; then `Q1_TEXT` and `Q1_NO_ANSWER`, where the item has such."""
    taken, found = {name.casefold() for name in instrument.ids}, []

    def add(item: "Item", ending: object, part: Part, code: int | None = None) -> None:
        name = f"{item.id}_{ending}"
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        found.append(WideColumn(name, item, part, code))

    for item in instrument.answered:
        if "answer_codes" in item.kind.columns:
            for code in instrument.options_of(item):
                add(item, code, "option", code)
        else:
            found.append(WideColumn(item.id, item, "answer"))
        if item.other:
            add(item, "TEXT", "other")
        if item.kind.is_code and instrument.no_answer_of(item):
            add(item, "NO_ANSWER", "no_answer")
    return found


def pivoted(
    dataset: Queryable,
    instrument: str,
    values: Mapping[str, tuple[str, Sequence[str]]],
    where: str | None,
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    """The respondents, and for each of `values` (SQL, item ids) a frame with a column an item."""
    keys = with_design(dataset.manifest.design, {}).names()
    lists = []
    for name, (sql, ids) in values.items():
        # Items go by their number, which takes a fraction of their ids' time and memory.
        number = f"enum_code(TRY_CAST(item AS ENUM({', '.join(map(literal, ids))})))"
        own = f"FILTER ({number} IS NOT NULL)" if len(values) > 1 else ""
        lists += [f'list({number}) {own} AS " {name} item"', f'list({sql}) {own} AS " {name}"']
    long = dataset.sql(
        f"SELECT {', '.join([*map(identifier, keys), *lists])} FROM answers "
        f"WHERE instrument = ? AND ({where or 'true'}\n) "
        f"GROUP BY {', '.join(map(identifier, keys))} ORDER BY {row_order(dataset.manifest)}",
        [instrument],
    )
    found = {}
    for name, (_, ids) in values.items():
        cells = long.select(row=pl.int_range(pl.len()), item=f" {name} item", value=f" {name}")
        numbers = pl.Series(range(len(ids)), dtype=pl.UInt16)
        found[name] = (
            cells.explode("item", "value")
            .cast({"item": pl.UInt16})
            .pivot("item", on_columns=numbers, index="row", values="value", maintain_order=True)
            .drop("row")
        )
        found[name].columns = list(ids)
    return long.select(keys), found


def beside(people: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """In a merged dataset, one survey's other question Q8 can meet another's item Q8."""
    taken = {name.casefold() for name in names}
    return people.rename(lambda name: f"source_{name}" if name.casefold() in taken else name)


def wide_table(
    dataset: Queryable, instrument: "Instrument", keyed: bool, where: str | None
) -> pl.DataFrame:
    columns = wide_columns(instrument)
    design = dataset.manifest.design
    label, number, codes, amounts, text = (
        identifier(own_name(f"answer_{name}", design))
        for name in ("label", "number", "codes", "amounts", "text")
    )
    sql = {
        "score": "coalesce(keyed_score, score)" if keyed else "score",
        "answer_number": number,
        "answer_codes": codes,
        "answer_amounts": amounts,
        "answer_text": f"if(status IN ('ok', '{NO_ANSWER}'), {text}, NULL)",
        "options_shown": "options_shown",
        "no_answer": f"if(status = '{NO_ANSWER}', coalesce({label}, ''), NULL)",
    }
    needed: dict[str, dict[str, None]] = {}
    for column in columns:
        for name in _needs(column):
            needed.setdefault(name, {})[column.item.id] = None
    values = {name: (sql[name], list(ids)) for name, ids in needed.items()}
    people, found = pivoted(dataset, instrument.name, values, where)
    cells = [
        _cells(column, [found[name][column.item.id] for name in _needs(column)], instrument)
        for column in columns
    ]
    named = [series.alias(column.name) for series, column in zip(cells, columns, strict=True)]
    return beside(people, [column.name for column in columns]).hstack(named)


def _needs(column: WideColumn) -> Iterator[str]:
    if column.part in ("other", "no_answer"):
        yield "answer_text" if column.part == "other" else "no_answer"
        return
    yield from column.item.kind.columns
    if column.item.type == "multi":
        yield from ("options_shown", "no_answer")


def _cells(column: WideColumn, stored: list[pl.Series], instrument: "Instrument") -> pl.Series:
    first, item = stored[0], column.item
    if column.part == "no_answer":
        return _unscored_codes(first, instrument, item)
    if column.code is None:
        return first
    if item.type == "multi":
        was_shown = stored[1].list.contains(column.code).fill_null(True)
        unscored = _unscored_codes(stored[2], instrument, item) == column.code
        chosen = first.list.contains(column.code).fill_null(unscored)
        return chosen.cast(pl.Int32).set(~was_shown, None)
    place = first.list.eval(pl.element().eq(column.code).arg_true()).list.first().cast(pl.Int32)
    return place + 1 if item.type == "ranking" else stored[1].list.get(place, null_on_oob=True)


def _unscored_codes(labels: pl.Series, instrument: "Instrument", item: "Item") -> pl.Series:
    """A release that withholds the labels has the codes in their place."""
    options, unscored = instrument.options_of(item), instrument.no_answer_of(item)
    if not unscored:
        return labels.cast(pl.Int32, strict=False)
    codes = {str(code): code for code in unscored}
    codes |= {options[code]: code for code in unscored if options[code]}
    only = unscored[0] if len(unscored) == 1 else None
    found = labels.replace_strict(codes, default=only, return_dtype=pl.Int32)
    return found.set(labels.is_null(), None)
