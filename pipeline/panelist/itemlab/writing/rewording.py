"""An instrument reworded or translated one to one, with its ids, keys and option codes."""

from collections import Counter
from functools import partial
from typing import Any

import polars as pl
from pydantic import TypeAdapter, ValidationError

from panelist.dataset.calls.attempt import Attempt
from panelist.engine.task import Call
from panelist.errors import InputError
from panelist.itemlab.jobs.job import LabJob, LabPrompt
from panelist.itemlab.jobs.replies import (
    STRING,
    ParsedParts,
    Prose,
    Words,
    failure,
    final_object,
    wording_key,
)
from panelist.itemlab.prediction.wording import affirmative, reads_as_english
from panelist.llm.embedder import Embedder
from panelist.questionnaire.formats.schemas import strict_object
from panelist.questionnaire.instrument import Instrument

WORDING = pl.Schema(
    dict.fromkeys(("item", "original", "text"), pl.String()) | {"reverse": pl.Boolean()}
)
# Below this similarity to its original, a rewording may have drifted from it.
_FAR = 0.5
_WORDS, _PROSE = TypeAdapter[str](Words), TypeAdapter[str](Prose)


class Rewording(LabJob):
    kind, table, columns = "items adapt", "wording", WORDING

    def ask(self, source: Instrument, language: str, guidance: str, per_call: int) -> None:
        self.source, self.language = source, language
        if source.flow or any(i.condition or i.options_if or "{{" in i.text for i in source.items):
            problem = f"{source.name} has a flow or piped text, which a new wording might not keep."
            raise InputError(problem, "Adapt a file of the items alone.", place=source.name)
        items = [(item.id, item.text) for item in source.items]
        pages = [
            ("items", dict(items[at : at + per_call])) for at in range(0, len(items), per_call)
        ]
        scales = [source.options, *(source.options_of(item) for item in source.items)]
        labels = dict.fromkeys(t for s in scales for t in s.values() if any(map(str.isalpha, t)))
        frame = {"instructions": source.instructions} if source.instructions else {}
        frame |= {f"label{number}": label for number, label in enumerate(labels, 1)}
        stems = dict.fromkeys(item.stem for item in source.items if item.stem)
        frame |= {f"stem{number}": stem for number, stem in enumerate(stems, 1)}
        if language and frame:
            pages.append(("frame", frame))
        shared = all(scale == source.options for scale in scales)
        existing = {wording_key(t) for t in (source.instructions, *labels, *dict(items).values())}
        (model,) = self.models
        for part, texts in pages:
            text = self.render(
                "item-adapt",
                part=part,
                texts=texts,
                instructions=source.instructions,
                labels=list(labels) if shared else [],
                language=language,
                guidance=guidance,
            )
            # Some scripts take a token or two for each letter of the English.
            tokens = 200 + sum(20 + len(each) * (2 if language else 1) for each in texts.values())
            schema = strict_object(dict.fromkeys(texts, STRING))
            distinct = [list(scale.values()) for scale in scales] if part == "frame" else None
            read = partial(read_page, texts, bool(language), distinct, existing)
            request = self.request(model, text, schema, tokens)
            self.add(LabPrompt(model, request, {"part": part}, read, texts))
        about = {
            "name": source.name,
            "digest": source.digest,
            "model_written": bool(source.provenance),
        }
        settings = {"language": language, "guidance": guidance, "adapted_from": about}
        form = {"form": "translation" if language else "rewording"}
        self.seal(form | {key: value for key, value in settings.items() if value})

    def rows(self, call: Call, parts: ParsedParts) -> list[dict[str, Any]]:
        is_frame = call.task.labels["part"] == "frame"
        keys = {} if is_frame else {item.id: item.reverse for item in self.source.items}
        return [
            {
                "item": key,
                "original": original,
                "text": parts.values.get(key),
                "reverse": keys.get(key),
                "status": "ok" if key in parts.values else parts.problems.get(key, parts.status),
            }
            for key, original in call.task.detail.detail.items()
        ]

    def fields(self, rows: pl.DataFrame) -> dict[str, Any]:
        """The new instrument, from rows that are all usable."""
        source, frame = self.source, rows.filter(part="frame")
        texts = dict(rows.filter(part="items").select("item", "text").iter_rows())
        is_instructions = pl.col("item") == "instructions"
        labels = dict(frame.filter(~is_instructions).select("original", "text").iter_rows())

        def scale(options: dict[int, str] | None) -> dict[int, str] | None:
            return options and {code: labels.get(label, label) for code, label in options.items()}

        form = f"translation into {self.language}" if self.language else "rewording"
        return {
            "title": f"{source.title or source.name} (model-written {form})",
            "instructions": next(iter(frame.filter(is_instructions)["text"]), source.instructions),
            "options": scale(source.options),
            "items": [
                item.model_dump()
                # Without a subscale, an item would count towards the new instrument's name.
                | {"subscale": source.subscale_of(item)}
                | {"text": texts[item.id], "options": scale(item.options)}
                | {"stem": labels.get(item.stem, item.stem)}
                for item in source.items
            ],
            "no_answer": source.no_answer,
            "allow_gaps": source.allow_gaps,
            "citation": source.citation and f"Adapted by a model from: {source.citation}",
            "licence": source.licence and f"The original's terms: {source.licence}",
        }


def read_page(
    originals: dict[str, str],
    translated: bool,
    distinct: list[list[str]] | None,
    existing: set[str],
    attempt: Attempt,
) -> ParsedParts:
    """Each key's new text. `distinct` lists originals that must stay distinct: all, where None.

    `existing` are the instrument's own texts, which no new item may merely repeat.
    """
    found = final_object(attempt, originals)
    if found is None:
        return ParsedParts(failure(attempt))
    values, problems = {}, {}
    for key, original in originals.items():
        try:
            text = (
                _PROSE if key == "instructions" or (distinct and key[:4] == "stem") else _WORDS
            ).validate_python(found.get(key))
        except ValidationError:
            text = ""
        old, new = wording_key(original), wording_key(text)
        # A word or two can be the same in two languages. A copy would flatter the form.
        if not text:
            problems[key] = "invalid" if key in found else "missing"
        elif new == old and not (translated and len(original.split()) < 3):
            problems[key] = "unchanged"
        elif not distinct and new in existing and new != old:
            problems[key] = "copied"
        else:
            values[key] = text
    for group in distinct or [list(originals.values())]:
        pairs = {key: (originals[key], t) for key, t in values.items() if originals[key] in group}
        problems |= dict.fromkeys(_shared(pairs), "duplicate")
    values = {key: text for key, text in values.items() if key not in problems}
    if not problems:
        return ParsedParts("ok", values)
    return ParsedParts(failure(attempt, "incomplete" if values else "invalid"), values, problems)


def same_texts(rows: pl.DataFrame) -> list[str]:
    """Different items that got one text. A reader sees only those of its own call."""
    items = rows.filter(part="items").select("item", "original", "text").rows()
    return _shared({item: (old, new) for item, old, new in items})


def _shared(pairs: dict[str, tuple[str, str]]) -> list[str]:
    """Of these pairs of an original and its new text, those whose text another original got too."""
    keys = {name: (wording_key(old), wording_key(new)) for name, (old, new) in pairs.items()}
    counts = Counter(new for _, new in set(keys.values()))
    return [name for name, (_, new) in keys.items() if counts[new] > 1]


def reviewed(rows: pl.DataFrame, embedder: Embedder) -> pl.DataFrame:
    """English rewordings with their `similarity` to the original, and what to `review`."""
    ids, before, after = (rows[name].to_list() for name in ("item", "original", "text"))
    if not reads_as_english(embedder.tokens(before)):
        return rows
    similarity = embedder.embed(after) @ embedder.embed(before).T
    notes = []
    for row, (own, nearest) in enumerate(
        zip(similarity.diagonal(), similarity.argmax(1), strict=True)
    ):
        flags = {
            "a negation came or went": affirmative(before[row])[1] != affirmative(after[row])[1],
            "far from the original": own < _FAR,
            f"closer to {ids[nearest]}": similarity[row, nearest] > own + 0.05,
        }
        notes.append("; ".join(flag for flag, raised in flags.items() if raised) or None)
    return rows.with_columns(
        similarity=pl.Series(similarity.diagonal()).cast(pl.Float64).round(3),
        review=pl.Series(notes, dtype=pl.String),
    )
