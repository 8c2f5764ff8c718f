"""From a study's settled calls to rows of `answers`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from panelist.dataset.calls.attempt import labels_frame
from panelist.dataset.schema import ANSWER, NO_ANSWER, answers_frame
from panelist.design.prompts.pages import Page
from panelist.design.study import Study
from panelist.engine.task import Call, ParsedReply
from panelist.questionnaire.formats.probabilities import drawn
from panelist.questionnaire.formats.reading import Reading
from panelist.questionnaire.types import TYPES


class AnswerTable:
    def __init__(self, study: Study, design: pl.Schema) -> None:
        self._seed, self._design = study.spec.seed, design
        self._first_row: dict[str, int] = {}
        rows: list[tuple[str, str | None, int, int]] = []
        for instrument in study.instruments:
            self._first_row[instrument.name] = len(rows)
            rows += [
                (i.id, instrument.subscale_of(i), *instrument.keying(i)) for i in instrument.items
            ]
        for name, task in study.tasks.items():
            self._first_row[name] = len(rows)
            rows += [(case, None, 0, 1) for case in task.rows]
        self._items = pl.DataFrame(rows, ["item", "subscale", " offset", " sign"], orient="row")
        unscored = [list(one.no_answer_of(i)) for one in study.instruments for i in one.items]
        if any(unscored):
            unscored += [[]] * (len(rows) - len(unscored))
            self._items.insert_column(0, pl.Series(" no_answer", unscored, pl.List(pl.Int32)))

    def tabulate(self, calls: Sequence[Call], parser_version: int) -> pl.DataFrame:
        pages: list[Page] = [call.task.detail for call in calls]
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
                column("score", (reading.scores for reading in readings)),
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
        if " no_answer" in rows:
            chosen = pl.col(" no_answer").list.contains(pl.col("score"))
            rows = rows.with_columns(
                score=pl.when(chosen).then(None).otherwise("score"),
                status=pl.when(chosen).then(pl.lit(NO_ANSWER)).otherwise("status"),
            )
        keyed = pl.col(" offset") + pl.col(" sign") * pl.col("score")
        rows = rows.with_columns(keyed_score=keyed.cast(pl.Int32))
        return answers_frame(heads[whose], rows, self._design)

    def _shown(self, pages: list[Page]) -> pl.DataFrame:
        """A row per question of each page: its item, key, position and order of options."""
        rows = [self._first_row[page.form.name] + item for page in pages for item in page.items]
        orders = [
            list(codes) if page.form.ask.option_order != "standard" else None
            for page in pages
            for codes in page.codes
        ]
        return self._items[rows].with_columns(
            item_position=pl.Series(
                [at for page in pages for at in page.positions], dtype=pl.Int32
            ),
            options_shown=pl.Series(orders, dtype=ANSWER["options_shown"]),
        )


def own_reading(reading: ParsedReply, page: Page, seed: int, call_id: str) -> Reading:
    """A page's answers in the instrument's own codes, with probabilities from lowest code up.

    `values` has each question's value, which is None where `statuses` is not `ok`. A `no_answer`
    code is still a value here.
    """
    if not isinstance(reading, Reading):
        return Reading.blank(len(page.items), reading.status)
    if page.form.reply_format.drawn_from:
        reading = drawn(reading, page.questions, seed, call_id)
    if (own := _own_codes(page)) is None:
        return reading
    values = [
        None if value is None else TYPES[question.type].recoded(value, codes)
        for value, codes, question in zip(reading.values, own, page.questions, strict=True)
    ]
    probabilities = reading.probabilities and [
        listed and [probability for _, probability in sorted(zip(codes, listed, strict=True))]
        for listed, codes in zip(reading.probabilities, page.codes, strict=True)
    ]
    return replace(reading, scores=values, probabilities=probabilities)


@lru_cache(256)
def _own_codes(page: Page) -> list[dict[int, int]] | None:
    """Each question's own codes by those shown; None where all are shown as they are, ascending."""
    shown = zip(page.questions, page.codes, strict=True)
    pairs = [(question.options, codes) for question, codes in shown]
    maps = {pair: dict(zip(dict(pair[0]), pair[1], strict=True)) for pair in set(pairs)}
    if all(list(own) == list(own.values()) == sorted(own) for own in maps.values()):
        return None
    return [maps[pair] for pair in pairs]
