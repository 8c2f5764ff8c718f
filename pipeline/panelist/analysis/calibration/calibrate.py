"""`calibrate`: humans' shares on new questions, learnt from those with published results."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from panelist.analysis.calibration.calibration import (
    CalibratedItem,
    Calibration,
    Distances,
    Validation,
)
from panelist.analysis.calibration.labels import ItemLabels, item_labels
from panelist.analysis.calibration.poll import (
    PollItem,
    PollQuestion,
    as_arrays,
    poll_items,
    poll_questions,
)
from panelist.analysis.polls.published import PublishedResults, read_published
from panelist.analysis.polls.shares import PersonaShares, all_personas, persona_shares
from panelist.analysis.result import Results, group_name
from panelist.analysis.samples.columns import Columns
from panelist.analysis.samples.source import InstrumentLike, Source
from panelist.analysis.samples.weights import TargetsLike, TrimLike, WeightsLike
from panelist.analysis.seeds import check_seed
from panelist.errors import InputError, listed
from panelist.files.tables.read import TableSource
from panelist.files.text import normalise
from panelist.llm.embedder import DEFAULT_EMBEDDER, Embedder
from panelist.stats.arrays import Ints, Mask
from panelist.stats.calibration.questions import Questions
from panelist.stats.calibration.shares import CalibratedShares, calibrate_shares
from panelist.stats.calibration.topics import on_new_topic, topic_distances, topics
from panelist.stats.parallel import serial_blas

MIN_KNOWN, FEW_KNOWN = 5, 30
# The Gaussian process holds a matrix of all options by the known ones.
MAX_OPTIONS_IN_ALL = 8_000
_FOLDS, _MOST_FOLDS = 10, 20


@serial_blas()
def calibrate(
    source: Source,
    *,
    published: TableSource,
    surveys: ItemLabels = None,
    instrument: InstrumentLike = None,
    where: str | None = None,
    by: Columns = (),
    weights: WeightsLike = None,
    rake: TargetsLike = None,
    trim: TrimLike = None,
    embedder: str | Path | None = DEFAULT_EMBEDDER,
    seed: int = 0,
) -> Results[Calibration]:
    """What would a real poll have found for the questions that only the personas were asked?

    The personas' errors are learnt from the questions whose real results are known, and their
    shares on the other questions are then corrected.

    - `published` is a table of the known results, with the columns item, code, and share or count.
      At least 5 items need results.
    - `surveys` says which survey each item belongs to, as a dict or as a table with the columns
      item and survey. A question on a new topic is harder to predict. So if an item's survey has no
      published results, its interval comes from a test in which whole surveys are held out. Without
      `surveys`, the item's wording decides whether its topic is new.
    - `embedder` is the small model that compares the questions' wording. With None, they are
      compared by their shared words alone.

    It returns a `Calibration` for each model, variant, cell and group. All of a study's instruments
    are calibrated together.
    """
    check_seed(seed)
    options: dict[str, Any] = {"weights": weights, "rake": rake, "trim": trim}
    groups: dict[tuple[tuple[str, Any], ...], list[PersonaShares]] = {}
    for part in persona_shares(source, instrument=instrument, where=where, by=by, **options):
        key = tuple(pair for pair in part.group.items() if pair[0] != "instrument")
        groups.setdefault(key, []).append(part)
    model = None if embedder is None or str(embedder).lower() == "none" else Embedder(embedder)
    every = [part for parts in groups.values() for part in parts]
    answers = {
        n: one.answers for parts in groups.values() for n, one in poll_items(parts)[0].items()
    }
    results = read_published(published, answers, all_personas(every))
    return Results(
        _calibration(dict(group), parts, results, where, surveys, model, seed)
        for group, parts in groups.items()
    )


def _calibration(
    group: dict[str, Any],
    parts: Sequence[PersonaShares],
    results: PublishedResults,
    where: str | None,
    surveys: ItemLabels,
    embedder: Embedder | None,
    seed: int,
) -> Calibration:
    items, weights = poll_items(parts)
    published, remarks = results.beside(parts[0], where)
    questions = list(poll_questions(items, published, len(weights)))
    known = np.array([one.published is not None for one in questions], bool)
    _check_size(questions, known, group, [] if published else remarks[-1:])
    named = {name: normalise(one.survey) for name, one in published.items() if one.survey}
    named |= item_labels(surveys, "survey", items)
    arrays = as_arrays(questions, weights, embedder)
    is_new, whole, way = _new_topics(arrays, known, [named.get(one.item) for one in questions])
    at_random = np.random.default_rng(seed).permutation(known.sum()) % _FOLDS
    shares = [one.raw * np.nan if one.published is None else one.published for one in questions]
    sizes = np.array([one.respondents for one in questions], float)
    fits = calibrate_shares(arrays, np.concatenate(shares), sizes, [at_random, whole])
    counts = [int((~known & ~is_new).sum()), int(is_new.sum())]
    validations = tuple(map(_validation, fits, ("at random", way), counts))
    # The known questions are shown as under the validation that stands for most of the others.
    chosen = np.where(known, counts[1] > counts[0], is_new).astype(int)
    own: dict[tuple[bool, str], list[int]] = {}
    for index, question in enumerate(questions):
        own.setdefault((bool(known[index]), question.item), []).append(index)
    found: list[dict[str, CalibratedItem]] = [{}, {}]
    for (is_known, name), indices in own.items():
        which = chosen[indices].max()
        found[is_known][name] = _item(
            items[name], {arrays.starts[i]: questions[i] for i in indices},
            fits[which], validations[which].held_out,
        )  # fmt: skip
    means = np.average(
        [(one.raw, one.calibrated, one.no_model) for one in validations],
        axis=0,
        weights=counts if any(counts) else [1, 0],
    ).tolist()
    notes = [note for one in published.values() for note in one.notes]
    warnings = [*(warning for part in parts for warning in part.warnings), *remarks]
    warnings += (
        notes if len(notes) < 5 else [f"{notes[0]} {len(notes) - 1:,} more notes are alike."]
    )
    warnings += _warnings(items, questions, known, validations, fits)
    return Calibration(
        group=group,
        n=len(weights),
        warnings=tuple(dict.fromkeys(warnings)),
        items=found[0],
        validation=Distances(raw=means[0], calibrated=means[1], no_model=means[2]),
        validations=validations,
        known=found[1],
    )


def _check_size(
    questions: Sequence[PollQuestion], known: Mask, group: Mapping[str, Any], causes: Sequence[str]
) -> None:
    if (count := len({one.item for one in questions if one.published is not None})) < MIN_KNOWN:
        whose = f" for {group_name(group)}" if group else ""
        raise InputError(
            f"Calibration needs published results for at least {MIN_KNOWN} items that the "
            f"personas answered, and there are {count}{whose}.",
            " ".join(causes) or "Add more, or see the raw shares with `analyze topline`.",
        )
    if (options := sum(len(one.raw) for one in questions)) > MAX_OPTIONS_IN_ALL:
        raise InputError(
            f"The {len(known):,} items have {options:,} options in all; the limit is "
            f"{MAX_OPTIONS_IN_ALL:,}.",
            "Calibrate a part of them at a time.",
        )


def _new_topics(
    questions: Questions, known: Mask, surveys: Sequence[str | None]
) -> tuple[Mask, Ints, str]:
    """The questions to predict that are on a new topic, and the folds that mirror them."""
    distances = topic_distances(questions)
    polled = [survey or "" for survey, is_known in zip(surveys, known, strict=True) if is_known]
    named = np.array([survey or "" for survey in surveys])
    is_new = np.where(named != "", ~np.isin(named, polled), on_new_topic(distances, known))
    if len(set(polled)) > 1:
        return is_new, np.unique(polled, return_inverse=True)[1] % _MOST_FOLDS, "by survey"
    return is_new, topics(distances[np.ix_(known, known)]), "by topic"


def _validation(fit: CalibratedShares, held_out: str, predicted: int) -> Validation:
    return Validation(
        raw=float(fit.raw.mean()),
        calibrated=float(fit.calibrated.mean()),
        no_model=float(fit.no_model.mean()),
        held_out=held_out,
        predicted=predicted,
        is_raw=fit.is_raw,
        gain_low=fit.gain[0],
        gain_high=fit.gain[1],
    )


def _item(
    item: PollItem, questions: Mapping[int, PollQuestion], fit: CalibratedShares, held_out: str
) -> CalibratedItem:
    """`questions` are the item's, by the place of their first option among all."""
    places = {
        code: (start, at)
        for start, question in questions.items()
        for at, code in enumerate(question.codes)
    }
    options = item.answers.options
    codes = [code for code in options if code in places] if item.part.instrument else sorted(places)
    rows = [sum(places[code]) for code in codes]
    own = [(questions[start], at) for start, at in map(places.__getitem__, codes)]
    return CalibratedItem(
        text=item.answers.text,
        codes=codes,
        labels=[options.get(code, "") for code in codes],
        raw=[float(question.raw[at]) for question, at in own],
        calibrated=fit.shares[rows].tolist(),
        low=fit.low[rows].tolist(),
        high=fit.high[rows].tolist(),
        published=[float(q.published[at]) for q, at in own if q.published is not None] or None,
        held_out=held_out,
        is_raw=fit.is_raw,
    )


def _warnings(
    items: Mapping[str, PollItem],
    questions: Sequence[PollQuestion],
    known: Mask,
    validations: Sequence[Validation],
    fits: Sequence[CalibratedShares],
) -> list[str]:
    found, kept = [], {one.item for one in questions}
    if left := [name for name in items if name not in kept]:
        found.append(f"Left out, for want of answers or of a second option: {listed(left)}.")
    lossy = [name for name, one in items.items() if one.answers.lost > 0.1 * len(one.answers.base)]
    if lossy:
        found.append(f"Many answers are lost, so the raw shares may be biased: {listed(lossy)}.")
    if known.all():
        found.append("Every item has published results, so there is none to predict.")
    if known.sum() < FEW_KNOWN:
        found.append(
            f"Only {known.sum()} questions have published results, so the validation is rough."
        )
    for one, fit in zip(validations, fits, strict=True):
        if one.predicted and one.is_raw:
            found.append(
                f"Held out {one.held_out}, the best calibration had a distance of "
                f"{fit.best_model:.3f}, which is not clearly below the raw {one.raw:.3f}. The "
                "`calibrated` shares are therefore the raw ones."
            )
        if one.predicted and not one.gain_low > 0:
            found.append(
                f"Held out {one.held_out}, it is not established that the personas add anything "
                f"to a prediction with no model ({one.calibrated:.3f} against {one.no_model:.3f})."
            )
    near, far = validations
    if near.predicted and far.calibrated > 1.1 * near.calibrated:
        found.append(
            f"New topics fare worse: held out {far.held_out}, the distance is "
            f"{far.calibrated:.3f}. If a question that is validated at random is from a new "
            "survey, say so with `surveys=`."
        )
    return found
