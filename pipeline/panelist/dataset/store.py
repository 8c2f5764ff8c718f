"""A dataset as a run changes it, so that a kill at any step leaves one that the next can mend."""

import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePosixPath

import polars as pl

from panelist.dataset.calls.batches import OpenBatches
from panelist.dataset.calls.journal import recover
from panelist.dataset.integrity.damage import Damage, LostFile, find_damage
from panelist.dataset.integrity.inventory import LISTED, FileEntry, Inventory, content_sum
from panelist.dataset.layout import MANIFEST, Layout
from panelist.dataset.manifest import Manifest
from panelist.errors import InputError, PanelistError
from panelist.files.atomic import remove, rename, replacing, write_parquet

_DERIVED = re.compile(r"[0-9a-f]{16}-.*\.parquet")


class Store:
    """Use it only while `preparing`. `manifest` is the run's, and `others` are live shards.

    It `is_outdated` where every row is to be derived anew: `stage` them, and then `swap`. While the
    staging folder exists, the next run knows to do that again.
    """

    def __init__(self, layout: Layout, manifest: Manifest, table: str, others: set[str]) -> None:
        self.layout, self._manifest, self._table, self._others = layout, manifest, table, others
        self._inventory, self._staging = Inventory(layout), layout.folder / ".staging"
        folder = layout.folder
        stored = Manifest.read(folder) if (folder / MANIFEST).exists() else None
        if stored and stored.kind != manifest.kind:
            raise InputError(
                f"{folder} holds a dataset of another kind ({stored.kind}).",
                "Use another `out=`.",
                place=folder,
            )
        self._is_edited = stored is None or stored.edition != manifest.edition
        self._was_interrupted = self._staging.exists()

    @property
    def is_outdated(self) -> bool:
        return self._is_edited or self._was_interrupted

    def put_in_order(self, *, accept_loss: bool) -> None:
        """Take over what dead runs left, and drop damaged rows so that they are derived again.

        Where replies are lost, nothing is changed without `accept_loss`.
        """
        folder, others = self.layout.folder, self._others
        if self.is_outdated and others:
            raise PanelistError(
                f"Other shards are running another version of this study in {folder}.",
                "Let them finish.",
            )
        damage = find_damage(self._inventory)
        journals = {path.stem: path for path in self.layout.journals()}
        dead = {part: p for part, p in journals.items() if part.rpartition(".")[2] not in others}
        # A journal has all that its part had.
        calls = [loss for loss in damage.losses if loss.name.startswith("calls/")]
        journalled = [loss for loss in calls if self._part(loss) in journals]
        paid = [x for x in damage.losses if self._is_paid(x) and x not in journalled]
        if paid:
            self._refuse(replace(damage, losses=tuple(paid)), accept_loss)
            self._staging.mkdir(exist_ok=True)
            self._was_interrupted = True
        self._list()
        for loss in paid:
            self._give_up(loss)
        edition = self._inventory.stored.get("edition", "")
        for part in {self._part(loss) for loss in journalled} & dead.keys():
            self._remove([self.layout.derived(self._table, edition, part), self.layout.calls(part)])
        rows = [x.name for x in damage.losses if x.is_derived and x.name.endswith(".parquet")]
        self._remove(self.layout.file(name) for name in rows)
        for part, path in dead.items():
            self._inventory.update(removing=[path])
            recover(self.layout, path)
            self._inventory.update(filter(Path.exists, [self.layout.calls(part)]))
        for draft in () if others else folder.glob("*/.*.tmp"):
            remove(draft)

    def _is_paid(self, loss: LostFile) -> bool:
        """Whether going on could buy a call again. The study's files say whose each call is."""
        return not loss.is_derived or (self._is_edited and loss.name.startswith("study/"))

    @staticmethod
    def _part(loss: LostFile) -> str:
        return PurePosixPath(loss.name).stem

    def _refuse(self, damage: Damage, accept_loss: bool) -> None:
        damage = replace(damage, losses=tuple(replace(x, is_derived=False) for x in damage.losses))
        if not accept_loss:
            damage.refuse(self.layout.folder)
        if self._others:
            raise PanelistError(
                f"{damage.problem()} Other shards are still running in {self.layout.folder}.",
                "Let them finish, and then run again.",
            )

    def _list(self) -> None:
        """List the files that a kill, a merge or an earlier release left unlisted or unmeasured."""
        inventory = self._inventory
        is_kept = inventory.stored.get(LISTED)
        edition = inventory.stored.get("edition", "")
        names = inventory.table("calls").own + inventory.table(self._table, edition).own
        with inventory.editing() as listing:
            if not is_kept:
                listing.files.clear()
                listing.sums.clear()
            for name in names:
                if not listing.files.get(name, FileEntry()).rows:
                    listing.files[name] = self._measured(name)
                    listing.lost.pop(name, None)

    def _measured(self, name: str) -> FileEntry:
        try:
            return self._inventory.measure(name)
        except (pl.exceptions.PolarsError, OSError):  # It is about to be given up or derived anew.
            return FileEntry()

    def _give_up(self, loss: LostFile) -> None:
        batches, part = OpenBatches(self.layout), self._part(loss)
        if loss.name.startswith("batches/"):
            return batches.give_up(part)
        path = self.layout.file(loss.name)
        # The run has read its pins already, and writes the rest of its study anew.
        if loss.fault == "damaged" and not loss.name.startswith("study/bundled/"):
            # Someone may yet read part of it.
            rename(path, path.with_suffix(".damaged"))
        if loss.fault != "incomplete" and loss.name.startswith("calls/"):
            remove(batches.path_of(part))
        with self._inventory.editing() as listing:
            listing.files.pop(loss.name, None)
            listing.sums.pop(loss.name, None)
            if loss.fault == "incomplete":
                listing.files[loss.name] = self._inventory.measure(loss.name)
            if loss.rows:
                earlier = listing.lost.get(loss.name, FileEntry())
                listing.lost[loss.name] = FileEntry(
                    earlier.rows + loss.rows, earlier.cost + loss.cost
                )
        return None

    def _remove(self, paths: Iterable[Path]) -> None:
        if paths := list(paths):
            self._inventory.update(removing=paths)
        for path in paths:
            remove(path)

    def describe(self, files: Mapping[str, bytes]) -> None:
        """Keep the run's manifest and `files`, for the design that the dataset has already."""
        if not self._others:
            self._write(files)
            self._finish(files)

    def _write(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            path = self.layout.folder / name
            if not path.exists() or path.read_bytes() != content:
                with self._inventory.editing() as listing:
                    listing.sums.pop(name, None)
                with replacing(path) as file:
                    file.write(content)

    def _finish(self, files: Mapping[str, bytes]) -> None:
        with self._inventory.editing() as listing:
            kept = {n: entry for n, entry in listing.files.items() if not n.startswith("study/")}
            listing.files = kept | dict.fromkeys(files, FileEntry())
            listing.sums = {name: content_sum(content) for name, content in files.items()}
        self._manifest.write(self.layout.folder, listed=True)

    def add(self, parts: Iterable[pl.DataFrame]) -> None:
        """Store rows. They stay hidden until the last has come, and with it the calls' statuses."""
        edition, paths = self._manifest.edition, []
        names = (self.layout.derived(self._table, edition, f"reread.{n:05d}") for n in count())
        for rows in parts:
            paths.append(next(path for path in names if not path.exists()))
            write_parquet(rows, _hidden(paths[-1]))
        for path in paths:
            rename(_hidden(path), path)
        if paths:
            self._inventory.update(paths)

    def stage(self, parts: Iterable[pl.DataFrame]) -> None:
        """Set aside all the rows of the run's design."""
        self._staging.mkdir(exist_ok=True)
        for leftover in self._staging.iterdir():
            remove(leftover)
        for number, rows in enumerate(parts):
            name = f"{self._manifest.edition}-derived.{number:05d}.parquet"
            write_parquet(rows, self._staging / name)

    def unstage(self) -> None:
        """Stay with the stored design. Nothing else may have been changed since `stage`."""
        if not self._was_interrupted:
            shutil.rmtree(self._staging)

    def swap(self, files: Mapping[str, bytes]) -> None:
        """Put the staged rows, the run's `files` and its manifest in place of the stored ones."""
        self._write(files)
        table, edition = self.layout.folder / self._table, self._manifest.edition
        table.mkdir(exist_ok=True)
        stale = {path for path in table.iterdir() if _DERIVED.fullmatch(path.name)}
        self._inventory.update(removing=stale)
        for path in self.layout.parts(self._table, edition):
            remove(path)
        drafts = list(self._staging.glob(f"{edition}-derived.?????.parquet"))
        new = {rename(draft, table / draft.name) for draft in drafts}
        self._inventory.update(new)
        self._finish(files)
        for path in stale - new:
            remove(path)
        shutil.rmtree(self._staging)


def _hidden(path: Path) -> Path:
    return path.with_name(f".{path.name}.tmp")
