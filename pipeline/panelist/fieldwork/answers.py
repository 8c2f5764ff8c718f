"""From a study's settled calls to rows of `answers`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from panelist.dataset.calls.attempt import labels_frame
from panelist.dataset.schema import ANSWER, NO_ANSWER, PROFILES_SHOWN, answers_frame
from panelist.design.prompts.pages import Page
from panelist.design.study import Study
from panelist.engine.task import Call, ParsedReply
from panelist.questionnaire.flow.references import is_template
from panelist.questionnaire.formats.probabilities import drawn
from panelist.questionnaire.formats.reading import Reading
from panelist.questionnaire.types import TYPES

# An option's key is its scale's number times this, plus its code.
_SCALE_STEP = 2**16
_ITEM = {
    "item": pl.String, "subscale": pl.String, " offset": pl.Int32, " sign": pl.Int32,
    " scale": pl.Int64,
}  # fmt: skip


class AnswerTable:
    def __init__(self, study: Study, design: pl.Schema) -> None:
        self._seed, self._design = study.spec.seed, design
        self._first_row: dict[str, int] = {}
        rows: list[tuple[Any, ...]] = []
        self._standard_order: list[tuple[int, ...]] = []
        scales: dict[tuple[tuple[tuple[int, str], ...], tuple[int, ...]], int] = {}
        for one in study.instruments:
            self._first_row[one.name] = len(rows)
            for item in one.items:
                options, scored = one.options_of(item), item.kind.is_scored
                scale = (tuple(options.items()), one.no_answer_of(item))
                keyed = (one.subscale_of(item), *one.keying(item)) if scored else (None,) * 3
                rows.append((item.id, *keyed, scales.setdefault(scale, len(scales)) * _SCALE_STEP))
                self._standard_order.append(tuple(options))
        for name, task in study.tasks.items():
            self._first_row[name] = len(rows)
            rows += [(case, None, None, None, None) for case in task.rows]
            self._standard_order += [()] * len(task.rows)
        self._items = pl.DataFrame(rows, _ITEM, orient="row")
        self._options = pl.DataFrame(
            sorted(
                (number * _SCALE_STEP + code, label or None, code in unscored)
                for (options, unscored), number in scales.items()
                for code, label in options
            ),
            {"key": pl.Int64, "answer_label": pl.String, " unscored": pl.Boolean},
            orient="row",
        )
        self._pipes_labels = any(map(is_template, self._options["answer_label"]))
        self._has_conjoint = any(one.conjoints for one in study.instruments)
        self._is_typed = any(len(one.ratings) < len(one.answered) for one in study.instruments)

    def tabulate(self, calls: Sequence[Call], parser_version: int) -> pl.DataFrame:
        pages: list[Page] = [call.task.detail.page for call in calls]
        sizes = np.array([len(page.items) for page in pages])
        readings = [
            own_reading(call.parsed, page, self._seed, call.task.id)
            for call, page in zip(calls, pages, strict=True)
        ]
        whose = np.repeat(np.arange(len(calls)), sizes)
        heads = labels_frame([call.task.labels for call in calls], self._design).with_columns(
            call_id=pl.Series([call.task.id for call in calls]),
            attempt=pl.Series(
                [call.chosen and call.chosen.attempt for call in calls], dtype=pl.Int32
            ),
        )
        distinct = {page: number for number, page in enumerate(dict.fromkeys(pages))}
        # Each distinct page's rows are built once, and then picked for each call that showed it.
        starts = np.cumsum([0, *(len(page.items) for page in distinct)])
        first = starts[[distinct[page] for page in pages]] - (np.cumsum(sizes) - sizes)
        shown = self._shown(list(distinct))[first[whose] + np.arange(len(whose))]

        def column(name: str, lists: Iterator[Any]) -> pl.Series:
            return pl.Series(name, list(chain.from_iterable(lists)), ANSWER[name])

        rows = (
            heads.select("call_id", "attempt")[whose]
            .hstack(shown)
            .with_columns(
                *_typed_columns(readings, pages)
                if self._is_typed
                else [column("score", (reading.values for reading in readings))],
                column("explanation", (reading.explanations for reading in readings)),
                column("status", (reading.statuses for reading in readings)),
                column(
                    "probabilities", (r.probabilities or [None] * len(r.scores) for r in readings)
                )
                if any(reading.probabilities for reading in readings)
                else pl.lit(None, ANSWER["probabilities"]).alias("probabilities"),
                parser_version=pl.lit(parser_version, pl.Int32),
            )
        )
        rows = self._labelled(rows)
        if self._pipes_labels:
            rows = rows.with_columns(_piped_labels(rows["answer_label"], readings, pages))
        if self._has_conjoint:
            profiles = [one for page in pages for one in page.profiles]
            rows = rows.with_columns(pl.Series(PROFILES_SHOWN, profiles, pl.String))
        keyed = pl.col(" offset") + pl.col(" sign") * pl.col("score")
        rows = rows.with_columns(keyed_score=keyed.cast(pl.Int32))
        return answers_frame(heads[whose], rows, self._design)

    def _labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With each chosen option's label. One that is no answer keeps only that."""
        if self._options.is_empty():
            return rows
        code, lists = rows["score"], self._is_typed and "answer_codes" in rows
        if lists:
            codes = rows["answer_codes"].list
            code = code.fill_null(codes.first().set(codes.len() != 1, None))
        keys, known = rows[" scale"] + code, self._options["key"].to_numpy()
        # Adding `keys * 0` leaves no place where there is no code.
        places = keys * 0 + pl.Series(np.searchsorted(known, keys.fill_null(0).to_numpy()))
        labels = self._options["answer_label"].gather(places)
        if self._options[" unscored"].any():
            unscored = self._options[" unscored"].gather(places).fill_null(False)
            kept = (name for name in ("score", "answer_codes") if name in rows)
            rows = rows.with_columns(
                *(pl.when(~unscored).then(name).alias(name) for name in kept),
                status=pl.when(unscored).then(pl.lit(NO_ANSWER)).otherwise("status"),
            )
        if lists:
            labels = labels.set(rows["answer_codes"].is_not_null(), None)
        return rows.with_columns(labels)

    def _shown(self, pages: list[Page]) -> pl.DataFrame:
        """A row per question of each page: its item, key, position and order of options."""
        rows = [self._first_row[page.form.name] + item for page in pages for item in page.items]
        shown = (
            (codes, page.form.ask.option_order == "standard")
            for page in pages
            for codes in page.codes
        )
        orders = [
            codes if usual and (codes != usual or not is_standard) else None
            for usual, (codes, is_standard) in zip(
                map(self._standard_order.__getitem__, rows), shown, strict=True
            )
        ]
        return self._items[rows].with_columns(
            item_position=pl.Series(
                [at for page in pages for at in page.positions], dtype=pl.Int32
            ),
            options_shown=_series("options_shown", orders),
        )


def _piped_labels(labels: pl.Series, readings: list[Reading], pages: list[Page]) -> pl.Series:
    """The labels, with each that is a template in the words that its respondent saw."""
    shown = (
        answer
        for reading, page in zip(readings, pages, strict=True)
        for answer in zip(reading.values, page.questions, page.codes, strict=True)
    )
    found = labels.to_list()
    for row, (value, question, codes) in enumerate(shown):
        if is_template(found[row]):
            code = value[0] if isinstance(value, tuple) else value
            found[row] = question.options[codes.index(code)][1] or None
    return pl.Series(labels.name, found, pl.String)


def _series(name: str, cells: list[Any]) -> pl.Series:
    """A column of `answers`. polars builds lists slowly, so each distinct tuple is built once."""
    if not isinstance(ANSWER[name], pl.List):
        return pl.Series(name, cells, ANSWER[name])
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    lists = pl.Series(name, [cell if cell is None else list(cell) for cell in places], ANSWER[name])
    return lists.gather([places[cell] for cell in cells])


def _typed_columns(readings: list[Reading], pages: list[Page]) -> list[pl.Series]:
    """The columns that hold the values, each filled by the types that it belongs to."""
    size = sum(len(page.items) for page in pages)
    columns: dict[str, list[Any]] = defaultdict(lambda: [None] * size, score=[None] * size)
    start = 0
    for reading, page in zip(readings, pages, strict=True):
        for row, (value, question) in enumerate(
            zip(reading.values, page.questions, strict=True), start
        ):
            if value is not None:
                kind = TYPES[question.type]
                for name, cell in zip(kind.columns, kind.cells(value), strict=True):
                    columns[name][row] = cell
        if reading.specified:
            for row, words in enumerate(reading.specified, start):
                columns["answer_text"][row] = words or columns["answer_text"][row]
        start += len(page.items)
    return [_series(name, cells) for name, cells in columns.items()]


def own_reading(reading: ParsedReply, page: Page, seed: int, call_id: str) -> Reading:
    """A page's answers in the instrument's own codes, with probabilities from lowest code up.

    `values` has each question's value, which is None where `statuses` is not `ok`. A `no_answer`
    code is still a value here.
    """
    if not isinstance(reading, Reading):
        return Reading.blank(len(page.items), reading.status)
    if page.form.reply_format.drawn_from:
        reading = drawn(reading, page.questions, seed, call_id)
    if reading.probabilities:
        reading = replace(reading, probabilities=_by_own_code(reading.probabilities, page))
    if (own := _own_codes(page)) is None:
        return reading
    values = [
        None if value is None else TYPES[question.type].recoded(value, codes)
        for value, codes, question in zip(reading.values, own, page.questions, strict=True)
    ]
    return replace(reading, scores=values)


def _by_own_code(shown: list[list[float] | None], page: Page) -> list[list[float] | None]:
    """A probability for each of an item's options. One that was not shown has none of the mass."""
    instrument, found = page.form.instrument, list(shown)
    for index, listed in enumerate(shown):
        if listed:
            given = dict(zip(page.codes[index], listed, strict=True))
            options = instrument.options_of(instrument.items[page.items[index]])
            found[index] = [given.get(code, 0.0) for code in sorted(options)]
    return found


@lru_cache(256)
def _own_codes(page: Page) -> list[dict[int, int]] | None:
    """Each question's own codes by those shown; None where all are shown as they are, ascending."""
    shown = zip(page.questions, page.codes, strict=True)
    pairs = [(question.options, codes) for question, codes in shown]
    maps = {pair: dict(zip(dict(pair[0]), pair[1], strict=True)) for pair in set(pairs)}
    if all(list(own) == list(own.values()) == sorted(own) for own in maps.values()):
        return None
    return [maps[pair] for pair in pairs]
