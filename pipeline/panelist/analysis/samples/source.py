"""From whatever the user names to the arrays that an analysis needs.

Every analysis starts the same way, and passes each sample's group and warnings on:

    def kind(source: Source, *, instrument: InstrumentLike = None,
             where: str | None = None, by: Columns = ()) -> Results[Kind]:
        found = samples(source, instrument=instrument, where=where, by=by)
        return Results(Kind(group=s.group, n=s.n, warnings=s.warnings, ...) for s in found)

Declarations about a plain table (missing codes, labels, item columns) travel inside the source, as
`Survey(path, missing=[-9])`, so an analysis needs no parameters for them. So does `Pooled(source)`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.analysis.result import group_name
from panelist.analysis.samples.columns import Columns, column, mentioned, names
from panelist.analysis.samples.matrix import as_matrix
from panelist.analysis.samples.twins import with_twins_joined
from panelist.analysis.samples.units import MIN_UNITS
from panelist.analysis.samples.weights import unused_weights
from panelist.dataset.dataset import Dataset
from panelist.dataset.location import is_url
from panelist.dataset.schema import ANSWER, RESPONDENT
from panelist.dataset.views import new_connection
from panelist.errors import InputError, did_you_mean, listed
from panelist.importing.survey.survey import Responses, Survey, TableLike
from panelist.questionnaire.instrument import Instrument, Item
from panelist.stats.arrays import Floats, Ints, Mask
from panelist.stats.descriptive.totals import prorated_totals

MAX_GROUPS = 10_000
MIN_REPEATS = 30

InstrumentLike: TypeAlias = str | Path | Instrument | None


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
    experimental conditions, and `unanswered` is the design of those who answered no item.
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
) -> list[Sample]:
    """One sample for each combination of the `by` columns (a list, or "a,b"), in sorted order.

    Several instruments, variants or models are kept apart and named in `group`, unless `pool`
    names "model" or "variant". `where` is SQL on a dataset's `answers`, or on a table's columns.
    A respondent without any answer is left out, so absent rows and empty ones give one sample.
    `by_cell` also splits by the factors, and by persona where each answers a cell many times.
    Personas with the same prompts share a `persona_id`, unless `own_ids` are needed for a join.
    Where a study has weights, every sample warns that they are not used, unless the caller is
    `weighted` and takes them from `weights_of`.
    """
    while isinstance(source := opened(source), Pooled):
        source, pool = source.source, [*pool, "model"]
    if isinstance(source, Dataset):
        own_ids |= "persona_id" in (name.casefold() for name in (*names(by), *pool))
        chosen = chosen_instruments(source, instrument)
        parts = [_from_dataset(source, one, where, own_ids) for one in chosen]
    else:
        loaded = None if instrument is None else Instrument.load(instrument)
        table = source.cells(loaded)
        if as_matrix(table.frame) is not None:
            raise InputError(
                f"{table.name} is a correlation matrix, not answers.",
                "Only `analyze ega` takes one, with the number of respondents as `n=`.",
                place=table.name,
            )
        parts = [filtered(source.read(loaded, table), where)]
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
        silent += [f"({group_name(one.group or whole)})" for one in own if not one.n]
    # Refusals are not random, so a group that is lost whole must not just be absent.
    lost = [f"Nobody answered, so there is no result, in: {listed(silent)}."] if silent else []
    notes = lost + ([] if weighted else unused_weights(source))
    return [replace(sample, warnings=(*sample.warnings, *notes)) for sample in found]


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


def _codes(instrument: Instrument) -> list[tuple[str, list[int]]]:
    return [(item.id, list(instrument.scale_of(item))) for item in instrument.items]


def _from_dataset(
    dataset: Dataset, instrument: Instrument, where: str | None, own_ids: bool
) -> Responses:
    wide = dataset.wide(instrument.name, where=where)
    items, notes = instrument.ids, []
    if tested := mentioned(where, [name for name in ANSWER if name not in ("item", "subscale")]):
        notes.append(
            f"The condition tests single answers ({listed(tested)}). Those that fail it count as "
            "missing, and respondents left with none are not counted as lost."
        )
    if mentioned(where, ["item", "subscale"]):
        kept = dataset.sql(
            f"SELECT DISTINCT item FROM answers WHERE instrument = ? AND ({where}\n)",
            [instrument.name],
        )["item"]
        if 0 < len(kept) < len(items):
            notes.append(f"The condition keeps {len(kept)} of the {len(items)} items.")
            items = tuple(item for item in items if item in kept)
    part = Responses(
        name=dataset.location.name,
        items=items,
        scores=wide.select(items).cast(pl.Float64).to_numpy(order="c"),
        design=wide.drop(instrument.ids),
        factors=tuple(dataset.manifest.factors),
        instrument=instrument,
        notes=tuple(notes),
    )
    return part if own_ids else with_twins_joined(dataset, instrument, part)


def filtered(responses: Responses, where: str | None) -> Responses:
    if not where:
        return responses
    answers = pl.DataFrame(responses.scores, schema=list(responses.items), orient="row")
    table = answers.fill_nan(None).with_columns(responses.design).with_row_index(" row")
    with new_connection() as connection:
        connection.register("answers", table)
        try:
            kept = connection.sql(f'SELECT " row" FROM answers WHERE ({where}\n) ORDER BY 1').pl()
        except duckdb.Error as error:
            hint = " Text goes in 'single' quotes." if '"' in where else ""
            raise InputError(f"Cannot apply the condition {where}.{hint} {error}") from None
    rows = kept.to_series().to_numpy()
    return replace(responses, scores=responses.scores[rows], design=responses.design[rows])


def _split(part: Responses, by: list[str]) -> Iterator[Sample]:
    by = list(dict.fromkeys(column(part.design, name) for name in by))
    offset, sign = np.zeros(len(part.items)), np.ones(len(part.items))
    subscales = {"total": list(range(len(part.items)))}
    if instrument := part.instrument:
        subscales, known = {}, {item.id: item for item in instrument.items}
        for index, name in enumerate(part.items):
            offset[index], sign[index] = instrument.keying(known[name])
            subscales.setdefault(instrument.subscale_of(known[name]), []).append(index)
    answered = np.isfinite(part.scores).sum(axis=1) > 0
    for group, everyone in groups(part.design, by):
        rows = everyone[answered[everyone]]
        silent = len(everyone) - len(rows)
        lost = [f"{silent:,} of {len(everyone):,} respondents answered no item and are left out."]
        scores, design = part.scores[rows], part.design[rows]
        yield Sample(
            group=group,
            items=part.items,
            scores=scores,
            keyed=offset + sign * scores,
            subscales=subscales,
            design=design,
            instrument=instrument,
            warnings=(*part.notes, *(lost if silent else ())),
            columns=part.columns,
            factors=tuple(part.factors),
            unanswered=part.design[everyone[~answered[everyone]]] if silent else pl.DataFrame(),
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
