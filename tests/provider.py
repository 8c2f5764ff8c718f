"""A scriptable stand-in for an OpenAI-compatible endpoint, on loopback. It is not a model.

Set `provider.script` to a function of an `Asked`. It returns the reply's text, a list of texts (one
per choice), a body as a dict, an aiohttp response, or None for the usual answer; it may be async.
"""

import asyncio
import inspect
import json
import re
import threading
import time
from dataclasses import dataclass

from aiohttp import web


@dataclass
class Asked:
    number: int
    body: dict
    headers: dict
    at: float
    http: web.Request

    @property
    def prompt(self):
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def items(self):
        """The last message's items, as {id: text} in the order shown."""
        lines = re.findall(r"^(\w+): (.+)$", self.body["messages"][-1]["content"], re.MULTILINE)
        return {name: text for name, text in lines if re.search(r"\d", name)}

    @property
    def options(self):
        """The options, as {number: label} in the order shown."""
        text = self.body["messages"][-1]["content"]
        lines = re.findall(r"^ *(-?\d+)(?: = (.*))?$", text, re.MULTILINE)
        return {int(number): label for number, label in lines}

    def answer(self, score=None):
        """A well-formed reply. `score` is a number or a function of the item's text."""
        score = next(iter(self.options)) if score is None else score
        scores = {
            name: score(text) if callable(score) else score for name, text in self.items.items()
        }
        if "response_format" in self.body:
            fields = {
                n: {"score": s, "explanation": f"Reply {self.number}."} for n, s in scores.items()
            }
            return json.dumps(fields)
        return "\n".join(f"{name}: {s}: Reply {self.number}." for name, s in scores.items())


def completion(
    texts, finish_reason="stop", model="stand-in", input_tokens=2000, output_tokens=50, **usage
):
    texts = texts if isinstance(texts, list) else [texts]
    choices = [
        {
            "index": i,
            "message": {"role": "assistant", "content": text},
            "finish_reason": finish_reason,
        }
        for i, text in enumerate(texts)
    ]
    counts = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens * len(texts)}
    return {"id": "chatcmpl-1", "model": model, "choices": choices, "usage": counts | usage}


def error(status, code=None, message="Something went wrong.", headers=None, **fields):
    body = {"error": {"message": message, "type": code, "code": code} | fields}
    return web.json_response(body, status=status, headers=headers)


class Provider:
    """`routes` are further aiohttp routes to serve."""

    def __init__(self, routes=()):
        self.script = lambda asked: None
        self.latency = 0.0
        self.asked = []
        self.in_flight = self.most_in_flight = 0
        self._loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=2**28)
        app.add_routes([web.post("/v1/chat/completions", self._chat), *routes])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(
            web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        )
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    async def _chat(self, request):
        body = await request.json()
        asked = Asked(len(self.asked) + 1, body, dict(request.headers), time.monotonic(), request)
        self.asked.append(asked)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            result = self.script(asked)
            result = await result if inspect.isawaitable(result) else result
            if isinstance(result, web.StreamResponse):
                return result
            await asyncio.sleep(self.latency)
        finally:
            self.in_flight -= 1
        result = [asked.answer()] * body.get("n", 1) if result is None else result
        if not isinstance(result, dict):
            result = completion(result, input_tokens=len(asked.prompt) // 4)
        return web.json_response(result)

    async def _shut_down(self):
        await self._runner.cleanup()
        waiting = asyncio.all_tasks() - {asyncio.current_task()}
        for task in waiting:
            task.cancel()
        await asyncio.gather(*waiting, return_exceptions=True)

    def close(self):
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
