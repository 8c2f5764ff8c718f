"""Every error that Panelist raises on purpose. A message gives the place, the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class PanelistError(Exception):
    """The root. The command line prints the message, without a traceback, and exits 1."""


class InputError(PanelistError):
    """A file, an argument or a table is wrong. The command line exits 2."""


class EstimationError(PanelistError):
    """These data cannot support this statistic, so no number is given."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that names the closest known word, or lists them where none is close."""
    names = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold(), names, n=1):
        return f"Did you mean '{names[close[0]]}'?"
    listed = ", ".join(list(names.values())[:20]) + (", …" if len(names) > 20 else "")
    return f"Choose from: {listed}." if names else "There are none to choose from."
