"""Whether a question's options are the points of an ordered scale. Where unsure, they are not."""

import re
from collections.abc import Sequence
from itertools import pairwise

from panelist.files.text import words

_LEADING = re.compile(
    r"\(?([-+]?\d{1,4})(?![.,:/]?\d|\s*[-–]\s*\d)[)%+]?(?:\s*[-–—:=.)]\s*|\s+|$)(.*)"
)
_TRAILING = re.compile(r"(\D*?)[\s:=]+\(?([-+]?\d{1,4})\)?")
# The first that fits gives a label's strength.
_DEGREES = (
    (
        1,
        r"almost never|hardly|very (rarely|little|slightly)|not (very|too|so|that|really|much)",
    ),
    (0, r"\b(not at all|never|none|no)\b|^not\b|at all$"),
    (9, r"almost always|very (often|frequently|strongly)|most of the time|usually|nearly every"),
    (10, r"extremely|completely|entirely|totally|always|all of the time|great deal|definitely"),
    (8, r"\b(very|strongly|highly|a lot|much|far)\b"),
    (5, r"moderate|\bfairly|half"),
    (7, r"\b(quite|often|frequently|mostly)\b"),
    (2, r"slight|\blittle|rarely|seldom|mildly|\ba bit"),
    (3, r"occasionally|once in a while|several days"),
    (4, r"\bsome|probably"),
)
_UNQUALIFIED = 6
_QUALITY = (
    "terrible",
    "very poor",
    "very bad",
    "poor",
    "bad",
    "fair",
    "average",
    "good",
    "very good",
    "excellent",
)
_LONGEST_POINT = 7


def numerals(labels: Sequence[str]) -> list[tuple[int, str]] | None:
    """Each label's number and its other words, where the options are shown as numbers."""
    found = []
    for label in labels:
        label = label.replace("−", "-")
        if lead := _LEADING.fullmatch(label):
            found.append((int(lead[1]), lead[2]))
        elif trail := _TRAILING.fullmatch(label):
            found.append((int(trail[2]), trail[1]))
        else:
            return None
    numbers = [number for number, _ in found]
    is_bare = any(re.fullmatch(r"[-+−]?\d+", label) for label in labels)
    is_marked = all(re.match(r"\(?[-+]?\d+\s*[-–—:=)]\s*\D", label) for label in labels)
    is_distinct = len(set(numbers)) == len(numbers) > 1
    return found if is_distinct and (is_bare or is_marked) else None


def is_run(codes: Sequence[int]) -> bool:
    return {later - code for code, later in pairwise(codes)} in ({1}, {-1})


def is_monotonic(values: Sequence[int]) -> bool:
    return {(b > a) - (b < a) for a, b in pairwise(values)} in ({1}, {-1})


def is_ordered(labels: Sequence[str]) -> bool:
    """Whether the words grow in strength from one end, or from the middle to both."""
    points = [words(label) for label in labels]
    if len(points) < 3:
        return False
    if points[0] and points[-1] and all(not p or p.isdecimal() for p in points[1:-1]):
        return "" in points or is_run([int(point) for point in points[1:-1]])
    if any(not 0 < len(point.split()) <= _LONGEST_POINT for point in points):
        return False
    if set(points) <= set(_QUALITY):
        return is_monotonic([_QUALITY.index(point) for point in points])
    strengths = [_strength(point) for point in points]
    if is_monotonic(strengths) and _UNQUALIFIED not in (strengths[0], strengths[-1]):
        return True
    half = len(points) // 2
    left, right = strengths[:half], strengths[: -half - 1 : -1]
    return left == right and is_monotonic(left) and left[0] > left[-1]


def _strength(point: str) -> int:
    return next((level for level, said in _DEGREES if re.search(said, point)), _UNQUALIFIED)
