"""How a run goes. None of this is part of a call's identity."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from panelist.dataset.shard import Shard
from panelist.errors import InputError, did_you_mean

MAX_CONCURRENCY = 10_000
RETRIES = (
    "failed", "truncated", "refused", "filtered", "incomplete", "invalid", "empty", "unreadable",
    "rejected", "prompt_cut", "low_mass", "no_logprobs",
)  # fmt: skip


@dataclass(frozen=True)
class Options:
    """These are the options of a run. None of them changes what a call asks.

    - `budget` is the most that the dataset may cost, in US dollars, over all its runs.
    - `retry` asks again for the calls that ended with these statuses, such as "truncated" or
      "refused". "failed" stands for all of them.
    - `max_tokens` is the longest that a reply may be in this run, in place of the study's limit.
    - `concurrency` is the number of requests that each model gets at once. By default Panelist
      finds a good number.
    - `shard` runs only a part of the respondents. "2/8" is the second of eight parts.
    - `batch` sends the calls through the provider's batches, which cost half as much and take up to
      a day.
    - `wait` says whether to wait for those batches. If it is false, a later run collects them.
    - `cancel_batches` cancels the open batches, keeps what they have finished, and sends nothing
      new.
    - `yes` goes on even if an edit of the study would set aside most of the stored replies.
    - `accept_loss` goes on even if the dataset has lost a file, and buys again what that held.
    - `keep_going` goes on even if nearly all replies are unusable, or if the server begins to
      answer with another model.
    - `allow_hosts` names servers that may from now on be sent API keys, and files from outside the
      study's folder.
    - `stall` is the number of seconds without any reply after which the run stops (900).
    """

    concurrency: int | None = None
    budget: float | None = None
    shard: Shard = field(default_factory=Shard)
    retry: Collection[str] = ()
    max_tokens: int | None = None
    yes: bool = False
    accept_loss: bool = False
    keep_going: bool = False
    allow_hosts: Collection[str] = ()
    stall: float = 900
    batch: bool = False
    wait: bool = True
    cancel_batches: bool = False

    def __post_init__(self) -> None:
        if self.concurrency is not None and not 1 <= self.concurrency <= MAX_CONCURRENCY:
            raise InputError(f"The concurrency must be from 1 to {MAX_CONCURRENCY:,}.")
        if self.budget is not None and not 0 <= self.budget < math.inf:
            raise InputError("The budget must be an amount in USD, such as 25.")
        if self.max_tokens is not None and not 1 <= self.max_tokens < 2**31:
            raise InputError("The token limit must be a whole number above 0.")
        if not (self.wait or self.batch or self.cancel_batches):
            raise InputError("`wait=False` is for batches.", "Add `batch=True`.")
        for cause in set(self.retry) - set(RETRIES):
            raise InputError(f"Cannot retry '{cause}'.", did_you_mean(cause, RETRIES))


def read_options(
    *,
    shard: str | tuple[int, int] | None = None,
    retry: str | Collection[str] = (),
    allow_hosts: str | Collection[str] = (),
    **others: Any,
) -> Options:
    """`Options` from values as a user writes them."""
    causes = ",".join([retry] if isinstance(retry, str) else retry).replace(" ", "").split(",")
    hosts = [allow_hosts] if isinstance(allow_hosts, str) else allow_hosts
    return Options(
        shard=read_shard(shard), retry=list(filter(None, causes)), allow_hosts=hosts, **others
    )


def read_shard(written: str | tuple[int, int] | None) -> Shard:
    if written is None:
        return Shard()
    text = written if isinstance(written, str) else "/".join(map(str, written))
    numbers = re.fullmatch(r" *([0-9]{1,6}) */ *([0-9]{1,6}) *", text)
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]):
        raise InputError(f"Write the shard as I/N with I from 1 to N, such as 2/8, not '{text}'.")
    return Shard(int(numbers[1]), int(numbers[2]))
