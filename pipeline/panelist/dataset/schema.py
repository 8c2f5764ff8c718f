"""The columns of a dataset's tables. The design's own columns follow `persona_id`."""

from collections.abc import Collection, Mapping

import polars as pl

from panelist.design.columns import WAVE as WAVE

FORMAT_VERSION = 2

# The status of an answer such as "Don't know". It has no score, and is not loss.
NO_ANSWER = "no_answer"
# The status of an item that the flow skipped. It has no answer, and is not loss.
NOT_SHOWN = "not_shown"
NOT_LOST = ("ok", NO_ANSWER, NOT_SHOWN)

RESPONDENT = pl.Schema(
    {
        "respondent_id": pl.String(),
        "persona_id": pl.String(),
        "model": pl.String(),
        "variant": pl.String(),
        "repeat": pl.Int32(),
        "instrument": pl.String(),
    }
)

# What a respondent answered, beyond one code. Format 1 has none of these.
TYPED = pl.Schema(
    {
        "answer_label": pl.String(),
        "answer_number": pl.Float64(),
        "answer_codes": pl.List(pl.Int32),
        "answer_amounts": pl.List(pl.Float64),
        "answer_text": pl.String(),
    }
)

ANSWER = pl.Schema(
    {
        "item": pl.String(),
        "subscale": pl.String(),
        "score": pl.Int32(),
        "keyed_score": pl.Int32(),
        "explanation": pl.String(),
        "status": pl.String(),
        "probabilities": pl.List(pl.Float64),
        "item_position": pl.Int32(),
        "options_shown": pl.List(pl.Int32),
        "call_id": pl.String(),
        "attempt": pl.Int32(),
        "parser_version": pl.Int32(),
        **TYPED,
    }
)

# A conjoint answer's profiles, as JSON. Only a dataset with a conjoint has this last column.
PROFILES_SHOWN = "profiles_shown"

CALL = pl.Schema(
    {
        "call_id": pl.String(),
        "attempt": pl.Int32(),
        "status": pl.String(),
        "current": pl.Boolean(),
        "reply": pl.String(),
        "finish_reason": pl.String(),
        "error": pl.String(),
        "messages": pl.String(),
        "params": pl.String(),
        "max_tokens": pl.Int32(),
        "served_model": pl.String(),
        "fingerprint": pl.String(),
        "input_tokens": pl.Int64(),
        "output_tokens": pl.Int64(),
        "cached_tokens": pl.Int64(),
        "cache_write_tokens": pl.Int64(),
        "reasoning_tokens": pl.Int64(),
        "cost": pl.Float64(),
        "cost_at_risk": pl.Float64(),
        "sent_at": pl.Datetime("us", "UTC"),
        "seconds": pl.Float64(),
        "batch_id": pl.String(),
        "envelope": pl.String(),
    }
)

TABLES = {"answers": ANSWER, "calls": CALL}


def own_name(column: str, design: Collection[str]) -> str:
    """A table's own column by its stored name: an attribute or factor of that name keeps it."""
    taken = {name.casefold() for name in design}
    while column in taken:
        column = f"panelist_{column}"
    return column


def with_design(design: pl.Schema, columns: Mapping[str, pl.DataType]) -> pl.Schema:
    """A table's whole schema: who answered, in which cell, and then its own columns."""
    respondent = list(RESPONDENT.items())
    own = [(own_name(name, design), dtype) for name, dtype in columns.items()]
    return pl.Schema([*respondent[:2], *design.items(), *respondent[2:], *own])


def answers_frame(who: pl.DataFrame, own: pl.DataFrame, design: pl.Schema) -> pl.DataFrame:
    """Rows of `answers`. `who` has the respondent's and the design's columns, `own` the rest.

    They come apart because an attribute may be called `answer_text`. What `own` lacks is null.
    """
    columns = {**ANSWER, PROFILES_SHOWN: pl.String()} if PROFILES_SHOWN in own else ANSWER
    return who.select(with_design(design, {}).names()).hstack(
        own.with_columns(pl.lit(None).alias(name) for name in ANSWER if name not in own).select(
            pl.col(name).cast(kind).alias(own_name(name, design)) for name, kind in columns.items()
        )
    )
