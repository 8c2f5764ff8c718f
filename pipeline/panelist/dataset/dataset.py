"""Reading a dataset, also while a run writes to it."""

import weakref
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb
import polars as pl

from panelist.dataset.derived import codings, migration
from panelist.dataset.derived.wide import wide_table
from panelist.dataset.integrity.damage import evident_damage, find_damage
from panelist.dataset.integrity.inventory import Inventory
from panelist.dataset.layout import MANIFEST, Layout, derived_tables
from panelist.dataset.location import Location
from panelist.dataset.schema import FORMAT_VERSION, TABLES, WAVE, own_name, with_design
from panelist.dataset.views import (
    add_table,
    identifier,
    new_connection,
    profiles_in_order,
    scores_in_order,
    scores_view,
    to_frame,
)
from panelist.errors import InputError, PanelistError, did_you_mean
from panelist.files.atomic import FileWatcher

if TYPE_CHECKING:
    from panelist.dataset.manifest import Manifest
    from panelist.questionnaire.instrument import Instrument

T = TypeVar("T")
_TRIES = 20
_OF_THE_QUERY = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)
_NO_DAMAGE = (*_OF_THE_QUERY, InputError, duckdb.InterruptException, duckdb.OutOfMemoryException)


class Dataset:
    """A folder that holds a study's answers, and the calls to the model that gave them.

    You get one from `open`, `run` or `import_answers`, and can give it to any analysis. Its tables
    come as polars frames. Each is read from the folder when you ask for it, so it includes what a
    run has added in the meantime.
    """

    def __init__(self, path: str | Path) -> None:
        self.location = Location(path)
        self.path = self.location.folder
        self.layout = Layout(self.path)
        self._stored = self.layout.manifest()

    def __repr__(self) -> str:
        return f"Dataset({self.manifest.name!r}, at {self.location.name!r})"

    @cached_property
    def manifest(self) -> "Manifest":
        """The design, as of the last query."""
        # Loading pydantic takes longer than most queries, which need the edition alone.
        from panelist.dataset.manifest import Manifest

        return Manifest.of(self._stored, self.path)

    @property
    def instruments(self) -> dict[str, "Instrument"]:
        return {instrument.name: instrument for instrument in self.manifest.instruments}

    @property
    def tables(self) -> list[str]:
        """The stored tables: `answers`, `calls`, and any others derived from the calls."""
        edition = self._stored["edition"]
        if self.location.bucket:
            names = [name.partition("/") for name in self.location.names()]
            found = derived_tables({t for t, _, name in names if name.startswith(f"{edition}-")})
        else:
            found = self.layout.tables(edition)
        return list(dict.fromkeys([*TABLES, *found]))

    @property
    def inventory(self) -> Inventory:
        return Inventory(self.layout, self.location.bucket)

    def connect(self, watch: FileWatcher | None = None) -> duckdb.DuckDBPyConnection:
        """Return a DuckDB connection that has `answers`, `scores`, `calls` and any `profiles`.

        It reads the files that the dataset has now. A run that is still going may replace those, so
        use `sql` until it has ended. Leave out `watch`, with which Panelist itself notices that a
        file was replaced.
        """
        connection = self._connect(watch or FileWatcher(), "", None)
        # An unpacked zip file lasts as long as its location.
        weakref.finalize(connection, id, self.location)
        return connection

    def read(
        self,
        use: Callable[[duckdb.DuckDBPyConnection], T],
        query: str = "",
        *,
        without: Collection[str] | None = None,
    ) -> T:
        """What `use` makes of the views: of those that `query` names, or else of all.

        DuckDB opens a file more than once, so where a run replaced or removed one meanwhile,
        neither a result nor an error counts, and `use` is called again. A view that has lost a
        file is refused, unless the caller knows of that and names the files to do `without`.
        """
        for _ in range(_TRIES):
            watch = FileWatcher()
            try:
                with self._connect(watch, query, without) as connection:
                    result = use(connection)
            except (InputError, OSError, duckdb.Error, pl.exceptions.PolarsError) as error:
                if not watch.changed():
                    # Damage inside a file shows only when it is read, as one of many errors.
                    if without is None and not isinstance(error, _NO_DAMAGE):
                        find_damage(self.inventory, every_byte=True).refuse(self.location.name)
                    raise
            else:
                if not watch.changed():
                    return result
        raise PanelistError(f"The files in {self.location.name} keep changing.", "Try again later.")

    def _connect(
        self, watch: FileWatcher, query: str, without: Collection[str] | None
    ) -> duckdb.DuckDBPyConnection:
        if (self.path / MANIFEST).exists():
            watch.add(self.path / MANIFEST)
        if (stored := self.layout.manifest()) != self._stored:
            self._stored = stored
            vars(self).pop("manifest", None)
        connection = new_connection()
        for name in _named([*self.tables, "scores", *self._conjoint_views], query):
            try:
                if name == "scores":
                    connection.execute(scores_view(self.manifest))
                elif name in self._conjoint_views:
                    from panelist.dataset.derived.profiles import profiles_query

                    connection.execute(f"CREATE VIEW profiles AS {profiles_query(self.manifest)}")
                else:
                    files, held = self._parts(name, watch, without)
                    if files or held:
                        add_table(connection, name, files, held, self.added_columns(name))
                    else:
                        add_table(connection, name, [], [self.manifest.columns(name).to_frame()])
            except (duckdb.Error, pl.exceptions.PolarsError) as error:
                raise InputError(
                    f"A file in {self.location.name} is damaged: the view {name} cannot be made.",
                    f"Restore the dataset from a copy. {error}",
                ) from None
        # Only on request, so that a damaged coding stands in the way of nothing else.
        if codings.VIEW in query.casefold():
            add_table(connection, codings.VIEW, [], [self.coded_answers])
        return connection

    @property
    def _conjoint_views(self) -> list[str]:
        """From the stored manifest, which is quicker to read than to validate."""
        items = (item for one in self._stored.get("instruments", ()) for item in one["items"])
        return ["profiles"] if any(item.get("type") == "conjoint" for item in items) else []

    def added_columns(self, table: str) -> list[str]:
        """SQL for the columns of a view that the files of an earlier format lack."""
        is_earlier = table == "answers" and self._stored["format_version"] < FORMAT_VERSION
        return migration.added_columns(self.manifest) if is_earlier else []

    def _parts(
        self, table: str, watch: FileWatcher, without: Collection[str] | None
    ) -> tuple[list[Path], list[Any]]:
        """The files to read in place, and the rows that are held in another way."""
        edition, files, held = self._stored["edition"], [], list[Any]()
        found = (inventory := self.inventory).table(table, edition)
        if without is None and (found.missing or found.broken):
            evident_damage(inventory, table, found).refuse(self.location.name)
        names = [name for name in found.own if name not in (without or ())]
        if bucket := self.location.bucket:
            held += [bucket.table(names)] if names else []
        for path in () if bucket else [self.path / name for name in names]:
            if self.layout.is_open(path, edition):
                held.append(pl.read_parquet(path.read_bytes()))
            else:
                files.append(watch.add(path))
        return files, held

    def sql(self, query: str, parameters: Sequence[Any] | None = None) -> pl.DataFrame:
        """Run a `query` in DuckDB's SQL, and return its result as a polars frame.

        The query can read `answers`, `scores` and `calls`, and `profiles` or `coded_answers` where
        the dataset has them. Each `?` in it stands for the next value in the list of `parameters`,
        as in `data.sql("FROM answers WHERE item = ?", ["Q1"])`.
        """

        def run(connection: duckdb.DuckDBPyConnection) -> pl.DataFrame:
            result = connection.sql(query, params=parameters)
            return pl.DataFrame() if result is None else to_frame(result)

        try:
            return self.read(run, query)
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            views = ", ".join(["answers", "scores", *self._conjoint_views])
            fix = f"The views are {views} and calls; `DESCRIBE answers` lists columns."
            raise InputError(
                f"The query failed. {error}", fix if isinstance(error, _OF_THE_QUERY) else ""
            ) from None

    @property
    def answers(self) -> pl.DataFrame:
        """Every single answer, with its score, its status and any explanation.

        There is a row for each respondent, wave, variant, instrument and item, sorted in that
        order.
        """
        rows = self.sql("FROM answers")
        # DuckDB would sort whole rows, in twice the time and half as much memory again.
        ranks = [
            pl.col(name).cast(pl.Enum(rows[name].unique().drop_nulls().sort()))
            for name in ("respondent_id", "variant", "instrument")
        ]
        if self.manifest.waves:
            ranks.insert(1, pl.lit(self.manifest.in_wave_order(rows.select(WAVE))[WAVE]))
        ranks += [
            pl.when(instrument=name).then(pl.col("item").cast(pl.Enum(one.ids), strict=False))
            for name, one in self.instruments.items()
        ]
        # The items of open-ended tasks are in no instrument, and are numbered T1, T2, …
        items = sorted(rows["item"].unique().drop_nulls(), key=lambda item: (len(item), item))
        order = rows.select(pl.arg_sort_by(*ranks, pl.col("item").cast(pl.Enum(items)))).to_series()
        return pl.DataFrame([rows.drop_in_place(n).rechunk().gather(order) for n in rows.columns])

    @property
    def scores(self) -> pl.DataFrame:
        """The totals, with a row for each respondent, wave, variant, instrument and subscale."""
        return self.sql(scores_in_order(self.manifest))

    @property
    def profiles(self) -> pl.DataFrame:
        """The profiles that a conjoint experiment showed, with a row for each.

        A dataset without a conjoint raises `InputError`.
        """
        if not self._conjoint_views:
            raise InputError(f"{self.location.name} has no conjoint item, and so no profiles.")
        return self.sql(profiles_in_order(self.manifest))

    @property
    def calls(self) -> pl.DataFrame:
        """What was sent to the model and what it replied, with a row for each attempt at a call."""
        return self.sql("FROM calls").sort("call_id", "attempt")

    @property
    def coded_answers(self) -> pl.DataFrame:
        """The codes that models gave to the open answers in `code_answers`.

        There is a row for each answer, coder and code. All of these codes are model-labelled.
        """
        found = [Dataset(self.layout.file(name)) for name in codings.coding_folders(self.layout)]
        tables = [one.sql(f"FROM {codings.CODES}") for one in found if codings.CODES in one.tables]
        design = self.manifest.design
        text = identifier(own_name("answer_text", design))
        who = ", ".join(map(identifier, with_design(design, {})))
        answers = self.sql(
            f"SELECT {who}, item, {text} FROM answers WHERE {text} > '' ORDER BY ALL"
        )
        return codings.with_codes(answers, codings.all_codes(tables), design)

    def state(self) -> dict[str, object]:
        """What a verdict is reached on. A resumed run adds answers within one edition."""
        wave = f", {WAVE}" if self.manifest.waves else ""
        rows, checksum = self.sql(
            "SELECT count(*), coalesce(bit_xor(md5_number(concat_ws(chr(31), respondent_id, "
            f"variant, instrument, item, keyed_score, attempt{wave}))), 0)::VARCHAR FROM answers"
        ).row(0)
        return {"edition": self.manifest.edition, "answers": rows, "checksum": checksum}

    def instrument(self, name: str | None = None) -> "Instrument":
        """Return the `Instrument` with this `name`. Leave that out if the dataset has only one."""
        known = self.instruments
        if name is None and len(known) == 1:
            return next(iter(known.values()))
        if name not in known:
            problem = f"has no instrument '{name}'" if name else "needs an instrument named"
            raise InputError(
                f"{self.location.name} {problem}.",
                did_you_mean(name or "", known),
                place=self.location.name,
            )
        return known[name]

    def wide(
        self, instrument: str | None = None, *, keyed: bool = False, where: str | None = None
    ) -> pl.DataFrame:
        """Return the answers as statistics programs expect them, with a column for each item.

        There is a row for each respondent, wave and variant. The rows are sorted by
        `respondent_id`, so their order does not depend on how the replies arrived. A multi, a
        ranking and an allocation have a column for each option, such as `Q1_3`.

        - `instrument` names the questionnaire. You can leave it out if the dataset has only one.
        - `keyed` turns the reverse-worded items round. By default, scores are as they were
          answered.
        - `where` keeps only the rows of `answers` that meet this condition in SQL.
        """
        return wide_table(self, self.instrument(instrument), keyed, where)


def _named(views: Collection[str], query: str) -> list[str]:
    """To make a view is to list and open files, which a query that does not use it can save."""
    named = {name for name in views if name.casefold() in query.casefold()}
    named |= {"answers"} if named & {"scores", "profiles"} else set()
    return [name for name in views if name in named or not named]


def open(path: str | Path) -> Dataset:
    """Open a dataset that a run, an import or a release wrote, and return it as a `Dataset`.

    `path` is its folder, a zip file of that folder, or an address such as s3://bucket/prefix.
    """
    return Dataset(path)
