"""People's typed answers, without those that could tell who they are."""

from collections.abc import Collection, Mapping

import polars as pl

from panelist.errors import listed
from panelist.files.identifiers import mentions_identifier, names_identifier
from panelist.questionnaire.instrument import Instrument

REMOVED = "[removed]"


def without_identifiers(
    answers: Mapping[str, pl.DataFrame],
    instrument: Instrument,
    human: pl.Series,
    kept: Collection[str],
) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """Each item's rows, and notes. The items `kept` stay whole."""
    found, counts = dict(answers), {}
    for item in (i for i in instrument.items if i.id in answers and i.id not in kept):
        own = answers[item.id]
        # No value shows that it is a name.
        is_asked = item.type in ("text", "number") and any(
            map(names_identifier, (item.id, item.text))
        )
        text, number = own["answer_text"], own["answer_number"]
        texts = human & (text.is_not_null() if is_asked else mentions_identifier(text))
        numbers = human & number.is_not_null() & is_asked
        if count := (texts | numbers).sum():
            counts[item.id] = count
            changed = text.set(texts | numbers, REMOVED), number.set(numbers, None)
            found[item.id] = own.with_columns(changed)
    note = (
        f"Answers that may identify people are stored as {REMOVED}: "
        f"{listed(f'{item} ({count:,})' for item, count in counts.items())}. To store them, list "
        "their items in `keep=`."
    )
    return found, [note] if counts else []
