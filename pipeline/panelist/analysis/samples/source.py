"""From whatever the user names to the arrays that an analysis needs.

Every analysis starts the same way, and passes each sample's group and warnings on:

    def kind(source: Source, *, instrument: InstrumentLike = None,
             where: str | None = None, by: Columns = ()) -> Results[Kind]:
        found = samples(source, instrument=instrument, where=where, by=by)
        return Results(Kind(group=s.group, n=s.n, warnings=s.warnings, ...) for s in found)

Declarations about a plain table (missing codes, labels, item columns) travel inside the source, as
`Survey(path, missing=[-9])`, so an analysis needs no parameters for them. So does `Pooled(source)`.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.analysis.result import group_name
from panelist.analysis.samples.clones import with_clones_joined
from panelist.analysis.samples.columns import Columns, column, mentioned, names
from panelist.analysis.samples.matrix import as_matrix
from panelist.analysis.samples.sample import Sample as Sample
from panelist.analysis.samples.sample import by_subscale
from panelist.analysis.samples.weights import unused_weights
from panelist.dataset.dataset import Dataset
from panelist.dataset.derived.wide import beside, pivoted
from panelist.dataset.location import is_url
from panelist.dataset.schema import ANSWER, NO_ANSWER, NOT_SHOWN, RESPONDENT, WAVE, own_name
from panelist.dataset.views import identifier, new_connection
from panelist.errors import InputError, did_you_mean, listed
from panelist.importing.survey.survey import Responses, Survey, TableLike
from panelist.questionnaire.conjoint import written_items
from panelist.questionnaire.instrument import Instrument
from panelist.stats.arrays import Ints

MAX_GROUPS = 10_000
MIN_REPEATS = 30
_SKIPPED = -1_000_000

InstrumentLike: TypeAlias = str | Path | Instrument | None


class NoAnswers(InputError):
    """There is no answer that the analysis could use."""


class NoSuchItems(NoAnswers):
    """No instrument has items of a type that the analysis takes."""


@dataclass(frozen=True)
class Pooled:
    """Wrap a source in this to analyse all of its models as one sample.

    An analysis otherwise gives each model a result of its own.
    `panelist.reliability(panelist.Pooled("data/study"))` gives one for them all.
    """

    source: "Source"
    """The dataset or the table that holds the answers of several models."""


Source: TypeAlias = Dataset | Survey | Pooled | TableLike


def samples(
    source: Source,
    *,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    pool: Sequence[str] = (),
    by_cell: bool = False,
    own_ids: bool = False,
    weighted: bool = False,
    types: Collection[str] = ("rating",),
    totals: bool = True,
) -> list[Sample]:
    """One sample for each combination of the `by` columns (a list, or "a,b"), in sorted order.

    Several instruments, variants, models or waves are kept apart and named in `group`, unless
    `pool` names "model", "variant" or "wave". Waves come in the study's order.
    `where` is SQL on a dataset's `answers`, or on a table's columns.
    A respondent without any answer is left out, so absent rows and empty ones give one sample.
    `by_cell` also splits by the factors, and by persona where each answers a cell many times.
    Personas with the same prompts share a `persona_id`, unless `own_ids` are needed for a join.
    Where a study has weights, every sample warns that they are not used, unless the caller is
    `weighted` and takes them from `weights_of`.
    `types` may add "choice" and "number", whose items are then columns that no subscale has.
    A caller that sums no `totals` is not warned of the subscales that have none.
    """
    while isinstance(source := opened(source), Pooled):
        source, pool = source.source, [*pool, "model"]
    if isinstance(source, Dataset):
        own_ids |= "persona_id" in (name.casefold() for name in (*names(by), *pool))
        chosen = chosen_instruments(source, instrument)
        having = _having(chosen, types, source.location.name)
        parts = [_from_dataset(source, one, where, own_ids, types) for one in having]
    else:
        loaded = None if instrument is None else Instrument.load(instrument)
        table = source.cells(loaded)
        if as_matrix(table.frame) is not None:
            raise InputError(
                f"{table.name} is a correlation matrix, not answers.",
                "Only `analyze ega` takes one, with the number of respondents as `n=`.",
                place=table.name,
            )
        _having([loaded] if loaded else [], types, table.name)
        read, wide = source.read(loaded, table), loaded.wide_draws if loaded else ()
        conditions = tuple(name for name in read.factors if name not in wide)
        parts = [filtered(replace(read, factors=conditions), where, types)]
    answered = [part for part in parts if not np.isnan(part.scores).all()]
    if not answered:
        cause = f"No answers meet the condition {where}" if where else "There are no answers"
        raise NoAnswers(f"{cause} in {parts[0].name if parts else source}.")
    waves = [WAVE] if _has_waves(source, parts[0].design) else []
    apart = [
        name
        for name in ("instrument", "variant", "model", *waves)
        if name not in pool and len({v for p in answered for v in _levels(p.design, name)}) > 1
    ]
    found, silent = [], []
    for part in parts:
        keys = [*apart, *(_cell_columns(part) if by_cell else ()), *names(by)]
        own = list(_split(part, keys, totals))
        found += [sample for sample in own if sample.n]
        whole = {"instrument": part.instrument.name} if part.instrument else {}
        silent += [f"({group_name(one.group or whole)})" for one in own if _is_lost(one)]
    # Refusals are not random, so a group that is lost whole must not just be absent.
    lost = [f"Nobody answered, so there is no result, in: {listed(silent)}."] if silent else []
    notes = lost + ([] if weighted else unused_weights(source))
    return [replace(sample, warnings=(*sample.warnings, *notes)) for sample in found]


def _has_waves(source: Dataset | Survey, design: pl.DataFrame) -> bool:
    """A table or an import has them where it holds the same people at several levels of `wave`."""
    if isinstance(source, Dataset) and (source.manifest.study or source.manifest.members):
        return bool(source.manifest.waves)
    return WAVE in design and design.n_unique(["persona_id", WAVE]) > design.n_unique("persona_id")


def _is_lost(sample: Sample) -> bool:
    return not sample.n and bool(sample.unanswered.height or not sample.unasked.height)


def _having(instruments: list[Instrument], types: Collection[str], place: str) -> list[Instrument]:
    """Those with an item of one of the `types`."""
    found = [one for one in instruments if one.of_types(types)]
    if instruments and not found:
        own = dict.fromkeys(
            item.type for one in instruments for item in written_items(one.answered)
        )
        raise NoSuchItems(
            f"This analysis needs items of the type {' or '.join(types)}, and those of "
            f"{listed(one.name for one in instruments)} are of others: {listed(own)}.",
            "Their answers are in the view `answers`. Where an item's options are the points of a "
            "scale, give it `type: rating`.",
            place=place,
        )
    return found


def opened(source: Source) -> Dataset | Survey | Pooled:
    """A source as the dataset or the table that it is."""
    if isinstance(source, Dataset | Survey | Pooled):
        return source
    if isinstance(source, str | Path):
        path = Path(source).expanduser()
        if is_url(source) or path.is_dir() or path.suffix.lower() == ".zip":
            return Dataset(source)
    return Survey(source)


def unpooled(source: Source) -> Dataset | Survey:
    """The dataset or the table behind a source."""
    source = opened(source)
    return unpooled(source.source) if isinstance(source, Pooled) else source


def subscale_named(name: str, found: Sequence[Sample]) -> str:
    """The samples' subscale of that name, in any letter case."""
    known = {own.casefold(): own for sample in found for own in sample.subscales}
    if name.casefold() not in known:
        raise InputError(f"There is no subscale '{name}'.", did_you_mean(name, known.values()))
    return known[name.casefold()]


def _levels(design: pl.DataFrame, name: str) -> list[Any]:
    return design[name].unique().to_list() if name in design.columns else []


def chosen_instruments(dataset: Dataset, wanted: InstrumentLike) -> list[Instrument]:
    if wanted is None:
        return list(dataset.instruments.values())
    if isinstance(wanted, str) and (wanted in dataset.instruments or not Path(wanted).suffix):
        return [dataset.instrument(wanted)]
    given = Instrument.load(wanted)
    stored = dataset.instrument(given.name)
    if _codes(given) != _codes(stored):
        raise InputError(
            f"The instrument '{given.name}' has other items or options than the one in "
            f"{dataset.path}.",
            "Name the dataset's own, or leave the instrument out.",
        )
    return [given]


def _codes(instrument: Instrument) -> list[tuple[str, str, list[int]]]:
    return [(i.id, i.type, list(instrument.scale_of(i))) for i in instrument.answered]


def _from_dataset(
    dataset: Dataset,
    instrument: Instrument,
    where: str | None,
    own_ids: bool,
    types: Collection[str],
) -> Responses:
    items, notes = tuple(item.id for item in instrument.of_types(types)), []
    design = dataset.manifest.design
    number = identifier(own_name("answer_number", design))
    value = f"coalesce(score, {number})" if "number" in types else "score"
    # A mark among the values saves a second matrix, where most datasets have nothing to mark.
    mark = "'-inf'::DOUBLE" if "number" in types else _SKIPPED
    value = f"if(status IN ('{NO_ANSWER}', '{NOT_SHOWN}'), {mark}, {value})"
    people, found = pivoted(dataset, instrument.name, {"value": (value, items)}, where)
    own = [own_name(name, design) for name in ANSWER if name not in ("item", "subscale")]
    if tested := mentioned(where, own):
        notes.append(
            f"The condition tests single answers ({listed(tested)}). Those that fail it count as "
            "missing, and respondents left with none are not counted as lost."
        )
    if mentioned(where, ["item", "subscale"]):
        kept = dataset.sql(
            f"SELECT DISTINCT item FROM answers WHERE instrument = ? AND ({where}\n)",
            [instrument.name],
        )["item"]
        if 0 < len(left := tuple(item for item in items if item in kept)) < len(items):
            notes.append(f"The condition keeps {len(left)} of the {len(items)} items.")
            items = left
    scores = found["value"].select(items).cast(pl.Float64).to_numpy(order="c", writable=True)
    skipped = scores == (-np.inf if "number" in types else _SKIPPED)
    scores[skipped] = np.nan
    part = Responses(
        name=dataset.location.name,
        items=items,
        scores=scores,
        design=beside(dataset.manifest.in_wave_order(people), instrument.ids),
        not_shown=skipped,  # An analysis need not tell these from `no_answer`.
        factors=tuple(dataset.manifest.conditions),
        instrument=instrument,
        notes=tuple(notes),
    )
    return part if own_ids else with_clones_joined(dataset, instrument, part)


def _with_types(part: Responses, types: Collection[str]) -> Responses:
    """With the items of these types as its scores, in the instrument's order."""
    if not part.instrument or (set(types) == {"rating"}):
        return part
    rated, skipped = {name: j for j, name in enumerate(part.items)}, part.skipped
    items, scores, marks = [], [], []
    for item in part.instrument.of_types(types):
        items.append(item.id)
        if (j := rated.get(item.id)) is None:
            own = part.others[item.id]
            scores.append(own[item.kind.columns[0]].cast(pl.Float64).to_numpy())
            marks.append(own["status"].is_in([NO_ANSWER, NOT_SHOWN]).to_numpy())
        else:
            scores.append(part.scores[:, j])
            marks.append(np.zeros(len(part.scores), bool) if skipped is None else skipped[:, j])
    values, marked = np.column_stack(scores), np.column_stack(marks)
    return replace(part, items=tuple(items), scores=values, no_answer=None, not_shown=marked)


def rows_where(table: pl.DataFrame, where: str) -> Ints:
    """The rows that meet an SQL condition, in order."""
    with new_connection() as connection:
        connection.register("answers", table.with_row_index(" row"))
        try:
            kept = connection.sql(f'SELECT " row" FROM answers WHERE ({where}\n) ORDER BY 1').pl()
        except duckdb.Error as error:
            hint = " Text goes in 'single' quotes." if '"' in where else ""
            raise InputError(f"Cannot apply the condition {where}.{hint} {error}") from None
    return kept.to_series().to_numpy()


def filtered(
    whole: Responses, where: str | None, types: Collection[str] = ("rating",)
) -> Responses:
    responses = _with_types(whole, types)
    if not where:
        return responses
    single = _with_types(whole, ("rating", "choice", "number"))
    answers = pl.DataFrame(single.scores, schema=list(single.items), orient="row")
    rows = rows_where(answers.fill_nan(None).with_columns(responses.design), where)
    skipped = responses.skipped
    return replace(
        responses,
        scores=responses.scores[rows],
        design=responses.design[rows],
        no_answer=None,
        not_shown=None if skipped is None else skipped[rows],
        others={item: own[rows] for item, own in responses.others.items()},
    )


def _without_total(instrument: Instrument, items: Sequence[str]) -> dict[str, str]:
    """The subscales whose `items` differ in range, each with a warning."""
    own = instrument if len(items) == len(instrument.items) else instrument.only(items)
    return {
        name: f"The items of {name} differ in range ({listed(f'{a} to {b}' for a, b in ranges)}), "
        "so they have no total, and each counts as a scale by itself. To sum those of one range, "
        "give them a `subscale` of their own."
        for name, ranges in own.mixed_ranges.items()
    }


def _split(part: Responses, by: list[str], totals: bool) -> Iterator[Sample]:
    by = list(dict.fromkeys(column(part.design, name) for name in by))
    offset, sign = np.zeros(len(part.items)), np.ones(len(part.items))
    subscales = {"total": list(range(len(part.items)))}
    mixed: dict[str, str] = {}
    if instrument := part.instrument:
        known = {item.id: item for item in instrument.items}
        for index, name in enumerate(part.items):
            if known[name].reverse:
                offset[index], sign[index] = instrument.keying(known[name])
        mixed = _without_total(instrument, part.items)
        subscales = by_subscale(instrument, part.items, mixed)
    answered, skipped = np.isfinite(part.scores).sum(axis=1) > 0, part.skipped
    unasked = np.zeros(len(answered), bool) if skipped is None else np.asarray(skipped.all(axis=1))
    for group, everyone in groups(part.design, by):
        rows, passed = everyone[answered[everyone]], everyone[unasked[everyone]]
        silent = everyone[~(answered | unasked)[everyone]]
        counts = {
            "answered no item and are left out": len(silent),
            "were shown none of the items or chose no scored option, and are left out. That is "
            "not loss": len(passed),
        }
        left = [f"{n:,} of {len(everyone):,} respondents {why}." for why, n in counts.items() if n]
        scores, design = part.scores[rows], part.design[rows]
        yield Sample(
            group=group,
            items=part.items,
            scores=scores,
            keyed=offset + sign * scores,
            subscales=subscales,
            design=design,
            instrument=instrument,
            warnings=(*part.notes, *(mixed.values() if totals else ()), *left),
            columns=part.columns,
            factors=tuple(part.factors),
            unanswered=part.design[silent] if len(silent) else pl.DataFrame(),
            unasked=part.design[passed] if len(passed) else pl.DataFrame(),
            skipped=None if skipped is None else skipped[np.r_[rows, silent]],
        )


def groups(design: pl.DataFrame, by: list[str]) -> Iterator[tuple[dict[str, Any], NDArray[Any]]]:
    if not by:
        yield {}, np.arange(design.height)
        return
    found = design.select(by).with_row_index(" row").group_by(by).agg(" row")
    if found.height > MAX_GROUPS:
        raise InputError(
            f"Splitting by {listed(by)} gives {found.height:,} groups; the limit is "
            f"{MAX_GROUPS:,}.",
            "Split by fewer columns, or choose some rows with `where=`.",
        )
    for *levels, rows in found.sort(by, nulls_last=True).iter_rows():
        yield dict(zip(by, levels, strict=True)), np.array(rows)


def _cell_columns(part: Responses) -> list[str]:
    """The factors, after the persona's attributes if they name it and it is a sample of its own."""
    design = part.design
    keys = [*part.factors, *(name for name in ("model", "variant") if name in design)]
    if design.height < MIN_REPEATS * design.select("persona_id", *keys).n_unique():
        return list(part.factors)
    personas = design.unique("persona_id")
    attributes = [
        name
        for name in design.columns
        if name not in (*RESPONDENT, *part.factors)
        and personas[name].n_unique() > 1
        and design.select("persona_id", name).n_unique() == personas.height
    ]
    if personas.height > 1 and not (
        0 < len(attributes) <= 4 and personas.select(attributes).is_unique().all()
    ):
        attributes = ["persona_id"]
    return [*attributes, *part.factors]
