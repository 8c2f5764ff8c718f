"""The batches that a provider still holds.

batches/<part>.json     where the batch is, until its results are in
calls/<part>.parquet    its attempts: `queued` at first, and filled in where they stand

The note is written first and deleted last, so a note without attempts was never submitted.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pydantic import BaseModel, Field, ValidationError

from panelist.dataset.calls.attempt import QUEUED, Attempt, calls_frame
from panelist.dataset.calls.journal import CALLS_A_GROUP
from panelist.dataset.integrity.inventory import Inventory
from panelist.dataset.layout import Layout, is_copy
from panelist.dataset.schema import CALL
from panelist.design.model import Model
from panelist.errors import InputError
from panelist.files.atomic import remove, replacing, write_parquet


class Batch(BaseModel):
    """`model` has the batch's own price. `asked_at` is when the provider was asked to start it,
    and `id` its answer. `queue` is the tokens that the provider's queue was thought to take,
    and `queue_limit` the provider's own figure for that.
    """

    tag: str = Field(pattern=r"^[0-9a-f]+$")
    made_at: float = Field(default_factory=time.time)
    writer: str = Field(pattern=r"^\d+of\d+$")
    model: Model
    calls: int
    requests: int
    tokens: float
    queue: float | None = None
    queue_limit: float | None = None
    asked_at: float | None = None
    id: str | None = None

    @property
    def part(self) -> str:
        made = time.strftime("%Y%m%dT%H%M%S", time.gmtime(self.made_at))
        return f"{made}.{self.tag}.batch.{self.writer}"


@dataclass(frozen=True)
class OpenBatches:
    """Change them only while `preparing`: other shards amend and index the same files."""

    layout: Layout

    def path_of(self, batch: Batch | str) -> Path:
        part = batch if isinstance(batch, str) else batch.part
        return self.layout.folder / "batches" / f"{part}.json"

    def refuse(self, action: str) -> None:
        """A copy would lack these batches' replies, and would buy their calls again."""
        if self.all():
            raise InputError(
                f"{self.layout.folder} has open batches.",
                f"Before you {action} it, collect them in a run with `batch=True`, or give "
                "them up with `cancel_batches=True`.",
                place=self.layout.folder,
            )

    def all(self) -> list[Batch]:
        found = []
        for path in sorted((self.layout.folder / "batches").glob("[!.]*.json")):
            if is_copy(path.stem):
                continue
            try:
                batch = Batch.model_validate_json(path.read_bytes())
            except FileNotFoundError:
                continue
            except ValidationError:
                raise InputError(
                    f"{path} is damaged.",
                    "Restore it from a copy. If there is none, delete it, and run with "
                    "`accept_loss=True` to buy its calls again.",
                    place=path,
                ) from None
            if batch.part == path.stem:
                found.append(batch)
        return found

    def add(self, batch: Batch, attempts: Sequence[Attempt], design: pl.Schema) -> None:
        self.save(batch)
        write_parquet(calls_frame(attempts, design), self.layout.calls(batch.part), CALLS_A_GROUP)
        Inventory(self.layout).update([self.layout.calls(batch.part)])

    def save(self, batch: Batch) -> None:
        with replacing(self.path_of(batch)) as file:
            file.write(batch.model_dump_json(indent=1).encode())

    def discard(self, batch: Batch) -> None:
        """Forget a batch that no model ever saw."""
        if batch.id:
            self.save(batch.model_copy(update={"id": None, "asked_at": None}))
        Inventory(self.layout).update(removing=[self.layout.calls(batch.part)])
        remove(self.layout.calls(batch.part))
        remove(self.path_of(batch))

    def give_up(self, part: str) -> None:
        """Stop waiting for a batch whose note is gone. The provider may have billed it."""
        path = self.layout.calls(part)
        status = pl.col("status").replace(QUEUED, "lost")
        write_parquet(pl.read_parquet(path.read_bytes()).with_columns(status), path, CALLS_A_GROUP)

    def close(self, batch: Batch, fill: Callable[[list[Attempt]], None]) -> None:
        """Have `fill` put the results into the batch's attempts, and keep them."""
        path = self.layout.calls(batch.part)
        if self.path_of(batch).exists() and not path.exists():
            return  # The note stays, for when the lost file is put back.
        if self.path_of(batch).exists():
            stored = pl.read_parquet(path.read_bytes())
            rows = stored.select(CALL.names()).with_columns(pl.col("sent_at").cast(pl.Int64))
            attempts = [Attempt(labels={}, **row) for row in rows.iter_rows(named=True)]
            fill(attempts)
            filled = calls_frame(attempts, None).select(CALL.names())
            write_parquet(stored.with_columns(filled), path, CALLS_A_GROUP)
            Inventory(self.layout).update([path])
        remove(self.path_of(batch))
