"""What answers that are lost more in one arm than in another can have done to its effect."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl
from scipy.special import chdtrc

from panelist.analysis.experiments.results import ALPHA, Effect, figures_of
from panelist.analysis.experiments.sources.groups import Observations
from panelist.analysis.result import plain
from panelist.errors import listed
from panelist.stats.arrays import Floats
from panelist.stats.experiments.factorial import FactorialModel
from panelist.stats.inference.multiplicity import adjusted

E = TypeVar("E", bound=Effect)
UNEVEN_LOSS = "uneven loss"


def despite_attrition(
    effects: Sequence[E], asked: Observations, model: FactorialModel, contrasts: Floats
) -> tuple[list[E], list[str]]:
    """The effects and a warning. `model` and `contrasts` give the effects for all who were asked.

    Where loss differs between the levels compared, the lost answers are set to the ends of the
    scale that make the effect smallest, and then largest (Horowitz & Manski, 2000). The interval
    spans both cases, and p stays only if both bear out its conclusion.
    """
    found, lost = list(effects), np.isnan(asked.y)
    if not lost.any():
        return found, []
    loss = model.tests(lost.astype(float), contrasts)
    # A difference in loss that is the same in every cluster has no error, and is certain.
    p = adjusted(plain(np.where(np.isnan(loss.se) & (np.abs(loss.estimate) > 0), 0, loss.p)))
    uneven = [i for i, own in enumerate(p) if own is not None and own < ALPHA]
    low, high = asked.outcome.ends or (np.nanmin(asked.y), np.nanmax(asked.y))
    for i in (i for i in uneven if found[i].estimate is not None):
        one, raises = found[i], model.row_weights(contrasts[[i]])[:, 0] > 0
        least, most = (
            figures_of(model.tests(np.where(lost, filled, asked.y), contrasts[[i]]))[0]
            for filled in (np.where(raises, low, high), np.where(raises, high, low))
        )
        known = None not in (one.se, least["se"], most["se"])
        if known and one.p is not None and one.p < ALPHA:
            stands = least["low"] > 0 or most["high"] < 0
        else:
            stands = known and min(least["p"], most["p"]) >= ALPHA
        found[i] = replace(
            one,
            low=min(least["low"], one.low or 0) if known else None,
            high=max(most["high"], one.high or 0) if known else None,
            p=one.p if stands else None,
            bounds=(least["estimate"], most["estimate"]),
            note=UNEVEN_LOSS,
        )
    names, warnings = {found[i].factor for i in uneven}, []
    for factor, term in zip(asked.factors, asked.model.terms, strict=False):
        if factor.name in names:
            shares = term.totals(lost.astype(float)) / np.maximum(term.totals(), 1)
            each = (f"{s:.1%} in {level}" for s, level in zip(shares, factor.levels, strict=True))
            warnings.append(
                f"Loss differs by {factor.name}, and may bias its effects: answers are missing "
                f"for {listed(each)}. The intervals allow for any answers from {low:.4g} "
                f"to {high:.4g} in their place. Where those could change the conclusion, there is "
                "no p."
            )
    return found, warnings


def uneven_selection(asked: Observations) -> list[str]:
    """Warnings where a factor changes who is asked the item, or who has no opinion on it."""
    outcome, found = asked.outcome, []
    skipped = pl.Series(" skipped", np.isnan(outcome.values) & ~outcome.lost)
    for factor in asked.factors if skipped.any() else ():
        rows = outcome.design.select(factor.name, skipped).drop_nulls().group_by(factor.name)
        levels = rows.agg(pl.col(" skipped").mean(), pl.len().alias(" rows")).sort(factor.name)
        levels = levels.filter(pl.col(" skipped") < 1)
        shares, sizes = levels[" skipped"].to_numpy(), levels[" rows"].to_numpy()
        if len(shares) < 2 or not (mean := np.average(shares, weights=sizes)):
            continue
        if chdtrc(len(shares) - 1, sizes @ (shares - mean) ** 2 / (mean - mean**2)) < ALPHA:
            each = (f"{share:.0%} in {level}" for level, share, _ in levels.iter_rows())
            found.append(
                f"Who answers this item depends on {factor.name}: it was skipped, or got no "
                f"opinion, for {listed(each)}. The difference may come from who is left, and "
                "not from the condition."
            )
    return found
