"""Catching a reply whose item numbers are the model's own count, and not the ids that it was shown.

A model that skips an item often numbers on without a gap, so each later score sits under the wrong
id and only the last id is absent. Of PhDGPT's 15 real replies that end early, 14 are like that.
A model that is shown Q7, Q3, Q1 may likewise answer as Q1, Q2, Q3.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import groupby
from math import fsum

from panelist.questionnaire.formats.reading import Reading
from panelist.questionnaire.question import Question

_ECHOED = 0.5
# Enough of an item's words, where an explanation has none of its neighbours'.
_ECHOED_ALONE = 0.3
_REACH = 4
_PROBES = 2
# The start of a word, or two characters of a script that is written without spaces.
_STEM = re.compile(r"(?=([぀-鿿]{2}))|([^\W぀-鿿]{3,5})[^\W぀-鿿]*+")
_NUMBERED = re.compile(r"(.{0,40}?)([0-9]{1,4})")


class Echoes:
    """Tells whose words an explanation repeats: its own item's, or a neighbour's."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self._texts = [question.text for question in questions]
        places = range(len(questions) - 2, -1, -2)[:_PROBES]
        self._probes = [
            (at, *_telling(self._texts[at], *self._texts[max(0, at - 1) : at + 2])) for at in places
        ]

    def hint_at_shift(self, explanations: Sequence[str | None]) -> bool:
        """A quick look at two of the last lines for a neighbour's words."""
        for at, own, theirs in self._probes:
            said = (explanations[at] or "").lower()
            has = said.__contains__
            if not any(map(has, own)) and any(map(has, theirs)) and self.shift(said, at):
                return True
        return False

    def shift(self, explanation: str | None, index: int) -> int | None:
        """How far off the item is whose words it repeats: -1, 0 or 1, or None if it shows none."""
        shares = self._shares(explanation)
        if shares.get(index, 0) >= _ECHOED_ALONE:
            return 0
        return next((step for step in (1, -1) if shares.get(index + step, 0) >= _ECHOED), None)

    def side(self, explanation: str | None, index: int, rival: int | None = None) -> int:
        """1 for its own item, -1 for a neighbour or the `rival`, 0 where it does not show."""
        shares = self._shares(explanation)
        own = shares.pop(index, 0)
        near = (share for at, share in shares.items() if abs(at - index) <= _REACH or at == rival)
        other = max(near, default=0)
        if own >= _ECHOED_ALONE and not other:
            return 1
        return (own > other) - (own < other) if max(own, other) >= _ECHOED else 0

    def _shares(self, explanation: str | None) -> dict[int, float]:
        """How much of each item's words it repeats, for the items of which it repeats any."""
        (weights, items), shares = self._weights, dict[int, float]()
        for stem in sorted(_stems(explanation or "") & weights.keys()):
            for at, weight in weights[stem]:
                shares[items[at]] = shares.get(items[at], 0) + weight
        return shares

    @cached_property
    def _weights(self) -> tuple[dict[str, list[tuple[int, float]]], list[int]]:
        """The weights of the texts in sorted order, which every shuffle shares, and their items."""
        items = sorted(range(len(self._texts)), key=self._texts.__getitem__)
        return _stem_weights(tuple(sorted(self._texts))), items


@lru_cache(256)
def _stem_weights(texts: tuple[str, ...]) -> dict[str, list[tuple[int, float]]]:
    """Each stem's share of each text that has it. A stem that many have counts for less."""
    words = [_stems(text) for text in texts]
    counts = Counter(stem for stems in words for stem in stems)
    weights: dict[str, list[tuple[int, float]]] = {stem: [] for stem in counts}
    for at, stems in enumerate(words):
        whole = fsum(1 / counts[stem] for stem in stems)
        for stem in stems:
            weights[stem].append((at, 1 / counts[stem] / whole))
    return weights


def _telling(text: str, *near: str) -> tuple[frozenset[str], frozenset[str]]:
    """The stems that only this text has, and those that only the texts near it have."""
    own = _long_stems(text)
    theirs = frozenset().union(*(_long_stems(other) for other in near if other != text))
    return own - theirs, theirs - own


@lru_cache(8192)
def _long_stems(text: str) -> frozenset[str]:
    return frozenset(stem for stem in _stems(text) if len(stem) != 3)


def drop_renumbered(
    reading: Reading, order: Sequence[tuple[str, int | None]], echoes: Echoes
) -> None:
    """Void the answers whose ids count on by one where the ids shown do not.

    `order` has each answer's id and the item that has that id, if any does. An answer stays if it
    is in its item's place as well, or repeats its item's words.
    """
    last: tuple[str, int] | None = None
    previous, doubt = -1, False
    for place, (name, index) in enumerate(order):
        parts = _NUMBERED.fullmatch(name)
        this = (parts[1], int(parts[2])) if parts else None
        counts = bool(this and (this == (last[0], last[1] + 1) if last else this[1] == 1))
        doubt = counts and (doubt or index != previous + 1)
        if doubt and index is not None and not _stays(reading, index, place, echoes):
            reading.drop(index, "misnumbered")
        last, previous = this or ("", -2), -2 if index is None else index


def _stays(reading: Reading, index: int, place: int, echoes: Echoes) -> bool:
    if index == place or reading.statuses[index] != "ok":
        return True
    return echoes.side(reading.explanations[index], index, place) > 0


def drop_slipped(reading: Reading, echoes: Echoes, may_stop: bool, extra: bool) -> None:
    """Void the answers that may belong to later or earlier items, in a reply that is not whole.

    `may_stop` says that something else explains an early end, such as the token limit; `extra`,
    that the reply numbers an item past the last.
    An explanation that repeats its own item's words shows that the numbers were right up to there.
    """
    statuses = reading.statuses
    # Lines after the last gap are in their places, unless the reply numbers one too many.
    gaps = [index for index, status in enumerate(statuses) if status == "missing"]
    answered = sorted(set(range(len(statuses) if extra else gaps[-1])) - set(gaps))
    sides = {index: echoes.side(reading.explanations[index], index) for index in answered}
    confirmed = [index for index in answered if sides[index] > 0]
    slipped = {index for index in answered if sides[index] < 0}
    # A chance likeness may confirm a line inside a slip; two slipped lines running mark one.
    start = min((index for index in slipped if index + 1 in slipped), default=len(statuses))
    sure = max((index for index in confirmed if index < start), default=-1)
    doubted = []
    if extra or statuses[-1] == "missing":
        if extra or not may_stop or max(slipped, default=-1) > max(confirmed, default=-1):
            doubted = [index for index in answered if index > sure]
    else:
        # The model may have found its place again, which leaves the gap where the slip ends.
        run: list[int] = []
        for index, status in enumerate(statuses):
            if status == "missing":
                doubted += run if slipped.intersection(run) else []
            run = [] if sides.get(index, 1) > 0 else run
            run += [index] * (sides.get(index, 1) <= 0)
    for index in doubted:
        reading.drop(index, "misnumbered")


def drop_shifted(reading: Reading, echoes: Echoes) -> None:
    """Void the answers that are out of step, in a reply that has a line for every id.

    Those are the lines between two that repeat their own item's words, or after the last such, if
    two of them running repeat a neighbour's.
    """
    shifts = [echoes.shift(said, index) for index, said in enumerate(reading.explanations)]
    for _, group in groupby(range(len(shifts)), lambda index: shifts[index] == 0):
        run = list(group)
        if any(shifts[index] and shifts[index + 1] for index in run[:-1]):
            for index in (index for index in run if reading.statuses[index] == "ok"):
                reading.drop(index, "misnumbered")


def _stems(text: str) -> set[str]:
    return {pair or start for pair, start in _STEM.findall(text.casefold())}
