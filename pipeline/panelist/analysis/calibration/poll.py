"""The personas' shares and the published ones, as one list of questions."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from panelist.analysis.calibration.wording import wording_of
from panelist.analysis.polls.published import Published
from panelist.analysis.polls.shares import ItemShares, PersonaShares
from panelist.llm.embedder import Embedder
from panelist.stats.arrays import Floats
from panelist.stats.calibration.questions import Questions


@dataclass(frozen=True)
class PollItem:
    """An item of a group, whose personas stand in `rows` of the list of all instruments'."""

    part: PersonaShares
    id: str
    rows: np.ndarray

    @property
    def answers(self) -> ItemShares:
        return self.part.items[self.id]


@dataclass(frozen=True)
class PollQuestion:
    """A choice among `options`. Each option of a multi is a question of its own, yes or no.

    `codes` are the item's codes of the first so many options. `positions` has each persona's mean
    place among the options, from 0 to 1. `published` is None for a question to predict.
    """

    item: str
    text: str
    codes: tuple[int, ...]
    labels: tuple[str, ...]
    is_ordered: bool
    raw: Floats
    positions: Floats
    published: Floats | None
    respondents: float


def poll_items(parts: Sequence[PersonaShares]) -> tuple[dict[str, PollItem], Floats]:
    """Every instrument's items, and each persona's weight. A shared id becomes `instrument.id`."""
    ids = pl.concat(part.personas["persona_id"] for part in parts).unique().sort()
    counts, weights, items = Counter(i for p in parts for i in p.items), np.ones(len(ids)), {}
    for part in parts:
        rows = ids.search_sorted(part.personas["persona_id"]).to_numpy()
        weights[rows] = part.weights
        for item in part.items:
            name = (
                f"{part.instrument.name}.{item}" if part.instrument and counts[item] > 1 else item
            )
            items[name] = PollItem(part, item, rows)
    return items, weights


def poll_questions(
    items: Mapping[str, PollItem], published: Mapping[str, Published], personas: int
) -> Iterator[PollQuestion]:
    """The items that some persona answered and that have a choice of options."""
    polled = {own.codes for own in published.values()}
    for name, item in items.items():
        answers, result, instrument = item.answers, published.get(name), item.part.instrument
        if not (answers.base * item.part.weights).any():
            continue
        codes = result.codes if result else (*answers.options,)
        # A table alone does not show the options that no persona chose.
        if not instrument and not result and len(polled) == 1 and {*codes} < {*min(polled)}:
            codes = min(polled)
        places = [codes.index(code) for code in answers.options]
        raw, each = np.zeros(len(codes)), np.full((personas, len(codes)), np.nan)
        raw[places] = item.part.estimate(item.id).shares
        each[item.rows] = answers.shares @ np.eye(len(codes))[places]
        size = result.n if result and result.n else np.nan
        if answers.is_multi:
            for at, code in enumerate(codes):
                share = result.shares[at] if result else np.nan
                yield PollQuestion(
                    name, f"{answers.text} {answers.options[code]}".strip(), (code,),
                    ("Chosen", "Not chosen"), True, np.array([raw[at], 1 - raw[at]]),
                    1 - each[:, at], None if np.isnan(share) else np.array([share, 1 - share]),
                    size,
                )  # fmt: skip
        elif len(codes) > 1:
            # "Don't know" is no point of the scale, so it stands after them whatever its code.
            order = np.argsort([code in answers.no_answer for code in codes], kind="stable")
            codes = tuple(codes[at] for at in order)
            is_rating = not instrument or item.id in {one.id for one in instrument.ratings}
            yield PollQuestion(
                name, answers.text, codes, tuple(answers.options.get(c, "") for c in codes),
                is_rating, raw[order], each[:, order] @ np.linspace(0, 1, len(codes)),
                result.shares[order] if result else None, size,
            )  # fmt: skip


def as_arrays(
    questions: Sequence[PollQuestion], weights: Floats, embedder: Embedder | None
) -> Questions:
    texts, labels = [one.text for one in questions], [one.labels for one in questions]
    return Questions(
        sizes=np.array([len(one.raw) for one in questions]),
        shares=np.concatenate([one.raw for one in questions]).clip(0, 1),
        positions=np.column_stack([one.positions for one in questions]),
        weights=weights,
        ordered=np.array([one.is_ordered for one in questions]),
        # Labels alone are not worth loading a model for.
        wording=wording_of(texts, labels, embedder if any(texts) else None),
    )
