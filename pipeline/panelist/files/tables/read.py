"""Tables as people save them: CSV, TSV, JSONL, Excel, SPSS, Stata and Parquet."""

import json
import pickle
import re
import subprocess
import sys
import zipfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

import polars as pl

from panelist.errors import InputError, listed
from panelist.files.tables import readstat
from panelist.files.tables.cells import NO_NUMBER, may_mark_thousands, names, records, tidy, typed
from panelist.files.tables.columns import find_column, require_column
from panelist.files.tables.header import TableBody, under_header
from panelist.files.text import cell_text, codec, read_text

MAX_BYTES = 500_000_000
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000
MAX_LINES = 10_000_000
MAX_TEXT = 5_000_000_000
MAX_DEPTH = 16


@runtime_checkable
class PandasFrame(Protocol):
    def itertuples(self) -> Any: ...


TableSource: TypeAlias = str | Path | pl.DataFrame | PandasFrame


@dataclass(frozen=True)
class Table:
    """A file's rows under its header. `rows[i]` is the row number that a person sees for row i.

    `questions` and `labels` hold, by column, the wording and the value labels that a survey's
    export carries, and `import_ids` Qualtrics' own names. `notes` say what was odd about the file.
    `text` has, by row number, the cells of a survey's columns that are not as they were typed.
    `ambiguous` are the columns read as decimals whose marks could all be those of thousands.
    """

    name: str
    frame: pl.DataFrame
    rows: pl.Series
    questions: dict[str, str] = field(default_factory=dict)
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    import_ids: dict[str, str] = field(default_factory=dict)
    text: dict[str, pl.Series] = field(default_factory=dict)
    ambiguous: frozenset[str] = frozenset()

    def as_typed(self, column: str) -> pl.Series:
        """A column in which 1,10 may be a list, and 1.50 or n/a somebody's words."""
        if column not in self.text:
            return self.frame[column]
        cells = self.text[column].gather(self.rows)
        blanked = self.frame[column].is_null() & ~cells.str.to_lowercase().is_in(NO_NUMBER)
        return cells.set(blanked.fill_null(False), None)

    def filter(self, kept: pl.Series, *notes: str) -> "Table":
        frame, rows = self.frame.filter(kept), self.rows.filter(kept)
        return replace(self, frame=frame, rows=rows, notes=self.notes + notes)

    def place(self, index: int) -> str:
        return f"{self.name}, row {self.rows[index]}"

    def find(self, *spellings: str) -> str | None:
        return find_column(self.frame.columns, *spellings)

    def require(self, *spellings: str) -> str:
        return require_column(self.frame.columns, self.name, *spellings)

    def texts(self, columns: Mapping[str, str]) -> Iterator[tuple[str, dict[str, str]]]:
        """Each row's place, and its cells as text, under the keys of `columns`."""
        for index, row in enumerate(self.frame.iter_rows(named=True)):
            yield self.place(index), {key: cell_text(row[name]) for key, name in columns.items()}


def as_table(
    source: TableSource,
    name: str = "the table",
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    answers: Collection[str] | None = None,
) -> Table:
    """A file, or a polars or pandas frame, as a table. Messages call a frame by `name`.

    `answers` says that the file holds a survey's answers, and which texts beside numbers are such.
    It may then have a second header row, and two columns of one name.
    """
    if isinstance(source, str | Path):
        return _read_file(Path(source).expanduser(), sheet, encoding, answers)
    frame = source if isinstance(source, pl.DataFrame) else _from_pandas(source)
    _check_size(name, *frame.shape)
    columns = dict(zip(names(frame.columns, name), map(tidy, frame), strict=True))
    return Table(name, pl.DataFrame(columns), pl.int_range(1, frame.height + 1, eager=True))


def _read_file(
    path: Path, sheet: str | None, encoding: str | None, answers: Collection[str] | None
) -> Table:
    """Read a table, by its file's ending. Any unknown ending is read as delimited text."""
    if not path.is_file():
        raise InputError(f"{path} is {'not a file' if path.exists() else 'not there'}.", place=path)
    _check_limit(path, path.stat().st_size / 10**6, MAX_BYTES // 10**6, "MB for a table")
    ending = path.suffix.lower()
    # Only a survey's reader has `encoding=` to advise.
    of_text = encoding or (None if answers is None else "utf-8")
    try:
        if ending in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            return _workbook(path, sheet, answers)
        if ending in (".jsonl", ".ndjson", ".json"):
            return _json(path, of_text)
        if ending in (".sav", ".zsav", ".dta"):
            return _labelled(path, encoding)
        return _parquet(path) if ending == ".parquet" else _delimited(path, of_text, answers)
    except InputError:
        raise
    # Each format's library has its own errors for a damaged file, and they share no root.
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path} cannot be read as a {ending or 'text'} file ({cause}).",
            "Check that its ending fits its content, or save it again.",
            place=path,
        ) from None


def _from_pandas(frame: Any) -> pl.DataFrame:
    if not hasattr(frame, "itertuples"):
        raise InputError(
            f"A {type(frame).__name__} is no table.", "Pass a path, or a polars or pandas frame."
        )
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    if not frame.columns.is_unique:
        raise InputError("The table has two columns of one name.", "Give each its own.")
    texts = {name: "string" for name, column in frame.items() if _is_text(column)}
    return pl.from_pandas(frame.astype(texts).rename(columns=str))


def _is_text(column: Any) -> bool:
    """Whether a pandas column is best taken as it prints: mixed values, periods, or bands."""
    if column.dtype == "object":
        return not all(isinstance(v, list | dict) or hasattr(v, "sort") for v in column.dropna())
    values = getattr(column.dtype, "categories", column)
    return values.dtype.name.startswith(("interval", "period"))


def _check_limit(path: Path, amount: float, limit: int, unit: str, fix: str = "") -> None:
    if amount > limit:
        raise InputError(f"{path} is over the limit of {limit:,} {unit}.", fix, place=path)


def _check_size(name: str | Path, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS or columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {rows:,} rows and {columns:,} columns. The limit for a table is "
            f"{MAX_CELLS:,} cells and {MAX_COLUMNS:,} columns.",
            "Remove what is not needed.",
            place=name,
        )


def _lines_of(path: Path, encoding: str | None) -> str:
    text = read_text(path, MAX_BYTES, encoding)
    _check_limit(path, text.count("\n"), MAX_LINES, "lines", "Save it as Parquet.")
    return text


def _delimited(path: Path, encoding: str | None, answers: Collection[str] | None) -> Table:
    text = _lines_of(path, encoding)
    separator, batches = records(text, str(path))
    _check_limit(path, text.count(separator), MAX_CELLS, "cells", "Remove some.")
    parts, lengths, widest = [], list[int](), 0
    for batch in batches:
        lengths += map(len, batch)
        widest = max(widest, *map(len, batch), 1)
        _check_size(path, len(lengths), widest)
        padded = [row if len(row) == widest else row + [""] * (widest - len(row)) for row in batch]
        columns = enumerate(zip(*padded, strict=True))
        parts.append(pl.DataFrame([pl.Series(str(i), cells, pl.String) for i, cells in columns]))
    grid = pl.concat(parts, how="diagonal") if parts else pl.DataFrame()
    return _from_grid(grid, str(path), separator, answers, pl.Series(lengths, dtype=pl.Int64))


def _workbook(path: Path, sheet: str | None, answers: Collection[str] | None) -> Table:
    import fastexcel

    if zipfile.is_zipfile(path):
        _check_unpacked(path)
    book = fastexcel.read_excel(path)
    if sheet is not None and sheet not in book.sheet_names:
        raise InputError(
            f"{path} has no sheet '{sheet}', only {', '.join(book.sheet_names)}.", place=path
        )
    pages = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        for name in (book.sheet_names if sheet is None else [sheet])
    )
    chosen = None
    for page in pages:
        if page.width and (sheet or page.visible == "visible"):
            # A first sheet of a line or two is a cover.
            if page.width > 1 or page.height > 3:
                chosen = page
                break
            chosen = chosen or page
    if chosen is None:
        raise InputError(f"{path} is empty.", place=path)
    others = len(book.sheet_names) > 1 and sheet is None
    notes = (f"Of the sheets in {path.name}, only '{chosen.name}' was read.",) * others
    cells, errors = chosen.to_arrow_with_errors()
    if rows := sorted(error.position[0] + 1 for error in (errors.errors if errors else ())):
        notes += (
            f"Cells with an error such as #DIV/0! or #N/A count as empty in {path.name}, row "
            f"{listed(dict.fromkeys(rows), 5)} ({len(rows):,} in all).",
        )
    table = _from_grid(pl.DataFrame(cells), str(path), "\t", answers)
    return replace(table, notes=notes + table.notes)


def _check_unpacked(path: Path) -> None:
    """A small workbook can unpack to gigabytes, or span billions of empty cells."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist()) / 10**6
        _check_limit(path, size, 2 * MAX_BYTES // 10**6, "MB once unpacked", "Save it as CSV.")
        for member in archive.namelist():
            with archive.open(member) as file:
                top = file.read(4096)
                corners = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', top)
                # A sheet need not state its extent; then its cells' addresses do.
                if not corners and b"<worksheet" in top:
                    corners = re.findall(rb'<c r="([A-Z]+)(\d+)"', top + file.read())
            if corners:
                last = max({letters for letters, _ in corners}, key=lambda name: (len(name), name))
                width = sum((c - 64) * 26**i for i, c in enumerate(reversed(last)))
                _check_size(path, int(corners[-1][1]), width)


def _from_grid(
    grid: pl.DataFrame,
    name: str,
    separator: str,
    answers: Collection[str] | None,
    lengths: pl.Series | None = None,
) -> Table:
    body = under_header(grid, name, answers)
    notes = body.notes + (() if lengths is None else _ragged(body, lengths, name))
    # Beside other separators a comma is a decimal mark, but Qualtrics lists choices with it.
    is_qualtrics = body.import_ids or (body.questions.keys() & {"StartDate", "ResponseId", "V1"})
    marks = "" if is_qualtrics else separator
    frame = pl.DataFrame([typed(column, marks) for column in body.frame])
    table = Table(name, frame, body.rows, body.questions, notes=notes, import_ids=body.import_ids)
    for old, new in zip(body.frame, frame, strict=True) if answers is not None else ():
        is_whole = new.dtype.is_integer() and new.null_count() == old.null_count()
        if new.dtype != pl.String and not (is_whole and not old.str.contains_any([",", "."]).any()):
            table.text[old.name] = old.clear(body.rows[-1] + 1).scatter(body.rows, old)
    unsure = frozenset(c.name for c in frame if may_mark_thousands(body.frame[c.name], c))
    return replace(table, ambiguous=unsure)


def _ragged(body: TableBody, lengths: pl.Series, name: str) -> tuple[str, ...]:
    """A row longer than the header has slipped cells. A shorter one may have."""
    frame, rows = body.frame, body.rows
    expected, found = lengths[body.header_row - 1], lengths.gather(rows - 1)
    if body.last_column > expected:
        index = frame[:, -1].is_not_null().arg_true()[0]
        raise InputError(
            f"{name}, row {rows[index]} has {found[index]} cells, and the header has {expected}.",
            "Put text that holds the separator in double quotes.",
            place=f"{name}, row {rows[index]}",
        )
    short = rows.filter(found < body.last_column)
    if short.is_empty():
        return ()
    return (
        f"{len(short):,} rows have fewer cells than the header, first row {short[0]}. "
        "Their last columns count as empty; check that no cell has slipped.",
    )


def _json(path: Path, encoding: str | None) -> Table:
    text = _lines_of(path, encoding)
    # Python writes NaN for an empty number, which JSON lacks.
    decoder = json.JSONDecoder(parse_constant=lambda _: None)
    listed = text.lstrip().startswith("[") and not re.search(r"\]\s*\n\s*\[", text[:100_000])
    lines = map(json.dumps, decoder.decode(text)) if listed else text.split("\n")
    rows, keys = {}, set()
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                rows[number] = decoder.decode(line)
                keys |= rows[number].keys()
        except (ValueError, AttributeError):
            raise InputError(
                'expected one JSON object, such as {"id": 1}.', place=f"{path}, row {number}"
            ) from None
        _check_size(path, len(rows), len(keys))
        # polars' time grows steeply with nesting. Few rows have enough brackets to need a look.
        if line.count("[") + line.count("{") > MAX_DEPTH and _deeper(rows[number], MAX_DEPTH):
            raise InputError(
                f"over the limit of {MAX_DEPTH} levels deep.", place=f"{path}, row {number}"
            )
    if not keys:
        raise InputError(f"{path} is empty.", place=path)
    content = "\n".join(map(json.dumps, rows.values())).encode()
    frame = pl.read_ndjson(content, infer_schema_length=None)
    return replace(as_table(frame, str(path)), rows=pl.Series(list(rows)))


def _deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return not levels or any(_deeper(part, levels - 1) for part in parts)


def _parquet(path: Path) -> Table:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    _check_size(path, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
    frame = scan.collect()
    # Parquet stores a repeated text once, so a small file can stand for terabytes.
    texts = frame.select(pl.col(pl.String).str.len_bytes().cast(pl.Int64).sum())
    size = sum(column.item() for column in texts) / 10**9
    _check_limit(path, size, MAX_TEXT // 10**9, "GB of text in a table")
    return as_table(frame, str(path))


def _labelled(path: Path, encoding: str | None) -> Table:
    """An SPSS or Stata file. The values that it declares missing are empty."""
    arguments = str(path), str(MAX_CELLS), codec(encoding) if encoding else ""
    command = [sys.executable, "-P", readstat.__file__, *arguments]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode:
        raise ValueError(done.stderr.decode(errors="replace").rpartition(": ")[2] or "damaged")
    columns, wording, value_labels = pickle.loads(done.stdout)
    table = as_table(pl.DataFrame(columns, strict=False), str(path))
    # These formats have no empty text but "".
    frame = table.frame.with_columns(pl.col(pl.String).replace("", None))
    questions = {name: text for name, text in wording.items() if text}
    texts = {column.name for column in frame if column.dtype == pl.String}
    # Stata's labels for .a to .z have letters for codes, in a column of numbers.
    labels = {
        name: {c: str(text) for c, text in pairs.items() if isinstance(c, str) == (name in texts)}
        for name, pairs in value_labels.items()
    }
    damaged = [c.name for c in frame if c.name in texts and c.str.contains("\ufffd").any()]
    damaged += [c for c in frame.columns if "\ufffd" in f"{questions.get(c)}{labels.get(c)}"]
    note = (
        f"Some bytes in {listed(dict.fromkeys(damaged))} are no letters in the file's "
        "encoding, and stand as \ufffd. If many do, name the right one with `encoding=`."
    )
    notes = (note,) if damaged else ()
    return replace(table, frame=frame, questions=questions, labels=labels, notes=notes)
