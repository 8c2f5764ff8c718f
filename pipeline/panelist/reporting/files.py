"""Where a report goes: NAME.html, and its figures and tables in NAME-files."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from panelist.dataset.layout import SUMS
from panelist.errors import InputError, rewording
from panelist.files.atomic import replacing
from panelist.files.spreadsheet import write_csv
from panelist.reporting.rendering import RenderedSection

WARNINGS = "warnings.csv"
_MARK = b'<meta name="generator" content="Panelist'
_LINKED = re.compile(rb'<a data-file="([a-z0-9_-]+\.(?:svg|pdf|csv))"')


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


def save(page: Path, html: str, rendered_sections: Sequence[RenderedSection]) -> tuple[Path, ...]:
    """Write it all. The files of the page that this one replaces go, so that none is stale."""
    folder, written = files_folder(page), []
    earlier = _LINKED.findall(page.read_bytes()) if page.exists() else []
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
    for name, frame in tables.items():
        written.append(folder / name)
        write_csv(frame, written[-1])
    for figure in (figure for one in rendered_sections for figure in one.figures):
        for form, content in (("svg", figure.svg), ("pdf", figure.pdf)):
            written.append(folder / f"{figure.stem}.{form}")
            with replacing(written[-1]) as file:
                file.write(content)
    for stale in {folder / name.decode() for name in earlier} - set(written):
        stale.unlink(missing_ok=True)
    with replacing(page) as file:
        file.write(html.encode(errors="replace"))
    return tuple(written)
