"""Shares and counts as reports print them: 45%, 45,5, 1,204, <1, * and a dash."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from panelist.errors import InputError
from panelist.files.tables.cells import NO_NUMBER
from panelist.files.tables.read import Table
from panelist.files.text import cell_text

_PRINTED = re.compile(r"(<|less than|under)?\s*(%)?\s*([\d.,' ]*\d(?:e[+-]?\d+)?)\s*(%|percent)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.' ])\d{3}(\1\d{3})*")
_NOBODY = re.compile(r"[-‐‑‒–—−]+\s*%?")
# Pollsters print * for a share above 0 and under half a percent.
_STAR = 0.25


@dataclass(frozen=True)
class PrintedFigure:
    """`is_percent` says that the cell itself shows it to be a percentage."""

    value: float
    is_percent: bool = False


def printed_share(cell: object, place: str) -> PrintedFigure | None:
    """A percentage or a proportion. One printed as under a bound counts as half of it."""
    text = " ".join(cell_text(cell).casefold().split())
    if not text or text in NO_NUMBER:
        return None
    if _NOBODY.fullmatch(text):
        return PrintedFigure(0.0)
    if text.rstrip(" %") == "*":
        return PrintedFigure(_STAR, True)
    found = _PRINTED.fullmatch(text)
    if not found or not re.fullmatch(r"\d*[.,]?\d+(e[+-]?\d+)?", found[3]):
        raise InputError(f"'{cell}' is no share.", "Write it as in 45% or 0.45.", place=place)
    value = float(found[3].replace(",", "."))
    # "<1" and "<0.5" are percentages, and "<.01" is a proportion.
    is_percent = bool(found[2] or found[4] or (found[1] and value >= 0.5))
    return PrintedFigure(value / 2 if found[1] else value, is_percent)


def decimal_marks(cells: Iterable[object]) -> str:
    """The marks that a column shows to be decimal, as 0,85 does for 1,204 beside it."""
    texts = (text for text in map(cell_text, cells) if not _THOUSANDS.fullmatch(text))
    return "".join({mark for text in texts for mark in ".," if mark in text and text != "."})


def require_plain_counts(table: Table, column: str) -> None:
    if column in table.ambiguous:
        raise InputError(
            f"In '{column}', a number such as 1.200 could have decimals or thousands.",
            "Write 1200 for thousands, or give every number its decimals.",
            place=table.name,
        )


def printed_count(cell: object, place: str, decimal: str = "") -> float | None:
    """A number of people. Its thousands may be marked, though not by a `decimal` mark."""
    if isinstance(cell, int | float) and not isinstance(cell, bool) and 0 <= cell < float("inf"):
        return float(cell)
    text = " ".join(cell_text(cell).casefold().split())
    if not text or text in NO_NUMBER:
        return None
    if _NOBODY.fullmatch(text):
        return 0.0
    if (found := _THOUSANDS.fullmatch(text)) and found[1] not in decimal:
        return float(re.sub(r"\D", "", text))
    if not re.fullmatch(r"\d*[.,]?\d+(e[+-]?\d+)?", text):
        raise InputError(f"'{cell}' is no count.", "Write a number from 0 up.", place=place)
    return float(text.replace(",", "."))


def proportions(figures: Sequence[PrintedFigure], in_percent: bool | None = None) -> list[float]:
    """The figures from 0 to 1. By default bare ones are percentages where they sum to over 2."""
    if in_percent is None:
        bare = sum(figure.value for figure in figures if not figure.is_percent)
        marked = sum(figure.value for figure in figures if figure.is_percent)
        in_percent = bare > 2 or marked > 95
    return [one.value / 100 if one.is_percent or in_percent else one.value for one in figures]


def rounding(count: int) -> float:
    """How far so many shares, each rounded to a whole percent, can sum from 1."""
    return 0.005 * max(count, 2) + 1e-9
