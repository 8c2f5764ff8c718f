"""The rows of the items that a flow passed over. They stand with the call that settled it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from panelist.dataset.calls.attempt import labels_frame
from panelist.dataset.schema import PROFILES_SHOWN, answers_frame
from panelist.design.prompts.panel import Unasked
from panelist.engine.task import Call
from panelist.questionnaire.instrument import Instrument


class UnaskedRows:
    def __init__(self, instruments: Sequence[Instrument], design: pl.Schema) -> None:
        self._design, self._first_row = design, dict[str, int]()
        rows: list[tuple[str, str | None]] = []
        for one in instruments:
            self._first_row[one.name] = len(rows)
            rows += [(i.id, one.subscale_of(i) if i.kind.is_scored else None) for i in one.items]
        self._items = pl.DataFrame(rows, {"item": pl.String, "subscale": pl.String}, orient="row")
        if any(one.conjoints for one in instruments):
            self._items = self._items.with_columns(pl.lit(None).alias(PROFILES_SHOWN))

    def tabulate(
        self, unasked: Sequence[tuple[Call, Unasked]], parser_version: int
    ) -> pl.DataFrame:
        calls = [call for call, own in unasked for _ in own]
        skips = [skip for _, own in unasked for skip in own]
        whose = np.repeat(np.arange(len(calls)), [len(skipped) for _, skipped in skips])
        firsts = np.array([self._first_row[labels["instrument"]] for labels, _ in skips])
        items = firsts[whose] + [index for _, skipped in skips for index, _ in skipped]
        attempts = [call.chosen and call.chosen.attempt for call in calls]
        own = self._items[items].with_columns(
            status=pl.Series([status for _, skipped in skips for _, status in skipped]),
            call_id=pl.Series([call.task.id for call in calls]).gather(whose),
            attempt=pl.Series(attempts, dtype=pl.Int32).gather(whose),
            parser_version=parser_version,
        )
        who = labels_frame([labels for labels, _ in skips], self._design)
        return answers_frame(who[whose], own, self._design)
