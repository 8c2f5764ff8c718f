"""Human or foreign answers into a dataset, so that they get every analysis."""

import re
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from panelist.dataset.dataset import Dataset
from panelist.dataset.folders import check_free, new_folder
from panelist.dataset.layout import MANIFEST, Layout
from panelist.dataset.manifest import Manifest, column_type
from panelist.design.columns import RESERVED, column_of
from panelist.errors import InputError, did_you_mean, listed
from panelist.files.atomic import write_parquet
from panelist.files.identifiers import (
    holds_identifiers,
    is_identifying,
    mentions_identifier,
    names_identifier,
)
from panelist.files.tables.columns import require_column
from panelist.files.text import normalise
from panelist.importing import phdgpt
from panelist.importing.conjoint.read import holds_conjoint, read_conjoint
from panelist.importing.open_answers import without_identifiers
from panelist.importing.survey.rows import answer_rows
from panelist.importing.survey.survey import Responses, Survey, TableLike
from panelist.progress import waiting
from panelist.questionnaire.instrument import Instrument, Item

HUMAN = "human"
_EXPLANATION = "explanation"
_PART_CELLS = 5_000_000


@waiting("the import")
def import_answers(
    source: Survey | TableLike,
    out: str | Path,
    *,
    instrument: str | Path | Instrument | None = None,
    model: str | None = None,
    keep: str | Sequence[str] | None = None,
    **declarations: Any,
) -> Dataset:
    """Turn a table of answers that were collected elsewhere into a dataset, and return that.

    - `source` is a file (such as CSV, Excel, SPSS or a Qualtrics export), a data frame, an array, a
      `Survey`, or the folder of PhDGPT's published answers.
    - `out` is the folder of the new dataset. It must be new or empty.
    - `instrument` is the questionnaire by which the answers are scored. Without one, the columns
      that look like items are taken as one scale, with no item reversed.
    - `model` names the model that gave the answers. Without it the respondents are taken to be
      people, unless the table has a column called "model".
    - `keep` lists the other columns to store. By default all are stored, except those that may
      identify people. It can also name items whose open answers are to be stored even where they
      may identify someone.
    - `declarations` are any of the keywords of `Survey`, such as `missing=[-9]`.

    Read the dataset's `manifest.source["notes"]`, which say what was assumed or left out.
    """
    out = Path(out).expanduser()
    check_free(out)
    known = [field.name for field in fields(Survey)][1:]
    if odd := [name for name in declarations if name not in known]:
        raise InputError(f"There is no declaration '{odd[0]}'.", did_you_mean(odd[0], known))
    survey = replace(source if isinstance(source, Survey) else Survey(source), **declarations)
    path = Path(survey.table).expanduser() if isinstance(survey.table, str | Path) else None
    loaded = None if instrument is None else Instrument.load(instrument)
    origin: dict[str, Any] = {"file": path.resolve().name if path else None}
    if path and path.is_dir():
        _check_release(path)
        loaded = loaded or Instrument.load(phdgpt.INSTRUMENT)
        responses = phdgpt.read_release(survey, path, loaded)
        origin["credit"] = phdgpt.CREDIT
    else:
        table, stem = survey.cells(loaded), path.stem if path else "survey"
        if holds_conjoint(survey, table, loaded):
            responses = read_conjoint(survey, table, loaded, stem, human=model is None)
        else:
            responses = survey.read(loaded, table, human=model is None)
        del table  # It can be as large as all that follows.
        loaded = loaded or responses.instrument or _implied(responses, stem)
    items = {normalise(item): item for item in responses.others}
    whole = [items[normalise(name)] for name in _names(keep) if normalise(name) in items]
    if whole:
        # To keep an item's answers is not to give up every column.
        keep = [name for name in _names(keep) if normalise(name) not in items] or None
    kept, notes = _attributes(responses, keep)
    design = pl.DataFrame([_plain(column) for column in responses.design])
    if private := _private_ids(responses, keep):
        design = _numbered(design, private)
        notes.append(
            f"Respondents are numbered, as '{responses.id_column}' may identify them. To keep the "
            "ids, list that column in `keep=`."
        )
    origin["ids"] = "numbered" if "persona_id" in private or not responses.id_column else "given"
    named = pl.coalesce("model" if "model" in design else None, pl.lit(model or HUMAN))
    design = design.with_columns(model=named.str.replace(r"(?i)^humans?$", HUMAN))
    models = design["model"].unique().sort().to_list()
    if "model" in responses.design and models != [HUMAN] and "credit" not in origin:
        notes.append(
            f"The column 'model' is taken to say who answered ({listed(models)}), and all but "
            f"'{HUMAN}' count as models. If it means something else, rename it."
        )
    if (
        responses.explanations is not None
        and HUMAN in models
        and _EXPLANATION not in map(normalise, _names(keep))
    ):
        texts, lost = _public_explanations(responses.explanations, design["model"] == HUMAN)
        responses = replace(responses, explanations=texts)
        if lost:
            notes.append(
                f"{lost:,} explanations are left out, as they may identify people. To store them, "
                f"list {_EXPLANATION} in `keep=`."
            )
    others, more = without_identifiers(responses.others, loaded, design["model"] == HUMAN, whole)
    responses, notes = replace(responses, others=others), [*notes, *more]
    origin["notes"] = [*responses.notes, *notes]
    origin["declared"] = {
        name: value if isinstance(value, str | int | dict) else list(value)
        for name in known
        if (value := getattr(survey, name)) or (name == "shift" and value is not None)
    }
    responses = replace(responses, design=design)
    types = {name: column_type(design[name].dtype) for name in kept}
    manifest = Manifest(
        name=out.resolve().name,
        kind="import",
        edition="data",
        respondents="human" if models == [HUMAN] else "mixed" if HUMAN in models else "model",
        attributes={name: types[name] for name in kept if name not in responses.factors},
        factors={name: types[name] for name in responses.factors},
        instruments=[loaded],
        methods=dict.fromkeys(models, "Imported: the scores are the source's own."),
        source=origin,
    )
    step = max(1, _PART_CELLS // (len(loaded.answered) * (len(kept) + 23)))
    with new_folder(out) as folder:
        for part, start in enumerate(range(0, len(responses.scores), step), 1):
            rows = slice(start, start + step)
            answers = answer_rows(responses, loaded, manifest.design, rows)
            write_parquet(answers, Layout(folder).derived("answers", "data", f"{part:05}"))
        manifest.write(folder)
    return Dataset(out)


def _check_release(folder: Path) -> None:
    if (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder} is a dataset already, and can be analysed as it is.", place=folder
        )
    if not phdgpt.cells(folder):
        raise InputError(
            f"{folder} is a folder without PhDGPT's files (csv_openai_man_event_1.csv and the "
            "like).",
            "Name a table file, or the release's responses/gpt-3.5-turbo-0125.",
            place=folder,
        )


def _attributes(part: Responses, keep: str | Sequence[str] | None) -> tuple[list[str], list[str]]:
    """The columns to store. Datasets are passed on, so names and addresses stay behind."""
    columns = [name for name in part.design.columns if name not in RESERVED]
    if keep is not None:
        known = list(dict.fromkeys([*columns, *filter(None, [part.id_column])]))
        known += [_EXPLANATION] * (part.explanations is not None)
        chosen = {require_column(known, part.name, name, key=normalise) for name in _names(keep)}
        return [name for name in columns if name in chosen or name in part.factors], []
    filled = [c for c in columns if c in part.factors or part.design[c].count()]
    private = [c for c in filled if c not in part.factors and _is_private(part, c)]
    note = (
        f"Left out, as they may identify people: {listed(private, 60)}. "
        "`keep=` names what to store."
    )
    return [name for name in filled if name not in private], [note] if private else []


def _names(keep: str | Sequence[str] | None) -> list[str]:
    return list(filter(str.strip, keep.split(",") if isinstance(keep, str) else keep or ()))


def _is_private(part: Responses, column: str) -> bool:
    if column in part.piped:
        return True
    return is_identifying(part.design[column]) or names_identifier(part.questions.get(column, ""))


def _private_ids(part: Responses, keep: str | Sequence[str] | None) -> list[str]:
    """Those of `respondent_id` and `persona_id` that identify people, unless asked for."""
    design, who = part.design, part.id_column
    if who is None or normalise(who) in map(normalise, _names(keep)) or who in part.factors:
        return []
    private = {name for name in ("respondent_id", "persona_id") if holds_identifiers(design[name])}
    if who in design and _is_private(part, who):
        is_own = (design["persona_id"] == design[who].cast(pl.String)).any()
        private |= {"respondent_id", "persona_id"} if is_own else {"respondent_id"}
    return sorted(private)


def _public_explanations(texts: pl.DataFrame, human: pl.Series) -> tuple[pl.DataFrame, int]:
    """The explanations without those of people that could identify someone, and their count."""
    private = {column.name: mentions_identifier(column) & human for column in texts}
    kept = pl.DataFrame([column.set(private[column.name], None) for column in texts])
    return kept, sum(int(marks.sum()) for marks in private.values())


def _numbered(design: pl.DataFrame, ids: list[str]) -> pl.DataFrame:
    """The columns `ids` as numbers, in order of first appearance."""

    def number(name: str) -> pl.Expr:
        rank = pl.col(" row").min().over(name).rank("dense")
        return rank.cast(pl.String).str.zfill(len(str(design.height))).alias(name)

    return design.with_row_index(" row").with_columns(map(number, ids)).drop(" row")


def _plain(column: pl.Series) -> pl.Series:
    simple = column.dtype.is_numeric() or column.dtype in (pl.String, pl.Boolean)
    return column if simple else column_of(column.name, column.to_list())


def _implied(responses: Responses, name: str) -> Instrument:
    """One scale of the table's items, from its lowest answer or value label to its highest."""
    values = np.unique(responses.scores[~np.isnan(responses.scores)])
    if len(values) < 2 or (values != values.round()).any() or np.ptp(values) > 100:
        raise InputError(
            f"The items of {responses.name} ({listed(responses.items, 8)}) do not hold the whole "
            "numbers of one rating scale.",
            "Name the item columns with `items=`, or name an `instrument=`. `analyze` reads "
            "continuous values straight from the table.",
        )
    ends = set(values)
    while (
        nearby := {code for code in responses.points if min(ends) - 1 <= code <= max(ends) + 1}
        - ends
    ):
        ends |= nearby
    plain = all(re.fullmatch(r"\w([\w.-]{0,62}\w)?", item) for item in responses.items)
    items = [
        Item(id=item if plain else f"Q{number}", text=text if text != item or not plain else "")
        for number, (item, text) in enumerate(responses.wording.items(), 1)
    ]
    try:
        options = dict.fromkeys(range(int(min(ends)), int(max(ends)) + 1), "")
        return Instrument(name=name, options=options, items=tuple(items))
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise InputError(
            f"{responses.name} needs an `instrument=`: {cause}", place=responses.name
        ) from None
