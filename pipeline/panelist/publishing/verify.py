"""`panelist.verify`: a release's files against its checksums, and a dataset's against its list."""

import re
from dataclasses import dataclass
from pathlib import Path

from panelist.dataset.calls.batches import OpenBatches
from panelist.dataset.integrity.checksums import checksum
from panelist.dataset.integrity.damage import Damage, find_damage
from panelist.dataset.integrity.inventory import Inventory
from panelist.dataset.layout import AUDIT, SUMS, Layout
from panelist.dataset.location import Location
from panelist.dataset.manifest import Manifest
from panelist.errors import InputError

_MAX_SUMS_BYTES = 50_000_000
_LINE = re.compile(r"([0-9a-fA-F]{64}) [ *](?:\./)?(.+)")


@dataclass(frozen=True, repr=False)
class Verification:
    """What the check of the `listed` files found. `ok` says whether all is well.

    `changed` and `missing` name listed files. A file that is not listed is under `added` if
    Panelist would read it, and otherwise under `others`. A dataset that is not a release also has
    `damage`, which says what to do.
    """

    listed: int
    changed: tuple[str, ...]
    missing: tuple[str, ...]
    added: tuple[str, ...]
    others: tuple[str, ...]
    damage: Damage | None = None

    @property
    def ok(self) -> bool:
        return not (self.changed or self.missing or self.added)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if self.damage:
            return "\n".join([*self.damage.lines(), *[self._soundness()] * self.ok])
        kinds = {
            "Changed": self.changed,
            "Missing": self.missing,
            "Added": self.added,
            "Not listed, and not data": self.others,
        }
        fix = "Get another copy." if self.changed or self.missing else "Move out what was added."
        verdict = (
            f"All {self.listed:,} files match {SUMS}."
            if self.ok
            else f"This is not the release as it was made. {fix}"
        )
        return "\n".join([*(f"{k}: {n}" for k, names in kinds.items() for n in names), verdict])

    def _soundness(self) -> str:
        if self.listed:
            return f"All {self.listed:,} listed files are there, and the tables can be read."
        return "The tables can be read. The dataset has no list of its files until its next run."


def verify(path: str | Path) -> Verification:
    """Does a release or a dataset still have all its files, unchanged?

    A release is checked against the checksums in its file SHA256SUMS, and any other dataset against
    its own list of files. `path` is a folder, a zip file, or an address such as s3://bucket/prefix.
    Nothing is changed.

    It returns a `Verification`, whose `ok` gives the answer.
    """
    location = Location(path)
    present = set(location.names())
    if SUMS not in present:
        return _verify_dataset(location)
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


def _verify_dataset(location: Location) -> Verification:
    layout = Layout(location.folder)
    if layout.manifest().get("kind") == "release":
        raise InputError(
            f"The release has lost its {SUMS}.", "Get another copy.", place=location.name
        )
    # These raise where the manifest or a batch's note is damaged.
    Manifest.read(layout.folder)
    OpenBatches(layout).all()
    inventory = Inventory(layout, location.bucket)
    damage, listing = find_damage(inventory, every_byte=True), inventory.listing()
    return Verification(
        listed=len(listing.files) if listing else 0,
        changed=tuple(loss.name for loss in damage.losses if loss.fault != "missing"),
        missing=tuple(loss.name for loss in damage.losses if loss.fault == "missing"),
        added=damage.foreign,
        others=(),
        damage=damage,
    )
