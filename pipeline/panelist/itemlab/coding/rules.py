"""The characteristics that can be counted. One that cannot be counted for an item is left out."""

import re
from typing import Any

from panelist.itemlab.coding.codebook import Value
from panelist.questionnaire.no_answer import off_scale

_WORD = re.compile(r"\w+(?:['’-]\w+)*")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_ABBREVIATION = re.compile(r"\b(?:(?:[a-z]\.){2,}|(?:etc|vs|mrs?|ms|dr)\.)", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?؟]+[\"'”’)]*\s+|[。！？]")
_NEGATION = re.compile(
    r"\b(?:not|no|never|none|nobody|nothing|nowhere|neither|nor|cannot|hardly|scarcely|barely"
    r"|seldom|rarely)\b|n['’]t\b",
    re.IGNORECASE,
)
_AGREE = re.compile(r"\b(?:dis)?agree\b", re.IGNORECASE)
_SILENT_END = re.compile(
    r"(?<=[^aeiouy])(?:(?<![^aeiouyl]l)e|(?<![td])ed|(?<![scxzgh])(?<![^aeiouyl]l)es)$"
)


def syllables(word: str) -> int:
    """An estimate for English: groups of vowels, less a silent final e, ed or es."""
    stem = _SILENT_END.sub("", word.casefold())
    return max(1, len(re.findall(r"[aeiouy]+", stem)) + bool(re.search(r"[aeiouy]ing$", stem)))


def count(item: dict[str, Any], english: bool) -> dict[str, Value]:
    """An item's codes. `item` is a row of `list_items`."""
    found = _wording(item["question"], item["introduction"], english)
    if item["options"]:
        found |= _scale(item["options"], item["other_options"], english)
    return found


def _wording(question: str, introduction: str, english: bool) -> dict[str, Value]:
    """Reading ease is Flesch's (1948): 206.835 − 1.015 words/sentence − 84.6 syllables/word."""
    pieces = _SENTENCE_END.split(_ABBREVIATION.sub("x", question))
    words, sentences = _WORD.findall(question), sum(bool(_WORD.search(each)) for each in pieces)
    found: dict[str, Value] = {
        "has_introduction": _yes(bool(introduction)),
        "form": "question" if re.search("[?？؟]", question) else "statement",
        "characters": len(question),
        "sentences": sentences,
    }
    if not _UNSPACED.search(question + introduction):
        found |= {"words": len(words), "introduction_words": len(_WORD.findall(introduction))}
    if english and "words" in found and words:
        each = sum(syllables(part) for word in words for part in word.split("-")) / len(words)
        found |= {
            "negations": len(_NEGATION.findall(question)),
            "syllables_per_word": round(each, 2),
            "reading_ease": round(206.835 - 1.015 * len(words) / sentences - 84.6 * each, 1),
        }
    return found


def _scale(options: list[dict[str, Any]], others: list[str], english: bool) -> dict[str, Value]:
    off = off_scale([option["label"] for option in options])
    points = [option for option, outside in zip(options, off, strict=True) if not outside]
    points = points or options
    codes = [point["code"] for point in points]
    labelled = sum(point["label"] not in ("", str(point["code"])) for point in points)
    found: dict[str, Value] = {
        "categories": len(points),
        "labelling": "full" if labelled == len(points) else "partial" if labelled else "none",
        "numbering": "ascending" if codes[0] <= codes[-1] else "descending",
        "lowest_code": min(codes),
        "middle_category": _yes(len(points) % 2 == 1),
    }
    if english or others:
        found["dont_know"] = _yes(bool(others) or any(off))
    if english:
        found["agree_disagree"] = _yes(any(_AGREE.search(point["label"]) for point in points))
    return found


def _yes(holds: bool) -> str:
    return "yes" if holds else "no"
