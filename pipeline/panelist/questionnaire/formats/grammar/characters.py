"""One spelling for digits, spaces, brackets and markup, so that the grammar need know only that."""

import html
import re
import unicodedata
from functools import cache

_MARKS = dict(zip("：．−－＋＝／｜│┃٫‐‑‒―～〜\u20e3", ":.--+=/|||.--–—~~:", strict=True))
# Joiners spell words in Persian and Hindi, and the others are quotation marks.
_KEPT = "\u200c\u200d„‚「」"
_BY_CATEGORY = {"Cf": "", "Zs": " ", "Zl": "\n", "Zp": "\n", "Ps": "(", "Pe": ")"}
_STARS = re.compile(r"(?:\A|(?<=[:|0-9] ))(?=[★⭐☆]{2})([★⭐]{0,10}+)(☆{0,10}+)")
_MATH = re.compile(
    r"(?:\$\$?|\\[(\[])?\\(?:(boxed)|text(?:bf)?|mathbf)\{(?:\\text(?:bf)?\{)?([^{}\n]{1,60}+)\}++"
    r"(?:\$\$?|\\[)\]])?|\$([-+]?[0-9]{1,5})\$"
)
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~]|n(?![a-z])|$)", re.MULTILINE)
_ENTITY = re.compile(r"&#?\w{1,8};")
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]{0,20}+)((?: [\w-]{1,20}=[^<>]{1,200}+)?) ?/?>")
_ID_ATTRIBUTE = re.compile(r"\b(?:id|item|name)=[\"']?([\w.-]++)")
_TAGS = {
    name: written
    for names, written in (
        ("answer final_answer score rating response", ("Answer: ", "\n")),
        ("br p li tr div dt h1 h2 h3 h4 h5 h6", ("\n", "\n")),
        ("td th dd", ("| ", " ")),
        ("b i u em strong span code ul ol dl table thead tbody explanation reason", ("", "")),
        ("s del strike", ("~~", "~~")),
    )
    for name in names.split()
}
_UNTICKED = re.compile(r"^[- ]*+(?:\[ \]|\( \)|[☐○◯]) .*+$", re.MULTILINE)
_TICK = re.compile(r"^[- ]*+(?:[\[(][xX✓•][\])]|[☑☒●◉✅]) ", re.MULTILINE)
_ORDINAL = re.compile(
    r"(?<=[第问題题問])([二三四五六七八九]?十)?([一二三四五六七八九])?(?<![第问題题問])(?=[题題問:])"
)
_STAGE_DIRECTION = re.compile(
    r"\*(?<!\*\*)[a-z]{3,12}s\b(?<!haps|imes|less)[a-z ,]{0,80}+\*(?= [0-9])"
)
_FENCE = re.compile(r"```\w{0,12}+(?=\n)|```")


def standard(text: str) -> str:
    """A text with ASCII digits, brackets and line ends, and without escapes or markup."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if not text.isascii():
        text = _in_ascii(text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\\" in text or "$" in text:
        text = _MATH.sub(lambda math: "Answer: " * bool(math[1]) + (math[2] or math[3]), text)
        text = _ESCAPE.sub(lambda escape: escape[1].replace("n", "\n"), text)
    if "*" in text:
        text = _STAGE_DIRECTION.sub("\\g<0>\n", text)
        text = re.sub(r"\*(?<=[0-9]\*)\*{0,3}+(?=[0-9])", " ", text).replace("*", "")
    if "`" in text:
        text = _FENCE.sub("", text).replace("`", "")
    if "[" in text or "☐" in text or "○" in text or ("(" in text and "( )" in text):
        text, unticked = _UNTICKED.subn("", text)
        text = _TICK.sub("", text) if unticked else text
    return _TAG.sub(_untagged, text) if "<" in text else text


def _in_ascii(text: str) -> str:
    table, others = _spellings()
    if others.search(text):
        text = _STARS.sub(_stars, text.translate(table))
    if "第" in text or "问" in text or "問" in text:
        text = _ORDINAL.sub(_figure, text)
    return text


@cache
def _spellings() -> tuple[dict[int, str], re.Pattern[str]]:
    """The characters that have a plainer spelling, and a pattern that finds them."""
    # The gaps hold ideographs and Hangul, which have none.
    blocks = (range(0x80, 0x3400), range(0xA000, 0xAC00), range(0xFB00, 0x12000))
    codes = (code for block in (*blocks, range(0x1D400, 0x1F110)) for code in block)
    table = {code: plain for code in codes if (plain := _plain(chr(code))) is not None}
    listed = "".join(chr(code) for code in table if code < 0x10000)
    return table, re.compile(f"[{listed}★⭐☆\U00010000-\U0001f10f]")


def _plain(character: str) -> str | None:
    if character in _KEPT:
        return None
    category = unicodedata.category(character)
    if category == "Nd":
        return str(unicodedata.decimal(character))
    # Unlike ½ and ², an enclosed number is one by itself.
    if category == "No" and re.search("CIRCLED|PARENTHESIZED", unicodedata.name(character)):
        return f"({unicodedata.numeric(character):.0f})"
    if category in ("Lu", "Ll") and unicodedata.decomposition(character)[:2] in ("<f", "<w"):
        return unicodedata.normalize("NFKC", character)
    others = {"\ufe0f": "", "\x85": "\n"}
    return _MARKS.get(character, _BY_CATEGORY.get(category, others.get(character)))


def _stars(row: re.Match[str]) -> str:
    return f"({len(row[1])}/{len(row[0])})" if row[2] else f"({len(row[1])})"


def _untagged(tag: re.Match[str]) -> str:
    """What a tag stands for. One that is not known may be a placeholder, and stays."""
    closes, name, attributes = tag.groups()
    if named := _ID_ATTRIBUTE.search(attributes):
        return f"\n{named[1]}: "
    if name.lower() in _TAGS:
        return _TAGS[name.lower()][bool(closes)]
    return "" if closes else f"\n{name}: " if name[-1].isdigit() else tag[0]


def _figure(ordinal: re.Match[str]) -> str:
    """The number of "第十二题", in digits."""
    tens = max(1, int(unicodedata.numeric(ordinal[1][0])) % 10) if ordinal[1] else 0
    return str(10 * tens + int(unicodedata.numeric(ordinal[2] or "0")))


def folded(text: str) -> str:
    """A text in lower case, with every character in its place."""
    return text.lower() if text.isascii() else text.replace("İ", "i").lower()
