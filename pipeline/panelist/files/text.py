"""A user's file as text, and the forms in which two texts are compared."""

import codecs
import html
import re
import unicodedata
from functools import lru_cache
from pathlib import Path

import webencodings

from panelist.errors import InputError

MAX_BYTES = 20_000_000
_BLOCK_TAG = re.compile(r"(?i)</?(br|p|div|li|[ou]l|h[1-6r]|table|tbody|t[rdh]|img)(\s[^<>]*)?/?>")
_INLINE_TAG = re.compile(
    r"(?i)</?([abius]|em|strong|span|font|su[bp]|small|big|mark|center|label|o:p)"
    r"(\s+[\w-]+\s*=[^<>]*)?\s*>"
)


def read_text(path: Path, limit: int = MAX_BYTES, encoding: str | None = None) -> str:
    """The text, with every line ending as a newline. A caller that has `encoding=` passes it.

    As the Encoding Standard decodes: a byte-order mark states the encoding, and none is guessed.
    """
    name = codec(encoding or "utf-8")
    try:
        if path.stat().st_size > limit:
            raise InputError(
                f"{path} is over the limit of {limit // 10**6} MB for such a file.", place=path
            )
        stated = webencodings.Encoding(name, codecs.lookup(name))
        text: str = webencodings.decode(path.read_bytes(), stated, errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        option = ' Or name its encoding, as in `encoding="cp1252"` for a Western Excel file.'
        raise InputError(
            f"this is not {name.upper()} text, so its letters cannot be known.",
            "Save it again as UTF-8, which Excel calls 'CSV UTF-8'." + option * bool(encoding),
            place=f"{path}, line {line}",
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def codec(encoding: str) -> str:
    """The standard name of a text encoding."""
    try:
        " ".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding '{encoding}'.", "Name one such as cp1252, cp1251 or shift_jis."
        ) from None
    return codecs.lookup(encoding).name


def without_html(text: str) -> str:
    """Text as a respondent saw it, without the tags and entities of a survey's editor."""
    text = html.unescape(text)
    return _INLINE_TAG.sub("", _BLOCK_TAG.sub(" ", text)).strip() if "<" in text else text


def clipped(value: object, most: int) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"


def excerpted(text: str, most: int) -> str:
    """A long question's start and its end, where it tends to ask, cut between words."""
    text = " ".join(text.split())
    if len(text) <= most:
        return text
    return f"{text[: most // 2].rsplit(' ', 1)[0]} … {text[-most // 2 :].split(' ', 1)[-1]}"


def after_stem(stem: str, text: str, most: int) -> str:
    """A matrix's row after its stem, which is cut first, since only the row tells items apart."""
    text = excerpted(text, most - min(len(stem), most // 4))
    return f"{excerpted(stem, max(most - len(text), most // 4))} {text}".strip()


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
    """Text without case, punctuation or HTML: what two spellings of it share."""
    text = normalise(unicodedata.normalize("NFKC", without_html(text)))
    return " ".join(re.findall(r"[^\W_]+", re.sub("['’]", "", text)))


def plain_word(text: str) -> str:
    """A header or a code without its case, its gaps and any remark in brackets."""
    return words(re.sub(r"\(.*\)|\[.*\]", "", text)).replace(" ", "")


def plain_name(header: str) -> str:
    """A header as a template can write it: "Home town" is home_town."""
    return re.sub(r"\W+", "_", normalise(header)).strip("_")
