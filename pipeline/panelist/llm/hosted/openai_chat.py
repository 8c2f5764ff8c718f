"""Any OpenAI-compatible Chat Completions endpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import orjson

from panelist.design.model import TOKEN_LIMITS, Model
from panelist.design.prompts.request import Request
from panelist.errors import InputError
from panelist.llm.base import CacheBreakpoint, Fault, Reply
from panelist.llm.hosted.backend import HostedModel
from panelist.llm.hosted.faults import error_of, is_filtered, no_reply
from panelist.llm.hosted.http import decode
from panelist.llm.params import check_address, check_ignored, check_spelling, refusal, top_logprobs
from panelist.llm.providers import profile_of, server_of
from panelist.llm.structured import json_output
from panelist.llm.wire import count, mapping, marked, words

# Mistral's word for a full context, and a gateway's for a filter.
_FINISH = {"model_length": "length", "content_policy_violation": "content_filter"}
# How OpenRouter, vLLM and DeepSeek say that they failed partway through a reply.
_BROKE_OFF = ("error", "abort", "insufficient_system_resource")
_THOUGHTS = ("thinking", "reasoning", "reasoning_text")
_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}


class OpenAIChat(HostedModel):
    path, limit_headers = "/chat/completions", "x-ratelimit-{part}-{resource}"

    def __init__(self, model: Model, key: str | None) -> None:
        super().__init__(model, key)
        self._servers_checked: set[str | None] = {None}
        if self.profile.routes:
            # Or it may pick a host that drops a setting, and cut the middle out of a long prompt.
            routing = mapping(model.sampling.get("provider"))
            self._settings["provider"] = {"require_parameters": True} | routing
            self._settings.setdefault("plugins", [{"id": "context-compression", "enabled": False}])
        if self.profile.cache_marks:
            # Left to itself, OpenAI charges for caching every prompt, read again or not.
            self._settings["prompt_cache_options"] = {"mode": "explicit"}
        stated = (name for name in TOKEN_LIMITS if name in model.params)
        self._limit = next(stated, self.profile.limit_name)

    def check(self, request: Request) -> None:
        model, profile = self.model, self.profile
        check_spelling(model, profile)
        check_address(model, profile)
        if profile.routes and not isinstance(model.sampling.get("provider", {}), dict):
            raise refusal(model, "write its hosts as `provider: {only: [HOST]}`.")
        check_ignored(model, profile, request)
        plain = request.schema and json_output(profile, request.schema).mode == "json_mode"
        if plain and not any("json" in text.casefold() for _, text in request.messages):
            problem = "its JSON mode needs the word JSON in the prompt."
            raise refusal(model, problem, "Print `how_to_reply` in your `ask.template`.")

    def _check_server(self, server: str | None, raw: bytes) -> None:
        found = profile_of(self.model, server)
        try:
            check_ignored(self.model, found, Request((), 0))
        except InputError as error:
            body = raw.decode(errors="replace")
            raise Fault("fatal", str(error), body=body, billed=True) from None
        self._servers_checked.add(server)
        # How to read its replies. Requests stay as they were planned.
        self.profile = replace(
            self.profile,
            cuts_prompts=found.cuts_prompts,
            counts_first_choice=found.counts_first_choice,
        )

    def body(
        self, request: Request, max_tokens: int, n: int, cuts: Sequence[CacheBreakpoint] = ()
    ) -> dict[str, Any]:
        """Nothing unset is sent: newer models refuse even n=1."""
        body = self._settings | {
            "messages": marked(request.messages, cuts, _MARK),
            self._limit: max_tokens,
        }
        if n > 1:
            body["n"] = n
        if request.logprobs:
            body |= {"logprobs": True, "top_logprobs": top_logprobs(self.model, self.profile)}
        if request.schema:
            mode, schema = json_output(self.profile, request.schema)
            if schema:
                named = {"name": "answers", "strict": True, "schema": schema}
                body["response_format"] = {"type": "json_schema", "json_schema": named}
            elif mode == "json_mode":
                body["response_format"] = {"type": "json_object"}
        return body

    def replies(self, status: int, headers: Mapping[str, str], raw: bytes) -> list[Reply]:
        payload = decode(raw)
        choices = payload.get("choices") if status == 200 and isinstance(payload, dict) else None
        choices = list(map(mapping, choices)) if isinstance(choices, list) else []
        if good := [choice for choice in choices if _is_answer(choice)]:
            if (server := server_of(payload)) not in self._servers_checked:
                self._check_server(server, raw)
            return self._read(payload, good)
        if choices and not payload.get("error"):
            why = f"The reply broke off ({_finish(choices[0])})."
            payload = {"error": choices[0].get("error") or why}
        if is_filtered(error_of(payload)):
            # That is this respondent's outcome, and costs nothing.
            text = raw.decode(errors="replace")
            return [Reply(None, "content_filter", input_tokens=0, output_tokens=0, envelope=text)]
        fault = no_reply(self.model, status, payload, raw, headers)
        fault.billed |= bool(choices)
        raise fault

    def _read(self, payload: dict[str, Any], choices: list[dict[str, Any]]) -> list[Reply]:
        usage = mapping(payload.get("usage"))
        prompt = mapping(usage.get("prompt_tokens_details"))
        spent, written = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
        thought = count(mapping(usage.get("completion_tokens_details")), "reasoning_tokens") or 0
        if spent is not None and written is not None:
            # Gemini and xAI bill reasoning that completion_tokens leaves out.
            hidden = max(0, (count(usage, "total_tokens") or 0) - spent - written)
            written = max(written + hidden, written + thought * (thought > written))
            thought = thought or hidden
        served = words(payload.get("model"))
        fingerprint = words(payload.get("system_fingerprint") or payload.get("provider"))
        # OpenRouter's hosts differ in price. With the user's own key, its cost is only its fee.
        charged = usage.get("cost") if self.profile.routes and not usage.get("is_byok") else None
        # Usage covers the request: its input goes to the first choice, and its output is shared.
        counted = 1 if self.profile.counts_first_choice else len(choices)
        replies = []
        for index, choice in enumerate(choices):
            text, declined = _take_text(mapping(choice.get("message")))
            first = index == 0
            replies.append(
                Reply(
                    declined if declined and not text else text,
                    "refusal" if declined else _finish(choice),
                    served,
                    fingerprint,
                    None if spent is None else spent * first,
                    None if written is None or index >= counted else (written + index) // counted,
                    (count(prompt, "cached_tokens") or 0) * first,
                    (count(prompt, "cache_write_tokens") or 0) * first,
                    (thought + index) // len(choices),
                    orjson.dumps(payload | {"choices": [choice]}).decode(),
                    charged / len(choices) if isinstance(charged, int | float) else None,
                )
            )
        return replies


def _take_text(message: dict[str, Any]) -> tuple[str | None, str | None]:
    """A message's text and refusal. Plain text is taken out, so that it is stored once."""
    content, declined = message.get("content"), words(message.get("refusal"))
    if isinstance(content, list):
        parts = [part for part in map(mapping, content) if part.get("type") not in _THOUGHTS]
        return "".join(words(part.get("text")) or "" for part in parts), declined
    return message.pop("content") if isinstance(content, str) else None, declined


def _finish(choice: dict[str, Any]) -> str | None:
    """Gemini adds its filter's name, as in "content_filter: RECITATION"."""
    reason = (words(choice.get("finish_reason")) or "").partition(":")[0]
    return _FINISH.get(reason, reason) or None


def _is_answer(choice: dict[str, Any]) -> bool:
    if choice.get("error") or (reason := _finish(choice)) in _BROKE_OFF:
        return False
    return isinstance(choice.get("message"), dict) or reason in ("content_filter", "length")
