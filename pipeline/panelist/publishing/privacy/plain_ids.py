"""Whether personas' ids say nothing that is not published anyway."""

from contextlib import suppress
from string import ascii_lowercase

from panelist.design.personas.kinds import CONTEXT
from panelist.errors import InputError
from panelist.files.text import cell_text
from panelist.publishing.privacy.printed import ID, Person, study_of


def are_ids_plain(people: list[Person], has_contexts: bool) -> bool:
    """Whether the ids only count the `people`, or follow from their attributes, all public."""
    kinds: dict[str, dict[str, Person]] = {}
    for person in people:
        kind = f"{person.get(CONTEXT)}:" if has_contexts else ""
        left_out = (ID, CONTEXT) if kind else (ID,)
        own = {name: v for name, v in person.items() if v is not None and name not in left_out}
        kinds.setdefault(kind, {})[str(person[ID]).removeprefix(kind)] = own
    return all(_are_counters(set(own)) or _are_derived(own) for own in kinds.values())


def _are_counters(ids: set[str]) -> bool:
    """As in a, b, c or p1, p2, p3. A gap could be a record's number, and a word its source."""
    first, size = min(ids), len(ids)
    if ids == {"none"} or sorted(map(str.lower, ids)) == list(ascii_lowercase[:size]):
        return True
    letter = first[:1] if first[:1].isalpha() else ""
    return any(
        ids == {f"{letter}{number:0{width}}" for number in range(start, start + size)}
        for start in (0, 1)
        for width in (1, len(first) - len(letter))
    )


def _are_derived(people: dict[str, Person]) -> bool:
    if all(own in map(cell_text, values.values()) for own, values in people.items()):
        return True
    with suppress(InputError):
        return any(people.values()) and study_of({}, [*people.values()]).personas.ids == [*people]
    return False
