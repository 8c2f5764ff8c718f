"""A survey's responses as rows of `answers`."""

import numpy as np
import polars as pl

from panelist.dataset.schema import NO_ANSWER, NOT_SHOWN, answers_frame, with_design
from panelist.design.ask import DEFAULT_VARIANT
from panelist.importing.survey.survey import Responses
from panelist.questionnaire.instrument import Instrument


def answer_rows(
    responses: Responses, instrument: Instrument, design: pl.Schema, rows: slice
) -> pl.DataFrame:
    """A row for each item of the respondents in `rows`. An empty answer is `missing`.

    The responses' design must name each one's `model`.
    """
    people, ids = responses.design[rows], [item.id for item in instrument.answered]
    n, p = people.height, len(ids)
    person, item = np.divmod(np.arange(n * p), p)
    blocks = [_ratings(responses, instrument, rows)] if instrument.ratings else []
    blocks += [own[rows] for own in responses.others.values()]
    stacked = [*(one.id for one in instrument.ratings), *responses.others]
    places = np.array(list(map({name: at for at, name in enumerate(stacked)}.get, ids)))
    own = pl.concat(blocks, how="diagonal", rechunk=True)[places[item] * n + person]
    own = own.with_columns(item=pl.Series(ids).gather(item))

    def by_row(wide: pl.DataFrame) -> pl.Series:
        return pl.concat(wide[rows].get_columns(), rechunk=True).gather(item * n + person)

    if responses.explanations is not None:
        own = own.with_columns(explanation=by_row(responses.explanations))
    if responses.positions is not None:
        own = own.with_columns(
            item_position=by_row(responses.positions.cast(pl.Int32, strict=False))
        )
    if "call_id" in people:  # PhDGPT's release names its calls.
        own = own.with_columns(people["call_id"].gather(person))
    variant = pl.coalesce("variant" if "variant" in people else None, pl.lit(DEFAULT_VARIANT))
    people = people.with_columns(instrument=pl.lit(instrument.name), variant=variant)
    who = people.select(pl.col(name).cast(dtype) for name, dtype in with_design(design, {}).items())
    return answers_frame(who[person], own, design)


def _ratings(responses: Responses, instrument: Instrument, rows: slice) -> pl.DataFrame:
    """One item's rows after the other's."""
    scores, items = responses.scores[rows], instrument.ratings
    offset, sign = np.array([instrument.keying(item) for item in items]).T
    item = np.repeat(np.arange(len(items)), len(scores))
    status = np.isnan(scores).astype(np.uint8)
    for number, marks in enumerate((responses.no_answer, responses.not_shown), 2):
        if marks is not None:
            status[marks[rows]] = number
    score = pl.Series(scores.ravel("F"), nan_to_null=True).cast(pl.Int32)
    codes = scores if responses.unscored is None else np.fmax(scores, responses.unscored[rows])
    labels, slots = list[str | None](), []
    for one, column in zip(items, codes.T, strict=True):
        options = instrument.options_of(one)
        # NaN sorts after every code, where the label is null.
        slots.append(len(labels) + np.searchsorted(list(options), column))
        labels += [*(text or None for text in options.values()), None]
    return pl.DataFrame(
        {
            "subscale": pl.Series(map(instrument.subscale_of, items)).gather(item),
            "score": score,
            "keyed_score": pl.Series((offset + sign * scores).ravel("F"), nan_to_null=True),
            "status": pl.Series(["ok", "missing", NO_ANSWER, NOT_SHOWN]).gather(status.ravel("F")),
            "answer_label": pl.Series(labels, dtype=pl.String).gather(np.concatenate(slots)),
        }
    )
