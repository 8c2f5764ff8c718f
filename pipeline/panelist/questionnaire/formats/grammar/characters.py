"""One spelling for digits, spaces and markup, so that the grammar need know only that one."""

import re
import unicodedata

_SAME = str.maketrans(
    dict.fromkeys("\u200b\u200e\u200f\u2060\ufeff\ufe0f\u061c\u202a\u202b\u202c")
    | dict.fromkeys("\xa0\u2002\u2003\u2007\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u2028\u2029\x85", "\n")
    | dict(zip("：．−－＋＝／｜٫‑～〜\u20e3", ":.--+=/|.-~~:", strict=True))
    | {chr(0xFEE0 + code): chr(code) for code in (*range(65, 91), *range(97, 123))}
    | {chr(0x245F + value): str(value) for value in range(1, 21)}
    | {c: str(unicodedata.decimal(c)) for c in map(chr, range(128, 0x10000)) if c.isdecimal()}
)
_HAS_OTHER = re.compile(f"[{''.join(map(chr, _SAME))}]")
_BOXED = re.compile(r"(?:\$++|\\[(\[])?\\boxed\{(?:\\text\{)?([^{}\n]{1,60}+)\}++(?:\$++|\\[)\]])?")
_ANSWER_TAG = re.compile(r"<(?:final_)?(?:answer|score|rating|response)>", re.IGNORECASE)
_BREAK_TAG = re.compile(r"<br ?/?>|</?(?:p|li|tr|div)>|</(?:answer|score|rating)>", re.IGNORECASE)
_TAG = re.compile(r"</?(?:b|i|u|em|strong|ul|ol|explanation|reason)>|</\w{1,20}>")
_UNTICKED = re.compile(r"^[- ]*+(?:\[ \]|[☐○◯]) .*+$", re.MULTILINE)
_TICK = re.compile(r"^[- ]*+(?:\[[xX✓]\]|[☑☒●◉✅]) ", re.MULTILINE)
_ORDINAL = re.compile(
    r"(?<=[第问題题問])([二三四五六七八九]?十)?([一二三四五六七八九])?(?<![第问題题問])(?=[题題問:])"
)
_FENCE = re.compile(r"```\w{0,12}+(?=\n)|```")


def standard(text: str) -> str:
    """A text with ASCII digits and line ends, and without emphasis, tags or code fences."""
    if not text.isascii() and _HAS_OTHER.search(text):
        text = text.translate(_SAME)
    if "第" in text or "问" in text or "問" in text:
        text = _ORDINAL.sub(_figure, text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "*" in text:
        text = re.sub(r"\*(?<=[0-9]\*)\*{0,3}+(?=[0-9])", " ", text).replace("*", "")
    if "`" in text:
        text = _FENCE.sub("", text).replace("`", "")
    if "\\" in text:
        text = _BOXED.sub(r"Answer: \1", text)
    if "[" in text or "☐" in text or "○" in text:
        text, unticked = _UNTICKED.subn("", text)
        text = _TICK.sub("", text) if unticked else text
    if "<" in text:
        text = _TAG.sub("", _BREAK_TAG.sub("\n", _ANSWER_TAG.sub("Answer: ", text)))
    return text


def _figure(ordinal: re.Match[str]) -> str:
    """The number of "第十二题", in digits."""
    tens = max(1, int(unicodedata.numeric(ordinal[1][0])) % 10) if ordinal[1] else 0
    return str(10 * tens + int(unicodedata.numeric(ordinal[2] or "0")))


def folded(text: str) -> str:
    """A text in lower case, with every character in its place."""
    return text.lower() if text.isascii() else text.replace("İ", "i").lower()
