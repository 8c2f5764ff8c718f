"""Reading a dataset, also while a run writes to it."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl

from panelist.design.instrument import Instrument
from panelist.errors import InputError, did_you_mean
from panelist.store.layout import Layout
from panelist.store.manifest import NAME, Manifest
from panelist.store.schema import ANSWER, CALL, RESPONDENT, with_design
from panelist.store.views import add_table, identifier, scores_view


class Dataset:
    """A folder of answers and the calls behind them. Each query sees the folder as it then is."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        if self.path.is_file() and zipfile.is_zipfile(self.path):
            self._unpacked = TemporaryDirectory(prefix="panelist-")
            with zipfile.ZipFile(self.path) as archive:
                archive.extractall(self._unpacked.name)
            found = sorted(Path(self._unpacked.name).rglob(NAME), key=lambda p: len(p.parts))
            self.path = found[0].parent if found else self.path
        self.path = self.path.absolute()
        self.manifest = Manifest.read(self.path)

    def __repr__(self) -> str:
        return f"Dataset({self.manifest.name!r}, at {str(self.path)!r})"

    @property
    def instruments(self) -> dict[str, Instrument]:
        return {instrument.name: instrument for instrument in self.manifest.instruments}

    def connect(self) -> duckdb.DuckDBPyConnection:
        """A DuckDB connection with the views `answers`, `scores` and `calls`."""
        manifest = self.manifest = Manifest.read(self.path)
        layout = Layout(self.path)
        connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        schemas = {"answers": ANSWER, "calls": CALL}
        for name in dict.fromkeys([*schemas, *layout.tables(manifest.edition)]):
            try:
                files, held = layout.settled_parts(name, manifest.edition)
                if name in schemas and not (files or held):
                    held = [with_design(manifest.design, schemas[name]).to_frame()]
                add_table(connection, name, files, held)
            except (duckdb.Error, pl.exceptions.PolarsError) as error:
                raise InputError(
                    f"A file in {self.path / name} is damaged. Restore it from a copy. {error}"
                ) from None
        connection.execute(scores_view(manifest))
        return connection

    def sql(self, query: str, parameters: Sequence[Any] | None = None) -> pl.DataFrame:
        """The result of a DuckDB query. Pass values as `parameters`, for `?` in the query."""
        with self.connect() as connection:
            try:
                result = connection.sql(query, params=parameters)
                return pl.DataFrame() if result is None else result.pl()
            except duckdb.Error as error:
                raise InputError(
                    f"The query failed. {error}\n"
                    "The views are answers, scores and calls; `DESCRIBE answers` lists columns."
                ) from None

    @property
    def answers(self) -> pl.DataFrame:
        """One row per respondent, variant, instrument and item."""
        return self.sql("FROM answers")

    @property
    def scores(self) -> pl.DataFrame:
        """One row per respondent, variant, instrument and subscale."""
        return self.sql("FROM scores ORDER BY respondent_id, variant, instrument, subscale")

    @property
    def calls(self) -> pl.DataFrame:
        """One row per attempt."""
        return self.sql("FROM calls ORDER BY call_id, attempt")

    def instrument(self, name: str | None = None) -> Instrument:
        """The instrument of that name, or the only one."""
        known = self.instruments
        if name is None and len(known) == 1:
            return next(iter(known.values()))
        if name not in known:
            problem = f"has no instrument '{name}'" if name else "needs an instrument named"
            raise InputError(f"{self.path} {problem}. {did_you_mean(name or '', known)}")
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


def open(path: str | Path) -> Dataset:
    """Open a dataset: a folder, or a zip file of one."""
    return Dataset(path)
