"""Prompt caching: which beginnings of prompts recur soon enough to be worth storing.

A write costs more than plain input and a read far less, so the study's first calls are looked at
before any is sent. Each way of asking gets the one cut that saves most, or none.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from panelist.design.model import Model, Price
from panelist.design.prompts.request import Request
from panelist.engine.cost.tokens import BYTES_A_TOKEN
from panelist.engine.task import Task
from panelist.llm.base import CacheBreakpoint, Reply
from panelist.llm.providers import profile_of

# So many calls go out within a cache entry's life, unless a stated rate says fewer.
_HORIZON = 2_000
# Calls this close together are in flight together: the later cannot read what the earlier writes.
TOGETHER = 32
# A cut leaves out this many paragraphs at the prompt's end; the last choice is its whole message.
_DEPTHS = (0, 1, 2, 3, 4, 6, 8, 1_000_000)
_TURNS = -1

PromptKind = tuple[Any, Any]


class CacheRates(NamedTuple):
    """What a token read saves, and a token written adds, as shares of the plain input price."""

    read: float = 0.9
    write: float = 0.25

    @classmethod
    def of(cls, price: Price | None) -> "CacheRates":
        if price is None or not price.input or price.cached_input is None:
            return cls()
        written = price.input if price.cache_write is None else price.cache_write
        return cls(1 - price.cached_input / price.input, written / price.input - 1)


@dataclass
class Caching:
    """`saved` is what a first turn of each kind saves on average, in plain input tokens."""

    rates: CacheRates
    least_tokens: int
    depths: dict[PromptKind, int] = field(default_factory=dict)
    saved: dict[PromptKind, float] = field(default_factory=dict)
    _requests: int = 0
    _balance: float = 0

    def cuts(self, task: Task) -> Sequence[CacheBreakpoint]:
        depth, messages = self.depths.get(kind_of(task)), task.request.messages
        if depth is None or (self._requests > _HORIZON and self._balance < 0):
            return ()
        if depth != _TURNS:
            cuts = [_cut(task.request, depth)]
        else:
            # The turn before wrote its whole prompt, and this one writes its own for the next.
            ends = [len(messages) - 3, *([len(messages) - 1] if task.then else [])]
            cuts = [
                CacheBreakpoint(end, len(messages[end].content)) if end >= 0 else None
                for end in ends
            ]
        return [cut for cut in cuts if cut and _tokens(task.request, cut) >= self.least_tokens]

    def learn(self, reply: Reply) -> None:
        """Keep the provider's own score, so as to give up where writes are never read."""
        self._requests += 1
        self._balance += self.rates.read * reply.cached_tokens
        self._balance -= self.rates.write * reply.cache_write_tokens


def kind_of(task: Task) -> PromptKind:
    return task.labels.get("variant"), task.labels.get("instrument")


def plan_caching(model: Model, price: Price | None, tasks: Iterable[Task]) -> Caching | None:
    """`tasks` are those of all models, in the order in which they will go."""
    if (terms := profile_of(model).cache) is None:
        return None
    caching = Caching(CacheRates.of(price), terms.least_tokens)
    horizon = int(min(_HORIZON, (model.requests_per_minute or _HORIZON) * terms.minutes))
    own = (task for task in islice(tasks, 10 * _HORIZON) if task.model.title == model.title)
    kinds: dict[PromptKind, list[tuple[int, Task]]] = defaultdict(list)
    place, last = 0, None
    for task in islice(own, horizon * model.n):
        if model.n == 1 or task.request is not last:
            kinds[kind_of(task)].append((place, task))
            place, last = place + 1, task.request
    for kind, placed in kinds.items():
        if placed[0][1].then:
            caching.depths[kind] = _TURNS
            continue
        saved, depth = max((_saved(placed, d, caching), d) for d in _DEPTHS)
        if saved > 0:
            caching.depths[kind], caching.saved[kind] = depth, saved / len(placed)
    return caching


def _saved(placed: Sequence[tuple[int, Task]], depth: int, caching: Caching) -> float:
    saved = 0.0
    first: dict[Any, int] = {}
    for place, task in placed:
        request = task.request
        cut = _cut(request, depth)
        if cut is None or (tokens := _tokens(request, cut)) < caching.least_tokens:
            continue
        # Providers put the schema before the messages.
        head = request.messages[cut.message].content[: cut.length]
        prefix = hash((str(request.schema), request.messages[: cut.message], head))
        is_read = place - first.setdefault(prefix, place) >= TOGETHER
        saved += tokens * (caching.rates.read if is_read else -caching.rates.write)
    return saved


def _cut(request: Request, depth: int) -> CacheBreakpoint | None:
    *before, last = request.messages
    head, *tail = last.content.rsplit("\n\n", depth)
    if len(tail) == depth and head.strip():
        return CacheBreakpoint(len(before), len(head))
    return CacheBreakpoint(len(before) - 1, len(before[-1].content)) if before else None


def _tokens(request: Request, cut: CacheBreakpoint) -> float:
    texts = [text for _, text in request.messages[: cut.message]]
    texts.append(request.messages[cut.message].content[: cut.length])
    return sum(len(text.encode()) for text in texts) / BYTES_A_TOKEN
