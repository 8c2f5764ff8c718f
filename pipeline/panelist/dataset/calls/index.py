"""An index of a dataset's attempts, to find a call's history without reading every reply."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from panelist.dataset.calls.attempt import NO_REPLY, QUEUED, Attempt
from panelist.dataset.calls.batches import OpenBatches
from panelist.dataset.calls.journal import CALLS_A_GROUP
from panelist.dataset.integrity.inventory import FileEntry, Inventory
from panelist.dataset.layout import Layout
from panelist.dataset.schema import CALL
from panelist.errors import InputError
from panelist.files.atomic import write_parquet

_INDEXED = ("call_id", "attempt", "status", "current")
_READ = (*_INDEXED, "reply", "finish_reason", "error", "envelope", "input_tokens")
_KEY = ["call_id", "attempt"]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        fix = "Restore it from a copy" if path.parent.name == "calls" else "Delete it and run again"
        raise InputError(f"{path} is damaged ({error}).", f"{fix}.", place=path) from None


def read_columns(path: Path, columns: Sequence[str] | None = None) -> pl.DataFrame:
    with _reading(path), path.open("rb") as file:
        return pl.read_parquet(file, columns=list(columns) if columns else None)


class AttemptIndex:
    """`index` has a row per attempt, sorted by call, with the `part` and `row` that hold it.

    `queued` are the calls that wait in an open batch.
    """

    def __init__(self, layout: Layout) -> None:
        self.parts = Inventory(layout).parts("calls")
        # Other shards still write these. Their calls are their own to look after.
        self.live = {path.stem for path in layout.journals()}
        frames = [
            read_columns(path, _INDEXED).with_columns(
                pl.col("status").cast(pl.Categorical),
                part=pl.lit(number, pl.Int32),
                row=pl.int_range(pl.len(), dtype=pl.Int32),
            )
            for number, path in enumerate(self.parts)
        ]
        empty = {name: CALL[name] for name in _INDEXED} | {"part": pl.Int32, "row": pl.Int32}
        self.index = pl.concat(frames).sort(_KEY) if frames else pl.DataFrame(schema=empty)
        names = {batch.part for batch in OpenBatches(layout).all()}
        held = [number for number, path in enumerate(self.parts) if path.stem in names]
        self._is_queued = pl.col("part").is_in(held) & (pl.col("status") == QUEUED)
        self.queued = set(self.index.filter(self._is_queued)["call_id"])

    def __len__(self) -> int:
        return self.index.height

    def bought(self) -> pl.DataFrame:
        """The attempts that brought a reply, or will."""
        replied = ~pl.col("status").cast(pl.String).is_in(NO_REPLY)
        return self.index.filter(replied | self._is_queued)

    def is_current(self, call_id: str) -> bool:
        """Whether a call has an attempt that belongs to the present design."""
        ids = self.index["call_id"]
        first, end = ids.search_sorted(call_id), ids.search_sorted(call_id, "right")
        return bool(self.index["current"][first:end].any())

    def histories(self, call_ids: Sequence[str]) -> dict[str, list[Attempt]]:
        """The attempts, in order, of those calls that have any."""
        ids, wanted = self.index["call_id"], pl.Series(call_ids, dtype=pl.String)
        spans = pl.int_ranges(
            ids.search_sorted(wanted), ids.search_sorted(wanted, "right"), eager=True
        )
        rows = (
            self.index[spans.explode().drop_nulls()] if len(self) and call_ids else self.index[:0]
        )
        found: dict[str, list[Attempt]] = {}
        for (part,), places in rows.group_by("part"):
            first, last = min(places["row"]), max(places["row"])
            with _reading(path := self.parts[part]), path.open("rb") as file:
                span = pl.scan_parquet(file).select(_READ).slice(first, last - first + 1).collect()
            for row in span[places["row"] - first].iter_rows(named=True):
                found.setdefault(row["call_id"], []).append(Attempt(labels={}, **row))
        for attempts in found.values():
            attempts.sort(key=lambda attempt: attempt.attempt)
        return found

    def amend(self, updates: pl.DataFrame, *, complete: bool) -> None:
        """Give attempts their present labels, `status` and `current`. Replies are never altered.

        Where `updates` is `complete`, the attempts that it leaves out are superseded.
        """
        placed = updates.join(self.index.select(*_KEY, "part"), on=_KEY)
        by_part = placed.partition_by("part", as_dict=True, include_key=False)
        for number, path in enumerate(self.parts):
            if path.stem in self.live or not (complete or (number,) in by_part):
                continue
            own = by_part.get((number,), updates.clear())
            with _reading(path), path.open("rb") as file:
                names = list(pl.read_parquet_schema(file))
            old = read_columns(path, [n for n in names if n in updates.columns or n not in CALL])
            others = old.with_row_index(" row").join(own, on=_KEY, how="anti")
            others = others.with_columns(current=False) if complete else others
            mine = old.select(_KEY).with_row_index(" row").join(own, on=_KEY)
            new = pl.concat([mine, others], how="diagonal_relaxed").sort(" row").drop(" row")
            if set(new.columns) != set(old.columns) or not new.select(old.columns).equals(old):
                kept = read_columns(path, [name for name in CALL if name not in new.columns])
                order = [*(name for name in new.columns if name not in CALL), *CALL]
                write_parquet(new.hstack(kept).select(order), path, CALLS_A_GROUP)


class StoredCalls:
    """The calls whose rows are in a derived table."""

    def __init__(self, layout: Layout, paths: Sequence[Path]) -> None:
        self._inventory, self.paths = Inventory(layout), paths
        self.rows, calls = 0, []
        for path in paths:
            column = read_columns(path, ["call_id"])["call_id"]
            self.rows += column.len()
            calls.append(column.unique())
        self.ids = pl.concat(calls).sort() if calls else pl.Series(dtype=pl.String)

    def holds(self, call_ids: Sequence[str]) -> list[bool]:
        if self.ids.is_empty():
            return [False] * len(call_ids)
        wanted = pl.Series(call_ids, dtype=pl.String)
        return (self.ids.search_sorted(wanted) < self.ids.search_sorted(wanted, "right")).to_list()

    def remove(self, call_ids: Sequence[str]) -> None:
        """Take out the rows of calls that are to be asked again."""
        gone = pl.col("call_id").is_in(list(call_ids))
        for path in self.paths if call_ids else ():
            if read_columns(path, ["call_id"]).select(gone.any()).item():
                rows = read_columns(path).filter(~gone)
                with self._inventory.editing() as listing:
                    listing.files[self._inventory.name_of(path)] = FileEntry(rows.height)
                write_parquet(rows, path)
