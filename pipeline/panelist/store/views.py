"""The DuckDB views over a dataset's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb

from panelist.store.manifest import Manifest
from panelist.store.schema import RESPONDENT


def identifier(name: str) -> str:
    """A column's name, safe to put in SQL."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def add_table(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    files: Sequence[Path | str],
    held: Sequence[Any],
) -> None:
    """A view of `files` and of the polars or Arrow tables `held`; there is one at least."""
    selects = []
    for index, frame in enumerate(held):
        connection.register(f"_{name}_{index}", frame)
        selects.append(f"FROM {identifier(f'_{name}_{index}')}")
    if files:
        # DuckDB reads paths as patterns, and folders named `a=b` as columns.
        paths = ", ".join(literal(_no_wildcards(str(path))) for path in files)
        by_name = name == "calls"
        selects.append(
            f"FROM read_parquet([{paths}], union_by_name={by_name}, hive_partitioning=false)"
        )
    connection.execute(f"CREATE VIEW {identifier(name)} AS {' UNION ALL BY NAME '.join(selects)}")


def _no_wildcards(path: str) -> str:
    return "".join(f"[{character}]" if character in "*?[" else character for character in path)


def in_order(table: str, manifest: Manifest) -> str:
    """A query for a whole view, in an order that does not depend on how replies arrived."""
    who = "respondent_id, variant, instrument"
    if table != "answers":
        keys = {"scores": f"{who}, subscale", "calls": "call_id, attempt"}[table]
        return f"FROM {table} ORDER BY {keys}"
    places = ", ".join(
        f"({literal(instrument.name)}, {literal(item)}, {place})"
        for instrument in manifest.instruments
        for place, item in enumerate(instrument.ids)
    )
    # The items of open-ended tasks are in no instrument, and are numbered T1, T2, …
    return f"""
        SELECT answers.* FROM answers
        LEFT JOIN (VALUES {places or "('', '', 0)"}) AS _places(instrument, item, " place")
        USING (instrument, item) ORDER BY {who}, coalesce(" place", length(item)), item
    """


def scores_view(manifest: Manifest) -> str:
    """Subscale scores from `answers`. An absent row and an empty one both leave the total null."""
    sizes = ", ".join(
        f"({literal(instrument.name)}, {literal(subscale)}, {len(ids)})"
        for instrument in manifest.instruments
        for subscale, ids in instrument.subscales.items()
    )
    names = list(RESPONDENT)
    keys = ", ".join(map(identifier, [*names[:2], *manifest.design, *names[2:], "subscale"]))
    return f"""
        CREATE VIEW scores AS
        SELECT {keys}, CASE WHEN answered = _items THEN total END AS total, mean, answered
        FROM (
            SELECT {keys}, sum(keyed_score)::BIGINT AS total, avg(keyed_score) AS mean,
                count(keyed_score) AS answered
            FROM answers GROUP BY ALL
        ) JOIN (VALUES {sizes or "('', '', 0)"}) AS _sizes(instrument, subscale, _items)
        USING (instrument, subscale)
    """
