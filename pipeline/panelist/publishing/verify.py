"""`panelist.verify`: a release's files against its checksums."""

import re
from dataclasses import dataclass
from pathlib import Path

from panelist.dataset.checksums import checksum
from panelist.dataset.layout import AUDIT, SUMS
from panelist.dataset.location import Location
from panelist.errors import InputError

_MAX_SUMS_BYTES = 50_000_000
_LINE = re.compile(r"([0-9a-fA-F]{64}) [ *](?:\./)?(.+)")


@dataclass(frozen=True, repr=False)
class Verification:
    """Files that are not listed are `added` where Panelist would read them, and else `others`."""

    listed: int
    changed: tuple[str, ...]
    missing: tuple[str, ...]
    added: tuple[str, ...]
    others: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not (self.changed or self.missing or self.added)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        kinds = {
            "Changed": self.changed,
            "Missing": self.missing,
            "Added": self.added,
            "Not listed, and not data": self.others,
        }
        verdict = (
            f"All {self.listed:,} files match {SUMS}."
            if self.ok
            else "This is not the release as it was made. Get another copy."
        )
        return "\n".join([*(f"{k}: {n}" for k, names in kinds.items() for n in names), verdict])


def verify(path: str | Path) -> Verification:
    """Check a release (a folder, a zip file or s3://bucket/prefix) against its SHA256SUMS."""
    location = Location(path)
    present = set(location.names())
    if SUMS not in present:
        raise InputError(
            f"{location.name} is not a release: it has no {SUMS}.",
            "Name the folder that `panelist release` wrote.",
            place=location.name,
        )
    with location.open(SUMS) as file:
        lines = file.read(_MAX_SUMS_BYTES).decode("utf-8-sig", "replace").rstrip().splitlines()
    sums = {}
    for number, line in enumerate(lines or [""], 1):
        if not (entry := _LINE.fullmatch(line)):
            raise InputError(
                "expected a checksum and a file's name.",
                "Get another copy.",
                place=f"{location.name}/{SUMS}, line {number}",
            )
        sums[entry[2]] = entry[1].lower()
    # Only files found in the release are opened, whatever the list names.
    changed = [name for name in sums if name in present and checksum(location, name) != sums[name]]
    # Git and macOS leave hidden files, such as `answers/._data-00001.parquet`. None is read.
    unlisted = [name for name in sorted(present - {SUMS, *sums}) if "/." not in f"/{name}"]
    added = [name for name in unlisted if name.endswith(".parquet") or name == AUDIT]
    return Verification(
        listed=len(sums),
        changed=tuple(changed),
        missing=tuple(name for name in sums if name not in present),
        added=tuple(added),
        others=tuple(name for name in unlisted if name not in added),
    )
