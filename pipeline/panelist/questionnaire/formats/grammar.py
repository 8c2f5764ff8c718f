"""The ways to commit to one option, and what disputes a commitment.

Each number or label in a text has one role, by what stands before and after it:

    commitment = slot option end
    slot       = the opening | "Score:" | "I would choose" | a line, field or sentence of its own
    option     = 4 | 4/5 | four | Agree
    end        = the line's end | a separator | the first word of a reason
    rival      = an option that is no commitment, yet counts nothing and is not turned down
    prose      = any other: "3 times", "at 5", "not a 5", "I disagree with my bank"

A text has an answer if it has a commitment, all its commitments agree, and it has no other option
for a rival. Each role is judged in a window of fixed width, so reading takes linear time.
"""

import re
from typing import Literal, NamedTuple

from panelist.questionnaire.formats import vocabulary as v
from panelist.questionnaire.formats.framing import introduces_example, is_withdrawn
from panelist.questionnaire.formats.scale import Mention, Scale

Slot = Literal["opening", "field", "apart", "declared"]

_WINDOW = 80
_OPEN = r"[ \t_\"'“„«「(\[{#>]*+"
_SHUT = r"[_\"'”“»」)）\]}]*+"
_STOP = r".!。！।"
_COMMA = r",;，、；،"


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


# What follows an option.
_END = _compile(
    rf"(?: ?{v.UNIT}(?=[ )]*+(?:\Z|[\W_](?<! ))))?{_SHUT}(?:(?P<firm>[ _]*+(?:\Z|[\n\t|]|:(?![0-9])|[{_STOP}](?![.0-9])|[-–—]++(?= |\Z)"
    rf"|[–—]|-(?=(?-i:[A-Z]))|=(?!>)))"
    rf"| *+(?:[{_COMMA}(（\[…→]|\.\.|[-=]>)|(?<=[)\]]) |(?<=）)| ++{v.EXPLAINS}{v.END}|です|입니다"
    rf"| (?:for me|is my {v.SCORE}|it is)(?=[.!,]|\Z)| ?[☀-➿🌀-🫿])"
)
_CLAUSE_END = _compile(
    rf"{_SHUT} *+(?:\Z|[\n\t|:=?？(（…→~{_STOP}{_COMMA}–—]|-(?!\w))|[_\"”»」)\]}}]"
)
_COUNTS_NOTHING = _compile(rf" ++{v.NOT_A_NOUN}{v.END}| ?{v.PARTICLE}|-?ish")
_REASON_FOLLOWS = _compile(r" ++(?:because|since|as|I|weil|porque|parce)\b")
_ASKS = _compile(rf"{_SHUT}(?: ?\([^()\n]{{1,40}}\))?(?:[ ,.…(]++(?:[\w'’]++ ?){{0,3}})?[?？]")
_TOO_FAR = _compile(rf"{_SHUT}(?: ?\([^()\n]{{1,60}}\))? ?{v.TOO_FAR}{v.END}")
_ABOUT_THE_ITEM = _compile(
    r" with (?:th(?:e|is|at) (?:statement|item|one)|(?:this|that|it)\b(?! \w))"
)
_THAT = _compile(rf" that\b(?![^.\n]{{0,200}}\b{v.BUT}\b)")
_ONLY_IF = _compile(
    rf"{_SHUT}[, (]++(?:but )?(?:only )?(?:if(?! I (?:had|have|must|am|['’]m))|unless)\b"
)
_JOINS = _compile(rf"[\s_\"'“”()（）\[\]:=|.,;–—-]{{0,8}}")
_HEDGE = _compile(
    rf"[\W_]{{0,8}}(?:(?:{v.OR}|to|and|bis)(?: \w+)? ?(?:an? )?{_OPEN}|[/~→]|[-=]>) ?"
)

# What precedes one. Each is searched for at the end of the window.
_NAMED = rf"(?:(?:{v.ARTICLE} )?(?:{v.FIRM} )?(?:(?:{v.SCORE}|number)(?: of)? )?)"
_OPENING = _compile(
    rf"[\s•]*+(?:- (?=\D))?{_OPEN}(?:(?:{v.SCORE}|an?(?: {v.FIRM})?(?= [0-9])) )?{_OPEN}"
)
_FIELD = _compile(
    rf"{v.START}(?:(?:(?:{v.MINE} ){{0,2}}{v.SCORE}|(?<![^\n])number)[\"'_]*+(?: ?[:=]| [-–—] )"
    rf"|(?:(?:{v.MINE} ){{1,2}}|(?<!{v.LETTER} )){v.SCORE}(?: here| to this| for this)? ?{v.COPULA}[:,]?)"
    rf"\s{{0,4}}{_OPEN}{_NAMED}{_OPEN}\Z"
)
_DECLARED = _compile(
    rf"{v.START}(?:{v.CHOOSES}[\s:,.…]{{0,5}}{_OPEN}{_NAMED}"
    rf"|{v.IS},? (?:\w+ly )?(?:an? (?:{v.FIRM} )?|option )"
    rf"|(?<!\w ){v.SURELY},? ){_OPEN}\Z"
)
_APART = _compile(
    rf"(?:(?P<line>\n)[ \t•>]*+|[:|→\t¤]|[-=]>|(?<![0-9]) [-–—] |[–—](?<![0-9].)"
    rf"|(?<![0-9.])[{_STOP}?？]{_SHUT}(?: |(?<![!-~]))){_OPEN}(?:option )?\Z"
)
_CLAUSE_START = _compile(rf"(?:\A|[\n\t:;|=(（\[「…→/–—{_STOP}?]|\W-|[0-9]-?)[ _'\"“„«¤]*+\Z")
_INSTEAD = _compile(rf"{v.START}{v.INSTEAD}[,:]? ?{_OPEN}{_NAMED}{_OPEN}\Z")
# "Or" and "say" stand before labels in any talk about the scale.
_RATHER = _compile(rf"{v.START}(?!say|(?<=[\w\"”] )or){v.INSTEAD}[,:]? ?{_OPEN}\Z")
_AS_OPTION = _compile(rf"{v.START}(?:{v.SCORE}(?: of)?|an?(?: {v.FIRM})?) \Z")
_COUNTED = _compile(rf"{v.START}{v.COUNTS} \Z|[$€£¥#№]\Z")
_TALLIED = _compile(rf"{v.START}{v.TALLY}{v.END}[^:.\n]{{0,30}}[:=]{_OPEN}\Z")
_NEGATED = _compile(rf"{v.START}{v.NOT}(?: (?!but\b|so\b|maybe\b|sure\b)[\w'’]++){{0,4}} {_OPEN}\Z")
_STANCE = _compile(
    r"(?:\b(?<!that )I(?:['’]d| would| do)? |(?<![\w'’] ))(?P<degree>\w+ly |somewhat )?\Z"
)
_FEW_WORDS = _compile(r"[\W_]*+(?:[\w'’]++[ ,]*+){0,2}[\W_]*+")
_SUPPOSED = _compile(
    rf"{v.START}(?:{v.SUPPOSES}|{v.EXAMPLE}|{v.NOT}(?= (?:think|sure|say))){v.END}"
)
_SENTENCE_START = _compile(rf"(?s).*(?:[{_STOP}?\n]\s|\n|\b{v.BUT}\b)")
_LIST_ITEM = _compile(rf"[.)] ++(?:{v.FIRST}\b|[^.\n?]{{1,200}}+\?)")
_UNIT = _compile(
    r" (?:\w+s|hour|minute|day|week|month|year|time|mile|star|more|of|people|a|per|[ap]m)\b"
)


class Answer(NamedTuple):
    """`code` is None where the text is in doubt. `start` and `end` bound the commitment."""

    code: int | None
    start: int = 0
    end: int = 0
    slot: Slot | None = None
    has_numeral: bool = False


def find_answer(
    text: str, scale: Scale, *, score_last: bool = False, cut: bool = False
) -> Answer | None:
    """The one option that a text in `standard` characters commits to; None if it offers none.

    `score_last` says that reasons were asked for first; `cut`, that the server ended the text.
    """
    mentions = list(scale.mentions(text))
    if sum(2 - (one.code is not None) for one in mentions if one.kind == "numeral") > 1:
        if (kept := scale.without_legends(text)) is None:
            return Answer(None)
        if kept is not text:
            text, mentions = kept, list(scale.mentions(kept))
    answer: Answer | None = None
    others: list[Mention] = []
    for index, mention in enumerate(mentions):
        if answer and mention.code == answer.code:
            if _JOINS.fullmatch(text, answer.end, mention.start) and _END.match(text, mention.end):
                numeral = answer.has_numeral or mention.kind == "numeral"
                answer = answer._replace(end=mention.end, has_numeral=numeral)
            continue
        following = mentions[index + 1] if index + 1 < len(mentions) else None
        found = _commitment(text, mention, following, scale, score_last, answer is not None)
        if found and cut and (mention.end >= len(text) - 1 or not _survives_cut(found, score_last)):
            found = None
        if not found:
            others.append(mention)
        elif answer or found.code is None:
            return Answer(None)
        else:
            answer = found
    if answer is None:
        offered = not cut and any(_is_rival(text, other, scale, None, 0) for other in others)
        return Answer(None) if offered else None
    # Numbers may be weighed on the way to a last word that stands by itself.
    concludes = answer.slot == "field" or (score_last and answer.slot == "apart")
    for other in others:
        if concludes and other.kind != "label" and other.end < answer.start - 3:
            continue
        if _is_rival(text, other, scale, answer.code, answer.end):
            return Answer(None)
    lead = text[: answer.start]
    if (
        lead
        and lead.rstrip(" \n\"“'").endswith(":")
        and not score_last
        and introduces_example(lead)
    ):
        return Answer(None)
    return Answer(None) if is_withdrawn(text, answer.end) else answer


def has_rival(
    text: str, scale: Scale, code: int | None, *, weighs: bool = False, is_apart: bool = False
) -> bool:
    """Whether a text apart from the answer, such as its explanation, offers another option.

    One that `weighs` came before the answer, and may name numbers on the way. One that
    `is_apart` is not about this item alone, so only its numbers count.
    """
    if (kept := scale.without_legends(text)) is None:
        return True
    return any(
        _is_rival(kept, mention, scale, code, -1)
        for mention in scale.mentions(kept)
        if (
            not is_apart
            if mention.kind == "label"
            else not weighs or _DECLARED.search(_before(kept, mention))
        )
    )


def without_echo(text: str, item: str) -> str:
    """A text without the item's own words, where it opens by repeating them."""
    echo = item.rstrip(".?")
    at = text[: len(echo) + 8].lower().find(echo.lower()) if echo else -1
    if (
        at < 0
        or any(map(str.isalnum, text[:at]))
        or re.match(r"[ ,]*\w", after := text[at + len(echo) :])
    ):
        return text
    return re.sub(r"\A[\s.?:_\"'”)\]|=→]*+(?:(?:[-–—]|->) )?", "", after)


def _before(text: str, mention: Mention) -> str:
    return text[max(0, mention.start - _WINDOW) : mention.start]


def _survives_cut(answer: Answer, score_last: bool) -> bool:
    """Reasons that were cut off might have ended elsewhere."""
    return answer.slot == "field" or (answer.slot == "opening" and not score_last)


def _commitment(
    text: str,
    mention: Mention,
    following: Mention | None,
    scale: Scale,
    score_last: bool,
    is_later: bool,
) -> Answer | None:
    kind, start, end, code, _ = mention
    ends = _END.match(text, end)
    # "4 agree", "4-agree" and "Agree 4" are one option, or two that will be found at odds.
    paired = bool(
        following
        and following.kind != kind
        and "word" not in (kind, following.kind)
        and _JOINS.fullmatch(text, end, following.start)
        and (_END.match(text, following.end) or " " in text[following.start : following.end])
    )
    about = kind == "label" and _ABOUT_THE_ITEM.match(text, end)
    if not (ends or paired or about) or _ASKS.match(text, end) or _TOO_FAR.match(text, end):
        return None
    firm = paired or bool(ends and ends["firm"] is not None)
    slot: Slot
    if start < _WINDOW and _OPENING.fullmatch(text, 0, start):
        if scale.low < 0 and "-" in text[:start]:
            return Answer(None)
        slot = "opening"
    elif kind == "label" and re.fullmatch(r"\W*(?:I think )?I (?:would )?", text[: min(start, 30)]):
        slot = "opening"
    else:
        before = _before(text, mention)
        if cue := _FIELD.search(before) or _DECLARED.search(before):
            slot = "field" if cue.re is _FIELD else "declared"
            lead = before[: cue.start()]
            sentence = lead[last.end() :] if (last := _SENTENCE_START.match(lead)) else lead
            if _SUPPOSED.search(sentence) or _TALLIED.search(before) or _ONLY_IF.match(text, end):
                return None
            # "So often!" and "I'd pick one" name no option.
            if kind == "label" and re.match(v.SURELY, cue[0].lower()) and not text[start].isupper():
                return None
            if slot == "declared" and kind == "word" and code == 1 and not cue[0].endswith("a "):
                return None
        elif (cue := _APART.search(before)) and kind != "word" and not _TALLIED.search(before):
            slot = "apart"
            if is_later or not (firm or cue["line"] or cue[0][0] in ":|") or code is None:
                return None
            if cue[0][0] in "?？" and text[end : end + 1] == "." and not _ends_line(text, end):
                return None
            if cue[0][0] == "¤" and not cue["line"]:
                return None
            if kind == "label" and not (paired or _ends_line(text, end)):
                return None
        else:
            return None
        start -= len(before) - cue.start() if slot == "field" else 0
    if slot in ("opening", "apart") and not paired and not _ends_line(text, end):
        if kind == "numeral" and code == 1 and text[end] in ".)":
            # A list's first number, unless it opens a reply that was to begin with its answer.
            in_list = slot == "apart" or score_last or _LIST_ITEM.match(text, end)
            if in_list and text[max(0, start - 2) : start].strip(" ")[-1:] in ("", "\n"):
                return None
        elif kind != "numeral" and (score_last or not (firm or _is_distinct(text, mention, scale))):
            return None
    return Answer(code, start, end, slot, kind == "numeral")


def _ends_line(text: str, at: int) -> bool:
    return not text[at : at + 12].partition("\n")[0].strip(" \t_\"'”»)]}|.!。")


def _is_distinct(text: str, mention: Mention, scale: Scale) -> bool:
    """Whether an option in words can be told from a sentence's first, as in "Sometimes, I …"."""
    said = text[mention.start : mention.end].lower()
    if mention.kind == "word":
        return mention.code != 1
    related = sum(said in label or label in said for label in scale.labels.values() if label) > 1
    reasoned = bool(re.match(r",? (?:because|since)\b", text[mention.end : mention.end + 12]))
    return " " in said or related or reasoned or len(scale.labels) == 2


def _is_rival(text: str, mention: Mention, scale: Scale, code: int | None, given: int) -> bool:
    """Whether a mention offers another option than `code`, whose commitment ends at `given`.

    `given` is -1 where the commitment came before the text.
    """
    kind, start, end, named, values = mention
    if named is not None and named == code:
        return False
    gap = text[max(given, 0) : start] if given <= start <= given + _WINDOW else None
    is_next = gap is not None and not any(map(str.isalnum, gap))
    if code is not None and gap and given >= 0 and _HEDGE.fullmatch(gap):
        return True
    if kind == "label":
        return _is_rival_label(text, mention, scale, code, gap)
    closed = _CLAUSE_END.match(text, end)
    if kind == "numeral" and gap is not None and code is not None:
        if is_next and (closed or re.fullmatch(r"[_\"')]* ?[-–—~,.] ?", gap) and given >= 0):
            if closed or gap.strip() != ".":
                return True
    if not values or not all(scale.low <= value <= scale.high for value in values):
        return False
    if (
        kind == "numeral"
        and gap
        and given >= 0
        and code is not None
        and _is_in_field(text, gap, end)
    ):
        return True
    before = _before(text, mention)
    if kind == "word":
        stands = bool(
            closed or _COUNTS_NOTHING.match(text, end) or re.match(" or ", text[end : end + 4])
        )
        offered = stands and (is_next or _INSTEAD.search(before) or _DECLARED.search(before))
        if not offered or (named == 1 and not before.endswith(("a ", "or ", "that "))):
            return False
    elif not (closed or _COUNTS_NOTHING.match(text, end) or _is_labelled(text, end, scale)):
        if _UNIT.match(text, end) or text[end : end + 1] not in (" ", ""):
            return False
        if not (_INSTEAD.search(before) or _AS_OPTION.search(before)):
            return False
    if set(values) == {scale.low, scale.high} and len(scale.labels) > 2:
        return False
    # A lone "1." that opens a later line numbers a list.
    if (
        named == 1
        and before.rstrip(" ").endswith("\n")
        and re.match(r"[.)] +\w", text[end : end + 4])
    ):
        return False
    return not (
        _COUNTED.search(before)
        or _TALLIED.search(before)
        or _NEGATED.search(before)
        or _TOO_FAR.match(text, end)
    )


def _is_in_field(text: str, gap: str, end: int) -> bool:
    """Whether a number shares the answer's field, as in "3, sometimes 4 at work: a reason"."""
    if not re.fullmatch(rf"{_SHUT} ?(?:[{_COMMA}(（…]|\.\.++)[^:.\n]*+", gap):
        return False
    short = _FEW_WORDS.fullmatch(gap) and not _UNIT.match(text, end)
    return bool(short or re.match(r"[^.:\n]*+:", text[end : end + 40]))


def _is_labelled(text: str, end: int, scale: Scale) -> bool:
    label = next(scale.mentions(text[end : end + _WINDOW]), None)
    return bool(label and label.kind == "label" and label.start == 1)


def _is_rival_label(
    text: str, mention: Mention, scale: Scale, code: int | None, gap: str | None
) -> bool:
    """A label is a rival where it makes a clause by itself, or a stance on the item."""
    _, start, end, named, _ = mention
    said, own = text[start:end], scale.labels.get(code, "") if code is not None else ""
    if said.lower() == own:
        return False
    phrase = " " in said or not said.isascii() and not re.match(v.LETTER, said)
    is_next = gap is not None and not any(map(str.isalnum, gap))
    closed = _CLAUSE_END.match(text, end) or (is_next and _REASON_FOLLOWS.match(text, end))
    stance = _ABOUT_THE_ITEM.match(text, end) or (
        gap is not None and re.fullmatch(r"\W*I ", gap) and _THAT.match(text, end)
    )
    if not (closed or stance or (is_next and phrase) or _REASON_FOLLOWS.match(text, end)):
        return False
    before = _before(text, mention)
    if (
        _NEGATED.search(before)
        or _TOO_FAR.match(text, end)
        or text[end : end + 1] == "?"
        and code is not None
    ):
        return False
    if is_next and (closed or phrase):
        return True
    if closed and (_CLAUSE_START.search(before) or _FIELD.search(before)):
        return True
    if closed and said[0].isupper():
        return True
    # In a sentence, "I agree" is also true of someone who strongly agrees.
    if re.search(rf"{v.START}{re.escape(said.lower())}{v.END}", own):
        return False
    if closed and (_DECLARED.search(before) or _RATHER.search(before)):
        return True
    if (
        closed
        and phrase
        and (before.endswith(", ") or (gap is not None and _FEW_WORDS.fullmatch(gap)))
    ):
        return True
    taken = _STANCE.search(before)
    if not taken or not (taken[0].startswith("I") or gap is not None and _FEW_WORDS.fullmatch(gap)):
        return False
    if taken["degree"] and code is not None and named is not None:
        middle = (scale.low + scale.high) / 2
        return (code - middle) * (named - middle) < 0
    return bool(taken[0] or stance)
