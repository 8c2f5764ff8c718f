"""A table's rows as they may be published."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import orjson
import polars as pl

from panelist.dataset.schema import WAVE
from panelist.publishing.privacy.public_study import PublicStudy, without_keys
from panelist.publishing.privacy.redaction import (
    REMOVED,
    Redactor,
    is_path,
    last_part,
    without_account,
)
from panelist.publishing.privacy.wording import WITHHELD

# Servers add fields of their own, with hosts, paths and the prompt. Only these are known not to.
_ENVELOPE = ("id", "created", "choices", "content", "stop_reason", "usage")

# An error quotes the server, which may name any host or account. Its number is all that stays.
PUBLIC_ERROR = rf"""CASE WHEN error IS NULL OR reply IS NOT NULL THEN error ELSE coalesce(
    'The server answered ' || nullif(regexp_extract(error, ' answered (\d\d\d)\b', 1), '') || '.',
    '{REMOVED}') END"""


def public_rows(
    rows: pl.DataFrame,
    study: PublicStudy,
    redactor: Redactor,
    ids: Mapping[str, Callable[[str], str]],
    label: str | None,
) -> pl.DataFrame:
    """`ids` gives the public form of the values in some columns. `label` has options' labels."""
    if label and study.unlabelled:
        option = pl.concat_str("instrument", "item", label, separator="\0")
        code = option.replace_strict(study.unscored, default=None, return_dtype=pl.String)
        rows = rows.with_columns(
            pl.when(_is_of(study.unlabelled)).then(code).otherwise(label).alias(label)
        )
    for name in ids.keys() & rows.columns:
        old = rows[name].drop_nulls().unique().to_list()
        rows = rows.with_columns(rows[name].replace(old, list(map(ids[name], old))) if old else [])
    if "model" in rows.columns:
        rows = rows.with_columns(pl.col("model").replace(study.models))
    if "envelope" in rows.columns:
        rows = _calls(rows, study, redactor)
    texts = [name for name, dtype in rows.schema.items() if dtype == pl.String]
    return rows.with_columns(redactor.column(rows[name]) for name in texts)


def _is_of(forms: Collection[tuple[str | None, str]]) -> pl.Expr:
    return pl.any_horizontal(
        False,
        *(
            (pl.col("instrument") == name) & (variant is None or pl.col("variant") == variant)
            for variant, name in forms
        ),
    )


def _calls(calls: pl.DataFrame, study: PublicStudy, redactor: Redactor) -> pl.DataFrame:
    def each(name: str, change: Any) -> pl.Series:
        values = calls[name].drop_nulls().unique().to_list()
        clean = redactor.column(pl.Series(map(change, values), dtype=pl.String), strict=True)
        return calls[name].replace(values, clean)

    withheld = _is_of(study.withheld)
    if study.recalling and WAVE in calls:
        withheld |= pl.col(WAVE).is_in(sorted(study.recalling)).fill_null(False)
    messages = pl.col("messages")
    if phrases := [orjson.dumps(phrase).decode()[1:-1] for phrase in study.phrases]:
        messages = messages.str.replace_many(phrases, [WITHHELD], leftmost=True)
    failed = pl.col("error").is_not_null() & pl.col("reply").is_null()
    envelopes = pl.Series(map(_envelope, calls["envelope"]), dtype=pl.String)
    return calls.with_columns(
        each("served_model", lambda name: study.models.get(name) or _served(name)),
        each("fingerprint", str),
        each("error", str),
        each("params", lambda text: orjson.dumps(without_keys(orjson.loads(text))).decode()),
        messages=pl.when(~withheld).then(messages),
        envelope=pl.when(~failed).then(envelopes),
    )


def _served(name: str) -> str:
    return last_part(name) if is_path(name) or name.endswith(".gguf") else without_account(name)


def _envelope(text: str | None) -> str | None:
    try:
        body = orjson.loads(text or "")
        return orjson.dumps({key: body[key] for key in _ENVELOPE if key in body}).decode()
    except (orjson.JSONDecodeError, TypeError):
        return None
