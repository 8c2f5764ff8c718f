"""Which hosts may be sent a variable's value, or a file from outside a study's folder.

A study may be a stranger's, so it cannot vouch for its own server. Only the user can.
"""

import ipaddress
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from platformdirs import user_config_path

from panelist.design.model import Model
from panelist.errors import InputError, listed
from panelist.files.text import read_text
from panelist.llm.keys import key_variable, own_provider, sent_headers
from panelist.llm.providers import PROVIDERS
from panelist.progress import tell

Trust = Literal["provider", "customer", "this machine", "allowed", "unknown"]


@dataclass(frozen=True)
class Destination:
    """What one server would be sent besides the prompts, and how far it is trusted.

    It gets the values of the environment `variables`, such as an API key. It also gets text from
    the `files`, which are those that lie outside the study's folder or are hidden within it.
    """

    model: str
    url: str
    host: str
    trust: Trust
    variables: tuple[str, ...]
    files: tuple[str, ...]

    @property
    def is_refused(self) -> bool:
        return self.trust in ("unknown", "customer") and bool(self.variables or self.files)

    def sentence(self) -> str:
        who = {
            "provider": "a known provider",
            "customer": "which is at a known provider, but may be any of its customers'",
            "this machine": "this machine",
            "allowed": "a host that you have allowed",
            "unknown": "which is neither a known provider nor this machine",
        }[self.trust]
        parts = ["the prompts"]
        parts += [f"the value of {', '.join(self.variables)}"] if self.variables else []
        if self.files:
            parts.append(f"text from outside the study's own files ({listed(self.files)})")
        return f"Model '{self.model}' would send {' and '.join(parts)} to {self.url}, {who}."

    def fix(self) -> str:
        return f'If you trust that host, run once with `allow_hosts="{self.host}"`.'


def hosts_file() -> Path:
    """The user's own list of allowed hosts, one a line."""
    folder = os.environ.get("PANELIST_CONFIG") or user_config_path("panelist")
    return Path(folder).expanduser() / "allowed-hosts.txt"


def allowed_hosts(named: Collection[str] = ()) -> set[str]:
    """The hosts that the user has allowed, now or earlier."""
    lines: list[str] = []
    with suppress(OSError):  # A list that is out of reach allows nothing.
        lines = read_text(path).splitlines() if (path := hosts_file()).is_file() else []
    return {_host(text) for text in (*lines, *named)} - {""}


def destinations(
    models: Sequence[Model], outside: Collection[Path], named: Collection[str] = ()
) -> list[Destination]:
    """Each server of each model. Nothing is sent, and nothing remembered."""
    allowed, found = allowed_hosts(named), []
    for server in (one for model in models if not model.is_embedded for one in model.servers):
        sent = [key_variable(server, allowed), *sent_headers(server, allowed).values()]
        variables, files = tuple(dict.fromkeys(filter(None, sent))), tuple(map(str, outside))
        trust = _trust(server, allowed, variables, files)
        found.append(Destination(server.title, server.url, server.host, trust, variables, files))
    return found


def refusals(found: Sequence[Destination]) -> list[str]:
    """A warning for each host that a run would refuse."""
    fixes = dict.fromkeys(one.fix() for one in found if one.is_refused)
    return [f"A run will be refused, and send nothing. {fix}" for fix in fixes]


def permit(models: Sequence[Model], outside: Collection[Path], named: Collection[str]) -> set[str]:
    """Refuse what would go to an unknown host, and remember the `named` ones that are in use."""
    found = destinations(models, outside, named)
    for one in (one for one in found if one.is_refused):
        raise InputError(f"{one.sentence()} Nothing was sent.", one.fix())
    allowed = allowed_hosts(named)
    if new := sorted({one.host for one in found} & (allowed - allowed_hosts())):
        _remember(new)
    return allowed


def _remember(hosts: list[str]) -> None:
    path = hosts_file()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            # A list edited by hand may lack its last line break.
            file.write("\n" * bool(file.tell()) + "\n".join(hosts))
    except OSError as error:
        tell(f"Allowed for this run only, as {path} cannot be written: {error.strerror}.")
    else:
        tell(f"Allowed from now on: {', '.join(hosts)}. To undo that, edit {path}.")


def _host(text: str) -> str:
    """A host as people write it: in any case, perhaps with its port or as a whole address."""
    text = text.strip().lower()
    if text.count(":") > 1 and not set(text) & set("[/"):
        return text
    try:
        return urlsplit(text if "//" in text else f"//{text}").hostname or ""
    except ValueError:
        return ""


def _trust(
    server: Model, allowed: Collection[str], variables: Collection[str], files: Collection[str]
) -> Trust:
    provider = PROVIDERS.get(own_provider(server) or "")
    if provider and not (provider.is_rented and (files or set(variables) - set(provider.keys))):
        return "provider"
    if _is_this_machine(server.host):
        return "this machine"
    if server.host in allowed:
        return "allowed"
    return "customer" if provider else "unknown"


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
