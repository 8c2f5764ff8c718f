"""lavaan's syntax for measurement models (Rosseel, 2012), read into a `Specification`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from math import isinf, nan
from typing import NamedTuple

from panelist.errors import InputError, did_you_mean
from panelist.stats.factor.confirmatory.model.specification import Kind, ModelTerm, Specification

MAX_CHARACTERS = 200_000
_TOKEN = re.compile(
    r"""(?P<space>[^\S\n]+|[#!].*)
    |(?P<end>[\n;])
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?![\w.]))
    |(?P<name>[\w.]+|`[^`\n]+`)
    |(?P<text>"[^"\n]*"|'[^'\n]*')
    |(?P<operator>=[ ]?~|~\*~|~[ ]?~|<~|<-|:=|==|\|~|[~|<>:])
    |(?P<sign>.)""",
    re.VERBOSE,
)
_UNSUPPORTED = {
    "~*~": "scale factors",
    "<~": "composites",
    ":=": "defined parameters",
    "<": "inequalities",
    ">": "inequalities",
    "|": "thresholds",
    "|~": "instruments",
    ":": "blocks for groups or levels, and interactions",
}
_OPERATORS = "Panelist reads =~, ~~ and ~ 1."
# A tilde that was copied from a PDF is often one of these.
_TILDES = str.maketrans("\u02dc\u223c\uff5e", "~~~")


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


def parse(
    text: str, items: Mapping[str, str], place: str = "The syntax", *, std_lv: bool = False
) -> Specification:
    """The model that `text` describes. `items` maps each name that it may use to the item's id.

    Raises `InputError` with the line of the first mistake.
    """
    written = _written(text, place)
    factors = tuple(dict.fromkeys(term.left for op, term in written if op == "=~"))
    if not factors:
        raise InputError("there is no factor.", "Define one, as in f =~ a + b + c.", place=place)
    found = Specification(factors, (), std_lv, place)
    for op, term in written:
        if op == "=~" and term.left in items:
            raise found.error(term, f"'{term.left}' is an item, so a factor needs another name.")
    folded: dict[str, set[str]] = {}
    for name, item in items.items():
        folded.setdefault(name.casefold(), set()).add(item)

    def variable(name: str, term: ModelTerm) -> tuple[str, bool]:
        """Its proper name, and whether it is a factor."""
        if name in factors:
            return name, True
        if name in items:
            return items[name], False
        if len(alike := folded.get(name.casefold(), set())) == 1:
            return min(alike), False
        hint = did_you_mean(name, [*dict.fromkeys(items.values()), *factors])
        raise found.error(term, f"there is no item or factor '{name}'.", hint)

    terms: dict[tuple[Kind, frozenset[str]], ModelTerm] = {}
    for op, term in written:
        left, latent = variable(term.left, term)
        right, other = variable(term.right, term) if term.right else ("", latent)
        kind: Kind = "mean" if latent else "intercept"
        if op == "=~":
            kind = "path" if other else "loading"
        elif op == "~~":
            kind = "covariance" if latent else "residual"
            if latent != other:
                item = right if latent else left
                fix = f"Give the item a factor of its own, as in f_{item} =~ {item}, and join that."
                raise found.error(term, "~~ joins two items or two factors, not one of each.", fix)
        term = replace(term, kind=kind, left=left, right=right)
        if op == "~~" and left == right and any(value < 0 for value in term.fixed):
            raise found.error(term, f"the variance of {left} cannot be negative.")
        key = kind, frozenset([f"{left} =~ {right}"] if op == "=~" else [left, right])
        terms[key] = _merged(terms[key], term, found) if key in terms else term
    found = replace(found, terms=tuple(terms.values()))
    _require_no_cycle(found)
    return found


def top_factors(text: str, place: str) -> set[str]:
    """The factors that are no indicators, and so cannot be meant for a column of that name."""
    links = [term for op, term in _written(text, place) if op == "=~"]
    return {term.left for term in links} - {term.right for term in links}


def _written(text: str, place: str) -> list[tuple[str, ModelTerm]]:
    """Each term with its operator. Labels that `==` joins become one."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the limit is {MAX_CHARACTERS:,} characters.", place=place)
    found = [one for tokens in _statements(text) for one in _Statement(tokens, place).terms()]
    same = {label: label for _, term in found for label in term.labels}
    for term in (term for op, term in found if op == "=="):
        for label in {term.left, term.right} - same.keys():
            where = f"{place}, line {term.line}"
            fix = did_you_mean(label, filter(None, same)) if same else "Give it, as in a*x2."
            raise InputError(f"there is no label '{label}'.", fix, place=where)
        kept, gone = same[term.left], same[term.right]
        same = {label: kept if own == gone else own for label, own in same.items()}
    return [
        (op, replace(term, labels=tuple(same[label] for label in term.labels)))
        for op, term in found
        if op != "=="
    ]


def _merged(first: ModelTerm, again: ModelTerm, model: Specification) -> ModelTerm:
    """As in `NA*x + a*x`, which is lavaan's way to give one parameter a value and a label."""
    adds = first.fixed or first.labels or again.fixed or again.labels
    if not adds or (first.fixed and again.fixed) or (first.labels and again.labels):
        names = " with ".join(filter(None, dict.fromkeys([again.left, again.right])))
        raise model.error(again, f"{names} already stands on line {first.line}.", "Keep one.")
    return replace(first, fixed=first.fixed or again.fixed, labels=first.labels or again.labels)


def _require_no_cycle(model: Specification) -> None:
    paths = [term for term in model.terms if term.kind == "path"]
    order: TopologicalSorter[str] = TopologicalSorter()
    for term in paths:
        order.add(term.left, term.right)
    try:
        order.prepare()
    except CycleError as error:
        last = [term for term in paths if {term.left, term.right} <= set(error.args[1])][-1]
        raise model.error(last, f"'{last.left}' would be an indicator of itself.") from None


def _statements(text: str) -> Iterator[list[_Token]]:
    """A line goes on where it ends with a sign or an operator, or the next starts with one."""
    line, current, broken = 1, list[_Token](), ""
    for match in _TOKEN.finditer(text.removeprefix("\ufeff").translate(_TILDES)):
        token = _Token(str(match.lastgroup), match[0], line)
        line += token.text == "\n"
        if token.kind == "end":
            broken += token.text
        elif token.kind != "space":
            if broken and current:
                waits = current[-1].kind == "operator" or current[-1].text in tuple("+*,(")
                if ";" in broken or not (waits or token.kind == "operator" or token.text in "+*,)"):
                    yield current
                    current = []
            current.append(token)
            broken = ""
    if current:
        yield current


@dataclass
class _Statement:
    tokens: list[_Token]
    place: str
    at: int = 0

    def terms(self) -> Iterator[tuple[str, ModelTerm]]:
        """Each term with its operator. Their kinds are settled once all names are known."""
        op = self._operator()
        if op == "==":
            yield op, self._equality()
            return
        lefts = [self._name()]
        while self._skip("+"):
            lefts.append(self._name())
        self._take("operator", what=op)
        while True:
            fixed, labels = self._modifiers()
            line = self._next.line
            if op != "~":
                right = self._name()
            elif self._next.text in ("0", "1"):
                right, fixed = "", (0.0,) if self._take("number", what="1") == "0" else fixed
            elif self._next.kind == "name":
                raise self._error("regressions (~) are not supported.", _OPERATORS)
            else:
                raise self._unexpected("1")
            yield from (
                (op, ModelTerm("loading", left, right, fixed, labels, line)) for left in lefts
            )
            if self.at == len(self.tokens):
                return
            if not self._skip("+"):
                raise self._unexpected("+")

    def _equality(self) -> ModelTerm:
        if [token.kind for token in self.tokens] != ["name", "operator", "name"]:
            fix = "To fix a parameter, write its value before it, as in 0.5*x2."
            raise self._error("== takes one label on each side.", fix)
        left, _, right = (token.text.strip("`") for token in self.tokens)
        return ModelTerm("loading", left, right, line=self._next.line)

    def _operator(self) -> str:
        found = [token for token in self.tokens if token.kind == "operator"]
        for token in found:
            if token.text == "<-":
                raise self._error("this is R code.", "Keep what is between the quotes.", token)
            if what := _UNSUPPORTED.get(token.text):
                raise self._error(f"{what} ({token.text}) are not supported.", _OPERATORS, token)
        if not found:
            raise self._error("there is no operator.", f"{_OPERATORS} A line goes on after a +.")
        if len(found) > 1:
            before = self.tokens[max(self.tokens.index(found[1], 1) - 2, 0)]
            fix = "Give each its own line, and end no line with + unless it goes on."
            raise self._error("two statements run together.", fix, before)
        return found[0].text.replace(" ", "")

    def _modifiers(self) -> tuple[tuple[float, ...], tuple[str, ...]]:
        fixed, labels = tuple[float, ...](), tuple[str, ...]()
        while self._has_modifier():
            function, entries = "", []
            if self._ahead(1) == "(":
                function = self._take("name", what="a value or a label")
                if function not in ("c", "label", "start"):
                    fix = "Use a number, NA, a label, or c(...) with one for each group."
                    raise self._error(f"the modifier {function}() is not supported.", fix)
            if self._skip("("):
                entries.append(self._entry())
                while function and self._skip(","):
                    entries.append(self._entry())
                if not self._skip(")"):
                    raise self._unexpected(")")
            else:
                entries.append(self._entry())
            if not self._skip("*"):
                raise self._unexpected("*")
            if function == "start":  # Starting values are no part of the model.
                continue
            named = any(isinstance(entry, str) for entry in entries)
            valued = not named or any(isinstance(e, float) and e == e for e in entries)
            if (named and labels) or (valued and fixed):
                raise self._error("a term takes one value and one label at most.")
            if named:
                labels = tuple(entry if isinstance(entry, str) else "" for entry in entries)
            if valued:
                fixed = tuple(nan if isinstance(entry, str) else entry for entry in entries)
        return fixed, labels

    def _has_modifier(self) -> bool:
        return self._ahead(0) in ("(", "-") or self._ahead(1) in ("*", "(")

    def _entry(self) -> float | str:
        if self._next.kind in ("name", "text"):
            label = self._take("name", "text", what="a label")
            return nan if label == "NA" else label.strip("\"'`")
        sign = -1 if self._skip("-") else 1
        self._skip("+")
        if isinf(value := float(self._take("number", what="a number, NA or a label"))):
            raise self._error("this number is too large.")
        return sign * value

    def _name(self) -> str:
        return self._take("name", "number", what="an item or a factor").strip("`")

    @property
    def _next(self) -> _Token:
        last = _Token("end", "", self.tokens[-1].line)
        return self.tokens[self.at] if self.at < len(self.tokens) else last

    def _ahead(self, steps: int) -> str:
        return self.tokens[self.at + steps].text if self.at + steps < len(self.tokens) else ""

    def _skip(self, text: str) -> bool:
        found = self._next.text == text
        self.at += found
        return found

    def _take(self, *kinds: str, what: str) -> str:
        if (token := self._next).kind not in kinds:
            raise self._unexpected(what)
        self.at += 1
        return token.text

    def _unexpected(self, what: str) -> InputError:
        text = self._next.text
        found = f"'{text[:40]}' stands" if text else "the line ends"
        hint = "A name with signs or spaces goes in backticks." * (text == "-")
        return self._error(f"{found} where {what} should be.", hint)

    def _error(self, problem: str, fix: str = "", token: _Token | None = None) -> InputError:
        return InputError(problem, fix, place=f"{self.place}, line {(token or self._next).line}")
