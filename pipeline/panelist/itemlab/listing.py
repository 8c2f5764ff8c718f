"""Items as a table with their conditions, and the way from that to an instrument and back."""

from pathlib import Path
from typing import Any

import polars as pl

from panelist.dataset.dataset import Dataset
from panelist.errors import InputError, listed
from panelist.files.yaml_file import Document
from panelist.itemlab.checking.pool import NO_OPTIONS, Pool, read_pool
from panelist.itemlab.jobs.job import provenance
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.question import MAX_ITEMS

GENERATED = "items generate"
CONDITIONS = ("domain", "concept", "technique", "model")
ITEM = pl.Schema(
    {
        "item": pl.String(),
        "introduction": pl.String(),
        "question": pl.String(),
        "options": pl.List(pl.Struct({"code": pl.Int32, "label": pl.String})),
        "other_options": pl.List(pl.String),
        "reverse": pl.Boolean(),
    }
)

ItemSource = Pool | Dataset


def generated(source: ItemSource) -> Dataset | None:
    """The source as a dataset, if it is one."""
    if isinstance(source, str | Path) and Path(source).expanduser().is_dir():
        source = Dataset(source)
    if not isinstance(source, Dataset):
        return None
    if source.manifest.kind != GENERATED:
        raise InputError(
            f"{source.path} is not from `items generate`.",
            "Name an instrument file.",
            place=source.path,
        )
    return source


def chosen(dataset: Dataset, where: str | None) -> pl.DataFrame:
    """A generated dataset's usable items that meet the SQL condition."""
    if not any(dataset.path.glob(f"items/{dataset.manifest.edition}-*")):
        raise InputError(
            f"{dataset.path} is unfinished.",
            "Run its `items generate` command again.",
            place=dataset.path,
        )
    items = dataset.sql(f"FROM items WHERE status = 'ok' AND ({where or 'true'}\n)")
    if items.is_empty():
        raise InputError(
            f"{dataset.path} has no usable item" + (f" with {where}." if where else ".")
        )
    return items


def list_items(source: ItemSource, where: str | None = None) -> tuple[str, pl.DataFrame]:
    """The source's name, and its items with the columns of `ITEM` and `CONDITIONS`.

    An instrument's subscale is its concept, and its instructions introduce each item.
    """
    source = generated(source) or source
    if isinstance(source, Dataset):
        return source.manifest.name, chosen(source, where).select(*ITEM, *CONDITIONS)
    if where:
        raise InputError("`where=` chooses among the items of a dataset from `items generate`.")
    instrument = read_pool(source)
    written = (instrument.provenance or {}).get("items")
    rows = []
    for item in instrument.items:
        known = written.get(item.id) if isinstance(written, dict) else None
        known = known if isinstance(known, dict) else {}
        own = str(known.get("introduction", ""))
        own = own if item.text.startswith(f"{own} ") else ""
        options, shown = instrument.scale_of(item), instrument.options_of(item)
        points = [{"code": code, "label": label} for code, label in options.items()]
        rows.append(
            {name: str(known[name]) for name in CONDITIONS if name in known}
            | {
                "item": item.id,
                "concept": instrument.subscale_of(item),
                "introduction": " ".join(filter(None, (instrument.instructions, item.stem, own))),
                "question": item.text.removeprefix(own).strip(),
                "options": None if options == NO_OPTIONS else points,
                "other_options": [shown[code] for code in instrument.no_answer_of(item)],
                "reverse": item.reverse,
            }
        )
    return instrument.name, pl.DataFrame(rows, {**ITEM, **dict.fromkeys(CONDITIONS, pl.String)})


def as_instrument(dataset: Dataset, items: pl.DataFrame) -> Instrument:
    """Generated items as a questionnaire: a subscale a concept, and each item with its own scale.

    An introduction becomes the start of its item's text. Options outside the scale have no score,
    so they are kept in the provenance alone.
    """
    if items.height > MAX_ITEMS:
        raise InputError(f"An instrument holds {MAX_ITEMS:,} items.", "Choose some with `where=`.")
    entries: list[dict[str, Any]] = []
    records = {}
    noted = ("domain", "model", "technique", "introduction", "other_options", "duplicate_of")
    for group in items.partition_by("concept"):
        for row in group.iter_rows(named=True):
            entries.append(
                {
                    "id": row["item"],
                    "text": f"{row['introduction']} {row['question']}".strip(),
                    "subscale": row["concept"],
                    "reverse": row["reverse"],
                    "options": {option["code"]: option["label"] for option in row["options"]},
                }
            )
            records[row["item"]] = {name: row[name] for name in noted if row[name]}
    usual = entries[0]["options"]
    data = {
        "name": dataset.manifest.name,
        "title": f"{dataset.manifest.name} (model-written)",
        "options": usual,
        "items": [e | {"options": None} if e["options"] == usual else e for e in entries],
        "provenance": provenance(dataset) | {"items": records},
    }
    return Document("The generated items", data).validate(Instrument)


def scale_warnings(instrument: Instrument) -> list[str]:
    scales: dict[str, set[tuple[int, ...]]] = {}
    for item in instrument.items:
        scales.setdefault(instrument.subscale_of(item), set()).add(
            tuple(instrument.options_of(item))
        )
    warnings = ["The model set each item's `reverse` key. Read the keys before you score answers."]
    if mixed := [name for name, found in scales.items() if len(found) > 1]:
        warnings.append(
            f"The items of {listed(mixed)} have scales of different ranges, so a total would weigh "
            "them unequally. Choose among them with `items export`."
        )
    return warnings
