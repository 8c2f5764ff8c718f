"""What is foreign in a dataset's folder or gone from it, and what to do about each."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

import polars as pl

from panelist.dataset.integrity import study_files
from panelist.dataset.integrity.inventory import (
    LISTED,
    UNREADABLE,
    FileEntry,
    Inventory,
    Listing,
    TableFiles,
)
from panelist.dataset.layout import AUDIT, FILES, is_copy, is_own_name, original_of
from panelist.errors import InputError

Fault = Literal["missing", "damaged", "incomplete"]
_NO_RUN = ("import", "merge", "release")
_KEY = ["call_id", "attempt"]
_FILES_NAMED = 10
# Stands for a file whose name no list has kept.
_UNKNOWN = "unknown.parquet"


@dataclass(frozen=True)
class LostFile:
    """One of the dataset's own files, whose `fault` is that it is missing, damaged or incomplete.

    `rows` and `cost` say what was lost with it, where that is known. `copy` names a foreign file
    that may hold the same. If it `is_derived` from the stored replies, a run rebuilds it at no
    cost.
    """

    name: str
    fault: Fault
    rows: int = 0
    cost: float = 0.0
    copy: str | None = None
    is_derived: bool = False

    def __str__(self) -> str:
        folder, _, file = self.name.partition("/")
        name = f"A file in {folder}/" if file == _UNKNOWN else self.name
        text = f"{name} is {self.fault}"
        if self.name.startswith("batches/"):
            text += f", so the {self.rows:,} calls of that batch cannot be collected"
        elif self.rows and self.name.startswith("calls/"):
            text += f": {_attempts(self.rows, self.cost)} are gone"
        return f"{text}." + (f" {self.copy} may be the file to put back." if self.copy else "")


@dataclass(frozen=True)
class Damage:
    """What is wrong with a dataset's files, if anything.

    `losses` are its own files that are missing or damaged. `foreign` files are not its own, and are
    not read. `accepted` is what earlier runs were told to go on without.
    """

    losses: tuple[LostFile, ...] = ()
    foreign: tuple[str, ...] = ()
    accepted: FileEntry | None = None
    is_resumable: bool = True

    def refuse(self, place: object) -> None:
        """Raise if anything is lost."""
        if self.losses:
            raise InputError(self.problem(), self.fix(), place=place)

    def problem(self) -> str:
        more = len(self.losses) - _FILES_NAMED
        named = " ".join(map(str, self.losses[:_FILES_NAMED]))
        return named + (f" {more:,} more files are lost." if more > 0 else "")

    def fix(self) -> str:
        if [loss.name for loss in self.losses] == [AUDIT]:
            return "Run `panelist audit` again, or delete it."
        if not self.is_resumable:
            return "Restore the dataset from a copy."
        if all(loss.is_derived for loss in self.losses):
            return "Run the study again, which rebuilds this from the stored replies at no cost."
        return (
            "Put back what is lost, from a backup or your sync tool's history. If it is gone for "
            "good, run the study with `accept_loss=True`, which buys those calls again."
        )

    def lines(self) -> list[str]:
        lines = [f"{self.problem()} {self.fix()}"] if self.losses else []
        wanted = {loss.copy for loss in self.losses}
        if spare := [name for name in self.foreign if name not in wanted]:
            lines.append(
                "These files are not the dataset's own, and Panelist does not read them: "
                f"{', '.join(spare[:_FILES_NAMED])}"
                f"{', …' if spare[_FILES_NAMED:] else ''}. Other tools would count them, so "
                "move them out of the folder."
            )
        if self.accepted and self.accepted.rows:
            lines.append(
                f"Files with {_attempts(*self.accepted)} were lost earlier. They are not in "
                "`calls` or in the spend, but count against a budget."
            )
        return lines


def _attempts(rows: int, cost: float) -> str:
    return f"{rows:,} attempts" + (f" that cost up to ${cost:,.4f}" if cost else "")


def evident_damage(inventory: Inventory, table: str, files: TableFiles) -> Damage:
    """What shows of one table without reading its files."""
    losses = tuple(_evident(inventory.listing() or Listing(), table, files))
    return Damage(losses, is_resumable=inventory.stored.get("kind") not in _NO_RUN)


def _evident(listing: Listing, table: str, files: TableFiles) -> Iterator[LostFile]:
    faults: dict[str, Fault] = dict.fromkeys(files.missing, "missing")
    faults.update((name, "damaged") for name in files.broken)
    for name, fault in faults.items():
        entry = listing.files.get(name, FileEntry())
        yield LostFile(name, fault, *entry, _copy_of(name, files.foreign), table != "calls")


def _copy_of(name: str, foreign: list[str]) -> str | None:
    stem = PurePosixPath(name).stem
    return next((other for other in foreign if stem in other), None)


def find_damage(inventory: Inventory, *, every_byte: bool = False) -> Damage:
    """Check the folder against its list. With `every_byte`, each file is read to its end."""
    stored, listing = inventory.stored, inventory.listing()
    edition, table = stored.get("edition", ""), stored.get("table", "answers")
    is_resumable, known = stored.get("kind") not in _NO_RUN, listing or Listing()
    # Rows before calls, and calls before notes: the reverse of the order in which a run adds them.
    named = (name.partition("/")[0] for name in known.files if f"/{edition}-" in name)
    tables = {t: inventory.table(t, edition) for t in dict.fromkeys([table, *named, "calls"])}
    losses, foreign = [], []
    for name, files in tables.items():
        losses += [*_evident(known, name, files), *_short(inventory, known, files, every_byte)]
        foreign += files.foreign
    for folder in ("journal", "batches"):
        foreign += [name for name in inventory.names(folder) if is_copy(PurePosixPath(name).stem)]
    losses += [
        LostFile(name, "missing", copy=_copy_of(name, foreign))
        for name in inventory.missing(listing, "journal/", inventory.names("journal"))
    ]
    losses += [
        LostFile(name, "missing", is_derived=True)
        for name in study_files.missing(inventory, listing)
    ]
    losses += [
        LostFile(name, "damaged", is_derived=True)
        for name in study_files.damaged(inventory, listing, every_byte)
    ]
    unsound = {loss.name for loss in losses}
    losses += (loss for loss in _lost_batches(inventory, foreign) if loss.name not in unsound)
    unsound = {loss.name for loss in losses}
    calls = [name for name in tables["calls"].own if name not in unsound]
    losses += _lost_notes(inventory, calls, foreign)
    if listing is None and is_resumable and not any(n.startswith("calls/") for n in unsound):
        rows = [name for name in tables[table].own if name not in unsound]
        losses += _unlisted_calls(inventory, rows, tables["calls"])
        if not (losses or inventory.names("journal") or inventory.layout.is_half_rebuilt()):
            losses += _unlisted_rows(inventory, table, rows, calls)
    if listing is None and stored.get(LISTED) and edition:
        losses.append(LostFile(FILES, "missing", is_derived=True))
    lost = known.lost.values()
    accepted = FileEntry(sum(e.rows for e in lost), sum(e.cost for e in lost)) if lost else None
    return Damage(tuple(losses), tuple(foreign), accepted, is_resumable)


def _short(
    inventory: Inventory, listing: Listing, files: TableFiles, every_byte: bool
) -> Iterator[LostFile]:
    """Files that cannot be read, and those that a sync tool has set back to an earlier state."""
    for name in files.own:
        entry, copy = listing.files.get(name, FileEntry()), _copy_of(name, files.foreign)
        is_derived = not name.startswith("calls/")
        if copy and not is_derived and name not in listing.lost:
            with suppress(*UNREADABLE, OSError):
                entry = max(entry, inventory.measure(copy), key=lambda entry: entry.rows)
        try:
            found = inventory.measure(name)
            if every_byte:
                with inventory.open(name) as file:
                    pl.read_parquet(file.read())
        except FileNotFoundError:  # A live run has removed it.
            continue
        except (*UNREADABLE, OSError):
            yield LostFile(name, "damaged", *entry, copy, is_derived)
            continue
        # A live run may have taken rows out, and listed that, since the list was read.
        if found.rows < entry.rows and (inventory.listing() or Listing()) == listing:
            rows, cost = entry.rows - found.rows, max(0, entry.cost - found.cost)
            yield LostFile(name, "incomplete", rows, cost, copy, is_derived)


def _lost_notes(inventory: Inventory, calls: list[str], foreign: list[str]) -> Iterator[LostFile]:
    """Batches whose calls still wait, were not sent again, and have no note to collect them by."""
    notes = set(inventory.names("batches"))
    for name in calls:
        note = f"batches/{PurePosixPath(name).stem}.json"
        if ".batch." not in name or note in notes:
            continue
        with suppress(FileNotFoundError):
            queued = inventory.read(name, [*_KEY, "status"]).filter(status="queued")
            for other in calls if queued.height else ():
                later = queued.join(inventory.read(other, _KEY), "call_id")
                later = later.filter(pl.col("attempt_right") > pl.col("attempt"))
                queued = queued.join(later, "call_id", "anti")
            if queued.height:
                yield LostFile(note, "missing", queued.height, copy=_copy_of(note, foreign))


def _lost_batches(inventory: Inventory, foreign: list[str]) -> Iterator[LostFile]:
    """Batches that the provider has taken, whose attempts are not there to be filled in."""

    def is_taken(note: str) -> bool:
        with (
            suppress(FileNotFoundError, ValueError, KeyError, TypeError),
            inventory.open(note) as f,
        ):
            return bool(json.loads(f.read())["id"])
        return False

    taken = [n for n in inventory.names("batches") if is_own_name(PurePosixPath(n).stem)]
    taken = list(filter(is_taken, taken))
    present = set(inventory.names("calls")) if taken else ()
    for note in taken:
        # Asked again, since a live run may have discarded the batch meanwhile.
        if (name := f"calls/{PurePosixPath(note).stem}.parquet") not in present and is_taken(note):
            yield LostFile(name, "missing", copy=_copy_of(name, foreign))


def _unlisted_calls(inventory: Inventory, rows: list[str], calls: TableFiles) -> Iterator[LostFile]:
    """Without a list, a lost file of `calls` shows by its copy or by its rows."""
    stems = {name: PurePosixPath(name).stem for name in calls.foreign}
    copies = {f"calls/{original_of(s)}.parquet": name for name, s in stems.items() if is_copy(s)}
    if gone := sorted(copies.keys() - {*calls.own}):
        yield from (LostFile(name, "missing", copy=copies[name]) for name in gone)
        return
    with suppress(FileNotFoundError):
        used = [inventory.read(name, _KEY).select(_KEY).drop_nulls().unique() for name in rows]
        left = pl.concat(used) if used else pl.DataFrame()
        for name in calls.own if left.height else ():
            left = left.join(inventory.read(name, _KEY), _KEY, "anti")
        if left.height:
            yield LostFile(f"calls/{_UNKNOWN}", "missing", left.height)


def _unlisted_rows(
    inventory: Inventory, table: str, rows: list[str], calls: list[str]
) -> Iterator[LostFile]:
    """Without a list, a lost file of rows shows by the usable replies that have none."""
    with suppress(FileNotFoundError):
        attempts = (inventory.read(name, ["call_id", "status", "current"]) for name in calls)
        usable = [frame.filter("current", status="ok").select("call_id") for frame in attempts]
        left = pl.concat(usable) if usable else pl.DataFrame()
        for name in rows if left.height else ():
            left = left.join(inventory.read(name, ["call_id"]).unique(), "call_id", "anti")
        if left.height:
            yield LostFile(f"{table}/{_UNKNOWN}", "missing", is_derived=True)
