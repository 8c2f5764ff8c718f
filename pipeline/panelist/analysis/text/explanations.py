"""The explanations behind a sample's scores, and a choice of them for a person to code."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import duckdb
import numpy as np
import polars as pl

from panelist.analysis.samples.columns import Columns
from panelist.analysis.samples.source import (
    InstrumentLike,
    Sample,
    Source,
    samples,
    subscale_named,
    unpooled,
)
from panelist.analysis.seeds import check_seed
from panelist.dataset.schema import WAVE
from panelist.errors import InputError
from panelist.files.tables.cells import tidy
from panelist.importing.survey.survey import Survey
from panelist.stats.arrays import Ints, Mask

T = TypeVar("T")

_BATCH = 100_000
_KEYS = ("respondent_id", "variant", "instrument")


class ExplanationChunk(NamedTuple):
    """Explanations, each with its respondent's `row` and the `column` of its item."""

    row: Ints
    column: Ints
    texts: pl.Series


class Explanations:
    """Those of the scored answers in `found`, which are the samples of this source.

    Rows are counted through all the samples. The texts are never all in memory at once.
    """

    def __init__(self, source: Source, found: Sequence[Sample], where: str | None) -> None:
        self._source, self._found, self._where = unpooled(source), found, where
        ends = np.cumsum([sample.n for sample in found])
        self.rows = [slice(end - sample.n, end) for sample, end in zip(found, ends, strict=True)]
        self.sample_of_row = np.repeat(np.arange(len(found)), [sample.n for sample in found])
        self._scored = np.zeros((ends[-1], max(len(sample.items) for sample in found)), bool)
        for sample, rows in zip(found, self.rows, strict=True):
            self._scored[rows, : len(sample.items)] = ~np.isnan(sample.scores)

    def read(self, use: Callable[[Iterator[ExplanationChunk]], T]) -> T:
        """What `use` makes of them all. It may be called again, if a run replaces a file."""
        if isinstance(self._source, Survey):
            return use(self._placed(self._of_table(self._source)))
        query = (
            f"SELECT {', '.join(self._keys)}, item, explanation FROM answers "
            f"WHERE ({self._where or 'true'}\n)"
        )

        def stream(connection: duckdb.DuckDBPyConnection) -> T:
            # Each batch is joined with all the respondents, so it is never smaller than they are.
            batches = connection.sql(query).to_arrow_reader(max(_BATCH, len(self._scored)))
            return use(self._placed(map(pl.DataFrame, batches)))

        return self._source.read(stream, query)

    def written(self) -> list[Mask]:
        """For each sample, respondents × items: whether the answer has an explanation."""

        def mark(batches: Iterator[ExplanationChunk]) -> Mask:
            marks = np.zeros_like(self._scored)
            for batch in batches:
                marks[batch.row, batch.column] = True
            return marks

        marks = self.read(mark)
        return [marks[r, : len(s.items)] for r, s in zip(self.rows, self._found, strict=True)]

    def texts(self, rows: Ints, columns: Ints) -> pl.Series:
        """The explanations at these places, in their order."""
        places = np.full(self._scored.shape, -1, np.int32)
        places[rows, columns] = np.arange(len(rows))

        def collect(batches: Iterator[ExplanationChunk]) -> pl.Series:
            # As Python's strings, which unlike polars' keep no hold on the rest of their batch.
            found: dict[int, str] = {}
            for row, column, texts in batches:
                place = places[row, column]
                found.update(zip(place[place >= 0].tolist(), texts.filter(place >= 0), strict=True))
            return pl.Series([found.get(k) for k in range(len(rows))], dtype=pl.String)

        return self.read(collect)

    @property
    def _keys(self) -> tuple[str, ...]:
        has_waves = not isinstance(self._source, Survey) and self._source.manifest.waves
        return (*_KEYS, WAVE) if has_waves else _KEYS

    def _of_table(self, source: Survey) -> Iterator[pl.DataFrame]:
        responses = source.read(self._found[0].instrument)
        keys = responses.design.select(name for name in _KEYS[:2] if name in responses.design)
        for texts in () if responses.explanations is None else responses.explanations:
            yield keys.with_columns(item=pl.lit(texts.name), explanation=texts)

    def _placed(self, frames: Iterable[pl.DataFrame]) -> Iterator[ExplanationChunk]:
        ids = list(dict.fromkeys(item for sample in self._found for item in sample.items))
        columns = np.full((len(self._found), len(ids) + 1), -1)
        for own, sample in zip(columns, self._found, strict=True):
            own[[ids.index(item) for item in sample.items]] = np.arange(len(sample.items))
        designs = (s.design.select(k for k in self._keys if k in s.design) for s in self._found)
        people = pl.concat(own.cast({pl.Enum: pl.String}) for own in designs)
        people, any_written = people.with_row_index("row"), False
        for frame in frames:
            frame = frame.filter(pl.col("explanation") != "")
            any_written |= not frame.is_empty()
            keys = [name for name in self._keys if name in frame]
            frame = frame.join(people, keys, nulls_equal=True, maintain_order="left")
            row = frame["row"].to_numpy().astype(np.int64)
            item = frame["item"].replace_strict(ids, range(len(ids)), default=len(ids))
            column = columns[self.sample_of_row[row], item.to_numpy().astype(np.int64)]
            kept = (column >= 0) & self._scored[row, column]
            yield ExplanationChunk(row[kept], column[kept], frame["explanation"].filter(kept))
        if not any_written:
            raise InputError(
                "These answers have no explanations.",
                "Ask for them in the study, or give a long table with an `explanation` column.",
            )


def sample_explanations(
    source: Source,
    *,
    n: int = 100,
    top: str | None = None,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    seed: int = 0,
) -> pl.DataFrame:
    """Draw a sample of the respondents' explanations, for a person to read and classify.

    - `n` is the number of explanations to draw at random from each group.
    - `top` names a subscale. The `n` respondents with its highest totals are then taken instead,
      each with all their explanations of its items. Ties are decided at random.

    It returns a polars frame with a row for each explanation, and an empty column `code` to fill
    in.
    """
    check_seed(seed)
    if n < 1:
        raise InputError("The size of the sample must be 1 or more.")
    found = samples(source, instrument=instrument, where=where, by=by)
    top = None if top is None else subscale_named(top, found)
    explanations, random = Explanations(source, found, where), np.random.default_rng(seed)
    chosen, places = [], []
    for sample, own, written in zip(found, explanations.rows, explanations.written(), strict=True):
        if top is None:
            cells = np.argwhere(written)[random.permutation(written.sum())[:n]]
        elif columns := sample.subscales.get(top):
            totals = sample.totals(top)
            able = np.flatnonzero(~np.isnan(totals) & written[:, columns].any(axis=1))
            able = random.permutation(able)
            best = able[np.argsort(-totals[able], kind="stable")][:n]
            cells = np.array([(r, c) for r in best for c in columns if written[r, c]], int)
        else:
            continue
        rows, items = cells.reshape(-1, 2).T
        chosen.append((sample, rows, items))
        places.append([own.start + rows, items])
    texts, parts = explanations.texts(*np.concatenate(places, axis=1)), []
    for sample, rows, items in chosen:
        parts.append(_sheet(sample, rows, items, texts[: len(rows)]))
        texts = texts[len(rows) :]
    return pl.concat(parts, how="diagonal_relaxed")


def _sheet(sample: Sample, rows: Ints, items: Ints, texts: pl.Series) -> pl.DataFrame:
    scale = {column: name for name, columns in sample.subscales.items() for column in columns}
    totals = {name: sample.totals(name) for name in sample.subscales}
    wording = {item.id: item.text for item in sample.definitions}
    ids = [sample.items[item] for item in items]
    total = [totals[scale[item]][row] for row, item in zip(rows, items, strict=True)]
    own = {
        "subscale": pl.Series([scale[item] for item in items], dtype=pl.String),
        "total": tidy(pl.Series(total, dtype=pl.Float64)),
        "item": pl.Series(ids, dtype=pl.String),
        "item_text": pl.Series([wording.get(item) for item in ids], dtype=pl.String),
        "score": tidy(pl.Series(sample.scores[rows, items])),
        "explanation": texts,
        "code": pl.Series([None] * len(rows), dtype=pl.String),
    }
    design = sample.design[rows]
    return design.rename({c: f"source_{c}" for c in own if c in design}).with_columns(**own)
