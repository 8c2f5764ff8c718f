"""`twins`: how well personas predict the answers of the real people they stand for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from panelist.analysis.calibration.demographics import Demographic, demographics_of
from panelist.analysis.calibration.labels import ItemLabels, item_labels
from panelist.analysis.calibration.pairs import (
    People,
    Twins,
    matched_people,
    read_people,
    twin_samples,
    with_one_id,
)
from panelist.analysis.calibration.predictions import predicted_items
from panelist.analysis.calibration.twin_item import Subgroup, SubgroupGap, TwinItem
from panelist.analysis.humans.persona_join import persona_ids
from panelist.analysis.result import Results
from panelist.analysis.samples.columns import Columns, names
from panelist.analysis.samples.source import InstrumentLike, Sample, Source, unpooled
from panelist.analysis.seeds import check_seed
from panelist.errors import InputError, listed
from panelist.files.tables.columns import find_column
from panelist.importing.survey.survey import Survey
from panelist.stats.arrays import Floats, Mask
from panelist.stats.calibration import agreement
from panelist.stats.calibration.shares import gain_interval
from panelist.stats.inference.multiplicity import adjusted
from panelist.stats.intervals.moment_intervals import correlation_interval

# Fewer people get no interval, no baseline from demographics and no figures as a subgroup.
FEW_PEOPLE = 20


def twins(
    source: Source,
    *,
    human: Source,
    retest: Source | None = None,
    demographics: Columns = (),
    calibrate: bool = False,
    blocks: ItemLabels = None,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    human_where: str | None = None,
    seed: int = 0,
) -> Results[TwinItem]:
    """Do personas that stand for real people answer as those people do?

    Such a persona is called a twin. Each item's answers are compared person by person, and are set
    beside guesses that need no model.

    - `human` has the real people's answers. Each person is matched with the twin that has the same
      id.
    - `retest` has the same people's answers on another occasion, which show about the most that a
      twin can reach.
    - `demographics` names the columns that make subgroups, and from which the answers are guessed
      without a model. By default they are the personas' attributes.
    - `calibrate` also predicts each person's answers to the items that only the twins were asked.
      The predictions are in the results' `tables()["Predictions"]`.
    - `blocks` says which items belong together, as a dict or as a table with the columns item and
      block. It needs `calibrate`, whose predictions are tested with whole blocks held out where no
      related item is known.

    It returns a `TwinItem` for each item and group.
    """
    check_seed(seed)
    if blocks is not None and not calibrate:
        raise InputError("`blocks=` needs `calibrate=True`.")
    source, human = with_one_id(source, human)
    found = twin_samples(source, instrument, where, names(by), names(demographics))
    return twins_of(found, human, retest, names(demographics), calibrate, blocks, human_where, seed)


def twins_of(
    found: Sequence[Sample],
    human: Source,
    retest: Source | None = None,
    demographics: Sequence[str] = (),
    calibrate: bool = False,
    blocks: ItemLabels = None,
    human_where: str | None = None,
    seed: int = 0,
) -> Results[TwinItem]:
    """`twins`, for samples that are already read."""
    forms = {one.instrument_name: one for one in found}
    humans = {name: read_people(human, one, human_where, "human") for name, one in forms.items()}
    if not any(humans.values()):
        raise InputError(
            f"The humans answered none of the twins' items ({listed(found[0].items, 6)}).",
            "Head their columns with the items' ids.",
        )
    retest = retest if retest is None else _with_id_of(retest, human)
    again = {
        name: None if retest is None else read_people(retest, one, None, "retest")
        for name, one in forms.items()
    }
    if retest is not None and not any(again.values()):
        raise InputError("`retest=` has none of the twins' items.")
    everyone, results = persona_ids([one.design for one in found]), []
    groups: dict[tuple[tuple[str, Any], ...], list[tuple[Twins, People]]] = {}
    for sample in found:
        own, name = Twins(sample), sample.instrument_name
        first, second = (matched_people(side[name], own, everyone) for side in (humans, again))
        groups.setdefault(sample.group_without("instrument"), []).append((own, first))
        unasked = [] if calibrate else _unasked(own, first)
        warnings = (*sample.warnings, *first.warnings, *second.warnings, *unasked)
        results += _corrected(list(_items(own, first, second, demographics, warnings, seed)))
    if not results:
        raise InputError("No person and their twin both answered any item.")
    if not calibrate:
        return Results(results)
    labels = item_labels(blocks, "block", [item for one in found for item in one.items])
    predicted = [
        item
        for pairs in groups.values()
        for item in predicted_items([t for t, _ in pairs], [p for _, p in pairs], labels)
    ]
    if not predicted:
        raise InputError(
            "The humans answered every item, so there is nothing to predict.",
            "Leave `calibrate=True` out.",
        )
    return Results([*results, *predicted])


def _with_id_of(retest: Source, human: Source) -> Source:
    """A second occasion's table is read as the first is, unless it says otherwise."""
    second, first = unpooled(retest), unpooled(human)
    if isinstance(retest, Survey) or not (isinstance(second, Survey) and isinstance(first, Survey)):
        return second
    who = first.id and find_column(second.cells().frame.columns, first.id)
    return replace(second, id=who, missing=first.missing, shift=first.shift, labels=first.labels)


def _unasked(own: Twins, people: People) -> list[str]:
    items = np.array(own.sample.items)[np.isnan(people.answers).all(axis=0)].tolist()
    return [f"No human answered {listed(items, 6)}. `calibrate=True` predicts them."] * bool(items)


def _items(
    own: Twins,
    people: People,
    retest: People,
    demographics: Sequence[str],
    warnings: tuple[str, ...],
    seed: int,
) -> Iterator[TwinItem]:
    sample = own.sample
    if np.isnan(people.answers).all():
        return
    kinds = demographics_of(own.design, people.design, demographics, sample.factors)
    for at, item in enumerate(sample.items):
        everyone, answers = people.answers[:, at], sample.scores[:, at]
        both = ~np.isnan(everyone + own.answers[:, at])
        if not (n := int(both.sum())):
            continue
        truth, guess, span = everyone[both], own.answers[both, at], _span(own, at, everyone)
        # Each repeat is scored as it stands, and a persona's repeats count once together.
        lost, theirs = np.where(np.isnan(answers), np.nan, 0), everyone[own.owner]
        hits = own.means(agreement.hits(answers, theirs) + lost)[both]
        near = None if span is None else own.means(agreement.closeness(answers, theirs, span))[both]
        r = None if span is None else agreement.correlation(guess, truth)
        baselines: dict[str, agreement.Agreement | None] = dict.fromkeys(
            ("majority", "demographics", "retest")
        )
        baselines["majority"], enough = agreement.majority(truth, span), n >= FEW_PEOPLE
        if kinds and enough:
            levels = np.column_stack([one.codes[both] for one in kinds.values()])
            baselines["demographics"] = agreement.from_demographics(levels, truth, span, seed)
        if (twice := both & ~np.isnan(retest.answers[:, at])).any():
            second = retest.answers[twice, at]
            baselines["retest"] = agreement.agreement(second, everyone[twice], span)
        gain = hits - agreement.hits(np.array(agreement.commonest(truth)), truth)
        gaps = (
            _gap(name, replace(one, codes=one.codes[both]), truth, guess, hits, near)
            for name, one in kinds.items()
        )
        each = np.arange(n)
        yield TwinItem(
            group=sample.group,
            n=n,
            warnings=(*warnings, *_item_warnings(item, truth, guess, everyone, r, span)),
            item=item,
            text=own.definitions[at].text if own.definitions else "",
            r=r,
            r_interval=correlation_interval(guess, truth, each)
            if r is not None and enough
            else None,
            accuracy=float(hits.mean()),
            gain_interval=gain_interval(gain, each) if enough else None,
            closeness=None if near is None else float(near.mean()),
            baselines=baselines,
            gaps=tuple(filter(None, gaps)),
        )


def _span(own: Twins, at: int, humans: Floats) -> float | None:
    """The range of the item's scale, or else of the answers seen."""
    if not own.is_ordered(at):
        return None
    ends = [*np.unique(humans), *np.unique(own.sample.scores[:, at])]
    if instrument := own.sample.instrument:
        item = own.definitions[at]
        ends += [*instrument.scale_of(item), *(e for e in (item.min, item.max) if e is not None)]
    return float(np.nanmax(ends) - np.nanmin(ends))


def _item_warnings(
    item: str, truth: Floats, guess: Floats, everyone: Floats, r: float | None, span: float | None
) -> list[str]:
    found, n, asked = [], len(truth), int((~np.isnan(everyone)).sum())
    if n < FEW_PEOPLE:
        found.append(f"Only {n} people and their twins answered, which is too few for intervals.")
    elif (truth == guess).all():
        found.append(
            f"Every twin's {item} is its person's. If the personas were told it, name it in "
            "`demographics=`."
        )
    elif r is None and span is not None:
        side = "twin" if np.ptp(guess) == 0 else "person"
        found.append(f"Every {side} gave the same answer, so there is no correlation.")
    if n < 0.9 * asked:
        found.append(f"The twins of {asked - n:,} of the {asked:,} who answered gave no answer.")
    return found


def _gap(
    name: str, kind: Demographic, truth: Floats, guess: Floats, hits: Floats, near: Floats | None
) -> SubgroupGap | None:
    members = {level: kind.codes == code for code, level in enumerate(kind.levels)}
    members = {level: rows for level, rows in members.items() if rows.sum() >= FEW_PEOPLE}
    if len(members) < 2:
        return None
    scores = {level: (hits if near is None else near)[rows] for level, rows in members.items()}
    worst, *_, best = sorted(scores, key=lambda level: scores[level].mean())
    levels = [
        Subgroup(
            level, int(rows.sum()), float(hits[rows].mean()), *_ordered(truth, guess, near, rows)
        )
        for level, rows in members.items()
    ]
    gap = float(scores[best].mean() - scores[worst].mean())
    return SubgroupGap(name, best, worst, gap, agreement.equal_means(scores.values()), (*levels,))


def _ordered(truth: Floats, guess: Floats, near: Floats | None, rows: Mask) -> list[float | None]:
    if near is None:
        return [None] * 4
    r = agreement.correlation(guess[rows], truth[rows])
    return [float(near[rows].mean()), r, float(truth[rows].mean()), float(guess[rows].mean())]


def _corrected(items: Sequence[TwinItem]) -> list[TwinItem]:
    holm = iter(adjusted([gap.p for item in items for gap in item.gaps]))
    return [replace(i, gaps=(*(replace(gap, p=next(holm)) for gap in i.gaps),)) for i in items]
