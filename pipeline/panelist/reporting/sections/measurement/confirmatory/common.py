"""What the sections of further factor models share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from panelist.analysis.result import Result
from panelist.analysis.structure.confirmatory.cfa import cfa
from panelist.errors import InputError
from panelist.reporting.phrases import clipped, named
from panelist.reporting.request import ReportRequest
from panelist.reporting.section import Unsupported


def where_possible(request: ReportRequest, **options: Any) -> list[Any]:
    """`cfa` of each instrument that has the subscales, or the reversed items, for this model."""
    found: list[Any] = []
    refusals = []
    for instrument in request.instruments:
        try:
            own = request.run(cfa, instrument=instrument, estimator=request.estimator, **options)
        except InputError as error:
            refusals.append(error.problem)
            continue
        group = {"instrument": instrument.name} if len(request.instruments) > 1 else {}
        found += [replace(result, group=group | result.group) for result in own]
    if not found:
        raise Unsupported(*refusals[:1] or ["There are no ratings."])
    return found


def wordings(request: ReportRequest, result: Result) -> dict[str, str]:
    """The text of each item of the result's instrument."""
    name = result.group.get("instrument")
    own = (one for one in request.instruments if name in (None, one.name))
    return {item.id: item.wording for instrument in own for item in instrument.items}


def quoted(item: str, texts: dict[str, str]) -> str:
    return f"{item} (“{clipped(texts[item], 70)}”)" if texts.get(item) else item


def item_table(request: ReportRequest, named_items: Iterable[tuple[Result, str]]) -> pl.DataFrame:
    rows = {(item, wordings(request, result).get(item)): None for result, item in named_items}
    schema = {"item": pl.String, "wording": pl.String}
    return pl.DataFrame([row for row in rows if row[1] is not None], schema, orient="row")


def within(result: Result, results: Sequence[Result]) -> str:
    """ " (gpt-4o)", and nothing where there is one result."""
    return f" ({named(result.group)})" if len(results) > 1 and result.group else ""
