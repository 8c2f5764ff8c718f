"""As many pending calls as the budget and the providers' queues allow, in new batches."""

import math
import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from panelist.dataset.calls.attempt import QUEUED, Attempt
from panelist.dataset.calls.batches import Batch
from panelist.design.model import Model
from panelist.engine import attempts as fill
from panelist.engine.batches.tracker import BatchTracker, custom_id
from panelist.engine.cost.budget import used_up
from panelist.engine.cost.tokens import size_of
from panelist.engine.live.dispatcher import TRIES
from panelist.engine.live.runner import bundles
from panelist.engine.stops import RunStopped
from panelist.engine.workspace import Workspace
from panelist.llm.prices import most_cost

# Far under the providers' limits (50,000 requests, 200 MB): a batch is read back in one piece.
MOST_CALLS = 2_000
MOST_BYTES = 5_000_000


@dataclass
class NewBatch:
    model: Model
    tag: str = field(default_factory=lambda: secrets.token_hex(8))
    lines: list[bytes] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    size: int = 0
    tokens: float = 0


class BatchPlanner:
    """`queues` are the input tokens that each model may have waiting. A model in `full` has them.

    Once the drafts are all given, `hindrance` is why calls stayed behind that no waiting will send.
    """

    def __init__(
        self, workspace: Workspace, tracker: BatchTracker, queues: Mapping[str, float]
    ) -> None:
        self._workspace, self._tracker, self._queues = workspace, tracker, queues
        self.full: set[str] = set()
        self.hindrance: RunStopped | None = None

    def drafts(self) -> Iterator[NewBatch]:
        workspace, tracker = self._workspace, self._tracker
        options, history = workspace.options, workspace.history
        models = {c.model.title: c for c in workspace.connections}
        clients = {title: tracker.client(c.model) for title, c in models.items()}
        drafts = {title: NewBatch(c.model) for title, c in models.items()}
        waiting: dict[str, float] = defaultdict(float)
        for batch in workspace.batches:
            waiting[batch.model.title] += batch.tokens
        spent = history.spent
        left = workspace.pending.calls(workspace.job, options.shard)
        hopeful = (call for call in left if self._has_tries(call.task.id))
        for title, calls in bundles(hopeful, tracker.choices.__getitem__):
            request = calls[0].task.request
            token_bounds, price = models[title].token_bounds, models[title].batch_price
            tokens = token_bounds.most_input(size_of(request))
            if waiting[title] and waiting[title] + tokens > self._queues.get(title, math.inf):
                self.full.add(title)
            if title in self.full:
                if len(self.full) == len(models):
                    break
                continue
            limit = models[title].token_limit(request, options)
            written = len(calls) * max(limit, token_bounds.longest_output)
            most = None if price is None else most_cost(price, tokens, written)
            if history.cap is not None and most and spent + most > history.cap:
                self.hindrance = used_up(history.cap, spent, most)
                break
            spent, waiting[title] = spent + (most or 0), waiting[title] + tokens
            draft = drafts[title]
            name = custom_id(draft.tag, len(draft.attempts), len(calls))
            draft.lines.append(clients[title].line(name, request, limit, len(calls)))
            draft.attempts += fill.begin(calls, limit, most, QUEUED)
            draft.size, draft.tokens = draft.size + len(draft.lines[-1]), draft.tokens + tokens
            if len(draft.attempts) >= MOST_CALLS or draft.size >= MOST_BYTES:
                drafts[title] = NewBatch(draft.model)
                yield draft
        yield from (draft for draft in drafts.values() if draft.lines)

    def _has_tries(self, call_id: str) -> bool:
        if self._tracker.failures[call_id] < TRIES:
            return True
        self.hindrance = self.hindrance or RunStopped(
            f"Some calls got no reply in {TRIES} batches. {self._tracker.last_failure}"
        )
        return False

    def batch_of(self, draft: NewBatch) -> Batch:
        model = draft.model
        price = next(c.batch_price for c in self._workspace.connections if c.model is model)
        return Batch(
            tag=draft.tag,
            writer=self._workspace.writer,
            model=model.model_copy(update={"price": price}),
            calls=len(draft.attempts),
            requests=len(draft.lines),
            tokens=draft.tokens,
            queue=self._queues.get(model.title),
        )
