"""What the value labels of an SPSS or Stata variable say of its codes."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from panelist.files.text import without_html, words
from panelist.importing.survey.coding.direction import ends_agreeing
from panelist.questionnaire.no_answer import by_code, off_scale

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

    `codes` gives our code for each one whose label shows it, and `inferred` lists those that have
    it by their place. Where labels are `unmatched`, no other code can be trusted.
    """

    points: list[Any] = field(default_factory=list)
    no_answer: list[Any] = field(default_factory=list)
    codes: dict[Any, int] = field(default_factory=dict)
    inferred: list[Any] = field(default_factory=list)
    unmatched: list[Any] = field(default_factory=list)

    @property
    def renumbered(self) -> bool:
        return any(theirs != ours for theirs, ours in self.codes.items())

    @property
    def only_moved(self) -> bool:
        """Whether the codes are the instrument's in its order, counted from any number."""
        pairs = [(code, self.codes[code]) for code in self.points if code in self.codes]
        numbers = not any(isinstance(code, str) for code, _ in pairs)
        return numbers and len({ours - theirs for theirs, ours in pairs}) == 1 < len(pairs)


def read_labels(
    labels: Mapping[Any, str],
    known: Mapping[str, int],
    scale: Mapping[int, str],
    declared: Collection[str] = (),
) -> ValueLabels:
    """A label's text decides, as `known` by its spelling, which the user may have `declared`.

    Other labels count by their place, where it is established which way they run along the
    instrument's `scale`, and else by the number that respondents saw.
    """
    labels = dict(sorted(labels.items()))
    parts = {code: numbered(label) for code, label in labels.items()}
    keys = {
        code: key
        for code, label in labels.items()
        for key in (spelling(parts[code][1]), spelling(label))
        if key in known
    }
    codes = {code: known[key] for code, key in keys.items()}
    marked = zip(labels, off_scale(list(labels.values())), strict=True)
    no_answer = [code for code, off in marked if off and code not in codes]
    unscored = [code for code in codes if scale and codes[code] not in scale]
    points = [code for code in labels if code not in (*no_answer, *unscored)]
    no_answer += [code for code in _beyond(points, scale) if code not in codes]
    points = [code for code in points if code not in no_answer]
    shown = {code: number for code in points if (number := parts[code][0]) is not None}
    shown |= {code: codes[code] for code in points if code in codes}
    whole = len(shown) == len(points) > 1 or (
        scale and {min(scale), max(scale)} <= {*shown.values()}
    )
    by_number = _in_step(shown) if whole and (not scale or {*shown.values()} <= {*scale}) else {}
    others = [code for code in points if code not in codes and parts[code][1]]
    if not others or not any(numbered(label)[1] for label in scale.values()):
        # Beside numbered labels, one without a number has no code.
        left = [code for code in others if by_number and code not in by_number]
        return ValueLabels(points, no_answer, by_number | codes, unmatched=left)

    def ends(order: dict[Any, int]) -> set[int] | None:
        theirs = {order[code]: parts[code][1] for code in points if code in order}
        return ends_agreeing(theirs, scale, (min(scale) + max(scale)) / 2)

    possible = [
        order
        for order in orders(points, scale)
        if all(order[code] == codes[code] for code in points if code in codes)
    ]
    if len(possible) > 1:
        possible = [order for order in possible if ends(order) == {-1, 1}]
    elif possible and ends(possible[0]) is None and {*declared}.isdisjoint(keys.values()):
        possible = []
    # Scales that count from 1 run either way, so a label's 1 that repeats its code says nothing.
    says_more = len(codes) > 1 or min(scale) < 1 or any(c != n for c, n in shown.items())
    if not possible and by_number and says_more and ends(by_number) is not None:
        possible = [by_number]
    codes |= possible[0] if possible else {}
    inferred, unmatched = ([c for c in others if (c in codes) == has] for has in (True, False))
    return ValueLabels(points, no_answer, codes, inferred, unmatched)


def orders(points: Sequence[Any], scale: Collection[int]) -> list[dict[Any, int]]:
    """Our code for each of theirs, in our order and turned round, if they span as many points."""
    if not points or not scale or isinstance(points[0], str):
        return []
    both = (
        {points[0] + abs(code - end): code for code in scale} for end in (min(scale), max(scale))
    )
    return [order for order in both if max(order) == points[-1] and {*points} <= {*order}]


def _beyond(points: Sequence[Any], scale: Collection[int]) -> list[Any]:
    """Codes such as 9 or -1 beside a whole scale, which are no answer whatever their language."""
    if not scale or any(isinstance(code, str) for code in points):
        return []
    apart = [code for code in by_code([*{*points, *scale}]) if code in points and code not in scale]
    rest = [code for code in points if code not in apart]
    return apart if not rest or orders(rest, scale) else []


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
