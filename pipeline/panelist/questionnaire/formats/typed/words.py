"""Open answers, which are kept in the model's own characters."""

import re
from typing import Any

from panelist.files.text import words
from panelist.questionnaire.formats.free_text import is_refusal
from panelist.questionnaire.formats.grammar.answer import Role
from panelist.questionnaire.formats.typed.value import IN_DOUBT, Found, ValueReader

REFUSED = Found(None, "refused")

_WRAPPED = re.compile(r'"([^"]*+)"|“([^“”]*+)”|\*\*?([^*]++)\*\*?|`([^`]++)`')
# The prompt's own form is "item id: answer: …".
_FIELD_NAME = re.compile(r"\A[*_]*+(?:my )?answer[*_]*+:[*_]*+\s++", re.IGNORECASE)
_NO_PERSON = re.compile(
    r"\bI (?:must decline to (?:answer|respond)|(?:do not|don['’]t|cannot|can['’]t) "
    r"(?:have|provide|share|give) (?:any )?personal "
    r"(?:experience|opinion|feeling|preference|belief)s(?! with| of))",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"[<\[](?:your|insert|answer|enter|type|write|open)\b[^<>\[\]]*+[>\]]\.?|placeholder"
    r"|(?:your )?(?:answer|text|response)(?: goes)? here\.?"
    r"|(?:in )?your (?:own )?(?:words|answer)\b(?:, and no separate explanation)?\.?",
    re.IGNORECASE,
)


class WordsReader(ValueReader):
    def read(self, written: str) -> Found | None:
        text = written.replace("\r\n", "\n").strip()
        # "Anything else? No." has the question first, and "Why bother." is all answer.
        asked = self.question.text
        if text.startswith(asked) and {*text[len(asked) - 1 : len(asked) + 1]} & {*"?:\n"}:
            text = text[len(asked) :].lstrip(" \n:")
        text = _FIELD_NAME.sub("", text)
        if wrapped := _WRAPPED.fullmatch(text):
            text = wrapped[wrapped.lastindex or 0].strip()
        if not text.strip(" \n.…-–—_*\"'?"):
            return None
        if is_refusal(text) or _NO_PERSON.search(text, 0, 200):
            return REFUSED
        if _PLACEHOLDER.fullmatch(text) or words(text[:2000]) == words(self.question.text) != "":
            return IN_DOUBT
        # A JSON escape can spell half a character, which Parquet cannot hold.
        return Found(self.valid(text.encode(errors="replace").decode()))

    def convert(self, value: Any) -> Any:
        return str(value) if type(value) is int else None

    def is_disputed(self, text: str, value: str, role: Role) -> bool:
        return False
