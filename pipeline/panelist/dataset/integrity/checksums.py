"""SHA-256 checksums of a folder's files."""

import hashlib
from pathlib import Path

from panelist.dataset.location import Location


def checksum(location: Location, name: str) -> str:
    digest = hashlib.sha256()
    with location.open(name) as file:
        # In large blocks, since each is a request where the location is a bucket.
        while block := file.read(2**23):
            digest.update(block)
    return digest.hexdigest()


def sha256sums(folder: Path) -> bytes:
    """What `sha256sum` prints for a folder's files, in order of name."""
    location = Location(folder)
    return "".join(f"{checksum(location, name)}  {name}\n" for name in location.names()).encode()
