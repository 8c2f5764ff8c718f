"""One model's tokens and cost in a study, and what each way of saving is worth."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from panelist.dataset.shard import Shard
from panelist.design.model import Model, Price
from panelist.design.prompts.grid import Grid
from panelist.engine.connection import Connection
from panelist.engine.cost.caching import TOGETHER, Caching, plan_caching
from panelist.engine.cost.tokens import BYTES_A_TOKEN, size_of
from panelist.fieldwork.job import StudyJob
from panelist.llm.prices import most_cost
from panelist.llm.providers import has_batches, may_reason, token_limit

Range = tuple[float, float]

# For a low figure and a high one.
_BYTES_A_TOKEN = np.array([5.0, 3.0])


@dataclass(frozen=True)
class CostEstimate:
    """One model's share. `cost` is None where the price is unknown.

    The ranges are for each call asked once. A model that may reason has its whole token limit as
    the top of its range. `ceiling` is the cost if every reply ran to the limit and was re-asked.
    `cost` is at the full price, and each of `savings` is what it alone would take off that.
    """

    model: str
    method: str
    calls: int
    input_tokens: Range
    output_tokens: Range
    token_limit: int
    cost: Range | None
    ceiling: float | None
    savings: dict[str, Range]


class _Turn(NamedTuple):
    """One of the calls that every respondent has. Tokens are a low and a high figure.

    The last three are input tokens that `n` could share, that caching saves as the study stands,
    and that it would save with the persona last.
    """

    sent: np.ndarray
    said: np.ndarray
    limit: int
    shareable: np.ndarray
    cached: np.ndarray
    cached_if_last: np.ndarray


def estimate(survey: StudyJob, connection: Connection) -> CostEstimate:
    grid, model, price = survey.grid, connection.model, connection.price
    spec = grid.study.spec
    asked = grid.personas * grid.cells * spec.repeats
    caching = connection.caching
    if caching is None and model.cache is not False:
        caching = plan_caching(model, price, survey.tasks(Shard()))
    turns = list(_turns(grid, model, caching, asked))
    total = _Turn(*(asked * np.sum(column, axis=0) for column in zip(*turns, strict=True)))
    cost = ceiling = None
    savings = {}
    if price:
        full = (total.sent * price.input + total.said * price.output) / 1e6
        cost = _range(full)
        ceiling = (1 + spec.reasks) * float(most_cost(price, total.sent[1], total.limit))
        if full.any():
            savings = {"--batch": _range(full / 2)} if has_batches(model) else {}
            savings |= _input_savings(model, price, spec.repeats, total, caching)
    return CostEstimate(
        model.title, connection.method, asked * len(turns), _range(total.sent),
        _range(total.said), max((turn.limit for turn in turns), default=0), cost, ceiling, savings,
    )  # fmt: skip


def _input_savings(
    model: Model, price: Price, repeats: int, total: _Turn, caching: Caching | None
) -> dict[str, Range]:
    tokens = {}
    n = min(repeats, model.n if model.n > 1 else 10)
    if n > 1 and total.shareable.any() and model.backend == "openai":
        title = f"`n: {model.n}` (set)" if model.n > 1 else f"`n: {n}`, if the model takes it"
        tokens[title] = (1 - 1 / n) * total.shareable
    if caching and price.cached_input is not None:
        title = f"Prompt caching (automatic, where {caching.least_tokens:,} tokens recur)"
        tokens[title] = total.cached
        if (more := total.cached_if_last - total.cached)[0] > 0.02 * total.sent[0]:
            tokens["`ask: {persona: last}`, a change of design that lets more be cached"] = more
    return {title: _range(saved * price.input / 1e6) for title, saved in tokens.items()}


def _turns(grid: Grid, model: Model, caching: Caching | None, asked: int) -> Iterator[_Turn]:
    context = float(grid.sizes.mean()) - float(grid.sizes[0, 0])
    none, spread = np.zeros(2), BYTES_A_TOKEN / _BYTES_A_TOKEN
    for index, conversation in enumerate(grid.conversations):
        if conversation.model is not model:
            continue
        request, form = grid.prompt(0, 0, index).request, conversation.form
        sent, before = (size_of(request) + context) / _BYTES_A_TOKEN, none
        limit = token_limit(model, request.answer_tokens)
        alone = len(conversation.pages) == 1
        for turn, page in enumerate(conversation.pages):
            sent = sent + len(page.text) / _BYTES_A_TOKEN * bool(turn)
            said = np.minimum(limit, page.usual_tokens)
            cached = if_last = none
            if caching and alone:
                cached = if_last = spread * caching.saved.get((form.variant, form.name), 0)
                questions = len(page.text.encode()) / BYTES_A_TOKEN
                movable = form.ask.persona != "last" and not grid.study.spec.history
                if movable and not form.is_shuffled and questions >= caching.least_tokens:
                    writes = min(1, TOGETHER / asked)
                    gain = (1 - writes) * caching.rates.read - writes * caching.rates.write
                    if_last = np.maximum(cached, spread * questions * gain)
            elif caching:
                stored = sent * (sent >= caching.least_tokens)
                written = (stored - before) * (turn + 1 < len(conversation.pages))
                cached = if_last = before * caching.rates.read - written * caching.rates.write
                before = stored
            shareable = sent if alone and not form.is_shuffled else none
            most = np.array([said[0], limit if may_reason(model) else said[1]])
            yield _Turn(sent, most, limit, shareable, cached, if_last)
            sent = sent + said


def _range(values: np.ndarray) -> Range:
    return float(min(values)), float(max(values))
