"""Anthropic's Message Batches."""

from collections.abc import Container, Iterator, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote

import httpx2
import orjson

from panelist.design.prompts.request import Request
from panelist.llm.base import Fault
from panelist.llm.batching import NOT_RUN, BatchLookup, BatchStatus, Result, result_of
from panelist.llm.hosted.anthropic import AnthropicMessages
from panelist.llm.hosted.faults import batch_refusal, broken
from panelist.llm.hosted.http import blanked, client_settings, decode, json_lines
from panelist.llm.wire import count, mapping

# The status that each kind of error would have had live.
_STATUS = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
}
# This machine's clock may be wrong by a time zone.
_CLOCK_ERROR = 24 * 3600


class AnthropicBatches:
    def __init__(self, messages: AnthropicMessages) -> None:
        self._messages, self._model = messages, messages.model
        headers = messages.headers | {"Content-Type": "application/json"}
        self._client = httpx2.Client(headers=headers, **client_settings(self._model))

    def _fetch(self, method: str, path: str, **request: Any) -> bytes:
        url = f"{self._model.url}/messages/batches{path}"
        try:
            response = self._client.request(method, url, **request)
        except httpx2.HTTPError as error:
            raise broken(self._model, error) from None
        raw = blanked(response.content, self._messages.secrets)
        if response.status_code != 200:
            raise batch_refusal(self._model, response.status_code, raw, response.headers)
        return raw

    def _object(self, needed: str, method: str, path: str, **request: Any) -> dict[str, Any]:
        found = mapping(decode(self._fetch(method, path, **request)))
        if needed not in found:
            raise broken(self._model, KeyError(needed))
        return found

    def line(self, custom_id: str, request: Request, max_tokens: int, n: int) -> bytes:
        params = self._messages.body(request, max_tokens)
        return orjson.dumps({"custom_id": custom_id, "params": params})

    def upload(self, tag: str, lines: Sequence[bytes]) -> bytes:
        return b'{"requests":[' + b",".join(lines) + b"]}"

    def create(self, tag: str, uploaded: bytes) -> str:
        return self._object("id", "POST", "", content=uploaded)["id"]

    def find(self, tag: str, since: float, requests: int, known: Container[str]) -> BatchLookup:
        """A batch has no name here, so only its results can show that it is the one."""
        sure = True
        for batch in self._newest_first():
            if datetime.fromisoformat(batch["created_at"]).timestamp() < since - _CLOCK_ERROR:
                break
            if batch["id"] in known or sum(batch["request_counts"].values()) != requests:
                continue
            if not (report := _report(batch)).ended:
                sure = False
            elif any(name.startswith(tag) for name in self.results(report)):
                return BatchLookup(batch["id"])
        return BatchLookup(None, sure)

    def _newest_first(self) -> Iterator[dict[str, Any]]:
        query: dict[str, Any] = {"limit": 1000}
        while True:
            page = self._object("data", "GET", "", params=query)
            yield from page["data"]
            if not page.get("has_more"):
                return
            query["after_id"] = page["last_id"]

    def check(self, batch_id: str) -> BatchStatus:
        return _report(self._object("processing_status", "GET", f"/{quote(batch_id, safe='')}"))

    def results(self, report: BatchStatus) -> dict[str, Result]:
        # Not from `results_url`: the key goes to the study's host alone.
        raw = self._fetch("GET", f"/{quote(report.files[0], safe='')}/results")
        return {
            str(line.get("custom_id")): self._result(mapping(line.get("result")))
            for line in json_lines(raw)
        }

    def _result(self, result: dict[str, Any]) -> Result:
        if result.get("type") == "succeeded":
            return result_of(self._messages.replies, 200, result.get("message"))
        if result.get("type") != "errored":
            return Fault("transient", NOT_RUN)
        body = mapping(result.get("error"))
        status = _STATUS.get(str(mapping(body.get("error")).get("type")), 500)
        return result_of(self._messages.replies, status, body)

    def cancel(self, batch_id: str) -> None:
        self._fetch("POST", f"/{quote(batch_id, safe='')}/cancel")

    def close(self) -> None:
        self._client.close()


def _report(batch: dict[str, Any]) -> BatchStatus:
    return BatchStatus(
        ended=batch["processing_status"] == "ended",
        answered=count(mapping(batch.get("request_counts")), "succeeded") or 0,
        cancelled=bool(batch.get("cancel_initiated_at")),
        files=[batch["id"]],
    )
