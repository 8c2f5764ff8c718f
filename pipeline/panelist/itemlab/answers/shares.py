"""Each code's share of the answers, by condition."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from panelist.analysis.samples.columns import Columns, column, names
from panelist.analysis.samples.source import groups
from panelist.analysis.samples.units import level_codes
from panelist.analysis.samples.weights import SampleWeights
from panelist.dataset.schema import WAVE, own_name
from panelist.itemlab.answers.texts import ItemTexts
from panelist.stats.arrays import Floats
from panelist.stats.survey.shares import SurveyDesign, weighted_shares

# A factor with more levels, such as a random number in the flow, is split by only on request.
_MOST_LEVELS = 20


def conditions(rows: pl.DataFrame, factors: Sequence[str], by: Columns) -> list[str]:
    """Models, variants and waves always stay apart. Without `by`, so do the factors' levels."""
    design = rows.drop("answer_text")
    asked = [column(design, name) for name in names(by)]
    chosen = asked or [name for name in factors if 1 < design[name].n_unique() <= _MOST_LEVELS]
    settings = ["model", "variant", *[WAVE] * (WAVE in factors)]
    apart = [name for name in settings if design[name].n_unique() > 1]
    return list(dict.fromkeys([*apart, *chosen]))


def code_shares(
    texts: ItemTexts,
    marks: Mapping[str, Floats],
    codes: Sequence[str],
    keys: list[str],
    weights: SampleWeights | None,
) -> pl.DataFrame:
    """Of the `n` answers that a coder coded whole. Each persona counts once, as in `topline`."""
    place = {text: unit for unit, text in enumerate(texts.distinct)}
    units = texts.rows["answer_text"].replace_strict(place, return_dtype=pl.Int64).to_numpy()
    is_one, parts = texts.rows["persona_id"].n_unique() == 1, []
    for _, rows in groups(texts.rows, keys):
        own = texts.rows[rows]
        persona = np.arange(len(rows)) if is_one else level_codes(own["persona_id"]) - 1
        first = np.unique(persona, return_index=True)[1]
        design, members = SurveyDesign(np.ones(len(first))), np.arange(len(first))
        if weights and not is_one:
            design, members, _ = weights.design_of(own)
            members = members[first]
        for coder, given in marks.items():
            coded = np.isfinite(given[units[rows]]).all(axis=1)
            sums = np.zeros((len(first), len(codes)))
            np.add.at(sums, persona[coded], given[units[rows[coded]]])
            counts = np.bincount(persona[coded], minlength=len(first))
            means = sums / np.maximum(counts, 1)[:, None]
            found = weighted_shares(design, members, means, (counts > 0).astype(float))
            figures = {"coder": coder, "code": codes, "n": counts.sum(), "uncoded": (~coded).sum()}
            figures |= {"share": found.shares, "low": found.low, "high": found.high}
            frame = pl.DataFrame({own_name(name, keys): each for name, each in figures.items()})
            parts.append(frame.select(*(pl.lit(own[key].head(1)).first() for key in keys), "*"))
    return pl.concat(parts).fill_nan(None)
