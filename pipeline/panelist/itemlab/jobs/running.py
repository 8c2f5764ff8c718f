"""Preview or run one of the item lab's jobs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from panelist.analysis.result import Result, describe
from panelist.dataset.dataset import Dataset
from panelist.dataset.status import dollars
from panelist.engine.connection import connect
from panelist.engine.cost.estimate import BYTES_A_TOKEN_RANGE, cost_range
from panelist.engine.cost.tokens import size_of
from panelist.engine.execute import execute
from panelist.engine.options import read_options
from panelist.engine.progress import progress_display
from panelist.engine.resume import count_bought
from panelist.itemlab.jobs.job import LabJob
from panelist.llm.hosts import Destination, destinations, refusals
from panelist.llm.keys import missing_keys

# The share of the room left for it that a terse reply takes.
_REPLY_SHARE = 0.1


@dataclass(frozen=True, kw_only=True, repr=False)
class Preview(Result):
    """What would be sent. There are `n` calls, of which the dataset has already `bought` some.

    `models` has a row of costs for each model, which are None where the price is unknown. In it,
    `cost_high` supposes that every reply runs to its token limit, and `ceiling` that each is also
    asked for again as often as is allowed.
    """

    bought: int
    models: pl.DataFrame
    prompts: tuple[str, ...]
    destinations: tuple[Destination, ...]

    def summary(self) -> str:
        low, high, ceiling = (self.models[name] for name in ("cost_low", "cost_high", "ceiling"))
        if low.has_nulls():
            cost = 'The cost is unknown; give the model `price={"input": IN, "output": OUT}`.'
        else:
            low_, high_, most = (dollars(float(each.sum())) for each in (low, high, ceiling))
            cost = f"All of them cost {low_} to {high_}, and {most} at most with re-asks."
        calls = f"Nothing was sent. Calls: {self.n:,}, of which {self.bought:,} are bought. {cost}"
        return "\n".join([calls, *(one.sentence() for one in self.destinations)])

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"Calls, tokens and USD": self.models} if self.n else {}

    def __repr__(self) -> str:
        return "\n".join(describe(self))


@dataclass(frozen=True, kw_only=True, repr=False)
class LabResult(Result):
    """How a job ended. `remaining` calls are still to ask, and `stopped` says why, if not a shard.

    `requests` were sent by this run. `cost` is the dataset's whole cost in USD, where known.
    `file` is what was written for a person to use, once no call remains.
    """

    dataset: Path
    requests: int
    remaining: int
    stopped: str | None
    cost: float | None
    file: Path | None = None
    failed: bool = field(default=False, repr=False)
    """Whether the replies do not give what was asked for."""

    @property
    def done(self) -> bool:
        return not (self.remaining or self.failed)

    def finding(self) -> str:
        raise NotImplementedError

    def summary(self) -> str:
        cost = "an unknown amount" if self.cost is None else dollars(self.cost)
        lines = [
            self.finding(),
            f"Sent {self.requests:,} requests. The dataset in {self.dataset} has cost {cost}.",
        ]
        if self.file:
            lines.append(f"The result is in {self.file}.")
        if self.remaining:
            cause = self.stopped or "Run it without `shard=` once all shards are done."
            lines.append(f"{self.remaining:,} calls remain; all that was bought is kept. {cause}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return "\n".join(describe(self))


def preview(job: LabJob, options: dict[str, Any]) -> Preview:
    settings, warnings, rows = read_options(**options), job.cautions(), []
    bound = destinations(job.models, job.outside, settings.allow_hosts)
    for connection in connect(job, settings, with_keys=False):
        model, times = connection.model, len(job.repeats)
        requests = [request for asked, request in job.examples() if asked is model]
        sent = times * sum(map(size_of, requests)) / BYTES_A_TOKEN_RANGE
        room = times * sum(connection.token_limit(request, settings) for request in requests)
        terse = min(room, _REPLY_SHARE * times * sum(r.answer_tokens for r in requests))
        cost, ceiling = cost_range(
            connection.price, sent, np.array([terse, room]), room, job.reasks
        )
        low, high = cost or (None, None)
        rows.append((model.title, times * len(requests), int(sent[1]), room, low, high, ceiling))
        warnings += missing_keys(model)
    counts = dict.fromkeys(("calls", "most_input_tokens", "most_output_tokens"), pl.Int64)
    costs = dict.fromkeys(("cost_low", "cost_high", "ceiling"), pl.Float64)
    examples = {p.labels.get("technique"): p for p in reversed(job.prompts.values())}
    return Preview(
        n=job.manifest.planned_calls or 0,
        warnings=(*warnings, *refusals(bound)),
        destinations=tuple(bound),
        bought=count_bought(job, job.out),
        models=pl.DataFrame(rows, {"model": pl.String, **counts, **costs}, orient="row"),
        prompts=tuple(p.request.messages[-1].content for p in reversed(examples.values())),
    )


def carry_out(
    job: LabJob, progress: bool, options: dict[str, Any]
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Run or resume a job. Gives its rows, and the fields of a `LabResult` that say how it went.

    As in `panelist.run`, the budget and open batches are outcomes; any other stop is an error.
    """
    settings = read_options(**options)
    with progress_display(progress, notes=job.cautions()) as watch:
        outcome = execute(job, job.out, settings, watch)
    outcome.raise_failure()
    rows = job.landed()
    cost, unpriced = (
        Dataset(job.out)
        .sql("SELECT sum(cost), count(*) FILTER (reply IS NOT NULL AND cost IS NULL) FROM calls")
        .row(0)
    )
    return rows, {
        "dataset": job.out,
        "requests": outcome.requests,
        "remaining": (job.manifest.planned_calls or 0) - rows["call_id"].n_unique(),
        "stopped": str(outcome.stopped) if outcome.stopped else None,
        "cost": None if unpriced else cost or 0.0,
    }
