"""The examples and figures in the docs, by the name of their page."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def text(page):
    (path,) = [*DOCS.glob(f"*/{page}.md"), *DOCS.parent.glob(f"{page}.md")]
    return path.read_text(encoding="utf-8")


def fenced(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text(page), re.MULTILINE | re.DOTALL)


def examples(page, language, out="/shared/data"):
    """A page's blocks in one language, with `out` in place of the shared folder."""
    return "".join(fenced(page, language)).replace("/shared/data", shlex.quote(str(out)))


def commands(page, out="/shared/data"):
    """The arguments of each `panelist` command in a page's console blocks."""
    joined = examples(page, "console", out).replace("\\\n", "")
    lines = re.findall(r"^\$ panelist (.*)", joined, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def figures(page, head):
    """The numbers in the table row that begins with `head`, as they are printed."""
    (row,) = re.findall(rf"^\| \**{re.escape(head)}[^|]*\|(.*)", text(page), re.MULTILINE)
    return re.findall(r"-?\d*\.?\d+", row.replace("−", "-"))
