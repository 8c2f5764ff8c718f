"""Names that a persona attribute or a factor cannot take, because the data already uses them."""

from typing import Any

import orjson
import polars as pl

RESERVED = frozenset(
    """
    respondent_id persona_id model variant repeat instrument
    item subscale score keyed_score explanation status probabilities item_position options_shown
    call_id attempt parser_version total mean answered
    current reply finish_reason error messages params max_tokens served_model fingerprint
    input_tokens output_tokens cached_tokens cache_write_tokens reasoning_tokens
    cost cost_at_risk sent_at seconds batch_id envelope
    """.split()  # noqa: SIM905
)
# A factor in studies with waves, and a free name in any other.
WAVE = "wave"
# Free in a study of ratings alone, whose own columns then give way (`dataset.schema.own_name`).
TYPED_COLUMNS = frozenset(
    f"answer_{name}" for name in ("label", "number", "codes", "amounts", "text")
) | {"profiles_shown"}


def column_of(name: str, values: list[Any]) -> pl.Series:
    """Values as one plain column: numbers or booleans where all of them are, or else text."""
    kinds = {type(value) for value in values} - {type(None)}
    if kinds == {bool} or kinds == {int}:
        return pl.Series(name, values)
    if kinds and kinds <= {int, float}:
        return pl.Series(name, values, pl.Float64)
    return pl.Series(name, [as_text(value) for value in values], pl.String)


def as_text(value: Any) -> str | None:
    if isinstance(value, list | dict):
        return orjson.dumps(value).decode()
    return None if value is None else str(value)
