"""What a release or a report leaves out of the personas: unprinted values, and telling ids."""

from collections.abc import Collection, Iterator
from itertools import combinations
from typing import Any

import duckdb
import orjson
import polars as pl

from panelist.dataset.dataset import Dataset
from panelist.dataset.manifest import WEIGHTS_LEFT_OUT, Manifest
from panelist.dataset.views import identifier, literal
from panelist.design.personas.weighting import Weighting
from panelist.errors import InputError, did_you_mean
from panelist.publishing.privacy.printed import ID, Person
from panelist.publishing.privacy.run_personas import RunPersonas

_IDS = (ID, "persona_id")


class PrivateColumns:
    """Decided for each run in a dataset. `keep` are the columns that the user has named.

    Imported answers have no prompts to judge by, and keep the columns that their import stored.
    `ids` gives the public id of each persona that has another. With `weighted`, the columns
    `for_weights` stay, for a caller that computes with them and shows no persona's values.
    """

    def __init__(
        self, dataset: Dataset, keep: Collection[str] = (), weighted: bool = False
    ) -> None:
        self._is_weighted = weighted
        self._whole, asked = dataset.manifest, {name.casefold() for name in keep}
        self._runs = {
            label: RunPersonas(dataset, origin, asked, weighted)
            for label, origin in self._whole.origins().items()
            if origin.study and origin.study.get("personas")
        }
        self._numbers: dict[str, str] = {}
        self.ids: dict[str, str] = {}
        if asked.isdisjoint(_IDS) and any(run.has_private_ids for run in self._runs.values()):
            self._renumber(dataset)

    def _renumber(self, dataset: Dataset) -> None:
        """One numbering for all runs, so that a persona in two stays one; in the old ids' order."""
        stored = dataset.sql(
            "SELECT persona_id FROM answers UNION SELECT persona_id FROM calls WHERE current"
        )["persona_id"].drop_nulls()
        runs = self._runs.values()
        own = {name for run in runs for name in run.unprinted_ids}
        own -= {name for run in runs for name in run.public.keys() - run.unprinted_ids}
        prefixes = {own_id: self._prefix(own_id, own) for own_id in stored}
        letter, width = "p", len(str(len(own)))
        while any(old.startswith(letter) for old, at in prefixes.items() if at is None):
            letter += "p"
        self._numbers = {old: f"{letter}{n:0{width}}" for n, old in enumerate(sorted(own), 1)}
        self.ids = {
            old: prefix + self._numbers[old.removeprefix(prefix)]
            for old, prefix in prefixes.items()
            if prefix is not None
        }

    @staticmethod
    def _prefix(stored: str, own: Collection[str]) -> str | None:
        """The labels that merging has put before one of the `own` ids, if it is one."""
        starts = [0, *(at + 1 for at, sign in enumerate(stored) if sign == "/")]
        return next((stored[:start] for start in starts if stored[start:] in own), None)

    @property
    def hidden(self) -> list[str]:
        """The attributes that some run leaves out."""
        return sorted({name for run in self._runs.values() for name in run.hidden})

    @property
    def partial(self) -> list[str]:
        """The attributes of which some run leaves out a part: some personas' values, or fields."""
        return sorted({name for run in self._runs.values() for name in run.partial})

    @property
    def for_weights(self) -> list[str]:
        """The attributes that some run's weights need, and that its prompts do not print."""
        return [*dict.fromkeys(name for run in self._runs.values() for name in run.for_weights)]

    def manifest(self, manifest: Manifest, label: str | None = None) -> Manifest:
        """`manifest` without the attributes that none of its runs and imports shows."""
        members = {
            name: self.manifest(member, f"{label}/{name}" if label else name)
            for name, member in manifest.members.items()
        }
        run = self._runs.get(manifest.name if label is None else label)
        if members:
            shown = {name.casefold() for member in members.values() for name in member.design}
        else:
            shown = {n.casefold() for n in manifest.attributes if not (run and n in run.hidden)}
        attributes = {n: kind for n, kind in manifest.attributes.items() if n.casefold() in shown}
        changes: dict[str, Any] = {"attributes": attributes, "members": members}
        # The weights cannot stand in for their attributes: a raked weight tells the persona's
        # levels, and a survey's own weight can be looked up in its public file.
        if run and run.for_weights and manifest.study and not self._is_weighted:
            study = dict(manifest.study)
            said = str(Weighting.model_validate(study.pop("weights")))
            changes |= {"study": study, "source": manifest.source | {WEIGHTS_LEFT_OUT: said}}
        return manifest.model_copy(update=changes)

    def _is_of(self, label: str) -> str:
        return (
            f"starts_with(respondent_id, {literal(label + '/')})" if self._whole.members else "true"
        )

    def _parts(self) -> Iterator[tuple[str, RunPersonas, str]]:
        """The runs with partial attributes, each with its label and its name in SQL."""
        for number, (label, run) in enumerate(self._runs.items()):
            if run.partial:
                yield label, run, f"_public{number}"

    def joins(self, connection: duckdb.DuckDBPyConnection) -> str:
        """SQL that `column` needs after a table's name. It does not keep the order of rows."""
        joins = ""
        for label, run, table in self._parts():
            # Each merge may have put its label before the ids.
            labels = [f"{part}/" for part in label.split("/")] if self._whole.members else []
            prefixes = {"".join(c) for n in range(len(labels) + 1) for c in combinations(labels, n)}
            rows = {p + name: own for p in sorted(prefixes) for name, own in run.public.items()}
            values = [
                pl.Series(f" {name}", [_json(own.get(name)) for own in rows.values()], pl.String)
                for name in run.partial
            ]
            connection.register(table, pl.DataFrame([pl.Series(" ", list(rows)), *values]))
            joins += f' LEFT JOIN {table} ON persona_id = {table}." "'
        return joins

    def column(self, name: str) -> str:
        """SQL for a column of a table with `joins`. Merged runs may differ in what they show."""
        own = identifier(name)
        cases = [
            f"WHEN {self._is_of(label)} THEN NULL"
            for label, run in self._runs.items()
            if self._whole.members and name.casefold() in map(str.casefold, run.hidden)
        ]
        for label, run, table in self._parts():
            for part in (part for part in run.partial if part.casefold() == name.casefold()):
                public = f"{table}.{identifier(f' {part}')}"
                value = public if part in run.nested else f"if({public} IS NULL, NULL, {own})"
                cases.append(f"WHEN {self._is_of(label)} THEN {value}")
        return f"CASE {' '.join(cases)} ELSE {own} END" if cases else own

    def people(self, label: str) -> list[Person]:
        """A run's personas as they may be published. They give the same prompts."""
        people = self._runs[label].people()
        return [own | {ID: self._numbers.get(str(own[ID]), own[ID])} for own in people]


def _json(value: object) -> str | None:
    return None if value is None else orjson.dumps(value).decode()


def check_names(manifest: Manifest, keep: Collection[str]) -> None:
    items = [
        item.id for one in manifest.instruments for item in one.answered if not item.kind.is_scored
    ]
    known = [*manifest.design, *_IDS, *items]
    for name in (name for name in keep if name.casefold() not in map(str.casefold, known)):
        raise InputError(
            f"The personas have no column '{name}' to keep.", did_you_mean(name, known)
        )
