"""Names and numbers inside sentences."""

import re
from collections.abc import Iterable, Mapping
from math import isnan
from typing import Any, Protocol
from zlib import crc32

from panelist.analysis.result import Result
from panelist.files.text import after_stem, excerpted
from panelist.files.text import clipped as clipped

# The group column that tells a study's results from those of the humans beside it.
SIDE, STUDY, HUMANS = "answers from", "this study", "humans"


class _StemAndText(Protocol):
    @property
    def stem(self) -> str: ...
    @property
    def text(self) -> str: ...


def excerpt(wording: str, most: int) -> str:
    return excerpted(readable(wording), most)


def worded(item: _StemAndText, most: int) -> str:
    """An item's text, after the stem of its matrix if it has one."""
    return after_stem(readable(item.stem), readable(item.text), most)


def readable(wording: str) -> str:
    """An item's wording with what it pipes in as [name], and a condition's tags as brackets."""
    wording = re.sub(r"\{\{-?\s*([^{}]*?)\s*-?\}\}", r"[\1]", wording)
    return re.sub(r"\{%-?\s*([^{}]*?)\s*-?%\}", r"[\1]", wording)


def is_p(column: str) -> bool:
    """Whether a table's column holds p values."""
    return bool({"p", "pvalue"} & set(re.split("[_ .]", column)))


def percent(share: float) -> str | None:
    return None if isnan(share) else "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def elided(value: object, most: int) -> str:
    """Shortened in the middle, since long names tend to differ at their ends."""
    text, tail = " ".join(str(value).split()), (most - 1) // 2
    return text if len(text) <= most else f"{text[: most - 1 - tail]}…{text[-tail:]}"


def named(group: Mapping[str, Any]) -> str:
    """A group in few words: its levels, with the column's name where a level is not a word."""
    return ", ".join(
        _word(level) if isinstance(level, str) else f"{column} {_level(level)}"
        for column, level in group.items()
        if (column, level) != (SIDE, STUDY)
    )


def _word(level: str) -> str:
    """Figures tell groups apart by name, so a level that is shortened gets a mark of its own."""
    return (
        level if len(level) <= 60 else f"{elided(level, 54)} #{crc32(level.encode()) % 65536:04x}"
    )


def _level(level: object) -> object:
    return "not given" if level is None else level


def title(result: Result) -> str:
    """A result's subscale, outcome or item, where it has one, and its group."""
    subscale = getattr(result, "subscale", None) or getattr(result, "outcome", None)
    subscale = subscale or getattr(result, "item", None)
    group = named({k: v for k, v in result.group.items() if (k, v) != ("instrument", subscale)})
    return f"{subscale} ({group})" if subscale and group else subscale or group


def is_human(result: Result) -> bool:
    return result.group.get(SIDE) == HUMANS


def joined(parts: Iterable[object], most: int = 6) -> str:
    """ "a, b and c", with a count past the first `most`, and semicolons if parts hold commas."""
    every = [str(part) for part in parts]
    if len(every) > most:
        every = [*every[:most], f"{len(every) - most:,} more"]
    comma = "; " if any("," in re.sub(r"\(.*?\)", "", part) for part in every) else ", "
    last = "; and " if comma == "; " else " and "
    return last.join(filter(None, [comma.join(every[:-1]), *every[-1:]]))


def span(values: Iterable[float], form: str = ".2f") -> str:
    """ "0.71 to 0.93", or one number where the ends print alike."""
    every = list(values)
    return " to ".join(dict.fromkeys(format(end, form) for end in (min(every), max(every))))


def among(part: int, whole: int, noun: str) -> str:
    """ " in 2 of 4 groups", and nothing where there is only one."""
    if whole == 1:
        return ""
    if part == whole:
        return f" in both {noun}s" if whole == 2 else f" in all {whole:,} {noun}s"
    return f" in {part:,} of {whole:,} {noun}s"
