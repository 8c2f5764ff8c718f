"""References in APA style as BibTeX entries."""

import re
from collections import Counter
from collections.abc import Iterable
from unicodedata import normalize

from panelist.reporting.paper.latex import escaped

_REFERENCE = re.compile(
    r"(?P<author>.+?) \((?P<year>\d{4})[a-z]?\)\. "
    r"(?P<title>.+?)(?<!vs)(?:\.|(?<=[?!])) (?P<rest>.+)"
)
_ARTICLE = re.compile(
    r"(?P<journal>.+?), (?P<volume>\d+)(?:\((?P<number>[^)]+)\))?(?:, (?P<pages>\w+(?:[-–]\w+)?))?"
)
_DOI = re.compile(r" ?(?:https://doi\.org/|doi:)(10\.[^\s{}\\%]+)$")
_PERSON = re.compile(r"(?:^|, (?:& )?)([^,&]+, (?:[- ]?\w\.)+)")


def bibtex(references: Iterable[str]) -> str:
    """An entry for each. One that is not in APA style is kept whole, as a note."""
    taken: Counter[str] = Counter()
    entries = []
    for reference in references:
        kind, fields = _parsed(" ".join(reference.split()))
        surname = fields.get("author", "source").split(",")[0]
        key = re.sub("[^a-z]", "", normalize("NFKD", surname).lower()) + fields.get("year", "")
        taken[key] += 1
        key += f"-{taken[key]}" * (taken[key] > 1)
        lines = "".join(f"  {name} = {{{_field(name, text)}}},\n" for name, text in fields.items())
        entries.append(f"@{kind}{{{key},\n{lines}}}\n")
    return "\n".join(entries)


def _parsed(reference: str) -> tuple[str, dict[str, str]]:
    if not (parts := _REFERENCE.fullmatch(reference)):
        return "misc", {"note": reference}
    fields = parts.groupdict()
    people = _PERSON.findall(fields["author"])
    if _PERSON.sub("", fields["author"]):
        return "misc", {"note": reference, "year": fields["year"]}
    fields["author"], rest = " and ".join(people), fields.pop("rest")
    if doi := _DOI.search(rest):
        fields["doi"], rest = doi[1], rest[: doi.start()]
    rest = rest.removesuffix(".")
    if article := _ARTICLE.fullmatch(rest):
        return "article", fields | {name: v for name, v in article.groupdict().items() if v}
    if doi:
        return "article", fields | {"journal": rest}
    if re.search(r"[\d/]", rest):
        return "misc", fields | {"howpublished": rest}
    return "book", fields | {"publisher": rest}


def _field(name: str, text: str) -> str:
    if name == "doi":
        return text
    text = escaped(text)
    if name == "title":
        return f"{{{text}}}"  # so that a style keeps its capitals
    return re.sub("[-–]", "--", text) if name == "pages" else text
