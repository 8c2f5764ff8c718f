"""How far the coders agree: each pair, and all together, overall and by code."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from panelist.analysis.samples.units import MIN_UNITS, level_codes
from panelist.errors import listed
from panelist.files.text import words
from panelist.stats.arrays import Floats, Ints
from panelist.stats.intercoder import (
    FEWEST_CLUSTERS,
    FEWEST_UNITS,
    constant_coders,
    kappa,
    krippendorff_alpha,
)

_NUMBERS = ("observed", "kappa", "kappa_low", "kappa_high", "alpha", "alpha_low", "alpha_high")
_SCHEMA = pl.Schema(
    {"coders": pl.String, "code": pl.String, "n": pl.Int64, "n_kappa": pl.Int64}
    | dict.fromkeys(_NUMBERS, pl.Float64)
)


def answer_clusters(rows: pl.DataFrame, distinct: Sequence[str]) -> tuple[Ints, str]:
    """A label for each distinct answer, shared by those that are not independent, and the scope.

    Answers that differ only in case or punctuation go together, and so do a persona's own. One
    that several personas gave stands apart, or "Nothing" would chain them all into one.
    """
    kinds = pl.DataFrame({"answer_text": distinct, "kind": [words(t) or t for t in distinct]})
    if rows["persona_id"].n_unique() < MIN_UNITS:
        return level_codes(kinds["kind"]), "prompts"
    persona = pl.col("persona_id")
    owners = (
        rows.select("persona_id", "answer_text")
        .join(kinds, "answer_text")
        .group_by("kind")
        .agg(pl.when(persona.n_unique() == 1).then(persona.first().cast(pl.String)))
    )
    label = pl.coalesce("persona " + persona, "text " + pl.col("kind"))
    labels = kinds.join(owners, "kind", "left", maintain_order="left").select(label).to_series()
    return level_codes(labels), "personas"


def agreement_table(
    marks: Mapping[str, Floats], codes: Sequence[str], clusters: Ints
) -> tuple[pl.DataFrame, list[str]]:
    """`marks` has each coder's answers × codes. The rows over all codes have no `code`."""
    sets = [*[tuple(marks)] * (len(marks) > 2), *combinations(marks, 2)]
    rows, notes = [], []
    for coders in sets:
        name, given = " × ".join(coders), np.stack([marks[coder] for coder in coders], axis=1)
        silent, thin = [], False
        for index, code in enumerate([None, *codes], -1):
            own = given if code is None else given[..., [index]]
            k, a = kappa(own, clusters), krippendorff_alpha(own, clusters)
            figures = (a.observed, k.value, k.low, k.high, a.value, a.low, a.high)
            rows.append((name, code, a.n, k.n, *figures))
            silent += [code] if a.n and np.isnan(a.value) else []
            thin |= np.isnan(a.low) and not np.isnan(a.value)
        if len(coders) > 2:
            continue
        both = np.where(np.isfinite(given).all(axis=1, keepdims=True), given, np.nan)
        if np.isnan(both).all():
            notes.append(f"{name}: no answer was coded by both.")
        elif None in silent:
            same = listed(np.array(coders)[constant_coders(both)])
            notes.append(
                f"{name}: {same} gave every answer the same codes, so agreement beyond chance is "
                "not established."
            )
        elif silent:
            notes.append(
                f"{name}: a coder never or always used {listed(silent)}, so there is no "
                "coefficient for that."
            )
        if thin:
            notes.append(
                f"{name}: an interval takes {FEWEST_UNITS} independent answers, or "
                f"{FEWEST_CLUSTERS} personas with several each, and a code that two of them have."
            )
    return pl.DataFrame(rows, _SCHEMA, orient="row").fill_nan(None), notes


def disagreements(
    marks: Mapping[str, Floats], codes: Sequence[str], distinct: Sequence[str]
) -> pl.DataFrame:
    """The answers that two coders coded differently, with each coder's codes."""
    given = np.stack(list(marks.values()), axis=1)
    units = np.flatnonzero(((given == 1).any(axis=1) & (given == 0).any(axis=1)).any(axis=1))
    names = np.array(codes)

    def said(row: Floats) -> str | None:
        return None if np.isnan(row).all() else "; ".join(names[row == 1]) or "none"

    columns = {"answer": [distinct[unit] for unit in units.tolist()]}
    said_by = {coder: [said(row) for row in own[units]] for coder, own in marks.items()}
    return pl.DataFrame(columns | said_by, dict.fromkeys([*columns, *said_by], pl.String))
