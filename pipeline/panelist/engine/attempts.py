"""A backend's replies and faults, as attempts to keep."""

import time
from collections.abc import Sequence
from functools import lru_cache

import orjson

from panelist.dataset.calls.attempt import UNREAD, Attempt
from panelist.design.model import Model, Price
from panelist.design.prompts.request import Message, Request
from panelist.engine.cost.tokens import prompt_cut
from panelist.engine.task import Call
from panelist.llm.base import Fault, Reply
from panelist.llm.prices import cost_of


def begin(
    calls: Sequence[Call],
    max_tokens: int,
    at_risk: float | None,
    status: str = "lost",
    read: tuple[Message, ...] = (),
) -> list[Attempt]:
    """The next attempt of each call that shares one request. It is `lost` until more is known.

    `read` is what the model reads, where that is not the request's own messages.
    """
    task = calls[0].task
    shown = _as_json(read or task.request.messages)
    params = orjson.dumps(task.model.sampling).decode()
    now = time.time_ns() // 1000
    return [
        Attempt(
            call_id=call.task.id,
            attempt=call.attempts + 1,
            labels=call.task.labels,
            status=status,
            messages=shown,
            params=params,
            max_tokens=max_tokens,
            cost_at_risk=at_risk and at_risk / len(calls),
            sent_at=now,
        )
        for call in calls
    ]


@lru_cache(256)
def _as_json(messages: tuple[Message, ...]) -> str:
    """Repeats and further tries share one copy."""
    return orjson.dumps([{"role": role, "content": text} for role, text in messages]).decode()


def answered(
    model: Model,
    request: Request,
    size: int,
    attempts: Sequence[Attempt],
    replies: Sequence[Reply],
    price: Price | None,
) -> None:
    """Fill in one request's attempts. Those beyond the replies that came were never made."""
    is_cut, note = bool(replies[0].cut), replies[0].cut
    if not (is_cut or model.is_embedded):
        is_cut, note = prompt_cut(request, size, replies[0].input_tokens)
    for attempt, reply in zip(attempts, replies, strict=False):
        attempt.status, attempt.error = "prompt_cut" if is_cut else UNREAD, note
        attempt.reply, attempt.finish_reason = reply.text, reply.finish_reason
        attempt.served_model, attempt.fingerprint = reply.served_model, reply.fingerprint
        attempt.input_tokens, attempt.output_tokens = reply.input_tokens, reply.output_tokens
        attempt.cached_tokens = reply.cached_tokens
        attempt.cache_write_tokens = reply.cache_write_tokens
        attempt.reasoning_tokens, attempt.envelope = reply.reasoning_tokens, reply.envelope
        attempt.cost = cost_of(reply, price)
        if attempt.cost is not None:
            attempt.cost_at_risk = None
    for attempt in attempts[len(replies) :]:
        attempt.status, attempt.cost_at_risk = "error", None
        attempt.error = f"The server gave {len(replies)} of the {len(attempts)} choices asked for."


def failed(attempts: Sequence[Attempt], fault: Fault, final: bool) -> None:
    """Fill in attempts that brought no reply. A `final` rejection settles its call."""
    status = {"rate_limit": "rate_limited", "rejected": "rejected" if final else "error"}
    for attempt in attempts:
        attempt.status = status.get(fault.kind, "error")
        attempt.error, attempt.envelope = str(fault), fault.body or None
        if not fault.billed:
            attempt.cost_at_risk = None
