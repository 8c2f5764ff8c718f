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
from tabulate import tabulate

from panelist.reporting.paper import latex
from panelist.reporting.phrases import clipped, is_p

MOST_ROWS = 200
_COLUMNS = 9
# In characters of small type.
_LINE, _LONGEST_WORD, _GAP = 96, 20, 3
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
    is_symbol = words[0] in _SYMBOLS or (len(words[0]) == 1 and not words[0].isascii())
    first = words[0] if is_symbol else words[0][:1].upper() + words[0][1:]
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


def _markdown(tables: Sequence[PaperTable], left: str) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]|~$&]|<(?! ))", r"\\\1", text)

    blocks = []
    for number, table in enumerate(tables, 1):
        header = [f"*{name}*" if name in _SYMBOLS else escaped(name) for name in table.header]
        rows = [[*map(escaped, row)] for row in table.rows]
        blocks += [f"**Table {number}**", f"*{escaped(table.title)}*"]
        sides = ["right" if is_numeric else "left" for is_numeric in table.is_numeric]
        blocks += [tabulate(rows, header, "pipe", disable_numparse=True, colalign=sides)]
        blocks += [f"*Note.* {escaped(table.note)}"] * bool(table.note)
    return "\n\n".join(filter(None, [*blocks, escaped(left)])) + "\n"


def _latex(tables: Sequence[PaperTable], left: str) -> str:
    return latex.document("\n\n".join([*map(_longtable, tables), latex.escaped(left)]))


def _longtable(table: PaperTable) -> str:
    """It runs over pages under its header, and its text wraps within the page's width."""

    def line(cells: Iterable[str]) -> str:
        # LaTeX would read a row's first [ or * as part of the line break before it.
        return re.sub(r"^(?=[\[*])", "{}", " & ".join(cells)) + r" \\"

    def cell(text: str) -> str:
        text = latex.escaped(re.sub(r"(?:^|(?<=[\[ ]))-(?=\.?\d)", "−", text))
        return text.replace(r"\_", r"\_\allowbreak{}")

    sides = ["raggedleft" if is_numeric else "raggedright" for is_numeric in table.is_numeric]
    columns = "".join(
        rf"  >{{\{side}\arraybackslash}}p{{\dimexpr{width:.3f}\linewidth-2\tabcolsep}}" + "\n"
        for side, width in zip(sides, _widths(table), strict=True)
    )
    header = line(
        rf"\textit{{{name}}}" if name in _SYMBOLS else cell(name) for name in table.header
    )
    lines = [
        r"{\footnotesize\setlength{\tabcolsep}{3pt}\setlength{\LTcapwidth}{\linewidth}",
        f"\\begin{{longtable}}{{\n{columns}}}",
        rf"\caption{{{latex.escaped(table.title)}}} \\",
        *(rf"\toprule {header} \midrule \{end}" for end in ("endfirsthead", "endhead")),
        r"\bottomrule \endfoot",
        *(line(map(cell, row)) for row in table.rows),
        r"\end{longtable}",
        rf"\vspace{{-\LTpost}}\noindent\textit{{Note.}} {latex.escaped(table.note)}\par\bigskip"
        * bool(table.note),
        "}",
    ]
    return "\n".join(filter(None, lines))


def _widths(table: PaperTable) -> list[float]:
    """Each column's share of the line. Its longest word comes first, and then its longest cell."""
    least, most = [], []
    for name, *cells in zip(table.header, *table.rows, strict=True):
        words = (word for text in cells for word in re.split(r"(?<![,<]) ", text))
        # A heading starts with a capital, which is wider.
        longest = max(*map(len, words), *(len(word) + 1 for word in name.split(" ")))
        least.append(min(longest, _LONGEST_WORD) + _GAP)
        most.append(max(least[-1], max(map(len, cells)) + _GAP))
    spare, wanted = max(_LINE - sum(least), 0), sum(most) - sum(least)
    given = min(spare / wanted, 1) if wanted else 0
    widths = [low + given * (high - low) for low, high in zip(least, most, strict=True)]
    return [math.floor(1000 * width / sum(widths)) / 1000 for width in widths]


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
        grid.autofit = False
        widths = [Inches(6.5 * share) for share in _widths(table)]
        for column, width in zip(grid.columns, widths, strict=True):
            column.width = width
        for index, (row, texts) in enumerate(
            zip(grid.rows, [table.header, *table.rows], strict=True)
        ):
            # APA rules a table above and below its header and at its foot, and nowhere else.
            sides = ("top", "bottom") if not index else ("bottom",) * (index == len(table.rows))
            for cell, text, is_numeric, width in zip(
                row.cells, texts, table.is_numeric, widths, strict=True
            ):
                cell.width = width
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
