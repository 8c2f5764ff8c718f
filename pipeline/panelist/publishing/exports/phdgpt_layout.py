"""Answers in the layout of PhDGPT's release, which `phdgpt.py` describes and reads back."""

from pathlib import Path

import polars as pl

from panelist.dataset.dataset import Dataset
from panelist.dataset.manifest import Manifest
from panelist.dataset.views import identifier
from panelist.errors import InputError
from panelist.importing import phdgpt
from panelist.publishing.names import file_names
from panelist.questionnaire.instrument import Instrument

# How each level of each column is spelt in a file's path.
_SPELLINGS = {
    "role": {"phd": "", "professor": "professor/"},
    "gender": {level: word for word, level in phdgpt.GENDERS.items()},
    "event": {level: str(number) for number, level in enumerate(phdgpt.EVENTS, 1)},
    "valence": {level: ending for ending, level in phdgpt.VALENCES.items()},
}
COLUMNS = tuple(_SPELLINGS)


def instrument_for(manifest: Manifest) -> Instrument:
    """The dataset's DASS-42 coded 1 to 4. The layout has no room to name another, or a design."""
    fits = [one for one in manifest.instruments if one.name == phdgpt.INSTRUMENT]
    if not fits or not set(_SPELLINGS) <= set(manifest.design):
        raise InputError(
            f"PhDGPT's layout holds answers to {phdgpt.INSTRUMENT} by {', '.join(_SPELLINGS)}, and "
            "this dataset has another design.",
            "Leave out `phdgpt=True`; the wide CSV has the same scores.",
        )
    return fits[0]


def write_phdgpt(dataset: Dataset, folder: Path) -> None:
    """A folder for each model, and for each variant and level of any further factor."""
    instrument = instrument_for(dataset.manifest)
    apart = ["model", *(f for f in dataset.manifest.factors if f not in _SPELLINGS), "variant"]
    keys = list(map(identifier, [*apart, *_SPELLINGS]))
    cells = dataset.sql(
        f"SELECT DISTINCT {', '.join(keys)} FROM answers WHERE instrument = ? ORDER BY ALL",
        [instrument.name],
    )
    named = ["model", *(name for name in apart[1:] if cells[name].n_unique() > 1)]
    titles = ["-".join(map(str, levels)) for levels in cells.select(named).iter_rows()]
    folders = file_names(titles)
    query = (
        "SELECT respondent_id, list_position(?, item) AS item, score, explanation, call_id "
        "FROM answers "
        f"WHERE instrument = ? AND {' AND '.join(f'{key} IS NOT DISTINCT FROM ?' for key in keys)} "
        "ORDER BY persona_id, repeat, respondent_id, 2"
    )
    with dataset.connect() as connection:
        for title, cell in zip(titles, cells.iter_rows(named=True), strict=True):
            role, gender, event, valence = (_path_part(name, cell[name]) for name in _SPELLINGS)
            stem = folder / folders[title] / f"{role}csv_openai_{gender}_event_{event}{valence}"
            values = [list(instrument.ids), instrument.name, *cell.values()]
            rows = connection.sql(query, params=values).pl()
            _write_cell(rows, len(instrument.ids), stem)


def _path_part(column: str, level: str) -> str:
    if level not in _SPELLINGS[column]:
        raise InputError(
            f"PhDGPT's layout has no file for the {column} '{level}', only for "
            f"{', '.join(_SPELLINGS[column])}.",
            "Rename the levels, or leave out `phdgpt=True`.",
        )
    return _SPELLINGS[column][level]


def _write_cell(rows: pl.DataFrame, items: int, stem: Path) -> None:
    every = pl.DataFrame({"item": pl.Series(range(1, items + 1), dtype=rows["item"].dtype)})
    people = rows.group_by("respondent_id", maintain_order=True).agg(id=pl.min("call_id"))
    plain = pl.coalesce("id", "respondent_id").str.replace_all(r"^\W|[^\w/.-]", "_")
    people = people.with_columns(id=plain)
    # A space keeps a spreadsheet from taking what follows a separator for a formula.
    sentence = pl.col("explanation").str.replace_all(r"\s*[\r\n]\s*", " ")
    sentence = sentence.str.replace_all(r'([,;|\t])("?[=+@-])', "${1} ${2}")
    rows = (
        people.join(every, how="cross", maintain_order="left_right")
        .join(rows, ["respondent_id", "item"], "left", maintain_order="left")
        .with_columns(pl.col("score").cast(pl.String).fill_null(""), sentence.fill_null(""))
    )
    calls = rows.group_by("id", maintain_order=True).agg(
        pl.col("score").str.join(", "),
        pl.col("explanation").str.replace_all("|", "/", literal=True).str.join("| "),
    )
    files = {
        "": calls.select(pl.format("{}, {}", "id", "score")),
        "_FMN": rows.select(pl.format("{}|{}| {}| {}", "id", "item", "score", "explanation")),
        "_sentence": calls.select(pl.format("{}| {}", "id", "explanation")),
    }
    stem.parent.mkdir(parents=True, exist_ok=True)
    for ending, lines in files.items():
        lines.write_csv(f"{stem}{ending}.csv", include_header=False, quote_style="never")
