"""A dataset's own files: which of those in its folder to read, and which are gone.

`files.json` lists a file after it is written, and stops listing it before it is removed. So a kill
leaves at worst a file that is not yet listed, and such a file is read unless it repeats the rows
of another. A release has its SHA256SUMS for a list. The first datasets of format 1 have none.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import polars as pl

from panelist.dataset.layout import FILES, MANIFEST, SUMS, Layout, is_copy, is_own_name
from panelist.files.atomic import replacing

if TYPE_CHECKING:
    from panelist.dataset.bucket import Bucket

# The manifest's key that vouches for the list. A release that keeps no list drops it when it runs.
LISTED = "files_listed"
UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_ROW_KEYS = ("respondent_id", "variant", "instrument", "item", "call_id")


class FileEntry(NamedTuple):
    """A file has `rows` at least. `cost` is the most that its attempts cost, in USD."""

    rows: int = 0
    cost: float = 0.0


@dataclass
class Listing:
    """By name. `lost` are the files that the user has chosen to go on without.

    `sums` are the checksums of the study's files, which have no rows to count.
    """

    files: dict[str, FileEntry] = field(default_factory=dict)
    lost: dict[str, FileEntry] = field(default_factory=dict)
    sums: dict[str, str] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        parts: dict[str, Any] = {
            key: {name: entry._asdict() for name, entry in sorted(entries.items())}
            for key, entries in (("files", self.files), ("lost", self.lost))
        }
        parts["sums"] = dict(sorted(self.sums.items()))
        with replacing(folder / FILES) as file:
            file.write(json.dumps(parts, indent=1).encode())


def content_sum(content: bytes) -> str:
    """Its SHA-256, with line ends as they were before any checkout by Git on Windows."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


@dataclass(frozen=True)
class TableFiles:
    """By name. Only `own` are to be read. `broken` are its own too, but are no whole Parquet."""

    own: list[str]
    foreign: list[str]
    missing: list[str]
    broken: list[str]


class Inventory:
    """It is right during a run too. Make one for each use, since it keeps the manifest."""

    def __init__(self, layout: Layout, bucket: "Bucket | None" = None) -> None:
        self.layout, self._bucket = layout, bucket

    @cached_property
    def stored(self) -> dict[str, Any]:
        """The manifest. Where that is lost, the list still tells what the folder held."""
        exists = (self.layout.folder / MANIFEST).exists()
        return self.layout.manifest() if exists else {LISTED: True}

    def listing(self) -> Listing | None:
        """None where there is no list to go by."""
        if self.stored.get(LISTED):
            return _read(self.layout.folder)
        if not (sums := self.layout.folder / SUMS).is_file() or self.stored.get("kind") == "run":
            return None
        text = sums.read_bytes().decode(errors="replace")
        return Listing(
            dict.fromkeys(re.findall(r" [ *](\S+\.parquet)\r?$", text, re.M), FileEntry())
        )

    def names(self, folder: str) -> list[str]:
        """The files in one of the dataset's folders, without the hidden ones."""
        if self._bucket:
            paths = map(PurePosixPath, self._bucket.sizes)
            found = [path.name for path in paths if str(path.parent) == folder]
        else:
            found = [path.name for path in (self.layout.folder / folder).glob("*")]
        return [f"{folder}/{name}" for name in sorted(found) if not name.startswith(".")]

    def open(self, name: str) -> AbstractContextManager[BinaryIO]:
        return self._bucket.open(name) if self._bucket else (self.layout.folder / name).open("rb")

    def read(self, name: str, columns: Collection[str]) -> pl.DataFrame:
        """Those of `columns` that a file has."""
        if self._bucket:
            with self._bucket.reading():
                table = self._bucket.table([name])
                return pl.DataFrame(table.to_table([n for n in table.schema.names if n in columns]))
        with self.open(name) as file:
            rows = pl.scan_parquet(file)
            return rows.select(n for n in rows.collect_schema() if n in columns).collect()

    def measure(self, name: str) -> FileEntry:
        if not name.endswith(".parquet"):
            return FileEntry()
        rows = self.read(name, ("status", "attempt", "cost", "cost_at_risk"))
        if not name.startswith("calls/"):
            return FileEntry(rows.height)
        return FileEntry(rows.height, rows.select(pl.coalesce("cost", "cost_at_risk").sum()).item())

    def missing(self, before: Listing | None, prefix: str, found: Collection[str]) -> list[str]:
        """The listed files that are not there. `before` was read before they were looked for."""
        names = [n for n in (before.files if before else ()) if n.startswith(prefix)]
        if not (absent := [name for name in names if name not in found]) or self._bucket:
            return absent
        after = self.listing() or Listing()
        return [n for n in absent if n in after.files and not (self.layout.folder / n).exists()]

    def parts(self, table: str, edition: str = "") -> list[Path]:
        """A table's whole files, for those who have looked for damage already."""
        return [self.layout.folder / name for name in self.table(table, edition).own]

    def table(self, table: str, edition: str = "") -> TableFiles:
        listing = self.listing()
        prefix = "calls/" if table == "calls" else f"{table}/{edition}-"
        every = [name for name in self.names(table) if name.endswith(".parquet")]
        if self._bucket:
            found = [n for n in every if n.startswith(prefix) and not is_copy(n[len(prefix) : -8])]
        else:
            found = [f"{table}/{path.name}" for path in self.layout.parts(table, edition)]
        growing = {path.stem for path in self.layout.journals()}
        is_core = table in ("calls", "answers", self.stored.get("table"))
        # While rows are derived anew, those of two editions are there, and neither may be listed.
        is_swapped = table != "calls" and self.layout.is_half_rebuilt()
        own: list[str] = []
        doubtful: list[str] = []
        for name in found:
            part = name[len(prefix) : -8]
            is_known = name in listing.files if listing and not is_swapped else is_own_name(part)
            (own if is_known or part in growing else doubtful).append(name)
        broken = [name for name in own if self._is_cut(name)]
        own = [name for name in own if name not in broken]
        for name in sorted(doubtful, key=lambda name: (len(name), name)):
            if self._is_new(name, own) if is_core else not _extends(name, own):
                own.append(name)
        taken = {*own, *broken}
        scope = prefix if is_swapped else ""
        foreign = [name for name in every if name not in taken and name.startswith(scope)]
        return TableFiles(sorted(own), foreign, self.missing(listing, prefix, set(found)), broken)

    def _is_cut(self, name: str) -> bool:
        """Parquet ends in its own name. A bucket's objects are whole or absent."""
        with suppress(FileNotFoundError):
            if not self._bucket:
                with self.open(name) as file:
                    file.seek(max(0, file.seek(0, 2) - 4))
                    return file.read() != b"PAR1"
        return False

    def _is_new(self, name: str, others: Iterable[str]) -> bool:
        """Whether a file can be read, and repeats no row of the `others`."""
        keys = ("call_id", "attempt") if name.startswith("calls/") else _ROW_KEYS
        try:
            rows = self.read(name, keys)
        except (*UNREADABLE, OSError):
            return False
        for other in others:
            # What is wrong with the other file shows when it is read for its own sake.
            with suppress(*UNREADABLE, OSError):
                theirs = self.read(other, keys)
                if theirs.columns != rows.columns:
                    return False
                if rows.join(theirs, rows.columns, "semi", nulls_equal=True).height:
                    return False
        return rows.width > 0

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.layout.folder).as_posix()

    @contextmanager
    def editing(self) -> Iterator[Listing]:
        """The list, to change. Shards take turns."""
        from filelock import FileLock

        with FileLock(self.layout.folder / ".locks" / "files.lock"):
            before = _read(self.layout.folder)
            listing = Listing(*map(dict, vars(before).values())) if before else Listing()
            yield listing
            if listing != before:
                listing.write(self.layout.folder)

    def update(self, written: Iterable[Path] = (), removing: Iterable[Path] = ()) -> None:
        """List the files just `written`, and not those that the caller is about to remove."""
        entries = {name: self.measure(name) for name in map(self.name_of, written)}
        with self.editing() as listing:
            listing.files |= entries
            for path in removing:
                listing.files.pop(self.name_of(path), None)


def _read(folder: Path) -> Listing | None:
    def entries(stored: Mapping[str, Any]) -> dict[str, FileEntry]:
        return {name: FileEntry(int(e["rows"]), float(e["cost"])) for name, e in stored.items()}

    mistakes = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)
    try:
        stored = json.loads((folder / FILES).read_bytes())
        sums = {name: str(text) for name, text in stored.get("sums", {}).items()}
        return Listing(entries(stored["files"]), entries(stored["lost"]), sums)
    except (FileNotFoundError, *mistakes):
        return None


def _extends(name: str, others: Iterable[str]) -> bool:
    """Whether it is another's name with an ending, as a copy's is."""
    return any(re.match(re.escape(other[:-8]) + r"[\W_]", name[:-8]) for other in others)


def list_files(folder: Path) -> None:
    """Give a dataset that was written in one go its list. Any record of loss in it stays."""
    stored, listing = Layout(folder).manifest(), _read(folder) or Listing()
    study = [path for path in folder.glob("study/**/[!.]*") if path.is_file()]
    for path in (*folder.glob("*/*.parquet"), *study):
        listing.files[name := path.relative_to(folder).as_posix()] = FileEntry()
        listing.sums |= {name: content_sum(path.read_bytes())} if path in study else {}
    listing.write(folder)
    with replacing(folder / MANIFEST) as file:
        file.write(json.dumps(stored | {LISTED: True}, indent=1, ensure_ascii=False).encode())
