"""A survey's HTML as plain text, with its piped text as a template."""

import html
import re

from inscriptis import get_text
from inscriptis.model.config import ParserConfig

from panelist.importing.qualtrics import expressions as ex
from panelist.importing.qualtrics.expressions import UnknownError
from panelist.importing.qualtrics.logic import locators
from panelist.importing.qualtrics.qsf import text
from panelist.importing.qualtrics.state import ConversionState

_ADDRESS = r"\$\{(\w+://[^{}]*)\}"
_PIPE = re.compile(rf"{_ADDRESS}|\$e\{{((?:[^{{}}]|\{{[^{{}}]*\}})*)\}}|\ue000(\w+)\ue001")
_OPERAND = re.compile(rf"{_ADDRESS}|(\w+://[^\s(),]+)")
_LOOP_FIELD = re.compile(r"\$\{lm://Field/(\d+)\}")
_MEDIA = re.compile(r"(?is)<(img|iframe|video|audio|embed|object|canvas|svg)\b([^<>]*)>")
_LINK = re.compile(r"""(?i)<a\s[^<>]*href\s*=\s*["']?(http|\$)""")
_ONE_PIXEL = re.compile(r"""(?i)(?<![-\w])(width|height)\s*[=:]\s*["']?[01](px)?["';\s]""")
_MEDIA_KINDS = {"img": "image", "svg": "image", "canvas": "image", "audio": "audio"}
_LAYOUT = ParserConfig(table_cell_separator=" | ")


def plain(markup: str) -> str:
    """What a browser shows, with lines and paragraphs kept and a table's cells parted by |."""
    shown = get_text(f"<div>{markup}</div>", _LAYOUT) if "<" in markup else html.unescape(markup)
    lines = (" ".join(line.replace("\u200b", "").split()) for line in shown.splitlines())
    kept = "\n".join(line if line.strip("| ") else "" for line in lines)
    return re.sub(r"\n{3,}", "\n\n", kept).strip()


def one_line(words: str) -> str:
    return " ".join(words.split())


def template(markup: str, state: ConversionState) -> str:
    """The text with `{{ }}` where Qualtrics pipes a value, and a blank for each picture."""
    markup = _LOOP_FIELD.sub(lambda found: _merged(found, state), markup)
    markup = _MEDIA.sub(lambda found: _media(found, state), re.sub("[\ue000\ue001]", "", markup))
    if _LINK.search(markup):
        state.lose("What its link leads to is not shown.")
    words, end = plain(markup), 0
    pieces = [""]
    for found in _PIPE.finditer(words):
        pieces[-1] += words[end : found.start()]
        end = found.end()
        expression = found[3] or _piped(found, state)
        if (fixed := ex.constant(expression)) is not None:
            pieces[-1] += fixed
        else:
            pieces += [expression, ""]
    pieces[-1] += words[end:]
    written = [
        f"{{{{ {piece} }}}}" if at % 2 else _literal(piece, at < len(pieces) - 1)
        for at, piece in enumerate(pieces)
    ]
    return "".join(written)


def _merged(found: re.Match[str], state: ConversionState) -> str:
    value = state.loop.fields.get(found[1], "") if state.loop else found[0]
    return _LOOP_FIELD.sub("", value) if state.loop and isinstance(value, str) else found[0]


def _literal(words: str, before_pipe: bool) -> str:
    """A survey's own braces stay text."""
    return re.sub(r"\{(?=[{%#])" + r"|\{\Z" * before_pipe, "{{ '{' }}", words)


def picture(state: ConversionState, kind: str = "image", name: str = "") -> str:
    """The name of the blank in which the user describes a picture or a recording."""
    called = f" ({one_line(name)[:60]})" if name.strip() else ""
    return state.blank(kind, f"Its {kind}{called} cannot be shown.", f"Describe the {kind}.")


def _media(found: re.Match[str], state: ConversionState) -> str:
    tag, attributes = found[1].lower(), found[2]
    if _ONE_PIXEL.search(attributes):
        return ""
    kind = _MEDIA_KINDS.get(tag, "video" if tag == "video" else "media")
    alt = re.search(r"""(?i)\balt\s*=\s*["']([^"']*)""", attributes)
    name = picture(state, kind, html.unescape(alt[1]) if alt else "")
    if re.search(_ADDRESS, attributes):
        state.lose(f"Its {kind} differs between respondents, so one description may not do.")
    return f" [{kind.capitalize()}: \ue000{name}\ue001] "


def _piped(found: re.Match[str], state: ConversionState) -> str:
    try:
        return resolve(found[1], state) if found[1] else _formula(found[2], state)
    except UnknownError as error:
        return state.blank("text", f"It pipes in {error}.", "Write what should stand there.")


def _formula(formula: str, state: ConversionState) -> str:
    operands: dict[str, str] = {}

    def named(found: re.Match[str]) -> str:
        name = f"x{len(operands)}"
        operands[name] = f"({resolve(found[1] or found[2], state)})"
        return name

    return ex.arithmetic(_OPERAND.sub(named, formula), operands)


def resolve(address: str, state: ConversionState) -> str:
    """The expression for the value at an address."""
    scheme, _, path = address.strip().partition("://")
    if scheme == "e":
        return state.field(path.removeprefix("Field/"))
    if scheme == "m":
        return state.field(path)
    if scheme == "rand" and (ends := re.fullmatch(r"int/(-?\d{1,15}):(-?\d{1,15})", path)):
        name = state.numbered("random")
        state.draws[name] = {"random": sorted(map(int, ends.groups()))}
        return name
    if scheme == "lm" and state.loop:
        if path.startswith("Field/"):
            value = state.loop.fields.get(path.removeprefix("Field/"), "")
            if isinstance(value, str):
                return ex.of_text(template(value.replace("lm://Field", ""), state))
            return ex.of_text(value.text)
        if path in ("CurrentLoopNumber", "TotalLoops"):
            return state.loop.number if path == "CurrentLoopNumber" else state.loop.total
    if scheme != "q":
        raise UnknownError(f"'{address}', which only Qualtrics knows")
    if wording := re.fullmatch(r"(QID\w+)/QuestionText", path):
        return repr(plain(text(state.qsf.questions.get(wording[1], {}).get("QuestionText"))))
    locator = locators.Locator(address, state)
    if not locator.passes:
        return "0" if locator.kind.endswith("Count") else "''"
    question = locator.passes[0]
    if locator.kind in ("ChoiceDescription", "AnswerDescription"):
        among = question.choices if locator.kind == "ChoiceDescription" else question.scale
        for choice in among:
            if [choice.id] == locator.keys:
                return ex.of_text(choice.text)
    return locators.value(question, locator.kind, locator.keys)
