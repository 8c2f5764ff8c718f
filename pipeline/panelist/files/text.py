"""A user's file as text, and the forms in which two texts are compared."""

import html
import json
import re
import unicodedata
from functools import lru_cache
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


def cell_text(value: object) -> str:
    """A cell as it was typed: nothing for an empty one, and 3 for a spreadsheet's 3.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip()


def normalise(text: str) -> str:
    """Text without its case and extra spaces. The shipped predictor was trained on this form."""
    return " ".join(text.casefold().split())


@lru_cache(maxsize=50_000)
def words(text: str) -> str:
    """Text without case, punctuation or HTML entities: what two spellings of it share."""
    text = normalise(unicodedata.normalize("NFKC", html.unescape(text)))
    return " ".join(re.findall(r"[^\W_]+", re.sub("['’]", "", text)))


def plain_word(text: str) -> str:
    """A header or a code without its case, its gaps and any remark in brackets."""
    return words(re.sub(r"\(.*\)|\[.*\]", "", text)).replace(" ", "")


def plain_name(header: str) -> str:
    """A header as a template can write it: "Home town" is home_town."""
    return re.sub(r"\W+", "_", normalise(header)).strip("_")
