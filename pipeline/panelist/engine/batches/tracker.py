"""A run's dealings with providers' batches: hand one in exactly once, watch it, fetch its results.

Results become unread attempts in `calls`, as if from the journal of a run that died. Reading,
settling and landing them is then `pending.prepare`'s work, under whatever design is current.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import orjson
from tenacity import Retrying, retry_if_exception, stop_after_attempt

from panelist.dataset.calls.attempt import NO_REPLY, QUEUED, Attempt
from panelist.dataset.calls.batches import Batch, OpenBatches
from panelist.dataset.calls.locks import preparing
from panelist.design.model import Model
from panelist.design.prompts.request import Message, Request
from panelist.engine import attempts as fill
from panelist.engine.cost.tokens import size_of
from panelist.engine.live.dispatcher import TRIES, backoff, is_passing
from panelist.engine.stops import RunStopped
from panelist.engine.workspace import Workspace
from panelist.llm.base import Fault
from panelist.llm.batching import NOT_RUN, BatchClient, BatchStatus, Result
from panelist.llm.hosts import allowed_hosts
from panelist.llm.keys import key_variable, read_key
from panelist.llm.registry import open_batches

T = TypeVar("T")
# A batch whose creation went unanswered may take this long to appear in the provider's list.
DOUBT = 45.0


class FinishedBatch(NamedTuple):
    """A batch that is no longer open. `fault` is a failure that is not one prompt's own."""

    batch: Batch
    fault: Fault | None = None
    queue_limit: int | None = None
    cancelled: bool = False


class BatchTracker:
    """`failures` counts the batches of this run in which each call got no reply."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._store = workspace, OpenBatches(workspace.layout)
        self._clients: dict[str, BatchClient] = {}
        self._token_bounds = {c.model.title: c.token_bounds for c in workspace.connections}
        self.choices = {c.model.title: c.model.n for c in workspace.connections}
        self.reports: dict[str, BatchStatus] = {}
        self.failures: Counter[str] = Counter()
        self.last_failure = ""

    def reach(self, batch: Batch) -> Model | None:
        """Where to ask after a batch. A folder may be a stranger's, so it cannot direct a key."""
        was = batch.model
        same = [
            model
            for model in self._workspace.job.models
            if model.backend == was.backend and len(model.servers) == 1
            if model.url == was.url or (model.server and model.server == was.server)
        ]
        if same:
            return min(same, key=lambda m: (m.api_key_env != was.api_key_env, m.title != was.title))
        usual = Model(name=was.name, backend=was.backend, base_url=was.url or None)
        return usual if key_variable(usual) else None

    def client(self, model: Model) -> BatchClient:
        name = model.model_dump_json()
        if name not in self._clients:
            key = read_key(model, allowed_hosts(self._workspace.options.allow_hosts))
            self._clients[name] = open_batches(model, key)
        return self._clients[name]

    def hand_in(
        self, model: Model, batch: Batch, lines: Sequence[bytes], attempts: Sequence[Attempt]
    ) -> Fault | None:
        """Start a batch. It is open after this unless a fault says that it was surely refused."""
        client, folder = self.client(model), self._workspace.layout.folder
        uploaded = _patiently(client.upload, batch.tag, lines)
        with preparing(folder):
            self._store.add(batch, attempts, self._workspace.job.manifest.design)
            batch.asked_at = time.time()
            self._store.save(batch)
        try:
            batch.id = client.create(batch.tag, uploaded)
        except Fault as fault:
            self.last_failure = str(fault)
            if fault.kind in ("transient", "timeout"):
                return None
            self._discard(batch)
            return fault
        self._store.save(batch)
        return None

    def look(self, batch: Batch, model: Model, cancel: bool) -> FinishedBatch | None:
        """Ask after a batch, and keep its results if it has ended."""
        client, note = self.client(model), self._store.path_of(batch)
        if not note.exists():
            return FinishedBatch(batch)
        if batch.id is None and self._never_made(batch, client):
            self._discard(batch)
            said = self.last_failure or f"{model.host} did not start a batch."
            return FinishedBatch(batch, Fault("transient", said))
        if batch.id is None:
            return None
        try:
            report = _patiently(client.check, batch.id)
            results = _patiently(client.results, report) if report.ended else {}
            if report.ended and report.answered and not results:
                raise Fault(
                    "fatal", f"The provider counts {report.answered:,} replies, but gave none."
                )
        except Fault as fault:
            if is_passing(fault):
                raise
            raise RunStopped(
                f"The batch {batch.id} cannot be fetched. {fault} Try again, with the key that it "
                "was sent with.",
                f"If it is gone for good, delete {note}, and run with `accept_loss=True` to buy "
                "its calls again.",
            ) from None
        if not report.ended:
            self.reports[batch.tag] = report
            if cancel:
                _patiently(client.cancel, batch.id)
            return None
        if report.fault and not results:
            self._discard(batch)
        else:
            with preparing(self._workspace.layout.folder):
                self._store.close(batch, partial(self._fill, batch, report, results))
        fatal = (r for r in results.values() if isinstance(r, Fault) and r.kind == "fatal")
        return FinishedBatch(batch, next(fatal, report.fault), report.queue_limit, report.cancelled)

    def _never_made(self, batch: Batch, client: BatchClient) -> bool:
        """For a batch without an id. It gets one here, if the provider has it."""
        if batch.asked_at is None:
            return True
        waited = abs(time.time() - batch.asked_at)
        known = {other.id for other in self._store.all()}
        batch.id, sure = _patiently(client.find, batch.tag, batch.asked_at, batch.requests, known)
        with preparing(self._workspace.layout.folder):
            if batch.id and self._store.path_of(batch).exists():
                self._store.save(batch)
        return batch.id is None and sure and waited >= DOUBT

    def _discard(self, batch: Batch) -> None:
        with preparing(self._workspace.layout.folder):
            self._store.discard(batch)

    def _fill(
        self, batch: Batch, report: BatchStatus, results: dict[str, Result], attempts: list[Attempt]
    ) -> None:
        title, replied = batch.model.title, 0
        for custom_id, result in results.items():
            own = attempts[rows_of(batch, custom_id)]
            if not own or own[0].status != QUEUED:
                continue
            if isinstance(result, Fault):
                fill.failed(own, result, final=True)
                continue
            sent = orjson.loads(own[0].messages or "[]")
            request = Request(tuple(Message(**message) for message in sent), 0)
            size = size_of(request)
            fill.answered(batch.model, request, size, own, result, batch.model.price)
            replied += 1
            if title in self._token_bounds:
                self._token_bounds[title].learn(size, result)
                if len(result) < len(own):
                    self.choices[title] = min(self.choices[title], len(result))
        # Where the output lacks replies that the provider counted, any gap may have been billed.
        gap = Fault("transient", NOT_RUN, billed=replied < report.answered)
        fill.failed([attempt for attempt in attempts if attempt.status == QUEUED], gap, final=True)
        for attempt in attempts:
            attempt.batch_id = batch.id
            if attempt.status in NO_REPLY:
                self.failures[attempt.call_id] += 1
                self.last_failure = attempt.error or ""

    def close(self) -> None:
        for client in self._clients.values():
            client.close()


def custom_id(tag: str, first: int, calls: int) -> str:
    """A request's name says which of its batch's attempts it is for."""
    return f"{tag}-{first}-{first + calls}"


def rows_of(batch: Batch, name: str) -> slice:
    tag, *ends = name.split("-")
    ours = tag == batch.tag and len(ends) == 2 and all(end.isdecimal() for end in ends)
    return slice(*map(int, ends)) if ours else slice(0)


def _patiently(step: Callable[..., T], *arguments: object) -> T:
    return Retrying(
        retry=retry_if_exception(is_passing),
        stop=stop_after_attempt(TRIES),
        wait=lambda state: min(
            getattr(state.outcome and state.outcome.exception(), "retry_after", None)
            or backoff(state.attempt_number),
            120,
        ),
        reraise=True,
    )(step, *arguments)
