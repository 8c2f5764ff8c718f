"""Stable names and seeds from content. Stored datasets depend on every detail here."""

import random
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, TypeVar

import orjson

T = TypeVar("T")


def digest(*parts: Any) -> str:
    """80 bits in hex. JSON keeps the parts apart, so ("ab", "c") is not ("a", "bc")."""
    return sha256(orjson.dumps(parts, default=list)).hexdigest()[:20]


def seed_of(*parts: Any) -> int:
    return int(digest(*parts)[:15], 16)


def uniform(*parts: Any) -> float:
    """A draw from [0, 1) that depends on the parts alone."""
    return (seed_of(*parts) >> 7) / 2**53


def shuffled(values: Sequence[T], *parts: Any) -> tuple[T, ...]:
    # Python promises the stream of random() across versions, but not that of shuffle().
    draw = random.Random(seed_of(*parts)).random
    return tuple(sorted(values, key=lambda _: draw()))
