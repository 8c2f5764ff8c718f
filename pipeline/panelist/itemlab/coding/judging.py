"""The characteristics that must be judged, asked of a model one item a call."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, Literal

import polars as pl
from pydantic import TypeAdapter, ValidationError

from panelist.dataset.calls.attempt import Attempt
from panelist.engine.task import Call
from panelist.itemlab.coding.codebook import JUDGED, Characteristic
from panelist.itemlab.jobs.job import LabJob, LabPrompt
from panelist.itemlab.jobs.replies import ParsedParts, failure, final_object
from panelist.questionnaire.formats.schemas import strict_object

_TOKENS = 500


class Judging(LabJob):
    kind, table = "items code", "judgements"
    columns = pl.Schema({each.name: each.dtype for each in JUDGED})

    def ask(self, items: pl.DataFrame) -> None:
        for model in self.models:
            for item in items.iter_rows(named=True):
                options = [(option["code"], option["label"]) for option in item["options"] or ()]
                asked = [each for each in JUDGED if options or not each.of_scale]
                # The judge is not told who wrote the item, or how.
                text = self.render(
                    "item-code",
                    characteristics=asked,
                    introduction=item["introduction"],
                    question=item["question"],
                    options=options,
                )
                schema = strict_object({each.name: _choice(each) for each in asked})
                request = self.request(model, text, schema, _TOKENS)
                self.add(
                    LabPrompt(model, request, {"item_id": item["item"]}, partial(read_codes, asked))
                )
        self.seal({}, items.rows())

    def rows(self, call: Call, parts: ParsedParts) -> list[dict[str, Any]]:
        return [parts.values | {"status": parts.status}]


def _choice(each: Characteristic) -> dict[str, Any]:
    return {"type": "integer" if each.is_number else "string", "enum": list(each.values)}


@cache
def _validator(each: Characteristic) -> TypeAdapter[Any]:
    codes: Any = Literal[each.values]
    return TypeAdapter(codes)


def read_codes(asked: Sequence[Characteristic], attempt: Attempt) -> ParsedParts:
    found = final_object(attempt, [each.name for each in asked])
    if found is None:
        return ParsedParts(failure(attempt))
    values = {}
    for each in asked:
        value = found.get(each.name)
        if isinstance(value, bool):
            value = "yes" if value else "no"
        if isinstance(value, str):
            value = value.strip().casefold().replace(" ", "_")
            value = next((code for code in each.values if str(code) == value), None)
        try:
            values[each.name] = _validator(each).validate_python(value)
        except ValidationError:
            continue
    if len(values) == len(asked):
        return ParsedParts("ok", values)
    return ParsedParts(failure(attempt, "incomplete" if values else "invalid"), values)
