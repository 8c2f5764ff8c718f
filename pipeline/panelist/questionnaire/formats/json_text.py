"""The JSON in a reply, among prose and code fences, and with the slips that models make in it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from panelist.questionnaire.formats.battery import Remarks
from panelist.questionnaire.formats.grammar.characters import standard
from panelist.questionnaire.formats.grammar.framing import introduces_example

_OPENS = re.compile(r"""\{\s*+(?:["'“]|\w{1,40}:|//)|\[\s*+\{""")
_TOKEN = re.compile(
    r"""\s*+(?:(?P<text>"(?:[^"\\]|\\."""
    # A quotation mark that no structure follows is part of the text.
    r"""|"(?! *+(?:[\n:}\]/：]|[,，]?\s*+(?:"[^,}]|[\n}{]|\w++:)|,?\Z)))*+")"""
    r"""|'(?P<single>(?:[^'\\]|\\.|(?<=\w)'(?=\w))*+)'"""
    r"""|“(?P<curly>[^“”]*+)”|//(?P<comment>[^\n]*+)|(?P<mark>[{}\[\]:,：，])"""
    r"""|(?P<bare>[^{}\[\]:,：，"\n/]++(?:/[0-9]++)?))""",
    re.DOTALL,
)
_LITERAL = re.compile(r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?|true|false|null")
_BARE_QUOTE = re.compile(r'(\\.)|"', re.DOTALL)
_MAX_TRIES = 200
_MAX_REPAIRS = 5


class Repeated(list[Any]):
    """The values of a key that an object gives more than once."""


def _keep_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        found = {}
        for key, value in pairs:
            if key not in found:
                found[key] = value
            elif isinstance(found[key], Repeated):
                found[key].append(value)
            else:
                found[key] = Repeated([found[key], value])
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_keep_repeats, strict=False)


def json_values(text: str) -> Iterator[Any]:
    """Each well-formed JSON object or list of objects in a text."""
    return (value for value, _, _ in _located(text, repairs=0))


def json_answers(text: str) -> tuple[list[Any], Remarks]:
    """The JSON values that a reply gives as its own, and its words around them."""
    values, prose, at = [], [], 0
    for value, start, end in _located(text, _MAX_REPAIRS):
        lead = standard(text[at:start]).strip()
        if not (lead and introduces_example(lead)):
            values.append(value)
            prose.append(lead)
        at = end
    if not values:
        return [], Remarks()
    after = "\n".join([*prose[1:], standard(text[at:])]).strip()
    # What is left of a broken object is no remark.
    return values, Remarks(prose[0], after="" if re.match(r',?\s*+"', after) else after)


def _located(text: str, repairs: int) -> Iterator[tuple[Any, int, int]]:
    at = 0
    for _ in range(_MAX_TRIES):
        if not (opening := _OPENS.search(text, at)):
            return
        start = opening.start()
        try:
            value, at = _DECODER.raw_decode(text, start)
            yield value, start, at
        except json.JSONDecodeError as error:
            # Skip what was read, or a broken object's inner ones would pass for whole replies.
            at = max(error.pos, opening.end())
            if (repairs := repairs - 1) >= 0 and (mended := _repaired(text, start)):
                value, at = mended
                yield value, start, at
        except (RecursionError, ValueError):
            return


def _repaired(text: str, at: int) -> tuple[Any, int] | None:
    """The value that starts here, and its end, allowing for other quotes and stray commas.

    A bare word, such as `4 or 5`, becomes a string. An object that was cut off ends after its last
    whole part. A comment with a figure in it may be a second answer, so it is not passed over.
    """
    pieces: list[str] = []
    closers: list[str] = []
    whole: tuple[int, str, int] | None = None
    while (token := _TOKEN.match(text, at)) and len(closers) < 10:
        kind, at = token.lastgroup or "", token.end()
        piece = {"：": ":", "，": ","}.get(token[kind], token[kind])
        if kind == "comment":
            if re.search("[0-9]", piece):
                return None
            continue
        if kind == "mark" and piece in "}]":
            if pieces[-1] == ",":
                pieces.pop()
            pieces.append(closers.pop())
            whole = len(pieces), "".join(reversed(closers)), at
            if not closers:
                break
            continue
        if kind == "mark":
            closers += {"{": "}", "[": "]"}.get(piece, "")
        elif pieces[-1] in ("}", "]"):
            pieces.append(",")
        if kind == "text":
            piece = '"' + _BARE_QUOTE.sub(lambda found: found[1] or '\\"', piece[1:-1]) + '"'
        elif kind != "mark" and not (
            kind == "bare" and _LITERAL.fullmatch(piece.strip()) and text[at : at + 1] != ":"
        ):
            piece = json.dumps(piece.strip().replace("\\'", "'"))
        pieces.append(piece)
    try:
        return whole and (_DECODER.decode("".join(pieces[: whole[0]]) + whole[1]), whole[2])
    except ValueError:
        return None
