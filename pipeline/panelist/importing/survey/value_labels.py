"""What the value labels of an SPSS or Stata variable say of its codes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from panelist.files.text import without_html, words
from panelist.questionnaire.no_answer import off_scale

_NUMBER_FIRST = re.compile(r"[(\[]?([+-]?\d{1,5})(?:[^\w]+([^\W\d].*)|[)\].]?)", re.DOTALL)
_NUMBER_LAST = re.compile(r"(.+?)\W*[(\[]([+-]?\d{1,5})[)\]]", re.DOTALL)


def spelling(value: Any) -> str:
    """A label, without case or stray marks. Signs and comparisons count: + is not ++."""
    text = without_html(str(value)).replace("−", "-")
    marks = re.findall(r"[+<>]|(?<![\w.] )(?<!\w)-(?!\s*[^\W\d])", text)
    return (words(text) + "".join(marks)) or text.strip()


def numbered(label: str) -> tuple[int | None, str]:
    """The number and the text of `4 - Agree`, `Agree (4)` or `4`."""
    text = without_html(label).replace("−", "-").strip()
    if found := _NUMBER_FIRST.fullmatch(text):
        return int(found[1]), found[2] or ""
    found = _NUMBER_LAST.fullmatch(text)
    return (int(found[2]), found[1]) if found else (None, text)


@dataclass(frozen=True)
class ValueLabels:
    """Of the file's codes, the `points` of the scale, and those that are `no_answer`.

    `codes` gives our code for each one whose label shows it.
    """

    points: list[Any] = field(default_factory=list)
    no_answer: list[Any] = field(default_factory=list)
    codes: dict[Any, int] = field(default_factory=dict)

    @property
    def renumbered(self) -> bool:
        return any(theirs != ours for theirs, ours in self.codes.items())


def read_labels(
    labels: Mapping[Any, str], known: Mapping[str, int], options: Mapping[int, str]
) -> ValueLabels:
    """A label's text decides, as `known` by its spelling. Else the number that respondents saw."""
    labels = dict(sorted(labels.items()))
    parts = {code: numbered(label) for code, label in labels.items()}
    codes = {
        code: known[key]
        for code, label in labels.items()
        for key in (spelling(parts[code][1]), spelling(label))
        if key in known
    }
    marked = zip(labels, off_scale(list(labels.values())), strict=True)
    no_answer = [code for code, off in marked if off and code not in codes]
    points = [code for code in labels if code not in no_answer]
    shown = {code: number for code in points if (number := parts[code][0]) is not None} | codes
    fits = len(shown) == len(points) > 1 and (not options or {*shown.values()} <= options.keys())
    return ValueLabels(points, no_answer, (fits and _in_step(shown)) or codes)


def _in_step(shown: dict[Any, int]) -> dict[Any, int]:
    """`shown` with its unlabelled codes filled in, if it only moves or turns the scale."""
    if any(isinstance(code, str) for code in shown):
        return shown if len({*shown.values()}) == len(shown) else {}
    low, high = int(min(shown)), int(max(shown))
    for sign in (1, -1):
        if len(offsets := {ours - sign * theirs for theirs, ours in shown.items()}) == 1:
            offset = int(offsets.pop())
            return {code: offset + sign * code for code in range(low, high + 1)}
    return {}
