"""The one option that a text commits to.

Each number or label in a text has one role, by what stands before and after it:

    commitment = slot option end
    slot       = the opening | "Score:" | "I would choose" | a line, field or sentence of its own
    option     = 4 | 4/5 | four | Agree
    end        = the line's end | a separator | the first word of a reason
    rival      = an option that is no commitment, yet counts nothing and is not turned down
    prose      = any other: "3 times", "at 5", "not a 5", "I disagree with my bank"

A text has an answer if it has a commitment, no other option is a commitment or a rival, and it
does not withdraw the answer in words. `Scale` alone knows how options are spelled.
"""

import re
from itertools import islice, zip_longest
from typing import Literal

from panelist.questionnaire.formats.grammar import surroundings as s
from panelist.questionnaire.formats.grammar.commitments import Answer, commitment
from panelist.questionnaire.formats.grammar.framing import introduces_example, is_withdrawn
from panelist.questionnaire.formats.grammar.rivals import is_rival
from panelist.questionnaire.formats.grammar.scale import BLANK, Mention, Scale

# An explanation `before` its answer may weigh numbers, and one `after` it may end on a count.
# Labels in a `closing` remark are not about any one item.
Role = Literal["before", "after", "remark", "closing"]

IN_DOUBT = Answer(None)
# In one answer's text. A legend of a scale from 0 to 100 has about 200.
MAX_MENTIONS = 300
# The figures in a sum, a web address or a line of code name no option.
_NO_PROSE = re.compile(
    r"(?<![0-9])[0-9]++(?:\+[0-9]++)++|(?<=://)[^\s\"]++|(?<=[a-z][=>])[a-z]++\([0-9]++\)"
)
_AFTER_ECHO = re.compile(r"(?![ ,]*+\w)[\s.?:_\"'”)\]|=→]*+(?:(?:[-–—]|->) )?")


def find_answer(
    text: str, scale: Scale, *, score_last: bool = False, cut: bool = False
) -> Answer | None:
    """The answer in a text of `standard` characters, or None if the text offers no option.

    `score_last` says that reasons were asked for first; `cut`, that the server ended the text.
    """
    if (found := _mentions(text, scale)) is None:
        return IN_DOUBT
    text, mentions = found
    answer: Answer | None = None
    others: list[Mention] = []
    for mention, following in zip_longest(mentions, mentions[1:]):
        if answer and mention.code == answer.code:
            answer = _joined(text, answer, mention)
            continue
        given = commitment(text, mention, following, scale, score_last)
        # A later number on a line of its own may count something, which `is_rival` can tell.
        if (
            not given
            or (answer and given.slot == "apart")
            or (cut and not _survives_cut(text, given, score_last))
        ):
            others.append(mention)
        elif answer or given.code is None:
            return IN_DOUBT
        else:
            answer = given
    if answer is None:
        offers = not cut and any(is_rival(text, other, scale, None, 0) for other in others)
        return IN_DOUBT if offers else None
    # A text that was cut off may have been about to give another.
    if cut and s.TURNS.search(text[answer.end :]):
        return IN_DOUBT
    return IN_DOUBT if _is_disputed(text, answer, others, scale, score_last) else answer


def has_rival(text: str, scale: Scale, code: int | None, *, role: Role = "remark") -> bool:
    """Whether a text apart from the answer, such as its explanation, offers another option."""
    if (found := _mentions(text, scale)) is None:
        return True
    text, mentions = found

    def counts(mention: Mention) -> bool:
        if mention.kind == "label":
            return role != "closing"
        return role != "before" or bool(s.DECLARED.search(s.before(text, mention)))

    counted = filter(counts, mentions)
    return any(is_rival(text, one, scale, code, 0, role == "after") for one in counted)


def without_echo(text: str, item: str) -> str:
    """A text without the item's own words, where it opens by repeating them."""
    echo = item.rstrip(".?")
    at = text[: len(echo) + 8].lower().find(echo.lower()) if echo else -1
    if at < 0 or any(map(str.isalnum, text[:at])):
        return text
    after = _AFTER_ECHO.match(text, at + len(echo))
    return text[after.end() :] if after else text


def _mentions(text: str, scale: Scale) -> tuple[str, list[Mention]] | None:
    """The text without legends, and its mentions. None if it has too many, or another scale."""
    text = _NO_PROSE.sub(lambda match: BLANK * len(match[0]), text)
    mentions = list(islice(scale.mentions(text), MAX_MENTIONS + 1))
    if len(mentions) > MAX_MENTIONS:
        return None
    if sum(len(mention.values) for mention in mentions if mention.kind == "numeral") < 2:
        return text, mentions
    if (kept := scale.without_legends(text)) is None:
        return None
    return kept, mentions if kept is text else list(scale.mentions(kept))


def _joined(text: str, answer: Answer, same: Mention) -> Answer:
    """The answer with the label or number that repeats it at once, as in "4 (Agree)"."""
    if s.JOINS.fullmatch(text, answer.end, same.start) and s.END.match(text, same.end):
        has_numeral = answer.has_numeral or same.kind == "numeral"
        return Answer(answer.code, answer.start, same.end, answer.slot, has_numeral)
    return answer


def _survives_cut(text: str, answer: Answer, score_last: bool) -> bool:
    """A last number may have lost a digit, and reasons that were cut might have ended elsewhere."""
    is_final = answer.slot == "field" or (answer.slot == "opening" and not score_last)
    return is_final and answer.end < len(text) - 1


def _is_disputed(
    text: str, answer: Answer, others: list[Mention], scale: Scale, score_last: bool
) -> bool:
    # Numbers may be weighed on the way to a last word that stands by itself.
    if answer.slot == "field" or (score_last and answer.slot == "apart"):
        others = [one for one in others if one.kind == "label" or one.end >= answer.start - 3]
    if any(is_rival(text, other, scale, answer.code, answer.end, True) for other in others):
        return True
    lead = text[: answer.start]
    if not score_last and lead.rstrip(" \n\"“'").endswith(":") and introduces_example(lead):
        return True
    return is_withdrawn(text, answer.end, answer.code in scale.abstentions)
