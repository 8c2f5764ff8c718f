"""Models' codes of open answers. Each coding is a dataset of its own, in the folder `codings`.

Codes belong to an answer's words and not to its respondent, so none outlives a change of them.
"""

from collections.abc import Sequence

import polars as pl

from panelist.dataset.layout import MANIFEST, Layout
from panelist.dataset.schema import own_name

CODINGS, CODING, CODES, VIEW = "codings", "code", "codes", "coded_answers"
MODEL_LABELLED = "model-labelled"

_KEYS = ("instrument", "item", "answer_text")
_OWN = {
    "model": "coder",
    "code": "code",
    "applies": "applies",
    "status": "code_status",
    "coded_by": "coded_by",
    "codebook": "codebook",
}
_EMPTY = pl.DataFrame(schema=dict.fromkeys([*_KEYS, *_OWN], pl.String) | {"applies": pl.Boolean})


def coding_folders(layout: Layout) -> list[str]:
    found = layout.folder.glob(f"{CODINGS}/*.{'[0-9a-f]' * 6}/{MANIFEST}")
    return sorted(f"{CODINGS}/{path.parent.name}" for path in found)


def all_codes(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([_EMPTY, *(table.select(_EMPTY.columns) for table in tables)])


def with_codes(answers: pl.DataFrame, codes: pl.DataFrame, design: pl.Schema) -> pl.DataFrame:
    """A row for each of the `answers` that was coded, each coder and each code."""
    keys = [*_KEYS[:2], own_name("answer_text", design)]
    names = dict(zip(_KEYS, keys, strict=True))
    names |= {stored: own_name(shown, design) for stored, shown in _OWN.items()}
    return answers.join(codes.select(names.keys()).rename(names), keys, maintain_order="left_right")
