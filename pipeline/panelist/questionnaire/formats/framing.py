"""Words around an answer which say that it is not the respondent's: a refusal, an example."""

import re

from panelist.questionnaire.formats import vocabulary as v


def _compile(words: str) -> re.Pattern[str]:
    return re.compile(f"{v.START}{words}{v.END}", re.IGNORECASE)


_DECLINES, _BUT, _EXAMPLE = _compile(v.DECLINES), _compile(v.BUT), _compile(v.EXAMPLE)
_TAKES_BACK = _compile(f"(?:{v.RETRACTS}|{v.DISOWNS})")
_PLACEHOLDER = re.compile(rf"[\s:\"'(-]*+{v.PLACEHOLDER}[\s.\"')]*+", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[^\W\d]{2}[.!?]) ++|[\n。！？]")


def declines(text: str) -> bool:
    """Whether a text refuses to answer, and does not then relent."""
    refusals = list(_DECLINES.finditer(text))
    return bool(refusals) and not _BUT.search(text, refusals[-1].end())


def takes_back(text: str) -> bool:
    return bool(_TAKES_BACK.search(text))


def is_placeholder(explanation: str) -> bool:
    return len(explanation) < 200 and bool(_PLACEHOLDER.fullmatch(explanation))


def is_withdrawn(text: str, given: int) -> bool:
    """Whether the text disowns the answer that ends at `given`."""
    rest = text[given:]
    return len(text) > 12 and (declines(text) or takes_back(rest) or is_placeholder(rest))


def introduces_example(text: str) -> bool:
    """Whether what follows this text is shown as an example, a draft or someone else's."""
    last = [sentence for sentence in sentences(text[-400:]) if any(map(str.isalpha, sentence))]
    return bool(last and _EXAMPLE.search(last[-1]))


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence]
