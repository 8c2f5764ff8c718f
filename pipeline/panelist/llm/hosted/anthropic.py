"""Anthropic's own Messages API. Its OpenAI-compatible endpoint ignores schemas."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, ClassVar

import orjson

from panelist.design.prompts.request import Request
from panelist.errors import did_you_mean
from panelist.llm.base import CacheBreakpoint, Reply
from panelist.llm.hosted.backend import HostedModel
from panelist.llm.hosted.faults import no_reply
from panelist.llm.hosted.http import decode
from panelist.llm.params import check_spelling, refusal, thinking_budget
from panelist.llm.wire import count, mapping, marked, words

_FINISH = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
}
_INSTEAD = {
    "stop": "Use `stop_sequences`.",
    "reasoning_effort": "Use `output_config: {effort: …}`.",
}
_MARK = {"cache_control": {"type": "ephemeral"}}


class AnthropicMessages(HostedModel):
    path, limit_headers = "/messages", "anthropic-ratelimit-{resource}-{part}"
    own_headers: ClassVar = {"anthropic-version": "2026-10-21"}

    def check(self, request: Request) -> None:
        check_spelling(self.model, self.profile)
        if found := self._refusal(request):
            raise refusal(self.model, *found)

    def _refusal(self, request: Request) -> tuple[str, str] | None:
        """Why Anthropic would answer this request with an error, and the fix."""
        model, profile, settings = self.model, self.profile, self.model.sampling
        for name in sorted(settings.keys() - set(known := profile.takes or ())):
            fix = _INSTEAD.get(name) or did_you_mean(name, known)
            return f"Anthropic has no setting `{name}`.", fix
        for name in (name for name in profile.ignores if name in settings):
            return f"it silently ignores {name}.", "Remove it from `params`."
        if model.n > 1 and not profile.choices:
            return "Anthropic gives one reply a request.", "Remove `n`."
        if request.logprobs and not profile.top_logprobs:
            return "Anthropic gives no token probabilities.", "Use another `ask.format`, or model."
        for name in (name for name in profile.refuses if name in settings):
            return f"Claude 4.7 and later refuse `{name}`.", "Remove it from `params`."
        if not 0 <= settings.get("temperature", 1) <= (most := profile.max_temperature or 1):
            return f"Anthropic's temperature is a number from 0 to {most}.", "Change it."
        if not isinstance(config := settings.get("output_config", {}), dict) or "format" in config:
            return "`ask: {format: json}` sets the format.", _INSTEAD["reasoning_effort"]
        if model.token_limit and thinking_budget(model) >= model.token_limit:
            return "thinking counts against `max_tokens`.", "Raise it above `budget_tokens`."
        return None

    def body(
        self, request: Request, max_tokens: int, n: int = 1, cuts: Sequence[CacheBreakpoint] = ()
    ) -> dict[str, Any]:
        messages = marked(request.messages, cuts, _MARK)
        system = list(takewhile(lambda message: message["role"] == "system", messages))
        body = self._settings | {"max_tokens": max_tokens, "messages": messages[len(system) :]}
        if system:
            body["system"] = [block for message in system for block in _blocks(message["content"])]
        if schema := self.model_input(request).schema:
            form = {"format": {"type": "json_schema", "schema": schema}}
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
