"""Any OpenAI-compatible Chat Completions endpoint."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from panelist.backends.base import Cut, Reply, Response
from panelist.backends.faults import allowances, error_of, no_reply
from panelist.backends.http import Endpoint, decode
from panelist.backends.providers import is_openai, refuse_ignored, takes_cache_marks
from panelist.backends.wire import count, mapping, marked, words
from panelist.design.model import TOKEN_LIMITS, Model
from panelist.design.request import Request

_FILTERED = ("content_filter", "content_policy_violation")
_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}


class OpenAIChat:
    max_concurrency = 256

    def __init__(self, model: Model, key: str | None) -> None:
        self.model, self.key = model, key
        self.headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._endpoint = Endpoint(model, "/chat/completions", self.headers, key)
        self._settings = {"model": model.name} | model.sampling
        if model.host == "openrouter.ai":
            # Or it may pick a host that drops a setting.
            routing = {"require_parameters": True} | model.sampling.get("provider", {})
            self._settings["provider"] = routing
        if takes_cache_marks(model):
            # Left to itself, OpenAI charges for caching every prompt, read again or not.
            self._settings["prompt_cache_options"] = {"mode": "explicit"}
        # OpenAI's reasoning models refuse max_tokens; Ollama knows no other name.
        usual = "max_completion_tokens" if is_openai(model) else "max_tokens"
        self._limit = next((name for name in TOKEN_LIMITS if name in model.params), usual)

    @property
    def method(self) -> str:
        return f"{self.model.name} wrote each reply, and the scores were read from its text."

    def check(self, request: Request) -> None:
        refuse_ignored(self.model, request)

    def body(
        self, request: Request, max_tokens: int, n: int, cuts: Sequence[Cut] = ()
    ) -> dict[str, Any]:
        """The request as JSON. Nothing unset is sent: newer models refuse even n=1."""
        body = self._settings | {
            "messages": marked(request.messages, cuts, _MARK),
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

    async def send(
        self, request: Request, max_tokens: int, seeds: Sequence[int], cuts: Sequence[Cut] = ()
    ) -> Response:
        body = self.body(request, max_tokens, len(seeds), cuts)
        status, headers, raw = await self._endpoint.post(body)
        replies = self.replies(status, headers, raw)
        return Response(replies, allowances(headers, "x-ratelimit-{part}-{resource}"))

    def replies(self, status: int, headers: Mapping[str, str], raw: bytes) -> list[Reply]:
        """The choices in a response. Raises `Fault` where there are none, whatever the status."""
        payload = decode(raw)
        choices = payload.get("choices") if status == 200 and isinstance(payload, dict) else None
        choices = choices if isinstance(choices, list) else []
        if good := [choice for choice in choices if _is_answer(choice)]:
            return self._read(payload, good)
        failure = choices[0] if choices else payload
        if error_of(failure).get("code") in _FILTERED:
            # Azure refuses the prompt itself. That is this respondent's outcome, and costs nothing.
            text = raw.decode(errors="replace")
            return [Reply(None, "content_filter", input_tokens=0, output_tokens=0, envelope=text)]
        raise no_reply(self.model, status, failure, raw, headers)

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
        replies = []
        for index, choice in enumerate(choices):
            message = mapping(choice.get("message"))
            content = message.get("content")
            if isinstance(content, str):
                del message["content"]
            elif isinstance(content, list):
                parts = (part.get("text") for part in map(mapping, content))
                content = "".join(part for part in parts if isinstance(part, str))
            refusal = words(message.get("refusal"))
            # Usage covers the request: its input goes to the first choice, its output is shared.
            first = index == 0
            replies.append(
                Reply(
                    content if isinstance(content, str) and (content or not refusal) else refusal,
                    "refusal" if refusal else words(choice.get("finish_reason")),
                    served,
                    fingerprint,
                    None if spent is None else spent * first,
                    None if written is None else (written + index) // len(choices),
                    (count(prompt, "cached_tokens") or 0) * first,
                    (count(prompt, "cache_write_tokens") or 0) * first,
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
