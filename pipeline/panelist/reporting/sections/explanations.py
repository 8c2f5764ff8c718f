"""A browser for explanations by cell, item and score."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from panelist.analysis.text.explanations import Explanations
from panelist.errors import InputError
from panelist.reporting.phrases import clipped
from panelist.reporting.request import FEW_PERSONAS, ReportRequest
from panelist.reporting.section import Section, Unsupported

BUDGET = 3_000_000  # bytes of the page
LONGEST = 1_000
_MOST_LEVELS = 500
_ESCAPED = r'[<"\\\x00-\x1f]'  # up to 6 bytes each in JSON


def build(request: ReportRequest) -> Section:
    found = Explanations(request.dataset, request.samples, request.where)
    try:
        written = found.written()
    except InputError:
        raise Unsupported("These answers have no explanations.") from None
    if not (total := sum(int(own.sum()) for own in written)):
        raise Unsupported("No answer with a score has an explanation.")
    columns = _columns(request)
    facets = [_facet(name, request.people[name]) for name in columns]
    codes = {f"facet {k}": own for k, (_, own) in enumerate(facets)}
    chosen, items, strata = _stratified_sample(request, written, codes)
    scores, keys = _facet("score", chosen["score"]), [*codes, "item", "score"]
    texts = found.texts(chosen["person"].to_numpy(), chosen["column"].to_numpy())
    chosen = chosen.with_columns(
        score=scores[1],
        text=_cut(texts, LONGEST),
        persona=_personas(request, columns).gather(chosen["person"]),
    )
    kept = _within_budget(chosen, len(keys))
    data = _packed(kept, keys) | {
        "facets": [*(menu for menu, _ in facets), {"name": "item", "levels": items}, scores[0]],
        "sampled": kept.height < total,
        "every_stratum": (kept["turn"] == 0).sum() == strata,
    }
    notes = [f"All {total:,} explanations are here."]
    if data["sampled"]:
        notes = [
            f"A sample of {kept.height:,} of the {total:,} explanations, drawn with seed "
            f"{request.seed}. Combinations of cell, item and score take turns, so rare answers are "
            "more frequent here than in the data. The dataset has them all."
        ]
    if (texts.head(kept.height).str.len_chars() > LONGEST).any():
        notes.append(f"Explanations are cut at {LONGEST:,} characters.")
    return Section(
        intro="What respondents wrote beside each score, as they gave it.",
        notes=notes,
        browser=data,
    )


def _stratified_sample(
    request: ReportRequest, written: list[NDArray[np.bool_]], facets: dict[str, pl.Series]
) -> tuple[pl.DataFrame, list[str], int]:
    """Explained answers, a random one of each stratum at a time, as far as the page could reach.

    With them come the items' labels and the number of strata.
    """
    items, start, strata, chosen = dict[str, int](), 0, 0, list[pl.DataFrame]()
    by_column: dict[int, list[pl.DataFrame]] = {}
    for sample, own in zip(request.samples, written, strict=True):
        wording = {i.id: i.text for i in sample.instrument.items} if sample.instrument else {}
        for j, item in enumerate(sample.items):
            label = ": ".join(filter(None, (item, clipped(wording.get(item, ""), 160))))
            row = np.flatnonzero(own[:, j]).astype(np.int32)
            part = {"person": start + row, "score": sample.scores[row, j].astype(np.int32)}
            part["item"] = np.full_like(row, items.setdefault(label, len(items)))
            by_column.setdefault(j, []).append(pl.DataFrame(part))
        start += sample.n
    random, keys = np.random.default_rng(request.seed), [*facets, "item", "score"]
    for j, parts in by_column.items():
        rows = pl.concat(parts, rechunk=True)
        rows = rows[random.permutation(rows.height)]
        rows = rows.with_columns(
            **{key: codes.gather(rows["person"]) for key, codes in facets.items()},
            column=j,
            tiebreak=random.random(rows.height),
        ).with_columns(turn=pl.int_range(pl.len()).over(keys), total=pl.len().over(keys))
        strata += int((rows["turn"] == 0).sum())
        # No row takes under 20 bytes, so those past this many cannot be reached.
        chosen = [
            pl.concat([*chosen, rows]).bottom_k(
                BUDGET // 20, by=pl.col("turn") + pl.col("tiebreak")
            )
        ]
    return chosen[0].sort("turn", "tiebreak"), list(items), strata


def _columns(request: ReportRequest) -> list[str]:
    """The design's columns that become menus."""
    few = request.count("persona_id") <= FEW_PERSONAS
    wanted = [*request.samples[0].group, *(request.traits if few else ()), *request.factors]
    return [name for name in dict.fromkeys(wanted) if 1 < request.count(name) <= _MOST_LEVELS]


def _facet(name: str, values: pl.Series) -> tuple[dict[str, Any], pl.Series]:
    """A menu, and each value's place in it."""
    levels = values.unique().sort(nulls_last=True)
    labels = ["not given" if level is None else clipped(level, 80) for level in levels]
    places = (values.rank("dense") - 1).fill_null(len(levels) - 1)
    return {"name": name, "levels": labels}, places


def _cut(texts: pl.Series, most: int) -> pl.Series:
    return (texts.str.head(most) + "…").zip_with(texts.str.len_chars() > most, texts)


def _personas(request: ReportRequest, menus: list[str]) -> pl.Series:
    """A short description of each respondent's persona. Pages are passed on, so people get none."""
    manifest, people = request.dataset.manifest, request.people
    names = [name for name in manifest.attributes if name not in menus][:4]
    if manifest.respondents != "model" or not names:
        return pl.repeat("", people.height, eager=True)
    parts = [_cut(people[name].cast(pl.String), 100) for name in names]
    return pl.select(pl.concat_str(parts, separator=", ", ignore_nulls=True)).to_series()


def _within_budget(rows: pl.DataFrame, facets: int) -> pl.DataFrame:
    """The first rows that fit the budget. A text or a stratum costs only when first used."""

    def cost(name: str) -> pl.Expr:
        column = pl.col(name)
        size = column.str.len_bytes() + 5 * column.str.count_matches(_ESCAPED) + 3
        return size.cast(pl.Int64) * column.is_first_distinct()

    stratum = (pl.col("turn") == 0).cast(pl.Int64) * (4 * facets + 8)
    return rows.filter((cost("text") + cost("persona") + stratum + 20).cum_sum() <= BUDGET)


def _packed(rows: pl.DataFrame, keys: list[str]) -> dict[str, Any]:
    strata = rows.select(*keys, "total").unique().sort(keys).with_row_index("stratum")
    rows = rows.join(strata, keys, maintain_order="left")
    return {
        "strata": strata.drop("stratum").rows(),
        "texts": rows["text"].unique().sort().to_list(),
        "personas": rows["persona"].unique().sort().to_list(),
        "rows": rows.select("stratum", pl.col("text", "persona").rank("dense") - 1).rows(),
    }
