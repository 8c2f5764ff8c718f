"""What may stand before and after an option, as patterns.

Those for what precedes are searched for at the end of a window of fixed width, so that reading
takes linear time.
"""

import re
import sys
from functools import cached_property

from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.grammar.scale import BLANK, Mention

WINDOW = 80

_OPEN = r"[ \t_\"'“„«「(\[{#>]*+"
_SHUT = r"(?: (?=»))?[_\"'”“»」)）\]}]*+"
_STOP = r".!。！।"
_COMMA = r",;，、；،"
_NAMED = rf"(?:{v.ARTICLE} )?(?:{v.FIRM} )?(?:{v.SCORE}(?: of)? )?(?:number )?"


class _Pattern:
    """Compiled on first use, as most runs need few of them."""

    def __init__(self, *parts: str) -> None:
        self._source = "".join(parts)

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._source, re.IGNORECASE)

    def match(self, text: str, start: int = 0, end: int = sys.maxsize) -> re.Match[str] | None:
        return self._compiled.match(text, start, end)

    def fullmatch(self, text: str, start: int = 0, end: int = sys.maxsize) -> re.Match[str] | None:
        return self._compiled.fullmatch(text, start, end)

    def search(self, text: str) -> re.Match[str] | None:
        return self._compiled.search(text)


def before(text: str, mention: Mention) -> str:
    return text[max(0, mention.start - WINDOW) : mention.start]


# After an option.

# The end of a commitment. A `firm` one closes its field; after any other, the field may go on.
END = _Pattern(
    rf"(?: ?{v.UNIT}(?= *+(?:\Z|[\W_])))?{_SHUT}",
    rf"(?:(?P<firm>[ _]*+(?:\Z|[\n\t|]|:(?![0-9])|[{_STOP}](?![.0-9])|=(?!>)",
    rf"|{BLANK}|(?<= )[·•/#]{{1,2}} (?=[^\W\d])",
    r"|[-–—]++(?= |\Z)|[–—]|-(?=(?-i:[A-Z]))))",
    rf"| *+(?:[{_COMMA}(（\[…→]|\.\.|[-=]>)|(?<=[)\]])(?: |(?![!-~]))| ++{v.EXPLAINS}{v.END}",
    rf"| (?:f(?:or|rom) me|(?:for|on) this(?: one)?|here|is my {v.SCORE}|it is)(?=[.!,]|\Z)",
    r"|です|입니다| ?[☀-➿🌀-🫿])",
)
LINE_END = _Pattern(r"[ \t_\"'”»)\]}|.!。]{0,12}+(?:\n|\Z)")
CLAUSE_END = _Pattern(
    rf"{_SHUT} *+(?:\Z|[\n\t|:=?？(（…→~{_STOP}{_COMMA}–—]|-(?!\w))|[_\"”»」)\]}}]"
)
NO_NOUN = _Pattern(rf" ++{v.NOT_A_NOUN}{v.END}| ?{v.PARTICLE}|-?ish")
NOUN = _Pattern(rf" (?!{v.FITS}\b){v.COUNTED}\b|[^ ]")
REASON = _Pattern(rf",? ++{v.BECAUSE}\b")
QUESTION = _Pattern(rf"{_SHUT}(?: ?\([^()\n]{{1,40}}\))?(?:[ ,.…(]++(?:[\w'’]++ ?){{0,3}})?[?？]")
TOO_FAR = _Pattern(rf"{_SHUT}(?: ?\([^()\n]{{1,60}}\))? ?{v.TOO_FAR}{v.END}")
WITH_THE_ITEM = _Pattern(
    r" (?:with )?(?:th(?:e|is|at) (?:statement|item|one)|(?:this|that|it)\b(?! \w))"
)
_UNQUALIFIED = rf"(?![^.\n]{{0,200}}\b(?:{v.BUT}|though|although|except|yet)\b)"
THAT = _Pattern(rf" that\b{_UNQUALIFIED}")
FITS = _Pattern(rf" {v.FITS}\b")
ABOUT = _Pattern(rf"(?: \w+ly)?(?: (?:with|about|that)\b|(?=[{_STOP},]|\Z)){_UNQUALIFIED}")
ONLY_IF = _Pattern(
    rf"{_SHUT}[, (]++(?:but )?(?:only )?(?:if(?! I(?: had| have| must| am|['’]m))|unless)\b"
)
LIST_NUMBER = _Pattern(r"[.)] ++\w")
LIST_ITEM = _Pattern(rf"[.)] ++(?:{v.FIRST}\b|[^.\n?]{{1,200}}+\?)")
FIELD_END = _Pattern(r"[^.:\n]{0,40}+:")
TWO_WORDS_AT_MOST = _Pattern(rf"(?: \w++){{1,2}}(?:[{_STOP}]|\n|\Z)")

TURNS = _Pattern(
    rf"[{_STOP}?…—] ?(?:{v.INSTEAD}|on (?:second thoughts?|reflection)|sorry|oh)[,.!…]",
    rf"|{v.START}(?:{v.INSTEAD}|{v.CHOOSES}|{v.SCORE} {v.COPULA})(?: an?)?\W*+\Z",
)

# Between two options.

JOINS = _Pattern(r"[\s_\"'“”()（）\[\]:=|.,;–—-]{0,8}")
HEDGE = _Pattern(rf"[\W_]{{0,8}}(?:(?:{v.OR}|to|and|bis)(?: \w+)? ?(?:an? )?{_OPEN}|[/~→]|[-=]>) ?")
RANGE = _Pattern(r"[_\"')]* ?[-–—~,] ?")
SAME_FIELD = _Pattern(rf"{_SHUT} ?(?:[{_COMMA}(（…]|\.\.++)[^:.\n]*+")
NO_WORDS = _Pattern(r"[\W_]*+")
FEW_WORDS = _Pattern(r"[\W_]*+(?:[\w'’]++[ ,]*+){0,2}[\W_]*+")
# A sentence as far as its first stop. In lower case, it would go on from the answer's own field.
FIRST_CLAUSE = re.compile(r"[\W_]{0,8}+(?:[^\W\d_a-z]|[a-z]++ \w)[\w'’ -]{0,200}+(?<= )")
SPEAKER = _Pattern(r"\W*+(?:I think )?I (?:would )?")

# Before an option.

OPENING = _Pattern(
    rf"[\s{v.SYMBOLS}]*+(?<![✗✘❌])(?<![✗✘❌] )(?:- (?=\D))?{_OPEN}",
    rf"(?<!>)(?:{v.INTERJECTION}[,.…!]++ )?",
    rf"(?:(?:{v.SCORE}|an?(?: {v.FIRM})?) )?{_OPEN}",
)
FIELD = _Pattern(
    rf"{v.START}(?:(?:(?:{v.MINE} ){{0,2}}{v.SCORE}|(?<![^\n])number)[\"'_]*+(?: ?[:=]| [-–—] )",
    rf"|(?:(?:{v.MINE} ){{1,2}}|(?<!{v.LETTER} )){v.SCORE}(?: here| to this| for this)?",
    rf" ?{v.COPULA}[:,]?)\s{{0,4}}{_OPEN}{_NAMED}{_OPEN}\Z",
)
DECLARED = _Pattern(
    rf"{v.START}(?:{v.CHOOSES}[\s:,.…]{{0,5}}{_OPEN}{_NAMED}",
    rf"|{v.IS},? (?:\w+ly )?(?:an? (?:{v.FIRM} )?|option )",
    rf"|(?<!\w )(?P<adverb>{v.SURELY}),? ){_OPEN}\Z",
)
APART = _Pattern(
    r"(?:(?P<line>\n)[ \t•>]*+|(?P<field>[:|])|[→\t]|[-=]>|(?<![0-9]) [-–—] |[–—](?<![0-9].)",
    rf"|(?<![0-9.])(?:[{_STOP}]|(?P<asked>[?？])){_SHUT}(?: |(?<![!-~]))){_OPEN}(?:option )?\Z",
)
CLAUSE_START = _Pattern(rf"(?:\A|[\n\t:;|=(（\[「…→/–—{_STOP}?]|\W-|[0-9]-?)[ _'\"“„«{BLANK}]*+\Z")
NEW_SENTENCE = _Pattern(rf"[^\W\d][{_STOP}…]++ (?:\w++,? ){{0,2}}\Z")
INSTEAD = _Pattern(rf"{v.START}{v.INSTEAD}[,:]? ?{_OPEN}{_NAMED}{_OPEN}\Z")
# "Or" and "say" stand before labels in any talk about the scale.
RATHER = _Pattern(rf"{v.START}(?!say|(?<=[\w\"”] )or){v.INSTEAD}[,:]? ?{_OPEN}\Z")
AS_OPTION = _Pattern(rf"{v.START}(?:{v.SCORE}(?: of)?|an?(?: {v.FIRM})?) \Z")
LEADS_TO = _Pattern(rf"{v.START}{v.LEADS_TO} \Z")
AS_COUNT = _Pattern(rf"{v.START}{v.COUNTS} \Z|[$€£¥#№]\Z")
TALLY = _Pattern(rf"{v.START}{v.TALLY}{v.END}[^:.\n]{{0,30}}[:=]{_OPEN}\Z")
NEGATION = _Pattern(rf"{v.START}{v.NOT}(?: (?!(?:but|so|maybe|sure)\b)[\w'’]++){{0,4}} {_OPEN}\Z")
STANCE = _Pattern(
    r"(?:(?P<speaker>\b(?<!that )I(?:['’]d| would| do)? )|(?<![\w'’] ))",
    r"(?P<degree>\w+ly |somewhat )?\Z",
)
STATE = _Pattern(r"(?:\b(?:am|is|are|feel)|['’](?:m|s|re)) (?:\w+ly |very |so |quite )?\Z")
ATTRIBUTED = _Pattern(
    r"\b(?:s?he|they|others|(?:my|our) \w+)(?:['’]d| would| might) (?:\w+ ){1,3}\Z"
)
WOULD = _Pattern(r"(?:['’]d|\bwould) (?:\w+ ){1,4}\Z")
ENGLISH = _Pattern(rf"{v.START}{v.ENGLISH}{v.END}")
KNOWN = _Pattern(rf"{v.START}{v.KNOWN}{v.END}")
SUPPOSITION = _Pattern(
    rf"{v.START}(?:{v.SUPPOSES}|{v.EXAMPLE}|{v.NOT}(?= (?:think|sure|say))){v.END}"
)
EARLIER_CLAUSES = _Pattern(rf"(?s).*(?:[{_STOP}?]\s|\n|\b{v.BUT}\b)")
