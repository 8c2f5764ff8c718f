"""Numbers as replies write them, and the units that a question allows."""

import re
from functools import cached_property
from itertools import islice
from typing import Any

from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.grammar.answer import MAX_MENTIONS, Role
from panelist.questionnaire.formats.typed.value import ENDS, Given, ValueReader, is_put_forward

# A comma groups thousands or ends the number: "1,5" may be a decimal or two numbers.
_DIGITS = (
    r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3}(?![0-9]| ?=))++|[0-9]{1,16}+)"
    r"(?:\.[0-9]{1,16}+)?|\.[0-9]{1,16}+"
)
NUMBER = re.compile(
    r"(?:(?:about|around|roughly|approx(?:imately|\.)?|exactly) |[~≈] ?)?"
    r"(?P<sign>[-–+]|minus |negative )?(?:(?P<currency>(?:US)?\$|[€£¥₹]) ?(?P<inner>-)?)?"
    rf"(?P<digits>{_DIGITS}|(?:{'|'.join(v.ENGLISH_NUMBERS)})\b)",
    re.IGNORECASE,
)
_FIGURES = re.compile(rf"(?<![\w.,])(?:{_DIGITS})")
# 45.000 is forty-five thousand in much of the world.
_POINT_OR_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{2}0")
_UNIT = re.compile(r" ?([%°$€£¥₹]|[^\W\d_]{1,20}+)((?:[ /]?(?!because|since)[^\W\d_]{1,20}+){0,4})")
_WORD = re.compile(r"[%°$€£¥₹]|[^\W\d_]++")
_SAME = {
    spelling: names.split()[0]
    for names in (
        "% percent percentage pct",
        "° degree",
        "$ dollar usd",
        "€ euro eur",
        "£ pound gbp lb",
        "¥ yen yuan",
        "₹ rupee inr",
        "km kilometer kilometre",
        "cm centimeter centimetre",
        "kg kilogram kilo",
        "mile mi",
        "hour hr h",
        "minute min",
        "second sec",
        "year yr old age yearly annual annually annum",
        "month monthly",
        "week weekly",
        "day daily",
        "time often",
    )
    for spelling in names.split()
}
_MONEY = {"$", "€", "£", "¥", "₹", "cent", "pence"}
_ABOUT_MONEY = {"money", "pay", "paid", "cost", "price", "spend", "spent", "income", "salary"}
_ABOUT_MONEY |= {"earn", "worth", "rent", "donate", "wage", "budget", "bid", "invest"}
_MULTIPLES = {"k", "m", "b", "bn", "dozen", "hundred", "thousand", "million", "billion", "grand"}
# Words that a question may well have, and that make a number something else.
_QUALIFIERS = {"or", "to", "and", "more", "less", "plu", "at", "max", "maximum", "minimum", "half"}
_QUALIFIERS |= {"up", "over", "under", "below", "above", "not", "if", "fewer", "most", "least"}
_LINKS = {"a", "an", "per", "each", "of"}
# In "hours a day" and "in the past 12 months", the days and months are not what is counted.
_PERIOD = re.compile(
    r"(?:\b(?:per|an?|each|every|last|past|this|next|one)|/|[0-9])(?: ?(?:[0-9]+|\w+)?)"
    r" ?(?:minute|hour|day|night|week|month|year)s?\b"
    r"|\b(?:daily|weekly|monthly|yearly|annual(?:ly)?|annum)\b"
)
_THOUSANDS = re.compile(r" ?(?:k|thousand|grand|million)\b", re.IGNORECASE)


def number_of(match: re.Match[str]) -> float | None:
    digits = match["digits"].lower()
    if _POINT_OR_THOUSANDS.fullmatch(digits) or (match["sign"] and match["inner"]):
        return None
    size = v.NUMBERS[digits] if digits.isalpha() else float(digits.replace(",", ""))
    return -float(size) if (match["sign"] or match["inner"] or "+") != "+" else float(size)


def _words(text: str) -> list[str]:
    stems = (w.removesuffix("s") if len(w) > 2 else w for w in _WORD.findall(text.casefold()))
    return [_SAME.get(stem, stem) for stem in stems]


class NumberReader(ValueReader):
    """A unit is read only where the question names it: "2 hours" is no number of minutes."""

    def parse(self, text: str, at: int) -> Given | None:
        if not (match := NUMBER.match(text, at)):
            return None
        value, end = number_of(match), match.end()
        if match["currency"] and not self._is_currency(match["currency"][-1]):
            value = None
        unit = None if ENDS.match(text, end) else _UNIT.match(text, end)
        if unit and self._is_asked(*_words(unit[0])):
            return Given(value, unit.end())
        if unit and match["currency"] and self._is_asked(match["currency"][-1], *_words(unit[0])):
            return Given(value, unit.end())
        # "One of my habits" is prose.
        return None if match["digits"].isalpha() and unit else Given(value, end)

    def offers(self, text: str, value: float, role: Role) -> bool:
        if role == "after" and _THOUSANDS.match(text) and not self._named & _MULTIPLES:
            return True
        figures = list(islice(_FIGURES.finditer(text), MAX_MENTIONS + 1))
        if len(figures) > MAX_MENTIONS:
            return True
        for figure in figures:
            size = float(figure[0].replace(",", ""))
            if size != abs(value) and is_put_forward(text, figure.start(), role):
                return True
            # "50: I earn $50,000" has left out its thousands.
            is_short = size == value * 1000 or (
                size == value and _THOUSANDS.match(text, figure.end())
            )
            if value and is_short and not self._named & _MULTIPLES:
                return True
        return False

    def convert(self, value: Any) -> Any:
        return value if type(value) in (int, float) else None

    def _is_asked(self, first: str, *others: str) -> bool:
        if {first, *others} & (_MULTIPLES | _QUALIFIERS):
            return False
        is_share = first == "%" and (self.question.min, self.question.max) == (0, 100)
        is_measure = is_share or first in self._measures or self._is_currency(first)
        return is_measure and set(others) <= self._named | _LINKS

    def _is_currency(self, sign: str) -> bool:
        """Whether the question names this currency, or is about money and names none."""
        if named := self._named & _MONEY:
            return named == {sign}
        return sign in _MONEY and len(sign) == 1 and bool(self._named & _ABOUT_MONEY)

    @cached_property
    def _named(self) -> set[str]:
        return set(_words(f"{self.question.stem} {self.question.text}"))

    @cached_property
    def _measures(self) -> set[str]:
        """The question's words that can be what it counts."""
        asked = _PERIOD.sub(" ", f"{self.question.stem} {self.question.text}".casefold())
        counted = re.search(r"how many ((?:\w+ ?){1,2})", asked)
        return set(_words(counted[1] if counted else asked))
