"""A report is passed on, so its sections see the dataset without what a release leaves out."""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import polars as pl

from panelist.dataset.dataset import Dataset
from panelist.dataset.manifest import Manifest
from panelist.dataset.views import identifier, literal
from panelist.publishing.privacy.private_columns import PrivateColumns
from panelist.publishing.privacy.public_rows import PUBLIC_ERROR
from panelist.publishing.privacy.public_study import PublicStudy
from panelist.publishing.privacy.redaction import Redactor

T = TypeVar("T")


class PublicDataset(Dataset):
    """`named` are the columns that the user has named, which are shown as they are.

    Only `read`, and all that goes through it, is changed. `models` gives each model's public name.
    """

    def __init__(self, dataset: Dataset, named: Collection[str], where: str | None) -> None:
        vars(self).update({k: v for k, v in vars(dataset).items() if k != "manifest"})
        self.private = PrivateColumns(dataset, named, weighted=True)
        self._redactor = Redactor([dataset.path.parent, Path.cwd()])
        manifest = dataset.manifest
        self._study = PublicStudy(manifest, self._redactor, manifest.methods, (), wording=True)
        # A condition on a model must still find it.
        self.models = {
            name: public
            for name, public in self._study.models.items()
            if name != public and name not in (where or "")
        }
        self._ids = pl.DataFrame(
            list(self.private.ids.items()), {" old": pl.String, " new": pl.String}, orient="row"
        )
        self._unsummed: Collection[str] = ()
        self._results: dict[str, pl.DataFrame] = {}

    @cached_property
    def manifest(self) -> Manifest:
        manifest = self._described(self.private.manifest(super().manifest))
        instruments = [
            one.model_copy(update={"total": False}) if one.name in self._unsummed else one
            for one in manifest.instruments
        ]
        return manifest.model_copy(update={"instruments": instruments})

    def without_totals(self, instruments: Collection[str]) -> "PublicDataset":
        """The dataset as if these instruments said `total: false`."""
        changed = copy(self)
        changed._unsummed = instruments
        vars(changed).pop("manifest", None)
        return changed

    def _described(self, manifest: Manifest) -> Manifest:
        alone = manifest.model_copy(update={"members": {}, "instruments": []})
        public = self._study.manifest(alone)
        models = (self.models.get(name, name) for name in manifest.methods)
        changes = {
            "study": public.study,
            "methods": dict(zip(models, public.methods.values(), strict=False)),
            "members": {label: self._described(one) for label, one in manifest.members.items()},
        }
        return manifest.model_copy(update=changes)

    @property
    def attributes(self) -> list[str]:
        """Those that may be shown beside a persona's answers: not what only its weight needs."""
        return [name for name in self.manifest.attributes if name not in self.private.for_weights]

    def cleaned(self, warnings: Collection[str]) -> tuple[str, ...]:
        """Sentences that may quote a server, without hosts, keys and paths."""
        return tuple(self._study.text(list(warnings), strict=True))

    def sql(self, query: str, parameters: Sequence[Any] | None = None) -> pl.DataFrame:
        """Each query runs once: every section asks for the scores, and a run may add to them."""
        if (key := repr((query, parameters))) not in self._results:
            self._results[key] = super().sql(query, parameters)
        return self._results[key].clone()

    def read(
        self, use: Callable[[duckdb.DuckDBPyConnection], T], query: str = "", **options: Any
    ) -> T:
        def narrowed(connection: duckdb.DuckDBPyConnection) -> T:
            views = "SELECT view_name FROM duckdb_views() WHERE NOT (internal OR temporary)"
            for (view,) in connection.sql(f"{views} AND view_name <> 'scores'").fetchall():
                self._narrow(connection, view)
            return use(connection)

        return super().read(narrowed, query, **options)

    def _narrow(self, connection: duckdb.DuckDBPyConnection, view: str) -> None:
        changes = {name: self.private.column(name) for name in self.manifest.design}
        changes |= {"error": PUBLIC_ERROR} if view == "calls" else {}
        if self.models:
            cases = (f"WHEN {literal(old)} THEN {literal(new)}" for old, new in self.models.items())
            changes["model"] = f"CASE model {' '.join(cases)} ELSE model END"
        changes |= {"persona_id": 'coalesce(_ids." new", persona_id)'} if self._ids.height else {}
        changes = {name: sql for name, sql in changes.items() if sql != identifier(name)}
        columns = connection.view(view).columns if changes else []
        if changes.keys().isdisjoint(columns):
            return
        rows = stored = identifier(f" {view}")
        rows += self.private.joins(connection) if "persona_id" in columns else ""
        if "persona_id" in changes.keys() & columns:
            connection.register("_ids", self._ids)
            rows += ' LEFT JOIN _ids ON persona_id = _ids." old"'
        listed = (f"{changes.get(n, identifier(n))} AS {identifier(n)}" for n in columns)
        connection.execute(
            f"ALTER VIEW {identifier(view)} RENAME TO {stored}; "
            f"CREATE VIEW {identifier(view)} AS SELECT {', '.join(listed)} FROM {rows}"
        )
