"""A new test from only its construct, length and scale."""

from functools import partial
from typing import Any

import polars as pl
from pydantic import BaseModel, ValidationError

from panelist.dataset.calls.attempt import Attempt
from panelist.engine.task import Call
from panelist.itemlab.jobs.job import LabJob, LabPrompt
from panelist.itemlab.jobs.replies import (
    BOOLEAN,
    STRING,
    Line,
    ParsedParts,
    Words,
    failure,
    final_object,
    first_problem,
    wording_key,
)
from panelist.itemlab.writing.rewording import WORDING
from panelist.questionnaire.formats.schemas import strict_object

MAX_LENGTH = 200


class _WrittenItem(BaseModel):
    text: Words
    reverse: bool


class _Test(BaseModel):
    instructions: Line
    labels: dict[int, Line] = {}
    items: dict[str, _WrittenItem]


class NewTest(LabJob):
    kind, table = "items adapt", "wording"
    columns = pl.Schema({**WORDING, "problem": pl.String()})

    def ask(
        self, construct: str, length: int, options: dict[int, str], language: str, guidance: str
    ) -> None:
        self.construct, self.options = construct, options
        ids, labelled = [f"Q{number}" for number in range(1, length + 1)], any(options.values())
        codes = [] if labelled else list(options)
        about = {"construct": construct, "language": language, "guidance": guidance}
        text = self.render("item-new-test", ids=ids, options=options, labelled=labelled, **about)
        item = strict_object({"text": STRING, "reverse": BOOLEAN})
        labels = {"labels": strict_object(dict.fromkeys(map(str, codes), STRING))} if codes else {}
        items = {"items": strict_object(dict.fromkeys(ids, item))}
        schema = strict_object({"instructions": STRING} | labels | items)
        (model,) = self.models
        request = self.request(model, text, schema, 400 + 20 * len(codes) + 100 * length)
        self.add(LabPrompt(model, request, {"part": "test"}, partial(read_test, ids, codes)))
        settings = {"form": "new test", "length": length} | about
        self.seal({key: value for key, value in settings.items() if value}, list(options.items()))

    def rows(self, call: Call, parts: ParsedParts) -> list[dict[str, Any]]:
        if not parts.values:
            return [{"status": parts.status, "problem": parts.problems.get("test")}]
        return [{"item": key, "status": "ok"} | value for key, value in parts.values.items()]

    def fields(self, rows: pl.DataFrame) -> dict[str, Any]:
        """The new instrument, from rows that are all usable."""
        texts = dict(rows.select("item", "text").iter_rows())
        return {
            "title": f"{self.construct} (model-written)",
            "instructions": texts["instructions"],
            "options": {c: texts.get(f"label{c}", label) for c, label in self.options.items()},
            "items": rows.drop_nulls("reverse").select("text", "reverse", id="item").to_dicts(),
        }


def read_test(ids: list[str], codes: list[int], attempt: Attempt) -> ParsedParts:
    """A test is usable whole or not at all. `codes` are the points that the model labels."""
    found = final_object(attempt, ("items",))
    if found is None:
        return ParsedParts(failure(attempt))
    if type(listed := found["items"]) is list:
        found = found | {"items": {f"Q{n}": item for n, item in enumerate(listed, 1)}}
    try:
        test = _Test.model_validate(found)
        problem = _problem(test, ids, codes)
    except ValidationError as error:
        problem = first_problem(error)
    if problem:
        return ParsedParts(failure(attempt, "invalid"), problems={"test": problem})
    values: dict[str, Any] = {"instructions": {"text": test.instructions}}
    values |= {f"label{code}": {"text": test.labels[code]} for code in codes}
    return ParsedParts("ok", values | {key: test.items[key].model_dump() for key in ids})


def _problem(test: _Test, ids: list[str], codes: list[int]) -> str | None:
    labels = [label.casefold() for label in test.labels.values() if label]
    if set(test.items) != set(ids):
        return f"the items are not {ids[0]} to {ids[-1]}"
    if len({wording_key(item.text) for item in test.items.values()}) < len(ids):
        return "two items are the same"
    if codes and (sorted(test.labels) != codes or not 2 <= len(set(labels)) == len(labels)):
        return "the scale's labels are missing or repeated"
    return None
