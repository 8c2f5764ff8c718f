"""The numbers that options are shown under. Offered "2 = 1, 3 = 2", a reply of 2 may be either."""

import re
from collections import Counter
from functools import lru_cache
from itertools import count

Options = tuple[tuple[int, str], ...]

_NUMBER = r"([-+]?[0-9]{1,5})"
_BARE = re.compile(rf"{_NUMBER}(?:[.,]0+)?")
# "2 times", "$2" and "2 - Often", but not "2.5", "2-3", "2 to 3" or "2nd"; or else "Often (2)".
_LEADING = re.compile(
    rf"[(\[$€£]?{_NUMBER}(?:[.,]0+)?(?!\w|[.,:/][0-9]|%? ?(?:[-–—~]|to|or|bis|à|a) ?[$€£]?[0-9])"
)
_TRAILING = re.compile(rf"\D*(?:\(|[=:] ?){_NUMBER}\)?")


@lru_cache(1024)
def label_numbers(options: Options) -> dict[int, int]:
    """By code, the number that a label stands for. Neither "1 day" nor "1 week" stands for 1."""
    numbers, bare = {}, set()
    for code, label in options:
        label = label.strip().replace("−", "-")
        if found := _LEADING.match(label) or _TRAILING.fullmatch(label):
            numbers[code] = int(found[1])
            bare |= {code} if _BARE.fullmatch(label) else set()
    counts = Counter(numbers.values())
    return {code: n for code, n in numbers.items() if counts[n] == 1 or code in bare}


@lru_cache(1024)
def unambiguous(options: Options, no_answer: tuple[int, ...] = (), own: bool = True) -> Options:
    """The options under numbers of which none is another option's label.

    Those are the labels' `own` numbers where they can be, so that both readings agree. Otherwise
    they are the codes plus a power of ten, so that a label is no option's number.
    """
    labels, numbers = dict(options), label_numbers(options)
    if all(number == code or number not in labels for code, number in numbers.items()):
        return options
    steps = {number - code for code, number in numbers.items()}
    # Words between and beside evenly numbered points are points too.
    step = steps.pop() if len(steps) == 1 else None
    shown = [
        numbers.get(code, code if code in no_answer else None if step is None else code + step)
        for code in labels
    ]
    found = [number for number in shown if number is not None]
    is_below = min(found) < 0 <= min(numbers.values()) and min(labels) >= 0
    if not own or is_below or len(set(found)) < len(options):
        apart = ([code + 10**power for code in labels] for power in count(1))
        found = next(codes for codes in apart if set(codes).isdisjoint(numbers.values()))
    return tuple(zip(found, labels.values(), strict=True))
