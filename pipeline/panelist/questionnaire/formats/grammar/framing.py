"""Words around an answer which say that it is not the respondent's: a refusal, an example."""

import re
from collections.abc import Callable, Iterator

from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.grammar.characters import folded


def _compile(*lists: str) -> Callable[[str], Iterator[re.Match[str]]]:
    """Finds the phrases in a text. Lower case and a first character to skip to make it quick."""
    words = "|".join(re.sub(r"\bI\b", "i", one[3:-1]) for one in lists)
    pattern = re.compile(f"{v.NOT_LETTER}(?:{words}){v.END}")
    return lambda text: pattern.finditer(" " + folded(text))


_declines, _relents, _examples = _compile(v.DECLINES), _compile(v.BUT), _compile(v.EXAMPLE)
_takes_back = _compile(v.RETRACTS, v.DISOWNS)
_withdraws = _compile(v.DECLINES, v.RETRACTS, v.DISOWNS)
_PLACEHOLDER = re.compile(rf"[\s:\"'(-]*+{v.PLACEHOLDER}[\s.\"')]*+", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[^\W\d]{2}[.!?]) ++|[\n。！？]")


def declines(text: str) -> bool:
    """Whether a text refuses to answer, and does not then relent."""
    refusals = list(_declines(text))
    return bool(refusals) and not any(_relents(text[refusals[-1].end() - 1 :]))


def takes_back(text: str) -> bool:
    return any(_takes_back(text))


def is_placeholder(explanation: str) -> bool:
    return len(explanation) < 200 and bool(_PLACEHOLDER.fullmatch(explanation))


def may_withdraw(text: str) -> bool:
    return any(_withdraws(text))


def is_withdrawn(text: str, given: int) -> bool:
    """Whether the text disowns the answer that ends at `given`."""
    rest = text[given:]
    if given < 30 and not rest:
        return False
    return is_placeholder(rest) or (may_withdraw(text) and (declines(text) or takes_back(rest)))


def introduces_example(text: str) -> bool:
    """Whether what follows this text is shown as an example, a draft or someone else's."""
    last = [sentence for sentence in sentences(text[-400:]) if any(map(str.isalpha, sentence))]
    return bool(last) and any(_examples(last[-1]))


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence]
