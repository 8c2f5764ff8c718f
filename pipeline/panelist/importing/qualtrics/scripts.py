"""What a survey's JavaScript may do, as far as its words show. It is never run."""

import re

from panelist.importing.qualtrics.qsf import Json, text

_INLINE = re.compile(r"(?is)<script\b[^<>]*>(.*?)(?:</script|\Z)")
_COMMENT = re.compile(r"(?s)/\*.*?(?:\*/|\Z)|(?<![:\\'\"])//[^\n]*")
_EMPTY_HANDLER = re.compile(r"Qualtrics\.SurveyEngine\.add\w+\(function\(\w*\)\{\}\);?")
_SETS = re.compile(r"""set(JS)?EmbeddedData\(\s*["'`]([^"'`]+)["'`]\s*,""")
_WRITES = re.compile(
    r"""(innerHTML|innerText|textContent|\.src)\s*\+?=[^=]|\.(html|text|val|update)\(\s*[^\s)]"""
    r"""|\.(append|prepend|after|before|insert)\(\s*["'`]|(jQuery|\$)\(\s*["'`]<(?!button|style)"""
    r"|createElement|insertAdjacent|jsPsych|getScript|setChoice(Answer)?Value|new Audio"
)
_HIDES_QUESTION = re.compile(
    r"(questionId\s*\)|[qQ]uestionContainer(\(\))?\)?)\s*\.(hide\(|style\.display)"
)


def script_of(question: Json, *keys: str) -> str:
    """A question's code, in its own box and in the texts under `keys`. Qualtrics' stub is none."""
    inline = [code for key in keys for code in _INLINE.findall(text(question.get(key)))]
    code = _COMMENT.sub("", "\n".join([text(question.get("QuestionJS")), *inline]))
    return code if _EMPTY_HANDLER.sub("", "".join(code.split())) else ""


def fields_set(code: str) -> list[str]:
    return [f"__js_{name}" if is_new else name for is_new, name in _SETS.findall(code)]


def changes_content(code: str) -> bool:
    return bool(_WRITES.search(code) or hides_question(code))


def hides_question(code: str) -> bool:
    return bool(_HIDES_QUESTION.search(code))
