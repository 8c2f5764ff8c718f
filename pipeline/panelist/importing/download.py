"""Public data that Panelist may not ship, from its publisher and only on request."""

import hashlib
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from shutil import copyfileobj, rmtree
from tempfile import TemporaryFile
from typing import IO

import httpx2
from filelock import FileLock

from panelist.dataset.folders import new_folder
from panelist.dataset.integrity.checksums import sha256sums
from panelist.errors import InputError, PanelistError, did_you_mean
from panelist.importing.cache import GLASGOW_FILE, public_data
from panelist.importing.phdgpt import CREDIT

MAX_BYTES = 2_000_000_000


@dataclass(frozen=True)
class PublicData:
    """One file, or the `members` of a zip archive: a pattern whose group is the name to keep.

    GitHub keeps an archive's contents fixed but not its bytes, so for an archive `sha256` is that
    of the `sha256sum` listing of the files kept, in order of name.
    """

    url: str
    sha256: str
    target: str
    credit: str
    members: str | None = None


PUBLIC = {
    "glasgow": PublicData(
        url="https://static-content.springer.com/esm/art%3A10.3758%2Fs13428-018-1099-3/"
        "MediaObjects/13428_2018_1099_MOESM2_ESM.csv",
        sha256="30d7776eed9219767f8a6aabdf95d7120cd050ddeab431acef13d435807bbc39",
        target=GLASGOW_FILE,
        credit="The Glasgow Norms, by Scott, Keitel, Becirspahic, Yao & Sereno (2019); CC BY 4.0",
    ),
    "phdgpt": PublicData(
        url="https://github.com/enriquetaietta/llms_cognitive_analysis_das42/archive/bc4b3e1.zip",
        sha256="03dc52ef2cb7580a3a12bd80fbabfb8d2140066c2495d96dc5ff4c528422544c",
        target="gpt-3.5-turbo-0125",
        credit=CREDIT,
        members=r"[^/]+/responses/gpt-3\.5-turbo-0125/"
        r"((?:professor/)?csv_openai_(?:man|woman)_event_[1-5](?:_pos|_neg)?(?:_FMN)?\.csv)",
    ),
}


def download(name: str, *, progress: Callable[[int, int | None], None] | None = None) -> Path:
    """Fetch public data that does not come with Panelist, and return its path on your machine.

    - `name` is "glasgow" for the Glasgow word norms, or "phdgpt" for the answers that the PhDGPT
      study published.
    - `progress` is a function to call as the data arrives. It gets the number of bytes so far, and
      their total or None.

    The data is checked against a known checksum and kept in your cache folder, so it is fetched
    only once.
    """
    if name not in PUBLIC:
        raise InputError(f"There is no download '{name}'.", did_you_mean(name, PUBLIC))
    data, folder = PUBLIC[name], public_data(name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if checksum(folder / data.target) != data.sha256:
            rmtree(folder, ignore_errors=True)
            with new_folder(folder) as draft, TemporaryFile(dir=draft.parent) as received:
                _fetch(data.url, received, progress)
                _unpack(data, received, draft / data.target)
                if (found := checksum(draft / data.target)) != data.sha256:
                    raise PanelistError(
                        f"What {data.url} sent has the checksum {found}, not {data.sha256}, so it "
                        "was not kept.",
                        "Try again, or get the data yourself and name its path.",
                    )
    return folder / data.target


def checksum(path: Path) -> str | None:
    """A file's SHA-256, or that of a folder's `sha256sum` listing."""
    if not path.exists():
        return None
    return hashlib.sha256(sha256sums(path) if path.is_dir() else path.read_bytes()).hexdigest()


def _fetch(url: str, file: IO[bytes], progress: Callable[[int, int | None], None] | None) -> None:
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=60) as response:
            response.raise_for_status()
            total = int(response.headers.get("content-length", 0)) or None
            for chunk in response.iter_bytes():
                file.write(chunk)
                if file.tell() > MAX_BYTES:
                    raise PanelistError(f"{url} sent over {MAX_BYTES:,} bytes, so it was stopped.")
                if progress:
                    progress(response.num_bytes_downloaded, total)
    except httpx2.HTTPError as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise PanelistError(
            f"Cannot download {url} ({cause}).",
            "Try again, or get the data yourself and name its path.",
        ) from None
    file.seek(0)


def _unpack(data: PublicData, received: IO[bytes], target: Path) -> None:
    if data.members is None:
        with target.open("wb") as file:
            copyfileobj(received, file)
        return
    try:
        with zipfile.ZipFile(received) as archive:
            kept = {
                m[1]: i for i in archive.infolist() if (m := re.fullmatch(data.members, i.filename))
            }
            if sum(member.file_size for member in kept.values()) > MAX_BYTES:
                raise PanelistError(f"{data.url} unpacks to over {MAX_BYTES:,} bytes.")
            for name, member in kept.items():
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as packed, (target / name).open("wb") as file:
                    copyfileobj(packed, file)
    except zipfile.BadZipFile as error:
        raise PanelistError(f"{data.url} did not send a sound zip archive ({error}).") from None
