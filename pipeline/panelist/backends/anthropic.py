"""Anthropic's own Messages API. Its OpenAI-compatible endpoint ignores schemas."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import orjson

from panelist.backends.base import Cut, Reply, Response
from panelist.backends.faults import allowances, no_reply
from panelist.backends.http import Endpoint, decode
from panelist.backends.providers import refuse_ignored
from panelist.backends.wire import count, mapping, marked, words
from panelist.design.model import Model
from panelist.design.request import Request
from panelist.errors import InputError, did_you_mean

_SAMPLING = ("temperature", "top_p", "top_k")
_DEARER = ("speed", "inference_geo")
_SETTINGS = (
    *_SAMPLING, *_DEARER, "thinking", "output_config", "stop_sequences", "service_tier", "metadata",
)  # fmt: skip
_INSTEAD = {"stop": "`stop_sequences`", "reasoning_effort": "`output_config: {effort: …}`"}
# From 4.7 on, Claude samples in one way only.
_FIXED_SAMPLING = re.compile(r"claude-[a-z]+-(4-[7-9]|[5-9]|\d\d)\b")
_FINISH = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
}
_MARK = {"cache_control": {"type": "ephemeral"}}


class AnthropicMessages:
    max_concurrency = 256

    def __init__(self, model: Model, key: str | None) -> None:
        _check_settings(model)
        self.model, self.key = model, key
        self.headers = {"anthropic-version": "2026-10-21"}
        if key and key == os.environ.get("ANTHROPIC_AUTH_TOKEN"):
            self.headers["Authorization"] = f"Bearer {key}"
        elif key:
            self.headers["X-Api-Key"] = key
        self._endpoint = Endpoint(model, "/messages", self.headers, key)
        self._settings: dict[str, Any] = {"model": model.name} | model.sampling

    @property
    def method(self) -> str:
        return f"{self.model.name} wrote each reply, and the scores were read from its text."

    def check(self, request: Request) -> None:
        refuse_ignored(self.model, request)

    def body(
        self, request: Request, max_tokens: int, n: int = 1, cuts: Sequence[Cut] = ()
    ) -> dict[str, Any]:
        messages = marked(request.messages, cuts, _MARK)
        system = list(takewhile(lambda message: message["role"] == "system", messages))
        body = self._settings | {"max_tokens": max_tokens, "messages": messages[len(system) :]}
        if system:
            body["system"] = [block for message in system for block in _blocks(message["content"])]
        if request.schema:
            form = {"format": {"type": "json_schema", "schema": request.schema}}
            body["output_config"] = self._settings.get("output_config", {}) | form
        return body

    async def send(
        self, request: Request, max_tokens: int, seeds: Sequence[int], cuts: Sequence[Cut] = ()
    ) -> Response:
        status, headers, raw = await self._endpoint.post(self.body(request, max_tokens, 1, cuts))
        replies = self.replies(status, headers, raw)
        return Response(replies, allowances(headers, "anthropic-ratelimit-{resource}-{part}"))

    def replies(self, status: int, headers: Mapping[str, str], raw: bytes) -> list[Reply]:
        """The one reply in a response. Raises `Fault` where there is none."""
        payload = decode(raw)
        message = mapping(payload)
        if status != 200 or not isinstance(message.get("content"), list):
            raise no_reply(self.model, status, payload, raw, headers)
        texts = [
            block.pop("text")
            for block in map(mapping, message["content"])
            if block.get("type") == "text" and isinstance(block.get("text"), str)
        ]
        usage, reason = mapping(message.get("usage")), words(message.get("stop_reason"))
        read = count(usage, "cache_read_input_tokens") or 0
        written = count(usage, "cache_creation_input_tokens") or 0
        uncached = count(usage, "input_tokens")
        thought = count(mapping(usage.get("output_tokens_details")), "thinking_tokens")
        reply = Reply(
            "".join(texts) if texts else None,
            _FINISH.get(reason or "", reason),
            words(message.get("model")),
            input_tokens=None if uncached is None else uncached + read + written,
            output_tokens=count(usage, "output_tokens"),
            cached_tokens=read,
            cache_write_tokens=written,
            reasoning_tokens=thought or 0,
            envelope=orjson.dumps(message).decode(),
        )
        return [reply]

    async def close(self) -> None:
        await self._endpoint.close()


def _blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _check_settings(model: Model) -> None:
    def refuse(why: str) -> InputError:
        return InputError(f"Model '{model.title}': {why}")

    settings = model.sampling
    for name in sorted(settings.keys() - set(_SETTINGS)):
        fix = f"Use {_INSTEAD[name]}." if name in _INSTEAD else did_you_mean(name, _SETTINGS)
        raise refuse(f"Anthropic has no setting `{name}`. {fix}")
    if model.n > 1:
        raise refuse("Anthropic gives one reply a request. Remove `n`.")
    if (fixed := [n for n in _SAMPLING if n in settings]) and _FIXED_SAMPLING.search(model.name):
        raise refuse(f"Claude 4.7 and later refuse `{fixed[0]}`. Remove it from `params`.")
    if not isinstance(heat := settings.get("temperature", 1), int | float) or not 0 <= heat <= 1:
        raise refuse("Anthropic's temperature is a number from 0 to 1.")
    if not isinstance(config := settings.get("output_config", {}), dict) or "format" in config:
        raise refuse("write `output_config: {effort: …}`. `ask: {format: json}` sets its format.")
    budget = count(mapping(settings.get("thinking")), "budget_tokens")
    if budget and model.token_limit and budget >= model.token_limit:
        raise refuse("thinking counts against `max_tokens`. Raise it above `budget_tokens`.")
    if model.price is None and (dear := [name for name in _DEARER if name in settings]):
        raise refuse(f"`{dear[0]}` can change the price. Add `price: {{input: …, output: …}}`.")
