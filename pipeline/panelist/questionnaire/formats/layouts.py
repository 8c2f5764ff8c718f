"""Other ways to lay out a battery's answers, each rewritten as lines that open with an id."""

import re
from collections import defaultdict

from panelist.questionnaire.formats.battery import NUMBERED_ID, Battery
from panelist.questionnaire.formats.grammar import vocabulary as v

_INLINE = re.compile(
    r"(?:[,;|/] ?|(?<=[.!:0-9]) |[，；、]|(?<=。))(?=[A-Za-z]{1,12}[0-9]{1,4} ?[:=] ?[-+]?[0-9])"
)
_MISPLACED_COLON = re.compile(r"^Q: ?([0-9]{1,4}):? (?=[-+]?[0-9]{1,5}(?::|$))", re.MULTILINE)
_SPACED = re.compile(r"^([^\W\d]{1,12}[0-9]{1,4}):? ([-+]?[0-9]{1,3}) (?=[^\W\da-z])", re.MULTILINE)
_ABOUT = re.compile(
    rf"(?:^|(?<=\. ))(?:(?:my )?{v.SCORE} (?:to|for)|for|on) (?={NUMBERED_ID})", re.I | re.MULTILINE
)
_RULE = re.compile(r"[-|:+= ]*+")
_WORDS = r"(?:[^\s\d:=|()]{1,20}+ ?){0,3}+"
_COUNTED = re.compile(rf"[\W_]*+({_WORDS})([0-9]{{1,4}}+)((?:\.? ?{_WORDS})?)(?:\)?:|[.)] |[-–—] )")
_NO_ITEM = re.compile(
    rf"{v.START}(?:{v.EXAMPLE}|{v.OTHERS}|{v.COUNTS}|{v.NO_ITEM}){v.END}", re.IGNORECASE
)
_ECHO_ENDS = re.compile(r"[:|=→\t]| [-–—] |(?<=[.?。？])")
_MAX_ECHO = 400


def with_colons(text: str, battery: Battery) -> str:
    """One line such as "Q1 4 Fun." may count something, but all of them are a layout."""
    marked, count = _SPACED.subn(r"\1: \2: ", text)
    return marked if count == len(battery.ids) > 1 else text


def with_ids(text: str, battery: Battery) -> str:
    """A reply that lacks a line for some id, with every line that can be given one."""
    text = _ABOUT.sub("\n", _MISPLACED_COLON.sub(r"Q\1: ", text))
    lines = _INLINE.sub("\n", text).split("\n")
    if len(battery.ids) > 1:
        for rewrite in (_from_columns, _from_counts, _from_texts):
            lines = rewrite(lines, battery)
    return "\n".join(lines)


def _from_columns(lines: list[str], battery: Battery) -> list[str]:
    """A table with a column for each item."""
    for at, line in enumerate(lines[:20]):
        mark = next((mark for mark in "|\t;," if mark in line), "|")
        heads = _cells(line, mark)
        items = [battery.find(head) for head in heads]
        if None in items[1:] or len(set(items) - {None}) < 2 or heads[-1].strip().isdigit():
            continue
        end = next((n for n in range(at + 1, len(lines)) if mark not in lines[n]), len(lines))
        body = (row for row in lines[at + 1 : end] if not _RULE.fullmatch(row))
        rows = [_cells(row, mark) for row in body]
        if rows and all(len(row) == len(heads) for row in rows):
            columns = zip(items, zip(heads, *rows, strict=True), strict=True)
            own = [": ".join(map(str.strip, cells)) for item, cells in columns if item is not None]
            return [*lines[:at], *own, "", *lines[end:]]
    return lines


def _cells(row: str, mark: str) -> list[str]:
    return row.strip(" ").removeprefix("|").removesuffix("|").split(mark)


def _from_counts(lines: list[str], battery: Battery) -> list[str]:
    """Words that count off all the items, as "Kysymys 1" does, mean "item" in some language."""
    runs: dict[tuple[str, str], list[tuple[int, re.Match[str]]]] = defaultdict(list)
    for at, line in enumerate(lines):
        if head := _COUNTED.match(line):
            runs[head[1].strip(), head[3].strip()].append((at, head))
    for words, run in runs.items():
        said = " ".join(words)
        if (
            [battery.find(head[2]) for _, head in run] == list(range(len(battery.ids)))
            and any(map(str.isalpha, said))
            and not (_NO_ITEM.search(said) or any(battery.names_item(line) for line in lines))
        ):
            own = {at: f"Q{head[2]}: {lines[at][head.end() :]}" for at, head in run}
            return [own.get(at, line) for at, line in enumerate(lines)]
    return lines


def _from_texts(lines: list[str], battery: Battery) -> list[str]:
    """Lines that open with an item's own text, where no line has an id."""
    if any(battery.names_item(line[:20]) for line in lines):
        return lines
    items = (None if line.lstrip()[:1].isdigit() else echoed(line, battery) for line in lines)
    return [
        line if item is None else f"{battery.ids[item]}: {line.lstrip(' -•#>|')}"
        for line, item in zip(lines, items, strict=True)
    ]


def echoed(line: str, battery: Battery) -> int | None:
    """The item whose whole text opens a line. Of two, the one with the longer text."""
    line = line[:_MAX_ECHO].partition("\n")[0]
    ends = [end.start() for end in _ECHO_ENDS.finditer(line)][:6]
    found = (battery.with_text(line[:end]) for end in (len(line), *reversed(ends)))
    return next((item for item in found if item is not None), None)
