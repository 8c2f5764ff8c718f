"""Human or foreign answers into a dataset, so that they get every analysis."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import ValidationError

from panelist.design.columns import RESERVED, column_of
from panelist.design.instrument import Instrument, Item
from panelist.errors import InputError, did_you_mean
from panelist.exchange import phdgpt
from panelist.exchange.folders import check_free, new_folder
from panelist.store.dataset import Dataset
from panelist.store.files import write_parquet
from panelist.store.layout import Layout
from panelist.store.manifest import NAME, Manifest, column_type
from panelist.store.survey import Responses, Survey, TableLike
from panelist.store.survey_answers import answer_rows
from panelist.store.survey_columns import listed, words

HUMAN = "human"
_PART_CELLS = 5_000_000
_IDENTIFYING = re.compile(
    r"^(source )?(your |full |first |last |user )?(name|surname|username)$|^recipient ?\w+ ?name$|"
    r"^ip$|ip ?addr|e ?mail( address)?$|phone( number)?$|latitude|longitude|external ?reference|"
    r"prolific ?p?id|worker ?id"
)


def import_answers(
    source: Survey | TableLike,
    out: str | Path,
    *,
    instrument: str | Path | Instrument | None = None,
    model: str | None = None,
    keep: str | Sequence[str] | None = None,
    **declarations: Any,
) -> Dataset:
    """Write a table of answers, or PhDGPT's release, as a new dataset in `out`.

    `declarations` are those of `Survey`, such as `missing=[-9]`. Respondents are human unless
    `model` or a `model` column names a model. The other columns become attributes, except those
    that identify people; `keep` lists the ones wanted instead. What was assumed or left out is in
    the dataset's `manifest.source["notes"]`.
    """
    out = Path(out).expanduser()
    check_free(out)
    known = [field.name for field in fields(Survey)][1:]
    if odd := [name for name in declarations if name not in known]:
        raise InputError(f"There is no declaration '{odd[0]}'. {did_you_mean(odd[0], known)}")
    survey = replace(source if isinstance(source, Survey) else Survey(source), **declarations)
    path = Path(survey.table).expanduser() if isinstance(survey.table, str | Path) else None
    loaded = None if instrument is None else Instrument.load(instrument)
    facts: dict[str, Any] = {"file": path.resolve().name if path else None}
    parts: Iterable[Responses]
    if path and path.is_dir():
        _check_release(path)
        loaded = loaded or Instrument.load(phdgpt.INSTRUMENT)
        parts = phdgpt.read_release(survey, path, loaded)
        facts["credit"] = phdgpt.CREDIT
    else:
        responses = survey.read(loaded)
        loaded = loaded or _implied(responses, path.stem if path else "survey")
        parts = [responses]
    facts["declared"] = {
        name: value if isinstance(value, str | int | dict) else list(value)
        for name in known
        if (value := getattr(survey, name))
    }
    with new_folder(out) as folder:
        _write(parts, folder, out.resolve().name, loaded, model, keep, facts)
    return Dataset(out)


def _check_release(folder: Path) -> None:
    if (folder / NAME).is_file():
        raise InputError(f"{folder} is a dataset already, and can be analysed as it is.")
    if not phdgpt.cells(folder):
        raise InputError(
            f"{folder} is a folder without PhDGPT's files (csv_openai_man_event_1.csv and the "
            "like). Name a table file, or the release's responses/gpt-3.5-turbo-0125."
        )


def _write(
    parts: Iterable[Responses],
    folder: Path,
    name: str,
    instrument: Instrument,
    model: str | None,
    keep: str | Sequence[str] | None,
    facts: dict[str, Any],
) -> None:
    manifest = Manifest(name=name, kind="import", instruments=[instrument])
    notes: list[str] = []
    models: set[str] = set()
    held: list[pl.DataFrame] = []
    written = 0

    def flush() -> None:
        nonlocal written
        written += 1
        path = Layout(folder).derived("answers", manifest.edition, f"{written:05}")
        write_parquet(pl.concat(held), path)
        held.clear()

    for part in parts:
        kept, more = _attributes(part, keep)
        notes += [*part.notes, *more]
        part = replace(part, design=pl.DataFrame([_plain(column) for column in part.design]))
        types = {column: column_type(part.design[column].dtype) for column in kept}
        manifest.factors = {column: types.pop(column) for column in part.factors}
        manifest.attributes = types
        step = max(1, _PART_CELLS // (len(part.items) * (len(kept) + 18)))
        for start in range(0, len(part.scores), step):
            if sum(frame.height * frame.width for frame in held) >= _PART_CELLS // 2:
                flush()
            rows = slice(start, start + step)
            held.append(answer_rows(part, instrument, manifest.design, model or HUMAN, rows))
            models.update(held[-1]["model"].unique())
    flush()
    kind: Literal["model", "human", "mixed"] = "mixed" if HUMAN in models else "model"
    manifest.respondents = "human" if models == {HUMAN} else kind
    manifest.methods = dict.fromkeys(sorted(models), "Imported: the scores are the source's own.")
    manifest.source = facts | {"notes": list(dict.fromkeys(notes))}
    manifest.write(folder)


def _attributes(part: Responses, keep: str | Sequence[str] | None) -> tuple[list[str], list[str]]:
    """The columns to store. Datasets are passed on, so names and addresses stay behind."""
    columns = [name for name in part.design.columns if name not in RESERVED]
    if keep is not None:
        known = {name.casefold(): name for name in columns}
        wanted = [name.strip() for name in (keep.split(",") if isinstance(keep, str) else keep)]
        if odd := [name for name in wanted if name and name.casefold() not in known]:
            raise InputError(f"There is no column '{odd[0]}'. {did_you_mean(odd[0], columns)}")
        chosen = {known[name.casefold()] for name in wanted if name}
        return [name for name in columns if name in chosen or name in part.factors], []
    filled = [c for c in columns if c in part.factors or part.design[c].count()]
    private = [c for c in filled if c not in part.factors and _IDENTIFYING.search(words(c))]
    note = f"Left out, as they may identify people: {listed(private)}. --keep names what to store."
    return [name for name in filled if name not in private], [note] if private else []


def _plain(column: pl.Series) -> pl.Series:
    simple = column.dtype.is_numeric() or column.dtype in (pl.String, pl.Boolean)
    return column if simple else column_of(column.name, column.to_list())


def _implied(responses: Responses, name: str) -> Instrument:
    """One scale of the table's items, from its lowest answer or value label to its highest."""
    values = np.unique(responses.scores[~np.isnan(responses.scores)])
    labelled = [code for labels in responses.options.values() for code in labels]
    if len(values) < 2 or (values != values.round()).any() or np.ptp(values) > 100:
        raise InputError(
            f"The items of {responses.name} ({listed(responses.items, 8)}) do not hold the whole "
            "numbers of one rating scale. Name the item columns with --items, or name an "
            "--instrument. `analyze` reads continuous values straight from the table."
        )
    ends = set(values)
    while nearby := {code for code in labelled if min(ends) - 1 <= code <= max(ends) + 1} - ends:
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
        raise InputError(f"{responses.name} needs an --instrument: {cause}") from None
