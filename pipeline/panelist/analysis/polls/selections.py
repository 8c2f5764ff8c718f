"""Which options each respondent selected, in a dataset or a plain table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from panelist.analysis.samples.columns import mentioned
from panelist.analysis.samples.source import filtered
from panelist.dataset.dataset import Dataset
from panelist.dataset.schema import ANSWER, NO_ANSWER, NOT_SHOWN, WAVE, own_name, with_design
from panelist.dataset.views import identifier
from panelist.errors import InputError, listed
from panelist.files.tables.read import Table
from panelist.importing.survey.survey import Responses, Survey
from panelist.questionnaire.instrument import Instrument, Item
from panelist.questionnaire.question import MAX_OPTIONS
from panelist.stats.arrays import Floats, Mask

_READ = ("score", "probabilities", "answer_label", "answer_codes")


@dataclass(frozen=True)
class ItemSelections:
    """`selected` is respondents × options: probabilities, or 1 for an option chosen, or all 0."""

    id: str
    text: str
    options: dict[int, str]
    no_answer: tuple[int, ...]
    is_multi: bool
    selected: Floats
    answered: Mask
    not_shown: Mask
    has_probabilities: Mask


@dataclass(frozen=True)
class Selections:
    """`design` has a row per respondent. `items` makes one item at a time, to save memory."""

    name: str
    design: pl.DataFrame
    factors: tuple[str, ...]
    instrument: Instrument | None
    ids: tuple[str, ...]
    items: Callable[[], Iterator[ItemSelections]]
    notes: tuple[str, ...]


def polled(instrument: Instrument) -> list[Item]:
    """The items whose answers are shares of their options."""
    return instrument.of_types(("rating", "choice", "multi"))


def answer_rows(
    dataset: Dataset, instrument: Instrument, where: str | None, values: Sequence[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The design, a row per respondent and wave, and the answers, which name theirs in `row`."""
    columns = dataset.manifest.design
    keys = ", ".join(map(identifier, with_design(columns, {})))
    own = ", ".join(f"{identifier(own_name(name, columns))} AS {name}" for name in values)
    chosen = f"FROM answers WHERE instrument = ? AND ({where or 'true'}\n)"
    who = ["respondent_id", "variant", *([WAVE] if dataset.manifest.waves else [])]
    design = dataset.sql(
        f"SELECT DISTINCT {keys} {chosen} ORDER BY {', '.join(who)}", [instrument.name]
    )
    # Joined in the query, since the ids would take more memory than the answers.
    numbers = ", ".join(f"unnest(?) AS {name}" for name in who)
    same = " AND ".join(f"own.{name} IS NOT DISTINCT FROM people.{name}" for name in who)
    rows = dataset.sql(
        f"SELECT item, status, {', '.join(values)}, row "
        f"FROM (SELECT {', '.join(who)}, item, status, {own} {chosen}) own "
        f"JOIN (SELECT {numbers}, unnest(range(?))::UINTEGER AS row) people ON {same}",
        [instrument.name, *(design[name].to_list() for name in who), design.height],
    )
    return design, rows


def dataset_selections(dataset: Dataset, instrument: Instrument, where: str | None) -> Selections:
    items, notes = polled(instrument), []
    unscored = any(instrument.no_answer_of(item) for item in items)
    values = [name for name in _READ if unscored or name != "answer_label"]
    design, rows = answer_rows(dataset, instrument, where, values)
    places = rows.select("item").with_row_index().group_by("item").agg("index")
    by_item = dict(zip(places["item"], places["index"], strict=True))
    if mentioned(where, ["item", "subscale"]):
        items = [item for item in items if item.id in by_item]
    if tested := mentioned(where, [name for name in ANSWER if name not in ("item", "subscale")]):
        notes.append(
            f"The condition tests single answers ({listed(tested)}). Those that fail it count as "
            "lost."
        )

    def each() -> Iterator[ItemSelections]:
        for item in items:
            own = rows[by_item[item.id]] if item.id in by_item else rows.clear()
            yield _of_rows(instrument, item, own, design.height)

    ids, factors = tuple(item.id for item in items), tuple(dataset.manifest.conditions)
    design = dataset.manifest.in_wave_order(design)
    return Selections(dataset.location.name, design, factors, instrument, ids, each, (*notes,))


def _of_rows(instrument: Instrument, item: Item, rows: pl.DataFrame, size: int) -> ItemSelections:
    options, unscored = instrument.options_of(item), instrument.no_answer_of(item)
    codes = np.array([*options])
    order, is_multi = np.argsort(codes), item.type == "multi"
    selected = np.zeros((size, len(codes)))

    def marked(of: pl.DataFrame) -> Mask:
        return np.bincount(of["row"].to_numpy(), minlength=size) > 0

    code = pl.col("score")
    if unscored:
        # Such an answer has no score, and only its label says which of several it was.
        labels = {options[own]: own for own in unscored}
        only = unscored[0] if len(unscored) == 1 else None
        named = pl.col("answer_label").replace_strict(labels, default=only, return_dtype=pl.Int32)
        code = pl.when(status=NO_ANSWER).then(named).otherwise(code)
    given = rows.filter(pl.col("status").is_in(["ok", NO_ANSWER])).with_columns(code=code)
    chosen = given.select("row", "code").drop_nulls()
    if is_multi:
        chosen = pl.concat([chosen, given.select("row", code="answer_codes").explode("code")])
    elif unknown := given.filter(
        pl.col("code").is_null(), pl.col("probabilities").is_null()
    ).height:
        raise InputError(
            f"{unknown:,} answers to {item.id} are one of {listed(options[c] for c in unscored)}, "
            "and the dataset does not say which.",
            "Run its study again, which buys nothing, or analyse the table that it came from.",
        )
    chosen = chosen.drop_nulls()
    places = order[np.searchsorted(codes, chosen["code"].to_numpy(), sorter=order)]
    selected[chosen["row"].to_numpy(), places] = 1
    # Where only some options were shown, the answer drawn stands for their probabilities.
    likely = given.filter(pl.col("probabilities").list.len() == len(codes), not is_multi)
    if likely.height:
        chances = likely["probabilities"].list.to_array(len(codes)).to_numpy()
        selected[likely["row"].to_numpy()[:, None], order] = chances / chances.sum(1, keepdims=True)
    text = " ".join(filter(None, [item.stem, item.text]))
    skipped = marked(rows.filter(status=NOT_SHOWN))
    return ItemSelections(
        item.id, text, options, unscored, is_multi, selected, marked(given), skipped, marked(likely)
    )


def table_selections(
    survey: Survey, table: Table, instrument: Instrument | None, where: str | None
) -> tuple[Selections, pl.DataFrame]:
    """The rows that meet the condition, and the design of all."""
    whole = survey.read(instrument and _readable(instrument, survey), table, one_scale=False)
    part = filtered(replace(whole, design=whole.design.with_row_index(" kept")), where)
    kept, design = part.design[" kept"], part.design.drop(" kept")
    notes = whole.notes
    if instrument:
        items = [item for item in polled(instrument) if item.id in (*whole.items, *whole.others)]
        form = instrument
    else:
        seen = [_seen(whole, index) for index in range(len(whole.items))]
        items = [item for item in seen if item.options]
        if others := [item.id for item in seen if not item.options]:
            notes += (f"These hold no codes of options, and get no shares: {listed(others)}.",)
        form = Instrument.model_construct(name=whole.name, items=tuple(items))

    def each() -> Iterator[ItemSelections]:
        for item in items:
            rows = (
                whole.others[item.id] if item.id in whole.others else rating_rows(whole, form, item)
            )
            absent = [pl.lit(None, ANSWER[name]).alias(name) for name in _READ if name not in rows]
            rows = rows[kept].with_columns(absent).with_row_index("row")
            yield _of_rows(form, item, rows, design.height)

    ids = tuple(item.id for item in items)
    found = Selections(whole.name, design, whole.factors, instrument, ids, each, notes)
    return found, whole.design


def rating_rows(table: Responses, instrument: Instrument, item: Item) -> pl.DataFrame:
    index = table.items.index(item.id)
    scores = pl.Series(table.scores[:, index]).fill_nan(None).cast(pl.Int32)
    status = np.where(scores.is_null(), "missing", "ok").astype(object)
    if table.no_answer is not None and len(instrument.no_answer_of(item)) == 1:
        status[table.no_answer[:, index]] = NO_ANSWER
    if table.not_shown is not None:
        status[table.not_shown[:, index]] = NOT_SHOWN
    return pl.DataFrame({"score": scores, "status": pl.Series(status, dtype=pl.String)})


def _readable(instrument: Instrument, survey: Survey) -> Instrument:
    """Reading keeps no code of a rating that has no score, so several such pass for points."""
    several = [item for item in instrument.ratings if len(instrument.no_answer_of(item)) > 1]
    if not several:
        return instrument
    if survey.keyed and any(item.reverse for item in several):
        raise InputError(
            "Reversed items with several `no_answer` options cannot be read from keyed scores.",
            "Give the table as it was answered.",
        )
    ids = {item.id for item in several}
    items = [i.model_copy(update={"no_answer": ()}) if i.id in ids else i for i in instrument.items]
    return instrument.model_copy(update={"items": tuple(items), "allow_gaps": True})


def _seen(table: Responses, index: int) -> Item:
    """A column as an item whose options are the codes in it. One of other numbers has none."""
    name, scores = table.items[index], table.scores[:, index]
    codes = np.unique(scores[~np.isnan(scores)])
    are_codes = len(codes) <= MAX_OPTIONS and ((codes % 1 == 0) & (abs(codes) < 1e9)).all()
    text = table.wording.get(name, name)
    options = dict.fromkeys(map(int, codes if are_codes else ()), "")
    return Item.model_construct(id=name, text=text * (text != name), options=options)
