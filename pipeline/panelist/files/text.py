"""A user's file as text."""

import json
import re
from pathlib import Path

from panelist.errors import InputError

MAX_BYTES = 20_000_000


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """The text, with every line ending as a newline."""
    try:
        if path.stat().st_size > limit:
            raise InputError(
                f"{path} is over the limit of {limit // 10**6} MB for such a file.", place=path
            )
        with path.open("rb") as file:
            # The standard library's reading of a byte-order mark; Qualtrics saves TSV as UTF-16.
            return path.read_text(encoding=json.detect_encoding(file.read(4)))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            "this is not UTF-8 text, so its letters cannot be known.",
            "Save it again as UTF-8, which Excel calls 'CSV UTF-8'.",
            place=f"{path}, line {line}",
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def plain_name(header: str) -> str:
    """A header as a template can write it: "Home town" is home_town."""
    return re.sub(r"\W+", "_", header.casefold()).strip("_")
