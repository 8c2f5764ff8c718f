"""The files beside a dataset's tables: its study's, which are listed with checksums, and others."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson
import polars as pl

from panelist.dataset.integrity.inventory import UNREADABLE, Inventory, Listing, content_sum
from panelist.dataset.layout import AUDIT


def is_altered(inventory: Inventory, name: str) -> bool:
    """Whether a file is there, but not as it was listed."""
    if not (listed := (inventory.listing() or Listing()).sums.get(name)):
        return False
    with suppress(FileNotFoundError, IsADirectoryError):
        found = content_sum(inventory.layout.file(name).read_bytes())
        # A live run may have replaced it since the list was read.
        return found != listed and (inventory.listing() or Listing()).sums.get(name) == listed
    return False


def missing(inventory: Inventory, listing: Listing | None) -> list[str]:
    """Those that the list or the manifest names, and that are not there."""
    listed = [name for name in (listing or Listing()).files if name.startswith("study/")]
    folders = {name.rpartition("/")[0] for name in listed}
    found = [name for folder in folders if ".." not in folder for name in inventory.names(folder)]
    named = set(_personas(inventory.stored)) - {*listed, *inventory.names("study")}
    return inventory.missing(listing, "study/", found) + sorted(named)


def damaged(inventory: Inventory, listing: Listing | None, every_byte: bool) -> list[str]:
    """With `every_byte`, a file that has no checksum must at least be readable."""
    sums = (listing or Listing()).sums
    others = [n for n in (*inventory.names("study"), AUDIT) if every_byte and n not in sums]
    altered = [name for name in sums if is_altered(inventory, name)]
    return altered + [name for name in others if not _is_readable(inventory, name)]


def _personas(manifest: Any) -> Iterator[str]:
    with suppress(AttributeError):  # A manifest of another shape is refused where it is read.
        if (name := str((manifest.get("study") or {}).get("personas"))).startswith("study/"):
            yield name
        for member in manifest.get("members", {}).values():
            yield from _personas(member)


def _is_readable(inventory: Inventory, name: str) -> bool:
    path = inventory.layout.file(name)
    try:
        if path.suffix == ".jsonl":
            return bool([orjson.loads(line) for line in path.read_bytes().splitlines()])
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        if path.suffix == ".parquet":
            pl.read_parquet(path.read_bytes())
    except (FileNotFoundError, IsADirectoryError):
        pass
    except (ValueError, RecursionError, *UNREADABLE):
        return False
    return True
