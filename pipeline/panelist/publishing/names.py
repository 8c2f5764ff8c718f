"""Names that must differ, in any letter case."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain, count


def distinct(
    stems: Mapping[str, str], taken: Iterable[str] = (), mark: str = "-"
) -> dict[str, str]:
    """Each key's stem, with a number after `mark` where another has it already."""
    found, used = {}, {name.casefold() for name in taken}
    for key, stem in stems.items():
        options = chain([stem], (f"{stem}{mark}{number}" for number in count(2)))
        found[key] = next(option for option in options if option.casefold() not in used)
        used.add(found[key].casefold())
    return found


def file_names(names: Iterable[str]) -> dict[str, str]:
    """For each name, a file name of its own that is plain on every system."""
    return distinct(
        {n: re.sub(r"[^A-Za-z0-9_.-]+", "-", n).strip(".-")[:80] or "unnamed" for n in names}
    )
