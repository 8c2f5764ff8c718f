"""One attempt at a call: a line of the journal, and a row of `calls`."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import polars as pl

from panelist.dataset.schema import CALL, RESPONDENT

UNREAD = "unread"
# In a batch that the provider still holds.
QUEUED = "queued"
# No reply came, and the call is still to be made.
NO_REPLY = ("error", "rate_limited", "lost", QUEUED)
# The server cannot take this prompt, so asking again would change nothing.
PERMANENT_FAILURES = ("rejected", "prompt_cut")


@dataclass(slots=True, kw_only=True)
class Attempt:
    """`labels` are the design's columns. `sent_at` is in microseconds since 1970.

    `cost_at_risk` is the most that an attempt of unknown cost can have been billed.
    """

    call_id: str
    attempt: int
    labels: dict[str, Any]
    status: str = UNREAD
    current: bool = True
    reply: str | None = None
    finish_reason: str | None = None
    error: str | None = None
    messages: str | None = None
    params: str | None = None
    max_tokens: int | None = None
    served_model: str | None = None
    fingerprint: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None
    cost_at_risk: float | None = None
    sent_at: int | None = None
    seconds: float | None = None
    batch_id: str | None = None
    envelope: str | None = None


def labels_frame(labels: Sequence[dict[str, Any]], design: pl.Schema | None) -> pl.DataFrame:
    """The design's columns. Without `design`, their types come from the values."""
    types = {**(design or {}), **RESPONDENT}
    own = design if design is not None else {name: None for row in labels for name in row}
    names = list(RESPONDENT)
    return pl.DataFrame(
        pl.Series(name, [row.get(name) for row in labels], types.get(name), strict=False)
        for name in dict.fromkeys([*names[:2], *(n for n in own if n not in names), *names[2:]])
    )


def calls_frame(attempts: Sequence[Attempt], design: pl.Schema | None) -> pl.DataFrame:
    columns = [
        pl.Series(name, list(map(attrgetter(name), attempts)), dtype)
        for name, dtype in CALL.items()
    ]
    return labels_frame([attempt.labels for attempt in attempts], design).hstack(columns)
