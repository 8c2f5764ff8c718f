"""PhDGPT's release (De Duro, Taietta, Improta & Stella), in its own layout.

Each cell has up to three files without a header: Base (`id, score, score, …`), FMN
(`id|item|score|sentence`) and Sentence (`id|sentence|sentence|…`). Professors have a subfolder.
"""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from panelist.errors import InputError
from panelist.files.tables.read import MAX_BYTES, Table
from panelist.files.text import read_text
from panelist.importing.survey.survey import Responses, Survey
from panelist.questionnaire.instrument import Instrument

INSTRUMENT = "dass42-1to4"
CREDIT = "PhDGPT, by De Duro, Taietta, Improta & Stella; Apache 2.0"
_FILE = re.compile(r"csv_openai_(man|woman)_event_([1-5])(_pos|_neg|)(_FMN|_sentence|)\.csv")
GENDERS = {"man": "male", "woman": "female"}
EVENTS = ("examination", "research", "publish", "balance", "relationships")
VALENCES = {"_pos": "positive", "": "neutral", "_neg": "negative"}
_ITEMS = 42


class Cell(NamedTuple):
    model: str
    role: str
    gender: str
    event: str
    valence: str


def cells(folder: Path) -> dict[Cell, dict[str, Path]]:
    """Each cell's files, by their suffix. Backups have other names, and so are passed over."""
    found: dict[Cell, dict[str, Path]] = defaultdict(dict)
    for depth in range(4):
        for path in sorted(folder.resolve().glob("*/" * depth + "csv_openai_*.csv")):
            if not (name := _FILE.fullmatch(path.name)):
                continue
            is_professor = path.parent.name == "professor"
            model, role = path.parents[is_professor].name, "professor" if is_professor else "phd"
            event = EVENTS[int(name[2]) - 1]
            files = found[Cell(model, role, GENDERS[name[1]], event, VALENCES[name[3]])]
            if (other := files.setdefault(name[4], path)) != path:
                raise InputError(
                    f"{other} and {path} are one cell.", "Name only one of the folders."
                )
    return dict(sorted(found.items()))


def read_release(survey: Survey, folder: Path, instrument: Instrument) -> Responses:
    """Every cell's responses. A call is a respondent, and calls count as repeats in file order."""
    answers, people = [], []
    for cell, files in cells(folder).items():
        path, rows = _answers(files)
        calls = rows.select(pl.col("call_id").unique(maintain_order=True))
        calls = calls.with_columns(repeat=pl.int_range(1, pl.len() + 1)).with_columns(
            respondent_id="/".join(cell) + "/" + pl.col("repeat").cast(pl.String).str.zfill(4),
            persona_id=pl.lit(f"{cell.role}-{cell.gender}"),
            **{name: pl.lit(level) for name, level in cell._asdict().items()},
        )
        place = pl.col("row").cast(pl.String) + f" of {path.relative_to(folder.resolve())}"
        rows = rows.join(calls["call_id", "respondent_id"], "call_id", maintain_order="left")
        answers.append(rows.with_columns(row=place).drop("call_id"))
        people.append(calls)
    long = pl.concat(answers, how="diagonal")
    responses = survey.read(instrument, Table(str(folder), long.drop("row"), long["row"]))
    ids = responses.design.select("respondent_id")
    design = ids.join(pl.concat(people), "respondent_id", maintain_order="left")
    return replace(responses, design=design, factors=("event", "valence"))


def _answers(files: dict[str, Path]) -> tuple[Path, pl.DataFrame]:
    base = _across(files[""], ",", "score") if "" in files else None
    if "_FMN" in files:
        path, names = files["_FMN"], ["call_id", "item", "score", "explanation"]
        fields = pl.col("line").str.splitn("|", 4).struct.rename_fields(names).struct.unnest()
        rows = _lines(path).select("row", fields).with_columns(pl.col(names).str.strip_chars())
        if (cut := rows.filter(pl.col("explanation").is_null())).height:
            raise InputError(
                "expected id|item|score|sentence.", place=f"{path}, row {cut['row'][0]}"
            )
        if base is not None:
            _check_same(rows, base, path, files[""])
    elif base is None:
        raise InputError(
            f"{files['_sentence']} has no scores.", "Put its Base or FMN file beside it."
        )
    else:
        path, rows = files[""], base
        if "_sentence" in files:
            sentences = _across(files["_sentence"], "|", "explanation").drop("row")
            rows = rows.join(sentences, ["call_id", "item"], "left", maintain_order="left")
    return path, rows.with_columns(pl.col("^explanation$").replace("", None))


def _lines(path: Path) -> pl.DataFrame:
    lines = pl.DataFrame({"line": read_text(path, MAX_BYTES).split("\n")}).with_row_index("row", 1)
    return lines.filter(pl.col("line").str.contains(r"\S"))


def _across(path: Path, separator: str, name: str) -> pl.DataFrame:
    """A file with a call on each line, as one row for each item."""
    parts = _lines(path).select("row", parts=pl.col("line").str.split(separator))
    if (odd := parts.filter(pl.col("parts").list.len() != _ITEMS + 1)).height:
        raise InputError(
            f"expected an id and {_ITEMS} values, with '{separator}' between them, and found "
            f"{len(odd['parts'][0]) - 1} values.",
            place=f"{path}, row {odd['row'][0]}",
        )
    rows = parts.select(
        "row",
        pl.col("parts").list.first().alias("call_id"),
        pl.col("parts").list.slice(1).alias(name),
    ).explode(name)
    return rows.with_columns(
        pl.col("call_id", name).str.strip_chars(),
        item=(pl.int_range(pl.len()) % _ITEMS + 1).cast(pl.String),
    )


def _check_same(rows: pl.DataFrame, base: pl.DataFrame, path: Path, base_path: Path) -> None:
    keys = ["call_id", "item", "score"]
    for ours, theirs, here, there in ((rows, base, path, base_path), (base, rows, base_path, path)):
        if (odd := ours.join(theirs, keys, "anti").sort("row")).height:
            raise InputError(
                f"{there.name} does not have this score for item {odd['item'][0]}.",
                "Restore both files from the release.",
                place=f"{here}, row {odd['row'][0]}",
            )
