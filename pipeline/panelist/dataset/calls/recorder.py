"""A run's writer: attempts go to the journal at once, and to Parquet a part at a time."""

import secrets
import time
from itertools import count
from pathlib import Path

import polars as pl

from panelist.dataset.calls.attempt import Attempt, calls_frame
from panelist.dataset.calls.journal import CALLS_A_GROUP, Journal
from panelist.dataset.integrity.inventory import Inventory
from panelist.dataset.layout import Layout
from panelist.dataset.manifest import Manifest
from panelist.files.atomic import remove, write_parquet

_PART_BYTES = 12_000_000
_PART_ROWS = 120_000


class Recorder:
    """The open part is written again as it grows, so that readers see it, until it is sealed.

    A part's journal is deleted only once its Parquet is on the disk, and `calls` is written before
    the rows derived from it. So a crash at any point leaves every reply in one place at least.
    """

    def __init__(self, layout: Layout, manifest: Manifest, table: str, writer: str) -> None:
        self._layout, self._edition, self._table = layout, manifest.edition, table
        self._design = manifest.design
        run = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}.{secrets.token_hex(3)}"
        self._names = (f"{run}.{number:05d}.{writer}" for number in count())
        self._journal: Journal | None = None
        self._attempts: list[Attempt] = []
        self._frames: dict[str, list[pl.DataFrame]] = {"calls": [], table: []}
        self._inventory, self._is_listed = Inventory(layout), False
        self._sending: dict[tuple[str, int], Attempt] = {}

    def _open(self) -> Journal:
        if self._journal is None:
            self._journal = Journal(self._layout.journal(next(self._names)))
        return self._journal

    def announce(self, attempt: Attempt) -> None:
        """Note an attempt about to be sent, so that a kill cannot hide what it may have cost."""
        self._open().append(attempt)
        self._sending[attempt.call_id, attempt.attempt] = attempt

    def record(self, attempt: Attempt) -> None:
        """Keep an attempt. Its status may be set until the next `write`."""
        self._attempts.append(attempt)
        if self._sending:
            self._sending.pop((attempt.call_id, attempt.attempt), None)
        self._open().append(attempt)

    @property
    def is_full(self) -> bool:
        return self._journal is not None and self._journal.size > _PART_BYTES

    def write(self, rows: pl.DataFrame | None, *, last: bool = False) -> None:
        """Land the attempts so far, and `rows` derived from them."""
        if last:
            self._attempts += self._sending.values()
            self._sending.clear()
        news = bool(self._attempts), rows is not None
        if self._journal is None and not any(news):
            return None
        self._open()
        if self._attempts and not self._grow("calls", calls_frame(self._attempts, self._design)):
            return self.write(rows, last=last)
        self._attempts = []
        if rows is not None and not self._grow(self._table, rows):
            return self.write(rows, last=last)
        if last or self.is_full or sum(map(len, self._frames[self._table])) > _PART_ROWS:
            self._seal()
        elif not self._is_listed:
            self._inventory.update([self._open().path, *self._written()])
            self._is_listed = True
        return None

    def _path(self, table: str) -> Path:
        return self._layout.part(table, self._edition, self._open().path.stem)

    def _written(self) -> list[Path]:
        return [self._path(table) for table, frames in self._frames.items() if frames]

    def _grow(self, table: str, frame: pl.DataFrame) -> bool:
        """Add to the open part. Where a reader on Windows holds its file, seal it as it is."""
        held, group = self._frames[table], CALLS_A_GROUP if table == "calls" else None
        try:
            write_parquet(pl.concat([*held, frame]), self._path(table), group, wait=not held)
        except PermissionError:
            if not held:
                raise
            self._seal()
            return False
        held.append(frame)
        return True

    def _seal(self) -> None:
        journal = self._open()
        self._inventory.update(self._written(), removing=[journal.path])
        if unsealed := [*self._attempts, *self._sending.values()]:
            self._journal = journal.rotate(unsealed, self._layout.journal(next(self._names)))
        else:
            journal.close()
            remove(journal.path)
            self._journal = None
        self._frames, self._is_listed = {"calls": [], self._table: []}, False

    def close(self) -> None:
        if self._journal:
            self._journal.close()
