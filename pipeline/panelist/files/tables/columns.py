"""Which column a name means, however its header is spelt."""

from collections.abc import Callable, Collection, Mapping, Sequence

from panelist.errors import InputError, did_you_mean
from panelist.files.text import normalise, plain_word, words

Key = Callable[[str], str]


def find_column(headers: Collection[str], *spellings: str, key: Key = words) -> str | None:
    """The column with the first of these names that any has. `key` says what else counts as one."""
    return next(iter(_headed(headers, spellings, normalise, key)), None)


def require_column(headers: Collection[str], owner: str, *spellings: str, key: Key = words) -> str:
    """As `find_column`, where exactly one must fit. The error calls the table `owner`."""
    if len(found := _headed(headers, spellings, str, normalise, key)) != 1:
        hint = did_you_mean(spellings[0], headers)
        raise InputError(f"{owner} has no column '{spellings[0]}'.", hint, place=owner)
    return found[0]


def find_columns(
    headers: Collection[str], owner: str, roles: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """The column of each role that has one, by its spellings. A header may end in a remark."""
    found = {role: _headed(headers, spellings, plain_word) for role, spellings in roles.items()}
    if twice := next((fits for fits in found.values() if len(fits) > 1), None):
        raise InputError(
            f"{owner} has both '{twice[0]}' and '{twice[1]}'.", "Keep one.", place=owner
        )
    return {role: fits[0] for role, fits in found.items() if fits}


def _headed(headers: Collection[str], spellings: Sequence[str], *keys: Key) -> list[str]:
    """The headers that fit. Earlier spellings come first, and then earlier, stricter keys."""
    fits = ([h for h in headers if key(h) == key(name)] for name in spellings for key in keys)
    return next(filter(None, fits), [])
