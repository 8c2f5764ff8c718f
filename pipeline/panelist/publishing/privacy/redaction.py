"""Keys, private addresses and local paths: finding them, and taking them out of text."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import polars as pl

from panelist.design.model import Model
from panelist.llm.keys import key_variable

REMOVED = "[removed]"
# A name that can never resolve, so that a study run as it is sends nothing anywhere.
NO_SERVER = "http://your-server.invalid/v1"
SECRET_NAME = re.compile(r"(?i)(^|[_-])(api_?)?(key|token|secret|password|authorization)$")

# These patterns are in the syntax of polars' regular expressions.
_KEY = (
    r"(?-u:\b)(?:sk-[A-Za-z0-9_*-]{20,}|(?:hf|gsk|ghp)_[A-Za-z0-9]{30,}|xai-[A-Za-z0-9]{30,}"
    r"|AIza[A-Za-z0-9_-]{35}|AKIA[A-Z0-9]{16})"
)
_FOLDERS = r"""(?:[^\s"'/\\]+[/\\]+)*"""
_PRIVATE_HOST = (
    r"(?i)\b(?:[a-z0-9]+://)?(?:localhost|[\w.-]+\.(?:local|internal|lan|corp|intranet)"
    r"|(?:(?:10|127)\.\d+|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01]))\.\d+\.\d+)"
    r"\b(?::\d+)?(?:/[\w./-]*)?"
)
# An address with a bare name, a number, a port or a password; and what follows it.
_PRIVATE_URL = (
    r"(?i)[a-z0-9]+://(?:[\w-]+|[\d.]+|\[[^\]\s]*\]|[\w.-]+:\d+|[^\s/]+@[\w.-]+)(?::\d+)?"
    r"""(?:/[^\s"']*)?([\s"',;)]|\.?$|\.\s)"""
)
_ANY_FOLDER = (
    r"""(^|[\s"'(=]|file://)(?:/(?:home|Users)/[\w.-]+/?|/[^\s"'/\\]+/|~\w*/|\.\.?/"""
    rf"|[A-Za-z]:[/\\]+|\\\\+\w+\\+){_FOLDERS}"
)
_SHORTEST_KEY = 8


def is_path(name: str) -> bool:
    """Whether a name says where something lies on one machine."""
    return bool(re.match(r"[/~]|\.\.?/|[A-Za-z]:[/\\]", name)) or "\\" in name


def last_part(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def without_account(model: str) -> str:
    """OpenAI and Fireworks put the customer's name in that of a fine-tuned model."""
    return re.sub(r"^(ft:[^:]+:|accounts/(?!fireworks/))[^:/]+", r"\1account", model)


def is_public(url: str) -> bool:
    """Whether an address is a known provider's, and the same for all its customers."""
    try:
        model = Model(name="any", base_url=url)
    except ValueError:
        return False
    return key_variable(model) is not None and not model.host.endswith(".azure.com")


def strings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Every text in nested data, with the key that it is under."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from strings(inner, str(name))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from strings(inner, key)


def mapped(value: Any, change: Callable[[str], str]) -> Any:
    """Nested data with `change` applied to every text and key."""
    if isinstance(value, dict):
        return {mapped(key, change): mapped(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [mapped(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


class Redactor:
    """Takes out what is known to be private, and in `strict` text whatever looks it.

    Prompts and replies are the record, and may speak of any address or path, so only keys and what
    is this study's own go from them. `changed` counts the cells altered, by column.
    """

    def __init__(self, folders: Iterable[Path]) -> None:
        self.changed: Counter[str] = Counter()
        self._substitutions: dict[str, str] = {}
        self._hosts: set[str] = set()
        self._homes = {str(folder) + os.sep for folder in folders if len(folder.parts) > 2}
        self._homes |= {str(Path.home()) + os.sep} if Path.home().name else set()
        for name, value in os.environ.items():
            # Other settings have such names too; a key is long, and has letters and digits.
            if SECRET_NAME.search(name) and re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])\S{16,}", value):
                self.substitute(value, REMOVED)

    def substitute(self, private: str, public: str) -> None:
        """Have `private` replaced wherever it stands, also inside JSON."""
        if private != public:
            self._substitutions[json.dumps(private, ensure_ascii=False)[1:-1]] = public
            self._substitutions[private] = public

    def learn(self, settings: Any) -> None:
        """Note the addresses and keys in a model's settings, or in anything like them."""
        for key, text in strings(settings):
            secret = os.environ.get(text, "").strip() if key == "api_key_env" else ""
            secret = text if SECRET_NAME.search(key) else secret
            if len(secret) >= _SHORTEST_KEY:
                self.substitute(secret, REMOVED)
            if key == "server":
                self._hosts.add(text)
            if key == "base_url" and not is_public(text):
                parts = urlsplit(text)
                self.substitute(text, REMOVED)
                self._hosts.add(host := parts.hostname or text)
                # A bare name such as `gpu` is also a word.
                for name in (parts.netloc, host):
                    if re.search(r"[.:]", name):
                        self.substitute(name, REMOVED)

    def keep_names(self, models: Collection[str]) -> None:
        """A server is often called after its model, whose name must stay whole."""
        for host in [h for h in self._hosts if any(h.casefold() in m.casefold() for m in models)]:
            self._hosts.remove(host)
            self._substitutions.pop(host, None)

    def column(self, column: pl.Series, *, strict: bool = False) -> pl.Series:
        homes = "|".join(
            pl.escape_regex(home).replace("\\\\", "\\\\+")
            for home in sorted(self._homes, key=lambda home: (-len(home), home))
        )
        rules = {_KEY: REMOVED} | ({f"(?:{homes}){_FOLDERS}": ""} if homes else {})
        if strict:
            rules |= {_PRIVATE_HOST: REMOVED, _PRIVATE_URL: REMOVED + "${1}", _ANY_FOLDER: "${1}"}
            rules |= {rf"(?i)\b{pl.escape_regex(host)}\b": REMOVED for host in sorted(self._hosts)}
        clean, private = column, sorted(self._substitutions, key=lambda text: (-len(text), text))
        if private and clean.str.contains_any(private).any():
            clean = clean.str.replace_many(
                private, [self._substitutions[p] for p in private], leftmost=True
            )
        for pattern, replacement in rules.items():
            if clean.str.contains(pattern).any():
                clean = clean.str.replace_all(pattern, replacement)
        if clean is not column and not strict and column.name:
            self.changed[column.name] += int((clean != column).sum())
        return clean

    def data(self, value: Any, *, strict: bool = False) -> Any:
        """Nested data, or one text, with each text and key cleaned."""
        texts: list[str] = []
        mapped(value, lambda text: texts.append(text) or text)  # type: ignore[func-returns-value]
        clean = self.column(pl.Series(texts, dtype=pl.String), strict=strict)
        return mapped(value, dict(zip(texts, clean, strict=True)).__getitem__)
