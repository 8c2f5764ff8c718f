"""Whether two wordings of one rating scale run the same way, by the words that they share."""

from collections import defaultdict
from collections.abc import Mapping

from panelist.files.text import words


def ends_agreeing(
    theirs: Mapping[int, str], ours: Mapping[int, str], middle: float
) -> set[int] | None:
    """The halves of the scale, -1 and 1, in which a label's words place it as its code does.

    A word places a label where both wordings use it in one half only, as "agree" is used in
    "Completely agree" and in "Strongly agree". None where any label is placed elsewhere.
    """
    our_half, their_half = _halves(ours, middle), _halves(theirs, middle)
    found = set()
    for code, label in theirs.items():
        telling = [w for w in words(label).split() if len(their_half[w]) < 2]
        halves = {half for w in telling if len(our_half[w]) == 1 for half in our_half[w]}
        if len(halves) == 1 and words(label) != words(ours.get(code, "")):
            if halves != {_half(code, middle)}:
                return None
            found |= halves
    return found


def _half(code: int, middle: float) -> int:
    return (code > middle) - (code < middle)


def _halves(labels: Mapping[int, str], middle: float) -> defaultdict[str, set[int]]:
    found = defaultdict[str, set[int]](set)
    for code, label in labels.items():
        for word in words(label).split():
            found[word] |= {_half(code, middle)} - {0}
    return found
