"""Chosen items as an instrument file, or as a chat file to fine-tune a model on."""

from pathlib import Path

import orjson
import polars as pl

from panelist.dataset.dataset import Dataset
from panelist.errors import InputError
from panelist.files.bundled import Library
from panelist.files.templates import Templates
from panelist.itemlab.listing import ITEM, ItemSource, as_instrument, chosen, generated, list_items
from panelist.itemlab.outputs import INSTRUMENT_ENDINGS, Output


def export_items(
    source: ItemSource, to: str | Path, *, where: str | None = None, overwrite: bool = False
) -> int:
    """Save items as an instrument, or as examples for training a model, and return their number.

    - `source` is a dataset from `generate_items`. For training examples, it may also be any
      instrument.
    - `to` is the file to write. A .yaml or .json file is an instrument. A .jsonl file has one
      example on each line, made of the prompt that gave the item and the item as the reply. An
      instrument's items get the zero-shot prompt, with their subscale as the concept.
    - `where` chooses among a dataset's items, by a condition in SQL such as "duplicate_of IS NULL".
    """
    dataset = generated(source)
    output = Output(to, (".jsonl", *(INSTRUMENT_ENDINGS if dataset else ())), overwrite)
    items = chosen(dataset, where) if dataset else list_items(source, where)[1]
    if dataset and output.path.suffix.lower() != ".jsonl":
        output.write(as_instrument(dataset, items))
        return items.height
    if items["options"].has_nulls():
        raise InputError("These items have no response options to learn from.", "Add `options`.")
    lines = []
    prompts = _sent(dataset, items) if dataset else _zero_shot(items)
    for messages, row in zip(prompts, items.iter_rows(named=True), strict=True):
        fields = ["reasoning"] * bool(row.get("reasoning")) + list(ITEM)[1:]
        reply = orjson.dumps({name: row[name] for name in fields}).decode()
        lines.append(
            orjson.dumps({"messages": [*messages, {"role": "assistant", "content": reply}]})
        )
    output.write(b"\n".join(lines) + b"\n")
    return items.height


def _sent(dataset: Dataset, items: pl.DataFrame) -> list[list[dict[str, str]]]:
    sent = dict(dataset.sql("SELECT DISTINCT call_id, messages FROM calls").iter_rows())
    return [orjson.loads(sent[call]) for call in items["call_id"]]


def _zero_shot(items: pl.DataFrame) -> list[list[dict[str, str]]]:
    template = Templates(Path(), Library(), {}).file("item-zero-shot")
    blank = dict.fromkeys(("definition", "language", "guidance"), "")
    return [
        [{"role": "user", "content": template.render(blank | about)}]
        for about in items.select("concept", "domain").iter_rows(named=True)
    ]
