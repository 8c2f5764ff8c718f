"""What a stored study's prompts read of each persona, found by rendering them again.

A dataset keeps its templates and personas, so this holds for one of any age, and for merged ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from panelist.design.assignment.assign import ASSIGNED
from panelist.design.personas.kinds import CONTEXT
from panelist.design.prompts.context import Contexts
from panelist.design.study import Study
from panelist.errors import InputError
from panelist.files.template_limits import TemplateLimitError
from panelist.publishing.privacy.nested import needed

Person = dict[str, Any]

ID = "id"
_PROMPT_KEYS = (
    "factors", "between", "vignettes", "prompt", "template", "prompt_file", "history", "contexts",
    "files",
)  # fmt: skip
# The study's own instruments may have lost their wording, and no context depends on them.
_REST = {
    "name": "stored",
    "instruments": [
        {"name": "any", "options": {0: "", 1: ""}, "items": [{"id": "Q", "text": "?"}]}
    ],
    "models": ["any"],
}
_NO_PROMPT = "\0"


@dataclass(frozen=True, slots=True)
class Printed:
    """`values` are what one persona's own prompts read, with `id` if they read that.

    With `lists_names`, they may also depend on which other attributes it has.
    """

    values: Person
    lists_names: bool = False


def printed(stored: dict[str, Any], people: list[Person]) -> list[Printed]:
    """For each of the `people`. What cannot be rendered any more counts as printing nothing."""
    always = [CONTEXT] if stored.get("contexts") else []
    always += [ASSIGNED] if stored.get("between") or stored.get("vignettes") else []
    found = [Printed({name: person.get(name) for name in always}) for person in people]
    try:
        contexts = Contexts(study_of({k: stored[k] for k in _PROMPT_KEYS if k in stored}, people))
        for index, person in enumerate(people[: len(contexts.study.personas)]):
            own = _read(contexts, index, person)
            found[index] = Printed(found[index].values | own, contexts.lists_names)
    except InputError:
        pass
    return found


def _read(contexts: Contexts, index: int, person: Person) -> Person:
    def prompts(instead: Person) -> Iterator[str]:
        for cell in range(contexts.cells):
            try:
                context = contexts.render(index, cell, instead)
            except InputError as error:
                if isinstance(error, TemplateLimitError) and not instead:
                    raise
                yield _NO_PROMPT
            else:
                yield "\0".join([context.text, *(p for turn in context.history for p in turn)])

    contexts.used, contexts.lists_names = set(), False
    filled = {name for name, value in person.items() if value is not None}
    for _ in prompts({}):
        if contexts.used >= filled:
            break
    values = {name: value for name, value in person.items() if name in contexts.used}
    if nested := {name: v for name, v in values.items() if v and isinstance(v, dict | list)}:
        values |= needed(nested, prompts)
    return values


def study_of(keys: dict[str, Any], people: list[Person]) -> Study:
    with TemporaryDirectory(prefix="panelist-") as scratch:
        file = Path(scratch, "personas.jsonl")
        file.write_bytes(b"\n".join(map(orjson.dumps, people)))
        return Study.from_dict(_REST | keys | {"personas": file.name}, scratch)
