"""What the wire formats share: messages with cache marks going out, untrusted JSON coming in."""

from collections.abc import Sequence
from typing import Any

from panelist.design.prompts.request import Message
from panelist.llm.base import CacheBreakpoint


def marked(
    messages: Sequence[Message], cuts: Sequence[CacheBreakpoint], mark: dict[str, Any]
) -> list[dict[str, Any]]:
    """The messages as JSON, with `mark` on the text that ends at each cut. No character changes."""
    sent: list[dict[str, Any]] = [{"role": role, "content": text} for role, text in messages]
    for index, length in cuts:
        text = messages[index].content
        head, tail = (text[:length], text[length:]) if text[length:].strip() else (text, "")
        rest = [{"type": "text", "text": tail}] if tail else []
        sent[index]["content"] = [{"type": "text", "text": head} | mark, *rest]
    return sent


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def words(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def count(usage: dict[str, Any], key: str) -> int | None:
    value = usage.get(key)
    return int(value) if isinstance(value, int | float) and 0 <= value < 1e12 else None
