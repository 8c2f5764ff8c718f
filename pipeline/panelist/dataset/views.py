"""DuckDB as Panelist uses it: a connection, the views over a dataset's files, and results."""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import gettempdir
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import duckdb
import polars as pl

from panelist.dataset.schema import WAVE, with_design

if TYPE_CHECKING:
    from panelist.dataset.manifest import Manifest

# polars cannot hold these, or cannot write them as CSV and JSON.
_AS_TEXT = re.compile(r"\b(INTERVAL|MAP|UNION|VARIANT|BLOB|BIT|BIGNUM|TIME WITH)\b")


def new_connection() -> duckdb.DuckDBPyConnection:
    """An empty database that downloads nothing, and whose times are in UTC."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        # By default every process spills into the same `.tmp`, in the working folder.
        "temp_directory": str(Path(gettempdir(), f"panelist-{uuid4().hex}")),
    }
    connection = duckdb.connect(config=settings)
    connection.execute("SET TimeZone = 'UTC'")
    # In a notebook without ipywidgets the bar is off, and DuckDB refuses to set it.
    if connection.sql("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
        connection.execute("SET enable_progress_bar = false")
    return connection


def to_frame(result: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    """Not `.pl()`, whose imports of pyarrow and numpy take longer than most queries."""
    as_text = [bool(_AS_TEXT.search(str(kind))) for kind in result.types]
    if any(as_text) or len(set(result.columns)) < len(result.columns):
        # As a subquery, its columns get names of their own.
        result = result.select("*")
        result = result.select(
            ", ".join(
                f"{name}::VARCHAR AS {name}" if cast else name
                for name, cast in zip(map(identifier, result.columns), as_text, strict=True)
            )
        )
    return pl.DataFrame(result)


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
    added: Sequence[str] = (),
) -> None:
    """A view of `files` and of the polars or Arrow tables `held`; there is one at least.

    `added` is SQL for more columns.
    """
    selects = []
    for index, frame in enumerate(held):
        connection.register(f"_{name}_{index}", frame)
        selects.append(f"FROM {identifier(f'_{name}_{index}')}")
    if files:
        selects.append(from_files(files, by_name=name == "calls"))
    rows = " UNION ALL BY NAME ".join(selects)
    rows = f"SELECT *, {', '.join(added)} FROM ({rows})" if added else rows
    connection.execute(f"CREATE VIEW {identifier(name)} AS {rows}")


def from_files(files: Sequence[Path | str], *, by_name: bool = False) -> str:
    """A query of Parquet files. DuckDB would read paths as patterns, and `a=b` as a column."""
    paths = ", ".join(literal(_no_wildcards(str(path))) for path in files)
    return f"FROM read_parquet([{paths}], union_by_name={by_name}, hive_partitioning=false)"


def _no_wildcards(path: str) -> str:
    return "".join(f"[{character}]" if character in "*?[" else character for character in path)


def row_order(manifest: "Manifest") -> str:
    """SQL that sorts by respondent, by wave where there are any, and by variant."""
    waves = ", ".join(map(literal, manifest.waves))
    return f"respondent_id, {f'list_position([{waves}], {WAVE}), {WAVE}, ' if waves else ''}variant"


def scores_in_order(manifest: "Manifest") -> str:
    return f"FROM scores ORDER BY {row_order(manifest)}, instrument, subscale"


def profiles_in_order(manifest: "Manifest") -> str:
    return f"FROM profiles ORDER BY {row_order(manifest)}, instrument, item, task, profile"


def scores_view(manifest: "Manifest") -> str:
    """Subscale scores from `answers`. An absent row and an empty one both leave the total null.

    Items that differ in range have neither a total nor a mean.
    """
    sizes = ", ".join(
        f"({literal(instrument.name)}, {literal(subscale)}, {len(ids)}, {subscale not in mixed})"
        for instrument in manifest.instruments
        for mixed in [instrument.mixed_ranges]
        for subscale, ids in instrument.subscales.items()
    )
    keys = ", ".join(map(identifier, [*with_design(manifest.design, {}), "subscale"]))
    return f"""
        CREATE VIEW scores AS
        SELECT {keys}, CASE WHEN " alike" AND answered = " items" THEN total END AS total,
            CASE WHEN " alike" THEN mean END AS mean, answered
        FROM (
            SELECT {keys}, sum(keyed_score)::BIGINT AS total, avg(keyed_score) AS mean,
                count(keyed_score) AS answered
            FROM answers GROUP BY ALL
        ) JOIN (VALUES {sizes or "('', '', 0, true)"})
            AS _sizes(instrument, subscale, " items", " alike")
        USING (instrument, subscale)
    """
