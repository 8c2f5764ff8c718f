"""Where a dataset keeps what.

manifest.json
files.json                        the list of its own files
audit.json                        the audit's verdict, if any
study/                            the personas, and the bundled files that a run began with
journal/<part>.jsonl              replies not yet sealed in Parquet
calls/<part>.parquet              every attempt: the record
<table>/<edition>-<part>.parquet  rows derived from the record, such as `answers`
"""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from panelist.dataset.schema import FORMAT_VERSION
from panelist.errors import InputError

MANIFEST = "manifest.json"
AUDIT = "audit.json"
SUMS = "SHA256SUMS"
FILES = "files.json"

# The names that Panelist gives to parts. Merging shards puts a number before them.
_RUN = r"\d{8}T\d{6}\.[0-9a-f]+\.(?:\d{5,}|batch)\.\d+of\d+"
_OWN = re.compile(rf"(?:\d+\.)*(?:{_RUN}|(?:derived\.|reread\.)?\d{{5,}}|all)")
_COPIED = re.compile(rf"(?:\d+\.)*{_RUN}|^(?:\d+\.)*(?:derived\.|reread\.)\d{{5}}")


def is_own_name(part: str) -> bool:
    return bool(_OWN.fullmatch(part))


def original_of(part: str) -> str:
    """The name without what a sync tool or a file manager added, such as " (conflicted copy)"."""
    return found[0] if not is_own_name(part) and (found := _COPIED.search(part)) else part


def is_copy(part: str) -> bool:
    return original_of(part) != part


def check_name(folder: Path) -> None:
    # Python keeps a name's stray bytes as surrogates.
    for part in folder.absolute().parts:
        if re.search("[\udc80-\udcff]", part):
            raise InputError(
                f"The folder name {part!r} is not UTF-8, so DuckDB cannot read a dataset under it.",
                "Rename it, or use another folder.",
            )


@dataclass(frozen=True)
class Layout:
    folder: Path

    def __post_init__(self) -> None:
        check_name(self.folder)

    def file(self, name: str) -> Path:
        """The path of a file that a dataset names. It cannot lead out of the folder."""
        path = self.folder / name
        if not path.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(
                f"'{name}' leads out of {self.folder}, and a dataset may use only its own files.",
                "If it is a link that you trust, copy the dataset with `cp -rL`.",
            )
        return path

    def manifest(self) -> dict[str, Any]:
        """The manifest as stored, with as much checked as it takes to find the tables."""
        path = self.folder / MANIFEST
        if not path.is_file():
            raise InputError(
                f"{self.folder} is not a dataset: it has no {MANIFEST}.",
                "Name the folder that `panelist run` or `panelist import` wrote.",
                place=self.folder,
            )
        self._check()
        try:
            stored: dict[str, Any] = json.loads(path.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} is in format {stored['format_version']}, and this Panelist reads "
                    f"formats up to {FORMAT_VERSION}.",
                    "Upgrade Panelist to open it.",
                    place=path,
                )
            if not re.fullmatch(r"\w+", stored["edition"]):
                raise ValueError("its edition is no plain name")
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise self.damaged_manifest(error) from None
        return stored

    def damaged_manifest(self, cause: Exception) -> InputError:
        return InputError(
            f"{self.folder / MANIFEST} is damaged or is not Panelist's ({cause}).",
            "Restore it from a copy.",
            place=self.folder / MANIFEST,
        )

    def _check(self) -> None:
        """Refuse links out of the folder, among the files that are read or written by name."""
        names = ("journal", "batches", "study", ".locks", ".staging")
        folders = [self.folder / name for name in names]
        files = (MANIFEST, FILES, SUMS, AUDIT, "answers", "calls")
        self._own([self.folder / name for name in files] + folders)
        self._own(path for folder in folders for path in _below(folder))

    def _own(self, paths: Iterable[Path]) -> list[Path]:
        found = sorted(paths)
        for path in (*{path.parent for path in found} - {self.folder}, *found):
            if path.is_symlink():
                self.file(str(path.relative_to(self.folder)))
        return found

    def journal(self, part: str) -> Path:
        return self.folder / "journal" / f"{part}.jsonl"

    def journals(self) -> list[Path]:
        found = (self.folder / "journal").glob("[!.]*.jsonl")
        return sorted(path for path in found if not is_copy(path.stem))

    def calls(self, part: str) -> Path:
        return self.folder / "calls" / f"{part}.parquet"

    def derived(self, table: str, edition: str, part: str) -> Path:
        return self.folder / table / f"{edition}-{part}.parquet"

    def part(self, table: str, edition: str, part: str) -> Path:
        return self.calls(part) if table == "calls" else self.derived(table, edition, part)

    @staticmethod
    def pattern(table: str, edition: str) -> str:
        """The names of a table's files. `calls` has no editions."""
        return "[!.]*.parquet" if table == "calls" else f"{edition}-*.parquet"

    def parts(self, table: str, edition: str = "") -> list[Path]:
        """The files that their names make a table's. `Inventory` says which of them to read."""
        found = (self.folder / table).glob(self.pattern(table, edition))
        return self._own(p for p in found if not is_copy(p.stem.removeprefix(f"{edition}-")))

    def tables(self, edition: str) -> list[str]:
        """The derived tables that have files."""
        found = {path.parent.name for path in self.folder.glob(f"[!.]*/{edition}-*.parquet")}
        return derived_tables(found)

    def is_open(self, path: Path, edition: str) -> bool:
        """Whether a table's file is one that a run writes again as it grows."""
        return self.journal(path.stem.removeprefix(f"{edition}-")).exists()

    def is_half_rebuilt(self) -> bool:
        """Whether a run is deriving every row anew, or was stopped at it."""
        return (self.folder / ".staging").exists()


def derived_tables(folders: Collection[str]) -> list[str]:
    """Without copies of whole folders, such as "answers 2"."""
    known = {"answers", "calls", "scores", *folders}
    return sorted(
        name
        for name in folders
        if name.casefold() not in ("calls", "scores", "profiles")
        and not any(name.startswith((f"{other} ", f"{other}(", f"{other}.")) for other in known)
    )


def _below(folder: Path) -> list[Path]:
    try:
        return list(folder.rglob("*"))
    except FileNotFoundError:  # A live run removed it meanwhile.
        return []
