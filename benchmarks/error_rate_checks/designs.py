"""Panelist's designs, and answers to them with a known truth.

rows = layout(40, repeats=5, between={"arm": 2})
trait = persona_values(rng, rows, 0.7) + 0.3 * level(rows, "arm")
source = survey(rows, item_scores(rng, trait, shape="floored"))
"""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from scipy.special import ndtr

import panelist
from panelist.analysis.samples.source import samples

# Where a normal variable is cut into the codes 0 to 3. About half of floored totals are 0.
CUTS = {"symmetric": (-0.9, 0, 0.9), "skewed": (0.2, 1.1, 1.8), "floored": (1.0, 1.7, 2.3)}
LEVELS = np.array(list("abcdefghijkl"))


def layout(personas, repeats=1, *, within=None, between=None):
    """A row per respondent: `persona_id`, and a column per factor, with the levels a, b, c, ….

    `within` and `between` give each factor's number of levels. Every persona answers at all levels
    of the first kind, and at one level of the second, in turn. Filter the rows to unbalance them.
    """
    within, between = within or {}, between or {}
    who, *codes, _ = np.indices((personas, *within.values(), repeats)).reshape(len(within) + 2, -1)
    columns, rest = dict(zip(within, codes, strict=True)), who
    for name, count in between.items():
        rest, columns[name] = np.divmod(rest, count)
    return pl.DataFrame({"persona_id": who} | {name: LEVELS[c] for name, c in columns.items()})


def level(rows, factor):
    """Each row's level as 0, 1, 2, …."""
    return np.searchsorted(LEVELS, rows[factor].to_numpy().astype(str))


def persona_values(rng, rows, sd=1.0, columns=None):
    """A normal value for each persona, or so many `columns` of them, on each of its rows."""
    who = rows["persona_id"].to_numpy()
    return rng.normal(0, sd, (who.max() + 1, *([columns] if columns else [])))[who]


def item_scores(rng, trait, *, items=7, noise=0.7, shape="symmetric"):
    """Codes 0 to 3, rows × items. `trait` has a value for each row, or for each row and item."""
    trait = trait[:, None] if trait.ndim == 1 else trait
    latent = trait + rng.normal(0, noise, (len(trait), max(items, trait.shape[1])))
    return np.digitize(latent, CUTS[shape]).astype(float)


def mean_total(mean, sd, *, items=7, noise=0.7, shape="symmetric"):
    """The true mean total of `item_scores`, for a normal trait."""
    return items * ndtr((mean - np.array(CUTS[shape])) / np.hypot(sd, noise)).sum()


def lose(rng, scores, *, above, chance=0.9, items=1):
    """Those with a total of `above` or more skip the last `items` items, with that chance."""
    skips = (scores.sum(axis=1) >= above) & (rng.random(len(scores)) < chance)
    return np.where(skips[:, None] & (np.arange(scores.shape[1])[::-1] < items), np.nan, scores)


@cache
def scale(items=7, subscales=1):
    """An instrument for `item_scores`, with its items in equal subscales."""
    entries = [{"id": f"Q{i + 1}", "text": f"Item {i + 1}"} for i in range(items)]
    if subscales > 1:
        entries = [e | {"subscale": f"s{i * subscales // items}"} for i, e in enumerate(entries)]
    return panelist.Instrument(name="scale", options=dict.fromkeys(range(4), ""), items=entries)


def table(rows, scores):
    names = [f"Q{i + 1}" for i in range(scores.shape[1])]
    return pl.DataFrame(scores, names, orient="row").fill_nan(None).hstack(rows)


def sampler(rows):
    """A function from `item_scores` to the analyses' samples. It reads `rows` once, as reading a
    table takes most of the time of a quick analysis. Every row needs at least one answer."""

    @cache
    def blank(items):
        scores = np.indices((rows.height, items))[1] % 4
        return samples(survey(rows, scores), instrument=scale(items))[0]

    return lambda scores: [replace(blank(scores.shape[1]), scores=scores, keyed=scores)]


def survey(rows, scores):
    """The answers as a source, in which every column of `rows` but the persona is a factor."""
    return panelist.Survey(table(rows, scores), shift=0, factors=rows.drop("persona_id").columns)
