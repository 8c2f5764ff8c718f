"""A dataset in S3-compatible storage, read in place through pyarrow."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow import fs

from panelist.errors import InputError

_NO_METADATA = "AWS_EC2_METADATA_DISABLED"


class Bucket:
    """The objects under `s3://bucket/prefix`, by their names from there on."""

    def __init__(self, url: str) -> None:
        self.url, self._root = url, url.partition("://")[2].strip("/")
        self._files = _connect(url)
        with self.reading():
            found = self._files.get_file_info(fs.FileSelector(self._root, recursive=True))
        self.sizes: dict[str, int] = {
            info.path.removeprefix(f"{self._root}/"): info.size for info in found if info.is_file
        }

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise InputError(
                f"Cannot read {self.url} ({error}).",
                "Check the name, AWS_ENDPOINT_URL, AWS_REGION, AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY.",
            ) from None

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        with self.reading(), self._files.open_input_file(f"{self._root}/{name}") as file:
            yield file

    def table(self, names: Sequence[str]) -> ds.Dataset:
        """Parquet files as one table. A query fetches only the columns that it uses."""
        with self.reading():
            paths = [f"{self._root}/{name}" for name in names]
            return ds.dataset(paths, filesystem=self._files, format="parquet")


def _connect(url: str) -> fs.S3FileSystem:
    """Everything is stated, so that the SDK has no reason to ask any host but the endpoint."""
    get = os.environ.get
    endpoint = urlsplit(get("AWS_ENDPOINT_URL_S3") or get("AWS_ENDPOINT_URL") or "")
    if endpoint.scheme not in ("http", "https") or not endpoint.hostname:
        raise InputError(
            f"To read {url}, set AWS_ENDPOINT_URL to the whole address of the storage, "
            "as in https://s3.example.org."
        )
    key, secret = get("AWS_ACCESS_KEY_ID"), get("AWS_SECRET_ACCESS_KEY")
    if bool(key) != bool(secret):
        raise InputError("Set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither.")
    signed = {"access_key": key, "secret_key": secret, "session_token": get("AWS_SESSION_TOKEN")}
    before, os.environ[_NO_METADATA] = get(_NO_METADATA), "true"
    try:
        return fs.S3FileSystem(
            scheme=endpoint.scheme,
            endpoint_override=endpoint.netloc + endpoint.path.rstrip("/"),
            region=get("AWS_REGION") or get("AWS_DEFAULT_REGION") or "us-east-1",
            connect_timeout=10,
            request_timeout=60,
            **(signed if key else {"anonymous": True}),
        )
    finally:
        if before is None:
            del os.environ[_NO_METADATA]
        else:
            os.environ[_NO_METADATA] = before
