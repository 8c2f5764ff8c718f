"""The columns of a dataset's tables. The design's own columns follow `persona_id`."""

from collections.abc import Mapping

import polars as pl

FORMAT_VERSION = 1

# The status of an answer such as "Don't know". It has no score, and is not loss.
NO_ANSWER = "no_answer"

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
    }
)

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


def with_design(design: pl.Schema, columns: Mapping[str, pl.DataType]) -> pl.Schema:
    """A table's whole schema: who answered, in which cell, and then its own columns."""
    respondent = list(RESPONDENT.items())
    return pl.Schema([*respondent[:2], *design.items(), *respondent[2:], *columns.items()])
