"""Sections into one page. Everything is escaped, and the page's policy forbids any request."""

import json
import math
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import partial
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup, escape

from panelist import __version__
from panelist.dataset.schema import NO_ANSWER, WAVE
from panelist.errors import quantity, rewording
from panelist.reporting.files import BIBLIOGRAPHY, WARNINGS, contents, files_folder
from panelist.reporting.paper.references import cited
from panelist.reporting.phrases import clipped, is_p, joined, named
from panelist.reporting.reading.opening import Opening
from panelist.reporting.reading.terms import Glossary, column_terms
from panelist.reporting.reading.wording import ItemWording
from panelist.reporting.rendering import RenderedSection, RenderedTable
from panelist.reporting.request import ReportRequest
from panelist.reporting.sections import SECTIONS

MAX_BYTES = 9_500_000
_TABLE_CELLS, _TABLE_COLUMNS = 4_000, 40
# Text is escaped, so only the template can write this. The script gives an SVG its image's data.
_LINK = re.compile(r'<a data-file="([\w-]+\.(?!svg)\w+)" href="[^"]*"')


def page(
    request: ReportRequest,
    top: Opening,
    rendered_sections: Sequence[RenderedSection],
    path: Path,
    paper: bool,
) -> tuple[str, dict[str, bytes]]:
    """The page and its files. One that would be too large to send holds less of what they do."""

    def asset(name: str) -> str:
        return (files("panelist.reporting") / "assets" / name).read_text(encoding="utf-8")

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "base64": lambda content: b64encode(content).decode(),
        "commands": _commands,
        "quantity": quantity,
        "joined": joined,
        "named": named,
        "inert_json": _inert_json,
        "grid": partial(_grid, wording=(wording := ItemWording(request.instruments))),
        "column_terms": column_terms,
        "written_out": _written_out,
        "width": "{:.1%}".format,
    }
    manifest, script = request.dataset.manifest, asset("page.js")
    # The page opens with the verdict, but a methods paragraph opens with who was asked.
    ordered = sorted(rendered_sections, key=lambda one: one.key != "design")
    methods = [one.section.methods for one in ordered if one.section.methods]
    methods.append(f"All analyses were run in Panelist {__version__}, with seed {request.seed}.")
    citations = [instrument.citation for instrument in request.instruments if instrument.citation]
    references = sorted({*cited(" ".join(methods)), *citations}, key=str.casefold)
    beside = contents(rendered_sections, references, paper)
    present = {one.key for one in rendered_sections}
    shown = [one for one in rendered_sections if not one.absent]
    render = partial(
        environment.from_string(asset("page.html")).render,
        name=manifest.name,
        description=(manifest.study or {}).get("description", ""),
        version=__version__,
        counts=_counts(request),
        rendered_sections=shown,
        opening=top,
        aids=_aids(top, shown, wording),
        wording=wording,
        absent=_by_reason(rendered_sections),
        bibliography=BIBLIOGRAPHY,
        paper=paper,
        not_run={key: entry.title for key, entry in SECTIONS.items() if key not in present},
        methods=methods,
        references=references,
        folder=files_folder(path).name,
        warnings_file=WARNINGS,
        style=Markup(asset("page.css")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    whole = render(compact=False)
    if _size(whole) > MAX_BYTES:
        whole = render(compact=True)
    return _with_downloads(whole, beside), beside


def _size(html: str) -> int:
    return len(html.encode(errors="replace"))


def _with_downloads(html: str, beside: Mapping[str, bytes]) -> str:
    """The page with each file inside its link while there is room: a paper's, then the smallest."""
    room, held = MAX_BYTES - _size(html), {}
    for name in sorted(_LINK.findall(html), key=lambda n: (n[:7] != "tables.", len(beside[n]))):
        address = f"data:application/octet-stream;base64,{b64encode(beside[name]).decode()}"
        link = f'<a data-file="{name}" download="{name}" href="{address}"'
        if len(link) <= room:
            held[name], room = link, room - len(link)
    return _LINK.sub(lambda link: held.get(link[1], link[0]), html)


def _by_reason(sections: Sequence[RenderedSection]) -> dict[str, list[RenderedSection]]:
    """The sections that are absent, under each reason."""
    absent: dict[str, list[RenderedSection]] = {}
    for one in (one for one in sections if one.absent):
        absent.setdefault(one.absent, []).append(one)
    return absent


def _aids(
    top: Opening, sections: Sequence[RenderedSection], wording: ItemWording
) -> dict[str, dict[str, Any]]:
    """For each part of the page, in order: its new and earlier terms, and the items it names."""
    parts = [one.section for one in sections]
    verdicts = [line for part in parts for verdict in part.verdict for line in verdict]
    captions = [top.figure.caption] if top.figure else []
    texts = {
        "opening": [*top.asked, *verdicts, *top.outcomes, *top.trust, *captions],
    }
    said = (line for part in parts for line in (*part.findings, *part.cautions))
    texts["findings"] = [line for line in said if line not in texts["opening"]]
    for one, part in zip(sections, parts, strict=True):
        texts[one.key] = [part.intro, *part.findings, *part.notes]
        texts[one.key] += [figure.caption for figure in one.figures]
        texts[one.key] += [warning for warning, _ in one.warnings]
    listing = {one.key for one in sections if one.section.names_items and one.figures}
    glossary, aids = Glossary(), {}
    for key, lines in texts.items():
        new, earlier = glossary.terms(text := " ".join(lines))
        items = [] if key in listing else wording.mentioned(text)
        aids[key] = {"new": new, "earlier": earlier, "named": items}
    return aids


def _written_out(text: str, codes: Mapping[str, str]) -> str:
    return re.sub(r"\w+", lambda word: codes.get(word[0], word[0]), text) if codes else text


def _counts(request: ReportRequest) -> list[tuple[str, str]]:
    state = request.status
    counts = {"respondent": state.respondents, "answer": state.answers}
    if state.answers:
        answers = request.dataset.sql(
            f"SELECT count(*) FROM answers WHERE status IN ('ok', '{NO_ANSWER}') AND "
            f"list_contains(?, instrument) AND ({request.where or 'true'}\n)",
            [[instrument.name for instrument in request.instruments]],
        ).item()
        counts = {
            "respondent": request.count("respondent_id"),
            "answer": answers,
            "item": sum(len(instrument.answered) for instrument in request.instruments),
        }
        if request.simulated:
            counts |= {"persona": request.count("persona_id"), "model": request.count("model")}
        has_waves = bool(request.dataset.manifest.waves) and WAVE in request.factors
        if factors := [name for name in request.factors if not (has_waves and name == WAVE)]:
            counts["condition"] = request.count(*factors)
        if has_waves:
            counts["wave"] = request.count(WAVE)
    return [(f"{count:,}", noun + "s" * (count != 1)) for noun, count in counts.items()]


def _commands(message: str) -> Markup:
    """A message with what stands between backticks set as code, in the caller's terms."""
    worded = re.sub("`[^`]+`", lambda code: f"`{rewording.get()(code[0]).strip('`')}`", message)
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(worded))))


def _inert_json(value: Any) -> Markup:
    """JSON without a `<`, so that no text in it can end its element."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return Markup(text.replace("<", "\\u003c"))


def _grid(
    table: RenderedTable, compact: bool, codes: Mapping[str, str], wording: ItemWording
) -> dict[str, Any]:
    """As much of a table as the page shows."""
    frame = table.frame[:, :_TABLE_COLUMNS]
    frame = frame.head((_TABLE_CELLS // 10 if compact else _TABLE_CELLS) // max(frame.width, 1))
    columns = [
        zip([_cell(v, name) for v in values], wording.beside(frame, name), strict=True)
        for name, values in frame.to_dict(as_series=False).items()
    ]
    return {
        "header": [clipped(codes.get(name, name), 80).replace("_", " ") for name in frame.columns],
        "numeric": [dtype.is_numeric() for dtype in frame.dtypes],
        "rows": list(zip(*columns, strict=True)),
        "cut": frame.shape != table.frame.shape,
    }


def _cell(value: Any, column: str) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "" if column == "rating" else "–"  # There a dash would read as a failing mark.
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if is_p(column) and 0 <= value < 0.001:
            return "< .001"
        return f"{value:.2g}" if 0 < abs(value) < 0.0005 else f"{value:.3f}"
    return clipped(value, 400)
