"""OpenAI's Batch and Files APIs, through its SDK."""

import re
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import openai
import orjson

from panelist.design.prompts.request import Request
from panelist.llm.base import Fault
from panelist.llm.batching import NOT_RUN, BatchLookup, BatchStatus, Result, result_of
from panelist.llm.hosted.faults import batch_refusal, broken
from panelist.llm.hosted.http import blanked, client_settings, json_lines
from panelist.llm.hosted.openai_chat import OpenAIChat
from panelist.llm.wire import count, mapping

_ENDED = ("completed", "failed", "expired", "cancelled")
_MONTH = 30 * 24 * 3600
_NEEDED_HEADERS = {"host", "accept-encoding", "content-type", "content-length", "transfer-encoding"}


class OpenAIBatches:
    def __init__(self, chat: OpenAIChat) -> None:
        self._chat, self._model = chat, chat.model
        self._client = openai.OpenAI(
            api_key="set for each request",
            base_url=chat.model.url,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(
                event_hooks={"request": [self._own_headers]}, **client_settings(chat.model)
            ),
        )

    def _own_headers(self, request: Any) -> None:
        """The SDK adds an organisation, a project and any header that the environment names."""
        for name in set(request.headers) - _NEEDED_HEADERS:
            del request.headers[name]
        request.headers.update(self._chat.headers)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except openai.APIStatusError as error:
            raw = blanked(error.response.content, self._chat.secrets)
            raise batch_refusal(
                self._model, error.status_code, raw, error.response.headers
            ) from None
        # The SDK validates nothing: a gateway's page comes back as a str, or as a JSON error.
        # RuntimeError is how it gives up waiting for a file.
        except (openai.OpenAIError, ValueError, AttributeError, RuntimeError) as error:
            raise broken(self._model, error.__cause__ or error) from None

    def line(self, custom_id: str, request: Request, max_tokens: int, n: int) -> bytes:
        head = {"custom_id": custom_id, "method": "POST", "url": "/v1/chat/completions"}
        return orjson.dumps(head | {"body": self._chat.body(request, max_tokens, n)})

    def upload(self, tag: str, lines: Sequence[bytes]) -> str:
        file = (f"panelist-{tag}.jsonl", b"\n".join(lines) + b"\n")
        # Unless told, Azure keeps files for ever, and then takes only 500.
        month = {"anchor": "created_at", "seconds": _MONTH}
        life: Any = month if self._chat.profile.batch_files_expire else openai.omit
        with self._faults():
            made = self._client.files.create(file=file, purpose="batch", expires_after=life)
            # Azure starts no batch from a file that it is still reading.
            if str(made.status) in ("pending", "running"):
                self._client.files.wait_for_processing(made.id)
            return made.id

    def create(self, tag: str, uploaded: str) -> str:
        with self._faults():
            return self._client.batches.create(
                input_file_id=uploaded,
                endpoint="/v1/chat/completions",
                completion_window="24h",
                metadata={"panelist": tag},
            ).id

    def find(self, tag: str, since: float, requests: int, known: Container[str]) -> BatchLookup:
        with self._faults():
            listed = self._client.batches.list(limit=100)
            ours = (b.id for b in listed if (b.metadata or {}).get("panelist") == tag)
            return BatchLookup(next(ours, None))

    def check(self, batch_id: str) -> BatchStatus:
        with self._faults():
            batch = self._client.batches.retrieve(batch_id)
            report = BatchStatus(
                ended=batch.status in _ENDED,
                answered=(batch.request_counts and batch.request_counts.completed) or 0,
                validating=batch.status == "validating",
                cancelled=batch.status == "cancelled",
                files=[name for name in (batch.output_file_id, batch.error_file_id) if name],
            )
            if batch.status != "failed":
                return report
            errors = (batch.errors and batch.errors.data) or []
            said = " ".join(f"{error.message} ({error.code})" for error in errors[:3])
        said = blanked(said.encode(), self._chat.secrets).decode()[:600] or "It gave no reason."
        message = f"{self._model.host} refused the batch {batch_id} for {self._model.title}: {said}"
        if "token_limit_exceeded" not in said:
            return report._replace(fault=Fault("fatal", message))
        stated = re.search(r"Limit: (\d[\d,]*)", said)
        limit = int(stated[1].replace(",", "")) if stated else None
        return report._replace(fault=Fault("rate_limit", message), queue_limit=limit)

    def results(self, report: BatchStatus) -> dict[str, Result]:
        found: dict[str, Result] = {}
        # The output file comes last, so that a reply outranks an error with the same id.
        for name in reversed(report.files):
            with self._faults():
                raw = self._client.files.content(name).content
            for line in json_lines(blanked(raw, self._chat.secrets)):
                found[str(line.get("custom_id"))] = self._result(line)
        return found

    def _result(self, line: dict[str, Any]) -> Result:
        response, error = mapping(line.get("response")), mapping(line.get("error"))
        if error.get("code") in ("batch_expired", "batch_cancelled"):
            return Fault("transient", NOT_RUN)
        body = response.get("body") or {"error": error}
        return result_of(self._chat.replies, count(response, "status_code") or 500, body)

    def cancel(self, batch_id: str) -> None:
        with self._faults():
            self._client.batches.cancel(batch_id)

    def close(self) -> None:
        self._client.close()
