"""Where a dataset is found: a folder, a zip file or a bucket."""

import zipfile
import zlib
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, BinaryIO

from panelist.dataset.layout import AUDIT, FILES, MANIFEST, SUMS, Layout
from panelist.errors import InputError

if TYPE_CHECKING:
    from panelist.dataset.bucket import Bucket

MAX_ZIP_BYTES = 20_000_000_000
MAX_ZIP_FILES = 100_000
_MAX_COPIED_BYTES = 2_000_000_000


def is_url(path: object) -> bool:
    return isinstance(path, str) and path.lower().startswith("s3://")


class Location:
    """`folder` is on this machine. It is in `scratch` for a zip file, and for a bucket, where it
    has copies of the manifest, lists, audit and study, and the tables stay in `bucket`.
    """

    def __init__(self, path: str | Path) -> None:
        self.bucket: Bucket | None = None
        self.scratch: TemporaryDirectory[str] | None = None
        self.folder = Path(path).expanduser().absolute()
        self.name = str(path) if is_url(path) else str(self.folder)
        if is_url(path):
            self._mirror()
        elif self.folder.is_file() and zipfile.is_zipfile(self.folder):
            self._unpack()

    def names(self) -> list[str]:
        """Every file, by its path from the dataset."""
        if self.bucket:
            return sorted(self.bucket.sizes)
        paths = (path for path in self.folder.rglob("*") if path.is_symlink() or path.is_file())
        return sorted(path.relative_to(self.folder).as_posix() for path in paths)

    def open(self, name: str) -> AbstractContextManager[BinaryIO]:
        if self.bucket:
            return self.bucket.open(name)
        return Layout(self.folder).file(name).open("rb")

    def _new_scratch(self) -> Path:
        self.scratch = TemporaryDirectory(prefix="panelist-")
        return Path(self.scratch.name)

    def _unpack(self) -> None:
        try:
            with zipfile.ZipFile(self.folder) as archive:
                members = archive.infolist()
                # zipfile reads no more than a member declares, and writes no link or `..`.
                size = sum(member.file_size for member in members)
                if size > MAX_ZIP_BYTES or len(members) > MAX_ZIP_FILES:
                    raise InputError(
                        f"{self.name} unpacks to {len(members):,} files of {size:,} bytes; the "
                        f"limits are {MAX_ZIP_FILES:,} and {MAX_ZIP_BYTES:,}.",
                        "If you trust it, unzip it and name the folder.",
                        place=self.name,
                    )
                archive.extractall(scratch := self._new_scratch())
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"Cannot unpack {self.name} ({error}).", "Get another copy.") from None
        found = sorted(scratch.rglob(MANIFEST), key=lambda path: (len(path.parts), path))
        if len(found) > 1 and len(found[0].parts) == len(found[1].parts):
            raise InputError(
                f"{self.name} holds several datasets.", "Unzip it and name one.", place=self.name
            )
        self.folder = found[0].parent if found else self.folder

    def _mirror(self) -> None:
        from panelist.dataset.bucket import Bucket

        self.bucket = Bucket(self.name)
        sizes = self.bucket.sizes
        if MANIFEST not in sizes:
            raise InputError(
                f"{self.name} is not a dataset: it has no {MANIFEST}.", place=self.name
            )
        copied = (MANIFEST, FILES, SUMS, AUDIT)
        names = [n for n in sizes if n in copied or PurePosixPath(n).match("study/*")]
        if sum(sizes[name] for name in names) > _MAX_COPIED_BYTES:
            raise InputError(
                f"The manifest and study in {self.name} are over {_MAX_COPIED_BYTES:,} bytes.",
                "If you trust it, copy it to a folder and name that.",
            )
        self.folder = self._new_scratch()
        for name in names:
            target = Layout(self.folder).file(name)
            target.parent.mkdir(parents=True, exist_ok=True)
            with self.bucket.open(name) as source, target.open("wb") as file:
                copyfileobj(source, file)
