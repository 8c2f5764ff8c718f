"""Every error that Panelist raises on purpose. A message gives the place, the cause and the fix."""

from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from difflib import get_close_matches

# Messages name options as Python keywords in backticks, such as `budget=25`. Whatever shows a
# message passes it through this, where a caller that has other names for them puts its own.
rewording: ContextVar[Callable[[str], str]] = ContextVar("rewording", default=str)


class PanelistError(Exception):
    """The error of which all of Panelist's own errors are kinds. Catch it to catch any of them.

    `problem` says what went wrong. `place` is the file, line, row or model at fault, and `fix` says
    what to do, though either may be empty. A command prints the message without a traceback, and
    exits with the status 1.
    """

    def __init__(self, problem: str = "", fix: str = "", *, place: object = "") -> None:
        super().__init__(problem)
        self.problem, self.fix, self.place = problem, fix, str(place)

    def at(self, place: object) -> "InputError":
        """The same mistake, placed in the file or on the line that led to it."""
        return InputError(str(self).removesuffix(self.fix).rstrip(), self.fix, place=place)

    def __str__(self) -> str:
        place = "" if self.problem.startswith(self.place) else f"{self.place}: "
        return f"{place}{self.problem} {self.fix}".strip()


class InputError(PanelistError):
    """Something that you gave is wrong, such as a study's file, a keyword or a table.

    The message says what is wrong and how to mend it. A command exits with the status 2.
    """


class EstimationError(PanelistError):
    """These data cannot support this statistic, as when too few respondents answered.

    Most analyses do not raise it. They leave the figure as None, and give the reason in the
    result's `warnings`.
    """


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that names the closest known word, or lists them where none is close."""
    names = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold(), names, n=1):
        return f"Did you mean '{names[close[0]]}'?"
    listed = ", ".join(list(names.values())[:20]) + (", …" if len(names) > 20 else "")
    return f"Choose from: {listed}." if names else "There are none to choose from."


def check_choice(kind: str, name: str, known: Collection[str]) -> str:
    """`name`, if it is among the `known` names of its `kind`."""
    if name not in known:
        raise InputError(f"There is no {kind} '{name}'.", did_you_mean(name, known))
    return name


def quantity(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names joined by commas, with a count for those past the first `most`.

    A long one, such as a whole question in a header, keeps its two ends.
    """
    every = [name if len(name) <= 60 else f"{name[:20]}…{name[-39:]}" for name in map(str, names)]
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more
