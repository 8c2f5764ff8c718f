"""Whether a server that makes room in silence has let the model read all of its prompt.

Ollama does so in three ways (`server/prompt.go`, `llm/llama_server.go`). It drops a conversation's
oldest turns until the rest fits. It cuts a prompt that is still too long, to the context or to
about half of it. And when a reply fills the context, it shifts the beginning out and writes on.
Its OpenAI-compatible endpoint can switch none of them off, and reports none.
"""

from typing import Any

from panelist.design.prompts.request import Request
from panelist.llm.base import Fault, Reply
from panelist.llm.hosted.http import Endpoint, decode
from panelist.llm.wire import count, mapping

# Ollama's default on the smallest machines.
_USUAL_CONTEXT = 4096
# More than a chat template puts around a message, or a cut keeps from the beginning.
_MARGIN = 64
_LONGER = "Give it a longer context: for Ollama, set OLLAMA_CONTEXT_LENGTH."


class OverflowCheck:
    def __init__(self, endpoint: Endpoint, url: str, name: str, stated: int | None) -> None:
        self._endpoint, self._root, self._name = endpoint, url.removesuffix("/v1"), name
        self._stated = stated
        self._loaded: int | None = None
        self._assumed = _USUAL_CONTEXT
        self._has_api = True

    async def loss(self, request: Request, reply: Reply) -> str | None:
        """What the model lost of its prompt, and the fix; None if nothing."""
        if not (read := reply.input_tokens):
            return None
        known = await self._loaded_context() or self._stated
        while self._assumed < read:
            self._assumed *= 2
        context = known or self._assumed
        fix = _LONGER if known else f"{_LONGER} Then state it, as `profile: {{context: …}}`."
        size = f"{'its' if known else 'what may be its whole'} context of {context:,} tokens"
        if read + (reply.output_tokens or 0) >= context:
            return f"The prompt and the reply filled {size}, so the server cut the prompt. {fix}"
        if read < 0.9 * (words := sum(len(text.split()) for _, text in request.messages)):
            return f"The server read {read:,} tokens of a prompt of {words:,} words. {fix}"
        if _may_be_cut(request, read, context) and not await self._fits(request, read):
            return f"The prompt does not surely fit {size}, and the server cuts in silence. {fix}"
        return None

    async def _loaded_context(self) -> int | None:
        """Asked after each reply, since the server may have been started again with another."""
        loaded = (await self._ask("/api/ps")).get("models")
        for model in loaded if isinstance(loaded, list) else ():
            name = str(mapping(model).get("name")).casefold()
            if name in (self._name.casefold(), f"{self._name}:latest".casefold()):
                self._loaded = count(model, "context_length")
        return self._loaded

    async def _fits(self, request: Request, read: int) -> bool:
        """Ollama's own API can be told not to cut, and then refuses what does not fit."""
        body = {
            "model": self._name,
            "messages": [message._asdict() for message in request.messages],
            "stream": False,
            "truncate": False,
            "options": {"num_predict": 1},
        }
        whole = count(await self._ask("/api/chat", body), "prompt_eval_count")
        # A template may add a few tokens for a setting, such as thinking, that is left out here.
        return whole is not None and whole <= read + 8

    async def _ask(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """Nothing where it fails: the reply in hand must be kept all the same."""
        if not self._has_api:
            return {}
        try:
            status, _, raw = await self._endpoint.request(body, self._root + path)
        except Fault:
            return {}
        # A gateway may pass on /v1 alone.
        self._has_api = bool(body) or not 300 <= status < 500
        return mapping(decode(raw)) if status == 200 else {}


def _may_be_cut(request: Request, read: int, context: int) -> bool:
    """No text has more tokens than bytes, and Ollama drops no more turns than it must."""
    sizes = [len(text.encode()) + _MARGIN for _, text in request.messages]
    turns = [size for size, m in zip(sizes, request.messages, strict=True) if m.role != "system"]
    halved = 0 <= read - context // 2 <= _MARGIN
    return sum(sizes) >= context and (halved or read + max(turns[:-1], default=0) > context)
