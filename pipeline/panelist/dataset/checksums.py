"""SHA-256 checksums of a folder's files."""

import hashlib
from pathlib import Path

from panelist.dataset.places import Place


def checksum(place: Place, name: str) -> str:
    digest = hashlib.sha256()
    with place.open(name) as file:
        # In large blocks, since each is a request where the place is a bucket.
        while block := file.read(2**23):
            digest.update(block)
    return digest.hexdigest()


def sha256sums(folder: Path) -> bytes:
    """What `sha256sum` prints for a folder's files, in order of name."""
    place = Place(folder)
    return "".join(f"{checksum(place, name)}  {name}\n" for name in place.names()).encode()
