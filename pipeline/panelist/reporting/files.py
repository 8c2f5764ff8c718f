"""Where a report goes: NAME.html, and its figures and tables in NAME-files."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from panelist.dataset.layout import SUMS
from panelist.errors import InputError, rewording
from panelist.files.atomic import replacing
from panelist.files.spreadsheet import csv_text
from panelist.reporting.paper.bibtex import bibtex
from panelist.reporting.rendering import RenderedSection

WARNINGS, BIBLIOGRAPHY = "warnings.csv", "references.bib"
_MARK = b'<meta name="generator" content="Panelist'
_LINKED = re.compile(rb'<a data-file="([a-z0-9_-]+\.(?:svg|pdf|csv|bib|docx|tex|md))"')


def page_path(out: str | Path | None, name: str, dataset: Path | None) -> Path:
    """`out`, or a place in the dataset. A release keeps to its checksums, and so gets no page."""
    if out is not None:
        path = Path(out).expanduser()
        path = path if path.suffix.lower() in (".html", ".htm") else path / "report.html"
    elif dataset and not (dataset / SUMS).exists():
        path = dataset / "report.html"
    else:
        path = Path(re.sub(r"[^\w.-]+", "-", name).strip(".-")[:100] + "-report.html")
    if path.parent.is_file():
        raise InputError(
            f"{path.parent} is a file.",
            "Give `out=` a folder, or a name ending in .html.",
            place=path.parent,
        )
    if path.exists() and (path.is_dir() or _MARK not in path.read_bytes()[:1000]):
        raise InputError(
            f"{path} is there already and is not a report.", "Name another with `out=`.", place=path
        )
    if (folder := files_folder(path)).is_symlink() or folder.is_file():
        raise InputError(
            f"{folder} is needed for figures, and is no plain folder.", "Use `out=`.", place=folder
        )
    return path.absolute()


def files_folder(page: Path) -> Path:
    return page.with_name(f"{page.stem}-files")


def contents(
    rendered_sections: Sequence[RenderedSection], references: Sequence[str], for_paper: bool
) -> dict[str, bytes]:
    """The files that go with the page, by name."""
    tables = {f"{table.stem}.csv": table.frame for one in rendered_sections for table in one.tables}
    tables[WARNINGS] = pl.DataFrame(
        [
            (one.title, subject, rewording.get()(warning))
            for one in rendered_sections
            for warning, subjects in one.warnings
            for subject in subjects or [""]
        ],
        dict.fromkeys(("section", "about", "warning"), pl.String),
        orient="row",
    )
    files = {name: csv_text(frame).encode("utf-8-sig") for name, frame in tables.items()}
    for figure in (figure for one in rendered_sections for figure in one.figures):
        files |= {f"{figure.stem}.svg": figure.svg, f"{figure.stem}.pdf": figure.pdf}
    if references:
        files[BIBLIOGRAPHY] = bibtex(references).encode(errors="replace")
    if for_paper:
        from panelist.reporting.paper.tables import paper_tables  # python-docx is slow to load

        files |= paper_tables(
            (
                t.title if t.title == one.title else f"{one.title}: {t.title}",
                t.frame.rename(dict(one.section.codes), strict=False),
            )
            for one in rendered_sections
            for t in one.tables
        )
    return files


def save(page: Path, html: str, files: Mapping[str, bytes]) -> tuple[Path, ...]:
    """Write it all. The files of the page that this one replaces go, so that none is stale."""
    folder = files_folder(page)
    earlier = _LINKED.findall(page.read_bytes()) if page.exists() else []
    for name, content in files.items():
        with replacing(folder / name) as file:
            file.write(content)
    for stale in {name.decode() for name in earlier} - set(files):
        (folder / stale).unlink(missing_ok=True)
    with replacing(page) as file:
        file.write(html.encode(errors="replace"))
    return tuple(folder / name for name in files)
