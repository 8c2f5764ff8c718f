"""From a study's model to its backend. A client's libraries are imported only when it is used."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name

from panelist.design.model import Model
from panelist.llm.base import Backend
from panelist.llm.batching import BatchClient
from panelist.llm.hosted.servers import Servers
from panelist.llm.providers import profile_of


def open_backend(model: Model, keys: Sequence[str | None], folder: Path = Path()) -> Backend:
    """`keys` has one for each server. An embedded model's folder is found against `folder`."""
    client = resolve_name(f"panelist.llm.{profile_of(model).client}")
    each = [client(one.rooted(folder), key) for one, key in zip(model.servers, keys, strict=True)]
    return each[0] if len(each) == 1 else Servers(each)


def open_batches(model: Model, key: str | None) -> BatchClient:
    client = resolve_name(f"panelist.llm.{profile_of(model).batch_client}")
    return client(open_backend(model, [key]))
