"""Any OpenAI-compatible Chat Completions endpoint."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from panelist.backends.base import Fault, Reply, Response
from panelist.backends.faults import allowances, classify, error_of
from panelist.backends.http import Endpoint, decode
from panelist.backends.providers import is_openai
from panelist.design.model import TOKEN_LIMITS, Model
from panelist.design.request import Request

_FILTERED = ("content_filter", "content_policy_violation")


class OpenAIChat:
    max_concurrency = 256

    def __init__(self, model: Model, key: str | None) -> None:
        self.model = model
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._endpoint = Endpoint(model, "/chat/completions", headers, key)
        self._settings = {"model": model.name} | model.sampling
        if model.host == "openrouter.ai":
            # Or it may pick a host that drops a setting.
            routing = {"require_parameters": True} | model.sampling.get("provider", {})
            self._settings["provider"] = routing
        # OpenAI's reasoning models refuse max_tokens; Ollama knows no other name.
        usual = "max_completion_tokens" if is_openai(model) else "max_tokens"
        self._limit = next((name for name in TOKEN_LIMITS if name in model.params), usual)

    @property
    def method(self) -> str:
        return f"{self.model.name} wrote each reply, and the scores were read from its text."

    def body(self, request: Request, max_tokens: int, n: int) -> dict[str, Any]:
        """The request as JSON. Nothing unset is sent: newer models refuse even n=1."""
        body = self._settings | {
            "messages": [{"role": role, "content": content} for role, content in request.messages],
            self._limit: max_tokens,
        }
        if n > 1:
            body["n"] = n
        if request.logprobs:
            body = {"top_logprobs": 20} | body | {"logprobs": True}
        if request.schema:
            schema = {"name": "answers", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    async def send(self, request: Request, max_tokens: int, seeds: Sequence[int]) -> Response:
        status, headers, raw = await self._endpoint.post(self.body(request, max_tokens, len(seeds)))
        replies = self.replies(status, headers, raw)
        return Response(replies, allowances(headers, "x-ratelimit-{part}-{resource}"))

    def replies(self, status: int, headers: Mapping[str, str], raw: bytes) -> list[Reply]:
        """The choices in a response. Raises `Fault` where there are none, whatever the status."""
        payload = decode(raw)
        choices = payload.get("choices") if status == 200 and isinstance(payload, dict) else None
        choices = choices if isinstance(choices, list) else []
        if good := [choice for choice in choices if _is_answer(choice)]:
            return self._read(payload, good)
        text = raw.decode(errors="replace")
        error = error_of(choices[0] if choices else payload)
        if error.get("code") in _FILTERED:
            # Azure refuses the prompt itself. That is this respondent's outcome, and costs nothing.
            return [Reply(None, "content_filter", input_tokens=0, output_tokens=0, envelope=text)]
        if status == 200 and not error.get("message"):
            message = f"{self.model.title} at {self.model.host} answered 200 without a reply."
            raise Fault("transient", f"{message} Check `base_url`.", body=text[:20_000])
        raise classify(self.model, status, error, text, headers)

    def _read(self, payload: dict[str, Any], choices: list[dict[str, Any]]) -> list[Reply]:
        usage = _mapping(payload.get("usage"))
        prompt = _mapping(usage.get("prompt_tokens_details"))
        spent, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
        thought = _count(_mapping(usage.get("completion_tokens_details")), "reasoning_tokens") or 0
        if spent is not None and written is not None:
            # Gemini and xAI bill reasoning that completion_tokens leaves out.
            hidden = max(0, (_count(usage, "total_tokens") or 0) - spent - written)
            written = max(written + hidden, written + thought * (thought > written))
            thought = thought or hidden
        served = _words(payload.get("model"))
        fingerprint = _words(payload.get("system_fingerprint") or payload.get("provider"))
        replies = []
        for index, choice in enumerate(choices):
            message = _mapping(choice.get("message"))
            content = message.get("content")
            if isinstance(content, str):
                del message["content"]
            elif isinstance(content, list):
                parts = (part.get("text") for part in map(_mapping, content))
                content = "".join(part for part in parts if isinstance(part, str))
            refusal = _words(message.get("refusal"))
            # Usage covers the request: its input goes to the first choice, its output is shared.
            first = index == 0
            replies.append(
                Reply(
                    content if isinstance(content, str) and (content or not refusal) else refusal,
                    "refusal" if refusal else _words(choice.get("finish_reason")),
                    served,
                    fingerprint,
                    None if spent is None else spent * first,
                    None if written is None else (written + index) // len(choices),
                    (_count(prompt, "cached_tokens") or 0) * first,
                    (_count(prompt, "cache_write_tokens") or 0) * first,
                    (thought + index) // len(choices),
                    orjson.dumps(payload | {"choices": [choice]}).decode(),
                )
            )
        return replies

    async def close(self) -> None:
        await self._endpoint.close()


def _is_answer(choice: Any) -> bool:
    if (
        not isinstance(choice, dict)
        or choice.get("error")
        or choice.get("finish_reason") == "error"
    ):
        return False
    return isinstance(choice.get("message"), dict) or choice.get("finish_reason") in _FILTERED


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _words(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def _count(usage: dict[str, Any], key: str) -> int | None:
    value = usage.get(key)
    return int(value) if isinstance(value, int | float) and 0 <= value < 1e12 else None
