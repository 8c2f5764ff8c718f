"""Reasons for a choice among options that are mere names, such as Profile 1 and Profile 2.

Such a reason compares them, so that to name another option is not yet to offer it.
"""

import re
from collections.abc import Sequence

from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.typed.value import is_put_forward

_SET_AGAINST = re.compile(
    r"\b(?:than|over|unlike|versus|vs\.?|(?:compared|preferable|opposed|superior) (?:to|with)"
    r"|instead of|beats|outweighs) \Z",
    re.IGNORECASE,
)
_SUBJECT = re.compile(r"(?:['’]s)? (?!(?:too|instead|maybe|perhaps|or)\b)[a-z]")
_CLAUSE = re.compile(r"[^,.;:!?\n]*+")
_NEGATED = re.compile(rf"\b(?:{v.NOT})\b|n['’]t\b", re.IGNORECASE)
_TAKEN = re.compile(
    r"\b(?:prefer|choose|chose|pick|select|favou?r|hire|admit|buy|take|want|like|support"
    r"|(?:go|vote|opt|lean)\w* (?:for|with|towards?)|(?:choice|answer|preference) is) \Z",
    re.IGNORECASE,
)
_PRAISED = re.compile(
    r" (?:wins|(?:is|seems|looks|would be) (?:\w+ ){0,2}?"
    r"(?:better|best|stronger|preferable|preferred|my (?:choice|pick)))\b",
    re.IGNORECASE,
)


def numbered_names(options: Sequence[tuple[int, str]]) -> re.Pattern[str] | None:
    """Matches an option's name, with its code, where all are one word and their own number."""
    stems = {label.removesuffix(f" {code}") for code, label in options}
    if len(stems) > 1 or len(options) < 2 or not all(label for _, label in options):
        return None
    return re.compile(rf"\b{re.escape(stems.pop())} ([0-9]{{1,5}})\b", re.IGNORECASE)


def without_comparisons(text: str, names: re.Pattern[str], chosen: int) -> str | None:
    """The text without the other options that it only compares. None if it favours one."""
    parts, start = [], 0
    for name in (name for name in names.finditer(text) if int(name[1]) != chosen):
        before = re.split(r"[,.;:!?\n]", text[max(0, name.start() - 80) : name.start()])[-1]
        after = _CLAUSE.match(text, name.end(), name.end() + 80)[0]  # type: ignore[index]
        is_compared = _SET_AGAINST.search(before)
        praise = _PRAISED.match(after)
        if not is_compared and (
            (_TAKEN.search(before) and not _NEGATED.search(before))
            or is_put_forward(text, name.start(), "after")
            or (praise and not _NEGATED.search(praise[0]))
        ):
            return None
        if is_compared or _SUBJECT.match(after):
            parts += [text[start : name.start()], "the other"]
            start = name.end()
    return "".join(parts) + text[start:]
