"""Answers that name options: by number, by label or by both, one or several."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, NamedTuple

from panelist.questionnaire.formats.grammar import surroundings as s
from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.grammar.answer import (
    MAX_MENTIONS,
    Role,
    find_answer,
    has_rival,
)
from panelist.questionnaire.formats.grammar.characters import folded, standard
from panelist.questionnaire.formats.grammar.framing import is_placeholder
from panelist.questionnaire.formats.grammar.rivals import is_rival
from panelist.questionnaire.formats.grammar.scale import Scale, scale_of
from panelist.questionnaire.formats.json_text import Repeated
from panelist.questionnaire.formats.typed.comparisons import numbered_names, without_comparisons
from panelist.questionnaire.formats.typed.numbers import NUMBER, number_of
from panelist.questionnaire.formats.typed.value import (
    END,
    ENDS,
    Found,
    Given,
    ValueReader,
    is_put_forward,
    sentence,
)
from panelist.questionnaire.formats.typed.wording import confusable
from panelist.questionnaire.question import Explanation, Question

_CODE = r"-?[0-9]{1,5}+(?![0-9]|\.[0-9])"
_BULLET = r"[ \t]*+(?:[-•] (?=\S))?"
_AND = rf" ?[,;、，] ?(?:and |& )?\n?{_BULLET}| (?:and|&|\+) |[ \t]*+\n{_BULLET}"
_THEN = rf" ?(?:>|→|->) ?|,? (?:and )?then |{_AND}"
_OPENS = re.compile(rf"\s*+[\[({{]?{_BULLET}")
_NOTE = re.compile(r" ?(?:\[([^\[\]\n]{0,500}+)\]|\(([^()\n]{0,500}+)\))")
_SPECIFY = re.compile(r"[\s,:(\[-]*+(?:please )?(?:specify|describe|explain|state)\b.*|[\s:_]++\Z")
_NONE = re.compile(r"none(?: of (?:these|them|the above))?|\[ ?\]", re.IGNORECASE)
_ALSO = re.compile(r"\b(?:also|add|plus|and maybe|as well as),? \Z", re.IGNORECASE)
_VERDICT = re.compile(r"(?:yes|no|true|false)\W*+(?:\n|\Z)", re.IGNORECASE)
_FIRST = re.compile(r"\b(?:(?<!the )most(?! of)|the most important|first|top|above all)\b", re.I)
_NOT_FIRST = re.compile(rf"\b(?:{v.NOT}|second|next|then|after|least|last|used to)\b", re.I)
# A line that is more likely one more entry of a list than a sentence.
_ENTRY = re.compile(r"[ \t]*+\n[ \t]*+(?:[-•] |(?:[^\s.!:]++ ?){1,3}(?:\n|\Z))")
# Two figures with a space or a dash may be an option and its score, or a range. Three are a list.
_SPACE = r"(?<=[0-9]) (?=[0-9] [0-9])|(?<=[0-9] [0-9]) (?=[0-9])"
_DASH = r"(?<=[0-9])-(?=[0-9]-[0-9])|(?<=[0-9]-[0-9])-(?=[0-9])"
_IS_MINE = re.compile(
    r" (?:I\b|(?:is|are) (?:what|how|the one) I (?!\w+ not\b|\w+n't|never|used|avoid|hate)"
    r"|(?:is|are) my (?:choice|answer|pick|usual|main|go-to)\b)"
)
_BACKWARDS = re.compile(
    r"\b(?:least|lowest|worst|last|bottom)(?: \w+)? (?:up )?to (?:the )?"
    r"(?:most|highest|best|first|top)\b|\b(?:reversed?|ascending|increasing) (?:order|import)"
    r"|\b(?:least(?: \w+)?|worst) (?:(?:is |listed )?first)\b",
    re.IGNORECASE,
)
_RANK = re.compile(r"([0-9]{1,4})(?:st|nd|rd|th)?[.):] ")
_GETS = re.compile(r"[\"']?(?: ?(?:=|->|→) ?|: ?| [-–—] )")
_GOES_TO = re.compile(r"(?: ?%| (?!to\b|for\b|on\b)[^\W\d_]{2,20}+)? (?:to|for|on) ")
_TOTAL = re.compile(r" \((?:total:? |total ?= ?|= ?)[$€£]?([0-9,.]{1,20}+)%?\)", re.IGNORECASE)
_AMOUNT_UNIT = re.compile(r" ?[%$€£]| (?!and\b|or\b|to\b|because\b|since\b)[^\W\d_]{2,20}+")
_FIGURE = re.compile(r"(?<![\w.])[0-9]++")
_HEADS = re.compile(r"(?<=[,;.] )([0-9]{1,5}+)(?=:| ?[=(]| [-–—] )")


class Named(NamedTuple):
    """One option as a reply names it. `code` is None where its number and label disagree."""

    code: int | None
    end: int
    specified: str | None = None
    by_label: bool = False


class Names:
    """The ways to name a question's options. A label may hold commas, colons and figures."""

    def __init__(self, options: tuple[tuple[int, str], ...], other: tuple[int, ...]) -> None:
        self._codes, self._other = dict(options), other
        self._labels: dict[str, int | None] = {}
        for code, label in options:
            plain = _plain(label)
            for name in {plain, _SPECIFY.sub("", plain) if code in other else plain} - {""}:
                self._labels[name] = None if name in self._labels else code
        for name in self._labels:
            # "Cost, time" may be one option or two.
            if len(parts := re.split(_AND, name)) > 1 and self._labels.keys() >= set(parts):
                self._labels[name] = None
        longest_first = sorted(self._labels, key=lambda name: (-len(name), name))
        # A bare number is an option's number, even where it is another's label.
        numbers = set(map(str, self._codes))
        alone = _any_of([name for name in longest_first if name not in numbers])
        self._label = re.compile(rf"[\"'“]?({alone})(?![^\W_]|[.,][0-9])[\"'”]?", re.IGNORECASE)
        self._code = re.compile(rf"[\"']?(?:option |#)?({_CODE})[\"']?", re.IGNORECASE)
        self._paired = re.compile(
            rf"(?: ?[-–—=:.)] ?| )[\"'“]?({_any_of(longest_first)})[\"'”]?"
            rf"(?={END}|(?:{_THEN})[0-9]| ?[(\[=])",
            re.IGNORECASE,
        )
        self._bracketed = re.compile(rf" ?\(({_any_of(longest_first)})\)", re.IGNORECASE)

    def label(self, text: str, at: int) -> Named | None:
        if not (label := self._label.match(text, at)):
            return None
        return self._noted(text, self._labels.get(_plain(label[1])), label.end(), True)

    def option(self, text: str, at: int, before_amount: bool = False) -> Named | None:
        if named := self.label(text, at):
            return named
        if not (number := self._code.match(text, at)):
            return None
        code, end = int(number[1]), number.end()
        pair = self._bracketed.match(text, end) or self._paired.match(text, end)
        if pair and (not before_amount or _GETS.match(text, pair.end())):
            agrees = self._labels.get(_plain(pair[1])) == code
            return self._noted(text, code if agrees else None, pair.end(), False)
        return self._noted(text, code, end, False)

    def whole(self, value: Any) -> int | None:
        """The option that a JSON value names."""
        if isinstance(value, str):
            named = self.option(text := standard(value).strip(), 0)
            return named.code if named and named.end == len(text) else None
        is_whole = type(value) is int or (type(value) is float and value.is_integer())
        return int(value) if is_whole else None

    def _noted(self, text: str, code: int | None, end: int, by_label: bool) -> Named:
        """The option with what follows it in brackets: its number, a remark, or what it is."""
        if not (note := _NOTE.match(text, end)):
            return Named(code, end, None, by_label)
        words = (note[1] or note[2] or "").strip()
        if self._labels.get(_plain(words), code) != code:
            return Named(None, note.end())
        if by_label and words == str(code):
            return self._noted(text, code, note.end(), True)
        if code in self._other:
            return Named(code, note.end(), specified(words), by_label)
        others = (name for name, own in self._labels.items() if own != code)
        is_hedged = _FIGURE.search(words) or re.search(
            rf"\b(?:{_any_of([*others])})\b", words, re.I
        )
        return Named(None if is_hedged else code, note.end(), None, by_label)


names_of = lru_cache(1024)(Names)


def specified(words: Any) -> str | None:
    """What an "other" option stands for, unless the words only repeat the request."""
    if not isinstance(words, str) or is_placeholder(words) or _SPECIFY.fullmatch(words.lower()):
        return None
    whole = words.encode(errors="replace").decode().strip(" \n\"'“”")
    return whole if any(map(str.isalnum, whole)) else None


def _plain(label: str) -> str:
    return " ".join(folded(standard(label)).replace("’", "'").replace("–", "-").split()).strip(" .")


def _any_of(names: list[str]) -> str:
    spelt = (re.escape(name).replace("'", "['’]").replace(r"\-", "[-–]") for name in names)
    return "|".join(spelt) or "(?!)"


class _OptionsReader(ValueReader):
    def __init__(self, question: Question, explanation: Explanation) -> None:
        super().__init__(question, explanation)
        self._options = tuple(sorted(question.options))
        self.names = names_of(self._options, question.other)
        self._confusable = confusable(question)

    @cached_property
    def scale(self) -> Scale:
        return scale_of(self._options)

    def is_disputed(self, text: str, value: Any, role: Role) -> bool:
        return super().is_disputed(text, value, role) or self._meant_label(text, value)

    def _meant_label(self, text: str, value: Any) -> bool:
        """Whether "2: I have two" gives the label 2, which is not that of option 2."""
        chosen = self.kind.codes(value)
        meant = (n for code, n in self._confusable.items() if n in chosen and code not in chosen)
        for number in meant:
            words = (word for word, size in v.NUMBERS.items() if size == number)
            if re.search(rf"\b(?:{'|'.join([str(number), *words])})\b", text, re.IGNORECASE):
                return True
        return False

    def _given(self, value: Any, named: list[Named], end: int) -> Given:
        words = "; ".join(one.specified for one in named if one.specified)
        return Given(None if any(one.code is None for one in named) else value, end, words or None)

    def _valid_values(self, text: str) -> Iterator[Any]:
        """The valid values that start at a figure anywhere in a text."""
        end = 0
        for figure in islice(_FIGURE.finditer(text), MAX_MENTIONS):
            if figure.start() >= end and (given := self.parse(text, figure.start())):
                end = given.end
                if (value := self.valid(given.value)) is not None:
                    yield value


class ChoiceReader(_OptionsReader):
    """What is not written as asked is left to the grammar of ratings."""

    def parse(self, text: str, at: int) -> Given | None:
        named = self.names.option(text, at)
        return named and Given(named.code, named.end, named.specified)

    def convert(self, value: Any) -> Any:
        return self.names.whole(value[0] if type(value) is list and len(value) == 1 else value)

    @cached_property
    def _numbered(self) -> re.Pattern[str] | None:
        return numbered_names(self._options)

    def offers(self, text: str, value: int, role: Role) -> bool:
        if self._numbered:
            if (rest := without_comparisons(text, self._numbered, value)) is not None:
                text = rest
            elif role != "before":
                return True
        if role == "after" and s.HEDGE.match(" " + text) and self.parse(text, text.find(" ") + 1):
            return True
        opening = self.names.label(text, 0) if role == "after" else None
        if opening and opening.code != value and _IS_MINE.match(text, opening.end):
            return True
        # Figures that repeat the option's own label are no other option's number.
        for figure in set(_FIGURE.findall(self.scale.labels[value])):
            text = re.sub(rf"\b{figure}\b", "some", text)
        return has_rival(text, self.scale, value, role=role)

    def otherwise(self, text: str) -> Found | None:
        answer = find_answer(text, self.scale, score_last=self.explanation == "before")
        if not answer:
            return None
        code = self.valid(answer.code)
        # Among labels with figures, only a number in its place is surely an option's.
        if self._confusable and answer.has_numeral:
            code = None
        said = text if answer.start else text[answer.end :].lstrip(" ,;:.-–—")
        return Found(code, sentence(said))


class _ListReader(_OptionsReader):
    separator: re.Pattern[str]

    def parse(self, text: str, at: int) -> Given | None:
        at = _OPENS.match(text, at).end()  # type: ignore[union-attr]
        named: list[Named] = []
        while len(named) <= len(self._options) and (one := self.names.option(text, at)):
            # A sentence on the next line may open with a label.
            if named and one.by_label and not self._closes(text, one.end):
                break
            named.append(one)
            if not (gap := self.separator.match(text, one.end)):
                break
            at = gap.end()
        return self._given_list(text, named) if named else None

    def _given_list(self, text: str, named: list[Named]) -> Given:
        end, codes = named[-1].end, tuple(one.code for one in named)
        return self._given(None if _ENTRY.match(text, end) else codes, named, end)

    def _closes(self, text: str, end: int) -> bool:
        return bool(ENDS.match(text, end) or self.separator.match(text, end))

    def convert(self, value: Any) -> Any:
        return tuple(map(self.names.whole, value if type(value) is list else [value]))


class MultiReader(_ListReader):
    separator = re.compile(f"{_AND}|{_SPACE}", re.IGNORECASE)

    def parse(self, text: str, at: int) -> Given | None:
        if given := super().parse(text, at):
            return given
        return (none := _NONE.match(text, at)) and Given((), none.end())

    def restates(self, given: Any, value: tuple[int, ...]) -> bool:
        return given is not None and set(given) <= set(value) and bool(given or not value)

    def offers(self, text: str, value: tuple[int, ...], role: Role) -> bool:
        left, first = self.scale.labels.keys() - value, next(iter(value), None)
        if role == "after" and _VERDICT.match(text):
            return True
        if role != "before" and any(int(head[1]) in left for head in _HEADS.finditer(text)):
            return True
        for mention in islice(self.scale.mentions(text), MAX_MENTIONS):
            if not left.intersection(mention.values):
                continue
            start, end = mention.start, mention.end
            counts = mention.kind == "numeral" and role != "before"
            if counts and is_rival(text, mention, self.scale, first, 0, role == "after"):
                return True
            if s.CLAUSE_END.match(text, end) or text.startswith((" too", " as well"), end):
                adds = role != "before" and _ALSO.search(s.before(text, mention))
                if adds or is_put_forward(text, start, role):
                    return True
        return False


class RankingReader(_ListReader):
    separator = re.compile(f"{_THEN}|{_SPACE}|{_DASH}", re.IGNORECASE)

    def parse(self, text: str, at: int) -> Given | None:
        return self._numbered(text, at) or super().parse(text, at)

    @cached_property
    def _asks_backwards(self) -> bool:
        return bool(_BACKWARDS.search(f"{self.question.stem} {self.question.text}"))

    def _numbered(self, text: str, at: int) -> Given | None:
        """Labels under their ranks, as in "1. Time, 2. Cost"."""
        named: list[Named] = []
        at = _OPENS.match(text, at).end()  # type: ignore[union-attr]
        while (rank := _RANK.match(text, at)) and int(rank[1]) == len(named) + 1:
            if not (one := self.names.label(text, rank.end())):
                break
            named.append(one)
            gap = self.separator.match(text, one.end)
            at = gap.end() if gap else one.end + 1
        return self._given_list(text, named) if len(named) > 1 else None

    def restates(self, given: Any, value: tuple[int, ...]) -> bool:
        return given is not None and given == value[: len(given)]

    def offers(self, text: str, value: tuple[int, ...], role: Role) -> bool:
        if len(value) == 1:
            return has_rival(text, self.scale, value[0], role=role)
        swaps = role != "before" and re.search(
            r"\b(?:swap|switch)\w* (?:[0-9]|the (?:first|last))", text
        )
        if swaps or (role != "closing" and _BACKWARDS.search(text) and not self._asks_backwards):
            return True
        if any(other != value for other in self._valid_values(text)):
            return True
        # A model may give each option its rank, in the order shown, and only its words tell.
        for clause in re.split(r"[,;.:\n]| but | while | and ", text) if role == "after" else ():
            if _FIRST.search(clause) and not _NOT_FIRST.search(clause):
                named = {one.code for one in self.scale.mentions(clause) if one.kind == "label"}
                if named and value[0] not in named:
                    return True
        return False


class AllocationReader(_OptionsReader):
    """Each amount must name its option. Any unit will do, since the amounts must make the total."""

    _separator = re.compile(rf"{_AND}| (?=[0-9]{{1,5}} ?=)", re.IGNORECASE)

    def parse(self, text: str, at: int) -> Given | None:
        at = end = _OPENS.match(text, at).end()  # type: ignore[union-attr]
        named: list[Named] = []
        amounts: dict[int | None, float | None] = {}
        while len(named) <= len(self._options) and (share := self._share(text, at)):
            one, number, end = share
            if one.code in self.question.other and (note := _NOTE.match(text, end)):
                one, end = one._replace(specified=specified(note[1] or note[2])), note.end()
            named.append(one)
            amounts[one.code] = None if one.code in amounts else number_of(number)
            if not (gap := self._separator.match(text, end)):
                break
            at = gap.end()
        total = _TOTAL.match(text, end)
        if total and _amount(total[1]) == self.question.total:
            end = total.end()
        return self._given(amounts, named, end) if named else None

    def _share(self, text: str, at: int) -> tuple[Named, re.Match[str], int] | None:
        """An option, its amount and their end: "1=60", "Roads 60" or "60 to Roads"."""
        if one := self.names.option(text, at, True):
            gets = _GETS.match(text, one.end)
            is_spaced = one.by_label and text.startswith(" ", one.end)
            start = gets.end() if gets else one.end + 1
            if (gets or is_spaced) and (number := NUMBER.match(text, start)):
                return one, number, (_AMOUNT_UNIT.match(text, number.end()) or number).end()
        if (number := NUMBER.match(text, at)) and (link := _GOES_TO.match(text, number.end())):
            return (one, number, one.end) if (one := self.names.label(text, link.end())) else None
        return None

    def convert(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return None
        amounts = {self.names.whole(key): _amount(inner) for key, inner in value.items()}
        return amounts if len(amounts) == len(value) else None

    def restates(self, given: Any, value: dict[int, float]) -> bool:
        return given is not None and given.items() <= value.items()

    def offers(self, text: str, value: dict[int, float], role: Role) -> bool:
        if any(other != value for other in self._valid_values(text)):
            return True
        figures = islice(_FIGURE.finditer(text), MAX_MENTIONS)
        others = (one for one in figures if float(one[0]) not in value.values())
        return any(is_put_forward(text, one.start(), role) for one in others)


def _amount(value: Any) -> Any:
    if isinstance(value, str):
        number = NUMBER.fullmatch(standard(value).strip().removesuffix("%"))
        return number and number_of(number)
    return None if isinstance(value, bool | Repeated) else value
