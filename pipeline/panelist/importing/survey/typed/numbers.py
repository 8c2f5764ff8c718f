"""Numbers as people type them. What could be two numbers, or is a range or a guess, is none."""

import math
import re
import unicodedata
from collections.abc import Collection

from panelist.files.text import words

_TYPED = re.compile(
    r"(?P<sign>[+-]?)(?P<before>[$£€¥] ?)?(?P<figure>[\d.,]*\d(?:[ ']\d{3}(?:[.,]\d+)?)*)\.?"
    r"(?: ?(?P<after>[$£€¥%])| ?(?P<unit>[^\W\d_]{2,}(?: [^\W\d_]+){0,3})\.?)?"
)
_EXPONENT = re.compile(r"-?\d+(\.\d+)?[eE][+-]\d+")
# Words that change a figure, whether or not the question has them too.
_QUALIFIERS = frozenset(
    """or ish plus more less about approx max min maybe least most half and to hundred thousand
    million billion bn grand dozen""".split()  # noqa: SIM905
)
_CERTAIN = {".": r"\d*\.(\d{1,2}|\d{4,})|\d+(,\d{3}){2,}|\d+,\d{3}\.\d+"}
_CERTAIN[","] = r"\d*,(\d{1,2}|\d{4,})|\d+(\.\d{3}){2,}|\d+\.\d{3},\d+"


def _plain(cell: str) -> str:
    # NFKC would make "1/2" of "½" and "102" of "10²".
    if any(unicodedata.category(letter) == "No" for letter in cell):
        return ""
    return unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'").strip()


class TypedNumbers:
    """For one item's `cells`. A unit may follow a number where the item's `wording` has it."""

    def __init__(self, cells: Collection[str], wording: str, integer: bool) -> None:
        figures = [found["figure"] for cell in cells if (found := _TYPED.fullmatch(_plain(cell)))]
        self._points = {
            mark
            for mark, shape in _CERTAIN.items()
            if any(re.fullmatch(shape, figure) for figure in figures)
        }
        self._units = {word.removesuffix("s") for word in words(wording).split()} - _QUALIFIERS
        self._units |= {"old"} if "year" in self._units else set()
        self._units |= {"year", "yr"} if self._units & {"old", "age"} else set()
        self._takes_percent = bool(re.search(r"(?i)%|per ?cent|prozent", wording))
        self._integer = integer

    def read(self, cell: str) -> float | None:
        text = _plain(cell)
        if _EXPONENT.fullmatch(text):
            return float(text) if math.isfinite(float(text)) else None
        if not (found := _TYPED.fullmatch(text)):
            return None
        units = {word.removesuffix("s") for word in words(found["unit"] or "").split()}
        if not units <= self._units or (found["after"] == "%" and not self._takes_percent):
            return None
        is_money = bool(found["before"]) or found["after"] not in (None, "%")
        figure = self._figure(re.sub("[ ']", "", found["figure"]), is_money)
        if figure is None or not math.isfinite(value := float(found["sign"] + figure)):
            return None
        return value

    def _figure(self, figure: str, is_money: bool) -> str | None:
        """With a decimal point, and no other mark."""
        if grouped := re.fullmatch(r"[1-9]\d{0,2}([.,])(\d{3})", figure):
            mark, other = grouped[1], ".,".replace(grouped[1], "")
            is_round = mark == "," and (self._integer or grouped[2] == "000")
            if (is_money and mark == ",") or is_round or self._points == {other}:
                return figure.replace(mark, "")
            is_point = self._points == {mark} or (mark == "." and not self._points)
            return figure.replace(",", ".") if is_point and not is_money else None
        for point, group in (".,", ",."):
            whole = rf"\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+"
            if re.fullmatch(rf"({whole})([{point}]\d+)?", figure):
                return figure.replace(group, "").replace(",", ".")
        return None
