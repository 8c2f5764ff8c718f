"""One model's tokens and cost in a study, and what each way of saving is worth."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from panelist.dataset.shard import Shard
from panelist.design.model import Price
from panelist.design.prompts.grid import Grid
from panelist.design.prompts.pages import Form, Page
from panelist.design.waves.recall import answer_line
from panelist.engine.connection import Connection
from panelist.engine.cost.caching import TOGETHER, Caching, plan_caching
from panelist.engine.cost.estimate import (
    BYTES_A_TOKEN_RANGE,
    CostEstimate,
    Range,
    as_range,
    cost_range,
)
from panelist.engine.cost.tokens import BYTES_A_TOKEN, size_of
from panelist.engine.options import Options
from panelist.fieldwork.job import StudyJob

# Stands for an answer without options, of about the usual length.
_OPEN = "x" * 100


class _TurnTokens(NamedTuple):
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


def estimate(job: StudyJob, connection: Connection) -> CostEstimate:
    grid, model, price = job.grid, connection.model, connection.price
    spec = grid.study.spec
    asked = grid.personas * grid.cells * spec.repeats
    caching = connection.caching
    if caching is None and model.cache is not False:
        caching = plan_caching(model, price, job.tasks(Shard()))
    turns = partial(_turns, grid, connection, caching, asked)
    routes: dict[Form, list[list[tuple[Page, ...]]]] = {
        form: [path.conversations(form) for path in paths.extremes]
        for form, paths in grid.paths.items()
    }
    for own in (c for c in grid.conversations if c.model is model and not c.form.script):
        routes.setdefault(own.form, [[]])[0].append(own.pages)
    totals, limits = [], []
    for form, carried in _askings(grid, routes):
        ways = [list(turns(conversations, carried)) for conversations in routes[form]]
        totals.append(_over_paths(list(map(_total, ways))))
        limits += [turn.limit for way in ways for turn in way]
    total = _TurnTokens._make(asked * column for column in _total(totals))
    cost, ceiling = cost_range(price, total.sent, total.said, total.limit, spec.reasks)
    savings = {}
    if price and cost and any(cost):
        savings = {"`batch=True`": (cost[0] / 2, cost[1] / 2)} if connection.profile.batches else {}
        savings |= _input_savings(connection, price, spec.repeats, total, caching)
    limit, (fewest, most) = max(limits, default=0), grid.calls_a_model
    return CostEstimate(
        model.title, connection.method, most, as_range(total.sent),
        as_range(total.said), limit, cost, ceiling, savings, fewest if fewest < most else None,
    )  # fmt: skip


def _askings(
    grid: Grid, routes: Mapping[Form, list[list[tuple[Page, ...]]]]
) -> Iterator[tuple[Form, np.ndarray]]:
    """Each time that a form is asked, with the tokens that its wave tells and remembers."""
    schedule, memory, none = grid.schedule, grid.study.spec.memory, np.zeros(2)
    yield from ((form, none) for form in routes if form.task or not schedule.waves)
    for variant, ask in grid.study.variants.items():
        remembered = none
        # Outside a system message, the persona is part of every conversation remembered.
        persona = 0 if ask.persona == "system" else float(grid.sizes.mean())
        for wave in schedule.waves:
            forms, before = schedule.forms(wave, variant), remembered
            for form in forms:
                yield form, before + schedule.sizes[wave] / BYTES_A_TOKEN_RANGE
                opening = schedule.sizes[wave] + persona
                ways = np.array([_left_behind(way, memory, opening) for way in routes[form]])
                remembered = remembered + np.array([ways[:, 0].min(), ways[:, 1].max()])


def _left_behind(
    conversations: Sequence[Sequence[Page]], memory: str, opening: float
) -> np.ndarray:
    """The tokens that later waves carry of these conversations, each with its `opening` bytes."""
    pages = [page for own in conversations for page in own]
    if memory == "conversation":
        sent = opening * sum(map(bool, conversations)) + sum(len(page.text) for page in pages)
        return sent / BYTES_A_TOKEN_RANGE + sum(np.array(page.tokens[:2]) for page in pages)
    questions = [one for page in pages for one in page.questions if memory == "answers"]
    answers = (
        max((label for _, label in one.options), key=len, default=_OPEN) for one in questions
    )
    return sum(map(len, map(answer_line, questions, answers))) / BYTES_A_TOKEN_RANGE


def _total(turns: Sequence[_TurnTokens]) -> _TurnTokens:
    none = np.zeros(2)
    columns = zip(_TurnTokens(none, none, 0, none, none, none), *turns, strict=True)
    return _TurnTokens(*(np.sum(column, axis=0) for column in columns))


def _over_paths(ways: Sequence[_TurnTokens]) -> _TurnTokens:
    """Each low figure from the path where it is lowest, and each high one likewise."""
    columns = (np.array(column) for column in zip(*ways, strict=True))
    ends: Iterator[Any] = (
        np.array([column[:, 0].min(), column[:, 1].max()]) if column.ndim > 1 else column.max()
        for column in columns
    )
    return _TurnTokens(*ends)


def _input_savings(
    connection: Connection, price: Price, repeats: int, total: _TurnTokens, caching: Caching | None
) -> dict[str, Range]:
    model, tokens = connection.model, {}
    n = min(repeats, model.n if model.n > 1 else 10)
    if n > 1 and total.shareable.any() and connection.profile.choices and not model.is_embedded:
        title = f"`n: {model.n}` (set)" if model.n > 1 else f"`n: {n}`, if the model takes it"
        tokens[title] = (1 - 1 / n) * total.shareable
    if caching and price.cached_input is not None:
        title = f"Prompt caching (automatic, where {caching.least_tokens:,} tokens recur)"
        tokens[title] = total.cached
        if (more := total.cached_if_last - total.cached)[0] > 0.02 * total.sent[0]:
            tokens["`ask: {persona: last}`, a change of design that lets more be cached"] = more
    return {title: as_range(saved * price.input / 1e6) for title, saved in tokens.items()}


def _turns(
    grid: Grid,
    connection: Connection,
    caching: Caching | None,
    asked: int,
    conversations: Iterable[Sequence[Page]],
    carried: np.ndarray,
) -> Iterator[_TurnTokens]:
    context = float(grid.sizes.mean()) - float(grid.sizes[0, 0])
    first = grid.contexts.render(0, 0)
    none, spread = np.zeros(2), BYTES_A_TOKEN / BYTES_A_TOKEN_RANGE
    for pages in filter(None, conversations):
        request, form = pages[0].request(first), pages[0].form
        sent, before = (size_of(request) + context) / BYTES_A_TOKEN_RANGE + carried, none
        alone = len(pages) == 1 and not grid.schedule.waves
        for turn, page in enumerate(pages):
            sent = sent + len(page.text) / BYTES_A_TOKEN_RANGE * bool(turn)
            limit = connection.token_limit(page.request(first), Options())
            said = np.minimum(limit, page.tokens[:2])
            cached = if_last = none
            if caching and alone:
                cached = if_last = spread * caching.saved.get((form.variant, form.name), 0)
                questions = len(page.text.encode()) / BYTES_A_TOKEN
                movable = form.ask.persona != "last" and not grid.study.spec.history
                if movable and not form.is_shuffled and questions >= caching.least_tokens:
                    writes = min(1, TOGETHER / asked)
                    gain = (1 - writes) * caching.rates.read - writes * caching.rates.write
                    if_last = np.maximum(cached, spread * questions * gain)
            elif caching and len(pages) > 1:
                stored = sent * (sent >= caching.least_tokens)
                written = (stored - before) * (turn + 1 < len(pages))
                cached = if_last = before * caching.rates.read - written * caching.rates.write
                before = stored
            shareable = sent if alone and not form.is_shuffled else none
            most = np.array([said[0], limit if connection.profile.reasons else said[1]])
            yield _TurnTokens(sent, most, limit, shareable, cached, if_last)
            sent = sent + said
