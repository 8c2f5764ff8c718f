"""One row a respondent, as a labelled SPSS file."""

import re
from pathlib import Path

import polars as pl
import pyreadstat

from panelist.dataset.derived.wide import WideColumn, wide_columns
from panelist.dataset.descriptions import DESCRIPTIONS
from panelist.publishing.documents.codebook import holds, wording
from panelist.publishing.names import distinct
from panelist.questionnaire.instrument import Instrument

_SPSS_WORDS = {"all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with"}
# SPSS's limits, in bytes.
_NAME, _LABEL, _VALUE_LABEL, _TEXT = 64, 255, 120, 32_767
_MEASURES = {"rating": "ordinal", "ranking": "ordinal", "number": "scale", "allocation": "scale"}
# Where the header has the time of writing, and a fixed one to put there.
_STAMP_AT, _STAMP = 92, b"01 Jan 7000:00:00"


def write_spss(wide: pl.DataFrame, instrument: Instrument, path: Path) -> None:
    """Items carry their wording and options as labels. A name that SPSS refuses is in its label."""
    names = _spss_names(wide.columns)
    columns = {column.name: column for column in wide_columns(instrument)}
    labels: dict[str, str | None] = {
        new: _cut(
            _label(columns[old], instrument) if old in columns else DESCRIPTIONS.get(old, old),
            _LABEL,
        )
        for old, new in names.items()
    }
    options: dict[str, dict[float, str]] = {
        names[name]: labelled
        for name, column in columns.items()
        if (
            labelled := {
                float(c): _cut(t, _VALUE_LABEL) for c, t in _values(column, instrument).items() if t
            }
        )
    }
    whole = [c for c, dtype in wide.schema.items() if dtype.is_integer() or dtype == pl.Boolean]
    path.parent.mkdir(exist_ok=True)
    pyreadstat.write_sav(
        pl.DataFrame(map(_for_spss, wide)).rename(names),
        str(path),
        file_label=_cut(instrument.name, _NAME),
        column_labels=labels,
        variable_value_labels=options,
        variable_measure={names[name]: _measure(column) for name, column in columns.items()},
        variable_format={names[name]: "F8.0" for name in whole},
        row_compress=True,
    )
    with path.open("r+b") as file:
        file.seek(_STAMP_AT)
        file.write(_STAMP)


def _label(column: WideColumn, instrument: Instrument) -> str:
    """An option comes first, as a long question is cut."""
    asked = wording(column.item) or column.item.id
    return asked if column.part == "answer" else f"{holds(column, instrument)}. {asked}"


def _values(column: WideColumn, instrument: Instrument) -> dict[int, str]:
    item = column.item
    if column.part == "no_answer":
        return {code: instrument.options_of(item)[code] for code in instrument.no_answer_of(item)}
    if column.part == "option" and item.type == "multi":
        return {0: "Not chosen", 1: "Chosen"}
    return instrument.scale_of(item) if column.part == "answer" else {}


def _measure(column: WideColumn) -> str:
    is_own = column.part in ("answer", "option")
    return _MEASURES.get(column.item.type, "nominal") if is_own else "nominal"


def _for_spss(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.cast(pl.Float64)
    if (column.str.len_bytes() > _TEXT).any():
        column = pl.Series(column.name, [text and _cut(text, _TEXT) for text in column])
    return column.fill_null("")


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def _spss_names(columns: list[str]) -> dict[str, str]:
    stems = {c: re.sub(r"[^A-Za-z0-9_]+", "_", c).strip("_")[: _NAME - 8] for c in columns}
    return distinct(
        {c: s if s[:1].isalpha() else f"v{s}" for c, s in stems.items()}, _SPSS_WORDS, "_"
    )
