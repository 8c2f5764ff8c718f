"""The codes in a model's reply. Where it is in any doubt, there are none."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

from panelist.dataset.calls.attempt import Attempt
from panelist.files.text import words
from panelist.itemlab.answers.codebook import NONE, spelling
from panelist.itemlab.jobs.replies import ParsedParts, failure
from panelist.questionnaire.formats.json_text import Repeated, json_values
from panelist.questionnaire.formats.reading import spoken, was_cut

_FENCE = re.compile(r"```(?:json)?", re.IGNORECASE)
# Any other key, such as "alternative" or a code's name, may be a second verdict.
_REASONS = {"reason", "reasoning", "explanation", "rationale", "justification"}


def read_choices(names: Sequence[str], multiple: bool, attempt: Attempt) -> ParsedParts:
    """An embedded model's options: a code's number, or for each code 1 for yes and 0 for no."""
    chosen = [answer["score"] for answer in json.loads(attempt.reply or "").values()]
    codes = compress(names, chosen) if multiple else [names[chosen[0]]]
    return ParsedParts("ok", {"codes": list(codes)})


def read_coding(
    known: Mapping[str, str], multiple: bool, answer: str, attempt: Attempt
) -> ParsedParts:
    """The codes in one JSON object, or a code's bare name. `known` has them by `spelling`."""
    said = _FENCE.sub("", spoken(attempt.reply)).strip()
    if was_cut(attempt.finish_reason):
        return ParsedParts(failure(attempt))
    if "{" not in said:
        # An answer that is itself a code's name may only have been repeated.
        code = known.get(spelling(said.strip('"*.'))) if words(said) != words(answer) else None
        return ParsedParts("ok", {"codes": [code]}) if code else ParsedParts(failure(attempt))
    objects = list(json_values(said))
    if not objects:
        return ParsedParts(failure(attempt))
    codes = _codes(objects[0], known, multiple) if len(objects) == 1 else None
    before, after = said[: said.index("{")].strip(), said[said.rindex("}") + 1 :].strip()
    if codes is None or not _is_plain(before, after, answer, known, codes):
        return ParsedParts(failure(attempt, "invalid"))
    return ParsedParts("ok", {"codes": codes})


def _codes(found: Any, known: Mapping[str, str], multiple: bool) -> list[str] | None:
    keys = [key for key in found if key not in _REASONS] if isinstance(found, dict) else []
    if keys not in (["code"], ["codes"]) or isinstance(given := found[keys[0]], Repeated):
        return None
    values = given if isinstance(given, list) else [given]
    if not all(type(value) in (str, int) for value in values):
        return None
    named = {spelling(str(value)) for value in values}
    if multiple and named == {NONE} and NONE not in known:
        return []
    if not named <= known.keys():
        return None
    codes = sorted({known[name] for name in named})
    return codes if multiple or len(codes) == 1 else None


def _is_plain(
    before: str, after: str, answer: str, known: Mapping[str, str], codes: Sequence[str]
) -> bool:
    """Whether the words around the object leave it as the model's own and only verdict."""
    if not (before or after):
        return True
    if "{" in answer or (before and not before.endswith(":")):
        return False
    remarks = f" {words(before)} {words(after)} "
    return not any(f" {words(key)} " in remarks for key, code in known.items() if code not in codes)
