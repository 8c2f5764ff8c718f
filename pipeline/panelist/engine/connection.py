"""A job's models, made ready to call. Whatever can be refused without a call is refused here."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from typing import cast

from panelist.design.model import Model, Price
from panelist.design.prompts.request import Request
from panelist.engine.cost.caching import Caching, plan_caching
from panelist.engine.cost.tokens import TokenBounds, size_of, turns_dropped
from panelist.engine.options import Options
from panelist.engine.task import Job, Task
from panelist.errors import InputError
from panelist.llm.base import Backend, CachingBackend, Fault, Reply, Response
from panelist.llm.hosts import permit
from panelist.llm.keys import read_key
from panelist.llm.params import check_batch, token_limit
from panelist.llm.prices import find_price
from panelist.llm.profile import ModelProfile
from panelist.llm.providers import profile_of
from panelist.llm.registry import open_backend


@dataclass(frozen=True)
class Connection:
    """`method` says in words which model answers, and how its scores are obtained."""

    model: Model
    profile: ModelProfile
    backend: Backend
    method: str
    price: Price | None
    caching: Caching | None = None
    batch_price: Price | None = None
    token_bounds: TokenBounds = field(default_factory=TokenBounds)

    def token_limit(self, request: Request, options: Options) -> int:
        return options.max_tokens or token_limit(self.model, self.profile, request)

    def turns_dropped(self, task: Task, reply: Reply) -> str | None:
        """A provider refuses what does not fit. An unknown server may not, and its counts tell."""
        if (earlier := task.follows) is None:
            return None
        unknown = self.profile.provider is None or self.profile.cuts_prompts
        varies = self.token_bounds.counts_vary or reply.input_tokens != earlier.input_tokens
        reported = reply.input_tokens if unknown and varies else None
        return turns_dropped(task.request, earlier, reported)

    def send(self, task: Task, max_tokens: int, seeds: Sequence[int]) -> Awaitable[Response]:
        if self.caching and (cuts := self.caching.cuts(task)):
            return cast(CachingBackend, self.backend).send(task.request, max_tokens, seeds, cuts)
        return self.backend.send(task.request, max_tokens, seeds)


def connect(job: Job, options: Options, *, with_keys: bool = True) -> list[Connection]:
    examples: dict[str, list[Request]] = {model.title: [] for model in job.models}
    for model, request in job.examples():
        examples[model.title].append(request)
    allowed = permit(job.models, job.outside, options.allow_hosts) if with_keys else set()
    connections = []
    for model in job.models:
        profile = profile_of(model)
        if options.batch:
            check_batch(model, profile)
        keys = [read_key(one, allowed) if with_keys else None for one in model.servers]
        size = max(map(size_of, examples[model.title]), default=0) // 3
        price = find_price(model, size)
        batch_price = find_price(model, size, batch=True) if options.batch else price
        if options.budget is not None and not (price and batch_price):
            raise InputError(
                f"The price of '{model.title}' is unknown, so `budget=` cannot be kept.",
                "Add `price: {input: …, output: …}` to the model, in USD per million tokens.",
            )
        caching = None
        # A batch runs in no order and at no set time, so a write may never be read.
        if profile.cache_marks and model.cache is not False and not options.batch:
            caching = plan_caching(model, price, job.tasks(options.shard))
        backend = open_backend(model, keys, job.folder)
        try:
            for request in examples[model.title]:
                backend.check(request)
        except Fault as fault:
            raise InputError(f"{fault}", place=f"Model '{model.title}'") from None
        added = {backend.model_input(request).method for request in examples[model.title]}
        method = backend.method + "".join(sorted(added)) + job.scoring
        connections.append(Connection(model, profile, backend, method, price, caching, batch_price))
    return connections
