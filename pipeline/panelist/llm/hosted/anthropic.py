"""Anthropic's own Messages API. Its OpenAI-compatible endpoint ignores schemas."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import orjson

from panelist.design.model import Model
from panelist.design.prompts.request import Request
from panelist.llm.base import CacheBreakpoint, Reply
from panelist.llm.hosted.backend import HostedModel
from panelist.llm.hosted.faults import no_reply
from panelist.llm.hosted.http import decode
from panelist.llm.providers import provider_of
from panelist.llm.wire import count, mapping, marked, words

_FINISH = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
}
_MARK = {"cache_control": {"type": "ephemeral"}}


class AnthropicMessages(HostedModel):
    path, limit_headers = "/messages", "anthropic-ratelimit-{resource}-{part}"

    def __init__(self, model: Model, key: str | None) -> None:
        headers = {"anthropic-version": "2026-10-21"}
        if key and provider_of(model) == "Azure":
            headers["X-Api-Key"] = key
        elif key:
            headers["Authorization"] = f"Bearer {key}"
        super().__init__(model, key, headers)

    def body(
        self, request: Request, max_tokens: int, n: int = 1, cuts: Sequence[CacheBreakpoint] = ()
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

    def replies(self, status: int, headers: Mapping[str, str], raw: bytes) -> list[Reply]:
        payload = decode(raw)
        message = mapping(payload)
        if status != 200 or not isinstance(message.get("content"), list):
            raise no_reply(self.model, status, payload, raw, headers)
        usage, reason = mapping(message.get("usage")), words(message.get("stop_reason"))
        # Anthropic says to discard a reply that left its schema. It stays in the envelope.
        blocks = [] if reason == "schema_enforcement_failed" else message["content"]
        texts = [
            block.pop("text")
            for block in map(mapping, blocks)
            if block.get("type") == "text" and isinstance(block.get("text"), str)
        ]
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


def _blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
