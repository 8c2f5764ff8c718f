"""Format 1's answers, read as format 2's. No file is changed: a run derives its rows anew."""

from typing import TYPE_CHECKING

from panelist.dataset.schema import TYPED, own_name
from panelist.dataset.views import identifier, literal

if TYPE_CHECKING:
    from panelist.dataset.manifest import Manifest

_SQL_TYPES = {"answer_number": "DOUBLE", "answer_codes": "INTEGER[]", "answer_amounts": "DOUBLE[]"}


def added_columns(manifest: "Manifest") -> list[str]:
    """SQL for the columns that format 1 lacks. It has only ratings, so all but labels are null."""
    values = {"answer_label": _label(manifest)}
    return [
        f"CAST({values.get(name, 'NULL')} AS {_SQL_TYPES.get(name, 'VARCHAR')}) "
        f"AS {identifier(own_name(name, manifest.design))}"
        for name in TYPED
    ]


def _label(manifest: "Manifest") -> str:
    """An expression, as a join would change the order of the rows."""
    cases = []
    for instrument in manifest.instruments:
        scales: dict[str, list[str]] = {}
        for item in instrument.items:
            options = instrument.options_of(item).items()
            labels = " ".join(f"WHEN {c} THEN {literal(text)}" for c, text in options if text)
            scales.setdefault(labels, []).append(literal(item.id))
        cases += [
            f"WHEN instrument = {literal(instrument.name)} AND item IN ({', '.join(ids)}) "
            f"THEN CASE score {labels} END"
            for labels, ids in scales.items()
            if labels
        ]
    return f"CASE {' '.join(cases)} END" if cases else "NULL"
