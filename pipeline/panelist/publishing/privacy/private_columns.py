"""What a release or a report leaves out of the personas: unprinted attributes, and telling ids."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import orjson

from panelist.dataset.dataset import Dataset
from panelist.dataset.manifest import Manifest
from panelist.dataset.views import identifier, literal
from panelist.errors import InputError, did_you_mean
from panelist.publishing.personas import stored_personas
from panelist.publishing.privacy.printed import ID, Person, are_ids_plain, printed
from panelist.publishing.privacy.redaction import REMOVED

_IDS = (ID, "persona_id")


@dataclass(frozen=True)
class _RunPersonas:
    """One run's personas. `hidden` are the attributes that stay out."""

    people: list[Person]
    hidden: frozenset[str]
    lists_names: bool
    prints_ids: bool
    has_private_ids: bool


class PrivateColumns:
    """Decided for each run in a dataset. `keep` are the columns that the user has named.

    Imported answers have no prompts to judge by, and keep the columns that their import stored.
    `ids` gives the public id of each persona that has another.
    """

    def __init__(self, dataset: Dataset, keep: Collection[str] = ()) -> None:
        self._whole, asked = dataset.manifest, {name.casefold() for name in keep}
        self._runs = {
            label: _read(dataset, origin, asked)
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
        own = {str(person[ID]) for run in runs for person in run.people}
        own -= {str(person[ID]) for run in runs if run.prints_ids for person in run.people}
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
        return manifest.model_copy(update={"attributes": attributes, "members": members})

    def column(self, name: str) -> str:
        """SQL for a column of a table. Merged runs may differ in what they show."""
        hiding = [
            f"starts_with(respondent_id, {literal(label + '/')})"
            for label, run in self._runs.items()
            if self._whole.members and name.casefold() in map(str.casefold, run.hidden)
        ]
        own = identifier(name)
        return f"CASE WHEN NOT ({' OR '.join(hiding)}) THEN {own} END" if hiding else own

    def people(self, label: str) -> list[Person]:
        """A run's personas as they may be published. They give the same prompts."""
        run = self._runs[label]

        def public(person: Person) -> Iterable[tuple[str, object]]:
            for name, value in person.items():
                if name == ID:
                    yield name, self._numbers.get(str(value), value)
                elif name not in run.hidden:
                    yield name, value
                elif run.lists_names:
                    yield name, None if value in (None, "") else REMOVED

        return [dict(public(person)) for person in run.people]


def check_names(manifest: Manifest, keep: Collection[str]) -> None:
    known = [*manifest.design, *_IDS]
    for name in (name for name in keep if name.casefold() not in map(str.casefold, known)):
        raise InputError(
            f"The personas have no column '{name}' to keep.", did_you_mean(name, known)
        )


def _read(dataset: Dataset, origin: Manifest, asked: Collection[str]) -> _RunPersonas:
    study, (name, content) = origin.study or {}, stored_personas(dataset, origin) or ("", b"")
    try:
        people = [{ID: ""} | orjson.loads(line) for line in content.splitlines()]
    except (orjson.JSONDecodeError, TypeError):
        raise InputError(
            f"{name} in {dataset.location.name} is damaged.", "Restore the dataset from a copy."
        ) from None
    read = printed(study, people)
    named = {*asked, *(str(by).casefold() for by in study.get("audit", {}).get("by", ()))}
    columns = {*origin.attributes, *(name for person in people[:1] for name in person)} - {ID}
    public = {name for name in columns if name in read.names or name.casefold() in named}
    prints_ids = ID in read.names
    is_plain = prints_ids or are_ids_plain(people, public, bool(study.get("contexts")))
    return _RunPersonas(
        people, frozenset(columns - public), read.lists_names, prints_ids, not is_plain
    )
