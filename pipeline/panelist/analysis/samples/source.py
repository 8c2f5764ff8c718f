"""From whatever the user names to the arrays that an analysis needs.

Every analysis starts the same way, and passes each sample's group and warnings on:

    def kind(source: Source, *, instrument: InstrumentLike = None,
             where: str | None = None, by: Columns = ()) -> Results[Kind]:
        found = samples(source, instrument=instrument, where=where, by=by)
        return Results(Kind(group=s.group, n=s.n, warnings=s.warnings, ...) for s in found)

Declarations about a plain table (missing codes, labels, item columns) travel inside the source, as
`Survey(path, missing=[-9])`, so an analysis needs no parameters for them. So does `Pooled(source)`.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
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
from panelist.analysis.samples.units import MIN_UNITS
from panelist.analysis.samples.weights import SampleWeights, unused_weights
from panelist.dataset.dataset import Dataset
from panelist.dataset.derived.wide import beside, pivoted
from panelist.dataset.location import is_url
from panelist.dataset.schema import ANSWER, NO_ANSWER, NOT_SHOWN, RESPONDENT, own_name
from panelist.dataset.views import identifier, new_connection
from panelist.errors import InputError, did_you_mean, listed
from panelist.importing.survey.survey import Responses, Survey, TableLike
from panelist.questionnaire.instrument import Instrument, Item
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.descriptive.totals import LEAST_ANSWERED, prorated_totals

MAX_GROUPS = 10_000
MIN_REPEATS = 30
_SKIPPED = -1_000_000

InstrumentLike: TypeAlias = str | Path | Instrument | None


class NoSuchItems(InputError):
    """No instrument has items of a type that the analysis takes."""


@dataclass(frozen=True)
class Pooled:
    """A source whose models are to be analysed as one sample."""

    source: "Source"


Source: TypeAlias = Dataset | Survey | Pooled | TableLike


@dataclass(frozen=True)
class Sample:
    """One group's answers to one instrument. Every row has at least one answer.

    `scores` (as answered) and `keyed` (reverse keys applied) are n × p, with NaN for missing, in
    the order of `items`. `subscales` gives each scale's column indices; without an instrument all
    columns form one scale, `total`, and may be continuous. `design` has a row per respondent:
    `respondent_id`, `persona_id` and the source's other columns. `cells` labels each row 0, 1, …
    by its factor levels, and by its persona where most answer a cell more than once.
    `warnings` belong in the result: they say, for one, which columns were taken for items.
    `columns` gives each item's column, where the source is a table. `factors` names the design's
    experimental conditions, and `unanswered` is the design of those who answered no item and lost
    some. `unasked` is that of those who lost none: each item was not shown, or got an answer such
    as "Don't know". `skipped` marks such items, for the sample's rows and then for `unanswered`.

    No scale in `subscales` has items that differ in range: each of those is a scale of its own.
    What sums nothing, such as a factor model, takes the instrument's grouping from `intended`.
    """

    group: dict[str, Any]
    items: tuple[str, ...]
    scores: Floats
    keyed: Floats
    subscales: dict[str, list[int]]
    design: pl.DataFrame
    instrument: Instrument | None = None
    warnings: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    factors: tuple[str, ...] = ()
    unanswered: pl.DataFrame = field(default_factory=pl.DataFrame)
    unasked: pl.DataFrame = field(default_factory=pl.DataFrame)
    skipped: Mask | None = None
    weighting: SampleWeights | None = None

    @property
    def n(self) -> int:
        return len(self.scores)

    @cached_property
    def cells(self) -> Ints:
        return _cells(self.design, self.factors)

    @property
    def instrument_name(self) -> str:
        return self.instrument.name if self.instrument else ""

    @property
    def definitions(self) -> list[Item]:
        """The instrument's items in the order of `items`; none without an instrument."""
        known = {item.id: item for item in self.instrument.items} if self.instrument else {}
        return [known[name] for name in self.items if known]

    @property
    def intended(self) -> dict[str, list[int]]:
        if self.instrument and self.instrument.mixed_ranges:
            return _subscales(self.instrument, self.items, ())
        return self.subscales

    @property
    def has_one_range(self) -> bool:
        """Whether the items of all subscales can be summed together."""
        if not self.instrument:
            return True
        ends = np.hstack([np.empty((2, 0)), *map(self.item_ranges, self.subscales)])
        return bool((ends == ends[:, :1]).all())

    def weights(self, *, with_unanswered: bool = False) -> Floats | None:
        """Each row's weight, and then those of `unanswered`. Only `weighted_samples` have any."""
        frames = [self.design, *([self.unanswered] if with_unanswered else [])]
        own = self.weighting
        return np.concatenate([own.of(frame) for frame in frames if frame.width]) if own else None

    def lost(self) -> Mask:
        """The answers that are lost, for the sample's rows and then for `unanswered`."""
        silent = np.ones((self.unanswered.height, len(self.items)), bool)
        absent = np.vstack([np.isnan(self.scores), silent])
        return absent if self.skipped is None else absent & ~self.skipped

    def could_total(self, subscale: str) -> Mask:
        """Who would have a total if nothing were lost, in the rows of `lost`."""
        if self.skipped is None:
            return np.ones(self.n + self.unanswered.height, bool)
        given = ~self.skipped[:, self.subscales[subscale]]
        return given.mean(axis=1) >= LEAST_ANSWERED - 1e-9

    def asked(self, subscale: str) -> "Sample":
        """Without those who would have no total even if nothing were lost. They are `unasked`."""
        if self.skipped is None:
            return self
        kept = self.could_total(subscale)
        own, silent = kept[: self.n], kept[self.n :]
        gone = [self.unasked, self.design.filter(~own)]
        gone += [self.unanswered.filter(~silent)] if len(silent) else []
        return replace(
            self,
            scores=self.scores[own],
            keyed=self.keyed[own],
            design=self.design.filter(own),
            unanswered=self.unanswered.filter(silent) if len(silent) else self.unanswered,
            unasked=pl.concat(frame for frame in gone if frame.width),
            skipped=self.skipped[kept],
        )

    def keyed_or_lost(self, subscale: str) -> Floats:
        """A subscale's scores with NaN for loss alone: a skipped item counts as in a total."""
        columns = self.subscales[subscale]
        keyed = self.keyed[:, columns]
        if self.skipped is None:
            return keyed
        with np.errstate(invalid="ignore"):
            means = np.nansum(keyed, axis=1) / np.isfinite(keyed).sum(axis=1)
        return np.where(self.skipped[: self.n, columns], means[:, None], keyed)

    def group_without(self, *columns: str) -> tuple[tuple[str, Any], ...]:
        """What the samples that differ only in these columns have in common."""
        return tuple(pair for pair in self.group.items() if pair[0] not in columns)

    def complete(self, subscale: str) -> Mask:
        """Who answered every item of the subscale."""
        return ~np.isnan(self.keyed[:, self.subscales[subscale]].sum(axis=1))

    def totals(self, subscale: str) -> Floats:
        """Each respondent's keyed sum: prorated from 80% of the items, and NaN with fewer."""
        columns = self.subscales[subscale]
        ends = self.item_ranges(subscale) if self.instrument else None
        return prorated_totals(self.keyed[:, columns], ends)

    def item_ranges(self, subscale: str) -> Floats:
        """The items' lowest and highest codes, 2 × items. Without an instrument, those seen."""
        columns, items = self.subscales[subscale], self.definitions
        if not self.instrument:
            seen = self.keyed[:, columns]
            ends = np.fmin.reduce(seen, axis=None), np.fmax.reduce(seen, axis=None)
            return np.repeat(np.array(ends)[:, None], len(columns), axis=1)
        codes = [self.instrument.scale_of(items[column]) for column in columns]
        return np.array([list(map(min, codes)), list(map(max, codes))], float)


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
) -> list[Sample]:
    """One sample for each combination of the `by` columns (a list, or "a,b"), in sorted order.

    Several instruments, variants or models are kept apart and named in `group`, unless `pool`
    names "model" or "variant". `where` is SQL on a dataset's `answers`, or on a table's columns.
    A respondent without any answer is left out, so absent rows and empty ones give one sample.
    `by_cell` also splits by the factors, and by persona where each answers a cell many times.
    Personas with the same prompts share a `persona_id`, unless `own_ids` are needed for a join.
    Where a study has weights, every sample warns that they are not used, unless the caller is
    `weighted` and takes them from `weights_of`.
    `types` may add "choice" and "number", whose items are then columns that no subscale has.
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
        parts = [filtered(source.read(loaded, table), where, types)]
    answered = [part for part in parts if not np.isnan(part.scores).all()]
    if not answered:
        cause = f"No answers meet the condition {where}" if where else "There are no answers"
        raise InputError(f"{cause} in {parts[0].name if parts else source}.")
    apart = [
        name
        for name in ("instrument", "variant", "model")
        if name not in pool and len({v for p in answered for v in _levels(p.design, name)}) > 1
    ]
    found, silent = [], []
    for part in parts:
        keys = [*apart, *(_cell_columns(part) if by_cell else ()), *names(by)]
        own = list(_split(part, keys))
        found += [sample for sample in own if sample.n]
        whole = {"instrument": part.instrument.name} if part.instrument else {}
        silent += [f"({group_name(one.group or whole)})" for one in own if _is_lost(one)]
    # Refusals are not random, so a group that is lost whole must not just be absent.
    lost = [f"Nobody answered, so there is no result, in: {listed(silent)}."] if silent else []
    notes = lost + ([] if weighted else unused_weights(source))
    return [replace(sample, warnings=(*sample.warnings, *notes)) for sample in found]


def _is_lost(sample: Sample) -> bool:
    return not sample.n and bool(sample.unanswered.height or not sample.unasked.height)


def _having(instruments: list[Instrument], types: Collection[str], place: str) -> list[Instrument]:
    """Those with an item of one of the `types`."""
    found = [one for one in instruments if any(item.type in types for item in one.items)]
    if instruments and not found:
        own = dict.fromkeys(item.type for one in instruments for item in one.answered)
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
    items, notes = tuple(item.id for item in instrument.items if item.type in types), []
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
        design=beside(people, instrument.ids),
        not_shown=skipped,  # An analysis need not tell these from `no_answer`.
        factors=tuple(dataset.manifest.factors),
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
    for item in (item for item in part.instrument.items if item.type in types):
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


def _subscales(
    instrument: Instrument, items: Sequence[str], split: Collection[str]
) -> dict[str, list[int]]:
    """The ratings' columns by subscale. Each item of a subscale to `split` is one by itself."""
    found: dict[str, list[int]] = {}
    known = {item.id: instrument.subscale_of(item) for item in instrument.ratings}
    taken = set(known.values())
    for index, item in enumerate(items):
        if (name := known.get(item)) is not None:
            alone = f"{name}: {item}" if item in taken else item
            found.setdefault(alone if name in split else name, []).append(index)
    return found


def _without_total(instrument: Instrument, items: Sequence[str]) -> dict[str, str]:
    """The subscales whose `items` differ in range, each with a warning."""
    own = instrument if len(items) == len(instrument.items) else instrument.only(items)
    return {
        name: f"The items of {name} differ in range ({listed(f'{a} to {b}' for a, b in ranges)}), "
        "so they have no total, and each counts as a scale by itself. To sum those of one range, "
        "give them a `subscale` of their own."
        for name, ranges in own.mixed_ranges.items()
    }


def _split(part: Responses, by: list[str]) -> Iterator[Sample]:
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
        subscales = _subscales(instrument, part.items, mixed)
    answered, skipped = np.isfinite(part.scores).sum(axis=1) > 0, part.skipped
    unasked = np.zeros(len(answered), bool) if skipped is None else skipped.all(axis=1)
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
            warnings=(*part.notes, *mixed.values(), *left),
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


def _cells(design: pl.DataFrame, factors: Sequence[str]) -> Ints:
    keys = list(dict.fromkeys([*factors, *(c for c in ("model", "variant") if c in design)]))
    # Differences between personas are what a scale should measure, so only a few are cells.
    few = design["persona_id"].n_unique() < MIN_UNITS
    if few and design.select(*keys, "persona_id").is_duplicated().sum() > design.height / 2:
        keys.append("persona_id")
    labels = pl.struct(keys).rank("dense") - 1 if keys else pl.zeros(pl.len())
    return design.select(labels.cast(pl.Int64)).to_series().to_numpy()
