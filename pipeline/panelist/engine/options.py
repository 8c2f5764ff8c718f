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
    """
    concurrency  requests in flight for each model; found automatically where None
    budget       the most USD that the dataset may have cost, over all its runs
    shard        the part of the respondents that this run asks
    retry        ask again the calls that ended with these statuses; "failed" is any
    max_tokens   this run's token limit, in place of the study's
    yes          go on even if most of the dataset's replies would be superseded
    accept_loss  go on even if the dataset has lost a file, and buy again what it held
    keep_going   go on even if nearly all replies are unusable, or the served model changes
    allow_hosts  hosts that may from now on be sent keys, and files from outside the study
    stall        seconds without any reply after which the run stops
    batch        go through the providers' batches, at half price
    wait         wait for open batches; else return, and collect them with a later run
    cancel_batches  cancel the open batches, keep what they have finished, and send nothing new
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
