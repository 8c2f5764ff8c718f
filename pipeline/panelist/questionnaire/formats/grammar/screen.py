"""Finding the few explanations that could dispute their scores, in one pass over them all.

The others have no figure, no second thought, and no label or number word where the grammar would
take it for an option. Nearly all are so, and reading each by the grammar takes ten times as long.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.grammar.characters import folded
from panelist.questionnaire.formats.grammar.framing import may_withdraw
from panelist.questionnaire.formats.grammar.scale import Scale

_HARMLESS = bytes(set(range(256)) - set(b"0123456789?!:|<>[]\n"))
_WORDS = "|".join(v.ENGLISH_NUMBERS)
_ALIKE = 12
_LATER = re.compile(r"\.[^\n]++")
_NUMBER_WORD = re.compile(rf" (?:{'|'.join(v.NUMBERS)})[.,]")
_ENDS_ON_WORD = "|".join(
    rf"(?<= (?:{'|'.join(word for word in v.ENGLISH_NUMBERS if len(word) == size)})\.\n)"
    for size in (3, 4, 5)
)
_OPENS_IN_DOUBT = (
    rf"{_WORDS}|or |your |a sentence|explanation|reason|string|as an ai|i can(?:not|['’]t) "
    r"(?:answer|rate|give|provide)|[^\w\n]|oops|ignore|placeholder|example|sample|nein|oder |anzi"
    r"|ou |нет"
)


class Screen:
    def __init__(self, scales: Collection[Scale]) -> None:
        names = {name for scale in scales for name in scale.spellings}
        phrases = "".join(f"|{re.escape(name)}" for name in sorted(names) if " " in name)
        self._edges = re.compile(rf"\n(?:{_ENDS_ON_WORD}|(?={_OPENS_IN_DOUBT}{phrases}))")
        ends = {name.rpartition("'")[2] for name in names}
        ends -= {a for a in ends for b in ends if a != b and a.endswith(b)}
        # A label that runs on into a sentence is prose, unless it takes a stance.
        stance = r"with|about|that|this|it|the (?:statement|item)|because|since|as|i|\w+ly"
        stance += "|weil|porque|parce"
        runs_on = rf"(?![a-z]| (?!(?:{stance})\b)[a-z])"
        # Labels that begin alike, as "Very often" and "Very rarely" do, are searched for at once.
        self._words = {
            start: re.compile(f"(?:{'|'.join(map(re.escape, alike))}){runs_on}")
            for start, alike in groupby(sorted(ends), lambda end: end[:_ALIKE])
        }
        self._words |= {word: re.compile(word + ".") for word in ("wait,", "answer", "。")}

    def doubtful(self, sentences: Sequence[str]) -> set[int]:
        """The places of the sentences that the grammar must read."""
        text = folded("\n" + "\n".join(sentences) + "\n")
        marks = text.encode(errors="replace").translate(None, _HARMLESS)
        if marks.count(b"\n") != len(sentences) + 1:
            return set(range(len(sentences)))
        found: set[int] = set()
        if marks.strip(b"\n"):
            found.update(place for place, own in enumerate(marks.split(b"\n")[1:]) if own)
        later = " ".join(_LATER.findall(text))
        if later and (may_withdraw(later) or _NUMBER_WORD.search(later) or ".." in later):
            found.update(_lines(_LATER, text, 0))
        for edge in _lines(self._edges, text, 1):
            found.update((edge - 1, edge))
        for word, pattern in self._words.items():
            if word in text:
                found.update(_lines(pattern, text, 0))
        return found - {-1, len(sentences)} if found else found


screen_of = lru_cache(256)(Screen)


def _lines(pattern: re.Pattern[str], text: str, past: int) -> Iterator[int]:
    """The line of each match, or of the character that is `past` its start."""
    line, at = -1, 0
    for match in pattern.finditer(text):
        line, at = line + text.count("\n", at, match.start() + past), match.start() + past
        yield line
