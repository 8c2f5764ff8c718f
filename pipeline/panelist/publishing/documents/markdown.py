"""Markdown in which users' and models' text stays text."""

import re
from collections.abc import Iterable, Sequence
from typing import Any


def plain(value: Any) -> str:
    """A value on one line, with nothing in it that Markdown or HTML would act on."""
    if value is None:
        return ""
    text = (
        f"{value:,}" if type(value) is int and abs(value) > 9_999 else " ".join(str(value).split())
    )
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$]|^[#+=-]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [list(map(plain, header)), ["---"] * len(header), *(map(plain, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {plain(line)}" for line in lines)


def document(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
