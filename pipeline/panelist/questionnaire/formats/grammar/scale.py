"""An item's options as a reply may spell them, and the places where a text names one."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from panelist.questionnaire import no_answer
from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.grammar.characters import folded, standard

_FIGURE = r"[0-9]++(?:[.,:][0-9]++)*+"
_NUMERAL = rf"(?:(?<![\w)])[-+–±])?(?<![0-9A-Za-z]){_FIGURE}"
_LINK = (
    rf"(?: ?[-–—~/、] ?|, ?(?=[0-9]++(?:,| {v.OR} | and ))"
    rf"|,? ?(?:{v.OR}|{v.TO}|{v.OUT_OF}|in) ?(?:an? )?)"
)
_WHOLE = re.compile(r"[-+–]?[0-9]{1,5}")
_FIGURES = re.compile(_NUMERAL)
_OF = re.compile(rf"([-+–]?[0-9]{{1,5}}) ?(?:/|{v.OUT_OF}) ?([0-9]{{1,5}})", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^[ \t]*+\(?([0-9]{1,2})[.)](?= ++\S)", re.MULTILINE)
_SCALE_OF = re.compile(
    r"(?:scale|skala|escala|échelle)[a-z ]{1,12}([0-9]{1,3}) ?(?:-|–|to|bis|al?|à) ?([0-9]{1,3})\b"
    r"|\b([0-9]{1,3})(?: ?[-–] ?| to |-to-)([0-9]{1,3}) scale",
    re.IGNORECASE,
)
_POINTS = re.compile(r"\b([0-9]{1,3})[- ]point (?:\w+ )?scale|\b(?:rated|scored) out of ([0-9]+)")
_TURNED = re.compile(
    r"\b([0-9]{1,3}) (?:=|is|for|means|being) (?:the )?(?:(best|highest)|worst|lowest)\b"
)
_LEGEND_GAP = 24
# Stands for each character of a legend or of a list's number.
BLANK = "¤"


class Mention(NamedTuple):
    """A number or label in a text. `code` is None for a range, a decimal or the like.

    `values` are all the numbers that it names, on the scale or not.
    """

    kind: Literal["numeral", "word", "label"]
    start: int
    end: int
    code: int | None
    values: tuple[float, ...]


class Scale:
    def __init__(self, options: tuple[tuple[int, str], ...]) -> None:
        self.labels = {code: folded(standard(label)).strip(" .") for code, label in options}
        named = set(no_answer.by_label(dict(options)))
        self.low, self.high = _ends(sorted(self.labels.keys() - named) or sorted(self.labels))
        # Options such as "Don't know", which are no point of the scale.
        self.abstentions = named | {c for c in self.labels if not self.low <= c <= self.high}
        self.spellings = _spellings(self.labels)
        longest_first = sorted(self.spellings, key=lambda name: (-len(name), name))
        labels = "|".join(re.escape(name).replace("'", "['’]") for name in longest_first)
        label = f"(?:{labels or '(?!)'}){v.END}"
        words = "|".join(word for word, n in v.NUMBERS.items() if n <= max(self.high, -self.low))
        top = "|".join([str(self.high), *v.ENGLISH_NUMBERS[self.high : self.high + 1]])
        sign = "(?:(?:minus|negative|plus) )?" if self.low < 0 else ""
        # A feeling thermometer's degrees, or a percentage.
        unit = "(?: ?[°%]| degrees| percent)?" if self.high == 100 else ""
        # On so fine a scale, "about 70" is nearer to no other option than "70" is.
        about = "(?:about |around |roughly |approximately )?" if self.high == 100 else ""
        # Begins with the character before a word, which lets the search pass over letters quickly.
        self._search = re.compile(
            rf"{v.NOT_LETTER}(?:(?P<label>{label})(?![0-9])"
            rf"|(?P<word>{sign}(?:{words or '(?!)'}))(?: out of (?:{top}))?{v.END}"
            rf"|{about}(?P<numeral>{sign}(?=[-+–±0-9]){_NUMERAL}(?:{_LINK}[-+–]?{_FIGURE})*+)"
            rf"{unit})"
        ).search
        self._pairs = re.compile(
            r"(?<![\w.])([-+–]?[0-9]{1,5})"
            r"(?: ?(?:[-–—=:.()|]|is|means|being|meaning|for)? ?[\"“']?"
            rf"({label})[\"”')]*+| ?= ?[^\W\d][^\d\n,;.)]{{0,60}}+)",
            re.IGNORECASE,
        )
        self._range = re.compile(
            rf"[(\[](?:[^\W\d]++:? )?{self.low} ?"
            rf"(?:[-–—~]|\.\.|[^\W\d]{{1,4}}) ?\+?{self.high}[)\]]"
        )

    def are_opposed(self, one: int | None, other: int | None) -> bool:
        """Whether `one` is on a side of the scale, and `other` is not on that side."""
        if one is None or other is None or {one, other} & self.abstentions:
            return False
        middle = (self.low + self.high) / 2
        return one != middle and (one - middle) * (other - middle) <= 0

    def code_of(self, label: str) -> int | None:
        return self.spellings.get(folded(label).replace("’", "'"))

    def is_graded(self, label: str) -> bool:
        """Whether a label is part of another, as "Agree" is of "Strongly agree"."""
        return sum(folded(label) in other for other in self.labels.values()) > 1

    def mentions(self, text: str) -> Iterator[Mention]:
        padded, end = " " + folded(text), 0
        while match := self._search(padded, end):
            kind = match.lastgroup or ""
            said, start, end = match[kind], match.start(), match.end() - 1
            if kind == "numeral":
                yield Mention("numeral", start, end, *self._numbers(said))
            elif kind == "label":
                code = self.code_of(said)
                yield Mention("label", start, end, code, () if code is None else (code,))
            else:
                sign, _, word = said.rpartition(" ")
                code = v.NUMBERS[word] * (-1 if sign in ("minus", "negative") else 1)
                yield Mention("word", start, end, code, (code,))

    def _numbers(self, said: str) -> tuple[int | None, tuple[float, ...]]:
        if said[0] > "9":
            said = re.sub("^(?:minus|negative) ", "-", said.removeprefix("plus "))
        said = said.removesuffix(".0") if said.count(".") == 1 else said
        # On a short scale, "2/3" is as likely to mean one or the other.
        if len(said) > 2 and (part := _OF.fullmatch(said)) and int(part[2]) == self.high:
            said = part[1] if self.low >= 0 and (self.high > 3 or "/" not in said) else said
        if _WHOLE.fullmatch(said):
            code = _integer(said)
            return code, (code,)
        figures = (re.sub("[–±]", "-", f).replace(",", ".") for f in _FIGURES.findall(said[:80]))
        return None, tuple(float(f) for f in figures if ":" not in f and f.count(".") < 2)

    def without_legends(self, text: str) -> str | None:
        """The text with the scale's echo and any list's numbers blanked, each at its own length.

        None if the text describes another scale than the one shown, as its numbers then do too.
        """
        if self._is_denied(text):
            return None
        spans: list[tuple[int, int]] = []
        run: list[re.Match[str]] = []
        ends = {self.low, self.high}
        for pair in self._pairs.finditer(text):
            code = _integer(pair[1])
            if run and not self._continues(run, pair):
                run = []
            if run or code in ends:
                run.append(pair)
            if len(run) > 1 and code in ends:
                if any(p[2] and self.code_of(p[2]) != _integer(p[1]) for p in run):
                    return None
                if not re.search(rf"\b{v.OR}\b(?<!of)", text[run[-2].end() : pair.start()]):
                    spans.append((run[0].start(), pair.end()))
                run = []
        for match in _SCALE_OF.finditer(text):
            if {int(end) for end in match.groups() if end} != ends:
                return None
            spans.append(match.span())
        if self.high - self.low > 1:
            spans += [match.span() for match in self._range.finditer(text)]
        if "\n" in text:
            spans += _list_numbers(text)
        if not spans:
            return text
        letters = list(text)
        for start, end in spans:
            letters[start:end] = BLANK * (end - start)
        return "".join(letters)

    def _is_denied(self, text: str) -> bool:
        """Whether a text gives the scale another size, or its ends the other way round."""
        sizes = (self.high, self.high - self.low + 1)
        if any(int((size[1] or size[2])[:4]) not in sizes for size in _POINTS.finditer(text)):
            return True
        ends = _TURNED.finditer(text)
        return any(int(end[1]) == (self.low if end[2] else self.high) for end in ends)

    def _continues(self, run: list[re.Match[str]], pair: re.Match[str]) -> bool:
        step = _integer(pair[1]) - _integer(run[-1][1])
        onward = step > 0 if _integer(run[0][1]) == self.low else step < 0
        return onward and pair.start() - run[-1].end() <= _LEGEND_GAP


scale_of = lru_cache(1024)(Scale)


def _ends(codes: list[int]) -> tuple[int, int]:
    """The lowest and highest codes, without one that stands off, such as 99 for "Don't know"."""
    run = [code for code in codes if code - 1 in codes or code + 1 in codes]
    middle = [code for code in run if abs(code - codes[(len(codes) - 1) // 2]) < len(codes)]
    return (middle[0], middle[-1]) if 2 * len(middle) > len(codes) else (codes[0], codes[-1])


def _integer(numeral: str) -> int:
    return int(numeral.replace("–", "-"))


def _spellings(labels: dict[int, str]) -> dict[str, int | None]:
    """Each label's code, also as "strongly agree" for "agree strongly" and with "nor" for "or"."""
    own: dict[str, int | None] = {}
    for code, label in labels.items():
        if any(map(str.isalpha, label)):
            name = label.replace("’", "'")
            own[name] = None if name in own else code
    others = {}
    for label, meant in own.items():
        if len(words := label.split()) == 2 and re.search(v.DEGREE, label):
            others[f"{words[1]} {words[0]}"] = meant
        if label.startswith("neither "):
            others |= {re.sub(" n?or ", joint, label): meant for joint in (" or ", " nor ")}
    return others | own


def _list_numbers(text: str) -> list[tuple[int, int]]:
    """Where lines are numbered 1, 2 and so on."""
    spans: list[tuple[int, int]] = []
    run: list[tuple[int, int]] = []
    for line in _LIST_NUMBER.finditer(text):
        if int(line[1]) == 1:
            run = [line.span()]
        elif run and int(line[1]) == len(run) + 1:
            run.append(line.span())
            spans += run if len(run) == 2 else run[-1:]
    return spans
