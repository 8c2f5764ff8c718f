"""The one interface between the runner and a provider's batches."""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import orjson

from panelist.design.prompts.request import Request
from panelist.llm.base import Fault, Reply

Result = list[Reply] | Fault
NOT_RUN = "The batch ended before this request had its turn."


class BatchStatus(NamedTuple):
    """How a batch stands. `answered` requests were billed; `files` hold its results.

    `fault` is why it failed as a whole. A full queue is a rate limit, and `queue_limit` is then
    the provider's figure in tokens, if it gave one.
    """

    ended: bool
    answered: int = 0
    validating: bool = False
    cancelled: bool = False
    files: Sequence[str] = ()
    fault: Fault | None = None
    queue_limit: int | None = None


class BatchLookup(NamedTuple):
    """A batch's id, if it was found; and whether not finding it is final."""

    id: str | None
    sure: bool = True


class BatchClient(Protocol):
    """Each method that reaches the provider tries once, and raises `Fault`.

    `tag` is the batch's own name. Every `custom_id` in it begins with that.
    """

    def line(self, custom_id: str, request: Request, max_tokens: int, n: int) -> bytes: ...

    def upload(self, tag: str, lines: Sequence[bytes]) -> Any:
        """Do all that can be done twice at no cost. Gives what `create` needs."""

    def create(self, tag: str, uploaded: Any) -> str:
        """Start the batch, and give its id. Doing this twice is paid for twice."""

    def find(self, tag: str, since: float, requests: int, known: Container[str]) -> BatchLookup:
        """Look for a batch whose `create` was begun at `since` and never heard from.

        The `known` ids belong to others.
        """

    def check(self, batch_id: str) -> BatchStatus: ...

    def results(self, report: BatchStatus) -> dict[str, Result]:
        """What became of each request, by its `custom_id`."""

    def cancel(self, batch_id: str) -> None: ...

    def close(self) -> None: ...


def result_of(
    read: Callable[[int, Mapping[str, str], bytes], list[Reply]], status: int, body: Any
) -> Result:
    """One line of a batch's output, read as the same response would be if it had come live."""
    try:
        return read(status, {}, orjson.dumps(body))
    except Fault as fault:
        return fault.with_traceback(None)
