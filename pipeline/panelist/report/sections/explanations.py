"""A browser for explanations by cell, item and score."""

from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.explanations import explained
from panelist.errors import InputError
from panelist.report.inquiry import FEW_PERSONAS, Inquiry
from panelist.report.phrases import clipped
from panelist.report.section import Section, Unsupported

BUDGET = 3_000_000  # bytes of the page
LONGEST = 1_000
_MOST_LEVELS = 500
_ESCAPED = r'[<"\\\x00-\x1f]'  # up to 6 bytes each in JSON


def build(inquiry: Inquiry) -> Section:
    try:
        found = explained(inquiry.dataset, inquiry.samples, inquiry.where)
    except InputError:
        raise Unsupported("These answers have no explanations.") from None
    people, columns = inquiry.people, _columns(inquiry)
    items, parts, start = dict[str, int](), [], 0
    for sample, index in zip(inquiry.samples, found.index, strict=True):
        wording = {i.id: i.text for i in sample.instrument.items} if sample.instrument else {}
        labels = [
            ": ".join(filter(None, (i, clipped(wording.get(i, ""), 160)))) for i in sample.items
        ]
        codes = np.array([items.setdefault(label, len(items)) for label in labels])
        row, item = np.nonzero(index >= 0)
        score = sample.scores[row, item].astype(int)
        own = {"person": start + row, "item": codes[item], "score": score, "text": index[row, item]}
        parts.append(pl.DataFrame(own))
        start += sample.n
    rows = pl.concat(parts)
    if rows.is_empty():
        raise Unsupported("No answer with a score has an explanation.")
    facets = [_facet(name, people[name]) for name in columns]
    scores = _facet("score", rows["score"])
    keys = [f"facet {k}" for k in range(len(columns))] + ["item", "score"]
    rows = rows.with_columns(
        *(
            codes.gather(rows["person"]).alias(key)
            for key, (_, codes) in zip(keys, facets, strict=False)
        ),
        score=scores[1],
    )
    rows = rows[np.random.default_rng(inquiry.seed).permutation(rows.height)].with_columns(
        turn=pl.int_range(pl.len()).over(keys), total=pl.len().over(keys)
    )
    # No row takes under 10 bytes, so those past this many cannot be reached.
    chosen = rows.sort("turn", maintain_order=True).head(BUDGET // 10)
    texts = found.texts.gather(chosen["text"])
    chosen = chosen.with_columns(
        text=_cut(texts, LONGEST),
        persona=_personas(inquiry, columns).gather(chosen["person"]),
    )
    kept = _affordable(chosen, len(keys))
    data = _packed(kept, keys) | {
        "facets": [
            *(menu for menu, _ in facets),
            {"name": "item", "levels": list(items)},
            scores[0],
        ],
        "sampled": kept.height < rows.height,
        "every_stratum": (kept["turn"] == 0).sum() == (rows["turn"] == 0).sum(),
    }
    notes = [f"All {rows.height:,} explanations are here."]
    if data["sampled"]:
        notes = [
            f"A sample of {kept.height:,} of the {rows.height:,} explanations, drawn with seed "
            f"{inquiry.seed}. Combinations of cell, item and score take turns, so rare answers are "
            "more frequent here than in the data. The dataset has them all."
        ]
    if (texts.head(kept.height).str.len_chars() > LONGEST).any():
        notes.append(f"Explanations are cut at {LONGEST:,} characters.")
    return Section(
        intro="What respondents wrote beside each score, as they gave it.",
        notes=notes,
        browser=data,
    )


def _columns(inquiry: Inquiry) -> list[str]:
    """The design's columns that become menus."""
    few = inquiry.count("persona_id") <= FEW_PERSONAS
    wanted = [*inquiry.samples[0].group, *(inquiry.traits if few else ()), *inquiry.factors]
    return [name for name in dict.fromkeys(wanted) if 1 < inquiry.count(name) <= _MOST_LEVELS]


def _facet(name: str, values: pl.Series) -> tuple[dict[str, Any], pl.Series]:
    """A menu, and each value's place in it."""
    levels = values.unique().sort(nulls_last=True)
    labels = ["not given" if level is None else clipped(level, 80) for level in levels]
    places = (values.rank("dense") - 1).fill_null(len(levels) - 1)
    return {"name": name, "levels": labels}, places


def _cut(texts: pl.Series, most: int) -> pl.Series:
    return (texts.str.head(most) + "…").zip_with(texts.str.len_chars() > most, texts)


def _personas(inquiry: Inquiry, menus: list[str]) -> pl.Series:
    """A short description of each respondent's persona. Pages are passed on, so people get none."""
    manifest, people = inquiry.dataset.manifest, inquiry.people
    names = [name for name in manifest.attributes if name not in menus][:4]
    if manifest.respondents != "model" or not names:
        return pl.repeat("", people.height, eager=True)
    parts = [_cut(people[name].cast(pl.String), 100) for name in names]
    return pl.select(pl.concat_str(parts, separator=", ", ignore_nulls=True)).to_series()


def _affordable(rows: pl.DataFrame, facets: int) -> pl.DataFrame:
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
