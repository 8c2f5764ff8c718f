"""What a stored study's prompts read of its personas, found by rendering them again.

A dataset keeps its templates and personas, so this holds for one of any age, and for merged ones.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from panelist.design.personas.kinds import CONTEXT
from panelist.design.prompts.context import Contexts
from panelist.design.study import Study
from panelist.errors import InputError
from panelist.files.template_limits import TemplateLimitError
from panelist.files.text import cell_text

Person = dict[str, Any]

ID = "id"
_PROMPT_KEYS = ("factors", "prompt", "template", "prompt_file", "history", "contexts", "files")
# The study's own instruments may have lost their wording, and no context depends on them.
_REST = {
    "name": "stored",
    "instruments": [
        {"name": "any", "options": {0: "", 1: ""}, "items": [{"id": "Q", "text": "?"}]}
    ],
    "models": ["any"],
}
_COUNTER = re.compile(r"([^\W\d]{0,12}[-_ ]?)(\d{1,7})")
# A number up to this, or up to ten times the number of personas, only counts them.
_SMALL = 9_999


@dataclass(frozen=True)
class Printed:
    """`names` are the attributes that a prompt reads, with `id` if one reads that.

    With `lists_names`, a prompt may also depend on which other attributes there are.
    """

    names: frozenset[str] = frozenset()
    lists_names: bool = False


def printed(stored: dict[str, Any], people: list[Person]) -> Printed:
    """What cannot be rendered any more counts as printing nothing."""
    try:
        study = _study({key: stored[key] for key in _PROMPT_KEYS if key in stored}, people)
    except InputError:
        return Printed(frozenset([CONTEXT] if stored.get("contexts") else []))
    contexts, everything = Contexts(study), {ID, *study.personas.frame.columns}
    for persona, cell in product(range(len(study.personas)), range(contexts.cells)):
        try:
            contexts.render(persona, cell)
        except TemplateLimitError:
            break
        except InputError:
            continue
        if contexts.used >= everything:
            break
    return Printed(frozenset(contexts.used), contexts.lists_names)


def are_ids_plain(people: list[Person], public: Collection[str], has_contexts: bool) -> bool:
    """Whether the ids only count the personas, or follow from their `public` attributes."""
    kinds: dict[str, list[Person]] = {}
    for person in people:
        kind = f"{person[CONTEXT]}:" if has_contexts else ""
        own = {k: v for k, v in person.items() if v is not None and (k != CONTEXT or not kind)}
        kinds.setdefault(kind, []).append(own | {ID: str(person[ID]).removeprefix(kind)})
    return all(_are_counters(own, public) or _are_derived(own, public) for own in kinds.values())


def _are_counters(people: list[Person], public: Collection[str]) -> bool:
    """As in a, b, c or p1, p2, p3, unless another column shows them to be someone's numbers."""
    if all(re.fullmatch("[A-Za-z]|none", person[ID]) for person in people):
        return True
    prefixes, private = set(), set(people[0]) - {ID, *public}
    for person in people:
        parts = _COUNTER.fullmatch(person[ID])
        if not parts or int(parts[2]) > max(_SMALL, 10 * len(people)):
            return False
        prefixes.add(parts[1])
        forms = (person[ID], parts[2], str(int(parts[2])))
        private = {name for name in private if cell_text(person.get(name)) in forms}
    return len(prefixes) == 1 and not private


def _are_derived(people: list[Person], public: Collection[str]) -> bool:
    shown = [{k: v for k, v in person.items() if k in public and k != ID} for person in people]
    ids = [person[ID] for person in people]
    if all(own in map(cell_text, rest.values()) for own, rest in zip(ids, shown, strict=True)):
        return True
    with suppress(InputError):
        return any(shown) and _study({}, shown).personas.ids == ids
    return False


def _study(keys: dict[str, Any], people: list[Person]) -> Study:
    with TemporaryDirectory(prefix="panelist-") as scratch:
        file = Path(scratch, "personas.jsonl")
        file.write_bytes(b"\n".join(map(orjson.dumps, people)))
        return Study.from_dict(_REST | keys | {"personas": file.name}, scratch)
