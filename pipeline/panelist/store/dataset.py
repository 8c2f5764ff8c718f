"""Reading a dataset, also while a run writes to it."""

from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import duckdb
import polars as pl

from panelist.design.instrument import Instrument
from panelist.errors import InputError, did_you_mean
from panelist.store.layout import Layout
from panelist.store.manifest import Manifest
from panelist.store.places import Place
from panelist.store.schema import ANSWER, CALL, RESPONDENT, with_design
from panelist.store.views import add_table, identifier, in_order, scores_view

_SCHEMAS = {"answers": ANSWER, "calls": CALL}


class Dataset:
    """A folder of answers and the calls behind them. Each query sees the folder as it then is."""

    def __init__(self, path: str | Path) -> None:
        self.place = Place(path)
        self.path = self.place.folder
        self.manifest = Manifest.read(self.path)

    def __repr__(self) -> str:
        return f"Dataset({self.manifest.name!r}, at {self.place.name!r})"

    @property
    def instruments(self) -> dict[str, Instrument]:
        return {instrument.name: instrument for instrument in self.manifest.instruments}

    @property
    def tables(self) -> list[str]:
        """The stored tables: `answers`, `calls`, and any others derived from the calls."""
        edition = self.manifest.edition
        found = self._objects() if self.place.bucket else Layout(self.path).tables(edition)
        return list(dict.fromkeys([*_SCHEMAS, *found]))

    def _objects(self) -> dict[str, list[str]]:
        """The files of each table in a bucket."""
        found: dict[str, list[str]] = {}
        for name in self.place.names():
            table = name.partition("/")[0]
            pattern = Layout.pattern(table, self.manifest.edition)
            if name.count("/") == 1 and table != "scores" and PurePosixPath(name).match(pattern):
                found.setdefault(table, []).append(name)
        return found

    def connect(self) -> duckdb.DuckDBPyConnection:
        """A DuckDB connection with the views `answers`, `scores` and `calls`."""
        return self._connect(())

    def _connect(self, unused: Collection[str]) -> duckdb.DuckDBPyConnection:
        manifest = self.manifest = Manifest.read(self.path)
        connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        connection.execute("SET TimeZone = 'UTC'")
        # In a notebook without ipywidgets the bar is off, and DuckDB refuses to set it.
        if connection.sql("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
            connection.execute("SET enable_progress_bar = false")
        for name in (name for name in self.tables if name not in unused):
            try:
                files, held = self._parts(name)
                if name in _SCHEMAS and not (files or held):
                    held = [with_design(manifest.design, _SCHEMAS[name]).to_frame()]
                add_table(connection, name, files, held)
                if name == "answers":
                    connection.execute(scores_view(manifest))
            except (duckdb.Error, pl.exceptions.PolarsError) as error:
                raise InputError(
                    f"A file in {self.place.name}/{name} is damaged. Restore it from a copy. "
                    f"{error}"
                ) from None
        return connection

    def _parts(self, table: str) -> tuple[list[Path], list[Any]]:
        if bucket := self.place.bucket:
            names = self._objects().get(table)
            return [], [bucket.table(names)] if names else []
        return Layout(self.path).settled_parts(table, self.manifest.edition)

    def sql(self, query: str, parameters: Sequence[Any] | None = None) -> pl.DataFrame:
        """The result of a DuckDB query. Pass values as `parameters`, for `?` in the query."""
        # To make the view `calls` is to open each of its files, which most queries can do without.
        words = query.casefold()
        aside = "calls" not in words and ("answers" in words or "scores" in words)
        with self._connect(["calls"] if aside else ()) as connection:
            try:
                result = connection.sql(query, params=parameters)
                return pl.DataFrame() if result is None else _frame(result)
            except (duckdb.Error, pl.exceptions.PolarsError) as error:
                raise InputError(
                    f"The query failed. {error}\n"
                    "The views are answers, scores and calls; `DESCRIBE answers` lists columns."
                ) from None

    @property
    def answers(self) -> pl.DataFrame:
        """One row per respondent, variant, instrument and item, in that order."""
        return self.sql(in_order("answers", self.manifest))

    @property
    def scores(self) -> pl.DataFrame:
        """One row per respondent, variant, instrument and subscale."""
        return self.sql(in_order("scores", self.manifest))

    @property
    def calls(self) -> pl.DataFrame:
        """One row per attempt."""
        return self.sql(in_order("calls", self.manifest))

    def state(self) -> dict[str, object]:
        """What a verdict is reached on. A resumed run adds answers within one edition."""
        rows, checksum = self.sql(
            "SELECT count(*), coalesce(bit_xor(md5_number(concat_ws(chr(31), respondent_id, "
            "variant, instrument, item, keyed_score, attempt))), 0)::VARCHAR FROM answers"
        ).row(0)
        return {"edition": self.manifest.edition, "answers": rows, "checksum": checksum}

    def instrument(self, name: str | None = None) -> Instrument:
        """The instrument of that name, or the only one."""
        known = self.instruments
        if name is None and len(known) == 1:
            return next(iter(known.values()))
        if name not in known:
            problem = f"has no instrument '{name}'" if name else "needs an instrument named"
            raise InputError(f"{self.place.name} {problem}. {did_you_mean(name or '', known)}")
        return known[name]

    def wide(
        self, instrument: str | None = None, *, keyed: bool = False, where: str | None = None
    ) -> pl.DataFrame:
        """One row per respondent and variant, and one column per item in the instrument's order.

        Scores are as answered, or reverse-keyed with `keyed`. `where` is SQL on `answers`. Rows
        are in the order of `respondent_id`, which does not depend on how replies arrived.
        """
        chosen = self.instrument(instrument)
        names = list(RESPONDENT)
        keys = [*names[:2], *self.manifest.design, *names[2:]]
        score = "keyed_score" if keyed else "score"
        long = self.sql(
            f"SELECT {', '.join(map(identifier, keys))}, list(item) AS item, "
            f"list({score}) AS score FROM answers WHERE instrument = ? AND ({where or 'true'}\n) "
            "GROUP BY ALL ORDER BY respondent_id, variant",
            [chosen.name],
        )
        cells = long.select(pl.int_range(pl.len()).alias(" row"), "item", "score")
        items = cells.explode("item", "score").pivot(
            "item", on_columns=list(chosen.ids), index=" row", values="score", maintain_order=True
        )
        return long.select(keys).hstack(items.select(chosen.ids))


def _frame(result: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    """Not `.pl()`, whose imports of pyarrow and numpy take longer than most queries."""
    # polars has no intervals, and no two columns of one name.
    if "INTERVAL" in map(str, result.types) or len(set(result.columns)) < len(result.columns):
        result = result.select("*")
        result = result.select(
            ", ".join(
                f"{name}::VARCHAR AS {name}" if str(kind) == "INTERVAL" else name
                for name, kind in zip(map(identifier, result.columns), result.types, strict=True)
            )
        )
    return pl.DataFrame(result)


def open(path: str | Path) -> Dataset:
    """Open a dataset: a folder, a zip file of one, or s3://bucket/prefix."""
    return Dataset(path)
