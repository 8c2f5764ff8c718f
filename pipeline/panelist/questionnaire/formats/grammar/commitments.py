"""Whether a number or label is given as the answer."""

import re
from typing import Literal, NamedTuple

from panelist.questionnaire.formats.grammar import surroundings as s
from panelist.questionnaire.formats.grammar.scale import Mention, Scale

Slot = Literal["opening", "field", "declared", "apart"]


class Answer(NamedTuple):
    """`code` is None where the text is in doubt. `start` and `end` bound the commitment."""

    code: int | None
    start: int = 0
    end: int = 0
    slot: Slot | None = None
    has_numeral: bool = False


def commitment(
    text: str, mention: Mention, following: Mention | None, scale: Scale, score_last: bool
) -> Answer | None:
    """The answer that a mention gives, if it has both a slot before it and an end after it."""
    kind, start, end, code, _ = mention
    ends, paired = s.END.match(text, end), _is_pair(text, mention, following)
    if not (ends or paired or (kind == "label" and s.WITH_THE_ITEM.match(text, end))):
        return None
    if s.QUESTION.match(text, end) or s.TOO_FAR.match(text, end):
        return None
    alone = paired or bool(s.LINE_END.match(text, end))
    firm = paired or bool(ends and ends["firm"] is not None)
    before = s.before(text, mention)
    slot: Slot
    if start < s.WINDOW and _opens(before, mention):
        # A bullet before a number could be its sign.
        slot, code = "opening", None if scale.low < 0 and "-" in before else code
    elif cue := s.FIELD.search(before):
        if not _is_meant(text, mention, before, cue):
            return None
        slot, start = "field", start - len(cue[0])
    elif cue := s.DECLARED.search(before):
        if not (_is_meant(text, mention, before, cue) and _names_option(text, mention, cue)):
            return None
        slot = "declared"
    elif (cue := s.APART.search(before)) and _stands_apart(text, mention, cue, alone, firm):
        # Reasons that come first may close on "Overall: 4 (Satisfied)", which is no sum.
        if s.TALLY.search(before) and not (score_last and paired):
            return None
        slot = "apart"
    else:
        return None
    if slot in ("opening", "apart") and not alone:
        if kind == "numeral" and _numbers_list(text, mention, slot == "opening" and not score_last):
            return None
        if kind != "numeral" and (score_last or not (firm or _is_distinct(text, mention, scale))):
            return None
    return Answer(code, start, end, slot, kind == "numeral")


def _is_pair(text: str, mention: Mention, following: Mention | None) -> bool:
    """Whether a number and a label stand together, as in "4 agree" and "Agree 4"."""
    if not following or {mention.kind, following.kind} != {"numeral", "label"}:
        return False
    is_whole = s.END.match(text, following.end) or " " in text[following.start : following.end]
    return bool(is_whole and s.JOINS.fullmatch(text, mention.end, following.start))


def _opens(before: str, mention: Mention) -> bool:
    if mention.kind == "label" and s.SPEAKER.fullmatch(before):
        return True
    # "A 4" is an option, and "a little" or "a one-off" is not.
    is_worded = mention.kind != "numeral" and any(map(str.isalpha, before))
    return not is_worded and bool(s.OPENING.fullmatch(before))


def _is_meant(text: str, mention: Mention, before: str, cue: re.Match[str]) -> bool:
    """Whether a declaration is the speaker's own, made now and on no condition."""
    earlier = s.EARLIER_CLAUSES.match(before, 0, cue.start())
    if s.SUPPOSITION.search(before[earlier.end() if earlier else 0 : cue.start()]):
        return False
    return not (s.TALLY.search(before) or s.ONLY_IF.match(text, mention.end))


def _names_option(text: str, mention: Mention, cue: re.Match[str]) -> bool:
    """Whether a declaration is of an option, unlike "So often!" and "I'd pick one"."""
    if mention.kind == "label":
        return not cue["adverb"] or text[mention.start].isupper()
    return mention.kind == "numeral" or mention.code != 1 or cue[0].endswith("a ")


def _stands_apart(text: str, mention: Mention, cue: re.Match[str], alone: bool, firm: bool) -> bool:
    """Whether an option has a line, a field or a sentence to itself."""
    if mention.kind == "word" or mention.code is None:
        return False
    # A label may be a sentence's first word, and a number the reply to a rhetorical question.
    if mention.kind == "label" or (cue["asked"] and text.startswith(".", mention.end)):
        return alone
    return bool(firm or cue["line"] or cue["field"])


def _numbers_list(text: str, mention: Mention, is_expected: bool) -> bool:
    """Whether a "1." begins a list. Where an answer `is_expected`, it takes a sign that it does."""
    opens_line = text[max(0, mention.start - 2) : mention.start].strip(" ")[-1:] in ("", "\n")
    sign = s.LIST_ITEM if is_expected else s.LIST_NUMBER
    return mention.code == 1 and opens_line and bool(sign.match(text, mention.end))


def _is_distinct(text: str, mention: Mention, scale: Scale) -> bool:
    """Whether an option in words can be told from a sentence's first, as in "Sometimes, I …"."""
    if mention.kind == "word":
        return mention.code != 1
    said = text[mention.start : mention.end].lower()
    reasoned = text.startswith((", because", " because", ", since", " since"), mention.end)
    if text.startswith(('"', "”", "»", " »", "」"), mention.end):
        return True
    return " " in said or scale.is_graded(said) or reasoned or len(scale.labels) == 2
