"""Loopback stand-ins for OpenAI's Files and Batch APIs, and Anthropic's Messages and batches.

They follow the types in the providers' SDKs, and are not models. Live requests and the lines of a
batch both go through `script`, as in `Provider`. A batch ends at the first look for which
`fate(batch)` gives a state: "completed", "expired", "cancelled" or "failed". `batch.done` is how
many of its lines ran by then.
"""

import json
import random
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web

from tests.provider import Asked, Provider, completion, error


@dataclass
class Held:
    id: str
    lines: list
    metadata: dict | None = None
    created: float = field(default_factory=time.time)
    state: str | None = None
    done: int | None = None
    looks: int = 0
    cancelled: bool = False
    errors: list | None = None
    good: list = field(default_factory=list)
    bad: list = field(default_factory=list)

    @property
    def tokens(self):
        return sum(len(json.dumps(body["messages"])) // 4 for _, body in self.lines)


def jsonl(lines):
    random.Random(1).shuffle(lines := list(lines))
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode()


class Batching(Provider):
    """`intercept(request)` may answer in a route's place; `created(batch)` after it has acted.

    A batch is still validating at its first `validation` looks.
    """

    def __init__(self, routes):
        self.batches, self.batched, self.http = {}, [], []
        self.fate, self.validation = lambda batch: "completed", 0
        self.intercept = self.created = lambda _: None
        super().__init__([web.route(m, path, self._logged(f)) for m, path, f in routes])

    def _logged(self, handler):
        async def handle(request):
            self.http.append(request)
            response = self.intercept(request)
            return await handler(request) if response is None else response

        return handle

    @property
    def sizes(self):
        return [len(batch.lines) for batch in self.batches.values()]

    @property
    def bought(self):
        return len(self.asked) + len(self.batched)

    def _start(self, lines, metadata=None):
        assert len({name for name, _ in lines}) == len(lines)
        batch = Held(f"batch_{len(self.batches) + 1}", lines, metadata)
        self.batches[batch.id] = batch
        response = self.created(batch)
        return web.json_response(self._shown(batch)) if response is None else response

    def _advance(self, batch):
        batch.looks += 1
        if batch.state:
            return
        batch.state = "cancelled" if batch.cancelled else self.fate(batch)
        if batch.state in (None, "failed"):
            return
        for number, (name, body) in enumerate(batch.lines):
            if batch.done is not None and number >= batch.done:
                batch.bad.append(self._not_run(name, batch.state))
                continue
            asked = Asked(self.bought + 1, self._plain(body), {}, time.monotonic(), None)
            self.batched.append(asked)
            result = self.script(asked)
            if isinstance(result, web.Response):
                batch.bad.append(self._line(name, result.status, json.loads(result.body)))
            else:
                batch.good.append(self._line(name, 200, self._reply(asked, result)))

    async def _retrieve(self, request):
        if (batch := self.batches.get(request.match_info["id"])) is None:
            return error(404, message="No batch found.")
        self._advance(batch)
        return web.json_response(self._shown(batch))

    async def _cancel(self, request):
        batch = self.batches[request.match_info["id"]]
        batch.cancelled = True
        return web.json_response(self._shown(batch))

    def _page(self, after):
        """Two at a time, newest first, so that paging is needed."""
        ids = list(self.batches)[::-1]
        rest = ids[ids.index(after) + 1 :] if after else ids
        data = [self._shown(self.batches[name]) for name in rest[:2]]
        last = data[-1]["id"] if data else None
        return web.json_response({"data": data, "has_more": len(rest) > 2, "last_id": last})


class OpenAIServer(Batching):
    def __init__(self):
        self.files = {}
        super().__init__(
            [
                ("POST", "/v1/files", self._upload),
                ("GET", "/v1/files/{id}/content", self._content),
                ("POST", "/v1/batches", self._create),
                ("GET", "/v1/batches", self._list),
                ("GET", "/v1/batches/{id}", self._retrieve),
                ("POST", "/v1/batches/{id}/cancel", self._cancel),
            ]
        )

    async def _upload(self, request):
        form = await request.post()
        assert form["purpose"] == "batch" and form["file"].filename.endswith(".jsonl")
        with form["file"].file as file:
            self.files[name := f"file-{len(self.files)}"] = file.read()
        return web.json_response({"id": name, "object": "file", "purpose": "batch"})

    async def _content(self, request):
        batch, _, kind = request.match_info["id"].rpartition("-")
        return web.Response(body=jsonl(getattr(self.batches[batch], kind)))

    async def _create(self, request):
        asked = await request.json()
        lines = [json.loads(line) for line in self.files[asked["input_file_id"]].splitlines()]
        assert asked["completion_window"] == "24h"
        assert {(line["method"], line["url"]) for line in lines} == {("POST", asked["endpoint"])}
        assert len({line["body"]["model"] for line in lines}) == 1
        return self._start([(line["custom_id"], line["body"]) for line in lines], asked["metadata"])

    async def _list(self, request):
        return self._page(request.query.get("after"))

    def _shown(self, batch):
        return {
            "id": batch.id,
            "object": "batch",
            "status": batch.state
            or ("validating" if batch.looks <= self.validation else "in_progress"),
            "created_at": int(batch.created),
            "metadata": batch.metadata,
            "output_file_id": f"{batch.id}-good" if batch.good else None,
            "error_file_id": f"{batch.id}-bad" if batch.bad else None,
            "errors": batch.errors and {"object": "list", "data": batch.errors},
            "request_counts": {
                "total": len(batch.lines),
                "completed": len(batch.good),
                "failed": len(batch.bad),
            },
        }

    def _plain(self, body):
        return body

    def _reply(self, asked, result):
        result = [asked.answer()] * asked.body.get("n", 1) if result is None else result
        tokens = len(asked.prompt) // 4
        return result if isinstance(result, dict) else completion(result, input_tokens=tokens)

    def _line(self, name, status, body):
        return {"custom_id": name, "response": {"status_code": status, "body": body}, "error": None}

    def _not_run(self, name, state):
        cause = {"code": f"batch_{state}", "message": "This request could not be executed."}
        return {"custom_id": name, "response": None, "error": cause}


def message(text, stop_reason="end_turn", blocks=(), **usage):
    content = [*blocks, *([] if text is None else [{"type": "text", "text": text}])]
    counts = {"input_tokens": 100, "output_tokens": 50} | usage
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "stand-in"}
    return head | {"content": content, "stop_reason": stop_reason, "usage": counts}


def anthropic_error(status, kind, words="Something went wrong."):
    body = {"type": "error", "error": {"type": kind, "message": words}}
    return web.json_response(body, status=status)


def text_of(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


class AnthropicServer(Batching):
    """`asked.body` is in OpenAI's shape, for `Asked` to read; its "sent" is the body as it came."""

    def __init__(self):
        root = "/v1/messages/batches"
        super().__init__(
            [
                ("POST", "/v1/messages", self._live),
                ("POST", root, self._create),
                ("GET", root, self._list),
                ("GET", root + "/{id}", self._retrieve),
                ("GET", root + "/{id}/results", self._results),
                ("POST", root + "/{id}/cancel", self._cancel),
            ]
        )

    async def _live(self, request):
        assert request.headers["anthropic-version"]
        body = self._plain(await request.json())
        asked = Asked(self.bought + 1, body, dict(request.headers), time.monotonic(), request)
        self.asked.append(asked)
        result = self.script(asked)
        if isinstance(result, web.Response):
            return result
        return web.json_response(self._reply(asked, result))

    async def _create(self, request):
        lines = [(line["custom_id"], line["params"]) for line in (await request.json())["requests"]]
        assert all(re.fullmatch(r"[\w-]{1,64}", name) for name, _ in lines)
        return self._start(lines)

    async def _list(self, request):
        for batch in self.batches.values():
            self._advance(batch)
        return self._page(request.query.get("after_id"))

    async def _results(self, request):
        batch = self.batches[request.match_info["id"]]
        return web.Response(body=jsonl(batch.good + batch.bad))

    def _shown(self, batch):
        counts = {"succeeded": len(batch.good), "errored": len(batch.bad), "expired": 0}
        created = datetime.fromtimestamp(batch.created, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": "ended" if batch.state else "in_progress",
            "created_at": created,
            "cancel_initiated_at": created if batch.state == "cancelled" else None,
            "request_counts": counts | {"processing": 0 if batch.state else len(batch.lines)},
            "results_url": batch.state and f"{self.url}/messages/batches/{batch.id}/results",
        }

    def _plain(self, body):
        assert body["max_tokens"] > 0
        assert {turn["role"] for turn in body["messages"]} <= {"user", "assistant"}
        turns = [{"role": "system", "content": body["system"]}] if "system" in body else []
        turns = [turn | {"content": text_of(turn["content"])} for turn in turns + body["messages"]]
        form = body.get("output_config", {}).get("format")
        return {"messages": turns, "sent": body} | ({"response_format": form} if form else {})

    def _reply(self, asked, result):
        return result if isinstance(result, dict) else message(result or asked.answer())

    def _line(self, name, status, body):
        good, bad = {"type": "succeeded", "message": body}, {"type": "errored", "error": body}
        return {"custom_id": name, "result": good if status == 200 else bad}

    def _not_run(self, name, state):
        return {"custom_id": name, "result": {"type": state.replace("cancelled", "canceled")}}
