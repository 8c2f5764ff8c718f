"""A report's tables in APA style, for Word, LaTeX and Markdown."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import polars as pl
from docx import Document
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Pt
from tabulate import LATEX_ESCAPE_RULES, tabulate

from panelist.reporting.phrases import clipped, is_p

MOST_ROWS = 200
_COLUMNS, _LATEX_ROWS = 9, 36
# APA drops the zero before the point where a statistic cannot pass 1.
_BOUNDED = {"r", "alpha", "omega", "cfi", "tli", "htmt", "purity", "share", "epsilon"}
_ACRONYMS = {"cfi", "tli", "rmsea", "srmr", "aic", "bic", "htmt", "tefi", "sd", "se", "ci"}
_THREE_PLACES = {"cfi", "tli", "rmsea", "srmr"}
_SYMBOLS = {"n", "p", "r", "d", "t", "z", "a", "b", "df", "F", "H", "SD", "SE"}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_RULE = '<w:{} w:val="single" w:sz="6" w:color="000000"/>'


class PaperTable(NamedTuple):
    title: str
    header: list[str]
    is_numeric: list[bool]
    rows: list[tuple[str, ...]]
    note: str


def paper_tables(frames: Iterable[tuple[str, pl.DataFrame]]) -> dict[str, bytes]:
    """The three files, by name. They leave out a table of over `MOST_ROWS` rows, and say so."""
    tables, long = list[PaperTable](), list[str]()
    for title, frame in frames:
        if frame.height > MOST_ROWS:
            long.append(_plain(title))
        elif frame.height:
            tables += _parts(_plain(title), frame)
    left = f"Too long for a paper, and so in the CSV files only: {'; '.join(long)}." * bool(long)
    return {
        "tables.docx": _word(tables, left),
        "tables.tex": _latex(tables, left).encode(),
        "tables.md": _markdown(tables, left).encode(),
    }


def _parts(title: str, frame: pl.DataFrame) -> Iterator[PaperTable]:
    """The table without its empty columns, in parts that fit a page and repeat the rows' names."""
    columns = [column for column in frame if column.count()]
    # What holds for every row is said once, in the note.
    alike = [c for c in columns if c.dtype == pl.String and len(c) > 1 and c.n_unique() == 1]
    alike = alike if any(column.dtype.is_float() for column in columns) else []
    note = " ".join(f"{_heading(c.name)}: {_plain(c[0]).rstrip('.')}." for c in alike)
    columns = [c for c in columns if not any(c is other for other in alike)]
    names = next((k for k, c in enumerate(columns) if c.dtype.is_float() or c.name == "n"), 1)
    # Where the title ends in "p", the columns are what each p value is of.
    of_p = title.endswith(" p")
    cells = {c.name: [_cell(v, "p" if of_p else c.name) for v in c.to_list()] for c in columns}
    if {"low", "high"} <= cells.keys():
        ends = zip(cells["low"], cells.pop("high"), strict=True)
        cells["low"] = [low if low == high == "—" else f"[{low}, {high}]" for low, high in ends]
        columns = [column for column in columns if column.name in cells]
    headings = {name: _heading(name) for name in cells}
    headings |= {"low": "Interval"} if "high" in frame and "high" not in cells else {}
    stub, rest = columns[:names], columns[names:]
    count = max(1, math.ceil(len(rest) / max(3, _COLUMNS - len(stub))))
    width = math.ceil(len(rest) / count)
    for part in range(count if columns else 0):
        own = [*stub, *rest[part * width : (part + 1) * width]]
        yield PaperTable(
            title + f" (part {part + 1} of {count})" * (count > 1),
            [headings[column.name] for column in own],
            [column.dtype.is_numeric() for column in own],
            list(zip(*(cells[column.name] for column in own), strict=True)),
            note,
        )


def _plain(value: object) -> str:
    return _CONTROLS.sub(" ", clipped(value, 400))


def _heading(name: str) -> str:
    words = [word.upper() if word in _ACRONYMS else word for word in re.split("[_ .]", name)]
    first = words[0] if words[0] in _SYMBOLS else words[0][:1].upper() + words[0][1:]
    return _plain(" ".join([first, *words[1:]]))


def _cell(value: Any, column: str) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "—"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return _plain(value)
    words = set(re.split("[_ .]", column.lower()))
    if is_p(column) and 0 <= value <= 1:
        return "< .001" if value < 0.001 else f"{value:.3f}".removeprefix("0")
    text = f"{value:z.{3 if words & _THREE_PLACES else 2}f}"
    return re.sub(r"^(-?)0\.", r"\1.", text) if words & _BOUNDED else text


def _laid_out(table: PaperTable, rows: Sequence[Sequence[str]], form: str) -> str:
    sides = ["right" if is_numeric else "left" for is_numeric in table.is_numeric]
    return tabulate(rows, table.header, form, disable_numparse=True, colalign=sides)


def _markdown(tables: Sequence[PaperTable], left: str) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]|~$&]|<(?! ))", r"\\\1", text)

    blocks = []
    for number, table in enumerate(tables, 1):
        header = [f"*{name}*" if name in _SYMBOLS else escaped(name) for name in table.header]
        rows = [[*map(escaped, row)] for row in table.rows]
        blocks += [f"**Table {number}**", f"*{escaped(table.title)}*"]
        blocks += [_laid_out(table._replace(header=header), rows, "pipe")]
        blocks += [f"*Note.* {escaped(table.note)}"] * bool(table.note)
    return "\n\n".join(filter(None, [*blocks, escaped(left)])) + "\n"


def _latex(tables: Sequence[PaperTable], left: str) -> str:
    rules = str.maketrans(LATEX_ESCAPE_RULES)
    blocks = [r"% These need \usepackage{booktabs}."]
    for table in tables:
        for start in range(0, len(table.rows), _LATEX_ROWS):
            body = _laid_out(table, table.rows[start : start + _LATEX_ROWS], "latex_booktabs")
            lines = [
                r"\begin{table}",
                rf"\caption{{{table.title.translate(rules)}{', continued' * (start > 0)}}}",
                # LaTeX would read a row's first [ or * as part of the line break before it.
                re.sub(r"(?m)^( +)([\[*])", r"\1{}\2", body).replace("|", r"\textbar{}"),
                rf"\par\textit{{Note.}} {table.note.translate(rules)}" * bool(table.note),
                r"\end{table}",
            ]
            blocks.append("\n".join(filter(None, lines)))
    return "\n\n".join(blocks + [f"% {left}"] * bool(left)) + "\n"


def _word(tables: Sequence[PaperTable], left: str) -> bytes:
    document = Document()
    document.core_properties.author = document.core_properties.comments = ""
    page, normal = document.sections[0], document.styles["Normal"]
    page.left_margin = page.right_margin = Inches(1)
    normal.font.name, normal.font.size = "Times New Roman", Pt(10)
    normal.paragraph_format.space_before = normal.paragraph_format.space_after = Pt(2)
    for number, table in enumerate(tables, 1):
        label, title = document.add_paragraph(), document.add_paragraph()
        label.add_run(f"Table {number}").bold = True
        title.add_run(table.title).italic = True
        label.paragraph_format.space_before = Pt(24)
        label.paragraph_format.keep_with_next = title.paragraph_format.keep_with_next = True
        grid = document.add_table(len(table.rows) + 1, len(table.header))
        for index, (row, texts) in enumerate(
            zip(grid.rows, [table.header, *table.rows], strict=True)
        ):
            # APA rules a table above and below its header and at its foot, and nowhere else.
            sides = ("top", "bottom") if not index else ("bottom",) * (index == len(table.rows))
            for cell, text, is_numeric in zip(row.cells, texts, table.is_numeric, strict=True):
                paragraph = cell.paragraphs[0]
                run = paragraph.add_run(text)
                if not index and text in _SYMBOLS:
                    run.italic = True
                if is_numeric:
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
                if rules := "".join(map(_RULE.format, sides)):
                    borders = parse_xml(f"<w:tcBorders {nsdecls('w')}>{rules}</w:tcBorders>")
                    cell._tc.get_or_add_tcPr().append(borders)
        grid.rows[0]._tr.get_or_add_trPr().append(parse_xml(f"<w:tblHeader {nsdecls('w')}/>"))
        if table.note:
            note = document.add_paragraph()
            note.add_run("Note. ").italic = True
            note.add_run(table.note)
    document.add_paragraph(left)
    document.save(buffer := BytesIO())
    return buffer.getvalue()
