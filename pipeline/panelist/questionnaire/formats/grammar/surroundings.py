"""What may stand before and after an option, as patterns.

Those for what precedes are searched for at the end of a window of fixed width, so that reading
takes linear time.
"""

import re

from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.grammar.scale import BLANK, Mention

WINDOW = 80

_OPEN = r"[ \t_\"'“„«「(\[{#>]*+"
_SHUT = r"[_\"'”“»」)）\]}]*+"
_STOP = r".!。！।"
_COMMA = r",;，、；،"
_NAMED = rf"(?:{v.ARTICLE} )?(?:{v.FIRM} )?(?:(?:{v.SCORE}|number)(?: of)? )?"


def _compile(*parts: str) -> re.Pattern[str]:
    return re.compile("".join(parts), re.IGNORECASE)


def before(text: str, mention: Mention) -> str:
    return text[max(0, mention.start - WINDOW) : mention.start]


# After an option.

# The end of a commitment. A `firm` one closes its field; after any other, the field may go on.
END = _compile(
    rf"(?: ?{v.UNIT}(?= *+(?:\Z|[\W_])))?{_SHUT}",
    rf"(?:(?P<firm>[ _]*+(?:\Z|[\n\t|]|:(?![0-9])|[{_STOP}](?![.0-9])|=(?!>)",
    r"|[-–—]++(?= |\Z)|[–—]|-(?=(?-i:[A-Z]))))",
    rf"| *+(?:[{_COMMA}(（\[…→]|\.\.|[-=]>)|(?<=[)\]]) |(?<=）)| ++{v.EXPLAINS}{v.END}",
    rf"| (?:for me|is my {v.SCORE}|it is)(?=[.!,]|\Z)|です|입니다| ?[☀-➿🌀-🫿])",
)
LINE_END = _compile(r"[ \t_\"'”»)\]}|.!。]{0,12}+(?:\n|\Z)")
CLAUSE_END = _compile(
    rf"{_SHUT} *+(?:\Z|[\n\t|:=?？(（…→~{_STOP}{_COMMA}–—]|-(?!\w))|[_\"”»」)\]}}]"
)
NO_NOUN = _compile(rf" ++{v.NOT_A_NOUN}{v.END}| ?{v.PARTICLE}|-?ish")
NOUN = _compile(rf" {v.COUNTED}\b|[^ ]")
REASON = _compile(rf",? ++{v.BECAUSE}\b")
QUESTION = _compile(rf"{_SHUT}(?: ?\([^()\n]{{1,40}}\))?(?:[ ,.…(]++(?:[\w'’]++ ?){{0,3}})?[?？]")
TOO_FAR = _compile(rf"{_SHUT}(?: ?\([^()\n]{{1,60}}\))? ?{v.TOO_FAR}{v.END}")
WITH_THE_ITEM = _compile(
    r" with (?:th(?:e|is|at) (?:statement|item|one)|(?:this|that|it)\b(?! \w))"
)
THAT = _compile(rf" that\b(?![^.\n]{{0,200}}\b{v.BUT}\b)")
ONLY_IF = _compile(
    rf"{_SHUT}[, (]++(?:but )?(?:only )?(?:if(?! I(?: had| have| must| am|['’]m))|unless)\b"
)
LIST_NUMBER = _compile(r"[.)] ++\w")
LIST_ITEM = _compile(rf"[.)] ++(?:{v.FIRST}\b|[^.\n?]{{1,200}}+\?)")
FIELD_END = _compile(r"[^.:\n]{0,40}+:")
TWO_WORDS_AT_MOST = _compile(rf"(?: \w++){{1,2}}(?:[{_STOP}]|\n|\Z)")

# Between two options.

JOINS = _compile(r"[\s_\"'“”()（）\[\]:=|.,;–—-]{0,8}")
HEDGE = _compile(rf"[\W_]{{0,8}}(?:(?:{v.OR}|to|and|bis)(?: \w+)? ?(?:an? )?{_OPEN}|[/~→]|[-=]>) ?")
RANGE = _compile(r"[_\"')]* ?[-–—~,] ?")
SAME_FIELD = _compile(rf"{_SHUT} ?(?:[{_COMMA}(（…]|\.\.++)[^:.\n]*+")
NO_WORDS = _compile(r"[\W_]*+")
FEW_WORDS = _compile(r"[\W_]*+(?:[\w'’]++[ ,]*+){0,2}[\W_]*+")
# A sentence as far as its first stop. In lower case, it would go on from the answer's own field.
FIRST_CLAUSE = re.compile(r"[\W_]{0,8}+(?:[^\W\d_a-z]|[a-z]++ \w)[\w'’ -]{0,200}+(?<= )")
SPEAKER = _compile(r"\W*+(?:I think )?I (?:would )?")

# Before an option.

OPENING = _compile(rf"[\s•]*+(?:- (?=\D))?{_OPEN}(?:(?:{v.SCORE}|an?(?: {v.FIRM})?) )?{_OPEN}")
FIELD = _compile(
    rf"{v.START}(?:(?:(?:{v.MINE} ){{0,2}}{v.SCORE}|(?<![^\n])number)[\"'_]*+(?: ?[:=]| [-–—] )",
    rf"|(?:(?:{v.MINE} ){{1,2}}|(?<!{v.LETTER} )){v.SCORE}(?: here| to this| for this)?",
    rf" ?{v.COPULA}[:,]?)\s{{0,4}}{_OPEN}{_NAMED}{_OPEN}\Z",
)
DECLARED = _compile(
    rf"{v.START}(?:{v.CHOOSES}[\s:,.…]{{0,5}}{_OPEN}{_NAMED}",
    rf"|{v.IS},? (?:\w+ly )?(?:an? (?:{v.FIRM} )?|option )",
    rf"|(?<!\w )(?P<adverb>{v.SURELY}),? ){_OPEN}\Z",
)
APART = _compile(
    r"(?:(?P<line>\n)[ \t•>]*+|(?P<field>[:|])|[→\t]|[-=]>|(?<![0-9]) [-–—] |[–—](?<![0-9].)",
    rf"|(?<![0-9.])(?:[{_STOP}]|(?P<asked>[?？])){_SHUT}(?: |(?<![!-~]))){_OPEN}(?:option )?\Z",
)
CLAUSE_START = _compile(rf"(?:\A|[\n\t:;|=(（\[「…→/–—{_STOP}?]|\W-|[0-9]-?)[ _'\"“„«{BLANK}]*+\Z")
NEW_SENTENCE = _compile(rf"[^\W\d][{_STOP}…]++ (?:\w++,? ){{0,2}}\Z")
INSTEAD = _compile(rf"{v.START}{v.INSTEAD}[,:]? ?{_OPEN}{_NAMED}{_OPEN}\Z")
# "Or" and "say" stand before labels in any talk about the scale.
RATHER = _compile(rf"{v.START}(?!say|(?<=[\w\"”] )or){v.INSTEAD}[,:]? ?{_OPEN}\Z")
AS_OPTION = _compile(rf"{v.START}(?:{v.SCORE}(?: of)?|an?(?: {v.FIRM})?) \Z")
LEADS_TO = _compile(rf"{v.START}{v.LEADS_TO} \Z")
AS_COUNT = _compile(rf"{v.START}{v.COUNTS} \Z|[$€£¥#№]\Z")
TALLY = _compile(rf"{v.START}{v.TALLY}{v.END}[^:.\n]{{0,30}}[:=]{_OPEN}\Z")
NEGATION = _compile(rf"{v.START}{v.NOT}(?: (?!(?:but|so|maybe|sure)\b)[\w'’]++){{0,4}} {_OPEN}\Z")
STANCE = _compile(
    r"(?:(?P<speaker>\b(?<!that )I(?:['’]d| would| do)? )|(?<![\w'’] ))",
    r"(?P<degree>\w+ly |somewhat )?\Z",
)
SUPPOSITION = _compile(
    rf"{v.START}(?:{v.SUPPOSES}|{v.EXAMPLE}|{v.NOT}(?= (?:think|sure|say))){v.END}"
)
EARLIER_CLAUSES = _compile(rf"(?s).*(?:[{_STOP}?]\s|\n|\b{v.BUT}\b)")
