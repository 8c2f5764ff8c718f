"""Sections into one page. Everything is escaped, and the page's policy forbids any request."""

import json
import math
import re
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup, escape

from panelist import __version__
from panelist.dataset.schema import NO_ANSWER, WAVE
from panelist.errors import rewording
from panelist.reporting.files import WARNINGS, files_folder
from panelist.reporting.phrases import clipped, joined, named, quantity
from panelist.reporting.references import cited
from panelist.reporting.rendering import RenderedSection, RenderedTable
from panelist.reporting.request import ReportRequest
from panelist.reporting.sections import SECTIONS

MAX_BYTES = 9_500_000
_MANY_ABSENT = 4
_TABLE_CELLS, _TABLE_COLUMNS = 4_000, 40


def page(request: ReportRequest, rendered_sections: Sequence[RenderedSection], path: Path) -> str:
    """The page. One that would be too large to send shows less of what the files hold."""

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
        "grid": _grid,
        "width": "{:.1%}".format,
    }
    manifest, script = request.dataset.manifest, asset("page.js")
    # The page opens with the verdict, but a methods paragraph opens with who was asked.
    ordered = sorted(rendered_sections, key=lambda one: one.key != "design")
    methods = [one.section.methods for one in ordered if one.section.methods]
    methods.append(f"All analyses were run in Panelist {__version__}, with seed {request.seed}.")
    citations = [instrument.citation for instrument in request.instruments if instrument.citation]
    present = {one.key for one in rendered_sections}
    render = partial(
        environment.from_string(asset("page.html")).render,
        name=manifest.name,
        description=(manifest.study or {}).get("description", ""),
        version=__version__,
        counts=_counts(request),
        rendered_sections=_absent_together(rendered_sections),
        not_run={key: entry.title for key, entry in SECTIONS.items() if key not in present},
        methods=methods,
        references=sorted({*cited(" ".join(methods)), *citations}, key=str.casefold),
        folder=files_folder(path).name,
        warnings_file=WARNINGS,
        style=Markup(asset("page.css")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    whole = render(compact=False)
    return whole if len(whole.encode(errors="replace")) <= MAX_BYTES else render(compact=True)


def _absent_together(sections: Sequence[RenderedSection]) -> list[RenderedSection]:
    """Many sections that are absent for one reason give it once."""
    reasons = Counter(one.absent for one in sections if one.absent)
    found = [one for one in sections if reasons[one.absent] < _MANY_ABSENT]
    for reason in (reason for reason, count in reasons.items() if count >= _MANY_ABSENT):
        first, *rest = (one for one in sections if one.absent == reason)
        others = f"{reason} The same holds for: {', '.join(one.title for one in rest)}."
        found.append(replace(first, absent=others))
    return found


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


def _grid(table: RenderedTable, compact: bool) -> dict[str, Any]:
    """As much of a table as the page shows."""
    frame = table.frame[:, :_TABLE_COLUMNS]
    frame = frame.head((_TABLE_CELLS // 10 if compact else _TABLE_CELLS) // max(frame.width, 1))
    columns = [[_cell(value, name) for value in frame[name].to_list()] for name in frame.columns]
    return {
        "header": [clipped(name, 80).replace("_", " ") for name in frame.columns],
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
        if {"p", "pvalue"} & set(column.split("_")) and 0 <= value < 0.001:
            return "< .001"
        return f"{value:.2g}" if 0 < abs(value) < 0.0005 else f"{value:.3f}"
    return clipped(value, 400)
