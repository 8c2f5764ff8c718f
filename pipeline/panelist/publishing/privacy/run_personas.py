"""One run's personas, and how much of each may be published."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import orjson

from panelist.dataset.dataset import Dataset
from panelist.dataset.manifest import Manifest
from panelist.errors import InputError
from panelist.publishing.personas import stored_personas
from panelist.publishing.privacy.piped import joined, piped
from panelist.publishing.privacy.plain_ids import are_ids_plain
from panelist.publishing.privacy.printed import ID, Person, printed
from panelist.publishing.privacy.redaction import REMOVED


class RunPersonas:
    """A value is public where its own persona's prompts read it, or its column is `asked` for.

    `public` has those values, by id. `hidden` are the attributes of which nothing is public, and
    `partial` those of which only some is. `unprinted_ids` are in no prompt. `for_weights` are
    the attributes that the study's weights need and that are not public for all. They count as
    public all the same where the data is to be `weighted`.
    """

    def __init__(
        self, dataset: Dataset, origin: Manifest, asked: Collection[str], weighted: bool
    ) -> None:
        study, self._people = origin.study or {}, _people(dataset, origin)
        self._has_contexts, self._read = bool(study.get("contexts")), printed(study, self._people)
        self._read = [
            replace(read, values=joined(read.values, more)) if more else read
            for read, more in zip(self._read, piped(dataset, origin, self._people), strict=True)
        ]
        named = {*asked, *(str(by).casefold() for by in study.get("audit", {}).get("by", ()))}
        columns = {*origin.attributes, *(n for person in self._people[:1] for n in person)} - {ID}
        whole = {name for name in columns if name.casefold() in named}
        weights, spelt = study.get("weights") or {}, {name.casefold(): name for name in columns}
        needed = (weights.get("attribute", ""), *weights.get("rake", ()))
        self.for_weights = [
            name
            for name in dict.fromkeys(spelt.get(str(written).casefold()) for written in needed)
            if name and name not in whole and not self._is_printed(name)
        ]
        whole.update(self.for_weights if weighted else ())
        self.public: dict[str, Person] = {}
        self.nested: set[str] = set()
        shown, cut = set(whole), set[str]()
        for person, read in zip(self._people, self._read, strict=True):
            own = read.values | {name: person.get(name) for name in whole}
            self.public[str(person[ID])] = own
            shown.update(own)
            cut.update(n for n, value in person.items() if value not in (None, "", own.get(n)))
            self.nested.update(n for n, value in person.items() if isinstance(value, dict | list))
        self.hidden, self.partial = columns - shown, columns & shown & cut
        self.unprinted_ids = {name for name, own in self.public.items() if ID not in own}

    def _is_printed(self, name: str) -> bool:
        pairs = zip(self._people, self._read, strict=True)
        return all(person.get(name) in (None, "", read.values.get(name)) for person, read in pairs)

    @cached_property
    def has_private_ids(self) -> bool:
        unseen = dict.fromkeys(self.for_weights)
        people = [own | unseen | {ID: name} for name, own in self.public.items() if ID not in own]
        return not are_ids_plain(people, self._has_contexts)

    def people(self) -> list[Person]:
        """The personas as they may be published, but for their ids."""
        found = []
        listed = any(read.lists_names for read in self._read)
        for person, read in zip(self._people, self._read, strict=True):
            public = self.public[str(person[ID])] | {ID: person[ID]}
            if read.lists_names:
                public = {n: REMOVED for n, v in person.items() if v not in (None, "")} | public
            found.append({n: public.get(n) for n in person if listed or n not in self.hidden})
        return found


def _people(dataset: Dataset, origin: Manifest) -> list[Person]:
    name, content = stored_personas(dataset, origin) or ("", b"")
    try:
        return [{ID: ""} | orjson.loads(line) for line in content.splitlines()]
    except (orjson.JSONDecodeError, TypeError):
        raise InputError(
            f"{name} in {dataset.location.name} is damaged.", "Restore the dataset from a copy."
        ) from None
