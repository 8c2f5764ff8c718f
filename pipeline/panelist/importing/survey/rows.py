"""A survey's responses as rows of `answers`."""

import numpy as np
import polars as pl

from panelist.dataset.schema import ANSWER, NO_ANSWER, with_design
from panelist.design.ask import DEFAULT_VARIANT
from panelist.importing.survey.survey import Responses
from panelist.questionnaire.instrument import Instrument


def answer_rows(
    responses: Responses, instrument: Instrument, design: pl.Schema, rows: slice
) -> pl.DataFrame:
    """A row for each item of the respondents in `rows`. An empty answer is `missing`.

    The responses' design must name each one's `model`.
    """
    scores, people = responses.scores[rows], responses.design[rows]
    n, p = scores.shape
    offset, sign = np.array([instrument.keying(item) for item in instrument.items]).T
    person, item = np.divmod(np.arange(n * p), p)

    def by_row(wide: pl.DataFrame) -> pl.Series:
        return pl.concat(wide[rows].get_columns(), rechunk=True).gather(item * n + person)

    score = pl.Series(scores.ravel(), nan_to_null=True)
    status = pl.when(score.is_not_null()).then(pl.lit("ok"))
    unscored = responses.no_answer is not None and pl.Series(responses.no_answer[rows].ravel())
    columns: dict[str, pl.Series | pl.Expr] = {
        "instrument": pl.lit(instrument.name),
        "item": pl.Series(instrument.ids).gather(item),
        "subscale": pl.Series([instrument.subscale_of(i) for i in instrument.items]).gather(item),
        "score": score,
        "keyed_score": pl.Series((offset + sign * scores).ravel(), nan_to_null=True),
        "status": status.when(unscored).then(pl.lit(NO_ANSWER)).otherwise(pl.lit("missing")),
    }
    if responses.explanations is not None:
        columns["explanation"] = by_row(responses.explanations)
    if responses.positions is not None:
        columns["item_position"] = by_row(responses.positions.cast(pl.Int32, strict=False))
    variant = pl.col("variant") if "variant" in people else None
    columns["variant"] = pl.coalesce(variant, pl.lit(DEFAULT_VARIANT))
    schema = with_design(design, ANSWER)
    frame = people.select(name for name in people.columns if name in schema)[person]
    frame = frame.with_columns(**columns)
    return frame.select(
        (pl.col(name) if name in frame else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in schema.items()
    )
