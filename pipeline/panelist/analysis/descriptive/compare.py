"""Tests of subscale totals between the levels of a factor, chosen to fit the design."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, get_args

import numpy as np
import polars as pl

from panelist.analysis.descriptive.comparison import Comparison, LevelSummary, Pair, p_text
from panelist.analysis.descriptive.conclusion import MOST_SD_RATIO, Conclusion, conclude
from panelist.analysis.descriptive.factor_design import LEAST_PERSONAS, FactorDesign, Unit
from panelist.analysis.descriptive.loss import Loss, assess_loss, despite_loss, loss_p
from panelist.analysis.result import Results, plain
from panelist.analysis.samples.columns import Columns, chosen_levels, column, names
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, samples
from panelist.analysis.samples.warnings import incomplete
from panelist.errors import EstimationError, InputError, check_choice, listed
from panelist.stats.arrays import Floats
from panelist.stats.inference.multiplicity import Correction, adjusted
from panelist.stats.inference.ranks import kruskal_wallis

MAX_LEVELS = 100


def compare(
    source: Source,
    *,
    factor: str,
    levels: Columns | list[Any] = None,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    unit: Unit | None = None,
    correction: Correction = "holm",
) -> Results[Comparison]:
    """Do the totals differ between the levels of a factor, such as two conditions?

    Each subscale is tested by itself, with the test that fits the design.

    - `factor` is the column whose levels are compared. It may also be "model", "variant" or "wave".
    - `levels` chooses and orders the levels. By default all of them are compared.
    - `unit` says what counts as one observation, and by default the design decides. With ten
      personas or more, each persona counts once, and is compared with itself where it is in several
      levels. The claim is then about personas like these. With fewer, it is about these prompts
      alone. "persona" makes the first kind of claim from any number of personas. "row" gives the
      Kruskal-Wallis test of all the rows, which takes repeats for different people.

    It returns a `Comparison` for each subscale and group.
    """
    if unit is not None:
        check_choice("unit", unit, get_args(Unit))
    if factor.casefold() in (name.casefold() for name in names(by)):
        raise InputError(f"'{factor}' is the factor, so it cannot also be in `by=`.")
    found = samples(source, instrument=instrument, where=where, by=by, pool=[factor.casefold()])
    tests = compare_samples(found, column(found[0].design, factor), levels, unit, correction)
    return Results(tests)


def compare_samples(
    found: Sequence[Sample],
    factor: str,
    levels: Columns | list[Any] = None,
    unit: Unit | None = None,
    correction: Correction = "holm",
) -> list[Comparison]:
    """`compare`, for samples that are read already."""
    wanted = chosen_levels(asked_levels(found, factor), levels, MAX_LEVELS)
    tests = []
    for sample in found:
        design = FactorDesign.of(sample, factor, wanted, unit)
        for subscale in sample.subscales:
            asked = sample.asked(subscale)
            own = design if asked is sample else FactorDesign.of(asked, factor, wanted, unit)
            notes = incomplete(sample, subscale)
            tests.append(_compare(asked, subscale, factor, wanted, own, correction, notes))
    corrected = adjusted([test.p for test in tests], correction)
    return [replace(test, p_adjusted=p) for test, p in zip(tests, corrected, strict=True)]


def asked_levels(found: Sequence[Sample], factor: str) -> pl.Series:
    """The level of everyone who was asked, whether or not they answered."""
    frames = (own for s in found for own in (s.design, s.unanswered, s.unasked))
    return pl.concat(own[factor] for own in frames if own.width)


def _compare(
    sample: Sample,
    subscale: str,
    factor: str,
    wanted: list[Any],
    everyone: FactorDesign,
    correction: Correction,
    notes: list[str],
) -> Comparison:
    silent = len(everyone.level) - sample.n
    totals = np.r_[sample.totals(subscale), np.full(silent, np.nan)]
    keyed = sample.keyed_or_lost(subscale)
    keyed = np.vstack([keyed, np.full((silent, keyed.shape[1]), np.nan)]) if silent else keyed
    known = (everyone.level >= 0) & ~np.isnan(totals)
    design, y = everyone.keep(known), totals[known]
    if not len(y):
        design = replace(design, unit=design.unit or "row")
    levels = _levels(wanted, design, y, everyone, totals, keyed)
    warnings = [*sample.warnings, *notes]
    if unknown := sample.design[factor].null_count():
        warnings.append(f"{unknown:,} respondents have no level, and are left out.")
    if absent := silent - sample.unanswered.height:
        warnings.append(
            f"Personas answer in several levels of {factor}, and {absent:,} of their rows are "
            "absent. These count as lost. If they were never asked, choose the personas who "
            "were with `where=`."
        )
    if empty := [str(level.level) for level in levels if not (level.n or level.incomplete)]:
        warnings.append(f"These levels have no totals, and are left out: {', '.join(empty)}.")
    result = Comparison(
        group=sample.group,
        n=design.personas if design.counted == "persona" else len(y),
        subscale=subscale,
        factor=factor,
        unit=design.counted,
        scope=design.scope,
        rows=len(y),
        correction=correction,
        levels=tuple(levels),
    )
    if result.lost_levels:
        everywhere = everyone.level >= 0
        result = replace(result, loss_p=loss_p(everyone.keep(everywhere), keyed[everywhere]))
        warnings.append(
            "These levels lost too many answers to have any total, so they are left out, and how "
            f"they compare is not established: {listed(map(str, result.lost_levels))}."
        )
    # One persona shows nothing of how personas vary.
    least = 2 if design.counted == "persona" else 1
    tested = [index for index, level in enumerate(levels) if level.n >= least]
    if alone := [str(level.level) for level in levels if 0 < level.n < least]:
        warnings.append(f"These levels have one persona, and are not tested: {listed(alone)}.")
    asked = np.isin(everyone.level, tested)
    try:
        result = _with_ranks(result, design, y)
        scope, design, y = design.scope, everyone.keep(asked & known), totals[asked & known]
        design = design if len(y) == 0 else design.claiming(scope)
        found, loss = conclude(design, y), None
        if np.isnan(keyed := keyed[asked]).any():
            whole, ranges = everyone.keep(asked).claiming(scope), sample.item_ranges(subscale)
            loss = assess_loss(whole, keyed, ranges)
            if loss.differs and design.unit != "row":
                found = despite_loss(found, whole, keyed, ranges)
    except EstimationError as error:
        return replace(result, warnings=(*warnings, str(error)))
    result = _with_conclusion(result, found, loss, tested, _pooled_sd(design, y))
    return replace(result, warnings=(*warnings, *_warnings(result, design, loss)))


def _levels(
    wanted: list[Any],
    design: FactorDesign,
    y: Floats,
    everyone: FactorDesign,
    totals: Floats,
    keyed: Floats,
) -> list[LevelSummary]:
    asked, missing, lost = (
        np.bincount(everyone.level + 1, weights, len(wanted) + 1)[1:]
        for weights in (None, np.isnan(totals), np.isnan(keyed).mean(axis=1))
    )
    return [
        LevelSummary(
            level,
            len(own),
            int(missing[index]),
            float(own.mean()) if len(own) else None,
            float(own.std(ddof=1)) if len(own) > 1 else None,
            float(np.median(own)) if len(own) else None,
            lost=float(lost[index] / max(asked[index], 1)),
        )
        for index, (level, own) in enumerate(
            zip(wanted, design.by_level(y, len(wanted)), strict=True)
        )
    ]


def _with_ranks(result: Comparison, design: FactorDesign, y: Floats) -> Comparison:
    """The row-level figures, which describe the totals whatever the design."""
    used = {level.level: y[design.level == i] for i, level in enumerate(result.levels) if level.n}
    test, labels = kruskal_wallis(list(used.values())), list(used)
    ranks = dict(zip(used, test.mean_ranks.tolist(), strict=True))
    return replace(
        result,
        H=test.H,
        df=test.df,
        epsilon_squared=test.epsilon_squared,
        eta_squared=test.eta_squared,
        levels=tuple(replace(level, mean_rank=ranks.get(level.level)) for level in result.levels),
        pairs=tuple(
            Pair(first=labels[c.first], second=labels[c.second], z=c.z, cliffs_delta=c.delta)
            for c in test.contrasts
        ),
    )


def _pooled_sd(design: FactorDesign, y: Floats) -> float:
    counts = np.bincount(design.level)
    means = np.bincount(design.level, y) / np.maximum(counts, 1)
    return float(np.sqrt(((y - means[design.level]) ** 2).sum() / (counts - 1).clip(0).sum()))


def _with_conclusion(
    result: Comparison, found: Conclusion, loss: Loss | None, tested: list[int], sd: float
) -> Comparison:
    p, (lows, highs) = plain(found.pair_p), plain(found.intervals)
    corrected, figures = adjusted(p, result.correction), {}
    ranks = found.rank_differences
    for i, levels in enumerate(combinations([result.levels[j].level for j in tested], 2)):
        difference = float(found.differences[i])
        figures[levels] = {
            "difference": difference,
            "low": lows[i],
            "high": highs[i],
            "cohens_d": difference / sd if sd > 1e-9 else None,
            "rank_difference": None if ranks is None else float(ranks[i]),
            "p": p[i],
            "p_adjusted": corrected[i],
            "bounds": tuple(loss.bounds[:, i].tolist()) if loss else None,
        }
    return replace(
        result,
        test=found.test,
        tested="means" if ranks is None else "ranks",
        statistic=plain(found.statistic),
        test_df=tuple(plain(found.df)),
        p=plain(found.p),
        loss_p=loss.p if loss and not result.lost_levels else result.loss_p,
        pairs=tuple(replace(p, **figures.get((p.first, p.second), {})) for p in result.pairs),
    )


def _warnings(result: Comparison, design: FactorDesign, loss: Loss | None) -> list[str]:
    found = []
    if design.unit == "row":
        if design.scope == "prompts":
            found.append(
                "This test is row-level: each reply counts as a different person, so p says "
                "nothing of personas in general. Without `unit=`, the test fits the design."
            )
        if small := [str(level.level) for level in result.levels if 0 < level.n < 5]:
            found.append(f"With under 5 totals in {', '.join(small)}, p is only rough.")
    elif design.scope == "prompts":
        count = design.personas
        found.append(
            f"With {count:,} persona{'s' * (count > 1)}, the claim is about these prompts alone. "
            f"One about personas in general takes {LEAST_PERSONAS}, and several in each level."
        )
    if mixed := [list(design.others)[index] for index in design.test.confounded]:
        found.append(f"The effect of {result.factor} cannot be told from that of {listed(mixed)}.")
    if any(pair.difference is not None and pair.low is None for pair in result.pairs):
        found.append(
            "A difference has no interval where the totals do not vary around it, or where they "
            "are skewed and one level is both small and much smaller than the other."
        )
    spreads = {level.level: level.sd for level in result.levels if level.sd is not None}
    if result.tested == "ranks" and spreads:
        narrow, wide = (end(spreads, key=spreads.__getitem__) for end in (min, max))
        if spreads[wide] > MOST_SD_RATIO * spreads[narrow] and not result.largest.means_agree:
            found.append(
                f"The SD is {spreads[narrow]:.2f} in {narrow} and {spreads[wide]:.2f} in {wide}. "
                "With spreads so unlike, ranks can differ where means do not, or the other way "
                "round. For the means, read the interval and not p."
            )
    if loss and loss.differs:
        shares = listed([f"{level.lost:.1%} in {level.level}" for level in result.levels])
        pair, (low, high) = result.largest, result.largest.bounds or (np.nan, np.nan)
        found.append(
            f"Loss differs by {result.factor} (p {p_text(loss.p)}) and may bias the difference: "
            f"answers are missing for {shares}. Whatever they were, {pair.first} minus "
            f"{pair.second} is between {low:.2f} and {high:.2f} in this sample."
            + (" That could change the conclusion, so there is no p." if result.p is None else "")
        )
    return found
