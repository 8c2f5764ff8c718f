"""A section made ready for the page: figures rendered, tables named, warnings merged."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import polars as pl

from panelist.analysis.result import Results
from panelist.reporting.figures.drawing import svg_and_pdf
from panelist.reporting.phrases import title
from panelist.reporting.section import Section


@dataclass(frozen=True)
class RenderedFigure:
    stem: str
    svg: bytes
    pdf: bytes
    inches: tuple[float, float]
    caption: str
    folded: bool


@dataclass(frozen=True)
class RenderedTable:
    stem: str
    title: str
    frame: pl.DataFrame
    folded: bool


@dataclass(frozen=True)
class RenderedSection:
    """`warnings` pairs each distinct warning with the results that it is about."""

    key: str
    title: str
    section: Section
    absent: str = ""
    figures: tuple[RenderedFigure, ...] = ()
    tables: tuple[RenderedTable, ...] = ()
    warnings: tuple[tuple[str, list[str]], ...] = ()


def rendered(key: str, heading: str, section: Section) -> RenderedSection:
    taken: Counter[str] = Counter()

    def stem(name: str) -> str:
        words = re.findall(r"[a-z0-9]+", f"{key} {name}".lower())
        base = "-".join(dict.fromkeys(words))[:80]
        taken[base] += 1
        return base if taken[base] == 1 else f"{base}_{taken[base]}"

    figures = []
    for plot in section.plots:
        svg, pdf = svg_and_pdf(plot.figure)
        inches = plot.figure.get_size_inches().tolist()
        figures.append(
            RenderedFigure(stem(plot.name), svg, pdf, (*inches,), plot.caption, plot.folded)
        )
    taken.clear()
    tables = [
        RenderedTable(stem(name), name, frame, not name.startswith(section.shown))
        for name, frame in (section.tables | Results(section.results).tables()).items()
    ]
    warnings: dict[str, list[str]] = {warning: [] for warning in section.warnings}
    for result in section.results:
        for warning in dict.fromkeys(result.warnings):
            warnings.setdefault(warning, []).append(title(result))
    return RenderedSection(
        key,
        heading,
        replace(section, plots=()),
        figures=tuple(figures),
        tables=tuple(tables),
        warnings=tuple(sorted(warnings.items(), key=lambda pair: -len(pair[1]) or -1e9)),
    )
